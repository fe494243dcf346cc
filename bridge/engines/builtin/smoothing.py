"""Exact inference on a chain: forward-backward, Viterbi, and draws of whole paths."""

import math

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.best import Best
from bridge.answers.marginals import Probabilities
from bridge.core.arrays import Ints
from bridge.core.errors import ImpossibleEvidence, TooLarge
from bridge.core.limits import in_bytes, memory_allowed
from bridge.engines.builtin.chain import Chain, chain_of
from bridge.engines.builtin.kernels import log_passes
from bridge.engines.builtin.kernels.forward_backward import heaviest_paths, log_filtered, smoothed
from bridge.models.sequences import ChainProblem


def smooth(problem: ChainProblem, *, memory_limit: float | None = None) -> Answer:
    """P(state at each step | the whole sequence)."""
    chain = chain_of(problem)
    check_room(*chain.shape, memory_limit)
    beliefs, log_z, _ = smoothed(chain.trellis)
    return Answer(Probabilities(chain.variables, beliefs.ravel()), possible(log_z.item()))


def best_path(problem: ChainProblem, *, memory_limit: float | None = None) -> Best:
    chain = chain_of(problem)
    check_room(*chain.shape, memory_limit)
    path, log_weights = heaviest_paths(chain.trellis)
    return Best(chain.codes.named(path), possible(log_weights.item()))


def draw_paths(chain: Chain, count: int, rng: np.random.Generator) -> Ints:
    """[count, steps] independent paths from the posterior, as state positions."""
    check_room(*chain.shape, paths=count)
    beliefs = log_filtered(chain.trellis)
    possible(beliefs[-1].max())
    return log_passes.draw(chain.trellis.moves.logs, beliefs, rng.random((len(beliefs), count)))


def possible(log_weight: float) -> float:
    if log_weight == -math.inf:
        raise ImpossibleEvidence
    return log_weight


def check_room(steps: int, size: int, memory_limit: float | None = None, paths: int = 0) -> None:
    """Refuse a job whose tables, of a number for each step and state, would not fit."""
    needed = 16 * steps * (size + 1 + paths)
    limit = memory_allowed(memory_limit, needed)
    if needed > limit:
        raise TooLarge(
            f"{steps * max(paths, 1):,} steps of {size} states need {in_bytes(needed)}; "
            f"the limit is {in_bytes(limit)}. Work on fewer at a time."
        )
