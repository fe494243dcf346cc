"""Loopy belief propagation, and the Bethe estimate of log Z."""

from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from bridge.answers.approximate import LoopyAnswer
from bridge.answers.marginals import Probabilities
from bridge.core.arrays import Floats, concatenated
from bridge.core.errors import OptionError
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.options import number, whole
from bridge.core.progress import progress
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.engines.builtin.graph.starts import differ, disagreement, opposite_of, runner_up_of
from bridge.engines.builtin.kernels.factors import Factors, has_zeros, log_sums, pack, softmax, unpack
from bridge.engines.builtin.kernels.message_passing import Messages, factor_log_sums, messages_for, propagate
from bridge.models.spec import Discrete

#: Unless the user sets the damping, there is none for this many sweeps, and then this much.
UNDAMPED_SWEEPS, LATE_DAMPING = 100, 0.5

#: The second run starts from beliefs whose other states lie this far, in logs, below the opposed ones.
OPPOSITION = 20.0

#: The second run stops at this tolerance if it has come back to the first one's beliefs.
ROUGH = 1e-2


def on_discrete(
    problem: Discrete,
    *,
    damping: float | None = None,
    max_iterations: int = 1000,
    tolerance: float = 1e-9,
    limits: Limits = DEFAULT_LIMITS,
    seed: int = 0,
) -> LoopyAnswer:
    """Exact on a tree. `damping` is the share of its old value that a log message keeps in an update."""
    graph = graph_of(problem, limits)
    most, tolerance = whole("max_iterations", max_iterations, 1), number("tolerance", tolerance)
    stages = _stages(damping, most)
    factors = _without_repeats(graph.posterior.factors)
    if has_zeros(factors):
        graph.posterior.feasible_state(np.random.default_rng(seed))  # messages can settle on impossible evidence
    with progress("Loopy belief propagation"):
        messages = messages_for(factors, np.zeros(factors.state_starts[-1]))
        run = _propagated(factors, messages, stages, tolerance)
        rival = _other_beliefs(factors, run.beliefs, stages, tolerance) if run.converged else None
    doubt = None
    if not run.converged:
        doubt = (
            f"The messages had not settled by sweep {len(run.residuals):,}, whose residual was "
            f"{run.residuals[-1]:.2g}. Raise `damping` (it was {run.damping:g}) or `max_iterations`."
        )
    elif rival is not None:
        doubt = (
            f"The result depends on where the messages start: {disagreement(graph, run.beliefs, rival)} from the "
            'opposite start. Check the answer with method="exact" or "gibbs".'
        )
    return LoopyAnswer(
        Probabilities(graph.variables, graph.posterior.expand(run.beliefs)),
        log_z=_bethe_log_z(factors, messages),
        doubt=doubt,
        converged=run.converged,
        residuals=run.residuals,
        iterations=len(run.residuals),
        damping=run.damping,
    )


class _Run(NamedTuple):
    beliefs: Floats
    converged: bool
    residuals: Floats
    damping: float


def _propagated(factors: Factors, messages: Messages, stages: list[tuple[float, int]], tolerance: float) -> _Run:
    residuals, done = np.empty(stages[-1][1]), 0
    for damping, end in stages:
        sweeps = propagate(factors, messages, damping, tolerance, residuals[done:end])
        done = end if sweeps < 0 else done + sweeps
        if sweeps >= 0:
            break
    return _Run(softmax(messages.beliefs, factors.state_starts), sweeps >= 0, residuals[:done].copy(), damping)


def _other_beliefs(
    factors: Factors, beliefs: Floats, stages: list[tuple[float, int]], tolerance: float
) -> Floats | None:
    """Where the messages lead from each variable's least or second most probable state, unless that is back here."""
    for start in (opposite_of, runner_up_of) if factors.sizes.max() > 2 else (opposite_of,):
        messages = messages_for(factors, OPPOSITION * start(factors, beliefs))
        for aim in (max(tolerance, ROUGH), tolerance):
            other = _propagated(factors, messages, stages, aim).beliefs
            if not differ(beliefs, other):
                break
        else:
            return other
    return None


def _without_repeats(factors: Factors) -> Factors:
    """Each run of factors on one scope as its product. `from_energies` makes such runs, and they would be loops."""
    arities = np.diff(factors.scope_starts)
    own = np.repeat(arities, arities)
    matches = factors.scopes == factors.scopes.take(np.arange(len(own)) - own, mode="wrap")
    same = np.logical_and.reduceat(matches, factors.scope_starts[:-1])[1:] & (arities[1:] == arities[:-1])
    if not (same & (arities[1:] > 1)).any():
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
    overcounted = ((degrees - 1) * log_sums(messages.beliefs, factors.state_starts)).sum()
    return float(factors.log_constant + factor_log_sums(factors, messages) - overcounted)
