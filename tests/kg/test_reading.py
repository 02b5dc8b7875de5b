import gzip
from hashlib import sha256

import pytest

from seqenvs import FileFormatError, InputError, InputWarning
from seqenvs.kg import KGPath, load_graph, read_interactions
from seqenvs.kg.data import InteractionData
from seqenvs.kg.reading import read_triples
from tests.kg.helpers import labelled, named, random_triples

pytestmark = pytest.mark.filterwarnings("error::seqenvs.InputWarning")

TRIPLES = [("007", "_likes", "7"), ("7", "knows", "New York"), ("007", "knows", "007")]


def write(folder, files):
    for name, text in files.items():
        content = text.encode()
        (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return folder


def lines(rows, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def everything(data):
    return sorted(triple for split in ("train", "valid", "test") for triple in named(data, split))


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (lines(TRIPLES * 2), None),
        ("007,_likes,7\r\n7,knows,New York\r007,knows,007", None),
        ("Subject;Predicate;Object\n" + lines(TRIPLES, ";"), None),
        (lines([("h", "t", "r"), *((h, t, r) for h, r, t in TRIPLES)]), None),
        (lines([("id", "target", "source", "type"), *((1, t, h, r) for h, r, t in TRIPLES)]), None),
        (lines([("head", "relation", "tail"), *TRIPLES] * 2), None),
        (lines((h, t, r) for h, r, t in TRIPLES), "htr"),
        (lines((r, 0.5, h, t) for h, r, t in TRIPLES), "relation, weight, head, tail"),
    ],
)
def test_forms_of_one_table_give_the_same_triples(tmp_path, text, columns):
    path = write(tmp_path, {"graph.txt": text}) / "graph.txt"
    assert everything(load_graph(path, columns=columns)) == sorted(TRIPLES)


@pytest.mark.parametrize("valid", ["dev.txt", "valid.tsv.gz", "Validation.CSV"])
def test_a_folder_keeps_its_splits_and_their_order(tmp_path, valid):
    files = {"train.txt.gz": lines(TRIPLES), valid: "7\tknows\t007\n", "test.txt": "x\ty\t7\n"}
    data = read_triples(write(tmp_path, files | {"README.txt": "About"}))
    assert named(data, "train") == TRIPLES
    assert named(data, "valid") + named(data, "test") == [("7", "knows", "007"), ("x", "y", "7")]
    assert named(data.merged, "train") == TRIPLES + named(data, "valid")


def test_triples_shared_between_splits_get_a_warning(tmp_path):
    write(tmp_path, {"train.txt": lines(TRIPLES), "test.txt": lines(TRIPLES[:1])})
    with pytest.warns(InputWarning, match="train and test splits share 1 .*'_likes'"):
        read_triples(tmp_path)


@pytest.mark.parametrize("count", [1, 12, 40, 300])
def test_one_file_is_split_whatever_its_order_with_every_name_in_training(tmp_path, count):
    triples = random_triples(count)
    write(tmp_path, {"a.tsv": lines(triples), "b.tsv": lines(triples[::-1])})
    data, backwards = (read_triples(tmp_path / name, columns="hrt") for name in ("a.tsv", "b.tsv"))
    assert everything(data) == sorted(triples)
    assert sorted(named(data, "test")) == sorted(named(backwards, "test"))
    assert {name for triple in named(data, "train") for name in triple} == {
        *data.entities,
        *data.relations,
    }
    assert count < 40 or len(data.test) == len(data.valid) == -(-len(triples) // 10)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("a\tr", "line 4: expected 3 cells .* found 2"),
        ("a\tr\tb\tc", "line 4: expected 3 cells .* found 4"),
        ("a\t\tb", "line 4: the relation is empty"),
        ("a r b", "line 4: expected 3 cells"),
    ],
)
def test_a_bad_line_gets_its_number(tmp_path, bad, message):
    write(tmp_path, {"train.txt": lines(TRIPLES) + bad + "\n" + lines(TRIPLES)})
    with pytest.raises(FileFormatError, match=f"train.txt, {message}"):
        KGPath(tmp_path)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train.txt": ""}, "holds no triples"),
        ({"train.txt": "head,relation,tail\n"}, "holds no triples"),
        ({"test.txt": lines(TRIPLES)}, "no train file"),
        ({"train.txt": "a\tr\tb", "train.csv": "a,r,b"}, "both train.csv and train.txt"),
        ({"train.txt": lines((h, t, r) for h, r, t in random_triples())}, "columns='htr'"),
        ({"data.csv": "user,item\n1,2\n"}, "KGRecommend-v0"),
    ],
)
def test_a_bad_folder_is_explained(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        KGPath(write(tmp_path, files))


def test_an_unknown_header_is_not_taken_for_data_in_silence(tmp_path):
    write(tmp_path, {"a.csv": lines([("Kopf", "Beziehung", "Ziel"), *random_triples()], ",")})
    with pytest.warns(InputWarning, match="line 1: read 'Kopf, Beziehung, Ziel' as data"):
        read_triples(tmp_path)


def items_of(data, split):
    return sorted(int(item) for _, _, item in named(data, split))


@pytest.mark.parametrize("spell", [str, lambda day: f"2024-01-{day:02}T10:00:00Z"])
def test_with_times_the_last_fifth_is_held_out_and_then_again(tmp_path, spell):
    # Items 9 and 10 tie, and item 1 recurs at the end.
    rows = [
        ("u", item, 5, spell(day)) for item, day in enumerate([1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 20], 1)
    ]
    rows = [("userId", "movieId", "rating", "timestamp"), ("u", 1, 5, spell(30)), *rows[::-1]]
    data = read_interactions(write(tmp_path, {"ratings.csv": lines(rows, ",")}))
    assert (items_of(data, "valid"), items_of(data, "test")) == ([9], [10, 11])


def test_without_times_the_order_is_that_of_sha256(tmp_path):
    data = load_graph(write(tmp_path, {"a.csv": lines((("u", i) for i in range(14)), ",")}))
    order = sorted(range(14), key=lambda item: sha256(f"u:{item}".encode()).hexdigest())
    assert (items_of(data, "valid"), items_of(data, "test")) == (
        sorted(order[10:12]),
        sorted(order[12:]),
    )


def test_an_ambiguous_date_gets_its_line(tmp_path):
    write(tmp_path, {"a.csv": "user,item,date\n1,2,2024-01-02\n1,3,01/02/2024\n"})
    with pytest.raises(FileFormatError, match="line 3: the date '01/02/2024' is ambiguous"):
        read_interactions(tmp_path)


RECBOLE = {
    "x.inter": "user_id:token\titem_id:token\trating:float\n1\t1\t5\n1\t2\t5\n2\t3\t1\n",
    "x.kg": "head_id:token\trelation_id:token\ttail_id:token\n9\tby\t1\n",
    "x.link": "item_id:token\tentity_id:token\n1\t9\n2\t9\n",
}
KGCN = {
    "user_artists.dat": "userID\tartistID\tweight\n1\t1\t5\n1\t2\t5\n2\t3\t1\n",
    "kg.txt": "9\tby\t1\r\n",
    "item_index2entity_id.txt": "1\t9\r\n2\t9\r\n",
}


@pytest.mark.parametrize(
    ("files", "name", "count"), [(RECBOLE, "", 3), (RECBOLE, "x.inter", 3), (KGCN, "", 2)]
)
def test_overlapping_ids_stay_apart_and_linked_items_share_their_facts(
    tmp_path, files, name, count
):
    data = load_graph(write(tmp_path, files) / name)
    assert labelled(data, data.facts) == [
        ("item:1", "by", "entity:1"),
        ("item:2", "by", "entity:1"),
    ]
    assert labelled(data, data.train)[0] == ("user:1", "interacts", "item:1")
    assert data.name_triple(*data.facts[0]) == ("9", "by", "1")
    assert len(data.train) == count


def test_kgcns_sampled_negatives_are_no_interactions(tmp_path):
    files = {"ratings_final.txt": "0\t5\t1\n0\t6\t0\n", "kg_final.txt": "5\t0\t9\n"}
    data = load_graph(write(tmp_path, files))
    assert labelled(data, data.graph_triples) == [
        ("user:0", "interacts", "item:5"),
        ("item:5", "0", "entity:9"),
    ]


def test_a_plain_table_meets_its_triples_by_name(tmp_path):
    write(
        tmp_path,
        {"interactions.csv": "user,item\nann,tea\n", "triples.csv": "tea,interacts,milk\n"},
    )
    data = load_graph(tmp_path)
    assert labelled(data, data.graph_triples) == [
        ("user:ann", "user_interacts", "item:tea"),
        ("item:tea", "interacts", "entity:milk"),
    ]
    write(tmp_path, {"triples.csv": "Tea,with,milk\n"})
    with pytest.warns(InputWarning, match="No item, such as 'tea', is an entity"):
        load_graph(tmp_path)


def test_stated_splits_of_interactions_are_kept_less_their_strangers(tmp_path):
    write(tmp_path, {"train.csv": "b,x\nc,y\n", "test.csv": "b,y\na,x\n"})
    with pytest.warns(InputWarning, match="Left out 1 of 2 test interactions"):
        data = load_graph(tmp_path)
    assert (list(data.users), named(data, "test")) == (["b", "c"], [("b", "interacts", "y")])


def test_an_item_with_two_links_gets_its_line(tmp_path):
    write(tmp_path, RECBOLE | {"x.link": RECBOLE["x.link"] + "1\t8\n"})
    with pytest.raises(FileFormatError, match="x.link, line 4: item '1' is linked to '9' already"):
        load_graph(tmp_path)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("umls", (135, 46, 5216, 652, 661)),
        ("kinship", (104, 25, 8544, 1068, 1074)),
        ("wn18rr", (40943, 11, 86835, 3034, 3134)),
    ],
)
def test_the_public_graphs_have_their_published_sizes_and_nothing_is_cut(data, name, sizes):
    problem = KGPath(data / "kg" / name)
    graph = problem.data
    assert (
        tuple(map(len, (graph.entities, graph.relations, graph.train, graph.valid, graph.test)))
        == sizes
    )
    assert problem.num_actions == 1 + graph.graph.degrees.max()
    assert (~graph.is_seen(graph.test)).sum() == (210 if name == "wn18rr" else 0)


def test_lastfm_gets_its_reference_split(data):
    music = load_graph(data / "kg" / "lastfm").merged
    assert isinstance(music, InteractionData)
    assert (music.num_users, music.num_items, len(music.facts)) == (1872, 3846, 15518)
    assert (len(music.train), len(music.test), len(music.users_in("test"))) == (17700, 3473, 1815)


LONG = [(f"e{index}", f"r{index % 5}", f"e{index % 97}") for index in range(7000)]


@pytest.mark.parametrize("separator", ["\t", ",", " "])
@pytest.mark.parametrize(
    ("odd", "added"),
    [
        ("", []),
        ("# A remark", []),
        ("head|relation|tail", []),
        ("a |b| c", [("a", "b", "c")]),
        ('"a"|b|c', [("a", "b", "c")]),
    ],
)
def test_an_odd_line_deep_in_a_long_file_is_read_as_at_its_top(tmp_path, separator, odd, added):
    rows = [("head", "relation", "tail"), *LONG[:5000], odd.split("|"), *LONG[5000:]]
    write(tmp_path, {"train.txt": lines(rows, separator)})
    assert named(read_triples(tmp_path), "train") == LONG[:5000] + added + LONG[5000:]


def test_a_bad_line_deep_in_a_long_file_gets_its_number(tmp_path):
    write(tmp_path, {"train.txt": lines([*LONG, (), ("a", "b"), ("a", "b", "c", "d")])})
    with pytest.raises(FileFormatError, match="line 7002: expected 3 cells"):
        read_triples(tmp_path)
