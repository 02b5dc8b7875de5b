"""Paths in a knowledge graph: answering queries and recommending items."""

from seqenvs.kg.answering import KGPath
from seqenvs.kg.conversion import from_networkx, to_networkx
from seqenvs.kg.loading import load_graph
from seqenvs.kg.reading import read_interactions
from seqenvs.kg.recommending import KGRecommend
from seqenvs.kg.storage import save_graph

__all__ = [
    "KGPath",
    "KGRecommend",
    "from_networkx",
    "load_graph",
    "read_interactions",
    "save_graph",
    "to_networkx",
]
