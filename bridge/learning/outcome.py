"""What every run of EM goes through once it has ended: names for its states, no collapse, and room for new data."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Bools, Floats
from bridge.core.names import listing
from bridge.emissions.estimation import UNUSED
from bridge.learning.relabelling import Pair, matched, reordered
from bridge.learning.tables import Counts, Parameters, TablesEM

#: A run whose states cannot be given their names back wins only if its log likelihood is higher by this much.
MISNAMING_PENALTY = 10.0

#: Fewer equal values than this are no evidence that a state has no spread.
FEW_CASES = 5


class Outcome(NamedTuple):
    """A run's model, and what the user should know. It is `altered` if its likelihood is no longer the run's.

    `penalty` is taken off the log likelihood when the runs are ranked. `objection` says why, after "but only". A run
    `is_trapped` if a state collapsed onto a repeated value, and a sound fit may yet exist.
    """

    model: Parameters
    notes: tuple[str, ...] = ()
    doubt: str | None = None
    altered: bool = False
    penalty: float = 0.0
    objection: str = ""
    floor_gain: float = 0.0
    is_trapped: bool = False


def outcome_of(problem: TablesEM, model: Parameters, counts: Counts, log_likelihood: float, relabels: bool) -> Outcome:
    misnamed = ""
    if problem.hidden and relabels:
        model, counts = _relabelled(problem, model, counts)
        misnamed = _misnamed(problem, model)
    cases = [learner.observed @ weights for learner, weights in zip(problem.learners, counts.weights, strict=True)]
    found = _without_collapse(problem, _only_informed(problem, model), counts, cases, log_likelihood)
    far = list(_far_values(problem, counts, cases))
    notes = [*problem.notes([*(table.sum(axis=-1) for table in counts.tables), *cases]), *found.notes]
    notes += [note for note, distorts in far if not distorts]
    if misnamed:
        found = found._replace(
            penalty=found.penalty + MISNAMING_PENALTY, objection=found.objection or f"with {misnamed}"
        )
        notes.append(
            f"The fit ends with {misnamed}. They cannot change places, because of the template's zeros, fixed parts or "
            "priors. Check the template."
        )
    roomy = _with_room(problem, found.model, counts)
    return found._replace(
        model=roomy or found.model,
        notes=tuple(notes),
        doubt=" ".join(note for note, distorts in far if distorts) or None,
        altered=found.altered or roomy is not None,
    )


def _only_informed(problem: TablesEM, model: Parameters) -> Parameters:
    """What the data says nothing about goes back to the template, or to its pseudo-counts."""
    tables = zip(model.tables, problem.tables, problem.start.tables, problem.informed, strict=False)
    families = zip(model.families, problem.start.families, problem.informed[len(problem.tables) :], strict=True)
    return Parameters(
        [new if informed else by.estimate(np.zeros(old.shape), old) for new, by, old, informed in tables],
        [new if informed else old for new, old, informed in families],
    )


def _pairs(problem: TablesEM, model: Parameters) -> tuple[list[Pair], list[Pair]]:
    """The numbers that relate a variable to others, and those that only say how common and lasting its states are."""
    tables = list(compress(map(Pair, problem.scopes, problem.start.tables, model.tables), problem.informed))
    related = problem.family_pairs(model) + [pair for pair in tables if len(set(pair.axes)) > 1]
    return related, [pair for pair in tables if len(set(pair.axes)) == 1]


def _relabelled(problem: TablesEM, model: Parameters, counts: Counts) -> tuple[Parameters, Counts]:
    """States are matched by what they show. A tie goes by their own tables, and then by their first mean."""
    related, own = _pairs(problem, model)
    pairs = [*related, *(pair._replace(template=1e-6 * pair.template) for pair in own)] if problem.named else []
    for axes, _, profile in (pair for pair in problem.family_pairs(model) if len(pair.axes) == 1):
        ranks = np.lexsort(profile.T[::-1]).argsort() / len(profile)
        pairs.append(Pair(axes, 1e-9 * np.sort(ranks), ranks))
    orders = matched(problem.may_swap, pairs)
    tables, counted = (
        [reordered(table, scope, orders) for table, scope in zip(each, problem.scopes, strict=True)]
        for each in (model.tables, counts.tables)
    )
    families = zip(counts.weights, problem.family_parents, strict=True)
    weights = [each.take(problem.row_order(orders, parents), axis=1) for each, parents in families]
    return Parameters(tables, problem.families_in(orders, model)), Counts(counted, weights)


def _misnamed(problem: TablesEM, model: Parameters) -> str:
    """Words for the states that look more like each other's in the template than their own, if any do."""
    if not problem.named or all(map(np.all, problem.may_swap.values())):
        return ""
    pairs = _pairs(problem, model)[0]
    orders = matched(problem.interchangeable(problem.labels), pairs)
    if sum(np.vdot(wanted, reordered(found, axes, orders) - found) for axes, wanted, found in pairs) < 1e-6:
        return ""
    states = [problem.variables.states[v][k] for v, order in orders.items() for k, to in enumerate(order) if k != to]
    return f"the states {listing(states)} in one another's roles"


def _without_collapse(
    problem: TablesEM, model: Parameters, counts: Counts, cases: Sequence[Floats], log_likelihood: float
) -> Outcome:
    """A state on one value, or on a few cases, can gain any amount. It is credited with what a wide one would gain.

    That is little on ordinary values and much on an outlier. The state is also returned wide, unless many cases show
    that it has no spread: its parents were seen, or its value stands apart from the others, as that of no rain does.
    """
    notes: list[str] = []
    wide, kept, is_trapped = [], [], False
    has_other_columns = sum(family.width for family in model.families) + len(problem.variables) > 2
    for m, (learner, family, seen) in enumerate(zip(problem.learners, model.families, cases, strict=True)):
        is_inferred = problem.inferred[list(problem.family_parents[m])].any()
        thin = is_inferred & (seen >= UNUSED) & (seen < family.width + 2)
        collapsed = learner.collapsed(family) & (seen >= UNUSED)
        sharp = (
            collapsed & ~thin & (seen >= FEW_CASES) & (not is_inferred or not collapsed.any() or learner.apart(family))
        )
        wide.append(learner.widened(family, collapsed | thin, seen) if (collapsed | thin).any() else family)
        kept.append(learner.widened(family, (collapsed | thin) & ~sharp, seen) if sharp.any() else wide[-1])
        is_trapped |= bool(is_inferred and (collapsed & (seen >= FEW_CASES) & (~sharp | has_other_columns)).any())
        if wide[-1] is not family or thin.any():
            notes += _collapse_notes(problem, m, counts.weights[m], thin, collapsed & ~thin & ~sharp, sharp)
    if wide == list(model.families):
        return Outcome(model, tuple(notes))
    altered, credit = kept != list(model.families), problem.log_likelihood(model._replace(families=wide))
    model = model._replace(families=kept)
    return Outcome(
        model,
        tuple(notes),
        altered=altered,
        is_trapped=is_trapped,
        penalty=log_likelihood - credit,
        objection="by shrinking a state onto one value or a few cases",
        floor_gain=0.0 if kept == wide else (problem.log_likelihood(model) if altered else log_likelihood) - credit,
    )


def _collapse_notes(
    problem: TablesEM, m: int, weights: Floats, thin: Bools, wide: Bools, sharp: Bools
) -> Iterator[str]:
    """Far values have a note of their own."""
    position, far = len(problem.tables) + m, [step for each in problem.learners[m].far_values for step in each.steps]
    for row in np.flatnonzero(thin).tolist():
        if held := [
            problem.describe_case(m, case) for case in np.setdiff1d(np.flatnonzero(weights[:, row] > 0.5), far).tolist()
        ]:
            yield (
                f"The fit of {problem.describe_row(position, row)} rests only on {' and '.join(held)}. If that is a "
                "glitch, mark it as missing, and fit one state fewer."
            )
    if wide.any():
        yield (
            f"The cases of {problem.named_rows([wide], position)} all have one value. That gives no variance, so it "
            "is taken from the other states."
        )
    if sharp.any():
        yield (
            f"The cases of {problem.named_rows([sharp], position)} have no spread in some direction. A floor holds the "
            "variance up, and the log likelihood depends on that floor; AIC and BIC count the state as being as wide "
            "as the others. If you did not expect such a state, drop the column that repeats a value, or try fewer "
            "states."
        )


def _far_values(problem: TablesEM, counts: Counts, cases: Sequence[Floats]) -> Iterator[tuple[str, bool]]:
    """Words for each value far outside all others, and whether it distorts a state that mostly holds ordinary ones."""
    for m, (learner, weights) in enumerate(zip(problem.learners, counts.weights, strict=True)):
        for column, far, low, high in learner.far_values if learner.parameters else ():
            own = weights[far].sum(axis=0)
            distorts = bool(((own > 0.5) & (own < cases[m] / 2)).any())
            values = " and ".join(f"{value:g}" for value in np.unique(learner.values[far, column]))
            where = f"{len(far):,} times, first at" if len(far) > 1 else "at"
            yield (
                f"{problem.family_columns[m][column]} holds {values} {where} {problem.describe_case(m, far.item(0))}, "
                f"far outside all other values ({low:g} to {high:g}). That "
                f"{'distorts a state' if distorts else 'takes up a state'}. If it is a glitch or a code for a blank, "
                "mark it as missing with None.",
                distorts,
            )


def _with_room(problem: TablesEM, model: Parameters, counts: Counts) -> Parameters | None:
    """With room for what the data did not show, at the start and wherever a variable is inferred. None if it has."""
    visits = [np.zeros(size) for size in problem.variables.sizes]
    for scope, own in zip(problem.scopes, counts.tables, strict=True):
        visits[scope[-1]] += own.reshape(-1, own.shape[-1]).sum(axis=0)
    tables, families = list(model.tables), list(model.families)
    for at, scope in compress(enumerate(problem.scopes), problem.informed):
        if (is_start := at in problem.first_tables) or problem.inferred[list(scope)].any():
            tables[at] = problem.tables[at].with_room(tables[at], counts.tables[at], visits[scope[-1]], is_start)
    for m, parents in enumerate(problem.family_parents):
        if problem.inferred[list(parents)].any():
            families[m] = problem.learners[m].with_room(families[m], counts.weights[m])
    is_same = families == list(model.families) and all(map(np.array_equal, tables, model.tables))
    return None if is_same else Parameters(tables, families)
