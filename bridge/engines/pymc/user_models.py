"""Reading a user's PyMC model as a spec."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.core.errors import ModelError, TooLarge
from bridge.core.names import Name, listing
from bridge.core.quiet import using_pytensor
from bridge.densities.blocks import block_of
from bridge.densities.copies import detached
from bridge.engines.pymc.dependence import conjuncts, dependence, summands
from bridge.models.bayesian import BayesianNetwork
from bridge.models.markov import MarkovNetwork
from bridge.models.pymc_model import PyMCModel
from bridge.models.spec import Spec

with using_pytensor():
    import pymc as pm
    import pytensor.tensor as pt
    from pymc.distributions.censored import CensoredRV
    from pymc.distributions.custom import CustomSymbolicDistRV
    from pymc.distributions.truncated import TruncatedRV
    from pymc.logprob.abstract import MeasurableOp
    from pymc.logprob.utils import CheckParameterValue, local_remove_check_parameter
    from pymc.pytensorf import find_rng_nodes
    from pytensor.graph import rewrite_graph
    from pytensor.graph.replace import clone_replace
    from pytensor.graph.rewriting.basic import in2out
    from pytensor.graph.traversal import ancestors, explicit_graph_inputs
    from pytensor.tensor import TensorVariable

    from bridge.densities.numpy_graphs import INTERPRETED, on_points, unchecked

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

#: The most entries in one table, and the most numbers in one call of a log density.
MOST_ENTRIES, BATCH = 2**20, 2**22

#: The network is checked against PyMC's own log density at this many random states.
CHECKS = 20

#: PyTensor's names of the functions that send a whole interval to one value.
FLATTENING = ("clip", "maximum", "minimum", "round", "floor", "ceil")


def from_pymc(model: object) -> Spec:
    """A `pymc.Model` as a spec. The elements of a vector are named as ArviZ names them, such as "theta[0]".

    If all free variables are continuous, PyMC samples the model itself. If all have finitely many values, it becomes
    a BayesianNetwork or, where it has observed variables or potentials, a MarkovNetwork.
    """
    if not isinstance(model, pm.Model):
        raise ModelError(f"A {type(model).__name__} is not a PyMC model. Pass the pymc.Model itself.")
    if not model.free_RVs:
        raise ModelError("The PyMC model has no free variables, so there is nothing to infer.")
    with using_pytensor():
        _require_log_density(model)
        discrete = [rv for rv in model.free_RVs if np.dtype(rv.dtype).kind in "biu"]
        if not discrete:
            return PyMCModel(detached(model))
        if len(discrete) < len(model.free_RVs):
            continuous = next(rv.name for rv in model.free_RVs if rv not in discrete)
            raise ModelError(
                f"{discrete[0].name!r} is discrete and {continuous!r} is continuous. The free variables must be all of "
                f"one kind. Sum {discrete[0].name!r} out, as pymc.Mixture does, or observe it.",
                variable=discrete[0].name,
            )
        return _network(model)


def _require_log_density(model: pm.Model) -> None:
    for variable in model.basic_RVs + model.potentials:
        if not isinstance(variable, TensorVariable):
            raise ModelError(f"{variable.name!r} comes from pymc.dims, which is not supported.", variable=variable.name)
    for rv in model.free_RVs:
        components = [each for each in rv.owner.inputs if each.owner and each not in model.basic_RVs]
        if rv.dtype.startswith("float") and any(_has_atoms(each.owner.op) for each in (rv, *components)):
            raise ModelError(
                f"{rv.name!r} is continuous but puts weight on single values, so it has no density. Only an observed "
                "variable may do that.",
                variable=rv.name,
            )
    if _lacks_log_density(model, None):
        name = next(each.name for each in model.basic_RVs + model.potentials if _lacks_log_density(model, [each]))
        raise ModelError(
            f"{name!r} has no fixed log density, as with a simulator, a minibatch or a distribution without logp.",
            variable=name,
        )


def _has_atoms(op: object) -> bool:
    """Whether a distribution puts weight on single values, also by clipping or rounding inside a CustomDist."""
    if not isinstance(op, CustomSymbolicDistRV):
        return isinstance(op, (pm.DiracDelta, CensoredRV))
    inner = [each for each in ancestors(op.inner_outputs) if each.owner]
    flattened = [each for each in inner if str(getattr(each.owner.op, "scalar_op", "")).lower().startswith(FLATTENING)]
    is_random = (isinstance(each.owner.op, MeasurableOp) for each in ancestors(flattened) if each.owner)
    return any(is_random) or any(_has_atoms(each.owner.op) for each in inner)


def _lacks_log_density(model: pm.Model, variables: Sequence[TensorVariable] | None) -> bool:
    try:
        return bool(find_rng_nodes([model.logp(variables)]))
    except (NotImplementedError, RuntimeError, ValueError):
        return True


class Table(NamedTuple):
    """Values for each joint state of the elements in `scope`."""

    scope: tuple[int, ...]
    values: Floats


def _network(model: pm.Model) -> BayesianNetwork | MarkovNetwork:
    elements = _Elements(model)
    sources, terms = model.basic_RVs + model.potentials, model.logp(sum=False)
    tables = [
        elements.log_tables(term, source.name, source in model.free_RVs)
        for source, term in zip(sources, terms, strict=True)
    ]
    _check(model, elements, tables)
    variables = {name: states.tolist() for name, states in zip(elements.names, elements.states, strict=True)}
    flat = [table for each in tables for table in each]
    if len(flat) == len(variables) and all(v in table.scope for v, table in enumerate(flat)):
        parents, rows = {}, {}
        for v, (name, (scope, values)) in enumerate(zip(elements.names, flat, strict=True)):
            parents[name] = [elements.names[u] for u in scope if u != v]
            rows[name] = np.moveaxis(np.exp(values), scope.index(v), -1)
        if all(np.allclose(each.sum(axis=-1), 1, 0, 1e-6) for each in rows.values()):
            return BayesianNetwork(variables, parents, rows)
    return MarkovNetwork.from_energies(variables, [([elements.names[v] for v in scope], -logs) for scope, logs in flat])


class _Elements:
    """The elements of a model's discrete free variables, with their names and their states."""

    def __init__(self, model: pm.Model) -> None:
        point = model.initial_point(0)
        self.symbols = {value: pt.tensor(dtype="float64", shape=point[value.name].shape) for value in model.value_vars}
        self.example = {symbol: point[value.name].astype(np.float64) for value, symbol in self.symbols.items()}
        self.base = np.concatenate(list(self.example.values()), axis=None)
        self.names: list[Name] = []
        self.states: list[Ints] = []
        self.own: dict[str, range] = {}
        for rv, symbol in zip(model.free_RVs, self.example, strict=True):
            names = block_of(model, rv.name, symbol.type.shape).elements
            self.states += self._states_of(model, rv, symbol.type.shape)
            self.own[rv.name] = range(len(self.names), len(self.names) + len(names))
            self.names += names

    def log_tables(self, term: TensorVariable, name: str, is_free: bool) -> list[Table]:
        """A free variable gets a table for each element. Other terms get one for each set of elements read."""
        if is_free:
            tables = self._tables(self._in_symbols(term), name, self.own[name])
        else:
            tables = [table for part in summands(self._in_symbols(term)) for table in self._tables(part, name)]
        if any((table.values == np.inf).any() for table in tables):
            raise ModelError(f"The log density of {name!r} is infinite at some states.", variable=name)
        tables = [Table(scope, np.where(np.isnan(values), -np.inf, values)) for scope, values in tables]
        return tables + self._ruled_out(term, name)

    def _ruled_out(self, term: TensorVariable, name: str) -> list[Table]:
        """Tables that are -inf where a parameter is out of range, as PyMC's log density is.

        Only the outermost check is known to cover the whole term, so a failure of any other is refused.
        """
        tables, outermost = [], term
        while outermost.owner and isinstance(outermost.owner.op, pt.basic.Alloc):  # which only broadcasts
            outermost = outermost.owner.inputs[0]
        for checked in (
            each for each in ancestors([term]) if each.owner and type(each.owner.op) is CheckParameterValue
        ):
            conditions = [part for each in checked.owner.inputs[1:] for part in conjuncts(each)]
            for condition in (each for each in conditions if list(explicit_graph_inputs([each]))):
                logs = self._tables(self._in_symbols(pt.switch(condition, 0.0, -np.inf)), name)
                failing = [table for table in logs if table.values.min() < 0]
                if failing and checked is not outermost:
                    raise ModelError(f"{name!r} has a parameter out of range at some states.", variable=name)
                tables += failing
        return tables

    def _in_symbols(self, expression: TensorVariable) -> TensorVariable:
        """Without PyMC's checks of parameters, since one check reads all elements."""
        typed = clone_replace(expression, {value: symbol.astype(value.dtype) for value, symbol in self.symbols.items()})
        return rewrite_graph(typed, include=(), custom_rewrite=in2out(local_remove_check_parameter))

    def _states_of(self, model: pm.Model, rv: TensorVariable, shape: tuple[int, ...]) -> list[Ints]:
        op, ends = rv.owner.op, (-np.inf, np.inf)
        if isinstance(op, TruncatedRV):
            ends = rv.owner.inputs[-2:]
        elif kind := next((kind for kind in SUPPORTS if isinstance(op, kind)), None):
            ends = SUPPORTS[kind](*op.dist_params(rv.owner))
        low, high = (self._extremes(model, end, shape, rv.name) for end in ends)
        if not np.isfinite([low, high]).all():
            raise ModelError(
                f"{rv.name!r} is discrete, but its values are not those of a finite distribution that is known here: "
                f"{', '.join(kind.__name__ for kind in SUPPORTS)}, or Truncated with both limits.",
                variable=rv.name,
            )
        self._require_small([float((high[1] - low[0]).max(initial=0)) + 1], rv.name)
        return [np.arange(math.ceil(first), math.floor(last) + 1) for first, last in zip(low[0], high[1], strict=True)]

    def _extremes(self, model: pm.Model, limit: TensorVariable | float, shape: tuple[int, ...], name: str) -> Floats:
        """[least or most, element] of a limit of the support, which may depend on earlier variables."""
        if not isinstance(limit, TensorVariable):
            return np.full((2, math.prod(shape)), float(limit))
        (expression,) = model.replace_rvs_by_values([pt.broadcast_to(limit, shape)])
        tables = self._tables(self._in_symbols(expression), name, [None] * math.prod(shape))
        return np.array([[table.values.min() for table in tables], [table.values.max() for table in tables]])

    def _tables(self, expression: TensorVariable, name: str, owners: Sequence[int | None] | None = None) -> list[Table]:
        """A table for each element of the expression, which has its owner in its scope.

        Without `owners`, the elements that have the same scope are added up.
        """
        evaluate, by_scope = on_points(list(self.example), [expression.astype("float64")]), defaultdict(list)
        sets = dependence(expression, self.example).ravel()
        for place, members in enumerate(sets):
            members |= 0 if owners is None or (owner := owners[place]) is None else 1 << owner
            by_scope[tuple(v for v in range(members.bit_length()) if members >> v & 1)].append(place)
        tables = {}
        for scope, places in by_scope.items():
            shape = [len(self.states[v]) for v in scope]
            self._require_small([*shape, 1 if owners is None else len(places)], name, scope)
            parts, count, step = [], math.prod(shape), max(BATCH // (len(self.base) + len(sets)), 1)
            for first in range(0, count, step):
                entries = np.arange(first, min(first + step, count))
                points = np.tile(self.base, (len(entries), 1))
                for v, positions in zip(scope, np.unravel_index(entries, shape) if scope else (), strict=True):
                    points[:, v] = self.states[v][positions]
                values = evaluate(points)[0].reshape(len(entries), -1)[:, places]
                parts.append(values.sum(axis=1, keepdims=True) if owners is None else values)
            for place, values in zip(places, np.concatenate(parts).T, strict=False):
                tables[place] = _pruned(Table(scope, values.reshape(shape)), None if owners is None else owners[place])
        return [tables[place] for place in sorted(tables)]

    def _require_small(self, sizes: Sequence[float], name: str, scope: Sequence[int] = ()) -> None:
        if math.prod(sizes) > MOST_ENTRIES:
            reads = f", since it reads {listing(self.names[v] for v in scope)} together" if len(scope) > 1 else ""
            raise TooLarge(
                f"{name!r} needs a table of over {MOST_ENTRIES:,} entries{reads}. Write it in smaller terms."
            )


def _pruned(table: Table, owner: int | None) -> Table:
    """Without the elements that make no difference to the values, apart from the owner."""
    scope, values = table
    for axis in reversed(range(len(scope))):
        first = values.take([0], axis)
        if scope[axis] != owner and np.array_equal(values, np.broadcast_to(first, values.shape), equal_nan=True):
            scope, values = scope[:axis] + scope[axis + 1 :], first.squeeze(axis)
    return Table(scope, values)


def _check(model: pm.Model, elements: _Elements, tables: list[list[Table]]) -> None:
    """The tables of each variable or potential must give PyMC's own log density, with its checks of parameters."""
    expressions = [unchecked(term) for term in model.logp(sum=False)]
    terms = model.compile_fn(expressions, inputs=model.value_vars, mode=INTERPRETED, on_unused_input="ignore")
    rng = np.random.default_rng(0)
    for positions in rng.integers([len(states) for states in elements.states], size=(CHECKS, len(elements.states))):
        values = np.array([states[at] for states, at in zip(elements.states, positions, strict=True)])
        point = {
            value.name: values[span].reshape(symbol.type.shape).astype(value.dtype)
            for (value, symbol), span in zip(elements.symbols.items(), elements.own.values(), strict=True)
        }
        with np.errstate(all="ignore"):
            results = terms(point)
        for source, own, term in zip(model.basic_RVs + model.potentials, tables, results, strict=True):
            ours = sum(table.values[tuple(positions[list(table.scope)])] for table in own)
            if not np.isclose(ours, np.sum(term), rtol=1e-6, atol=1e-6):
                raise ModelError(
                    f"The log density of {source.name!r} could not be turned into tables.",
                    variable=source.name,
                )
