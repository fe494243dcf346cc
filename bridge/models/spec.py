"""What all specs share: they are frozen values that compare by content and lower themselves."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import fields
from functools import partial
from typing import Any, ClassVar, NoReturn, TypeVar

import numpy as np

from bridge.core.display import Displayed
from bridge.core.errors import ModelError
from bridge.engines.builtin.form import Form

Key = TypeVar("Key")
Item = TypeVar("Item")


class Frozen(dict[Key, Item]):
    """A dict that cannot be changed. Unlike a mapping proxy, it pickles and prints as one."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("A spec cannot be changed. Build a new one, for example with dataclasses.replace.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[Key, Item]]]:
        return Frozen, (dict(self),)


class Value:
    """A frozen dataclass (declared with `eq=False`) that holds arrays, and equals another with the same content."""

    def _settle(self, **checked: Any) -> None:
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


class Spec(Value, Displayed, ABC):
    """A model as plain data, checked once when it is built."""

    #: Whether evidence is a sequence, which also sets the number of variables.
    reads_sequences: ClassVar[bool] = False

    @abstractmethod
    def lower(self, evidence: Any = None) -> Form:
        """The model and a user's evidence, in the form that methods read."""


def lower(model: Any, evidence: Any = None) -> Form:
    """Lower whatever a user passed as a model."""
    if not isinstance(model, Spec):
        advice = "Pass a spec, such as a BayesianNetwork"
        if isinstance(model, tuple):
            advice = "Unpack it first, as in `model, evidence = weather()`"
        elif isinstance(model, str) or hasattr(model, "__fspath__"):
            advice = "Read a file with bridge.load"
        elif type(model).__module__.startswith("pgmpy"):
            advice = "Convert it with bridge.from_pgmpy"
        elif isinstance(getattr(model, "model", None), Spec):
            advice = "Pass its .model"
        raise ModelError(f"A {type(model).__name__} is not a model. {advice}.")
    return model.lower(evidence)


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, np.ndarray) or isinstance(other, np.ndarray):
        return np.array_equal(one, other)
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    return bool(one == other)
