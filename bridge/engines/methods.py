"""The table of methods."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name
from typing import Any, Literal

from bridge.core.errors import NotApplicable, OptionError
from bridge.core.names import Names
from bridge.engines.builtin.form import Form


@dataclass(frozen=True)
class Method:
    """`runners` maps each kind of form that the method takes to "module:function" in this folder.

    A runner takes the form, and its options as keyword-only arguments, and returns an Answer. A form with no runner
    of its own is turned into a factor graph.
    """

    name: str
    kind: Literal["exact", "sampler", "approximation"]
    engine: str
    runners: Mapping[str, str]

    def runner(self, form: Form) -> tuple[Callable[..., Any], Form]:
        """The function to call, and the form to call it on."""
        for kind in form.kinds:
            if kind in self.runners:
                return imported(self.runners[kind]), form
        if self.takes(form):
            return imported(self.runners["graph"]), form.as_graph()
        others = [name for name, method in METHODS.items() if method.takes(form)]
        raise NotApplicable(f"{self.name} does not apply to this kind of model. Try {', '.join(others)}.")

    def takes(self, form: Form) -> bool:
        unrolls = "graph" in self.runners and "density" not in form.kinds
        return unrolls or any(kind in self.runners for kind in form.kinds)


METHODS = {
    method.name: method
    for method in (
        Method(
            "exact",
            "exact",
            "kernels",
            {
                "graph": "exact.junction_tree:on_graph",
                "chain": "chains.single:smooth",
                "gaussian": "continuous.gaussian:exact",
                "density": "continuous.quadrature:on_density",
            },
        ),
        Method("enumeration", "exact", "NumPy", {"graph": "exact.enumeration:on_graph"}),
        Method("elimination", "exact", "pgmpy", {"graph": "exact.elimination:on_graph"}),
        Method("propagation", "exact", "pgmpy", {"graph": "exact.propagation:on_graph"}),
        Method("gibbs", "sampler", "PyMC", {"graph": "sampling.gibbs:on_graph", "gaussian": "continuous.walks:gibbs"}),
        Method(
            "metropolis",
            "sampler",
            "PyMC",
            {"graph": "sampling.metropolis:on_graph", "density": "continuous.walks:metropolis"},
        ),
        Method(
            "single-site",
            "sampler",
            "PyMC",
            {"graph": "sampling.single_site:on_graph", "density": "continuous.walks:single_site"},
        ),
        Method("nuts", "sampler", "PyMC", {"density": "continuous.nuts:on_density"}),
        Method(
            "advi",
            "approximation",
            "PyMC",
            {"graph": "variational.advi:on_graph", "density": "continuous.advi:on_density"},
        ),
        Method(
            "mean-field",
            "approximation",
            "kernels",
            {"graph": "variational.mean_field:on_graph", "gaussian": "continuous.gaussian:mean_field"},
        ),
        Method("loopy", "approximation", "kernels", {"graph": "variational.loopy:on_graph"}),
    )
}
_NAMES = Names(list(METHODS))


def method_called(name: object) -> Method:
    position = _NAMES.find(name)
    if position is None:
        raise OptionError(f"No method is called {name!r}. {_NAMES.hint(name)}")
    return METHODS[_NAMES[position]]


@cache
def options_of(runner: Callable[..., Any]) -> frozenset[str]:
    parameters = inspect.signature(runner).parameters.values()
    return frozenset(parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY)


@cache
def imported(place: str) -> Callable[..., Any]:
    return resolve_name(f"bridge.inference.{place}")
