"""Markov chains, HMMs and CRFs in our own format."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

from bridge.core.errors import ModelError
from bridge.core.names import Names
from bridge.formats.faults import Fault
from bridge.formats.limits import Allowance
from bridge.formats.ours.axes import Axis, keys_of_row, named_rows, read_number, read_table
from bridge.formats.ours.document import within
from bridge.formats.ours.fields import choice, mapping, names_under, with_keys
from bridge.models.crf import CRF
from bridge.models.emissions import Categorical, Emissions, Gaussian, Poisson
from bridge.models.hmm import HMM
from bridge.models.markov_chain import MarkovChain

_FAMILIES: dict[str, Any] = {family.__name__: family for family in (Categorical, Gaussian, Poisson)}


def _table(data: dict[str, Any], key: str, *axes: Axis, deeper: bool = False) -> Any:
    with within(key):
        return read_table(data[key], axes, deeper=deeper)


@contextmanager
def _pointing_at_rows(data: dict[str, Any], states: Axis) -> Iterator[None]:
    """A chain's errors give the name of the table at fault, and the state of its row."""
    try:
        yield
    except ModelError as error:
        key = error.variable
        rows = keys_of_row(data[key], [states], error.row) if key in data and key not in ("start", "columns") else []
        with within(key, *rows):
            raise


def _dynamics(data: dict[str, Any]) -> tuple[Axis, Any, Any]:
    states = Axis(Names(names_under(data, "states", "the states")), "state")
    return states, _table(data, "start", states), _table(data, "transitions", states, states)


def read_markov_chain(data: Any) -> MarkovChain:
    states, start, transitions = _dynamics(with_keys(data, "a MarkovChain", ["states", "start", "transitions"]))
    with _pointing_at_rows(data, states):
        return MarkovChain(states.names, start, transitions)


def read_hmm(data: Any) -> HMM:
    with_keys(data, "an HMM", ["states", "start", "transitions", "emissions"], ["columns"])
    states, start, transitions = _dynamics(data)
    columns = names_under(data, "columns", "the columns") if "columns" in data else ()
    with within("emissions"):
        emissions = _emissions(mapping(data["emissions"], "`emissions`"), states)
    with _pointing_at_rows(data, states):
        return HMM(states.names, start, transitions, emissions, columns)


def _emissions(data: dict[str, Any], states: Axis) -> Emissions:
    kind = choice(data, "kind", list(_FAMILIES))
    keys = [field.name for field in fields(_FAMILIES[kind])]
    with_keys(data, f"{kind} emissions", ["kind", *keys])
    if kind == "Categorical":
        symbols = Axis(Names(names_under(data, "symbols", "the symbols")), "symbol")
        arguments = [symbols.names, _table(data, "probabilities", states, symbols)]
    else:
        arguments = [_table(data, key, states, deeper=True) for key in keys]
    with _pointing_at_rows(data, states):
        return _FAMILIES[kind](*arguments)


def read_crf(data: Any) -> CRF:
    with_keys(data, "a CRF", ["labels"], ["weights", "transitions"])
    labels = Axis(Names(names_under(data, "labels", "the labels") if data["labels"] != [] else ()), "label")
    weights = {}
    with within("weights"):
        for feature, row in mapping(data.get("weights"), "`weights`").items():
            with within(feature):
                given = mapping(row, "a feature's weights")
                found = {
                    labels.names[labels.names.position(label, "label")]: read_number(given[label]) for label in given
                }
                if len(found) < len(given) or str(feature) in weights:
                    raise Fault(f"The feature {feature!r}, or one of its labels, appears twice.")
                weights[str(feature)] = found
    for key, rows in (("transitions", len(labels.names)), ("weights", len(weights))):
        Allowance().take([rows, len(labels.names)], f"The table of {key}")
    return CRF(labels.names[:], weights, _table(data, "transitions", labels, labels) if "transitions" in data else None)


def write_markov_chain(model: MarkovChain | HMM) -> dict[str, Any]:
    transitions = named_rows(model.transitions, [model.states])
    return {"states": model.states, "start": model.start.tolist(), "transitions": transitions}


def write_hmm(model: HMM) -> dict[str, Any]:
    kind = type(model.emissions).__name__
    if kind not in _FAMILIES:
        raise Fault(f"Emissions of the class {kind} are code, which no file can hold.")
    emissions: dict[str, Any] = {"kind": kind}
    for field in fields(_FAMILIES[kind]):
        value = getattr(model.emissions, field.name)
        emissions[field.name] = value if field.name == "symbols" else named_rows(value, [model.states])
    return write_markov_chain(model) | ({"columns": model.columns} if model.columns else {}) | {"emissions": emissions}


def write_crf(model: CRF) -> dict[str, Any]:
    if model.has_functions:
        raise Fault("This CRF has feature functions, which no file can hold. Give it features by name instead.")
    weights = {feature: dict(row) for feature, row in model.weights.items()}
    return {"labels": model.labels, "transitions": named_rows(model.transitions, [model.labels]), "weights": weights}
