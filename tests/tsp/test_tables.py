import numpy as np
import pytest

from seqenvs.errors import FileFormatError, InputWarning
from seqenvs.tsp.reading import read_cities

pytestmark = pytest.mark.filterwarnings("error")

POINTS = [[1.5, 2], [3, -4.5], [5, 6]]
MATRIX = [[0, 1, 2, 3], [4, 0, 5, 6], [7, 8, 0, 9], [1, 2, 3, 0]]
BARE = "0,1,2,3\n4,0,5,6\n7,8,0,9\n1,2,3,0\n"
NAMED = ",A,B,C,D\nA,0,1,2,3\nB,4,0,5,6\nC,7,8,0,9\nD,1,2,3,0\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return read_cities(tmp_path / "t.csv", **options)

    return read


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("1.5,2\n3,-4.5\n5,6", None),
        ("# x y\n1.5e0 2\n3 -4.5\n5 6\n", None),
        ("X;Y\n1,5;2\n3;-4,5\n5;6\n", None),
        ("x1,x2\n1.5,2\n3,-4.5\n5,6\n", None),
        ("Y (km),posX,demand\n2,1.5,9\n-4.5,3,9\n6,5\n", None),
        ("1 1.5 2\n2 3 -4.5\n3 5 6\n", "123"),
        (",x,y\n0,1.5,2\n1,3,-4.5\n2,5,6\n", "012"),
        ('"x" "y"\n"1" 1.5 2\n"2" 3 -4.5\n"3" 5 6\n', "123"),
        ("a,1.5,2\nb,3,-4.5\nc,5,6\n", "abc"),
        ("1.5,2,a\n3,-4.5,b\n5,6,c\n", "abc"),
        ("id,kind,name,x,y\n7,k,a,1.5,2\n9,k,b,3,-4.5\n4,k,c,5,6\n", "abc"),
        ("| name | x | y |\n|---|---|---|\n| a | 1.5 | 2 |\n| b | 3 | -4.5 |\n|c|5|6|\n", "abc"),
    ],
)
def test_the_same_cities_in_many_tables(read, text, labels):
    cities = read(text)
    assert (cities.metric, cities.points.tolist()) == ("EUCLIDEAN", [POINTS])
    assert cities.labels == (labels and (tuple(labels),))


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        ("My cities\nx,y\n1.5,2\n3,-4.5\n5,6\n", "line 1: skipped"),
        ("Made,2024\nx,y\n1.5,2\n3,-4.5\n5,6\n", "line 1: skipped"),
        ("x,y\nkm,km\n1.5,2\n3,-4.5\n5,6\n", "line 2: skipped"),
        ("3\n1.5 2\n3 -4.5\n5 6\n", "line 1: skipped"),
        ("name,x,y\na,1.5,2\nb,3,-4.5\nc,5,6\nTotal,9.5,3.5\n", "line 5: skipped"),
        ("u,v\n1.5,2\n3,-4.5\n5,6\n", "took 'u', 'v'"),
        (",0,1\n0,1.5,2\n1,3,-4.5\n2,5,6\n", "took '0', '1'"),
    ],
)
def test_assumptions_come_with_a_notice(read, text, notice):
    with pytest.warns(InputWarning, match=notice):
        assert read(text).points.tolist() == [POINTS]


@pytest.mark.parametrize("header", ["lon,lat", "Longitude (°),LATITUDE", "# lng,lat"])
def test_latitude_and_longitude_mean_kilometres_in_either_order(read, header):
    cities = read(f"{header}\n2.3522,48.8566\n-0.1278,51.5074\n")
    assert cities.distances(0)[0, 1] == pytest.approx(343.6, abs=0.1)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (BARE, None),
        (BARE.replace("0", "-"), None),
        (BARE.replace("0", ""), None),
        ("A,B,C,D\n" + BARE, "ABCD"),
        ("0,1,2,3\n" + BARE, "0123"),
        (NAMED, "ABCD"),
        ("from" + NAMED, "ABCD"),
        (NAMED[1:], "ABCD"),
        (NAMED.partition("\n")[2], "ABCD"),
        (NAMED.translate(str.maketrans("ABCD", "1234")), "1234"),
    ],
)
def test_the_same_matrix_in_many_tables(read, text, labels):
    cities = read(text)
    assert cities.matrices.tolist() == [MATRIX]
    assert cities.labels == (labels and (tuple(labels),))


def test_arrays_are_decides_only_what_a_table_leaves_open(read):
    with pytest.warns(InputWarning, match="looks like a distance matrix"):
        cities = read(BARE.replace("0", "0.0"), arrays_are="coordinates")
    assert cities.points.tolist() == [MATRIX]
    assert read("0,1\n2,0\n", arrays_are="distances").metric == "EXPLICIT"
    assert read(NAMED, arrays_are="coordinates").metric == "EXPLICIT"
    assert read("x,y\n0,1\n2,0\n", arrays_are="distances").metric == "EUCLIDEAN"
    assert read("id,x,y,z\n" + BARE).points.shape == (1, 4, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n", "found no numbers"),
        ("x,y\n1,2\n", "at least 2 cities"),
        ("x,y\n1,2\n3,\n", "line 3: a number is missing"),
        ("5,\n1,2\n3,4\n", "line 1: a number is missing"),
        ("a,n/a,n/a\nb,1,2\nc,3,4\nd,5,6\n", "line 1: 'n/a'"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3: the row has 3 cells"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 2: the row has 4 cells"),
        ("x;y\n1,234;2\n3;4\n", "line 2: .*ambiguous"),
        ("lat,lon\n1,2\n120,30\n", "line 3: latitude 120"),
        ("lat,height\n1,2\n3,4\n", "only one of a pair"),
        ("x,x,y\n1,2,3\n4,5,6\n", "could be the x column"),
        ("10,0.5,1\n30,2.5,3\n70,4.5,5\n", "ids or coordinates"),
        (BARE.replace("8", "-8"), "line 3: the distance -8"),
        (BARE.replace(",9", ""), "line 3: the row has 3 distances"),
        (BARE.removesuffix("1,2,3,0\n"), "must be square"),
        (NAMED.removesuffix("D,1,2,3,0\n"), "must be square"),
        (NAMED.replace("A,B", "B,A"), "their order"),
        ("A,B,C,to\n0,1,2,A\n3,0,4,B\n5,6,0,C\n", "names in the first column"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(FileFormatError, match=f"t.csv.*{message}"):
        read(text)


def test_the_limits_are_exact(read):
    assert read("x,y\n" + "1,2\n" * 100_000).num_cities == 100_000
    with pytest.raises(FileFormatError, match="limit of 100,000"):
        read("x,y\n" + "1,2\n" * 100_001)
    with pytest.raises(FileFormatError, match="line 1: .*limit of 10,000"):
        read("1," * 10_000 + "1\n")


def test_what_numpy_saves_reads_back(tmp_path):
    matrix = np.random.default_rng(0).random((60, 60)) * (1 - np.eye(60))
    np.savetxt(tmp_path / "m.txt.gz", matrix)
    np.testing.assert_array_equal(read_cities(tmp_path / "m.txt.gz").distances(0), matrix)


SYMMETRIC = [[0, 1, 2, 3], [1, 0, 5, 6], [2, 5, 0, 9], [3, 6, 9, 0]]


@pytest.mark.parametrize(
    "text",
    [
        "0,0,0,0\n1,0,0,0\n2,5,0,0\n3,6,9,0\n",
        ",A,B,C,D\nA,,,,\nB,1,,,\nC,2,5,,\nD,3,6,9,\n",
        ",A,B,C,D\nA,0\nB,1,0\nC,2,5,0\nD,3,6,9,0\n",
        ",A,B,C,D\nA,0,1,2,3\nB,,0,5,6\nC,,,0,9\nD,,,,0\n",
        ",A,B,C,D\nA,,1,2,3\nB,,,5,6\nC,,,,9\nD,,,,\n",
    ],
)
def test_half_a_table_mirrors_the_other_half(read, text):
    with pytest.warns(InputWarning, match="mirror the other half"):
        assert read(text).matrices.tolist() == [SYMMETRIC]


def test_half_an_array_does_too():
    with pytest.warns(InputWarning, match="mirror the other half"):
        assert read_cities(np.triu(SYMMETRIC)).matrices.tolist() == [SYMMETRIC]


def test_rows_in_another_order_than_the_columns_are_matched_by_name(read):
    header, *rows = NAMED.splitlines()
    cities = read("\n".join([header, *rows[::-1]]))
    assert (cities.matrices.tolist(), cities.labels) == ([MATRIX], (tuple("ABCD"),))


def test_a_leg_listed_one_way_serves_both(read):
    legs = "from,to,km\n1,2,1\n1,3,2\n3,2,5\n2,1,4\n"
    assert read(legs).matrices.tolist() == [[[0, 1, 2], [4, 0, 5], [2, 5, 0]]]
    for text, cause in [
        (legs + "4,1,7\n", "no leg joins '2' and '4'"),
        (legs + "1,3,7\n", "line 6: this leg is on line 3"),
        ("from,to,km,hours\na,b,1,2\n", "one column of distances, but has 2"),
    ]:
        with pytest.raises(FileFormatError, match=cause):
            read(text)


@pytest.mark.parametrize("header", ["id,from,to,Distance (km)", "leg,from,to,km", ",from,to,toll"])
def test_the_titles_tell_which_column_of_legs_is_the_distance(read, header):
    legs = f"{header}\n1,A,B,10\n2,A,C,20\n3,B,C,30\n"
    assert read(legs).tour_length(0, [0, 1, 2]) == 60
    for text, cause in [
        (legs.replace("0\n", "0 km\n"), "'10 km'"),
        (legs[:-1] + ",5", "more cells"),
    ]:
        with pytest.raises(FileFormatError, match=cause):
            read(text)


@pytest.mark.parametrize("names", [("1", "10", "2", "3"), ("Start", "A", "B", "End")])
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1), (3, 2, 1, 0)])
def test_any_names_may_head_a_matrix_in_any_order(read, names, order):
    rows = [["", *names], *([names[at], *map(str, MATRIX[at])] for at in order)]
    cities = read("\n".join(map(",".join, rows)))
    assert (cities.matrices.tolist(), cities.labels) == ([MATRIX], (names,))
