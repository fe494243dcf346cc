"""Checks on the values of options."""

import inspect
import math
from collections.abc import Collection, Iterable, Sequence
from numbers import Integral, Real
from typing import Any

from bridge.core.errors import OptionError
from bridge.core.names import Names


def takes(function: Any, /, *arguments: Any, **keywords: Any) -> bool:
    """Whether this is a function that can be called with such arguments."""
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError:
        return False
    except ValueError:  # a built-in with no signature
        return not keywords
    return True


def whole(name: str, value: Any, least: int = 0) -> int:
    """An integer option. A float such as 1e6 will do."""
    is_whole = isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer())
    if isinstance(value, bool) or not is_whole or value < least:
        raise OptionError(f"`{name}` must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def number(name: str, value: Any, least: float = 0.0, most: float = math.inf) -> float:
    """A real option between two bounds, both allowed."""
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        bounds = f"{least:g} or more" if most == math.inf else f"from {least:g} to {most:g}"
        raise OptionError(f"`{name}` must be a number, {bounds}, not {value!r}.")
    return float(value)


def choice(what: str, typed: object, choices: Sequence[str]) -> str:
    """One of a few names, such as that of a method, in any letter case."""
    names = Names(choices)
    position = names.find(typed)
    if position is None:
        raise OptionError(f"No {what} is called {typed!r}. {names.hint(typed)}")
    return choices[position]


def refuse_unknown(given: Iterable[str], accepted: Collection[str], subject: str) -> None:
    """Name the first option that is not accepted. `subject` begins the sentence, as in "The method gibbs"."""
    for name in given:
        if name not in accepted:
            raise OptionError(f"{subject} has no option {name!r}. {Names(sorted(accepted)).hint(name)}")
