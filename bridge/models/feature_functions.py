"""Weighted feature functions, from which the chapter builds a CRF."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.errors import ModelError
from bridge.core.names import Name
from bridge.core.options import takes

Function = Callable[..., Any]
Weighted = Sequence[tuple[Function, float]]


def checked_functions(features: object, what: str, arguments: Sequence[str]) -> Weighted:
    """A list of (function, weight) pairs; a function alone has weight 0, to be learnt."""
    form = f"(function({', '.join(arguments)}), weight)"
    if not isinstance(features, Iterable) or isinstance(features, str):
        raise ModelError(f"Give `{what}` as a list of pairs {form}.")
    pairs = [(feature, 0.0) if callable(feature) else feature for feature in features]
    for n, pair in enumerate(pairs):
        if not isinstance(pair, tuple | list) or len(pair) != 2 or not takes(pair[0], *arguments):
            raise ModelError(f"Entry {n} of `{what}` is not a pair {form}.")
        if not isinstance(pair[1], Real) or not float(pair[1]) < math.inf:
            raise ModelError(f"The weight of entry {n} of `{what}` is {pair[1]!r}; it must be a number, or -inf.")
    return tuple((function, float(weight)) for function, weight in pairs)


def name_of(function: Function) -> str:
    return getattr(function, "__name__", repr(function))


def tabulated(
    features: Weighted, labels: Sequence[Name], arity: int, given: object, places: Sequence[object]
) -> Floats:
    """[places, one axis for each of `arity` labels, features]: function(*labels, given, place)."""
    combinations = list(itertools.product(labels, repeat=arity))
    values = np.empty((len(places), len(combinations), len(features)))
    for f, (function, _) in enumerate(features):
        for p, place in enumerate(places):
            try:
                results = [function(*combination, given, place) for combination in combinations]
                values[p, :, f] = list(map(float, results))
            except Exception as error:
                raise ModelError(f"The feature {name_of(function)} failed at {place!r}: {error!r}") from error
        wrong = np.argwhere(~np.isfinite(values[..., f]))
        if len(wrong):
            raise ModelError(f"The feature {name_of(function)} has no finite value at {places[wrong[0, 0]]!r}.")
    return values.reshape(len(places), *[len(labels)] * arity, len(features))


def weights_of(features: Weighted) -> Floats:
    return np.array([weight for _, weight in features], dtype=np.float64)


def weighted_sum(values: Floats, weights: Floats) -> Floats:
    """values @ weights, where a weight of -inf forbids whatever its feature is not 0 for."""
    hard = weights == -np.inf
    with np.errstate(over="ignore", invalid="ignore"):
        total = values @ np.where(hard, 0.0, weights)
    if not np.isfinite(total).all():
        raise ModelError("The weighted sum of the features overflows. Scale their values or weights down.")
    return np.where(values[..., hard].any(axis=-1), -np.inf, total)
