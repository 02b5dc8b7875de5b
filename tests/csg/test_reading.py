import csv
import gzip
import struct

import numpy as np
import pytest
import trimesh
from PIL import Image

from seqenvs import FileFormatError, InputError, InputWarning
from seqenvs.csg import executor, meshes, read_shape
from seqenvs.csg.language import unpack
from seqenvs.csg.reading import read_placed, read_shapes
from seqenvs.csg.voxels import resample

GRID = np.random.default_rng(0).random((4, 4, 4)) < 0.5
IMAGE = np.pad(np.random.default_rng(0).random((60, 56)) < 0.5, ((1, 3), (2, 6)))
FLAT = executor.get_language("csgnet2d")


def binvox(header=b"dim 4 4 4\n"):
    cells = [GRID[x, y, z] for x in range(4) for z in range(4) for y in range(4)]
    return b"#binvox 1\n" + header + b"data\n" + b"".join(bytes([int(cell), 1]) for cell in cells)


def vox(size=(4, 4, 4)):
    cells = b"".join(bytes([*cell.tolist(), 1]) for cell in np.argwhere(GRID))
    parts = (b"SIZE", struct.pack("<3I", *size)), (b"XYZI", struct.pack("<I", GRID.sum()) + cells)
    body = b"".join(name + struct.pack("<II", len(content), 0) + content for name, content in parts)
    return b"VOX " + struct.pack("<I", 150) + b"MAIN" + struct.pack("<II", 0, len(body)) + body


def saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    return tmp_path / name


def test_every_public_mesh_has_its_volume_or_is_refused(data):
    with open(data / "csg/meshes_expected.csv") as lines:
        rows = list(csv.DictReader(lines))
    assert {row["file"] for row in rows} == {path.name for path in (data / "csg/meshes").iterdir()}
    for row in rows:
        path = data / "csg/meshes" / row["file"]
        if row["triangles"] == "0":
            with pytest.raises(FileFormatError, match="no triangles"):
                read_shape(path)
        elif row["watertight"] == "False":
            with pytest.warns(InputWarning, match="not watertight"):
                assert read_shape(path).any()
        else:
            triangles = meshes.read_triangles(path, path.read_bytes(), path.suffix.lower())
            assert len(triangles) == int(row["triangles"])
            grid, frame = read_placed(path, 256)
            volume = float(row["volume"])
            if (
                path.name == "multibody.stl"
            ):  # Two convex bodies, whose flipped faces spoil the table.
                volume = sum(body.convex_hull.volume for body in trimesh.load_mesh(path).split())
            skin = frame.cell / 5 * trimesh.triangles.area(triangles).sum()  # Sampling's error.
            assert grid.sum() * frame.cell**3 == pytest.approx(volume, abs=skin), path.name


def test_every_public_voxel_file_is_read_or_refused(data):
    folder = data / "csg/voxels"
    chair = read_shape(folder / "chair_model.binvox")
    assert (chair.shape, chair.sum()) == ((32, 32, 32), 1932)
    assert np.argwhere(chair).sum(0).tolist() == [27497, 35949, 24079]
    small = read_shape(folder / "placeholder.vox")
    assert (small.shape, small.sum()) == ((2, 2, 2), 4)
    for name, cause in [("axes.vox", "scene of 4 models"), ("not_a.vox", "begins with 'VOX '")]:
        with pytest.raises(FileFormatError, match=cause):
            read_shape(folder / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.binvox", binvox()),
        ("A.BINVOX", binvox(b"# note\r\n scale 2 # x\r\ndim 4 4 4\t\r\n")),
        ("a.binvox.gz", gzip.compress(binvox())),
        ("a.vox", vox()),
    ],
)
def test_voxel_files_give_their_grid(tmp_path, name, content):
    assert np.array_equal(read_shape(saved(tmp_path, name, content)), GRID)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.binvox", binvox(b"dim 99999 99999 99999\n"), "claims a grid of 99999 by"),
        ("a.binvox", binvox(b"dim 4 4\n"), "line 2: 'dim' needs three"),
        ("a.binvox", binvox(b""), "no 'dim' line"),
        ("a.binvox", binvox()[:-3], "62 of 64 cells"),
        ("a.vox", vox((2**31, 2**31, 4)), "claims a grid"),
        ("a.vox", vox((4, 4, 2)), "outside"),
        ("a.vox", vox()[:-5], "truncated"),
        ("a.stl", trimesh.creation.box().export(file_type="stl")[:-60], "truncated"),
        (
            "a.stl",
            trimesh.creation.box().export(file_type="stl_ascii").encode()[:-200],
            "truncated",
        ),
        ("a.stl", bytes(80) + struct.pack("<I", 2**32 - 1), "truncated"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9\n", "not a readable"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 nan\nf 1 2 3\nf 1 2 4\n", "finite"),
        ("a.png", b"not a picture", "no picture"),
        ("a.step", b"", "must end in"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_cause(tmp_path, name, content, cause):
    with pytest.raises(FileFormatError, match=cause):
        read_shape(saved(tmp_path, name, content))


def test_a_picture_that_claims_a_huge_size_is_refused(tmp_path):
    Image.new("1", (1, 1)).save(tmp_path / "a.bmp")
    content = (tmp_path / "a.bmp").read_bytes()
    with pytest.raises(FileFormatError, match="too large"):
        read_shape(
            saved(
                tmp_path, "a.bmp", content[:18] + struct.pack("<2i", 60_000, 60_000) + content[26:]
            )
        )


@pytest.mark.parametrize(
    "pixels",
    [
        IMAGE,
        np.uint8(255) * ~IMAGE,
        np.uint16(40_000) * IMAGE + np.uint16(300),
        np.where(IMAGE[..., None], np.uint8([200, 30, 30]), np.uint8(250)),
        np.dstack([np.zeros((64, 64, 3), np.uint8), np.uint8(255) * IMAGE]),
        np.dstack([np.uint8(255) * ~IMAGE] * 3 + [np.full((64, 64), 255, np.uint8)]),
        np.dstack(
            [np.uint8(255) * ~IMAGE] * 3 + [np.uint8(255) * (np.indices((64, 64)).sum(0) > 1)]
        ),
    ],
    ids=[
        "white on black",
        "black on white",
        "16 bits",
        "colour",
        "transparent",
        "opaque",
        "round corner",
    ],
)
def test_silhouettes_read_alike_however_saved(tmp_path, pixels):
    Image.fromarray(pixels).save(tmp_path / "a.png")
    assert np.array_equal(read_shape(tmp_path / "a.png"), IMAGE)


@pytest.mark.parametrize("kind", ["stl", "stl_ascii", "obj", "off", "ply", "glb"])
@pytest.mark.parametrize("fault", ["none", "inside out", "some faces flipped", "a hole"])
@pytest.mark.filterwarnings("ignore::seqenvs.InputWarning")
def test_a_ball_fills_the_cells_whose_centres_it_holds(tmp_path, kind, fault):
    ball = trimesh.creation.icosphere(4, radius=7).apply_translation([100, -3, 0.5])
    faces = ball.faces[1:] if fault == "a hole" else ball.faces.copy()
    flipped = {"inside out": slice(None), "some faces flipped": slice(0, None, 3)}.get(fault, [])
    faces[flipped] = faces[flipped, ::-1]
    content = trimesh.Trimesh(ball.vertices, faces).export(file_type=kind)
    path = saved(
        tmp_path, f"a.{kind[:3]}", content.encode() if isinstance(content, str) else content
    )
    grid, frame = read_placed(path, 32)
    centres = frame.origin + frame.cell * (np.indices(grid.shape).transpose(1, 2, 3, 0) + 0.5)
    radius = np.linalg.norm(centres - [100, -3, 0.5], axis=-1)
    assert grid[radius < 6.99].all()
    assert not grid[radius > 7].any()
    assert np.ptp(np.argwhere(grid), axis=0).tolist() == [30, 30, 30]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.filterwarnings("ignore::seqenvs.InputWarning")
def test_text_meshes_take_windows_encodings(tmp_path, encoding):
    text = (
        trimesh.creation.box((1, 2, 3)).export(file_type="stl_ascii").replace("solid ", "solid é")
    )
    plain = read_shape(saved(tmp_path, "a.stl", text.encode()))
    assert (
        read_shape(saved(tmp_path, "b.stl", text.replace("\n", "\r\n").encode(encoding))) == plain
    ).all()


def test_resampling_keeps_proportions():
    assert np.array_equal(resample(GRID, 8), np.kron(GRID, np.ones((2, 2, 2))))
    assert np.array_equal(resample(resample(GRID, 32), 4), GRID)
    assert np.array_equal(resample(np.ones((8, 4), bool), 4), [[0, 1, 1, 0]] * 4)


def test_a_folder_gives_its_shapes_in_order_and_marks_the_test_ones(tmp_path):
    (tmp_path / "test").mkdir()
    Image.fromarray(IMAGE).save(tmp_path / "test" / "a.png")
    np.save(tmp_path / "a.npy", 0.9 * np.stack([IMAGE.T, IMAGE])[:, None])
    np.savez(tmp_path / "b.npz", test=np.packbits(IMAGE[None, ::-1], axis=-1))
    for stray in ("notes.txt", "._a.png"):
        (tmp_path / stray).write_text("ignored")
    shapes = read_shapes(tmp_path, FLAT)
    assert np.array_equal(unpack(shapes.words, (64, 64)), [IMAGE.T, IMAGE, IMAGE[::-1], IMAGE])
    assert shapes.is_test.tolist() == [False, False, True, True]
    with pytest.raises(InputError, match="a.binvox: the shape is 3D"):
        read_shapes(saved(tmp_path, "a.binvox", binvox()), FLAT)


@pytest.mark.parametrize(
    "values",
    [np.packbits(IMAGE, axis=-1)[None], 3 * IMAGE, np.where(IMAGE, 250, 1).astype(np.uint8)],
)
def test_packed_labelled_and_grey_arrays_read_alike(tmp_path, values):
    np.save(tmp_path / "a.npy", values)
    assert np.array_equal(read_shape(tmp_path / "a.npy"), IMAGE)
    assert np.array_equal(unpack(read_shapes(values, FLAT).words, (64, 64)), [IMAGE])


@pytest.mark.parametrize("name", ["a.png", "a.webp"])
def test_colours_of_one_shade_are_told_apart(tmp_path, name):
    pixels = np.where(IMAGE[..., None], (255, 0, 0), (0, 130, 0)).astype(np.uint8)
    assert np.ptp(Image.fromarray(pixels).convert("L")) == 0
    Image.fromarray(pixels).save(tmp_path / name, lossless=True)
    assert np.array_equal(read_shape(tmp_path / name), IMAGE)


@pytest.mark.parametrize(
    ("part", "shade", "notice"),
    [(np.s_[:, :6], 0, "cropped tightly"), (np.s_[2:14, 2:7], 170, "faint parts")],
)
def test_a_doubtful_silhouette_gets_a_notice(tmp_path, part, shade, notice):
    pixels = np.full((20, 20), 255, np.uint8)
    pixels[8:12, 8:12], pixels[part] = 0, shade
    Image.fromarray(pixels).save(tmp_path / "a.png")
    with pytest.warns(InputWarning, match=notice):
        assert np.array_equal(read_shape(tmp_path / "a.png"), pixels == 0)


def test_a_pictures_pixels_are_not_taken_for_a_stack_or_inverted_silently():
    pixels = np.uint8(~IMAGE * 255)
    with pytest.raises(FileFormatError, match="picture in colour"):
        read_shapes(np.stack([pixels] * 3, axis=2), FLAT)
    with pytest.warns(InputWarning, match="bright cells are the shape"):
        read_shapes(pixels, FLAT)


def test_a_sheet_thinner_than_a_cell_gets_a_notice(tmp_path):
    trimesh.creation.box((31, 31, 0.25)).export(tmp_path / "a.stl")
    with pytest.warns(InputWarning, match="4 times the mesh's volume"):
        assert read_shape(tmp_path / "a.stl", 32).sum() == 31 * 31


@pytest.mark.parametrize("unit", [1, 0.001, 1 / 25.4])
def test_a_face_on_cell_centres_reads_alike_in_any_unit(tmp_path, unit):
    trimesh.creation.box(np.array([31, 10, 6]) * unit).export(tmp_path / "a.stl")
    assert read_shape(tmp_path / "a.stl", 32).sum() == 31 * 10 * 6


@pytest.mark.filterwarnings("error")
def test_a_frame_or_a_small_grey_part_gets_a_notice_and_soft_edges_get_none(tmp_path):
    def read(pixels):
        Image.fromarray(pixels).save(tmp_path / "a.png")
        return read_shape(tmp_path / "a.png")

    pixels = np.full((64, 64), 255, np.uint8)
    pixels[8:40, 8:40] = 0
    assert read(np.asarray(Image.fromarray(pixels).resize((50, 50)))).sum() == 25 * 25
    with pytest.warns(InputWarning, match="If it is a frame"):
        read(np.pad(pixels, 1))
    pixels[44:60, 44:60] = 128
    with pytest.warns(InputWarning, match="faint parts"):
        read(pixels)
