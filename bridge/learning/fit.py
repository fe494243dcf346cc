"""Fitting a spec to data."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar, Unpack, overload

from bridge.answers.fitted import Fitted
from bridge.core.errors import ModelError, NotApplicable, OptionError
from bridge.core.names import Name, Names, listing
from bridge.core.options import refuse_unknown
from bridge.engines.methods import keywords_for, options_of
from bridge.models.bayesian import BayesianNetwork
from bridge.models.crf import CRF
from bridge.models.dynamic import DynamicNetwork
from bridge.models.hmm import HMM
from bridge.models.markov_chain import MarkovChain
from bridge.models.sequences import by_units
from bridge.models.spec import checked_spec

if TYPE_CHECKING:
    from bridge.learning.hmm.bayesian_fits import BayesianFit
    from bridge.learning.network.binning import Bins
    from bridge.learning.network.intervals import FittedNetwork

HMM_METHODS = {"em": "hmm.baum_welch:fit_hmm", "nuts": "hmm.bayesian_fits:by_nuts", "advi": "hmm.bayesian_fits:by_advi"}

#: The methods for each kind of template, the default first. Each is a function of the template and the data, whose
#: options are keyword-only arguments. It is imported when it is used.
FITTERS: Mapping[type, Mapping[str, str]] = {
    HMM: HMM_METHODS,
    Integral: HMM_METHODS,
    MarkovChain: {"em": "hmm.baum_welch:fit_markov_chain"},
    BayesianNetwork: {"em": "network.counting:fit_network"},
    str: {"em": "network.raw_table:fit_table"},
    DynamicNetwork: {"em": "dynamic_em:fit_dynamic"},
    CRF: {"lbfgs": "crf_training:fit_crf"},
}

Sequential = TypeVar("Sequential", MarkovChain, DynamicNetwork)


class _Options(TypedDict, total=False):
    seed: int | None
    restarts: int | None
    priors: object
    max_iterations: int | None
    memory_limit: float | None
    time_limit: float | None


class _EMOptions(_Options, total=False):
    fixed: Name | Iterable[Name]
    tolerance: float | None


class _TableOptions(_Options, total=False):
    parents: Mapping[Name, Sequence[Name]] | None
    required: Iterable[tuple[Name, Name]]
    forbidden: Iterable[tuple[Name, Name]]
    bins: "Bins"
    tolerance: float | None


class _SequenceOptions(_EMOptions, total=False):
    by: Name | list[Name] | None


class _HMMOptions(_SequenceOptions, total=False):
    emissions: str | Mapping[Name, str] | None


class _BayesianOptions(_Options, total=False):
    """`chains`, `tune` and `target_accept` are for NUTS, and `max_iterations` for ADVI."""

    by: Name | list[Name] | None
    emissions: str | Mapping[Name, str] | None
    fixed: Name | Iterable[Name]
    draws: int
    chains: int
    tune: int
    target_accept: float


class _CRFOptions(TypedDict, total=False):
    l2: float
    all_pairs: bool
    max_iterations: int
    tolerance: float
    seed: int | None


_EM = Literal["em"] | None


@overload
def fit(
    template: HMM | int, data: object, labels: object = None, *, method: _EM = None, **options: Unpack[_HMMOptions]
) -> Fitted[HMM]: ...
@overload
def fit(
    template: HMM | int,
    data: object,
    labels: object = None,
    *,
    method: Literal["nuts", "advi"],
    **options: Unpack[_BayesianOptions],
) -> "BayesianFit": ...
@overload
def fit(
    template: BayesianNetwork, data: object, *, method: _EM = None, **options: Unpack[_EMOptions]
) -> "FittedNetwork": ...
@overload
def fit(
    template: Literal["network"], data: object, *, method: _EM = None, **options: Unpack[_TableOptions]
) -> "FittedNetwork": ...
@overload
def fit(
    template: Sequential, data: object, *, method: _EM = None, **options: Unpack[_SequenceOptions]
) -> Fitted[Sequential]: ...
@overload
def fit(
    template: CRF,
    data: object,
    labels: object,
    *,
    method: Literal["lbfgs"] | None = None,
    **options: Unpack[_CRFOptions],
) -> Fitted[CRF]: ...
@overload
def fit(
    template: object, data: object, labels: object = None, *, method: str | None = None, **options: object
) -> Fitted[Any]: ...
def fit(template: object, data: object, labels: object = None, *, method: str | None = None, **options: Any) -> Any:
    """Learn the numbers of a model. The template gives its structure and zeros, and is the starting point.

    | template | data | `method` |
    |---|---|---|
    | BayesianNetwork | a DataFrame of cases | "em" |
    | "network" | a DataFrame, which also gives the states and the structure | "em" |
    | HMM, or a number of states | a sequence or a list of them; `labels` may give known states | "em", "nuts", "advi" |
    | DynamicNetwork | a DataFrame with a row for each step, or a list of them | "em" |
    | MarkovChain | a sequence of states or a list of them | "em" |
    | CRF | a list of sequences, and `labels` | "lbfgs" |

    EM takes `seed`, `restarts` (extra random starts), `max_iterations`, `tolerance`, `fixed`, `priors`, `memory_limit`
    and `time_limit`. Where one table holds many sequences, `by` names the column that tells them apart.
    """
    method, function = fitter(template, method)
    data = by_units(template, data, options.pop("by", None))
    given = {name: value for name, value in {"labels": labels, **options}.items() if value is not None}
    refuse_unknown(given, options_of(function), f"Fitting this template by {method}")
    started = time.perf_counter()
    fitted = function(template, data, **keywords_for(function, given))
    return replace(fitted, seconds=time.perf_counter() - started)


def fitter(template: object, method: str | None) -> tuple[str, Callable[..., Fitted[Any]]]:
    """The name of a method, or of the template's default one, and its function."""
    if isinstance(template, str) and template.casefold() != "network":
        raise ModelError(
            f'The template is a model, a number of states or "network", not {template!r}. Read a file with bridge.load.'
        )
    if isinstance(template, type):
        raise ModelError(f"The template is a model, not a class. Build one: {template.__name__}(...).")
    methods = next((methods for kind, methods in FITTERS.items() if isinstance(template, kind)), None)
    if methods is None:
        raise NotApplicable(
            "fit takes a BayesianNetwork, an HMM, a DynamicNetwork, a MarkovChain or a CRF, "
            f"not a {type(checked_spec(template)).__name__}."
        )
    position = 0 if method is None else Names(list(methods)).find(method)
    if position is None:
        raise OptionError(f"This template is fitted by {listing(methods)}, not by {method!r}.")
    method = list(methods)[position]
    return method, resolve_name(f"bridge.learning.{methods[method]}")
