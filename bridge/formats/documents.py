"""YAML and JSON as plain data: mappings, lists, integers and text.

Only a plain decimal integer is read as one. All else stays the text that was typed, so `no`, `01` and `1.0` are
names where a name is due, and numbers where a number is. What is written has a line for each row of numbers.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

from bridge.formats.faults import MOST_DEPTH, Fault, excerpt, line_at

#: The most values that the aliases of a YAML file may stand for.
MOST_ALIASED = 10**6

INTEGER = re.compile(r"0|-?[1-9][0-9]{0,299}")

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_Dumper = getattr(yaml, "CDumper", yaml.Dumper)
_RESOLVER = yaml.resolver.Resolver()
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
_NESTING = {dict, list, tuple}


@contextmanager
def located(text: str) -> Iterator[None]:
    """Give an error the line of its keys. The text is read again for that, JSON as the YAML that it also is."""
    try:
        yield
    except Fault as fault:
        if fault.keys:
            with suppress(Fault):
                fault.line = _Builder(tuple(map(str, fault.keys))).run(text).line
        raise


def from_yaml(text: str, bare: type[str] = str) -> object:
    """Text that stood without quotes is of the type `bare`, for a reader to whom that matters."""
    return _Builder((), bare).run(text).value


def from_json(text: str, bare: type[str] = str) -> object:
    try:
        value = json.loads(text, parse_float=bare, parse_constant=bare, object_pairs_hook=_distinct)
    except json.JSONDecodeError as error:
        raise Fault(f"This is not valid JSON: {error.msg}.", error.lineno) from None
    except (RecursionError, ValueError):
        raise Fault(f"Lists are nested more than {MOST_DEPTH} deep, or an integer has thousands of digits.") from None
    level = [value]
    for _ in range(MOST_DEPTH + 1):
        parts = (part.values() if type(part) is dict else part for part in level if type(part) in (dict, list))
        level = [inner for part in parts for inner in part if type(inner) in (dict, list)]
    if level:
        raise Fault(f"Lists are nested more than {MOST_DEPTH} deep.")
    return value


def _distinct(pairs: list[tuple[str, object]]) -> dict[str, object]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise Fault(f"The key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} appears twice.")
    return mapping


def _invalid(text: str, error: yaml.MarkedYAMLError) -> Fault:
    number = error.problem_mark.line if error.problem_mark else 0
    line = "".join(text.split("\n")[number : number + 1])
    advice = " Indent with spaces, not tabs." if line.lstrip(" ").startswith("\t") else ""
    return Fault(f"This is not valid YAML: {error.problem}, in {excerpt(line)}.{advice}", number + 1)


_NO_KEY = object()


@dataclass(slots=True)
class _Open:
    """A list or mapping whose end is yet to come."""

    value: Any
    anchor: str | None = None
    count_before: int = 0
    on_the_way: bool = True
    key: Any = _NO_KEY


@dataclass
class _Builder:
    """Builds from the parser's events, with no recursion and no constructors: nothing in a file can run.

    `line` ends up as that of the deepest part on the way to `sought`.
    """

    sought: tuple[str, ...]
    bare: type[str] = str
    value: object = None
    line: int | None = None
    count: int = 0
    aliased: int = 0
    anchors: dict[str, tuple[object, int]] = field(default_factory=dict)
    open: list[_Open] = field(default_factory=lambda: [_Open([])])

    def run(self, text: str) -> "_Builder":
        event: Any = None
        try:
            for event in yaml.parse(text, _Loader):
                self._take(event)
        except yaml.MarkedYAMLError as error:
            raise _invalid(text, error) from None
        except yaml.reader.ReaderError as error:
            line = line_at(text, max(0, text.find(chr(max(0, error.character)))))
            raise Fault(f"This is not valid YAML: {error.reason}.", line) from None
        except Fault as fault:
            raise Fault(str(fault), event and event.start_mark.line + 1) from None
        documents = [document for document in self.open[0].value if document is not None]
        if len(documents) > 1:
            raise Fault("The file holds several documents, parted by ---. Keep one.")
        self.value = documents[0] if documents else None
        return self

    def _take(self, event: Any) -> None:
        if getattr(event, "tag", None):
            raise Fault(f"Tags, such as {event.tag!r}, are not read. Put a name in quotes to make it text.")
        if type(event) is yaml.ScalarEvent:
            value: Any = event.value
            if not event.style:
                value = int(value) if INTEGER.fullmatch(value) else self.bare(value) or None
            self._add(value, event)
            if event.anchor:
                self.anchors[event.anchor] = value, 1
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(self.open) > MOST_DEPTH:
                raise Fault(f"Lists and mappings are nested more than {MOST_DEPTH} deep.")
            value, before = [] if type(event) is yaml.SequenceStartEvent else {}, self.count
            self.open.append(_Open(value, event.anchor, before, self._add(value, event)))
        elif isinstance(event, yaml.CollectionEndEvent):
            ended = self.open.pop()
            if ended.anchor:
                self.anchors[ended.anchor] = ended.value, self.count - ended.count_before
        elif isinstance(event, yaml.AliasEvent):
            self._add(self._aliased(str(event.anchor)), event)

    def _aliased(self, anchor: str) -> object:
        if anchor not in self.anchors:
            raise Fault(f"No finished anchor is called {anchor!r}. If this is a name, put it in quotes.")
        value, size = self.anchors[anchor]
        self.count += size
        self.aliased += size
        if self.aliased > MOST_ALIASED:
            raise Fault(f"Aliases stand for more than {MOST_ALIASED:,} values, which is the limit.")
        return value

    def _add(self, value: object, event: Any) -> bool:
        """Put a value in the innermost open part, and say whether it is on the way to what is sought."""
        self.count += 1
        holder = self.open[-1]
        if type(holder.value) is list:
            holder.value.append(value)
            return bool(self.sought) and self._passes(len(holder.value) - 1, event)
        if holder.key is not _NO_KEY:
            key, holder.key = holder.key, _NO_KEY
            holder.value[key] = value
            return self._passes(key, None)
        if not isinstance(value, str | int):
            raise Fault("A key is one name. For several parents, nest one mapping in another.")
        if value in holder.value or (type(value) is int and str(value) in holder.value):
            raise Fault(f"The key {value!r} appears twice.")
        holder.key = value
        return self._passes(value, event)

    def _passes(self, key: object, event: Any) -> bool:
        depth = len(self.open) - 2
        passes = depth < 0 or (self.open[-1].on_the_way and self.sought[depth : depth + 1] == (str(key),))
        if passes and event and depth >= 0:
            self.line = event.start_mark.line + 1
        return passes


def _is_row(value: Any) -> bool:
    """A list of plain values, or a mapping to numbers."""
    if type(value) is dict:
        return set(map(type, value.values())) <= {float}
    return _NESTING.isdisjoint(map(type, value))


def as_yaml(value: object) -> str:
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


def _scalar(value: object) -> yaml.ScalarEvent:
    """Text is quoted wherever we, or another YAML reader, would take it for something else."""
    plain = not isinstance(value, str) or (
        not INTEGER.fullmatch(value) and _RESOLVER.resolve(yaml.ScalarNode, value, (True, False)).endswith(":str")
    )
    return yaml.ScalarEvent(None, None, (plain, True), str(value))


def as_json(value: Any, indent: str = "") -> str:
    """Strict JSON: an infinity is written as the text "inf" or "-inf", and NaN as null."""
    if type(value) not in _NESTING or _NESTING.isdisjoint(map(type, value.values() if type(value) is dict else value)):
        try:
            return _ENCODER.encode(value)
        except ValueError:
            if type(value) not in _NESTING:
                return "null" if math.isnan(value) else f'"{value}"'
    inner = indent + "  "
    if type(value) is dict:
        parts = [f"{inner}{as_json(str(key))}: {as_json(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(parts) + f"\n{indent}}}"
    return "[\n" + ",\n".join(inner + as_json(item, inner) for item in value) + f"\n{indent}]"
