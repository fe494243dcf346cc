"""pgmpy's BeliefPropagation, on a junction tree with a clique for each variable."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import networkx as nx
import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.marginals import Probabilities
from bridge.answers.measurements import with_measurements
from bridge.core.arrays import Floats
from bridge.core.errors import ImpossibleEvidence, TooLarge
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.quiet import quiet
from bridge.engines.pgmpy.conversion import evidence_of, in_double_precision, scaled_network, table_bytes
from bridge.engines.pgmpy.triangulation import ROOT, Clique, Layout, require_room
from bridge.models.spec import Discrete

with quiet():
    from pgmpy.factors.discrete import DiscreteFactor
    from pgmpy.inference import BeliefPropagation
    from pgmpy.models import JunctionTree

Operation = Literal["marginalize", "maximize"]

#: The product of two weights of at least this size cannot underflow.
SMALLEST = 1e-150

# A rough model of pgmpy's cost, for each variable and for each entry of a belief that is updated.
SECONDS_PER_VARIABLE = 5e-4
SECONDS_PER_ENTRY = 3e-8
WORKING_COPIES = 5

UNDERFLOW = 'The weights of this model span a wider range than pgmpy\'s tables can hold. Try method="exact".'


class _Tree(JunctionTree):
    def check_model(self) -> bool:
        """The tree is valid as it is built, and pgmpy's check is quadratic in the cliques."""
        return True


class TwoPassPropagation(BeliefPropagation):
    """pgmpy's belief updates, sent once to the root and once back. Its own schedule can stop early, and underflows.

    On the way in, each belief is divided by its largest entry, and a positive entry below SMALLEST becomes `floor`.
    So `log_total` is a lower bound with a floor of 0 and an upper bound with one of SMALLEST. Unless an entry was
    `rounded` like that, it is exact.
    """

    def __init__(self, tree: JunctionTree, factors: Sequence[tuple[Clique, DiscreteFactor]], floor: float) -> None:
        super().__init__(tree)
        self.factors, self.floor, self.rounded = factors, floor, False
        self.log_scales: list[float] = []

    @property
    def log_total(self) -> float:
        return math.fsum(self.log_scales)

    def _calibrate_junction_tree(self, operation: Operation) -> None:
        for clique, factor in self.factors:
            belief, factor = self.clique_beliefs.get(clique), self._rescaled(factor.copy())
            self.clique_beliefs[clique] = factor if belief is None else self._rescaled(belief * factor)
        edges = list(nx.bfs_edges(self.junction_tree, (ROOT,)))
        self.sepset_beliefs = dict.fromkeys(map(frozenset, edges))
        for parent, child in reversed(edges):
            self._update_beliefs(child, parent, operation)
            self._rescaled(self.clique_beliefs[parent])
        for parent, child in edges:
            self._update_beliefs(parent, child, operation)

    def _rescaled(self, factor: DiscreteFactor) -> DiscreteFactor:
        top = factor.values.max()
        self.log_scales.append(math.log(top) if top else -math.inf)
        factor.values /= top or 1.0
        tiny = (factor.values < SMALLEST) & (factor.values > 0)
        if tiny.any():
            factor.values[tiny], self.rounded = self.floor, True
        return factor


@dataclass(frozen=True)
class Calibrated:
    """The belief of each clique. `log_total` is log Z, or after maximizing the log weight of the best state."""

    problem: Discrete
    evidence: dict[int, int]
    layout: Layout
    beliefs: dict[Clique, DiscreteFactor]
    log_total: float

    def joint(self, scope: Sequence[int]) -> Floats:
        """The posterior of variables that share a table."""
        belief = self.beliefs[self.layout.home(scope)]
        belief = belief.marginalize([v for v in belief.variables if v not in scope], inplace=False)
        return spread(self.problem, self.evidence, scope, belief)


def spread(problem: Discrete, evidence: dict[int, int], scope: Sequence[int], factor: DiscreteFactor) -> Floats:
    """A factor on the unobserved variables of `scope`, as a normalized table with an axis for each of `scope`."""
    values = np.transpose(factor.values, [factor.variables.index(v) for v in scope if v not in evidence])
    table = np.zeros(problem.variables.sizes[list(scope)])
    table[tuple(evidence.get(v, slice(None)) for v in scope)] = values / values.sum()
    return table


def calibrated(problem: Discrete, operation: Operation, limits: Limits) -> Calibrated:
    evidence = evidence_of(problem)
    layout = _affordable_layout(problem, evidence, limits)
    network, _, log_scale = scaled_network(problem)
    tree = _Tree()
    tree.add_node((ROOT,))
    tree.add_edges_from(layout.edges)
    factors = [(clique, DiscreteFactor(clique, shape, np.ones(shape))) for clique, shape in layout.shapes.items()]
    for factor in network.factors:
        reduced = factor.reduce([(v, evidence[v]) for v in factor.variables if v in evidence], inplace=False)
        factors.append((layout.home(reduced.variables), reduced))

    def run(floor: float) -> TwoPassPropagation:
        propagation = TwoPassPropagation(tree, factors, floor)
        with quiet(), np.errstate(all="ignore"):  # pgmpy takes 0 / 0 to be 0
            if operation == "maximize":
                propagation.max_calibrate()
            else:
                propagation.calibrate()
        return propagation

    propagation = run(SMALLEST)
    upper_bound = propagation.log_total
    if upper_bound == -np.inf:
        raise ImpossibleEvidence
    if propagation.rounded:
        del propagation
        propagation = run(0.0)
        if not math.isclose(propagation.log_total, upper_bound, rel_tol=1e-15, abs_tol=1e-12):
            raise TooLarge(UNDERFLOW)
    return Calibrated(problem, evidence, layout, propagation.get_clique_beliefs(), log_scale + upper_bound)


def _affordable_layout(problem: Discrete, evidence: dict[int, int], limits: Limits) -> Layout:
    seconds = SECONDS_PER_VARIABLE * len(problem.variables)
    require_room("propagation", seconds, 0, limits)
    layout = Layout(problem, evidence)
    entries = list(map(layout.entries, layout.cliques))
    updated = [*map(layout.home, layout.scopes), *(clique for edge in layout.edges for clique in edge * 2)]
    seconds += SECONDS_PER_ENTRY * sum(map(layout.entries, updated))
    memory = 3 * table_bytes(problem) + 8 * (3 * sum(entries) + WORKING_COPIES * max(entries))
    require_room("propagation", seconds, memory, limits)
    return layout


@in_double_precision()
def on_discrete(problem: Discrete, *, limits: Limits = DEFAULT_LIMITS) -> Answer:
    beliefs = calibrated(problem, "marginalize", limits)
    flat = np.concatenate([beliefs.joint([v]) for v in range(len(problem.variables))])
    marginals = with_measurements(Probabilities(problem.variables, flat), problem, beliefs.joint)
    return Answer(marginals, log_z=beliefs.log_total)


@in_double_precision()
def scope_joints(
    problem: Discrete,
    scopes: Sequence[Sequence[int]],
    *,
    limits: Limits = DEFAULT_LIMITS,
) -> list[Floats]:
    """The posterior of each scope, with an axis for each of its variables. They must share a table of the model."""
    return list(map(calibrated(problem, "marginalize", limits).joint, scopes))


@in_double_precision()
def best_log_weight(problem: Discrete, *, limits: Limits = DEFAULT_LIMITS) -> float:
    """The log weight of the most probable joint state, by max-product propagation."""
    return calibrated(problem, "maximize", limits).log_total
