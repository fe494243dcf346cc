"""How far a fitted network's arrows and answers can be trusted, given how few cases it has seen."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.fitted import Fitted
from bridge.core.errors import OptionError, UnknownName
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.names import Name
from bridge.core.options import number, whole
from bridge.core.progress import progress
from bridge.models.bayesian import BayesianNetwork
from bridge.models.spec import Evidence
from bridge.queries.infer import infer

if TYPE_CHECKING:
    import pandas as pd

    from bridge.learning.network.training_set import TrainingSet

Result = TypeVar("Result")

#: From the fitted network to one draw from the posterior of its tables.
Draw = Callable[[BayesianNetwork, np.random.Generator], BayesianNetwork]

#: A function of a network that returns a number, an array, or a mapping or Series of numbers.
Query = Callable[[BayesianNetwork], object]

#: The usual numbers of draws of the tables alone, and of whole refits.
DRAWS, REFITS = 400, 100

#: Where time runs out, this many draws still give a rough answer. With fewer, the job is refused.
FEWEST_DRAWS = 30


class Procedure(Protocol):
    """How a network was learnt from a raw table, so that it can be learnt again."""

    def arrows(self, resample: "TrainingSet", rng: np.random.Generator) -> Sequence[Sequence[int]]:
        """The parents of each variable."""

    def network(self, resample: "TrainingSet", rng: np.random.Generator) -> BayesianNetwork: ...


class Refits(NamedTuple):
    """Fits to cases that are drawn with replacement from a sample."""

    procedure: Procedure
    sample: "TrainingSet"

    def arrows(self, rng: np.random.Generator) -> Sequence[Sequence[int]]:
        return self.procedure.arrows(self.sample.resampled(rng), rng)

    def network(self, rng: np.random.Generator) -> BayesianNetwork:
        return self.procedure.network(self.sample.resampled(rng), rng)


class _OtherEntries(OptionError):
    """A query gave a drawn network other entries than it gave the fitted one."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FittedNetwork(Fitted[BayesianNetwork]):
    """A fitted Bayesian network. It keeps the data, so that it can draw other networks that the data would allow.

    Those are `refits` where the network came from a raw table, and otherwise differ only in their tables.
    """

    draw: Draw = field(repr=False)
    refits: Refits | None = field(default=None, repr=False)
    limits: Limits = field(default=DEFAULT_LIMITS, repr=False)

    @classmethod
    def of(cls, fitted: Fitted[BayesianNetwork], draw: Draw, limits: Limits) -> Self:
        return cls(**{each.name: getattr(fitted, each.name) for each in fields(fitted)}, draw=draw, limits=limits)

    def draws(
        self, count: int | None = None, *, seed: int | None = None, time_limit: float | None = None
    ) -> list[BayesianNetwork]:
        """Networks that the data would allow as well. Whatever was learnt varies: tables, arrows and bins."""
        return self._repeated(self._drawing(self.refits), count, seed, time_limit)

    def arrows(self, *, draws: int = REFITS, seed: int | None = 0, time_limit: float | None = None) -> "pd.DataFrame":
        """A row for each arrow, with its `parent`, `child`, `strength` and `direction`.

        The strength is the share of refits on resampled cases that link the two variables. The direction is the share
        of those that point the arrow this way, or 0.5 if there are none. Arrows that were given have 1 for both.
        """
        import pandas as pd

        model = self.model
        pairs = [(parent, child) for child, parents in model.parents.items() for parent in parents]
        arrows = pd.DataFrame(pairs, columns=["parent", "child"])
        if self.refits is None or not pairs:
            return arrows.assign(strength=1.0, direction=1.0)
        graphs = self._repeated(self.refits.arrows, draws, seed, time_limit)
        places = [list(map(model.names.position, pair)) for pair in pairs]
        along = np.array([sum(u in graph[v] for graph in graphs) for u, v in places])
        linked = along + [sum(v in graph[u] for graph in graphs) for u, v in places]
        direction = np.divide(along, linked, out=np.full(len(pairs), 0.5), where=linked > 0)
        return arrows.assign(strength=linked / len(graphs), direction=direction)

    def interval(
        self,
        query: Name | Query,
        evidence: Evidence = None,
        *,
        level: float = 0.9,
        draws: int | None = None,
        seed: int | None = None,
        time_limit: float | None = None,
    ) -> "pd.DataFrame":
        """The `estimate` of a query, and the `low` and `high` ends of an interval that holds it with this `level`.

        `query` is a variable, which gives a row for each of its states given the evidence, or any function of a
        network. The interval comes from the quantiles over drawn networks, and always holds the estimate. A query
        that names bins is asked of networks with the fitted bins.
        """
        import pandas as pd

        level = number("level", level, most=1)
        if callable(query) and evidence is not None:
            raise OptionError("The query is a function, so pass the evidence inside it.")
        function = query if callable(query) else lambda network: _marginal(network, query, evidence)
        estimate = _labelled(function(self.model))

        def answers(refits: Refits | None) -> list["pd.Series"]:
            drawing = self._drawing(refits)
            return self._repeated(lambda rng: _like(estimate, function(drawing(rng))), draws, seed, time_limit)

        try:
            drawn = answers(self.refits)
        except (_OtherEntries, UnknownName, LookupError):
            if self.refits is None or not self.refits.sample.grids:
                raise
            drawn = answers(self.refits._replace(sample=self.refits.sample.settled()))
        # Between NumPy's usual quantiles of few draws lies less than `level` of their distribution.
        low, high = np.quantile(np.array(drawn), [(1 - level) / 2, (1 + level) / 2], axis=0, method="weibull")
        return pd.DataFrame(
            {"estimate": estimate, "low": np.minimum(low, estimate), "high": np.maximum(high, estimate)}
        )

    def _drawing(self, refits: Refits | None) -> Callable[[np.random.Generator], BayesianNetwork]:
        return partial(self.draw, self.model) if refits is None else refits.network

    def _repeated(
        self,
        function: Callable[[np.random.Generator], Result],
        count: int | None,
        seed: int | None,
        time_limit: float | None,
    ) -> list[Result]:
        """The results of `count` calls, or of as many as the time limit allows. By default, that is the fit's."""
        count = whole("draws", (REFITS if self.refits else DRAWS) if count is None else count, 1)
        limits = self.limits if time_limit is None else Limits.checked(time_limit=time_limit)
        rng, fewest = np.random.default_rng(None if seed is None else whole("seed", seed)), min(count, FEWEST_DRAWS)
        results, started, quickest = list[Result](), time.monotonic(), np.inf
        with progress("drawing networks", count) as advance:
            while len(results) < count:
                before = time.monotonic()
                results.append(function(rng))
                advance(1)
                spent, quickest = time.monotonic() - started, min(quickest, time.monotonic() - before)
                if len(results) >= fewest and spent + quickest > limits.time_allowed():
                    break
                if len(results) < fewest:  # the first call may also have compiled something, so it predicts nothing
                    needed = spent + (len(results) > 1) * (fewest - len(results)) * quickest
                    limits.require_time(needed, f"Even {fewest} draws need", "Raise time_limit, or fit fewer rows.")
        if len(results) < count:
            message = f"Only {len(results)} of {count} draws were made within time_limit, so the result is rougher."
            warnings.warn(message, stacklevel=3)
        return results


def _like(estimate: "pd.Series", result: object) -> "pd.Series":
    """A drawn network's result, in the order of the estimate."""
    found = _labelled(result)
    if len(found) == len(estimate) and not found.index.equals(estimate.index):
        found = found.reindex(estimate.index)
    if len(found) != len(estimate) or found.isna().any() or estimate.isna().any():
        raise _OtherEntries(
            "The query must return the same entries for every network, and none may be NaN. If it reads the tables "
            "of learnt arrows, fit again with parents=fitted.model.parents."
        )
    return found


def _marginal(network: BayesianNetwork, name: Name, evidence: Evidence) -> Mapping[Name, float]:
    """The probability of each state, or the mean and sd of a measurement."""
    position = network.names.position(name)
    found = infer(network, evidence, targets=[name])[name]
    return found if position < len(network.numbered) else {"mean": found.mean, "sd": found.sd}


def _labelled(result: object) -> "pd.Series":
    import pandas as pd

    if isinstance(result, Answer):
        raise OptionError("The query returns a whole answer. Pick one variable from it, as in infer(...)['rain'].")
    try:
        if isinstance(result, pd.DataFrame):
            result = result.stack()
        return pd.Series(
            result if isinstance(result, Mapping | pd.Series) else np.ravel(np.asarray(result)), dtype=float
        )
    except (TypeError, ValueError):
        raise OptionError(
            f"The query must return a number, or an array, mapping or table of numbers, not a {type(result).__name__}."
        ) from None
