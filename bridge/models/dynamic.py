"""Dynamic Bayesian networks: a few variables that repeat at every step, with the same tables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from bridge.core import checks
from bridge.core.arrays import Floats, Ints, log_of, starts_of
from bridge.core.errors import EvidenceError, ModelError, NotApplicable
from bridge.core.names import Name, Names, glimpse, is_missing, listing
from bridge.core.values import Frozen
from bridge.core.variables import Variables
from bridge.emissions import Emissions
from bridge.inputs.panels import LongTable, StepColumns
from bridge.inputs.sequences import one_sequence
from bridge.inputs.timeline import At, OnDemand, Timeline, Unrolled
from bridge.models.bayesian import BayesianNetwork, is_measured
from bridge.models.cases import BLANK, state_positions
from bridge.models.evidence import Finding, Measurement
from bridge.models.sequences import (
    NumericSeries,
    SequenceProblem,
    SequenceSpec,
    naming_the_sequence,
    numeric_column,
)
from bridge.models.spec import Evidence

if TYPE_CHECKING:
    import pandas as pd


Table = TypeVar("Table")


class Slice(NamedTuple):
    """The tables of one step. Table v is that of discrete variable v, which is last in its scope.

    With V discrete variables, v stands for variable v of this step, and v - V for that of the step before.
    """

    scopes: Sequence[tuple[int, ...]]
    potentials: Sequence[Floats]
    measurements: Sequence[Measurement]


@dataclass(frozen=True, eq=False, repr=False)
class DynamicNetwork(SequenceSpec):
    """P(x) = the product over steps and variables of P(variable | its parents in the step before and in this one).

    `variables` and `parents` are those of a BayesianNetwork for one step. `previous` lists each variable's parents in
    the step before. A table's axes are those, then `parents`, then the variable. Step 0 has no step before it, so a
    variable with `previous` has another table in `start`, whose axes are `parents` and the variable.

    `numbered` holds the discrete variables of a step, and `names` those and then the measurements. `first` has the
    tables of step 0, and `later` those of every other step.
    """

    variables: Mapping[Name, Any]
    previous: Mapping[Name, Sequence[Name]] = field(default_factory=dict)
    parents: Mapping[Name, Sequence[Name]] = field(default_factory=dict)
    start: Any = field(default_factory=dict)
    tables: Any = field(default_factory=dict)

    numbered: Variables = field(init=False)
    names: Names = field(init=False)
    first: Slice = field(init=False)
    later: Slice = field(init=False)

    form = "dynamic"
    directed = True

    def __post_init__(self) -> None:
        declared = _declared(self.variables)
        names = Names(list(declared))
        previous, parents = _arrows(names, self.previous, "previous"), _arrows(names, self.parents, "parents")
        tables = _by_name(names, self.tables, "tables", everyone=list(names))
        start = self.tables if isinstance(self.tables, str) and not self.start else self.start
        start = _by_name(names, start, "start", everyone=[name for name in names if previous[name]])
        pair = _two_steps(declared, previous, parents, tables)
        missing = [name for name in names if previous[name] and name not in start]
        if missing:
            raise ModelError(
                f"`start` has no table for {listing(missing)}. A variable with parents in the step before needs one, "
                "because step 0 has no step before it.",
                variable=missing[0],
            )
        try:
            first = BayesianNetwork(declared, parents, {**tables, **start})
        except ModelError as error:
            raise ModelError(f"In `start`: {error}", variable=error.variable, row=error.row) from None
        self._settle(
            variables=first.variables,
            previous=Frozen(previous),
            parents=first.parents,
            start=Frozen((name, first.tables[name]) for name in names if name in start),
            tables=Frozen((name, pair.tables[name]) for name in names),
            numbered=first.numbered,
            names=first.names,
            first=_slice_of(first, 0),
            later=_slice_of(pair, len(first.numbered)),
        )

    def __repr__(self) -> str:
        return f"<DynamicNetwork over {glimpse(self.variables)}>"

    def slice_at(self, step: int) -> Slice:
        return self.later if step else self.first

    @property
    def step_columns(self) -> StepColumns:
        return StepColumns(self.names, [*self.numbered.states, *[()] * len(self.later.measurements)], by_name=True)

    def given(self, evidence: Evidence = None) -> "DynamicProblem":
        log, labels = one_sequence(_as_log(evidence), self.step_columns)
        columns = _columns_by_position(self.names, log)
        count = len(self.numbered)
        cells = state_positions(self.numbered, log.iloc[:, [c for v, c in columns.items() if v < count]])
        values = np.full((len(log), len(self.later.measurements)), np.nan)
        for m, measurement in enumerate(self.later.measurements):
            if count + m in columns:
                values[:, m] = _measured_values(measurement, log.iloc[:, columns[count + m]])
        return DynamicProblem(self, cells, values, starts_of([len(log)]), labels)

    def given_many(self, logs: Sequence[Evidence]) -> "DynamicProblem":
        """Many logs, end to end. Only fits and batches take such a problem."""
        with naming_the_sequence(logs, self.given):
            if type(logs) is LongTable:
                return replace(self.given(logs.pieces[0]), starts=logs.starts)
            parts = list(map(self.given, logs))
        cells, values = np.concatenate([p.cells for p in parts]), np.concatenate([p.values for p in parts])
        return DynamicProblem(self, cells, values, starts_of([part.steps for part in parts]))


@dataclass(frozen=True, eq=False)
class DynamicProblem(SequenceProblem):
    """A log: `cells` [steps, V] has the positions of states or BLANK, and `values` [steps, M] the measurements or NaN.

    Variable v of step t has the position t * V + v, and its table has that position in `scopes`. Measurement m of
    step t is `measurements[t * M + m]`. Log n owns the steps `starts[n]:starts[n + 1]`; methods take one log.
    """

    spec: DynamicNetwork
    cells: Ints
    values: Floats
    starts: Ints
    labels: "pd.Index | None" = None

    @property
    def steps(self) -> int:
        return len(self.cells)

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.steps, self.labels)

    @cached_property
    def names(self) -> Unrolled:
        return Unrolled(self.spec.names, len(self.spec.numbered), self.timeline)

    @cached_property
    def variables(self) -> "Repeated":  # type: ignore[override]
        return Repeated(self.spec.numbered, self.names)

    @property
    def scopes(self) -> Sequence[Sequence[int]]:  # type: ignore[override]
        return OnDemand(self.cells.size, self._scope)

    @property
    def findings(self) -> Sequence[Finding]:  # type: ignore[override]
        return OnDemand(len(self._filled), self._finding)

    @property
    def measurements(self) -> Sequence[Measurement]:  # type: ignore[override]
        return OnDemand(self.values.size, self._measurement)

    @cached_property
    def observed(self) -> dict[int, int]:
        return dict(zip(self._filled.tolist(), self.cells.take(self._filled).tolist(), strict=True))

    @cached_property
    def _filled(self) -> Ints:
        return np.flatnonzero(self.cells != BLANK)

    def _scope(self, position: int) -> tuple[int, ...]:
        step, v = divmod(position, self.cells.shape[1])
        return tuple(position - v + u for u in self.spec.slice_at(step).scopes[v])

    def _finding(self, number: int) -> Finding:
        position = self._filled.item(number)
        states, state = self.variables.states[position], self.cells.item(position)
        return Finding(position, log_of(np.arange(len(states)) == state), f"{self.names[position]} = {states[state]}")

    def _measurement(self, number: int) -> Measurement:
        step, m = divmod(number, self.values.shape[1])
        name, parents, family, _ = self.spec.slice_at(step).measurements[m]
        named: Any = At(name, step)
        return Measurement(
            named, tuple(step * self.cells.shape[1] + u for u in parents), family, self.values.item(number)
        )

    def describe(self, step: int) -> str:
        """What is known at a step, as in "step 2 with alarm = on, heat = 71"."""
        return self.timeline.describe(step) + (f" with {seen}" if (seen := self.seen_at(step)) else "")

    def seen_at(self, step: int) -> str:
        numbered, cells = self.spec.numbered, self.cells[step].tolist()
        known = [f"{numbered.names[v]} = {numbered.states[v][cell]}" for v, cell in enumerate(cells) if cell != BLANK]
        pairs = zip(self.spec.later.measurements, self.values[step].tolist(), strict=True)
        known += [f"{measurement.name} = {value:g}" for measurement, value in pairs if not math.isnan(value)]
        return ", ".join(known)

    def names_at(self, step: int) -> Sequence[At]:
        return [At(name, step) for name in self.spec.names]

    def links_at(self, step: int) -> Sequence[tuple[At, At]]:
        arrows = [(self.spec.parents, step), (self.spec.previous, step - 1)][: 2 if step else 1]
        return [(At(u, t), At(v, step)) for parents, t in arrows for v in parents for u in parents[v]]

    def observed_at(self, step: int) -> Sequence[At]:
        return list(compress(self.names_at(step), [*(self.cells[step] != BLANK), *~np.isnan(self.values[step])]))

    def step_of(self, typed: object) -> int:
        position = self.names.find(typed)
        return super().step_of(typed) if position is None else self.names.place(position)[0]

    def hidden(self, variable: Name | None = None) -> int:
        if variable is None:
            return int((self.cells == BLANK).sum(axis=0).argmax())
        return self.spec.numbered.names.position(variable)

    def numeric_series(self, column: Name | None = None) -> NumericSeries:
        if not (measurements := self.spec.later.measurements):
            return super().numeric_series(column)
        m = numeric_column(Names([each.name for each in measurements]), range(len(measurements)), column)
        name, parents, family, _ = measurements[m]
        if min(parents, default=-1) < 0 or name in self.spec.start:
            raise NotApplicable(f"This needs {name!r} to depend on variables of its own step alone.")
        return NumericSeries(name, self.values[:, m], family, 0, parents)

    def between(self, first: int, end: int) -> "DynamicProblem":
        """These steps as a log of their own."""
        labels = None if self.labels is None else self.labels[first:end]
        return DynamicProblem(
            self.spec, self.cells[first:end], self.values[first:end], starts_of([end - first]), labels
        )

    def extended(self, steps: int) -> "DynamicProblem":
        """The log, followed by this many blank steps."""
        cells = np.pad(self.cells, [(0, steps), (0, 0)], constant_values=BLANK)
        values = np.pad(self.values, [(0, steps), (0, 0)], constant_values=np.nan)
        return replace(
            self, cells=cells, values=values, starts=starts_of([len(cells)]), labels=self.timeline.extended(steps)
        )


class Tied(NamedTuple, Generic[Table]):
    """A table or a family, and the `steps` that share it. `at_start` says that it comes from the spec's `start`.

    `column` is the variable's place in the log's `cells` or `values`. `parents` are numbered as in a `Slice`.
    """

    name: Name
    column: int
    parents: tuple[int, ...]
    table: Table
    steps: slice | Ints
    at_start: bool


def tied_tables(spec: DynamicNetwork, starts: Ints) -> tuple[list[Tied[Floats]], list[Tied[Emissions]]]:
    """The tables of the discrete variables and the families of the measurements, for logs that begin at `starts`."""
    firsts: slice | Ints = slice(0, 1)
    others: slice | Ints = slice(1, None)
    if len(starts) > 2:
        firsts, others = starts[:-1], np.delete(np.arange(starts[-1]), starts[:-1])
    tables, families = [], []
    for part, own_steps, at_start in ((spec.first, firsts, True), (spec.later, others, False)):
        for v, name in enumerate(spec.names):
            if at_start and name not in spec.start:
                continue
            steps = own_steps if name in spec.start else slice(None)
            if (m := v - len(spec.numbered)) < 0:
                tables.append(Tied(name, v, part.scopes[v][:-1], part.potentials[v], steps, at_start))
            else:
                measurement = part.measurements[m]
                families.append(Tied(name, m, measurement.parents, measurement.family, steps, at_start))
    return tables, families


class Repeated(Variables):
    """The discrete variables of one step, at every step."""

    def __init__(self, of_step: Variables, names: Unrolled) -> None:
        self.of_step, self.steps = of_step, len(names.timeline)
        count = self.steps * len(of_step)
        super().__init__(names.only(range(count)), OnDemand(count, self._states))

    def _states(self, variable: int) -> tuple[Name, ...]:
        return self.of_step.states[variable % len(self.of_step)]

    @cached_property
    def sizes(self) -> Ints:
        return np.tile(self.of_step.sizes, self.steps)

    @property
    def ragged(self) -> bool:
        return self.of_step.ragged

    def span(self, variable: int) -> slice:
        step, v = divmod(variable, len(self.of_step))
        starts = self.of_step.starts
        return slice(step * starts[-1] + starts[v], step * starts[-1] + starts[v + 1])


def _declared(variables: object) -> dict[Name, Any]:
    if not isinstance(variables, Mapping):
        raise ModelError("Give the variables as a mapping from each name to its states: {'wear': ['ok', 'worn']}.")
    names = checks.checked_names(list(variables), "the variables")
    return {
        name: states if is_measured(states) else checks.checked_names(states, f"the states of {name!r}", variable=name)
        for name, states in zip(names, variables.values(), strict=True)
    }


def _by_name(names: Names, mapping: object, what: str, everyone: Sequence[Name] = ()) -> dict[Name, Any]:
    """A mapping with its keys spelt as in `names`. The word "uniform" stands for such a table for `everyone`."""
    if isinstance(mapping, str) and mapping == checks.UNIFORM:
        return dict.fromkeys(everyone, mapping)
    if not isinstance(mapping, Mapping | None):
        raise ModelError(f"Give `{what}` as a mapping whose keys are the names of variables.")
    positions = checks.checked_scope(names, list(mapping or {}), f"the keys of `{what}`")
    return {names[v]: value for v, value in zip(positions, (mapping or {}).values(), strict=True)}


def _arrows(names: Names, mapping: object, what: str) -> dict[Name, tuple[Name, ...]]:
    """Each variable's parents of one kind."""
    given, arrows = _by_name(names, mapping, what), {}
    for name in names:
        scope = checks.checked_scope(names, given.get(name, ()), f"the `{what}` of {name!r}", variable=name)
        arrows[name] = tuple(names[v] for v in scope)
    return arrows


def _two_steps(
    declared: Mapping[Name, Any],
    previous: Mapping[Name, Sequence[Name]],
    parents: Mapping[Name, Sequence[Name]],
    tables: Mapping[Name, Any],
) -> BayesianNetwork:
    """A network of one step and the discrete variables of the step before. Building it checks the arrows and tables."""
    before = {name: f"{name}[t-1]" for name, states in declared.items() if not is_measured(states)}
    for name, sources in previous.items():
        if measured := [source for source in sources if source not in before]:
            raise ModelError(
                f"{measured[0]!r} is a measurement, so it cannot be a parent of {name!r} in the next step. "
                "Cut its values into states instead.",
                variable=name,
            )
    return BayesianNetwork(
        {**{earlier: declared[name] for name, earlier in before.items()}, **declared},
        {name: [*(before[source] for source in previous[name]), *parents[name]] for name in declared},
        {**dict.fromkeys(before.values(), checks.UNIFORM), **tables},
    )


def _slice_of(network: BayesianNetwork, earlier: int) -> Slice:
    """From a network whose first `earlier` variables are those of the step before."""
    return Slice(
        tuple(tuple(v - earlier for v in scope) for scope in network.scopes[earlier:]),
        network.potentials[earlier:],
        tuple(each._replace(parents=tuple(v - earlier for v in each.parents)) for each in network.measurements),
    )


def _as_log(evidence: Evidence) -> "pd.DataFrame":
    """A DataFrame, from one, from a named Series, from {variable: column}, or from a list of {variable: state}."""
    import pandas as pd

    if isinstance(evidence, pd.Series) and evidence.name is not None:
        evidence = evidence.to_frame()
    elif isinstance(evidence, Mapping) and evidence and all(np.ndim(column) == 1 for column in evidence.values()):
        if len(lengths := set(map(len, evidence.values()))) > 1:
            raise EvidenceError(f"The columns of the log differ in length: {listing(sorted(lengths))}.")
        evidence = pd.DataFrame(evidence)
    elif isinstance(evidence, list | tuple) and all(isinstance(row, Mapping) or is_missing(row) for row in evidence):
        evidence = pd.DataFrame([{} if is_missing(row) else dict(row) for row in evidence], dtype=object)
    if not isinstance(evidence, pd.DataFrame):
        raise EvidenceError(
            "Give the evidence for a dynamic network as a DataFrame with a row for each step and a column for each "
            "variable that was seen, or as a list with a {variable: state} for each step. For many, use infer_many."
        )
    return evidence


def _columns_by_position(names: Names, log: "pd.DataFrame") -> dict[int, int]:
    """The column of each variable that has one."""
    columns: dict[int, int] = {}
    for c, title in enumerate(log.columns):
        v = names.position(title)
        if columns.setdefault(v, c) != c:
            raise EvidenceError(f"The columns {log.columns[columns[v]]!r} and {title!r} both name {names[v]!r}.")
    return columns


def _measured_values(measurement: Measurement, column: "pd.Series") -> Floats:
    cells = column.to_numpy()
    if cells.dtype.kind == "O":
        cells = np.where(column.eq("").to_numpy(dtype=bool, na_value=False), None, cells)
    try:
        return measurement.family.encode(cells, Names(()))[:, 0]
    except EvidenceError as error:
        raise EvidenceError(f"In the column {measurement.name!r}: {error}") from None
