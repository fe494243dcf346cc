"""Which of many points lie in each of many boxes."""

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.core.jit import compiled


@compiled
def highest_within(corners: Floats, floors: Floats, spans: Ints, points: Floats, heights: Floats) -> Ints:
    """For each box `corners[box, low or high, axis]`: the highest point in or on it above its floor, or else -1.

    Only `points[spans[0, box]:spans[1, box]]` are looked at.
    """
    found = np.full(len(corners), -1)
    for box in range(len(corners)):
        best = floors[box]
        for p in range(spans[0, box], spans[1, box]):
            if heights[p] > best:
                inside = True
                for axis in range(points.shape[1]):
                    inside &= corners[box, 0, axis] <= points[p, axis] <= corners[box, 1, axis]
                if inside:
                    best, found[box] = heights[p], p
    return found
