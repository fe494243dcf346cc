"""Many sequences or logs at once: their answers and their best paths."""

from collections.abc import Mapping
from itertools import compress, repeat
from operator import length_hint
from typing import TYPE_CHECKING

import numpy as np

from bridge.answers.batch import Batch
from bridge.answers.sequence_batches import Answers, BestPaths
from bridge.core.arrays import Ints, starts_of
from bridge.core.errors import EvidenceError
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.engines.builtin.kernels.forward_backward import heaviest_paths, smoothed
from bridge.engines.builtin.kernels.trellis import Trellis
from bridge.engines.builtin.sequence.chain import require_room, trellis_of, why_impossible
from bridge.inputs.timeline import is_pandas
from bridge.models.sequences import ChainSpec, listed, naming_the_sequence
from bridge.models.spec import Evidence

if TYPE_CHECKING:
    pass


def infer_sequences(model: ChainSpec, sequences: object, limits: Limits = DEFAULT_LIMITS) -> Batch:
    sequences, keys = keyed(sequences)
    trellis, starts = _lowered(model, sequences, limits)
    beliefs, log_z = np.zeros((0, len(model.codes.listed))), np.zeros(len(sequences))
    if trellis is not None:
        beliefs, log_z[np.diff(starts) > 0], _ = smoothed(trellis)
    return Answers(sequences, keys, starts, log_z, model, why_impossible, beliefs)


def best_paths(model: ChainSpec, sequences: object, limits: Limits = DEFAULT_LIMITS) -> Batch:
    sequences, keys = keyed(sequences)
    trellis, starts = _lowered(model, sequences, limits)
    path, log_weights = np.zeros(0, dtype=np.int64), np.zeros(len(sequences))
    if trellis is not None:
        path, log_weights[np.diff(starts) > 0] = heaviest_paths(trellis)
    return BestPaths(sequences, keys, starts, log_weights, model, why_impossible, path, model.codes.named(path))


def keyed(sequences: object) -> tuple[list[Evidence], list[object] | None]:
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
