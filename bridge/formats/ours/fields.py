"""The keys of a mapping in our own format."""

from collections.abc import Sequence
from typing import Any

from bridge.core.names import Name, Names, listing
from bridge.formats.faults import Fault
from bridge.formats.ours.document import within
from bridge.models import checks


def mapping(data: Any, what: str) -> dict[Any, Any]:
    """A key with nothing after it holds an empty mapping."""
    if data is not None and not isinstance(data, dict):
        raise Fault(f"Write {what} as a mapping, with a line such as `key: value` for each entry.")
    return data or {}


def with_keys(data: Any, what: str, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, Any]:
    """A mapping that has all of the `required` keys, and no others but `optional` ones."""
    given, known = mapping(data, what), [*required, *optional]
    for key in given:
        if key not in known:
            with within(key):
                raise Fault(f"The key {key!r} has no place in {what}. {Names(known).hint(key)}")
    missing = [key for key in required if key not in given]
    if missing:
        raise Fault(f"There is no {listing(missing)} in {what}.")
    return given


def choice(data: dict[Any, Any], key: str, choices: Sequence[str]) -> str:
    """The value of a key that must be one of a few words."""
    position = Names(choices).find(data[key]) if isinstance(data.get(key), str) else None
    if position is None:
        with within(key):
            found = f"is {data[key]!r:.60}" if data.get(key) is not None else "is missing"
            raise Fault(f"`{key}` {found}; it must be one of {', '.join(choices)}.")
    return choices[position]


def names_under(data: dict[Any, Any], key: Name, what: str) -> tuple[Name, ...]:
    with within(key):
        if not isinstance(data[key], list) or any(isinstance(name, list | dict) for name in data[key]):
            raise Fault(f"Write {what} as a list of names, such as [a, b]. Quote a name that holds a colon or bracket.")
        return checks.checked_names(data[key], what)
