import io
import shutil
import subprocess

import numpy as np
import pytest
import trimesh

from seqenvs import InputError
from seqenvs.csg import execute, to_openscad, to_stl
from seqenvs.csg.meshes import Frame, voxelise
from seqenvs.csg.rules import problem_for
from seqenvs.seeding import instance_range
from tests.csg.helpers import LANGUAGES
from tests.oracles.csg import iou

FRAME = Frame((-40.0, 12.5, 3.0), 0.25)
AWKWARD = {
    "csgnet": ["cu(32,32,32,32)cy(32,32,32,8,32)-"],  # A cut that is flush with both faces.
    "csgnet2d": ["t(32,32,28)"],
    "plad": [
        "START union cube 5 5 5 3 3 3 cube 8 8 5 3 3 3",  # They share just an edge.
        "START diff sphere 1 30 16 31 31 31 cube 5 25 16 4 4 31",  # It overhangs the grid.
    ],
}


def programs(name, count):
    problem = problem_for(name, max_primitives=5)
    return AWKWARD[name] + [
        problem.language.text(code) for code in instance_range(problem, 0, 0, count).code
    ]


def round_trip(mesh, text, name):
    grid = execute(text, name)
    back = voxelise(mesh.triangles, FRAME, len(grid))
    assert (mesh.bounds[0] > np.array(FRAME.origin) - 0.01).all()
    assert (mesh.bounds[1] < np.array(FRAME.origin) + FRAME.cell * len(grid) + 0.01).all()
    return iou(grid, back if grid.ndim == 3 else back[:, ::-1, 0].T)


@pytest.mark.parametrize("name", LANGUAGES)
def test_an_stl_is_watertight_and_voxelises_back(name):
    scores = []
    for text in programs(name, 25):
        mesh = trimesh.load(io.BytesIO(to_stl(text, name, *FRAME)), "stl")
        assert mesh.is_volume, text
        scores.append(round_trip(mesh, text, name))
    assert min(scores) >= 0.98


@pytest.mark.skipif(not shutil.which("openscad"), reason="openscad is not installed")
@pytest.mark.parametrize("name", LANGUAGES)
def test_the_real_openscad_compiles_the_source_to_the_same_shape(name, tmp_path):
    text = AWKWARD[name][-1]
    (tmp_path / "a.scad").write_text(to_openscad(text, name, *FRAME))
    done = subprocess.run(
        ["openscad", "-o", "a.stl", "a.scad"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, "WARNING" in done.stderr) == (0, False), done.stderr
    assert round_trip(trimesh.load(tmp_path / "a.stl"), text, name) >= 0.98


def test_an_empty_result_is_refused():
    with pytest.raises(InputError, match="fills nothing"):
        to_stl("cu(32,32,32,8)cu(32,32,32,8)-")


@pytest.mark.parametrize("name", LANGUAGES)
def test_a_programs_words_tell_its_language(name):
    for text in programs(name, 10):
        assert np.array_equal(execute(text), execute(text, name))
        assert to_openscad(text) == to_openscad(text, name)


def test_a_cavity_stays_and_a_sliver_goes():
    def volumes(text):
        mesh = trimesh.load_mesh(io.BytesIO(to_stl(text)), "stl")
        return sorted(round(body.volume) for body in mesh.split(repair=False))

    assert volumes("START diff cube 9 9 9 9 9 9 cube 9 9 9 3 3 3") == [-27, 729]
    touching = "inter cube 5 5 5 3 3 3 cube 8 5 5 3 3 3"
    assert volumes(f"START union {touching} cube 20 20 20 3 3 3") == [27]
