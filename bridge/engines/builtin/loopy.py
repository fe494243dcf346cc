"""Loopy belief propagation, and the Bethe estimate of log Z."""

from itertools import groupby
from operator import itemgetter

import numpy as np

from bridge.answers.approximate import LoopyAnswer
from bridge.answers.marginals import Probabilities
from bridge.core.arrays import concatenated
from bridge.core.errors import OptionError
from bridge.core.options import number, whole
from bridge.core.progress import progress
from bridge.engines.builtin import product
from bridge.engines.builtin.kernels.factors import Factors, pack, unpack
from bridge.engines.builtin.kernels.message_passing import Messages, factor_log_sums, propagate, uniform_messages
from bridge.engines.builtin.kernels.terms import padded_scopes
from bridge.engines.builtin.lowering import graph_of
from bridge.models.spec import Discrete

#: Unless the user sets the damping, there is none for this many sweeps, and then this much.
UNDAMPED_SWEEPS, LATE_DAMPING = 100, 0.5


def on_discrete(
    problem: Discrete,
    *,
    damping: float | None = None,
    max_iterations: int = 1000,
    tolerance: float = 1e-9,
    seed: int = 0,
) -> LoopyAnswer:
    """Exact on a tree. `damping` is the share of its old value that a log message keeps in an update."""
    graph = graph_of(problem)
    most, tolerance = whole("max_iterations", max_iterations, 1), number("tolerance", tolerance)
    stages = _stages(damping, most)
    factors = _without_repeats(graph.posterior.factors)
    if product.has_zeros(factors):
        graph.posterior.feasible_state(np.random.default_rng(seed))  # messages can settle on impossible evidence
    messages, residuals, done = uniform_messages(factors), np.empty(most), 0
    with progress("Loopy belief propagation"):
        for kept, end in stages:
            sweeps = propagate(factors, messages, kept, tolerance, residuals[done:end])
            done = end if sweeps < 0 else done + sweeps
            if sweeps >= 0:
                break
    doubt = (
        f"The messages had not settled by sweep {done:,}, whose residual was {residuals[done - 1]:.2g}. "
        f"Raise `damping` (it was {kept:g}) or `max_iterations`."
    )
    return LoopyAnswer(
        Probabilities(graph.variables, graph.posterior.expand(product.softmax(messages.beliefs, factors.state_starts))),
        log_z=_bethe_log_z(factors, messages),
        doubt=doubt if sweeps < 0 else None,
        residuals=residuals[:done].copy(),
        iterations=done,
        damping=kept,
    )


def _without_repeats(factors: Factors) -> Factors:
    """Each run of factors on one scope as its product. `from_energies` makes such runs, and they would be loops."""
    members, strides = padded_scopes(factors)
    same = ((members[1:] == members[:-1]) & (strides[1:] == strides[:-1])).all(axis=1)
    if not (same & (np.diff(factors.scope_starts)[1:] > 1)).any():
        return factors
    runs = [(scope, sum(table for _, table in run)) for scope, run in groupby(unpack(factors), itemgetter(0))]
    scopes, tables = zip(*runs, strict=True)
    return pack(factors.sizes, scopes, concatenated(tables), factors.log_constant)


def _stages(damping: float | None, most: int) -> list[tuple[float, int]]:
    """Each damping to try, and the sweep at which it ends."""
    if damping is None:
        return [(0.0, UNDAMPED_SWEEPS), (LATE_DAMPING, most)] if most > UNDAMPED_SWEEPS else [(0.0, most)]
    if number("damping", damping, 0, 1) == 1:
        raise OptionError("With `damping` 1 no message would ever change. Try 0.5.")
    return [(float(damping), most)]


def _bethe_log_z(factors: Factors, messages: Messages) -> float:
    """sum_f log Z_f + sum_v (1 - degree_v) log Z_v, which at a fixed point is minus the Bethe free energy."""
    degrees = np.bincount(factors.scopes, minlength=len(factors.sizes))
    overcounted = ((degrees - 1) * product.log_sums(messages.beliefs, factors.state_starts)).sum()
    return float(factors.log_constant + factor_log_sums(factors, messages) - overcounted)
