"""What a sampler returns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.traces import Draws, as_trace, scalar_draws
from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable, OptionError
from bridge.core.limits import DEFAULT_LIMITS
from bridge.core.names import Name
from bridge.core.quiet import quiet
from bridge.core.variables import Steps, Variables

if TYPE_CHECKING:
    import pandas as pd


def in_words(variables: Variables, v: int, position: int) -> str:
    """Such as "rain = yes", or "step 4 = sunny"."""
    return f"{'step ' if isinstance(variables, Steps) else ''}{variables.names[v]} = {variables.states[v][position]}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SampledAnswer(Answer):
    """An answer from `chains` chains of `draws` draws each, with the smallest ESS and the largest R-hat among them.

    `acceptance_rate` is the share of proposed moves that were accepted. `variables` lists all of a discrete model's
    variables, also where the marginals were cut down to some targets.
    """

    chains: int
    draws: int
    ess: float
    r_hat: float
    acceptance_rate: float
    variables: Variables | None = None

    def indicator(self, event: Mapping[Name, Name | None]) -> Floats:
        """[chain, draw]: 1 where every variable of the event has its state, and 0 elsewhere.

        A continuous variable has None for a state, and counts with its value.
        """
        draws, series = scalar_draws(self.trace), np.ones((self.chains, self.draws))
        for name, state in event.items():
            if state is None:
                series *= _draws_of(draws, name)
            elif self.variables is None:  # the trace holds values, not positions
                series *= _draws_of(draws, name) == state
            else:
                v = self.variables.names.position(name)
                series *= _draws_of(draws, self.variables.names[v]) == self.variables.state_position(v, state)
        return series

    def summary(self, variables: Iterable[Name] | Name | None = None, **options: Any) -> "pd.DataFrame":
        """`az.summary` of each state's indicator, or of each continuous variable. The options are ArviZ's.

        It covers the unobserved variables of the answer, or those that are named.
        """
        draws = scalar_draws(self.trace)
        if variables is None:
            names = [name for name in self if str(name) in draws]
        else:
            several = isinstance(variables, Iterable) and not isinstance(variables, str)
            asked: Any = variables if several and self.marginals.names.find(variables) is None else [variables]
            names = [self.marginals.names[self.marginals.names.position(name)] for name in asked]
        if not names:
            raise NotApplicable("There are no draws of these variables to summarize.")
        series = {str(name): _draws_of(draws, name) for name in names}
        if self.variables is not None:
            series = self._indicators(self.variables, names, series)
        with quiet():
            import arviz as az

            return az.summary(as_trace(series)["posterior"], **options)

    def _indicators(self, variables: Variables, names: list[Name], draws: Mapping[str, Draws]) -> dict[str, Floats]:
        positions = [variables.names.position(name) for name in names]
        count = int(variables.sizes[positions].sum())
        DEFAULT_LIMITS.require_memory(
            16.0 * count * self.chains * self.draws, f"The draws of {count:,} states", "Name some variables."
        )
        return {
            in_words(variables, v, state): (draws[str(variables.names[v])] == state).astype(np.float64)
            for v in positions
            for state in range(variables.sizes[v])
        }


def _draws_of(draws: Mapping[str, Draws], name: Name) -> Draws:
    if str(name) not in draws:
        raise OptionError(f"There are no draws of {name!r}: it is observed, a measurement, or not in the model.")
    return draws[str(name)]
