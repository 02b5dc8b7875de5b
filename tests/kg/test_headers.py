import pytest

from seqenvs import FileFormatError, InputError, InputWarning
from seqenvs.kg import load_graph
from tests.kg.helpers import named

pytestmark = pytest.mark.filterwarnings("error::seqenvs.InputWarning")

DAYS = {"a": 5, "b": 1, "c": 4, "d": 2, "e": 3}
FACTS = [("Ann", "knows", "Bo"), ("Bo", "likes", "Cy")]


@pytest.fixture
def read(tmp_path):
    def read(header, rows, columns=None):
        (tmp_path / "t.csv").write_text("\n".join([header, *rows]))
        return load_graph(tmp_path / "t.csv", columns=columns)

    return read


def orders(row):
    return [row.format(item=item, day=day) for item, day in DAYS.items()]


def held_out(data):
    return named(data, "valid") + named(data, "test")


LATEST = [("u", "interacts", "c"), ("u", "interacts", "a")]


@pytest.mark.parametrize(
    ("header", "row", "notice"),
    [
        ("customer_id,product_id,bought", "u,{item},2024-03-0{day} 10:00", "time=bought'"),
        ("user,item,play_time,event_time", "u,{item},9{day}9,170000000{day}", "time=event_time'"),
        (
            "user,item,time,order_date",
            "u,{item},-{day},2024-03-0{day}",
            "order_date', and not 'time'",
        ),
        ("user,item,date,time", "u,{item},2024-03-0{day},19:30", "time=date', and not 'time'"),
        ("user,item,source,type,target,ts", "u,{item},web,click,home,{day}", "as users and items"),
        ("user,product_name,product_id,date", "u,x,{item},{day}", "and not 'product_name'"),
    ],
)
def test_a_guessed_column_is_used_and_named(read, header, row, notice):
    with pytest.warns(InputWarning, match=notice):
        assert held_out(read(header, orders(row))) == LATEST


def test_columns_are_picked_by_title(read):
    table = "item_id,Code,Who,When", orders("9,{item},u,{day}")
    assert held_out(read(*table, "user=who, item=Code, time=When")) == LATEST
    with pytest.raises(FileFormatError, match=r"'Buyer' must be the title .* 'Code', 'Who'"):
        read(*table, "user=Buyer,item=Code")
    with pytest.raises(InputError, match="must be like 'user=TITLE,item=TITLE"):
        read(*table, "user=Who")


def test_titles_that_mention_users_may_head_triples(read):
    data = read("to user,how,user", ["Bo,knows,Ann"], "head=user,relation=how,tail=to user")
    assert named(data, "train") == FACTS[:1]


def test_a_column_of_categories_is_no_entity(read):
    rows = [f"person,{head},{relation},person,{tail}" for head, relation, tail in FACTS]
    data = read("source_type,source_name,relation,target_type,target_name", rows)
    assert sorted(named(data, "train")) == FACTS


def test_a_data_frames_numbered_header_is_no_triple_unless_all_are_numbers(read):
    with pytest.warns(InputWarning, match="skipped 0, 1, 2"):
        assert sorted(named(read("0,1,2", map(",".join, FACTS)), "train")) == FACTS
    assert ("0", "1", "2") in named(read("0,1,2", ["2,0,3"]), "train")


def test_a_name_that_may_mean_none_is_kept_with_a_notice(read):
    with pytest.warns(InputWarning, match="'NULL' is read as one user"):
        assert list(read("user,item", ["NULL,a", "u,b"]).users) == ["NULL", "u"]


@pytest.mark.parametrize(
    ("title", "cell", "last"),
    [
        ("release_date", "2001-01-0{day}", "2002-01-01"),
        ("seen", "2001-01-0{day}", ""),
        ("candidate", "{day}", "0"),
    ],
)
def test_a_column_that_cannot_order_the_rows_is_left_alone(read, title, cell, last):
    data = read(f"user,item,{title}", [*orders("u,{item}," + cell), f"u,f,{last}"])
    assert held_out(data) == held_out(read("user,item", [f"u,{item}" for item in "abcdef"]))


def test_columns_are_not_ignored_for_a_list():
    with pytest.raises(InputError, match="columns is for files"):
        load_graph(FACTS, columns="htr")
