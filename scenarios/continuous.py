"""Continuous models: mean field is too sure of a correlated Gaussian, and a sampler can miss a whole mode."""

import numpy as np
import pymc as pm

import bridge
from bridge import plots

print("# Two variables with sd 1 and correlation 0.9. A product of Gaussians gets sd sqrt(1 - 0.9^2) = 0.436\n")
pair = bridge.GaussianField(["x", "y"], mean=[1, -1], precision=np.linalg.inv([[1, 0.9], [0.9, 1]]))
result = bridge.compare(pair, methods=["exact", "gibbs", "mean-field", "advi"], seed=0)
print(result)
plots.save(plots.spreads(result, "x", "y"), "figures/continuous_spreads.png")

print("\n# A full-rank Gaussian can hold the correlation\n")
full_rank = bridge.compare(pair, methods=["advi"], full_rank=True, seed=0)
print(full_rank)

print("\n# Two modes, at 0 and 30. Quadrature finds both\n")
modes = bridge.Density(lambda x: pm.math.logaddexp(-(x**2) / 2, -((x - 30) ** 2) / 2), bounds={"x": (None, None)})
print(bridge.infer(modes))


def short_step(state, rng):
    return {"x": state["x"] + rng.normal(0, 2)}, 0.0


def step_or_leap(state, rng):
    return {"x": state["x"] + rng.normal(0, 2) + rng.choice([-30, 0, 30])}, 0.0


print("\n# With short steps each chain stays in the mode where it began; leaps reach both\n")
verdicts = {}
for proposal, draws in ((short_step, 1000), (step_or_leap, 12_000)):
    walk = bridge.infer(modes, method="metropolis", proposal=proposal, draws=draws, seed=0)
    verdicts[proposal.__name__] = bridge.judge(modes, None, walk.trace)
    print(f"{proposal.__name__}: {verdicts[proposal.__name__]}\n")

print("# Draws from one mode alone pass every diagnostic. Only the exact answer shows them up\n")
verdicts["one mode"] = bridge.judge(modes, None, {"x": np.random.default_rng(0).normal(size=(4, 3000))})
print(verdicts["one mode"])
