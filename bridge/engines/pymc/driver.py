"""Running `pm.sample`, in rounds, until the draws are enough."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from bridge.core.progress import progress
from bridge.core.quiet import quiet

CHAINS = 4

#: A round makes the run at least and at most this many times as long.
LEAST_GROWTH, MOST_GROWTH = 1.2, 8.0

Summary = TypeVar("Summary")


def pymc_sample(
    model: Any,
    step: Any,
    starts: Sequence[Mapping[str, Any]],
    draws: int,
    rng: np.random.Generator,
    *,
    tune: int = 0,
    description: str = "Sampling",
    **options: Any,
) -> Any:
    """What `pm.sample` returns for one chain from each start, with our progress bar and none of its own output."""
    total, made = len(starts) * (tune + draws), itertools.count()
    with quiet(), progress(description, total) as advance:
        import pymc as pm

        try:
            trace = pm.sample(
                draws,
                tune=tune,
                chains=len(starts),
                cores=1,
                step=step,
                initvals=list(starts),
                model=model,
                random_seed=int(rng.integers(2**31)),
                progressbar=False,
                compute_convergence_checks=False,
                blas_cores=None,
                callback=lambda **_: (next(made), advance(1)),
                **options,
            )
        except ValueError as error:
            if "Not enough samples" not in str(error):
                raise
    if next(made) < total:
        raise KeyboardInterrupt  # pm.sample swallows it, and returns the draws so far as if they were all
    return trace


def in_rounds(
    extend: Callable[[int], NDArray[Any]],
    assess: Callable[[NDArray[Any]], tuple[float, Summary]],
    first: int,
    most: int,
) -> tuple[NDArray[Any], Summary]:
    """Draw `first` draws a chain, then more until they are enough or there are `most`.

    `extend(count)` continues every chain and returns [variable, chain, count]. `assess(draws)` returns how many
    times as many draws are needed (1 or less is enough), and a summary. Returns all draws and their summary.
    """
    draws = extend(min(first, most))
    while True:
        shortfall, summary = assess(draws)
        have = draws.shape[-1]
        if shortfall <= 1 or have >= most:
            return draws, summary
        growth = min(max(1.1 * shortfall, LEAST_GROWTH), MOST_GROWTH)
        draws = np.concatenate([draws, extend(min(math.ceil(have * growth), most) - have)], axis=-1)
