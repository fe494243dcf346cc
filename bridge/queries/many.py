"""Exact answers for many cases or sequences in one call."""

from collections.abc import Iterable, Sequence

from bridge.answers.batch import Batch
from bridge.core.limits import Limits
from bridge.core.names import Name
from bridge.engines.builtin.forms import form_of
from bridge.models.sequences import by_units
from bridge.models.spec import Evidence, Spec
from bridge.queries.infer import evidence_or, spec_of


def infer_many(
    model: Spec,
    cases: object = None,
    *,
    evidence: Evidence = None,
    by: Name | Sequence[Name] | None = None,
    targets: Iterable[Name] | Name | None = None,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> Batch:
    """The exact marginals for each row of a DataFrame (networks) or each of many sequences.

    Those come as a list, a mapping or a long table, whose sequences are told apart by the column or level `by`, or by
    the first level of its index. A case that is impossible, or that the model cannot read, is marked, and the others
    are kept.
    """
    spec, limits = spec_of(model), Limits.checked(memory_limit, time_limit)
    return form_of(spec, limits).answers(spec, by_units(spec, evidence_or(evidence, cases=cases), by), targets)


def most_probable_many(
    model: Spec,
    cases: object = None,
    *,
    evidence: Evidence = None,
    by: Name | Sequence[Name] | None = None,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> Batch:
    """The most probable joint state for each case, or the best path for each sequence."""
    spec, limits = spec_of(model), Limits.checked(memory_limit, time_limit)
    return form_of(spec, limits).bests(spec, by_units(spec, evidence_or(evidence, cases=cases), by))
