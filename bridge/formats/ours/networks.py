"""Bayesian and Markov networks in our own format."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from bridge.core.errors import ModelError
from bridge.core.names import Name, Names
from bridge.formats.faults import Fault
from bridge.formats.limits import Allowance
from bridge.formats.ours.axes import Axis, keys_of_row, named_rows, read_table
from bridge.formats.ours.document import within
from bridge.formats.ours.fields import mapping, names_under, with_keys
from bridge.models import checks
from bridge.models.bayesian import BayesianNetwork
from bridge.models.markov import MarkovNetwork

UNIFORM = "uniform"


class _Variables:
    """The variables of a file, against which its scopes and tables are read."""

    def __init__(self, data: Any) -> None:
        with within("variables"):
            if isinstance(data, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in data):
                checks.checked_names([name for name, _ in data], "the variables")
                data = dict(data)
            self.states = {
                name: names_under(data, name, f"the states of {name!r}") for name in mapping(data, "`variables`")
            }
            self.names = Names(checks.checked_names(list(self.states), "the variables"))
        self._axes = {name: Axis(Names(states), f"state of {name!r}") for name, states in self.states.items()}
        self._allowance = Allowance()

    def scope(self, data: Any, what: str) -> list[Name]:
        if not isinstance(data, list | None) or any(isinstance(name, list | dict) for name in data or ()):
            raise Fault(f"Write {what} as a list of variables, such as [a] or [a, b].")
        return [self.names[v] for v in checks.checked_scope(self.names, data or [], what)]

    def keys(self, data: dict[str, Any], part: str) -> dict[Name, Any]:
        """For each variable that is a key of `data[part]`, that key as it was typed."""
        keys: dict[Name, Any] = {}
        with within(part):
            for key in mapping(data.get(part), f"`{part}`"):
                with within(key):
                    name = self.names[self.names.position(key)]
                    if keys.setdefault(name, key) != key:
                        raise Fault(f"The variable {name!r} appears twice in `{part}`.")
        return keys

    def axes(self, scope: Sequence[Name]) -> list[Axis]:
        return [self._axes[name] for name in scope]

    def table(self, data: Any, scope: Sequence[Name]) -> Any:
        shape = [len(self.states[name]) for name in scope]
        self._allowance.take(shape, "This table")
        if data == UNIFORM and shape:
            return np.broadcast_to(1 / shape[-1], shape)
        return read_table(data, self.axes(scope))


def read_bayesian(data: Any) -> BayesianNetwork:
    with_keys(data, "a BayesianNetwork", ["variables", "tables"], ["parents"])
    variables, parents, tables = _Variables(data["variables"]), {}, {}
    for name, key in variables.keys(data, "parents").items():
        with within("parents", key):
            parents[name] = variables.scope(data["parents"][key], f"the parents of {name!r}")
    if data["tables"] == UNIFORM:
        data["tables"] = dict.fromkeys(variables.names, UNIFORM)
    keys = variables.keys(data, "tables")
    for name, key in keys.items():
        with within("tables", key), _in_the_table_of(name):
            tables[name] = variables.table(data["tables"][key], [*parents.get(name, ()), name])
    try:
        return BayesianNetwork(variables.states, parents, tables)
    except ModelError as error:
        place = ["parents" if len(keys) == len(variables.names) else "variables", error.variable]
        if error.variable is not None and error.row is not None:
            key, axes = keys[error.variable], variables.axes(parents.get(error.variable, ()))
            place = ["tables", key, *keys_of_row(data["tables"][key], axes, error.row)]
        with within(*place):
            raise


@contextmanager
def _in_the_table_of(name: Name) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        fault.args = (f"{fault} (In the table of {name!r}, whose axes are its parents and then itself.)",)
        raise


def read_markov(data: Any) -> MarkovNetwork:
    with_keys(data, "a MarkovNetwork", ["variables"], ["factors"])
    variables, factors = _Variables(data["variables"]), []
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


def _rows(variables: Mapping[Name, Sequence[Name]], scope: Sequence[Name], table: Any) -> Any:
    return named_rows(table, [variables[name] for name in scope[:-1]])


def write_bayesian(model: BayesianNetwork) -> dict[str, Any]:
    tables = {name: _rows(model.variables, [*model.parents[name], name], table) for name, table in model.tables.items()}
    parents = {name: parents for name, parents in model.parents.items() if parents}
    return {"variables": dict(model.variables), "parents": parents, "tables": tables}


def write_markov(model: MarkovNetwork) -> dict[str, Any]:
    factors = [{"scope": scope, "table": _rows(model.variables, scope, table)} for scope, table in model.factors]
    return {"variables": dict(model.variables), "factors": factors}
