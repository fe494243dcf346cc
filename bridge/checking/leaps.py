"""Tests the weights that draws give to separate modes, which no local test can see.

Take a leap that carries each point of one mode to its counterpart in another, and back again. Under the right
distribution, Barker's rule accepts it as often in one direction as in the other. A mode that the draws miss shows as
leaps that are accepted one way only.
"""

import numpy as np
from scipy.special import expit

from bridge.answers.convergence import critical_value
from bridge.answers.sampled import in_words
from bridge.answers.traces import Draws
from bridge.answers.verdict import Flaw
from bridge.checking.batch_means import Batches, in_batches, scores
from bridge.checking.conditionals import Tables
from bridge.core.arrays import Floats, Ints
from bridge.densities.mode_search import modes_around, nearest_modes, separate_modes
from bridge.models.continuous import Continuous

#: The most other modes that are tested, and the most draws of discrete variables that leap to each.
MOST_MODES, MOST_DRAWS = 6, 2000

#: The search among discrete states takes at most this many sweeps, in which a weight of zero has this log.
SWEEPS, SOFT_ZERO = 8, -1e3

WRONG_WEIGHTS = "The draws give the two the wrong weights, or miss one. Use a sampler that leaps between them."


def continuous_flaw(problem: Continuous, draws: Floats, ess: float) -> Flaw | None:
    """The leap keeps a point's place within the normal approximation of its mode."""
    if problem.unimodal:
        return None
    batches = in_batches(draws, ess)
    with np.errstate(all="ignore"):
        y = np.nan_to_num(problem.to_unconstrained(batches.draws.T), posinf=0, neginf=0)
    modes = modes_around(problem, y[None])[0]
    if len(modes) < 2:
        return None
    homes, logs = nearest_modes(modes, y), problem.unconstrained_log_density(y)
    for other in range(1, min(len(modes), MOST_MODES + 1)):
        gains = np.zeros(len(y))
        for start, end, sign in ((0, other, 1), (other, 0, -1)):
            if (here := homes == start).any():
                landed = modes[end].point + modes[end].offsets(modes[start].standardized(y[here]))
                rises = problem.unconstrained_log_density(landed) - logs[here]
                accepted = np.nan_to_num(expit(rises + modes[end].log_volume - modes[start].log_volume))
                gains[here] = sign * accepted * (nearest_modes(modes, landed) == end)
        if _is_one_way(batches, gains):
            return Flaw(f"{separate_modes(problem, modes[0].point, modes[other].point)} {WRONG_WEIGHTS}", {})
    return None


def discrete_flaw(tables: Tables, draws: Draws, ess: float) -> Flaw | None:
    """The leap swaps each variable's most frequent state with its state in a peak that a search has found.

    The first half of the draws chooses the leaps, and the second half tests them.
    """
    variables, pooled = tables.events.variables, draws.reshape(len(draws), 1, -1)
    early, late = np.array_split(pooled[..., :: max(pooled.shape[2] // (2 * MOST_DRAWS), 1)], 2, axis=2)
    ranked = [
        np.argsort(-np.bincount(row[0], minlength=size)) for row, size in zip(early, variables.sizes, strict=True)
    ]
    usual, runner_up = (np.array([order[min(place, len(order) - 1)] for order in ranked]) for place in (0, 1))
    scattered = np.random.default_rng(0).integers(variables.sizes, size=(MOST_MODES - 3, len(variables)))
    starts = np.tile(usual, (MOST_MODES, 1))
    starts[:, tables.open] = np.vstack([runner_up, 0 * usual, variables.sizes - 1, scattered])[:, tables.open]
    batches = in_batches(late, ess / 2)
    states, logs = batches.draws, tables.log_weights_of(batches.draws)
    usual = usual.astype(states.dtype)
    for peak in np.unique(_climbed(tables, starts), axis=0).astype(states.dtype):
        if len(moved := np.flatnonzero(peak != usual)) < 2:
            continue
        at_home, away = states == usual[:, None], states == peak[:, None]
        landed = np.where(at_home, peak[:, None], np.where(away, usual[:, None], states))
        sides = np.sign(at_home.sum(axis=0) - away.sum(axis=0))
        if _is_one_way(batches, sides * expit(tables.log_weights_of(landed) - logs)):
            v = moved[away[moved].mean(axis=1).argmin()]
            text = (
                f"The model has a second mode, in which {in_words(variables, v, peak[v])} and {len(moved) - 1:,} other "
                f"variable(s) leave their usual states. {WRONG_WEIGHTS}"
            )
            return Flaw(text, {variables.names[v]: variables.states[v][peak[v]]})
    return None


def _is_one_way(batches: Batches, gains: Floats) -> bool:
    sums = batches.sums(gains)
    return bool(scores(sums.sum(), sums @ sums, batches.slowdown) > critical_value(3 * MOST_MODES))


def _climbed(tables: Tables, starts: Ints) -> Ints:
    """From `starts[start, variable]`, give each variable in turn its best state, until none changes."""
    states, links = starts.copy(), tables.singles
    entries, weights = tables.entries_of(np.ascontiguousarray(states.T)), np.maximum(tables.log_weights, SOFT_ZERO)
    for _ in range(SWEEPS):
        before = states.copy()
        for v, first, end in zip(tables.open, links.link_starts, links.link_starts[1:], strict=False):
            offsets = links.offsets[links.offset_starts[first] : links.offset_starts[end]].reshape(end - first, -1)
            bases = entries[links.scopes[first:end]] - offsets[:, states[:, v]]
            states[:, v] = weights[bases[..., None] + offsets[:, None]].sum(axis=0).argmax(axis=1)
            entries[links.scopes[first:end]] = bases + offsets[:, states[:, v]]
        if (states == before).all():
            break
    return states
