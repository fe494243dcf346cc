"""How a fitted model stands up to its own data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from bridge.core.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd


class Check(NamedTuple):
    """One figure as the `data` has it and as the `model` expects it.

    `effect` is on the scale of a correlation. `p_value` allows for the number of tests of its kind.
    """

    test: str
    compared: str
    data: float
    model: float
    effect: float
    p_value: float
    misfit: bool


@dataclass(frozen=True, eq=False)
class Checkup:
    """The `checks`, the worst first, and a sentence on the first if it is a misfit.

    `slight` gives the largest gap that is beyond chance, but too small to be a misfit.
    `residuals` has, for each column of numbers, a score for each case or step, or NaN. Under the right model they are
    independent standard normals. For sequences, `autocorrelations` has those of each column at the lags 1, 2, ...
    """

    checks: Sequence[Check] = ()
    misfit: str | None = None
    slight: str | None = None
    residuals: Mapping[str, Floats] = field(default_factory=dict)
    autocorrelations: Mapping[str, Floats] = field(default_factory=dict)

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.checks, columns=Check._fields)
