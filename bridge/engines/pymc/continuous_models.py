"""Continuous forms as PyMC models. Importing this loads PyMC."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable
from bridge.core.quiet import quiet
from bridge.engines.pymc.steps import interpreted
from bridge.engines.pymc.translation import LOG_WEIGHTS, STATE
from bridge.models.continuous import Continuous, Quadratic

with quiet():
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt
    from pymc.distributions.transforms import Interval
    from pytensor.gradient import NullTypeGradError

    from bridge.models.numpy_graphs import for_numpy

#: The operations in one call of a log density on many points. It bounds the memory of the arrays in between.
BATCH_WORK = 2e6


def density_model(form: Continuous, *, named: bool = True) -> Any:
    """Flat priors within the bounds, and the log density as a potential.

    A Gaussian field has one random variable, "state", along the dimension "variable". Otherwise each free variable
    is one, under its own name or, since PyMC refuses some names, under its number.
    """
    names = [str(name) for name in (form.free_names if named else form.free)]
    with quiet(), pm.Model() as model:
        if isinstance(form, Quadratic):
            model.add_coord("variable", names)
            x = pm.Flat(STATE, dims="variable")
        else:
            x = pt.stack([_flat(*each) for each in zip(names, *form.bounds, strict=True)])
        pm.Potential(LOG_WEIGHTS, form.log_density(x))
    return model


def _flat(name: str, low: float, high: float) -> Any:
    if "/" in name or name == LOG_WEIGHTS or name.startswith(":") or name.endswith(":"):
        raise NotApplicable(f"The PyMC model cannot have a variable called {name!r}. Rename it.")
    if np.isinf(low) and np.isinf(high):
        return pm.Flat(name)
    start = (low + high) / 2 if np.isfinite(high - low) else low + 1 if np.isfinite(low) else high - 1
    transform = Interval(*(np.float64(bound) if np.isfinite(bound) else None for bound in (low, high)))
    return pm.Flat(name, default_transform=transform, initval=start)


def point_of(model: Any, x: Floats) -> dict[str, Any]:
    """Values of the free variables, as a start for a `density_model`."""
    names = [variable.name for variable in model.free_RVs]
    return {STATE: x} if model.free_RVs[0].ndim else dict(zip(names, x, strict=True))


@contextmanager
def needing_gradient(method: str) -> Iterator[None]:
    try:
        yield
    except (NullTypeGradError, NotImplementedError) as error:
        raise NotApplicable(f'{method} needs the gradient of the log density ({error}). Try "single-site".') from error


def side_by_side(form: Continuous, chains: int) -> Any:
    """A model with a copy of the free variables for each chain. Its potential has a term for each."""
    with quiet(), interpreted(), pm.Model() as model:
        pm.Potential(LOG_WEIGHTS, form.log_density(pm.Flat(STATE, shape=(chains, len(form.free)))))
    return model


def log_densities(form: Continuous) -> Callable[[Floats], Floats]:
    """The potential of those models as a function from [point, free variable] to [point]. It ignores the bounds."""
    with quiet():
        x = pt.dmatrix()
        stable = for_numpy(form.log_density(x))
        with interpreted():
            function = pytensor.function([x], stable, trust_input=True, on_unused_input="ignore")
    size = max(int(BATCH_WORK / form.work), 64)

    def evaluate(points: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.concatenate([function(points[first : first + size]) for first in range(0, len(points), size)])

    return evaluate
