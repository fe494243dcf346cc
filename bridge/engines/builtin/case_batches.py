"""A table of cases on a network, answered with one plan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.batch import Batch
from bridge.answers.best import Best
from bridge.answers.marginals import Probabilities
from bridge.core.arrays import Floats, Ints
from bridge.engines.builtin.clash import explain_clash
from bridge.engines.builtin.factor_graph import FactorGraph
from bridge.engines.builtin.kernels.factors import Factors
from bridge.engines.builtin.order import best_tree
from bridge.engines.builtin.plan import Plan, plan_of
from bridge.engines.builtin.posterior import Posterior
from bridge.engines.builtin.relevance import posterior_for
from bridge.engines.builtin.solving import Outcome, Task, flat_states, solve_cases
from bridge.models.cases import BLANK, as_frame, frame_of, state_positions
from bridge.models.evidence import findings_of
from bridge.models.variables import Variables

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class CaseBatch(Batch):
    graph: FactorGraph
    labels: "pd.Index"
    positions: Ints  # the evidence, [case, variable]
    log_z: Floats

    def why_impossible(self, case: int) -> str:
        if self.log_z[case] > -np.inf:
            return "This case is possible."
        return why_case_is_impossible(self.graph, self.positions[case])

    def _framed(self, results: "pd.DataFrame", weight: str) -> "pd.DataFrame":
        """With the cases' own index, and two leading columns. An impossible case's cells are blank (pandas.NA)."""
        import pandas as pd

        results.insert(0, weight, self.log_z, allow_duplicates=True)
        if not self.possible.all():
            nullable = results.astype("Float64") if weight == "log_z" else results.astype(object)
            results = nullable.where(pd.Series(self.possible), pd.NA, axis=0)
        results.insert(0, "possible", self.possible, allow_duplicates=True)
        return results.set_axis(self.labels)


@dataclass(frozen=True, eq=False, repr=False)
class CaseAnswers(CaseBatch):
    targets: Variables
    probabilities: Floats  # [case, flat state of the targets]

    def _item(self, case: int) -> Answer:
        return Answer(Probabilities(self.targets, self.probabilities[case]), float(self.log_z[case]), method="exact")

    def to_frame(self) -> "pd.DataFrame":
        """A row for each case: `possible`, `log_z`, and a column such as "P(rain=yes)" for each state."""
        import pandas as pd

        pairs = zip(self.targets.names, self.targets.states, strict=True)
        labels = [f"P({name}={state})" for name, states in pairs for state in states]
        return self._framed(pd.DataFrame(self.probabilities, columns=labels), "log_z")


@dataclass(frozen=True, eq=False, repr=False)
class CaseBests(CaseBatch):
    states: Ints  # [case, variable]

    def _item(self, case: int) -> Best:
        return Best(self.graph.variables.named(self.states[case]), float(self.log_z[case]))

    def to_frame(self) -> "pd.DataFrame":
        """A row for each case: `possible`, `log_weight`, and the best state of each variable."""
        return self._framed(frame_of(self.graph.variables, self.states), "log_weight")


def infer_cases(graph: FactorGraph, cases: Any, targets: Sequence[int] | None = None, **limits: Any) -> CaseAnswers:
    frame = as_frame(cases)
    positions = state_positions(graph.variables, frame)
    asked = np.arange(len(graph.variables)) if targets is None else np.array(targets)
    observed = np.flatnonzero((positions != BLANK).any(axis=0))
    posterior = posterior_for(graph, None if targets is None else [*targets, *observed.tolist()])
    outcome = _solved(graph, posterior, positions, Task(asked), limits)
    columns = flat_states(graph.factors.state_starts, asked)
    probabilities = outcome.marginals
    if probabilities.shape[1] < len(columns):
        probabilities = np.zeros((len(frame), len(columns)))
        probabilities[:, np.isin(columns, posterior.kept)] = outcome.marginals
    probabilities[outcome.log_z == -np.inf] = 0.0
    return CaseAnswers(
        graph, frame.index, positions, outcome.log_z, graph.variables.only(asked.tolist()), probabilities
    )


def best_cases(graph: FactorGraph, cases: Any, **limits: Any) -> CaseBests:
    frame = as_frame(cases)
    positions = state_positions(graph.variables, frame)
    outcome = _solved(graph, graph.posterior, positions, Task(maximize=True), limits)
    return CaseBests(graph, frame.index, positions, outcome.log_z, graph.posterior.model_states(outcome.states[..., 0]))


def why_case_is_impossible(graph: FactorGraph, positions: Ints) -> str:
    known = np.flatnonzero(positions != BLANK).tolist()
    return explain_clash(
        replace(graph, findings=findings_of(graph.variables, graph.variables.only(known).named(positions[known])))
    )


def plan_for_cases(graph: FactorGraph, factors: Factors, rows: Ints, **limits: Any) -> Plan:
    """One plan for all rows. It counts on the variables that every row observes."""
    sizes = np.where((rows != BLANK).all(axis=0), 1, factors.sizes)
    return plan_of(graph.names, factors, best_tree(factors, sizes, len(rows)), runs=len(rows), **limits)


def _solved(graph: FactorGraph, posterior: Posterior, positions: Ints, task: Task, limits: dict[str, Any]) -> Outcome:
    """Cases in the model's state positions, on a posterior that may have dropped some states as impossible."""
    factors = posterior.factors
    dropped = BLANK - 1
    position_here = np.full(graph.factors.state_starts[-1], dropped)
    position_here[posterior.kept] = np.arange(len(posterior.kept)) - np.repeat(factors.state_starts[:-1], factors.sizes)
    rows = np.where(positions == BLANK, BLANK, position_here[positions + graph.factors.state_starts[:-1]])
    ruled_out = (rows == dropped).any(axis=1)
    rows[rows == dropped] = 0
    outcome = solve_cases(plan_for_cases(graph, factors, rows, **limits), task, rows, np.ones(len(rows)))
    outcome.log_z[ruled_out] = -np.inf
    return outcome
