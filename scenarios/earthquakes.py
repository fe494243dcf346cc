"""Calm and active periods in a century of major earthquakes, by EM, NUTS and ADVI.

The counts are from Zucchini and MacDonald, Hidden Markov Models for Time Series.
"""

import pandas as pd

import bridge
from bridge import plots
from bridge.chapter import earthquakes

counts, years = earthquakes(), range(1900, 2007)

print("# How many regimes? Lower is better\n")
fits = {size: bridge.fit(size, [counts], emissions="poisson", priors=0, seed=0) for size in (1, 2, 3)}
scores = {size: {"-log L": -fit.log_likelihood, "AIC": fit.aic, "BIC": fit.bic} for size, fit in fits.items()}
print(pd.DataFrame(scores).T.rename_axis("states").round(4))

print("\n# Two regimes, three ways\n")
template = bridge.HMM(["calm", "active"], [0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], bridge.Poisson([15, 25]))
result = bridge.compare_fits(template, [counts], seed=0, draws=600, tune=200)
print(result)

print("\n# The next three years\n")
model = result.fits["em"].model
print(bridge.forecast(model, counts, steps=3))

plots.save(plots.regimes(model, counts, times=years), "figures/earthquakes_regimes.png")
plots.save(plots.history(fits[3]), "figures/earthquakes_restarts.png")
plots.save(plots.fits(result), "figures/earthquakes_estimates.png")
