"""Each reader, on its file as people and spreadsheets really save it."""

import codecs
import csv
import gzip
import io

import pytest

from seqenvs import FileFormatError, InputWarning
from tests.files.readers import TABLES, TEXTS

pytestmark = pytest.mark.filterwarnings("ignore::seqenvs.InputWarning")


def table(rows, separator=",", comma=False, **options):
    def cell(value):
        return str(value).replace(".", ",") if comma and isinstance(value, float) else value

    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n", **options)
    writer.writerows(map(cell, row) for row in rows)
    return text.getvalue()


def titled(rows):
    padding = [""] * (len(rows[0]) - 1)
    return table([["Export of March", *padding], ["", *padding], *rows])


LAYOUTS = {
    "clean": table,
    "semicolons": lambda rows: table(rows, ";"),
    "tabs": lambda rows: table(rows, "\t"),
    "pipes": lambda rows: table(rows, "|"),
    "declared separator": lambda rows: "sep=;\n" + table(rows, ";"),
    "decimal commas": lambda rows: table(rows, ";", comma=True),
    "quoted decimal commas": lambda rows: table(rows, comma=True),
    "all quoted": lambda rows: table(rows, quoting=csv.QUOTE_ALL),
    "title": lambda rows: "Export of March\n" + table(rows),
    "padded title": titled,
    "blank rows": lambda rows: "\n" + table(rows).replace("\n", "\n\n"),
    "empty rows": lambda rows: table([*rows[:2], [""] * len(rows[0]), *rows[2:], ["", ""]]),
    "empty columns": lambda rows: table([*row, "", ""] for row in rows),
    "index of pandas": lambda rows: table([n - 1 if n else "", *r] for n, r in enumerate(rows)),
    "index of R": lambda rows: table(
        ([str(n or ""), *row] for n, row in enumerate(rows)), quoting=csv.QUOTE_NONNUMERIC
    ),
    "capitals": lambda rows: table([[c.upper() if c.islower() else c for c in rows[0]], *rows[1:]]),
    "spaces around cells": lambda rows: table(([f" {c} " for c in row] for row in rows), ";"),
}
ENCODINGS = {
    "clean": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "blank last lines": lambda text: (text + "\n \n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}
AS_TEXT = TEXTS | {key: each._replace(content=table(each.content)) for key, each in TABLES.items()}


@pytest.fixture
def read(tmp_path):
    def read(sample, content):
        path = tmp_path / "Mes données (2)" / f"é {sample.name.upper()}"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        return sample.read(path)

    return read


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("reader", TABLES)
def test_a_table_reads_the_same_in_any_layout(read, reader, layout):
    sample = TABLES[reader]
    assert read(sample, LAYOUTS[layout](sample.content).encode()) == sample.expected


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("reader", AS_TEXT)
def test_a_file_reads_the_same_in_any_encoding(read, reader, encoding):
    sample = AS_TEXT[reader]
    assert read(sample, ENCODINGS[encoding](sample.content)) == sample.expected


@pytest.mark.parametrize("reader", AS_TEXT)
def test_a_code_page_is_never_assumed_in_silence(read, reader):
    with pytest.warns(InputWarning, match="read as Windows-1252"):
        read(AS_TEXT[reader], AS_TEXT[reader].content.encode("cp1252"))


@pytest.mark.parametrize("reader", AS_TEXT)
def test_utf_16_with_no_mark_is_refused(read, reader):
    with pytest.raises(FileFormatError, match="UTF-8|Export it again"):
        read(AS_TEXT[reader], AS_TEXT[reader].content.encode("utf-16-le"))


@pytest.mark.parametrize("reader", ["tsplib", "obj", "stl", "off", "ply"])
def test_decimal_commas_are_refused_where_the_format_forbids_them(read, reader):
    sample = TEXTS[reader]
    with pytest.raises(FileFormatError, match="comma"):
        read(sample, sample.content.replace(".5 ", ",5 ").encode())


def dated(*times):
    rows = [["Zoë", item, time] for item, time in zip("abcde", times, strict=True)]
    return table([["user", "item", "date"], *rows]).encode()


@pytest.mark.parametrize(
    "times",
    [  # The fourth is the latest, then the second. Swapping day and month would change that.
        ("2024/01/09", "2024-02-01T00:30+01:00", "2024-1-3", "2024-01-31 23:45", "2024-01-04"),
        ("09/01/2024", "13/01/2024", "03/01/2024", "01/02/2024", "04/01/2024 13:30"),
        ("1/9/24", "1/13/24", "1/3/24 1:30 PM", "2/1/24", "1/4/24"),
        ("09.01.24", "10.01.24", "03.01.24", "01.02.24", "04.01.24 13:30:00"),
        ("9-Jan-24", "Jan 13, 2024", "3 January 2024", "Thu, 01 Feb 2024 09:00:00 GMT", "4-Jan-24"),
    ],
)
def test_dates_read_as_people_write_them(read, times):
    assert read(TABLES["interactions"], dated(*times)) == TABLES["interactions"].expected


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/02/2024"] * 5, "line 2: the date '01/02/2024' is ambiguous"),
        (["24/02/01"] * 5, "ambiguous"),
        (["13/01/2024"] * 4 + ["01/13/2024"], "line 6: .* another order"),
        (["31/02/2024"] * 5, "not a time"),
        (["March 3"] * 5, "not a time"),
        (["13:30"] * 5, "not a time"),
        (["1 Feb 2024 9:00 XYZ"] * 5, "not a time"),
    ],
)
def test_an_unclear_date_is_refused(read, times, message):
    with pytest.raises(FileFormatError, match=message):
        read(TABLES["interactions"], dated(*times))
