"""The table of model formats, and loading and saving a model by its file's suffix."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bridge.formats import bif, hugin, model_format, uai, xdsl, xmlbif
from bridge.formats.disk import MOST_BYTES, PathLike, as_path, read_bytes, read_text, stem_of, suffix_of, write_text
from bridge.formats.faults import Fault, naming
from bridge.models.spec import Spec


@dataclass(frozen=True)
class Format:
    """`read` takes text, or bytes where a file `declares_encoding`. `write` returns text."""

    suffixes: tuple[str, ...]
    read: Callable[[Any], Spec]
    write: Callable[[Spec], str] | None = None
    declares_encoding: bool = False


FORMATS = (
    Format((".yaml", ".yml"), model_format.read_yaml, model_format.write_yaml),
    Format((".json",), model_format.read_json, model_format.write_json),
    Format((".bif",), bif.read, bif.write),
    Format((".xmlbif", ".bifxml", ".xml"), xmlbif.read, xmlbif.write, declares_encoding=True),
    Format((".net", ".oobn"), hugin.read, hugin.write),
    Format((".uai",), uai.read, uai.write),
    Format((".xdsl",), xdsl.read, declares_encoding=True),
)

#: Formats that are not read, and the way round each.
_ADVICE = {
    ".dne": "This is Netica's format. Open it in GeNIe, and save it as .xdsl.",
    ".neta": "This is Netica's binary format. Have Netica save .dne, open that in GeNIe, and save it as .xdsl.",
    ".dsl": "This is GeNIe's older format. Open it in GeNIe, and save it as .xdsl.",
    ".dsc": "This is MSBN's format. Read it with R's bnlearn, and save it with write.bif or write.net.",
    ".hkb": "This is Hugin's binary format. Have Hugin save it as .net.",
}


def format_of(path: Path) -> Format:
    suffix = suffix_of(path)
    for known in FORMATS:
        if suffix in known.suffixes:
            return known
    suffixes = ", ".join(suffix for known in FORMATS for suffix in known.suffixes)
    raise Fault(f"The name of a model's file ends in one of {suffixes}, and then perhaps in .gz.")


def writer_for(path: Path) -> Callable[[Spec], str]:
    with naming(path):
        write = format_of(path).write
        if write is None or suffix_of(path) == ".oobn":
            raise Fault("This format is only read. Both GeNIe and Hugin open .net, so save the network as that.")
    return write


def load(path: PathLike, *, encoding: str | None = None) -> Spec:
    """Read a model, in the format that the file's suffix names. Text is UTF-8 unless `encoding` says otherwise."""
    with naming(path := as_path(path)):
        if suffix_of(path) in _ADVICE:
            raise Fault(_ADVICE[suffix_of(path)])
        known = format_of(path)
        content = read_bytes(path) if known.declares_encoding and not encoding else read_text(path, encoding)
        return known.read(content).named(stem_of(path))


def save_model(model: Spec, path: Path, numbered: bool = False) -> None:
    write = writer_for(path)
    with naming(path):
        text = write(uai.numbered(model) if numbered else model)
        if len(text.encode(errors="replace")) > MOST_BYTES:
            raise Fault(f"The file would hold more than {MOST_BYTES >> 20} MiB, so it could not be loaded again.")
    write_text(path, text)
