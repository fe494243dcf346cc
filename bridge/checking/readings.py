"""Holds the reading of a discrete model that the engines share against that of `enumeration`, at any size."""

from collections.abc import Iterable, Mapping

import numpy as np

from bridge.answers.best import Best
from bridge.answers.verdict import Flaw, Verdict, verdict_on
from bridge.checking.distances import EXACT_TOLERANCE
from bridge.core.arrays import Floats
from bridge.core.errors import BridgeError, NotApplicable
from bridge.core.limits import Limits
from bridge.core.names import listing
from bridge.engines import enumeration, pgmpy
from bridge.engines.enumeration.reading import Term
from bridge.models.spec import Discrete
from bridge.queries.most_probable import best_state

#: Two densities of one observation, by different formulas, may differ by this much in logs.
ROUNDING = 1e-6


def misreading(problem: Discrete) -> Flaw | None:
    """The first place where the tables that pgmpy was given differ from those that enumeration reads."""
    from bridge.engines.pgmpy.unrolling import tables_of

    try:
        own = _by_scope(enumeration.log_tables(problem))
    except NotApplicable:
        return None
    except BridgeError as error:
        return Flaw(str(error), {})
    shared = _by_scope((table.scope, table.logs) for table in tables_of(problem))
    for scope in sorted(own.keys() | shared.keys()):
        if not np.allclose(own.get(scope, 0.0), shared.get(scope, 0.0), rtol=ROUNDING, atol=ROUNDING):
            place = listing(problem.names[v] for v in scope) or "no variable"
            return Flaw(
                f"Enumeration, which reads the model for itself, finds other weights in the table on {place}.", {}
            )
    return None


def _by_scope(terms: Iterable[Term]) -> dict[tuple[int, ...], Floats]:
    sums: dict[tuple[int, ...], Floats] = {}
    for scope, logs in terms:
        key = tuple(sorted(scope))
        sums[key] = sums.get(key, 0.0) + np.transpose(logs, np.argsort(scope).tolist())
    return sums


def judge_best_state(problem: Discrete, limits: Limits) -> Verdict:
    """The states that `most_probable` returns are scored by enumeration, and must reach the best weight by pgmpy.

    Weights are compared, not states, since several states may tie.
    """
    try:
        highest = pgmpy.propagation.best_log_weight(problem, limits=limits)
        best = best_state(problem, limits)
        scored = _log_weight(problem, best)
    except Exception as error:
        return verdict_on(error)
    gap, threshold = float(np.ptp([highest, best.log_weight, scored])), EXACT_TOLERANCE * max(abs(highest), 1)
    if gap <= threshold:
        reason = (
            f"The most probable state has the log weight {scored:.6g} when enumeration scores it, and pgmpy finds no "
            "heavier one."
        )
        return Verdict("agrees", reason, gap, threshold, against="propagation")
    reason = (
        f"The most probable state has the log weight {best.log_weight:.12g} by the built-in engine, and {scored:.12g} "
        f"when enumeration scores it. The highest by pgmpy is {highest:.12g}."
    )
    return Verdict("disagrees", reason, gap, threshold, against="propagation")


def _log_weight(problem: Discrete, best: Best) -> float:
    variables = problem.variables
    states = [best.states[name] for name in variables.names] if isinstance(best.states, Mapping) else best.states
    positions = [own.index(state) for own, state in zip(variables.states, states, strict=True)]
    return float(np.sum([logs[tuple(positions[v] for v in scope)] for scope, logs in enumeration.log_tables(problem)]))
