"""The tests for draws of continuous variables. Errors are measured in sds of the exact answer."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge.answers.convergence import SD_RESOLUTION, TESTS_EACH, critical_value, diagnose, spread_of
from bridge.answers.marginals import Moments
from bridge.answers.moments import CUTS, Profile, below
from bridge.answers.trouble import doubt_about, missed_mode, unexplored_neck
from bridge.answers.verdict import Flaw
from bridge.checking.distances import gaps_between
from bridge.checking.gradients import balance_of
from bridge.checking.ladder import Balance, Sample
from bridge.checking.leaps import continuous_flaw
from bridge.core.arrays import Floats
from bridge.core.names import Name, Names, listing
from bridge.densities.mode_search import is_searched
from bridge.models.continuous import Continuous

#: This many draws of a Deterministic are checked.
FIRST_DRAWS = 200

#: At most this many draws that seem to have density zero are confirmed.
SUSPECTS = 20


class Expectation(NamedTuple):
    """A series [chain, draw] that should have the mean `exact`, and has at least about the variance `variance`."""

    flaw: Flaw
    series: Floats
    exact: float
    variance: float


class ContinuousSample(Sample):
    """`exact` is the exact answer's profile, if there is one. `observed` has any draws given of observed variables.

    `divergent` is the share of trajectories that diverged, if the draws come with that statistic.
    """

    resolution, unit, compared = SD_RESOLUTION, " sd", "Means, sds, shapes and correlations"

    def __init__(
        self,
        problem: Continuous,
        draws: Floats,
        exact: Profile | None,
        observed: Mapping[int, Floats],
        divergent: float | None = None,
    ) -> None:
        self.problem, self.draws, self.exact, self.observed = problem, draws, exact, observed
        self.divergent, self.has_statistics = divergent, divergent is not None
        self.spread = spread = spread_of(problem.free_names, draws)
        self.diagnostics, self.width, self.max_error = spread.diagnostics, spread.half_width, None
        if exact is not None:
            names = Names(problem.free_names)
            (gap,) = gaps_between(Moments(names, spread.means, spread.sds), Moments(names, exact.means, exact.sds))
            # Draws that miss a heavy tail understate their own error, so the error that is seen counts too.
            self.max_error = gap.size
            self.width = spread.half_width if self.difference else max(spread.half_width, gap.size)

    def impossible(self) -> Flaw | None:
        problem, points = self.problem, self.draws.reshape(len(self.draws), -1).T
        for v, values in self.observed.items():
            if v not in problem.computed and not np.allclose(values, problem.values[v], 1e-6, 0):
                text = f"Some draws of {problem.names[v]} differ from its observed value, {problem.values[v]:g}."
                return Flaw(text, {problem.names[v]: None})
        for v in np.flatnonzero(((points < problem.bounds.low) | (points > problem.bounds.high)).any(axis=0))[:1]:
            return Flaw(f"Some draws of {problem.free_names[v]} lie outside its bounds.", {problem.free_names[v]: None})
        points = points[problem.bounds.contain(points)]
        if not len(points):
            return self._clipped()
        with np.errstate(all="ignore"):
            y = problem.to_unconstrained(points)
            # On this scale a PyMC model's density is compiled, but it is also zero past the reach of floats.
            for point in points[problem.unconstrained_log_density(y) == -np.inf][:SUSPECTS]:
                if problem.log_densities(point[None])[0] == -np.inf:
                    return Flaw(f"Some draws lie where the density is zero, as at {problem.described(point)}.", {})
            misses = np.abs(problem.to_constrained(y) - points) if problem.coupled else 0
        if not (misses <= 1e-4 * (np.abs(points) + self.spread.sds)).all():  # or NaN
            return Flaw(f"Some draws break the constraint on {listing(problem.coupled)}.", {})
        return self._clipped() or self._miscomputed()

    def _clipped(self) -> Flaw | None:
        """Draws that pile up on a bound, where a density has no weight.

        Underflow puts draws there too, but then others lie extremely near. So does rounding, but then the nearest
        other value is also drawn many times.
        """
        for bounds in self.problem.bounds:
            for v in np.flatnonzero(np.isfinite(bounds)):
                gaps = np.abs(self.draws[v] - bounds[v])
                arrivals = gaps[np.diff(gaps, prepend=np.nan) != 0]  # a chain that stays put counts once
                nearest = gaps.min(initial=np.inf, where=gaps > 0)
                is_clear = nearest > max(1e-30 * self.spread.sds[v], 1e-6 * abs(bounds[v]))
                if is_clear and (arrivals == 0).sum() > 10 * max((arrivals == nearest).sum(), 1) ** 2:
                    name = self.problem.free_names[v]
                    text = (
                        f"{(gaps == 0).mean():.1%} of the draws of {name} lie exactly on its bound, {bounds[v]:g}, "
                        "where the model has no weight. A move that leaves the bounds must be rejected, not clipped."
                    )
                    return Flaw(text, {name: None})
        return None

    def _miscomputed(self) -> Flaw | None:
        """A Deterministic whose first draws are far from what the free variables give."""
        problem = self.problem
        if given := [v for v in self.observed if v in problem.computed]:
            right = problem.filled(self.draws.reshape(len(self.draws), -1).T[:FIRST_DRAWS])
            for v in given:
                gaps = np.abs(self.observed[v].ravel()[:FIRST_DRAWS] - right[:, v])
                if np.median(gaps) > 0.05 * right[:, v].std() + 1e-3 * np.abs(right[:, v]).max():
                    return Flaw(f"The draws of {problem.names[v]} are not what the other variables give.", {})
        return None

    def doubt(self, advice: str) -> Flaw | None:
        return doubt_about(self.problem, self.draws, self.spread, self.divergent, advice)

    def frozen(self) -> None:
        """A continuous variable that never changes is already a doubt."""

    @cached_property
    def difference(self) -> Flaw | None:
        """Means come first, then sds, correlations and shapes."""
        assert self.exact is not None
        z = critical_value((2 + len(CUTS)) * len(self.draws) + len(self.exact.correlations))
        for flaw, series, exact, least_variance in self._expectations(self.exact):
            # Draws that miss a heavy tail understate their own variance, so the exact one is a floor under it.
            miss, variance = abs(series.mean() - exact) - 2 * self.exact.error, max(least_variance, series.var())
            # No ESS exceeds the number of draws, so most tests need no estimate of it.
            suspect = miss > z * math.sqrt(variance / series.size)
            if suspect and miss > z * math.sqrt(variance / diagnose(series[None]).ess[0]):
                return flaw
        return None

    @cached_property
    def balance(self) -> Balance:
        return balance_of(self.problem, self.draws, float(self.diagnostics.ess.min()))

    @property
    def searched(self) -> bool:
        return self.problem.unimodal or is_searched(self.problem)

    def other_mode(self) -> Flaw | None:
        missed = missed_mode(self.problem, self.draws, self.diagnostics.r_hat.max())
        if missed is None and self.divergent is not None:
            missed = unexplored_neck(self.problem, self.draws, self.spread, self.divergent)
        return missed or continuous_flaw(self.problem, self.draws, float(self.diagnostics.ess.min()))

    def margins(self) -> dict[Name, float | Floats]:
        errors = self.diagnostics.mcse.reshape(2, -1).T / [1, 2]
        return dict(zip(self.problem.free_names, critical_value(TESTS_EACH * len(errors)) * errors, strict=True))

    def _expectations(self, exact: Profile) -> Iterator[Expectation]:
        names, spread = self.problem.free_names, self.spread
        scores = (self.draws - exact.means[:, None, None]) / exact.sds[:, None, None]

        def flaw(what: str, seen: float, right: float, *variables: int) -> Flaw:
            blamed = dict.fromkeys(names[v] for v in variables)
            return Flaw(f"The {what} is {seen:.4g} in the draws, but exactly {right:.4g}.", blamed)

        for v, name in enumerate(names):
            yield Expectation(flaw(f"mean of {name}", spread.means[v], exact.means[v], v), scores[v], 0, 1)
        for v, name in enumerate(names):
            wrong = flaw(f"sd of {name}", spread.sds[v], exact.sds[v], v)
            yield Expectation(wrong, scores[v] ** 2, 1, exact.kurtoses[v] - 1)
        for (u, v), right in zip(self.problem.pairs, exact.correlations, strict=True):
            series, variance = scores[u] * scores[v], (1 + right**2) * math.sqrt(exact.kurtoses[[u, v]].prod()) / 3
            wrong = flaw(f"correlation of {names[u]} and {names[v]}", series.mean(), right, u, v)
            yield Expectation(wrong, series, right, variance)
        for (v, c), right in np.ndenumerate(exact.shares):
            series, cut = below(scores[v], CUTS[c]), exact.means[v] + CUTS[c] * exact.sds[v]
            wrong = flaw(f"share of {names[v]} below about {cut:.3g}", series.mean(), right, v)
            yield Expectation(wrong, series, right, 0)
