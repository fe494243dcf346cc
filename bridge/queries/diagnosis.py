"""Explaining a diagnosis: what each finding contributed, and which observation would tell most next."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from bridge.core.arrays import Floats, Ints, log_of
from bridge.core.errors import OptionError
from bridge.core.limits import Limits
from bridge.core.names import Name
from bridge.engines.builtin.forms import form_of
from bridge.engines.builtin.graph.junction_tree import joints_with
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.models.evidence import Measurement
from bridge.models.spec import Discrete, Evidence, Spec, discrete
from bridge.queries.infer import explaining_clashes, problem_of

if TYPE_CHECKING:
    import pandas as pd

#: For its mutual information, a measurement is cut into fine bins. They reach this many sds from each of its means,
#: and each mean gets at most and at least so many, depending on how many means there are.
BIN_REACH, MAX_BINS, MIN_BINS = 7.0, 2000, 50


def impact(
    model: Spec,
    target: Name,
    evidence: Evidence = None,
    *,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> "pd.DataFrame":
    """The distribution of the target with each finding left out in turn.

    There is a row for each finding, and a column for each state of the target. The finding whose loss moves the
    target furthest comes first.
    """
    import pandas as pd

    problem, v = _question(model, target, evidence, "impact")
    limits = Limits.checked(memory_limit, time_limit)
    with explaining_clashes(problem):
        names, with_all, without = form_of(problem, limits).impacts(problem, v)
    states = pd.Index(problem.variables.states[v], name=problem.names[v])
    frame = pd.DataFrame(without, pd.Index(names, name="finding", tupleize_cols=False), states)
    return frame.iloc[_largest_first(np.abs(without - with_all).sum(axis=1))]


def next_test(
    model: Spec,
    target: Name,
    evidence: Evidence = None,
    *,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> "pd.DataFrame":
    """How much each unobserved variable would tell about the target, the most telling first.

    The column "bits" is the mutual information I(target; variable | evidence): the number of bits by which observing
    the variable is expected to lower the entropy of the target.
    """
    import pandas as pd

    problem, v = _question(model, target, evidence, "next_test")
    limits = Limits.checked(memory_limit, time_limit)
    measurements = [each for each in problem.measurements if not each.observed]
    with explaining_clashes(problem):
        joints, with_parents = joints_with(
            graph_of(problem, limits), v, [each.parents for each in measurements], limits
        )
    nats = _information(joints, problem.variables.starts[:-1])
    tests = [u for u in range(len(nats)) if u != v and u not in problem.observed]
    binned = (_binned(each, joint, limits) for each, joint in zip(measurements, with_parents, strict=True))
    bits = np.maximum([*nats[tests], *(_information(joint, [0])[0] for joint in binned)], 0.0) / np.log(2)
    names, order = [*(problem.names[u] for u in tests), *(each.name for each in measurements)], _largest_first(bits)
    index = pd.Index([names[place] for place in order], name="variable", tupleize_cols=False)
    return pd.DataFrame(bits[order, None], index, ["bits"])


def _question(model: Spec, target: Name, evidence: Evidence, verb: str) -> tuple[Discrete, int]:
    if isinstance(target, list | set | Mapping):
        raise OptionError(f"`{verb}` takes the name of one target, and then the evidence, not {target!r}.")
    problem = discrete(problem_of(model, evidence))
    return problem, problem.discrete_only([problem.names.position(target)], verb)[0]


def _largest_first(scores: Floats) -> list[int]:
    """Scores that differ only by rounding keep the model's order."""
    return list(np.argsort(-scores.round(13), kind="stable").tolist())


def _information(joints: Floats, starts: Ints | list[int]) -> Floats:
    """In nats, for tables P(target, variable) that lie side by side and begin at the columns `starts`."""
    of_target = np.add.reduceat(joints, starts, axis=1)[:, :1]
    with np.errstate(invalid="ignore"):
        terms = joints * (log_of(joints) - log_of(of_target) - log_of(joints.sum(axis=0)))
    return np.add.reduceat(terms.sum(axis=0, where=joints > 0), starts)


def _binned(measurement: Measurement, joint: Floats, limits: Limits) -> Floats:
    """P(target, bin of the measurement), from P(target, joint state of its parents)."""
    means, variances = measurement.family.moments()
    bins = int(np.clip(1e6 / len(means) ** 2, MIN_BINS, MAX_BINS))
    needed = 32.0 * bins * len(means) ** 2
    limits.require_memory(needed, f"The bins of {measurement.name!r}", "Give it fewer parents.")
    edges = np.unique(means + np.sqrt(variances) * np.linspace(-BIN_REACH, BIN_REACH, bins))
    below = measurement.family.cdf(edges[:, None])[..., 0]
    return joint @ np.maximum(np.diff(below, axis=0, prepend=0.0, append=1.0), 0.0).T
