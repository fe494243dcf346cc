"""Metropolis-Hastings, single-component Metropolis-Hastings and Gibbs side by side, and why each one works."""

import math

import pandas as pd

import bridge
from bridge import plots
from bridge.chapter import sprinkler

model, evidence = sprinkler()
hidden, chance = ("cloudy", "sprinkler", "rain"), {"no": 0.3, "yes": 0.7}


def q(old, new):
    """The chance of proposing `new`. It leans to "yes" whatever `old` is, so it is not symmetric."""
    return math.prod(chance[new[name]] for name in hidden)


def proposal(old, rng):
    new = old | {name: "yes" if rng.random() < chance["yes"] else "no" for name in hidden}
    return new, math.log(q(new, old) / q(old, new))


def careless(old, rng):
    """The same proposal, passed off as symmetric."""
    return proposal(old, rng)[0], 0.0


print("# One step of each sampler, exactly. Detailed balance makes the posterior stationary\n")
steps = {
    "Metropolis-Hastings": bridge.transition_matrix(model, evidence, "metropolis", proposal_probability=q),
    "single-component": bridge.transition_matrix(model, evidence, "single-site", scan="random"),
    "Gibbs": bridge.transition_matrix(model, evidence, "gibbs", scan="random", blocks=False),
    "Gibbs, each in turn": bridge.transition_matrix(model, evidence, "gibbs", blocks=False),
    "no Hastings term": bridge.transition_matrix(model, evidence, "metropolis", proposal_probability=q, hastings=False),
}
properties = pd.DataFrame(
    [
        (t.detailed_balance, abs(t.stationary - t.target).max(), t.spectral_gap, t.acceptance_rate)
        for t in steps.values()
    ],
    index=list(steps),
    columns=["detailed balance", "stationary error", "spectral gap", "acceptance"],
)
print(properties.round(3).to_string())
print("\nA sweep in a fixed order is not reversible, but each of its updates is, so the posterior is still stationary.")

print("\n# The three samplers, run\n")
methods = ["metropolis", "single-site", "gibbs"]
result = bridge.compare(model, evidence, methods, seed=0, proposal=proposal, blocks=False)
print(result)

print("\n# Without the Hastings term the chain converges, to the wrong answer\n")
faulty = bridge.compare(model, evidence, ["metropolis"], seed=0, proposal=careless, draws=1500)
print(faulty.verdicts["metropolis"])

answers = {**result.answers, "no Hastings term": faulty.answers["metropolis"]}
exact = result.reference["cloudy"]["yes"]
plots.save(plots.running_estimates(answers, "cloudy", "yes", exact), "figures/samplers_estimates.png")
plots.save(plots.transitions(steps), "figures/samplers_transitions.png")
