"""Questions that follow a sequence forwards: its likelihood, what was known at each step, and what comes next."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

from bridge.answers.answer import Answer
from bridge.answers.steps import Forecast
from bridge.core.errors import OptionError
from bridge.core.limits import Limits
from bridge.core.names import Name
from bridge.core.options import number, whole
from bridge.engines.builtin.forms import form_of, not_tracked
from bridge.inputs.sequences import read_sequences
from bridge.models.hmm import HMM
from bridge.models.sequences import SequenceSpec, by_units
from bridge.models.spec import Evidence, Spec
from bridge.queries.infer import evidence_or, explaining_clashes, spec_of

#: A forecast from a Bayesian fit averages over this many draws of the parameters.
PARAMETER_DRAWS = 400


@runtime_checkable
class BayesianFit(Protocol):
    def posterior_models(self, count: int) -> Sequence[HMM]:
        """At most this many HMMs, spread evenly over the draws from the posterior of the parameters."""


def log_likelihood(
    model: Spec,
    sequence: Evidence = None,
    labels: object = None,
    *,
    evidence: Evidence = None,
    by: Name | Sequence[Name] | None = None,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> float:
    """log P(the data), in any form that `fit` takes: a sequence, many of them, or a table of cases. It may be -inf.

    `labels` are the known states of an HMM. For a CRF the result is log P(labels | input).
    """
    spec, limits = spec_of(model), Limits.checked(memory_limit, time_limit)
    data = by_units(spec, evidence_or(evidence, sequence=sequence), by)
    if labels is not None and getattr(spec, "known_states", None) is None:
        raise OptionError("`labels` is for an HMM or a CRF.")
    if isinstance(spec, SequenceSpec):
        data = read_sequences(data, spec.step_columns, labels)
    return form_of(spec, limits).log_likelihood(spec, data)


def filtering(
    model: Spec,
    sequence: Evidence = None,
    *,
    evidence: Evidence = None,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> Answer:
    """P(state at step t | the observations up to t), for every t: what was known at the time."""
    problem, started = _tracked(model, evidence_or(evidence, sequence=sequence)), time.perf_counter()
    with explaining_clashes(problem):
        answer = form_of(problem, Limits.checked(memory_limit, time_limit)).filtered(problem)
    return replace(answer, method="filtering", seconds=time.perf_counter() - started, title=model.title)


def forecast(
    model: Spec | BayesianFit,
    sequence: Evidence = None,
    steps: int = 1,
    *,
    evidence: Evidence = None,
    quantiles: Iterable[float] | float = (0.05, 0.5, 0.95),
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> Forecast:
    """The states and observations of the `steps` steps that follow the sequence.

    A Bayesian fit may stand in for its model. The forecast then also carries the uncertainty of the parameters.
    """
    import pandas as pd

    steps, levels = whole("steps", steps, 1), _checked_levels(quantiles)
    drawn = model.posterior_models(PARAMETER_DRAWS) if isinstance(model, BayesianFit) else ()
    problem = _tracked(drawn[0] if drawn else model, evidence_or(evidence, sequence=sequence))
    with explaining_clashes(problem):
        outlook = form_of(problem, Limits.checked(memory_limit, time_limit)).forecast(problem, steps, drawn)
    states = pd.DataFrame(outlook.states, problem.timeline.ahead(steps), outlook.columns)
    return Forecast(states, outlook.mixtures, levels)


def _tracked(model: object, sequence: Evidence) -> Any:
    """The problem of a model that says how its sequences come about."""
    spec = spec_of(model)
    if not (spec.reads_sequences and spec.directed):
        raise not_tracked(spec)
    return spec.given(sequence)


def _checked_levels(quantiles: Iterable[float] | float) -> tuple[float, ...]:
    given = quantiles if isinstance(quantiles, Iterable) else [quantiles]
    levels = tuple(number("quantiles", level, most=1.0) for level in given)
    if 0.0 in levels or 1.0 in levels:
        raise OptionError("`quantiles` must lie between 0 and 1, as in (0.05, 0.5, 0.95).")
    return levels
