"""A verdict on anyone's draws."""

from collections.abc import Collection
from dataclasses import replace

from bridge.answers.answer import Answer
from bridge.answers.steps import Sequences
from bridge.answers.traces import NO_AXES, Axes, divergent_share, holds_positions, statistics_of
from bridge.answers.verdict import Flaw, Verdict
from bridge.checking.draws import (
    arrays_of,
    axes_of,
    continuous_draws,
    discrete_draws,
    mixed_draws,
    positions_hint,
    refuse_strangers,
)
from bridge.checking.frequencies import DiscreteSample
from bridge.checking.ladder import Sample, judge_sample
from bridge.checking.mixed import MixedSample, audited
from bridge.checking.moment_checks import ContinuousSample
from bridge.checking.reference import Poll, Reference
from bridge.core.errors import EvidenceError, NotApplicable, TooLarge
from bridge.inputs.timeline import is_pandas
from bridge.models.continuous import Continuous
from bridge.models.mixed import MixedProblem
from bridge.models.spec import Discrete, Evidence, Spec, discrete
from bridge.queries.infer import checked_options, explaining_clashes, problem_of
from bridge.queries.sample import sample as exact_draws

#: An exact answer that is in doubt makes this many draws of its own, as far as they hold at most this many numbers.
OWN_DRAWS, OWN_NUMBERS = 20_000, 10**7


def judge(
    model: Spec,
    evidence: Evidence = None,
    draws: object = None,
    *,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> Verdict:
    """Test draws against the exact posterior or, where that is past the limits, against the model itself.

    `draws` is a DataFrame of state names or values, with a row for each draw and optional columns "chain" and "draw".
    It may also be an ArviZ trace or {variable: array[chain, draw]}, in which whole numbers are state positions, or for
    a PyMC model its values. Variables that the evidence fixes may be left out.
    """
    if draws is None:
        raise EvidenceError("The draws come after the evidence: judge(model, None, trace), or give draws=trace.")
    if isinstance(draws, Answer):
        raise EvidenceError("An answer is not a set of draws. For a sampler's draws, pass `answer.trace`.")
    problem = problem_of(model, evidence)
    poll = Poll(problem, checked_options(problem, {"memory_limit": memory_limit, "time_limit": time_limit}))
    poll.ask("exact")
    if poll.can_enumerate_cheaply:
        poll.ask("enumeration")
    reference, _ = poll.vote()
    if flaw := audited(reference):
        reference = reference.withdrawn(flaw)

    source = getattr(model, "pymc_model", None) if isinstance(model, Spec) else model
    axes, also_known = ({}, ()) if source is None else (axes_of(source), source.named_vars)
    is_table = is_pandas(draws) or isinstance(draws, Sequences)
    named = is_table or ((source is not None or problem.spec.draws_hold_values) and not holds_positions(draws))
    with explaining_clashes(problem):
        sample = _users_sample(reference, draws, axes, also_known, named)
        if sample.contradicts_the_reference and (flaw := cross_examined(reference, 1)):
            reference = reference.withdrawn(flaw)
            sample = _users_sample(reference, draws, axes, also_known, named)
        verdict = judge_sample(sample, reference, None, None)
    if verdict.status == "disagrees" and isinstance(problem, Discrete) and not named and not holds_positions(draws):
        return replace(verdict, reason=verdict.reason + positions_hint(problem.variables))
    return verdict


def _users_sample(reference: Reference, draws: object, axes: Axes, also_known: Collection[str], named: bool) -> Sample:
    table = draws.to_frame() if isinstance(draws, Sequences) else draws
    arrays = arrays_of(reference.problem, table) if is_pandas(table) else table
    refuse_strangers(reference.problem, arrays, also_known)
    return sample_of(reference, arrays, axes, named=named)


def sample_of(reference: Reference, trace: object, axes: Axes = NO_AXES, *, named: bool = False) -> Sample:
    """The checked draws of a trace. `named` says that numbers in it are the names of states, not their positions."""
    problem = reference.problem
    divergent = divergent_share(trace) if len(statistics_of(trace)) else None
    if isinstance(problem, MixedProblem):
        return MixedSample(reference, *mixed_draws(problem, trace, axes or axes_of(problem.joint.model)), divergent)
    if isinstance(problem, Continuous):
        free, others = continuous_draws(problem, trace, axes)
        return ContinuousSample(problem, free, reference.profile, others, divergent)
    draws, measured = discrete_draws(discrete(problem), trace, axes, named)
    return DiscreteSample(discrete(problem), draws, reference.probabilities, measured)


def cross_examined(reference: Reference, opponents: int) -> Flaw | None:
    """What is wrong with an unconfirmed exact answer, from which that many samplers differ though they fit the model.

    Either they are trapped, or it is wrong. So its engine makes draws, which must fit both it and the model.
    """
    problem, limits = reference.problem, reference.limits
    if reference.engines != ("built-in",) or problem.written is None:
        return None
    count = min(OWN_DRAWS, max(OWN_NUMBERS // len(problem.names), 1000))
    try:
        drawn = exact_draws(
            problem.spec, count, problem.written[0], seed=0, memory_limit=limits.memory, time_limit=limits.time
        )
    except (TooLarge, NotApplicable):
        outvoted = Flaw("Two samplers that fit the model differ from it, and it has no draws to test.", {})
        return outvoted if opponents > 1 else None
    own = _users_sample(reference, drawn, {}, (), named=True)
    flaw = own.impossible() or own.difference or own.balance.flaw
    if flaw is None:
        return None
    return Flaw(
        f"Draws that fit the model differ from it, and its own draws fail their tests. {flaw.text}", flaw.blamed
    )
