"""Running `pm.sample`, once or in rounds. Importing this loads PyMC."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bridge.core.clock import Clock
from bridge.core.progress import progress
from bridge.core.quiet import using_pytensor

with using_pytensor():
    import pymc as pm
    import pytensor
    from pymc.backends.ndarray import NDArray as ArrayTrace
    from pymc.sampling.parallel import Draw
    from pymc.step_methods.compound import BlockedStep, CompoundStep
    from pytensor.compile import Mode

#: Has PyTensor run one function with NumPy. For a graph of a few array operations, compiling takes seconds and saves
#: microseconds a call. Pass it as `mode`, or in a step's `compile_kwargs`.
NUMPY = Mode(linker="py", optimizer="merge")

#: After this share of a time limit, the pace of a run tells its length to within a factor of two.
TELLING = 0.2

#: The value of each free random variable, by name, on the model's own scale.
Start = Mapping[str, NDArray[Any]]

Step: TypeAlias = BlockedStep | CompoundStep | Sequence[BlockedStep]


class Rounds:
    """Chains that each call of `pm.sample` continues from their last draws.

    The first round tunes for `tune` draws, and later ones for `retune`: PyMC resets a step's tuning in every call.
    `recorded` and `clock` are as in `pymc_sample`.
    """

    def __init__(
        self,
        model: pm.Model,
        step: Step,
        starts: Sequence[Start],
        rng: np.random.Generator,
        *,
        name: str,
        tune: int = 0,
        retune: int = 0,
        recorded: Collection[str] | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.model, self.step, self.starts, self.rng = model, step, starts, rng
        self.name, self.tune, self.retune, self.recorded, self.clock = name, tune, retune, recorded, clock

    def sample(self, draws: int) -> Any:
        """The trace that `pm.sample` returns for the next `draws` of every chain."""
        trace = pymc_sample(
            self.model,
            self.step,
            self.starts,
            draws,
            self.rng,
            tune=self.tune,
            description=self.name,
            recorded=self.recorded,
            clock=self.clock,
        )
        last = {variable.name: trace["posterior"][variable.name].values[:, -1] for variable in self.model.free_RVs}
        self.starts = [{name: states[chain] for name, states in last.items()} for chain in range(len(self.starts))]
        self.tune = self.retune
        return trace


def pymc_sample(
    model: pm.Model,
    step: Step,
    starts: Sequence[Start],
    draws: int,
    rng: np.random.Generator,
    *,
    tune: int = 0,
    description: str = "Sampling",
    recorded: Collection[str] | None = None,
    clock: Clock | None = None,
    **options: object,
) -> Any:
    """What `pm.sample` returns for one chain from each start, with our progress bar and none of its own output.

    The trace holds the free variables, and of the model's Deterministics those that are `recorded`, by default all.
    A run that passes the limit of the `clock` is refused, and so is one that will plainly pass it.
    """
    length, made, own = tune + draws, 0, Clock()
    with using_pytensor(), progress(description, len(starts) * length) as advance:

        def count_draw(trace: object, draw: Draw) -> None:
            nonlocal made, own
            # After Ctrl-C, pm.sample goes on to the next chain, and then returns the draws so far as if they were all.
            if made != draw.chain * length + draw.draw_idx:
                raise _Interrupted
            made += 1
            advance(1)
            if made == 1:  # the first draw also compiles, so it says nothing about the pace
                own = Clock()
            elif clock is not None and made % 8 == 0:
                rest = own.spent * (len(starts) * length - made) / (made - 1)
                clock.require(rest / 2 if own.spent > TELLING * clock.limit else 0, description)

        try:
            trace = pm.sample(
                draws,
                tune=tune,
                chains=len(starts),
                cores=1,
                step=step,
                initvals=list(starts),
                model=model,
                trace=_trace_backend(model, recorded),
                random_seed=int(rng.integers(2**31)),
                progressbar=False,
                compute_convergence_checks=False,
                blas_cores=None,
                callback=count_draw,
                **options,
            )
        except _Interrupted:
            pass
        except ValueError as error:
            if "Not enough samples" not in str(error):
                raise
    if made < len(starts) * length:
        raise KeyboardInterrupt
    return trace


class _Interrupted(Exception):
    """Ctrl-C, in a form that `pm.sample` does not swallow."""


class _ChainTrace(ArrayTrace):
    """PyMC's store of draws, such that the copy that `pm.sample` makes for each chain has arrays of its own."""

    def __copy__(self) -> ArrayTrace:
        layout = {"fn": self.fn, "var_shapes": self.var_shapes, "var_dtypes": self.var_dtypes}
        return ArrayTrace(model=self.model, vars=self.vars, **layout)


def _trace_backend(model: pm.Model, names: Collection[str] | None) -> ArrayTrace:
    """By default PyMC would compile, for each chain, the function that copies a draw into the trace."""
    left_out = {each.name for each in model.deterministics if names is not None and each.name not in names}
    recorded = [variable for variable in model.unobserved_value_vars if variable.name not in left_out]
    inputs = [pytensor.In(variable, borrow=True) for variable in model.value_vars]
    outputs = [pytensor.Out(variable, borrow=True) for variable in recorded]
    record = model.compile_fn(
        outputs, inputs=inputs, mode=NUMPY, point_fn=False, on_unused_input="ignore", trust_input=True
    )
    return _ChainTrace(model=model, vars=recorded, fn=record)
