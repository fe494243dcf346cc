"""Many sequences or logs at once: their answers and their best paths."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, repeat
from operator import length_hint
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from bridge.answers.answer import Answer
from bridge.answers.batch import Batch
from bridge.answers.best import Best
from bridge.answers.marginals import Probabilities
from bridge.answers.steps import by_step
from bridge.core.arrays import Floats, Ints, starts_of
from bridge.core.errors import EvidenceError, ImpossibleEvidence
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.names import Name
from bridge.engines.builtin.clash import why_impossible
from bridge.engines.builtin.kernels.forward_backward import heaviest_paths, smoothed
from bridge.engines.builtin.kernels.trellis import Trellis
from bridge.engines.builtin.sequence import dynamic_queries
from bridge.engines.builtin.sequence.chain import chain_of, require_room, trellis_of
from bridge.inputs.timeline import is_pandas, labels_of_steps
from bridge.models.dynamic import DynamicNetwork, DynamicProblem
from bridge.models.hmm import observations_in
from bridge.models.sequences import ChainSpec, labelled_steps, listed, naming_the_sequence
from bridge.models.spec import Evidence

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class _SequenceBatch(Batch):
    """Sequence n owns the steps `starts[n]:starts[n + 1]` of all sequences laid end to end.

    `keys` names the sequences, if they came as a mapping.
    """

    sequences: list[Evidence]
    keys: list[object] | None
    starts: Ints
    log_z: Floats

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

    def _why_impossible(self, case: int) -> str:
        return chain_of(self.model.given(self.sequences[case])).why_impossible()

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

    problems: Sequence[DynamicProblem]
    results: Sequence[Answer | Best | None]

    def _item(self, case: int) -> Answer | Best | None:
        return self.results[case]

    def _why_impossible(self, case: int) -> str:
        return why_impossible(self.problems[case])

    def to_numpy(self) -> NDArray[np.generic]:
        return self.to_frame().to_numpy()

    def to_frame(self) -> "pd.DataFrame":
        """A row for each step of each possible log."""
        import pandas as pd

        found = (result for result in self.results if result is not None)
        frames = [each.to_frame() if isinstance(each, Best) else by_step(each.marginals) for each in found]
        return (pd.concat(frames) if frames else pd.DataFrame()).set_axis(self._index())


def infer_sequences(
    model: ChainSpec | DynamicNetwork,
    sequences: object,
    limits: Limits = DEFAULT_LIMITS,
) -> Batch:
    sequences, keys = _listed(sequences)
    if isinstance(model, DynamicNetwork):
        return _one_by_one(dynamic_queries.smooth, model, sequences, keys, limits)
    trellis, starts = _lowered(model, sequences, limits)
    beliefs, log_z = np.zeros((0, len(model.codes.listed))), np.zeros(len(sequences))
    if trellis is not None:
        beliefs, log_z[np.diff(starts) > 0], _ = smoothed(trellis)
    return Answers(sequences, keys, starts, log_z, model, beliefs)


def best_paths(
    model: ChainSpec | DynamicNetwork,
    sequences: object,
    limits: Limits = DEFAULT_LIMITS,
) -> Batch:
    sequences, keys = _listed(sequences)
    if isinstance(model, DynamicNetwork):
        return _one_by_one(dynamic_queries.best_states, model, sequences, keys, limits)
    trellis, starts = _lowered(model, sequences, limits)
    path, log_weights = np.zeros(0, dtype=np.int64), np.zeros(len(sequences))
    if trellis is not None:
        path, log_weights[np.diff(starts) > 0] = heaviest_paths(trellis)
    return BestPaths(sequences, keys, starts, log_weights, model, path, model.codes.named(path))


def _listed(sequences: object) -> tuple[list[Evidence], list[object] | None]:
    """The sequences, and their keys if they have any."""
    if is_pandas(sequences) and sequences.ndim == 2:
        raise EvidenceError("Give a list of sequences, not one table. Split it, for example with groupby.")
    if isinstance(sequences, Mapping):
        return listed(sequences.values(), "sequences", "sequence"), list(sequences)
    return list(listed(sequences, "sequences", "sequence")), None


def _lowered(model: ChainSpec, sequences: list[Evidence], limits: Limits) -> tuple[Trellis | None, Ints]:
    """The trellis of the sequences that are not empty, if there are any, and where every sequence starts."""
    filled, lengths = list(map(length_hint, sequences, repeat(1))), np.zeros(len(sequences), dtype=np.int64)
    if not any(filled):
        return None, starts_of(lengths)
    with naming_the_sequence(sequences, lambda sequence: length_hint(sequence, 1) and model.given(sequence)):
        problem = model.given_many(list(compress(sequences, filled)))
    require_room(problem, limits)
    lengths[np.flatnonzero(filled)] = np.diff(problem.starts)
    return trellis_of(problem), starts_of(lengths)


def _one_by_one(
    solve: Callable[..., Answer | Best],
    model: DynamicNetwork,
    logs: list[Evidence],
    keys: list[object] | None,
    limits: Limits,
) -> LogResults:
    with naming_the_sequence(logs, model.given):
        problems = list(map(model.given, logs))
    starts = starts_of([problem.steps for problem in problems])
    needed = 8 * starts[-1] * (model.numbered.starts[-1] + 3 * len(model.names))
    limits.require_memory(needed, f"The results for {starts[-1]:,} steps", "Work on fewer logs at a time.")
    results: list[Answer | Best | None] = []
    log_z = np.full(len(logs), -np.inf)
    for case, problem in enumerate(problems):
        try:
            result = solve(problem, limits=limits)
        except ImpossibleEvidence:
            results.append(None)
        else:
            results.append(result)
            log_z[case] = result.log_weight if isinstance(result, Best) else result.log_z
    return LogResults(logs, keys, starts, log_z, problems, results)
