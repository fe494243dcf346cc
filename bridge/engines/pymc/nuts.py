"""PyMC's No-U-Turn sampler on a continuous model."""

from dataclasses import replace
from typing import Any

import numpy as np

from bridge.answers.sampled import SampledAnswer
from bridge.core.arrays import Floats
from bridge.core.options import number, whole
from bridge.core.quiet import quiet
from bridge.engines.pymc.continuous_models import density_model, needing_gradient, point_of
from bridge.engines.pymc.driver import CHAINS, pymc_sample
from bridge.engines.pymc.settling import settle
from bridge.engines.pymc.walks import refuse_large, until_resolved
from bridge.models.continuous import Continuous

TUNE, FIRST_DRAWS, TREE_DEPTH = 400, 3200, 8

#: The default budget of a chain: at most this many draws, and this many gradients.
MOST_DRAWS, MOST_GRADIENTS = 15_000, 150_000

#: Up to this many variables, the sampler learns their correlations as well as their scales.
MOST_DENSE = 20

#: A larger share of divergent trajectories means that part of the density is out of the sampler's reach.
DIVERGENT = 0.001


def on_density(
    form: Continuous,
    *,
    seed: int | None = None,
    chains: int = CHAINS,
    draws: int | None = None,
    max_draws: int | None = None,
    target_accept: float = 0.9,
) -> SampledAnswer:
    """A higher `target_accept` takes smaller steps, which diverge less."""
    refuse_large(form)
    most = draws or (None if max_draws is None else whole("max_draws", max_draws, 1))
    run = _Run(form, chains, number("target_accept", target_accept, 0.01, 0.999), np.random.default_rng(seed))
    most, advice = most or run.budget(), "Take more draws, or change variables."
    answer = until_resolved(form, run.extend, draws or FIRST_DRAWS, most, advice, lambda: run.mean("mean_tree_accept"))
    if answer.doubt or run.mean("diverging") <= DIVERGENT:
        return answer
    return replace(
        answer,
        doubt=f"{run.mean('diverging'):.1%} of the trajectories diverged. Raise `target_accept`, put sharp edges "
        "into `bounds`, or change variables.",
    )


class _Run:
    """Chains that continue from round to round. `pm.sample` forgets its tuning, so each round tunes again."""

    def __init__(self, form: Continuous, chains: int, target_accept: float, rng: np.random.Generator) -> None:
        settled = settle(form, chains, rng)
        self.rng, self.states, self.model = rng, settled.states, density_model(form, named=False)
        self.traces: list[Any] = []
        mean, sd = np.median(settled.unbounded(form.bounds), axis=1)
        with quiet(), needing_gradient("nuts"):
            import pymc as pm
            from pymc.step_methods.hmc.quadpotential import QuadPotentialDiagAdapt, QuadPotentialFullAdapt

            if 1 < len(mean) <= MOST_DENSE:
                metric = QuadPotentialFullAdapt(len(mean), mean, np.diag(sd**2), 10, update_window=10)
            else:
                metric = QuadPotentialDiagAdapt(len(mean), mean, sd**2, 10)
            options = {"potential": metric, "target_accept": target_accept, "max_treedepth": TREE_DEPTH}
            self.step = pm.NUTS(self.model.value_vars, model=self.model, **options)

    def budget(self) -> int:
        """The most draws a chain, from what a draw costs in a short trial."""
        gradients = self._sample(self.states[:1], 50).get_sampler_stats("tree_size").mean()
        return min(MOST_DRAWS, int(MOST_GRADIENTS / gradients))

    def extend(self, count: int) -> Floats:
        self.traces.append(trace := self._sample(self.states, count))
        names = [variable.name for variable in self.model.free_RVs]
        draws = np.dstack([np.array(trace.get_values(name, combine=False, squeeze=False)) for name in names])
        self.states = draws[:, -1]
        return draws.transpose(2, 0, 1)

    def mean(self, statistic: str) -> float:
        return float(np.concatenate([trace.get_sampler_stats(statistic) for trace in self.traces]).mean())

    def _sample(self, states: Floats, count: int) -> Any:
        starts = [point_of(self.model, state) for state in states]
        return pymc_sample(
            self.model, self.step, starts, count, self.rng, tune=TUNE, description="nuts", return_inferencedata=False
        )
