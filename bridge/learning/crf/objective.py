"""The conditional log likelihood of labelled sequences under a chain CRF, and its gradient."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from bridge.core.arrays import Floats, Ints, starts_of
from bridge.core.codes import Listed
from bridge.core.errors import ImpossibleEvidence
from bridge.engines.builtin.kernels.feature_products import product, transposed_product
from bridge.engines.builtin.kernels.forward_backward import smoothed
from bridge.engines.builtin.kernels.trellis import LogTables, Trellis
from bridge.models.crf import CRF
from bridge.models.feature_functions import Weighted, weighted_sum, weights_of
from bridge.models.features import Vocabulary


class LogLikelihood:
    """log P(labels | inputs) = weights . (feature totals of the labels) - log Z, as a function of a flat vector.

    A CRF has four blocks of weights: [features, K], [K, K], and the two lists of functions. The vector holds the
    entries `free[b]` of each block b. As in CRFsuite those are the pairs that the data shows, unless `all_pairs`.
    """

    def __init__(self, template: CRF, inputs: Sequence[Listed], gold: Ints, all_pairs: bool) -> None:
        self.template, self.size = template, len(template.labels)
        self.starts, self.steps = starts_of(list(map(len, inputs))), np.arange(len(gold))
        vocabulary = Vocabulary(template.weights, grows=True)
        self.sparse = vocabulary.encode(
            list(chain.from_iterable(inputs)) if template.reads_features else [[]] * len(gold)
        )
        self.names = list(vocabulary.columns)
        self.values = template.function_values(inputs) if template.has_functions else ()
        table = np.pad(template.table, [(0, len(self.names) - len(template.weights)), (0, 0)])
        functions = map(weights_of, (template.status_features, template.transition_features))
        self.blocks = [table, template.transitions.copy(), *functions]
        states, moves = self._indicators(gold)
        shown = self._totals(states, moves, power=0)
        learnt = [all_pairs | (shown[b] > 0) | (self.blocks[b] != 0) for b in (0, 1)] + [True, True]
        learnt[1] &= not template.transition_features
        self.free = [np.flatnonzero(each & (block > -np.inf)) for each, block in zip(learnt, self.blocks, strict=True)]
        self.start = self._packed(self.blocks)
        self.observed = self._packed(self._totals(states, moves))
        #: The sums of squared feature values on the labels, a guide to the curvature along each weight.
        self.squares = self._packed(self._totals(states, moves, power=2))
        # What is not learnt is 0, or -inf, or a transition table that stays beside transition functions.
        rest = self._trellis(np.zeros_like(self.start))
        self.constant = float(rest.rows.logs[states > 0].sum() + (rest.moves.logs[moves > 0] * moves[moves > 0]).sum())
        if self.constant == -np.inf:
            raise ImpossibleEvidence("The labels hold a state or a move that a weight of -inf in the template forbids.")

    def __call__(self, vector: Floats) -> tuple[float, Floats]:
        states, log_z, moves = smoothed(self._trellis(vector), count_moves=True)
        expected = self._packed(self._totals(states, moves))
        return float(vector @ self.observed + self.constant - log_z.sum()), self.observed - expected

    def model(self, vector: Floats) -> CRF:
        table, transitions, status, pairs = self._unpacked(vector)
        weights: dict[str, dict] = {}
        rows, columns = np.divmod(self.free[0], self.size)
        for row, column, weight in zip(rows.tolist(), columns.tolist(), table[rows, columns].tolist(), strict=True):
            weights.setdefault(self.names[row], {})[self.template.labels[column]] = weight
        return replace(
            self.template,
            weights=weights,
            transitions=transitions,
            status_features=_reweighted(self.template.status_features, status),
            transition_features=_reweighted(self.template.transition_features, pairs),
        )

    def _indicators(self, gold: Ints) -> tuple[Floats, Floats]:
        """The labels as beliefs, and their moves as counts."""
        later = np.delete(self.steps, self.starts[:-1])
        varying = bool(self.template.transition_features)
        moves = np.zeros((len(gold) if varying else 1, self.size, self.size))
        np.add.at(moves, (later * varying, gold[later - 1], gold[later]), 1.0)
        return np.eye(self.size)[gold], moves

    def _trellis(self, vector: Floats) -> Trellis:
        table, transitions, status, pairs = self._unpacked(vector)
        rows, moves = product(*self.sparse, table), transitions[None]
        if self.values:
            rows += weighted_sum(self.values[0], status)
            moves = moves + weighted_sum(self.values[1], pairs) if len(pairs) else moves
        return Trellis(np.zeros(self.size), LogTables(moves), LogTables(rows), self.steps, self.starts, self.steps)

    def _totals(self, states: Floats, moves: Floats, power: int = 1) -> list[Floats]:
        """For each block: the sums of (feature value ** power), weighted by beliefs in states and counts of moves."""
        bounds, entries = self.sparse
        if power != 1:
            entries = entries.copy()
            entries["value"] **= power
        totals = [transposed_product(bounds, entries, states, len(self.names)), moves.sum(axis=0)]
        for b, (beliefs, block) in enumerate(zip((states, moves), self.blocks[2:], strict=True)):
            totals.append(np.tensordot(beliefs, self.values[b] ** power, beliefs.ndim) if len(block) else block)
        return totals

    def _packed(self, blocks: Sequence[Floats]) -> Floats:
        return np.concatenate([block.take(free) for block, free in zip(blocks, self.free, strict=True)])

    def _unpacked(self, vector: Floats) -> list[Floats]:
        """The blocks, overwritten with the vector."""
        pieces = np.split(vector, np.cumsum(list(map(len, self.free)))[:-1])
        for block, free, piece in zip(self.blocks, self.free, pieces, strict=True):
            block.put(free, piece)
        return self.blocks


def _reweighted(features: Weighted, weights: Floats) -> Weighted:
    return tuple((function, weight) for (function, _), weight in zip(features, weights.tolist(), strict=True))
