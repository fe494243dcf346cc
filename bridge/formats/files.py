"""The table of formats, and loading and saving by a file's suffix."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from bridge.formats.disk import PathLike, as_path, read_bytes, read_text, suffix_of
from bridge.formats.faults import Fault, naming
from bridge.models.spec import Spec


@dataclass(frozen=True)
class Format:
    """`module`, in this folder, has `read(text)` and perhaps `write(model)`."""

    module: str
    suffixes: tuple[str, ...]
    declares_encoding: bool = False

    @property
    def code(self) -> ModuleType:
        return import_module(f"bridge.formats.{self.module}")


FORMATS = (
    Format("bif", (".bif",)),
    Format("xmlbif", (".xmlbif", ".bifxml", ".xml"), declares_encoding=True),
    Format("hugin", (".net",)),
    Format("xdsl", (".xdsl",), declares_encoding=True),
    Format("uai", (".uai",)),
)


def format_of(path: Path) -> Format:
    suffix = suffix_of(path)
    for known in FORMATS:
        if suffix in known.suffixes:
            return known
    suffixes = ", ".join(suffix for known in FORMATS for suffix in known.suffixes)
    raise Fault(f"The name of a model's file ends in one of {suffixes}, and then perhaps in .gz.")


def load(path: PathLike, *, encoding: str | None = None) -> Spec:
    """Read a model, in the format that the file's suffix names. Text is UTF-8 unless `encoding` says otherwise."""
    path = as_path(path)
    with naming(path):
        known = format_of(path)
        content = read_bytes(path) if known.declares_encoding and not encoding else read_text(path, encoding)
        return known.code.read(content)
