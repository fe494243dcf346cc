"""The junction tree on a factor graph: marginals, the best joint state, and independent draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.best import Best
from bridge.answers.marginals import Probabilities
from bridge.core.arrays import Floats, Ints
from bridge.engines.builtin.factor_graph import FactorGraph
from bridge.engines.builtin.kernels.factors import unpack
from bridge.engines.builtin.lowering import graph_of
from bridge.engines.builtin.plan import Plan, plan_of
from bridge.engines.builtin.posterior import Posterior
from bridge.engines.builtin.relevance import ancestors, posterior_for
from bridge.engines.builtin.solving import Outcome, Task, flat_states, solve
from bridge.models.spec import Discrete

# Draws are made in batches of at most this many states, to bound the memory beyond the result's own.
BATCH_ENTRIES = 2**24


def plan_for(graph: FactorGraph, posterior: Posterior, **limits: Any) -> Plan:
    return plan_of(graph.names, posterior.factors, posterior.tree, **limits)


def on_discrete(
    problem: Discrete,
    *,
    targets: Sequence[int] | None = None,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> Answer:
    graph = graph_of(problem)
    posterior = posterior_for(graph, targets)
    plan = plan_for(graph, posterior, memory_limit=memory_limit, time_limit=time_limit)
    task = Task(np.arange(len(graph.variables)) if targets is None else np.sort(targets))
    return _answer(graph, posterior, task, solve(plan, task))


def scope_marginals(graph: FactorGraph, **limits: Any) -> tuple[Answer, Floats]:
    """The answer, and P(scope) for each factor, laid out like `graph.posterior.factors.log_tables`."""
    task = Task(np.arange(len(graph.variables)), counts=True)
    outcome = solve(plan_for(graph, graph.posterior, **limits), task)
    return _answer(graph, graph.posterior, task, outcome), outcome.counts


def _answer(graph: FactorGraph, posterior: Posterior, task: Task, outcome: Outcome) -> Answer:
    flat = np.zeros(graph.factors.state_starts[-1])
    everything = len(task.targets) == len(graph.variables)
    states = posterior.kept if everything else posterior.kept[flat_states(posterior.factors.state_starts, task.targets)]
    flat[states] = outcome.marginals[0]
    return Answer(Probabilities(graph.variables, flat), log_z=float(outcome.log_z[0]))


def best_state(problem: Discrete, *, memory_limit: float | None = None, time_limit: float | None = None) -> Best:
    graph = graph_of(problem)
    plan = plan_for(graph, graph.posterior, memory_limit=memory_limit, time_limit=time_limit)
    outcome = solve(plan, Task(maximize=True))
    state = graph.posterior.model_states(outcome.states[0, :, 0])
    return Best(graph.variables.named(state), float(outcome.log_z[0]))


def draw_states(graph: FactorGraph, count: int, rng: np.random.Generator, **limits: Any) -> Ints:
    """[draw, variable] state positions, independent and exact.

    In a directed graph only the ancestors of the evidence need the junction tree; the rest follow their parents.
    """
    posterior = posterior_for(graph, [])
    plan = plan_for(graph, posterior, **limits)
    states = np.empty((count, len(graph.variables)), np.int64, order="F")
    step = max(1, BATCH_ENTRIES // len(graph.variables))
    for first in range(0, count, step):
        task = Task(draws=min(step, count - first), seed=int(rng.integers(2**62)))
        states[first : first + step] = posterior.model_states(solve(plan, task).states[0].T)
    if graph.directed:
        _draw_descendants(graph, states, rng)
    return states


def _draw_descendants(graph: FactorGraph, states: Ints, rng: np.random.Generator) -> None:
    from graphlib import TopologicalSorter

    drawn, tables = ancestors(graph, []), list(unpack(graph.factors))
    for v in TopologicalSorter({scope[-1]: scope[:-1] for scope, _ in tables}).static_order():
        if not drawn[v]:
            scope, table = tables[v]
            bounds = np.exp(table).cumsum(axis=-1).reshape(-1, table.shape[-1])
            rows = np.ravel_multi_index(tuple(states[:, parent] for parent in scope[:-1]), table.shape[:-1] or ())
            levels = rng.random(len(states)) * bounds[rows, -1]
            states[:, v] = sum((bounds[rows, state] <= levels for state in range(table.shape[-1] - 1)), start=0)
