"""Bayesian networks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from bridge.core.arrays import Floats, concatenated, starts_of
from bridge.core.errors import EvidenceError, ModelError
from bridge.core.names import Name, Names, listing
from bridge.models import checks
from bridge.models.spec import Frozen, NetworkSpec
from bridge.models.variables import Variables


@dataclass(frozen=True, eq=False, repr=False)
class BayesianNetwork(NetworkSpec):
    """P(x) = the product over variables of P(variable | its parents).

    `variables` maps each name to its states. `parents` may leave out variables that have none. A table's axes are
    the parents in order, then the variable, so each innermost row sums to 1.
    """

    variables: Mapping[Name, Sequence[Name]]
    parents: Mapping[Name, Sequence[Name]] = field(default_factory=dict)
    tables: Mapping[Name, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        variables = checks.checked_variables(self.variables)
        names = tuple(variables.names)
        parents = _by_position(variables.names, {} if self.parents is None else self.parents, "parents")
        scopes = [
            [
                *checks.checked_scope(variables.names, parents.get(v, ()), f"the parents of {name!r}", variable=name),
                v,
            ]
            for v, name in enumerate(names)
        ]
        _refuse_cycles(names, scopes)
        given = _by_position(variables.names, self.tables, "tables")
        missing = [name for v, name in enumerate(names) if v not in given]
        if missing:
            raise ModelError(f"There is no table for {listing(missing)}.", variable=missing[0])
        tables = [
            checks.shaped(given[v], variables, scopes[v], f"the table of {name!r}", variable=name)
            for v, name in enumerate(names)
        ]
        entries = _distributions(variables, scopes, tables)
        views = checks.frozen_views(
            entries, [table.shape for table in tables], starts_of([table.size for table in tables])
        )
        self._settle(
            variables=Frozen(zip(names, variables.states, strict=True)),
            parents=Frozen((names[scope[-1]], tuple(names[v] for v in scope[:-1])) for scope in scopes),
            tables=Frozen(zip(names, views, strict=True)),
            numbered=variables,
            scopes=tuple(map(tuple, scopes)),
        )

    def __repr__(self) -> str:
        return f"<BayesianNetwork over {listing(self.variables)}>"

    def intervene(self, settings: Mapping[Name, Name]) -> "BayesianNetwork":
        """A new network in which each of these variables is set to a state, and cut from its parents."""
        if not isinstance(settings, Mapping):
            raise EvidenceError("Give an intervention as a mapping such as {'variable': 'state'}.")
        variables, parents, tables = self.numbered, dict(self.parents), dict(self.tables)
        chosen: dict[int, Name] = {}
        for typed, state in settings.items():
            v = variables.names.position(typed)
            if chosen.setdefault(v, state) != state:
                raise EvidenceError(f"The intervention sets {variables.names[v]!r} to two different states.")
            parents[variables.names[v]] = ()
            tables[variables.names[v]] = np.arange(variables.sizes[v]) == variables.state_position(v, state)
        return BayesianNetwork(self.variables, parents, tables)


def _by_position(names: Names, mapping: Any, what: str) -> dict[int, Any]:
    if not isinstance(mapping, Mapping):
        raise ModelError(f"Give `{what}` as a mapping from a variable's name to its {what.removesuffix('s')}(s).")
    positions = checks.checked_scope(names, list(mapping), f"the keys of `{what}`")
    return dict(zip(positions, mapping.values(), strict=True))


def _refuse_cycles(names: Sequence[Name], scopes: list[list[int]]) -> None:
    if all(max(scope) == scope[-1] and scope.count(scope[-1]) == 1 for scope in scopes):
        return  # every parent is listed before its child
    try:
        TopologicalSorter({scope[-1]: scope[:-1] for scope in scopes}).prepare()
    except CycleError as error:
        cycle = [names[v] for v in error.args[1]]
        raise ModelError(f"The arrows form a cycle: {' -> '.join(map(str, cycle))}.", variable=cycle[0]) from None


def _distributions(variables: Variables, scopes: list[list[int]], tables: list[Floats]) -> Floats:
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
