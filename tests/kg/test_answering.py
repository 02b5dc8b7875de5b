import subprocess
import sys
from itertools import pairwise

import gymnasium
import networkx as nx
import numpy as np
import pytest

from seqenvs import InputError, InputWarning
from seqenvs.episodes import NumpyEpisodes
from seqenvs.kg import KGPath, load_graph
from seqenvs.kg.building import build_triple_data
from seqenvs.seeding import listed_instances
from seqenvs.testing import check_problem
from tests.kg.helpers import (
    every_instance,
    named,
    play,
    quietly,
    random_triples,
    slots,
    small_graph,
)
from tests.oracles import kg as oracle


@pytest.mark.filterwarnings("ignore::seqenvs.InputWarning")
@pytest.mark.parametrize(
    "keywords",
    [{}, {"graph": small_graph(), "max_actions": 5, "hops": 2}, {"split": "test", "hops": 1}],
)
def test_it_keeps_the_promises_of_every_environment(keywords):
    check_problem("seqenvs/KGPath-v0", **keywords)


@pytest.mark.parametrize("split", ["train", "test"])
def test_candidates_masks_and_rewards_equal_networkx(split):
    data = small_graph()
    problem, graph = KGPath(data, split), oracle.multigraph(named(data, "train"))
    triples = named(data, split) * 4
    for hop, (_, observation, reward) in enumerate(play(problem, every_instance(problem, 4))):
        for row, (head, relation, tail) in enumerate(triples):
            here = data.entities[observation["entity"][row, 0]]
            stay, *edges = offered = slots(data, observation, row)
            assert stay == ("(stay)", here)
            if hop == 3:
                assert (edges, reward[row]) == ([], here == tail)
                continue
            hidden = (head, relation, tail) if split == "train" else None
            assert sorted(edges) == sorted(oracle.moves(graph, here, hidden))
            others = oracle.tails(graph, head, relation) - {tail} if hop == 2 else ()
            allowed = [entity not in others for _, entity in offered]
            assert observation["action_mask"][row, : len(offered)].tolist() == allowed


def test_every_path_joins_up_and_lies_in_the_training_file():
    data = small_graph()
    problem, stated = KGPath(data), named(data, "train")
    *_, (episodes, observation, _) = play(problem, every_instance(problem))
    assert (observation["path_relations"] % 2 == 1).any()
    for row, query in enumerate(stated):
        here = query[0]
        for triple in problem.path(episodes.state, row):
            assert triple in stated
            assert triple != query
            assert here in triple[::2]
            here = triple[2] if here == triple[0] else triple[0]
        assert here == data.entities[observation["entity"][row, 0]]


def assert_same_play(first, second):
    for (_, one, _), (_, other, _) in zip(first, second, strict=True):
        for key in one:
            np.testing.assert_array_equal(one[key], other[key], err_msg=key)


@pytest.mark.parametrize("max_actions", [5, 512])
def test_held_out_files_change_nothing_in_training(max_actions):
    train = random_triples()
    strangers = [("a", "aa", "e1"), ("e1", "r0", "b"), *random_triples(seed=1)]
    problems = [
        quietly(KGPath, quietly(build_triple_data, splits), max_actions=max_actions)
        for splits in ({"train": train}, {"train": train, "valid": strangers, "test": strangers})
    ]
    assert_same_play(*(play(problem, every_instance(problem)) for problem in problems))


@pytest.mark.parametrize("split", ["valid", "test"])
def test_no_held_out_label_reaches_an_observation_or_a_mask(split):
    data = small_graph()
    problem = KGPath(data, split)
    blind = KGPath(build_triple_data({"train": named(data, "train")}))
    heads, relations, _ = zip(*named(data, split) * 20, strict=True)
    unlabelled = blind.queries(heads, relations)
    assert_same_play(play(problem, every_instance(problem, 20)), play(blind, unlabelled))


def test_a_hub_keeps_its_best_edges_by_pagerank_and_as_many_with_one_hidden():
    triples = [("hub", "r", f"n{i}") for i in range(8)]
    triples += [(f"n{i}", "s", f"leaf{i}{j}") for i in range(8) for j in range(i * 3 % 8)]
    data = build_triple_data({"train": triples})
    ranks = nx.pagerank(oracle.multigraph(triples).to_undirected())
    best = sorted((f"n{i}" for i in range(8)), key=ranks.get, reverse=True)
    with pytest.warns(InputWarning, match="drops 20 of 72 directed edges, at 6 entities"):
        problem = KGPath(data, max_actions=3)
    _, observation, _ = next(play(problem, listed_instances(problem, np.arange(8))))
    for row in range(8):
        expected = [name for name in best if name != f"n{row}"][:3]
        assert [entity for _, entity in slots(data, observation, row)[1:]] == expected


@pytest.mark.parametrize("back", ["child", "parent"])
def test_reverse_edges_in_the_file_are_neither_doubled_nor_left_to_give_the_answer_away(back):
    pairs = [("a", "b"), ("a", "c"), ("b", "c")]
    triples = [(h, "parent", t) for h, t in pairs] + [(t, back, h) for h, t in pairs]
    problem = KGPath(build_triple_data({"train": triples}), hops=4)
    episodes = NumpyEpisodes(problem, listed_instances(problem, [0]))
    for expected in ([("parent", "c")], [(back, "a"), (back, "b")], [("parent", "c")]):
        assert slots(problem.data, episodes.observe(), 0)[1:] == expected
        episodes.advance(np.array([len(expected)]))


def test_a_query_with_thousands_of_answers_masks_them_all_but_keeps_one_action():
    triples = [("hub", "r", f"n{i}") for i in range(2000)] + [("hub", "r", "hub")]
    data = build_triple_data({"train": [*triples, ("hub", "s", "other")]})
    problem = quietly(KGPath, data, hops=1, max_actions=3000)
    mask = NumpyEpisodes(problem, listed_instances(problem, [0, 2001, 2000])).state.action_mask
    assert mask.sum(axis=1).tolist() == [1, 2003, 2]
    cornered = KGPath(build_triple_data({"train": triples}), hops=1, max_actions=3000)
    mask = NumpyEpisodes(cornered, listed_instances(cornered, [0])).state.action_mask
    assert np.flatnonzero(mask).tolist() == [0]


def test_an_unseen_head_can_only_stay():
    data = build_triple_data({"train": [("a", "r", "b")], "test": [("z", "r", "a")]})
    observation, _ = gymnasium.make("seqenvs/KGPath-v0", graph=data, split="test").reset()
    assert observation["action_mask"].tolist() == [True, False]


def test_the_default_graph_can_be_answered_within_the_default_hops():
    data = load_graph("family")
    graph = oracle.multigraph(named(data, "train")).to_undirected()
    lengths = [nx.shortest_path_length(graph, h, t) for h, _, t in named(data, "test")]
    assert max(lengths) <= KGPath().hops


@pytest.mark.parametrize(
    ("head", "relation", "message"),
    [
        ("e_13", "r0", "no entity named 'e_13'. The closest names are 'e13'"),
        ("e1", "R2", "no relation named 'R2'. The closest names are 'r2'"),
        ("e1", "r0^-1", "is an inverse"),
        (99, "r0", "entity id is 99"),
        (["e1", "e2"], ["r0"], "2 heads and 1 relations"),
    ],
)
def test_a_bad_query_is_explained(head, relation, message):
    with pytest.raises(InputError, match=message):
        KGPath(small_graph()).queries(head, relation)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"hops": 0}, "hops is 0"),
        ({"max_actions": 0}, "max_actions is 0"),
        ({"split": "tset"}, "Did you mean 'test'"),
        ({"graph": "famly"}, "built-in name: 'family'"),
        ({"graph": "shop"}, "KGRecommend-v0"),
        ({"graph": 3}, "graph is 3"),
        ({"graph": nx.path_graph(2), "split": "test"}, "test split is empty"),
    ],
)
def test_a_bad_keyword_is_explained(keywords, message):
    with pytest.raises(InputError, match=message):
        KGPath(**keywords)


def test_names_are_drawn_as_text():
    data = build_triple_data({"train": [("$a^$", "$\\oops$", "b"), ("$a^$", "r", "$_$")]})
    env = gymnasium.make("seqenvs/KGPath-v0", graph=data, hops=1, render_mode="rgb_array")
    env.reset(seed=0)
    before = env.render()
    env.step(1)
    assert (env.render() != before).any()


def test_the_numpy_path_does_not_import_torch():
    script = (
        "import sys, gymnasium, seqenvs\n"
        "for name in ('KGPath', 'KGRecommend'):\n"
        "    env = gymnasium.make(f'seqenvs/{name}-v0'); env.reset(); env.step(0)\n"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(("stops", "kept"), [("bcbd", "abd"), ("bad", "ad"), ("bca", "abca")])
def test_a_path_leaves_out_its_detours(stops, kept):
    edges = [(one, "r", other) for one, other in ("ab", "bc", "ca", "bd", "ad")]
    problem = KGPath(build_triple_data({"train": edges}), hops=len(stops))
    episodes = NumpyEpisodes(problem, problem.queries("a", "r"))
    for stop in stops:
        ends = [entity for _, entity in slots(problem.data, episodes.observe(), 0)]
        episodes.advance(np.array([ends.index(stop)]))
    path = problem.path(episodes.state, 0)
    assert [{head, tail} for head, _, tail in path] == list(map(set, pairwise(kept)))
