"""Verdicts where there is no exact answer: the test of draws against the model itself, its errors and its cost."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

import bridge
from benchmarks import calibration
from benchmarks.calibration import CHAINS, Case, held, independent, shares
from benchmarks.harness import DATA, Table, duration
from benchmarks.networks import ising, leaf_evidence
from bridge.checking.judge import sample_of
from bridge.checking.ladder import judge_sample
from bridge.checking.reference import Reference
from bridge.core.arrays import Floats
from bridge.models.spec import Problem
from bridge.queries.infer import problem_of

STATUSES = ("passes", "unconverged", "disagrees")

#: The draws a chain that make 10,000 effective ones, if they are independent.
DRAWS = 10_000 // CHAINS

Runs = Callable[[np.random.Generator], Iterator[str]]


def status(problem: Problem, values: Floats) -> str:
    """What `judge` says of `values[chain, draw, variable]` when it has no exact answer."""
    reference = Reference(problem, {})
    sample = sample_of(reference, dict(zip(problem.names, np.moveaxis(values, 2, 0), strict=True)))
    return judge_sample(sample, reference, None, None).status


def wide_network(rng: np.random.Generator) -> Case:
    """40 variables with up to three parents. A quarter of the entries are zero, and a tenth of the tables logical."""
    sizes, tables = rng.integers(2, 4, 40), {}
    parents = {v: rng.permutation(v)[:3].tolist() for v in range(40)}
    for v in range(40):
        weights = rng.dirichlet([1] * sizes[v], tuple(sizes[parents[v]]))
        dropped = rng.random(weights.shape) < (1 if rng.random() < 0.1 else 0.4)
        weights[dropped & (weights < weights.max(axis=-1, keepdims=True))] = 0
        tables[v] = weights / weights.sum(axis=-1, keepdims=True)
    network = bridge.BayesianNetwork({v: list(range(sizes[v])) for v in range(40)}, parents, tables)
    return Case(network, leaf_evidence(network, int(rng.integers(2**31))))


class Family(NamedTuple):
    """A continuous problem, and `draw(normals[..., variable], **fault)`, which turns normal draws into exact ones.

    `noise` scales the noise of the model that is drawn from. With `jacobian=False`, a positive variable is drawn as a
    sampler on the log scale would draw it if it left the Jacobian out.
    """

    problem: Problem
    draw: Callable[..., Floats]


def _gamma(shape: float, normals: Floats) -> Floats:
    return _inverse(lambda x: special.gammainc(shape, x), np.geomspace(1e-12, 400, 20_000), normals)


def _inverse(cdf: Callable[[Floats], Floats], grid: Floats, normals: Floats) -> Floats:
    return np.interp(special.ndtr(normals), cdf(grid), grid)


def regression(rng: np.random.Generator) -> Family:
    """Five coefficients, an uncentred predictor and an unknown noise, under flat priors."""
    rows = int(rng.integers(15, 30))
    design = np.column_stack([np.ones(rows), rng.normal(10, 2, rows), rng.normal(size=(rows, 3))])
    y = design @ rng.normal(size=5) + rng.normal(size=rows)
    fit, (squares,), *_ = np.linalg.lstsq(design, y, rcond=None)
    root = np.linalg.cholesky(np.linalg.inv(design.T @ design))

    def log_density(a, b, c, d, e, sigma):
        means = sum(coefficient * column for coefficient, column in zip((a, b, c, d, e), design.T, strict=True))
        return -rows * np.log(sigma) - ((means - y) ** 2).sum() / (2 * sigma**2)

    def draw(normals, noise=1.0, jacobian=True, mean_field=False):
        sigma = np.sqrt(squares / 2 / _gamma((rows - 5 - jacobian) / 2, normals[..., 5:]))
        errors = normals[..., :5] / np.linalg.norm(design, axis=0) if mean_field else normals[..., :5] @ root.T
        return np.concatenate([fit + sigma * errors, sigma / noise], axis=-1)

    bounds = dict.fromkeys("abcde", (None, None)) | {"sigma": (0, None)}
    return Family(bridge.Density(log_density, bounds).given(), draw)


def hierarchical(rng: np.random.Generator) -> Family:
    """Six group means round a common one, centred or not. The groups' sd has a half-normal prior."""
    errors, centred = rng.uniform(0.5, 2, 6), rng.random() < 0.5
    y = rng.normal(0, np.sqrt(rng.choice([0.3, 4]) + errors**2))

    def log_density(mu, tau, *groups):
        means = groups if centred else [mu + tau * group for group in groups]
        prior = sum(-(((g - mu) / tau) ** 2) / 2 - np.log(tau) if centred else -(g**2) / 2 for g in groups)
        return prior - tau**2 / 18 - sum(((m - seen) / e) ** 2 / 2 for m, seen, e in zip(means, y, errors, strict=True))

    def draw(normals, noise=1.0, jacobian=True):
        variances = (noise * errors) ** 2

        def pooled(tau):
            weights = 1 / (variances + tau**2)
            return weights, (weights * y).sum(-1, keepdims=True) / weights.sum(-1, keepdims=True)

        def cdf(tau):
            weights, mean = pooled(tau[:, None])
            logs = (np.log(weights) - weights * (y - mean) ** 2).sum(-1) / 2 - np.log(weights.sum(-1)) / 2 - tau**2 / 18
            mass = np.exp(logs - logs.max()) * tau**jacobian
            return (mass.cumsum() - mass / 2) / mass.sum()

        tau = _inverse(cdf, np.geomspace(1e-6, 30, 20_000), normals[..., 1:2])
        weights, mean = pooled(tau)
        mu = mean + normals[..., :1] / np.sqrt(weights.sum(-1, keepdims=True))
        standard = tau * weights * (y - mu) + np.sqrt(variances * weights) * normals[..., 2:]
        return np.concatenate([mu, tau, mu + tau * standard if centred else standard], axis=-1)

    bounds = {"mu": (None, None), "tau": (0, None)} | {f"group {g}": (None, None) for g in range(6)}
    return Family(bridge.Density(log_density, bounds).given(), draw)


def bounded(rng: np.random.Generator) -> Family:
    """A precision, a heavy-tailed variable that depends on it, a share, and one with an edge that `bounds` lacks."""
    import pytensor.tensor as pt

    shape, a, b, edge = rng.uniform(2.5, 5), rng.uniform(1.5, 4), rng.uniform(1.5, 4), rng.normal(0, 0.5)

    def log_density(rate, x, share, cut):
        logs = (
            (shape - 0.5) * np.log(rate) - rate - rate * x**2 / 2 + (a - 1) * np.log(share) + (b - 1) * np.log1p(-share)
        )
        return logs + pt.switch(cut > edge, -(cut**2) / 2, -np.inf)

    def draw(normals, noise=1.0, jacobian=True):
        rate, first, second = _gamma(shape - 1 + jacobian, normals[..., 0]), a - 1 + jacobian, b - 1 + jacobian
        grid = special.expit(np.linspace(-25, 25, 20_000))
        share = _inverse(lambda x: special.betainc(first, second, x), grid, normals[..., 2])
        cut = -special.ndtri(special.ndtr(-edge) * special.ndtr(normals[..., 3]))
        return np.stack([rate, noise * normals[..., 1] / np.sqrt(rate), share, cut], axis=-1)

    bounds = {"rate": (0, None), "x": (None, None), "share": (0, 1), "cut": (None, None)}
    return Family(bridge.Density(log_density, bounds).given(), draw)


def field(rng: np.random.Generator) -> Family:
    """A ring of twelve normal variables."""
    ring = np.roll(np.eye(12), 1, axis=0)
    precision = np.eye(12) - rng.uniform(0.15, 0.49) * (ring + ring.T)
    root = np.linalg.cholesky(np.linalg.inv(precision))

    def draw(normals, noise=1.0, mean_field=False):
        return noise * (normals if mean_field else normals @ root.T)

    return Family(bridge.GaussianField(range(12), np.zeros(12), sparse.csr_array(precision)).given(), draw)


def _normals(family: Family, draws: int, rng: np.random.Generator, memory: float = 0.0) -> Floats:
    """[chain, draw, variable]: standard normal draws, each with the correlation `memory` to the one before."""
    from scipy.signal import lfilter

    noise = rng.standard_normal((CHAINS, draws, len(family.problem.names)))
    noise[:, 1:] *= np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], noise, axis=1)


def _families(makers: tuple[Callable[..., Family], ...], rng: np.random.Generator) -> Iterator[Family]:
    """Each model serves for a few runs, since building its gradient takes longer than judging a run."""
    for maker in cycle(makers):
        yield from [maker(rng)] * 5


def _correct_discrete(make: Callable[[np.random.Generator], Case]) -> Runs:
    def runs(rng: np.random.Generator) -> Iterator[str]:
        for sampler in cycle(calibration.CORRECT.values()):
            case = make(rng)
            yield status(case.problem, sampler(case, rng.choice([500, 2000, 5000, 10_000]), rng))

    return runs


def _correct_continuous(maker: Callable[..., Family]) -> Runs:
    def runs(rng: np.random.Generator) -> Iterator[str]:
        for family, kind in zip(_families((maker,), rng), cycle(("independent", "drifting", "held")), strict=False):
            draws = rng.choice([500, 2000, 5000] if kind == "independent" else [2000, 5000])
            values = family.draw(_normals(family, draws, rng, rng.choice([0.6, 0.9]) if kind == "drifting" else 0))
            yield status(family.problem, held(values, rng, (2, 5, 15)) if kind == "held" else values)

    return runs


CORRECT: dict[str, Runs] = {
    "grids": _correct_discrete(lambda rng: Case(ising(8, rng.uniform(0.1, 0.5), rng), None)),
    "wide networks with zeros": _correct_discrete(wide_network),
    "regressions": _correct_continuous(regression),
    "hierarchical models": _correct_continuous(hierarchical),
    "bounded models": _correct_continuous(bounded),
}


def _small(fault: str) -> Runs:
    return lambda rng: (status(case.problem, draw(DRAWS)) for case, draw in calibration.faulty_cases(fault, rng))


def _couplings(count: int | None, weakest: float, strongest: float) -> Runs:
    """An 8x8 grid in which so many couplings, or all, are 20% too weak or too strong."""

    def runs(rng: np.random.Generator) -> Iterator[str]:
        for power in cycle((0.8, 1.2)):
            model = ising(8, rng.uniform(weakest, strongest), rng)
            wrong = 64 + rng.permutation(len(model.factors) - 64)[:count]
            factors = [(scope, table ** (power if f in wrong else 1)) for f, (scope, table) in enumerate(model.factors)]
            yield status(
                problem_of(model), independent(Case(bridge.MarkovNetwork(model.variables, factors), None), DRAWS, rng)
            )

    return runs


def _mean_field_of_grid(rng: np.random.Generator) -> Iterator[str]:
    while True:
        model = ising(8, rng.uniform(0.1, 0.5), rng)
        chances = bridge.infer(model, None, "mean-field", seed=0).to_numpy()[:, 1]
        yield status(problem_of(model), rng.random((CHAINS, DRAWS, len(chances))) < chances)


def _faulty(makers: tuple[Callable[..., Family], ...], *faults: dict[str, object]) -> Runs:
    def runs(rng: np.random.Generator) -> Iterator[str]:
        for family, fault in zip(_families(makers, rng), cycle(faults), strict=False):
            yield status(family.problem, family.draw(_normals(family, DRAWS, rng), **fault))

    return runs


FAULTS: dict[str, Runs] = {
    **{fault: _small(fault) for fault in calibration.FAULTS if fault not in calibration.GLOBAL_FAULTS},
    "a grid's coupling off by 20%": _couplings(None, 0.1, 0.5),
    "draws from mean field, on a grid": _mean_field_of_grid,
    "noise scale off by 20%": _faulty((regression, hierarchical, bounded, field), {"noise": 0.8}, {"noise": 1.2}),
    "Jacobian dropped": _faulty((regression, hierarchical, bounded), {"jacobian": False}),
    "draws from mean field, continuous": _faulty((regression, field), {"mean_field": True}),
}

#: Faults at the limit of what 10,000 draws can show, or beyond what the test can see.
HARD_FAULTS: dict[str, Runs] = {
    "one edge of 112 off by 20%, coupling 0.2 to 0.4": _couplings(1, 0.2, 0.4),
    **{fault: _small(fault) for fault in calibration.GLOBAL_FAULTS},
}


def counted(runs: Runs, count: int, rng: np.random.Generator) -> Counter[str]:
    return Counter(islice(runs(rng), count))


def _rows(kinds: dict[str, Runs], count: int, rng: np.random.Generator, total: str | None) -> list[list[object]]:
    counts = {name: counted(runs, count, rng) for name, runs in kinds.items()}
    if total:
        counts[total] = sum(counts.values(), Counter())
    return [[name, found.total(), *shares(found, STATUSES)] for name, found in counts.items()]


def _cost(name: str, model: object, evidence: object, draws: int | None) -> list[object]:
    started = time.process_time()
    answer = bridge.infer(model, evidence, "gibbs", seed=0, draws=draws)
    sampling = time.process_time() - started
    sample = sample_of(Reference(problem_of(model, evidence), {}), answer.trace)
    started = time.process_time()
    assert sample.impossible() is None and sample.balance.flaw is None
    testing = time.process_time() - started
    return [
        name,
        f"{answer.chains * answer.draws:,}",
        duration(sampling),
        duration(testing),
        f"{testing / sampling:.2f}",
    ]


def cost_table() -> Table:
    rng = np.random.default_rng(0)
    jobs = [(f"{side}x{side} grid", ising(side, 0.25, rng), None, None) for side in (10, 20, 40)]
    jobs += [("20x20 grid", jobs[1][1], None, draws) for draws in (2500, 50_000)]
    for name in ("alarm", "hepar2", "andes") if DATA.is_dir() else ():
        network = bridge.load(DATA / "bif" / f"{name}.bif.gz")
        jobs.append((name, network, leaf_evidence(network), None))
    _cost(*jobs[0])  # to load the kernels
    return Table(
        "The cost of testing draws against the model",
        "CPU time of `gibbs`, and of testing its draws against the model's tables, which includes reading them.",
        ["model", "draws", "gibbs", "the test", "ratio"],
        [_cost(*job) for job in jobs],
    )


def run() -> list[Table]:
    rng = np.random.default_rng(0)
    correct = Table(
        "Correct samplers, with no exact answer",
        "Four chains of 500 to 10,000 draws. A third of the runs are independent draws, and a third hold each draw for "
        "a while. The rest are plain Gibbs chains from random starts, or continuous chains that drift slowly.",
        ["models", "runs", *STATUSES],
        _rows(CORRECT, 66, rng, "all"),
    )
    faulty = Table(
        "Planted faults, with no exact answer",
        "10,000 independent draws. The first five faults are those of the study with an exact answer, diluted in the "
        "same way. The rows after the total show the limits of the test.",
        ["fault", "runs", *STATUSES],
        _rows(FAULTS, 40, rng, "all of these") + _rows(HARD_FAULTS, 20, rng, None),
    )
    return [correct, faulty, cost_table()]
