"""Programs as OpenSCAD source and as STL."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from seqenvs.csg.executor import language_of
from seqenvs.csg.language import FIRST_PRIMITIVE, Language, Primitive
from seqenvs.csg.vocabularies import triangle_corners
from seqenvs.errors import InputError
from seqenvs.extras import import_extra

Part = TypeVar("Part")

_SEGMENTS = 96
_SLIVER = 0.05  # In cells.
# Each primitive is a little larger than the last, so that no two share a face or just an edge:
# that would leave skins where a cut should go through, and edges with four faces.
_GROWTH, _MOST_GROWTH = 0.002, 0.02
_OPERATORS = "union", "intersection", "difference"
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])


class Solid(NamedTuple):
    """A unit shape, scaled along each axis and then moved. Lengths are in cells."""

    kind: str  # A "cube" of side 1, a "sphere" or "cylinder" of diameter 1, or a "wedge".
    centre: Sequence[float]
    size: Sequence[float]
    apex: float = 0.0  # Of a wedge, from the middle of its base, as a share of the base.

    @property
    def corners(self) -> list[list[float]]:
        """Those of a unit wedge."""
        return [[-0.5, -0.5], [0.5, -0.5], [round(self.apex, 9), 0.5]]


def _solid(primitive: Primitive, language: Language) -> Solid:
    """Return the solid that holds just the centres of the primitive's cells."""
    kind, numbers = primitive
    if len(language.shape) == 2:
        return _extruded(language.shape[0], kind, *numbers)
    centre, sizes = [number + 0.5 for number in numbers[:3]], numbers[3:]
    if language.name == "plad":
        return Solid(
            kind, centre, [size // 2 * 2 + 1 if kind == "cube" else 1.001 * size for size in sizes]
        )
    across = sizes[0] - 1 if kind == "cu" else 2 * (sizes[0] - 0.99)
    along = sizes[1] - 1 if kind == "cy" else across
    return Solid(
        {"sp": "sphere", "cu": "cube", "cy": "cylinder"}[kind], centre, [across, across, along]
    )


def _extruded(side: int, kind: str, x: int, y: int, r: int) -> Solid:
    """Make a figure one cell thick. Rows count downwards, so it is turned to look as it does."""
    if kind == "c":
        return Solid("cylinder", [x + 0.5, side - y - 0.5, 0.5], [2 * r - 0.05, 2 * r - 0.05, 1])
    if kind == "s":
        low, high = (np.array([int(c + sign * 0.706 * r) for c in (x, y)]) for sign in (-1, 1))
        column, row = (low + high + 1) / 2
        return Solid("cube", [column, side - row, 0.5], [*(high - low + 1), 1])
    # The drawn outline widens each row by half a cell, and its ties go left.
    (left, base), (right, _), (_, top) = triangle_corners(x, y, r).tolist()
    left_slope, right_slope = (x - left) / (base - top), (right - x) / (base - top)
    height, start = base - top + 0.5 + 1 / (left_slope + right_slope), left - 0.015 - left_slope / 2
    width = height * (left_slope + right_slope)
    centre = [start + width / 2, side - base - 1 + height / 2, 0.5]
    return Solid("wedge", centre, [width, height, 1], height * left_slope / width - 0.5)


def _build(
    text: str,
    name: str | None,
    leaf: Callable[[Solid], Part],
    join: Callable[[int, Part, Part], Part],
) -> Part:
    stack: list[Part] = []
    language, count = language_of(text, name), 0
    code = language.parse(text).tolist()
    growth = min(_GROWTH, _MOST_GROWTH / (len(code) // 2 + 1))
    for instruction in code:
        if instruction < FIRST_PRIMITIVE:
            stack[-2:] = [join(instruction - 1, *stack[-2:])]
            continue
        solid, count = _solid(language.primitive(instruction), language), count + 1
        # A flat ellipsoid that grew evenly would take in whole rings of cells.
        shares = np.divide(solid.size, max(solid.size)) if solid.kind == "sphere" else np.ones(3)
        stack.append(leaf(solid._replace(size=(solid.size + growth * count * shares).tolist())))
    if language.name == "csgnet":
        return stack[0]
    side = language.shape[0]  # These primitives may overhang the grid.
    return join(1, stack[0], leaf(Solid("cube", [side / 2] * 3, [side - growth] * 3)))


def to_openscad(
    text: str, language: str | None = None, origin: Sequence[float] = (0, 0, 0), cell: float = 1
) -> str:
    """Return a program as OpenSCAD source. A 2D one is one cell thick.

    Args:
        text: The program.
        language: Its language. By default, its words tell.
        origin: Where the grid's lowest corner lies.
        cell: The side of a cell.
    """
    units = {
        "cube": "cube(1, center = true)",
        "sphere": "sphere(d = 1)",
        "cylinder": "cylinder(d = 1, h = 1, center = true)",
    }

    def leaf(solid: Solid) -> list[str]:
        unit = units.get(solid.kind, f"linear_extrude(1, center = true) polygon({solid.corners})")
        return [f"translate({_vector(solid.centre)}) scale({_vector(solid.size)}) {unit};"]

    def join(operator: int, left: list[str], right: list[str]) -> list[str]:
        return [f"{_OPERATORS[operator]}() {{", *(f"  {line}" for line in left + right), "}"]

    body = _build(text, language, leaf, join)
    placement = f"translate({_vector(origin)}) scale({cell:.9g})"
    return "\n".join(["$fn = 48;", placement, *body, ""])


def _vector(numbers: Sequence[float]) -> str:
    return f"[{', '.join(f'{number:.9g}' for number in numbers)}]"


def to_stl(
    text: str, language: str | None = None, origin: Sequence[float] = (0, 0, 0), cell: float = 1
) -> bytes:
    """Return a program as a watertight binary STL file. The arguments are as in `to_openscad`."""
    library = import_extra("manifold3d", "Writing a mesh")
    units = {
        "cube": library.Manifold.cube((1, 1, 1), True),
        "sphere": library.Manifold.sphere(0.5, _SEGMENTS),
        "cylinder": library.Manifold.cylinder(1, 0.5, 0.5, _SEGMENTS, True),
    }

    def leaf(solid: Solid) -> Any:
        wedge = library.CrossSection([solid.corners]).extrude(1).translate((0, 0, -0.5))
        return units.get(solid.kind, wedge).scale(tuple(solid.size)).translate(tuple(solid.centre))

    def join(operator: int, left: Any, right: Any) -> Any:
        return left + right if operator == 0 else left ^ right if operator == 1 else left - right

    pieces = _build(text, language, leaf, join).decompose()  # A cavity is one of negative volume.
    meshes = [piece.to_mesh64() for piece in pieces if abs(piece.volume()) > _SLIVER]
    corners = np.concatenate(
        [np.zeros((0, 3, 3))]
        + [np.asarray(m.vert_properties)[np.asarray(m.tri_verts, np.int64), :3] for m in meshes]
    )
    if not len(corners):
        raise InputError("The program fills nothing, so there is no mesh to write.")
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    triangles = np.zeros(len(corners), _STL_TRIANGLE)
    triangles["normal"] = normals / np.maximum(
        np.linalg.norm(normals, axis=1, keepdims=True), 1e-300
    )
    triangles["corners"] = corners * cell + origin
    return b"seqenvs".ljust(80) + len(triangles).to_bytes(4, "little") + triangles.tobytes()
