"""Bayesian, dynamic and Markov networks in our own format."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from bridge.core import checks
from bridge.core.arrays import Floats
from bridge.core.errors import ModelError
from bridge.core.names import Name, Names
from bridge.emissions import Emissions
from bridge.formats.draft import Allowance
from bridge.formats.faults import Fault, within
from bridge.formats.fields import (
    Axis,
    Kind,
    keys_of_row,
    mapping,
    named_parts,
    named_rows,
    names_under,
    read_family,
    read_table,
    with_keys,
    write_family,
)
from bridge.models.bayesian import BayesianNetwork
from bridge.models.dynamic import DynamicNetwork
from bridge.models.markov import MarkovNetwork


class _Variables:
    """The variables of a file, against which its scopes and tables are read."""

    def __init__(self, data: object) -> None:
        with within("variables"):
            data = named_parts(data, "the variables")
            self.states: dict[Name, Any] = {
                name: float if states in ("float", "int") else names_under(data, name, f"the states of {name!r}")
                for name, states in data.items()
            }
            self.names = Names(checks.checked_names(list(self.states), "the variables"))
        discrete = {name: states for name, states in self.states.items() if states is not float}
        self._axes = {name: Axis(Names(states), f"state of {name!r}") for name, states in discrete.items()}
        self._allowance = Allowance()

    def scope(self, data: object, what: str) -> list[Name]:
        if not isinstance(data, list | None) or any(isinstance(name, list | dict) for name in data or ()):
            raise Fault(f"Write {what} as a list of variables, such as [a] or [a, b].")
        return [self.names[v] for v in checks.checked_scope(self.names, data or [], what)]

    def keys(self, data: dict[str, Any], part: str) -> dict[Name, Name]:
        """For each variable that is a key of `data[part]`, that key as it was typed."""
        keys: dict[Name, Name] = {}
        with within(part):
            for key in mapping(data.get(part), f"`{part}`"):
                with within(key):
                    name = self.names[self.names.position(key)]
                    if keys.setdefault(name, key) != key:
                        raise Fault(f"The variable {name!r} appears twice in `{part}`.")
        return keys

    def axes(self, scope: Sequence[Name]) -> list[Axis]:
        for name in scope:
            if name not in self._axes:
                raise Fault(f"{name!r} is a measurement, which can only be a leaf of a Bayesian or dynamic network.")
        return [self._axes[name] for name in scope]

    def table(self, data: object, scope: Sequence[Name]) -> object:
        axes = self.axes(scope)
        shape = [len(axis.names) for axis in axes]
        self._allowance.take(shape, "This table")
        if data == checks.UNIFORM and shape:
            return np.broadcast_to(1 / shape[-1], shape)
        return read_table(data, axes)

    def arrows(self, data: dict[str, Any], part: str) -> dict[Name, list[Name]]:
        """Each variable's parents, as `data[part]` lists them."""
        arrows = {}
        for name, key in self.keys(data, part).items():
            with within(part, key):
                arrows[name] = self.scope(data[part][key], f"the parents of {name!r}")
        return arrows

    def tables(self, data: dict[str, Any], part: str, parents: Mapping[Name, Sequence[Name]]) -> dict[Name, object]:
        """The tables in `data[part]`. The word `uniform` stands for those of all the variables in `parents`."""
        if data.get(part) == checks.UNIFORM:
            data[part] = dict.fromkeys(parents, checks.UNIFORM)
        tables = {}
        for name, key in self.keys(data, part).items():
            given, scope = data[part][key], parents.get(name, ())
            with within(part, key), _in_the_table_of(name):
                is_measured = self.states[name] is float
                tables[name] = (
                    read_family(given, self.axes(scope)) if is_measured else self.table(given, [*scope, name])
                )
        return tables

    def place(
        self, error: ModelError, data: dict[str, Any], part: str, parents: Mapping[Any, Sequence[Name]]
    ) -> list[object]:
        """The keys of what a network's error is about: a row of a table in `data[part]`, or a variable."""
        keys, name = self.keys(data, part), error.variable
        if name in keys and name in self._axes and error.row is not None:
            return [part, keys[name], *keys_of_row(data[part][keys[name]], self.axes(parents.get(name, ())), error.row)]
        parts = [each for each in ("bins", "parents") if name in keys and name in self.keys(data, each)]
        return [next(iter(parts), "variables"), name]


def read_bayesian(data: dict[str, Any]) -> BayesianNetwork:
    with_keys(data, "a BayesianNetwork", ["variables", "tables"], ["parents", "bins"])
    variables, bins = _Variables(data["variables"]), {}
    parents = {name: list[Name]() for name in variables.names} | variables.arrows(data, "parents")
    tables = variables.tables(data, "tables", parents)
    for name, key in variables.keys(data, "bins").items():
        with within("bins", key):
            bins[name] = read_table(data["bins"][key], [], deeper=True)
    try:
        return BayesianNetwork(variables.states, parents, tables, bins)
    except ModelError as error:
        with within(*variables.place(error, data, "tables", parents)):
            raise


def read_dynamic(data: dict[str, Any]) -> DynamicNetwork:
    with_keys(data, "a DynamicNetwork", ["variables", "tables"], ["previous", "parents", "start"])
    variables = _Variables(data["variables"])
    previous, parents = variables.arrows(data, "previous"), variables.arrows(data, "parents")
    both = {name: [*previous.get(name, ()), *parents.get(name, ())] for name in variables.names}
    if data["tables"] == checks.UNIFORM:
        data.setdefault("start", checks.UNIFORM)
    if data.get("start") == checks.UNIFORM:
        data["start"] = {name: checks.UNIFORM for name in previous if previous[name]}
    start = variables.tables(data, "start", parents)
    tables = variables.tables(data, "tables", both)
    try:
        return DynamicNetwork(variables.states, previous, parents, start, tables)
    except ModelError as error:
        part, scopes = ("start", parents) if str(error).startswith("In `start`") else ("tables", both)
        with within(*variables.place(error, data, part, scopes)):
            raise


@contextmanager
def _in_the_table_of(name: Name) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        fault.args = (f"{fault} (In the table of {name!r}, whose first axes are its parents.)",)
        raise


def read_markov(data: dict[str, Any]) -> MarkovNetwork:
    with_keys(data, "a MarkovNetwork", ["variables"], ["factors"])
    variables, factors = _Variables(data["variables"]), []
    with within("variables"):
        variables.axes(variables.names)
    with within("factors"):
        if not isinstance(data.get("factors"), list | None):
            raise Fault("Write `factors` as a list, in which each entry has a `scope` and a `table`.")
        for f, factor in enumerate(data.get("factors") or ()):
            with within(f):
                with_keys(factor, "a factor", ["scope", "table"])
                scope = variables.scope(factor["scope"], "a `scope`")
                with within("table"):
                    factors.append((scope, variables.table(factor["table"], scope)))
    try:
        return MarkovNetwork(variables.states, factors)
    except ModelError as error:
        with within("factors", error.factor):
            raise


def _declared(model: BayesianNetwork | DynamicNetwork) -> dict[Name, object]:
    return {name: "float" if states is float else states for name, states in model.variables.items()}


def _arrows(parents: Mapping[Name, Sequence[Name]]) -> dict[Name, Sequence[Name]]:
    return {name: own for name, own in parents.items() if own}


def _rows(variables: Mapping[Name, Any], parents: Sequence[Name], table: Floats | Emissions) -> object:
    axes = [variables[name] for name in parents]
    return write_family(table, axes) if isinstance(table, Emissions) else named_rows(table, axes)


def write_bayesian(model: BayesianNetwork) -> dict[str, object]:
    tables = {name: _rows(model.variables, model.parents[name], table) for name, table in model.tables.items()}
    bins = {"bins": dict(model.bins)} if model.bins else {}
    return {"variables": _declared(model), **bins, "parents": _arrows(model.parents), "tables": tables}


def write_dynamic(model: DynamicNetwork) -> dict[str, object]:
    states, previous, parents = model.variables, model.previous, model.parents
    return {
        "variables": _declared(model),
        "previous": _arrows(previous),
        "parents": _arrows(parents),
        "start": {name: _rows(states, parents[name], table) for name, table in model.start.items()},
        "tables": {name: _rows(states, [*previous[name], *parents[name]], each) for name, each in model.tables.items()},
    }


def write_markov(model: MarkovNetwork) -> dict[str, object]:
    factors = [{"scope": scope, "table": _rows(model.variables, scope[:-1], table)} for scope, table in model.factors]
    return {"variables": dict(model.variables), "factors": factors}


KINDS = {
    "BayesianNetwork": Kind(read_bayesian, write_bayesian, lambda model: 2 if model.bins or model.measurements else 1),
    "DynamicNetwork": Kind(read_dynamic, write_dynamic, lambda model: 2),
    "MarkovNetwork": Kind(read_markov, write_markov),
}
