"""Monte Carlo: the mean of f over n draws estimates E[f], with an error that falls as 1 / sqrt(n)."""

import pandas as pd
import pymc as pm

import bridge
from bridge import plots
from bridge.chapter import field

model, evidence = field()


def ones(state):
    """How many of the six variables are 1."""
    return sum(state.values())


print("# The exact expectation, and two estimates of it\n")
exact = bridge.expect(model, ones, evidence)
print(exact)
print(bridge.expect(model, ones, evidence, "independent", draws=4000, seed=0))
print(bridge.expect(model, ones, evidence, "gibbs", blocks=False, seed=0))

print("\n# Sixteen times the draws, a quarter of the error. A Markov chain's draws are correlated, so worth less\n")
sizes, seeds = (1000, 4000, 16_000, 64_000), range(12)
samplers = {"independent": {"method": "independent"}, "plain Gibbs": {"method": "gibbs", "blocks": False}}
runs = {
    name: [bridge.expect(model, ones, evidence, chains=1, draws=n, seed=s, **options) for n in sizes for s in seeds]
    for name, options in samplers.items()
}
rows = [(name, one.draws, one.value - exact.value, one.standard_error) for name in runs for one in runs[name]]
by_size = pd.DataFrame(rows, columns=["sampler", "draws", "actual error", "standard error"]).groupby(
    ["sampler", "draws"]
)
errors = by_size.agg(lambda column: (column**2).mean() ** 0.5)
print(errors.round(4))

print("\n# The same under a density: E[x^2] = 1/2 where p(x) is proportional to x on (0, 1)\n")
ramp = bridge.Density(lambda x: pm.math.log(x), bounds={"x": (0, 1)})
squares = [bridge.expect(ramp, lambda at: at["x"] ** 2, method=method, seed=0) for method in ("exact", "independent")]
print(*squares, sep="\n")

plots.save(plots.monte_carlo_error(runs, exact.value), "figures/monte_carlo_error.png")
