"""How sharp a sampler's estimates must be before they may be said to agree."""

from statistics import NormalDist

import numpy as np

from bridge.answers.convergence import FAR_APART, LARGEST_R_HAT, SMALLEST_ESS, Diagnostics
from bridge.core.arrays import Floats

#: The chance that some test of a correct sampler comes out significant.
LEVEL = 0.002

#: The largest half-width that a simultaneous interval for a probability may have.
RESOLUTION = 0.02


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
