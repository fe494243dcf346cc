"""Results as JSON, as CSV and TSV, and a sampler's draws as netCDF."""

from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

from bridge.answers.answer import Answer
from bridge.answers.best import Best
from bridge.checking.comparison import Comparison
from bridge.core.display import Displayed
from bridge.core.quiet import quiet
from bridge.formats.disk import replacing, suffix_of, write_text
from bridge.formats.faults import Fault, naming
from bridge.formats.ours.layout import as_json
from bridge.formats.tables.sheet import guarded

SUFFIXES = (".csv", ".tsv", ".json", ".nc")

_PLAN = ("order", "width", "memory", "work", "seconds", "conditioned", "refusal")
_FIT = ("method", "log_likelihood", "parameters", "observations", "aic", "bic", "iterations", "doubt", "notes")
_DIAGNOSTICS = ("elbo", "doubt", "chains", "draws", "ess", "r_hat", "acceptance_rate")


def check_suffix(path: Path) -> None:
    if suffix_of(path) not in SUFFIXES or path.name.lower().endswith(".nc.gz"):
        raise Fault(
            "A result is saved as .csv, .tsv or .json, and a sampler's draws as .nc. For a page, use save_html."
        )


def save_result(result: Any, path: Path) -> None:
    suffix = suffix_of(path)
    with naming(path):
        check_suffix(path)
        if suffix == ".nc":
            trace = _trace(result)
        else:
            text = json_of(result) if suffix == ".json" else csv_of(result, "\t" if suffix == ".tsv" else ",")
    if suffix != ".nc":
        return write_text(path, text)
    with replacing(path) as temporary, quiet():
        try:
            return trace.to_netcdf(str(temporary), engine="h5netcdf")
        except ValueError as error:
            raise Fault(f"netCDF cannot hold a variable's name ({error}). Rename the variable.") from None


def _trace(result: Any) -> Any:
    trace = result if hasattr(result, "to_netcdf") else getattr(result, "trace", None)
    if trace is None:
        raise Fault("Only the answer of a sampler, such as gibbs, has draws to save as netCDF.")
    if not hasattr(trace, "to_netcdf"):
        raise Fault("netCDF cannot hold a name with a slash. Rename the variable.")
    return trace


def json_of(result: Any) -> str:
    return as_json(_data(result)) + "\n"


def _data(result: Any) -> Any:
    if isinstance(result, Answer):
        known = {name: value for name in _DIAGNOSTICS if (value := getattr(result, name, None)) is not None}
        return {"method": result.method, "log_z": result.log_z, **known, "marginals": _marginals(result)}
    if isinstance(result, Comparison):
        return {"seed": result.seed, "methods": {name: _judged(result, name) for name in result.verdicts}}
    if isinstance(result, Best):
        states = dict(result.states) if isinstance(result.states, Mapping) else list(result.states)
        return {"log_weight": result.log_weight, "states": states}
    if isinstance(result, Displayed) and hasattr(result, "refusal"):
        return {name: getattr(result, name) for name in _PLAN}
    if isinstance(result, Displayed) and hasattr(result, "history"):
        return {name: getattr(result, name) for name in _FIT}
    if is_dataclass(result) and not isinstance(result, type) and not hasattr(result, "to_frame"):
        fields = asdict(result)
        if all(isinstance(value, str | int | float | None) for value in fields.values()):
            return fields
    frame = _frame(result)
    if not frame.columns.is_unique:
        raise Fault("Two columns of this result have one name, which JSON cannot hold. Save it as .csv.")
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _judged(comparison: Comparison, method: str) -> dict[str, Any]:
    verdict, answer = comparison.verdicts[method], comparison.answers.get(method)
    judged = {"status": verdict.status, "reason": verdict.reason, "max_error": verdict.max_error}
    if answer is None:
        return judged | {"seconds": None, "marginals": None}
    return judged | {"seconds": answer.seconds} | {key: part for key, part in _data(answer).items() if key != "method"}


def _marginals(answer: Answer) -> dict[Any, dict[Any, float]]:
    return {
        name: dict(marginal) if isinstance(marginal, Mapping) else {"mean": marginal.mean, "sd": marginal.sd}
        for name, marginal in answer.items()
    }


def _frame(result: Any) -> Any:
    """A DataFrame in which any index that says something has become columns."""
    import pandas as pd

    if isinstance(result, Best):
        if isinstance(result.states, Mapping):
            return pd.DataFrame(result.states.items(), columns=["variable", "state"], dtype=object)
        return pd.DataFrame({"step": range(len(result.states)), "state": result.states})
    if not isinstance(result, pd.DataFrame) and not hasattr(result, "to_frame"):
        advice = " Try .json." if isinstance(result, Displayed) else ""
        raise Fault(f"A {type(result).__name__} is neither a model nor a result that this format can hold.{advice}")
    frame = result if isinstance(result, pd.DataFrame) else result.to_frame()
    silent = frame.index.names == [None] and frame.index.dtype.kind == "i"
    return frame if silent else frame.reset_index(allow_duplicates=True)


def csv_of(result: Any, separator: str = ",") -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it, which our readers take off."""
    frame = _frame(result)
    titles = [guarded(str(title)) for title in frame.columns]
    if separator == "\t":
        _refuse_breaks(titles)
    frame = frame.set_axis(range(len(titles)), axis=1)
    for position, column in frame.items():
        if column.dtype.kind == "O":
            texts = [cell for cell in column.unique() if isinstance(cell, str)]
            if separator == "\t":
                _refuse_breaks(texts)
            risky = {cell: guarded(cell) for cell in texts if guarded(cell) != cell}
            if risky:
                frame[position] = column.astype(object).replace(risky)
    return str(frame.to_csv(sep=separator, header=titles, index=False, lineterminator="\n"))


def _refuse_breaks(texts: list[str]) -> None:
    for text in texts:
        if not set(text).isdisjoint("\t\n\r"):
            raise Fault(f"TSV cannot hold the tab or line break in {text!r:.60}. Save this as .csv.")
