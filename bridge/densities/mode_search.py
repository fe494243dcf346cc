"""Where chains and ADVI start: the modes of a density on the unconstrained scale, climbed to from many scales.

Chains that all start in one mode agree with each other whether or not there are others. So each mode that matters
gets a start of its own, and a run that cannot reconcile them has a doubt.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import softmax

from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.clock import Clock
from bridge.core.errors import NoFeasibleState, NotApplicable

if TYPE_CHECKING:
    from bridge.models.continuous import Continuous

#: The distances of the starts from the model's own starting point, and then from the best mode in its sds.
SCALES, FURTHER_SCALES = (1.0, 3.0, 10.0, 30.0, 100.0, 1e3, 1e4, 1e6), (5.0, 20.0, 100.0)

#: A climb takes at most this many steps, and remembers this many.
MOST_STEPS, MEMORY = 150, 8

#: The most ends of climbs that are examined as modes, and the most variables for which a mode has correlations.
MOST_EXAMINED, MOST_CORRELATED = 10, 100

#: Two peaks are separate modes if the log density between them falls this far below both.
VALLEY = 1.0

#: A mode matters if leaving it out would change the weight, or a variance, by about this share.
NEGLIGIBLE = 0.01

#: The climbs of a search stop after this many seconds, unless a time limit allows fewer.
SEARCH_SECONDS = 10.0


class Mode(NamedTuple):
    """A peak, and the normal distribution `point + root z` that approximates the density around it.

    `widths` are the sds of each variable with the others held fixed. Where `root` is a vector, it is a diagonal.
    A point that only stands in for a mode is not a `peak`.
    """

    point: Floats
    height: float
    widths: Floats
    root: Floats
    peak: bool = True

    @property
    def sds(self) -> Floats:
        return np.linalg.norm(self.root, axis=1) if self.root.ndim == 2 else self.root

    @property
    def log_volume(self) -> float:
        return float(np.log(self.root.diagonal() if self.root.ndim == 2 else self.root).sum())

    @property
    def log_mass(self) -> float:
        """Laplace's approximation, less a constant."""
        return self.height + self.log_volume

    def offsets(self, z: Floats) -> Floats:
        return z @ self.root.T if self.root.ndim == 2 else z * self.root

    def standardized(self, y: Floats) -> Floats:
        """z for each of `y[point, :]`."""
        offsets = y - self.point
        return np.asarray(np.linalg.solve(self.root, offsets.T).T if self.root.ndim == 2 else offsets / self.root)

    def distances(self, y: Floats) -> Floats:
        return np.linalg.norm(self.standardized(y), axis=1)


def modes_of(problem: Continuous, seconds: float = SEARCH_SECONDS) -> list[Mode]:
    """What `find_modes` gives. A problem is searched once, for all methods and tests."""
    found = problem.derived(_none_yet)
    if not found:
        found += find_modes(problem, np.random.default_rng(0), min(seconds, SEARCH_SECONDS))
    return found


def is_searched(problem: Continuous) -> bool:
    """Whether a search has run, and reached a peak. It reaches none without a gradient."""
    return any(mode.peak for mode in problem.derived(_none_yet))


def _none_yet(problem: Continuous) -> list[Mode]:
    return []


def modes_around(problem: Continuous, y: Floats) -> tuple[list[Mode], list[Mode]]:
    """The modes that matter and those that do not, with any that only the chains `y[chain, draw, :]` have found."""
    ends = y[:MOST_EXAMINED, -1]
    with np.errstate(all="ignore"):
        try:
            known = [mode for mode in modes_of(problem) if mode.peak]
            modes = known and _examined(problem, ends, problem.unconstrained_log_density(ends), known, Clock(1))
        except NoFeasibleState:
            return [], []
    heavy = modes and _that_matter(modes)
    return heavy, [mode for mode in modes if not any(mode is each for each in heavy)]


def find_modes(problem: Continuous, rng: np.random.Generator, seconds: float = SEARCH_SECONDS) -> list[Mode]:
    """The modes that matter, the heaviest first.

    Some densities have none: that of a centred hierarchical model rises without end as the groups' spread shrinks.
    A point of positive density with unit widths then stands in for one.
    """
    with np.errstate(all="ignore"):
        starts, heights = _feasible_starts(problem, rng)
        ones, clock = np.ones(starts.shape[1]), Clock(seconds)
        plain = Mode(starts[0], heights[0], ones, ones, peak=False)
        try:
            ends = _climb(problem, starts[: 1 if problem.unimodal else None], plain, clock=Clock(seconds / 2))
            modes = _examined(problem, *ends, [], clock)
        except NotApplicable:  # there is no gradient
            return [plain]
        if not modes:
            return [plain]
        best = max(modes, key=lambda mode: mode.log_mass)
        if not problem.unimodal and clock.left > 0:
            further = best.point + best.offsets(_opposed_pairs(problem, FURTHER_SCALES, rng)[1])
            modes = _examined(problem, *_climb(problem, further, best, clock=clock), modes, clock)
        return _that_matter(modes)


def starts_near(problem: Continuous, modes: list[Mode], count: int, rng: np.random.Generator) -> Floats:
    """[start, :]: points around each mode in turn, twice as far out as its draws where the density allows that."""
    starts = []
    for mode in (modes[start % len(modes)] for start in range(count)):
        z = 2 * rng.standard_normal(len(mode.point))
        tried = mode.point + mode.offsets(np.outer([1, 0.5, 0.2, 0.01, 0], z))
        starts.append(tried[(problem.unconstrained_log_density(tried) > mode.height - z @ z - 5).argmax()])
    return np.array(starts)


def nearest_modes(modes: list[Mode], y: Floats) -> Ints:
    """For each of `y[point, :]`, the mode whose normal approximation is highest there."""
    return np.argmax([mode.height - mode.distances(y) ** 2 / 2 for mode in modes], axis=0)


def separate_modes(problem: Continuous, one: Floats, other: Floats) -> str:
    """The first sentence of a doubt, from two points on the unconstrained scale."""
    x = problem.to_constrained(np.array([one, other]))
    sizes = np.abs(x[0] - x[1])
    v = int((sizes / (np.abs(x).sum(axis=0) + 0.01 * sizes.max() + 1e-300)).argmax())
    first, second = x[:, v].round(2 - int(np.floor(np.log10(sizes[v] or 1)))) + 0.0
    places = f"{problem.free_names[v]} is near {first:.12g} in one, and near {second:.12g} in another"
    return f"The density has more than one mode: {places}."


def _opposed_pairs(problem: Continuous, scales: tuple[float, ...], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Each point's scale, and normal points of these scales with their mirror images. A costly model gets fewer."""
    size = len(problem.origin)
    each = np.repeat(scales, 3 if size <= MOST_CORRELATED and problem.work < 1e5 else 1)[:, None]
    points = each * rng.standard_normal((len(each), size))
    return np.concatenate([each, each]), np.concatenate([points, -points])


def _feasible_starts(problem: Continuous, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Points of positive density and their heights: at all scales, and at the numbers that the model mentions."""
    scales, offsets = _opposed_pairs(problem, SCALES, rng)
    offsets = np.where(problem.transformed, offsets / scales * (1 + np.log(scales)), offsets)  # these are logs already
    marks = np.union1d(problem.landmarks, -problem.landmarks)
    marks, size = marks if len(marks) else np.zeros(1), len(problem.free)
    spaced = marks[np.unique(np.linspace(0, len(marks) - 1, len(offsets) // 2).astype(int))]
    for count in (len(offsets) // 4, max(16_384 // size, 64)):
        x = np.concatenate([problem.landmark_points, np.outer(spaced, np.ones(size)), rng.choice(marks, (count, size))])
        x += rng.standard_normal(x.shape) * 10 ** rng.uniform(-6, 0, (len(x), 1))
        marked = problem.to_unconstrained(x)
        starts = np.vstack(
            [problem.origin, problem.origin + offsets, np.where(np.isfinite(marked), marked, problem.origin)]
        )
        heights = problem.unconstrained_log_density(starts)
        feasible = np.flatnonzero(heights > -np.inf)[:100]
        if len(feasible):
            return starts[feasible], heights[feasible]
        offsets = rng.standard_normal((count, len(problem.origin))) * 10 ** rng.uniform(-1, 2, (count, 1))
    raise NoFeasibleState("The search found no point of positive density. Check the evidence, or give tighter bounds.")


def _climb(
    problem: Continuous, starts: Floats, frame: Mode, steps: int = MOST_STEPS, clock: Clock | None = None
) -> tuple[Floats, Floats]:
    """The ends of L-BFGS from every start at once, and their heights. It works in the z of `frame`.

    SciPy's would call the density point by point, and gives up where it meets a density of zero.
    """

    def at(y: Floats) -> tuple[Floats, Floats]:
        heights, gradients = problem.unconstrained_density(y)
        slopes = gradients @ frame.root if frame.root.ndim == 2 else gradients * frame.root
        return np.where(np.isfinite((slopes**2).sum(axis=1)), heights, -np.inf), slopes

    y = starts.copy()
    heights, slopes = at(y)
    moves, changes = np.zeros((2, len(y), MEMORY, y.shape[1]))
    scales, lengths = 1 / np.maximum(np.linalg.norm(slopes, axis=1), 1e-12), np.ones(len(y))
    going = np.flatnonzero(heights > -np.inf)
    for _ in range(steps):
        tried = lengths[going, None] * _directions(slopes[going], moves[going], changes[going], scales[going])
        promised = (tried * slopes[going]).sum(axis=1)
        worthwhile = promised > 1e-10 + 1e-14 * np.abs(heights[going])
        going, tried, promised = going[worthwhile], tried[worthwhile], promised[worthwhile]
        if not len(going) or (clock and clock.left < 0):
            break
        new_heights, new_slopes = at(y[going] + frame.offsets(tried))
        better = new_heights >= heights[going] + 1e-4 * promised
        lengths[going] = np.where(better, 1, lengths[going] / 5)
        moved, move, change = going[better], tried[better], (slopes[going] - new_slopes)[better]
        y[moved] += frame.offsets(move)
        heights[moved], slopes[moved] = new_heights[better], new_slopes[better]
        curvatures = (move * change).sum(axis=1)
        concave = curvatures > 1e-6 * promised[better]
        longer = 5 * np.linalg.norm(move, axis=1) / np.maximum(np.linalg.norm(slopes[moved], axis=1), 1e-300)
        scales[moved] = np.where(concave, curvatures / (change**2).sum(axis=1), longer)
        for memory, latest in ((moves, move), (changes, change)):
            memory[moved] = np.concatenate([latest[:, None], memory[moved, :-1]], axis=1) * concave[:, None, None]
    return y, heights


def _directions(slopes: Floats, moves: Floats, changes: Floats, scales: Floats) -> Floats:
    """The two-loop recursion of L-BFGS, for each climb. The memory is [climb, age, :], and zero where it is empty."""
    curvatures = (moves * changes).sum(axis=2, keepdims=True)
    weighted, directions, shares = moves / np.where(curvatures > 0, curvatures, 1), slopes.copy(), []
    for age in range(MEMORY):
        shares.append((weighted[:, age] * directions).sum(axis=1, keepdims=True))
        directions -= shares[age] * changes[:, age]
    directions *= scales[:, None]
    for age in reversed(range(MEMORY)):
        directions += (
            shares[age] * moves[:, age] - (changes[:, age] * directions).sum(axis=1, keepdims=True) * weighted[:, age]
        )
    return directions


def _examined(problem: Continuous, ends: Floats, heights: Floats, known: list[Mode], clock: Clock) -> list[Mode]:
    """The known modes, and new ones among the ends: in turn the highest, and that whose height recurs most often."""
    modes, left = list[Mode](), heights > -np.inf
    repeats = (np.abs(heights[:, None] - heights) < 1e-4).sum(axis=1)

    def add(new: Mode) -> None:
        """Peaks with no valley between them are one mode. A climb can stall short of the top at a kink or an edge."""
        same = [m for m, mode in enumerate(modes) if _joined(problem, mode, new.point[None], np.array([new.height]))[0]]
        if not same:
            modes.append(new)
        elif new.log_mass > modes[same[0]].log_mass:
            modes[same[0]] = new
        left[left] = (heights[left] > new.height + 1) | ~_joined(problem, new, ends[left], heights[left])

    for mode in known:
        add(mode)
    for turn in range(MOST_EXAMINED if ends.shape[1] <= MOST_CORRELATED else 3):
        if left.any() and (clock.left > 0 or not turn):
            end = np.flatnonzero(left)[(repeats if turn % 2 else heights)[left].argmax()]
            left[end] = False
            if found := _mode_near(problem, ends[end], heights[end]):
                add(found)
    return modes


def _joined(problem: Continuous, mode: Mode, y: Floats, heights: Floats) -> Bools:
    """For each of `y[point, :]`, whether the straight way to the mode never dips well below the lower end."""
    joined = mode.distances(y) < 1
    if not joined.all():
        ways = mode.point + np.linspace(0, 1, 13)[1:-1, None, None] * (y[~joined] - mode.point)
        lowest = problem.unconstrained_log_density(ways.reshape(-1, y.shape[1])).reshape(ways.shape[:2]).min(axis=0)
        joined[~joined] = lowest > np.minimum(heights[~joined], mode.height) - VALLEY
    return joined


def _mode_near(problem: Continuous, y: Floats, height: float) -> Mode | None:
    """Climb on in coordinates that fit the place, until that gains nothing. None if the density keeps rising."""
    for _ in range(3):
        widths = _widths(problem, y, height)
        if not ((widths > 1e-11 * np.abs(y) + 1e-18) & (widths < 1e18)).all():
            break
        mode = Mode(y, height, widths, _root(problem, y, widths))
        (y,), (height,) = _climb(problem, y[None], mode, MOST_STEPS // 3)
        if height < mode.height + 0.01:
            return mode
    return None


def _widths(problem: Continuous, y: Floats, height: float) -> Floats:
    """Along each axis, about the distance at which the log density has fallen by 1/2. This also suits a kink."""
    widths, too_short, too_long = np.ones(len(y)), np.zeros(len(y)), np.full(len(y), np.inf)
    axes = np.arange(len(y))
    for _ in range(25):
        steps = np.equal.outer(axes, np.arange(len(y))) * widths
        falls = height - problem.unconstrained_log_density(np.concatenate([y + steps, y - steps])).reshape(2, -1)
        fall = np.where(np.isfinite(falls).all(axis=0), falls.mean(axis=0), falls.min(axis=0))
        too_short[axes[fall < 0.5]], too_long[axes[fall >= 0.5]] = widths[axes[fall < 0.5]], widths[axes[fall >= 0.5]]
        guesses = widths[axes] * np.sqrt(0.5 / fall.clip(0.005, 50))
        bracketed = (too_short[axes] > 0) & (too_long[axes] < np.inf)
        close = np.abs(fall - 0.5) < 0.2
        widths[axes] = np.where(bracketed & ~close, np.sqrt(too_short[axes] * too_long[axes]), guesses)
        axes = axes[~close & (too_long[axes] > 1.3 * too_short[axes])]
        if not len(axes):
            break
    return widths


def _root(problem: Continuous, y: Floats, widths: Floats) -> Floats:
    """The Cholesky factor of the covariance, from the gradients a little way off. Failing that, the widths."""
    if len(y) <= MOST_CORRELATED:
        steps = np.diag(widths) / 4
        above, below = np.split(problem.unconstrained_density(np.concatenate([y + steps, y - steps]))[1], 2)
        precision = (below - above) * widths * 2
        scales = np.sqrt(precision.diagonal())
        partial = (precision + precision.T) / 2 / np.outer(scales, scales)  # the widths are better for the diagonal
        if np.isfinite(partial).all() and np.linalg.eigvalsh(partial)[0] > 1e-12:
            return widths[:, None] * np.linalg.cholesky(np.linalg.inv(partial))
    return widths


def _that_matter(modes: list[Mode]) -> list[Mode]:
    """The heaviest, and then the others by their effect: a light mode matters if it lies far away."""
    shares = softmax([mode.log_mass for mode in modes])
    best = modes[shares.argmax()]
    effects = shares * [1 + (((mode.point - best.point) / best.sds) ** 2).max() for mode in modes]
    return [best] + [modes[m] for m in np.argsort(-effects) if modes[m] is not best and effects[m] > NEGLIGIBLE]
