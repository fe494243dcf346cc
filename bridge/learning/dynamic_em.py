"""Fitting a dynamic network by EM. All steps share their tables, so the counts of all steps are added up."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bridge.core.arrays import Bools, Floats
from bridge.core.errors import EvidenceError, ImpossibleEvidence, OptionError
from bridge.core.labelled import aligned
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.names import Names
from bridge.emissions import Emissions
from bridge.emissions.estimation import Table
from bridge.engines.builtin.dynamic.dynamic_queries import expected_counts, why_impossible
from bridge.learning.em import run_em
from bridge.learning.fitted import Fitted
from bridge.learning.tables import Counts, Parameters, TablesEM, held_variables
from bridge.models.cases import BLANK
from bridge.models.dynamic import DynamicNetwork, Tied, tied_tables
from bridge.models.sequences import listed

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
) -> Fitted:
    """`fixed` lists variables whose tables stay, or "start" for all those of step 0.

    `priors` is a pseudo-count, or {variable: a number or a table}, where "start" may stand for a variable. By default
    there are restarts only if some discrete variable is blank at most steps.
    """
    problem = DynamicEM(template, _logs(data), fixed, priors, limits)
    fitted = run_em(
        problem,
        problem.start,
        seed=seed,
        restarts=0 if restarts is None and not problem.mostly_blank.any() else restarts,
        max_iterations=max_iterations,
        tolerance=tolerance,
        limits=limits,
    )
    model = problem.parameters_of(fitted.model)
    # Whoever asks for a number of iterations gets the model that they lead to.
    model = model if fitted.iterations == max_iterations else problem.generalized(model)
    return replace(fitted, model=problem.spec(model), log_likelihood=problem.log_likelihood(model))


def _logs(data: object) -> Sequence[object]:
    """A list of logs, from one log, from a list or a mapping of them, or from the table that `sample` returns."""
    import pandas as pd

    if isinstance(data, pd.DataFrame | pd.Series):
        several = data.index.names == ["sequence", "step"]
        return [log for _, log in data.groupby(level="sequence", sort=False)] if several else [data]
    if isinstance(data, Mapping):
        return list(data.values()) if data and all(isinstance(log, pd.DataFrame) for log in data.values()) else [data]
    entries = listed(data, "logs", "log")
    first: object = next((entry for entry in entries if entry is not None), {})
    is_step = isinstance(first, Mapping) and not any(map(np.ndim, first.values()))
    return [entries] if is_step else entries


class DynamicEM(TablesEM):
    def __init__(
        self,
        template: DynamicNetwork,
        logs: Sequence[object],
        fixed: object,
        priors: object,
        limits: Limits,
    ) -> None:
        self.template, self.logs, self.limits = template, logs, limits
        self.record = record = template.given_many(logs)
        filled = record.cells != BLANK
        self.observations = int(np.count_nonzero(filled.any(axis=1) | ~np.isnan(record.values).all(axis=1)))
        if not self.observations:
            raise EvidenceError("Every cell of the data is blank, so there is nothing to learn from.")
        self.variables, self.hidden = template.numbered, np.flatnonzero(~filled.any(axis=0)).tolist()
        self.mostly_blank = filled.mean(axis=0) < 0.5
        self.tied_tables, self.tied_families = tied_tables(template, record.starts)
        self.tied: list[TiedTable] = [*self.tied_tables, *self.tied_families]
        self.scopes = [[*self._variables_of(tied), tied.column] for tied in self.tied_tables]
        self.family_parents = list(map(self._variables_of, self.tied_families))
        self.start = self.parameters_of(template)

        held, self.pseudo_counts = held_variables(self._keys, fixed), self._pseudo_counts(priors)
        self.tables = [
            Table.of(self._key(tied), tied.table, self._held(tied, held, self._key(tied)), self.pseudo_counts)
            for tied in self.tied_tables
        ]
        self.learners = [
            tied.table.learner(record.values[tied.steps, tied.column, None].copy(), self._held(tied, held, "emissions"))
            for tied in self.tied_families
        ]
        self.parameters = self.count_parameters()

        self.joint_states = float(np.prod(self.variables.sizes[self.mostly_blank], dtype=np.float64))
        weights = 32.0 * record.steps * sum(tied.table.state_count + 1 for tied in self.tied_families)
        limits.require_memory(weights, f"The measurements of {record.steps:,} steps", "Fit fewer steps.")
        self.memory = weights + 48.0 * record.steps * (self.joint_states + len(template.names))

    @property
    def work(self) -> float:
        return 2e6 + self.record.steps * self.joint_states * (self.joint_states + 20 * len(self.template.names))

    def _variables_of(self, tied: TiedTable) -> list[int]:
        """The parents, whichever step they are in."""
        return [parent % len(self.variables) for parent in tied.parents]

    @property
    def _keys(self) -> Names:
        """What `fixed` and `priors` may name."""
        names = self.template.names
        return Names([*names, *(["start"] if names.find("start") is None else [])])

    def _key(self, tied: TiedTable) -> str:
        return "start" if tied.at_start and len(self._keys) > len(self.template.names) else str(tied.name)

    def _held(self, tied: TiedTable, held: set[str], part: str) -> list[str]:
        """A table of later steps also stays where no log has any."""
        is_unused = tied.name in self.template.start and not tied.at_start and self.record.steps == len(self.logs)
        return [part] if is_unused or held & {self._key(tied), str(tied.name)} else []

    def _pseudo_counts(self, priors: Any) -> dict[str, ArrayLike]:
        if not isinstance(priors, Mapping):
            return {} if priors is None else dict.fromkeys(map(self._key, self.tied_tables), priors)
        later = {str(tied.name): tied for tied in self.tied_tables if not tied.at_start}
        counts = {}
        for typed, value in priors.items():
            key = str(self._keys[self._keys.position(typed)])
            if key in later:
                axes = [self.variables.states[v] for v in (*self._variables_of(later[key]), later[key].column)]
                value = aligned(value, axes, f"the priors for {key!r}")
            elif self.template.names.find(key) is not None:
                raise OptionError(f"{key!r} is a measurement, so it takes no pseudo-counts.")
            counts[key] = value
        return counts

    def parameters_of(self, spec: DynamicNetwork) -> Parameters:
        return Parameters(*self._in_order(spec.start, spec.tables))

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
            raise ImpossibleEvidence(f"The template's zeros rule out log {n}, and zeros stay zero. {reason}")
        counts, weights = self._in_order(start, tables)
        own_steps = [each[tied.steps] for each, tied in zip(weights, self.tied_families, strict=True)]
        return float(log_z.sum()), Counts(counts, own_steps)

    def generalized(self, model: Parameters) -> Parameters:
        """With room for what the logs did not show, at the start and in the tables that have a hidden variable."""
        counts, tables = self.expect(model)[1].tables, list(model.tables)
        visits = {tied.column: np.zeros(tied.table.shape[-1]) for tied in self.tied_tables}
        for tied, own in zip(self.tied_tables, counts, strict=True):
            visits[tied.column] += own.reshape(-1, own.shape[-1]).sum(axis=0)
        for at, tied in enumerate(self.tied_tables):
            is_inferred = tied.at_start or self.mostly_blank[self.scopes[at]].any()
            if is_inferred and self.informed[at] and self._key(tied) not in self.pseudo_counts:
                tables[at] = self.tables[at].with_room(tables[at], counts[at], visits[tied.column], tied.at_start)
        return model._replace(tables=tables)

    def unseen_rows(self, row_counts: Sequence[Floats]) -> list[Bools]:
        """A log shows one start, so most rows of `start` are unseen as a matter of course."""
        pairs = zip(super().unseen_rows(row_counts), self.tied, strict=True)
        return [unseen & (not tied.at_start) for unseen, tied in pairs]

    def describe_row(self, position: int, row: int) -> str:
        tied = self.tied[position]
        variables, parents = self.variables, self._variables_of(tied)
        states = np.unravel_index(row, variables.sizes[parents]) if parents else ()
        given = [
            f"{variables.names[v]}{'[t-1]' if offset < 0 else ''}={variables.states[v][state]}"
            for offset, v, state in zip(tied.parents, parents, states, strict=True)
        ]
        return f"{tied.name}{' at step 0' if tied.at_start else ''}{' for ' if given else ''}{', '.join(given)}"
