"""Between arrays of draws and the traces that ArviZ's functions take."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bridge.core.errors import EvidenceError
from bridge.core.names import listing
from bridge.core.quiet import quiet
from bridge.core.values import Frozen
from bridge.core.variables import Variables

#: An array of draws, usually [variable, chain, draw]: state positions, or the values of continuous variables.
Draws = NDArray[Any]

#: What ArviZ calls a trace: an InferenceData in version 0, and an xarray DataTree in version 1.
Trace: TypeAlias = Any

#: For each array of a model: the name of each of its dimensions and the labels along it, where it has them.
Axes: TypeAlias = Mapping[str, Sequence[tuple[str | None, Sequence[Any] | None]]]
NO_AXES: Axes = Frozen()


def draw_type(variables: Variables) -> np.dtype[np.signedinteger]:
    """The smallest integer type for state positions, with room for the sums that histograms take of them."""
    return np.min_scalar_type(-2 * int(variables.sizes.max()))


def as_trace(draws: Mapping[Any, Draws] | None, traces: Sequence[Trace] = ()) -> Trace:
    """A trace whose `["posterior"][str(name)]` is the array `draws[name]`, of shape [chain, draw].

    `traces` are what `pm.sample` returned for successive stretches of the same chains. Their other groups, such as
    `sample_stats`, are joined and kept. Where `draws` is None, so is their posterior.
    """
    with quiet():
        import arviz as az
        import xarray as xr

        names = [name for name in (traces[0] if traces else ()) if draws is None or name != "posterior"]
        groups = {name: _joined([trace[name] for trace in traces]) for name in names}
    if draws is not None:
        arrays = {str(name): values for name, values in draws.items()}
        shape = next((values.shape for values in arrays.values()), (0, 0))
        # xarray lets no variable share a name with a dimension, and no tree hold a name with a slash.
        dims = tuple(f"{dim} number" if dim in arrays else dim for dim in ("chain", "draw"))
        coords = {dim: range(length) for dim, length in zip(dims, shape, strict=True)}
        posterior = xr.Dataset({name: (dims, values) for name, values in arrays.items()}, coords)
        if any(values.dtype.kind == "i" for values in arrays.values()):
            posterior.attrs["states"] = "positions"
        groups = {"posterior": posterior, **groups}
    if az.__version__.startswith("0."):  # ArviZ 0.x takes no tree
        return az.InferenceData(**groups)
    if any("/" in name for name in groups["posterior"]):
        return groups
    return xr.DataTree.from_dict(groups)


def _joined(parts: list[Any]) -> Any:
    """One group of several traces, as a Dataset with the draws end to end."""
    import xarray as xr

    datasets = [part.to_dataset() if isinstance(part, xr.DataTree) else part for part in parts]
    if len(datasets) == 1 or "draw" not in datasets[0].dims:
        return datasets[0]
    joined = xr.concat(datasets, "draw", data_vars="minimal", coords="minimal", compat="override", join="override")
    return joined.assign_coords(draw=np.arange(joined.sizes["draw"]))


def draws_in(trace: object, axes: Axes = NO_AXES) -> Mapping[Any, Any]:
    """{variable: draws[chain, draw, ...]}, from a trace of either ArviZ, an xarray Dataset, or such a mapping.

    Arrays with named dimensions are put in that order, and in the order of the `axes`.
    """
    return {name: _values(array) for name, array in _arranged(trace, axes).items()}


def scalar_draws(trace: object, axes: Axes = NO_AXES) -> dict[Any, Any]:
    """As `draws_in`, with each element of an array on its own, named as ArviZ names it: "theta[0]", or "w[a, 2]"."""
    scalars = {}
    for name, array in _arranged(trace, axes).items():
        values = _values(array)
        if not isinstance(values, np.ndarray) or values.ndim <= 2:
            scalars[name] = values
            continue
        labels: list[Any] = [range(length) for length in values.shape[2:]]
        if name in axes and len(axes[name]) == len(labels):
            pairs = zip(axes[name], labels, strict=True)
            labels = [own if own and len(set(own)) == len(numbers) else numbers for (_, own), numbers in pairs]
        elif hasattr(array, "coords"):
            labels = [array[dim].to_index() for dim in array.dims[2:]]
        elements = np.moveaxis(values.reshape(*values.shape[:2], -1), 2, 0)
        for index, element in zip(product(*labels), elements, strict=True):
            scalars[f"{name}[{', '.join(map(str, index))}]"] = element
    return scalars


def _values(array: Any) -> Any:
    return array.values if hasattr(array, "dims") else array


def _arranged(trace: object, axes: Axes) -> dict[Any, Any]:
    import xarray as xr

    posterior = _posterior(trace)
    if not _is_dataset(posterior):
        return {
            name: _in_order(name, _by_chain(array), axes) if isinstance(array, xr.DataArray) else array
            for name, array in posterior.items()
        }
    dataset = _by_chain(posterior.to_dataset() if isinstance(posterior, xr.DataTree) else posterior)
    chain, draw = _chain_and_draw(dataset)
    plain = {name: each for name, each in dataset.variables.items() if each.dims == (chain, draw)}  # a quicker way
    return {name: plain[name] if name in plain else _in_order(name, dataset[name], axes) for name in dataset.data_vars}


def _chain_and_draw(labelled: Any) -> list[str]:
    return [f"{dim} number" if f"{dim} number" in labelled.dims else dim for dim in ("chain", "draw")]


def _by_chain(labelled: Any) -> Any:
    """A Dataset or DataArray that has the dimensions chain and draw, with its draws in order."""
    chain, draw = _chain_and_draw(labelled)
    if draw not in labelled.dims and {chain, draw} <= set(labelled.indexes):  # stacked, as by `az.extract`
        labelled = labelled.unstack(labelled[draw].dims)
    if draw not in labelled.dims and labelled.dims:
        raise EvidenceError(
            f'The draws have the dimensions {listing(labelled.dims)}. Rename those of the run to "chain" and "draw".'
        )
    if draw in labelled.indexes and not labelled.indexes[draw].is_monotonic_increasing:
        labelled = labelled.sortby(draw) if labelled.indexes[draw].is_unique else labelled
    return labelled if chain in labelled.dims else labelled.expand_dims(chain)


def _in_order(name: Any, array: Any, axes: Axes) -> Any:
    """A DataArray as [chain, draw, ...], with its other dimensions and their labels in the model's order."""
    run = [dim for dim in _chain_and_draw(array) if dim in array.dims]
    others = [dim for dim in array.dims if dim not in run]
    if all(str(dim).startswith(f"{name}_dim_") for dim in others):  # ArviZ's names for those that have none
        others.sort()
    wanted = axes.get(name, ())
    if len(wanted) != len(others):
        return array.transpose(*run, *others)
    unnamed = iter(dim for dim in others if dim not in dict(wanted))
    others = [dim if dim in others else next(unnamed) for dim, _ in wanted]
    for dim, (_, labels) in zip(others, wanted, strict=True):
        if dim in array.indexes and array.indexes[dim].is_unique:
            array = array.isel({dim: _places(name, array.indexes[dim], labels)})
    return array.transpose(*run, *others)


def _places(name: Any, given: Any, labels: Sequence[Any] | None) -> NDArray[np.intp]:
    """Where each of the model's labels lies in the pandas index `given`, which may also number them from 0."""
    numbers = range(len(labels or given))
    for choices in (labels or numbers, numbers):
        places = given.get_indexer(list(choices))
        if len(places) == len(given) and sorted(places) == list(numbers):
            return np.asarray(places)
    raise EvidenceError(
        f"The draws of {name!r} have the labels {listing(given)} along {given.name!r}, but the model has "
        f"{listing(labels or numbers)}. Relabel them, or give plain arrays to have them read by position."
    )


def is_labelled(trace: object) -> bool:
    """Whether this is a trace of ArviZ or an xarray Dataset, and not a plain mapping of arrays."""
    return _is_dataset(_posterior(trace))


def holds_positions(trace: object) -> bool:
    """Whether this is the trace of one of our samplers of discrete variables, which numbers their states from 0."""
    posterior = _posterior(trace)
    return _is_dataset(posterior) and posterior.attrs.get("states") == "positions"


def divergent_share(trace: object) -> float:
    """The share of draws whose trajectory diverged, or 0 where the trace does not say."""
    statistics = statistics_of(trace)
    return float(np.asarray(statistics["diverging"]).mean()) if "diverging" in statistics else 0.0


def statistics_of(trace: object) -> Mapping[str, Any]:
    """What the sampler recorded about each of its moves, if anything."""
    return trace["sample_stats"] if isinstance(trace, Mapping) and "sample_stats" in trace else {}


def _posterior(trace: object) -> Any:
    if not isinstance(trace, Mapping):
        raise EvidenceError(
            "Give the draws as a DataFrame, as an ArviZ trace such as `answer.trace`, or as a mapping from each "
            f"variable to an array [chain, draw], not as a {type(trace).__name__}."
        )
    return trace["posterior"] if "posterior" in trace and isinstance(trace["posterior"], Mapping) else trace


def _is_dataset(posterior: object) -> bool:
    import xarray as xr

    return isinstance(posterior, xr.Dataset | xr.DataTree)
