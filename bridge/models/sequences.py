"""Sequences as users write them, and the specs that take them as evidence."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from bridge.core.arrays import Ints
from bridge.core.codes import Codes, Listed
from bridge.core.errors import EvidenceError
from bridge.engines.builtin.chain import Chain
from bridge.engines.builtin.kernels.trellis import LogTables, Trellis
from bridge.models.spec import Spec


class ChainSpec(Spec):
    """A spec whose evidence is a sequence. `codes` holds the names of its states."""

    reads_sequences = True

    codes: Codes

    @abstractmethod
    def lower(self, evidence: Any = None) -> Chain: ...

    @abstractmethod
    def lower_many(self, sequences: Sequence[Any]) -> Trellis:
        """Many sequences, end to end."""


@lru_cache(maxsize=256)
def starts_of_one(steps: int) -> Ints:
    """The `starts` of a trellis that holds one sequence. They are shared, and never written to."""
    return np.array((0, steps))


def is_nested(entry: Any) -> bool:
    """Whether an entry of a sequence is a list or array of its own."""
    return isinstance(entry, Iterable) and not isinstance(entry, str | bytes)


def listed(sequence: Any, what: str = "observations", item: str = "step") -> Listed:
    """Check that this is a sequence, and not empty."""
    if type(sequence) is not list and type(sequence) is not np.ndarray:
        if hasattr(sequence, "ngroups"):
            raise EvidenceError("Give the groups of a groupby as a list: [part for key, part in groups].")
        if isinstance(sequence, np.ma.MaskedArray):
            sequence = sequence.tolist()
        elif hasattr(sequence, "__array__"):
            sequence = np.asarray(sequence)
        elif isinstance(sequence, Iterable) and not isinstance(sequence, str | bytes | Mapping | set | frozenset):
            sequence = list(sequence)
    if type(sequence) is not list and not (type(sequence) is np.ndarray and sequence.ndim):
        given = "" if sequence is None else f", not {sequence!r:.60}"
        raise EvidenceError(f"Give the {what} as a list with an entry for each {item}{given}.")
    if not len(sequence):
        raise EvidenceError(f"The list of {what} is empty. Give at least one {item}.")
    return sequence


@contextmanager
def naming_the_sequence(sequences: Sequence[Any], check: Any) -> Iterator[None]:
    """When the block, which works on all sequences at once, finds a fault, `check` each to say where it lies."""
    try:
        yield
    except EvidenceError:
        for n, sequence in enumerate(sequences):
            try:
                check(sequence)
            except EvidenceError as error:
                raise EvidenceError(f"In sequence {n}: {error}") from None
        raise


def pinned(rows: LogTables, row_of: Ints, pins: Ints) -> tuple[LogTables, Ints]:
    """Give each step whose pin is below K a row of its own, in which the other states have weight zero."""
    size = rows.logs.shape[1]
    steps = np.flatnonzero(pins < size)
    extra = np.where(pins[steps, None] == np.arange(size), rows.logs[row_of[steps]], -np.inf)
    row_of = row_of.copy()
    row_of[steps] = len(rows.logs) + np.arange(len(steps))
    return LogTables(np.concatenate([rows.logs, extra])), row_of
