"""Every reader of text, with a small clean file and what it holds, stated by hand."""

from collections.abc import Callable
from typing import Any, NamedTuple

from seqenvs.csg import read_shape
from seqenvs.kg import load_graph, read_interactions
from seqenvs.text import TokenGen, read_corpus
from seqenvs.tsp import read_cities, read_tour


class Sample(NamedTuple):
    name: str
    content: Any  # A table's rows, with the header first; or else text.
    read: Callable
    expected: Any


def _cities(path):
    cities = read_cities(path)
    numbers = cities.points if cities.matrices is None else cities.matrices
    return cities.metric, numbers[0].tolist(), cities.labels and list(cities.labels[0])


def _named(data, *splits):
    return sorted(data.name_triple(*row) for name in splits for row in data.split(name).tolist())


def _triples(path):
    return _named(load_graph(path), "train", "valid", "test")


def _latest_items(path):
    data = read_interactions(path)
    return [[item for _, _, item in _named(data, name)] for name in ("train", "valid", "test")]


def _links(path):
    (path.parent / "bought.csv").write_text("user,item\nu,Café\nu,Tee\n", encoding="utf-8")
    return read_interactions(path.parent / "bought.csv", links=path).item_aliases


def _prompts(path):
    return TokenGen(lambda _, n: n, ["café", "or", "tea"], prompts=path).prompts.tokens.tolist()


def _volume(path):
    return int(read_shape(path, size=9).sum())


_TOWNS = ["Köln", "São Paulo", "Paris, Texas", "L'Aquila"]
_POINTS = [[50.94, 6.96], [-23.55, -46.63], [33.66, -95.5], [42.35, 13.4]]
_PLACES = [[town, *point] for town, point in zip(_TOWNS, _POINTS, strict=True)]
_LEGS = [[0, 1.5, 2, 3], [4.25, 0, 5, 6], [7, 8, 0, 9.75], [1, 2, 3.5, 0]]
_FACTS = [[town, "twinned with", _TOWNS[at - 1]] for at, town in enumerate(_TOWNS)]
_TIMES = [1.5, 10.25, 2.5, 100.5, 9.75]
_BOUGHT = [["Zoë", item, time] for item, time in zip("abcde", _TIMES, strict=True)]
_SAID = ["Café, s'il vous plaît", 'He said "no"; twice', "#1 of 3,5"]

TABLES = {
    "coordinates": Sample(
        "t.csv", [["name", "x", "y"], *_PLACES], _cities, ("EUCLIDEAN", _POINTS, _TOWNS)
    ),
    "places": Sample(
        "t.csv", [["city", "lat", "lon"], *_PLACES], _cities, ("GREAT_CIRCLE", _POINTS, _TOWNS)
    ),
    "distances": Sample(
        "t.csv",
        [["from", *_TOWNS], *([town, *row] for town, row in zip(_TOWNS, _LEGS, strict=True))],
        _cities,
        ("EXPLICIT", _LEGS, _TOWNS),
    ),
    "legs": Sample(
        "t.csv",
        [["origin", "destination", "km"]]
        + [[_TOWNS[a], _TOWNS[b], _LEGS[a][b]] for a in range(4) for b in range(4) if a != b],
        _cities,
        ("EXPLICIT", _LEGS, _TOWNS),
    ),
    "triples": Sample(
        "t.csv", [["head", "relation", "tail"], *_FACTS], _triples, sorted(map(tuple, _FACTS))
    ),
    "interactions": Sample(
        "t.csv", [["user", "item", "time"], *_BOUGHT], _latest_items, [[*"ace"], ["b"], ["d"]]
    ),
    "links": Sample(
        "t.csv", [["item", "entity"], ["Café", "m.1"], ["Tee", "m.2"]], _links, ("m.1", "m.2")
    ),
    "corpus column": Sample(
        "t.csv",
        [["score", "text"], *([0.5, text] for text in _SAID)],
        lambda path: ["".join(row) for row in read_corpus(path, "text", "characters")],
        _SAID,
    ),
}

_CORNERS = ["0 0 0", "1.5 0 0", "0 1.5 0", "0 0 1.5"]
_FACES = [(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)]
_FACET = "facet normal 0 0 0\nouter loop\nvertex {}\nvertex {}\nvertex {}\nendloop\nendfacet\n"
# The cells whose centres lie under x + y + z = 8, where the shape begins half a cell before them.
_TETRAHEDRON = sum(x + y + z + 1.5 < 8 for x in range(8) for y in range(8) for z in range(8))
_PLY = (
    "ply\nformat ascii 1.0\ncomment pièce\nelement vertex 4\nproperty float x\nproperty float y\n"
    "property float z\nelement face 4\nproperty list uchar int vertex_indices\nend_header\n"
)
_INDEXED = "\n".join([*_CORNERS, *("3 {} {} {}".format(*face) for face in _FACES), ""])

TEXTS = {
    "tsplib": Sample(
        "t.tsp",
        "NAME: Köln\nTYPE: TSP\nDIMENSION: 3\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n"
        "1 0 0\n2 3.5 4\n3 6 0.25\nEOF\n",
        _cities,
        ("EUC_2D", [[0, 0], [3.5, 4], [6, 0.25]], None),
    ),
    "tour": Sample(
        "t.tour",
        "NAME: Köln\nTYPE: TOUR\nDIMENSION: 3\nTOUR_SECTION\n2\n3\n1\n-1\nEOF\n",
        lambda path: read_tour(path).tolist(),
        [1, 2, 0],
    ),
    "corpus": Sample(
        "t.txt",
        "Un café noir\nThé vert, merci\n",
        lambda path: read_corpus(path),
        [["un", "café", "noir"], ["thé", "vert", ",", "merci"]],
    ),
    "prompts": Sample("t.txt", "café or\ntea\n", _prompts, [[0, 1], [-1, 2]]),
    "obj": Sample(
        "t.obj",
        "# pièce\n"
        + "".join(f"v {corner}\n" for corner in _CORNERS)
        + "".join(f"f {a + 1} {b + 1} {c + 1}\n" for a, b, c in _FACES),
        _volume,
        _TETRAHEDRON,
    ),
    "stl": Sample(
        "t.stl",
        "solid pièce\n"
        + "".join(_FACET.format(*(_CORNERS[at] for at in face)) for face in _FACES)
        + "endsolid pièce\n",
        _volume,
        _TETRAHEDRON,
    ),
    "off": Sample("t.off", f"OFF\n# pièce\n4 4 0\n{_INDEXED}", _volume, _TETRAHEDRON),
    "ply": Sample("t.ply", _PLY + _INDEXED, _volume, _TETRAHEDRON),
}
