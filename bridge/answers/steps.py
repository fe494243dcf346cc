"""Results with a row for each step: an answer as a table, drawn sequences, and forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bridge.answers.marginals import Marginals, Probabilities
from bridge.core.arrays import Floats, Ints
from bridge.core.display import Displayed
from bridge.core.errors import NotApplicable
from bridge.core.names import Name
from bridge.core.variables import Variables
from bridge.emissions import Emissions
from bridge.inputs.timeline import Selection, StepNames, Timeline, Unrolled

if TYPE_CHECKING:
    import pandas as pd


def by_step(marginals: Marginals) -> "pd.DataFrame":
    """A row for each step, under its label if it has one.

    A chain has a column for each state. A dynamic network has the columns (variable, state), and (measurement, "mean")
    and (measurement, "sd").
    """
    import pandas as pd

    names = marginals.names
    if not isinstance(marginals, Probabilities) or not isinstance(names, StepNames):
        raise NotApplicable("Only the answers on a sequence or a dynamic network have steps. Use to_frame().")
    whole, positions = (
        (names.whole, names.numbers()) if isinstance(names, Selection) else (names, np.arange(len(names)))
    )
    variables, count = marginals.variables, len(marginals.variables)
    if not isinstance(whole, Unrolled):
        return pd.DataFrame(marginals.to_numpy(), names.timeline.to_index()[positions], list(variables.states[0]))

    def figures(name: Name, own: Ints) -> dict[object, Floats]:
        if marginals.measured is not None and own[0] >= count:
            means, sds = marginals.measured.means, marginals.measured.sds
            return {(name, "mean"): means[own - count], (name, "sd"): sds[own - count]}
        firsts, states = variables.starts[own], variables.states[own[0]]
        return {(name, state): marginals.probabilities[firsts + s] for s, state in enumerate(states)}

    return whole.table(positions, figures)


def state_columns(variables: Variables) -> "pd.MultiIndex":
    """The titles (variable, state), for a flat array over these variables."""
    import pandas as pd

    pairs = zip(variables.names, variables.states, strict=True)
    return pd.MultiIndex.from_tuples([(name, state) for name, states in pairs for state in states])


@dataclass(frozen=True, eq=False, repr=False)
class Sequences(Displayed):
    """Drawn `states` and `observations`, each an array [count, steps]; vectors add an axis.

    A Markov chain's observations are its states, and a CRF has none. `labels` and `columns` name the steps and the
    values of an observation, if the model or the evidence does.
    """

    states: NDArray[Any]
    observations: Any
    labels: "pd.Index | None" = None
    columns: Sequence[Name] = ()

    def __repr__(self) -> str:
        return "<{:,} sequences of {:,} steps>".format(*self.states.shape)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each step of each sequence."""
        import pandas as pd

        sequence, step = np.indices(self.states.shape).reshape(2, -1)
        labels = Timeline(self.states.shape[1], self.labels).label_column(step)
        frame = pd.DataFrame({"sequence": sequence, "step": step, **labels, "state": self.states.ravel()})
        if self.observations is not None:
            for d, column in enumerate(self.observations.reshape(len(step), -1).T):
                plain = "observation" if self.observations.ndim == 2 else f"observation {d}"
                title = self.columns[d] if self.columns else plain
                frame = frame.rename(columns={title: f"{title}_"})  # a column of ours gives way to the model's
                frame[title] = column
        return frame.infer_objects()


class Mixture(NamedTuple):
    """What is observed at the steps ahead: the family's states, with `weights` [steps, states].

    `columns` names the values of an HMM's observation, and `name` is that of a dynamic network's measurement.
    """

    family: Emissions
    weights: Floats
    columns: Sequence[Name] = ()
    name: Name | None = None

    def figures(self, levels: Sequence[float] = ()) -> dict[object, Floats]:
        figures = self.family.predict(self.weights, self.columns, levels)
        return figures if self.name is None else {(self.name, title): each for title, each in figures.items()}


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Displayed):
    """Tables with a row for each step ahead. `states` has the probability of each state of each variable."""

    states: "pd.DataFrame"
    mixtures: Sequence[Mixture]
    levels: Sequence[float]

    def __repr__(self) -> str:
        timeline = Timeline(len(self.states), self.states.index)
        return f"<Forecast of steps {timeline.label(0)} to {timeline.label(len(timeline) - 1)}>"

    @cached_property
    def observations(self) -> "pd.DataFrame":
        """The probability of each symbol, and the mean and sd of each number."""
        return self._table(())

    @cached_property
    def quantiles(self) -> "pd.DataFrame":
        """The quantiles of each number at the `levels`, in columns such as "5%"."""
        figures = self._table(self.levels)
        return figures.loc[:, ~figures.columns.isin(list(self.observations.columns))]

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        states = self.states if self.states.columns.nlevels > 1 else self.states.add_prefix("state ")
        return pd.concat([states, self._table(self.levels)], axis=1) if self.mixtures else states

    def _table(self, levels: Sequence[float]) -> "pd.DataFrame":
        import pandas as pd

        figures = {title: each for mixture in self.mixtures for title, each in mixture.figures(levels).items()}
        frame = pd.DataFrame(figures, self.states.index)
        alone = len(self.mixtures) == 1 and len(self.mixtures[0].columns) == 1
        return frame.rename_axis(columns=self.mixtures[0].columns[0]) if alone else frame


class Outlook(NamedTuple):
    """What an engine gives a forecast: P(state) [step, column], the columns' titles, and the observations."""

    states: Floats
    columns: "Sequence[Name] | pd.Index"
    mixtures: Sequence[Mixture]
