"""Numeric parameters and observations, checked and put in the shapes that families compute with."""

import numpy as np

from bridge.core import checks
from bridge.core.arrays import Bools, Floats
from bridge.core.checks import frozen
from bridge.core.codes import Listed
from bridge.core.errors import EvidenceError, ModelError
from bridge.core.names import is_missing
from bridge.inputs.cells import Notation, is_blank, read_numbers

#: Kernels take this many steps at a time, so that their inner loops are long even when there are few states.
BLOCK = 128


def per_state(table: object, what: str) -> Floats:
    """A read-only [K] or [K, D] of finite numbers."""
    array = checks.numbers(table, f"`{what}`", variable=what)
    if array.ndim not in (1, 2) or not array.size:
        raise ModelError(f"Give `{what}` as a number, or a row of numbers, for each state.", variable=what)
    if not np.isfinite(array).all():
        raise ModelError(f"`{what}` holds {array[~np.isfinite(array)][0]}; all must be finite.", variable=what)
    return frozen(array)


def by_dimension(table: Floats) -> Floats:
    """[K] or [K, D] as the [D, K] that kernels read."""
    return table.reshape(len(table), -1).T.copy()


def numeric(observations: Listed, width: int | None = None) -> Floats:
    """[steps, width], with NaN for what is missing."""
    try:
        if type(observations) is np.ndarray and observations.dtype.kind in "cmM":
            raise TypeError
        values = np.array(observations, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        values = _step_by_step(observations, width)
    if values.ndim == 1:
        values = values[:, None]
    if values.ndim == 2 and values.shape[1] == (width or values.shape[1] or 1):
        return values
    if values.size and np.isnan(values).all():
        return np.full((len(values), width or 1), np.nan)
    raise EvidenceError(
        f"The observations have shape {values.shape}, but each step must hold {width or 'one or more'} number(s). "
        "Steps are rows; for many sequences, use bridge.infer_many."
    )


def _step_by_step(observations: Listed, width: int | None) -> Floats:
    """For text, for a None among vectors, and to name the step that is not numeric."""
    rows = {}
    for step, value in enumerate(observations):
        if not is_blank(value):
            rows[step] = value if isinstance(value, list | tuple | np.ndarray) else [value]
            width = width or len(rows[step])
            if len(rows[step]) != width:
                raise EvidenceError(
                    f"Step {step} holds {len(rows[step])} number(s), not {width}. For many sequences, use infer_many."
                )
    values = np.full((len(observations), width or 1), np.nan)
    for column in range(width or 0):
        cells = {step: _truth_as_number(row[column]) for step, row in rows.items() if not is_missing(row[column])}
        values[list(cells), column], wrong = read_numbers(np.fromiter(cells.values(), object), Notation())
        for at, reason in wrong.items():
            step = list(cells)[at]
            raise EvidenceError(f"Step {step} holds {cells[step]!r:.60}, which {reason}. Write None if it is missing.")
    return values


def _truth_as_number(entry: object) -> object:
    return int(entry) if isinstance(entry, bool | np.bool_) else entry


def refuse_values(values: Floats, wrong: Bools, rule: str) -> None:
    """Name the first value at which `wrong` is set."""
    if np.count_nonzero(wrong):
        step, column = np.argwhere(wrong)[0]
        raise EvidenceError(f"Step {step} holds {values[step, column]:g}, but {rule}. Write None if it is missing.")
