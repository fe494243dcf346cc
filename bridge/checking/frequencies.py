"""The verdict on draws of discrete variables: their frequencies, tested against the exact probabilities."""

from functools import partial

import numpy as np

from bridge.answers.graph_events import Draws, Events
from bridge.answers.resolution import RESOLUTION, advice_for, critical_value, half_width
from bridge.checking.balance import follows_conditionals
from bridge.checking.verdict import Verdict
from bridge.core.arrays import Floats

#: The most significant events that ArviZ measures before one of them is held against a sampler.
SUSPECTS = 8

#: Draws whose smallest ESS is below this share of their number are taken to come from a Markov chain.
CORRELATED = 0.5

_SMALLEST = 1e-300


def judge_frequencies(events: Events, draws: Draws, exact: Floats | None, *, chained: bool) -> Verdict:
    """`exact` has the probability of each event, if known. `chained` says that a Markov chain made the draws."""
    frequencies, diagnostics = events.estimate(draws)
    tested, (_, chains, count) = events.tested, draws.shape
    ess, flat = diagnostics.ess[tested], events.graph.posterior.factors.state_starts[-1]
    verdict = partial(Verdict, max_error=None if exact is None else float(np.abs(frequencies - exact)[:flat].max()))
    if not tested.any():
        return verdict("agrees", "The evidence leaves one joint state, and every draw is that state.")
    width = half_width(frequencies[tested], ess)
    if exact is not None:
        width = max(width, half_width(exact[tested], ess))
    advice = advice_for(count, width / RESOLUTION, diagnostics, "use a sampler that moves variables together")
    if doubt := diagnostics.doubt(events.label, advice):
        return verdict("unconverged", doubt)
    frozen = not diagnostics.mcse.any()
    stuck = "No variable ever changes: the chains are stuck. Check the sampler's moves and its starts."
    health = f"ESS {ess.min():,.0f} or more, R-hat {diagnostics.r_hat.max():.3f} or less"
    if exact is None and frozen:
        return verdict("unconverged", stuck)
    if exact is None:
        return verdict("unchecked", f"No exact answer is affordable. Diagnostics pass: ±{width:.3f}, {health}.")
    if (wrong := _significant_event(events, draws, frequencies, exact, diagnostics.ess)) is not None:
        gap = f"{events.label(wrong)} is {frequencies[wrong]:.4g} in the draws, but exactly {exact[wrong]:.4g}"
        if frozen and chained:
            return verdict("unconverged", f"{gap}. {stuck}")
        chained = chained or frozen or ess.min() < CORRELATED * chains * count
        if chained and follows_conditionals(events.graph.posterior.factors, draws):
            return verdict(
                "unconverged",
                f"{gap}. Each variable does follow its conditional, so the chains are trapped in part of the space. "
                "Use more chains, or a sampler that moves variables together.",
            )
        return verdict("disagrees", f"{gap}. " + (stuck if frozen else f"That is beyond chance ({health})."))
    if width > RESOLUTION:
        return verdict("unconverged", f"The draws resolve only ±{width:.3f}; agreement needs ±{RESOLUTION}. {advice}")
    return verdict("agrees", f"All {len(ess):,} tested probabilities match to within ±{width:.3f} ({health}).")


def _significant_event(events: Events, draws: Draws, frequencies: Floats, exact: Floats, ess: Floats) -> int | None:
    """The event that differs most significantly, if any does."""
    tested = np.flatnonzero(events.tested)
    z, scores = critical_value(len(tested)), _z_scores(frequencies[tested], exact[tested], ess[tested])
    ranked = np.argsort(-scores, kind="stable")[:SUSPECTS]
    suspects = tested[ranked[scores[ranked] > z]]
    cautious = np.minimum(ess[suspects], events.diagnose(draws, suspects).ess)
    confirmed = suspects[_z_scores(frequencies[suspects], exact[suspects], cautious) > z]
    return int(confirmed[0]) if len(confirmed) else None


def _z_scores(frequencies: Floats, exact: Floats, ess: Floats) -> Floats:
    """sqrt(2 n KL(frequency, p)), with the frequency first moved one of its n draws towards p.

    The normal tail at this score bounds the binomial tail for every n and p (Zubkov and Serov, 2013), so the test
    holds for rare events too.
    """
    moved = frequencies + np.clip(exact - frequencies, -1 / ess, 1 / ess)
    seen, expected = (np.maximum([p, 1 - p], _SMALLEST) for p in (moved, exact))
    return np.sqrt(2 * ess * np.maximum((seen * np.log(seen / expected)).sum(axis=0), 0))
