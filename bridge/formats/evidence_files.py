"""Evidence from a file."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bridge.core.errors import EvidenceError, OptionError
from bridge.core.names import Name, Names, is_missing, listing
from bridge.core.options import refuse_unknown
from bridge.core.variables import Variables
from bridge.formats import uai
from bridge.formats.disk import PathLike, as_path, read_text, suffix_of
from bridge.formats.documents import from_json, from_yaml, located
from bridge.formats.faults import Fault, at_line, is_number, naming, within
from bridge.formats.fields import mapping, read_number, with_keys
from bridge.inputs.cases import BLANK, as_positions
from bridge.inputs.cells import marks_a_blank
from bridge.inputs.panels import Observed, StepColumns
from bridge.models.evidence import finding
from bridge.models.sequences import SequenceSpec
from bridge.models.spec import Evidence, Spec, checked_spec

if TYPE_CHECKING:
    from bridge.formats.tables import Sheet

_PARSERS = {".yaml": from_yaml, ".yml": from_yaml, ".json": from_json}


class _Bare(str):
    """Text that stood without quotes, so that as a feature's value it may be a number or a truth value."""


def load_evidence(path: PathLike, model: Spec, *, encoding: str | None = None, **layout: Any) -> Evidence:
    """Read evidence for a model, from YAML, JSON, CSV, TSV, Excel or a UAI evidence file.

    For a chain or a dynamic network the file holds one sequence, and `layout` takes the options of `load_sequences`.
    """
    path, is_sequence = as_path(path), checked_spec(model).reads_sequences
    is_table = suffix_of(path) in (".csv", ".tsv", ".xlsx")
    if is_sequence and suffix_of(path) not in _PARSERS:
        return _one_sequence(path, model, encoding, layout)
    if unused := layout.keys() - ({"decimal"} if is_table else set()):
        raise OptionError(f"{listing(sorted(unused))} would describe a table of sequences, which this evidence is not.")
    with naming(path, of_data=True):
        if suffix_of(path) in _PARSERS:
            text = read_text(path, encoding)
            with located(text):
                evidence = _from_document(_PARSERS[suffix_of(path)](text, _Bare if is_sequence else str), model)
        elif not (problem := model.given()).with_states:
            raise Fault("Evidence on continuous variables is read from .yaml or .json, as `variable: value`.")
        elif is_table:
            from bridge.formats.tables import Sheet

            evidence = _one_case(Sheet(path, encoding, layout.get("decimal")), problem.names, problem.with_states)
        else:
            evidence = uai.read_evidence(read_text(path, encoding), problem.with_states)
        model.given(evidence)
        return evidence


def _one_sequence(path: Path, model: Spec, encoding: str | None, layout: dict[str, Any]) -> Evidence:
    from bridge.formats.sequence_files import Layout, load_sequences

    refuse_unknown(layout, {field.name for field in fields(Layout)} - {"labels"}, "load_evidence")
    sequences = load_sequences(path, model, encoding=encoding, **layout)
    if len(sequences) != 1:
        raise EvidenceError(
            f"{path} holds {len(sequences):,} sequences, not one. Read them with bridge.load_sequences (--cases on the "
            "command line); or, if its blank lines are missing steps, give blank_lines='missing'."
        )
    return sequences[0]


def _from_document(data: object, model: Spec) -> Evidence:
    if isinstance(model, SequenceSpec):
        return _log(data, model.step_columns) if model.step_columns.by_name else _sequence(data, model)
    problem = model.given()
    return _findings(data, problem.names, problem.with_states)


def _is_null(value: object, names: Sequence[Name] = ()) -> bool:
    """YAML's words for nothing stay text when parsed, since they may be names."""
    return value is None or (value in ("null", "~") and value not in names)


def _findings(data: object, names: Names, variables: Variables) -> dict[Name, object]:
    """`names` lists the discrete `variables`, and then those that are numbers."""
    evidence: dict[Name, object] = {}
    for key, known in mapping(data, "the evidence").items():
        with within(key):
            v = names.position(key)
            if names[v] in evidence:
                raise EvidenceError(f"The evidence names {names[v]!r} twice.")
            if v < len(variables):
                evidence[names[v]] = _finding(known, variables, v)
            else:
                evidence[names[v]] = None if _is_null(known) else read_number(known)
    return {name: known for name, known in evidence.items() if known is not None}


def _finding(known: object, variables: Variables, v: int) -> object:
    """A state, a list of states or a likelihood, with the model's own names."""
    states = variables.states[v]
    if _is_null(known, states):
        return None
    if isinstance(known, dict):
        known = {state: read_number(weight) for state, weight in known.items()}
        finding(variables, v, known)
        return {states[variables.state_position(v, state)]: weight for state, weight in known.items()}
    if isinstance(known, list):
        return [states[variables.state_position(v, state)] for state in known]
    return states[variables.state_position(v, known)]


def _log(data: object, reads: StepColumns) -> list[dict[Name, object]]:
    if not isinstance(data, list):
        raise Fault("Write a log as a list with a mapping `variable: state` for each step, and null for a blank one.")
    steps, states = [], [tuple(each) for each in reads.symbols if each]
    names, variables = Names(reads.names), Variables(reads.names[: len(states)], states)
    for step, known in enumerate(data):
        with within(step):
            steps.append(_findings(None if _is_null(known) else known, names, variables))
    return steps


def _sequence(data: object, model: SequenceSpec) -> object:
    """A list of steps, or `observations` with the `states` that are known."""
    if isinstance(data, dict):
        with_keys(data, "a chain's evidence", ["observations"], ["states"])
        known, names = data.get("states") or {}, model.known_states or ()

        def state(name: object) -> object:
            return None if _is_null(name, names) else str(name) if isinstance(name, str) else name

        if isinstance(known, dict | list):
            known = {at: state(known[at]) for at in known} if isinstance(known, dict) else list(map(state, known))
        return Observed(_sequence(data["observations"], model), known)
    if not isinstance(data, list):
        raise Fault("Write a chain's evidence as a list with an entry for each step, and null for a missing one.")
    if model.step_columns.features is not None:
        return [None if _is_null(step) else _features(step) for step in data]
    columns, steps = [Names(symbols) for symbols in model.step_columns.symbols], []
    for step, value in enumerate(data):
        with within(step):
            if not isinstance(value, list):
                steps.append(_observation(value, columns[0]))
            elif len(value) == len(columns):
                steps.append(list(map(_observation, value, columns)))
            else:
                raise EvidenceError(f"Step {step} holds {len(value)} values, but the model reads {len(columns)}.")
    return steps


def _observation(value: object, symbols: Names) -> object:
    """A symbol, or a number where there are no symbols."""
    if value is not None and (position := symbols.find(value)) is not None:
        return symbols[position]
    return None if _is_null(value) else value if symbols else read_number(value)


def _features(value: object) -> object:
    """A step of a CRF's input, or a value within it, as Python would write it."""
    if isinstance(value, dict):
        return {str(feature): _features(part) for feature, part in value.items()}
    if isinstance(value, list):
        return list(map(str, value))
    if isinstance(value, _Bare):
        return float(value) if is_number(value) else {"true": True, "false": False}.get(value.lower(), str(value))
    return value


def _one_case(sheet: "Sheet", names: Names, variables: Variables) -> dict[Name, object]:
    """Variables across the top and one row of states, or a row `variable, state` for each observation."""
    from bridge.formats.case_tables import cases_in

    rows = [(row, line) for line, row in zip(sheet.cells.index, sheet.rows(), strict=True) if any(row)]
    if rows and [cell.casefold() for cell in rows[0][0]] == ["variable", "state"]:
        return _listed(rows[1:], names, variables)
    if rows and len(rows[-1][0]) == 2 and names.find(rows[-1][0][0]) is not None and names.find(rows[0][0][-1]) is None:
        return _listed(rows, names, variables)
    cases = cases_in(sheet, names, variables)
    if len(cases) != 1:
        raise EvidenceError(f"The file holds {len(cases):,} cases, not one. Read it with bridge.load_cases (--cases).")
    return {name: known for name, known in cases.to_dict("records")[0].items() if not is_missing(known)}


def _listed(rows: list[tuple[list[str], int]], names: Names, variables: Variables) -> dict[Name, object]:
    import pandas as pd

    evidence: dict[Name, object] = {}
    for row, line in rows:
        with at_line(line):
            if len(row) != 2:
                raise Fault("Each row holds a variable and its state.")
            v, cell = names.position(row[0]), row[1]
            if v < len(variables):
                states, kind = variables.states[v], f"state of {names[v]!r}"
                (position,), faults = as_positions(pd.Series([cell]), states, kind, variables.bins.get(v))
                if faults:
                    raise EvidenceError(f"{faults[0]} Leave the cell blank if it is missing.")
                known: object = None if position == BLANK else states[position]
            else:
                known = None if marks_a_blank(cell) else read_number(cell)
            if known is not None and evidence.setdefault(names[v], known) != known:
                raise EvidenceError(f"The evidence gives {names[v]!r} two different values.")
    return evidence
