"""ArviZ's R-hat, ESS and MCSE, what they must be for a run to be trusted, and how sharp its estimates must be."""

from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Floats
from bridge.core.names import Name
from bridge.core.quiet import quiet

#: The limits that Vehtari and others (2021) recommend for four chains.
LARGEST_R_HAT = 1.01
SMALLEST_ESS = 400

#: Chains with a larger R-hat than this have not mixed at all.
FAR_APART = 1.2

#: Chains shorter than this tell nothing about their own convergence.
FEWEST_DRAWS = 8

#: A larger share of divergent trajectories means that part of the density is out of the sampler's reach.
MOST_DIVERGENT = 0.001

#: The chance that some test of a correct sampler comes out significant.
LEVEL = 0.002

#: The largest half-width that a simultaneous interval may have: for a probability, and in sds for a mean or an sd.
RESOLUTION, SD_RESOLUTION = 0.02, 0.05

#: For each continuous variable, the intervals allow for this many tests: its mean, sd, shape and correlations.
TESTS_EACH = 8


class Diagnostics(NamedTuple):
    """For each quantity: R-hat, and the effective sample size and Monte Carlo standard error of its mean."""

    r_hat: Floats
    ess: Floats
    mcse: Floats

    @property
    def worst(self) -> int:
        """The quantity with the largest R-hat if that is too large, or else the one with the smallest ESS."""
        return int(self.r_hat.argmax() if self.r_hat.max() > LARGEST_R_HAT else self.ess.argmin())

    def finding(self, label: Callable[[int], str]) -> str | None:
        """A sentence on the R-hat or the ESS that is past its limit, or None. `label` names a quantity."""
        r_hat, ess = self.r_hat.max(initial=1), self.ess.min(initial=SMALLEST_ESS)
        if r_hat > LARGEST_R_HAT:
            value = f"{np.ceil(1000 * r_hat) / 1000:.3f}" if r_hat < 100 else "over 100"
            return f"The chains differ on {label(self.worst)}: R-hat is {value}, above {LARGEST_R_HAT}."
        if ess < SMALLEST_ESS:
            return f"The ESS of {label(self.worst)} is {int(ess)}, below {SMALLEST_ESS}."
        return None

    def doubt(self, label: Callable[[int], str], advice: str = "Take more draws.") -> str | None:
        """Why the run cannot be trusted yet, or None."""
        short = "The run is too short to judge. " if self.r_hat.max(initial=1) <= FAR_APART else ""
        return (finding := self.finding(label)) and f"{short}{finding} {advice}"

    def joined(self, other: "Diagnostics") -> "Diagnostics":
        return Diagnostics(*map(np.concatenate, zip(self, other, strict=True)))


def diagnose(series: NDArray[Any], r_hat: Literal["split", "rank"] = "split") -> Diagnostics:
    """Diagnostics of `series[quantity, chain, draw]`. Use "split" for indicators and "rank" for continuous values.

    The ESS is capped at the number of draws. A quantity that is the same in every draw has R-hat 1, full ESS and
    MCSE 0, so it looks perfect: the caller must decide whether it should have moved.
    """
    count, chains, draws = series.shape
    r_hats, ess = np.ones(count), np.full(count, float(chains * draws if draws >= FEWEST_DRAWS else chains))
    moving = np.flatnonzero(series.min(axis=(1, 2)) < series.max(axis=(1, 2)))
    with quiet():
        import arviz as az

        for quantity in moving if draws >= FEWEST_DRAWS else ():
            values = series[quantity].astype(np.float64)
            # ArviZ has no R-hat for one chain, so its halves stand in for two.
            several = values if chains > 1 else values[:, : draws - draws % 2].reshape(2, -1)
            r_hats[quantity] = np.nan_to_num(az.rhat(several, method=r_hat), nan=np.inf, posinf=np.inf)
            if r_hats[quantity] > FAR_APART:  # ArviZ would loop over every lag, to find about this
                ess[quantity] = min(chains / (1 - r_hats[quantity] ** -2), ess[quantity])
            else:
                ess[quantity] = np.fmin(az.ess(values, method="mean"), ess[quantity])
    spread = series.std(axis=(1, 2), ddof=min(1, chains * draws - 1))
    return Diagnostics(r_hats, ess, spread / np.sqrt(ess))


def divergence_doubt(share: float | None) -> str | None:
    """Why a run in which this share of the trajectories diverged cannot be trusted, or None."""
    if share is None or share <= MOST_DIVERGENT:
        return None
    return (
        f"{share:.1%} of the trajectories diverged. Raise `target_accept`, give sharp edges as bounds, or change "
        "variables."
    )


def critical_value(tests: int) -> float:
    """The z at which that many two-sided tests have family-wise level LEVEL, by Bonferroni's bound."""
    return -NormalDist().inv_cdf(LEVEL / 2 / max(tests, 1))


def half_width(probabilities: Floats, ess: Floats) -> float:
    """That of the widest simultaneous interval: z sqrt(p (1 - p) / n) + (1 + z^2 |1 - 2p| / 6) / n.

    The second term allows for the steps and the skew of a binomial count, which matter for rare events.
    """
    z = critical_value(len(ess))
    normal = z * np.sqrt(probabilities * (1 - probabilities) / ess)
    return float((normal + (1 + z**2 * np.abs(1 - 2 * probabilities) / 6) / ess).max(initial=0))


def shortfall(too_wide: float, diagnostics: Diagnostics) -> float:
    """How many times as many draws are needed. Squared widths, 1 / ESS and R-hat - 1 all fall as 1 / draws."""
    return max(too_wide**2, SMALLEST_ESS / diagnostics.ess.min(), (diagnostics.r_hat.max() - 1) / (LARGEST_R_HAT - 1))


def advice_for(draws: int, too_wide: float, diagnostics: Diagnostics, otherwise: str) -> str:
    """How many draws a chain to take in place of `draws`, or what to do `otherwise`."""
    if diagnostics.r_hat.max() > FAR_APART and draws > SMALLEST_ESS:
        return f"More draws are unlikely to help: {otherwise}."
    needed = float(f"{min(1.15 * draws * shortfall(too_wide, diagnostics), 1e15):.2g}")
    return f"Take about {needed:,.0f} draws a chain, not {draws:,}, or {otherwise}."


class Spread(NamedTuple):
    """How well draws of continuous variables pin down their means and sds.

    `diagnostics` covers each variable, and then each one's squared distance from its mean, both in sds.
    """

    names: Sequence[Name]
    means: Floats
    sds: Floats
    diagnostics: Diagnostics

    @property
    def standard_errors(self) -> Floats:
        return self.sds * self.diagnostics.mcse[: len(self.sds)]

    @property
    def half_width(self) -> float:
        """That of the widest interval. An sd's relative error is half that of the variance."""
        errors = self.diagnostics.mcse / np.repeat([1, 2], len(self.sds))
        return critical_value(TESTS_EACH * len(self.sds)) * float(errors.max())

    @property
    def worst(self) -> Name:
        """The variable that a doubt is about."""
        return self.names[self.diagnostics.worst % len(self.sds) if self.sds.all() else int(self.sds.argmin())]

    def doubt(self, advice: str) -> str | None:
        for v in np.flatnonzero(self.sds == 0)[:1]:
            return f"{self.names[v]} never changes: the chains are stuck. Check the sampler's moves and its starts."
        return self.diagnostics.doubt(self.label, advice)

    def label(self, quantity: int) -> str:
        moment, v = divmod(quantity, len(self.sds))
        return f"the {('mean', 'sd')[moment]} of {self.names[v]}"


def spread_of(names: Sequence[Name], draws: Floats) -> Spread:
    """From `draws[variable, chain, draw]`."""
    means, sds = draws.mean(axis=(1, 2)), np.where(np.ptp(draws, axis=(1, 2)) > 0, draws.std(axis=(1, 2)), 0)
    scores = (draws - means[:, None, None]) / np.where(sds > 0, sds, 1)[:, None, None]
    return Spread(names, means, sds, diagnose(scores, r_hat="rank").joined(diagnose(scores**2)))
