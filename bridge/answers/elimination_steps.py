"""The messages of one variable elimination, and what it costs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bridge.answers.joint import Joint
from bridge.core.arrays import Floats
from bridge.core.display import Displayed
from bridge.core.names import Name


class Message(NamedTuple):
    """What is left of the factors on `eliminated` once it is summed out. `log_table` has one axis per `scope`."""

    name: str
    eliminated: Name
    scope: tuple[Name, ...]
    states: tuple[tuple[Name, ...], ...]
    log_table: Floats

    @property
    def table(self) -> Floats:
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(self.log_table)


class Operations(NamedTuple):
    """Multiplications and additions for all marginals: one for each table at each entry of the product it joins."""

    brute_force: int
    elimination: int  # one pass for each variable
    propagation: int  # one pass in and one out


@dataclass(frozen=True, eq=False)
class EliminationSteps(Displayed):
    """The `messages` in order, and the posterior `marginal` of the variables that are left."""

    messages: tuple[Message, ...]
    marginal: Joint
    operations: Operations
