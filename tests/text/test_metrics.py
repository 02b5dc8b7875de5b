import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

from seqenvs import InputError
from seqenvs.text import bleu, read_corpus, self_bleu
from seqenvs.text.metrics import copied, distinct

SENTENCES = st.lists(st.lists(st.sampled_from("abc"), max_size=9), min_size=2, max_size=6)
PUBLISHED = {
    "coco_samples_mle.txt": ((0.731, 0.497, 0.305, 0.189), (0.916, 0.769, 0.583, 0.409)),
    "coco_samples_seqgan.txt": ((0.746, 0.498, 0.295, 0.180), (0.951, 0.841, 0.670, 0.490)),
    "coco_train.txt": ((0.740, 0.520, 0.337, 0.218), (0.892, 0.747, 0.574, 0.416)),
}


def by_nltk(hypothesis, references, n):
    return sentence_bleu(references, hypothesis, (1 / n,) * n, SmoothingFunction().method1)


@settings(max_examples=150)
@given(SENTENCES, SENTENCES, st.integers(1, 5))
def test_bleu_equals_nltk(hypotheses, references, n):
    expected = np.mean([by_nltk(each, references, n) for each in hypotheses])
    assert bleu(hypotheses, references, n) == pytest.approx(expected, abs=1e-12)


@settings(max_examples=150)
@given(SENTENCES, st.integers(1, 5))
def test_self_bleu_equals_nltk_against_all_the_others(rows, n):
    expected = np.mean([by_nltk(row, rows[:at] + rows[at + 1 :], n) for at, row in enumerate(rows)])
    assert self_bleu(rows, n) == pytest.approx(expected, abs=1e-12)


@pytest.fixture(scope="module")
def references(data):
    return read_corpus(data / "text/coco_test.txt")


@pytest.mark.parametrize("name", PUBLISHED)
def test_texygens_figures_are_reproduced(data, references, name):
    rows = read_corpus(data / "text" / name)
    found = [
        [bleu(rows, references, n) for n in (2, 3, 4, 5)],
        [self_bleu(rows, n) for n in (2, 3, 4, 5)],
    ]
    np.testing.assert_allclose(found, PUBLISHED[name], atol=0.00051)


def test_ids_and_arrays_count_as_tokens():
    assert bleu(np.array([[1, 2, 3]]), [(1, 2, 3), (4,)], 3) == 1


def test_distinct_and_copied_count_what_they_say():
    rows = [list("abab"), list("abc"), list("c")]
    assert distinct(rows, 2) == 3 / 5
    assert copied(rows, [list("abc"), list("ab")]) == 1 / 3


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: bleu(["a cat"], [["a"]]), "lists of tokens"),
        (lambda: bleu([["a"]], ["a cat"]), "lists of tokens"),
        (lambda: bleu([], [["a"]]), "0 hypotheses"),
        (lambda: bleu([["a"]], []), "0 references"),
        (lambda: self_bleu([["a"]]), "at least 2"),
        (lambda: bleu([["a"]], [["a"]], 0), "n is 0"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
