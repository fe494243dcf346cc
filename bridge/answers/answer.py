"""What every method returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bridge.answers.marginals import Marginals
from bridge.answers.steps import by_step
from bridge.core.arrays import Floats
from bridge.core.display import Displayed
from bridge.core.errors import NotApplicable
from bridge.core.names import Name, glimpse

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Answer(Displayed, Mapping[Name, Any]):
    """Posterior marginals: `answer[variable][state]`, or `answer[variable].mean` for a continuous variable.

    `log_z` is the natural log of the weight that agrees with the evidence, where the method gives it. `doubt` is
    None when the run's own diagnostics pass; otherwise it says what is wrong and what to change. `infer` fills in
    `method`, `seconds` and `title`, which names the model and any intervention on it.
    """

    marginals: Marginals
    log_z: float | None = None
    elbo: float | None = None
    trace: Any = None
    doubt: str | None = None
    notes: tuple[str, ...] = ()
    method: str = ""
    seconds: float = 0.0
    title: str = ""

    def __getitem__(self, name: Name) -> Any:
        return self.marginals[name]

    def __iter__(self) -> Iterator[Name]:
        return iter(self.marginals)

    def __len__(self) -> int:
        return len(self.marginals)

    def __repr__(self) -> str:
        return f"<Answer of {self.method} for {glimpse(self)}>"

    def to_frame(self) -> "pd.DataFrame":
        return self.marginals.to_frame()

    def by_step(self) -> "pd.DataFrame":
        """For a sequence or a dynamic network: a table with a row for each step."""
        return by_step(self.marginals)

    def to_numpy(self) -> Floats:
        return self.marginals.to_numpy()

    def summary(self) -> "pd.DataFrame":
        """ArviZ's summary of a sampler's draws."""
        raise NotApplicable(f"A summary describes draws, and {self.method} makes none. Use to_frame(), or a sampler.")
