"""`fit("network", frame)`: the states, the bins, the arrows and the tables, all from one table of cases."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import networkx as nx
import numpy as np

from bridge.core import checks
from bridge.core.arrays import Ints
from bridge.core.errors import OptionError
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.names import Name, Names
from bridge.core.options import whole
from bridge.core.progress import progress
from bridge.engines.builtin.graph.case_batches import CaseSolver
from bridge.learning.network.binning import Bins, blanked_texts, columns_of
from bridge.learning.network.counting import NetworkEM, parameters_of
from bridge.learning.network.intervals import FittedNetwork
from bridge.models.bayesian import BayesianNetwork
from bridge.models.cases import Cases, as_frame, read_cases

#: Added to every entry of every table, so that a new case is never impossible.
PSEUDO_COUNT = 0.5

#: A round of the search is some restarts and then a climb. With blanks, each first fills them in afresh.
ROUNDS, ROUNDS_WITH_BLANKS = 2, 5

#: The iterations of EM that give the tables from which blanks are filled in.
FILLING_ITERATIONS = 3

# A rough model of the search's cost: pgmpy's steps, and the counting for the score.
SECONDS_PER_CUBED_COLUMN = 5e-6
SECONDS_PER_COUNTED_CELL = 2e-8


def fit_table(
    template: str,
    data: object,
    *,
    parents: Mapping[Name, Sequence[Name]] | None = None,
    required: Iterable[tuple[Name, Name]] = (),
    forbidden: Iterable[tuple[Name, Name]] = (),
    bins: Bins = None,
    priors: object = PSEUDO_COUNT,
    seed: int | None = None,
    restarts: int | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> FittedNetwork:
    """`parents` gives the arrows and skips the search. `required` and `forbidden` list (parent, child) pairs for it."""
    frame = as_frame(data)
    columns = columns_of(frame, bins)
    unlinked = BayesianNetwork(
        {name: column.states for name, column in columns.items()},
        tables=checks.UNIFORM,
        bins={name: column.edges for name, column in columns.items() if column.edges is not None},
    )
    limits.require_memory(40.0 * frame.size, f"{len(frame):,} cases", "Fit a sample of the rows.")
    cases = read_cases(unlinked, frame).known()
    arrows = _checked_arrows(unlinked.names, required, forbidden)
    if parents is None:
        _refuse_long_search(len(frame), len(columns), limits)
        rng = np.random.default_rng(None if seed is None else whole("seed", seed))
        parents = _searched(unlinked, cases, arrows, restarts, rng, limits)
    elif any(arrows):
        raise OptionError("`parents` gives every arrow and skips the search, so leave out `required` and `forbidden`.")
    problem = NetworkEM(_linked(unlinked, parents, limits), cases, (), priors, limits)
    fitted = problem.fitted(restarts=0, max_iterations=max_iterations, tolerance=tolerance)
    return replace(fitted, notes=(*blanked_texts(frame), *fitted.notes))


def _linked(unlinked: BayesianNetwork, parents: Mapping[Name, Sequence[Name]], limits: Limits) -> BayesianNetwork:
    """The same variables with these parents, and uniform tables."""
    sizes = unlinked.numbered.sizes.tolist()
    for name, sources in parents.items() if isinstance(parents, Mapping) else ():
        scope = checks.checked_scope(unlinked.names, sources, f"the parents of {name!r}")
        entries = math.prod(float(sizes[v]) for v in (*scope, unlinked.names.position(name)))
        limits.require_memory(100 * entries, f"The counts of {name!r}", "Give it fewer parents.")
    return replace(unlinked, parents=parents, tables=checks.UNIFORM)


def _checked_arrows(
    names: Names, required: Iterable[tuple[Name, Name]], forbidden: Iterable[tuple[Name, Name]]
) -> tuple[set[tuple[int, int]], set[tuple[int, int]]]:
    found = []
    for option, given in (("required", required), ("forbidden", forbidden)):
        pairs = list(given) if isinstance(given, Iterable) else [given]
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
            raise OptionError(f"Give `{option}` as a list of (parent, child) pairs, such as [('age', 'risk')].")
        found.append({(names.position(u, "column"), names.position(v, "column")) for u, v in pairs})
    wanted, unwanted = found
    for u, v in sorted(wanted & unwanted):
        raise OptionError(f"The arrow {names[u]} -> {names[v]} is both required and forbidden.")
    for cycle in nx.simple_cycles(nx.DiGraph(sorted(wanted))):
        raise OptionError(
            f"The required arrows form a cycle: {' -> '.join(str(names[v]) for v in [*cycle, cycle[0]])}."
        )
    return wanted, unwanted


def _refuse_long_search(rows: int, columns: int, limits: Limits) -> None:
    seconds = SECONDS_PER_CUBED_COLUMN * columns**3 + SECONDS_PER_COUNTED_CELL * rows * columns * (columns + 100)
    what = f"A search among {columns:,} columns of {rows:,} rows needs"
    limits.require_time(seconds, what, "Use fewer columns or rows, give `parents`, or raise time_limit.")


def _searched(
    unlinked: BayesianNetwork,
    cases: Cases,
    arrows: tuple[set[tuple[int, int]], set[tuple[int, int]]],
    restarts: int | None,
    rng: np.random.Generator,
    limits: Limits,
) -> dict[Name, list[Name]]:
    """The parents of each variable. With blanks this is structural EM, with a random draw as its E step."""
    from bridge.learning.network.structure_search import Score, Search

    names, sizes, shares = unlinked.names, unlinked.numbered.sizes.tolist(), cases.given.mean(axis=0)
    count = len(names)
    restarts = min(count**2, max(4 * count, 120)) if restarts is None else whole("restarts", restarts)
    search, blanks = Search(count, *arrows), bool(shares.min() < 1)
    rounds = np.array_split(np.resize(rng.permutation(count), restarts), ROUNDS_WITH_BLANKS if blanks else ROUNDS)

    def parents() -> dict[Name, list[Name]]:
        return {names[v]: [names[u] for u in sorted(search.graph.pred[v])] for v in search.graph}

    def refilled(completed: Ints) -> Ints:
        return _refilled(_linked(unlinked, parents(), limits), cases, completed, rng, limits)

    with progress("searching for arrows", len(rounds)) as advance:
        completed = refilled(cases.positions) if blanks else cases.positions
        score = Score(completed.T, sizes, shares)
        search.start_from_tree(score)
        for centres in rounds:
            if blanks:
                completed = refilled(completed)
                score = Score(completed.T, sizes, shares)
            for centre in centres.tolist():
                search.restart(score, centre, rng)
            search.climb(score)
            advance(1)
    return parents()


def _refilled(
    network: BayesianNetwork, cases: Cases, completed: Ints, rng: np.random.Generator, limits: Limits
) -> Ints:
    """The cases with their blanks drawn from the posterior. EM for its tables starts from those of the last filling."""
    for table in (cases._replace(positions=completed), cases):
        problem = NetworkEM(network, table, (), PSEUDO_COUNT, limits)
        network = problem.fitted(restarts=0, max_iterations=FILLING_ITERATIONS).model
    solver = CaseSolver(network, cases, limits=limits)
    return solver.draw(*parameters_of(network), seed=int(rng.integers(2**63)))
