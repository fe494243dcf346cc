"""Filtering a dynamic network that is too wide for one chain, by a junction tree over two steps at a time.

What is handed from step to step is the joint belief about the variables that have children in the next step. Variables
that nothing hidden ever links stay independent, so each such group has a table of its own.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bridge.core.arrays import Floats, concatenated, log_of
from bridge.core.errors import ImpossibleEvidence, NotApplicable
from bridge.core.limits import Limits
from bridge.engines.builtin.graph import junction_tree
from bridge.engines.builtin.graph.factor_graph import FactorGraph
from bridge.engines.builtin.graph.lowering import BYTES_PER_ENTRY, graph_of
from bridge.engines.builtin.kernels.factors import pack
from bridge.models.cases import BLANK
from bridge.models.dynamic import DynamicProblem

#: The time that it takes to lower one variable of a step and to plan for it.
SECONDS_PER_VARIABLE = 1e-4


def filtered_joints(
    problem: DynamicProblem, asked: Sequence[tuple[int, Sequence[int]]], limits: Limits
) -> tuple[list[Floats], float]:
    """For each (step, scope numbered as in a `Slice`): P(scope | the log up to that step). And log Z."""
    sizes, groups = problem.spec.numbered.sizes.tolist(), _groups(problem)
    widest = max(math.prod(sizes[v] for v in group) for group in groups)
    what, advice = "The beliefs that filtering hands on", "The last step of `infer` is the filtered one."
    limits.require_memory(BYTES_PER_ENTRY * float(min(widest, 2**999)), what, advice)
    by_step, joints, beliefs, log_z = defaultdict(list), dict[int, Floats](), list[Floats](), 0.0
    for n, (step, _) in enumerate(asked):
        by_step[step].append(n)
    expected = junction_tree.joint_tables(graph_of(problem, limits), [], limits)[1]
    for step in range(problem.steps):
        graph = _two_steps(problem, step, groups, beliefs, limits) if step else graph_of(problem.between(0, 1), limits)
        scopes = [
            [u + len(sizes) * bool(step) for u in each] for each in (*groups, *(asked[n][1] for n in by_step[step]))
        ]
        if step == 1:
            plan = junction_tree.plan_for(graph, graph.posterior.joining(scopes), limits)
            seconds = (plan.seconds + SECONDS_PER_VARIABLE * len(sizes)) * problem.steps
            limits.require_time(seconds, f"Filtering so wide a network over {problem.steps:,} steps needs", advice)
        try:
            tables, gained = junction_tree.joint_tables(graph, scopes, limits)
        except ImpossibleEvidence:
            log_z = -math.inf
            break
        beliefs, log_z = tables[: len(groups)], log_z + gained
        joints.update(zip(by_step[step], tables[len(groups) :], strict=True))
    # Beliefs are handed on as plain numbers, so one below 1e-308 is lost even if later steps would have revived it.
    if not math.isclose(log_z, expected, rel_tol=1e-9, abs_tol=1e-6):
        raise NotApplicable(f"Some states of this log are too improbable for filtering so wide a network. {advice}")
    return [joints[n] for n in range(len(asked))], log_z


def _groups(problem: DynamicProblem) -> list[list[int]]:
    """Every discrete variable, each in one group. One that the next step does not read is alone."""
    from scipy.cluster.hierarchy import DisjointSet

    count, later = problem.cells.shape[1], problem.spec.later
    scopes = [*later.scopes, *(each.parents for each in later.measurements)]
    hidden, read = (problem.cells == BLANK).any(axis=0), {u + count for scope in scopes for u in scope if u < 0}
    linked = DisjointSet(range(count))
    for scope in scopes:
        members = [u % count for u in scope if hidden[u]]
        for v in members:
            linked.merge(members[0], v)
    together = [sorted(group & read) for group in linked.subsets() if group & read]
    return together + [[v] for v in range(count) if v not in read]


def _two_steps(
    problem: DynamicProblem, step: int, groups: list[list[int]], beliefs: list[Floats], limits: Limits
) -> FactorGraph:
    """The beliefs about the step before, and the tables and evidence of this one."""
    pair, later, count = problem.between(step - 1, step + 1), problem.spec.later, problem.cells.shape[1]
    cells, values = pair.cells.copy(), pair.values.copy()
    cells[0], values[0] = BLANK, np.nan
    graph = graph_of(replace(pair, cells=cells, values=values), limits)
    scopes = [*groups, *([u + count for u in scope] for scope in later.scopes)]
    factors = pack(graph.factors.sizes, scopes, log_of(concatenated([*beliefs, *later.potentials])))
    return replace(graph, factors=factors, directed=False)
