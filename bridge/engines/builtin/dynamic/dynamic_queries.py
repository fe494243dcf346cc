"""Exact inference on a dynamic network: as a chain while its hidden joint state is small, and else unrolled."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.best import Best, best_of
from bridge.answers.marginals import Moments, Probabilities
from bridge.answers.sequence_batches import Results
from bridge.answers.steps import Mixture, Outlook, state_columns
from bridge.core.arrays import Floats, Ints
from bridge.core.errors import ImpossibleEvidence, OptionError
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.names import Name
from bridge.engines.builtin.dynamic.joint_chain import MOST_STATES, ChainForm, StepBeliefs, parent_rows
from bridge.engines.builtin.dynamic.step_by_step import filtered_joints
from bridge.engines.builtin.graph import junction_tree
from bridge.engines.builtin.graph.clash import explain_clash
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.engines.builtin.kernels.forward_backward import drawn_paths, heaviest_paths
from bridge.engines.builtin.sequence.smoothing import checked_steps, possible
from bridge.inputs.timeline import labels_in
from bridge.models.cases import BLANK, frame_of
from bridge.models.dynamic import DynamicNetwork, DynamicProblem, tied_tables
from bridge.models.sequences import readable
from bridge.models.spec import Evidence

if TYPE_CHECKING:
    import pandas as pd

#: Filtering an unrolled network is slow, so it keeps to the chain up to this many joint states.
MOST_FILTERED_STATES = 8 * MOST_STATES


def smooth(problem: DynamicProblem, *, limits: Limits = DEFAULT_LIMITS) -> Answer:
    """The marginal of every variable at every step, given the whole log."""
    chain = _chain_form(problem.spec, problem, limits)
    if chain is None:
        answer = junction_tree.on_discrete(problem, limits=limits)
        return replace(answer, method="exact")
    return replace(_answer(problem, chain.smoothed()), method="exact")


def track(problem: DynamicProblem, *, limits: Limits = DEFAULT_LIMITS) -> Answer:
    """The marginal of every variable at every step, given the log so far."""
    chain = _chain_form(problem.spec, problem, limits, most_states=MOST_FILTERED_STATES)
    return _answer(problem, chain.filtered() if chain else _unrolled(problem, 0, limits, filtered_joints))


def log_z(problem: DynamicProblem, *, limits: Limits = DEFAULT_LIMITS) -> float:
    """The sum over the problem's logs."""
    if chain := _chain_form(problem.spec, problem, limits):
        return float(chain.log_z().sum())
    logs = (problem.between(first, end) for first, end in pairwise(problem.starts.tolist()))
    return sum(_unrolled(log, log.steps, limits).log_z.item() for log in logs)


def forecast(problem: DynamicProblem, steps: int, limits: Limits) -> Outlook:
    longer = _extended(problem, steps, limits)
    chain = _chain_form(longer.spec, longer, limits)
    beliefs = chain.filtered() if chain else _unrolled(longer, problem.steps, limits)
    possible(beliefs.log_z.item())
    families = zip(tied_tables(longer.spec, longer.starts)[1], beliefs.weights, strict=True)
    weights = {family.name: each[-steps:].copy() for family, each in families if not family.at_start}
    mixtures = [Mixture(each.family, weights[each.name], name=each.name) for each in problem.spec.later.measurements]
    return Outlook(beliefs.probabilities[-steps:].copy(), state_columns(problem.spec.numbered), mixtures)


def best_states(problem: DynamicProblem, *, limits: Limits = DEFAULT_LIMITS) -> Best:
    """The joint state of highest weight, of all discrete variables at all steps."""
    chain = _chain_form(problem.spec, problem, limits)
    if chain is None:
        return junction_tree.best_state(problem, limits=limits)
    trellis, shifts = chain.trellis(maximize=True)
    path, log_weights = heaviest_paths(trellis)
    log_weight, cells = possible((log_weights + shifts).item()), chain.cells_on(path)
    for tied in chain.tables:
        if tied.column in chain.state.childless:
            best = tied.table.argmax(axis=-1).take(parent_rows(cells, problem.spec.numbered.sizes, tied))
            known = cells[tied.steps, tied.column]
            cells[tied.steps, tied.column] = np.where(known == BLANK, best, known)
    return best_of(problem, cells.ravel(), log_weight)


def why_impossible(problem: DynamicProblem) -> str:
    chain = ChainForm(problem.spec, problem)
    return chain.why_impossible() if chain.suits(DEFAULT_LIMITS) else explain_clash(graph_of(problem))


def sample_logs(
    model: DynamicNetwork,
    count: int,
    steps: int | None,
    evidence: Evidence,
    rng: np.random.Generator,
    limits: Limits = DEFAULT_LIMITS,
) -> "pd.DataFrame":
    """Whole logs given the evidence, indexed by sequence and step. `steps` may reach beyond the evidence."""
    import pandas as pd

    problem = model.given([{}] if evidence is None else evidence)
    if steps is not None or evidence is None:
        steps = checked_steps(steps, count, limits)
        if steps < problem.steps:
            raise OptionError(f"`steps` is {steps}, but the evidence already has {problem.steps}.")
        problem = _extended(problem, steps - problem.steps, limits)
    try:
        cells = drawn_cells(problem, count, rng, limits)
    except ImpossibleEvidence:
        raise ImpossibleEvidence(why_impossible(problem)) from None
    frame = frame_of(model.numbered, cells.reshape(-1, cells.shape[-1]))
    drawn: dict[Name, list[Floats]] = {}
    for tied in tied_tables(model, problem.starts)[1]:
        rows = parent_rows(cells, model.numbered.sizes, tied)
        values = tied.table.draw(rows, problem.values[tied.steps, tied.column, None], rng)
        drawn.setdefault(tied.name, []).append(values.reshape(rows.shape))
    for name, parts in drawn.items():
        frame[name] = np.concatenate(parts, axis=1).ravel()
    labels = problem.timeline.to_index().to_flat_index()
    index = pd.MultiIndex.from_product([range(count), labels], names=["sequence", "step"])
    return frame[list(model.variables)].set_axis(index)


def one_by_one(solve: Callable[..., Answer | Best], model: DynamicNetwork, given: object, limits: Limits) -> Results:
    """Many logs, each solved for itself. An empty one has no variables, and is marked."""
    panel, problem, starts, faults = readable(model, given)
    needed = 8 * starts[-1] * (model.numbered.starts[-1] + 3 * len(model.names))
    limits.require_memory(needed, f"The results for {starts[-1]:,} steps", "Work on fewer logs at a time.")
    results: list[Answer | Best | None] = [None] * len(panel)
    log_z = np.full(len(panel), -np.inf)
    for case, (first, end) in enumerate(pairwise(starts.tolist())):
        if first == end:
            faults.setdefault(case, "This log has no steps.")
            continue
        with suppress(ImpossibleEvidence):
            log = replace(problem.between(first, end), labels=labels_in(panel, case))
            results[case] = result = solve(log, limits=limits)
            log_z[case] = result.log_weight if isinstance(result, Best) else result.log_z
    return Results(panel, starts, faults, log_z, model, why_impossible, results)


class Counts(NamedTuple):
    """`log_z` has an entry for each log. `start` and `tables` are keyed as those of the spec.

    A discrete variable has the expected counts of its table's entries. A measurement has P(joint state of its
    parents) [steps, states], which is zero at the steps that use its other family.
    """

    log_z: Floats
    start: dict[Name, Floats]
    tables: dict[Name, Floats]


def expected_counts(spec: DynamicNetwork, problem: DynamicProblem, limits: Limits = DEFAULT_LIMITS) -> Counts:
    """The E step of EM on the problem's logs, under any spec with the same variables and arrows."""
    chain = _chain_form(spec, problem, limits)
    if chain is None:
        logs = (replace(problem.between(first, end), spec=spec) for first, end in pairwise(problem.starts.tolist()))
        beliefs = _joined([_unrolled(log, 0, limits) for log in logs])
    else:
        beliefs = chain.counted()
    tables, families = tied_tables(spec, problem.starts)
    counts = Counts(beliefs.log_z, {}, {})
    for tied, table in zip(tables, beliefs.counts, strict=True):
        (counts.start if tied.at_start else counts.tables)[tied.name] = table
    for family, weights in zip(families, beliefs.weights, strict=True):
        padded = np.zeros((problem.steps, weights.shape[1]))
        padded[family.steps] = weights
        (counts.start if family.at_start else counts.tables)[family.name] = padded
    return counts


def _chain_form(
    spec: DynamicNetwork,
    problem: DynamicProblem,
    limits: Limits,
    draws: int = 0,
    most_states: int = MOST_STATES,
) -> ChainForm | None:
    """The chain, once it is known to keep within the limits; or None where the network must be unrolled."""
    chain = ChainForm(spec, problem)
    if not chain.suits(limits, most_states):
        return None
    chain.require_room(limits, draws)
    return chain


def _extended(problem: DynamicProblem, steps: int, limits: Limits) -> DynamicProblem:
    needed = 16.0 * (problem.steps + steps) * len(problem.spec.names)
    limits.require_memory(needed, f"{problem.steps + steps:,} steps", "Ask for fewer.")
    return problem.extended(steps)


def _answer(problem: DynamicProblem, beliefs: StepBeliefs) -> Answer:
    """A measurement that was seen has its value as mean, and sd 0."""
    log_z, measured = possible(beliefs.log_z.item()), None
    if problem.values.size:
        means, sds = problem.values.copy(), np.zeros(problem.values.shape)
        for tied, weights in zip(tied_tables(problem.spec, problem.starts)[1], beliefs.weights, strict=True):
            blank = np.flatnonzero(np.isnan(problem.values[tied.steps, tied.column]))
            steps = np.arange(problem.steps)[tied.steps][blank]
            mean, sd = tied.table.mixture_moments(weights[blank])
            means[steps, tied.column], sds[steps, tied.column] = mean[:, 0], sd[:, 0]
        names = problem.names.only(range(problem.cells.size, len(problem.names)))
        measured = Moments(names, means.ravel(), sds.ravel())
    return Answer(Probabilities(problem.variables, beliefs.probabilities.ravel(), measured=measured), log_z)


def drawn_cells(problem: DynamicProblem, count: int, rng: np.random.Generator, limits: Limits) -> Ints:
    """[count, steps, V] positions of states."""
    chain = _chain_form(problem.spec, problem, limits, draws=count)
    if chain is None:
        states = junction_tree.draw_states(graph_of(problem, limits), count, rng, limits)
        return states.reshape(count, *problem.cells.shape)
    paths = drawn_paths(chain.trellis()[0], count, rng)
    if paths is None:
        raise ImpossibleEvidence
    cells = chain.cells_on(paths)
    for tied in chain.tables:
        if tied.column in chain.state.childless:
            bounds = tied.table.reshape(-1, tied.table.shape[-1]).cumsum(axis=1).T
            rows, known = parent_rows(cells, problem.spec.numbered.sizes, tied), cells[:, tied.steps, tied.column]
            levels = rng.random(rows.shape) * bounds[-1].take(rows)
            drawn = sum(bound.take(rows) <= levels for bound in bounds[:-1])
            cells[:, tied.steps, tied.column] = np.where(known == BLANK, drawn, known)
    return cells


def _smoothed_joints(
    problem: DynamicProblem, asked: Sequence[tuple[int, Sequence[int]]], limits: Limits
) -> tuple[list[Floats], float]:
    scopes = [[t * problem.cells.shape[1] + u for u in scope] for t, scope in asked]
    return junction_tree.joint_tables(graph_of(problem, limits), scopes, limits)


def _unrolled(
    problem: DynamicProblem, first: int, limits: Limits, joints_of: Callable[..., Any] = _smoothed_joints
) -> StepBeliefs:
    """The beliefs about the steps from `first` on, by the junction tree. An impossible log has zeros."""
    variables = problem.spec.numbered
    tables, families = tied_tables(problem.spec, problem.starts)
    scopes = [(*tied.parents, tied.column) for tied in tables] + [tied.parents for tied in families]
    shared_by = [tied.steps for tied in tables] + [tied.steps for tied in families]
    steps = [[t for t in np.arange(problem.steps)[each].tolist() if t >= first] for each in shared_by]
    asked = [(t, scope) for scope, own in zip(scopes, steps, strict=True) if scope for t in own]
    try:
        joints, log_z = joints_of(problem, asked, limits)
    except ImpossibleEvidence:
        joints, log_z = [np.zeros(variables.sizes[list(scope)]) for _, scope in asked], -math.inf
    unread = iter(joints)
    stacks = [
        np.reshape([next(unread) if scope else 1.0 for _ in own], (len(own), variables.sizes[list(scope)].prod()))
        for scope, own in zip(scopes, steps, strict=True)
    ]
    probabilities, counts = np.zeros((problem.steps, variables.starts[-1])), []
    for tied, own, stack in zip(tables, steps, stacks, strict=False):
        size = tied.table.shape[-1]
        by_row = stack.reshape(len(own), tied.table.size // size, size)
        probabilities[own, variables.span(tied.column)] = by_row.sum(axis=1)
        counts.append(by_row.sum(axis=0).reshape(tied.table.shape))
    return StepBeliefs(np.array([log_z]), stacks[len(tables) :], probabilities[first:].copy(), counts)


def _joined(parts: list[StepBeliefs]) -> StepBeliefs:
    """Beliefs about steps that follow each other, as one."""
    log_z, weights, probabilities, counts = zip(*parts, strict=True)
    return StepBeliefs(
        np.concatenate(log_z),
        [np.concatenate(each) for each in zip(*weights, strict=True)],
        np.concatenate(probabilities),
        [np.sum(each, axis=0) for each in zip(*counts, strict=True)],
    )
