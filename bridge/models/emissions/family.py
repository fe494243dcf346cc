"""What an HMM asks of its emissions, and the reading of numeric observations."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.core.codes import Listed
from bridge.core.errors import EvidenceError, ModelError
from bridge.core.names import Name, Names, is_missing
from bridge.models import checks
from bridge.models.labelled import are_names, labels_of, order_of
from bridge.models.spec import Frozen, Value
from bridge.models.stochastic import frozen


class Emissions(Value, ABC):
    """A distribution of the observation for each hidden state."""

    #: For each table that came from pandas, the labels along its axes.
    labels: Mapping[str, Sequence[Sequence[Any]]] = Frozen()

    def _keep_labels(self, *parts: str, axes: int = 2) -> None:
        """Only an HMM knows the order of states and columns. For `__post_init__`, before the tables become arrays."""
        self._settle(labels={part: found for part in parts if (found := labels_of(getattr(self, part))[:axes])})

    @property
    def labelled_columns(self) -> Sequence[Name]:
        """The names that a DataFrame gave to the values of an observation."""
        return next((each for labels in self.labels.values() for each in labels[1:] if are_names(each)), ())

    def ordered(self, states: Sequence[Name], columns: Sequence[Name]) -> "Emissions":
        """With labelled tables in the order of these states and columns."""
        parts = {part: getattr(self, part) for part in self.labels}
        for part, labels in self.labels.items():
            for axis, (given, names) in enumerate(zip(labels, (states, columns), strict=False)):
                parts[part] = parts[part].take(order_of(given, names, f"`{part}`"), axis)
        return replace(cast(Any, self), **parts) if parts else self

    @property
    @abstractmethod
    def state_count(self) -> int: ...

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of values in one observation."""

    @abstractmethod
    def encode(self, observations: Listed, states: Names) -> Any:
        """A user's observations, checked, as an array with a row for each step. `states` is for messages."""

    @abstractmethod
    def log_likelihoods(self, encoded: Any) -> tuple[Floats, Ints]:
        """Rows of log P(observation | state), and the row of each step. A missing step has zeros."""

    @abstractmethod
    def scipy_log_likelihoods(self, encoded: Any) -> Floats:
        """The same densities as [steps, K], by SciPy. For the pgmpy and PyMC engines."""

    @abstractmethod
    def log_density(self, value: Any, state: int) -> float:
        """The same for one encoded step, by the textbook formula. For enumeration and the checker."""

    @abstractmethod
    def draw(self, paths: Ints, encoded: Any, rng: np.random.Generator) -> Any:
        """Observations for paths [count, steps]: those of `encoded`, with the missing ones drawn."""

    @abstractmethod
    def predict(self, beliefs: Floats) -> dict[Any, Floats]:
        """Named columns that describe the observation, given P(state) [steps, K]."""


def per_state(table: Any, what: str) -> Floats:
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
    """For a None among vectors, and to name the step that is not numeric."""
    rows = {}
    for step, value in enumerate(observations):
        if is_missing(value):
            continue
        try:
            entries = value if isinstance(value, list | tuple | np.ndarray) else [value]
            rows[step] = [_number(entry) for entry in entries]
        except (TypeError, ValueError):
            raise EvidenceError(
                f"Step {step} holds {value!r:.60}, not a number. Write None if it is missing."
            ) from None
        width = width or len(rows[step])
        if len(rows[step]) != width:
            raise EvidenceError(
                f"Step {step} holds {len(rows[step])} number(s), not {width}. For many sequences, use infer_many."
            )
    return np.array([rows.get(step, [np.nan] * (width or 1)) for step in range(len(observations))])


def _number(entry: Any) -> float:
    return np.nan if is_missing(entry) else float(entry if isinstance(entry, bool | np.bool_) else str(entry))


def refuse_values(values: Floats, wrong: Any, rule: str) -> None:
    """Name the first value at which `wrong` is set."""
    if np.count_nonzero(wrong):
        step, column = np.argwhere(wrong)[0]
        raise EvidenceError(f"Step {step} holds {values[step, column]:g}, but {rule}. Write None if it is missing.")


def mixture_moments(beliefs: Floats, means: Floats, variances: Floats) -> dict[Any, Floats]:
    """The mean and sd of each dimension under a mixture of the states; the moments are [K, D]."""
    mean = beliefs @ means
    sd = np.sqrt(beliefs @ variances + np.einsum("tk,tkd->td", beliefs, (means - mean[:, None]) ** 2))
    labels = [""] if means.shape[1] == 1 else [f" {d}" for d in range(means.shape[1])]
    return {name + label: of[:, d] for d, label in enumerate(labels) for name, of in (("mean", mean), ("sd", sd))}
