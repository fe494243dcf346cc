"""The plan's buckets, filled with pgmpy's factors: what `elimination`, `propagation` and the shown steps share."""

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.errors import ImpossibleEvidence, TooLarge
from bridge.core.limits import in_bytes, in_seconds, memory_allowed
from bridge.core.progress import progress
from bridge.engines.builtin.kernels.buckets import Tree
from bridge.engines.builtin.kernels.factors import Factors
from bridge.engines.pgmpy.log_factors import DiscreteFactor, log_factor, log_factors, product, summed_onto

# Lower than for `exact`: these methods are a check, and `compare` runs them by default.
TIME_LIMIT = 60.0

# A rough cost model. pgmpy holds whole clique tables, and several copies while it works on one.
SECONDS_PER_BUCKET = 2e-4
SECONDS_PER_ENTRY = 1e-8
COPIES = 6


def clique_entries(tree: Tree) -> Floats:
    return tree.messages * tree.sizes[tree.order]


def bucket_seconds(tree: Tree, widening: float = 1.0) -> Floats:
    """For each bucket: the time to multiply its inputs and sum once, were its table `widening` times as large."""
    operations = np.diff(tree.input_starts) + 3
    seconds = operations * (SECONDS_PER_BUCKET / 5 + widening * clique_entries(tree) * SECONDS_PER_ENTRY)
    return seconds * (tree.sizes[tree.order] > 1)


def refuse_costly(
    method: str, tree: Tree, seconds: float, widening: float, memory_limit: float | None, time_limit: float | None
) -> None:
    memory = 8 * (2 * tree.messages.sum() + COPIES * widening * clique_entries(tree).max())
    allowed, patience = memory_allowed(memory_limit, memory), TIME_LIMIT if time_limit is None else time_limit
    if memory > allowed or seconds > patience:
        raise TooLarge(
            f"In pgmpy, {method} needs {in_bytes(memory)} and about {in_seconds(seconds)}; the limits are "
            f'{in_bytes(allowed)} and {in_seconds(patience)}. Try method="exact" or fewer targets, or raise '
            "memory_limit or time_limit."
        )


class Buckets:
    """Runs the pass towards the roots. `messages[b]` is what bucket b sends, and `log_z` follows from the roots'."""

    def __init__(self, factors: Factors, tree: Tree) -> None:
        self.tree, self.factors = tree, log_factors(factors)
        self.messages: list[DiscreteFactor] = []
        self.log_z = factors.log_constant
        with progress("pgmpy", len(tree.order)) as advance:
            for b, parent in enumerate(tree.parents.tolist()):
                self.messages.append(summed_onto(product(self.inputs(b).values()), self.scope(b)))
                self.log_z += float(self.messages[b].values) if parent < 0 else 0.0
                advance(1)
        if self.log_z == -np.inf:
            raise ImpossibleEvidence

    def scope(self, b: int) -> list[int]:
        """Of the bucket's message."""
        return self.tree.cliques[self.tree.clique_starts[b] + 1 : self.tree.clique_starts[b + 1]].tolist()

    def inputs(self, b: int) -> dict[int, DiscreteFactor]:
        """By their numbers in the tree. A variable in no factor gets a table of ones."""
        tree, v = self.tree, int(self.tree.order[b])
        tables = tree.inputs[tree.input_starts[b] : tree.input_starts[b + 1]].tolist()
        found = {table: self.messages[table] if table >= 0 else self.factors[~table] for table in tables}
        return found or {-1: log_factor([v], np.zeros(tree.sizes[v]))}
