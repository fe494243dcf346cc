"""What every emission family provides. A family is a frozen dataclass whose tables have a row for each state."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bridge.core.arrays import Floats, Ints
from bridge.core.codes import Listed
from bridge.core.errors import NotApplicable
from bridge.core.labelled import are_names, labels_of, order_of
from bridge.core.names import Name, Names
from bridge.core.values import Frozen, Value

if TYPE_CHECKING:
    from bridge.emissions.learner import Learner

#: Observations with a row for each step. Each family chooses the type of the entries.
Encoded: TypeAlias = NDArray[Any]

#: Halvings of the interval that holds a quantile. They leave less than the rounding error of its ends.
BISECTIONS = 60


class FieldReader(Protocol):
    """The fields of one family in a model file."""

    def names(self, key: str) -> Sequence[Name]: ...

    def table(self, key: str, symbols: Sequence[Name] | None = None) -> ArrayLike:
        """A row for each state: over these symbols, or else of numbers nested to any depth."""

    def families(self, key: str) -> Mapping[Name, "Emissions"]: ...


class Emissions(Value, ABC):
    """A distribution of the observation for each of K states. An observation has D values.

    A family must give the abstract methods. A verb that needs one of the others is refused where a family lacks it.
    """

    #: For each table that came from pandas, the labels along its axes.
    labels: Mapping[str, Sequence[Sequence[Name]]] = Frozen()

    def _keep_labels(self, *parts: str, axes: int = 2) -> None:
        """Only an HMM knows the order of states and columns. For `__post_init__`, before the tables become arrays."""
        self._settle(labels={part: found for part in parts if (found := labels_of(getattr(self, part))[:axes])})

    @property
    def labelled_columns(self) -> Sequence[Name]:
        """The names that a DataFrame gave to the values of an observation."""
        return next((each for labels in self.labels.values() for each in labels[1:] if are_names(each)), ())

    def ordered(self, states: Sequence[Name], columns: Sequence[Name]) -> Self:
        """With labelled tables in the order of these states and columns."""
        parts = {part: getattr(self, part) for part in self.labels}
        for part, labels in self.labels.items():
            for axis, (given, names) in enumerate(zip(labels, (states, columns), strict=False)):
                parts[part] = parts[part].take(order_of(given, names, f"`{part}`"), axis)
        return self.replaced(**parts) if parts else self

    @property
    @abstractmethod
    def state_count(self) -> int: ...

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of values in one observation."""

    @property
    def column_symbols(self) -> Sequence[Sequence[Name]]:
        """For each value of an observation, its symbols. A number has none."""
        return ((),) * self.width

    @property
    def correlated(self) -> bool:
        """Whether the values of an observation may depend on each other once the state is known."""
        return False

    def split(self, encoded: Encoded) -> Iterator[tuple["Emissions", Encoded]]:
        """The families that this one is made of, each with its share of the encoded observations."""
        yield self, encoded

    @abstractmethod
    def encode(self, observations: Listed, states: Names) -> Encoded:
        """A user's observations, checked, as an array with a row for each step. `states` is for messages."""

    # The three densities share no code, so that each engine checks the others.

    @abstractmethod
    def log_likelihoods(self, encoded: Encoded) -> tuple[Floats, Ints]:
        """Rows of log P(observation | state), and the row of each step. A missing step has zeros."""

    def scipy_log_likelihoods(self, encoded: Encoded) -> Floats:
        """The same densities as [steps, K], by SciPy. For the pgmpy and PyMC engines."""
        raise self._lacks("scipy_log_likelihoods")

    def log_density(self, value: Any, state: int) -> float:
        """The same for one encoded step, by the textbook formula. For enumeration and the checker."""
        raise self._lacks("log_density")

    # Sampling and forecasts.

    @abstractmethod
    def draw(self, paths: Ints, encoded: Encoded, rng: np.random.Generator) -> NDArray[Any]:
        """Observations for paths [count, steps]: those of `encoded`, with the missing ones drawn."""

    def moments(self) -> tuple[Floats, Floats]:
        """The means and the variances, each [K, D]. A column of symbols has NaN."""
        raise self._lacks("moments")

    def cdf(self, values: Floats) -> Floats:
        """P(value d <= values[..., d] | state), as [..., K, D]. A column of symbols has NaN."""
        raise self._lacks("cdf")

    def mixture_moments(self, beliefs: Floats) -> tuple[Floats, Floats]:
        """The mean and the sd of each value, each [steps, D], given P(state) [steps, K]."""
        means, variances = self.moments()
        mean = beliefs @ means
        return mean, np.sqrt(beliefs @ variances + np.einsum("tk,tkd->td", beliefs, (means - mean[:, None]) ** 2))

    def quantiles(self, beliefs: Floats, levels: Sequence[float]) -> Floats:
        """[steps, D, levels]: the least values at which the mixture's cdf reaches levels between 0 and 1."""
        mean, sd = self.mixture_moments(beliefs)
        found = np.empty((*mean.shape, len(levels)))
        for position, level in enumerate(levels):
            reach = sd / np.sqrt(min(level, 1 - level))  # by Chebyshev's inequality
            low, high = mean - reach, mean + reach
            for _ in range(BISECTIONS):
                middle = (low + high) / 2
                below = np.einsum("tk,tkd->td", beliefs, self.cdf(middle)) < level
                low, high = np.where(below, middle, low), np.where(below, high, middle)
            found[..., position] = np.where(np.floor(high) >= low, np.floor(high), high)  # a count's cdf jumps there
        return found

    def predict(
        self, beliefs: Floats, columns: Sequence[Name] = (), levels: Sequence[float] = ()
    ) -> dict[object, Floats]:
        """Titled columns that describe the observation, given P(state) [steps, K]: its mean, sd and quantiles."""
        figures = dict(zip(("mean", "sd"), self.mixture_moments(beliefs), strict=True))
        quantiles = self.quantiles(beliefs, levels)
        figures |= {f"{100 * level:g}%": quantiles[..., position] for position, level in enumerate(levels)}
        endings = [f" {column}" for column in columns or range(self.width)] if self.width > 1 else [""]
        return {title + ending: of[:, d] for d, ending in enumerate(endings) for title, of in figures.items()}

    # Fitting.

    def __init_subclass__(cls) -> None:
        """A subclass with a density of its own must not be fitted by a rule that holds for its parent's."""
        own = [parent.__dict__ for parent in cls.__mro__]
        if "learner" not in next(names for names in own if "log_likelihoods" in names or "learner" in names):
            cls.learner = Emissions.learner  # type: ignore[method-assign]

    @classmethod
    def blank(cls, size: int, observations: Listed) -> Self:
        """A template of `size` equal states that suits these observations, for `fit` with a number of states."""
        raise NotApplicable(f"{cls.__name__} emissions have no method `blank`. Pass an HMM as the template.")

    def learner(
        self, values: Encoded, fixed: Collection[str] = (), priors: Mapping[str, ArrayLike] = Frozen()
    ) -> "Learner[Any]":
        """The rule that fits emissions like these to the encoded `values`."""
        raise self._lacks("learner")

    @property
    def parts(self) -> dict[str, Floats]:
        """The parameters by name, each [K, n], as priors and tables of estimates show them."""
        return {name: table.reshape(len(table), -1) for name, table in self._tables().items()}

    @property
    def part_symbols(self) -> dict[str, Sequence[Name]]:
        """The symbols of each part whose rows are distributions over them."""
        return {}

    def with_parts(self, parts: Mapping[str, Floats]) -> Self:
        """Emissions like these with other parameters, for any number of states."""
        tables = self._tables()
        return self.replaced(**{name: parts[name].reshape(-1, *tables[name].shape[1:]) for name in tables})

    def take(self, order: Ints) -> Self:
        """State k gets the numbers of state `order[k]`."""
        return self.replaced(**{name: table[np.asarray(order)] for name, table in self._tables().items()})

    def replaced(self, **changes: object) -> Self:
        """As `dataclasses.replace`."""
        return replace(cast(Any, self), **changes)

    # Files. A file holds the fields of the dataclass.

    @classmethod
    def from_fields(cls, reader: FieldReader) -> Self:
        return cls(**{field.name: reader.table(field.name) for field in fields(cast(Any, cls)) if field.init})

    def _tables(self) -> dict[str, Floats]:
        values = {field.name: getattr(self, field.name) for field in fields(cast(Any, self)) if field.init}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def _lacks(self, method: str) -> NotApplicable:
        return NotApplicable(f"This needs the method `{method}`, which {type(self).__name__} emissions do not define.")
