"""Rendering a run's pictures takes longer than a test's training."""

import pytest
from matplotlib.figure import Figure

from seqenvs.agents.runs import trainer


@pytest.fixture(scope="module", autouse=True)
def unrendered_pictures():
    """In a module that imports this, runs fill their figures but write none."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trainer, "save_figure", lambda path, draw: draw(Figure()))
        yield
