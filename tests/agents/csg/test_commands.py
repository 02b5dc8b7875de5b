import json
import shutil

import numpy as np
import pytest
import trimesh
from PIL import Image

from seqenvs.agents import solve_csg
from seqenvs.agents.runs.supervisor import Supervisor
from seqenvs.csg import CSG2D, execute, read_shape
from seqenvs.csg.language import unpack
from seqenvs.csg.meshes import Frame, voxelise
from seqenvs.csg.reading import read_placed
from seqenvs.seeding import instance_range
from tests import cli
from tests.oracles import csg as oracle

IMAGES = unpack(instance_range(CSG2D(max_primitives=3), 0, 0, 36).words, (64, 64))
QUICK = "--max-primitives", 3, "--steps", 12_000, "--imitation", 0.7, "--validations", 2


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_images(folder):
    """The last of the seven test pictures is also a training one."""
    for split, numbers in (("train", range(30)), ("test", [*range(30, 36), 0])):
        (folder / split).mkdir(parents=True)
        for place, number in enumerate(numbers):
            Image.fromarray(~IMAGES[number]).save(folder / split / f"{place:02}.png")
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("csg")
    result = cli.train("csg2d", root / "run", "--data", write_images(root / "data"), *QUICK)
    shutil.rmtree(root / "data")
    return root / "run", result


def test_a_run_on_your_own_pictures_reports_beside_the_search(run):
    folder, result = run
    assert (result["shapes"], result["shapes_unseen"]) == (7, 6)
    assert (
        result["chamfer_search"]
        <= result["chamfer_best_of_10"]
        < result["chamfer_single_primitive"]
    )
    assert result["chamfer_greedy_unseen"] != result["chamfer_greedy"]
    assert cli.answer("eval", folder, "--device", "cpu") == result


def test_a_run_stopped_in_either_phase_resumes_to_the_same_result(run, tmp_path, monkeypatch):
    attend, stops = Supervisor.attend, [0.85, 0.3]

    def interrupt(self):
        if stops and self.pace.share_done() > stops[-1]:
            self.pace.signalled = bool(stops.pop())
        return attend(self)

    monkeypatch.setattr(Supervisor, "attend", interrupt)
    flags = "--data", write_images(tmp_path / "data"), *QUICK, "--device", "cpu", "--out", "cut"
    assert cli.run("train", "csg2d", *flags)[0] == 130
    assert [cli.run("train", "--resume", "cut")[0] for _ in range(2)] == [130, 0]
    assert json.loads((tmp_path / "cut" / "result.json").read_text()) == run[1]


def test_csgnets_optimiser_runs_on_a_folder_of_meshes(tmp_path):
    trimesh.creation.annulus(1, 3, 2).export("ring.stl")
    result = cli.train(
        "csg-csgnet", tmp_path / "run", "--data", ".", "--steps", 1500, "--validations", 1
    )
    assert (result["shapes"], result["shapes_unseen"]) == (1, 0)
    assert result["iou_search"] > result["iou_single_primitive"]


def test_solve_needs_no_model_and_exports_where_the_mesh_lay(tmp_path):
    part = trimesh.creation.box((40, 20, 10)).difference(trimesh.creation.box((10, 8, 30)))
    part.apply_translation([500, -70, 3]).export("part.stl")
    found = cli.answer("solve", "csg", "part.stl", "--seconds", 0, "--stl", "out.stl")
    (target, frame), grid = read_placed("part.stl", 32), execute(found["program"], "plad")
    assert (found["language"], found["iou"]) == ("plad", oracle.iou(grid, target))
    assert found["iou"] > 0.95
    mesh = trimesh.load("out.stl")
    assert mesh.is_watertight
    np.testing.assert_allclose(mesh.bounds, part.bounds, atol=1.1 * frame.cell)
    assert oracle.iou(voxelise(mesh.triangles, frame, 32), grid) >= 0.98
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.stl", "part.stl"]


def test_a_resampled_grid_is_exported_in_its_own_cells():
    grid = np.zeros((16, 8, 12), bool)
    grid[2:14, 1:5, 3:12] = True
    np.save("block.npy", grid)
    cli.answer("solve", "csg", "block.npy", "--seconds", 0, "--stl", "out.stl")
    assert (
        oracle.iou(voxelise(trimesh.load("out.stl").triangles, Frame(), 16)[:, :8, :12], grid) > 0.9
    )


def test_solve_shows_policy_and_search_and_keeps_an_earlier_scad_file(run, tmp_path):
    Image.fromarray(IMAGES[31]).save("a.png")
    found = cli.answer("solve", "csg", "a.png", "--model", run[0], "--seconds", 0)
    assert found["iou"] == oracle.iou(execute(found["program"], "csgnet2d"), read_shape("a.png"))
    assert (
        found["iou"] == max(found["iou_search"], found["iou_policy_refined"]) >= found["iou_policy"]
    )
    (tmp_path / "a-csg.scad").write_text("mine")
    assert "OpenSCAD: a-csg-2.scad" in cli.output("solve", "csg", "a.png", "--seconds", 0)
    assert (tmp_path / "a-csg.scad").read_text() == "mine"
    assert (tmp_path / "a-csg.png").exists()


def test_mistakes_are_explained(run):
    trimesh.creation.box().export("a.stl")
    assert "needs the language" in cli.refusal("solve", "csg", "a.stl", "--model", run[0])
    assert "writes csgnet2d" in cli.refusal(
        "solve", "csg", "a.stl", "--model", run[0], "--language", "plad"
    )
    assert "overwrite the input" in cli.refusal("solve", "csg", "a.stl", "--stl", "a.stl")
    assert "seconds is nan" in cli.refusal("solve", "csg", "a.stl", "--seconds", "nan")
    assert "missing.stl" in cli.refusal("solve", "csg", "missing.stl")
    assert "--reward iou" in cli.refusal("train", "csg", "--reward", "chamfer")


def test_python_solves_a_grid():
    grid = np.zeros((32, 32, 32), bool)
    grid[3:10, 8:21, 5:8] = True
    found = solve_csg(grid, seconds=0.2)
    assert found["iou"] == 1
    assert np.array_equal(execute(found["program"]), grid)
