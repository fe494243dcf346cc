"""A place on an immutable value for what others work out from it."""

from collections.abc import Callable
from typing import Self, TypeVar

Result = TypeVar("Result")


class Derives:
    """An engine keeps its own form of a spec or a problem here, so that it makes that form once."""

    def derived(self, make: Callable[[Self], Result]) -> Result:
        """`make(self)`, computed on the first call with this function."""
        kept = self.__dict__.setdefault("_derived", {})
        if make not in kept:
            kept[make] = make(self)
        return kept[make]
