"""Plain data as YAML or JSON that is pleasant to read and to diff: a line for each row of numbers."""

import json
import math
from collections.abc import Iterator
from typing import Any

import yaml

from bridge.formats.ours.document import INTEGER

_Dumper = getattr(yaml, "CDumper", yaml.Dumper)
_RESOLVER = yaml.resolver.Resolver()
_NESTING = {dict, list, tuple}


def _is_row(value: Any) -> bool:
    """A list of plain values, or a mapping to numbers."""
    if type(value) is dict:
        return set(map(type, value.values())) <= {float}
    return _NESTING.isdisjoint(map(type, value))


def as_yaml(value: Any) -> str:
    opening, closing = (
        [yaml.StreamStartEvent(), yaml.DocumentStartEvent()],
        [yaml.DocumentEndEvent(), yaml.StreamEndEvent()],
    )
    events = (event for part in (opening, _events(value), closing) for event in part)
    return str(yaml.emit(events, Dumper=_Dumper, allow_unicode=True, width=2**30))


def _events(value: Any) -> Iterator[yaml.Event]:
    if type(value) is dict:
        yield yaml.MappingStartEvent(None, None, True, flow_style=_is_row(value))
        for key, item in value.items():
            yield _scalar(key)
            yield from _events(item)
        yield yaml.MappingEndEvent()
    elif type(value) in _NESTING:
        yield yaml.SequenceStartEvent(None, None, True, flow_style=_is_row(value))
        if _is_row(value):
            yield from map(_scalar, value)
        else:
            yield from (event for item in value for event in _events(item))
        yield yaml.SequenceEndEvent()
    else:
        yield _scalar(value)


def _scalar(value: Any) -> yaml.ScalarEvent:
    """Text is quoted wherever we, or another YAML reader, would take it for something else."""
    plain = not isinstance(value, str) or (
        not INTEGER.fullmatch(value) and _RESOLVER.resolve(yaml.ScalarNode, value, (True, False)).endswith(":str")
    )
    return yaml.ScalarEvent(None, None, (plain, True), str(value))


def as_json(value: Any, indent: str = "") -> str:
    """Strict JSON: an infinity is written as the text "inf" or "-inf", and NaN as null."""
    if type(value) not in _NESTING or _is_row(value):
        try:
            return json.dumps(value, ensure_ascii=False, allow_nan=False)
        except ValueError:
            if type(value) not in _NESTING:
                return "null" if math.isnan(value) else f'"{value}"'
    inner = indent + "  "
    if type(value) is dict:
        parts = [f"{inner}{as_json(str(key))}: {as_json(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(parts) + f"\n{indent}}}"
    return "[\n" + ",\n".join(inner + as_json(item, inner) for item in value) + f"\n{indent}]"
