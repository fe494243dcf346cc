"""What `fit` returns."""

import math
from dataclasses import dataclass
from typing import Any

from bridge.core.display import Displayed


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fitted(Displayed):
    """A fitted `model`, and the `log_likelihood` of the data under it.

    `history` has the log likelihood at the start and after each iteration; `runs` has that of every start, the
    template's first. `parameters` counts the free ones, and `observations` the cases or observed steps. `doubt` is
    None when the fit converged; otherwise it says what to change. `fit` fills in `seconds`.
    """

    model: Any
    log_likelihood: float
    history: tuple[float, ...]
    parameters: int
    observations: int
    method: str
    runs: tuple[tuple[float, ...], ...] = ()
    doubt: str | None = None
    notes: tuple[str, ...] = ()
    seconds: float = 0.0

    @property
    def converged(self) -> bool:
        return self.doubt is None

    @property
    def iterations(self) -> int:
        return len(self.history) - 1

    @property
    def aic(self) -> float:
        """2 * parameters - 2 * log likelihood; lower is better."""
        return 2 * self.parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """parameters * log(observations) - 2 * log likelihood; lower is better."""
        return self.parameters * math.log(max(self.observations, 1)) - 2 * self.log_likelihood

    def __repr__(self) -> str:
        state = "" if self.converged else ", unconverged"
        return f"<Fitted by {self.method}: {self.model!r}, log likelihood {self.log_likelihood:.6g}{state}>"
