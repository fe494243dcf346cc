"""The table of formats, and loading and saving by a file's suffix."""

from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from bridge.core.errors import OptionError
from bridge.formats.disk import PathLike, as_path, read_bytes, read_text, stem_of, suffix_of, write_text
from bridge.formats.faults import Fault, naming
from bridge.formats.limits import MOST_BYTES
from bridge.models.spec import Spec


@dataclass(frozen=True)
class Format:
    """`reader` takes text and `writer` returns it. Each is "module:function" in this folder."""

    suffixes: tuple[str, ...]
    reader: str
    writer: str | None = None
    declares_encoding: bool = False


FORMATS = (
    Format((".yaml", ".yml"), "ours.specs:read_yaml", "ours.specs:write_yaml"),
    Format((".json",), "ours.specs:read_json", "ours.specs:write_json"),
    Format((".bif",), "bif:read", "bif:write"),
    Format((".xmlbif", ".bifxml", ".xml"), "xmlbif:read", "xmlbif:write", declares_encoding=True),
    Format((".net",), "hugin:read", "hugin:write"),
    Format((".uai",), "uai:read", "uai:write"),
    Format((".xdsl",), "xdsl:read", declares_encoding=True),
)


def format_of(path: Path) -> Format:
    suffix = suffix_of(path)
    for known in FORMATS:
        if suffix in known.suffixes:
            return known
    suffixes = ", ".join(suffix for known in FORMATS for suffix in known.suffixes)
    raise Fault(f"The name of a model's file ends in one of {suffixes}, and then perhaps in .gz.")


def writer_for(path: Path) -> str:
    with naming(path):
        writer = format_of(path).writer
        if writer is None:
            raise Fault("This format is only read. GeNIe also opens Hugin's: save the network as .net.")
    return writer


def load(path: PathLike, *, encoding: str | None = None) -> Spec:
    """Read a model, in the format that the file's suffix names. Text is UTF-8 unless `encoding` says otherwise."""
    path = as_path(path)
    with naming(path):
        known = format_of(path)
        content = read_bytes(path) if known.declares_encoding and not encoding else read_text(path, encoding)
        return resolve_name(f"bridge.formats.{known.reader}")(content).named(stem_of(path))


def save(value: Any, path: PathLike, *, numbered: bool = False) -> None:
    """Write a model or a result, whole or not at all, in the format that the file's suffix names.

    A result goes to .csv, .tsv or .json, and a sampler's trace to .nc. With `numbered`, a network's variables and
    states give up their names for their positions, as UAI requires.
    """
    if isinstance(value, str | Path):
        raise OptionError("Give the model or result first, then the path: bridge.save(model, 'model.yaml').")
    path = as_path(path)
    model = value.model if hasattr(value, "log_likelihood") and hasattr(value, "model") else value
    if not isinstance(model, Spec) or suffix_of(path) == ".nc":
        from bridge.formats.results import save_result

        return save_result(value, path)
    writer = writer_for(path)
    with naming(path):
        if numbered:
            model = resolve_name("bridge.formats.uai:numbered")(model)
        text = resolve_name(f"bridge.formats.{writer}")(model)
        if len(text.encode(errors="replace")) > MOST_BYTES:
            raise Fault(f"The file would hold more than {MOST_BYTES >> 20} MiB, so it could not be loaded again.")
    return write_text(path, text)
