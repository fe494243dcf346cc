"""The log density of a PyMC model with discrete variables, as terms that each read a few of their elements.

Importing this loads PyMC.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Floats, Ints, concatenated, starts_of
from bridge.core.errors import ModelError, TooLarge
from bridge.core.names import listing
from bridge.core.quiet import using_pytensor
from bridge.densities.blocks import Block, block_of, smallest
from bridge.densities.dependence import NONE, WIDEST, Reading, conjuncts, dependence, reads_any, summands, tidied
from bridge.densities.sweeps import Scope, Sweep

with using_pytensor():
    import pymc as pm
    import pytensor.tensor as pt
    from pymc.distributions.truncated import TruncatedRV
    from pymc.initial_point import make_initial_point_fn
    from pymc.logprob.basic import transformed_conditional_logp
    from pymc.logprob.utils import CheckParameterValue, local_remove_check_parameter, replace_rvs_by_values
    from pymc.pytensorf import find_rng_nodes
    from pytensor.graph.replace import clone_replace
    from pytensor.graph.traversal import ancestors
    from pytensor.tensor import TensorVariable

    from bridge.densities.numpy_graphs import on_points, rewritten, unchecked

#: For each finite distribution, its lowest and highest value as functions of its parameters.
SUPPORTS: dict[type, Callable[..., tuple[TensorVariable | float, TensorVariable | float]]] = {
    pm.Bernoulli: lambda p: (0, 1),
    pm.Categorical: lambda p: (0, p.shape[-1] - 1),
    pm.Binomial: lambda n, p: (0, n),
    pm.BetaBinomial: lambda n, alpha, beta: (0, n),
    pm.DiscreteUniform: lambda lower, upper: (lower, upper),
    pm.HyperGeometric: lambda good, bad, n: (0, pt.minimum(good, n)),
    pm.DiracDelta: lambda c: (c, c),
}

#: The most entries in one table, and the most numbers in one evaluation of a term.
MOST_ENTRIES, BATCH = 2**20, 2**22


class Term(NamedTuple):
    """An array of log weights that the variable or potential `source` adds. Its element i reads `sets[i]`.

    A `check` is -inf where a parameter is out of range, and 0 elsewhere. Only an "outer" one is known to rule a state
    out: an "inner" one may lie in a branch that is not taken.
    """

    source: str
    expression: TensorVariable
    sets: Ints
    check: str | None = None


def is_discrete(rv: TensorVariable) -> bool:
    return np.dtype(rv.dtype).kind in "biu"


class Joint:
    """A point holds the elements of the `continuous` variables, on the user's scale, and then the `discrete` ones'.

    Discrete element v is called `elements[v]`, and its values lie from `low[v]` to `high[v]`. Those are infinite
    where the distribution is not known to be finite.
    """

    def __init__(self, model: pm.Model) -> None:
        self.model, self.start = model, make_initial_point_fn(model=model, return_transformed=False)(0)
        blocks = {rv: block_of(model, rv.name, self.start[rv.name].shape) for rv in model.free_RVs}
        self.continuous = [block for rv, block in blocks.items() if not is_discrete(rv)]
        self.discrete = [block for rv, block in blocks.items() if is_discrete(rv)]
        self.symbols = {b.name: pt.tensor(dtype="float64", shape=b.shape) for b in self.continuous + self.discrete}
        self.example = {symbol: self.start[name].astype(np.float64) for name, symbol in self.symbols.items()}
        self.traced = [self.symbols[block.name] for block in self.discrete]
        self.elements = [element for block in self.discrete for element in block.elements]
        firsts = starts_of([len(block.elements) for block in self.discrete]).tolist()
        self.spans = {block.name: slice(*firsts[k : k + 2]) for k, block in enumerate(self.discrete)}
        self.origin = concatenated(list(self.example.values()))
        self.offset = len(self.origin) - len(self.elements)
        self._values = model.rvs_to_values | {rv: rv.type() for rv in model.free_RVs}
        self.low, self.high = np.full(len(self.elements), -np.inf), np.full(len(self.elements), np.inf)
        self._find_supports()

    def __reduce__(self) -> tuple[object, ...]:
        return Joint, (self.model,)

    @property
    def sizes(self) -> Floats:
        return self.high - self.low + 1

    @property
    def unbounded(self) -> list[str]:
        """The discrete variables whose values have no known end."""
        return [name for name, span in self.spans.items() if not np.isfinite(self.sizes[span]).all()]

    def in_symbols(self, expressions: Sequence[TensorVariable]) -> list[TensorVariable]:
        """The same with our symbols for the free random variables, and the data for the observed ones."""
        return self._typed(replace_rvs_by_values(expressions, rvs_to_values=self._values))

    @cached_property
    def log_densities(self) -> dict[str, TensorVariable]:
        """PyMC's own for each variable and potential, with its checks of parameters."""
        model = self.model
        of_variables = transformed_conditional_logp(model.basic_RVs, rvs_to_values=self._values, rvs_to_transforms={})
        logs = [each.astype("float64") for each in self._typed(of_variables) + self.in_symbols(model.potentials)]
        return {source.name: each for source, each in zip(model.basic_RVs + model.potentials, logs, strict=True)}

    @cached_property
    def terms(self) -> list[Term]:
        """They add up to the log density. A discrete variable's own is one term, whose elements read themselves."""
        parts = [(name, *part) for name, logs in self.log_densities.items() for part in self._parts(name, logs)]
        readings = dependence([expression for _, expression, _ in parts], self.example, self.traced)
        terms = []
        for (name, _, check), (expression, _, sets) in zip(parts, readings, strict=True):
            if name in self.spans and not check and len(sets) == len(self.low[self.spans[name]]):
                sets = tidied(np.column_stack([sets, np.r_[self.spans[name]]]))
            terms.append(Term(name, expression, sets, check))
        return terms

    @cached_property
    def deterministics(self) -> dict[str, TensorVariable]:
        """Those that hold no randomness of their own."""
        pairs = zip(self.model.deterministics, self.in_symbols(self.model.deterministics), strict=True)
        return {each.name: plain for each, plain in pairs if not find_rng_nodes([plain])}

    @cached_property
    def computed(self) -> list[Block]:
        """The small Deterministics that read a discrete variable."""
        names = [name for name, each in self.deterministics.items() if reads_any(each, self.traced)]
        arrays = self.on_points([self.deterministics[name] for name in names])(self.origin[None]) if names else []
        return [block_of(self.model, names[k], arrays[k].shape[1:]) for k in smallest([each.size for each in arrays])]

    @cached_property
    def compute(self) -> Callable[[Floats], list[Floats]]:
        """From points to each of the `computed` Deterministics."""
        return self.on_points([self.deterministics[block.name] for block in self.computed])

    def log_density(self, points: Floats) -> Floats:
        """The model's own at each point, on the user's scale."""
        logs = self._log_density(points)[0]
        return np.where(logs < np.inf, logs, -np.inf)

    def objection(self, point: Floats) -> tuple[str, list[int]] | None:
        """The source of a term that has no weight at the point, and the discrete elements that this term reads."""
        with using_pytensor():
            values = self.on_points([term.expression for term in self.terms])(point[None])
        for term, logs in zip(self.terms, values, strict=True):
            for place in np.flatnonzero(~np.isfinite(logs))[:1]:
                return term.source, [v for v in term.sets[place].tolist() if v != NONE]
        return None

    @cached_property
    def _log_density(self) -> Callable[[Floats], list[Floats]]:
        with using_pytensor():
            return self.on_points([unchecked(pt.sum([logs.sum() for logs in self.log_densities.values()]))])

    def on_points(self, expressions: Sequence[TensorVariable]) -> Callable[[Floats], list[Floats]]:
        return on_points(list(self.symbols.values()), [each.astype("float64") for each in expressions])

    def sweep(self, name: str, sets: Ints) -> tuple[Sweep, list[Scope], Ints]:
        """The sweep over the distinct scopes among some sets, those scopes in order of use, and the one of each set."""
        numbers: dict[Scope, int] = {}
        scopes = (tuple(v for v in members if v != NONE) for members in sets.tolist())
        scope_of = np.array([numbers.setdefault(scope, len(numbers)) for scope in scopes], np.int64)
        sizes = self.sizes.tolist()
        for scope in numbers:
            if len(scope) == WIDEST or math.prod(sizes[v] for v in scope) > MOST_ENTRIES:
                names = listing([self.elements[v] for v in scope[:4]]) + " and others" * (len(scope) > 4)
                reads = f", since it reads {names} together" if len(scope) > 1 else ""
                raise TooLarge(f"{name!r} needs a table of over {MOST_ENTRIES:,} entries{reads}.")
        return Sweep(list(numbers), np.nan_to_num(self.sizes, posinf=1).astype(np.int64)), list(numbers), scope_of

    def swept(self, expression: TensorVariable, sweep: Sweep, size: int) -> Iterator[Floats]:
        """[joint state, element] of an expression of this size along a sweep, in batches, at the starting point."""
        evaluate, step = self.on_points([expression]), max(BATCH // (len(self.origin) + size), 1)
        moving = np.flatnonzero(np.isfinite(self.sizes))
        for first in range(0, sweep.count, step):
            rows = np.arange(first, min(first + step, sweep.count))
            points = np.tile(self.origin, (len(rows), 1))
            points[:, self.offset + moving] = self.low[moving] + sweep.positions(rows, moving)
            yield evaluate(points)[0].reshape(len(rows), size)

    def _typed(self, expressions: Sequence[TensorVariable]) -> list[TensorVariable]:
        typed = {self._values[rv]: self.symbols[rv.name].astype(rv.dtype) for rv in self.model.free_RVs}
        return list(clone_replace(list(expressions), typed)) if expressions else []

    def _parts(self, name: str, logs: TensorVariable) -> Iterator[tuple[TensorVariable, str | None]]:
        """PyMC's check of a parameter reads all elements at once, so it is taken out, and made into terms."""
        if name not in self.spans and not reads_any(logs, self.traced):
            yield unchecked(logs), None
            return
        plain = _without_checks(logs)
        for part in [plain] if name in self.spans else summands(plain, self.traced):
            yield part, None
        outermost = logs
        while outermost.owner and isinstance(outermost.owner.op, pt.basic.Alloc):  # which only broadcasts
            outermost = outermost.owner.inputs[0]
        for checked in (
            each for each in ancestors([logs]) if each.owner and type(each.owner.op) is CheckParameterValue
        ):
            for condition in (part for each in checked.owner.inputs[1:] for part in conjuncts(each)):
                if reads_any(condition, self.example):
                    ruled_out = pt.switch(_without_checks(condition), np.float64(0), -np.inf)
                    yield ruled_out, "outer" if checked is outermost else "inner"

    def _find_supports(self) -> None:
        """The limits of a variable may depend on earlier ones, which gives it the widest range that they allow."""
        limits: dict[tuple[str, int], TensorVariable] = {}
        for block in self.discrete:
            op, node = self.model[block.name].owner.op, self.model[block.name].owner
            kind = next((kind for kind in SUPPORTS if isinstance(op, kind)), None)
            if kind or isinstance(op, TruncatedRV):
                ends = SUPPORTS[kind](*op.dist_params(node)) if kind else node.inputs[-2:]
                limits |= {(block.name, side): pt.broadcast_to(end, block.shape) for side, end in enumerate(ends)}
            elif op.ndim_supp:
                raise ModelError(
                    f"{block.name!r} is discrete, and its elements are drawn together, so neither tables nor PyMC's "
                    "steps can take it. Write it as single variables, or observe it.",
                    variable=block.name,
                )
        expressions = [_without_checks(each) for each in self.in_symbols(list(limits.values()))]
        readings = dependence(expressions, self.example, list(self.example)) if limits else []
        for (name, side), reading in zip(limits, readings, strict=True):
            if (ends := self._extremes(name, reading)) is not None:
                (self.low, self.high)[side][self.spans[name]] = (np.ceil, np.floor)[side](ends[side])

    def _extremes(self, name: str, limit: Reading) -> tuple[Floats, Floats] | None:
        """The least and the most of each element of a limit. None if it reads a number without bounds."""
        read = limit.sets[limit.sets != NONE] - self.offset
        if not len(read):
            return limit.values, limit.values
        if read.min() < 0 or not np.isfinite(self.sizes[read]).all():
            return None
        try:
            sweep, _, _ = self.sweep(name, np.where(limit.sets == NONE, NONE, limit.sets - self.offset))
        except TooLarge:
            return None
        ends = [(part.min(axis=0), part.max(axis=0)) for part in self.swept(limit.expression, sweep, len(limit.sets))]
        return np.min(ends, axis=(0, 1)), np.max(ends, axis=(0, 1))


def _without_checks(expression: TensorVariable) -> TensorVariable:
    return rewritten(expression, local_remove_check_parameter)
