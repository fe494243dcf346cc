"""What a model's graph says about independence, and numeric checks that its distribution agrees."""

from bridge.structure.factorization import hammersley_clifford
from bridge.structure.graphs import (
    cliques,
    d_separated,
    graph,
    markov_blanket,
    maximal_cliques,
    moral_graph,
    separated,
)
from bridge.structure.independence import dependence, markov_properties

__all__ = [
    "cliques",
    "d_separated",
    "dependence",
    "graph",
    "hammersley_clifford",
    "markov_blanket",
    "markov_properties",
    "maximal_cliques",
    "moral_graph",
    "separated",
]
