"""Our factors as pgmpy's DiscreteFactor, holding logs, and the two operations that elimination needs.

pgmpy's own products underflow on long chains, and its inference classes count equal factors once. So the methods
that run in pgmpy keep logs in its factors, where `+` multiplies, and drive its factor operations directly.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from bridge.core.arrays import Floats, log_of
from bridge.core.quiet import quiet
from bridge.engines.builtin.kernels.factors import Factors, unpack

with quiet():
    from pgmpy.factors.discrete import DiscreteFactor


def log_factor(scope: Sequence[int], log_table: Floats) -> DiscreteFactor:
    return DiscreteFactor(list(scope), log_table.shape, log_table)


def log_factors(factors: Factors) -> list[DiscreteFactor]:
    return [log_factor(scope, table) for scope, table in unpack(factors)]


def product(factors: Iterable[DiscreteFactor]) -> DiscreteFactor:
    """Of one factor or more. The small ones are multiplied first, and many by halves, lest rounding errors add up."""
    smallest, *rest = ordered = sorted(factors, key=lambda factor: factor.values.size)
    if len(ordered) > 32:
        return product(ordered[: len(ordered) // 2]) + product(ordered[len(ordered) // 2 :])
    result = smallest.copy()
    for factor in rest:
        result.sum(factor)
    return result


def quotient(factor: DiscreteFactor, divisor: DiscreteFactor) -> DiscreteFactor:
    """With 0 / 0 = 0."""
    inverse = divisor.copy()
    inverse.values = np.where(divisor.values == -np.inf, 0.0, -divisor.values)
    return factor + inverse


def summed_onto(factor: DiscreteFactor, kept: Iterable[int]) -> DiscreteFactor:
    """Sum out all other variables: take off the maxima, exponentiate, marginalize, and go back to logs."""
    others = sorted(set(factor.variables).difference(kept))
    if not others:
        return factor
    maxima = factor.maximize(others, inplace=False)
    weights = quotient(factor, maxima)
    with np.errstate(under="ignore"):
        weights.values = np.exp(weights.values)
    weights.marginalize(others)
    weights.values = log_of(weights.values)
    return weights + maxima


def log_table(factor: DiscreteFactor, scope: Sequence[int]) -> Floats:
    """The factor's entries, with the axes in the order of `scope`."""
    return np.transpose(factor.values, [factor.variables.index(v) for v in scope])


def probabilities(factor: DiscreteFactor, scope: Sequence[int]) -> Floats:
    """The normalized marginal of `scope`."""
    logs = log_table(summed_onto(factor, scope), scope)
    with np.errstate(under="ignore"):
        weights = np.exp(logs - logs.max())
    return weights / weights.sum()
