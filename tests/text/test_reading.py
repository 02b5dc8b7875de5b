import csv
import gzip
import sys

import pytest

from seqenvs import FileFormatError, InputError, InputWarning
from seqenvs.text import Vocabulary, read_corpus

TEXTS = ["# one, two; three", 'she said "no"', "- 1,5 | 2,5", "% café", "last one"]


def write(tmp_path, name, content):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def texts(path, column=None):
    return ["".join(row) for row in read_corpus(path, column, "characters")]


def test_coco_is_split_as_texygen_splits_it(data):
    train, test = (read_corpus(data / f"text/coco_{name}.txt") for name in ("train", "test"))
    types = [{token for row in part for token in row} for part in (train, test)]
    assert (train.tokens, len(train), len(types[0])) == ("words", 10_000, 4659)
    assert len(types[0] | types[1]) == 6583
    assert max(map(len, train + test)) == 37


def test_smiles_are_characters_in_their_own_case(data):
    path = data / "text/moses_train10k.csv"
    with open(path) as file:
        expected = [list(row["SMILES"]) for row in csv.DictReader(file)]
    corpus = read_corpus(path, "smiles")
    assert (corpus, corpus.tokens) == (expected, "characters")


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("A Cat isn't here.\nTwo dogs\n", ["a", "cat", "is", "n't", "here", "."]),
        ("白日依山尽\n黄河入海流\n", list("白日依山尽")),
        ("白日依山尽 黄河\n欲穷千里目 更上\n", list("白日依山尽 黄河")),
        ("Anna\nMary Jo\nBob\n", list("Anna")),
    ],
)
def test_auto_picks_words_or_characters(tmp_path, content, first):
    assert read_corpus(write(tmp_path, "a.txt", content))[0] == first


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", " \n\n"])
def test_lines_read_alike_however_they_are_saved(tmp_path, encoding, ending):
    content = ending.join(TEXTS).encode(encoding)
    assert texts(write(tmp_path, "a.txt", content)) == TEXTS
    assert texts(write(tmp_path, "a.txt.gz", gzip.compress(content))) == TEXTS


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("columns", [["Text"], ["Text", "id"], ["", "id", "Text"]])
def test_a_column_reads_as_the_csv_module_wrote_it(tmp_path, delimiter, quoting, columns):
    with open(tmp_path / "a.csv", "w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, columns, "7", delimiter=delimiter, quoting=quoting)
        writer.writeheader()
        writer.writerows({"Text": text} for text in [*TEXTS, "", "two\nlines"])
    assert texts(tmp_path / "a.csv", "text") == [*TEXTS, "two lines"]


def test_titles_declared_separators_and_lone_headers_give_a_notice_or_none(tmp_path):
    with pytest.warns(InputWarning, match="skipped 'My export'"):
        assert texts(write(tmp_path, "a.csv", "My export\n\nid;text\n1;a,b\n"), "text") == ["a,b"]
    assert texts(write(tmp_path, "a.csv", "sep=;\nid;text\n;\n1;a\nid;text\n2;b"), "text") == [
        "a",
        "b",
    ]
    with pytest.warns(InputWarning, match="took 'name' for a header"):
        assert texts(write(tmp_path, "a.csv", "name\nAnna, Jo\n")) == ["Anna, Jo"]


@pytest.mark.parametrize(
    ("name", "content", "column", "cause"),
    [
        ("a.txt", "", None, "the corpus is empty"),
        ("a.txt", " \n\n", None, "the corpus is empty"),
        ("a.csv", "", "text", "is empty"),
        ("a.csv", "id,text\n1,\n", "text", "column 'text' of the corpus is empty"),
        ("a.txt", b"fine\n\x89PNG\x00\x1a", None, "line 2: this is binary"),
        (
            "a.txt",
            "a b\n" + "word " * 1025,
            None,
            "line 2: the line is too long: it has 1,025 words",
        ),
        ("a.txt", "ab\n" + "x" * 500_000, None, "line 2: the line is too long"),
        ("a.csv", "id,text\n1,a\n", None, "columns 'id', 'text'. Name one with --column"),
        ("a.csv", "id,text\n1,a\n", "txt", "no column is named 'txt'. Choose one of 'id', 'text'"),
        ("a.csv", "id,text\n1,a, b\n", "text", "line 2: the row has 3 cells"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', "text", "line 2: a quote opens"),
        ("a.csv", "id,text,label\n1,a, b,\n2,c,\n", "text", "line 2: the row has 4 cells"),
        ("a.csv", "My data\nid,text\n1,a\n", None, "line 2: the table has the columns"),
        ("a.csv", "text,text\na,b\n", "text", "two columns"),
    ],
    ids=lambda value: str(value)[:20],
)
@pytest.mark.filterwarnings("ignore::seqenvs.InputWarning")
def test_a_bad_corpus_is_refused_with_its_cause(tmp_path, name, content, column, cause):
    with pytest.raises(FileFormatError, match=cause):
        read_corpus(write(tmp_path, name, content), column)


def test_a_lone_column_keeps_rows_that_equal_its_header_and_padding_is_no_cell(tmp_path):
    assert texts(write(tmp_path, "a.csv", "word\nfig\nword\n"), "word") == ["fig", "word"]
    assert texts(write(tmp_path, "a.csv", "id,text\n1,a,,\n2,b,,\n"), "text") == ["a", "b"]


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nltk.tokenize", None)
    with pytest.raises(InputError, match=r"nltk.*seqenvs\[text\]"):
        read_corpus(write(tmp_path, "a.txt", "two words"))


def test_a_vocabulary_keeps_the_commonest_and_marks_the_rest_unknown():
    vocabulary = Vocabulary.counted([["b", "a", "<end>"], ["c", "b", "a", "b"]], " ", most=2)
    assert vocabulary.tokens == ("<end>", "<unknown>", "b", "a")
    assert vocabulary.encode("a c <end> b") == [3, 1, 1, 2]
    with pytest.raises(InputError, match="'z' is not in the vocabulary"):
        Vocabulary("abc", separator="").encode("abz")


@pytest.mark.parametrize(
    ("line", "notice"), [("7\tgood tea", "name its --column"), ('{"text": "a b"}', "lines of JSON")]
)
def test_a_table_or_json_read_as_prose_gets_a_notice(tmp_path, line, notice):
    with pytest.warns(InputWarning, match=notice):
        assert texts(write(tmp_path, "a.txt", line)) == [line]
