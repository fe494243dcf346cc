"""The features of each step of a CRF's input, read as python-crfsuite reads them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bridge.errors import EvidenceError
from bridge.graph.codes import Listed
from bridge.kernels.factors import Floats, Ints

#: Beyond this, sums of weighted values could overflow.
LARGEST = 1e100


def flattened(steps: Listed) -> tuple[Ints, list[str], Floats]:
    """Where each step's features start, and their names and values.

    A step is a list of names, or a mapping. There a number is the feature's value; a string, as in {"word": "the"},
    gives the feature "word:the"; a list or mapping gives its own features, with "key:" before each.
    """
    starts, names, places, numbers = [0], [], [], []
    for step in steps:
        try:
            # The usual cases are spelt out, since this loop is most of the time that tagging takes.
            if type(step) is dict:
                for key, value in step.items():
                    if type(value) is str:
                        names.append(f"{key}:{value}")
                    elif type(value) in _PLAIN_NUMBERS and type(key) is str:
                        if value != 1:
                            places.append(len(names))
                            numbers.append(value and _finite(key, value))
                        names.append(key)
                    else:
                        _extend(names, places, numbers, str(key), value)
            elif type(step) is list and _TEXT.issuperset(map(type, step)):
                names += step
            else:
                _extend(names, places, numbers, None, step)
        except EvidenceError as error:
            raise EvidenceError(f"At step {len(starts) - 1}, {error}") from None
        starts.append(len(names))
    values = np.ones(len(names))
    if places:
        values[places] = numbers
    return np.array(starts), names, values


_PLAIN_NUMBERS, _TEXT = frozenset({float, int, bool}), frozenset({str})


def _extend(names: list[str], places: list[int], numbers: list[float], key: str | None, value: Any) -> None:
    """Add the features of a value under `key`, or with no key those of a whole step."""
    prefix = "" if key is None else f"{key}:"
    if isinstance(value, Mapping):
        for inner, each in value.items():
            _extend(names, places, numbers, f"{prefix}{inner}", each)
    elif isinstance(value, Iterable) and not isinstance(value, str | bytes):
        for name in sorted(value, key=str) if isinstance(value, set | frozenset) else value:
            if not isinstance(name, str):
                raise EvidenceError(
                    f"the list of feature names holds {name!r:.60}. Give values as a mapping, {{'name': value}}; "
                    "for many sequences, use bridge.most_probable_many."
                )
            names.append(prefix + name)
    elif key is None:
        raise EvidenceError(f"{value!r:.60} is not a {{feature: value}} mapping or a list of feature names.")
    elif isinstance(value, str):
        names.append(prefix + value)
    else:
        places.append(len(names))
        numbers.append(_finite(key, value))
        names.append(key)


def _finite(name: str, value: Any) -> float:
    number = value.item() if isinstance(value, np.generic) else value
    if isinstance(number, float | int) and -LARGEST <= number <= LARGEST:
        return float(number)
    raise EvidenceError(
        f"the feature {name!r} has the value {value!r:.60}; it must be a string or a number within ±{LARGEST:g}. "
        "Leave the feature out where it has no value."
    )
