import os
from pathlib import Path

# Ray's start-up queries cloud metadata addresses. It reads this switch on import.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"


def pytest_ignore_collect(config):
    """These tests need the libraries of `make test-integrations`, so they run only when named."""
    folder = Path(__file__).parent.resolve()
    named = (config.invocation_params.dir / name.split("::")[0] for name in config.args)
    return None if any(path.resolve().is_relative_to(folder) for path in named) else True
