"""The table of methods."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from bridge.answers.answer import Answer
from bridge.core.errors import NotApplicable
from bridge.core.limits import with_limits
from bridge.core.options import choice
from bridge.engines import builtin, enumeration, pgmpy, pymc
from bridge.engines.summing import with_the_sum
from bridge.models.continuous import Continuous, FieldProblem
from bridge.models.mixed import MixedProblem
from bridge.models.spec import Discrete, Problem

Engine = Literal["built-in", "pgmpy", "PyMC", "enumeration"]

#: For each kind of problem, a function that returns the runner, so that an engine is imported only when it is used.
#: A runner takes the problem, and its options as keyword-only arguments.
Runners = Mapping[type, Callable[[], Callable[..., Answer]]]


@dataclass(frozen=True)
class Method:
    name: str
    kind: Literal["exact", "sampler", "approximation"]
    engine: Engine
    runners: Runners

    def takes(self, problem: Problem) -> bool:
        return isinstance(problem, tuple(self.runners))

    def runner(self, problem: Problem) -> Callable[..., Answer]:
        """The one that is listed for the most specific kind of this problem."""
        for kind in type(problem).__mro__:
            if kind in self.runners:
                return self.runners[kind]()
        others = [name for name, method in METHODS.items() if method.takes(problem)]
        raise NotApplicable(f"{self.name} does not apply to this kind of model. Try {', '.join(others)}.")


METHODS = {
    method.name: method
    for method in (
        Method("exact", "exact", "built-in", {Problem: lambda: builtin.forms.exact}),
        Method(
            "enumeration",
            "exact",
            "enumeration",
            {Discrete: lambda: enumeration.on_discrete, FieldProblem: lambda: enumeration.on_field},
        ),
        Method("elimination", "exact", "pgmpy", {Discrete: lambda: pgmpy.elimination.on_discrete}),
        Method("propagation", "exact", "pgmpy", {Discrete: lambda: pgmpy.propagation.on_discrete}),
        Method(
            "gibbs",
            "sampler",
            "built-in",
            {
                Discrete: lambda: builtin.graph.gibbs.on_discrete,
                FieldProblem: lambda: builtin.field.field_methods.gibbs,
            },
        ),
        Method(
            "metropolis",
            "sampler",
            "PyMC",
            {
                Discrete: lambda: pymc.discrete_samplers.metropolis,
                Continuous: lambda: pymc.continuous_samplers.metropolis,
            },
        ),
        Method(
            "single-site",
            "sampler",
            "PyMC",
            {
                Discrete: lambda: pymc.discrete_samplers.single_site,
                Continuous: lambda: pymc.continuous_samplers.single_site,
                MixedProblem: lambda: pymc.mixed_sampler.single_site,
            },
        ),
        Method(
            "nuts",
            "sampler",
            "PyMC",
            {
                Continuous: lambda: pymc.continuous_samplers.nuts,
                MixedProblem: lambda: with_the_sum(pymc.continuous_samplers.nuts),
            },
        ),
        Method(
            "advi",
            "approximation",
            "PyMC",
            {
                Discrete: lambda: pymc.discrete_advi.on_discrete,
                Continuous: lambda: pymc.continuous_advi.on_density,
                MixedProblem: lambda: with_the_sum(pymc.continuous_advi.on_density),
            },
        ),
        Method(
            "mean-field",
            "approximation",
            "built-in",
            {
                Discrete: lambda: builtin.graph.mean_field.on_discrete,
                FieldProblem: lambda: builtin.field.field_methods.mean_field,
            },
        ),
        Method("loopy", "approximation", "built-in", {Discrete: lambda: builtin.graph.loopy.on_discrete}),
    )
}


def method_called(name: object) -> Method:
    return METHODS[name if type(name) is str and name in METHODS else choice("method", name, list(METHODS))]


def options_of(runner: Callable[..., object]) -> frozenset[str]:
    """Its options as a user names them."""
    keywords = _keywords(runner)
    return keywords - {"limits"} | {"memory_limit", "time_limit"} if "limits" in keywords else keywords


def keywords_for(runner: Callable[..., object], options: Mapping[str, object]) -> dict[str, Any]:
    """Those of a user's options that the runner takes."""
    return {name: value for name, value in with_limits(options).items() if name in _keywords(runner)}


@cache
def _keywords(runner: Callable[..., object]) -> frozenset[str]:
    parameters = inspect.signature(runner).parameters.values()
    return frozenset(parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY)
