"""The log density of a mixed model with its discrete variables summed out. Importing this loads PyMC.

The terms are evaluated along their sweeps, which gives every table as a differentiable function of the continuous
variables. An engine sums the tables, and the gradient of that log Z in the log tables is their marginals.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from bridge.core.arrays import Floats, Ints, starts_of
from bridge.core.errors import NotApplicable, TooLarge
from bridge.core.quiet import using_pytensor
from bridge.densities.dependence import reads_any
from bridge.densities.frames import frame_of, own_priors
from bridge.densities.joint import Joint, Term
from bridge.densities.sweeps import Scope, Sweep
from bridge.densities.tables import require_faithful, tables_of

with using_pytensor():
    import pymc as pm
    import pytensor.tensor as pt
    from pytensor.graph import Apply, Op
    from pytensor.graph.replace import _vectorize_node
    from pytensor.tensor import TensorVariable

    from bridge.densities.indexing import vectorized
    from bridge.densities.numpy_graphs import guarded, on_points

#: The most numbers that the terms may take along their sweeps, at one point.
MOST_VALUES = 2**24

INSTEAD = 'Try method="single-site".'

#: From log tables [point, entry] to log Z [point] and P(entry) [point, entry].
Sum = Callable[[Floats], tuple[Floats, Floats]]


class MovingTables:
    """Log tables as functions of the continuous variables, flat and in the order of `scopes`.

    The first scopes are the single elements, and the last is empty. The tables are `matrix @ values`, where the
    `values` are those of all terms along their sweeps.
    """

    def __init__(self, joint: Joint) -> None:
        for name in joint.unbounded[:1]:
            raise NotApplicable(
                f"{name!r} has no upper limit that is known, so it cannot be summed out. "
                f"pymc.Truncated can give it one. {INSTEAD}"
            )
        self.joint, kept = joint, set(own_priors(joint))
        self.sources = [name for name in joint.log_densities if name not in kept]
        terms = [term for term in joint.terms if term.source not in kept and len(term.sets)]
        try:
            sweeps = [joint.sweep(term.source, term.sets) for term in terms]
        except TooLarge as error:
            raise TooLarge(f"{error} That is too much to sum out. {INSTEAD}") from None
        self.counts = [sweep.count * len(term.sets) for term, (sweep, _, _) in zip(terms, sweeps, strict=True)]
        if sum(self.counts) > MOST_VALUES:
            raise TooLarge(
                f"Summing out the discrete variables takes {sum(self.counts):,} numbers at each step, most of them "
                f"for {terms[int(np.argmax(self.counts))].source!r}; the limit is {MOST_VALUES:,}. {INSTEAD}"
            )
        linking = sorted({scope for _, scopes, _ in sweeps for scope in scopes if len(scope) > 1})
        self.sizes: Ints = joint.sizes.astype(np.int64)
        self.scopes: list[Scope] = [*((v,) for v in range(len(self.sizes))), *linking, ()]
        sizes = self.sizes.tolist()
        starts = starts_of([math.prod(sizes[v] for v in scope) for scope in self.scopes])
        self._firsts, self._entries = dict(zip(self.scopes, starts.tolist(), strict=False)), int(starts[-1])
        self.matrix = sparse.hstack([self._placing(*each) for each in sweeps], format="csr")
        with using_pytensor():
            try:
                parts = [self._along(term, *sweep[:2]) for term, sweep in zip(terms, sweeps, strict=True)]
                self.values = pt.concatenate(guarded(parts))
                self._evaluate = on_points([joint.symbols[block.name] for block in joint.continuous], [self.values])
                self.at(joint.origin[None, : joint.offset])
            except (NotImplementedError, ValueError, IndexError) as error:
                raise NotApplicable(
                    f"PyTensor cannot evaluate the model at many states at once ({str(error).splitlines()[0]}). In "
                    f"place of a slice or a mask that moves with a discrete variable, use pymc.math.switch. {INSTEAD}"
                ) from error
            for term in (term for term in terms if term.check == "inner"):
                tables_of(joint, term)
            require_faithful(joint, self.sources, self._log_weight)

    def at(self, x: Floats) -> Floats:
        """[point, continuous element] to [point, entry]."""
        return _tables(self.matrix, self._evaluate(x)[0])

    def summed_model(self, total: Sum, work: float) -> pm.Model:
        """The frame, with the log of the sum as its potential. `work` is roughly the operations of one `total`."""
        with using_pytensor():
            return frame_of(self.joint, LogSum(self.matrix, total, work + 5.0 * sum(self.counts))(self.values)[0])

    def _placing(self, sweep: Sweep, scopes: list[Scope], scope_of: Ints) -> sparse.csr_array:
        """[entry, value] for one term: each of its elements adds to the table of its scope."""
        scope_of = scope_of[:1] if len(scopes) == 1 else scope_of
        lengths = np.array([len(rows) for rows in sweep.rows])
        firsts, own = np.array([self._firsts[scope] for scope in scopes]), lengths[scope_of]
        places = np.repeat(np.arange(len(scope_of)), own)
        within = np.arange(len(places)) - starts_of(own)[places]
        rows = np.concatenate(sweep.rows)[starts_of(lengths)[scope_of[places]] + within]
        where = firsts[scope_of[places]] + within, rows * len(scope_of) + places
        return sparse.csr_array((np.ones(len(places)), where), shape=(self._entries, sweep.count * len(scope_of)))

    def _along(self, term: Term, sweep: Sweep, scopes: list[Scope]) -> TensorVariable:
        """A term's values at each joint state of its sweep, flat. If it has one scope, its elements are added up."""
        joint, swept = self.joint, {}
        for (name, shape, _), symbol in zip(joint.discrete, joint.traced, strict=True):
            if reads_any(term.expression, [symbol]):
                elements = np.r_[joint.spans[name]]
                values = joint.low[elements] + sweep.positions(np.arange(sweep.count), elements)
                swept[symbol] = pt.constant(values.reshape(sweep.count, *shape))
        expression, size = (term.expression.sum(), 1) if len(scopes) == 1 else (term.expression, len(term.sets))
        values = vectorized(expression.astype("float64"), swept)
        if values.ndim == expression.ndim:  # it reads no more than the shape of a discrete variable
            return pt.broadcast_to(values.reshape((size,)), (sweep.count, size)).reshape((sweep.count * size,))
        return values.reshape((sweep.count * size,))

    def _log_weight(self, x: Floats, positions: Ints) -> float:
        sizes, states, entries = self.sizes.tolist(), positions.tolist(), []
        for scope, first in self._firsts.items():
            entry = 0
            for v in scope:
                entry = entry * sizes[v] + states[v]
            entries.append(first + entry)
        return float(self.at(x[None])[0, entries].sum())


def _tables(matrix: sparse.csr_array, values: Floats) -> Floats:
    """[point, value] to [point, entry]. Where a formula is undefined, the weight is zero."""
    logs = np.ascontiguousarray((matrix @ values.T).T)
    return logs if logs.max(initial=0) < np.inf else np.where(logs < np.inf, logs, -np.inf)


class LogSum(Op):
    """From values [..., value] to log Z and its gradient. Only the first output can be differentiated."""

    def __init__(self, matrix: sparse.csr_array, total: Sum, work: float) -> None:
        self.matrix, self.transposed, self.total, self.work = matrix, matrix.T.tocsr(), total, work

    def make_node(self, values: TensorVariable) -> Apply:
        return Apply(self, [values], [pt.tensor(dtype="float64", shape=values.type.shape[:-1]), values.type()])

    def perform(self, node: Apply, inputs: list[Floats], outputs: list[list[Floats]]) -> None:
        (values,) = inputs
        log_z, shares = self.total(_tables(self.matrix, values.reshape(-1, values.shape[-1])))
        outputs[0][0] = log_z.reshape(values.shape[:-1])
        outputs[1][0] = np.ascontiguousarray((self.transposed @ shares.T).T).reshape(values.shape)

    def infer_shape(self, *arguments: list[tuple[TensorVariable, ...]]) -> list[tuple[TensorVariable, ...]]:
        (shape,) = arguments[-1]  # what comes before the shapes differs among versions of PyTensor
        return [shape[:-1], shape]

    def pullback(
        self, inputs: list[TensorVariable], outputs: list[TensorVariable], gradients: list[TensorVariable]
    ) -> list[TensorVariable]:
        return [gradients[0][..., None] * outputs[1]]

    L_op = pullback  # its name before PyTensor 3


@_vectorize_node.register(LogSum)
def _on_many_points(op: LogSum, node: Apply, values: TensorVariable) -> Apply:
    return op.make_node(values)
