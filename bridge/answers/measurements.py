"""The mean and sd of a network's measurements, from what a method says about their parents."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from bridge.answers.marginals import Moments, Probabilities
from bridge.core.arrays import Floats
from bridge.models.evidence import Measurement
from bridge.models.spec import Discrete

#: From two or more variables to their joint posterior, with an axis for each.
JointOf = Callable[[Sequence[int]], Floats]


def with_measurements(
    marginals: Probabilities,
    problem: Discrete,
    joint_of: JointOf,
    targets: Collection[int] | None = None,
    *,
    own: Sequence[Measurement] | None = None,
) -> Probabilities:
    """An unobserved measurement is a mixture of its family's states, weighted by the posterior of its parents.

    An observed one has its value as mean, and sd 0. One with a parent outside `targets` is left at zero. An engine
    that reads the measurements for itself gives its `own`.
    """
    if not problem.measurements:
        return marginals
    means, sds = np.zeros((2, len(problem.measurements)))
    answered = range(len(problem.variables)) if targets is None else set(targets)
    for m, measurement in enumerate(own or problem.measurements):
        parents = measurement.parents
        if measurement.observed:
            means[m] = measurement.value
        elif all(v in answered for v in parents):
            weights = joint_of(parents) if len(parents) > 1 else product_of(marginals, parents)
            moments = measurement.family.predict(weights.reshape(1, -1))
            means[m], sds[m] = moments["mean"][0], moments["sd"][0]
    names = problem.names.only(range(len(problem.variables), len(problem.names)))
    return replace(marginals, measured=Moments(names, means, sds))


def product_of(marginals: Probabilities, variables: Sequence[int]) -> Floats:
    """The joint table that the variables would have if they were independent."""
    rows = (marginals.probabilities[marginals.variables.span(v)] for v in variables)
    return reduce(np.multiply.outer, rows, np.ones(()))


def frequencies_in(trace: object, problem: Discrete, variables: Sequence[int]) -> Floats:
    """The share of a sampler's draws in each joint state of the variables."""
    from bridge.answers.traces import draws_in

    draws, shape = draws_in(trace), problem.variables.sizes[list(variables)]
    states = [problem.observed[v] if v in problem.observed else draws[str(problem.names[v])] for v in variables]
    entries = np.ravel(np.ravel_multi_index(tuple(states), tuple(shape)))
    return (np.bincount(entries, minlength=shape.prod()) / len(entries)).reshape(shape)
