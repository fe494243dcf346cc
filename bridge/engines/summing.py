"""PyMC's methods for continuous variables on a mixed model, with the built-in engine's sum as a service.

The method runs on the density that is left when the discrete variables are summed out. Their marginals are then the
averages of their exact conditionals, over the method's draws of the continuous variables.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.marginals import Probabilities
from bridge.answers.mixed import SUMMED, add_discrete_draws, with_computed
from bridge.answers.moments import GaussianFit
from bridge.answers.sampled import SampledAnswer
from bridge.answers.traces import draws_in
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.engines import builtin
from bridge.models.mixed import MixedProblem

if TYPE_CHECKING:
    from bridge.engines.builtin.mixed.summing import Summed

#: The standard error of a probability comes from its averages over about this many stretches of the run.
BATCHES = 40


@cache
def with_the_sum(runner: Callable[..., Answer]) -> Callable[..., Answer]:
    """The runner for mixed problems. It takes the same options, and limits."""
    own = signature(runner).parameters

    def run(problem: MixedProblem, *, limits: Limits = DEFAULT_LIMITS, **options: Any) -> Answer:
        found, seed = builtin.mixed.summing.summed(problem, limits), options.get("seed")
        found.density.unconstrained_log_density(found.density.origin[None])  # compiles it, outside the time limit
        answer = runner(found.density, **options, **({"limits": limits} if "limits" in own else {}))
        rng = np.random.default_rng(None if seed is None else [seed, 1])
        complete = _from_chains if isinstance(answer, SampledAnswer) else _from_fit
        marginals = complete(found, answer, rng, limits)
        return replace(answer, marginals=marginals, notes=(SUMMED, *answer.notes))

    parameters = {**own, "limits": Parameter("limits", Parameter.KEYWORD_ONLY, default=DEFAULT_LIMITS)}
    vars(run)["__signature__"] = signature(runner).replace(parameters=list(parameters.values()))
    return run


def _from_chains(found: "Summed", answer: Answer, rng: np.random.Generator, limits: Limits) -> Probabilities:
    """The trace also gets an exact draw of the discrete variables for each draw of the others."""
    problem, columns = found.problem, found.density.elements(draws_in(answer.trace))
    x = np.stack([columns[str(name)] for name in found.density.free_names], axis=-1)
    points = x.reshape(-1, x.shape[-1])
    found.require_room(len(points), limits)
    batches = np.array_split(points, min(BATCHES, len(points)))
    means, parts = zip(*(found.drawn(batch, rng) for batch in batches), strict=True)
    z = np.concatenate(parts).reshape(*x.shape[:2], -1)
    add_discrete_draws(problem, answer.trace, x, z)
    probabilities = np.average(means, axis=0, weights=list(map(len, batches)))
    errors = np.std(means, axis=0) / np.sqrt(max(len(means) - 1, 1))
    return Probabilities(problem.variables, probabilities, errors, with_computed(problem, answer.marginals, x, z))


def _from_fit(found: "Summed", answer: Answer, rng: np.random.Generator, limits: Limits) -> Probabilities:
    assert isinstance(answer, GaussianFit) and answer.points is not None
    problem, x = found.problem, answer.points if answer.elbo is not None else found.possible(answer.points)
    found.require_room(len(x), limits)
    probabilities, z = found.drawn(x, rng)
    moments = with_computed(problem, answer.marginals, x[None], z[None])
    return Probabilities(problem.variables, probabilities, None, moments)
