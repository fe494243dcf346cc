"""The exact answer on a density of up to three variables: find its modes, then integrate around them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bridge.answers.marginals import Moments
from bridge.answers.moments import CUTS, Profile, ProfiledAnswer, below, computed_scores, moments_of
from bridge.core.arrays import Bools, Floats
from bridge.core.clock import Clock
from bridge.core.errors import NoFeasibleState, NotApplicable
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.progress import progress
from bridge.engines.builtin.quadrature.boxes import batches, nodes_of
from bridge.engines.builtin.quadrature.cubature import integrate
from bridge.engines.builtin.quadrature.lattice import lattices
from bridge.engines.builtin.quadrature.surface import FIRST_CUTS, Surface
from bridge.models.continuous import Continuous

#: The relative error that is aimed at, and the largest that passes without a doubt. The second is also the largest
#: share of the weight, or of a variance, that may lie at the edge of what floats can reach.
TOLERANCE, ACCEPTABLE = 1e-9, 1e-4

#: For a verdict this relative error is enough. It is far below the noise that a sampler may have.
VERDICT_ERROR = 2e-3

#: Seconds that quadrature for a verdict may take, unless the user gives `time_limit`.
VERDICT_SECONDS = 20.0

#: Boxes with a smaller share than this of every integral are dropped.
NEGLIGIBLE = 1e-14

#: An expectation calls f about this often, and only where the log density is within F_DEPTH of its highest.
F_CALLS, F_DEPTH = 1e6, 120.0


def on_density(problem: Continuous, limits: Limits = DEFAULT_LIMITS) -> ProfiledAnswer:
    """`log_z` is the log of the integral over the free variables."""
    with progress("Quadrature"):
        return _on_boxes(Surface(problem, limits=limits), ACCEPTABLE)


def for_verdicts(problem: Continuous, *, limits: Limits = DEFAULT_LIMITS) -> ProfiledAnswer:
    """The same, but with few points if they make it as sharp as a verdict needs."""
    clock = Clock(limits.time_allowed(VERDICT_SECONDS))
    with progress("Quadrature"):
        answer = None
        with suppress(NotApplicable, NoFeasibleState):  # the full search may succeed, or else says why not
            surface = Surface(problem, thrifty=True, limits=Limits(time=clock.limit))
            answer = _on_lattices(surface) if surface.is_costly else _on_boxes(surface, VERDICT_ERROR)
        if answer is None or answer.doubt:
            answer = _on_boxes(Surface(problem, limits=Limits(time=max(clock.left, 0))), VERDICT_ERROR)
    if answer.doubt or answer.profile.error < ACCEPTABLE / 100:
        return answer
    note = f"Quadrature stopped at a relative error of about {answer.profile.error:.1g}, enough for the verdicts."
    return replace(answer, notes=(note,))


def _on_lattices(surface: Surface) -> ProfiledAnswer | None:
    """The first answer that matches the one before it."""
    problem, before = surface.problem, None
    for x, logs in lattices(surface) if surface.has_one_peak else ():
        log_z = float(np.logaddexp.reduce(logs))
        weights = np.exp(logs - log_z)
        means = weights @ x
        sds = np.sqrt(weights @ (x - means) ** 2)
        moments = moments_of(problem, means, sds, points=x, weights=weights)
        if before is not None and sds.all():
            changes = np.abs(moments.to_numpy() - before.to_numpy()).T / np.where(moments.sds > 0, moments.sds, 1)
            if (error := float(changes.max())) <= VERDICT_ERROR:
                profile, nodes = _profile(problem, x, weights, means, sds, error), _nodes(problem, x, weights)
                return ProfiledAnswer(moments, log_z=log_z, profile=profile, nodes=nodes)
        before = moments
    return None


def _on_boxes(surface: Surface, acceptable: float) -> ProfiledAnswer:
    problem = surface.problem
    integral = first = Integral(surface, acceptable=acceptable)
    if len(problem.computed):  # rough moments of these give the units in which a second pass resolves them
        integral = Integral(surface, first.moments(), acceptable)
    x, weights, means, sds = integral.points, integral.weights, integral.means, integral.sds
    scores = (x - means) / sds
    far_out = integral.at_edge[:, None] & np.isinf(np.where(scores > 0, problem.bounds.high, problem.bounds.low))
    if (weights @ (far_out * scores**2) > ACCEPTABLE).any():
        raise NotApplicable("The density's tails are too heavy for it to have a mean and an sd. Give it bounds.")
    moments, profile = integral.moments(), _profile(problem, x, weights, means, sds, integral.error)
    doubt = first.doubt or (_unresolved_computed(integral, moments) if len(problem.computed) else None)
    return ProfiledAnswer(
        moments, log_z=integral.log_z, doubt=doubt, profile=profile, nodes=_nodes(problem, x, weights)
    )


def _nodes(problem: Continuous, x: Floats, weights: Floats) -> tuple[Floats, Floats] | None:
    return (x, weights) if problem.keeps_nodes else None


def _profile(problem: Continuous, x: Floats, weights: Floats, means: Floats, sds: Floats, error: float) -> Profile:
    scores, (one, other) = (x - means) / sds, problem.pairs.T
    kurtoses = ((scores**2 * np.sqrt(weights)[:, None]) ** 2).sum(axis=0)
    shares = np.column_stack([weights @ below(scores, cut) for cut in CUTS])
    return Profile(means, sds, kurtoses, shares, weights @ (scores[:, one] * scores[:, other]), error)


def _unresolved_computed(integral: "Integral", moments: Moments) -> str | None:
    """The doubt where a computed variable owes its variance to the edge of floats, or kept the boxes from settling."""
    problem, shares = integral.problem, np.zeros(len(integral.problem.computed))
    for span, scores in computed_scores(problem, integral.points, moments):
        extreme = integral.at_edge[span, None] | (np.abs(scores) * moments.sds[problem.computed] > 1e40)
        shares += integral.weights[span] @ (extreme * scores**2)
    for v in problem.computed[shares > 10 * ACCEPTABLE][:1]:
        return f"The tails of {problem.names[v]} are too heavy for it to have an sd. Take it out of the model."
    if integral.doubt:
        worst = problem.names[problem.computed[moments.sds[problem.computed].argmax()]]
        return f"Quadrature did not settle on the Deterministics, of which {worst} varies most. It may have no sd."
    return None


class Integral:
    """Boxes that resolve a density and its variances, and also those of computed variables given their `rough` moments.

    `points[node, variable]` are their nodes, with `weights` that sum to 1. `doubt` says why not to trust them, if so.
    """

    def __init__(self, surface: Surface, rough: Moments | None = None, acceptable: float = ACCEPTABLE) -> None:
        self.problem = problem = surface.problem
        self.surface, self.rough = surface, rough
        boxes, error = integrate(self._spreads, surface.first_boxes(), TOLERANCE, surface.budget)
        if error == np.inf:
            raise NotApplicable("The density is positive only on a set too thin to integrate over.")
        self.boxes, self.error = boxes.only(boxes.relative(boxes.sizes).max(axis=1) > NEGLIGIBLE), error
        self.doubt = None if error <= acceptable else unresolved(error)
        parts = zip(*map(self._nodes, batches(self.boxes.corners)), strict=True)
        self.points, weights, self.at_edge = map(np.concatenate, parts)
        self.weights, self.log_z = weights / weights.sum(), float(self.boxes.tops.max() + np.log(weights.sum()))
        if self.weights[self.at_edge].sum() > ACCEPTABLE:
            raise NotApplicable(_beyond_floats(problem, self.points[(self.weights * self.at_edge).argmax()]))
        self.means = self.surface.summit + self.weights @ (self.points - self.surface.summit)
        self.sds = np.sqrt(self.weights @ (self.points - self.means) ** 2)
        nearest = np.nan_to_num(problem.bounds.gaps(self.means), posinf=0)  # x is reckoned from its nearest bound
        if (self.sds <= 1e-11 * np.maximum(np.abs(self.means), nearest)).any():
            raise NotApplicable(
                "The density is too narrow for floating point, beside its distance from 0 or from its bounds. "
                "Shift or rescale its variables, and write None for a bound that does not bind."
            )

    def moments(self) -> Moments:
        return moments_of(self.problem, self.means, self.sds, points=self.points, weights=self.weights)

    def expectation(self, f: Callable[[Floats], float]) -> tuple[float, float, float]:
        """E[f(x)], E[|f(x)|], and the error of the first as a share of the second."""
        top, outermost = self.boxes.tops.max(), [0.0]

        def integrand(t: Floats) -> tuple[Floats, Floats]:
            x, logs = self.surface.at(t)
            values, depths = np.zeros(logs.shape), top - np.fmax(logs, -np.inf)
            values[depths < F_DEPTH] = [f(point) for point in x[depths < F_DEPTH]]
            outermost.append((np.abs(values) * np.exp(-depths))[(depths > F_DEPTH / 2) | _far(t)].max(initial=0))
            return -depths, np.stack([np.ones_like(values), values], axis=-1)

        boxes, error = integrate(integrand, self.surface.first_boxes(), TOLERANCE, F_CALLS)
        (total, signed), (_, size) = np.exp(boxes.tops) @ boxes.sums, np.exp(boxes.tops) @ boxes.sizes
        # If f grows as fast as the density falls, what lies beyond F_DEPTH is not negligible.
        return float(signed / total), float(size / total), float(max(error, max(outermost) / max(size, 1e-300)))

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        """[draw, variable], by rejection under a ceiling over each box. If one proves too low, all starts again."""
        low, widths = self.boxes.corners[:, 0], self.boxes.widths
        ceilings, kept = self.boxes.tops + self.boxes.ridges.sum(axis=1) + 0.3, list[Floats]()
        while sum(map(len, kept)) < count:
            chances = np.exp(ceilings - ceilings.max()) * widths.prod(axis=1)
            box = rng.choice(len(chances), 2**16, p=chances / chances.sum())
            x, logs = self.surface.at(low[box] + widths[box] * rng.random(widths[box].shape))
            kept.append(x[logs > ceilings[box] - rng.exponential(size=len(box))])
            if (over := logs > ceilings[box]).any():
                np.maximum.at(ceilings, box[over], logs[over] + 1)
                kept = []
        return np.concatenate(kept)[:count]

    def _spreads(self, t: Floats) -> tuple[Floats, Floats]:
        x, logs = self.surface.at(t)
        squares = np.minimum(np.abs(x - self.surface.summit), 1e101) ** 2
        functions = [np.ones(logs.shape), *np.moveaxis(squares, -1, 0)]
        if self.rough is not None:
            parts = computed_scores(self.problem, x.reshape(-1, x.shape[-1]), self.rough)
            functions.append(np.concatenate([np.nansum(scores**2, axis=1) for _, scores in parts]).reshape(logs.shape))
        return np.fmax(logs, -np.inf), np.stack(functions, axis=-1)

    def _nodes(self, corners: Floats) -> tuple[Floats, Floats, Bools]:
        t, rule = nodes_of(corners)
        x, logs = self.surface.at(t)
        for point in x[np.isnan(logs)][:1]:
            self.doubt = (
                f"The log density is undefined or overflows at {self.problem.described(point)}, next to where it has "
                "weight; it was taken for zero there. Rule such points out with `bounds` or pymc.math.switch."
            )
        weights = rule * np.exp(logs - self.boxes.tops.max())
        kept = weights > 0
        return x[kept], weights[kept], self.problem.bounds.at_edge(x[kept]) | _far(t[kept])


def _beyond_floats(problem: Continuous, x: Floats) -> str:
    """Why a density with weight at the point x, on the edge of what floats can reach, cannot be integrated."""
    for v in np.flatnonzero(problem.bounds.gaps(x) < 1e-13 * np.abs(x))[:1]:
        return (
            f"Too much of the density's weight lies closer to the bound {problem.free_names[v]} = {x[v]:g} than "
            "floating point can tell apart. Use the distance from that bound as the variable, or a logit."
        )
    return (
        "The density does not fall off towards its bounds, so its integral is infinite or beyond floats. "
        "Check the sign of the log density, or give tighter bounds."
    )


def _far(t: Floats) -> Bools:
    """[..., axis] to [...]: whether a point is near the end of the boxes."""
    return np.asarray((np.abs(t) > FIRST_CUTS[-1] - 2).any(axis=-1))


def unresolved(error: float) -> str | None:
    """The doubt that a relative error calls for."""
    if error <= ACCEPTABLE:
        return None
    return (
        f"Quadrature did not settle: its relative error may be {min(error, 1):.1g}. "
        "Give sharp edges as bounds, change variables, or use a sampler."
    )
