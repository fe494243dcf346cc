"""The results for many sequences or logs at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bridge.answers.answer import Answer
from bridge.answers.batch import Batch
from bridge.answers.best import Best
from bridge.answers.marginals import Probabilities
from bridge.answers.steps import by_step
from bridge.core.arrays import Floats, Ints, starts_of
from bridge.core.names import Name
from bridge.inputs.timeline import labels_of_steps
from bridge.models.hmm import observations_in
from bridge.models.sequences import ChainSpec, labelled_steps
from bridge.models.spec import Evidence

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class _SequenceBatch(Batch):
    """Sequence n owns the steps `starts[n]:starts[n + 1]` of all sequences laid end to end.

    `keys` names the sequences, if they came as a mapping. `explain` says why a problem is impossible.
    """

    sequences: list[Evidence]
    keys: list[object] | None
    starts: Ints
    log_z: Floats
    model: Any
    explain: Callable[[Any], str]

    def _why_impossible(self, case: int) -> str:
        return self.explain(self.model.given(self.sequences[case]))

    def _labels(self, case: int) -> "pd.Index | None":
        sequence = self.sequences[case]
        return None if type(sequence) is list else labels_of_steps(observations_in(sequence))

    def _index(self) -> "pd.MultiIndex":
        """For each step of each possible sequence: the sequence, the step and, if all have one, its label."""
        import pandas as pd

        cases = np.flatnonzero(self.possible & (np.diff(self.starts) > 0))
        lengths = np.diff(self.starts)[cases]
        sequence = np.repeat(cases, lengths)
        levels = [
            sequence if self.keys is None else pd.Series(self.keys).take(sequence),
            np.arange(len(sequence)) - np.repeat(starts_of(lengths)[:-1], lengths),
        ]
        labels = [each for case in cases.tolist() if (each := self._labels(case)) is not None]
        if not labels or len(labels) < len(cases):
            return pd.MultiIndex.from_arrays(levels, names=["sequence", "step"])
        joined = labels[0].append(labels[1:]).to_flat_index()
        title = "label" if joined.name in (None, "sequence", "step") else joined.name
        return pd.MultiIndex.from_arrays([*levels, joined], names=["sequence", "step", title])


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
        marginals = Probabilities(labelled_steps(len(own), self.model.codes.listed, self._labels(case)), own.ravel())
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
    names: list[Name]

    def _item(self, case: int) -> Best:
        states = self.names[self.starts.item(case) : self.starts.item(case + 1)]
        return Best(states, self.log_z.item(case), self._labels(case))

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
class LogResults(_SequenceBatch):
    """The results for the logs of a dynamic network, which are solved one by one."""

    results: Sequence[Answer | Best | None]

    def _item(self, case: int) -> Answer | Best | None:
        return self.results[case]

    def to_numpy(self) -> NDArray[np.generic]:
        return self.to_frame().to_numpy()

    def to_frame(self) -> "pd.DataFrame":
        """A row for each step of each possible log."""
        import pandas as pd

        found = (result for result in self.results if result is not None)
        frames = [each.to_frame() if isinstance(each, Best) else by_step(each.marginals) for each in found]
        return (pd.concat(frames) if frames else pd.DataFrame()).set_axis(self._index())
