"""Why chains on continuous variables fail, in the terms of the user's model: a missed mode, a relabelling, a funnel."""

import numpy as np

from bridge.answers.convergence import FAR_APART, Spread, divergence_doubt
from bridge.answers.verdict import Flaw
from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable
from bridge.core.names import Name, listing
from bridge.densities.mode_search import Mode, modes_around, nearest_modes, separate_modes
from bridge.models.continuous import Continuous

#: The gradient is looked at in this many draws, of which this share on either side are a variable's low and high ones.
FUNNEL_DRAWS, TAIL = 600, 0.1

#: In a funnel, some variable has this many times as much room at one end as at the other.
NARROWING = 4.0

#: Chains are slow if their smallest ESS is below this share of their draws.
SLOW = 0.1

#: Two modes are relabellings if each variable lands this near another's place, as a share of the way that it moves.
SAME_PLACE = 0.15

ORDERING = "Order them, as with `transform=pm.distributions.transforms.ordered` and rising initial values in PyMC."


def doubt_about(
    problem: Continuous, draws: Floats, spread: Spread, divergent: float | None, advice: str
) -> Flaw | None:
    """What is wrong with `draws[free variable, chain, draw]`, and its cause or else the general `advice`.

    `divergent` is the share of trajectories that diverged.
    """
    diverged = divergence_doubt(divergent)
    if (doubt := diverged or spread.doubt(advice)) is None:
        return None
    if not problem.unimodal and spread.sds.all():
        cause = missed_mode(problem, draws, spread.diagnostics.r_hat.max()) or _funnel(problem, draws)
        if cause := cause or relabelling(problem, modes_around(problem, _unconstrained(problem, draws))[0]):
            finding = diverged.partition(" Raise")[0] if diverged else spread.diagnostics.finding(spread.label)
            return Flaw(f"{finding} {cause.text}", cause.blamed)
    return Flaw(doubt, {spread.worst: None})


def missed_mode(problem: Continuous, draws: Floats, r_hat: float) -> Flaw | None:
    """A mode that no chain visits or, where the chains differ, that one of them never does."""
    if problem.unimodal:
        return None
    y = _unconstrained(problem, draws)
    heavy, light = modes_around(problem, y)
    if len(modes := heavy + light) < 2:
        return None
    visits = np.array([np.bincount(nearest_modes(modes, chain), minlength=len(modes)) for chain in y])
    missed = ((visits == 0).all(axis=0) | ((visits == 0).any(axis=0) & (r_hat > FAR_APART)))[: len(heavy)]
    if not missed.any():
        return None
    other = int(missed.argmax())
    home = int(np.where(np.arange(len(modes)) == other, -1, visits.sum(axis=0)).argmax())
    pair = [modes[m] for m in sorted((home, other))]
    return relabelling(problem, pair) or Flaw(
        f"{separate_modes(problem, pair[0].point, pair[1].point)} The chains do not move between them, so the draws "
        'do not give their weights. Bound the variables to one mode, or use method="metropolis" with a proposal that '
        "leaps between them.",
        {},
    )


def unexplored_neck(problem: Continuous, draws: Floats, spread: Spread, divergent: float) -> Flaw | None:
    """A funnel in which chains diverge at all, or are slow. They can look healthy by never entering its neck."""
    is_slow = spread.diagnostics.ess.min() < SLOW * draws[0].size
    return _funnel(problem, draws, centred_only=True) if (divergent or is_slow) and not problem.unimodal else None


def _unconstrained(problem: Continuous, draws: Floats) -> Floats:
    """[chain, draw, :], with 0 for a value that lies on a bound."""
    with np.errstate(all="ignore"):
        y = problem.to_unconstrained(draws.reshape(len(draws), -1).T)
    return np.nan_to_num(y, posinf=0, neginf=0).reshape(*draws.shape[1:], -1)


def relabelling(problem: Continuous, modes: list[Mode]) -> Flaw | None:
    """Variables that trade places between the first two modes. Of several such sets, the one that moves most."""
    if len(modes) < 2:
        return None
    first = modes[0]
    here, there, beside = problem.to_constrained(np.array([first.point, modes[1].point, first.point + first.sds]))
    moves = np.abs(there - here)
    lands_on = np.abs(there[:, None] - here) < SAME_PLACE * moves[:, None]
    traded = [int((moves / np.maximum(np.abs(beside - here), 0.01 * moves + 1e-300)).argmax())]
    while len(traded) == len(set(traded)) and lands_on[traded[-1]].any():
        traded.append(int(np.abs(there[traded[-1]] - here).argmin()))
    if len(traded) < 3 or traded[0] != traded[-1]:
        return None
    names = [problem.free_names[v] for v in sorted(traded[1:])]
    text = (
        f"The labels switch: the density has modes in which {listing(names)} trade places, so the mean of each says "
        f"little, and a longer run will not help. {ORDERING}"
    )
    return Flaw(text, dict.fromkeys(names))


def _funnel(problem: Continuous, draws: Floats, centred_only: bool = False) -> Flaw | None:
    """A variable that sets how much room others have. That room is inverse to the size of their gradient."""
    y = np.concatenate(_unconstrained(problem, draws))
    y, labels = y[:: max(len(y) // FUNNEL_DRAWS, 1)], problem.unconstrained_names
    try:
        sizes = np.abs(problem.unconstrained_density(y)[1])
    except NotApplicable:
        return None
    logs, ranks = np.log(np.nan_to_num(sizes, nan=1).clip(1e-100, 1e100)), y.argsort(axis=0).argsort(axis=0)
    if (count := int(TAIL * len(y))) < 20:
        return None
    # [scale, variable]: the log of how much steeper the variable is where the scale is low than where it is high.
    steeper = ((ranks < count) * 1.0 - (ranks >= len(y) - count)).T @ logs / count
    np.fill_diagonal(steeper, 0)
    steeper = steeper.clip(0) if centred_only else steeper
    scale, narrowest = np.unravel_index(np.abs(steeper).argmax(), steeper.shape)
    if abs(narrowing := steeper[scale, narrowest]) < np.log(NARROWING):
        return None
    name = _variable_behind(problem, labels[scale])
    held = list(dict.fromkeys(labels[v].partition("[")[0] for v in np.flatnonzero(steeper[scale] / narrowing > 0.7)))
    side, cure = "large", f"If they are standardized effects that {name} scales, write the model centred instead."
    if narrowing > 0:
        side = "small"
        cure = "Write the model non-centred: sample a standard normal z, and compute each effect as mean + scale * z."
    text = (
        f"The posterior is a funnel: where {name} is {side}, it squeezes {listing(held, 3)} into a neck that the "
        f"sampler cannot explore. {cure}"
    )
    return Flaw(text, {name: None} if name in problem.free_names else {})


def _variable_behind(problem: Continuous, label: str) -> Name:
    """The variable of which an unconstrained one such as "log(tau)" is a transform, if there is just one."""
    spellings = {form.format(name): name for name in problem.free_names for form in ("{}", "log({})", "logit({})")}
    return spellings.get(label, label)
