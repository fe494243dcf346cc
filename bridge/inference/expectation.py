"""An expected value, and how it is estimated from draws."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from bridge.diagnostics.convergence import diagnose
from bridge.display import Displayed
from bridge.errors import OptionError
from bridge.kernels.factors import Floats

INDEPENDENT = "independent"


@dataclass(frozen=True)
class Expectation(Displayed):
    """E[f], from `draws` draws in all, or exactly. `doubt` says why the standard error cannot be trusted, if so."""

    value: float
    standard_error: float
    method: str
    draws: int | None = None
    doubt: str | None = None


def checked_value(value: Any) -> float:
    """What the user's f returned, as a float."""
    number = value[()] if isinstance(value, np.ndarray) else value
    if not isinstance(number, Real | np.bool_) or not math.isfinite(number):
        raise OptionError(f"`f` must return one finite number for every state, but it returned {value!r}.")
    return float(number)


def average(values: Floats, method: str, doubt: str | None = None) -> Expectation:
    """The mean of `values[chain, draw]`. Its error is sd / sqrt(n) for independent draws, else ArviZ's MCSE."""
    if values.size < 2:
        raise OptionError("A standard error needs at least 2 draws.")
    if method == INDEPENDENT:
        error = values.std(ddof=1) / math.sqrt(values.size)
    else:
        diagnostics = diagnose(values[None])
        error, doubt = diagnostics.mcse[0], doubt or diagnostics.doubt(lambda _: "f")
    return Expectation(float(values.mean()), float(error), method, values.size, doubt)
