"""The log odds of a class, as a sum of small tables: one for each feature, and one for some pairs of features.

This is a logistic regression in which each table has a Gaussian prior. For a number, the prior is the sum of a straight
line, a smooth curve and steps. The variance of each such part is learnt from the data (MacKay's evidence updates), so a
part that the data does not call for shrinks away.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.linalg import helmert
from scipy.special import log_softmax

from bridge.core.arrays import Floats, Ints, starts_of

#: The kinds of part, and the variance that each starts from.
LINE, CURVE, STEPS, LEVELS, PAIR = range(5)
FIRST_VARIANCES = np.array([0.3, 0.1, 0.03, 0.3, 0.05])

#: A part's variance leans on that of its kind, as if that had been seen in this many parameters.
POOLING = 3.0

#: Updates of the variances, before the pairs are chosen and again after.
UPDATES = 4

#: Pairs are sought among this many of the strongest features.
MOST_PAIRED = 40

#: The directions in which a feature's states may differ within a pair.
PAIR_DIRECTIONS = 6

#: A feature with more states than this has a parameter for each, with no basis to work out, and joins no pair.
MANY_STATES = 60


class Feature(NamedTuple):
    """`states` has -1 for a blank, which adds nothing to the odds. The states of a number have `centres`."""

    states: Ints
    size: int
    centres: Floats | None

    @property
    def shares(self) -> Floats:
        counts = np.bincount(self.states + 1, minlength=self.size + 1)[1:] + 1e-3
        return counts / counts.sum()


class Part(NamedTuple):
    """A table over the features in `scope` that is `basis @ weights`, where the weights share one variance."""

    scope: tuple[int, ...]
    kind: int
    basis: Floats


#: For the scope (), each feature and each chosen pair, a table whose last axis is the class.
Odds = dict[tuple[int, ...], Floats]


def class_odds(features: Sequence[Feature], labels: Ints, classes: int) -> Odds:
    """The chosen pairs form a forest."""
    parts = [part for j, feature in enumerate(features) for part in _parts_of(j, feature)]
    if classes == 1 or not parts:
        return {(): np.log(np.bincount(labels, minlength=classes) + 0.5)}
    regression = _Regression(features, labels, classes, parts)
    regression.learn()
    if pairs := _telling_pairs(features, regression):
        regression = _Regression(features, labels, classes, parts + pairs, regression)
        regression.learn()
    return regression.odds()


def _basis(covariance: Floats, shares: Floats) -> Floats:
    """[state, direction] with this covariance, less its mean. Directions are uncorrelated, the widest first."""
    centring, roots = np.eye(len(shares)) - shares, np.sqrt(shares)
    covariance = centring @ covariance @ centring.T
    sizes, directions = np.linalg.eigh(roots[:, None] * covariance * roots)
    kept = np.flatnonzero(sizes > max(1e-4 * sizes[-1], 1e-9))[::-1]
    return covariance @ (roots[:, None] * directions[:, kept]) / np.sqrt(sizes[kept])


def _covariances(feature: Feature) -> dict[int, Floats]:
    """Between the effects of a feature's states, for each kind of part."""
    if feature.centres is None or feature.size <= 2:
        return {LEVELS: np.eye(feature.size)}
    shares = feature.shares
    ranks = (np.cumsum(shares) - shares / 2 + np.linspace(0, 1, feature.size)) / 2
    lines = np.array([feature.centres / max(np.abs(feature.centres).max(), 1e-300), ranks])
    lines -= (lines @ shares)[:, None]
    lines /= np.sqrt(np.maximum(lines**2 @ shares, 1e-300))[:, None]
    apart = np.abs(ranks[:, None] - ranks)
    return {LINE: lines.T @ lines / 2, CURVE: 2 * np.exp(-((apart / 0.6) ** 2)), STEPS: np.exp(-apart / 0.2)}


def _parts_of(j: int, feature: Feature) -> list[Part]:
    if feature.size > MANY_STATES and feature.centres is None:
        return [Part((j,), LEVELS, np.eye(feature.size))]
    parts = [Part((j,), kind, _basis(each, feature.shares)) for kind, each in _covariances(feature).items()]
    return [part for part in parts if part.basis.size]


class _Regression:
    """The weights are [direction of any part, contrast of the classes]. They start from an `earlier` regression's."""

    def __init__(
        self,
        features: Sequence[Feature],
        labels: Ints,
        classes: int,
        parts: Sequence[Part],
        earlier: "_Regression | None" = None,
    ) -> None:
        self.features, self.parts, self.outcomes = features, parts, np.eye(classes)[labels]
        self.contrasts = helmert(classes) / np.sqrt(2)  # with two classes, a weight is then a log odds ratio
        by_scope: dict[tuple[int, ...], list[Floats]] = {(): [np.ones((1, 1))]}
        for part in parts:
            by_scope.setdefault(part.scope, []).append(part.basis)
        self.scopes = list(by_scope)
        self.basis = sparse.block_diag([sparse.csr_array(np.hstack(each)) for each in by_scope.values()], format="csr")
        self.entries = sparse.hstack([self._entries(scope) for scope in self.scopes], format="csr")
        self.owners = np.repeat(np.arange(len(parts)), [part.basis.shape[1] for part in parts])
        self.kinds = np.array([part.kind for part in parts])
        self.variances, self.weights = FIRST_VARIANCES[self.kinds], np.zeros((self.basis.shape[1], classes - 1))
        self.weights[0] = 2 * self.contrasts @ np.log(self.outcomes.sum(axis=0) + 0.5)
        if earlier is not None:
            self.variances[: len(earlier.parts)] = earlier.variances
            self.weights[: len(earlier.weights)] = earlier.weights

    def learn(self) -> None:
        for _ in range(UPDATES):
            self._climb()
            self._update_variances()
        self._climb()

    def odds(self) -> Odds:
        shapes = [[self.features[j].size for j in scope] for scope in self.scopes]
        tables = np.split(
            self.basis @ self.weights @ self.contrasts, np.cumsum([np.prod(s, dtype=int) for s in shapes])
        )
        return {
            scope: each.reshape(*shape, -1) for scope, shape, each in zip(self.scopes, shapes, tables, strict=False)
        }

    def slopes(self) -> tuple[Floats, Floats]:
        """[case, contrast]: the first derivative of the log likelihood, and minus the second."""
        chances = np.exp(self._log_chances(self.weights))
        means = chances @ self.contrasts.T
        return self.outcomes @ self.contrasts.T - means, np.maximum(chances @ self.contrasts.T**2 - means**2, 0)

    def _entries(self, scope: tuple[int, ...]) -> sparse.csr_array:
        """[case, entry of the scope's table], with a 1 for the entry that the case has."""
        cases, entries, size = np.arange(len(self.outcomes)), np.zeros(len(self.outcomes), np.int64), 1
        for feature in (self.features[j] for j in scope):
            seen = feature.states[cases] >= 0
            cases = cases[seen]
            entries, size = entries[seen] * feature.size + feature.states[cases], size * feature.size
        return sparse.csr_array((np.ones(len(cases)), (cases, entries)), shape=(len(self.outcomes), size))

    def _log_chances(self, weights: Floats) -> Floats:
        return log_softmax(self.contrasts.T @ (self.entries @ (self.basis @ weights)).T, axis=0).T

    def _information(self) -> Floats:
        """The diagonal of the likelihood's curvature in the weights."""
        return self.basis.power(2).T @ (self.entries.T @ self.slopes()[1])

    def _climb(self) -> None:
        """To the most probable weights. L-BFGS sees them in units of their posterior sd."""
        precisions = np.append(0.01, 1 / self.variances[self.owners])[:, None]
        units, basis, entries = (self._information() + precisions) ** -0.5, self.basis.T, self.entries.T

        def loss(scaled: Floats) -> tuple[float, Floats]:
            weights = scaled.reshape(units.shape) * units
            logs = self._log_chances(weights)
            slope = precisions * weights - basis @ (entries @ ((self.outcomes - np.exp(logs)) @ self.contrasts.T))
            return (precisions * weights**2).sum() / 2 - (self.outcomes * logs).sum(), (slope * units).ravel()

        start, options = (self.weights / units).ravel(), {"gtol": 0.02, "maxiter": 100}
        best = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
        self.weights = best.x.reshape(units.shape) * units

    def _update_variances(self) -> None:
        """Each becomes the sum of its squared weights, over the number of them that the data determines."""
        ratios = self.variances[self.owners, None] * self._information()[1:]
        determined = np.bincount(self.owners, (ratios / (1 + ratios)).sum(axis=1))
        squares = np.bincount(self.owners, (self.weights[1:] ** 2).sum(axis=1))
        by_kind = [np.bincount(self.kinds, each, len(FIRST_VARIANCES)) for each in (squares, determined)]
        usual = (by_kind[0] + POOLING * FIRST_VARIANCES) / (by_kind[1] + POOLING)
        self.variances = (squares + POOLING * usual[self.kinds]) / (determined + POOLING)


def _telling_pairs(features: Sequence[Feature], regression: _Regression) -> list[Part]:
    """The forest of pairs whose products best explain what the regression gets wrong.

    A pair must raise the evidence by a larger factor than there are pairs to choose from.
    """
    odds = regression.odds()
    strengths = {j: each.shares @ odds[j,].var(axis=1) for j, each in enumerate(features) if (j,) in odds}
    chosen = sorted(
        sorted((j for j in strengths if features[j].size <= MANY_STATES), key=lambda j: -strengths[j])[:MOST_PAIRED]
    )
    if len(chosen) < 2:
        return []
    bases = {}
    for j in chosen:
        covariances = _covariances(features[j])
        covariance = 2 * covariances[LEVELS] if LEVELS in covariances else sum(covariances.values()) / 2
        bases[j] = _basis(np.asarray(covariance), features[j].shares)[:, :PAIR_DIRECTIONS]
    design = np.hstack([np.pad(bases[j], [(0, 1), (0, 0)]).astype(np.float32)[features[j].states] for j in chosen])
    starts, variances = starts_of([each.shape[1] for each in bases.values()])[:-1], np.array([0.01, 0.04, 0.16, 0.64])
    evidence = np.zeros((len(variances), len(chosen), len(chosen)))
    for first, second in zip(*(each.T.astype(np.float32) for each in regression.slopes()), strict=True):
        slopes, ratios = design.T * first @ design, variances[:, None, None] * (design.T**2 * second @ design**2)
        gains = (variances[:, None, None] * slopes**2 / (1 + ratios) - np.log1p(ratios)) / 2
        evidence += np.add.reduceat(np.add.reduceat(gains, starts, axis=1), starts, axis=2)
    chance = np.log(len(chosen) * (len(chosen) - 1) / 2)
    best, linked, pairs = evidence.max(axis=0), DisjointSet(chosen), []
    for a, b in sorted(combinations(range(len(chosen)), 2), key=lambda pair: -best[pair]):
        if best[a, b] > chance and linked.merge(j := chosen[a], k := chosen[b]):
            pairs.append(Part((j, k), PAIR, np.kron(bases[j], bases[k]).astype(np.float64)))
    return pairs
