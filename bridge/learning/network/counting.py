"""Fitting a Bayesian network's tables: by counting, and by EM where cases have blanks or variables are hidden."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np

from bridge.core.arrays import Floats, log_of
from bridge.core.errors import EvidenceError, ImpossibleEvidence
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.variables import Variables
from bridge.emissions.estimation import Table, checked_parts, pseudo_counts
from bridge.engines.builtin.graph.case_batches import CaseSolver, why_case_is_impossible
from bridge.learning.em import run_em
from bridge.learning.misfit.cases import examine_cases
from bridge.learning.network.intervals import FittedNetwork
from bridge.learning.network.leaning import JEFFREYS, counted
from bridge.learning.tables import Counts, Parameters, TablesEM
from bridge.models.bayesian import BayesianNetwork, describe_row
from bridge.models.cases import Cases, read_cases


def fit_network(
    template: BayesianNetwork,
    data: object,
    *,
    seed: int | None = None,
    restarts: int | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    fixed: object = (),
    priors: object = 0.0,
    limits: Limits = DEFAULT_LIMITS,
) -> FittedNetwork:
    """`fixed` lists variables whose tables stay. `priors` is a pseudo-count, or {variable: pseudo-count or table}.

    By default there are restarts only if some discrete variable is blank in most cases.
    """
    cases = read_cases(template, data).known()
    problem = NetworkEM(template, cases, fixed, priors, limits)
    return problem.fitted(seed=seed, restarts=restarts, max_iterations=max_iterations, tolerance=tolerance)


def parameters_of(network: BayesianNetwork) -> Parameters:
    return Parameters(network.potentials, [measurement.family for measurement in network.measurements])


class NetworkEM(TablesEM):
    """Complete discrete cases are `counted` once. The others go to the `solver`, equal ones together."""

    def __init__(self, template: BayesianNetwork, cases: Cases, fixed: object, priors: object, limits: Limits) -> None:
        self.template, self.cases, self.limits = template, cases, limits
        self.start, self.variables, self.scopes = parameters_of(template), template.numbered, template.scopes
        self.family_parents = [each.parents for each in template.measurements]
        self.family_columns = [[f"The column {each.name!r}"] for each in template.measurements]
        self.examine = partial(examine_cases, cases, limits)
        given = cases.given
        self.inferred = given[:, : len(template.numbered)].mean(axis=0) < 0.5
        self.observations = int(np.count_nonzero(given.any(axis=1)))
        if not self.observations:
            raise EvidenceError("Every cell of the data is blank, so there is nothing to learn from.")
        self.hidden = np.flatnonzero(~given[:, : len(template.numbered)].any(axis=0)).tolist()
        complete = given.all(axis=1) & (not template.measurements)
        columns, sizes = np.ascontiguousarray(cases.positions[complete].T), self.variables.sizes.tolist()
        self.counted = [counted(columns, sizes, scope) for scope in self.scopes]
        rest, self.weights = _distinct(cases.take(np.flatnonzero(given.any(axis=1) & ~complete)))
        self.solver = CaseSolver(template, rest, limits=limits) if len(self.weights) else None
        held = checked_parts(fixed, "fixed", template.names)
        self.tables = _table_learners(template, held, priors)
        self.learners = [
            each.family.learner(rest.values[:, [m]].copy(), ["emissions"] if str(each.name) in held else [])
            for m, each in enumerate(template.measurements)
        ]
        self.memory = 32.0 * len(self.weights) * sum(each.family.state_count for each in template.measurements)

    def fitted(
        self,
        *,
        restarts: int | None,
        max_iterations: int | None,
        tolerance: float | None = None,
        seed: int | None = None,
    ) -> FittedNetwork:
        result = run_em(
            self,
            self.start,
            limits=self.limits,
            seed=seed,
            restarts=restarts,
            max_iterations=max_iterations,
            tolerance=tolerance,
        )
        return FittedNetwork.of(result, self.draw, self.limits)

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
        solver = CaseSolver(self.template, self.cases, limits=self.limits)
        case = int(np.argmin(solver.expected_counts(*model, np.ones(len(self.cases.labels))).log_z))
        return (
            f"Row {self.cases.labels[case]}: {why_case_is_impossible(self.template, self.cases, case)} "
            "Zeros of the template stay zero; make them positive if the data is right."
        )

    def spec(self, model: Parameters) -> BayesianNetwork:
        tables = zip(self.template.names, [*model.tables, *model.families], strict=True)
        return replace(self.template, tables=dict(tables))

    def describe_row(self, position: int, row: int) -> str:
        named = Variables(self.template.names, [*self.variables.states, *[()] * len(self.learners)])
        parents = [*(scope[:-1] for scope in self.scopes), *self.family_parents][position]
        return describe_row(named, (*parents, position), row)

    def describe_case(self, family: int, case: int) -> str:
        return f"row {self.cases.labels[self.cases.given.any(axis=1)][case]}"

    def draw(self, fitted: BayesianNetwork, rng: np.random.Generator) -> BayesianNetwork:
        """Fit again with a random Exponential(1) weight on each case and pseudo-count: the Bayesian bootstrap.

        For complete cases that is an exact draw of each row from its Dirichlet posterior. With blanks it also counts
        the information that is missing, which a Dirichlet on the expected counts would not.
        """
        weighted = copy.copy(self)
        weighted.counted, weighted.weights = list(map(rng.gamma, self.counted)), rng.gamma(self.weights)
        imagined = [np.where(each.pseudo_counts > 0, each.pseudo_counts, JEFFREYS * each.free) for each in self.tables]
        weighted.tables = [
            Table(each.free, rng.gamma(prior)) for each, prior in zip(self.tables, imagined, strict=True)
        ]
        if self.solver is None:
            return self.spec(weighted.maximize(parameters_of(fitted), Counts(weighted.counted, [])))
        weighted.hidden = []  # EM starts from the fit, whose states already have their names
        return run_em(weighted, parameters_of(fitted), restarts=0).model


def _distinct(cases: Cases) -> tuple[Cases, Floats]:
    """Each different case once, and how often it occurs. Cases with measurements are kept as they are."""
    if cases.values.shape[1]:
        return cases, np.ones(len(cases.labels))
    rows = np.ascontiguousarray(cases.positions)
    _, first, repeats = np.unique(rows.view(f"V{rows.itemsize * rows.shape[1]}"), return_index=True, return_counts=True)
    return cases.take(first), repeats.astype(np.float64)


def _table_learners(template: BayesianNetwork, held: list[str], priors: object) -> list[Table]:
    variables = template.numbered
    axes = {str(name): [variables.states[u] for u in template.scopes[v]] for v, name in enumerate(variables.names)}
    counts = pseudo_counts(priors, axes, [each.name for each in template.measurements])
    return [Table.of(str(name), template.tables[name], held, counts) for name in variables.names]
