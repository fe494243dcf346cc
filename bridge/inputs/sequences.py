"""The one reader of sequences."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from bridge.core.names import Name


class StepColumns(NamedTuple):
    """What a model reads at each step. The default stands for no model.

    `symbols` has an entry for each column, which is empty where that holds numbers. `names` are the columns' titles,
    if the model has any. With `by_name`, a step is a mapping that may leave columns out. A CRF has no columns of its
    own, and `features` are those that it knows.
    """

    names: Sequence[Name] = ()
    symbols: Sequence[Sequence[Name]] = ()
    by_name: bool = False
    features: Collection[str] | None = None
