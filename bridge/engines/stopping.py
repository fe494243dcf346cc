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
    shortfall,
    spread_of,
)
from bridge.answers.events import Events, frequencies_of
from bridge.answers.marginals import Marginals, Probabilities
from bridge.answers.moments import moments_of_draws
from bridge.answers.sampled import SampledAnswer
from bridge.answers.traces import Draws, Trace, as_trace, divergent_share, draw_type
from bridge.answers.trouble import doubt_about
from bridge.core.clock import Clock
from bridge.core.errors import TooLarge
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

#: A round is planned to take at most this share of the time that is left.
TIME_MARGIN = 0.8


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
    `clock` has timed their set-up, if that was costly. `resolution` is the half-width to aim for, if not the usual one.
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
    clock: Clock | None = None
    resolution: float | None = None


class Estimate(NamedTuple):
    """What the draws so far say. `doubt(advice, share of divergences)` is why they cannot be trusted, if so."""

    marginals: Marginals
    diagnostics: Diagnostics
    half_width: float
    doubt: Callable[[str, float], str | None]


class _States:
    """What the loop needs to know of the draws of discrete variables."""

    resolution, unit = RESOLUTION, ""

    def __init__(self, problem: Discrete) -> None:
        self.problem, self.variables = problem, problem.variables
        self.count, self.dtype = len(problem.variables), draw_type(problem.variables)
        self.shown = {name: v for v, name in enumerate(problem.variables.names) if v not in problem.observed}

    def independent_draws(self) -> float:
        """As many as would reach the resolution."""
        return 1.2 * (critical_value(int(self.problem.derived(Events).tested.sum())) / 2 / (MARGIN * RESOLUTION)) ** 2

    def estimate(self, draws: Draws) -> Estimate:
        seen, flat = frequencies_of(self.problem.derived(Events), draws), slice(self.variables.starts[-1])
        probabilities = Probabilities(self.variables, seen.values[flat].copy(), seen.diagnostics.mcse[flat].copy())
        return Estimate(probabilities, seen.diagnostics, seen.half_width, lambda advice, _: seen.doubt(advice))


class _Values:
    """The same for continuous variables."""

    resolution, unit, variables = SD_RESOLUTION, " sd", None

    def __init__(self, problem: Continuous) -> None:
        self.problem, self.count, self.dtype = problem, len(problem.free), np.dtype(np.float64)
        self.shown = {name: v for v, name in enumerate(problem.free_names)}

    def independent_draws(self) -> float:
        """That depends on the tails, so the first round finds out."""
        return 0.0

    def estimate(self, draws: Draws) -> Estimate:
        problem, found = self.problem, spread_of(self.problem.free_names, draws)

        def doubt(advice: str, divergent: float) -> str | None:
            flaw = doubt_about(problem, draws, found, divergent, advice)
            return flaw.text if flaw else None

        moments = moments_of_draws(problem, draws, found.means, found.sds, found.standard_errors)
        return Estimate(moments, found.diagnostics, found.half_width, doubt)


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
    """Take `draws` a chain, or else as many as the resolution needs, up to `max_draws` and the time limit."""
    kind = _States(problem) if isinstance(problem, Discrete) else _Values(problem)
    run, clock = _Run(chains, kind.count, kind.dtype), chains.clock or Clock(limits.time)
    first, resolution = chains.first, chains.resolution or kind.resolution
    if chains.work:  # where it is cheap, the first round has all the draws that independent ones would need
        first = max(int(min(kind.independent_draws() / chains.count, STRETCH_WORK / chains.work)), first)
    most = run.most_draws(draws or max_draws, limits)
    length, note = draws or min(first, most), None
    while note is None:
        had, started = run.length, clock.spent
        try:
            run.extend_to(length)
        except TooLarge as error:
            if not had:
                raise
            note = f"It stopped after {had:,} draws a chain. {error}"
            break
        estimate = kind.estimate(run.draws)
        too_wide = estimate.half_width / resolution
        needed = shortfall(too_wide / MARGIN, estimate.diagnostics)
        if needed <= 1 or run.length >= most:
            break
        in_time = length + TIME_MARGIN * clock.left * (length - had) / max(clock.spent - started, 1e-6)
        hopeless = length * needed > 2 * most or estimate.diagnostics.r_hat.max() > FAR_APART
        if chains.gives_up and max_draws is None and hopeless:
            note = f"It stopped after {length:,} draws a chain, since the budget of {most:,} would not be enough."
            note += " Give `max_draws` to run on."
        elif in_time < LEAST_GROWTH * length:
            note = f"It stopped after {length:,} draws a chain to keep within `time_limit`."
        length = math.ceil(min(length * min(max(1.1 * needed, LEAST_GROWTH), MOST_GROWTH), most, in_time))
    if note is None and draws is None and too_wide > 1:
        note = (
            f"The budget (`max_draws`) of {most:,} draws a chain ran out before ±{resolution}{kind.unit} was reached."
        )

    shown = None if chains.keeps_posterior else {name: run.draws[v] for name, v in kind.shown.items()}
    trace = as_trace(shown, run.traces)
    advice = advice_for(run.length, too_wide, estimate.diagnostics, chains.advice)
    return SampledAnswer(
        estimate.marginals,
        trace=trace,
        doubt=estimate.doubt(advice, divergent_share(trace)),
        notes=() if note is None else (note,),
        chains=chains.count,
        draws=run.length,
        ess=float(estimate.diagnostics.ess.min()),
        r_hat=float(estimate.diagnostics.r_hat.max()),
        acceptance_rate=float(run.accepted / run.length),
        variables=kind.variables,
    )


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
        step = length - have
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
        self.draws = draws
