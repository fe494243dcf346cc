"""A target's distribution with each cell of a log left out, in time linear in the steps."""

from dataclasses import replace

import numpy as np

from bridge.answers.impacts import Impacts
from bridge.core.arrays import Floats, Ints, starts_of
from bridge.core.limits import Limits
from bridge.engines.builtin.dynamic.joint_chain import ChainForm
from bridge.engines.builtin.graph import junction_tree
from bridge.engines.builtin.sequence.leaving_out import Surroundings, require_limits
from bridge.models.cases import BLANK
from bridge.models.dynamic import DynamicProblem

#: A network too wide for a chain is solved once for each finding. Unless the user allows more, it gets these seconds.
UNROLLED_SECONDS = 2.0


def impacts(problem: DynamicProblem, target: int, limits: Limits) -> Impacts:
    # A last, blank step makes every variable with children part of the joint state, so that a cell is only a row.
    cells = np.pad(problem.cells, [(0, 1), (0, 0)], constant_values=BLANK)
    values = np.pad(problem.values, [(0, 1), (0, 0)], constant_values=np.nan)

    def chain(cells: Ints, values: Floats) -> ChainForm:
        log = replace(problem, cells=cells, values=values, starts=starts_of([len(cells)]), labels=None)
        return ChainForm(problem.spec, log)

    def pinned(cells: Ints, values: Floats) -> Floats:
        """[step, state of the target, joint state]"""
        is_target = np.arange(cells.size).reshape(cells.shape) == target
        return np.stack([chain(np.where(is_target, k, cells), values).trellis()[0].rows.logs for k in states], axis=1)

    whole, states = chain(cells, values), range(len(problem.variables.states[target]))
    if not whole.suits(limits):
        return junction_tree.impacts(problem, target, replace(limits, time=limits.time_allowed(UNROLLED_SECONDS)))
    whole.require_room(limits)
    require_limits(len(cells), whole.state.size, len(states), limits)
    trellis = whole.trellis()[0]
    passes = Surroundings(trellis, pinned(cells, values))
    seen = np.hstack([cells != BLANK, ~np.isnan(values)])
    with_all, without = passes.with_all, np.zeros((*seen.shape, len(states)))
    if (known := cells.item(target)) != BLANK:  # then only its own loss can move it
        Surroundings(trellis, trellis.rows.logs[:, None])  # which refuses impossible evidence
        without[:] = with_all = np.eye(len(states))[known]
        without[divmod(target, cells.shape[1])] = passes.with_all
    else:
        for column in np.flatnonzero(seen.any(axis=0)):
            in_cells, in_values = np.split(np.arange(seen.shape[1]) == column, [cells.shape[1]])
            rows = pinned(np.where(in_cells, BLANK, cells), np.where(in_values, np.nan, values))
            steps = np.flatnonzero(seen[:, column])
            without[steps, column] = passes.swapping(steps, rows)
    of_cells, of_values = np.split(seen[:-1], [cells.shape[1]], axis=1)
    positions = [*np.flatnonzero(of_cells).tolist(), *(of_cells.size + np.flatnonzero(of_values)).tolist()]
    for_cells, for_values = np.split(without[:-1], [cells.shape[1]], axis=1)
    return Impacts(
        [problem.names[p] for p in positions], with_all, np.vstack([for_cells[of_cells], for_values[of_values]])
    )
