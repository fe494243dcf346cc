"""The verdicts that rest on the distance between two answers: those of exact methods and of approximations."""

from collections.abc import Mapping

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.events import in_words
from bridge.answers.marginals import Probabilities
from bridge.checking.verdict import Verdict

EXACT_TOLERANCE = 1e-9
APPROXIMATE_TOLERANCE = 0.01


def distance(answer: Answer, other: Answer) -> tuple[float, str]:
    """The largest difference between the marginals of two answers, and where it is."""
    ours, theirs = answer.marginals, other.marginals
    if not (isinstance(ours, Probabilities) and isinstance(theirs, Probabilities)):
        from bridge.checking import moments

        return moments.distance(answer, other)
    gaps, variables = np.abs(ours.probabilities - theirs.probabilities), ours.variables
    worst = int(gaps.argmax())
    v = int(np.searchsorted(variables.starts, worst, side="right")) - 1
    return float(gaps[worst]), f"P({in_words(variables, v, worst - variables.starts[v])})"


def judge_exact(answer: Answer, others: Mapping[str, Answer]) -> Verdict:
    """An exact method agrees if it matches at least half of the other exact methods, in marginals and log Z."""
    if not others:
        return Verdict("unchecked", "No other exact method ran.")
    gaps = {name: distance(answer, other) for name, other in others.items()}
    faults = {name: fault for name, other in others.items() if (fault := _fault(answer, other, *gaps[name]))}
    if 2 * len(faults) > len(others):
        name, fault = next(iter(faults.items()))
        return Verdict("disagrees", f"Differs from {name} by {fault}.", gaps[name][0])
    matched = [name for name in others if name not in faults]
    reason = f"Matches {' and '.join(matched)} to {EXACT_TOLERANCE:.0e}.".replace("e-0", "e-")
    return Verdict("agrees", reason, gaps[matched[0]][0])


def _fault(answer: Answer, other: Answer, gap: float, place: str) -> str | None:
    if gap > EXACT_TOLERANCE:
        return f"{gap:.3g} in {place}"
    if answer.log_z is None or other.log_z is None:
        return None
    gap = abs(answer.log_z - other.log_z)
    return f"{gap:.3g} in log Z" if gap > EXACT_TOLERANCE * max(abs(other.log_z), 1) else None


def judge_approximation(answer: Answer, exact: Answer | None) -> Verdict:
    if exact is None:
        return Verdict("unchecked", "It converged, but no exact answer is affordable.")
    if not isinstance(answer.marginals, Probabilities):
        from bridge.checking import moments

        return moments.judge_approximation(answer, exact)
    gap, place = distance(answer, exact)
    if gap <= APPROXIMATE_TOLERANCE:
        return Verdict("agrees", f"Every marginal is within {APPROXIMATE_TOLERANCE} of the exact one.", gap)
    return Verdict("biased", f"It converged, but is off by {gap:.3g} in {place}.", gap)
