"""Sequences as users write them, and the specs that take them as evidence."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.core.codes import Codes, Listed
from bridge.core.errors import EvidenceError, NotApplicable, OptionError
from bridge.core.names import Name, Names
from bridge.core.variables import Steps
from bridge.inputs.sequences import StepColumns
from bridge.inputs.timeline import Timeline
from bridge.models.evidence import Finding
from bridge.models.spec import Discrete, Evidence, Spec

if TYPE_CHECKING:
    import pandas as pd

    from bridge.emissions import Emissions


class SequenceSpec(Spec):
    """A spec whose evidence is a sequence: a chain, or a dynamic network."""

    reads_sequences = True

    @property
    def step_columns(self) -> StepColumns:
        return StepColumns()

    @property
    def known_states(self) -> Sequence[Name] | None:
        """The states that labels may name, or None if the model takes no labels."""
        return None

    @abstractmethod
    def given(self, evidence: Evidence = None) -> "SequenceProblem": ...

    @abstractmethod
    def given_many(self, sequences: Sequence[Evidence]) -> "SequenceProblem":
        """Many sequences, end to end."""


class NumericSeries(NamedTuple):
    """A column of numbers, with an entry of `values` for each step, which is `column` of an emission `family`.

    The joint state of its `parents`, which are positions in `names_at(step)`, picks the row of the family.
    """

    title: Name
    values: Floats
    family: "Emissions"
    column: int
    parents: Sequence[int]


class SequenceProblem(Discrete):
    """A problem with steps. Sequence n owns the steps `starts[n]:starts[n + 1]`.

    Methods take one sequence. Only the exact queries on batches, and fits, take several. `labels` is the index
    that one sequence came with, if any.
    """

    spec: SequenceSpec
    starts: Ints
    labels: "pd.Index | None"

    #: Whether the links have a direction.
    directed = False

    @property
    def timeline(self) -> Timeline:
        return Timeline(self.starts.item(-1), self.labels)

    def describe(self, step: int) -> str:
        """What is known at a step, as in "step 2 = home"."""
        return self.timeline.describe(step)

    def seen_at(self, step: int) -> str:
        """What is known at a step, in short; blank if nothing is."""
        return ""

    @abstractmethod
    def names_at(self, step: int) -> Sequence[Any]:
        """The names under which an answer holds this step, the discrete variables first."""

    @abstractmethod
    def links_at(self, step: int) -> Sequence[tuple[Any, Any]]:
        """The pairs of names (from, to) that end in this step."""

    def observed_at(self, step: int) -> Sequence[Any]:
        """Those of `names_at(step)` whose values the sequence gives."""
        return ()

    def step_of(self, typed: object) -> int:
        """From a step, its label, or a variable at a step."""
        return self.timeline.position(typed, "step")

    @abstractmethod
    def hidden(self, variable: Name | None = None) -> int:
        """The position in `names_at` of a discrete variable: by default the one that is observed least often."""

    def numeric_series(self, column: Name | None = None) -> NumericSeries:
        """A column of numbers by its name or position, by default the first."""
        raise NotApplicable("This needs a model of sequences that emits numbers. For symbols, use plots.chain.")


def stepped(problem: object) -> SequenceProblem | None:
    """The problem, if it has steps."""
    return problem if isinstance(problem, SequenceProblem) else None


def numeric_column(names: Names, numeric: Sequence[int], column: Name | None) -> int:
    """The position among `names` of the column that was asked for, which must be one of `numeric`."""
    position = numeric[0] if column is None else column if isinstance(column, int) else names.find(column)
    if position is None or position not in numeric:
        raise OptionError(f"`dimension` must be a numeric column: {', '.join(repr(names[d]) for d in numeric)}.")
    return position


class ChainSpec(SequenceSpec):
    """A spec with one variable for each step. `codes` holds the names of its states."""

    codes: Codes

    form = "sequence"

    @property
    def known_states(self) -> Sequence[Name] | None:
        return self.codes.listed

    @abstractmethod
    def given(self, evidence: Evidence = None) -> "ChainProblem": ...

    @abstractmethod
    def given_many(self, sequences: Sequence[Evidence]) -> "ChainProblem": ...


class ChainProblem(SequenceProblem):
    """A chain, whose variables are named by their steps."""

    spec: ChainSpec

    @property
    def variables(self) -> Steps:  # type: ignore[override]
        return labelled_steps(self.starts.item(-1), self.spec.codes.listed, self.labels)

    @property
    def scopes(self) -> Sequence[Sequence[int]]:  # type: ignore[override]
        return [(0,), *((t - 1, t) for t in range(1, len(self.variables)))]

    @property
    def findings(self) -> Sequence[Finding]:  # type: ignore[override]
        return ()

    def names_at(self, step: int) -> Sequence[int]:
        return [step]

    def links_at(self, step: int) -> Sequence[tuple[int, int]]:
        return [(step - 1, step)] if step else []

    def hidden(self, variable: Name | None = None) -> int:
        if variable is not None:
            raise OptionError("`variable` is for a dynamic network. This model has one variable a step.")
        return 0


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
