"""The run loop of every sampler: it continues the chains in rounds until their estimates are sharp enough to judge."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from bridge.answers.convergence import (
    FAR_APART,
    RESOLUTION,
    SD_RESOLUTION,
    Diagnostics,
    advice_for,
    critical_value,
    divergence_doubt,
    shortfall,
    spread_of,
)
from bridge.answers.events import Events, frequencies_of
from bridge.answers.marginals import Marginals, Probabilities
from bridge.answers.moments import moments_of_draws
from bridge.answers.sampled import SampledAnswer
from bridge.answers.traces import Draws, Trace, as_trace, divergent_share, draw_type
from bridge.core.limits import ALWAYS_AFFORDABLE, DEFAULT_LIMITS, Limits
from bridge.core.options import whole
from bridge.core.progress import progress
from bridge.models.continuous import Continuous
from bridge.models.spec import Discrete

CHAINS = 4

#: The default budget of a chain: at most this many draws and operations, and its share of this many bytes.
MOST_DRAWS, MOST_WORK, TRACE_BYTES = 100_000, 6e9, 2**28

#: The fewest draws of a first round, and the fewest that any budget allows.
FIRST_DRAWS, LEAST_BUDGET = 1000, 50

#: In one call of a sampler: the operations of one chain, and the numbers that all chains draw.
STRETCH_WORK, STRETCH_SIZE = 2e8, 2**23

#: A round makes the run at least and at most this many times as long.
LEAST_GROWTH, MOST_GROWTH = 1.2, 8.0

#: Samplers stop at this share of the resolution, because the verdict uses the exact answer's variances.
MARGIN = 0.95


class Stretch(NamedTuple):
    """The next draws of every chain, the share of moves accepted, and what `pm.sample` returned for them, if it ran.

    The draws cover all variables of a discrete problem, or the free variables of a continuous one.
    """

    draws: Draws
    acceptance_rate: float = 1.0
    trace: Trace = None


class Chains(NamedTuple):
    """`count` Markov chains, which `advance(draws)` continues by that many draws each.

    `budget` is the most draws a chain by default, and `first` the fewest in the first round. `advice` completes the
    sentence "Take more draws, or ...". `work` is roughly the operations that one draw of one chain costs. Where it is
    given, rounds are cut into short stretches under a progress bar; otherwise a round is one call.
    `keeps_posterior` says that the posterior of the stretches' traces already names the problem's variables.
    `gives_up` is for costly chains: unless the user sets a length, they stop once the budget is plainly too small.
    """

    name: str
    count: int  # type: ignore[assignment]
    advance: Callable[[int], Stretch]
    budget: int
    advice: str
    work: float = 0.0
    first: int = FIRST_DRAWS
    keeps_posterior: bool = False
    gives_up: bool = False


class Estimate(NamedTuple):
    """What the draws so far say. `too_wide` is the widest interval as a multiple of the `resolution`."""

    marginals: Marginals
    diagnostics: Diagnostics
    too_wide: float
    resolution: str
    doubt: Callable[[str], str | None]

    @property
    def shortfall(self) -> float:
        return shortfall(self.too_wide / MARGIN, self.diagnostics)


def default_budget(work: float) -> int:
    """The most draws a chain. It is counted, not timed, so that a seed gives the same run on any machine."""
    return max(int(min(MOST_DRAWS, MOST_WORK / work)), LEAST_BUDGET)


def sample_until_resolved(
    problem: Discrete | Continuous,
    chains: Chains,
    draws: int | None,
    max_draws: int | None,
    limits: Limits = DEFAULT_LIMITS,
) -> SampledAnswer:
    """Take `draws` a chain, or else as many as the resolution needs, up to `max_draws`."""
    first = chains.first
    if isinstance(problem, Discrete):
        run = _Run(chains, len(problem.variables), draw_type(problem.variables))
        shown = {name: v for v, name in enumerate(problem.variables.names) if v not in problem.observed}
        if chains.work:  # where it is cheap, the first round has all the draws that independent ones would need
            z = critical_value(int(problem.derived(Events).tested.sum()))
            if_independent = 1.2 * (z / 2 / (MARGIN * RESOLUTION)) ** 2 / chains.count
            first = max(int(min(if_independent, STRETCH_WORK / chains.work)), first)
    else:
        run = _Run(chains, len(problem.free), np.dtype(np.float64))
        shown = {name: v for v, name in enumerate(problem.free_names)}
    most = run.most_draws(draws or max_draws, limits)
    run.extend_to(draws or min(first, most))
    while (estimate := _estimate(problem, run.draws)).shortfall > 1 and run.length < most:
        hopeless = run.length * estimate.shortfall > 2 * most or estimate.diagnostics.r_hat.max() > FAR_APART
        if chains.gives_up and max_draws is None and hopeless:
            break
        growth = min(max(1.1 * estimate.shortfall, LEAST_GROWTH), MOST_GROWTH)
        run.extend_to(min(math.ceil(run.length * growth), most))

    trace = as_trace(None if chains.keeps_posterior else {name: run.draws[v] for name, v in shown.items()}, run.traces)
    advice = advice_for(run.length, estimate.too_wide, estimate.diagnostics, chains.advice)
    notes: tuple[str, ...] = ()
    if run.length < most and estimate.shortfall > 1:
        stopped = f"It stopped after {run.length:,} draws a chain, since the budget of {most:,} would not be enough."
        notes = (f"{stopped} Give `max_draws` to run on.",)
    elif draws is None and estimate.too_wide > 1:
        notes = (
            f"The budget (`max_draws`) of {most:,} draws a chain ran out before {estimate.resolution} was reached.",
        )
    return SampledAnswer(
        estimate.marginals,
        trace=trace,
        doubt=divergence_doubt(divergent_share(trace)) or estimate.doubt(advice),
        notes=notes,
        chains=chains.count,
        draws=run.length,
        ess=float(estimate.diagnostics.ess.min()),
        r_hat=float(estimate.diagnostics.r_hat.max()),
        acceptance_rate=float(run.accepted / run.length),
        variables=problem.variables if isinstance(problem, Discrete) else None,
    )


def _estimate(problem: Discrete | Continuous, draws: Draws) -> Estimate:
    if isinstance(problem, Continuous):
        found = spread_of(problem.free_names, draws)
        moments = moments_of_draws(problem, draws, found.means, found.sds, found.standard_errors)
        too_wide = found.half_width / SD_RESOLUTION
        return Estimate(moments, found.diagnostics, too_wide, f"±{SD_RESOLUTION} sd", found.doubt)
    seen, flat = frequencies_of(problem.derived(Events), draws), slice(problem.variables.starts[-1])
    probabilities = Probabilities(problem.variables, seen.values[flat].copy(), seen.diagnostics.mcse[flat].copy())
    too_wide = seen.half_width / RESOLUTION
    return Estimate(probabilities, seen.diagnostics, too_wide, f"±{RESOLUTION}", seen.doubt)


class _Run:
    """The draws of some chains so far, and the traces that came with them."""

    def __init__(self, chains: Chains, variables: int, dtype: np.dtype[np.number]) -> None:
        self.chains, self.draws = chains, np.empty((variables, chains.count, 0), dtype)
        self.traces: list[Trace] = []
        self.accepted = 0.0

    @property
    def length(self) -> int:
        return int(self.draws.shape[2])

    def most_draws(self, asked: int | None, limits: Limits) -> int:
        """A small trace is always allowed, so that a low limit can rule out exact methods alone."""
        limit = None if limits.memory is None else max(limits.memory, ALWAYS_AFFORDABLE)
        draw_bytes = len(self.draws) * self.chains.count * self.draws.itemsize
        working_bytes = 2 * draw_bytes + 40 * self.chains.count  # with a second copy, and ArviZ's series
        if asked is None:
            fitting = min(TRACE_BYTES / draw_bytes, (limit or math.inf) / working_bytes)
            most = min(self.chains.budget, max(int(fitting), LEAST_BUDGET))
        else:
            most = whole("max_draws", asked, 1)
        Limits(limit).require_memory(most * working_bytes, f"{most:,} draws a chain", "Take fewer.")
        return most

    def extend_to(self, length: int) -> None:
        chains, have, variables = self.chains, self.length, len(self.draws)
        draws = np.empty((variables, chains.count, length), self.draws.dtype)
        draws[..., :have] = self.draws
        self.draws, step = draws, length - have
        if chains.work:
            step = max(int(min(STRETCH_WORK / chains.work, STRETCH_SIZE / (variables * chains.count))), 1)
        with progress(chains.name, length - have) if chains.work else nullcontext(lambda count: None) as show:
            for start in range(have, length, step):
                count = min(step, length - start)
                stretch = chains.advance(count)
                draws[..., start : start + count] = stretch.draws
                self.accepted += stretch.acceptance_rate * count
                if stretch.trace is not None:
                    self.traces.append(stretch.trace)
                show(count)
