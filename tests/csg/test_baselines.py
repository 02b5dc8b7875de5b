import numpy as np
import pytest

from seqenvs.csg import execute, executor, overlaps, read_shape
from seqenvs.csg.baselines import USUAL_ROUNDS, Search
from seqenvs.csg.language import FIRST_PRIMITIVE, pack
from seqenvs.csg.rules import problem_for
from seqenvs.seeding import instance_range
from tests.csg.helpers import random_play
from tests.oracles import csg as oracle


def search_for(text, name, **keywords):
    grid = execute(text, name)
    return Search(executor.get_language(name), pack(grid, grid.ndim), **keywords)


@pytest.mark.parametrize("name", ["csgnet", "csgnet2d"])
def test_counting_overlaps_equals_running_every_program(name):
    episodes = random_play(name, 6, 4)[0]
    language = episodes.problem.language
    everything = FIRST_PRIMITIVE + np.arange(len(language.places))
    for code, target in zip(episodes.state.code, episodes.instances.words, strict=True):
        search, code = Search(language, target), code[code > 0]
        for slot in np.flatnonzero(code >= FIRST_PRIMITIVE):
            trials = np.tile(code, (len(everything), 1))
            trials[:, slot] = everything
            ours = overlaps.alternatives(code, slot, *search._bank, target)
            np.testing.assert_allclose(ours, search.scores(trials))
        hits = overlaps.sweep(*search._bank, target, target)[0]
        extended = overlaps.extensions(code[None], *search._bank, target, hits)[0]
        for operator, ours in enumerate(extended, 1):
            trials = np.tile(np.r_[code, 0, operator].astype(np.int32), (len(everything), 1))
            trials[:, -2] = everything
            expected = search.scores(trials)
            unchanged = (ours == 0) & (expected == search.scores(code[None]))
            np.testing.assert_allclose(ours[~unchanged], expected[~unchanged], 1e-6)


def test_refinement_mends_a_wrong_primitive():
    search = search_for("cu(32,32,32,32)sp(40,32,32,12)-cy(24,24,40,8,32)+", "csgnet")
    code = search.language.parse("cu(32,32,32,32)cu(8,8,8,8)-cy(24,24,40,8,32)+")
    assert search.scores(code[None]) < search.scores(search.refine(code)[None]) == 1


@pytest.mark.parametrize(("name", "least"), [("csgnet", 0.975), ("csgnet2d", 0.99), ("plad", 0.95)])
def test_generated_shapes_are_nearly_recovered(name, least):
    problem, scores = problem_for(name, max_primitives=3), []
    targets = instance_range(problem, 1, 0, 30)
    for words, code in zip(targets.words, targets.code, strict=True):
        found = Search(problem.language, words).best(3, max(2, USUAL_ROUNDS[name]))
        grids = (oracle.execute(problem.language.text(each), name) for each in (found, code))
        scores.append(oracle.iou(*grids))
        assert len(found) <= 5
    assert np.mean(scores) > least


@pytest.mark.parametrize(
    ("name", "text"), [("csgnet2d", "t(32,32,20)"), ("plad", "START cube 16 12 20 9 15 7")]
)
def test_one_primitive_is_not_padded_to_eight(name, text):
    search = search_for(text, name)
    found = search.best(8, seconds=30)
    assert (search.scores(found[None]), len(found)) == (1, 1)


def test_choosing_by_chamfer_lowers_it(data):
    images = np.unpackbits(np.load(data / "csg/csg2d/cad_silhouettes.npz")["train"][:20], axis=-1)
    language, distances = executor.get_language("csgnet2d"), {False: [], True: []}
    for image in images.astype(bool):
        for by_chamfer, found in distances.items():
            code = Search(language, pack(image, 2), by_chamfer).best(7)
            found.append(oracle.chamfer(execute(language.text(code), "csgnet2d"), image))
    assert np.mean(distances[True]) < 0.95 * np.mean(distances[False])


@pytest.mark.parametrize(
    ("file", "least"), [("featuretype", 0.9), ("angle_block", 0.9), ("idler_riser", 0.72)]
)
def test_annealing_fits_real_parts(data, file, least):
    search = Search(
        executor.get_language("plad"), pack(read_shape(data / f"csg/meshes/{file}.STL", 32), 3)
    )
    assert search.scores(search.best(8, rounds=3)[None]) > least
