"""What is wrong with a file, and where."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bridge.core.errors import BridgeError, EvidenceError, FormatError

#: The deepest nesting of lists, mappings or elements that a file may have.
MOST_DEPTH = 100


class Fault(FormatError):
    """Raised by a reader, which knows the line but not the file. `naming` adds the file.

    In YAML and JSON, `keys` is the way to the faulty part. `is_misfit` marks data that does not fit the model.
    """

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line, self.is_misfit = line, False
        self.keys: tuple[object, ...] = ()

    @staticmethod
    def of(error: BridgeError) -> "Fault":
        if isinstance(error, Fault):
            return error
        fault = Fault(str(error))
        fault.is_misfit = isinstance(error, EvidenceError)
        return fault


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def excerpt(text: str) -> str:
    """The start of some text, quoted for a message."""
    start = text.strip()[:41].partition("\n")[0]
    return repr(start if len(start) <= 40 else start[:40] + "...")


def refuse_all(faults: Sequence[Fault]) -> None:
    """Raise the first, if there is one, with the others added to its message."""
    if faults:
        faults[0].args = (" ".join([str(faults[0]), *(f"Line {each.line}: {each}" for each in faults[1:])]),)
        raise faults[0]


@contextmanager
def at_line(line: int | None) -> Iterator[None]:
    """Give this line to any of our errors that has none yet."""
    try:
        yield
    except BridgeError as error:
        fault = Fault.of(error)
        fault.line = fault.line or line
        raise fault from None


@contextmanager
def within(*keys: object) -> Iterator[None]:
    """Note that an error in the block lies under these keys of a document, so that its line can be found."""
    try:
        yield
    except BridgeError as error:
        fault = Fault.of(error)
        fault.keys = (*keys, *fault.keys)
        raise fault from None


@contextmanager
def naming(path: Path, *, of_data: bool = False) -> Iterator[None]:
    """Put the file and line before the message of whatever goes wrong with this file.

    All become a FormatError, but in a file `of_data`, what does not fit the model stays an EvidenceError.
    """
    try:
        yield
    except BridgeError as error:
        fault = Fault.of(error)
        kind = EvidenceError if of_data and fault.is_misfit else FormatError
        raise kind(f"{path}, line {fault.line}: {error}" if fault.line else f"{path}: {error}") from None
    except OSError as error:
        raise FormatError(f"{path}: {error.strerror or error}.") from error
    except UnicodeEncodeError as error:
        raise FormatError(f"{path}: A name holds {error.object[error.start]!r}, which cannot be encoded.") from None
    except MemoryError:
        raise FormatError(f"{path}: There is not enough memory for this file.") from None
