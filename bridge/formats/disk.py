"""Reading a file within the limit on size, and writing one whole or not at all."""

import gzip
import io
import os
import shutil
import signal
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bridge.core.errors import OptionError
from bridge.formats.faults import Fault, naming

PathLike = str | os.PathLike[str]

#: The largest file, after decompression.
MOST_BYTES = 2**28

HOW_TO_DECODE = "Save it as UTF-8, or name its encoding with encoding=, such as gbk, cp1252 or utf-16."


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise OptionError(f"Give the file's path as a string or a Path, not as a {type(path).__name__}.")
    return Path(os.path.expanduser(path))


def suffix_of(path: Path) -> str:
    """Such as ".bif", for "Alarm.BIF.gz" too."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem_of(path: Path) -> str:
    """Such as "alarm", for "alarm.bif.gz" too."""
    return (path.with_suffix("") if _zipped(path) else path).stem


def _zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def read_bytes(path: Path) -> bytes:
    """The content, decompressed if the name ends in .gz."""
    pieces, size = [], 0
    try:
        with gzip.open(path) if _zipped(path) else path.open("rb") as file:
            while size <= MOST_BYTES and (piece := file.read(2**20)):
                pieces.append(piece)
                size += len(piece)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise Fault(f"This is not a whole gzip file ({error}).") from None
    if size > MOST_BYTES:
        raise Fault(f"The file holds more than {MOST_BYTES >> 20} MiB, which is the limit.")
    return b"".join(pieces)


def read_text(path: Path, encoding: str | None = None) -> str:
    """The content, with no byte-order mark, and with every kind of line end as a line feed."""
    content, encoding = read_bytes(path), encoding or "UTF-8"
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise Fault(f"The file is not in the encoding {encoding}. {HOW_TO_DECODE}", line) from None
    except (LookupError, TypeError):
        raise Fault(f"No encoding is called {encoding!r}.") from None
    if "\0" in text:
        raise Fault(f"The file is not text in the encoding {encoding}. {HOW_TO_DECODE}")
    return text.removeprefix("\ufeff")


def target_of(path: Path) -> Path:
    """The file that saving to this path would write, if it can be written."""
    target = Path(os.path.realpath(path))  # a link keeps pointing at the file
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise Fault("This is not a file that can be overwritten. Choose another name.")
    if not target.parent.is_dir():
        raise Fault(f"The folder {path.parent} does not exist.")
    return target


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary file to write. It takes the place of `path` only once the block has ended well."""
    path = as_path(path)
    with naming(path):
        target = target_of(path)
        temporary = target.with_name(f".{os.urandom(8).hex()}.tmp")
        with _removed_afterwards(temporary):
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            os.replace(temporary, target)


@contextmanager
def _removed_afterwards(temporary: Path) -> Iterator[None]:
    """Also when a signal ends the process, which would otherwise skip every `finally`."""

    def remove_and_end(number: int, frame: object) -> None:
        temporary.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    may_handle = threading.current_thread() is threading.main_thread()
    fatal = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP") and may_handle]
    unhandled = [number for number in fatal if signal.getsignal(number) == signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, remove_and_end)
    try:
        yield
    finally:
        temporary.unlink(missing_ok=True)
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8, whole or not at all, and compressed if the name ends in .gz."""
    with replacing(path) as temporary:
        content = text.encode()
        temporary.write_bytes(gzip.compress(content, 6, mtime=0) if _zipped(as_path(path)) else content)
