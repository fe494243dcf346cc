"""Saving: results as JSON, CSV and TSV, a sampler's draws as netCDF, and models in their own formats."""

import datetime
import io
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeGuard, runtime_checkable

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.best import Best
from bridge.answers.expectation import Expectation
from bridge.answers.fitted import Fitted
from bridge.answers.sampled import SampledAnswer
from bridge.answers.verdict import Comparison, Verdict
from bridge.core.display import Displayed
from bridge.core.errors import OptionError
from bridge.core.quiet import quiet
from bridge.engines.builtin.graph.plan import Plan
from bridge.formats.disk import PathLike, as_path, replacing, suffix_of, write_text
from bridge.formats.documents import as_json
from bridge.formats.faults import Fault, naming
from bridge.formats.files import save_model
from bridge.formats.formulas import guarded
from bridge.inputs.timeline import StepNames
from bridge.models.spec import Spec

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = (".csv", ".tsv", ".json", ".nc")

_PLAN = ("order", "width", "memory", "work", "seconds", "conditioned", "refusal")
_FIT = (
    "method",
    "log_likelihood",
    "parameters",
    "observations",
    "aic",
    "bic",
    "iterations",
    "doubt",
    "misfit",
    "notes",
)
_OWN_COLUMNS = ("sequence", "step", "possible", "log_weight")
_SAMPLER = ("chains", "draws", "ess", "r_hat", "acceptance_rate")


@runtime_checkable
class _Tabular(Protocol):
    def to_frame(self) -> "pd.DataFrame": ...


@runtime_checkable
class _Traced(Protocol):
    trace: object


def save(value: object, path: PathLike, *, numbered: bool = False) -> None:
    """Write a model or a result, whole or not at all, in the format that the file's suffix names.

    A result goes to .csv, .tsv or .json, and a sampler's trace to .nc. With `numbered`, a network's variables and
    states give up their names for their positions, as UAI requires.
    """
    if isinstance(value, str | Path):
        raise OptionError("Give the model or result first, then the path: bridge.save(model, 'model.yaml').")
    path = as_path(path)
    model, suffix = value.model if isinstance(value, Fitted) else value, suffix_of(path)
    if isinstance(model, Spec) and suffix != ".nc":
        return save_model(model, path, numbered)
    with naming(path):
        check_suffix(path)
        if suffix == ".nc":
            content = _netcdf_of(value)
        else:
            text = json_of(value) if suffix == ".json" else csv_of(value, "\t" if suffix == ".tsv" else ",")
    if suffix != ".nc":
        return write_text(path, text)
    with replacing(path) as temporary:
        temporary.write_bytes(content)
    return None


def check_suffix(path: Path) -> None:
    if suffix_of(path) not in SUFFIXES or path.name.lower().endswith(".nc.gz"):
        raise Fault(
            "A result is saved as .csv, .tsv or .json, and a sampler's draws as .nc. For a page, use save_html."
        )


def _netcdf_of(result: object) -> bytes:
    """The file is built in memory, because HDF5 crashes the process when a write to disk fails."""
    trace, content = result.trace if isinstance(result, _Traced) else result, io.BytesIO()
    if not isinstance(trace, Mapping) or "posterior" not in trace:
        raise Fault("Only the answer of a sampler, such as gibbs, has draws to save as netCDF.")
    with quiet():
        import h5netcdf
        import xarray as xr

        with h5netcdf.File(content, "w") as file:
            for name, group in trace.items():
                dataset = group.to_dataset() if isinstance(group, xr.DataTree) else group
                packed = {variable: {"zlib": True} for variable in dataset.data_vars}
                try:
                    dataset.dump_to_store(xr.backends.H5NetCDFStore(file, name, "a"), encoding=packed)
                except ValueError as error:
                    raise Fault(f"netCDF cannot hold a variable's name ({error}). Rename the variable.") from None
    return content.getvalue()


def json_of(result: object, title: str = "") -> str:
    """`title` names the model, for a result that does not know it."""
    data = _data(result)
    return as_json({"model": title, **data} if title and isinstance(data, dict) else data) + "\n"


def _data(result: object) -> Any:
    if isinstance(result, Answer):
        return _titled(result.title) | {"method": result.method, **_answered(result)}
    if isinstance(result, Comparison):
        methods = {name: _judged(result, name) for name in result.verdicts}
        best = {} if result.best_state is None else {"best_state": _data(result.best_state)}
        return _titled(result.model.title) | {"seed": result.seed, "methods": methods, **best}
    if isinstance(result, Verdict):
        return asdict(result) | {"blamed": {str(name): state for name, state in result.blamed.items()}}
    if isinstance(result, Best):
        states = result.states
        plain = {_key(name): states[name] for name in states} if isinstance(states, Mapping) else list(states)
        return {"log_weight": result.log_weight, **_index_of(result.labels), "states": plain}
    if _are_explanations(result):
        return list(map(_data, result))
    if isinstance(result, Plan | Fitted):
        fields = {name: getattr(result, name) for name in (_PLAN if isinstance(result, Plan) else _FIT)}
        return {name: list(map(_key, value)) if isinstance(value, tuple) else value for name, value in fields.items()}
    if isinstance(result, Expectation):
        return asdict(result)
    frame = _frame(result)
    rows = np.where(frame.isna().to_numpy(), np.array(None), frame.to_numpy(object)).tolist()
    titles = list(map(_key, frame.columns))
    return [dict(zip(titles, map(_cell, row), strict=True)) for row in rows]


def _titled(title: str) -> dict[str, object]:
    return {"model": title} if title else {}


def _answered(answer: Answer) -> dict[str, object]:
    known = {"elbo": answer.elbo, "doubt": answer.doubt}
    if isinstance(answer, SampledAnswer):
        known |= {name: getattr(answer, name) for name in _SAMPLER}
    marginals = {
        _key(name): dict(marginal) if isinstance(marginal, Mapping) else {"mean": marginal.mean, "sd": marginal.sd}
        for name, marginal in answer.items()
    }
    given = {name: value for name, value in known.items() if value is not None}
    names = answer.marginals.names
    index = _index_of(names.timeline.labels if isinstance(names, StepNames) else None)
    return {"log_z": answer.log_z, **given, **index, "marginals": marginals}


def _index_of(labels: "pd.Index | None") -> dict[str, object]:
    """The date or other label of each step, where the steps have any."""
    return {} if labels is None else {"index": list(map(_cell, labels.tolist()))}


def _judged(comparison: Comparison, method: str) -> dict[str, object]:
    verdict, answer = _data(comparison.verdicts[method]), comparison.answers.get(method)
    if answer is None:
        return verdict | {"seconds": None, "marginals": None}
    return verdict | {"seconds": answer.seconds} | _answered(answer)


def _key(name: object) -> object:
    """A variable at a step is written as "wear[3]"."""
    return name if isinstance(name, str | int) else str(name)


def _cell(value: object) -> object:
    if value is None or type(value) in (str, float, int, bool):
        return value
    if isinstance(value, datetime.date):
        return value.isoformat().removesuffix("T00:00:00")
    return value.item() if isinstance(value, np.generic) else str(value)


def _are_explanations(result: object) -> TypeGuard[list[Best]]:
    return isinstance(result, list) and bool(result) and all(isinstance(each, Best) for each in result)


def _frame(result: object) -> "pd.DataFrame":
    """A DataFrame in which any index that says something has become columns."""
    import pandas as pd

    if _are_explanations(result):
        parts = {(rank, best.log_weight): _frame(best) for rank, best in enumerate(result, 1)}
        return pd.concat(parts, names=["rank", "log_weight"]).droplevel(2).reset_index()
    if isinstance(result, pd.DataFrame):
        frame = result
    elif isinstance(result, _Tabular):
        frame = result.to_frame()
    else:
        advice = " Try .json." if isinstance(result, Displayed) else ""
        raise Fault(f"A {type(result).__name__} is neither a model nor a result that this format can hold.{advice}")
    if frame.columns.nlevels > 1:
        frame = frame.set_axis([" ".join(map(str, title)).strip() for title in frame.columns], axis=1)
    is_silent = frame.index.names == [None] and frame.index.dtype.kind == "i"
    frame = frame if is_silent else frame.reset_index(allow_duplicates=True)
    return frame.set_axis(_distinct_titles(frame.columns), axis=1)


def _distinct_titles(titles: Iterable[Any]) -> list[Any]:
    """A result's own columns, such as `step`, come first, and take a _ if a variable has their name."""
    kept: dict[str, Any] = {}
    for title in reversed(list(titles)):
        while str(title) in kept or (title in _OWN_COLUMNS and title in map(str.casefold, kept)):
            title = f"{title}_"
        kept[str(title)] = title
    return list(kept.values())[::-1]


def csv_of(result: object, separator: str = ",") -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it, which our readers take off."""
    import pandas as pd

    frame = _frame(result)
    titles = [guarded(str(title)) for title in frame.columns]
    frame = frame.set_axis(range(len(titles)), axis=1)
    is_text = np.array([dtype.kind == "O" for dtype in frame.dtypes], dtype=bool)
    # All text goes into one block. pandas would take time for each column again in each few rows that it writes.
    cells = frame.loc[:, is_text].to_numpy(object, copy=True)
    texts = [cell for cell in set(cells.flat) if isinstance(cell, str)]
    if separator == "\t":
        _refuse_breaks([*titles, *texts])
    if risky := {cell: guarded(cell) for cell in texts if guarded(cell) != cell}:
        cells = np.frompyfunc(lambda cell: risky.get(cell, cell), 1, 1)(cells)
    blocks = [pd.DataFrame(cells, frame.index, np.flatnonzero(is_text), dtype=object), frame.loc[:, ~is_text].copy()]
    frame = pd.concat([block.reset_index(drop=True) for block in blocks], axis=1).sort_index(axis=1)
    return str(frame.to_csv(sep=separator, header=titles, index=False, lineterminator="\n", chunksize=1000))


def _refuse_breaks(texts: Iterable[str]) -> None:
    for text in texts:
        if not set(text).isdisjoint("\t\n\r"):
            raise Fault(f"TSV cannot hold the tab or line break in {text!r:.60}. Save this as .csv.")
