"""Your own PyMC model: the eight schools (Rubin, 1981), written in two ways, with a verdict on each method."""

import numpy as np
import pymc as pm

import bridge
from bridge import plots

# The estimated effect of coaching on a test score in each school, and its standard error.
effects = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
errors = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
schools = {"school": list("ABCDEFGH")}

with pm.Model(coords=schools) as centred:
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
    theta = pm.Normal("theta", mu, tau, dims="school")
    pm.Normal("effect", theta, errors, observed=effects)

with pm.Model(coords=schools) as non_centred:
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
    theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", dims="school"), dims="school")
    pm.Normal("effect", theta, errors, observed=effects)

with pm.Model() as collapsed:
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
    pm.Normal("effect", mu, pm.math.sqrt(tau**2 + errors**2), observed=effects)

shown = ["mu", "tau", "theta[A]"]

print("# Centred: where tau is small, the thetas are squeezed into a funnel that NUTS cannot enter\n")
funnel = bridge.compare(centred, methods=["nuts"], targets=shown, draws=1000, seed=0)
print(funnel)

print("\n# Non-centred: the same posterior without the funnel. NUTS passes, and ADVI is judged against it\n")
result = bridge.compare(non_centred, methods=["nuts", "advi"], targets=shown, draws=1500, seed=0)
print(result)
print(f"\nThe Pareto k of ADVI is {result.answers['advi'].pareto_k:.2f}.\n")
print(result.answers["nuts"].summary())
plots.save(plots.comparison(result), "figures/eight_schools.png")
plots.save(plots.trace(funnel, "tau"), "figures/eight_schools_funnel.png")

print("\n# With the thetas integrated out by hand two variables are left, and quadrature gives the exact answer\n")
exact = bridge.infer(collapsed)
print(exact)
