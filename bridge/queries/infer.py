"""Running one method on one model."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from bridge.answers.answer import Answer
from bridge.answers.approximate import VariationalAnswer
from bridge.answers.marginals import Probabilities
from bridge.answers.measurements import frequencies_in, product_of, with_measurements
from bridge.core.arrays import Floats
from bridge.core.errors import BridgeError, ImpossibleEvidence, NotApplicable, OptionError, TooLarge
from bridge.core.jit import new_job
from bridge.core.names import Name
from bridge.core.options import number, refuse_unknown, whole
from bridge.engines import builtin, pymc
from bridge.engines.methods import METHODS, Method, keywords_for, method_called, options_of
from bridge.models.spec import Discrete, Evidence, Problem, Spec, checked_spec, discrete, positions_of

#: Options that every method accepts, and ignores if it has no use for them.
COMMON_OPTIONS = ("targets", "memory_limit", "time_limit", "seed", "chains", "draws")

#: An approximation's `kl` is None where the exact answer is expected to take more seconds than this.
KL_TIME_LIMIT = 2.0


def infer(
    model: Spec,
    evidence: Evidence = None,
    method: str = "exact",
    *,
    targets: Iterable[Name] | Name | None = None,
    memory_limit: float | None = None,
    time_limit: float | None = None,
    seed: int | None = None,
    chains: int | None = None,
    draws: int | None = None,
    **options: object,
) -> Answer:
    """The posterior marginal of every variable, or of `targets` only.

    Exact methods refuse a job that is expected to pass `memory_limit` (bytes) or `time_limit` (seconds). Samplers
    take `seed`, `chains` and `draws` (per chain, which turns adaptive stopping off). Further options belong to
    the method.
    """
    options.update(targets=targets, memory_limit=memory_limit, time_limit=time_limit)
    options.update(seed=seed, chains=chains, draws=draws)
    return run(method_called(method), problem_of(model, evidence), **options)


def problem_of(model: object, evidence: Evidence = None) -> Problem:
    """Whatever a user passed as a model, with the evidence."""
    if type(evidence) is not list and isinstance(evidence, Iterator):
        evidence = list(evidence)
    problem = spec_of(model).given(evidence)
    vars(problem).setdefault("written", (evidence,))
    return problem


def spec_of(model: object) -> Spec:
    """A spec as it is, and a PyMC model converted. The test for one does not import PyMC."""
    new_job()  # every query starts here
    if isinstance(model, Spec):
        return model
    if any(kind.__module__.startswith("pymc.model") for kind in type(model).__mro__):
        return pymc.user_models.from_pymc(model)
    return checked_spec(model)


def run(method: Method, problem: Problem, **options: object) -> Answer:
    """Run a method on a problem. An option that is None takes the runner's default.

    A runner that takes `targets` gets their positions. It returns all variables, but may leave the others zero.
    One that takes `starts` gets the built-in search for states of positive weight: a starting point is not an answer.
    """
    runner = method.runner(problem)
    accepted = options_of(runner)
    given = checked_options(problem, options)
    if given:
        refuse_unknown(given, accepted.union(COMMON_OPTIONS) - {"starts"}, f"The method {method.name}")
    targets, passed = given.get("targets"), keywords_for(runner, given)
    measured = problem.measurements
    if measured and "targets" in passed:
        passed["targets"] = discrete_targets(discrete(problem), passed["targets"])
    if "starts" in accepted and isinstance(problem, Discrete):
        passed["starts"] = partial(builtin.graph.starts.dispersed_starts, problem)
    started = time.perf_counter()
    with explaining_clashes(problem):
        answer = runner(problem, **passed)
    marginals = _measured(method, discrete(problem), answer, passed.get("targets")) if measured else answer.marginals
    marginals = marginals if targets is None else marginals.only(targets)
    if not marginals.is_finite() or not math.isfinite((answer.log_z or 0.0) + (answer.elbo or 0.0)):
        raise BridgeError(f"The method {method.name} reached no finite answer on this model. Try another.")
    if isinstance(answer, VariationalAnswer):
        answer = replace(answer, exact_log_z=partial(_exact_log_z, problem))
    seconds = time.perf_counter() - started
    return replace(answer, marginals=marginals, method=method.name, seconds=seconds, title=problem.spec.title)


def discrete_targets(problem: Discrete, targets: Sequence[int]) -> list[int]:
    """The targets, with each measurement replaced by its parents."""
    count = len(problem.variables)
    needed = [[v] if v < count else problem.measurements[v - count].parents for v in targets]
    return list(dict.fromkeys(chain.from_iterable(needed))) or [0]


def _measured(method: Method, problem: Discrete, answer: Answer, targets: Sequence[int] | None) -> Probabilities:
    """The marginals with the measurements' moments, where the runner has left those to us."""
    marginals = answer.marginals
    assert isinstance(marginals, Probabilities)
    if marginals.measured is not None:
        return marginals

    def joint_of(parents: Sequence[int]) -> Floats:
        if method.kind == "exact":
            raise NotApplicable(f"{method.name} cannot answer for an unobserved measurement with several parents.")
        if method.kind == "sampler":
            return frequencies_in(answer.trace, problem, parents)
        return product_of(marginals, parents)

    return with_measurements(marginals, problem, joint_of, targets)


def _exact_log_z(problem: Problem) -> float | None:
    try:
        exact = run(METHODS["exact"], problem, time_limit=KL_TIME_LIMIT)
    except (TooLarge, NotApplicable):
        return None
    return None if exact.doubt else exact.log_z


def evidence_or(evidence: Evidence, **other: Evidence) -> Evidence:
    """Every verb takes `evidence=`, also where its argument has a name of its own, such as `cases`."""
    ((name, value),) = other.items()
    if evidence is not None and value is not None:
        raise OptionError(f"`evidence` is another name for `{name}`. Give one of them.")
    return value if evidence is None else evidence


def checked_options(problem: Problem, options: dict[str, Any]) -> dict[str, Any]:
    """The options that are not None, with the common ones checked and `targets` as positions."""
    given = {name: value for name, value in options.items() if value is not None}
    if not given:
        return given
    for name, least in (("seed", 0), ("chains", 1), ("draws", 1)):
        if name in given:
            given[name] = whole(name, given[name], least)
    for name in ("memory_limit", "time_limit"):
        if name in given:
            given[name] = number(name, given[name])
    if "targets" in given:
        given["targets"] = positions_of(problem, given["targets"])
    return given


class explaining_clashes:
    """Methods raise a bare ImpossibleEvidence; inside this context, it says which observations clash."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type | None, *details: object) -> None:
        if kind is ImpossibleEvidence:
            raise clash_in(self.problem) from None


def clash_in(problem: Problem) -> ImpossibleEvidence:
    return ImpossibleEvidence(builtin.forms.form_of(problem).why_impossible(problem))
