"""Many sequences at once: their answers, their best paths, and draws of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.batch import Batch
from bridge.answers.best import Best
from bridge.answers.marginals import Probabilities
from bridge.core.arrays import Floats, Ints
from bridge.core.display import Displayed
from bridge.core.errors import EvidenceError, OptionError
from bridge.core.options import whole
from bridge.engines.builtin.chain import chain_of, trellis_of
from bridge.engines.builtin.kernels.forward_backward import heaviest_paths, smoothed
from bridge.engines.builtin.kernels.trellis import Trellis
from bridge.engines.builtin.smoothing import check_room, draw_paths
from bridge.models.crf import CRF
from bridge.models.hmm import HMM, Observed
from bridge.models.sequences import ChainSpec, listed
from bridge.models.variables import steps_of
from bridge.queries.infer import explaining_clashes

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class _ChainBatch(Batch):
    """Sequence n owns the steps `starts[n]:starts[n + 1]` of all sequences laid end to end.

    `keys` names the sequences, if they came as a mapping.
    """

    model: ChainSpec
    sequences: Any
    keys: list[Any] | None
    starts: Ints
    log_z: Floats

    def _why_impossible(self, case: int) -> str:
        return chain_of(self.model.given(self.sequences[case])).why_impossible()

    def _frame(self, values: Any, columns: Any) -> "pd.DataFrame":
        """A row for each step of each possible sequence."""
        import pandas as pd

        sequence = np.repeat(np.arange(len(self)), np.diff(self.starts))
        step = np.arange(len(sequence)) - self.starts[sequence]
        shown = sequence if self.keys is None else pd.Series(self.keys).take(sequence)
        index = pd.MultiIndex.from_arrays([shown, step], names=["sequence", "step"])
        return pd.DataFrame(values, index=index, columns=columns)[self.possible[sequence]]


@dataclass(frozen=True, eq=False, repr=False)
class Answers(_ChainBatch):
    beliefs: Floats

    def _item(self, case: int) -> Answer:
        own = self.beliefs[self.starts[case] : self.starts[case + 1]]
        marginals = Probabilities(steps_of(len(own), self.model.codes.listed), own.ravel())
        return Answer(marginals, self.log_z.item(case), method="exact")

    def to_numpy(self) -> Floats:
        """The steps of all sequences x states. An impossible sequence has zeros."""
        return self.beliefs

    def to_frame(self) -> "pd.DataFrame":
        """P(state), with a column for each state."""
        return self._frame(self.beliefs, list(self.model.codes.listed))


@dataclass(frozen=True, eq=False, repr=False)
class BestPaths(_ChainBatch):
    names: list[Any]

    def _item(self, case: int) -> Best:
        return Best(self.names[self.starts.item(case) : self.starts.item(case + 1)], self.log_z.item(case))

    def to_frame(self) -> "pd.DataFrame":
        return self._frame(self.names, ["state"])


def infer_sequences(model: ChainSpec, sequences: Any, memory_limit: float | None = None) -> Answers:
    sequences, keys, trellis = _lowered(model, sequences, memory_limit)
    beliefs, log_z, _ = smoothed(trellis)
    return Answers(model, sequences, keys, trellis.starts, log_z, beliefs)


def best_paths(model: ChainSpec, sequences: Any, memory_limit: float | None = None) -> BestPaths:
    sequences, keys, trellis = _lowered(model, sequences, memory_limit)
    path, log_weights = heaviest_paths(trellis)
    return BestPaths(model, sequences, keys, trellis.starts, log_weights, model.codes.named(path))


def _lowered(model: ChainSpec, sequences: Any, memory_limit: float | None) -> tuple[list[Any], Any, Trellis]:
    if hasattr(sequences, "columns"):
        raise EvidenceError("A chain takes a list of sequences, not a table. Split it, for example with groupby.")
    keys = list(sequences) if isinstance(sequences, Mapping) else None
    sequences = list(listed(sequences if keys is None else sequences.values(), "sequences", "sequence"))
    trellis = trellis_of(model.given_many(sequences))
    check_room(len(trellis.row_of), len(trellis.log_start), memory_limit)
    return sequences, keys, trellis


@dataclass(frozen=True, eq=False, repr=False)
class Sequences(Displayed):
    """Drawn `states` and `observations`, each an array [count, steps]; vectors add an axis.

    A Markov chain's observations are its states, and a CRF has none.
    """

    states: Any
    observations: Any

    def __repr__(self) -> str:
        return "<{:,} sequences of {:,} steps>".format(*self.states.shape)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each step of each sequence."""
        import pandas as pd

        sequence, step = np.indices(self.states.shape).reshape(2, -1)
        columns = {"sequence": sequence, "step": step, "state": self.states.ravel()}
        if self.observations is not None:
            for d, column in enumerate(self.observations.reshape(len(step), -1).T):
                columns["observation" if self.observations.ndim == 2 else f"observation {d}"] = column
        return pd.DataFrame(columns)


def sample_sequences(model: Any, count: int, steps: int | None, evidence: Any, rng: np.random.Generator) -> Sequences:
    """Whole paths given the evidence, with what it leaves missing drawn too. `steps` may reach beyond it."""
    hmm = None if isinstance(model, CRF) else model if isinstance(model, HMM) else model.hmm
    if steps is not None:
        if hmm is None:
            raise OptionError("A CRF draws labels for its input, so it takes no `steps`.")
        steps = whole("steps", steps, 1)
        check_room(steps, len(hmm.states), paths=count)
        evidence = _extended(hmm, evidence, steps)
    elif evidence is None and hmm is not None:
        raise OptionError("Say how long the sequences are, as in steps=7, or give evidence.")
    problem = model.given(evidence)
    with explaining_clashes(problem):
        paths = draw_paths(chain_of(problem), count, rng)
    shown = None if hmm is None else hmm.emissions.draw(paths, problem.values, rng)
    return Sequences(model.codes.array[paths], shown)


def _extended(hmm: HMM, evidence: Any, steps: int) -> Observed:
    """The evidence, followed by missing steps."""
    observations, pins = ([], None) if evidence is None else hmm.split(evidence)
    if steps < len(observations):
        raise OptionError(f"`steps` is {steps}, but the evidence already has {len(observations)}.")
    rest, names = [None] * (steps - len(observations)), (*hmm.states, None)
    return Observed([*observations, *rest], None if pins is None else [names[pin] for pin in pins] + rest)
