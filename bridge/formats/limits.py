"""How much a file may hold or declare. The largest published networks use a fiftieth of it."""

import math
from collections.abc import Sequence

from bridge.formats.faults import Fault

MOST_BYTES = 2**28  # after decompression
MOST_ENTRIES = 2**25  # in all the tables of a model
MOST_STATES = 2**22  # where a file declares states by their number alone
MOST_AXES = 64  # NumPy's own limit
MOST_DEPTH = 100  # of nested lists, mappings or elements
MOST_ALIASED = 10**6  # values that YAML aliases may stand for


class Allowance:
    """Counts the entries of a model's tables as they are declared, before any is allocated."""

    def __init__(self) -> None:
        self.entries = 0

    def take(self, shape: Sequence[int], what: str) -> int:
        """The number of entries in a table of this shape. `what` reads as "The table of 'rain'"."""
        if len(shape) > MOST_AXES:
            raise Fault(f"{what} is over {len(shape):,} variables; the limit is {MOST_AXES}.")
        size = math.prod(shape)
        self.entries += size
        if self.entries > MOST_ENTRIES:
            raise Fault(f"{what} has {size:,} entries; the limit for all of a file's tables is {MOST_ENTRIES:,}.")
        return size
