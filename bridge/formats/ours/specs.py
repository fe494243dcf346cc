"""The version of the format, and the table of the kinds of spec that it holds."""

from pkgutil import resolve_name
from typing import Any

from bridge.formats.faults import Fault
from bridge.formats.ours.document import from_json, from_yaml, located, within
from bridge.formats.ours.fields import choice
from bridge.formats.ours.layout import as_json, as_yaml
from bridge.models.spec import Spec

VERSION = 1

#: For each kind of spec, "module:name" in this folder, where the module has `read_name` and `write_name`.
KINDS = {
    "BayesianNetwork": "networks:bayesian",
    "MarkovNetwork": "networks:markov",
    "MarkovChain": "chains:markov_chain",
    "HMM": "chains:hmm",
    "CRF": "chains:crf",
    "GaussianField": "gaussian:field",
}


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


def _code(verb: str, kind: str) -> Any:
    return resolve_name("bridge.formats.ours." + KINDS[kind].replace(":", f":{verb}_"))


def _spec(document: Any) -> Spec:
    if not isinstance(document, dict) or "version" not in document:
        raise Fault(f"A model's file is a mapping with `version: {VERSION}` and a `kind`, such as BayesianNetwork.")
    if document["version"] not in (VERSION, str(VERSION), f"{VERSION}.0"):
        with within("version"):
            raise Fault(f"This release reads version {VERSION} of the format, not {document['version']!r:.40}.")
    kind = choice(document, "kind", list(KINDS))
    return _code("read", kind)({key: part for key, part in document.items() if key not in ("version", "kind")})


def _document(model: Spec) -> dict[str, Any]:
    kind = next((parent.__name__ for parent in type(model).__mro__ if parent.__name__ in KINDS), None)
    if kind is None:
        raise Fault(f"A {type(model).__name__} is made of functions, which no file can hold.")
    return {"version": VERSION, "kind": kind, **_code("write", kind)(model)}
