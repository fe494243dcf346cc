"""Each innermost loop has a NumPy body for Python to run. Here the two are given the same arguments."""

import copy
import importlib
import pkgutil

import numpy as np
import pytest

from bridge.core.jit import Kernel
from bridge.engines.builtin import kernels
from bridge.engines.builtin.kernels import contraction
from bridge.engines.builtin.kernels.factors import pack
from bridge.models.features import ENTRY

MODULES = [
    importlib.import_module(each.name) for each in pkgutil.iter_modules(kernels.__path__, f"{kernels.__name__}.")
]
TWINS = {
    name: each
    for module in MODULES
    for name, each in vars(module).items()
    if isinstance(each, Kernel) and each.in_numpy
}


def weights(rng, *shape):
    """With no zeros, some, or nothing else."""
    return rng.random(shape) * (rng.random(shape) >= rng.choice([0, 0.3, 0.3, 1]))


def logs(rng, *shape):
    return np.log(weights(rng, *shape)) * rng.choice([1, 500])


def factors(rng):
    sizes = rng.integers(1, 4, 4)
    scopes = [rng.permutation(4)[: rng.integers(1, 5)] for _ in range(3)]
    return pack(sizes, scopes, np.concatenate([logs(rng, sizes[scope].prod()) for scope in scopes]))


def contract(rng):
    """Three inputs, each a slice of a larger table, and two outputs."""
    axes, mode = rng.integers(5), rng.integers(3)
    operands = contraction.operands_for(4, 5, 5 * contraction.BLOCK, contraction.BLOCK)
    operands.shape[:] = rng.integers(2, 5, 4)
    operands.strides[:] = 0
    for t in range(5):
        operands.bases[t], stride = 512 * t, rng.integers(1, 3) if t < 3 else 1
        for axis in rng.permutation(axes)[: rng.integers(axes + 1)]:
            operands.strides[t, axis], stride = stride, stride * operands.shape[axis]
    store = np.concatenate(
        [weights(rng, 1536) if mode == contraction.SUM else np.log(weights(rng, 1536)), rng.random(1024)]
    )
    return store, operands, axes, 3, 5, mode, rng.random(), np.zeros(2)


def copy_kept(rng):
    tables = factors(rng)
    states = [np.sort(rng.permutation(size)[: rng.integers(1, size + 1)]) for size in tables.sizes]
    kept = np.concatenate([first + own for first, own in zip(tables.state_starts[:-1], states, strict=True)])
    starts = np.cumsum([0, *map(len, states)])
    length = np.diff(starts)[tables.scopes[tables.scope_starts[1] : tables.scope_starts[2]]].prod()
    return tables, 1, starts, kept, np.zeros(81, np.int64), np.zeros(length)


def weigh_states(rng):
    tables = factors(rng)
    return tables, 1, rng.random(tables.sizes.sum()) < 0.8, np.zeros(tables.sizes.sum()), np.zeros(4, np.int64)


def divide(rng):
    message, in_logs = weights(rng, 7), rng.random() < 0.5
    return message * weights(rng, 7), np.log(message) if in_logs else message, in_logs


def add_product(rng):
    entries = np.array(list(zip(rng.integers(-1, 3, 9), weights(rng, 9), strict=True)), ENTRY)
    return np.array([0, 4, 4, 9]), entries, rng.normal(size=(3, 2)), rng.random() < 0.5, rng.normal(size=(3, 2))


#: For each twin: its arguments, and the positions of those that it fills.
CASES = {
    "fill": (lambda rng: (weights(rng, 5), -np.inf), [0]),
    "convert": (lambda rng: (weights(rng, 5), np.zeros(5), rng.random() < 0.5), [1]),
    "add": (lambda rng: (logs(rng, 5), -2.5, weights(rng, 5)), [0]),
    "negate": (lambda rng: (logs(rng, 5), np.ones(5)), [1]),
    "divide": (divide, [1]),
    "scale_weights": (lambda rng: (weights(rng, 6),), [0]),
    "shift_logs": (lambda rng: (logs(rng, 6), np.ones(6)), [1]),
    "contract": (contract, [0]),
    "_copy_kept": (copy_kept, [5]),
    "with_zeros": (lambda rng: (factors(rng),), []),
    "_weigh_states": (weigh_states, [3]),
    "_exponentiate": (lambda rng: (logs(rng, 4, 3), np.ones(12), np.ones(4)), [1, 2]),
    "_multiply": (lambda rng: (7, weights(rng, 2, 7, 7), 1, weights(rng, 2, 7), 1, np.ones(7)), [5]),
    "_add_products": (lambda rng: (weights(rng, 3, 9), weights(rng, 3, 9), 6, weights(rng, 2, 3, 3), 1), [3]),
    "_extend_by_rows": (
        lambda rng: (
            rng.integers(3, size=13) * 1.0,
            rng.integers(3, size=(2, 13, 13)) * 1.0,
            1,
            np.ones(13),
            np.ones(13, np.int64),
        ),
        [3, 4],
    ),
    "_add_product": (add_product, [4]),
}


@pytest.mark.parametrize("name", sorted(TWINS.keys() | CASES.keys()))
def test_the_numpy_body_does_what_the_loop_does(name, monkeypatch):
    monkeypatch.setattr(contraction, "_NUMPY_BLOCK", 20)
    monkeypatch.setattr(contraction, "BLOCK", 30)
    kernel, (make, outputs) = TWINS[name], CASES[name]
    loop = Kernel(kernel.function).interpret
    for seed in range(60):
        with np.errstate(divide="ignore"):
            ours = make(np.random.default_rng(seed))
        theirs = copy.deepcopy(ours)
        returned, expected = kernel.interpret(*ours), loop(*theirs)
        if expected is not None:
            np.testing.assert_allclose(returned, expected, rtol=1e-12)
        for at in outputs:
            np.testing.assert_allclose(ours[at], theirs[at], rtol=1e-12)
