"""The end of the chapter: hidden states Z and parameters Θ together, by EM, stock Gibbs, NUTS and ADVI."""

import numpy as np
import pymc as pm

import bridge
from bridge import plots

rng = np.random.default_rng(0)
y = rng.normal(np.where(rng.random(60) < 0.4, 1.5, -1.5), 1)

print("# EM sums Z out and climbs to one value of Θ. A mixture is an HMM whose sequences have one step each\n")
guess = bridge.HMM(["low", "high"], [0.5, 0.5], np.full((2, 2), 0.5), bridge.Gaussian([-1.0, 1.0], [1.0, 1.0]))
em = bridge.fit(guess, y.reshape(-1, 1, 1), fixed=["covariances"], seed=0).model
print(f"The share of the high component is {em.start[1]:.2f}, and the means are {em.emissions.means.ravel().round(2)}.")

with pm.Model() as model:
    w, mu = pm.Dirichlet("w", [1, 1]), pm.Normal("mu", [-2, 2], 1)
    z = pm.Categorical("z", w, shape=len(y))
    pm.Normal("y", mu[z], 1, observed=y)

print("\n# The posterior of both. Gibbs moves one z at a time; NUTS and ADVI work on Θ, with Z summed out\n")
unsure = f"z[{np.abs(y).argmin()}]"
shown = ["w[1]", "mu[0]", "mu[1]", unsure]
result = bridge.compare(model, methods=["single-site", "nuts", "advi"], targets=shown, chains=2, draws=1200, seed=0)
print(result)
for method in ("single-site", "nuts"):
    print(f"The smallest ESS of {method} is {result.answers[method].ess:,.0f}, from 2,400 draws.")
plots.save(plots.comparison(result), "figures/gaussian_mixture.png")
