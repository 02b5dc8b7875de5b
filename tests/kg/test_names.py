import unicodedata

import pytest

from seqenvs import InputError
from seqenvs.kg import load_graph
from tests.kg.helpers import named, quietly, small_graph, small_shop


@pytest.mark.parametrize("make", [small_graph, small_shop])
def test_labels_lead_back_to_ids(make):
    data = quietly(make)
    ids = list(range(data.num_entities))
    assert [data.entity_id(data.entity_label(id)) for id in ids] == ids
    with pytest.raises(InputError):
        data.entity_id("nobody")
    with pytest.raises(IndexError):
        data.entity_label(-1)


@pytest.mark.parametrize(("saved", "typed"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_an_accent_is_found_however_it_is_composed(saved, typed):
    data = load_graph([("Ann", "knows", unicodedata.normalize(saved, "Zoë"))])
    assert data.entity_id(unicodedata.normalize(typed, "Zoë")) == 1


def test_a_list_of_triples_is_a_graph_that_prints_in_one_line():
    data = load_graph([(1, "before", 2), [2, "before", 3]])
    assert sorted(named(data, "train")) == [("1", "before", "2"), ("2", "before", "3")]
    assert repr(data) == "<TripleData: 3 entities, 1 relations; 2 train, 0 valid, 0 test>"
