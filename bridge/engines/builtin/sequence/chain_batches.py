"""Many sequences at once: their answers, their best paths and their likelihood."""

import numpy as np

from bridge.answers.sequence_batches import Answers, BestPaths
from bridge.core.arrays import Floats
from bridge.core.errors import EvidenceError
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.engines.builtin.kernels.forward_backward import heaviest_paths, log_totals, smoothed
from bridge.engines.builtin.kernels.trellis import Trellis
from bridge.engines.builtin.sequence.chain import pinned, require_room, trellis_of, why_impossible
from bridge.inputs.panels import Observed, Panel, observations_in
from bridge.inputs.sequences import listed
from bridge.models.sequences import ChainProblem, ChainSpec, Readable, as_one, readable


def infer_sequences(model: ChainSpec, sequences: object, limits: Limits = DEFAULT_LIMITS) -> Answers:
    read = readable(model, sequences)
    beliefs, log_z = np.zeros((0, len(model.codes.listed))), _before_solving(read)
    if read.problem is not None:
        beliefs, log_z[np.diff(read.starts) > 0], _ = smoothed(_lowered(read.problem, limits))
    return Answers(read.panel, read.starts, read.faults, log_z, model, why_impossible, beliefs)


def best_paths(model: ChainSpec, sequences: object, limits: Limits = DEFAULT_LIMITS) -> BestPaths:
    read = readable(model, sequences)
    path, log_weights = np.zeros(0, dtype=np.int64), _before_solving(read)
    if read.problem is not None:
        path, log_weights[np.diff(read.starts) > 0] = heaviest_paths(_lowered(read.problem, limits))
    return BestPaths(read.panel, read.starts, read.faults, log_weights, model, why_impossible, path)


def log_likelihood(model: ChainSpec, panel: Panel, limits: Limits = DEFAULT_LIMITS) -> float:
    """The sum over the sequences of log P(observations, known states), or for a CRF of log P(labels | input)."""
    if model.directed:
        return float(log_totals(_lowered(as_one(model, panel), limits)).sum())
    inputs = list(map(observations_in, panel))
    if not all(type(each) is Observed for each in panel.pieces):
        raise EvidenceError("A CRF gives the probability of labels for its input. Pass them with labels=.")
    trellis = _lowered(model.given_many(inputs), limits)
    labels = [listed(each.states, "labels") for each in panel]
    if list(map(len, labels)) != np.diff(trellis.starts).tolist():
        raise EvidenceError("Give one label for each step. Write None for one that is unknown.")
    pins = np.concatenate([model.codes.encode(each, "label") for each in labels])
    rows, row_of = pinned(trellis.rows, trellis.row_of, pins)
    return float((log_totals(trellis._replace(rows=rows, row_of=row_of)) - log_totals(trellis)).sum())


def _before_solving(read: Readable) -> Floats:
    """The log weight of an empty sequence is 0, and that of one that cannot be read is -inf."""
    log_z = np.zeros(len(read.panel))
    log_z[list(read.faults)] = -np.inf
    return log_z


def _lowered(problem: ChainProblem, limits: Limits) -> Trellis:
    require_room(problem, limits)
    return trellis_of(problem)
