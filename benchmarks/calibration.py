"""How often verdicts are wrong: `judge` on correct samplers, and on samplers with a planted fault."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from typing import Any

import numpy as np

import bridge
from benchmarks.harness import DATA, Table
from benchmarks.networks import ising, leaf_evidence
from bridge import chapter
from bridge.answers.events import Events
from bridge.core.arrays import Floats, Ints
from bridge.engines import enumeration
from bridge.engines.builtin.graph.blocks import single_variables
from bridge.engines.builtin.graph.junction_tree import draw_states
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.engines.builtin.kernels.sweeps import sweep
from bridge.models.spec import Discrete
from bridge.queries.infer import problem_of

CHAINS = 4
SHIFT = 0.04
AMPLE_ESS = 20_000
STATUSES = ("agrees", "passes", "unconverged", "disagrees")


class Case:
    def __init__(self, model: Any, evidence: Any) -> None:
        self.model, self.evidence = model, evidence
        self.problem: Discrete = problem_of(model, evidence)
        self.unobserved = [v for v in range(len(self.problem.variables)) if v not in self.problem.observed]

    def status(self, states: Ints, **limits: float) -> str:
        """The verdict on `states[chain, draw, variable]`."""
        draws = {self.problem.names[v]: states[..., v] for v in self.unobserved}
        return bridge.judge(self.model, self.evidence, draws, **limits).status


def small_cases(rng: np.random.Generator) -> Iterator[Case]:
    """The chapter's models, weak to strong grids, and random networks with rare states, without end."""
    while True:
        for example in (chapter.field, chapter.weather, chapter.sprinkler, chapter.elimination, chapter.asia):
            yield Case(*example())
        yield Case(ising(3, rng.uniform(0.1, 1.2), rng), {})
        for _ in range(3):
            sizes = rng.integers(2, 5, 6)
            parents = {v: rng.permutation(v)[:2].tolist() for v in range(6)}
            spread = rng.choice([0.3, 1.0])
            tables = {v: rng.dirichlet([spread] * sizes[v], tuple(sizes[parents[v]])) for v in range(6)}
            network = bridge.BayesianNetwork({v: list(range(sizes[v])) for v in range(6)}, parents, tables)
            yield Case(network, leaf_evidence(network, int(rng.integers(2**31)), share=1))


def independent(case: Case, draws: int, rng: np.random.Generator) -> Ints:
    return draw_states(graph_of(case.problem), CHAINS * draws, rng).reshape(CHAINS, draws, -1)


def held(states: Ints, rng: np.random.Generator, lengths: tuple[int, ...] = (3, 10, 30, 100)) -> Ints:
    """A slow chain with the same distribution: it keeps each state for one of the `lengths` on average."""
    moves = rng.random(states.shape[:2]) < 1 / rng.choice(lengths)
    return np.take_along_axis(states, (moves.cumsum(axis=1) - moves[:, :1])[..., None], axis=1)


def plain_gibbs(case: Case, draws: int, rng: np.random.Generator) -> Ints:
    """From random starts, so that on the strong grids and on `asia` all chains are sometimes in one mode."""
    posterior = graph_of(case.problem).posterior
    plain = single_variables(posterior.factors)
    chains = [
        sweep(plain.buckets, plain.offsets, posterior.feasible_state(rng), 100 + draws, rng)[100:]
        for _ in range(CHAINS)
    ]
    return posterior.model_states(np.array(chains))


CORRECT: dict[str, Callable[[Case, int, np.random.Generator], Ints]] = {
    "independent draws": independent,
    "independent draws, each held a while": lambda case, draws, rng: held(independent(case, draws, rng), rng),
    "plain Gibbs": plain_gibbs,
}


def correct_runs(runs: int, rng: np.random.Generator, files: tuple[str, ...] = ()) -> dict[str, Counter[str]]:
    """The verdicts on each correct sampler, and under "ample" on all runs whose smallest ESS is AMPLE_ESS or more."""
    networks = [bridge.load(DATA / "bif" / f"{name}.bif.gz") for name in files]
    cases = [
        *islice(small_cases(rng), 27),
        *(Case(net, leaf_evidence(net, int(rng.integers(2**31)), share=1)) for net in networks),
    ]
    counts: dict[str, Counter[str]] = {name: Counter() for name in (*CORRECT, "ample")}
    for name, sampler in CORRECT.items():
        for case in islice(cycle(cases), runs):
            states = sampler(case, rng.choice([100, 500, 2000, 5500, 10_000, 20_000]), rng)
            status = case.status(states)
            counts[name][status] += 1
            if states[..., 0].size >= AMPLE_ESS and _smallest_ess(case, states) >= AMPLE_ESS:
                counts["ample"][status] += 1
    return counts


def _smallest_ess(case: Case, states: Ints) -> float:
    """As ArviZ would report it, which is full for a state that never changes."""
    return Events(case.problem).estimate(np.ascontiguousarray(states.transpose(2, 0, 1), np.int8))[1].ess.min()


class Space:
    """Every joint state of a small case, on which a faulty sampler's distribution can be worked out exactly."""

    def __init__(self, case: Case) -> None:
        problem = case.problem
        self.unobserved, self.sizes = case.unobserved, problem.variables.sizes
        self.states = np.indices(self.sizes).reshape(len(self.sizes), -1).T
        terms = [(tuple(scope), np.exp(table)) for scope, table in enumeration.log_tables(problem)]
        self.factors, evidence = terms[: len(problem.scopes)], terms[len(problem.scopes) :]
        self.likelihood = self.product(evidence)
        weights = self.product(self.factors) * self.likelihood
        self.posterior = weights / weights.sum()

    def product(self, factors: list[tuple[tuple[int, ...], Floats]]) -> Floats:
        return np.prod([table[tuple(self.states[:, scope].T)] for scope, table in factors], axis=0)

    def marginal(self, weights: Floats, scope: list[int]) -> Floats:
        sizes = self.sizes[scope]
        return np.bincount(np.ravel_multi_index(tuple(self.states[:, scope].T), sizes), weights)

    def shift(self, faulty: Floats) -> float:
        """The most that a marginal, or a joint probability of one factor's scope, is moved."""
        free = self.unobserved
        scopes = [[v] for v in free] + [[v for v in scope if v in free] for scope, _ in self.factors]
        return max(np.abs(self.marginal(faulty - self.posterior, scope)).max() for scope in scopes if scope)


def _dropped_hastings(space: Space, rng: np.random.Generator) -> Floats:
    """Proposals drawn from a fixed q, and accepted on p(x') / p(x) alone, leave p q stationary."""
    return space.posterior * space.product([((v,), rng.dirichlet([3] * size)) for v, size in enumerate(space.sizes)])


def _transposed(space: Space, rng: np.random.Generator) -> Floats:
    factors = list(space.factors)
    scope, table = factors[f := rng.integers(len(factors))]
    factors[f] = scope, table.T if table.shape == table.T.shape else table
    return space.product(factors) * space.likelihood


def _one_mode(space: Space, rng: np.random.Generator) -> Floats:
    v = rng.choice(space.unobserved)
    return space.posterior * (space.states[:, v] == space.marginal(space.posterior, [v]).argmax())


FAULTS: dict[str, Callable[[Space, np.random.Generator], Floats]] = {
    "Hastings term dropped": _dropped_hastings,
    "factor counted twice": lambda s, rng: s.posterior * s.product([s.factors[rng.integers(len(s.factors))]]),
    "evidence ignored": lambda s, rng: s.product(s.factors),
    "table transposed": _transposed,
    "variables shuffled": lambda s, rng: s.product([((v,), s.marginal(s.posterior, [v])) for v in range(len(s.sizes))]),
    "stuck in one mode": _one_mode,
    "constant": lambda s, rng: 1.0 * (np.arange(len(s.states)) == rng.choice(len(s.states), p=s.posterior)),
}


#: These leave each variable's conditional distribution as it was, or may do so.
GLOBAL_FAULTS = ("stuck in one mode", "constant")


def faulty_cases(fault: str, rng: np.random.Generator) -> Iterator[tuple[Case, Callable[[int], Ints]]]:
    """Cases, each with a function that makes so many independent draws a chain from a faulty distribution."""
    for case in small_cases(rng):
        space = Space(case)
        faulty = FAULTS[fault](space, rng)
        if not faulty.any() or (shift := space.shift(faulty := faulty / faulty.sum())) < SHIFT:
            continue
        if fault not in GLOBAL_FAULTS:  # dilute the fault until it is just large enough to count
            faulty = space.posterior + (faulty - space.posterior) * SHIFT / shift
        yield case, lambda draws, states=space.states, p=faulty: states[rng.choice(len(p), (CHAINS, draws), p=p)]


def faulty_runs(fault: str, runs: int, rng: np.random.Generator) -> tuple[Counter[str], Counter[str]]:
    """The verdicts on runs of any length, half of them slow, and on runs of 20,000 independent draws."""
    any_length: Counter[str] = Counter()
    long: Counter[str] = Counter()
    for case, draw in islice(faulty_cases(fault, rng), runs):
        states = draw(int(10 ** rng.uniform(1.5, 4.3)))
        any_length[case.status(held(states, rng) if rng.random() < 0.5 else states)] += 1
        long[case.status(draw(20_000 // CHAINS))] += 1
    return any_length, long


def shares(counts: Counter[str], statuses: tuple[str, ...] = STATUSES) -> list[str]:
    return [f"{counts[status] / counts.total():.1%}" for status in statuses]


def run() -> list[Table]:
    rng = np.random.default_rng(0)
    counts = correct_runs(210, rng, ("alarm", "child", "hepar2") if DATA.is_dir() else ())
    ample = counts.pop("ample")
    counts |= {"all": sum(counts.values(), Counter()), f"those with ESS of {AMPLE_ESS:,} or more": ample}
    correct = Table(
        "Verdicts on correct samplers",
        "`judge` on four chains of 100 to 20,000 draws. The models are the chapter's, Ising grids from weak to strong, "
        "random networks with rare states, and alarm, child and hepar2.",
        ["sampler", "runs", *STATUSES],
        [[name, found.total(), *shares(found)] for name, found in counts.items()],
    )
    faulty = Table(
        "Verdicts on planted faults",
        f"The first five faults are diluted until they move no probability by more than {SHIFT}; the last two move "
        "one by that or more. Runs of any length have four chains of 30 to 20,000 draws, and half of them mix slowly.",
        [
            "fault",
            "runs of each kind",
            "any length: agrees",
            "any length: passes",
            *(f"20,000 draws: {status}" for status in STATUSES),
        ],
    )
    for fault in FAULTS:
        any_length, long = faulty_runs(fault, 100, rng)
        faulty.rows.append([fault, long.total(), *shares(any_length, ("agrees", "passes")), *shares(long)])
    return [correct, faulty]
