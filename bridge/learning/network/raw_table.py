"""`fit("network", frame)`: the states, the bins, the arrows and the tables, all from one table of cases."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.core import checks
from bridge.core.arrays import Floats
from bridge.core.errors import ModelError, OptionError
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.names import Name, Names
from bridge.core.options import whole
from bridge.inputs.cases import as_frame
from bridge.learning.network.binning import Bins, Column, network_of, read_columns
from bridge.learning.network.counting import NetworkEM
from bridge.learning.network.intervals import FittedNetwork, Refits
from bridge.learning.network.leaning import normalized
from bridge.learning.network.recipe import Learnt, Recipe
from bridge.learning.network.score import members
from bridge.learning.network.structure_search import Rules
from bridge.learning.network.training_set import Parents, TrainingSet
from bridge.models.bayesian import BayesianNetwork

#: Rounds of the search: for words alone, where bins are learnt, and where a column has many blanks.
ROUNDS, ROUNDS_WITH_BINS, ROUNDS_WITH_BLANKS = 1, 2, 5

#: A rough model of the search's cost, for each column, row and state of any column.
SECONDS_PER_COUNT = 2e-9


class _SearchedEM(NetworkEM):
    def notes(self, row_counts: Sequence[Floats]) -> Iterator[str]:
        """Unseen rows need no note, since the user did not choose them and each leans on the others."""
        return super().notes([each + 1 for each in row_counts])


def fit_table(
    template: str,
    data: object,
    *,
    parents: Mapping[Name, Sequence[Name]] | None = None,
    required: Iterable[tuple[Name, Name]] = (),
    forbidden: Iterable[tuple[Name, Name]] = (),
    bins: Bins = None,
    priors: object = None,
    seed: int | None = None,
    restarts: int | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> FittedNetwork:
    """`parents` gives the arrows and skips the search. `required` and `forbidden` list (parent, child) pairs for it."""
    started, frame = time.monotonic(), as_frame(data)
    limits.require_memory(40.0 * frame.size, f"{len(frame):,} cases", "Fit a sample of the rows.")
    columns, codes, notes = read_columns(frame, bins)
    rules = _checked_rules(columns, required, forbidden)
    if parents is not None and any((*rules.required, *rules.forbidden)):
        raise OptionError("`parents` gives every arrow and skips the search, so leave out `required` and `forbidden`.")
    given = None if parents is None else _checked_parents(columns, parents, limits)
    if given is None:
        _refuse_large_tables(columns, [list(members(each)) for each in rules.required], limits, _states(columns))
        refuse_large_search(columns, len(frame), limits)
    rng = np.random.default_rng(None if seed is None else whole("seed", seed))
    sample, restarts = (
        TrainingSet.of(columns, codes, rng),
        len(columns) if restarts is None else whole("restarts", restarts),
    )
    recipe = Recipe(given, rules, None if priors is None else [0.0] * len(columns), limits)
    learnt = recipe.learn(sample, rng, _rounds(sample), restarts)

    settled, tables = sample.settled(), None
    if priors is None:
        counts = settled.counts(learnt.parents)
        priors = {column.name: each for column, each in zip(columns, settled.leanings(learnt.parents), strict=True)}
        tables = [normalized(each + prior) for each, prior in zip(counts, priors.values(), strict=True)]
    left = replace(limits, time=max(limits.time_allowed() - (time.monotonic() - started), limits.time_allowed() / 4))
    em = NetworkEM if given or recipe.pseudo_counts else _SearchedEM
    problem = em(network_of(settled.columns, learnt.parents, tables), sample.cases(frame.index), (), priors, left)
    fitted = problem.fitted(restarts=0, max_iterations=max_iterations, tolerance=tolerance)
    notes += [*_search_notes(learnt), *fitted.notes]
    return replace(fitted, notes=tuple(notes), refits=_refits(recipe, sample, problem), limits=limits)


def _rounds(sample: TrainingSet) -> int:
    if sample.shares.min() < 0.9:
        return ROUNDS_WITH_BLANKS
    return ROUNDS_WITH_BINS if sample.grids or sample.blank.any() else ROUNDS


def _refits(recipe: Recipe, sample: TrainingSet, problem: NetworkEM) -> Refits | None:
    """None if only the tables are to be drawn: where nothing else was learnt, or the priors fit only these tables."""
    if recipe.pseudo_counts is None:
        return Refits(recipe, sample)
    priors = [table.pseudo_counts for table in problem.tables]
    if any(np.ptp(each) for each in priors) or not (recipe.parents is None or sample.grids):
        return None
    return Refits(replace(recipe, pseudo_counts=[float(each.max()) for each in priors]), sample)


def _search_notes(learnt: Learnt) -> Iterator[str]:
    if learnt.dropped:
        yield f"{learnt.dropped:,} weak arrow(s) in the densest parts were left out, to keep exact inference quick."
    if learnt.hurried:
        yield "The search for arrows was cut short. Raise time_limit to let it finish."


def _checked_parents(columns: Sequence[Column], parents: object, limits: Limits) -> Parents:
    names = [column.name for column in columns]
    outline = BayesianNetwork(dict.fromkeys(names, ("any",)), parents, checks.UNIFORM)  # type: ignore[arg-type]
    found = [list(scope[:-1]) for scope in outline.scopes]
    _refuse_large_tables(columns, found, limits)
    return found


def _checked_rules(columns: Sequence[Column], required: object, forbidden: object) -> Rules:
    names = Names([column.name for column in columns])
    wanted, unwanted = [0] * len(names), [0] * len(names)
    for option, given, sets in (("required", required, wanted), ("forbidden", forbidden, unwanted)):
        pairs: list[Any] = list(given) if isinstance(given, Iterable) else [given]
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
            raise OptionError(f"Give `{option}` as a list of (parent, child) pairs, such as [('age', 'risk')].")
        for parent, child in pairs:
            sets[names.position(child, "column")] |= 1 << names.position(parent, "column")
    for v, name in enumerate(names):
        for u in members(wanted[v] & unwanted[v]):
            raise OptionError(f"The arrow {names[u]} -> {name} is both required and forbidden.")
    if any(wanted):
        arrows = {name: [names[u] for u in members(each)] for name, each in zip(names, wanted, strict=True)}
        try:
            BayesianNetwork(dict.fromkeys(names, ("any",)), arrows, checks.UNIFORM)
        except ModelError as error:
            raise OptionError(f"The required arrows fit no network. {error}") from None
    return Rules(wanted, unwanted)


def _refuse_large_tables(columns: Sequence[Column], parents: Parents, limits: Limits, width: float = 10) -> None:
    """Each entry of a table takes `width` numbers while it is learnt."""
    for v, sources in enumerate(parents):
        entries = math.prod(float(columns[u].fewest_states) for u in (*sources, v))
        limits.require_memory(10 * width * entries, f"The counts of {columns[v].name!r}", "Give it fewer parents.")


def _states(columns: Sequence[Column]) -> int:
    """About how many states the search sees in all."""
    return sum(len(column.states) if column.grid is None else 5 for column in columns)


def refuse_large_search(columns: Sequence[Column], rows: int, limits: Limits) -> None:
    states = _states(columns)
    advice = "Use fewer columns or rows, give `parents`, or raise"
    limits.require_memory(4.0 * rows * states, f"The counts of {rows:,} cases", f"{advice} memory_limit.")
    what = f"A search among {len(columns):,} columns of {rows:,} rows needs"
    limits.require_time(SECONDS_PER_COUNT * rows * states * len(columns), what, f"{advice} time_limit.")
