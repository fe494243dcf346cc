"""Exact answers for many cases or sequences in one call."""

from collections.abc import Iterable

from bridge.answers.batch import Batch
from bridge.core.errors import NotApplicable, OptionError
from bridge.core.limits import Limits
from bridge.core.names import Name
from bridge.engines.builtin.graph.case_batches import best_cases, infer_cases
from bridge.models.cases import read_cases
from bridge.models.dynamic import DynamicNetwork
from bridge.models.sequences import ChainSpec
from bridge.models.spec import NetworkProblem, NetworkSpec, Spec
from bridge.queries.infer import explaining_clashes, positions_of, spec_of


def infer_many(
    model: Spec,
    cases: object,
    *,
    targets: Iterable[Name] | Name | None = None,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> Batch:
    """The exact marginals for each row of a DataFrame (networks) or each of a list of sequences (chains).

    A case that is impossible, or that holds a state which the network lacks, is marked, and the others are kept.
    """
    limits = Limits.checked(memory_limit, time_limit)
    if isinstance(model, ChainSpec | DynamicNetwork):
        from bridge.engines.builtin.sequence.chain_batches import infer_sequences

        if targets is not None:
            raise OptionError("`targets` is for networks. A chain's answers hold every step.")
        return infer_sequences(model, cases, limits)
    problem = _without_evidence(model)
    asked = None if targets is None else positions_of(problem, targets)
    with explaining_clashes(problem):
        return infer_cases(problem.spec, read_cases(problem.spec, cases), asked, limits)


def most_probable_many(
    model: Spec, cases: object, *, memory_limit: float | None = None, time_limit: float | None = None
) -> Batch:
    """The most probable joint state for each case, or the best path for each sequence."""
    limits = Limits.checked(memory_limit, time_limit)
    if isinstance(model, ChainSpec | DynamicNetwork):
        from bridge.engines.builtin.sequence.chain_batches import best_paths

        return best_paths(model, cases, limits)
    problem = _without_evidence(model)
    with explaining_clashes(problem):
        return best_cases(problem.spec, read_cases(problem.spec, cases), limits)


def _without_evidence(model: Spec) -> NetworkProblem:
    if not isinstance(spec := spec_of(model), NetworkSpec):
        raise NotApplicable(f"A {type(model).__name__} has no batches. Call infer or most_probable for each case.")
    return spec.given()
