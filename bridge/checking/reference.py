"""The vote among exact methods, in which each reading of the model counts once, and the answer that wins it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.events import Events
from bridge.answers.marginals import Probabilities
from bridge.answers.moments import Profile, ProfiledAnswer
from bridge.answers.verdict import Flaw, Verdict, verdict_on
from bridge.checking.distances import EXACT_TOLERANCE, exact_flaw, gaps_between
from bridge.checking.readings import misreading
from bridge.core.arrays import Floats, concatenated
from bridge.core.errors import ImpossibleEvidence, NotApplicable, OptionError, TooLarge
from bridge.core.limits import Limits
from bridge.engines import builtin, enumeration, pgmpy
from bridge.engines.methods import METHODS, Engine, Method
from bridge.models.continuous import Continuous
from bridge.models.spec import Discrete, Problem, discrete
from bridge.queries.infer import run

#: `enumeration` joins unasked where it has at most this many joint states to sum, each in about this many seconds.
CHEAP_STATES, SECONDS_PER_STATE = 2**20, 1e-6

#: It also joins on a Gaussian field of at most this many variables.
CHEAP_FIELD = 2000

#: Seconds that a method of pgmpy may be expected to take, where the user did not ask for it by name.
PGMPY_SECONDS = 20.0

#: Each engine's function for the joint distributions of many scopes.
SCOPE_JOINTS: Mapping[Engine, Callable[[], Callable[..., Sequence[Floats]]]] = {
    "built-in": lambda: builtin.graph.junction_tree.scope_joints,
    "enumeration": lambda: lambda problem, scopes, limits: enumeration.scope_joints(problem, scopes),
    "pgmpy": lambda: pgmpy.propagation.scope_joints,
}

#: The forms whose exact answer is costly to sharpen, each with a runner that stops early.
FOR_VERDICTS: Mapping[str, Callable[[], Callable[..., Answer]]] = {
    "density": lambda: builtin.quadrature.integration.for_verdicts,
    "mixed": lambda: builtin.mixed.summing.for_a_verdict,
}


@dataclass(frozen=True, eq=False)
class Reference:
    """The exact answer that others are held against, and the engines that gave it. Without one, `lack` says why."""

    problem: Problem
    limits: Limits
    answer: Answer | None = None
    engines: tuple[Engine, ...] = ()
    lack: str = "No exact answer is affordable."

    @property
    def source(self) -> str:
        """Who stands behind the answer, as in "confirmed by pgmpy"."""
        if self.engines == ("built-in",):
            return "from the built-in engine alone"
        if len(self.engines) == 1:
            return f"from {self.engines[0]} alone"
        return f"confirmed by {' and '.join(engine for engine in self.engines if engine != 'built-in')}"

    def withdrawn(self, flaw: Flaw) -> "Reference":
        """No reference, since this one has the flaw."""
        return Reference(self.problem, self.limits, lack=f"The exact answer is not trusted. {flaw.text}")

    @cached_property
    def profile(self) -> Profile | None:
        """Of a continuous problem. Its means and sds are those that the answer shows, as far as it shows them."""
        if not (isinstance(self.answer, ProfiledAnswer) and isinstance(self.problem, Continuous)):
            return None
        profile, shown = self.answer.profile, self.answer.marginals
        own = zip(self.problem.free_names, profile.means, profile.sds, strict=True)
        means, sds = np.array([shown.get(name, (mean, sd)) for name, mean, sd in own]).T
        return profile._replace(means=means, sds=sds)

    @cached_property
    def probabilities(self) -> Floats | None:
        """Of each event of a discrete problem, from the first engine whose joint tables fit the answer."""
        problem = discrete(self.problem)
        for engine in self.engines:
            with suppress(TooLarge, NotApplicable):
                flat = concatenated(SCOPE_JOINTS[engine]()(problem, problem.derived(Events).scopes, limits=self.limits))
                if self._fits(Probabilities(problem.variables, flat[: problem.variables.starts[-1]])):
                    return flat.clip(0, 1)
        return None

    def _fits(self, marginals: Probabilities) -> bool:
        assert self.answer is not None and isinstance(self.answer.marginals, Probabilities)
        trusted = self.answer.marginals
        if trusted.variables is not marginals.variables:
            marginals = marginals.only([marginals.names.position(name) for name in trusted.variables.names])
        return np.allclose(marginals.probabilities, trusted.probabilities, rtol=0, atol=1e3 * EXACT_TOLERANCE)


@dataclass(eq=False)
class Poll:
    """Runs methods on one problem with the `common` options, and keeps each one's answer or error."""

    problem: Problem
    common: Mapping[str, Any]
    answers: dict[str, Answer] = field(default_factory=dict)
    errors: dict[str, Exception] = field(default_factory=dict)

    @property
    def limits(self) -> Limits:
        return Limits(self.common.get("memory_limit"), self.common.get("time_limit"))

    @property
    def can_enumerate_cheaply(self) -> bool:
        if isinstance(self.problem, Discrete):
            most = min(CHEAP_STATES, self.limits.time_allowed(np.inf) / SECONDS_PER_STATE)
            return enumeration.joint_states(self.problem) <= most
        return METHODS["enumeration"].takes(self.problem) and len(self.problem.names) <= CHEAP_FIELD

    def ask(self, name: str, **options: object) -> None:
        """Run a method, unless it has run. A common option overrides the one given here."""
        if name in self.answers or name in self.errors:
            return
        try:
            self.answers[name] = run(self._method(name), self.problem, **{**options, **self.common})
        except OptionError:
            raise
        except Exception as error:
            self.errors[name] = error
            if isinstance(error, ImpossibleEvidence) and self.can_enumerate_cheaply:
                self.ask("enumeration")
            if isinstance(error, ImpossibleEvidence) and not self.answers:
                raise

    def _method(self, name: str) -> Method:
        """Quadrature goes only as far as a verdict needs."""
        if name == "exact" and self.problem.form in FOR_VERDICTS:
            return replace(METHODS[name], runners={Problem: FOR_VERDICTS[self.problem.form]})
        return METHODS[name]

    def vote(self) -> tuple[Reference, dict[str, Verdict]]:
        """The winning exact answer, and a verdict on each. A dispute brings in the engines that have not been heard."""
        ballot = self._ballot()
        for name, options in (("enumeration", {}), ("elimination", {"time_limit": PGMPY_SECONDS})):
            if ballot.is_open:
                self.ask(name, **options)
                ballot = self._ballot()
        verdicts = {name: ballot.verdict(name) for name in ballot.answers}
        if ballot.winner is not None:
            engines = dict.fromkeys(METHODS[name].engine for name in (ballot.winner, *ballot.witnesses(ballot.winner)))
            return Reference(self.problem, self.limits, ballot.answers[ballot.winner], tuple(engines)), verdicts
        lack = "No exact answer is affordable."
        if ballot.misread:
            lack = "The engines read the model differently, so no exact answer is trusted."
        elif ballot.answers:
            lack = "The exact methods differ, so none of them is trusted."
        elif "exact" in self.answers:
            lack = "Quadrature did not settle, so there is no exact answer."
        elif verdict_on(self.errors["exact"]).status == "failed":
            lack = "The exact method gave no answer that can be trusted."
        return Reference(self.problem, self.limits, lack=lack), verdicts

    def _ballot(self) -> "_Ballot":
        answers = {
            name: each for name, each in self.answers.items() if METHODS[name].kind == "exact" and not each.doubt
        }
        translated = any(METHODS[name].engine == "pgmpy" for name in answers)
        return _Ballot(answers, discrete(self.problem).derived(misreading) if translated else None)


class _Ballot:
    """Which exact answers match. One is confirmed if another engine's answer matches it.

    Where pgmpy was given a `misreading` of the model, the answers that match pgmpy's share that reading. Together they
    have one vote, which loses to that of enumeration. They are `misread`, unless it makes no difference to them.
    """

    def __init__(self, answers: Mapping[str, Answer], misreading: Flaw | None) -> None:
        self.answers, self.misreading = answers, misreading
        self.matching = {name: [name] for name in answers}
        for one, other in combinations(answers, 2):
            if exact_flaw(answers[one], answers[other]) is None:
                self.matching[one].append(other)
                self.matching[other].append(one)
        engines = {name: {METHODS[other].engine for other in self.matching[name]} for name in answers}
        self.misread = [
            name for name in answers if misreading and engines[name] & {"pgmpy", "enumeration"} == {"pgmpy"}
        ]
        self.standing = [name for name in answers if name not in self.misread]
        self.confirmed = [name for name in self.standing if self.witnesses(name)]
        self.disputed = any(set(self.standing) - set(self.matching[name]) for name in self.standing)

    def witnesses(self, name: str) -> list[str]:
        return [other for other in self.matching[name] if METHODS[other].engine != METHODS[name].engine]

    @property
    def is_open(self) -> bool:
        return bool(self.disputed or self.misread) and not self.confirmed

    @cached_property
    def winner(self) -> str | None:
        """A confirmed answer, or else the only one. Where that leaves a choice, `enumeration` decides."""
        candidates = self.confirmed or self.standing
        if "enumeration" in candidates:
            return next(name for name in candidates if name in self.matching["enumeration"])
        return candidates[0] if self.confirmed or (candidates and not self.disputed) else None

    def verdict(self, name: str) -> Verdict:
        answer, witnesses = self.answers[name], self.witnesses(name)
        if self.winner in self.matching[name]:
            if not witnesses:
                alone = "The other engines differ from it" if self.is_open else "No other engine gave an exact answer"
                return Verdict(
                    "unchecked", f"{alone}, so nothing independent confirms this one.", None, EXACT_TOLERANCE
                )
            gap = gaps_between(answer.marginals, self.answers[witnesses[0]].marginals)[0].size
            reason = f"Matches {_methods_in_words(witnesses)} to 1e-9, in every marginal and in log Z."
            return Verdict("agrees", reason, gap, EXACT_TOLERANCE, against=witnesses[0])
        if name in self.misread and self.winner is None:
            assert self.misreading is not None
            reason = "The engines that match this answer share one reading of the model, so they have one vote."
            return Verdict("disagrees", f"{reason} {self.misreading.text} Neither is trusted.", None, EXACT_TOLERANCE)
        other = self.winner or next(other for other in self.answers if other not in self.matching[name])
        flaw = exact_flaw(answer, self.answers[other])
        gap = gaps_between(answer.marginals, self.answers[other].marginals)[0].size
        assert flaw is not None
        outcome = "No third engine can decide between them, so neither is trusted."
        if self.winner is not None:
            others = self.witnesses(other)
            outcome = f"That answer is confirmed by {_methods_in_words(others)}." if others else "Enumeration decides."
        if name in self.misread and self.misreading is not None:
            outcome = f"{self.misreading.text} The engines that share the other reading have one vote, and lose."
        reason = f"Differs from {_methods_in_words([other])} by {flaw.text}. {outcome}"
        return Verdict("disagrees", reason, gap, EXACT_TOLERANCE, flaw.blamed, other)


def exact_or_none(problem: Problem, **limits: float | None) -> Answer | None:
    """The built-in exact answer, where it is affordable and has no doubt."""
    try:
        exact = run(METHODS["exact"], problem, **limits)
    except (TooLarge, NotApplicable):
        return None
    return None if exact.doubt else exact


def _methods_in_words(names: Sequence[str]) -> str:
    """Such as "elimination and propagation (pgmpy), and enumeration"."""
    by_engine: dict[str, list[str]] = {}
    for name in names:
        by_engine.setdefault(METHODS[name].engine, []).append(name)
    parts = [" and ".join(own) + ("" if own == [engine] else f" ({engine})") for engine, own in by_engine.items()]
    return " and ".join(parts)
