"""Factors as terms of the log weight, to be looked up for many joint states at once."""

from itertools import pairwise

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.engines.builtin.kernels.factors import Factors


def with_own_terms(factors: Factors, flat: Floats) -> Factors:
    """The factors, after a term for each variable. Term v is variable v's, so the tables begin with `flat`."""
    variables = np.arange(len(factors.sizes))
    return factors._replace(
        scope_starts=np.concatenate([variables, len(variables) + factors.scope_starts]),
        scopes=np.concatenate([variables, factors.scopes]),
        table_starts=np.concatenate([factors.state_starts[:-1], len(flat) + factors.table_starts]),
        log_tables=np.concatenate([flat, factors.log_tables]),
    )


def padded_scopes(terms: Factors) -> tuple[Ints, Ints]:
    """[term, axis]: the variable on each axis of each table, and its stride, which is 0 for padding."""
    arities = np.diff(terms.scope_starts)
    used = np.arange(arities.max(initial=1)) < arities[:, None]
    members = np.zeros(used.shape, dtype=np.int64)
    members[used] = terms.scopes
    shapes = np.where(used, terms.sizes[members], 1)
    return members, used * (np.cumprod(shapes[:, ::-1], axis=1)[:, ::-1] // shapes)


def scopes_of(terms: Factors) -> list[list[int]]:
    members, starts = terms.scopes.tolist(), terms.scope_starts.tolist()
    return [members[start:end] for start, end in pairwise(starts)]


def neighbours_of(factors: Factors) -> list[set[int]]:
    """For each variable, the others that share a factor with it."""
    neighbours: list[set[int]] = [set() for _ in factors.sizes]
    for scope in scopes_of(factors):
        for v in scope:
            neighbours[v].update(scope)
    return [others - {v} for v, others in enumerate(neighbours)]
