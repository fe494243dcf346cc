"""The results for a table of cases."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from bridge.answers.answer import Answer
from bridge.answers.batch import Batch
from bridge.answers.best import Best
from bridge.answers.marginals import Moments, Probabilities
from bridge.core.arrays import Floats, Ints
from bridge.core.names import Names
from bridge.core.variables import Variables
from bridge.models.cases import Cases, frame_of
from bridge.models.spec import NetworkSpec

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class CaseBatch(Batch):
    """A case with a cell that names no state counts as impossible, and `why_impossible` names that cell."""

    network: NetworkSpec
    cases: Cases
    log_z: Floats
    explain: Callable[[NetworkSpec, Cases, int], str]

    def _why_impossible(self, case: int) -> str:
        return self.explain(self.network, self.cases, range(len(self))[case])

    def _framed(self, results: "pd.DataFrame", weight: str) -> "pd.DataFrame":
        """With the cases' own index, and two leading columns. An impossible case's cells are blank (pandas.NA)."""
        import pandas as pd

        results.insert(0, weight, self.log_z, allow_duplicates=True)
        if not self.possible.all():
            nullable = results.astype("Float64") if weight == "log_z" else results.astype(object)
            results = nullable.where(pd.Series(self.possible), pd.NA, axis=0)
        results.insert(0, "possible", self.possible, allow_duplicates=True)
        return results.set_axis(self.cases.labels)


@dataclass(frozen=True, eq=False, repr=False)
class CaseAnswers(CaseBatch):
    targets: Variables
    probabilities: Floats  # [case, flat state of the discrete targets]
    measured: Names
    moments: Floats  # [case, measurement among the targets, (mean, sd)]

    def _item(self, case: int) -> Answer:
        measured = Moments(self.measured, *self.moments[case].T) if self.measured else None
        marginals = Probabilities(self.targets, self.probabilities[case], measured=measured)
        return Answer(marginals, float(self.log_z[case]), method="exact", title=self.network.title)

    def to_numpy(self) -> Floats:
        """Cases x the columns of `to_frame` that follow `log_z`. An impossible case has zeros."""
        return np.hstack([self.probabilities, self.moments.reshape(len(self), -1)])

    def to_frame(self) -> "pd.DataFrame":
        """A row for each case: `possible`, `log_z`, and a column such as "P(rain=yes)" for each state.

        A measurement has two columns, such as "mean(kg)" and "sd(kg)".
        """
        import pandas as pd

        pairs = zip(self.targets.names, self.targets.states, strict=True)
        labels = [f"P({name}={state})" for name, states in pairs for state in states]
        labels += [f"{moment}({name})" for name in self.measured for moment in ("mean", "sd")]
        return self._framed(pd.DataFrame(self.to_numpy(), columns=labels, copy=False), "log_z")


@dataclass(frozen=True, eq=False, repr=False)
class CaseBests(CaseBatch):
    states: Ints  # [case, variable]

    def _item(self, case: int) -> Best:
        return Best(self.network.numbered.named(self.states[case]), float(self.log_z[case]))

    def to_numpy(self) -> NDArray[np.object_]:
        """Cases x discrete variables: the names of the best states, and None for an impossible case."""
        names = frame_of(self.network.numbered, self.states).to_numpy(dtype=object)
        return np.where(self.possible[:, None], names, np.array(None))

    def to_frame(self) -> "pd.DataFrame":
        """A row for each case: `possible`, `log_weight`, and the best state of each discrete variable."""
        return self._framed(frame_of(self.network.numbered, self.states), "log_weight")
