"""How often verdicts are wrong: `judge` on correct samplers, and on samplers with a planted fault."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np

import bridge
from benchmarks.harness import DATA, Table
from benchmarks.networks import ising, leaf_evidence
from bridge import chapter
from bridge.answers.draws import posterior_positions, unobserved
from bridge.answers.graph_events import Events
from bridge.core.arrays import Floats, Ints
from bridge.engines.builtin.blocks import single_variables
from bridge.engines.builtin.factor_graph import FactorGraph
from bridge.engines.builtin.junction_tree import draw_states
from bridge.engines.builtin.kernels.factors import unpack
from bridge.engines.builtin.kernels.sweeps import sweep
from bridge.engines.builtin.lowering import graph_of

CHAINS = 4
SHIFT = 0.04
AMPLE_ESS = 20_000
STATUSES = ("agrees", "unconverged", "disagrees")


class Case(NamedTuple):
    model: Any
    evidence: Any

    @property
    def graph(self) -> FactorGraph:
        return graph_of(self.model.given(self.evidence))

    def status(self, states: Ints) -> str:
        """The verdict on `states[chain, draw, variable]`."""
        graph = self.graph
        return bridge.judge(*self, {graph.names[v]: states[..., v] for v in unobserved(graph)}).status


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


def independent(graph: FactorGraph, draws: int, rng: np.random.Generator) -> Ints:
    return draw_states(graph, CHAINS * draws, rng).reshape(CHAINS, draws, -1)


def held(states: Ints, rng: np.random.Generator) -> Ints:
    """A slow chain with the same distribution: it keeps each state for 3 to 100 draws on average."""
    moves = rng.random(states.shape[:2]) < 1 / rng.choice([3, 10, 30, 100])
    return np.take_along_axis(states, (moves.cumsum(axis=1) - moves[:, :1])[..., None], axis=1)


def plain_gibbs(graph: FactorGraph, draws: int, rng: np.random.Generator) -> Ints:
    """From random starts, so that on the strong grids and on `asia` all chains are sometimes in one mode."""
    posterior = graph.posterior
    plain = single_variables(posterior.factors)
    chains = [
        sweep(plain.buckets, plain.offsets, posterior.feasible_state(rng), 100 + draws, rng)[100:]
        for _ in range(CHAINS)
    ]
    return posterior.model_states(np.array(chains))


CORRECT: dict[str, Callable[[FactorGraph, int, np.random.Generator], Ints]] = {
    "independent draws": independent,
    "independent draws, each held a while": lambda graph, draws, rng: held(independent(graph, draws, rng), rng),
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
            graph = case.graph
            states = sampler(graph, rng.choice([100, 500, 2000, 5500, 10_000, 20_000]), rng)
            status = case.status(states)
            counts[name][status] += 1
            if states[..., 0].size >= AMPLE_ESS and _smallest_ess(graph, states) >= AMPLE_ESS:
                counts["ample"][status] += 1
    return counts


def _smallest_ess(graph: FactorGraph, states: Ints) -> float:
    """As ArviZ would report it, which is full for a state that never changes."""
    positions = posterior_positions(graph)[states + graph.variables.starts[:-1]]
    return Events(graph).estimate(np.ascontiguousarray(positions.transpose(2, 0, 1), np.int8))[1].ess.min()


class Space:
    """Every joint state of a small case, on which a faulty sampler's distribution can be worked out exactly."""

    def __init__(self, case: Case) -> None:
        self.graph = graph = case.graph
        self.states = np.indices(graph.variables.sizes).reshape(len(graph.names), -1).T
        self.factors = [(scope, np.exp(table)) for scope, table in unpack(graph.factors)]
        self.likelihood = np.exp(graph.log_evidence[self.states + graph.variables.starts[:-1]].sum(axis=1))
        weights = self.product(self.factors) * self.likelihood
        self.posterior = weights / weights.sum()

    def product(self, factors: list[tuple[tuple[int, ...], Floats]]) -> Floats:
        return np.prod([table[tuple(self.states[:, scope].T)] for scope, table in factors], axis=0)

    def marginal(self, weights: Floats, scope: list[int]) -> Floats:
        sizes = self.graph.variables.sizes[scope]
        return np.bincount(np.ravel_multi_index(tuple(self.states[:, scope].T), sizes), weights)

    def shift(self, faulty: Floats) -> float:
        """The most that a marginal, or a joint probability of one factor's scope, is moved."""
        free = unobserved(self.graph)
        scopes = [[v] for v in free] + [[v for v in scope if v in free] for scope, _ in self.factors]
        return max(np.abs(self.marginal(faulty - self.posterior, scope)).max() for scope in scopes if scope)


def _dropped_hastings(space: Space, rng: np.random.Generator) -> Floats:
    """Proposals drawn from a fixed q, and accepted on p(x') / p(x) alone, leave p q stationary."""
    sizes = space.graph.variables.sizes
    return space.posterior * space.product([((v,), rng.dirichlet([3] * size)) for v, size in enumerate(sizes)])


def _transposed(space: Space, rng: np.random.Generator) -> Floats:
    factors = list(space.factors)
    scope, table = factors[f := rng.integers(len(factors))]
    factors[f] = scope, table.T if table.shape == table.T.shape else table
    return space.product(factors) * space.likelihood


def _one_mode(space: Space, rng: np.random.Generator) -> Floats:
    v = rng.choice(space.graph.posterior.free)
    return space.posterior * (space.states[:, v] == space.marginal(space.posterior, [v]).argmax())


FAULTS: dict[str, Callable[[Space, np.random.Generator], Floats]] = {
    "Hastings term dropped": _dropped_hastings,
    "factor counted twice": lambda s, rng: s.posterior * s.product([s.factors[rng.integers(len(s.factors))]]),
    "evidence ignored": lambda s, rng: s.product(s.factors),
    "table transposed": _transposed,
    "variables shuffled": lambda s, rng: s.product(
        [((v,), s.marginal(s.posterior, [v])) for v in range(len(s.graph.names))]
    ),
    "stuck in one mode": _one_mode,
    "constant": lambda s, rng: 1.0 * (np.arange(len(s.states)) == rng.choice(len(s.states), p=s.posterior)),
}


def faulty_runs(fault: str, runs: int, rng: np.random.Generator) -> tuple[Counter[str], Counter[str]]:
    """The verdicts on runs of any length, half of them slow, and on runs of 20,000 independent draws."""
    any_length: Counter[str] = Counter()
    long: Counter[str] = Counter()
    cases = small_cases(rng)
    while long.total() < runs:
        space = Space(case := next(cases))
        faulty = FAULTS[fault](space, rng)
        if not faulty.any() or (shift := space.shift(faulty := faulty / faulty.sum())) < SHIFT:
            continue
        if fault not in ("stuck in one mode", "constant"):  # dilute the fault until it is just large enough to count
            faulty = space.posterior + (faulty - space.posterior) * SHIFT / shift
        draws = int(10 ** rng.uniform(1.5, 4.3))
        states = space.states[rng.choice(len(faulty), (CHAINS, draws), p=faulty)]
        any_length[case.status(held(states, rng) if rng.random() < 0.5 else states)] += 1
        long[case.status(space.states[rng.choice(len(faulty), (CHAINS, 20_000 // CHAINS), p=faulty)])] += 1
    return any_length, long


def _shares(counts: Counter[str], statuses: tuple[str, ...] = STATUSES) -> list[str]:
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
        [[name, found.total(), *_shares(found)] for name, found in counts.items()],
    )
    faulty = Table(
        "Verdicts on planted faults",
        f"The first five faults are diluted until they move no probability by more than {SHIFT}; the last two move "
        "one by that or more. Runs of any length have four chains of 30 to 20,000 draws, and half of them mix slowly.",
        ["fault", "runs of each kind", "any length: agrees", *(f"20,000 draws: {status}" for status in STATUSES)],
    )
    for fault in FAULTS:
        any_length, long = faulty_runs(fault, 100, rng)
        faulty.rows.append([fault, long.total(), *_shares(any_length, ("agrees",)), *_shares(long)])
    return [correct, faulty]
