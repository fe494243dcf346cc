"""Metropolis-Hastings on the whole state, with the user's proposal."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from bridge.answers.draws import posterior_positions
from bridge.answers.sampled import SampledAnswer
from bridge.answers.stopping import Sampler, States, dispersed_starts, run_chains
from bridge.core.arrays import Floats, Ints
from bridge.core.errors import OptionError, UnknownName
from bridge.core.names import Name
from bridge.core.options import takes
from bridge.engines.builtin.factor_graph import FactorGraph
from bridge.engines.builtin.lowering import graph_of
from bridge.engines.pymc.steps import MANY_CHAINS, density_work, log_terms, side_by_side
from bridge.models.spec import Discrete

#: From {variable: state} to the new state, and log q(new to old) - log q(old to new).
Proposal = Callable[[dict[Name, Name], np.random.Generator], tuple[Mapping[Name, Name], float]]

#: The same for all chains at once, on the posterior's state positions: [chain, variable] and [chain].
Offer = Callable[[States, np.random.Generator], tuple[States, Floats]]

WARM_UP = 1000


def on_discrete(
    problem: Discrete,
    *,
    seed: int | None = None,
    chains: int = MANY_CHAINS,
    draws: int | None = None,
    max_draws: int | None = None,
    proposal: Proposal | None = None,
) -> SampledAnswer:
    """Accept x' with probability min(1, p(x') q(x' to x) / (p(x) q(x to x'))), on PyMC's log density.

    Variables that the proposal leaves out keep their states. The default redraws about two variables uniformly.
    """
    graph = graph_of(problem)
    rng, factors = np.random.default_rng(seed), graph.posterior.factors
    offer = partial(_redraw, factors.sizes, redraw_chance(graph)) if proposal is None else _by_name(graph, proposal)
    starts = dispersed_starts(graph, chains, rng)
    model = side_by_side(factors, starts)
    advance = partial(accept_or_reject, log_terms(model), offer)
    work = density_work(factors) + 2000 * len(factors.sizes)
    advice = "change the proposal"
    return run_chains(
        graph, Sampler("metropolis", model, starts, advance, work, WARM_UP, advice), rng, draws, max_draws
    )


def redraw_chance(graph: FactorGraph) -> float:
    """The chance that the default proposal redraws any one variable."""
    return 2 / max(len(graph.posterior.free), 2)


def _redraw(sizes: Ints, chance: float, states: States, rng: np.random.Generator) -> tuple[States, Floats]:
    chosen, fresh = rng.random((2, *states.shape))
    return np.where(chosen < chance, (fresh * sizes).astype(np.int64), states), np.zeros(len(states))


def _by_name(graph: FactorGraph, proposal: Proposal) -> Offer:
    """The user's proposal, which deals in names. A state that the evidence rules out gets a log ratio of -inf."""
    if not takes(proposal, "state", "rng"):
        raise OptionError(f"`proposal` must be a function of (state, rng), not {proposal!r}.")
    variables, positions = graph.variables, posterior_positions(graph)

    def offer(states: States, rng: np.random.Generator) -> tuple[States, Floats]:
        offered, log_ratios = states.copy(), np.empty(len(states))
        for chain, state in enumerate(graph.posterior.model_states(states)):
            old = variables.named(state)
            new, log_ratios[chain] = checked_proposal(proposal(dict(old), rng))
            for name in [name for name in new if name not in old or new[name] is not old[name]]:
                try:
                    v = variables.names.position(name)
                    offered[chain, v] = positions[variables.starts[v] + variables.state_position(v, new[name])]
                except UnknownName as error:
                    raise OptionError(f"The proposal returned a state that the model lacks. {error}") from None
        return np.maximum(offered, 0), np.where((offered < 0).any(axis=1), -np.inf, log_ratios)

    return offer


def checked_proposal(result: Any) -> tuple[Mapping[Name, Name], float]:
    if isinstance(result, tuple | list) and len(result) == 2:
        state, log_ratio = result
        if isinstance(state, Mapping) and isinstance(log_ratio, Real) and float(log_ratio) < math.inf:
            return state, float(log_ratio)
    raise OptionError(
        "A proposal must return the new {variable: state} and log q(new to old) - log q(old to new), which is 0 if "
        f"it is symmetric, and never NaN or +inf. This one returned {result!r:.200}."
    )


def accept_or_reject(
    density: Callable[[States], Floats], offer: Offer, states: States, count: int, rng: np.random.Generator
) -> tuple[States, float]:
    """`count` steps of every chain, [chain, count, variable], and the share that were accepted."""
    log_uniforms = -rng.exponential(size=(count, len(states)))
    accepted, visited = np.empty(log_uniforms.shape, dtype=np.bool_), np.empty((count, *states.shape), states.dtype)
    current = density(states).sum(axis=1)
    for t in range(count):
        offered, log_ratios = offer(states, rng)
        new = density(offered).sum(axis=1)
        accepted[t] = log_uniforms[t] < new - current + log_ratios
        current = np.where(accepted[t], new, current)
        visited[t] = states = np.where(accepted[t, :, None], offered, states)
    return visited.transpose(1, 0, 2), float(accepted.mean())
