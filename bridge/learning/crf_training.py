"""Training a chain CRF: L-BFGS on the conditional log likelihood of labelled sequences."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from threadpoolctl import threadpool_limits

from bridge.answers.fitted import Fitted
from bridge.core.arrays import Floats, Ints, starts_of
from bridge.core.codes import Listed
from bridge.core.errors import EvidenceError, ImpossibleEvidence, OptionError
from bridge.core.names import listing
from bridge.core.options import number, whole
from bridge.core.progress import progress
from bridge.emissions.categorical import distinct, twins
from bridge.engines.builtin.kernels.feature_sums import product, transposed_product
from bridge.engines.builtin.kernels.forward_backward import smoothed
from bridge.engines.builtin.kernels.trellis import LogTables, Trellis
from bridge.models.crf import CRF
from bridge.models.feature_functions import Weighted, weighted_sum, weights_of
from bridge.models.features import Vocabulary
from bridge.models.sequences import listed, naming_the_sequence

#: Training ends when this many iterations together improve the objective by less than `tolerance` of itself.
PATIENCE = 5


def fit_crf(
    template: CRF,
    data: object,
    *,
    labels: object = None,
    l2: float = 1.0,
    all_pairs: bool = False,
    max_iterations: int = 1000,
    tolerance: float = 1e-5,
    seed: int | None = None,
) -> Fitted[CRF]:
    """Maximize log P(labels | data) - l2 * sum(w ** 2). There is one maximum, so `seed` changes nothing.

    `all_pairs` also gives weights to the (feature, label) and (label, label) pairs that the data never shows.
    `history` holds the penalized log likelihood.
    """
    l2, tolerance = number("l2", l2, most=1e100), number("tolerance", tolerance)
    if not isinstance(all_pairs, bool):
        raise OptionError(f"`all_pairs` is True or False, not {all_pairs!r}.")
    template, inputs, gold = _labelled(template, listed(data, "sequences", "sequence"), labels)
    with naming_the_sequence(inputs, template.given):
        likelihood = LogLikelihood(template, inputs, gold, all_pairs)
    # BLAS threads slow L-BFGS's vector sums down, and would make the last digits depend on the number of cores.
    with threadpool_limits(1, "blas"):
        weights, history, doubt = _maximize(likelihood, l2, whole("max_iterations", max_iterations), tolerance)
    return Fitted(
        model=likelihood.model(weights),
        log_likelihood=history[-1] + l2 * float(np.square(weights).sum()),
        history=history,
        runs=(history,),
        parameters=len(weights),
        observations=len(gold),
        method="lbfgs",
        doubt=doubt,
    )


def _labelled(template: CRF, sequences: Listed, labels: object) -> tuple[CRF, Sequence[Listed], Ints]:
    """The template with its labels filled in, the checked inputs, and the position of each step's label."""
    if labels is None:
        raise EvidenceError("A CRF learns from labelled sequences: bridge.fit(crf, sequences, labels).")
    labels = listed(labels, "labels", "sequence")
    if len(labels) != len(sequences):
        raise EvidenceError(f"There are {len(sequences)} sequence(s), but labels for {len(labels)}.")

    def checked(pair: tuple[object, object]) -> tuple[Listed, Listed]:
        x, tags = template.input(pair[0]), listed(pair[1], "labels")
        if len(x) != len(tags):
            raise EvidenceError(f"There are {len(x)} steps but {len(tags)} labels.")
        return x, tags

    def encoded(tags: Listed) -> Ints:
        gold = template.codes.encode(tags, "label", lambda label, _: template.codes.names.hint(label))
        if gold.max() == len(template.labels):
            raise EvidenceError(f"Step {gold.argmax()} has no label. A CRF needs them all; an HMM does not.")
        return gold

    pairs = list(zip(sequences, labels, strict=True))
    with naming_the_sequence(pairs, checked):
        inputs, tags = zip(*map(checked, pairs), strict=True)
    flat = list(chain.from_iterable(tags))
    if not template.labels:
        template = replace(template, labels=distinct(flat, "label"), transitions=None)
        for group in twins(template.labels):
            raise EvidenceError(
                f"The labels {listing(group)} differ only in case or spaces. Spell them alike or, if they are "
                "different labels, list all labels in the template: bridge.CRF(labels=[...])."
            )
    with naming_the_sequence(tags, encoded):
        return template, inputs, encoded(flat)


def _maximize(
    likelihood: "LogLikelihood", l2: float, most: int, tolerance: float
) -> tuple[Floats, tuple[float, ...], str | None]:
    """The weights, the objective at each iteration, and a doubt if it had not settled."""
    # Frequent features curve the objective far more than rare ones; evening out part of that saves iterations.
    scales = (2 * l2 + 0.1 * likelihood.squares + 1e-9) ** -0.25
    history: list[float] = []

    def loss(scaled: Floats) -> tuple[float, Floats]:
        weights = scaled * scales
        value, gradient = likelihood(weights)
        value -= l2 * float(weights @ weights)
        if not history:
            history.append(value)
        return -value, (2 * l2 * weights - gradient) * scales

    def settled() -> bool:
        return len(history) > PATIENCE and history[-1] - history[-1 - PATIENCE] < tolerance * max(-history[-1], 1e-3)

    def record(intermediate_result: OptimizeResult) -> None:
        history.append(-float(intermediate_result.fun))
        advance(1)
        if settled():
            raise StopIteration

    start = likelihood.start / scales
    if not most or not len(start):
        loss(start)
        return likelihood.start, tuple(history), "No iteration was run." if len(start) else None
    options = {"maxiter": most, "maxfun": 20 * most + 20, "ftol": 0.0, "gtol": 1e-9}
    with progress("Training") as advance:
        result = minimize(loss, start, jac=True, method="L-BFGS-B", callback=record, options=options)
    doubt = None
    if not settled() and not result.success and np.abs(result.jac).max() > 1e-4:
        advice = "Raise max_iterations or l2." if result.nit >= most else "Scale the features' values to about 1."
        doubt = f"L-BFGS had not converged after {result.nit:,} iteration(s). {advice}"
    return result.x * scales, tuple(history), doubt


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
