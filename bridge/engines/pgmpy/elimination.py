"""pgmpy's VariableElimination: one query for each variable, with pgmpy's own order and evidence handling."""

import math
from collections.abc import Sequence

import numpy as np
import opt_einsum

from bridge.answers.answer import Answer
from bridge.answers.marginals import Probabilities
from bridge.answers.measurements import with_measurements
from bridge.core.arrays import Floats
from bridge.core.errors import TooLarge
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.progress import progress
from bridge.core.quiet import quiet
from bridge.engines.pgmpy.conversion import ScaledNetwork, evidence_of, in_double_precision, scaled_network, table_bytes
from bridge.engines.pgmpy.propagation import UNDERFLOW, calibrated, spread
from bridge.engines.pgmpy.triangulation import ROOT, Layout, require_room
from bridge.models.spec import Discrete

with quiet():
    from pgmpy.factors.discrete import DiscreteFactor
    from pgmpy.inference import VariableElimination

#: No scaled sum is above 1, so each underflow costs Z less than 1e-300. Where Z is above this, they cannot matter.
SMALLEST_Z = 1e-270

# A rough model of the cost of one query: finding the order, which is quadratic in the factors, and the sums.
SECONDS_PER_FACTOR = 1.2e-4
SECONDS_PER_PAIR = 4e-7
SECONDS_PER_OPERATION = 2e-9
WORKING_COPIES = 5


@in_double_precision()
def on_discrete(
    problem: Discrete,
    *,
    targets: Sequence[int] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Answer:
    variables, evidence = problem.variables, evidence_of(problem)
    asked = range(len(variables)) if targets is None else targets
    queries = 1 + sum(v not in evidence for v in asked) + sum(len(m.parents) > 1 for m in problem.measurements)
    require_room("elimination", queries * _ordering_seconds(len(variables)), 0, limits)
    layout = Layout(problem, evidence)  # on a wide model, pgmpy would take long even to find its order
    memory = 2 * table_bytes(problem) + 8 * max(map(layout.entries, layout.cliques))
    require_room("elimination", 0, memory, limits)
    scaled = scaled_network(problem)
    elimination = VariableElimination(scaled.network)

    def query(free: list[int]) -> DiscreteFactor:
        seconds, memory = _cost(scaled, free)
        require_room("elimination", queries * seconds if free == [ROOT] else seconds, memory, limits)
        with quiet(), np.errstate(under="ignore"):
            return elimination.query(free, evidence, show_progress=False)

    def joint(scope: Sequence[int]) -> Floats:
        free = [v for v in scope if v not in evidence]
        return spread(problem, evidence, scope, query(free) if free else total)

    total = query([ROOT])
    total.marginalize([ROOT])
    if total.values < SMALLEST_Z:
        calibrated(problem, "marginalize", limits)  # which can tell a true zero from an underflow
        raise TooLarge(UNDERFLOW)
    flat = np.zeros(variables.starts[-1])
    with progress("elimination", len(asked)) as advance:
        for v in asked:
            flat[variables.span(v)] = joint([v])
            advance(1)
    marginals = with_measurements(Probabilities(variables, flat), problem, joint, targets)
    return Answer(marginals, log_z=scaled.log_scale + math.log(total.values))


def _ordering_seconds(factors: int) -> float:
    return factors * (SECONDS_PER_FACTOR + factors * SECONDS_PER_PAIR)


def _cost(scaled: ScaledNetwork, free: list[int]) -> tuple[float, float]:
    """The seconds and bytes of one query. pgmpy hands it to opt_einsum, which says what its greedy order costs."""
    number = {v: i for i, v in enumerate(scaled.network.nodes)}
    operands: list[object] = []
    for factor in scaled.network.factors:
        values = factor.values[tuple(scaled.evidence.get(v, slice(None)) for v in factor.variables)]
        operands += [values, [number[v] for v in factor.variables if v not in scaled.evidence]]
    _, path = opt_einsum.contract_path(*operands, [number[v] for v in free], optimize="greedy")
    seconds = _ordering_seconds(len(scaled.network.factors)) + SECONDS_PER_OPERATION * float(path.opt_cost)
    return seconds, 8 * WORKING_COPIES * float(path.largest_intermediate)
