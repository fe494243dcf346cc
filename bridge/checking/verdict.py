"""How far an answer can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from bridge.core.display import Displayed
from bridge.core.errors import BridgeError, NotApplicable, TooLarge
from bridge.core.names import Name

Status = Literal["agrees", "biased", "unconverged", "disagrees", "unchecked", "skipped", "failed"]

#: Variables, each with its state. A continuous variable has None.
Event = Mapping[Name, Name | None]


@dataclass(frozen=True)
class Verdict(Displayed):
    """A status, and its reason in words.

    `against` names the method that the answer was held against, and `max_error` is the largest error of a marginal.
    `threshold` is the largest error that was allowed; for a sampler, that is how far chance may have carried it.
    `blamed` is the event that the reason finds fault with.
    """

    status: Status
    reason: str
    max_error: float | None = None
    threshold: float | None = None
    blamed: Event = field(default_factory=dict, hash=False)
    against: str | None = None


class Flaw(NamedTuple):
    """Something that a test found: one or more full sentences, and the event that they are about."""

    text: str
    blamed: Event


def verdict_on(error: Exception) -> Verdict:
    """The verdict on a method that gave no answer."""
    if isinstance(error, TooLarge | NotApplicable):
        return Verdict("skipped", str(error))
    return Verdict("failed", str(error) if isinstance(error, BridgeError) else f"{type(error).__name__}: {error}")
