import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqenvs.errors import FileFormatError, InputWarning
from seqenvs.files.numbers import parse_numbers
from seqenvs.files.tables import Row, read_rows

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def read(text, **options):
        path.write_bytes(text.encode())
        return list(read_rows(path, **options))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c\nd,e,f",
        "a ; b ; c\nd;e;f;;\n",
        "a\tb\tc\t\n\t\t\n \nd\te\tf\t\n",
        "a|b|c\n---|---|---\nd|e|f\n",
        "  a   b c\nd e  f \n",
        "sep=:\na:b:c\nd:e:f\n",
        '"a", "b" ,"c"\n"","",""\n"d",e,f\n',
        "# one, two\n#note\na,b,c\n% later\nd,e,f\n",
        "```csv\na,b,c\nd,e,f\n```\n",
    ],
)
def test_one_table_in_many_spellings(rows, text):
    assert [row.cells for row in rows(text)] == [["a", "b", "c"], ["d", "e", "f"]]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("1,5;2,5\n3,5;4,5\n", ["1,5", "2,5"]),
        ("1,5 2,5\n3,5 4,5\n", ["1,5", "2,5"]),
        ("1\t2 3\n4\t5 6\n7\t8 9\n1\t200 300\n", ["1", "2", "3"]),
        ("a, b\tc, d\ne, f\tg, h\n", ["a, b", "c, d"]),
        ("New York,1\nLos Angeles,2\n", ["New York", "1"]),
        ("1,a|b\n2,c|d|e\n3,f\n4,g|h\n", ["1", "a|b"]),
        ('"New York" 1\nRome 2\n', ["New York", "1"]),
        ("#metoo\tr\tt\nh\tr\tt\n", ["#metoo", "r", "t"]),
        ("#metoo r t\nh r t\n", ["#metoo", "r", "t"]),
        ("#short\tr\nh\tr\tt\nh\tr\tt\n", ["#short", "r"]),
        ("#,x,y\n1,2,3\n", ["#", "x", "y"]),
        ('"Weird Al\tr\tt\nh\tr\t12"\n', ['"Weird Al', "r", "t"]),
        ('"a"@en,r,t\nh,r,t\n', ['"a"@en', "r", "t"]),
    ],
)
def test_cells_that_resemble_syntax_stay_whole(rows, text, first):
    found = rows(text)
    assert found[0] == Row(1, first)
    assert len(found) == text.count("\n")


@pytest.mark.parametrize(
    "above", ["My table\n", "My table,,\n", "Made,2024\nBy,me\n\n", "# h,r,t\n", "h r t\n"]
)
def test_rows_that_could_be_data_are_skipped_aloud(rows, above):
    with pytest.warns(InputWarning, match="line 1: skipped"):
        found = rows(above + "a,b,c\n" * 4)
    assert [row.line for row in found] == [above.count("\n") + i for i in (1, 2, 3, 4)]


def test_a_commented_header_is_offered_on_request(rows):
    assert rows("# x y\n1 2\n3 4\n", commented_header=True)[0] == Row(1, ["x", "y"])


def test_damaged_rows_far_down_reach_the_caller(rows):
    found = rows("h\tr\tt\n" * 500 + "lone\n#tag\tr\tt\n")
    assert found[500:] == [Row(501, ["lone"]), Row(502, ["#tag", "r", "t"])]


def test_a_quoted_cell_may_span_lines_but_must_end(rows):
    found = rows('a,b\n"c\n\nd",e\nf,g\nh,i\n')
    assert found[1:3] == [Row(2, ["c\n\nd", "e"]), Row(5, ["f", "g"])]
    with pytest.raises(FileFormatError, match="line 2: a quote"):
        rows('a,b\n"c,d\ne,f\ng,h\n')


@given(
    st.lists(st.lists(st.text('ab ,;"', min_size=1).map("x{}x".format), min_size=3, max_size=3)),
    st.sampled_from(",;\t|"),
)
def test_what_the_csv_module_writes_reads_back(rows, table, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(table)
    assert [row.cells for row in rows(file.getvalue())] == table


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234", "-2e3", ".5"], [1.234, -2000, 0.5]),
        (["1,234", "0,125", "7"], [1.234, 0.125, 7]),
        (["1,234", "2,345.5"], [1234, 2345.5]),
        (["1.234", "2.345,5"], [1234, 2345.5]),
        (["1 234,5", "\u22122,5e1"], [1234.5, -25]),
        (["１２．５"], [12.5]),
    ],
)
def test_numbers_follow_the_mark_that_the_table_settles(cells, expected):
    assert parse_numbers("f", [Row(1, cells)]).tolist() == expected


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("7", "1,234", "ambiguous"),
        ("2,5", "1.234", "ambiguous"),
        ("2.5", "1,234", "ambiguous"),
        ("2.5", "1,5", "another decimal mark"),
        ("1", "", "missing"),
        *(("1", bad, "not a finite number") for bad in ("nan", "inf", "1e999", "1_0", "1 2")),
    ],
)
def test_doubtful_numbers_are_refused_by_line(first, second, message):
    with pytest.raises(FileFormatError, match=f"line 9: .*{message}"):
        parse_numbers("f", [Row(1, [first]), Row(9, [second])])
