"""Conditional random fields on any graph."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from bridge.core import checks
from bridge.core.arrays import Floats
from bridge.core.errors import EvidenceError, ModelError
from bridge.core.names import Name, Names, glimpse
from bridge.core.variables import Variables
from bridge.models.evidence import Finding, findings_of
from bridge.models.feature_functions import checked_functions, tabulated
from bridge.models.hmm import Observed
from bridge.models.spec import Discrete, Evidence, Spec


@dataclass(frozen=True, eq=False, repr=False)
class GraphCRF(Spec):
    """P(labels | x) is proportional to exp of the sum of

    - weight * function(label, x, node), over the nodes and the (function, weight) of `status_features`;
    - weight * function(label, other label, x, (node, other node)), over the edges and `transition_features`.

    The evidence is the input x, which may be anything that the functions read. `Observed(x, {node: label})` also
    fixes some labels.
    """

    labels: Sequence[Name]
    nodes: Sequence[Name]
    edges: Sequence[Sequence[Name]] = ()
    status_features: Sequence[Any] = ()
    transition_features: Sequence[Any] = ()

    def __post_init__(self) -> None:
        nodes = Names(checks.checked_names(self.nodes, "the nodes"))
        if not isinstance(self.edges, Iterable):
            raise ModelError("Give the edges as a list of pairs of nodes.")
        edges = [checks.checked_scope(nodes, edge, f"the ends of edge {e}") for e, edge in enumerate(self.edges)]
        for e, edge in enumerate(edges):
            if len(edge) != 2:
                raise ModelError(f"Edge {e} joins {len(edge)} nodes, not 2.")
        self._settle(
            labels=checks.checked_names(self.labels, "the labels"),
            nodes=tuple(nodes),
            edges=tuple((nodes[one], nodes[other]) for one, other in edges),
            status_features=checked_functions(self.status_features, "status_features", ("label", "x", "node")),
            transition_features=checked_functions(
                self.transition_features, "transition_features", ("label", "other_label", "x", "edge")
            ),
        )

    def __repr__(self) -> str:
        return f"<GraphCRF over {glimpse(self.nodes)}>"

    def given(self, evidence: Evidence = None) -> "GraphCRFProblem":
        x, known = (evidence.observations, evidence.states) if isinstance(evidence, Observed) else (evidence, None)
        variables = Variables(self.nodes, [tuple(self.labels)] * len(self.nodes))
        scopes = [[v] for v in range(len(variables))] + [list(map(variables.names.position, e)) for e in self.edges]
        parts = ((self.status_features, 1, self.nodes), (self.transition_features, 2, self.edges))
        try:
            status, pairs = (tabulated(functions, self.labels, arity, x, at) for functions, arity, at in parts)
        except ModelError as error:
            if x is None:
                raise EvidenceError(
                    "This CRF needs its input. Pass it as the evidence of a verb such as infer."
                ) from error
            raise
        return GraphCRFProblem(self, variables, scopes, findings_of(variables, known), status, pairs)


@dataclass(frozen=True, eq=False)
class GraphCRFProblem(Discrete):
    """The values of the feature functions: `status` is [nodes, K, features], and `pairs` is [edges, K, K, features].

    `scopes` lists the nodes, and then the edges.
    """

    spec: GraphCRF
    variables: Variables
    scopes: Sequence[Sequence[int]]
    findings: Sequence[Finding]
    status: Floats
    pairs: Floats
