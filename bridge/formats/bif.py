"""BIF, in the dialects of bnlearn and JavaBayes.

A table is written as rows that name the parents' states, perhaps with a `default` for the rest, or as one `table`,
in which the variable itself varies slowest and its last parent fastest.
"""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.names import Name, Names
from bridge.formats.draft import (
    Draft,
    discrete_network,
    notice_observation,
    numbers,
    spelled,
    written_rows,
)
from bridge.formats.faults import Fault, excerpt, line_at
from bridge.models.bayesian import BayesianNetwork

_QUOTE_OR_COMMENT = re.compile(r'"[^"\n]*"|//.*|/\*(?s:.*?)(?:\*/|\Z)')
_BLOCK = re.compile(r"(network|variable|probability)\b([^{};]*+)\{((?:[^{}]++|\{[^{}]*+\})*+)\}[\s;]*+")
_PROPERTY = re.compile(r"(?:^|(?<=[;}]))\s*+property\b([^;]*+);?")
_TYPE = re.compile(r"\s*+type\s++discrete\s*+\[\s*+(\d{1,9})\s*+\]\s*+\{([^{}]*+)\}[\s;]*+")
_ROW = re.compile(r"\(([^();]*+)\)([^();]*+);")
_STATES = re.compile(r"\]\s*+\{([^{}]*+)\}")
_BOUND = r"[-+]?(?:[\d.]++(?:e[-+]?\d++)?|Inf)"
_INTERVAL = re.compile(rf"[\[(]{_BOUND}[,_;] ?{_BOUND}[\[\])]")
_BARE = re.compile(r"(?!(?:network|variable|probability|property|type|discrete|table|default)$)[\w.-]+", re.ASCII)


def read(text: str) -> BayesianNetwork:
    reader = _Reader(text)
    blocks = list(reader.blocks())
    for kind, take in (("variable", reader.variable), ("probability", reader.probability)):
        for keyword, head, body, line in blocks:
            if keyword == kind:
                take(head, body, line)
    return reader.draft.build()


class _Reader:
    """Comments are blanked and quoted names are numbered first, so that the rest can split on punctuation."""

    def __init__(self, text: str) -> None:
        self.quoted: dict[str, str] = {}
        self.text = _QUOTE_OR_COMMENT.sub(self._set_aside, text) if '"' in text or "/" in text else text
        if re.search(r"\]\s*+\{[^{}(\[]*+[(\[]", self.text):  # R's bnlearn leaves the quotes off intervals: (2.5,7]
            intervals = set(_INTERVAL.findall(" ".join(_STATES.findall(self.text))))
            self.text = _INTERVAL.sub(
                lambda each: self._stand_in(each[0]) if each[0] in intervals else each[0], self.text
            )
        self.draft = Draft()
        self.positions: dict[Name, dict[str, int]] = {}
        self.seen_labels: dict[tuple[Sequence[Name], ...], dict[str, int]] = {}
        self.seen_entries: dict[int, dict[str, Floats]] = {}

    def _set_aside(self, match: re.Match[str]) -> str:
        if match[0].startswith("/"):
            return " " + "\n" * match[0].count("\n")
        return self._stand_in(match[0][1:-1])

    def _stand_in(self, name: str) -> str:
        stand_in = f"\0{len(self.quoted)}"
        self.quoted[stand_in] = name
        return f" {stand_in} "

    def _restored(self, text: str) -> str:
        return re.sub(r" ?(\0\d+) ?", lambda match: self.quoted.get(match[1], ""), text) if "\0" in text else text

    def _names(self, text: str, count: int) -> list[str]:
        """Names are parted by commas or spaces; between commas, a bare name may hold spaces."""
        names = text.replace(",", " ").split()
        if len(names) > count and "\0" not in text and text.count(",") == count - 1:
            return [name.strip() for name in text.split(",")]
        return [self.quoted.get(name, name) for name in names] if self.quoted else names

    def blocks(self) -> Iterator[tuple[str, str, str, int]]:
        """The keyword, the head, the body, and the line on which the body starts."""
        text, line, counted = self.text, 1, 0
        start = len(text) - len(text.lstrip())
        while start < len(text):
            block = _BLOCK.match(text, start)
            if block is None:
                raise Fault(
                    "Expected a whole `network`, `variable` or `probability` block, with its braces, "
                    f"at {excerpt(self._restored(text[start : start + 80]))}.",
                    line_at(text, start),
                )
            line += text.count("\n", counted, block.start(3))
            counted, start = block.start(3), block.end()
            yield block[1], block[2], block[3], line

    def variable(self, head: str, body: str, line: int) -> None:
        name = self._restored(head.strip())
        if "property" in body:
            for saved in _PROPERTY.findall(body):
                notice_observation(name, self._restored(saved))
            body = _PROPERTY.sub("", body)
        declared = _TYPE.fullmatch(body)
        if declared is None:
            raise Fault(f"The variable {name!r} is not declared as `type discrete [ 2 ] {{ a, b }};`.", line)
        states = self._names(declared[2], int(declared[1]))
        if len(states) != int(declared[1]):
            raise Fault(f"The variable {name!r} declares {declared[1]} states, but lists {len(states)}.", line)
        self.draft.declare(name, tuple(states), line)
        self.positions[name] = {state: position for position, state in enumerate(states)}

    def probability(self, head: str, body: str, line: int) -> None:
        family: list[str] = []
        for part in head.strip().removeprefix("(").removesuffix(")").replace("|", ",").split(","):
            family += [part.strip()] if part.strip() in self.positions else self._names(part, 0)
        if not family:
            raise Fault("This `probability` block names no variable.", line)
        name, *parents = family
        shape = self.draft.family(name, parents, line)
        if "property" in body:
            body = _PROPERTY.sub(lambda match: "\n" * match[0].count("\n"), body)
        self.draft.tables[name] = self._table(name, shape, body + ";", line).reshape(shape)

    def _table(self, name: str, shape: list[int], body: str, line: int) -> Floats:
        """Rows x states."""
        parts = _ROW.split(body)
        count, width = math.prod(shape[:-1]), shape[-1]
        whole = self._statements(name, "".join(parts[::3]), {"table": count * width, "default": width}, line)
        if "table" in whole:
            if len(parts) > 1:
                raise Fault(f"The variable {name!r} has both a `table` and rows. Keep one of them.", line)
            return whole["table"].reshape(width, count).T
        rows = self._rows(name, parts[1::3], parts[2::3], partial(_line_of_row, body, line))
        self.draft.row_lines[name] = lambda row: _line_of_row(body, line, [*rows, row].index(row))
        if len(rows) == count:
            return np.array([rows[row] for row in range(count)])
        if "default" not in whole:
            cases = itertools.product(*(self.positions[parent] for parent in self.draft.parents[name]))
            case = next(case for row, case in enumerate(cases) if row not in rows)
            raise Fault(f"The table of {name!r} has no row for ({', '.join(case)}), and no `default`.", line)
        table = np.tile(whole["default"], (count, 1))
        for row, values in rows.items():
            table[row] = values
        return table

    def _rows(
        self, name: str, labels: list[str], entries: list[str], line_of: Callable[[int], int]
    ) -> dict[int, Floats]:
        """{row: numbers}, in the file's order. Real networks repeat labels and rows, so each is read only once."""
        parents, width = self.draft.parents[name], len(self.positions[name])
        row_of = self.seen_labels.setdefault(tuple([self.draft.variables[parent] for parent in parents]), {})
        numbers_of, rows = self.seen_entries.setdefault(width, {}), {}
        try:
            for label, entry in zip(labels, entries, strict=True):
                if (row := row_of.get(label)) is None:
                    row = row_of[label] = self._row(name, label, parents)
                if row in rows:
                    raise Fault(f"The table of {name!r} has the row ({self._restored(label)}) twice.")
                if (values := numbers_of.get(entry)) is None:
                    values = numbers_of[entry] = numbers(entry.replace(",", " ").split(), width, f"A row of {name!r}")
                rows[row] = values
        except Fault as fault:
            raise Fault(str(fault), line_of(len(rows))) from None
        return rows

    def _statements(self, name: str, text: str, counts: dict[str, int], line: int) -> dict[str, Floats]:
        """The numbers of `table` and `default`."""
        found: dict[str, Floats] = {}
        for statement in text.split(";"):
            if words := statement.replace(",", " ").split():
                if words[0] not in counts or words[0] in found:
                    raise Fault(
                        f"The table of {name!r} cannot be read at {excerpt(self._restored(statement))}. "
                        "It takes one `table`, or rows and one `default`, each ended by a semicolon.",
                        line,
                    )
                found[words[0]] = numbers(words[1:], counts[words[0]], f"The {words[0]} of {name!r}", line)
        return found

    def _row(self, name: str, label: str, parents: Sequence[Name]) -> int:
        states, row = self._names(label, len(parents)), 0
        if len(states) != len(parents):
            raise Fault(f"A row of {name!r} names {len(states)} states, for {len(parents)} parents.")
        for state, parent in zip(states, parents, strict=True):
            positions = self.positions[parent]
            if state not in positions:
                hint = Names(list(positions)).hint(state)
                raise Fault(f"A row of {name!r} names {state!r}, which is not a state of {parent!r}. {hint}")
            row = row * len(positions) + positions[state]
        return row


def _line_of_row(body: str, line: int, count: int) -> int:
    """The line of the row that has `count` rows before it."""
    row = next(itertools.islice(_ROW.finditer(body), count, None), None)
    return line + body.count("\n", 0, row.start()) if row else line


def write(model: object) -> str:
    network = discrete_network(model, "BIF")
    names = dict(zip(network.variables, _written(network.variables), strict=True))
    states = {name: _written(states) for name, states in network.variables.items()}
    lines = ["network unknown {", "}"]
    for name, own in states.items():
        lines += [f"variable {names[name]} {{", f"  type discrete [ {len(own)} ] {{ {', '.join(own)} }};", "}"]
    for name, parents in network.parents.items():
        given = " | " + ", ".join(names[parent] for parent in parents) if parents else ""
        cases = itertools.product(*(states[parent] for parent in parents))
        labels = [f"({', '.join(case)})" for case in cases] if parents else ["table"]
        rows = [
            f"  {label} {row};" for label, row in zip(labels, written_rows(network.tables[name], ", "), strict=True)
        ]
        lines += [f"probability ( {names[name]}{given} ) {{", *rows, "}"]
    return "\n".join(lines) + "\n"


def _written(names: Iterable[Name]) -> list[str]:
    texts = spelled(names, r'[^"\0\r\n]*', "BIF has no way to write a double quote or a line break")
    return [text if _BARE.fullmatch(text) else f'"{text}"' for text in texts]
