"""Checks on the values of options."""

import inspect
import math
from numbers import Integral, Real
from typing import Any

from bridge.core.errors import OptionError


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
