import shutil
import signal

import numpy as np
import pytest
import torch

from seqenvs import InputWarning
from seqenvs.agents import evaluate, solve_tsp
from seqenvs.agents.algorithms import reinforce
from seqenvs.agents.checkpoint import read_checkpoint
from seqenvs.tsp import read_tour
from tests import cli
from tests.oracles import tsp as oracle

TINY = "--width", 16, "--layers", 1, "--batch-size", 8, "--steps", 40_000, "--validations", 2
TINY += "--rollouts", 6
POINTS = np.random.default_rng(0).integers(1000, size=(8, 2)).tolist()
LEGS = [[oracle.leg("EUC", a, b) for b in POINTS] for a in POINTS]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "run"
    return folder, cli.train("tsp", folder, *TINY)


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [f"{number} {x} {y}" for number, (x, y) in enumerate(POINTS, 1)]
    header = "NAME: eight\nDIMENSION: 8\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n"
    (tmp_path / "eight.tsp").write_text(header + "\n".join(lines) + "\nEOF\n")
    return tmp_path / "eight.tsp"


def test_gaps_are_against_the_reference_of_the_same_instances(run):
    result = run[1]
    assert (result["instances"], round(result["length_reference"], 4)) == (1000, 3.8448)
    assert result["gap_single"] == pytest.approx(100 * (result["length_single"] / 3.8448 - 1), 1e-3)
    assert 0 < result["gap_x8"] < result["gap_multistart"] < result["gap_single"]
    # Kool et al. (2019) give 17.23 and 2.36 on all 10,000.
    assert result["gap_nearest_neighbour"] == pytest.approx(17.23, abs=0.5)
    assert result["gap_farthest_insertion"] == pytest.approx(2.36, abs=0.15)


@pytest.mark.parametrize("flags", [[], ["--no-polish"]])
def test_solve_gives_a_tour_and_its_length_in_the_files_metric(run, file, flags):
    found = cli.answer("solve", "tsp", file, "--model", run[0], *flags)
    assert sorted(found["tour"]) == list(range(8))
    assert found["length"] == oracle.matrix_length(LEGS, found["tour"])
    assert oracle.shortest_length(LEGS) <= found["length"] <= found["unpolished_length"]
    assert found["polished"] == (not flags)
    assert list(file.parent.iterdir()) == [file]


def test_solve_needs_no_model_and_writes_its_files(file):
    text = cli.output("solve", "tsp", file, "--tour-file", "eight.tour")
    assert f"Length: {oracle.matrix_length(LEGS, read_tour('eight.tour'))} (EUC_2D)" in text
    assert "Picture: eight-tour.png" in text
    assert (file.parent / "eight-tour.png").read_bytes().startswith(b"\x89PNG")
    assert "overwrite the input" in cli.refusal("solve", "tsp", file, "--tour-file", file)


def test_a_bad_file_is_named_with_its_line(file):
    file.write_text(file.read_text().replace("\n3 ", "\n3 x"))
    assert "eight.tsp, line 7: " in cli.refusal("solve", "tsp", file)


def test_eval_takes_your_own_cities(run, file):
    result = cli.answer("eval", run[0], "--data", file)
    assert result["length_x8"] >= oracle.shortest_length(LEGS)
    assert not any(name.startswith("gap") for name in result)


def test_a_run_on_your_own_matrices_carries_them(run, file, tmp_path):
    matrices = np.random.default_rng(0).integers(1, 50, (30, 6, 6)) * (1 - np.eye(6, dtype=int))
    np.save("all.npy", matrices)
    np.save("one.npy", matrices[0])
    result = cli.train("tsp-critic", tmp_path / "own", *TINY, "--data", "all.npy")
    (tmp_path / "all.npy").unlink()
    assert cli.answer("eval", "own", "--device", "cpu") == result
    assert (result["instances"], result["tested_on"]) == (3, "held-out instances")
    found = cli.answer("solve", "tsp", "one.npy", "--model", "own")
    assert found["length"] == oracle.matrix_length(matrices[0], found["tour"])
    assert "--matrix" in cli.refusal("solve", "tsp", "one.npy", "--model", run[0])


def test_a_run_begins_from_anothers_weights(run, tmp_path):
    flags = *TINY, "--num-cities", 8, "--steps", 1, "--learning-rate", 0, "--init", run[0]
    cli.train("tsp", tmp_path / "next", *flags)
    weights = (read_checkpoint(folder)["weights"] for folder in (run[0], tmp_path / "next"))
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    message = cli.refusal("train", "tsp", "--init", run[0], "--out", tmp_path / "wide")
    assert "they need width 16, layers 1" in message
    assert not (tmp_path / "wide").exists()


def test_sizes_take_turns_also_after_a_resume(tmp_path, monkeypatch):
    sizes, real = [], reinforce.play

    def play(network, simulator, *rest, **more):
        sizes.append((simulator.problem.num_cities, simulator.problem.layout))
        if len(sizes) == 4:
            signal.raise_signal(signal.SIGINT)
        return real(network, simulator, *rest, **more)

    monkeypatch.setattr(reinforce, "play", play)
    flags = "--num-cities", 6, "--other-sizes", 4, 9, "--layout", "mixed", "--steps", 2200
    assert cli.run("train", "tsp", *TINY, *flags, "--out", tmp_path / "run")[0] == 130
    cli.output("train", "--resume", tmp_path / "run")
    assert set(sizes) == {(size, "mixed") for size in (6, 4, 9)}
    assert [size for size, _ in sizes[:4] + sizes[5:8]] == [6, 4, 9, 6, 4, 9, 6]
    assert "gap_single" not in cli.answer("eval", tmp_path / "run")


def test_python_solves_a_file_or_an_array(run, file):
    assert solve_tsp(file, run[0]) == cli.answer("solve", "tsp", file, "--model", run[0])
    assert solve_tsp(np.array(LEGS))["length"] == oracle.shortest_length(LEGS)


def test_scoring_a_run_on_its_own_training_data_gives_a_notice(tmp_path):
    np.save(tmp_path / "own.npy", np.random.default_rng(0).random((30, 6, 2)))
    cli.train("tsp", tmp_path / "run", *TINY, "--steps", 500, "--data", tmp_path / "own.npy")
    with pytest.warns(InputWarning, match="trained on 24 of these instances"):
        assert evaluate(tmp_path / "run", tmp_path / "run/cities.npz")["instances"] == 30


def test_a_lone_checkpoint_cannot_be_scored(run, tmp_path):
    shutil.copy(run[0] / "best.zip", tmp_path)
    assert "no run around it" in cli.refusal("eval", tmp_path / "best.zip")
