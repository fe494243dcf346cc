"""Evidence from a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bridge.core.errors import EvidenceError, OptionError
from bridge.core.names import Name, Names, listing
from bridge.formats import uai
from bridge.formats.cases import state_columns
from bridge.formats.disk import PathLike, as_path, read_text, suffix_of
from bridge.formats.draft import is_number
from bridge.formats.faults import Fault, at_line, naming
from bridge.formats.ours.axes import read_number
from bridge.formats.ours.document import from_json, from_yaml, located, within
from bridge.formats.ours.fields import mapping, with_keys
from bridge.formats.tables import cells
from bridge.formats.tables.sheet import Sheet, plain_cells, read_sheet
from bridge.models.evidence import finding
from bridge.models.spec import Discrete, Problem, Spec
from bridge.models.variables import Variables
from bridge.queries.infer import problem_of

_PARSERS = {".yaml": from_yaml, ".yml": from_yaml, ".json": from_json}


class _Bare(str):
    """Text that stood without quotes, so that as a feature's value it may be a number or a truth value."""


def load_evidence(path: PathLike, model: Spec, *, encoding: str | None = None, **layout: Any) -> Any:
    """Read evidence for a model, from YAML, JSON, CSV, TSV or a UAI evidence file.

    For a chain the file holds one sequence, and `layout` takes the options of `load_sequences`.
    """
    path = as_path(path)
    is_chain = isinstance(model, Spec) and model.reads_sequences
    if is_chain and suffix_of(path) not in _PARSERS:
        return _one_sequence(path, model, encoding, layout)
    if layout:
        raise OptionError(f"{listing(layout)} would describe a table of sequences, which this evidence is not.")
    problem = None if is_chain else problem_of(model)
    with naming(path, of_data=True):
        if suffix_of(path) in _PARSERS:
            text = read_text(path, encoding)
            with located(text):
                data = _PARSERS[suffix_of(path)](text, _Bare if is_chain else str)
                evidence = _sequence(data, model) if problem is None else _findings(data, problem)
                problem_of(model, evidence)
                return evidence
        if not isinstance(problem, Discrete):
            raise Fault("Evidence on continuous variables is read from .yaml or .json, as `variable: value`.")
        if suffix_of(path) in (".csv", ".tsv"):
            return _one_case(read_sheet(path, encoding), problem.variables)
        return uai.read_evidence(read_text(path, encoding), problem.variables)


def _one_sequence(path: Path, model: Spec, encoding: str | None, layout: dict[str, Any]) -> Any:
    from bridge.formats.sequences import load_sequences

    known = Names(["columns", "by", "header", "blank_lines", "decimal"])
    for option in layout.keys() - set(known):
        raise OptionError(f"load_evidence has no option {option!r}. {known.hint(option)}")
    sequences = load_sequences(path, model, encoding=encoding, **layout)
    if len(sequences) != 1:
        raise EvidenceError(
            f"{path} holds {len(sequences):,} sequences, not one. Read them with bridge.load_sequences (--cases on the "
            "command line); or, if its blank lines are missing steps, give blank_lines='missing' (--blank-lines)."
        )
    return sequences[0]


def _is_null(value: Any, names: Sequence[Name] = ()) -> bool:
    """YAML's words for nothing stay text when parsed, since they may be names."""
    return value is None or (value in ("null", "~") and value not in names)


def _findings(data: Any, problem: Problem) -> dict[Name, Any]:
    evidence: dict[Name, Any] = {}
    for key, known in mapping(data, "the evidence").items():
        with within(key):
            v = problem.names.position(key)
            if problem.names[v] in evidence:
                raise EvidenceError(f"The evidence names {problem.names[v]!r} twice.")
            if isinstance(problem, Discrete):
                evidence[problem.names[v]] = _finding(known, problem.variables, v)
            else:
                evidence[problem.names[v]] = None if _is_null(known) else read_number(known)
    return {name: known for name, known in evidence.items() if known is not None}


def _finding(known: Any, variables: Variables, v: int) -> Any:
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


def _sequence(data: Any, model: Spec) -> Any:
    """A list of steps, or `observations` with the `states` that are known."""
    from bridge.formats.tables.columns import symbols_of
    from bridge.models.hmm import Observed

    if isinstance(data, dict):
        with_keys(data, "a chain's evidence", ["observations"], ["states"])
        known, names = data.get("states") or {}, getattr(model, "states", ())

        def state(name: Any) -> Any:
            return None if _is_null(name, names) else str(name) if isinstance(name, str) else name

        if isinstance(known, dict | list):
            known = {at: state(known[at]) for at in known} if isinstance(known, dict) else list(map(state, known))
        return Observed(_sequence(data["observations"], model), known)
    if not isinstance(data, list):
        raise Fault("Write a chain's evidence as a list with an entry for each step, and null for a missing one.")
    symbols = symbols_of(model)

    def step(value: Any) -> Any:
        if isinstance(value, dict):  # a CRF's features
            return _features(value)
        if isinstance(value, list):
            return [step(part) if symbols is None else str(part) for part in value]
        position = None if symbols is None or value is None else symbols.find(value)
        if symbols is not None and position is not None:
            return symbols[position]
        return None if _is_null(value) else read_number(value) if symbols is None else value

    return [step(value) for value in data]


def _features(value: Any) -> Any:
    """A step of a CRF's input, or a value within it, as Python would write it."""
    if isinstance(value, dict):
        return {str(feature): _features(part) for feature, part in value.items()}
    if isinstance(value, list):
        return list(map(str, value))
    if isinstance(value, _Bare):
        return float(value) if is_number(value) else {"true": True, "false": False}.get(value.lower(), str(value))
    return value


def _one_case(sheet: Sheet, variables: Variables) -> dict[Name, Name]:
    """Variables across the top and one row of states, or a row `variable, state` for each observation."""
    rows = [(plain_cells(row), line) for row, line in zip(sheet.rows, sheet.lines, strict=True) if any(row)]
    if rows and [cell.casefold() for cell in rows[0][0]] == ["variable", "state"]:
        return _listed(rows[1:], variables)
    names = variables.names
    if rows and len(rows[-1][0]) == 2 and names.find(rows[-1][0][0]) is not None and names.find(rows[0][0][-1]) is None:
        return _listed(rows, variables)
    columns, _ = state_columns(sheet, variables)
    count = len(next(iter(columns.values())))
    if count != 1:
        raise EvidenceError(f"The file holds {count:,} cases, not one. Read it with bridge.load_cases (--cases).")
    return {name: column[0] for name, column in columns.items() if column[0] is not None}


def _listed(rows: list[tuple[list[str], int]], variables: Variables) -> dict[Name, Name]:
    evidence: dict[Name, Name] = {}
    for row, line in rows:
        with at_line(line):
            if len(row) != 2:
                raise Fault("Each row holds a variable and its state.")
            v = variables.names.position(row[0])
            name = variables.names[v]
            (state,) = cells.as_names(row[1:], [line], Names(variables.states[v]), f"state of {name!r}")
            if state is not None and evidence.setdefault(name, state) != state:
                raise EvidenceError(f"The evidence gives {name!r} two different states.")
    return evidence
