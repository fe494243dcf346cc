"""What the samplers on factor graphs share: starts, the budget, the stopping rule and the answer."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bridge.answers.convergence import Diagnostics
from bridge.answers.draws import draw_type, trace_of
from bridge.answers.graph_events import Draws, Events
from bridge.answers.marginals import Probabilities
from bridge.answers.resolution import RESOLUTION, advice_for, critical_value, half_width, shortfall
from bridge.answers.sampled import SampledAnswer
from bridge.core.arrays import Floats, Ints
from bridge.core.errors import TooLarge
from bridge.core.limits import in_bytes, memory_allowed
from bridge.core.options import whole
from bridge.engines.builtin.factor_graph import FactorGraph
from bridge.engines.builtin.kernels import support
from bridge.engines.pymc.driver import in_rounds, pymc_sample
from bridge.engines.pymc.steps import StretchStep, interpreted
from bridge.engines.pymc.translation import STATE

#: The default budget of a chain: at most this many draws and operations, and its share of this many bytes.
MOST_DRAWS, MOST_WORK, TRACE_BYTES = 100_000, 6e9, 2**28

#: The fewest draws of a first round, and the fewest that any budget allows.
FIRST_DRAWS, LEAST_BUDGET = 1000, 50

#: In one iteration of `pm.sample`: the operations of one chain, and the numbers that all chains draw.
STRETCH_WORK, STRETCH_SIZE = 2e8, 2**23

#: Samplers stop a little inside the resolution, because the verdict uses the exact probabilities' variances.
TARGET = 0.95 * RESOLUTION

#: [..., variable]: state positions, or the values of continuous variables.
States = NDArray[Any]


class Sampler(NamedTuple):
    """A Markov chain, and the PyMC model that holds its states.

    `advance(states[chain, variable], count, rng)` returns the next states, [chain, count, variable], and the share
    of moves that it accepted. `work` is roughly the operations that one draw of one chain costs. `advice` says
    what to try if the chains do not converge.
    """

    name: str
    model: Any
    starts: States
    advance: Callable[[States, int, np.random.Generator], tuple[States, float]]
    work: float
    warm_up: int
    advice: str


def dispersed_starts(graph: FactorGraph, chains: int, rng: np.random.Generator) -> Ints:
    """[chain, variable]: states of positive weight that lie far apart, so that R-hat can see separate modes.

    The first leans to each variable's first state, the second to its last, and the others to states not yet taken.
    """
    factors = graph.posterior.factors
    count, flat = len(factors.sizes), np.arange(factors.state_starts[-1])
    taken, starts = np.zeros(len(flat)), []
    for chain in range(chains):
        leaning = (-flat, flat, -taken)[min(chain, 2)] if chains > 1 else 0
        noise = rng.gumbel(size=len(flat)) + 10.0 * leaning
        outcome, state = support.search(factors, rng.permutation(count), noise, 100, np.zeros(count, dtype=np.int64))
        starts.append(state if outcome == support.FOUND else graph.posterior.feasible_state(rng))
        taken[factors.state_starts[:-1] + starts[-1]] += 1
    return np.array(starts)


def run_chains(
    graph: FactorGraph, sampler: Sampler, rng: np.random.Generator, draws: int | None, max_draws: int | None
) -> SampledAnswer:
    """Take `draws` a chain, or else as many as the resolution needs, up to `max_draws`."""
    warm_up = min(sampler.warm_up, int(MOST_WORK / 4 / sampler.work))
    events, run = Events(graph), Run(sampler._replace(warm_up=warm_up), draw_type(graph), rng)
    most = budget(sampler, run.dtype, draws or max_draws)
    # Where it is cheap, the first round has all the draws that independent ones would need.
    if_independent = 1.2 * (critical_value(int(events.tested.sum())) / 2 / TARGET) ** 2 / len(sampler.starts)
    first = max(int(min(if_independent, STRETCH_WORK / sampler.work)), FIRST_DRAWS)

    def assess(so_far: Draws) -> tuple[float, tuple[Floats, Diagnostics, float]]:
        frequencies, diagnostics = events.estimate(so_far)
        width = half_width(frequencies[events.tested], diagnostics.ess[events.tested])
        return shortfall(width / TARGET, diagnostics), (frequencies, diagnostics, width)

    kept, (frequencies, diagnostics, width) = in_rounds(run.extend, assess, draws or first, most)
    notes = []
    if draws is None and width > RESOLUTION:
        notes.append(f"The budget (`max_draws`) of {most:,} draws a chain ran out before ±{RESOLUTION} was reached.")
    advice = advice_for(kept.shape[2], width / RESOLUTION, diagnostics, sampler.advice)
    flat, expand = slice(graph.posterior.factors.state_starts[-1]), graph.posterior.expand
    return SampledAnswer(
        Probabilities(graph.variables, expand(frequencies[flat]), expand(diagnostics.mcse[flat])),
        trace=trace_of(graph, kept),
        doubt=diagnostics.doubt(events.label, advice) if events.tested.any() else None,
        notes=tuple(notes),
        chains=kept.shape[1],
        draws=kept.shape[2],
        ess=float(diagnostics.ess.min()),
        r_hat=float(diagnostics.r_hat.max()),
        acceptance_rate=run.accepted / run.moves,
    )


def budget(sampler: Sampler, dtype: np.dtype[Any], asked: int | None) -> int:
    """The most draws a chain. It is counted, not timed, so that a seed gives the same run on any machine."""
    draw_bytes = sampler.starts.size * dtype.itemsize
    if asked is None:
        return max(int(min(MOST_DRAWS, MOST_WORK / sampler.work, TRACE_BYTES / draw_bytes)), LEAST_BUDGET)
    asked = whole("max_draws", asked, 1)
    needed = asked * (2 * draw_bytes + 40 * len(sampler.starts))  # a second copy, and ArviZ's series
    if needed > (limit := memory_allowed(None, needed)):
        raise TooLarge(f"{asked:,} draws a chain need {in_bytes(needed)}; the limit is {in_bytes(limit)}. Take fewer.")
    return asked


class Run:
    """The chains of one sampler, which continue from round to round."""

    def __init__(self, sampler: Sampler, dtype: np.dtype[Any], rng: np.random.Generator) -> None:
        self.sampler, self.dtype, self.rng = sampler, dtype, rng
        self.states, self.warm_up = sampler.starts, sampler.warm_up
        self.accepted, self.moves = 0.0, 0

    def extend(self, count: int) -> Draws:
        chains, variables = self.states.shape
        total, self.warm_up = self.warm_up + count, 0
        draws = np.empty((variables, chains, total), self.dtype)
        stretch = max(int(min(STRETCH_WORK / self.sampler.work, STRETCH_SIZE / self.states.size)), 1)
        firsts = iter(range(0, total, stretch))

        def move(states: States) -> States:
            first = next(firsts)
            length = min(stretch, total - first)
            visited, rate = self.sampler.advance(states, length, self.rng)
            draws[..., first : first + length] = visited.astype(self.dtype).transpose(2, 0, 1)
            self.states = visited[:, -1].copy()
            self.accepted, self.moves = self.accepted + rate * length, self.moves + length
            return self.states

        model = self.sampler.model
        step = StretchStep(model.value_vars, move, model=model)
        with interpreted():
            pymc_sample(
                model,
                step,
                [{STATE: self.states}],
                -(-total // stretch),
                self.rng,
                description=self.sampler.name,
                return_inferencedata=False,
            )
        return np.ascontiguousarray(draws[..., total - count :])
