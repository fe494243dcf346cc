"""Fitting a spec to data."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Integral

from bridge.core.errors import ModelError, NotApplicable, OptionError
from bridge.core.names import Names, listing
from bridge.core.options import refuse_unknown
from bridge.engines.methods import keywords_for, options_of
from bridge.learning.fitted import Fitted
from bridge.learning.hmm.baum_welch import fit_hmm, fit_markov_chain
from bridge.models.bayesian import BayesianNetwork
from bridge.models.crf import CRF
from bridge.models.dynamic import DynamicNetwork
from bridge.models.hmm import HMM
from bridge.models.markov_chain import MarkovChain
from bridge.models.spec import checked_spec

#: A function of the template and the data, whose options are keyword-only arguments.
Fitter = Callable[..., Fitted]

HMM_METHODS = ("em", "nuts", "advi")


def fit(
    template: object, data: object, labels: object = None, *, method: str | None = None, **options: object
) -> Fitted:
    """Learn the numbers of a model. The template gives its structure and zeros, and is the starting point.

    | template | data | `method` |
    |---|---|---|
    | BayesianNetwork | a DataFrame of cases | "em" |
    | "network" | a DataFrame, which also gives the states and the structure | "em" |
    | HMM, or a number of states | a sequence or a list of them; `labels` may give known states | "em", "nuts", "advi" |
    | DynamicNetwork | a DataFrame with a row for each step, or a list of them | "em" |
    | MarkovChain | a sequence of states or a list of them | "em" |
    | CRF | a list of sequences, and `labels` | "lbfgs" |

    EM takes `seed`, `restarts` (extra random starts), `max_iterations`, `tolerance`, `fixed`, `priors` and
    `memory_limit`. A CRF takes `l2`.
    """
    method, function = fitter(template, method)
    given = {name: value for name, value in {"labels": labels, **options}.items() if value is not None}
    refuse_unknown(given, options_of(function), f"Fitting this template by {method}")
    started = time.perf_counter()
    fitted = function(template, data, **keywords_for(function, given))
    return replace(fitted, seconds=time.perf_counter() - started)


def fitter(template: object, method: str | None) -> tuple[str, Fitter]:
    """The name of a method, or of the template's default one, and its function."""
    fitters = _fitters(template, method)
    position = 0 if method is None else Names(list(fitters)).find(method)
    if position is None:
        raise OptionError(f"This template is fitted by {listing(fitters)}, not by {method!r}.")
    return list(fitters.items())[position]


def _fitters(template: object, method: str | None) -> Mapping[str, Fitter]:
    """The methods for a template, the default first. Those that need a slow import load it here."""
    match template:
        case HMM() | Integral() if method in (None, "em"):
            return {"em": fit_hmm}
        case HMM() | Integral():
            from bridge.learning.hmm.bayesian_fits import by_advi, by_nuts

            return dict(zip(HMM_METHODS, (fit_hmm, by_nuts, by_advi), strict=True))
        case MarkovChain():
            return {"em": fit_markov_chain}
        case BayesianNetwork():
            from bridge.learning.network.counting import fit_network

            return {"em": fit_network}
        case str() if template.casefold() == "network":
            from bridge.learning.network.raw_table import fit_table

            return {"em": fit_table}
        case DynamicNetwork():
            from bridge.learning.dynamic_em import fit_dynamic

            return {"em": fit_dynamic}
        case CRF():
            from bridge.learning.crf_training import fit_crf

            return {"lbfgs": fit_crf}
        case str():
            raise ModelError(
                f'The template is a model, a number of states or "network", not {template!r}. '
                "Read a file with bridge.load."
            )
        case type():
            raise ModelError(f"The template is a model, not a class. Build one: {template.__name__}(...).")
    raise NotApplicable(
        "fit takes a BayesianNetwork, an HMM, a DynamicNetwork, a MarkovChain or a CRF, "
        f"not a {type(checked_spec(template)).__name__}."
    )
