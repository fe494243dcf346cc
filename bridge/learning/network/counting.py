"""Fitting a Bayesian network's tables: by counting, and by EM where cases have blanks or variables are hidden."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.core.arrays import Floats, Ints, concatenated, log_of
from bridge.core.errors import EvidenceError, ImpossibleEvidence, OptionError
from bridge.core.names import listing
from bridge.engines.builtin.case_batches import plan_for_cases, why_case_is_impossible
from bridge.engines.builtin.kernels.factors import unpack
from bridge.engines.builtin.lowering import graph_of
from bridge.engines.builtin.solving import Task, solve_cases
from bridge.learning.em import Outcome, Problem, run_em
from bridge.learning.fitted import Fitted
from bridge.learning.tables import Table
from bridge.models.bayesian import BayesianNetwork, describe_row
from bridge.models.cases import BLANK, as_frame, state_positions
from bridge.models.labelled import aligned

#: A row of a table counts as unseen when fewer cases than this are expected to show its parents' states.
UNSEEN = 0.5
MOST_NAMED = 5


def fit_network(
    template: BayesianNetwork,
    data: Any,
    *,
    seed: int | None = None,
    restarts: int | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    fixed: Any = (),
    priors: Any = 0.0,
) -> Fitted:
    """`fixed` lists variables whose tables stay. `priors` is a pseudo-count, or {variable: pseudo-count or table}.

    By default there are restarts only if some variable is blank in most cases.
    """
    problem = _Tables(template, data, fixed, priors)
    if restarts is None and (problem.positions != BLANK).mean(axis=0).min() >= 0.5:
        restarts = 0
    start = problem.start
    return run_em(problem, start, seed=seed, restarts=restarts, max_iterations=max_iterations, tolerance=tolerance)


class _Tables(Problem[list[Floats], Floats]):
    """A model is a table for each variable. The counts are flat, laid out like the factors' tables."""

    def __init__(self, template: BayesianNetwork, data: Any, fixed: Any, priors: Any) -> None:
        frame, graph = as_frame(data), graph_of(template.given())
        self.template, self.labels, self.positions = template, frame.index, state_positions(graph.variables, frame)
        self.start = list(template.tables.values())
        self.scopes = [scope for scope, _ in unpack(graph.factors)]
        self.learners = _learners(template, fixed, priors)
        self.parameters = sum(learner.parameters for learner in self.learners)
        blanks = self.positions == BLANK
        self.observations = int(np.count_nonzero(~blanks.all(axis=1)))
        if not self.observations:
            raise EvidenceError("Every cell of the data is blank, so there is nothing to learn from.")
        self.counted = self._count(self.positions[~blanks.any(axis=1)])
        self.rows, self.repeats = _distinct(self.positions[blanks.any(axis=1) & ~blanks.all(axis=1)])
        self.plan = plan_for_cases(graph, graph.factors, self.rows) if len(self.rows) else None

    def _count(self, complete: Ints) -> Floats:
        columns = np.ascontiguousarray(complete.T)
        counts: list[Any] = [
            np.bincount(np.ravel_multi_index(tuple(columns[list(scope)]), table.shape), minlength=table.size)
            for scope, table in zip(self.scopes, self.start, strict=True)
        ]
        return concatenated(counts)

    def _by_table(self, counts: Floats) -> list[Floats]:
        return [table for _, table in unpack(graph_of(self.template.given()).factors._replace(log_tables=counts))]

    def expect(self, model: list[Floats]) -> tuple[float, Floats]:
        logs, counts = log_of(concatenated(model)), self.counted
        log_likelihood = counts[counts > 0] @ logs[counts > 0]
        if self.plan is not None:
            plan = replace(self.plan, factors=self.plan.factors._replace(log_tables=logs))
            outcome = solve_cases(plan, Task(counts=True), self.rows, self.repeats)
            log_likelihood, counts = log_likelihood + self.repeats @ outcome.log_z, counts + outcome.counts
        if log_likelihood == -np.inf:
            raise ImpossibleEvidence(self._first_impossible_case())
        return float(log_likelihood), counts

    def _first_impossible_case(self) -> str:
        graph = graph_of(self.template.given())
        plan = plan_for_cases(graph, graph.factors, self.positions)
        case = int(np.argmin(solve_cases(plan, Task(), self.positions, np.ones(len(self.positions))).log_z))
        return (
            f"Row {self.labels[case]}: {why_case_is_impossible(graph, self.positions[case])} "
            "Zeros of the template stay zero; make them positive if the data is right."
        )

    def maximize(self, model: list[Floats], counts: Floats) -> list[Floats]:
        return list(map(Table.estimate, self.learners, self._by_table(counts), self.start))

    def random_start(self, rng: np.random.Generator) -> list[Floats]:
        return [learner.random(table, rng) for learner, table in zip(self.learners, self.start, strict=True)]

    def log_prior(self, model: list[Floats]) -> float:
        return sum(map(Table.log_prior, self.learners, model))

    def outcome(self, model: list[Floats], counts: Floats) -> Outcome:
        variables, notes = graph_of(self.template.given()).variables, []
        hidden = [variables.names[v] for v in np.flatnonzero((self.positions == BLANK).all(axis=0))]
        if hidden:
            notes.append(f"The data never shows {listing(hidden)}: the states of a hidden variable may be relabelled.")
        unseen = [
            (scope, row)
            for scope, learner, table in zip(self.scopes, self.learners, self._by_table(counts), strict=True)
            for row in np.flatnonzero((learner.free.sum(axis=-1) > 1) & (table.sum(axis=-1) < UNSEEN)).tolist()
        ]
        if unseen:
            named = "; ".join(describe_row(variables, *place) for place in unseen[:MOST_NAMED])
            more = f"; and {len(unseen) - MOST_NAMED:,} more" if len(unseen) > MOST_NAMED else ""
            notes.append(
                f"The data never shows the parents' states of {len(unseen):,} row(s), which therefore rest on the "
                f"template or the priors: {named}{more}."
            )
        return Outcome(replace(self.template, tables=dict(zip(variables.names, model, strict=True))), tuple(notes))


def _distinct(rows: Ints) -> tuple[Ints, Floats]:
    """Each different row once, and how often it occurs."""
    as_bytes = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, first, repeats = np.unique(as_bytes, return_index=True, return_counts=True)
    return rows[first], repeats.astype(np.float64)


def _learners(template: BayesianNetwork, fixed: Any, priors: Any) -> list[Table]:
    names = graph_of(template.given()).names
    if hasattr(fixed, "items"):
        raise OptionError("`fixed` lists the variables whose tables stay. Put their numbers in the template.")
    several = isinstance(fixed, Iterable) and not isinstance(fixed, str)
    held = {str(names[names.position(name)]) for name in (fixed if several else [fixed])}
    given = priors if hasattr(priors, "items") else dict.fromkeys(names, priors)
    counts = {}
    for typed, value in given.items():
        name = names[names.position(typed)]
        axes = [template.variables[each] for each in (*template.parents[name], name)]
        counts[str(name)] = aligned(value, axes, f"the priors for {name!r}")
    return [Table.of(str(name), table, held, counts) for name, table in template.tables.items()]
