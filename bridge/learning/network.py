"""Fitting a Bayesian network's tables: by counting, and by EM where cases have blanks or variables are hidden."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.errors import ImpossibleEvidence, OptionError
from bridge.graph.cases import BLANK, as_frame, state_positions
from bridge.graph.names import listing
from bridge.inference.cases import plan_for_cases, why_case_is_impossible
from bridge.inference.solving import Task, solve_cases
from bridge.kernels.factors import Bools, Floats, Ints, concatenated, log_of, starts_of, unpack
from bridge.learning.em import Outcome, Problem, run_em
from bridge.learning.fitted import Fitted
from bridge.models.bayesian import BayesianNetwork, describe_row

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


class _Tables(Problem[Floats, Floats]):
    """A model is its tables' entries in one flat array, and so are the counts."""

    def __init__(self, template: BayesianNetwork, data: Any, fixed: Any, priors: Any) -> None:
        frame, graph = as_frame(data), template.graph
        self.template, self.labels, self.positions = template, frame.index, state_positions(graph.variables, frame)
        self.start = concatenated(list(template.tables.values()))
        lengths = np.diff(graph.factors.table_starts)
        self.row_lengths = np.repeat(graph.factors.sizes, lengths // graph.factors.sizes)
        self.row_starts = starts_of(self.row_lengths)[:-1]
        learned = np.ones(len(lengths), dtype=np.bool_)
        learned[[graph.names.position(name) for name in ([fixed] if isinstance(fixed, str | int) else fixed)]] = False
        self.free: Bools = np.repeat(learned, lengths) & (self.start > 0)
        self.pseudo_counts = _pseudo_counts(template, priors) * self.free
        self.parameters = int(np.maximum(np.add.reduceat(self.free, self.row_starts, dtype=int) - 1, 0).sum())
        blanks = self.positions == BLANK
        self.observations = int(np.count_nonzero(~blanks.all(axis=1)))
        if not self.observations:
            raise OptionError("Every cell of the data is blank, so there is nothing to learn from.")
        self.counted = self._count(self.positions[~blanks.any(axis=1)])
        self.rows, self.repeats = _distinct(self.positions[blanks.any(axis=1) & ~blanks.all(axis=1)])
        self.plan = plan_for_cases(graph, graph.factors, self.rows) if len(self.rows) else None

    def _count(self, complete: Ints) -> Floats:
        columns = np.ascontiguousarray(complete.T)
        return concatenated(
            [
                np.bincount(np.ravel_multi_index(tuple(columns[list(scope)]), table.shape), minlength=table.size) * 1.0
                for scope, table in unpack(self.template.graph.factors)
            ]
        )

    def expect(self, model: Floats) -> tuple[float, Floats]:
        logs, counts = log_of(model), self.counted
        log_likelihood = counts[counts > 0] @ logs[counts > 0]
        if self.plan is not None:
            plan = replace(self.plan, factors=self.plan.factors._replace(log_tables=logs))
            outcome = solve_cases(plan, Task(counts=True), self.rows, self.repeats)
            log_likelihood, counts = log_likelihood + self.repeats @ outcome.log_z, counts + outcome.counts
        if log_likelihood == -np.inf:
            raise ImpossibleEvidence(self._first_impossible_case())
        return float(log_likelihood), counts

    def _first_impossible_case(self) -> str:
        graph = self.template.graph
        plan = plan_for_cases(graph, graph.factors, self.positions)
        case = int(np.argmin(solve_cases(plan, Task(), self.positions, np.ones(len(self.positions))).log_z))
        return (
            f"Row {self.labels[case]}: {why_case_is_impossible(graph, self.positions[case])} "
            "Zeros of the template stay zero; make them positive if the data is right."
        )

    def _normalized(self, weights: Floats) -> Floats:
        """Rows with no weight, and those that are fixed, are the template's."""
        totals = np.repeat(np.add.reduceat(weights * self.free, self.row_starts), self.row_lengths)
        return np.divide(weights, totals, out=self.start.copy(), where=self.free & (totals > 0))

    def maximize(self, model: Floats, counts: Floats) -> Floats:
        return self._normalized(counts + self.pseudo_counts)

    def random_start(self, rng: np.random.Generator) -> Floats:
        return self._normalized(rng.exponential(size=len(self.start)))

    def log_prior(self, model: Floats) -> float:
        return float(self.pseudo_counts[self.pseudo_counts > 0] @ log_of(model[self.pseudo_counts > 0]))

    def outcome(self, model: Floats, counts: Floats) -> Outcome:
        graph = self.template.graph
        parts = np.split(model, graph.factors.table_starts[1:-1])
        tables = {
            name: part.reshape(old.shape) for (name, old), part in zip(self.template.tables.items(), parts, strict=True)
        }
        notes = []
        hidden = [graph.names[v] for v in np.flatnonzero((self.positions == BLANK).all(axis=0))]
        if hidden:
            notes.append(f"The data never shows {listing(hidden)}: the states of a hidden variable may be relabelled.")
        learned = np.add.reduceat(self.free, self.row_starts, dtype=int) > 1
        unseen = np.flatnonzero(learned & (np.add.reduceat(counts, self.row_starts) < UNSEEN))
        if len(unseen):
            more = f"; and {len(unseen) - MOST_NAMED:,} more" if len(unseen) > MOST_NAMED else ""
            notes.append(
                f"The data never shows the parents' states of {len(unseen):,} row(s), which therefore rest on the "
                f"template or the priors: {'; '.join(map(self._row_name, unseen[:MOST_NAMED]))}{more}."
            )
        return Outcome(replace(self.template, tables=tables), tuple(notes))

    def _row_name(self, row: int) -> str:
        graph, entry = self.template.graph, self.row_starts[row]
        v = int(np.searchsorted(graph.factors.table_starts, entry, side="right")) - 1
        scope = graph.factors.scopes[graph.factors.scope_starts[v] : graph.factors.scope_starts[v + 1]].tolist()
        return describe_row(graph.variables, scope, (entry - graph.factors.table_starts[v]) // graph.factors.sizes[v])


def _distinct(rows: Ints) -> tuple[Ints, Floats]:
    """Each different row once, and how often it occurs."""
    as_bytes = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, first, repeats = np.unique(as_bytes, return_index=True, return_counts=True)
    return rows[first], repeats.astype(np.float64)


def _pseudo_counts(template: BayesianNetwork, priors: Any) -> Floats:
    tables = [np.zeros(table.shape) for table in template.tables.values()]
    for name, given in (priors if isinstance(priors, Mapping) else dict.fromkeys(template.variables, priors)).items():
        table = tables[template.graph.names.position(name)]
        try:
            table[...] = given
        except (TypeError, ValueError):
            table[...] = np.nan
        if not np.all((table >= 0) & (table < np.inf)):
            raise OptionError(
                f"The pseudo-counts in `priors` for {name!r} must be one number, 0 or more, or a table of such "
                f"numbers with the shape {table.shape}."
            )
    return concatenated(tables)
