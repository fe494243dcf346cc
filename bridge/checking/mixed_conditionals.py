"""Tests the discrete draws of a mixed model against PyMC's own log density, with no sum and no tables.

Under the right distribution, 1[z = s] - P(z = s | everything else) has mean zero, and so has its product with any
function of everything else. The conditionals come from evaluating the model with an element set to each of its states.
Elements that share no term are set together.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from bridge.answers.convergence import critical_value
from bridge.answers.traces import Draws
from bridge.answers.verdict import Flaw
from bridge.checking.batch_means import Batches, in_batches, scores
from bridge.checking.ladder import Balance
from bridge.core.arrays import Floats, Ints, starts_of
from bridge.densities.blocks import side_by_side
from bridge.models.mixed import MixedProblem

if TYPE_CHECKING:
    from bridge.densities.joint import Joint, Term

#: An element with more states is tested on this many, evenly spaced over the range of its draws.
MOST_STATES = 32

#: The test evaluates about this many terms, on at least this many draws.
MOST_VALUES, FEWEST_DRAWS = 4e7, 100

#: The log that stands for a weight of zero, so that it can be multiplied by 0.
ZERO = -1e30


class Rungs(NamedTuple):
    """The values of element v fall in `counts[v]` ranges of `steps[v]` values each, the first from `lows[v]` on."""

    lows: Floats
    steps: Floats
    counts: Ints


def balance_of(problem: MixedProblem, x: Floats, z: Draws, ess: float) -> Balance:
    """Test the draws `x[draw, :]` and `z[draw, :]`, whose smallest effective sample size is `ess`."""
    joint = problem.joint
    terms = [term for term in joint.terms if term.sets.size and term.check != "inner"]
    (reads, groups), rungs = _groups(joint, terms), _rungs(joint, z)
    size = sum(len(term.sets) for term in terms)
    costs = np.cumsum([size * rungs.counts[group].max() for group in groups])
    groups = groups[: max(int(np.searchsorted(costs, MOST_VALUES / FEWEST_DRAWS)), 1)]
    count = int(min(max(MOST_VALUES / costs[len(groups) - 1], FEWEST_DRAWS), len(x)))
    numbers = np.linspace(0, len(x) - 1, count).astype(np.int64)
    batches = in_batches(numbers[None, None], min(ess, count))
    points = problem.points(x[batches.draws[0]], z[batches.draws[0]])

    # [element, batch, :]: a residual for each rung, and last one that asks whether the draws follow the conditionals.
    sums = np.zeros((len(joint.elements), len(batches.edges) - 1, rungs.counts.max() + 1))
    evaluate, locked = joint.on_points([term.expression for term in terms]), 0
    for group in groups:
        own, logs = points[:, joint.offset + group], []
        rung, within = np.divmod(own - rungs.lows[group], rungs.steps[group])
        for j in range(rungs.counts[group].max()):
            values = rungs.lows[group] + j * rungs.steps[group] + within
            allowed = (j < rungs.counts[group]) & (values <= joint.high[group])
            points[:, joint.offset + group] = np.where(allowed, values, own)
            weights = np.nan_to_num(side_by_side(evaluate(points)), nan=ZERO, posinf=ZERO, neginf=ZERO)
            totals = weights.sum(axis=1, keepdims=True) if reads is None else weights @ reads[:, group]
            logs.append(np.where(allowed, totals, ZERO))
        points[:, joint.offset + group] = own
        conditionals = softmax(logs, axis=0)  # [rung, draw, element]
        residuals = (np.arange(len(logs))[:, None, None] == rung) - conditionals
        follows = (residuals * (conditionals - np.roll(conditionals, len(points) // 2, axis=1))).sum(axis=0) / 2
        sums[group, :, : len(logs)] = batches.sums(residuals.transpose(2, 0, 1)).swapaxes(1, 2)
        sums[group, :, -1] = batches.sums(follows.T)
        locked += int(((np.greater(logs, ZERO / 2).sum(axis=0) == 1).all(axis=0)).sum())

    critical = critical_value(int(rungs.counts.sum()) + len(sums) + len(joint.spans) * sums.shape[2])
    score, flaw = max(_worst(joint, rungs, sums, batches), key=lambda found: found[0])
    if score > critical:
        return Balance("", flaw)
    tested, width = sum(map(len, groups)), critical / 2 / np.sqrt(min(ess, count))
    which = "Each discrete element" if tested == len(sums) else f"Each of {tested:,} of the discrete elements"
    covered = f"{which} fits its conditional distribution in the model, to ±{width:.2g}."
    return Balance(covered + f" That says nothing of the {locked:,} that cannot change alone." * bool(locked))


def _rungs(joint: "Joint", z: Draws) -> Rungs:
    """Where there are too many states, they cover the draws and a little more on each side."""
    least, most = z.min(axis=0).astype(np.float64), z.max(axis=0).astype(np.float64)
    few = joint.sizes <= MOST_STATES
    steps = np.where(few, 1, np.ceil((most - least + 1) / (MOST_STATES - 2)))
    lows = np.where(few, joint.low, np.maximum(least - steps, joint.low))
    highs = np.where(few, joint.high, np.minimum(most + steps, joint.high))
    return Rungs(lows, steps, ((highs - lows) // steps + 1).astype(np.int64))


def _groups(joint: "Joint", terms: list["Term"]) -> tuple[sparse.csc_array | None, list[Ints]]:
    """[term, element]: what each term reads. And groups of elements, of which no term reads two.

    Where a term reads too many elements to list, there is no such matrix, and each element is a group of its own.
    """
    from bridge.densities.dependence import NONE, WIDEST

    count, firsts = len(joint.elements), starts_of([len(term.sets) for term in terms])
    if any(term.sets.shape[1] == WIDEST for term in terms):
        return None, list(np.random.default_rng(0).permutation(count)[:, None])
    rows = np.concatenate(
        [first + np.nonzero(term.sets != NONE)[0] for first, term in zip(firsts, terms, strict=False)]
    )
    columns = np.concatenate([term.sets[term.sets != NONE] for term in terms])
    reads = sparse.csc_array((np.ones(len(rows)), (rows, columns)), shape=(firsts[-1], count))
    neighbours, colours = (reads.T @ reads).tocsr(), np.full(count, -1)
    for v in range(count):
        taken = set(colours[neighbours.indices[neighbours.indptr[v] : neighbours.indptr[v + 1]]].tolist())
        colours[v] = min(set(range(len(taken) + 1)) - taken)
    return reads, [np.flatnonzero(colours == colour) for colour in range(colours.max() + 1)]


def _worst(joint: "Joint", rungs: Rungs, sums: Floats, batches: Batches) -> Iterator[tuple[float, Flaw]]:
    """The most significant residual of any element, and of all the elements of each variable together."""
    pools = [(joint.elements, sums, 0)]
    pools += [([name], sums[span].sum(axis=0, keepdims=True), span.start) for name, span in joint.spans.items()]
    for names, own, first in pools:
        totals = own.sum(axis=1)
        found = scores(totals, (own**2).sum(axis=1), batches.slowdown)
        place, j = np.unravel_index(found.argmax(), found.shape)
        name, v = names[place], first + place
        if j == found.shape[1] - 1:
            how = "closely" if totals[place, j] > 0 else "loosely"
            text = f"The draws of {name} follow the other variables too {how} for the model's density."
        else:
            value = f"{'near ' * bool(rungs.steps[v] > 1)}{rungs.lows[v] + j * rungs.steps[v]:.0f}"
            how = "often" if totals[place, j] > 0 else "seldom"
            text = f"The draws of {name} are {value} too {how}, given the other variables."
        yield float(found[place, j]), Flaw(text, {})
