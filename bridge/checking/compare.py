"""Several methods on one model, and a verdict on each."""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from bridge.answers.answer import Answer
from bridge.checking.comparison import Comparison
from bridge.checking.distances import distance, judge_approximation, judge_exact
from bridge.checking.judge import judge_trace
from bridge.checking.reference import Reference
from bridge.checking.verdict import Verdict
from bridge.core.errors import BridgeError, ImpossibleEvidence, NotApplicable, OptionError, TooLarge
from bridge.core.names import Names
from bridge.engines.methods import METHODS, Method, method_called, options_of
from bridge.models.spec import Problem, Spec
from bridge.queries.infer import COMMON_OPTIONS, checked_options, problem_of, run

DEFAULT_METHODS = ("exact", "elimination", "propagation", "gibbs", "single-site", "nuts", "advi", "mean-field")


def compare(
    model: Spec,
    evidence: Any = None,
    methods: Iterable[str] | str | None = None,
    *,
    seed: int | None = None,
    **options: Any,
) -> Comparison:
    """Run the methods, by default the usual ones that apply, and judge each against the exact answer.

    Each of the `options` of `infer` goes to the methods that take it. One method's failure is its verdict, and loses
    no other answer.
    """
    problem = problem_of(model, evidence)
    chosen = _chosen(problem, methods)
    options = {name: value for name, value in options.items() if value is not None}
    common = checked_options(problem, options | {"seed": secrets.randbelow(2**31) if seed is None else seed})
    if "targets" in common:  # they may have come as an iterator, and every method reads them
        options["targets"] = [problem.names[v] for v in common["targets"]]
    shares = _shares(problem, chosen, options)

    # `exact` runs even if it was not asked for, as the reference, and first, since it proves evidence impossible.
    answers: dict[str, Answer] = {}
    verdicts: dict[str, Verdict] = {}
    for name, share in shares.items():
        try:
            answers[name] = run(METHODS[name], problem, seed=common["seed"], **share)
        except Exception as error:
            if isinstance(error, OptionError) or (isinstance(error, ImpossibleEvidence) and not answers):
                raise
            verdicts[name] = _verdict_on(error)

    exact = {name: answer for name, answer in answers.items() if METHODS[name].kind == "exact" and not answer.doubt}
    verdicts |= {name: judge_exact(answer, _without(exact, name)) for name, answer in exact.items()}
    reference = Reference(problem, {name: common[name] for name in ("memory_limit", "time_limit") if name in common})
    trusted = next((exact[name] for name in exact if verdicts[name].status != "disagrees"), None)
    if "targets" not in common:
        reference.answer = trusted
    for name, answer in answers.items():
        if name not in exact:
            verdicts[name] = _judged(answer, trusted, reference)
        if verdicts[name].status == "unchecked" and len(answers) > 1:
            verdicts[name] = _with_distances(verdicts[name], answer, _without(answers, name))
    asked = {method.name: answers[method.name] for method in chosen if method.name in answers}
    in_order = {method.name: verdicts[method.name] for method in chosen}
    return Comparison(model, evidence, problem, common["seed"], options, asked, in_order, trusted)


def _chosen(problem: Problem, methods: Any) -> list[Method]:
    if methods is None:
        return [METHODS[name] for name in DEFAULT_METHODS if METHODS[name].takes(problem)]
    names = methods if isinstance(methods, Iterable) and not isinstance(methods, str) else [methods]
    chosen = {method.name: method for method in map(method_called, names)}
    if not chosen:
        raise OptionError("`methods` is empty. Name at least one, or leave it out for the defaults.")
    return list(chosen.values())


def _shares(problem: Problem, chosen: list[Method], options: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The options that each method takes, `exact` first."""
    accepted = {method.name: set(COMMON_OPTIONS) for method in (METHODS["exact"], *chosen)}
    if options.keys() - COMMON_OPTIONS:
        for name in accepted:
            accepted[name] |= options_of(METHODS[name].runner(problem)) if METHODS[name].takes(problem) else set()
    known = sorted(set().union(*accepted.values()))
    for option in options:
        if option not in known:
            hint = Names([*known, "methods"]).hint(option)
            raise OptionError(f"None of the chosen methods has an option {option!r}. {hint}")
    return {name: {key: value for key, value in options.items() if key in keys} for name, keys in accepted.items()}


def _verdict_on(error: Exception) -> Verdict:
    if isinstance(error, TooLarge | NotApplicable):
        return Verdict("skipped", str(error))
    return Verdict("failed", str(error) if isinstance(error, BridgeError) else f"{type(error).__name__}: {error}")


def _judged(answer: Answer, exact: Answer | None, reference: Reference) -> Verdict:
    """The verdict on a sampler, an approximation, or an exact method with doubts of its own."""
    try:
        if answer.doubt:
            return Verdict("unconverged", answer.doubt, None if exact is None else distance(answer, exact)[0])
        if METHODS[answer.method].kind == "sampler":
            return judge_trace(reference, answer.trace, chained=True)
        return judge_approximation(answer, exact)
    except Exception as error:
        return _verdict_on(error)


def _with_distances(verdict: Verdict, answer: Answer, others: Mapping[str, Answer]) -> Verdict:
    gaps = ", ".join(f"{distance(answer, other)[0]:.2g} from {name}" for name, other in others.items())
    return replace(verdict, reason=f"{verdict.reason} Its largest differences are {gaps}.")


def _without(answers: Mapping[str, Answer], name: str) -> dict[str, Answer]:
    return {other: answer for other, answer in answers.items() if other != name}
