"""Exact answers for many cases or sequences in one call."""

from collections.abc import Iterable

from bridge.answers.batch import Batch
from bridge.core.limits import Limits
from bridge.core.names import Name
from bridge.engines.builtin.forms import form_of
from bridge.models.spec import Evidence, Spec
from bridge.queries.infer import evidence_or, spec_of


def infer_many(
    model: Spec,
    cases: object = None,
    *,
    evidence: Evidence = None,
    targets: Iterable[Name] | Name | None = None,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> Batch:
    """The exact marginals for each row of a DataFrame (networks) or each of a list of sequences (chains).

    A case that is impossible, or that holds a state which the network lacks, is marked, and the others are kept.
    """
    spec, limits = spec_of(model), Limits.checked(memory_limit, time_limit)
    return form_of(spec, limits).answers(spec, evidence_or(evidence, cases=cases), targets)


def most_probable_many(
    model: Spec,
    cases: object = None,
    *,
    evidence: Evidence = None,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> Batch:
    """The most probable joint state for each case, or the best path for each sequence."""
    spec, limits = spec_of(model), Limits.checked(memory_limit, time_limit)
    return form_of(spec, limits).bests(spec, evidence_or(evidence, cases=cases))
