"""Fitting a dynamic network by EM, and checking the fit. All steps share their tables, so their counts are added up."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from bridge.answers.checkup import Checkup
from bridge.answers.fitted import Fitted
from bridge.core.arrays import Floats, Ints
from bridge.core.errors import EvidenceError, ImpossibleEvidence
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.emissions import Emissions
from bridge.emissions.estimation import Table, checked_parts, pseudo_counts
from bridge.engines.builtin.dynamic.dynamic_queries import expected_counts, why_impossible
from bridge.engines.builtin.dynamic.joint_chain import ChainForm, parent_rows
from bridge.engines.builtin.graph.junction_tree import draw_states
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.inputs.panels import Panel
from bridge.inputs.sequences import read_sequences
from bridge.learning.em import run_em
from bridge.learning.misfit.examination import examined
from bridge.learning.misfit.residuals import SEED, levels_of, of_numbers, of_states
from bridge.learning.misfit.sequences import OF_LOGS, drawn_path
from bridge.learning.tables import Counts, Parameters, TablesEM, describe_step
from bridge.models.cases import BLANK
from bridge.models.dynamic import DynamicNetwork, DynamicProblem, Tied, tied_tables

TiedTable: TypeAlias = "Tied[Floats] | Tied[Emissions]"


def fit_dynamic(
    template: DynamicNetwork,
    data: object,
    *,
    fixed: object = (),
    priors: object = None,
    seed: int | None = None,
    restarts: int | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Fitted[DynamicNetwork]:
    """`fixed` lists variables whose tables stay, or "start" for all those of step 0.

    `priors` is a pseudo-count, or {variable: a number or a table}, where "start" may stand for a variable. By default
    there are restarts only if some discrete variable is blank at most steps.
    """
    problem = DynamicEM(template, read_sequences(data, template.step_columns), fixed, priors, limits)
    return run_em(
        problem,
        problem.start,
        seed=seed,
        restarts=restarts,
        max_iterations=max_iterations,
        tolerance=tolerance,
        limits=limits,
    )


class DynamicEM(TablesEM):
    def __init__(
        self,
        template: DynamicNetwork,
        logs: Panel,
        fixed: object,
        priors: object,
        limits: Limits,
    ) -> None:
        self.template, self.logs, self.limits = template, logs, limits
        self.record = record = template.given_many(logs)
        self.examine = partial(examine_logs, record, limits)
        filled = record.cells != BLANK
        self.observations = int(np.count_nonzero(filled.any(axis=1) | ~np.isnan(record.values).all(axis=1)))
        if not self.observations:
            raise EvidenceError("Every cell of the data is blank, so there is nothing to learn from.")
        self.variables, self.hidden = template.numbered, np.flatnonzero(~filled.any(axis=0)).tolist()
        self.inferred = filled.mean(axis=0) < 0.5
        self.tied_tables, self.tied_families = tied_tables(template, record.starts)
        self.tied: list[TiedTable] = [*self.tied_tables, *self.tied_families]
        self.scopes = [[*self._variables_of(tied), tied.column] for tied in self.tied_tables]
        self.family_parents = list(map(self._variables_of, self.tied_families))
        self.family_columns = [[f"The column {tied.name!r}"] for tied in self.tied_families]
        self.first_tables = [at for at, tied in enumerate(self.tied) if tied.at_start]
        self.start = Parameters(*self._in_order(template.start, template.tables))

        axes = {
            self._key(tied): [] if self._key(tied) != str(tied.name) else [self.variables.states[v] for v in scope]
            for tied, scope in zip(self.tied_tables, self.scopes, strict=True)
        }
        held = checked_parts(fixed, "fixed", [*template.names, "start"])
        counts = pseudo_counts(priors, {"start": []} | axes, [tied.name for tied in self.tied_families])
        self.tables = [
            Table.of(self._key(tied), tied.table, self._held(tied, held, self._key(tied)), counts)
            for tied in self.tied_tables
        ]
        self.learners = [
            tied.table.learner(record.values[tied.steps, tied.column, None].copy(), self._held(tied, held, "emissions"))
            for tied in self.tied_families
        ]

        self.joint_states = float(np.prod(self.variables.sizes[self.inferred], dtype=np.float64))
        weights = 32.0 * record.steps * sum(tied.table.state_count + 1 for tied in self.tied_families)
        limits.require_memory(weights, f"The measurements of {record.steps:,} steps", "Fit fewer steps.")
        self.memory = weights + 48.0 * record.steps * (self.joint_states + len(template.names))

    @property
    def work(self) -> float:
        return 2e6 + self.record.steps * self.joint_states * (self.joint_states + 20 * len(self.template.names))

    def _variables_of(self, tied: TiedTable) -> list[int]:
        """The parents, whichever step they are in."""
        return [parent % len(self.variables) for parent in tied.parents]

    def _key(self, tied: TiedTable) -> str:
        """Its name in `fixed` and `priors`."""
        return "start" if tied.at_start and self.template.names.find("start") is None else str(tied.name)

    def _held(self, tied: TiedTable, held: list[str], part: str) -> list[str]:
        """A table of later steps also stays where no log has any."""
        is_unused = tied.name in self.template.start and not tied.at_start and self.record.steps == len(self.logs)
        return [part] if is_unused or self._key(tied) in held or str(tied.name) in held else []

    def _in_order(self, start: Mapping[Any, Any], tables: Mapping[Any, Any]) -> tuple[list[Any], list[Any]]:
        """From mappings keyed as the spec's, the entries for the tied tables and those for the tied families."""
        discrete, measured = (
            [(start if tied.at_start else tables)[tied.name] for tied in each]
            for each in (self.tied_tables, self.tied_families)
        )
        return discrete, measured

    def spec(self, model: Parameters) -> DynamicNetwork:
        pairs = list(zip(self.tied, [*model.tables, *model.families], strict=True))
        return replace(
            self.template,
            start={tied.name: table for tied, table in pairs if tied.at_start},
            tables={tied.name: table for tied, table in pairs if not tied.at_start},
        )

    def expect(self, model: Parameters) -> tuple[float, Counts]:
        spec = self.spec(model)
        log_z, start, tables = expected_counts(spec, self.record, self.limits)
        if log_z.min() == -np.inf:
            n = int(log_z.argmin())
            reason = why_impossible(spec.given(self.logs[n]))
            raise ImpossibleEvidence(
                f"The template's zeros rule out {self.logs.describe(n)}, and zeros stay zero. {reason}"
            )
        counts, weights = self._in_order(start, tables)
        own_steps = [each[tied.steps] for each, tied in zip(weights, self.tied_families, strict=True)]
        return float(log_z.sum()), Counts(counts, own_steps)

    def describe_case(self, family: int, case: int) -> str:
        step = np.arange(self.record.steps)[self.tied_families[family].steps].item(case)
        return describe_step(self.template, self.logs, self.record.starts, step)

    def describe_row(self, position: int, row: int) -> str:
        tied = self.tied[position]
        variables, parents = self.variables, self._variables_of(tied)
        states = np.unravel_index(row, variables.sizes[parents]) if parents else ()
        given = [
            f"{variables.names[v]}{'[t-1]' if offset < 0 else ''}={variables.states[v][state]}"
            for offset, v, state in zip(tied.parents, parents, states, strict=True)
        ]
        return f"{tied.name}{' at step 0' if tied.at_start else ''}{' for ' if given else ''}{', '.join(given)}"


def examine_logs(record: DynamicProblem, limits: Limits, network: DynamicNetwork) -> Checkup:
    rng, variables, count = np.random.default_rng(SEED), network.numbered, len(network.numbered)
    cells, (tables, families) = _drawn_cells(record, network, rng, limits), tied_tables(network, record.starts)
    parents = [scope[:-1] for scope in network.later.scopes] + [each.parents for each in network.later.measurements]
    order = [*TopologicalSorter({v: [u for u in parents[v] if u >= 0] for v in range(count)}).static_order()]
    order += range(count, len(parents))
    every: list[Tied[Any]] = [*tables, *families]
    columns = []
    for v in order:
        name, rows, first_row = network.names[v], np.empty(record.steps, dtype=np.int64), 0
        levels, stacked = np.empty(record.steps), []
        for tied in (each for each in every if each.name == name):  # at the start, and later
            own_rows = parent_rows(cells, variables.sizes, tied)
            rows[tied.steps] = first_row + own_rows
            first_row += int(variables.sizes[list(tied.parents)].prod())
            if isinstance(tied.table, Emissions):
                values = record.values[tied.steps, tied.column, None]
                levels[tied.steps] = levels_of(tied.table, values, own_rows, rng)[:, 0]
            else:
                stacked.append(tied.table.reshape(-1, variables.sizes[v]))
        if v < count:
            column = of_states(name, variables.states[v], cells[:, v], np.vstack(stacked), rows, rng)
        else:
            column = of_numbers(name, record.values[:, v - count], levels, rows, rng)
        columns.append(column._replace(parents=[(order.index(u % count), int(u < 0)) for u in parents[v]]))
    return examined(columns, record.starts, OF_LOGS)


def _drawn_cells(record: DynamicProblem, network: DynamicNetwork, rng: np.random.Generator, limits: Limits) -> Ints:
    """[steps, V], with at least the variables that have children filled in."""
    chain = ChainForm(network, record)
    if chain.suits(limits):
        return chain.cells_on(drawn_path(chain.trellis()[0], rng))
    logs = (replace(record.between(first, end), spec=network) for first, end in pairwise(record.starts.tolist()))
    return np.vstack([draw_states(graph_of(log), 1, rng, limits).reshape(log.cells.shape) for log in logs])
