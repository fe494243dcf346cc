"""Fitting a Bayesian network's tables: by counting, and by EM where cases have blanks or variables are hidden."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints, log_of
from bridge.core.errors import EvidenceError, ImpossibleEvidence, OptionError
from bridge.core.names import listing
from bridge.engines.builtin.case_batches import CaseSolver, why_case_is_impossible
from bridge.learning.em import Outcome, Problem, run_em
from bridge.learning.network.intervals import FittedNetwork
from bridge.learning.relabelling import Orders, Pair, interchangeable, matched, reordered
from bridge.models.bayesian import BayesianNetwork, describe_row
from bridge.models.cases import Cases, read_cases
from bridge.models.emissions import Emissions
from bridge.models.estimation import Table
from bridge.models.labelled import aligned
from bridge.models.variables import Variables

#: A row of a table counts as unseen when fewer cases than this are expected to show its parents' states.
UNSEEN = 0.5

#: A Gaussian that shrinks onto fewer cases than this is widened. With more, its values really are all the same.
FEW_CASES = 5

#: The pseudo-count of Jeffreys' prior, which draws of the tables use where the fit had none.
JEFFREYS = 0.5

MOST_NAMED = 5


def fit_network(
    template: BayesianNetwork,
    data: Any,
    *,
    seed: int | None = None,
    restarts: int | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    fixed: Any = (),
    priors: Any = 0.0,
    memory_limit: float | None = None,
) -> FittedNetwork:
    """`fixed` lists variables whose tables stay. `priors` is a pseudo-count, or {variable: pseudo-count or table}.

    By default there are restarts only if some discrete variable is blank in most cases.
    """
    cases = read_cases(template, data).known()
    problem = NetworkEM(template, cases, fixed, priors, memory_limit)
    if restarts is None and cases.given[:, : len(template.numbered)].mean(axis=0).min() >= 0.5:
        restarts = 0
    return problem.fitted(seed=seed, restarts=restarts, max_iterations=max_iterations, tolerance=tolerance)


class Parameters(NamedTuple):
    """A table for each discrete variable, and a family for each measurement."""

    tables: Sequence[Floats]
    families: Sequence[Emissions]


class Counts(NamedTuple):
    """Expected counts for each table, and for each measurement the weights [case, joint state of its parents]."""

    tables: Sequence[Floats]
    weights: Sequence[Floats]


def parameters_of(network: BayesianNetwork) -> Parameters:
    return Parameters(network.potentials, [measurement.family for measurement in network.measurements])


class NetworkEM(Problem[Parameters, Counts]):
    """Complete discrete cases are `counted` once. The others go to the `solver`, equal ones together."""

    def __init__(
        self, template: BayesianNetwork, cases: Cases, fixed: Any, priors: Any, memory_limit: float | None
    ) -> None:
        self.template, self.cases, self.memory_limit = template, cases, memory_limit
        given = cases.given
        self.observations = int(np.count_nonzero(given.any(axis=1)))
        if not self.observations:
            raise EvidenceError("Every cell of the data is blank, so there is nothing to learn from.")
        self.hidden = np.flatnonzero(~given[:, : len(template.numbered)].any(axis=0)).tolist()
        complete = given.all(axis=1) & (not template.measurements)
        self.counted = _count(template, cases.positions[complete])
        rest, self.weights = _distinct(cases.take(given.any(axis=1) & ~complete))
        self.solver = CaseSolver(template, rest, memory_limit=memory_limit) if len(self.weights) else None
        held = _held(template, fixed)
        self.tables = _table_learners(template, held, priors)
        self.learners = [
            each.family.learner(rest.values[:, [m]].copy(), ["emissions"] if str(each.name) in held else [])
            for m, each in enumerate(template.measurements)
        ]
        self.parameters = sum(each.parameters for each in self.tables) + sum(each.parameters for each in self.learners)
        self.memory = 32.0 * len(self.weights) * sum(each.family.state_count for each in template.measurements)

    def fitted(self, **options: Any) -> FittedNetwork:
        """Run EM with these options of `run_em`."""
        result = run_em(self, parameters_of(self.template), memory_limit=self.memory_limit, **options)
        if self.learners:  # `outcome` may have widened a Gaussian
            result = replace(result, log_likelihood=self.log_likelihood(parameters_of(result.model)))
        return FittedNetwork.of(result, self.draw)

    def expect(self, model: Parameters) -> tuple[float, Counts]:
        pairs = zip(self.counted, model.tables, strict=True)
        log_likelihood = sum(counts[counts > 0] @ log_of(table[counts > 0]) for counts, table in pairs)
        counts = Counts(self.counted, [])
        if self.solver is not None:
            log_z, tables, beliefs = self.solver.expected_counts(*model, self.weights)
            log_likelihood += self.weights @ log_z
            counts = Counts(list(map(np.add, self.counted, tables)), [each * self.weights[:, None] for each in beliefs])
        if log_likelihood == -np.inf:
            raise ImpossibleEvidence(self._first_impossible_case(model))
        return float(log_likelihood), counts

    def _first_impossible_case(self, model: Parameters) -> str:
        solver = CaseSolver(self.template, self.cases, memory_limit=self.memory_limit)
        case = int(np.argmin(solver.expected_counts(*model, np.ones(len(self.cases.labels))).log_z))
        return (
            f"Row {self.cases.labels[case]}: {why_case_is_impossible(self.template, self.cases, case)} "
            "Zeros of the template stay zero; make them positive if the data is right."
        )

    def maximize(self, model: Parameters, counts: Counts) -> Parameters:
        steps = zip(self.learners, model.families, counts.weights, strict=True)
        return Parameters(
            list(map(Table.estimate, self.tables, counts.tables, self.template.potentials)),
            [learner.estimate(old, weights) for learner, old, weights in steps],
        )

    def random_start(self, rng: np.random.Generator) -> Parameters:
        tables = [each.random(table, rng) for each, table in zip(self.tables, self.template.potentials, strict=True)]
        return Parameters(tables, [learner.random(rng) for learner in self.learners])

    def log_prior(self, model: Parameters) -> float:
        return sum(map(Table.log_prior, self.tables, model.tables))

    def network(self, model: Parameters) -> BayesianNetwork:
        tables = zip(self.template.names, [*model.tables, *model.families], strict=True)
        return replace(self.template, tables=dict(tables))

    def outcome(self, model: Parameters, counts: Counts) -> Outcome:
        seen = [learner.observed @ weights for learner, weights in zip(self.learners, counts.weights, strict=True)]
        model, row_counts = self._relabelled(model, [*(table.sum(axis=-1) for table in counts.tables), *seen])
        notes = [*self._hidden_note(), *self._unseen_note(row_counts)]
        collapsed = [
            learner.collapsed(family) & (cases < FEW_CASES) & (cases >= UNSEEN)
            for learner, family, cases in zip(
                self.learners, model.families, row_counts[len(self.tables) :], strict=True
            )
        ]
        if not any(map(np.any, collapsed)):
            return Outcome(self.network(model), tuple(notes))
        steps = zip(self.learners, model.families, collapsed, strict=True)
        wider = model._replace(families=[learner.widened(family, states) for learner, family, states in steps])
        rows = self._named_rows(collapsed, len(self.tables))
        notes.append(f"Too few cases give the variance of {rows}, so it is taken from the other rows.")
        penalty = self.log_likelihood(model) - self.log_likelihood(wider)
        return Outcome(self.network(wider), tuple(notes), penalty, "by shrinking a Gaussian onto a few cases")

    def _relabelled(self, model: Parameters, row_counts: list[Floats]) -> tuple[Parameters, list[Floats]]:
        """With the states of hidden variables in the order that is nearest to the template."""
        if not self.hidden:
            return model, row_counts
        template, sizes = self.template, self.template.numbered.sizes
        pairs = list(map(Pair, template.scopes, template.potentials, model.tables))
        constraints = [
            (pair.axes, each.constraints(pair.template)) for pair, each in zip(pairs, self.tables, strict=True)
        ]
        for (_, parents, old, _), learner, new in zip(
            template.measurements, self.learners, model.families, strict=True
        ):
            shape = (*sizes[list(parents)], -1)
            pairs.append(Pair(parents, learner.profile(old).reshape(shape), learner.profile(new).reshape(shape)))
            constraints.append((parents, learner.constraints.reshape(shape)))
        orders = matched({v: interchangeable(v, sizes[v], constraints) for v in self.hidden}, pairs)
        rows = [_row_order(sizes, parents, orders) for parents in self._parents()]
        return Parameters(
            [reordered(table, scope, orders) for table, scope in zip(model.tables, template.scopes, strict=True)],
            [family.take(order) for family, order in zip(model.families, rows[len(self.tables) :], strict=True)],
        ), list(map(np.take, row_counts, rows))

    def _parents(self) -> list[Sequence[int]]:
        """Of each discrete variable, and then of each measurement."""
        return [*(scope[:-1] for scope in self.template.scopes), *(each.parents for each in self.template.measurements)]

    def _hidden_note(self) -> list[str]:
        names = listing([self.template.names[v] for v in self.hidden])
        return [f"The data never shows {names}, whose states were matched to those of the template."] if names else []

    def _unseen_note(self, row_counts: list[Floats]) -> list[str]:
        learnt = [each.free.sum(axis=-1).ravel() > 1 for each in self.tables]
        learnt += [np.array(learner.parameters > 0) for learner in self.learners]
        unseen = [free & (cases.ravel() < UNSEEN) for free, cases in zip(learnt, row_counts, strict=True)]
        count = sum(map(np.count_nonzero, unseen))
        if not count:
            return []
        return [
            f"The data never shows the parents' states of {count:,} row(s), which therefore rest on the template or "
            f"the priors: {self._named_rows(unseen, 0)}."
        ]

    def _named_rows(self, marks: Sequence[Bools], first: int) -> str:
        """The marked rows of the variables from position `first` on, as in "grass for rain=hail"."""
        rows = [(v, row) for v, marked in enumerate(marks, first) for row in np.flatnonzero(marked).tolist()]
        states = [*self.template.numbered.states, *[()] * len(self.learners)]
        variables, parents = Variables(self.template.names, states), self._parents()
        named = "; ".join(describe_row(variables, (*parents[v], v), row) for v, row in rows[:MOST_NAMED])
        return named + (f"; and {len(rows) - MOST_NAMED:,} more" if len(rows) > MOST_NAMED else "")

    def draw(self, fitted: BayesianNetwork, rng: np.random.Generator) -> BayesianNetwork:
        """Fit again with a random Exponential(1) weight on each case and pseudo-count: the Bayesian bootstrap.

        For complete cases that is an exact draw of each row from its Dirichlet posterior. With blanks it also counts
        the information that is missing, which a Dirichlet on the expected counts would not.
        """
        weighted = copy.copy(self)
        weighted.counted, weighted.weights = list(map(rng.gamma, self.counted)), rng.gamma(self.weights)
        pseudo_counts = [
            np.where(each.pseudo_counts > 0, each.pseudo_counts, JEFFREYS * each.free) for each in self.tables
        ]
        weighted.tables = [
            Table(each.free, rng.gamma(prior)) for each, prior in zip(self.tables, pseudo_counts, strict=True)
        ]
        if self.solver is None:
            return self.network(weighted.maximize(parameters_of(fitted), Counts(weighted.counted, [])))
        weighted.hidden = []  # EM starts from the fit, whose states already have their names
        return run_em(weighted, parameters_of(fitted), restarts=0).model


def _row_order(sizes: Ints, parents: Sequence[int], orders: Orders) -> Ints:
    shape = sizes[list(parents)]
    return reordered(np.arange(shape.prod()).reshape(shape), parents, orders).ravel()


def _count(template: BayesianNetwork, complete: Ints) -> list[Floats]:
    columns, counts = np.ascontiguousarray(complete.T), []
    for scope, table in zip(template.scopes, template.potentials, strict=True):
        entries = np.ravel_multi_index(tuple(columns[list(scope)]), table.shape)
        counts.append(np.bincount(entries, minlength=table.size).reshape(table.shape).astype(np.float64))
    return counts


def _distinct(cases: Cases) -> tuple[Cases, Floats]:
    """Each different case once, and how often it occurs. Cases with measurements are kept as they are."""
    if cases.values.shape[1]:
        return cases, np.ones(len(cases.labels))
    rows = np.ascontiguousarray(cases.positions)
    _, first, repeats = np.unique(rows.view(f"V{rows.itemsize * rows.shape[1]}"), return_index=True, return_counts=True)
    return cases.take(first), repeats.astype(np.float64)


def _held(template: BayesianNetwork, fixed: Any) -> set[str]:
    if isinstance(fixed, Mapping):
        raise OptionError("`fixed` lists the variables whose tables stay. Put their numbers in the template.")
    several = isinstance(fixed, Iterable) and not isinstance(fixed, str)
    return {str(template.names[template.names.position(name)]) for name in (fixed if several else [fixed])}


def _table_learners(template: BayesianNetwork, held: set[str], priors: Any) -> list[Table]:
    import pandas as pd

    variables, counts = template.numbered, {}
    given = priors if isinstance(priors, Mapping | pd.Series) else dict.fromkeys(variables.names, priors)
    for typed, value in given.items():
        v = template.names.position(typed)
        name = template.names[v]
        if v >= len(variables):
            raise OptionError(f"{name!r} is a measurement, so it takes no pseudo-counts.")
        counts[str(name)] = aligned(
            value, [variables.states[u] for u in template.scopes[v]], f"the priors for {name!r}"
        )
    return [Table.of(str(name), template.tables[name], held, counts) for name in variables.names]
