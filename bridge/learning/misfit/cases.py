"""The check of a Bayesian network against its cases."""

from graphlib import TopologicalSorter

import numpy as np

from bridge.answers.checkup import Checkup
from bridge.core.arrays import Ints
from bridge.core.limits import Limits
from bridge.emissions.learner import thinned
from bridge.engines.builtin.graph.case_batches import CaseSolver
from bridge.learning.misfit.examination import MOST_CASES, Remedies, examined
from bridge.learning.misfit.residuals import SEED, levels_of, of_numbers, of_states
from bridge.models.bayesian import BayesianNetwork
from bridge.models.cases import BLANK, Cases

REMEDIES = Remedies("Add an arrow between them: in the template, or with `required` where the arrows are learnt.")


def examine_cases(cases: Cases, limits: Limits, network: BayesianNetwork) -> Checkup:
    rng, variables, measurements = np.random.default_rng(SEED), network.numbered, network.measurements
    total = len(cases.labels)
    cases = cases.take(np.unique(thinned(np.arange(total), MOST_CASES)))
    parents = [scope[:-1] for scope in network.scopes] + [each.parents for each in measurements]
    cells, with_children = cases.positions.copy(), sorted(set().union(*parents))
    if len(incomplete := np.flatnonzero((cells[:, with_children] == BLANK).any(axis=1))):
        solver = CaseSolver(network, cases.take(incomplete), limits=limits)
        drawn = solver.draw(network.potentials, [each.family for each in measurements], seed=int(rng.integers(2**63)))
        cells[incomplete[:, None], with_children] = drawn[:, with_children]
    order = [*TopologicalSorter(dict(enumerate(parents[: len(variables)]))).static_order()]
    order += range(len(variables), len(parents))
    columns, by_variable = [], np.ascontiguousarray(cells.T)
    for v in order:
        rows: Ints = np.zeros(len(cells), dtype=np.int64)
        for u in parents[v]:
            rows = rows * variables.sizes[u] + by_variable[u]
        if (m := v - len(variables)) < 0:
            table = network.potentials[v].reshape(-1, variables.sizes[v])
            column = of_states(network.names[v], variables.states[v], by_variable[v], table, rows, rng)
        else:
            levels = levels_of(measurements[m].family, cases.values[:, [m]], rows, rng)
            column = of_numbers(network.names[v], cases.values[:, m], levels[:, 0], rows, rng)
        columns.append(column._replace(parents=[(order.index(u), 0) for u in parents[v]]))
    return examined(columns, None, REMEDIES, is_sample=total > MOST_CASES)
