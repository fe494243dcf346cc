"""How far two answers lie apart, and the verdict on an approximation, which rests on that."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.approximate import LoopyAnswer
from bridge.answers.convergence import critical_value
from bridge.answers.marginals import Marginals, Moments, Probabilities
from bridge.answers.sampled import in_words
from bridge.answers.verdict import Event, Flaw, Verdict
from bridge.core.arrays import Floats
from bridge.core.names import Name

EXACT_TOLERANCE = 1e-9

#: What an approximation may be off by: a variable's total variation, a mean or an sd (in sds), and log Z.
PROBABILITY_TOLERANCE, MOMENT_TOLERANCE, LOG_Z_TOLERANCE = 0.01, 0.05, 0.05

#: A state whose probability is at least RARE, in either answer, may not be off by this factor or more.
RARE, FACTOR = 0.001, 3

#: For each variable, how far chance may have carried a sampler's marginal.
Margins = Mapping[Name, float | Floats]


class Gap(NamedTuple):
    """The largest difference of one kind. `margin` is how much of it may be chance, and `place` says where it is."""

    size: float
    margin: float
    tolerance: float
    unit: str
    place: str
    blamed: Event

    @property
    def text(self) -> str:
        return f"{self.size:.3g}{self.unit} in {self.place}"

    @property
    def is_too_large(self) -> bool:
        return self.size > self.tolerance + self.margin


def gaps_between(ours: Marginals, theirs: Marginals, margins: Margins | None = None) -> list[Gap]:
    """The largest gap between probabilities, and that between means or sds, as far as the answers have them.

    With `margins`, the largest is the one that passes its margin by most, and variables without one are left out.
    """
    if isinstance(ours, Moments) and isinstance(theirs, Moments):
        return [_moment_gap(ours, theirs, margins)]
    assert isinstance(ours, Probabilities) and isinstance(theirs, Probabilities)
    gaps = [_total_variation(ours, theirs, margins)] if len(ours.variables) else []
    if ours.measured is not None and theirs.measured is not None:
        shared = range(min(len(ours.measured), len(theirs.measured)))  # quadrature may lack the last Deterministics
        gaps.append(_moment_gap(ours.measured.only(shared), theirs.measured.only(shared), margins))
    return gaps


def _total_variation(ours: Probabilities, theirs: Probabilities, margins: Margins | None) -> Gap:
    """The most by which the probability of any set of one variable's states differs."""
    variables, differences = ours.variables, ours.probabilities - theirs.probabilities
    above, below = (np.add.reduceat(np.maximum(sign * differences, 0), variables.starts[:-1]) for sign in (1, -1))
    sizes = np.maximum(above, below)
    allowed = np.zeros(len(sizes)) if margins is None else np.array([margins[name] for name in variables.names])
    v = int((sizes - allowed).argmax())
    state = int(np.abs(differences[variables.span(v)]).round(14).argmax())
    at = variables.starts[v] + state
    place = f"P({in_words(variables, v, state)}): {_pair(ours.probabilities[at], theirs.probabilities[at])}"
    if abs(differences[at]) < 0.999 * sizes[v]:
        place = f"the whole distribution of {variables.names[v]} (total variation), and most in {place}"
    blamed = {variables.names[v]: variables.states[v][state]}
    return Gap(float(sizes[v]), float(allowed[v]), PROBABILITY_TOLERANCE, "", place, blamed)


def _moment_gap(ours: Moments, theirs: Moments, margins: Margins | None) -> Gap:
    """In the sds of `theirs`."""
    values, others = ours.to_numpy(), theirs.to_numpy()
    sds = np.where(theirs.sds > 0, theirs.sds, np.where(ours.sds > 0, ours.sds, 1))
    rounding = 1e-12 * np.abs(theirs.means)[:, None]
    sizes = np.maximum(np.abs(values - others) - rounding, 0) / sds[:, None]
    allowed = np.zeros(sizes.shape)
    if margins is not None:
        allowed = np.array([margins.get(name, (np.inf, np.inf)) for name in ours])
    worst = v, moment = np.unravel_index((sizes - allowed).argmax(), sizes.shape)
    place = f"the {('mean', 'sd')[moment]} of {ours.names[v]}: {_pair(values[worst], others[worst])}"
    return Gap(float(sizes[worst]), float(allowed[worst]), MOMENT_TOLERANCE, " sd", place, {ours.names[v]: None})


def _pair(ours: float, theirs: float) -> str:
    """Two numbers, with enough digits to tell them apart."""
    digits = next((digits for digits in range(4, 15) if f"{ours:.{digits}g}" != f"{theirs:.{digits}g}"), 4)
    return f"{ours:.{digits}g} against {theirs:.{digits}g}"


def _ratio_flaw(ours: Marginals, theirs: Marginals, ess: float = np.inf) -> Flaw | None:
    """The state that is off by the largest factor, if too large. `theirs` may be frequencies among `ess` draws."""
    if not (isinstance(ours, Probabilities) and isinstance(theirs, Probabilities) and len(ours.variables)):
        return None
    variables, found, right = ours.variables, ours.probabilities, theirs.probabilities
    z = critical_value(len(right))
    noise = z**2 / ess + (0 if theirs.standard_errors is None else z * theirs.standard_errors)
    nearest = found.clip(right - noise, right + noise)
    larger, smaller = np.maximum(found, nearest), np.minimum(found, nearest)
    excess = np.where(larger >= RARE, larger - FACTOR * smaller, -1)
    if excess[at := int(excess.argmax())] < 0:
        return None
    v = int(np.searchsorted(variables.starts, at, side="right")) - 1
    state = at - variables.starts[v]
    text = f"a factor of {FACTOR} or more in the rare P({in_words(variables, v, state)}): {_pair(found[at], right[at])}"
    return Flaw(text, {variables.names[v]: variables.states[v][state]})


def exact_flaw(answer: Answer, other: Answer) -> Flaw | None:
    """By how much and where two exact answers differ, as in "0.3 in log Z", or None if they match."""
    for gap in gaps_between(answer.marginals, other.marginals):
        if gap.size > EXACT_TOLERANCE:
            return Flaw(gap.text, gap.blamed)
    if answer.log_z is None or other.log_z is None:
        return None
    size = abs(answer.log_z - other.log_z)
    if size > EXACT_TOLERANCE * max(abs(answer.log_z), abs(other.log_z), 1):
        return Flaw(f"{size:.3g} in log Z: {_pair(answer.log_z, other.log_z)}", {})
    return None


def judge_against_exact(answer: Answer, exact: Answer, source: str) -> Verdict:
    """The verdict on an approximation that converged. `source` says who stands behind the exact answer."""
    gaps = gaps_between(answer.marginals, exact.marginals)
    verdict = partial(Verdict, max_error=gaps[0].size, threshold=gaps[0].tolerance, against=exact.method)
    for gap in gaps:
        if gap.is_too_large:
            excess = f"Off by {gap.text} ({source}). That is past {gap.tolerance}{gap.unit}"
            return verdict("biased", f"{excess}, and {_why_biased(answer)}", blamed=gap.blamed)
    if flaw := _ratio_flaw(answer.marginals, exact.marginals):
        reason = f"Off by {flaw.text} ({source}). That is small as a difference, but {_why_biased(answer)}"
        return verdict("biased", reason, blamed=flaw.blamed)
    close = " and ".join(
        f"every {'mean and sd' if gap.unit else 'distribution'} is within {gap.tolerance}{gap.unit}" for gap in gaps
    )
    close = f"{close.capitalize()} of the exact one ({source})"
    if exact.log_z is not None and answer.log_z is not None:
        if abs(answer.log_z - exact.log_z) > LOG_Z_TOLERANCE:
            excess = f"{close}, but log Z is {_pair(answer.log_z, exact.log_z)}. That is past {LOG_Z_TOLERANCE}"
            return verdict("biased", f"{excess}, and {_why_biased(answer)}")
        return verdict("agrees", f"{close}, and log Z within {LOG_Z_TOLERANCE}.")
    if exact.log_z is None or answer.elbo is None or abs(below := exact.log_z - answer.elbo) <= LOG_Z_TOLERANCE:
        return verdict("agrees", f"{close}.")
    if below > 0:
        return verdict("agrees", f"{close}. Its ELBO is only a lower bound, and lies {below:.3g} below log Z.")
    if isinstance(answer.marginals, Moments):  # this ELBO is an average over draws, so it may pass log Z by chance
        return verdict("agrees", f"{close}.")
    return verdict("biased", f"{close}, but its ELBO lies {-below:.3g} above log Z, which a lower bound cannot.")


def judge_against_sampler(answer: Answer, sampled: Answer, margins: Margins, lack: str) -> Verdict:
    """The verdict on an approximation that converged, where the best there is is a sampler that passed its tests."""
    gaps, name = gaps_between(answer.marginals, sampled.marginals, margins), sampled.method
    first, flaw = gaps[0], next((gap for gap in gaps if gap.is_too_large), None)
    if flaw is None and (rare := _ratio_flaw(answer.marginals, sampled.marginals, getattr(sampled, "ess", np.inf))):
        reason = f"Differs from {name} by {rare.text}. That is past its noise, and {_why_biased(answer)}"
        return Verdict("biased", reason, first.size, first.tolerance + first.margin, rare.blamed, name)
    if flaw is None:
        reason = (
            f"It shows no bias against {name}. A bias within that sampler's noise, or a missed mode, is not ruled out."
        )
        return Verdict("unchecked", f"{lack} {reason}", against=name)
    noise = f"Unless {name} missed a mode, that is past its noise (±{flaw.margin:.2g}{flaw.unit})"
    reason = f"Differs from {name} by {flaw.text}. {noise}, and {_why_biased(answer)}"
    shown = flaw if np.isinf(first.margin) else first
    return Verdict("biased", reason, shown.size, shown.tolerance + shown.margin, flaw.blamed, name)


def _why_biased(answer: Answer) -> str:
    if isinstance(answer, LoopyAnswer):
        cause = "messages that go round a loop count the same evidence twice"
    elif isinstance(answer.marginals, Probabilities):
        cause = "the method treats the variables as independent"
    else:
        cause = "the method fits a normal shape, by default with independent variables"
    return f"unlike noise it stays in a longer run: {cause}."
