import json

import pytest

from tests.release.surface import FILE, breaks, documented, exported, surface

RECORDED = {
    name: line.split("; ") if line else [] for name, line in json.loads(FILE.read_text()).items()
}


def test_whatever_was_released_still_works():
    now = surface()
    assert [f for name, old in RECORDED.items() for f in breaks(name, old, now.get(name))] == []


def test_whatever_is_new_is_recorded():
    assert surface() == RECORDED, "run: python -m tests.release.record"


def test_the_api_page_shows_all_that_is_exported():
    assert exported() <= documented().keys()


@pytest.mark.parametrize(
    ("new", "fault"),
    [
        (["a", "b=1", "d=0", "*", "c=2", "e=3"], None),
        (None, "gone"),
        (["a", "b=0", "*", "c=2"], "changed b=1"),
        (["a", "d=0", "b=1", "*", "c=2"], "moved"),
        (["a", "*", "b=1", "c=2"], "moved"),
        (["a", "b=1", "*", "c=2", "d"], "requires d"),
    ],
)
def test_only_an_optional_addition_is_no_break(new, fault):
    found = breaks("f", ["a", "b=1", "*", "c=2"], new)
    assert fault in found[0] if fault else not found
