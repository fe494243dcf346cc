"""Frozen values that hold arrays, and compare by content."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import partial
from typing import Any, NoReturn, TypeVar

import numpy as np

Key = TypeVar("Key")
Item = TypeVar("Item")
Result = TypeVar("Result")


class Frozen(dict[Key, Item]):
    """A dict that cannot be changed. Unlike a mapping proxy, it pickles and prints as one."""

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("A spec cannot be changed. Build a new one, for example with dataclasses.replace.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[Key, Item]]]:
        return Frozen, (dict(self),)


class Derives:
    """An engine keeps its own form of a spec or a problem here, so that it makes that form once."""

    def derived(self, make: Callable[..., Result], *arguments: object) -> Result:
        """`make(self, *arguments)`, computed on the first call with this function."""
        kept = self.__dict__.setdefault("_derived", {})
        if make not in kept:
            kept[make] = make(self, *arguments)
        return kept[make]


class Value(Derives):
    """A frozen dataclass (declared with `eq=False`) that holds arrays, and equals another with the same content."""

    def _settle(self, **checked: object) -> None:
        """Replace arguments by their checked, immutable versions. For `__post_init__` only."""
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def _arguments(self) -> tuple[Any, ...]:
        declared: Any = self
        return tuple(getattr(self, field.name) for field in fields(declared) if field.init and field.compare)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and type(other) is type(self) and _same(self._arguments(), other._arguments())

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is built from the arguments, so that its arrays are read-only too."""
        declared: Any = self
        arguments = {field.name: getattr(self, field.name) for field in fields(declared) if field.init}
        return partial(type(self), **arguments), ()

    def __hash__(self) -> int:
        return hash(type(self))


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, np.ndarray) or isinstance(other, np.ndarray):
        return np.array_equal(one, other)
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    return bool(one == other)
