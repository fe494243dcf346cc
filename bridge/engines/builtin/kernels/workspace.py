"""Where the junction tree keeps its tables, and how much memory that takes."""

from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints, starts_of
from bridge.core.jit import compiled
from bridge.engines.builtin.kernels.buckets import Tree
from bridge.engines.builtin.kernels.contraction import BLOCK, Operands, operands_for
from bridge.engines.builtin.kernels.entrywise import shift_logs
from bridge.engines.builtin.kernels.factors import Factors


class Layout(NamedTuple):
    """The buckets are cut into segments. A message that stays inside its segment shares its place with those of
    the other segments, and is computed again on the way back; the rest are `kept`."""

    segment_starts: Ints
    kept: Bools
    places: Floats
    entries: float  # of all messages that are held at once


def layout_of(tree: Tree, segments: int = 1) -> Layout:
    """Segments that hold about equally many entries."""
    ends = np.cumsum(tree.messages)
    starts = ends - tree.messages
    if segments == 1:
        return Layout(np.array([0, len(ends)]), tree.parents < 0, starts, ends[-1])
    segment = np.unique(np.floor(starts / ends[-1] * segments), return_inverse=True)[1]
    segment_starts = starts_of(np.bincount(segment))
    kept = (tree.parents < 0) | (segment[tree.parents] != segment)
    held, passing = tree.messages * kept, tree.messages * ~kept
    within = np.cumsum(passing) - passing
    places = np.where(kept, np.cumsum(held) - held, held.sum() + within - within[segment_starts[segment]])
    return Layout(segment_starts, kept, places, (places + tree.messages).max())


class Workspace(NamedTuple):
    """`store` holds the factors' logs, their weights, their beliefs, the flat marginals, the spare room in which a
    bucket gathers its children's beliefs, and the messages. The first five fields say where those parts start."""

    weights: int
    beliefs: int
    marginals: int
    spare: int
    places: Ints
    store: Floats
    spans: Floats  # log(largest / smallest positive entry) of message i, or of factor ~i
    shifts: Floats  # the log of what each message was divided by
    bucket_in_logs: Bools
    message_in_logs: Bools
    sizes: Ints  # 1 for the variables that the present row holds fixed
    axis_of: Ints
    operands: Operands


@compiled(work=lambda tree: len(tree.inputs), only_indexes=True, allocates=False)
def _peaks(tree: Tree) -> tuple[int, int, float, int, float]:
    """The most axes, operands, run offsets, block entries and spare entries that any bucket needs."""
    axes, tables, offsets, block, spare = 0, 0, 0.0, BLOCK, 0.0
    for b, v in enumerate(tree.order):
        inputs = tree.inputs[tree.input_starts[b] : tree.input_starts[b + 1]]
        gathered = 0.0
        for table in inputs:
            gathered += tree.messages[table] if table >= 0 else 0.0
        axes, tables = max(axes, tree.clique_starts[b + 1] - tree.clique_starts[b]), max(tables, 2 * len(inputs) + 2)
        block, spare = max(block, tree.sizes[v]), max(spare, gathered, tree.messages[b])
    for b, v in enumerate(tree.order):
        operands = 2 * (tree.input_starts[b + 1] - tree.input_starts[b]) + 2
        offsets = max(offsets, operands * min(block, tree.messages[b] * tree.sizes[v]))
    return axes, tables, offsets, block, spare


def bytes_needed(factors: Factors, tree: Tree, layout: Layout) -> int:
    """Of one workspace, with the marginals and beliefs that are read out of it."""
    axes, tables, offsets, _, spare = _peaks(tree)
    model = 4 * len(factors.log_tables) + 2 * factors.state_starts[-1] + 6 * len(tree.inputs)
    return 8 * int(model + layout.entries + spare + offsets + tables * (axes + 4))


def workspace_for(factors: Factors, tree: Tree, layout: Layout) -> tuple[Workspace, float]:
    """Each factor is scaled to a largest entry of 1. Also returns the log of all that was taken out."""
    axes, tables, offsets, block, spare = _peaks(tree)
    count, entries = len(tree.order), len(factors.log_tables)
    messages = 3 * entries + factors.state_starts[-1] + int(spare)
    store, spans = np.empty(messages + int(layout.entries)), np.empty(len(tree.inputs))
    log_scale = _scale(factors, store, spans)
    with np.errstate(under="ignore"):
        np.exp(store[:entries], out=store[entries : 2 * entries])
    space = Workspace(
        weights=entries,
        beliefs=2 * entries,
        marginals=3 * entries,
        spare=messages - int(spare),
        places=messages + layout.places.astype(np.int64),
        store=store,
        spans=spans,
        shifts=np.empty(count),
        bucket_in_logs=np.empty(count, np.bool_),
        message_in_logs=np.empty(count, np.bool_),
        sizes=np.empty(count, np.int64),
        axis_of=np.empty(count, np.int64),
        operands=operands_for(axes, tables, int(offsets), block),
    )
    return space, log_scale


@compiled(
    work=lambda factors, store, spans: 3 * len(factors.table_starts) + len(factors.log_tables) / 200,
    only_indexes=True,
    allocates=False,
)
def _scale(factors: Factors, store: Floats, spans: Floats) -> float:
    log_scale = factors.log_constant
    for f in range(len(factors.table_starts) - 1):
        start, end = factors.table_starts[f], factors.table_starts[f + 1]
        top, spans[~f] = shift_logs(factors.log_tables[start:end], store[start:end])
        log_scale += top
    return log_scale
