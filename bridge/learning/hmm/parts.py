"""An HMM's parameters as named arrays, for priors, draws and tables of estimates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.core.arrays import Floats
from bridge.models.emissions import Categorical, Gaussian, Poisson
from bridge.models.hmm import HMM

#: Maps "start", "transitions", and "emissions" or "rates" or "means" and "sds", to arrays with states first.
Parts = dict[str, Any]


def parts_of(model: HMM) -> Parts:
    """Rates, means and sds are [K, D]. Correlations are left out."""
    emissions: Any = model.emissions
    parts = {"start": model.start, "transitions": model.transitions}
    if isinstance(emissions, Categorical):
        return parts | {"emissions": emissions.probabilities}
    if isinstance(emissions, Poisson):
        return parts | {"rates": emissions.rates.reshape(len(model.states), -1)}
    return parts | {"means": emissions.centres, "sds": np.sqrt(emissions.variances)}


def with_parts(model: HMM, parts: Parts) -> HMM:
    """A model like this one, with other numbers."""
    old: Any = model.emissions
    if isinstance(old, Categorical):
        new: Any = Categorical(old.symbols, parts["emissions"])
    elif isinstance(old, Poisson):
        new = Poisson(parts["rates"].reshape(old.rates.shape))
    else:
        variances = np.where(parts["sds"] == np.sqrt(old.variances), old.variances, parts["sds"] ** 2)
        new = Gaussian(parts["means"].reshape(old.means.shape), variances.reshape(old.covariances.shape))
    return replace(model, start=parts["start"], transitions=parts["transitions"], emissions=new)


def relabelled(parts: Mapping[str, Any], order: Sequence[int]) -> Parts:
    """State k takes the numbers of state `order[k]`."""
    return {
        part: table[np.ix_(order, order)] if part == "transitions" else table[list(order)]
        for part, table in parts.items()
    }


def entries(model: HMM, free: Mapping[str, Floats]) -> Iterator[tuple[str, str, tuple[int, ...]]]:
    """The name, as in "transitions[sunny, cloudy]", the part and the index of each entry that `free` marks."""
    for part, marked in free.items():
        columns = {"transitions": model.states, "emissions": getattr(model.emissions, "symbols", ())}.get(part)
        for index in np.argwhere(marked).tolist():
            labels = [model.states[index[0]]]
            if columns or (marked.ndim > 1 and marked.shape[1] > 1):
                labels.append(columns[index[1]] if columns else index[1])
            yield f"{part}[{', '.join(map(str, labels))}]", part, tuple(index)
