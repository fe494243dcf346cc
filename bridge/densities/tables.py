"""The terms of a PyMC model as tables of numbers, and the test of tables against PyMC. Importing this loads PyMC."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Floats, Ints, concatenated
from bridge.core.errors import ModelError
from bridge.core.quiet import using_pytensor
from bridge.densities.joint import Joint, Term, is_discrete
from bridge.densities.sweeps import Scope

with using_pytensor():
    from bridge.densities.numpy_graphs import INTERPRETED, unchecked

#: Tables are checked against PyMC's own log density at this many points.
CHECKS = 30


class Table(NamedTuple):
    """Log weights for each joint state of the elements in `scope`."""

    scope: Scope
    logs: Floats


def tables_of(joint: Joint, term: Term) -> list[Table]:
    """One for each set of elements that the term reads. Of a check, only those are kept that rule a state out."""
    if not len(term.sets):
        return []
    sweep, scopes, scope_of = joint.sweep(term.source, term.sets)
    order = np.argsort(scope_of, kind="stable")
    firsts = np.searchsorted(scope_of[order], np.arange(len(scopes)))
    with np.errstate(invalid="ignore"):
        parts = joint.swept(term.expression, sweep, len(order))
        sums = np.concatenate([np.add.reduceat(part[:, order], firsts, axis=1) for part in parts])
    sums[np.isnan(sums)] = -np.inf
    tables = [
        Table(scope, sums[rows, s].reshape(sweep.sizes[list(scope)]))
        for s, (scope, rows) in enumerate(zip(scopes, sweep.rows, strict=True))
    ]
    if any(table.logs.max() == np.inf for table in tables):
        raise ModelError(f"The log density of {term.source!r} is infinite at some states.", variable=term.source)
    tables = [table for table in tables if not term.check or table.logs.min() < 0]
    if tables and term.check == "inner":
        raise ModelError(f"{term.source!r} has a parameter out of range at some states.", variable=term.source)
    return tables


def require_faithful(joint: Joint, sources: Collection[str], weigh: Callable[[Floats, Ints], float | None]) -> None:
    """`weigh(continuous elements, positions of the states)` must be PyMC's own log density of these sources, or None.

    Most random states of a constrained model have no weight, which tests little. So every other one is a step of a
    walk from PyMC's starting point that never adds a term of weight zero.
    """
    model, rng = joint.model, np.random.default_rng(0)
    logs = [unchecked(each) for each in model.logp([model[name] for name in sources], jacobian=False, sum=False)]
    numbers = model.replace_rvs_by_values([model[block.name] for block in joint.continuous])
    evaluate = model.compile_fn(numbers + logs, inputs=model.value_vars, mode=INTERPRETED, on_unused_input="ignore")
    start, sizes = model.initial_point(0), joint.sizes.astype(np.int64)
    walked, fewest = (joint.origin[joint.offset :] - joint.low).clip(0, sizes - 1).astype(np.int64), np.inf
    for turn in range(CHECKS):
        positions = rng.integers(sizes)
        if turn % 2 == 0:
            positions = np.where(rng.random(len(sizes)) < min(turn, 1) * len(sizes) ** -rng.random(), positions, walked)
        point = {}
        for rv, value in zip(model.free_RVs, model.value_vars, strict=True):
            origin = start[value.name]
            if is_discrete(rv):
                moved = (joint.low + positions)[joint.spans[rv.name]].reshape(origin.shape)
            else:
                moved = origin + rng.normal(0, 0.3, origin.shape)
            point[value.name] = np.asarray(moved, value.dtype)
        with np.errstate(all="ignore"):
            results = evaluate(point)
            x, terms = concatenated(results[: len(numbers)]), concatenated(results[len(numbers) :])
            ours, theirs = weigh(x, positions), np.fmax(terms.sum(), -np.inf)
        if ours is not None and not np.isclose(ours, theirs, rtol=1e-6, atol=1e-6):
            raise ModelError(
                f"The model's log density could not be turned into tables: at one state they give {ours:.8g}, where "
                f"PyMC gives {theirs:.8g}."
            )
        if turn % 2 == 0 and (zeros := int(np.count_nonzero(~np.isfinite(terms)))) <= fewest:
            walked, fewest = positions, zeros
