"""The results for many sequences or logs at once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bridge.answers.answer import Answer
from bridge.answers.batch import Batch
from bridge.answers.best import Best, Unnamed
from bridge.answers.marginals import Probabilities
from bridge.answers.steps import by_step
from bridge.core.arrays import Floats, Ints, starts_of
from bridge.core.errors import UnknownName
from bridge.core.names import Name
from bridge.inputs.panels import Panel
from bridge.inputs.timeline import labels_at, labels_in
from bridge.models.sequences import ChainSpec, labelled_steps
from bridge.models.spec import positions_of

if TYPE_CHECKING:
    import pandas as pd

#: Shorter paths than this are named all at once, when the first is read. One by one they would take twice as long.
SHORT_PATH = 200


@dataclass(frozen=True, eq=False, repr=False)
class _SequenceBatch(Batch):
    """Sequence n owns the steps `starts[n]:starts[n + 1]` of all sequences laid end to end.

    One that the model cannot read has no steps, counts as impossible, and has an entry in `faults`. `explain` says why
    a problem is impossible.
    """

    sequences: Panel
    starts: Ints
    faults: Mapping[int, str]
    log_z: Floats
    model: Any
    explain: Callable[[Any], str]

    @property
    def keys(self) -> list[Any] | None:
        """The names of the sequences, if they came from a mapping or a long table."""
        return self.sequences.keys

    def _why_impossible(self, case: int) -> str:
        case = range(len(self))[case]
        return self.faults.get(case) or self.explain(self.model.given(self.sequences[case]))

    def _index(self, cases: Ints | None = None, steps: Ints | None = None) -> "pd.MultiIndex":
        """For these steps, or all those of the possible sequences: the sequence, the step and any label."""
        import pandas as pd

        if cases is None or steps is None:
            lengths = np.diff(self.starts) * self.possible
            cases = np.repeat(np.arange(len(self)), lengths)
            steps = np.arange(len(cases)) - starts_of(lengths)[cases]
        levels = [cases if self.keys is None else pd.Series(self.keys).take(cases), steps]
        if (labels := labels_at(self.sequences, cases, steps)) is None:
            return pd.MultiIndex.from_arrays(levels, names=["sequence", "step"])
        title = "label" if labels.name in (None, "sequence", "step") else labels.name
        return pd.MultiIndex.from_arrays([*levels, labels], names=["sequence", "step", title])

    def only(self, targets: object) -> "Results":
        """Of a batch of answers, the variables that `infer` would keep. A sequence that lacks one is marked."""
        results, faults, log_z = list(self), dict(self.faults), self.log_z.copy()
        for case, answer in enumerate(results):
            try:
                if answer is not None:
                    kept = answer.marginals.only(positions_of(answer.marginals, targets))
                    results[case] = replace(answer, marginals=kept)
            except UnknownName as error:
                results[case], faults[case], log_z[case] = None, str(error), -np.inf
                if log_z.max() == -np.inf:
                    raise
        return Results(self.sequences, self.starts, faults, log_z, self.model, self.explain, results)


@dataclass(frozen=True, eq=False, repr=False)
class _ChainBatch(_SequenceBatch):
    model: ChainSpec

    def _frame(self, columns: list[Name]) -> "pd.DataFrame":
        import pandas as pd

        rows = self.to_numpy()[np.repeat(self.possible, np.diff(self.starts))]
        return pd.DataFrame(rows, index=self._index(), columns=columns)


@dataclass(frozen=True, eq=False, repr=False)
class Answers(_ChainBatch):
    beliefs: Floats

    def _item(self, case: int) -> Answer:
        own = self.beliefs[self.starts[case] : self.starts[case + 1]]
        marginals = Probabilities(
            labelled_steps(len(own), self.model.codes.listed, labels_in(self.sequences, case)), own.ravel()
        )
        return Answer(marginals, self.log_z.item(case), method="exact")

    def to_numpy(self) -> Floats:
        """The steps of all sequences x states. An impossible sequence has zeros."""
        return self.beliefs

    def to_frame(self) -> "pd.DataFrame":
        """P(state), with a row for each step of each possible sequence and a column for each state."""
        return self._frame(list(self.model.codes.listed))


@dataclass(frozen=True, eq=False, repr=False)
class BestPaths(_ChainBatch):
    path: Ints

    def _item(self, case: int) -> Best:
        steps = slice(self.starts.item(case), self.starts.item(case + 1))
        states = self._names[steps] if self._are_short else Unnamed(self.model.codes, self.path[steps])
        return Best(states, self.log_z.item(case), labels_in(self.sequences, case))

    @cached_property
    def _are_short(self) -> bool:
        return len(self.path) < SHORT_PATH * len(self)

    @cached_property
    def _names(self) -> list[Name]:
        return self.model.codes.named(self.path)

    def to_numpy(self) -> NDArray[np.generic]:
        """The state at each step of all sequences. An impossible sequence has None."""
        states = self.model.codes.array[self.path]
        if not self.possible.all():
            states = states.astype(object)
            states[np.repeat(~self.possible, np.diff(self.starts))] = None
        return states

    def to_frame(self) -> "pd.DataFrame":
        return self._frame(["state"]).infer_objects()


@dataclass(frozen=True, eq=False, repr=False)
class Results(_SequenceBatch):
    """Results that were made one by one: for the logs of a dynamic network, or for some targets."""

    results: Sequence[Any]

    def _item(self, case: int) -> Answer | Best | None:
        return self.results[case]

    def to_numpy(self) -> NDArray[np.generic]:
        return self.to_frame().to_numpy()

    def to_frame(self) -> "pd.DataFrame":
        """A row for each step of each possible sequence, or for those that hold a target."""
        import pandas as pd

        found = {case: result for case, result in enumerate(self.results) if result is not None}
        if not found or isinstance(next(iter(found.values())), Best):
            return pd.concat([each.to_frame() for each in found.values()] or [pd.DataFrame()]).set_axis(self._index())
        frames = [by_step(each.marginals) for each in found.values()]
        steps = [_steps_in(each.marginals.names.columns()) for each in found.values()]
        cases = np.repeat(list(found), list(map(len, steps)))
        return pd.concat(frames).set_axis(self._index(cases, np.concatenate(steps)))


def _steps_in(columns: Mapping[str, Any]) -> Ints:
    """The steps of the rows of `by_step`, from the columns that name an answer's variables."""
    return np.unique(columns["step"]) if "step" in columns else columns["variable"].astype(np.int64)
