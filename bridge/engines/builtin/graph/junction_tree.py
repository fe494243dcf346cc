"""The junction tree on a factor graph: marginals, joint tables, the best joint states, and independent draws."""

import math
from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.best import Best, best_of
from bridge.answers.impacts import Impacts
from bridge.answers.marginals import Probabilities
from bridge.answers.measurements import with_measurements
from bridge.core.arrays import Floats, Ints
from bridge.core.errors import ImpossibleEvidence
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.progress import progress
from bridge.engines.builtin.graph.factor_graph import FactorGraph, Posterior, ancestors
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.engines.builtin.graph.plan import Plan, best_tree, plan_of
from bridge.engines.builtin.graph.solving import Outcome, Task, flat_states, solve, solve_cases
from bridge.engines.builtin.kernels.factors import unpack
from bridge.models.spec import Discrete

# Draws are made in batches of at most this many states, to bound the memory beyond the result's own.
BATCH_ENTRIES = 2**24

# The bytes that each variable of each of the best states takes, once it has its name.
BYTES_PER_BEST = 100

# Roughly the time for each variable that conditioning and planning take.
PLANNING_SECONDS = 2e-6


def plan_for(graph: FactorGraph, posterior: Posterior, limits: Limits = DEFAULT_LIMITS) -> Plan:
    return plan_of(graph.names, posterior.factors, posterior.tree, limits=limits)


def on_discrete(
    problem: Discrete,
    *,
    targets: Sequence[int] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Answer:
    """The exact marginals of the targets, and log Z."""
    graph = graph_of(problem, limits)
    # An unobserved measurement needs the joint of its parents.
    scopes = list({each.parents: None for each in problem.measurements if len(each.parents) > 1 and not each.observed})
    if targets is not None:
        scopes = list(filter(set(targets).issuperset, scopes))
    posterior = graph.posterior_for(targets).joining(scopes)
    task = Task(np.arange(len(graph.variables)) if targets is None else np.sort(targets), counts=bool(scopes))
    outcome = solve(plan_for(graph, posterior, limits), task)
    marginals = _marginals(graph, posterior, task, outcome)
    if problem.measurements:
        joints = dict(zip(scopes, _joints(graph, posterior, scopes, outcome), strict=True))
        marginals = with_measurements(marginals, problem, lambda parents: joints[tuple(parents)], targets)
    return Answer(marginals, log_z=float(outcome.log_z[0]))


def joint_tables(
    graph: FactorGraph,
    scopes: Sequence[Sequence[int]],
    limits: Limits = DEFAULT_LIMITS,
) -> tuple[list[Floats], float]:
    """The posterior of each scope, with an axis for each of its variables, and log Z."""
    posterior = graph.posterior_for(v for scope in scopes for v in scope).joining(scopes)
    outcome = solve(plan_for(graph, posterior, limits), Task(counts=True))
    return list(_joints(graph, posterior, scopes, outcome)), float(outcome.log_z[0])


def scope_joints(
    problem: Discrete,
    scopes: Sequence[Sequence[int]],
    *,
    limits: Limits = DEFAULT_LIMITS,
) -> list[Floats]:
    """The posterior of each scope of a problem, with an axis for each of its variables."""
    return joint_tables(graph_of(problem, limits), scopes, limits)[0]


def _marginals(graph: FactorGraph, posterior: Posterior, task: Task, outcome: Outcome) -> Probabilities:
    flat = np.zeros(graph.factors.state_starts[-1])
    everything = len(task.targets) == len(graph.variables)
    states = posterior.kept if everything else posterior.kept[flat_states(posterior.factors.state_starts, task.targets)]
    flat[states] = outcome.marginals[0]
    return Probabilities(graph.variables, flat)


def _joints(
    graph: FactorGraph, posterior: Posterior, scopes: Sequence[Sequence[int]], outcome: Outcome
) -> Iterator[Floats]:
    """The beliefs of the factors that `Posterior.joining` added, over the model's states."""
    starts = posterior.factors.table_starts[-len(scopes) - 1 :]
    for scope, start, end in zip(scopes, starts[:-1], starts[1:], strict=True):
        table, belief = np.zeros(graph.variables.sizes[list(scope)]), outcome.counts[start:end]
        table.flat[posterior.model_entries(scope)] = belief / belief.sum()
        yield table


def joints_with(
    graph: FactorGraph,
    target: int,
    scopes: Sequence[Sequence[int]],
    limits: Limits = DEFAULT_LIMITS,
) -> tuple[Floats, list[Floats]]:
    """The joint of the target with every variable, [its state, flat state], and with each scope, [its state, entry].

    One plan is run once for each state of the target.
    """
    linked = [scope for scope in scopes if scope]
    posterior, count = graph.posterior.joining(linked), len(graph.variables)
    factors, states = posterior.factors, posterior.model_entries([target])
    rows = np.full((len(states), count), -1)
    rows[:, target] = np.arange(len(states))
    tree = best_tree(factors, np.where(rows[0] < 0, factors.sizes, 1), len(rows))
    plan = plan_of(graph.names, factors, tree, runs=len(rows), limits=limits)
    starts = factors.table_starts[-len(linked) - 1 :]
    ones = np.zeros((len(rows), starts[-1] - starts[0]))
    outcome = solve_cases(plan, Task(np.arange(count), counts=bool(linked)), rows, np.ones(len(rows)), ones)
    if outcome.log_z.max() == -np.inf:
        raise ImpossibleEvidence
    weights = np.zeros((graph.variables.sizes[target], len(rows)))
    weights[states, rows[:, target]] = np.exp(outcome.log_z - outcome.log_z.max())
    weights /= weights.sum()
    beliefs, tables = iter(np.split(weights @ outcome.beliefs, starts[1:] - starts[0], axis=1)), []
    for scope in scopes:
        tables.append(np.zeros((len(weights), graph.variables.sizes[list(scope)].prod())))
        tables[-1][:, posterior.model_entries(scope)] = next(beliefs) if scope else weights.sum(axis=1)[:, None]
    return posterior.expand(weights @ outcome.marginals), tables


def impacts(problem: Discrete, target: int, limits: Limits) -> Impacts:
    """The model is solved once for each finding."""
    graph = graph_of(problem, limits)
    observations, task = graph.observations, Task(np.array([target]))

    def marginal(observed: FactorGraph) -> tuple[Floats, Plan]:
        posterior = observed.posterior_for([target])
        plan = plan_for(observed, posterior, limits)
        return _marginals(graph, posterior, task, solve(plan, task)).probabilities[graph.variables.span(target)], plan

    with_all, plan = marginal(graph)
    seconds = len(observations) * (plan.seconds + PLANNING_SECONDS * len(graph.variables))
    what = f"Leaving out each of {len(observations):,} findings needs"
    limits.require_time(seconds, what, "Give fewer findings, or raise time_limit.")
    without = np.zeros((len(observations), len(with_all)))
    with progress("impact", len(observations)) as advance:
        for left_out in range(len(observations)):
            without[left_out], _ = marginal(graph.observing(observations[:left_out] + observations[left_out + 1 :]))
            advance(1)
    names = [*(graph.names[each.variable] for each in graph.findings), *(each.name for each in graph.likelihoods)]
    return Impacts(names, with_all, without)


def best_state(problem: Discrete, *, limits: Limits = DEFAULT_LIMITS) -> Best:
    return explanations(problem, 1, limits=limits)[0]


def explanations(
    problem: Discrete,
    count: int,
    *,
    targets: Sequence[int] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> list[Best]:
    """The `count` joint states of highest positive weight, best first.

    With `targets` these are states of the targets alone, and all other variables are summed out first.
    """
    graph = graph_of(problem, limits)
    problem.discrete_only(targets or (), "The search for best states")
    posterior, last = graph.posterior_for(targets), None
    factors, asked = posterior.factors, slice(None) if targets is None else list(targets)
    if targets is not None:
        last = np.zeros(len(factors.sizes), dtype=np.bool_)
        last[asked] = True
    if count > 1:
        sizes = factors.sizes[asked]
        count = min(count, math.prod(sizes[sizes > 1][: count.bit_length()].tolist()))
        needed = BYTES_PER_BEST * count * len(factors.sizes)
        limits.require_memory(needed, f"{count:,} explanations", "Ask for fewer.")
    tree = posterior.tree if last is None else best_tree(factors, factors.sizes, last=last)
    plan = plan_of(graph.names, factors, tree, last=last, limits=limits)
    outcome = solve(plan, Task(best=count))
    log_weights = outcome.log_weights[0]
    ranked = np.argsort(-log_weights, kind="stable")[: np.count_nonzero(log_weights > -np.inf)]
    found = zip(
        posterior.model_states(outcome.states[0].T[ranked])[:, asked], log_weights[ranked].tolist(), strict=True
    )
    return [best_of(problem, states, log_weight, targets) for states, log_weight in found]


def draw_states(
    graph: FactorGraph,
    count: int,
    rng: np.random.Generator,
    limits: Limits = DEFAULT_LIMITS,
) -> Ints:
    """[draw, variable] state positions, independent and exact.

    In a directed graph only the ancestors of the evidence need the junction tree; the rest follow their parents.
    """
    entries = count * len(graph.variables)
    limits.require_memory(16.0 * entries + 24 * min(entries, BATCH_ENTRIES), f"{count:,} draws", "Ask for fewer.")
    posterior = graph.posterior_for([])
    plan = plan_for(graph, posterior, limits)
    states = np.empty((count, len(graph.variables)), np.int64, order="F")
    step = max(1, BATCH_ENTRIES // len(graph.variables))
    for first in range(0, count, step):
        task = Task(draws=min(step, count - first), seed=int(rng.integers(2**62)))
        states[first : first + step] = posterior.model_states(solve(plan, task).states[0].T)
    if graph.directed:
        _draw_descendants(graph, states, rng)
    return states


def _draw_descendants(graph: FactorGraph, states: Ints, rng: np.random.Generator) -> None:
    drawn, tables = ancestors(graph, []), list(unpack(graph.factors))
    for v in TopologicalSorter({scope[-1]: scope[:-1] for scope, _ in tables}).static_order():
        if not drawn[v]:
            scope, table = tables[v]
            bounds = np.exp(table).cumsum(axis=-1).reshape(-1, table.shape[-1])
            rows = np.ravel_multi_index(tuple(states[:, parent] for parent in scope[:-1]), table.shape[:-1] or ())
            levels = rng.random(len(states)) * bounds[rows, -1]
            states[:, v] = sum((bounds[rows, state] <= levels for state in range(table.shape[-1] - 1)), start=0)
