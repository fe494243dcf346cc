"""Variational inference on the six-variable field: log Z = ELBO + KL, one update by hand, mean field against ADVI."""

import itertools
import math

import bridge
from bridge import plots
from bridge.chapter import field

model, evidence = field()
hidden = [name for name in model.variables if name not in evidence]
states = [dict(zip(hidden, values, strict=True)) | evidence for values in itertools.product([0, 1], repeat=5)]
log_z = bridge.infer(model, evidence).log_z


def log_weight(state):
    return sum(math.log(table[tuple(state[name] for name in scope)]) for scope, table in model.factors)


def chance(q, state, names=hidden):
    return math.prod(q[name][state[name]] for name in names)


def elbo_and_kl(q):
    """Each from its own definition, as a sum over all 32 joint states."""
    elbo = sum(chance(q, x) * (log_weight(x) - math.log(chance(q, x))) for x in states)
    kl = sum(chance(q, x) * math.log(chance(q, x) / math.exp(log_weight(x) - log_z)) for x in states)
    return elbo, kl


print("# One update: q(x2) is proportional to exp E[log weight | x2], with the other variables uniform\n")
uniform = {name: {0: 0.5, 1: 0.5} for name in hidden}
others = [name for name in hidden if name != "x2"]
expected = [sum(chance(uniform, x, others) * log_weight(x) for x in states if x["x2"] == value) for value in (0, 1)]
updated = uniform | {"x2": {value: math.exp(expected[value]) / sum(map(math.exp, expected)) for value in (0, 1)}}
for value in (0, 1):
    print(f"x2 = {value}: expected log weight {expected[value]:.4f}, so q = {updated['x2'][value]:.4f}")

print(f"\n# For every q, ELBO + KL = log Z = {log_z:.4f}\n")
best = bridge.infer(model, evidence, method="mean-field")
splits = {"uniform": elbo_and_kl(uniform), "after that update": elbo_and_kl(updated), "converged": elbo_and_kl(best)}
print(f"{'q':20}{'ELBO':>8}{'KL':>8}{'sum':>8}")
for name, (elbo, kl) in splits.items():
    print(f"{name:20}{elbo:8.4f}{kl:8.4f}{elbo + kl:8.4f}")

print("\n# Keeping variables joint closes the gap\n")
kls = []
print(f"{'kept joint':20}{'ELBO':>8}{'KL':>8}")
for size in range(1, 6):
    grouped = bridge.infer(model, evidence, method="mean-field", groups=[hidden[:size]])
    kls.append(grouped.kl)
    print(f"{' '.join(hidden[:size]):20}{grouped.elbo:8.4f}{grouped.kl:8.4f}")

print("\n# ADVI climbs the same ELBO by stochastic gradients, and ends with the same bias\n")
result = bridge.compare(model, evidence, methods=["exact", "mean-field", "advi", "loopy"], seed=0)
print(result)

plots.save(plots.elbo(result), "figures/variational_elbo.png")
plots.save(plots.marginals(result), "figures/variational_marginals.png")
