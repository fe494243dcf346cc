"""What repeats a comparison: the model's file, the code, and the versions."""

import base64
import gzip
import hashlib
import math
import platform
import re
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from bridge.answers.verdict import Comparison
from bridge.core.errors import FormatError
from bridge.core.names import is_missing
from bridge.formats.files import save_model
from bridge.inputs.timeline import is_pandas
from bridge.models.hmm import Observed
from bridge.models.spec import Evidence, NetworkSpec, Spec

LIBRARIES = ("pgm-bridge", "pgmpy", "pymc", "arviz", "numpy", "numba")

# What a page may carry: entries of the model's tables, bytes of its file, and characters of one argument.
MOST_ENTRIES, MOST_BYTES, MOST_CHARACTERS = 500_000, 2**20, 50_000


class Download(NamedTuple):
    """The model's file. Its name holds a digest of its content, so that the files of two reports never clash."""

    name: str
    url: str


def download(model: Spec) -> Download | None:
    """None if the model is large, or holds functions, which no file can."""
    if isinstance(model, NetworkSpec) and sum(table.size for table in model.potentials) > MOST_ENTRIES:
        return None
    with suppress(FormatError), TemporaryDirectory() as folder:
        path = Path(folder, "model.json.gz")
        save_model(model, path)
        if len(content := path.read_bytes()) <= MOST_BYTES:
            stem = re.sub(r"[^\w-]+", "-", model.name)[:40].strip("-") or "model"
            name = f"{stem}-{hashlib.sha256(gzip.decompress(content)).hexdigest()[:6]}.json.gz"
            return Download(name, f"data:application/gzip;base64,{base64.b64encode(content).decode()}")
    return None


def code(result: Comparison, file: str | None) -> list[str]:
    """Lines of Python. What cannot be written out is `...`, and a comment says so."""
    given = {name: _argument(value) for name, value in {"evidence": _evidence(result), **result.options}.items()}
    unwritten = [name for name, text in given.items() if re.search(r"(^|[\[ ])\.\.\.($|[\],})])", text)]
    evidence, model = given.pop("evidence"), result.model
    # Only the default methods have time limits, so naming them would be another run.
    arguments = ["model", "evidence", *([repr(list(result.verdicts))] if result.named else []), f"seed={result.seed}"]
    arguments += [f"{name}={text}" for name, text in given.items()]
    loading = f"bridge.load({file!r})" if file else "..."
    if model.interventions:  # setting a variable twice changes nothing
        loading = f"{loading if file else '(...)'}.intervene({_source(model.interventions)})"
    return [
        *(["import pandas as pd"] if "pd.DataFrame(" in evidence else []),
        "import bridge",
        "",
        *(f"# Put your {name} in the place of its dots: it is code, or too long for this page." for name in unwritten),
        f"model = {loading}",
        f"evidence = {evidence}",
        f"result = bridge.compare({', '.join(arguments)})",
        "print(result)",
    ]


def versions() -> dict[str, str]:
    found = {"Python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found


def _evidence(result: Comparison) -> Evidence:
    """A row of a DataFrame is evidence by name for a network, but a sequence for a chain."""
    evidence = result.evidence
    return dict(evidence.items()) if is_pandas(evidence) and not result.model.reads_sequences else evidence


def _argument(value: object) -> str:
    text = _source(value)
    return text if len(text) <= MOST_CHARACTERS else "..."


def _source(value: object) -> str:
    if isinstance(value, Observed):
        return f"bridge.Observed({_source(value.observations)}, states={_source(value.states)})"
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{_source(key)}: {_source(item)}' for key, item in value.items())}}}"
    if is_pandas(value) and value.ndim == 2:
        return f"pd.DataFrame({_source(value.to_dict('list'))})"
    if hasattr(value, "__array__"):
        return _source(np.asanyarray(value).tolist())
    if isinstance(value, tuple):  # such as a variable at a step
        return f"({', '.join(map(_source, value))}{',' * (len(value) == 1)})"
    if isinstance(value, list | range | set | frozenset):
        items = list(map(_source, value))
        return f"[{', '.join(sorted(items) if isinstance(value, set | frozenset) else items)}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return repr(value) if isinstance(value, str | int | float) else "None" if is_missing(value) else "..."
