import codecs
import gzip
import os
import tracemalloc

import pytest

from seqenvs.errors import FileFormatError, InputWarning
from seqenvs.files import opening
from seqenvs.files.text import read_lines, read_text

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.txt"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_marked_encodings_and_line_ends_survive_any_chunking(path, monkeypatch, encoding, pack):
    path.write_bytes(pack("\ufeffKöln\r\n東京\r\ra\u2028b\x0c\nend".encode(encoding)))
    for size in (4, 5, 7, 1000):
        monkeypatch.setattr(opening, "_CHUNK_BYTES", size)
        assert read_text(path) == "Köln\n東京\n\na\u2028b\x0c\nend"
        assert list(read_lines(path)) == ["Köln", "東京", "", "a\u2028b\x0c", "end"]


def test_a_late_byte_makes_the_file_windows_1252_with_a_notice(path):
    path.write_bytes(b"a\n" * 1_500_000 + "€ é".encode("cp1252"))
    with pytest.warns(InputWarning, match="Windows-1252"):
        assert list(read_lines(path))[-1] == "€ é"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\nb\x00", "line 2: this is binary"),
        (codecs.BOM_UTF8 + b"a\n\n\xff", "line 3: this is binary"),
        ("ab".encode("utf-16")[:-1], "UTF-16"),
        (b"PK\x03\x04", "spreadsheet"),
        (gzip.compress(b"abc" * 100)[:-5], "truncated"),
        (gzip.compress(b"abc")[:-8] + bytes(8), "damaged"),
        (gzip.compress(b"a" * 1001), "limit of 1,000 bytes"),
    ],
    ids=range(7),
)
def test_what_is_not_whole_text_is_refused(path, content, message):
    path.write_bytes(content)
    with pytest.raises(FileFormatError, match=message):
        read_text(path, max_bytes=1000)


def test_paths_that_are_no_files_are_named(path):
    with pytest.raises(FileFormatError, match="file.txt: there is no such file"):
        read_text(path)
    with pytest.raises(FileFormatError, match="folder"):
        read_text(path.parent)
    with pytest.raises(FileFormatError, match="device"):
        read_text(os.devnull)
    path.touch()
    with pytest.raises(FileFormatError, match="cannot be read"):
        read_text(path / "below")


def test_an_endless_line_is_refused(path):
    path.write_bytes(b"a\n" + b"b" * (3 << 20))
    with pytest.raises(FileFormatError, match="line 2: the line has over"):
        list(read_lines(path))


def test_lines_stream_in_bounded_memory(path):
    path.write_bytes(gzip.compress((b"a" * 999 + b"\n") * 40_000, compresslevel=1))
    tracemalloc.start()
    count = sum(1 for _ in read_lines(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 40_000
    assert peak < 15e6
