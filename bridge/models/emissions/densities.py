"""Log densities of observations [steps, D] under each state, as [steps, K]. A NaN is a missing value."""

import math

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.jit import compiled


@compiled
def independent_normal(values: Floats, means: Floats, inverse_sds: Floats, log_peaks: Floats) -> Floats:
    """The parameters are [D, K]; `log_peaks` is the log density at the mean."""
    logs = np.zeros((len(values), means.shape[1]))
    for t in range(len(values)):
        for d in range(len(means)):
            value = values[t, d]
            if not math.isnan(value):
                for k in range(means.shape[1]):
                    z = (value - means[d, k]) * inverse_sds[d, k]
                    logs[t, k] += log_peaks[d, k] - 0.5 * z * z
    return logs


@compiled
def correlated_normal(values: Floats, means: Floats, whiteners: Floats, log_peaks: Floats) -> Floats:
    """`means` is [D, K], `whiteners` [D, D, K] the inverse Cholesky factors, `log_peaks` [K]. No value is missing."""
    size = len(log_peaks)
    logs, z = np.empty((len(values), size)), np.empty(size)
    for t in range(len(values)):
        for k in range(size):
            logs[t, k] = log_peaks[k]
        for d in range(len(means)):
            for k in range(size):
                z[k] = 0.0
            for e in range(d + 1):
                value = values[t, e]
                for k in range(size):
                    z[k] += whiteners[d, e, k] * (value - means[e, k])
            for k in range(size):
                logs[t, k] -= 0.5 * z[k] * z[k]
    return logs


@compiled
def poisson(counts: Floats, rates: Floats, log_rates: Floats) -> Floats:
    """The parameters are [D, K]."""
    logs = np.zeros((len(counts), rates.shape[1]))
    for t in range(len(counts)):
        for d in range(len(rates)):
            count = counts[t, d]
            if not math.isnan(count):
                log_factorial = math.lgamma(count + 1.0)
                for k in range(rates.shape[1]):
                    logs[t, k] += (count * log_rates[d, k] if count else 0.0) - rates[d, k] - log_factorial
    return logs
