"""Several methods on one model, and a verdict on each."""

import math
import secrets
from collections.abc import Iterable, Iterator, KeysView, Mapping, ValuesView
from copy import deepcopy
from dataclasses import replace
from itertools import permutations

from bridge.answers.answer import Answer
from bridge.answers.approximate import Approximation
from bridge.answers.moments import LARGEST_K, GaussianFit
from bridge.answers.verdict import Comparison, Verdict, verdict_on
from bridge.checking.distances import Margins, gaps_between, judge_against_exact, judge_against_sampler
from bridge.checking.judge import cross_examined, sample_of
from bridge.checking.ladder import Sample, judge_sample
from bridge.checking.mixed import audited
from bridge.checking.readings import judge_best_state
from bridge.checking.reference import PGMPY_SECONDS, Poll, Reference
from bridge.core.errors import OptionError
from bridge.core.options import refuse_unknown
from bridge.engines.methods import METHODS, Engine, Method, method_called, options_of
from bridge.models.spec import Discrete, Evidence, Problem, Spec, discrete
from bridge.queries.infer import COMMON_OPTIONS, checked_options, problem_of, spec_of

DEFAULT_METHODS = (
    *("exact", "elimination", "propagation", "enumeration"),
    *("gibbs", "single-site", "nuts"),
    *("advi", "mean-field"),
)

#: Seconds that a library's method may be expected to take, unless it is asked for by name.
DEFAULT_SECONDS: Mapping[Engine, float] = {"pgmpy": PGMPY_SECONDS, "PyMC": 40.0}
CONTINUOUS_SECONDS: Mapping[Engine, float] = {"PyMC": 20.0}


def compare(
    model: Spec,
    evidence: Evidence = None,
    methods: Iterable[str] | str | None = None,
    *,
    seed: int | None = None,
    **options: object,
) -> Comparison:
    """Run the methods, by default the usual ones that apply, and say of each how far it can be trusted.

    Each of the `options` of `infer` goes to the methods that take it. One method's failure is its verdict, and loses
    no other answer.
    """
    model, evidence = spec_of(model), _own_copy(evidence)
    problem = problem_of(model, evidence)
    options = {name: value for name, value in options.items() if value is not None}
    checked = checked_options(problem, options | {"seed": secrets.randbelow(2**31) if seed is None else seed})
    if "targets" in checked:  # they may have come as an iterator, and every method reads them
        options["targets"] = checked["targets"] = [problem.names[v] for v in checked["targets"]]
    poll = Poll(problem, {name: value for name, value in checked.items() if name in COMMON_OPTIONS})
    chosen = _default_methods(poll) if methods is None else _named_methods(methods)
    shares = _shares(problem, [METHODS["exact"], *chosen], options, limited=methods is None)

    # `exact` runs even if it was not asked for, as the reference, and first, since it proves evidence impossible.
    for name, share in shares.items():
        if methods is None and _may_stop_early(METHODS[name], poll):
            share.setdefault("resolution", math.inf)
        poll.ask(name, **share)
    if any(method.kind != "exact" for method in chosen) and poll.can_enumerate_cheaply:
        poll.ask("enumeration")
    reference, verdicts = poll.vote()
    verdicts |= {name: verdict_on(error) for name, error in poll.errors.items()}
    unjudged = {name: answer for name, answer in poll.answers.items() if name not in verdicts}
    sampled = {name: answer for name, answer in unjudged.items() if METHODS[name].kind == "sampler"}
    samples = _samples(sampled, reference)
    opponents = [sample for sample in samples.values() if _contradicts(sample)]
    disputed = len(reference.engines) == 1 and opponents
    if flaw := audited(reference) or (cross_examined(reference, len(opponents)) if disputed else None):
        verdicts["exact"] = Verdict("disagrees", flaw.text, blamed=flaw.blamed)
        reference = reference.withdrawn(flaw)
        samples = _samples(sampled, reference)
    of_samplers, passed = _judge_samplers(sampled, samples, reference)
    verdicts |= of_samplers
    for name in unjudged.keys() - sampled:
        verdicts[name] = _judge_approximation(unjudged[name], reference, passed)

    answers = {method.name: poll.answers[method.name] for method in chosen if method.name in poll.answers}
    in_order = {method.name: _with_distances(method.name, verdicts[method.name], answers) for method in chosen}
    asks_pgmpy = any(method.engine == "pgmpy" and method.takes(problem) for method in chosen)
    limits = replace(poll.limits, time=poll.limits.time_allowed(PGMPY_SECONDS))
    best_state = judge_best_state(discrete(problem), limits) if asks_pgmpy else None
    named = methods is not None
    return Comparison(
        model, evidence, problem, checked["seed"], options, answers, in_order, reference.answer, best_state, named
    )


def _own_copy(evidence: Evidence) -> Evidence:
    """Evidence that the caller's later changes cannot reach."""
    if isinstance(evidence, Mapping):
        return {name: _own_copy(known) for name, known in evidence.items()}
    return deepcopy(list(evidence) if isinstance(evidence, Iterator | ValuesView | KeysView) else evidence)


def _default_methods(poll: Poll) -> list[Method]:
    names = [name for name in DEFAULT_METHODS if name != "enumeration" or poll.can_enumerate_cheaply]
    return [METHODS[name] for name in names if METHODS[name].takes(poll.problem)]


def _named_methods(methods: Iterable[str] | str) -> list[Method]:
    names = methods if isinstance(methods, Iterable) and not isinstance(methods, str) else [methods]
    chosen = {method.name: method for method in map(method_called, names)}
    if not chosen:
        raise OptionError("`methods` is empty. Name at least one, or leave it out for the defaults.")
    return list(chosen.values())


def _shares(
    problem: Problem, methods: list[Method], options: Mapping[str, object], *, limited: bool
) -> dict[str, dict[str, object]]:
    """For each method, its own options among those given, and its default time limit if the run is `limited`."""
    own = {name: value for name, value in options.items() if name not in COMMON_OPTIONS}
    shares: dict[str, dict[str, object]] = {}
    seconds = DEFAULT_SECONDS if isinstance(problem, Discrete) else CONTINUOUS_SECONDS
    known = {*COMMON_OPTIONS, "methods"}
    for method in methods:
        accepted = options_of(method.runner(problem)) - {"starts"} if own and method.takes(problem) else frozenset()
        shares[method.name] = {name: value for name, value in own.items() if name in accepted}
        known |= accepted
        if limited and method.engine in seconds:
            shares[method.name]["time_limit"] = seconds[method.engine]
    refuse_unknown(own, known, "This comparison")
    return shares


def _may_stop_early(method: Method, poll: Poll) -> bool:
    """With no exact answer to agree with, a sampler gains nothing by running on once it is healthy."""
    exact = poll.answers.get("exact")
    return (exact is None or exact.doubt is not None) and "resolution" in options_of(method.runner(poll.problem))


def _samples(answers: Mapping[str, Answer], reference: Reference) -> dict[str, Sample | Exception]:
    samples: dict[str, Sample | Exception] = {}
    for name, answer in answers.items():
        try:
            samples[name] = sample_of(reference, answer.trace)
        except Exception as error:
            samples[name] = error
    return samples


def _contradicts(sample: Sample | Exception) -> bool:
    try:
        return isinstance(sample, Sample) and sample.contradicts_the_reference
    except Exception:  # it is raised again, and becomes the sampler's verdict
        return False


def _judge_samplers(
    answers: Mapping[str, Answer], samples: Mapping[str, Sample | Exception], reference: Reference
) -> tuple[dict[str, Verdict], list[tuple[Answer, Margins]]]:
    """Their verdicts, and those that passed with no exact answer, the sharpest first."""
    verdicts, margins = {}, {}
    for name, sample in samples.items():
        try:
            if isinstance(sample, Exception):
                raise sample
            verdict = judge_sample(sample, reference, METHODS[name], answers[name].doubt)
            if verdict.status in ("agrees", "passes") and (flaw := sample.misstated(answers[name].marginals)):
                verdict = replace(verdict, status="disagrees", reason=flaw.text, blamed=flaw.blamed)
            verdicts[name] = _with_measurements(verdict, answers[name], reference)
            if verdict.status == "passes" and verdict.against is None:
                margins[name] = sample.margins()
        except Exception as error:
            verdicts[name] = verdict_on(error)
    for name, other in permutations(margins, 2):
        both = {variable: margin + margins[other][variable] for variable, margin in margins[name].items()}
        for gap in gaps_between(answers[name].marginals, answers[other].marginals, both):
            if gap.is_too_large:
                reason = f"It differs from {other} by {gap.text}. Both fit the model locally, so one has missed a mode."
                verdicts[name] = replace(verdicts[name], status="unconverged", reason=reason, blamed=gap.blamed)
    passed = [name for name in margins if verdicts[name].status == "passes"]
    passed.sort(key=lambda name: verdicts[name].threshold or 0)
    return verdicts, [(answers[name], margins[name]) for name in passed]


def _with_measurements(verdict: Verdict, answer: Answer, reference: Reference) -> Verdict:
    """A rare state can carry much of a measurement's mean or sd, so right probabilities may still be too rough."""
    if verdict.status != "agrees" or reference.answer is None or not isinstance(reference.problem, Discrete):
        return verdict
    for gap in gaps_between(answer.marginals, reference.answer.marginals):
        if gap.unit and gap.is_too_large:
            reason = f"A healthy run that is only too short to agree: it is off by {gap.text}. Take more draws."
            return replace(verdict, status="passes", reason=reason)
    return verdict


def _judge_approximation(answer: Answer, reference: Reference, passed: list[tuple[Answer, Margins]]) -> Verdict:
    """Also the verdict on an exact method that has a doubt."""
    if reference.answer is not None:
        verdict = judge_against_exact(answer, reference.answer, reference.source)
    elif passed:
        verdict = judge_against_sampler(answer, *passed[0], reference.lack)
    else:
        verdict = Verdict(
            "unchecked", f"{reference.lack} It converged, but no sampler passed its tests to check it by."
        )
    settled = isinstance(answer, Approximation) and answer.converged and verdict.status != "unchecked"
    if answer.doubt is not None and not settled:
        return replace(verdict, status="unconverged", reason=answer.doubt)
    if isinstance(answer, GaussianFit) and answer.pareto_k is not None:
        k = f"ArviZ's Pareto k is {answer.pareto_k:.2f}"
        if answer.pareto_k <= LARGEST_K:
            return replace(verdict, reason=f"{verdict.reason} {k}.")
        heavy = f"{k}; above {LARGEST_K}, the fit misses much of the posterior."
        if verdict.against is None:
            return Verdict("biased", f"{heavy} No exact answer or healthy sampler says how far off it is.")
        tails = heavy if verdict.status == "biased" else f"{k}; above {LARGEST_K}, do not rely on the fit's tails."
        return replace(verdict, reason=f"{verdict.reason} {tails}")
    return verdict


def _with_distances(name: str, verdict: Verdict, answers: Mapping[str, Answer]) -> Verdict:
    unconfirmed = verdict.status == "unchecked" or (verdict.status == "passes" and verdict.against is None)
    if not unconfirmed or len(answers) < 2:
        return verdict
    ours, gaps = answers[name].marginals, []
    for other in answers:
        if other != name:  # continuous variables are measured in the larger of their two sds
            gap = min(
                (gaps_between(*pair)[0] for pair in permutations((ours, answers[other].marginals))),
                key=lambda gap: gap.size,
            )
            gaps.append(f"{gap.size:.2g}{gap.unit} from {other}")
    return replace(verdict, reason=f"{verdict.reason} Its largest differences are {', '.join(gaps)}.")
