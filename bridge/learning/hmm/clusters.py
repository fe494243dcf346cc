"""Rough clusters of numeric observations, from which EM starts."""

import numpy as np

from bridge.core.arrays import Floats

SAMPLE = 2000
ROUNDS = 3


def thinned(values: Floats, most: int) -> Floats:
    """At most `most` rows, spread over all of them. Golden-ratio steps fall in with no period of the data."""
    if len(values) <= most:
        return values
    return values[(np.arange(most) * 0.6180339887498949 % 1 * len(values)).astype(np.int64)]


def clustered(values: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Centres [count, D] by k-means++ and a few rounds of k-means, and a variance [D] of the values around them."""
    masked = np.ma.masked_invalid(thinned(values[~np.isnan(values).all(axis=1)], SAMPLE))
    sample = masked.filled(masked.mean(axis=0).filled(0.0)) if len(masked) else np.zeros((1, values.shape[1]))
    offset, spread = sample.mean(axis=0), sample.std(axis=0)
    unit = np.where(spread > 1e-12 * np.abs(offset), spread, 1.0)
    points = (sample - offset) / unit
    centres, distances = np.empty((count, points.shape[1])), np.full(len(points), np.inf)
    for k in range(count):
        chances = distances / distances.sum() if k and distances.any() else None
        centres[k] = points[rng.choice(len(points), p=chances)]
        distances = np.minimum(distances, ((points - centres[k]) ** 2).sum(axis=1))
    for _ in range(ROUNDS):
        nearest = ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
        for k in np.unique(nearest):
            centres[k] = points[nearest == k].mean(axis=0)
    variance = ((points - centres[nearest]) ** 2).mean(axis=0) + (0.1 / count) ** 2
    # Sorted, so that the states of all starts, and of a model built from them, are in much the same order.
    return (offset + centres * unit)[np.argsort(centres[:, 0], kind="stable")], variance * unit**2
