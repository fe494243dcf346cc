"""Gibbs sampling: one variable at a time, or in blocks where that could not finish within the budget."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bridge.answers.convergence import RESOLUTION, critical_value
from bridge.answers.events import Events
from bridge.answers.sampled import SampledAnswer
from bridge.answers.traces import draw_type
from bridge.core.arrays import Floats, Ints
from bridge.core.errors import OptionError
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.options import whole
from bridge.core.parallel import in_parallel
from bridge.engines.builtin.graph.blocks import Blocking, Partition, growing_blocks, may_trap, single_variables
from bridge.engines.builtin.graph.factor_graph import Posterior
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.engines.builtin.graph.starts import dispersed_states
from bridge.engines.builtin.kernels.sweeps import sweep
from bridge.engines.stopping import CHAINS, MOST_WORK, Chains, Stretch, default_budget, sample_until_resolved
from bridge.models.spec import Discrete

#: The most and the fewest sweeps in a trial of one size of block. The trials are also the warm-up.
MAX_TRIAL, MIN_TRIAL = 300, 12

#: Once blocks are needed, they grow while some frequency has a larger variance than this between the halves of the
#: trial's chains. Independent draws give up to about 0.01, and one chain in a mode of its own 0.2.
POOR_MIXING = 0.02

#: Stretches of fewer operations are not worth handing to threads.
THREADED_WORK = 2e7


def on_discrete(
    problem: Discrete,
    *,
    seed: int | None = None,
    chains: int = CHAINS,
    draws: int | None = None,
    max_draws: int | None = None,
    blocks: bool = True,
    limits: Limits = DEFAULT_LIMITS,
) -> SampledAnswer:
    """Redraw each variable from its conditional given all the others. `blocks=False` forbids larger blocks."""
    posterior, rng = graph_of(problem, limits).posterior, np.random.default_rng(seed)
    advice = "try an approximation" if blocks else "leave `blocks` on"
    for sampler in _samplers(problem, posterior, blocks, rng, chains, max_draws):
        running = Chains("gibbs", chains, sampler.advance, default_budget(sampler.work), advice, sampler.work)
        answer = sample_until_resolved(problem, running, draws, max_draws, limits)
        if draws is not None or not (answer.doubt or answer.notes):
            break
    partition = sampler.blocking.partitions[0]
    if all(len(block) == 1 for block in partition):
        return answer
    note = "One variable at a time might not have mixed within the budget, so gibbs redrew blocks of variables."
    if len(partition) == 1:
        note += " One block holds every variable, so the draws are independent."
    return replace(answer, notes=(*answer.notes, note))


def partitions_of(problem: Discrete, blocks: bool, rng: np.random.Generator) -> list[Partition]:
    """The partitions into blocks that the trials settle on. Each sweep takes one of them at random."""
    return next(_samplers(problem, graph_of(problem).posterior, blocks, rng, CHAINS, None)).blocking.partitions


@dataclass(eq=False)
class _Sampler:
    """Chains that continue from `states[chain, variable]`, which are positions among the posterior's states."""

    problem: Discrete
    posterior: Posterior
    blocking: Blocking
    states: Ints
    rng: np.random.Generator

    @property
    def work(self) -> float:
        return self.blocking.sweep_work + len(self.problem.variables)

    @property
    def trial_length(self) -> int:
        return int(np.clip(MOST_WORK / self.work / 15, MIN_TRIAL, MAX_TRIAL))

    def advance(self, count: int) -> Stretch:
        blocking, posterior, variables = self.blocking, self.posterior, self.problem.variables
        starts = zip(self.states, self.rng.spawn(len(self.states)), strict=True)
        jobs = [(blocking.buckets, blocking.offsets, state, count, rng) for state, rng in starts]
        draws = np.empty((len(variables), len(jobs), count), draw_type(variables))
        for chain, visited in enumerate(in_parallel(sweep, jobs, None if count * self.work > THREADED_WORK else 1)):
            draws[:, chain] = visited.astype(draws.dtype).T
        self.states = np.array(draws[..., -1].T, dtype=np.int64, order="C")
        for v in np.flatnonzero(posterior.factors.sizes < variables.sizes).tolist():
            draws[v] = posterior.model_entries([v]).astype(draws.dtype)[draws[v]]
        return Stretch(draws)

    def trial(self) -> Floats:
        """The variance of each event's frequency between half chains, each a third of the trial long."""
        draws = self.advance(self.trial_length).draws[..., self.trial_length // 3 :]
        return self.problem.derived(Events).screen(np.ascontiguousarray(draws))[2]


def _samplers(
    problem: Discrete, posterior: Posterior, blocks: bool, rng: np.random.Generator, chains: int, max_draws: int | None
) -> Iterator[_Sampler]:
    """The single-variable sampler, if a trial says that it can finish, and then the one with blocks. Both are warm."""
    if not isinstance(blocks, bool | np.bool_):
        raise OptionError(f"`blocks` must be True or False, not {blocks!r}. The blocks are chosen for you.")
    asked = None if max_draws is None else whole("max_draws", max_draws, 1)
    factors = posterior.factors
    states = dispersed_states(factors, max(chains, CHAINS), rng)  # fewer chains could not show poor mixing
    if not (blocks and may_trap(factors)):
        sampler = _Sampler(problem, posterior, single_variables(factors), states, rng)
        z = critical_value(int(problem.derived(Events).tested.sum()))
        variance = np.minimum(sampler.trial(), sampler.trial()).max()  # among many events, one trial has false alarms
        needed = variance * (sampler.trial_length / 3) * (z / RESOLUTION) ** 2 / chains
        if not blocks or needed <= (asked or default_budget(sampler.work)):
            yield replace(sampler, states=sampler.states[:chains])
    if blocks:
        for blocking in growing_blocks(factors, rng):
            sampler = _Sampler(problem, posterior, blocking, states, rng)
            if sampler.trial().max() < POOR_MIXING:
                break
            states = sampler.states
        yield replace(sampler, states=sampler.states[:chains])
