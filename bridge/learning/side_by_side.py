"""One HMM fitted by EM, NUTS and ADVI, with the estimates side by side."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.answers.fitted import Fitted
from bridge.core.display import Displayed
from bridge.core.errors import BridgeError, NotApplicable, OptionError
from bridge.core.names import glimpse, listing
from bridge.core.options import refuse_unknown
from bridge.engines.methods import options_of
from bridge.inputs.sequences import grouped
from bridge.learning.fit import HMM_METHODS, fit, fitter
from bridge.learning.hmm.bayesian_fits import BayesianFit
from bridge.learning.hmm.parameters import entries, parts_of, pseudo_counts
from bridge.learning.hmm.templates import template_and_sequences
from bridge.models.hmm import HMM
from bridge.models.spec import Spec

if TYPE_CHECKING:
    import pandas as pd

#: Options that mean one thing to EM and another to ADVI.
_PER_METHOD = {"max_iterations", "tolerance"}


@dataclass(frozen=True, eq=False, repr=False)
class FitComparison(Displayed):
    """The `fits` by method, with their states labelled alike, and the reason for each of the `failures`."""

    fits: Mapping[str, Fitted[HMM]]
    failures: Mapping[str, str]

    def __repr__(self) -> str:
        return f"<Fits by {glimpse(self.fits)}>"

    def to_frame(self) -> "pd.DataFrame":
        """A row for each parameter that was learnt: each method's estimate, and the Bayesian methods' sds."""
        import pandas as pd

        columns: dict[str, pd.Series] = {}
        for method, fitted in self.fits.items():
            if isinstance(fitted, BayesianFit):
                columns |= {method: fitted.summary["mean"], f"{method} sd": fitted.summary["sd"]}
            else:
                parts = parts_of(fitted.model)
                named = entries(fitted.model, {part: np.ones(table.shape, np.bool_) for part, table in parts.items()})
                columns[method] = pd.Series({name: parts[part][index] for name, part, index in named})
        return pd.concat(columns, axis=1, join="inner").rename_axis("parameter")


def compare_fits(
    template: HMM | int,
    data: object,
    labels: object = None,
    *,
    methods: list[str] | tuple[str, ...] | str = tuple(HMM_METHODS),
    seed: int | None = None,
    **options: Any,
) -> FitComparison:
    """Fit by each method, with those of `fit`'s options that it takes. One method's failure keeps the others' fits."""
    if isinstance(template, Spec) and not isinstance(template, HMM):
        raise NotApplicable(f"compare_fits takes an HMM, not a {type(template).__name__}. Use bridge.fit.")
    data = grouped(data, options.pop("by", None))
    listed = methods if isinstance(methods, list | tuple) else [methods]
    taken = {
        name: options_of(function) - _PER_METHOD for name, function in (fitter(template, method) for method in listed)
    }
    if not taken:
        raise OptionError(f"Name at least one of the methods {listing(HMM_METHODS)}.")
    refuse_unknown(options, frozenset().union(*taken.values()), "With these methods, compare_fits")
    # With one seed, all methods set out from the same EM fit, and so label the states alike.
    seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
    fits, failures = {}, {}
    for method, names in taken.items():
        own = {name: value for name, value in options.items() if name in names}
        if method == "em" and isinstance(own.get("priors"), Mapping):
            guess, _ = template_and_sequences(template, data, labels, own.get("emissions"), np.random.default_rng(0))
            own["priors"] = pseudo_counts(guess, own["priors"])
        try:
            fits[method] = fit(template, data, labels, method=method, seed=seed, **own)
        except Exception as error:
            if isinstance(error, BridgeError) and not isinstance(error, NotApplicable):
                raise  # the input is at fault
            failures[method] = str(error)
    if not fits:
        raise NotApplicable(" ".join(dict.fromkeys(failures.values())))
    for fitted in fits.values():
        if isinstance(fitted, BayesianFit) and "em" in fits:  # priors that tell the states apart may relabel them
            fits["em"] = replace(fitted.em, seconds=fits["em"].seconds)
    return FitComparison(fits, failures)
