import csv
import zlib

import numpy as np
import pytest
import torch

from seqenvs import InputError
from seqenvs.csg import chamfer_tensors, execute, executor
from seqenvs.csg.chamfer import chamfers
from seqenvs.csg.language import pack, unpack
from tests.csg.helpers import LANGUAGES, random_play
from tests.oracles import csg as oracle

FILES = "csg3d/programs_expected", "csg2d/programs_expected", "csg3d/plad_programs_expected"


@pytest.mark.parametrize(("name", "file"), list(zip(LANGUAGES, FILES, strict=True)))
def test_200_programs_match_their_checksums_on_the_kernels_and_on_torch(data, name, file):
    with open(data / "csg" / f"{file}.csv") as lines:
        rows = list(csv.DictReader(lines))
    language = executor.get_language(name)
    code = torch.tensor(executor.padded([language.parse(row["program"]) for row in rows]))
    on_torch = executor.top_words(language.to("cpu"), code)[:, 0]
    assert len(rows) == 200
    for row, words in zip(rows, on_torch, strict=True):
        for grid in (execute(row["program"], name), unpack(words, language.shape).numpy()):
            assert zlib.crc32(np.packbits(grid.ravel()).tobytes()) == int(row["crc32"], 16)


def test_the_vocabularies_are_the_published_ones(data):
    solids = [token[1:] or token for token in executor.get_language("csgnet").tokens]
    assert solids == (data / "csg/csg3d/vocabulary.txt").read_text().split()
    figures = executor.get_language("csgnet2d").tokens
    assert list(figures) == (data / "csg/csg2d/terminals.txt").read_text().split()
    images = np.unpackbits(np.load(data / "csg/csg2d/primitives.npz")["images"], axis=-1)
    assert ([execute(token, "csgnet2d") for token in figures[:-4]] == images).all()


def test_17_of_the_published_predictions_are_refused(data):
    refused = 0
    for text in set((data / "csg/csg2d/cad_predicted_expressions.txt").read_text().split()):
        try:
            execute(text, "csgnet2d")
        except InputError:
            refused += 1
    assert refused == 17


@pytest.mark.parametrize("name", LANGUAGES)
def test_random_masked_play_gives_valid_programs_that_equal_the_dense_reference(name):
    episodes, texts, returns = random_play(name, reward="dense", reward_power=2)
    language, code = episodes.problem.language, episodes.state.code
    expected = np.array([oracle.execute(text, name) for text in texts])
    assert [language.text(row) for row in code] == texts
    assert (expected == [execute(text, name) for text in texts]).all()
    targets = unpack(episodes.instances.words, language.shape)
    np.testing.assert_allclose(
        returns,
        [oracle.iou(*pair) ** 2 for pair in zip(expected, targets, strict=True)],
        atol=1e-12,
    )
    pooled = [oracle.pooled(grid, language.pool) for grid in expected]
    for rules, rows in ((language, code), (language.to("cpu"), torch.tensor(code))):
        words = executor.top_words(rules, rows)[:, 0]
        assert (np.asarray(words) == pack(expected, len(language.shape))).all()
        assert executor.volumes(words).tolist() == [grid.sum() for grid in expected]
        np.testing.assert_array_equal(executor.top_pooled(rules, rows, 1)[:, 0], pooled)
        np.testing.assert_array_equal(executor.pooled(rules, words), pooled)


def test_spaces_and_the_opening_and_closing_tokens_are_optional():
    assert (
        execute(" c(32, 32, 8)\n s(32,32,8) - $", "csgnet2d")
        == execute("c(32,32,8)s(32,32,8)-", "csgnet2d")
    ).all()
    assert execute("cube 9 9 9 3 3 5", "plad").sum() == 45


@pytest.mark.parametrize(
    ("name", "text", "token", "cause"),
    [
        ("csgnet", "sp(32,32,32,8)sp(32,32,32,9)+", "sp(32,32,32,9)", "not in the vocabulary"),
        ("csgnet", "sp(32,32,32,8)+", "+", "needs two shapes"),
        ("csgnet", "sp(32,32,32,8)cu(32,32,32,8)$", "$", "ends with 2 shapes"),
        ("csgnet", "sp(32,32,32,8)$cu(32,32,32,8)", "cu", "follows the stop"),
        ("csgnet", "sp(32,32", "s", "not in the vocabulary"),
        ("csgnet2d", "", "", "at least one primitive"),
        ("plad", "START cube 1 2 3 4 5 32", "32", "from 1 to 31"),
        ("plad", "START ball 1 2 3 4 5 6", "ball", "expected union"),
        ("plad", "START cube 1 2 3 4 5 6 diff", "diff", "follows a whole program"),
        ("plad", "START union cube 1 2 3 4 5 6", "", "needs a shape"),
        ("plad", "START cube 1 2 3 4", "", "2 of a primitive's 6"),
    ],
)
def test_a_malformed_program_is_pointed_at(name, text, token, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        execute(text, name)
    _, shown, pointer = str(refusal.value).split("\n")
    rest = shown[len(pointer) - 1 :]
    assert rest.startswith(token) if token else not rest


@pytest.mark.parametrize(("name", "text"), [("csgnet2d", "c(32,32,8)"), ("plad", "union ")])
def test_an_endless_program_is_refused(name, text):
    with pytest.raises(InputError, match="limit is 1,000 primitives"):
        execute(text * 10**6, name)


def test_the_chamfer_distance_is_opencvs():
    random = np.random.default_rng(0)
    images = [oracle.execute(text, "csgnet2d") for text in random_play("csgnet2d")[1]]
    images += [random.random((64, 64)) < share for share in (0, 0.001, 0.1, 0.5, 0.99, 1)]
    words, index = pack(np.array(images), 2), random.permutation(len(images))
    expected = [
        oracle.chamfer(image, images[other]) for image, other in zip(images, index, strict=True)
    ]
    np.testing.assert_allclose(chamfers(words, words, index), expected, 1e-4)
    tensors = map(torch.from_numpy, (words, words, index))
    np.testing.assert_allclose(chamfer_tensors.chamfers(*tensors), expected, 1e-4)


def test_the_chamfer_distance_has_its_check_value(data):
    images = np.unpackbits(np.load(data / "csg/csg2d/cad_silhouettes.npz")["test"], axis=-1)
    words = pack(images.astype(bool), 2)
    assert round(chamfers(words[:100], words[100:200], np.arange(100)).mean(), 4) == 4.2008
