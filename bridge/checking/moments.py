"""The verdicts on continuous variables. Errors are measured in sds of the exact answer."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.convergence import diagnose
from bridge.answers.moments import CUTS, Profile, ProfiledAnswer, below
from bridge.answers.resolution import critical_value, shortfall
from bridge.answers.spread import RESOLUTION, Spread, spread_of
from bridge.checking.verdict import Verdict
from bridge.core.arrays import Floats
from bridge.core.errors import EvidenceError
from bridge.core.names import listing
from bridge.engines.pymc.continuous_models import log_densities
from bridge.engines.pymc.translation import STATE
from bridge.models.continuous import Quadratic

#: How far an approximation's means and sds may be from the exact ones.
TOLERANCE = 0.05


class Test(NamedTuple):
    """A series [chain, draw] that should have the mean `exact`, and has at least about the variance `variance`."""

    fault: str
    series: Floats
    exact: float
    variance: float


def distance(answer: Answer, other: Answer) -> tuple[float, str]:
    """The largest difference of a mean or an sd, in sds of the exact answer or else the other, and where it is."""
    if isinstance(answer, ProfiledAnswer):
        answer, other = other, answer
    return _gap(answer.to_numpy(), other.to_numpy(), list(answer))[:2]


def judge_approximation(answer: Answer, reference: Answer) -> Verdict:
    gap, place, (ours, exact) = _gap(answer.to_numpy(), reference.to_numpy(), list(answer))
    if gap <= TOLERANCE:
        return Verdict("agrees", f"Every mean and sd is within {TOLERANCE:.0%} of the exact sd.", gap)
    return Verdict("biased", f"It converged, but {place} is {ours:.4g}, not {exact:.4g}: off by {gap:.2g} sd.", gap)


def judge_draws(problem: Any, draws: Mapping[Any, Any], reference: Answer | None) -> Verdict:
    """Test means, sds, the shapes of the marginals and the correlations of anyone's draws."""
    names, values = problem.free_names, _checked_draws(problem, draws)
    spread, profile = spread_of(names, values), reference.profile if isinstance(reference, ProfiledAnswer) else None
    gap = None if profile is None else _gap(np.column_stack(spread[1:3]), np.column_stack(profile[:2]), names)[0]
    verdict, width, count = partial(Verdict, max_error=gap), spread.half_width, values.shape[2]
    if fault := _ruled_out(problem, draws, values):
        return verdict("disagrees", fault)
    too_wide = max(width, gap or 0) / RESOLUTION
    needed = float(f"{min(1.2 * count * shortfall(too_wide, spread.diagnostics), 1e15):.2g}")
    advice = f"Take about {needed:,.0f} draws a chain, not {count:,}."
    if spread.diagnostics.r_hat.max() > 1.2:
        advice = "They may be in different modes, which more draws are unlikely to mend: use longer moves."
    if doubt := spread.doubt(advice):
        return verdict("unconverged", doubt)
    health = f"ESS {spread.diagnostics.ess.min():,.0f} or more, R-hat {spread.diagnostics.r_hat.max():.3f} or less"
    if profile is None:
        return verdict(
            "unchecked", f"There is no exact answer to test against. Diagnostics pass: ±{width:.3f} sd, {health}."
        )
    if fault := _worst_fault(problem, values, spread, profile):
        return verdict("disagrees", f"{fault}: more than chance allows, though diagnostics pass ({health}).")
    if too_wide > 1:
        resolved = f"±{too_wide * RESOLUTION:.3f} sd; agreement needs ±{RESOLUTION}"
        return verdict("unconverged", f"The draws resolve only {resolved}. {advice}")
    return verdict(
        "agrees", f"Means and sds match to within ±{width:.3f} sd, and so do shapes and correlations ({health})."
    )


def _ruled_out(problem: Any, draws: Mapping[Any, Any], values: Floats) -> str | None:
    """Draws that break the evidence or the bounds, or where the density is zero."""
    for name, given in draws.items():
        v = problem.names.find(name)
        if v is not None and not np.isnan(problem.values[v]) and not np.allclose(given, problem.values[v], 1e-6, 0):
            return f"Some draws of {name} differ from its observed value, {problem.values[v]:g}."
    low, high = (bound[:, None, None] for bound in problem.bounds)
    for v in np.flatnonzero(((values < low) | (values > high)).any(axis=(1, 2)))[:1]:
        return f"Some draws of {problem.free_names[v]} lie outside its bounds."
    if not isinstance(problem, Quadratic):
        points = values.reshape(len(values), -1).T
        for point in points[(log_densities(problem)(points) == -np.inf) & problem.bounds.contain(points)][:1]:
            return f"Some draws lie where the density is zero, as at {problem.described(point)}."
    return None


def _gap(ours: Floats, theirs: Floats, names: list[Any]) -> tuple[float, str, tuple[float, float]]:
    """Between two arrays [variable, (mean, sd)]: the largest gap, its place, and the two values there."""
    sds = np.where(theirs[:, 1] > 0, theirs[:, 1], np.where(ours[:, 1] > 0, ours[:, 1], 1))
    gaps = np.abs(ours - theirs) / sds[:, None]
    worst = v, moment = np.unravel_index(gaps.argmax(), gaps.shape)
    return float(gaps[worst]), f"the {('mean', 'sd')[moment]} of {names[v]}", (ours[worst], theirs[worst])


def _worst_fault(problem: Any, values: Floats, spread: Spread, profile: Profile) -> str | None:
    """What differs significantly from the exact answer, if anything does. Means come first, then sds."""
    z = critical_value((2 + len(CUTS)) * len(values) + len(profile.correlations))
    for test in _tests(problem, values, spread, profile):
        # Draws that miss a heavy tail understate their own variance, so the exact one is a floor under it.
        miss, variance = abs(test.series.mean() - test.exact), max(test.variance, test.series.var())
        # No ESS exceeds the number of draws, so most tests need no estimate of it.
        suspect = miss > z * math.sqrt(variance / test.series.size)
        if suspect and miss > z * math.sqrt(variance / diagnose(test.series[None]).ess[0]):
            return test.fault
    return None


def _tests(problem: Any, values: Floats, spread: Spread, profile: Profile) -> Iterator[Test]:
    names, scores = problem.free_names, (values - profile.means[:, None, None]) / profile.sds[:, None, None]

    def fault(what: str, seen: float, exact: float) -> str:
        return f"The {what} is {seen:.4g} in the draws, but exactly {exact:.4g}"

    for v, name in enumerate(names):
        yield Test(fault(f"mean of {name}", spread.means[v], profile.means[v]), scores[v], 0, 1)
    for v, name in enumerate(names):
        yield Test(fault(f"sd of {name}", spread.sds[v], profile.sds[v]), scores[v] ** 2, 1, profile.kurtoses[v] - 1)
    for (u, v), exact in zip(problem.pairs, profile.correlations, strict=True):
        series, variance = scores[u] * scores[v], (1 + exact**2) * math.sqrt(profile.kurtoses[[u, v]].prod()) / 3
        yield Test(fault(f"correlation of {names[u]} and {names[v]}", series.mean(), exact), series, exact, variance)
    for (v, c), exact in np.ndenumerate(profile.shares):
        series, cut = below(scores[v], CUTS[c]), profile.means[v] + CUTS[c] * profile.sds[v]
        yield Test(fault(f"share of {names[v]} below about {cut:.3g}", series.mean(), exact), series, exact, 0)


def _checked_draws(problem: Any, draws: Mapping[Any, Any]) -> Floats:
    """[free variable, chain, draw]. Names that the model lacks are other things that the sampler recorded."""
    names = problem.free_names
    if STATE in draws and np.shape(draws[STATE])[2:] == (len(names),):  # sampled from to_pymc
        draws = dict(zip(names, np.moveaxis(draws[STATE], 2, 0), strict=True))
    given = {problem.names.find(name): values for name, values in draws.items()}
    if missing := [problem.names[v] for v in problem.free.tolist() if v not in given]:
        raise EvidenceError(f"There are no draws of {listing(missing)}; each unobserved variable needs them.")
    try:
        values = np.array([np.atleast_2d(given[v]) for v in problem.free.tolist()], dtype=np.float64)
    except (TypeError, ValueError):
        values = np.zeros(0)
    if values.ndim != 3 or not values.size:
        raise EvidenceError("The draws of all variables must be arrays of numbers [chain, draw], of one shape.")
    for v in np.flatnonzero(~(np.abs(values) < 1e150).all(axis=(1, 2)))[:1]:
        raise EvidenceError(f"Some draws of {names[v]!r} are NaN or have overflowed.")
    return values
