"""Running ADVI in `pm.fit`: Adam with a decaying rate, until the approximation stops moving.

Importing this loads PyMC.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.clock import Clock
from bridge.core.progress import progress
from bridge.core.quiet import using_pytensor
from bridge.engines.pymc.driver import Start

with using_pytensor():
    import pymc as pm
    import pytensor
    from pymc.variational import Approximation
    from pytensor.compile import Mode
    from pytensor.tensor import TensorVariable


class Schedule(NamedTuple):
    """The steps come in windows, and the approximation is the average over the latest.

    After a window in which the parameters wandered rather than travelled, the rate halves and the window grows by
    the factor `growth`. The fit has converged once a window of at least `last_window` steps leaves a gap of at most
    `tolerance`. With `in_sds`, a mean moves at the rate times its current sd, so that scales do not matter.
    """

    rate: float = 0.1
    first_window: int = 250
    last_window: int = 8000
    growth: float = 2.0
    tolerance: float = 0.04
    most: int = 100_000
    in_sds: bool = True


class Fit(NamedTuple):
    """PyMC's approximation, with the `mean` and `sd` of its flat, unconstrained variables, and each step's loss."""

    approximation: Approximation
    mean: Floats
    sd: Floats
    losses: Floats
    doubt: str | None


def pymc_fit(
    model: pm.Model,
    rng: np.random.Generator,
    schedule: Schedule,
    *,
    start: Start | None = None,
    start_sd: float | Floats = 0.1,
    full_rank: bool = False,
    gap: Callable[[Floats], float] | None = None,
    watch: Callable[[Floats], None] = lambda mean: None,
    mode: Mode | None = None,
    clock: Clock | None = None,
) -> Fit:
    """Fit a Gaussian to a PyMC model. An overflow or a spent budget gives the last finite fit, with a doubt.

    `gap(mean)` says how far a window's average is from the optimum. By default it is the largest move of a mean or
    an sd since the window before, in sds. `watch(mean)` is called after each step. `mode` is PyTensor's.
    The fit stops with a doubt when the `clock` runs out.
    """
    with using_pytensor(), np.errstate(all="ignore"), progress("ADVI") as advance:
        family = pm.FullRankADVI if full_rank else pm.ADVI
        inference = family(model=model, start=start, random_seed=int(rng.integers(2**30)))
        descent = _Descent(inference.approx, schedule, start_sd, full_rank, gap, advance, clock or Clock())
        try:
            pm.fit(
                schedule.most,
                method=inference,
                model=model,
                obj_optimizer=descent.adam,
                callbacks=[lambda *_: watch(descent.shared[0].get_value(borrow=True)), descent.after_step],
                progressbar=False,
                compile_kwargs={} if mode is None else {"mode": mode},
            )
        except FloatingPointError:
            descent.doubt = (
                f"The log density or its gradient overflowed, or was undefined, in step {len(descent.losses) + 1:,}. "
                "Bound or rescale the variables, or try a sampler."
            )
        else:
            if descent.doubt and len(descent.losses) < schedule.most and descent.clock.left >= 0:
                raise KeyboardInterrupt  # pm.fit swallows it
    descent.assign(descent.average)
    return Fit(inference.approx, *descent.moments(descent.average), np.array(descent.losses), descent.doubt)


class _Descent:
    """The optimizer and the callback of one fit. Parameters are held flat: the means, then the Cholesky factor."""

    def __init__(
        self,
        approximation: Approximation,
        schedule: Schedule,
        start_sd: float | Floats,
        full_rank: bool,
        gap: Callable[[Floats], float] | None,
        advance: Callable[[float], None],
        clock: Clock,
    ) -> None:
        self.schedule, self.gap, self.advance, self.clock = schedule, gap, advance, clock
        self.shared = sorted(approximation.params, key=lambda parameter: parameter.name != "mu")
        mean = self.shared[0].get_value()
        self.size = len(mean)
        self.rows, columns = np.tril_indices(self.size) if full_rank else np.diag_indices(self.size)
        self.diagonal = self.rows == columns  # PyMC holds these entries through a softplus
        sds = np.broadcast_to(start_sd, self.size)[self.rows]
        self.average = np.concatenate([mean, np.where(self.diagonal, sds + np.log(-np.expm1(-sds)), 0.0)])
        self.assign(self.average)
        self.rate, self.window, self.count, self.total = schedule.rate, schedule.first_window, 0, 0 * self.average
        self.rates = [pytensor.shared(rates, shape=rates.shape) for rates in self._rates()]
        self.memory = pytensor.shared(np.float64(1 - 1 / self.window))
        self.losses: list[float] = []
        self.doubt: str | None = f"The fit was still moving in step {schedule.most:,}. Raise `max_iterations`."

    def assign(self, flat: Floats) -> None:
        for parameter, values in zip(self.shared, np.split(flat, [self.size]), strict=True):
            parameter.set_value(values)

    def moments(self, flat: Floats) -> tuple[Floats, Floats]:
        mean, factor = np.split(flat, [self.size])
        return mean, np.sqrt(np.bincount(self.rows, np.where(self.diagonal, np.logaddexp(0, factor), factor) ** 2))

    def adam(
        self, gradients: list[TensorVariable], parameters: list[TensorVariable]
    ) -> dict[TensorVariable, TensorVariable]:
        updates = {}
        for gradient, parameter in zip(gradients, parameters, strict=True):
            rates = self.rates[parameter is not self.shared[0]]
            updates.update(pm.adam([gradient], [parameter], learning_rate=rates, beta2=self.memory, epsilon=1e-30))
        return updates

    def after_step(self, approximation: Approximation, losses: Floats, step: int) -> None:
        flat = np.concatenate([parameter.get_value(borrow=True) for parameter in self.shared])
        if not np.isfinite(losses[-1] + flat @ flat):
            raise FloatingPointError
        self.losses.append(losses[-1])
        self.total += flat
        self.count += 1
        if self.count == self.window or step == self.schedule.most:
            self._end_window()
        if step % 16 == 0 and self.clock.left < 0:
            self.doubt = f"The fit was still moving in step {step:,}, when its time ran out. Raise `time_limit`."
            raise StopIteration

    def _end_window(self) -> None:
        before, self.average = self.average, self.total / self.count
        (old_mean, old_sd), (mean, sd) = self.moments(before), self.moments(self.average)
        gap = self.gap(mean) if self.gap else (np.maximum(abs(mean - old_mean), abs(sd - old_sd)) / sd).max()
        if self.count >= self.schedule.last_window and gap <= self.schedule.tolerance:
            self.doubt = None
            raise StopIteration
        self.advance(self.count)
        travelled = np.abs(mean - old_mean) / (self.count * self.rates[0].get_value())
        if travelled.max() < 0.1:  # of the distance that full steps in one direction would have covered
            self.rate, self.window = self.rate / 2, round(self.window * self.schedule.growth)
        self.count, self.total = 0, 0 * self.total
        self.memory.set_value(np.float64(1 - 1 / self.window))
        for shared, rates in zip(self.rates, self._rates(), strict=True):
            shared.set_value(rates)

    def _rates(self) -> tuple[Floats, Floats]:
        sd = self.moments(self.average)[1] if self.schedule.in_sds else np.ones(self.size)
        diagonal = np.maximum(self.average[self.size :], 1)  # a softplus is exp below 0, and linear above
        crowding = np.sqrt(np.bincount(self.rows))  # the noise of all entries in a row adds up in one sd
        return self.rate * sd, self.rate * np.where(self.diagonal, diagonal, (sd / crowding)[self.rows])
