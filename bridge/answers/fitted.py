"""What `fit` returns."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Generic, TypeVar

from bridge.answers.checkup import Checkup
from bridge.core.display import Displayed
from bridge.core.errors import NotApplicable
from bridge.models.spec import Spec

if TYPE_CHECKING:
    import pandas as pd

Model = TypeVar("Model", bound=Spec, covariant=True)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fitted(Displayed, Generic[Model]):
    """A fitted `model`, and the `log_likelihood` of the data under it.

    `history` has the log likelihood at the start and after each iteration; `runs` has that of every start, the
    template's first. `parameters` counts the free ones, and `observations` the cases or observed steps. `doubt` is
    None when the fit converged; otherwise it says what to change. `fit` fills in `seconds`.

    `floor_gain` is the part of the log likelihood that a state on one repeated value owes to the floor under its
    variance. It is arbitrary, so `aic` and `bic` leave it out. `examine` checks a model against the data, which it
    holds. It runs when its result is first read, so that a fit which is only a step of a larger job does not pay.
    """

    model: Model
    log_likelihood: float
    history: tuple[float, ...]
    parameters: int
    observations: int
    method: str
    runs: tuple[tuple[float, ...], ...] = ()
    doubt: str | None = None
    notes: tuple[str, ...] = ()
    seconds: float = 0.0
    floor_gain: float = 0.0
    examine: Callable[..., Checkup] | None = None

    @property
    def converged(self) -> bool:
        return self.doubt is None

    @property
    def iterations(self) -> int:
        return len(self.history) - 1

    @property
    def aic(self) -> float:
        """2 * parameters - 2 * log likelihood; lower is better."""
        return 2 * self.parameters - 2 * (self.log_likelihood - self.floor_gain)

    @property
    def bic(self) -> float:
        """parameters * log(observations) - 2 * log likelihood; lower is better."""
        return self.parameters * math.log(max(self.observations, 1)) - 2 * (self.log_likelihood - self.floor_gain)

    @cached_property
    def checkup(self) -> Checkup:
        return Checkup() if self.examine is None else self.examine(self.model)

    @property
    def misfit(self) -> str | None:
        """The worst way in which the model fails its own data, or None if no check found one that matters."""
        return self.checkup.misfit

    def checks(self) -> "pd.DataFrame":
        """A row for each test of the model against its data, the worst first."""
        if self.examine is None:
            raise NotApplicable(f"A fitted {type(self.model).__name__} is not checked. Try it on held-out data.")
        return self.checkup.to_frame()

    def __repr__(self) -> str:
        state = "" if self.converged else ", unconverged"
        return f"<Fitted by {self.method}: {self.model!r}, log likelihood {self.log_likelihood:.6g}{state}>"
