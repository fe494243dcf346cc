"""Between arrays of draws and the traces that ArviZ's functions take."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bridge.core.errors import EvidenceError
from bridge.core.quiet import quiet
from bridge.core.variables import Variables

#: An array of draws, usually [variable, chain, draw]: state positions, or the values of continuous variables.
Draws = NDArray[Any]

#: What ArviZ calls a trace: an InferenceData in version 0, and an xarray DataTree in version 1.
Trace: TypeAlias = Any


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


def draws_in(trace: object) -> Mapping[Any, Any]:
    """{variable: draws[chain, draw, ...]}, from a trace of either ArviZ, an xarray Dataset, or such a mapping."""
    posterior = _posterior(trace)
    if _is_labelled(posterior):
        return {name: posterior.variables[name].values for name in posterior.data_vars}
    return dict(posterior)


def scalar_draws(trace: object) -> dict[Any, Any]:
    """As `draws_in`, with each element of an array on its own, named as ArviZ names it: "theta[0]", or "w[a, 2]"."""
    posterior, scalars = _posterior(trace), {}
    for name, values in draws_in(posterior).items():
        if not isinstance(values, np.ndarray) or values.ndim <= 2:
            scalars[name] = values
            continue
        labels: list[Any] = [range(length) for length in values.shape[2:]]
        if _is_labelled(posterior):
            labels = [posterior[name][dim].values for dim in posterior[name].dims[2:]]
        elements = np.moveaxis(values.reshape(*values.shape[:2], -1), 2, 0)
        for index, element in zip(product(*labels), elements, strict=True):
            scalars[f"{name}[{', '.join(map(str, index))}]"] = element
    return scalars


def holds_positions(trace: object) -> bool:
    """Whether this is the trace of one of our samplers of discrete variables, which numbers their states from 0."""
    posterior = _posterior(trace)
    return _is_labelled(posterior) and posterior.attrs.get("states") == "positions"


def divergent_share(trace: object) -> float:
    """The share of draws whose trajectory diverged, or 0 where the trace does not say."""
    if not isinstance(trace, Mapping) or "sample_stats" not in trace or "diverging" not in trace["sample_stats"]:
        return 0.0
    return float(np.asarray(trace["sample_stats"]["diverging"]).mean())


def _posterior(trace: object) -> Any:
    if not isinstance(trace, Mapping):
        raise EvidenceError(
            "Give the draws as a DataFrame, as an ArviZ trace such as `answer.trace`, or as a mapping from each "
            f"variable to an array [chain, draw], not as a {type(trace).__name__}."
        )
    return trace["posterior"] if "posterior" in trace and isinstance(trace["posterior"], Mapping) else trace


def _is_labelled(posterior: object) -> bool:
    import xarray as xr

    return isinstance(posterior, xr.Dataset | xr.DataTree)
