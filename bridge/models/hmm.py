"""Hidden Markov models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.core import checks
from bridge.core.arrays import Ints, log_of, starts_of
from bridge.core.checks import checked_dynamics
from bridge.core.codes import Codes, Listed
from bridge.core.errors import EvidenceError, ModelError
from bridge.core.labelled import are_names
from bridge.core.names import Name, Names, glimpse, is_missing
from bridge.emissions import Emissions
from bridge.inputs.panels import LongTable, StepColumns, observations_in
from bridge.inputs.panels import Observed as Observed
from bridge.inputs.sequences import is_pandas, listed, one_sequence
from bridge.inputs.timeline import Timeline
from bridge.models.evidence import Finding
from bridge.models.sequences import (
    ChainProblem,
    ChainSpec,
    NumericSeries,
    naming_the_sequence,
    numeric_column,
    starts_of_one,
)
from bridge.models.spec import Evidence

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class HMM(ChainSpec):
    """P(states, observations) = start[s_0] * product of transitions[s_t-1][s_t] * product of P(observation t | s_t).

    `columns` may name the values of an observation. They are then found by name in a DataFrame or a file.
    """

    states: Sequence[Name]
    start: Any
    transitions: Any
    emissions: Emissions
    columns: Sequence[Name] = ()

    directed = True

    def __post_init__(self) -> None:
        states, start, transitions = checked_dynamics(self.states, self.start, self.transitions)
        if not isinstance(self.emissions, Emissions):
            raise ModelError(
                "Give `emissions` as bridge.Categorical(symbols, probabilities), bridge.Gaussian(means, covariances) "
                "or bridge.Poisson(rates)."
            )
        if self.emissions.state_count != len(states):
            raise ModelError(
                f"There are {len(states)} states, but the emissions have rows for {self.emissions.state_count}."
            )
        if isinstance(self.columns, tuple | list) and not self.columns:
            columns = tuple(self.emissions.labelled_columns)
        else:
            columns = checks.checked_names(self.columns, "the columns", variable="columns")
        if len(columns) not in (0, width := self.emissions.width):
            raise ModelError(f"An observation has {width} value(s), but {len(columns)} are named.", variable="columns")
        self._settle(states=states, start=start, transitions=transitions, codes=Codes(states))
        self._settle(emissions=self.emissions.ordered(states, columns), columns=columns)

    def __repr__(self) -> str:
        return f"<HMM over {glimpse(self.states)} with {type(self.emissions).__name__} emissions>"

    @property
    def step_columns(self) -> StepColumns:
        return StepColumns(self.columns, self.emissions.column_symbols)

    def given(self, evidence: Evidence = None) -> "HMMProblem":
        table, labels, observations, pins = self.split(evidence)
        if not is_pandas(table):
            values = self.emissions.encode(observations, self.codes.names)
            return HMMProblem(self, observations, values, starts_of_one(len(values)), pins)
        frame = table if table.ndim == 2 else table.to_frame()
        try:
            values = self.emissions.encode(observations, self.codes.names)
        except EvidenceError:
            _name_the_column(frame, self.emissions)
            raise
        titles = tuple(frame.columns) if are_names(frame.columns.tolist()) else ()
        return HMMProblem(self, observations, values, starts_of_one(len(values)), pins, labels, titles)

    def given_many(self, sequences: Sequence[Evidence]) -> "HMMProblem":
        """Check and encode many sequences at once."""
        with naming_the_sequence(sequences, self.given):
            if type(sequences) is LongTable:
                return replace(self.given(sequences.pieces[0]), starts=sequences.starts)
            pins: Sequence[Ints | None] = ()
            if {list, np.ndarray}.issuperset(map(type, sequences)):
                pieces = tuple(map(listed, sequences))
            else:
                _, _, pieces, pins = zip(*map(self.split, sequences), strict=True)
            observations = joined(pieces)
            values = self.emissions.encode(observations, self.codes.names)
        starts = starts_of(list(map(len, pieces)))
        if all(known is None for known in pins):
            return HMMProblem(self, observations, values, starts, None)
        unknown = np.full(starts[-1], len(self.states))
        known = [unknown[: len(piece)] if each is None else each for piece, each in zip(pieces, pins, strict=True)]
        return HMMProblem(self, observations, values, starts, np.concatenate(known))

    def split(self, evidence: Evidence) -> "tuple[Any, pd.Index | None, Listed, Ints | None]":
        """The observed columns and the labels of the steps, the same observations as a list or array, and the pins."""
        table, known = observations_in(evidence), evidence.states if type(evidence) is Observed else None
        table, labels = one_sequence(table, self.step_columns) if is_pandas(table) else (table, None)
        observations = listed(table)
        if known is None:
            return table, labels, observations, None
        if isinstance(known, Mapping):
            steps = Timeline(len(observations), labels)
            by_step = {steps.position(step, "step"): state for step, state in known.items()}
            known = [by_step.get(step) for step in range(len(steps))]
        known = listed(known, "known states")
        if len(known) != len(observations):
            raise EvidenceError(
                f"There are {len(observations)} observations but {len(known)} states. Write None for an unknown state."
            )
        return table, labels, observations, self.codes.encode(known, "state")


@dataclass(eq=False)
class HMMProblem(ChainProblem):
    """`values` is the `observations`, encoded by the emissions with a row for each step.

    `pins` has the known state of each step, or K; it is None if none is known. `titles` are those of the table's
    columns, if the observations came as one.
    """

    spec: HMM
    observations: Listed
    values: Any
    starts: Ints
    pins: Ints | None
    labels: "pd.Index | None" = None
    titles: Sequence[Name] = ()

    @property
    def columns(self) -> Sequence[Name]:
        """The names of the values of an observation, if the model or the table has any."""
        return self.spec.columns or self.titles

    @property
    def findings(self) -> Sequence[Finding]:  # type: ignore[override]
        if self.pins is None:
            return ()
        only = log_of(np.eye(len(self.spec.states)))
        return [Finding(t, only[pin], self.describe(t)) for t, pin in enumerate(self.pins.tolist()) if pin < len(only)]

    def describe(self, step: int) -> str:
        states, pins, seen = self.spec.states, self.pins, self.observations[step]
        shown = "" if is_missing(seen) else f" = {seen}"
        known = f" in state {states[pins[step]]}" if pins is not None and pins[step] < len(states) else ""
        return f"{self.timeline.describe(step)}{shown}{known}"

    def seen_at(self, step: int) -> str:
        """The observation, and in brackets the state if that is known."""
        seen, states, pins = self.observations[step], self.spec.states, self.pins
        known = f" ({states[pins[step]]})" if pins is not None and pins[step] < len(states) else ""
        values = list(seen) if isinstance(seen, list | tuple | np.ndarray) else [seen]
        shown = ["?" if is_missing(x) else f"{x:.4g}" if isinstance(x, float) else str(x) for x in values]
        text = "" if all(map(is_missing, values)) else shown[0] if len(shown) == 1 else f"[{', '.join(shown)}]"
        return (text + known).strip()

    def numeric_series(self, column: Name | None = None) -> NumericSeries:
        family = self.spec.emissions
        if not (numeric := [d for d, symbols in enumerate(family.column_symbols) if not symbols]):
            return super().numeric_series(column)
        d = numeric_column(Names(self.columns or range(family.width)), numeric, column)
        return NumericSeries(self.columns[d] if self.columns else "", self.values[:, d], family, d, (0,))


def _name_the_column(frame: "pd.DataFrame", emissions: Emissions) -> None:
    """For a table that the emissions cannot read: raise an error that names the column, if one is at fault."""
    import pandas as pd

    for (title, column), symbols in zip(frame.items(), emissions.column_symbols, strict=False):
        words = column[pd.to_numeric(column.map(str), errors="coerce").isna() & column.notna()]
        if len(words) and not symbols and frame.shape[1] > 1:
            raise EvidenceError(
                f"The column {title!r} holds {words.iloc[0]!r:.60} at step {words.index[0]}, not a number. "
                "Write None if it is missing."
            ) from None


def joined(pieces: Sequence[Listed]) -> Listed:
    """Sequences end to end: an array if all are arrays of one kind, and else a list."""
    kinds = {(piece.dtype, piece.shape[1:]) if type(piece) is np.ndarray else None for piece in pieces}
    return np.concatenate(pieces) if len(kinds) == 1 and None not in kinds else list(chain.from_iterable(pieces))
