"""Names from users' files stay text in pictures, the terminal and the files that we write."""

import csv
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from seqenvs.labels import legible, shorten
from seqenvs.tsp import read_tour
from tests import cli
from tests.presets import QUICK

pytestmark = pytest.mark.filterwarnings("error:Glyph")

NAMES = ["$\\frac{$", "[bold]a[/b]", "\x1b[2J\u202e", "=1+1", "東京 🙂", "a\nEOF", "<&>"]
CONTROL = re.compile("[\x1b\u202e]")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, rows):
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def test_cities_and_their_file():
    rows = ([name, *point] for name, point in zip(NAMES, np.eye(7, 2) + np.c_[:7], strict=True))
    path = write("$x^{$\nEOF\x1b.csv", [["name", "x", "y"], *rows])
    flags = "--model", "tsp20", "--picture", "a.svg", "--tour-file", "a.tour"

    shown = cli.output("solve", "tsp", path, *flags)

    assert not CONTROL.search(shown)
    assert all(name in shown for name in ("[bold]a[/b]", "a\\nEOF", "\\x1b[2J\\u202e"))
    assert ElementTree.parse("a.svg").getroot().tag.endswith("svg")
    assert "<!-- $\\frac{$ -->" in Path("a.svg").read_text()
    assert sorted(read_tour("a.tour")) == list(range(7))
    assert sorted(cli.answer("solve", "tsp", path, "--model", "tsp20")["names"]) == sorted(NAMES)


def test_entities_and_relations():
    rows = [
        [a, f"{NAMES[(i + j) % 3]} of", b] for i, a in enumerate(NAMES) for j, b in enumerate(NAMES)
    ]
    data = write("t.csv", [["head", "relation", "tail"], *rows])
    cli.train("kg", Path("[b]run"), "--data", data, *QUICK["kg"])

    shown = cli.output(
        "solve", "kg", "--model", "[b]run", "--head", "=1+1", "--relation", rows[0][1]
    )

    assert not CONTROL.search(shown)
    assert "[bold]a[/b] of" in shown
    with open("[b]run/metrics.csv") as file:
        header, *rows = csv.reader(file)
    assert all(map(str.isidentifier, header))
    assert all(np.isfinite(float(cell)) for row in rows for cell in row if cell)
    assert not CONTROL.search(
        cli.refusal("solve", "kg", "--model", "\x1b", "--head", 1, "--relation", 1)
    )


def test_tokens():
    Path("t.txt").write_text("\n".join(NAMES), encoding="utf-8")
    cli.train("text", Path("run"), "--data", "t.txt", *QUICK["text"], "--width", 8)

    shown = cli.output("solve", "text", "--model", "run", "--count", 50)

    assert "\\x1b" in shown
    assert not CONTROL.search(shown)
    assert shown.count("\n") == 50
    cli.output("render", "TokenGen-v0", "--model", "run", "--out", "a.png")


def test_no_name_reaches_openscad():
    name = '*"; import("x"); $\\frac{$ \\n.npy'
    np.save(name, np.pad(np.ones((4, 4), bool), 2))
    cli.output("solve", "csg", name, "--seconds", 0, "--scad", "a.scad")
    assert "import" not in Path("a.scad").read_text()


def test_a_label_spells_out_what_cannot_be_drawn_and_keeps_both_ends():
    assert legible("é\t\udce9\U000e0001") == "é\\t\\udce9\\U000e0001"
    assert shorten("abc" + "-" * 10**6 + "xyz", 7) == "abc…xyz"
