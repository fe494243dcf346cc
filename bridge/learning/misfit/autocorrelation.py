"""Whether a variable's one-step residuals remember its past."""

import math

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints
from bridge.learning.misfit.residuals import Residuals
from bridge.learning.misfit.shares import Finding

MOST_LAGS = 30

#: A lag is left out if fewer pairs of steps lie so far apart.
FEWEST_PAIRS = 10


def autocorrelations(column: Residuals, cases: Ints, steps: Ints) -> tuple[Floats, list[Finding]]:
    """Those at each lag, and a test of the clearest. `steps` has the place of each of the cases in its sequence.

    The residual of a variable with states is a vector: whether each state occurs, less its chance.
    """
    lags, findings = min(MOST_LAGS, int(steps.max())), []
    is_read = np.zeros(len(column.codes), dtype=np.bool_)
    is_read[np.maximum(cases - np.arange(lags + 1)[:, None], 0)] = True
    residuals, places = _vectors(column, np.flatnonzero(is_read)), is_read.cumsum()[cases] - 1
    own = residuals[places]
    correlations = np.full(lags, np.nan)
    for lag in range(1, lags + 1):
        paired = (steps >= lag) & column.seen[cases] & column.seen.take(cases - lag, mode="clip")
        if finding := _test(column, own, residuals.take(places - lag, axis=0, mode="clip"), paired, f"at lag {lag}"):
            correlations[lag - 1] = finding.data
            findings.append(finding)
    findings = [min(findings, key=lambda each: (each.p_value, -each.effect))._replace(tries=lags)] if findings else []
    if column.values is not None and lags:
        paired = (steps > 0) & column.seen[cases] & column.seen.take(cases - 1, mode="clip")
        before = np.zeros(own.shape)
        before[paired, 0] = _ranks_within(column.values[cases[paired] - 1], column.rows[cases[paired]])
        findings += filter(None, [_test(column, own, before, paired, "with the value of the step before")])
    return correlations, findings


def _vectors(column: Residuals, cases: Ints) -> Floats:
    if column.scores is not None:
        return column.scores[cases, None]
    _, occurs, chances = column.outcomes(cases)
    return np.ascontiguousarray((occurs - chances).T)


def _ranks_within(values: Floats, rows: Ints) -> Floats:
    """Each value's rank among those with the same row, from -1/2 to 1/2."""
    import pandas as pd

    groups = pd.Series(values).groupby(rows)
    return ((groups.rank() - 0.5) / groups.transform("size") - 0.5).to_numpy()


def _test(column: Residuals, now: Floats, before: Floats, paired: Bools, given: str) -> Finding | None:
    """Under the model each product has mean 0, whatever came before. With a rare state, a few products may be large."""
    count = int(paired.sum())
    products = np.einsum("ts,ts->t", now, before) * paired
    scale = np.sqrt((np.einsum("ts,ts->t", now, now) @ paired) * (np.einsum("ts,ts->t", before, before) @ paired))
    if count < FEWEST_PAIRS or scale < 1e-6:
        return None
    correlation = float(products.sum() / scale)
    variance = max(scale**2 / count / now.shape[1], products @ products if column.scores is None else 0.0)
    z = abs(products.sum()) / math.sqrt(variance)
    return Finding(
        "autocorrelation", column.name, "", given, (), count, correlation, 0.0, abs(correlation), math.erfc(z / 2**0.5)
    )
