"""A few joint states of all discrete elements, at which one array of log terms gives all of its tables.

The elements are coloured so that no term reads two of one colour. All elements of a colour then step through their
states together, so a mixture of K components takes K evaluations, and a chain K x K, however long they are. Terms that
do not fit one colouring get another.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Ints, starts_of

Scope = tuple[int, ...]


class Colouring(NamedTuple):
    """The number of states that each colour steps through, and the colours of some elements."""

    sizes: tuple[int, ...]
    colour_of: dict[int, int]

    def add(self, scope: Scope, sizes: Sequence[int]) -> tuple[int, ...] | None:
        """Give the scope's elements different colours, with enough states each, and return those. None if it fails."""
        colours = [self.colour_of.get(v, -1) for v in scope]
        spare = [colour for colour in range(len(self.sizes)) if colour not in colours]
        if len(self.sizes) - len(spare) + colours.count(-1) < len(scope):
            return None
        for place, v in enumerate(scope):
            if colours[place] < 0:
                roomy = [colour for colour in spare if self.sizes[colour] >= sizes[v]]
                if not roomy:
                    return None
                colours[place] = min(roomy, key=self.sizes.__getitem__)
                spare.remove(colours[place])
        self.colour_of.update(zip(scope, colours, strict=True))
        return tuple(colours)


class Sweep:
    """`count` joint states, among which each of the distinct `scopes` takes all of its own.

    `rows[s]` says which of them gives each entry of the table of scope s, in C order.
    """

    def __init__(self, scopes: Sequence[Scope], sizes: Ints) -> None:
        counts = sizes.tolist()
        self.sizes, self.colourings = sizes, list[Colouring]()
        shapes = [tuple(counts[v] for v in scope) for scope in scopes]
        places: dict[int, tuple[int, tuple[int, ...], tuple[int, ...]]] = {}
        for s in sorted(range(len(scopes)), key=lambda s: -math.prod(shapes[s])):
            c = 0
            while s not in places:
                if c == len(self.colourings):
                    self.colourings.append(Colouring(shapes[s], {}))
                if (colours := self.colourings[c].add(scopes[s], counts)) is not None:
                    places[s] = c, colours, shapes[s]
                c += 1
        self.starts = starts_of([math.prod(colouring.sizes) for colouring in self.colourings])
        self.count = int(self.starts[-1])
        patterns = {place: self._rows(*place) for place in set(places.values())}
        self.rows = [patterns[places[s]] for s in range(len(scopes))]

    def positions(self, rows: Ints, elements: Ints) -> Ints:
        """[row, element]: the position of the state of each of these elements, in these joint states."""
        positions, among = np.zeros((len(rows), len(elements)), np.int64), np.searchsorted(self.starts, rows, "right")
        for c in np.unique(among - 1).tolist():
            (sizes, colour_of), own = self.colourings[c], among == c + 1
            digits = np.array(np.unravel_index(rows[own] - self.starts[c], (*sizes, 1)))
            positions[own] = digits[[colour_of.get(v, -1) for v in elements.tolist()]].T
        return np.minimum(positions, self.sizes[elements] - 1)

    def _rows(self, c: int, colours: tuple[int, ...], shape: tuple[int, ...]) -> Ints:
        rows = self.starts[c : c + 1]
        for colour, size in zip(colours, shape, strict=True):
            rows = np.add.outer(rows, math.prod(self.colourings[c].sizes[colour + 1 :]) * np.arange(size)).ravel()
        return rows
