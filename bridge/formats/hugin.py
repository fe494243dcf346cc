"""Hugin's NET language. In `data` the node varies fastest, then its last parent. Rows may be counts."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.checks import ROUNDING
from bridge.formats.draft import (
    Draft,
    discrete_network,
    numbers,
    spelled,
    unmodelled,
    written_rows,
)
from bridge.formats.faults import Fault, excerpt
from bridge.inputs.notices import notice
from bridge.models.bayesian import BayesianNetwork

#: Hugin's arithmetic is in single precision, which leaves entries this far below zero.
_NEARLY_ZERO = 1e-6

_STRING = r'"((?:[^"\\]++|\\.)*+)"'
_PIECE = re.compile(rf'{_STRING}|%.*|[{{}};"]|[^"%{{}};]+')
_ITEM = re.compile(rf'{_STRING}|([^\s(),"]+)')
_POTENTIAL = re.compile(r"potential\s*+\(\s*+([^\s|()]++)\s*+(?:\|([^|()]*+))?\)")
# pyAgrum leaves the quotes off its intervals: states = ([0;2.5[ [2.5;7] );
_BARE_INTERVALS = re.compile(r"(\bstates = \()((?:[\[(][\w.+-]++[;,][\w.+-]++[\[\])] *+)++)(?=\);)")
_UNMODELLED = ("continuous", "decision", "utility", "function", "instance", "temporal")
_KEYWORDS = "|".join(("net", "node", "potential", "class", "discrete", *_UNMODELLED))


@dataclass
class _Block:
    head: str
    line: int
    attributes: dict[str, str] = field(default_factory=dict)

    def items(self, attribute: str) -> list[str]:
        """The strings or bare words of a list."""
        found = _ITEM.findall(self.attributes.get(attribute, ""))
        return [bare or re.sub(r'\\(["\\])', r"\1", string) for string, bare in found]


def read(text: str) -> BayesianNetwork:
    draft, potentials = Draft(), []
    blocks = list(_blocks(_BARE_INTERVALS.sub(_quoted, text)))
    for second in [block for block in blocks if block.head.split()[:1] == ["class"]][1:]:
        raise Fault(
            "The file holds several classes, and each is a network of its own. "
            "In Hugin, create the runtime domain of the one that you need, and save that as .net.",
            second.line,
        )
    for block in blocks:
        match block.head.replace("(", " (").split():
            case ["net"] | ["class", _]:
                pass
            case ["node", name] | ["discrete", "node", name]:
                draft.declare(name, _states(block), block.line)
            case ["potential", *_]:
                potentials.append(block)
            case ["discrete", kind, name] | [kind, "node", name] | [kind, name, *_] if kind in _UNMODELLED:
                raise unmodelled(name.rstrip(":"), kind, block.line)
            case _:
                raise Fault(f"Expected `net`, `node NAME` or `potential`, but found {excerpt(block.head)}.", block.line)
    for block in potentials:
        family = _POTENTIAL.fullmatch(block.head)
        if family is None:
            raise Fault(f"Expected `potential (NODE | PARENTS)`, but found {excerpt(block.head)}.", block.line)
        shape = draft.family(family[1], (family[2] or "").replace(",", " ").split(), block.line)
        draft.tables[family[1]] = _table(block, family[1], shape)
    return draft.build()


def _quoted(intervals: re.Match[str]) -> str:
    return intervals[1] + " ".join(f'"{interval}"' for interval in intervals[2].split())


def _statements(text: str) -> Iterator[tuple[str, str, int]]:
    """The text before each brace or semicolon, without comments; that mark; and the line on which the text starts."""
    pieces: list[str] = []
    line = 1
    for match in itertools.chain(_PIECE.finditer(text), [None]):
        piece = match[0] if match else ""
        if piece in ("{", "}", ";", '"', ""):
            statement = "".join(pieces)
            start = line + statement.count("\n", 0, len(statement) - len(statement.lstrip()))
            line += statement.count("\n")
            if piece == '"':
                raise Fault("This quote is never closed.", line)
            yield statement.strip(), piece, start
            pieces.clear()
        elif not piece.startswith("%"):
            pieces.append(piece)


def _blocks(text: str) -> Iterator[_Block]:
    open_blocks: list[_Block] = []
    for statement, mark, line in _statements(text):
        key, equals, value = statement.partition("=")
        if mark == "{" and (not open_blocks or (len(open_blocks) == 1 and open_blocks[0].head.startswith("class"))):
            open_blocks.append(_Block(statement, line))
        elif mark == ";" and open_blocks and equals and key.strip() not in open_blocks[-1].attributes:
            open_blocks[-1].attributes[key.strip()] = value
        elif statement:
            raise Fault(f"Expected a whole block, or an attribute given once, at {excerpt(statement)}.", line)
        elif mark == "}" and open_blocks:
            yield open_blocks.pop()
        elif mark in ("{", "}"):
            raise Fault(f"This {mark} has no place here.", line)
    if open_blocks:
        raise Fault(f"The block {excerpt(open_blocks[-1].head)} is never closed.", open_blocks[-1].line)


def _states(node: _Block) -> list[str]:
    """Hugin leaves labels empty at times. Such a state is called by its value, or else by its position."""
    labels, values, subtype = node.items("states"), node.items("state_values"), node.items("subtype")
    if subtype == ["boolean"]:
        values = ["false", "true"]
    elif subtype == ["interval"]:
        values = [f"{low} - {high}" for low, high in itertools.pairwise(values)]
    if values and not any(labels):
        return values
    if len(values) != len(labels):
        values = [str(position) for position in range(len(labels))]
    return [label or value for label, value in zip(labels, values, strict=True)]


def _table(potential: _Block, name: str, shape: list[int]) -> Floats:
    if "data" not in potential.attributes:
        if "model_data" not in potential.attributes:
            raise Fault(f"The potential of {name!r} has no data. Fill in its table in Hugin.", potential.line)
        if potential.items("model_data"):
            raise Fault(f"The table of {name!r} is a formula. Have Hugin generate its numbers.", potential.line)
        notice(f"The potential of {name!r} has an empty formula and no data, so its table is uniform.")
        return np.full(shape, 1 / shape[-1])
    words = re.sub(r"[(),]", " ", potential.attributes["data"]).split()
    table = numbers(words, math.prod(shape), f"The table of {name!r}", potential.line).reshape(shape)
    table[(table < 0) & (table > -_NEARLY_ZERO)] = 0
    with np.errstate(all="ignore"):  # other rows that miss 1 are refused by name when the network is built
        sums = table.sum(axis=-1, keepdims=True)
        are_counts = ((table == 0) | (table >= 1)).all(axis=-1, keepdims=True) & (sums > 1 + ROUNDING)
        are_percentages = abs(sums / 100 - 1) <= ROUNDING
        return table / np.where(are_counts | are_percentages, sums, 1)


def write(model: object) -> str:
    network = discrete_network(model, "Hugin NET")
    spelled(
        network.variables,
        rf"(?!(?:{_KEYWORDS})\Z)[A-Za-z_][A-Za-z0-9_]*",
        "Hugin names a node with ASCII letters, digits and underscores, with no digit first, and not with a keyword",
    )
    lines = ["net", "{", "}"]
    for name, states in network.variables.items():
        labels = spelled(states, r'[^"\\\0\r\n]+', "a state in Hugin has no quote, backslash or line break")
        listed = " ".join(f'"{label}"' for label in labels)
        lines += [f"node {name}", "{", f"  states = ({listed});", "}"]
    for name, parents in network.parents.items():
        given = " | " + " ".join(map(str, parents)) if parents else ""
        lines += [f"potential ({name}{given})", "{", f"  data = {_nested(network.tables[name])};", "}"]
    return "\n".join(lines) + "\n"


def _nested(table: Floats) -> str:
    groups = [f"({row})" for row in written_rows(table)]
    for size in reversed(table.shape[:-1]):
        groups = ["(" + "\n    ".join(groups[i : i + size]) + ")" for i in range(0, len(groups), size)]
    return groups[0]
