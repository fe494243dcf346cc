"""Fitting a spec to data."""

import time
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from pkgutil import resolve_name
from typing import Any

from bridge.core.errors import ModelError, NotApplicable, OptionError
from bridge.core.names import Names, listing
from bridge.engines.methods import options_of
from bridge.learning.fitted import Fitted
from bridge.models.bayesian import BayesianNetwork
from bridge.models.crf import CRF
from bridge.models.hmm import HMM
from bridge.models.markov_chain import MarkovChain
from bridge.models.spec import Spec
from bridge.queries.infer import problem_of

HMM_FITTERS = {"em": "hmm.baum_welch:fit_hmm", "nuts": "hmm.bayesian:by_nuts", "advi": "hmm.bayesian:by_advi"}

#: For each kind of template, its methods (the default first) as "module:function" in this folder. A function takes
#: the template, the data, and its options as keyword-only arguments.
FITTERS: dict[type, dict[str, str]] = {
    BayesianNetwork: {"em": "network.counting:fit_network"},
    HMM: HMM_FITTERS,
    Integral: HMM_FITTERS,
    MarkovChain: {"em": "hmm.baum_welch:fit_markov_chain"},
    CRF: {"lbfgs": "crf.training:fit_crf"},
}


def fit(template: Any, data: Any, labels: Any = None, *, method: str | None = None, **options: Any) -> Fitted:
    """Learn the numbers of a model. The template gives its structure and zeros, and is the starting point.

    | template | data | `method` |
    |---|---|---|
    | BayesianNetwork | a DataFrame of cases | "em" |
    | HMM, or a number of states | a list of sequences; `labels` may give known states | "em", "nuts", "advi" |
    | MarkovChain | a list of sequences of states | "em" |
    | CRF | a list of sequences, and `labels` | "lbfgs" |

    EM takes `seed`, `restarts` (extra random starts), `max_iterations`, `tolerance`, `fixed` and `priors`. A CRF
    takes `l2`.
    """
    method, function = fitter(template, method)
    given = {name: value for name, value in {"labels": labels, **options}.items() if value is not None}
    for name in given:
        if name not in options_of(function):
            choices = Names(sorted(options_of(function)))
            raise OptionError(f"Fitting this template by {method} takes no {name!r}. {choices.hint(name)}")
    started = time.perf_counter()
    fitted = function(template, data, **given)
    return replace(fitted, seconds=time.perf_counter() - started)


def fitter(template: Any, method: str | None) -> tuple[str, Callable[..., Fitted]]:
    """The name of a method, or of the template's default one, and its function."""
    fitters = next((methods for kind, methods in FITTERS.items() if isinstance(template, kind)), None)
    if fitters is None:
        if isinstance(template, type):
            raise ModelError(f"The template is a model, not a class. Build one: {template.__name__}(...).")
        if not isinstance(template, Spec):
            problem_of(template)  # says what to pass instead
        raise NotApplicable(
            f"fit takes a BayesianNetwork, an HMM, a MarkovChain or a CRF, not a {type(template).__name__}."
        )
    methods = Names(list(fitters))
    position = 0 if method is None else methods.find(method)
    if position is None:
        raise OptionError(f"This template is fitted by {listing(methods)}, not by {method!r}.")
    return str(methods[position]), resolve_name(f"bridge.learning.{fitters[methods[position]]}")
