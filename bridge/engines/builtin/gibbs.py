"""Gibbs sampling: a compiled step inside `pm.sample`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from bridge.answers.draws import draw_type
from bridge.answers.events import Events
from bridge.answers.sampled import SampledAnswer
from bridge.answers.stopping import MOST_WORK, Sampler, dispersed_starts, run_chains
from bridge.core.arrays import Ints
from bridge.core.errors import OptionError
from bridge.core.parallel import in_parallel
from bridge.engines.builtin.blocks import Blocking, growing_blocks, single_variables
from bridge.engines.builtin.kernels.factors import Factors
from bridge.engines.builtin.kernels.sweeps import sweep
from bridge.engines.builtin.lowering import graph_of
from bridge.engines.pymc.driver import CHAINS
from bridge.engines.pymc.steps import side_by_side
from bridge.models.spec import Discrete

#: The sweeps of a trial of one size of block. The trials are also the warm-up.
TRIAL = 300

#: Blocks grow while some frequency has a larger variance than this between the halves of the trial's chains.
#: Independent draws give up to about 0.01, and one chain in a mode of its own 0.2.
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
) -> SampledAnswer:
    """Draw each block of variables from its conditional given the others; with `blocks=False`, each variable."""
    graph = graph_of(problem)
    rng, factors, events = np.random.default_rng(seed), graph.posterior.factors, Events(graph)
    states = dispersed_starts(graph, chains, rng)
    for blocking in blockings(factors, blocks, rng):
        work = blocking.sweep_work + len(factors.sizes)
        count = int(np.clip(MOST_WORK / work / 15, 12, TRIAL))
        trial, _ = _advance(blocking, states, count, rng)
        states = trial[:, -1].copy()
        settled = np.ascontiguousarray(trial[:, count // 3 :].transpose(2, 0, 1), dtype=draw_type(graph))
        if events.screen(settled)[2].max() < POOR_MIXING:
            break
    advice = "try an approximation" if blocks else "leave `blocks` on"
    sampler = Sampler("gibbs", side_by_side(factors, states), states, partial(_advance, blocking), work, 0, advice)
    answer = run_chains(graph, sampler, rng, draws, max_draws)
    if blocks and len(blocking.partitions[0]) == 1:
        return replace(answer, notes=(*answer.notes, "One block holds every variable, so the draws are independent."))
    return answer


def blockings(factors: Factors, blocks: bool, rng: np.random.Generator) -> Iterator[Blocking]:
    """What the option `blocks` offers, the cheapest first."""
    if not isinstance(blocks, bool | np.bool_):
        raise OptionError(f"`blocks` must be True or False, not {blocks!r}. The blocks are chosen for you.")
    return growing_blocks(factors, rng) if blocks else iter([single_variables(factors)])


def _advance(blocking: Blocking, states: Ints, count: int, rng: np.random.Generator) -> tuple[Ints, float]:
    jobs = [
        (blocking.buckets, blocking.offsets, state, count, own)
        for state, own in zip(states, rng.spawn(len(states)), strict=True)
    ]
    workers = None if count * blocking.sweep_work > THREADED_WORK else 1
    return np.stack(list(in_parallel(sweep, jobs, workers))), 1.0
