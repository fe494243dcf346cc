"""The most probable joint state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bridge.core.display import Displayed
from bridge.core.names import Name


@dataclass(frozen=True)
class Best(Displayed):
    """`states` maps every variable to its state or value, or lists a chain's. `log_weight` includes the evidence."""

    states: Mapping[Name, Any] | Sequence[Name]
    log_weight: float
