"""Sequences as users write them, and the specs that take them as evidence."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.core.arrays import Ints
from bridge.core.codes import Codes, Listed
from bridge.core.errors import EvidenceError
from bridge.core.names import Name
from bridge.core.variables import Steps
from bridge.inputs.timeline import Timeline
from bridge.models.evidence import Finding
from bridge.models.spec import Discrete, Evidence, Spec

if TYPE_CHECKING:
    import pandas as pd


class ChainSpec(Spec):
    """A spec whose evidence is a sequence. `codes` holds the names of its states."""

    reads_sequences = True

    codes: Codes

    @abstractmethod
    def given(self, evidence: Evidence = None) -> "ChainProblem": ...

    @abstractmethod
    def given_many(self, sequences: Sequence[Evidence]) -> "ChainProblem":
        """Many sequences, end to end."""


class ChainProblem(Discrete):
    """A chain with a variable for each step. Sequence n owns the steps `starts[n]:starts[n + 1]`.

    Methods take one sequence. Only the exact queries on batches, and fits, take several. `labels` is the index
    that one sequence came with, if any.
    """

    spec: ChainSpec
    starts: Ints
    labels: "pd.Index | None"

    @property
    def timeline(self) -> Timeline:
        return Timeline(self.starts.item(-1), self.labels)

    @property
    def variables(self) -> Steps:  # type: ignore[override]
        return labelled_steps(self.starts.item(-1), self.spec.codes.listed, self.labels)

    @property
    def scopes(self) -> Sequence[Sequence[int]]:  # type: ignore[override]
        return [(0,), *((t - 1, t) for t in range(1, len(self.variables)))]

    @property
    def findings(self) -> Sequence[Finding]:  # type: ignore[override]
        return ()

    def describe(self, step: int) -> str:
        """What is known at a step, as in "step 2 = home"."""
        return self.timeline.describe(step)


def labelled_steps(count: int, states: tuple[Name, ...], labels: "pd.Index | None") -> Steps:
    """The variables of a chain, which are also found by their labels."""
    return _numbered_steps(count, states) if labels is None else _steps(count, states, labels)


def _steps(count: int, states: tuple[Name, ...], labels: "pd.Index | None" = None) -> Steps:
    steps = Steps(count, states)
    steps.names = Timeline(count, labels)
    return steps


# Many short sequences have few lengths between them.
_numbered_steps = lru_cache(maxsize=256)(_steps)


@lru_cache(maxsize=256)
def starts_of_one(steps: int) -> Ints:
    """The `starts` of a problem that holds one sequence. They are shared, and never written to."""
    return np.array((0, steps))


def is_nested(entry: object) -> bool:
    """Whether an entry of a sequence is a list or array of its own."""
    return isinstance(entry, Iterable) and not isinstance(entry, str | bytes)


def listed(sequence: object, what: str = "observations", item: str = "step") -> Listed:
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
def naming_the_sequence(sequences: Sequence[Any], check: Callable[[Any], object]) -> Iterator[None]:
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
