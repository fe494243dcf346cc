"""Single-component Metropolis-Hastings on PyMC's own log density, which makes it a check on the compiled step."""

from collections.abc import Callable
from functools import partial
from itertools import count as integers
from typing import NamedTuple

import numpy as np

from bridge.answers.sampled import SampledAnswer
from bridge.answers.stopping import Sampler, dispersed_starts, run_chains
from bridge.core.arrays import Floats, Ints, starts_of
from bridge.engines.builtin.kernels.factors import Factors
from bridge.engines.builtin.kernels.support import incidence
from bridge.engines.builtin.kernels.terms import neighbours_of
from bridge.engines.builtin.lowering import graph_of
from bridge.engines.pymc.steps import MANY_CHAINS, density_work, log_terms, side_by_side
from bridge.models.spec import Discrete

#: The chance that a variable sits a sweep out. Without it, fair coins would all flip in lockstep.
REST = 0.2

WARM_UP = 300


class _Colour(NamedTuple):
    """Variables that share no factor, and their terms: those of the i-th start at `starts[i]`, and `owners` is i."""

    variables: Ints
    terms: Ints
    starts: Ints
    owners: Ints


def on_discrete(
    problem: Discrete,
    *,
    seed: int | None = None,
    chains: int = MANY_CHAINS,
    draws: int | None = None,
    max_draws: int | None = None,
) -> SampledAnswer:
    """Offer each variable in turn one of its other states, and accept with probability min(1, p(x') / p(x))."""
    graph = graph_of(problem)
    rng, factors = np.random.default_rng(seed), graph.posterior.factors
    starts = dispersed_starts(graph, chains, rng)
    model, colours = side_by_side(factors, starts), _with_terms(factors, colouring(factors))
    advance = partial(_advance, log_terms(model), factors.sizes, colours)
    work = max(len(colours), 1) * density_work(factors)
    advice = 'use method="gibbs", which moves variables together'
    sampler = Sampler("single-site", model, starts, advance, work, WARM_UP, advice)
    return run_chains(graph, sampler, rng, draws, max_draws)


def colouring(factors: Factors) -> list[list[int]]:
    """The free variables in the order of their turns, in groups that share no factor.

    The moves within a group do not affect each other, so one evaluation of the density decides them all.
    """
    colour_of: dict[int, int] = {}
    groups: dict[int, list[int]] = {}
    for v, others in enumerate(neighbours_of(factors)):
        if factors.sizes[v] > 1:
            taken = {colour_of.get(u) for u in others}
            colour_of[v] = next(colour for colour in integers() if colour not in taken)
            groups.setdefault(colour_of[v], []).append(v)
    return list(groups.values())


def _with_terms(factors: Factors, groups: list[list[int]]) -> list[_Colour]:
    starts, holders = incidence(factors)
    colours = []
    for group in groups:
        terms = [np.append(len(factors.sizes) + holders[starts[v] : starts[v + 1]], v) for v in group]
        lengths = [len(own) for own in terms]
        owners = np.repeat(np.arange(len(group)), lengths)
        colours.append(_Colour(np.array(group), np.concatenate(terms), starts_of(lengths)[:-1], owners))
    return colours


def _advance(
    density: Callable[[Ints], Floats],
    sizes: Ints,
    colours: list[_Colour],
    states: Ints,
    count: int,
    rng: np.random.Generator,
) -> tuple[Ints, float]:
    shape = (count, *states.shape)
    shifts = rng.integers(1, np.maximum(sizes, 2), shape) * (rng.random(shape) >= REST) * (sizes > 1)
    log_uniforms, visited = -rng.exponential(size=shape), np.empty(shape, dtype=np.int64)
    previous, current = states, density(states).copy()
    for t in range(count):
        offered = (states + shifts[t]) % sizes
        for variables, terms, starts, owners in colours:
            proposal = states.copy()
            proposal[:, variables] = offered.take(variables, 1)
            old, new = current.take(terms, 1), density(proposal).take(terms, 1)
            accept = log_uniforms[t].take(variables, 1) < np.add.reduceat(new - old, starts, axis=1)
            current[:, terms] = np.where(accept.take(owners, 1), new, old)
            proposal[:, variables] = np.where(accept, offered.take(variables, 1), states.take(variables, 1))
            states = proposal
        visited[t] = states
    accepted = np.count_nonzero(np.diff(visited, axis=0, prepend=previous[None]))
    return visited.transpose(1, 0, 2), accepted / np.count_nonzero(shifts) if shifts.any() else 1.0
