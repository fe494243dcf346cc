"""What the readers of a table have to say about it. A file and a DataFrame get the same words."""

import warnings

from bridge.core.errors import EvidenceError


class FileNotice(UserWarning):
    """A file or a table was read, but holds something that was left out or that may not be meant."""


def notice(message: str) -> None:
    warnings.warn(message, FileNotice, stacklevel=2)


class RowError(EvidenceError):
    """`row` is the position of the row at fault, from which a file's reader finds the line. It may be None."""

    def __init__(self, message: str, row: int | None = None) -> None:
        super().__init__(message)
        self.row = row


class CellError(RowError):
    """Its message names no place, so the reader of a DataFrame adds the row too."""
