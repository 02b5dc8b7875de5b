from tests.agents.text.models import tiny  # noqa: F401
