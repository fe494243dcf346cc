"""When did British coal mines become safer? A change point, found exactly, by sampling and variationally."""

import numpy as np
import pymc as pm

import bridge
from bridge import plots

# Explosions that killed ten or more, in each year from 1851 to 1962: Jarrett's (1979) dates, from R's package boot.
decades = "4541043406 3340263354 5314415534 2522342132 2111130010 1100310322 "
decades += "0111010100 0210001102 3311211112 3300014000 1000001001 01"
disasters = np.array([int(digit) for digit in decades.replace(" ", "")])
years = 1851 + np.arange(len(disasters))

with pm.Model(coords={"year": years}) as model:
    last = pm.DiscreteUniform("last", years[0], years[-1])  # the last year at the early rate
    early, late = pm.Exponential("early", 1), pm.Exponential("late", 1)
    pm.Poisson("disasters", pm.math.switch(years <= last, early, late), observed=disasters, dims="year")

print("# The year is summed out, which leaves two rates, and quadrature integrates over those\n")
result = bridge.compare(model, seed=0)
exact = result.answers["exact"]
for year in sorted(exact["last"], key=exact["last"].get, reverse=True)[:5]:
    print(f"P(last = {year}) = {exact['last'][year]:.3f}")
for name in ("early", "late"):
    print(f"The {name} rate is {exact[name].mean:.2f} ± {exact[name].sd:.2f} a year.")

print("\n# NUTS and ADVI use the same sum. PyMC's stock steps do not, so they check it\n")
print(result)
plots.save(plots.marginals(result), "figures/change_point.png")
plots.save(plots.graph(model), "figures/change_point_graph.png")
