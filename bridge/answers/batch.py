"""The results for many cases or sequences at once."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Bools, Floats
from bridge.core.display import Displayed

if TYPE_CHECKING:
    import pandas as pd


class Batch(Displayed, Sequence[Any]):
    """Item i is the Answer (or Best) for case i, or None if that case is impossible. Items are made on demand.

    `log_z` holds each case's log Z (or best log weight), and -inf for an impossible one.
    """

    log_z: Floats

    @property
    def possible(self) -> Bools:
        return self.log_z > -np.inf

    def why_impossible(self, case: int) -> str:
        """Which observations of a case clash, or else that it is possible."""
        return "This case is possible." if self.log_z[case] > -np.inf else self._why_impossible(case)

    @abstractmethod
    def _why_impossible(self, case: int) -> str: ...

    def __iter__(self) -> Iterator[Any]:
        return (self._item(case) if possible else None for case, possible in enumerate(self.possible.tolist()))

    @abstractmethod
    def to_frame(self) -> "pd.DataFrame": ...

    @abstractmethod
    def to_numpy(self) -> NDArray[np.generic]: ...

    @abstractmethod
    def _item(self, case: int) -> Any:
        """The result for a possible case."""

    def __len__(self) -> int:
        return len(self.log_z)

    def __getitem__(self, case: Any) -> Any:
        case = range(len(self))[case]
        if isinstance(case, range):
            return [self[each] for each in case]
        return self._item(case) if self.log_z[case] > -np.inf else None

    def __repr__(self) -> str:
        return f"<Batch of {len(self):,}, of which {np.count_nonzero(~self.possible):,} impossible>"
