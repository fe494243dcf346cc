"""Pseudo-counts that make a thin row of a table lean on what is known with fewer parents.

A row with one parent leans on the variable's overall shares. A row with several leans on the product of each parent's
own effect, which is a logistic regression without interactions. How hard it leans is learnt too (empirical Bayes).
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from bridge.core.arrays import Floats, Ints
from bridge.learning.network.score import joint_states

#: The pseudo-count of Jeffreys' prior, for a table without parents.
JEFFREYS = 0.5

#: The totals of pseudo-counts that a row may get, for each state of its variable. One parent's own effect gets only the
#: lighter ones, so that an arrow with a weak effect keeps most of it.
STRENGTHS = np.array([0.25, 1.0, 4.0, 16.0, 64.0])
LIGHT = STRENGTHS[:3]

#: The parents' effects are adjusted in turn, until none changes by more than this share.
SETTLED, MOST_PASSES = 0.02, 15


def counted(columns: Ints, sizes: Sequence[int], scope: Sequence[int]) -> Floats:
    """The table of counts over a scope. `columns` is [variable, case] without blanks."""
    states, count = joint_states(columns, sizes, scope)
    return np.bincount(states, minlength=count).reshape([sizes[v] for v in scope]).astype(np.float64)


def normalized(weights: Floats) -> Floats:
    return weights / weights.sum(axis=-1, keepdims=True)


def leaning(counts: Floats, unrepeated: Floats | None = None) -> Floats:
    """The pseudo-counts for a table of counts, whose axes are the parents and then the variable.

    The repeats in a resample would pass for real differences between rows, so it also gives its `unrepeated` counts.
    """
    if counts.ndim == 1:
        return np.full(counts.shape, JEFFREYS)
    rows = (counts if unrepeated is None else unrepeated).reshape(-1, counts.shape[-1])
    overall = normalized(counts.reshape(rows.shape).sum(axis=0) + JEFFREYS)
    if counts.ndim == 2:
        return _towards(rows, np.broadcast_to(overall, rows.shape), LIGHT)
    return _towards(rows, _without_interactions(counts, overall), STRENGTHS).reshape(counts.shape)


def _without_interactions(counts: Floats, overall: Floats) -> Floats:
    """[row, state]: overall shares times an effect for each parent's state, by iterative proportional fitting."""
    *shape, size = counts.shape
    seen = np.nonzero(counts.sum(axis=-1))
    rows = counts[seen]
    totals, weights = rows.sum(axis=1, keepdims=True), np.tile(overall, (len(rows), 1))
    places = [(states[:, None] * size + np.arange(size)).ravel() for states in seen]

    def margin(axis: int, table: Floats) -> Floats:
        return np.bincount(places[axis], table.ravel(), shape[axis] * size).astype(np.float64).reshape(-1, size)

    margins = [margin(axis, rows) for axis in range(len(shape))]
    priors, effects = [leaning(each) for each in margins], [np.ones(each.shape) for each in margins]
    for _ in range(MOST_PASSES):
        largest = 0.0
        for axis, (prior, effect) in enumerate(zip(priors, effects, strict=True)):
            expected = margin(axis, totals * normalized(weights))
            step = (margins[axis] + prior) / (
                expected + prior.sum(axis=1, keepdims=True) * normalized(overall * effect)
            )
            effect *= step
            weights *= step[seen[axis]]
            largest = max(largest, np.abs(step - 1).max())
        if largest < SETTLED:
            break
    table = overall[None]
    for effect in effects:
        table = (table[:, None] * effect).reshape(-1, size)
    return normalized(table)


def _towards(rows: Floats, centres: Floats, strengths: Floats) -> Floats:
    """Pseudo-counts in proportion to the centres, as many in each row as its Dirichlet posterior calls for.

    Each row has its own strength, and the table shows which strengths are common. So where most rows lie near their
    centres, thin ones lean hard, and yet one that plainly differs is believed.
    """
    strengths, totals = strengths[:, None] * rows.shape[1], rows.sum(axis=1)
    seen = totals > 0
    priors = strengths[..., None] * centres[seen]
    logs = (gammaln(priors + rows[seen]) - gammaln(priors)).sum(axis=-1)
    logs += gammaln(strengths) - gammaln(strengths + totals[seen])
    likelihoods = np.exp(logs - logs.max(axis=0)).T
    common = usual = normalized(np.sqrt(strengths[:, 0]))  # rows too thin to show their strength lean hard
    for _ in range(5):
        common = usual + common * (1 / (likelihoods @ common) @ likelihoods)
    beliefs = np.tile(common, (len(rows), 1))
    beliefs[seen] *= likelihoods
    beliefs /= strengths.T + totals[:, None]  # the mixture of the posterior means is then the mean under one strength
    return normalized(beliefs) @ strengths * centres
