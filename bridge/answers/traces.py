"""Between arrays of draws and the traces that ArviZ's functions take."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from bridge.core.errors import EvidenceError
from bridge.core.quiet import quiet


def as_trace(draws: Mapping[Any, NDArray[Any]]) -> Any:
    """A trace whose `["posterior"][str(name)]` is the array `draws[name]`, of shape [chain, draw]."""
    with quiet():
        import arviz as az
        import xarray as xr

    arrays = {str(name): values for name, values in draws.items()}
    shape = next((values.shape for values in arrays.values()), (0, 0))
    # xarray lets no variable share a name with a dimension, and no tree hold a name with a slash.
    dims = tuple(f"{dim} number" if dim in arrays else dim for dim in ("chain", "draw"))
    posterior = xr.Dataset(
        {name: (dims, values) for name, values in arrays.items()},
        coords={dim: range(length) for dim, length in zip(dims, shape, strict=True)},
    )
    if "InferenceData" in vars(az):  # ArviZ 0.x takes no tree
        return az.InferenceData(posterior=posterior)
    if any("/" in name for name in arrays):
        return {"posterior": posterior}
    return xr.DataTree.from_dict({"posterior": posterior})


def draws_in(trace: Any) -> Mapping[Any, Any]:
    """{variable: draws[chain, draw]}, from a trace of either ArviZ, an xarray Dataset, or such a mapping itself."""
    if hasattr(trace, "items") and "posterior" in trace and hasattr(trace["posterior"], "items"):
        trace = trace["posterior"]
    if hasattr(trace, "data_vars"):
        return {name: trace.variables[name].values for name in trace.data_vars}
    if not isinstance(trace, Mapping):
        raise EvidenceError(
            "Give the draws as an ArviZ trace, such as `answer.trace`, or as a mapping from each variable to an "
            f"array [chain, draw], not as a {type(trace).__name__}."
        )
    return trace
