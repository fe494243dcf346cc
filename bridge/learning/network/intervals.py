"""How far a fitted network's answers can be trusted, given how few cases it has seen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.fitted import Fitted
from bridge.core.errors import OptionError
from bridge.core.names import Name
from bridge.core.options import number, whole
from bridge.core.progress import progress
from bridge.models.bayesian import BayesianNetwork
from bridge.models.spec import Evidence
from bridge.queries.infer import infer

if TYPE_CHECKING:
    import pandas as pd

Result = TypeVar("Result")

#: From the fitted network to one draw from the posterior of its tables.
Draw = Callable[[BayesianNetwork, np.random.Generator], BayesianNetwork]

#: A function of a network that returns a number, an array, or a mapping or Series of numbers.
Query = Callable[[BayesianNetwork], object]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FittedNetwork(Fitted[BayesianNetwork]):
    """A fitted Bayesian network. It keeps the data, so that it can draw other tables that the data would allow."""

    draw: Draw = field(repr=False)

    @classmethod
    def of(cls, fitted: Fitted[BayesianNetwork], draw: Draw) -> Self:
        return cls(**{each.name: getattr(fitted, each.name) for each in fields(fitted)}, draw=draw)

    def draws(self, count: int = 400, *, seed: int | None = None) -> list[BayesianNetwork]:
        """Networks with the fitted structure, whose tables are drawn from their posterior."""
        return self._on_draws(lambda network: network, count, seed)

    def interval(
        self,
        query: Name | Query,
        evidence: Evidence = None,
        *,
        level: float = 0.9,
        draws: int = 400,
        seed: int | None = None,
    ) -> "pd.DataFrame":
        """The `estimate` of a query, and the `low` and `high` ends of an interval that holds it with this `level`.

        `query` is a variable, which gives a row for each of its states given the evidence, or any function of a
        network. The interval comes from the quantiles over draws of the tables, and always holds the estimate.
        """
        import pandas as pd

        level = number("level", level, most=1)
        if callable(query) and evidence is not None:
            raise OptionError("The query is a function, so pass the evidence inside it.")
        function = query if callable(query) else lambda network: _marginal(network, query, evidence)
        estimate = _labelled(function(self.model))
        drawn = self._on_draws(lambda network: _labelled(function(network)).reindex(estimate.index), draws, seed)
        low, high = np.quantile(np.array(drawn), [(1 - level) / 2, (1 + level) / 2], axis=0)
        if np.isnan([low, estimate]).any():
            raise OptionError("The query must return the same entries for every network, and none may be NaN.")
        return pd.DataFrame(
            {"estimate": estimate, "low": np.minimum(low, estimate), "high": np.maximum(high, estimate)}
        )

    def _on_draws(self, function: Callable[[BayesianNetwork], Result], count: int, seed: int | None) -> list[Result]:
        count, rng = whole("draws", count, 1), np.random.default_rng(None if seed is None else whole("seed", seed))
        results = []
        with progress("drawing tables", count) as advance:
            for _ in range(count):
                results.append(function(self.draw(self.model, rng)))
                advance(1)
        return results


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
