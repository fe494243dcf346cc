"""How far an answer can be trusted."""

from dataclasses import dataclass
from typing import Literal

from bridge.core.display import Displayed

Status = Literal["agrees", "biased", "unconverged", "disagrees", "unchecked", "skipped", "failed"]


@dataclass(frozen=True)
class Verdict(Displayed):
    """A status, its reason in words, and the largest error of a marginal where there is an exact answer."""

    status: Status
    reason: str
    max_error: float | None = None
