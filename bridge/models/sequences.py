"""Sequences as users write them, and the specs that take them as evidence."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from numbers import Integral
from operator import length_hint
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bridge.core.arrays import Floats, Ints, starts_of
from bridge.core.codes import Codes
from bridge.core.errors import EvidenceError, NotApplicable, OptionError
from bridge.core.names import Name, Names, listing
from bridge.core.variables import Steps
from bridge.inputs.panels import LongTable, Panel, StepColumns
from bridge.inputs.sequences import grouped, read_sequences
from bridge.inputs.sequences import is_nested as is_nested
from bridge.inputs.sequences import listed as listed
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
        raise OptionError(f"`dimension` must be a numeric column: {listing(names[d] for d in numeric)}.")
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


@contextmanager
def naming_the_sequence(sequences: Sequence[Any], check: Callable[[Any], object]) -> Iterator[None]:
    """When the block, which works on all sequences at once, finds a fault, `check` each to say where it lies."""
    try:
        yield
    except EvidenceError:
        panel = sequences if isinstance(sequences, Panel) else Panel(sequences)
        for n, fault in _faults(panel, check, range(len(panel))):
            raise EvidenceError(f"In {panel.describe(n)}: {fault}") from None
        raise


def _faults(panel: Panel, check: Callable[[Any], object], cases: Iterable[int]) -> Iterator[tuple[int, EvidenceError]]:
    for n in cases:
        try:
            check(panel.unlabelled(n))
        except EvidenceError as error:
            yield n, error


def by_units(model: object, data: object, by: Name | Sequence[Name] | None) -> object:
    """The data with the option `by`. The model may be a template for `fit`, such as a number of states."""
    if by is not None and not (isinstance(model, Integral) or getattr(model, "reads_sequences", False)):
        raise OptionError("`by` tells sequences apart, but this model reads a case in each row.")
    return grouped(data, by)


def as_one(spec: SequenceSpec, panel: Panel) -> Any:
    """The problem of all the sequences. A fault in a lone sequence is told without its number."""
    return spec.given(panel.unlabelled(0)) if len(panel) == 1 else spec.given_many(panel)


class Readable(NamedTuple):
    """Of a batch, the `problem` holds those sequences that are not empty and that the model can read, if there are any.

    `starts` is for the whole `panel`, in which the others have no steps. `faults` says why one cannot be read.
    """

    panel: Panel
    problem: Any
    starts: Ints
    faults: dict[int, str]


def readable(spec: SequenceSpec, data: object) -> Readable:
    """A bad sequence marks only itself, unless all are bad."""
    panel = read_sequences(data, spec.step_columns, many=True)
    faults = dict(panel.faults)
    lengths = np.diff(panel.starts) if type(panel) is LongTable else np.array([length_hint(each, 1) for each in panel])
    lengths[list(faults)] = 0
    try:
        problem = spec.given_many(panel if lengths.all() else panel.only(lengths > 0)) if lengths.any() else None
    except EvidenceError:
        found = dict(_faults(panel, spec.given, np.flatnonzero(lengths).tolist()))
        lengths[list(found)] = 0
        for n, fault in found.items():
            if not lengths.any():
                raise EvidenceError(f"In {panel.describe(n)}: {fault}") from None
            faults[n] = str(fault)
        problem = spec.given_many(panel.only(lengths > 0))
    if problem is not None:
        lengths[lengths > 0] = np.diff(problem.starts)
    return Readable(panel, problem, starts_of(lengths), faults)
