"""What repeats a comparison: the model's file, the code, and the versions."""

import base64
import math
import platform
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bridge.checking.comparison import Comparison
from bridge.core.errors import FormatError
from bridge.core.names import is_missing
from bridge.engines.builtin.kernels.factors import Factors
from bridge.formats.files import save
from bridge.models.hmm import Observed
from bridge.models.sequences import ChainProblem
from bridge.models.spec import Spec

MODEL_FILE = "model.json.gz"
LIBRARIES = ("pgm-bridge", "pgmpy", "pymc", "arviz", "numpy", "numba")

# What a page may carry: entries of the model's tables, bytes of its file, and characters of one argument.
MOST_ENTRIES, MOST_BYTES, MOST_CHARACTERS = 500_000, 2**20, 50_000


def model_link(model: Spec) -> str | None:
    """The model's file as a data URL. None if it is large, or holds functions, which no file can."""
    factors: Factors | None = getattr(getattr(model, "graph", None), "factors", None)
    if factors is not None and len(factors.log_tables) > MOST_ENTRIES:
        return None
    with suppress(FormatError), TemporaryDirectory() as folder:
        path = Path(folder, MODEL_FILE)
        save(model, path)
        if path.stat().st_size <= MOST_BYTES:
            return f"data:application/gzip;base64,{base64.b64encode(path.read_bytes()).decode()}"
    return None


def code(result: Comparison, with_file: bool) -> list[str]:
    """Lines of Python. What cannot be written out is `...`."""
    options = "".join(f", {name}={_argument(value)}" for name, value in result.options.items())
    evidence = _argument(_evidence(result))
    return [
        *(["import pandas as pd"] if "pd.DataFrame(" in evidence else []),
        "import bridge",
        "",
        f'model = bridge.load("{MODEL_FILE}")' if with_file else "model = ...",
        f"evidence = {evidence}",
        f"methods = {list(result.verdicts)!r}",
        f"result = bridge.compare(model, evidence, methods, seed={result.seed}{options})",
    ]


def versions() -> dict[str, str]:
    found = {"Python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found


def _evidence(result: Comparison) -> Any:
    """A row of a DataFrame is evidence by name for a network, but a sequence for a chain."""
    by_name = hasattr(result.evidence, "items") and not isinstance(result.problem, ChainProblem)
    return dict(result.evidence.items()) if by_name else result.evidence


def _argument(value: Any) -> str:
    text = _source(value)
    return text if len(text) <= MOST_CHARACTERS else "..."


def _source(value: Any) -> str:
    if isinstance(value, Observed):
        return f"bridge.Observed({_source(value.observations)}, states={_source(value.states)})"
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{_source(key)}: {_source(item)}' for key, item in value.items())}}}"
    if hasattr(value, "columns"):
        return f"pd.DataFrame({_source(value.to_dict('list'))})"
    if hasattr(value, "__array__"):
        return _source(np.asanyarray(value).tolist())
    if isinstance(value, list | tuple | range | set | frozenset):
        items = list(map(_source, value))
        return f"[{', '.join(sorted(items) if isinstance(value, set | frozenset) else items)}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return repr(value) if isinstance(value, str | int | float) else "None" if is_missing(value) else "..."
