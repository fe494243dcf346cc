"""The trapezoid rule on a lattice that grows outwards from a mode, for a density that is costly to evaluate.

On one smooth peak it needs a few thousand points where the boxes need a million, since its error falls geometrically
as the spacing shrinks. It has no guard against sharp edges, but they show as estimates that do not settle.
"""

from collections.abc import Iterator

import numpy as np

from bridge.core.arrays import Floats
from bridge.engines.builtin.quadrature.surface import Surface

#: Each lattice's spacing in t, and how far a node's share of a variance may lie below the top, in logs.
LEVELS = ((0.5, 11.0), (0.35, 14.0), (0.25, 17.0), (0.16, 20.0), (0.08, 23.0))

#: About as many points as NUTS visits in a run, which is what an answer without quadrature would cost.
MOST_NODES = 40_000

#: No node lies further out in t. A density that has weight there needs the boxes.
REACH = 12.0


def lattices(surface: Surface) -> Iterator[tuple[Floats, Floats]]:
    """Ever finer and wider lattices, as their points [node, variable] and log weights, while they are affordable."""
    size, spent = len(surface.axes), 0
    steps = np.vstack([np.eye(size, dtype=np.int64), -np.eye(size, dtype=np.int64)])
    for spacing, depth in LEVELS:
        rim, seen, points, logs, top = np.zeros((1, size), np.int64), {(0,) * size}, [], [], -np.inf
        while len(rim):
            t, spent = spacing * rim.astype(np.float64), spent + len(rim)
            if spent > MOST_NODES or np.abs(t).max() > REACH:
                return
            x, heights = surface.at(t)
            if not (heights > -np.inf).all():  # an edge, or NaN
                return
            points.append(x)
            logs.append(heights)
            top = max(top, heights.max())
            growing = rim[heights + np.log1p((np.sinh(t) ** 2).sum(axis=1)) > top - depth]
            new = sorted(set(map(tuple, (growing[:, None] + steps).reshape(-1, size).tolist())) - seen)
            seen.update(new)
            rim = np.array(new, np.int64).reshape(-1, size)
        yield np.concatenate(points), np.concatenate(logs) + size * np.log(spacing)
