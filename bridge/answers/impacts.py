"""What each finding contributes to a diagnosis."""

from collections.abc import Sequence
from typing import NamedTuple

from bridge.core.arrays import Floats
from bridge.core.names import Name


class Impacts(NamedTuple):
    """A target's distribution `with_all` the findings, and `without` [finding, state] each of them in turn."""

    findings: Sequence[Name]
    with_all: Floats
    without: Floats
