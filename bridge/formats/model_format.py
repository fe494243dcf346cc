"""Our own format: its versions, the kinds of spec that it holds, and the fields of chains and Gaussian fields."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.core.names import Name, Names
from bridge.formats import network_fields
from bridge.formats.documents import as_json, as_yaml, from_json, from_yaml, located
from bridge.formats.draft import Allowance
from bridge.formats.faults import Fault, within
from bridge.formats.fields import (
    Axis,
    Kind,
    mapping,
    named_rows,
    names_under,
    one_of,
    pointing_at_rows,
    read_family,
    read_number,
    read_table,
    with_keys,
    write_family,
)
from bridge.models.crf import CRF
from bridge.models.hmm import HMM
from bridge.models.markov_chain import MarkovChain
from bridge.models.spec import Spec

if TYPE_CHECKING:
    from bridge.models.gaussian_field import GaussianField

VERSIONS = (1, 2)

_FAMILIES_OF_VERSION_1 = ("Categorical", "Gaussian", "Poisson")


def read_yaml(text: str) -> Spec:
    with located(text):
        return _spec(from_yaml(text))


def read_json(text: str) -> Spec:
    with located(text):
        return _spec(from_json(text))


def write_yaml(model: Spec) -> str:
    return as_yaml(_document(model))


def write_json(model: Spec) -> str:
    document = _document(model)
    variables = document.get("variables")
    if isinstance(variables, dict) and any(isinstance(name, int) for name in variables):
        document["variables"] = list(variables.items())  # JSON's keys are text, which would turn 0 into "0"
    return as_json(document) + "\n"


def _spec(document: object) -> Spec:
    if not isinstance(document, dict) or "version" not in document:
        raise Fault("A model's file is a mapping with `version: 1` and a `kind`, such as BayesianNetwork.")
    if not any(document["version"] in (version, str(version), f"{version}.0") for version in VERSIONS):
        with within("version"):
            raise Fault(f"This release reads the format up to version {VERSIONS[-1]}, not {document['version']!r:.40}.")
    kind = KINDS[one_of(document, "kind", list(KINDS))]
    return kind.read({key: part for key, part in document.items() if key not in ("version", "kind")})


def _document(model: Spec) -> dict[str, object]:
    kind = next((parent.__name__ for parent in type(model).__mro__ if parent.__name__ in KINDS), None)
    if kind is None:
        raise Fault(f"A {type(model).__name__} is made of functions, which no file can hold.")
    return {"version": KINDS[kind].version(model), "kind": kind, **KINDS[kind].write(model)}


def _table(data: dict[str, Any], key: str, *axes: Axis) -> Any:
    with within(key):
        return read_table(data[key], axes)


def _dynamics(data: dict[str, Any]) -> tuple[Axis, Any, Any]:
    states = Axis(Names(names_under(data, "states", "the states")), "state")
    return states, _table(data, "start", states), _table(data, "transitions", states, states)


def _read_markov_chain(data: dict[str, Any]) -> MarkovChain:
    states, start, transitions = _dynamics(with_keys(data, "a MarkovChain", ["states", "start", "transitions"]))
    with pointing_at_rows(data, [states]):
        return MarkovChain(states.names, start, transitions)


def _read_hmm(data: dict[str, Any]) -> HMM:
    with_keys(data, "an HMM", ["states", "start", "transitions", "emissions"], ["columns"])
    states, start, transitions = _dynamics(data)
    columns = names_under(data, "columns", "the columns") if "columns" in data else ()
    with within("emissions"):
        emissions = read_family(data["emissions"], [states])
    with pointing_at_rows(data, [states]):
        return HMM(states.names, start, transitions, emissions, columns)


def _read_crf(data: dict[str, Any]) -> CRF:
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


def _write_markov_chain(model: MarkovChain | HMM) -> dict[str, object]:
    transitions = named_rows(model.transitions, [model.states])
    return {"states": model.states, "start": model.start.tolist(), "transitions": transitions}


def _write_hmm(model: HMM) -> dict[str, object]:
    columns = {"columns": model.columns} if model.columns else {}
    return _write_markov_chain(model) | columns | {"emissions": write_family(model.emissions, [model.states])}


def _write_crf(model: CRF) -> dict[str, object]:
    if model.has_functions:
        raise Fault("This CRF has feature functions, which no file can hold. Give it features by name instead.")
    weights = {feature: dict(row) for feature, row in model.weights.items()}
    return {"labels": model.labels, "transitions": named_rows(model.transitions, [model.labels]), "weights": weights}


def _read_field(data: dict[str, Any]) -> "GaussianField":
    from bridge.models.gaussian_field import GaussianField

    with_keys(data, "a GaussianField", ["variables", "mean", "precision"])
    axis = Axis(Names(names_under(data, "variables", "the variables")), "variable")
    with within("mean"):
        mean = read_table(data["mean"], [axis])
    with within("precision"):
        given = data["precision"]
        precision = _sparse(given, axis.names) if isinstance(given, dict) else read_table(given, [axis, axis])
        return GaussianField(axis.names[:], mean, precision)


def _sparse(rows: dict[Any, Any], names: Names) -> Any:
    """From {variable: {variable: entry}}, where what is left out is 0."""
    from scipy import sparse

    entries: dict[tuple[int, int], float] = {}
    for name, row in rows.items():
        with within(name):
            for other, entry in mapping(row, "a row of `precision`").items():
                place = names.position(name), names.position(other)
                if place in entries:
                    raise Fault(f"The entry for {name!r} and {other!r} appears twice.")
                entries[place] = read_number(entry)
    places = np.array(list(entries), dtype=np.int64).reshape(-1, 2)
    return sparse.coo_array((list(entries.values()), tuple(places.T)), shape=(len(names),) * 2)


def _write_field(model: "GaussianField") -> dict[str, object]:
    from scipy import sparse

    names, entries = model.variables, sparse.coo_array(model.precision)
    rows: dict[Name, dict[Name, float]] = {name: {} for name in names}
    for row, column, entry in zip(entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), strict=True):
        rows[names[row]][names[column]] = entry
    return {"variables": names, "mean": model.mean.tolist(), "precision": rows}


#: By the name of the spec's class.
KINDS = {
    **network_fields.KINDS,
    "MarkovChain": Kind(_read_markov_chain, _write_markov_chain),
    "HMM": Kind(
        _read_hmm, _write_hmm, lambda model: 1 if type(model.emissions).__name__ in _FAMILIES_OF_VERSION_1 else 2
    ),
    "CRF": Kind(_read_crf, _write_crf),
    "GaussianField": Kind(_read_field, _write_field),
}
