"""The brute-force sum over all joint states. It shares no code with the plan, so it can check it."""

import math

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.marginals import Probabilities
from bridge.core.arrays import Floats
from bridge.core.errors import ImpossibleEvidence, TooLarge
from bridge.core.limits import in_bytes, memory_allowed
from bridge.engines.builtin.kernels.factors import unpack
from bridge.engines.builtin.lowering import graph_of
from bridge.models.spec import Discrete

#: The most joint states that are summed, unless the user gives `memory_limit`.
MOST_STATES = 2**26


def on_discrete(problem: Discrete, *, memory_limit: float | None = None) -> Answer:
    graph = graph_of(problem)
    variables = graph.variables
    evidence = [graph.log_evidence[variables.span(v)] for v in range(len(variables))]
    allowed = [np.flatnonzero(weights > -np.inf) for weights in evidence]
    if not all(map(len, allowed)):
        raise ImpossibleEvidence
    _refuse_large(math.prod(float(len(states)) for states in allowed), memory_limit)
    axes = [v for v, states in enumerate(allowed) if len(states) > 1]

    def spread(scope: tuple[int, ...], table: Floats) -> Floats:
        cut = table[np.ix_(*(allowed[v] for v in scope))].transpose(np.argsort(scope))
        return cut.reshape([len(allowed[v]) if v in scope else 1 for v in axes])

    alike: dict[tuple[int, ...], list[Floats]] = {}
    for scope, table in [*unpack(graph.factors), *(((v,), weights) for v, weights in enumerate(evidence))]:
        term = spread(scope, table) if scope else table
        alike.setdefault(term.shape, []).append(term)
    joint = np.full([len(allowed[v]) for v in axes], graph.factors.log_constant)
    for terms in alike.values():
        joint += np.stack(terms, axis=-1).sum(axis=-1)  # NumPy sums by halves, so rounding errors do not add up
    top = joint.max()
    if top == -np.inf:
        raise ImpossibleEvidence
    joint -= top
    total = np.exp(joint, out=joint).sum()
    flat = np.zeros(variables.starts[-1])
    for v, states in enumerate(allowed):
        others = tuple(axis for axis, u in enumerate(axes) if u != v)
        flat[variables.starts[v] + states] = joint.sum(axis=others) / total if len(states) > 1 else 1.0
    return Answer(Probabilities(variables, flat), log_z=float(top + np.log(total)))


def _refuse_large(count: float, memory_limit: float | None) -> None:
    limit = memory_allowed(memory_limit, 8 * count)
    if memory_limit is None:
        limit = min(limit, 8 * MOST_STATES)
    if 8 * count > limit:
        raise TooLarge(
            f"Enumeration needs {in_bytes(8 * count)} for the table of all joint states; "
            f'the limit is {in_bytes(limit)}. Try method="exact".'
        )
