"""A table of cases on a network, answered with one plan."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bridge.answers.case_batches import CaseAnswers, CaseBests
from bridge.core.arrays import Bools, Floats, Ints, concatenated, log_of, starts_of
from bridge.core.errors import EvidenceError
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.names import Names
from bridge.emissions import Emissions
from bridge.engines.builtin.graph.clash import explain_clash
from bridge.engines.builtin.graph.factor_graph import Posterior
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.engines.builtin.graph.plan import best_tree, plan_of
from bridge.engines.builtin.graph.solving import Outcome, Task, flat_states, solve_cases
from bridge.engines.builtin.kernels.factors import unpack
from bridge.models.cases import BLANK, Cases, read_cases
from bridge.models.spec import NetworkSpec

if TYPE_CHECKING:
    pass


class ExpectedCounts(NamedTuple):
    """What one step of EM needs."""

    log_z: Floats  # [case]
    tables: list[Floats]  # the weighted sum over cases of P(scope | case), shaped like the network's tables
    parents: list[Floats]  # for each measurement, P(joint state of its parents | case) as [case, joint state]


class CaseSolver:
    """One plan for all the cases, which counts on the variables that every case observes.

    Each measurement adds a factor over its parents, which every case fills with its own likelihood. By default the
    plan rests on the network's structure alone, so that it serves for any tables. With `targets` (positions in the
    network's names) it holds only what they and the cases need, under the network's own tables.
    """

    def __init__(
        self,
        network: NetworkSpec,
        cases: Cases,
        targets: Sequence[int] | None = None,
        limits: Limits = DEFAULT_LIMITS,
    ) -> None:
        graph, count = graph_of(network.given()), len(network.numbered)
        self.network, self.cases = network, cases
        if targets is None:
            needed = list(range(len(network.names)))
            posterior = Posterior(graph.factors, np.arange(graph.variables.starts[-1]), graph.variables.starts)
        else:
            needed = sorted({*targets, *np.flatnonzero(cases.given.any(axis=0)).tolist()})
        self.parents = {v - count: network.measurements[v - count].parents for v in needed if v >= count}
        if targets is not None:
            discrete = {v for v in needed if v < count}.union(*self.parents.values())
            posterior = graph.posterior_for(None if len(discrete) == count else discrete)
        self.entries = {m: posterior.model_entries(parents) for m, parents in self.parents.items() if parents}
        self.posterior = posterior.joining([self.parents[m] for m in self.entries])
        factors, runs = self.posterior.factors, len(cases.labels)
        width = 3 * count + 3 * sum(map(len, self.entries.values()))
        width += 3 * sum(network.numbered.sizes[v] for v in targets or () if v < count)
        limits.require_memory(8.0 * runs * width, f"{runs:,} cases", "Work on fewer at a time.")
        self.rows, self.ruled_out = _rows_of(posterior, cases)
        tree = best_tree(factors, np.where((self.rows != BLANK).all(axis=0), 1, factors.sizes), runs)
        self.plan = plan_of(graph.names, factors, tree, runs=runs, limits=limits)

    def solve(self, task: Task) -> Outcome:
        families = [measurement.family for measurement in self.network.measurements]
        return self._solve(self.plan.factors.log_tables, families, task, np.ones(len(self.rows)))

    def expected_counts(
        self, tables: Sequence[Floats], families: Sequence[Emissions], weights: Floats
    ) -> ExpectedCounts:
        """Under other tables and families of the same shapes. The solver must have been made without targets."""
        outcome = self._solve(self._logs(tables), families, Task(counts=True), weights)
        counts = [table for _, table in unpack(self.plan.factors._replace(log_tables=outcome.counts))]
        return ExpectedCounts(outcome.log_z, counts[: len(tables)], list(self.parent_beliefs(outcome).values()))

    def draw(self, tables: Sequence[Floats], families: Sequence[Emissions], seed: int) -> Ints:
        """[case, variable]: each case with its blanks drawn from their posterior, under other tables and families."""
        return self._solve(self._logs(tables), families, Task(draws=1, seed=seed), np.ones(len(self.rows))).states[
            ..., 0
        ]

    def parent_beliefs(self, outcome: Outcome) -> dict[int, Floats]:
        """For each measurement in the plan, P(joint state of its parents | case). The task must have had `counts`."""
        beliefs = {m: np.ones((len(self.rows), 1)) for m in self.parents}
        starts = starts_of([len(entries) for entries in self.entries.values()])
        for (m, entries), start in zip(self.entries.items(), starts, strict=False):
            beliefs[m] = np.zeros((len(self.rows), self.network.measurements[m].family.state_count))
            beliefs[m][:, entries] = outcome.beliefs[:, start : start + len(entries)]
        return beliefs

    def _logs(self, tables: Sequence[Floats]) -> Floats:
        return log_of(concatenated([*tables, *(np.ones(len(entries)) for entries in self.entries.values())]))

    def _solve(self, log_tables: Floats, families: Sequence[Emissions], task: Task, weights: Floats) -> Outcome:
        likelihoods, log_constant = [np.zeros((len(self.rows), 0))], np.where(self.ruled_out, -np.inf, 0.0)
        for m in self.parents:
            logs, row_of = families[m].log_likelihoods(self.cases.values[:, [m]].copy())
            if m in self.entries:
                likelihoods.append(logs[np.ix_(row_of, self.entries[m])])
            else:
                log_constant += logs[row_of, 0]
        plan = replace(self.plan, factors=self.plan.factors._replace(log_tables=log_tables))
        outcome = solve_cases(plan, task, self.rows, weights, np.hstack(likelihoods))
        return outcome._replace(log_z=outcome.log_z + log_constant)


def _rows_of(posterior: Posterior, cases: Cases) -> tuple[Ints, Bools]:
    """The cases in the posterior's state positions, and whether each holds an unknown state or a dropped one."""
    factors, dropped = posterior.factors, BLANK - 1
    here = np.full(posterior.model_starts[-1], dropped)
    here[posterior.kept] = np.arange(len(posterior.kept)) - np.repeat(factors.state_starts[:-1], factors.sizes)
    rows = np.where(cases.positions == BLANK, BLANK, here[cases.positions + posterior.model_starts[:-1]])
    ruled_out = (rows == dropped).any(axis=1)
    ruled_out[list(cases.unknown)] = True
    rows[rows == dropped] = 0
    return np.ascontiguousarray(rows), ruled_out


def infer_cases(
    network: NetworkSpec,
    cases: Cases,
    targets: Sequence[int] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> CaseAnswers:
    """The marginals of the targets (by default all variables) given each case."""
    for v in targets or ():
        if cases.given[:, v].all():
            raise EvidenceError(
                f"Every case already gives the target {network.names[v]!r}, so each answer would only repeat that "
                f"cell. To predict it, take it out of the evidence with frame.set_index({network.names[v]!r})."
            )
    variables, asked = network.numbered, range(len(network.names)) if targets is None else targets
    discrete = np.array([v for v in asked if v < len(variables)], dtype=np.int64)
    measured = [v - len(variables) for v in asked if v >= len(variables)]
    solver = CaseSolver(network, cases, asked, limits)
    outcome = solver.solve(Task(discrete, counts=bool(np.isnan(cases.values[:, measured]).any())))

    columns, probabilities = flat_states(variables.starts, discrete), outcome.marginals
    if probabilities.shape[1] < len(columns):
        probabilities = np.zeros((len(cases.labels), len(columns)))
        probabilities[:, np.isin(columns, solver.posterior.kept)] = outcome.marginals
    moments = np.zeros((len(cases.labels), len(measured), 2))
    moments[..., 0] = cases.values[:, measured]
    beliefs = solver.parent_beliefs(outcome) if np.isnan(moments).any() else {}
    for place, m in enumerate(measured):
        if (blank := np.isnan(cases.values[:, m])).any():
            moments[blank, place] = np.hstack(network.measurements[m].family.mixture_moments(beliefs[m][blank]))
    probabilities[outcome.log_z == -np.inf] = moments[outcome.log_z == -np.inf] = 0.0
    names = Names([network.measurements[m].name for m in measured])
    return CaseAnswers(
        network,
        cases,
        outcome.log_z,
        why_case_is_impossible,
        variables.only(discrete.tolist()),
        probabilities,
        names,
        moments,
    )


def best_cases(network: NetworkSpec, cases: Cases, limits: Limits = DEFAULT_LIMITS) -> CaseBests:
    """The most probable joint state of the discrete variables given each case."""
    solver = CaseSolver(network, cases, range(len(network.numbered)), limits)
    outcome = solver.solve(Task(best=1))
    return CaseBests(
        network, cases, outcome.log_z, why_case_is_impossible, solver.posterior.model_states(outcome.states[..., 0])
    )


def log_likelihood(network: NetworkSpec, cases: object, limits: Limits = DEFAULT_LIMITS) -> float:
    """log P(all the cases), with blank cells summed out. It is -inf if a case is impossible."""
    if isinstance(cases, Mapping) and not any(np.ndim(cell) for cell in cases.values()):
        cases = [cases]
    read, graph = read_cases(network, cases).known(), graph_of(network.given())
    log_z = CaseSolver(network, read, [], limits).solve(Task()).log_z
    if not graph.directed:  # the weights of a Markov network do not sum to 1
        log_z -= CaseSolver(network, read_cases(network, [{}]), [], limits).solve(Task()).log_z
    return float(log_z.sum())


def why_case_is_impossible(network: NetworkSpec, cases: Cases, case: int) -> str:
    return cases.unknown.get(case) or explain_clash(graph_of(network.given(cases.evidence(network, case))))
