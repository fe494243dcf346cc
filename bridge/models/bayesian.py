"""Bayesian networks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from bridge.core import checks
from bridge.core.arrays import Floats, concatenated, starts_of
from bridge.core.errors import EvidenceError, ModelError
from bridge.core.names import Name, Names, as_number, glimpse, listing
from bridge.core.values import Frozen
from bridge.core.variables import Variables
from bridge.emissions import Categorical, Emissions
from bridge.models.evidence import Measurement
from bridge.models.spec import NetworkSpec


@dataclass(frozen=True, eq=False, repr=False)
class BayesianNetwork(NetworkSpec):
    """P(x) = the product over variables of P(variable | its parents).

    `variables` maps each name to its states. `parents` may leave out variables that have none. A table's axes are
    the parents in order, then the variable, so each innermost row sums to 1. "uniform" stands for such a table, or
    for all of them.

    A variable whose states are `float` is a measurement: a leaf with discrete parents. Its table is a Gaussian or a
    Poisson with an entry for each joint state of the parents, the last one varying fastest.

    `bins` maps a variable to the rising numbers that separate its states, so that a raw number is evidence on it.
    `interventions` records what `intervene` has set.
    """

    variables: Mapping[Name, Any]
    parents: Mapping[Name, Sequence[Name]] = field(default_factory=dict)
    tables: Any = field(default_factory=dict)
    bins: Mapping[Name, Sequence[float]] = field(default_factory=dict)
    interventions: Mapping[Name, Name] = field(default_factory=dict, compare=False, kw_only=True)

    directed = True

    def __post_init__(self) -> None:
        order, variables, names = _checked_variables(self.variables)
        variables.bins = _checked_bins(variables, self.bins)
        scopes = _checked_scopes(names, len(variables), {} if self.parents is None else self.parents)
        uniform = isinstance(self.tables, str) and self.tables == checks.UNIFORM
        given = _by_position(names, dict.fromkeys(names, self.tables) if uniform else self.tables, "tables")
        missing = [name for v, name in enumerate(names) if v not in given]
        if missing:
            raise ModelError(f"There is no table for {listing(missing)}.", variable=missing[0])
        potentials = _checked_tables(variables, scopes[: len(variables)], given)
        measurements = tuple(
            checked_measurement(names[v], variables, scopes[v][:-1], given[v])
            for v in range(len(variables), len(names))
        )
        place = {name: v for v, name in enumerate(names)}
        states = [*variables.states, *[float] * len(measurements)]
        tables = [*potentials, *(measurement.family for measurement in measurements)]
        self._settle(
            variables=Frozen((name, states[place[name]]) for name in order),
            parents=Frozen((name, tuple(names[v] for v in scopes[place[name]][:-1])) for name in order),
            tables=Frozen((name, tables[place[name]]) for name in order),
            bins=Frozen((names[v], tuple(edges.tolist())) for v, edges in variables.bins.items()),
            numbered=variables,
            scopes=tuple(scopes[: len(variables)]),
            potentials=tuple(potentials),
            measurements=measurements,
        )
        self._settle(interventions=Frozen(item for item in self.interventions.items() if self._is_set(*item)))

    def __repr__(self) -> str:
        return f"<BayesianNetwork over {glimpse(self.variables)}>"

    @property
    def title(self) -> str:
        if not self.interventions:
            return self.name
        settings = ", ".join(f"{name} = {state}" for name, state in self.interventions.items())
        return f"{self.name or 'the network'} under do({settings})"

    def intervene(self, settings: Mapping[Name, Name]) -> "BayesianNetwork":
        """A new network in which each of these variables is set to a state, and cut from its parents."""
        if not isinstance(settings, Mapping):
            raise EvidenceError("Give an intervention as a mapping such as {'variable': 'state'}.")
        variables, parents, tables = self.numbered, dict(self.parents), dict(self.tables)
        chosen: dict[Name, Name] = {}
        for typed, state in settings.items():
            v = self.names.position(typed)
            name = self.names[v]
            if v >= len(variables):
                raise EvidenceError(f"{name!r} is a measurement and has no children, so setting it changes nothing.")
            position = variables.state_position(v, state)
            if chosen.setdefault(name, variables.states[v][position]) != variables.states[v][position]:
                raise EvidenceError(f"The intervention sets {name!r} to two different states.")
            parents[name], tables[name] = (), np.arange(variables.sizes[v]) == position
        changed = replace(self, parents=parents, tables=tables, interventions={**self.interventions, **chosen})
        return changed.named(self.name)

    def _is_set(self, name: Name, state: Name) -> bool:
        """Whether the tables still hold this intervention, which `dataclasses.replace` may have undone."""
        states = self.variables.get(name, float)
        if states is float or state not in states or self.parents[name]:
            return False
        return bool(self.tables[name][states.index(state)] == 1)


def is_measured(states: object) -> bool:
    """Whether a variable is declared as a number. `int` may be written for a count."""
    return states is float or states is int


def checked_measurement(name: Name, variables: Variables, parents: Sequence[int], family: object) -> Measurement:
    if not isinstance(family, Emissions) or isinstance(family, Categorical) or family.width != 1:
        raise ModelError(
            f"{name!r} is a measurement, so its table is bridge.Gaussian(means, variances) or bridge.Poisson(rates), "
            "with one number of each for each joint state of its parents.",
            variable=name,
        )
    joint_states = math.prod(variables.sizes[list(parents)].tolist())
    if family.state_count != joint_states:
        raise ModelError(
            f"The table of {name!r} has {family.state_count} entries, but its parents have {joint_states} joint "
            "state(s). Give a flat list with one for each, the last parent varying fastest.",
            variable=name,
        )
    states = variables.states[parents[0]] if len(parents) == 1 else range(joint_states)
    return Measurement(name, tuple(parents), family.ordered(states, ()))


def _checked_variables(declared: object) -> tuple[Sequence[Name], Variables, Names]:
    """The names in the user's order; the discrete variables; and their names followed by the measurements'."""
    if not isinstance(declared, Mapping) or not any(map(is_measured, declared.values())):
        variables = checks.checked_variables(declared)
        return variables.names, variables, variables.names
    order = checks.checked_names(list(declared), "the variables")
    states = {name: each for name, each in zip(order, declared.values(), strict=True) if not is_measured(each)}
    if not states:
        raise ModelError("A network needs at least one discrete variable. For numbers alone, use a GaussianField.")
    return order, checks.checked_variables(states), Names([*states, *(name for name in order if name not in states)])


def _checked_bins(variables: Variables, bins: object) -> dict[int, Floats]:
    checked = {}
    for v, given in sorted(_by_position(variables.names, bins or {}, "bins").items()):
        name, states = variables.names[v], variables.states[v]
        edges = checks.numbers(given, f"the bins of {name!r}", variable=name).copy()
        if edges.shape != (len(states) - 1,) or not np.isfinite(edges).all() or (np.diff(edges) <= 0).any():
            raise ModelError(
                f"{name!r} has {len(states)} states, so its bins are the {len(states) - 1} finite, rising number(s) "
                "that separate them. The two outer bins are open.",
                variable=name,
            )
        if any(as_number(state) is not None for state in states):
            raise ModelError(
                f"{name!r} has bins, so a number is a raw value. Give its states names that are not numbers.",
                variable=name,
            )
        checked[v] = edges
    return checked


def _checked_scopes(names: Names, discrete_count: int, parents: object) -> list[tuple[int, ...]]:
    """For each variable, its parents and then itself."""
    given, scopes = _by_position(names, parents, "parents"), []
    for v, name in enumerate(names):
        scope = checks.checked_scope(names, given.get(v, ()), f"the parents of {name!r}", variable=name)
        if scope and max(scope) >= discrete_count:
            raise ModelError(
                f"{names[max(scope)]!r} is a measurement, so it cannot be a parent of {name!r}. "
                "Give it states and `bins` instead.",
                variable=name,
            )
        scopes.append((*scope, v))
    _refuse_cycles(names, scopes)
    return scopes


def _checked_tables(variables: Variables, scopes: Sequence[Sequence[int]], given: Mapping[int, Any]) -> list[Floats]:
    """Read-only tables of the discrete variables."""
    tables = []
    for v, name in enumerate(variables.names):
        if isinstance(given[v], Emissions):
            raise ModelError(
                f"The table of {name!r} is a {type(given[v]).__name__}, but {name!r} has states. "
                "Declare a measurement as `float` in `variables`.",
                variable=name,
            )
        tables.append(checks.shaped(given[v], variables, scopes[v], f"the table of {name!r}", variable=name))
    entries = _distributions(variables, scopes, tables)
    return checks.frozen_views(entries, [table.shape for table in tables], starts_of([table.size for table in tables]))


def _by_position(names: Names, mapping: object, what: str) -> dict[int, Any]:
    if not isinstance(mapping, Mapping):
        raise ModelError(f"Give `{what}` as a mapping from a variable's name to its {what.removesuffix('s')}(s).")
    positions = checks.checked_scope(names, list(mapping), f"the keys of `{what}`")
    return dict(zip(positions, mapping.values(), strict=True))


def _refuse_cycles(names: Sequence[Name], scopes: Sequence[Sequence[int]]) -> None:
    if all(max(scope) == scope[-1] and scope.count(scope[-1]) == 1 for scope in scopes):
        return  # every parent is listed before its child
    try:
        TopologicalSorter({scope[-1]: scope[:-1] for scope in scopes}).prepare()
    except CycleError as error:
        cycle = [names[v] for v in error.args[1]]
        raise ModelError(f"The arrows form a cycle: {' -> '.join(map(str, cycle))}.", variable=cycle[0]) from None


def _distributions(variables: Variables, scopes: Sequence[Sequence[int]], tables: list[Floats]) -> Floats:
    """The tables' entries, concatenated, with every row checked and normalized."""
    row_counts = [table.size // table.shape[-1] for table in tables]

    def refuse(row: int, fault: str) -> ModelError:
        first_rows = starts_of(row_counts)
        v = int(np.searchsorted(first_rows, row, side="right")) - 1
        name, row = variables.names[v], row - int(first_rows[v])
        where = f"The {'row' if len(scopes[v]) > 1 else 'table'} of {describe_row(variables, scopes[v], row)}"
        return ModelError(f"{where} {fault}.{checks.transposition_hint(tables[v])}", variable=name, row=row)

    entries = concatenated(tables)
    checks.normalize_rows(entries, starts_of(np.repeat(variables.sizes, row_counts)), refuse)
    return entries


def describe_row(variables: Variables, scope: Sequence[int], row: int) -> str:
    """Such as "grass for rain=yes". The scope is the parents, then the variable."""
    *parents, v = scope
    states = np.unravel_index(row, variables.sizes[parents]) if parents else ()
    given = [f"{variables.names[u]}={variables.states[u][state]}" for u, state in zip(parents, states, strict=True)]
    return f"{variables.names[v]} for {', '.join(given)}" if given else str(variables.names[v])
