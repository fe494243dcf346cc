"""A Markov random field: its cliques, its potentials, the normalizer Z, and Hammersley-Clifford."""

import math

import numpy as np

import bridge
from bridge import plots, structure
from bridge.chapter import field

model, evidence = field()
print(model)

print("\n# Cliques\n")
cliques, maximal = structure.cliques(model), structure.maximal_cliques(model)
for clique in cliques:
    if len(clique) > 1:
        print(f"{', '.join(clique):<12}{'maximal' if clique in maximal else 'inside a larger one'}")

print("\n# Z is the sum of the weights of all 64 joint states\n")
prior = bridge.infer(model, method="enumeration")
print(prior, bridge.most_probable(model), sep="\n\n")

print("\n# Given x4 = 1, Z sums the weights that agree\n")
posterior = bridge.infer(model, evidence)
print(posterior)

print("\n# Potentials as exp(-energy)\n")
energies = [(scope, -np.log(table)) for scope, table in model.factors]
z_from_energies = math.exp(bridge.infer(bridge.MarkovNetwork.from_energies(model.variables, energies)).log_z)
print(f"The field built from energies has Z = {z_from_energies:.3f} too.")

print("\n# Hammersley-Clifford: the joint table alone gives back the maximal cliques, with a potential on each\n")
joint = bridge.joint(model, model.variables)
recovered = structure.hammersley_clifford(joint)
for scope, table in recovered.factors:
    print(f"{', '.join(scope):<12}{np.round(table, 4).tolist()}")
gap = np.abs(bridge.joint(recovered, model.variables).table - joint.table).max()
print(f"\nThe potentials are not the original ones, but their product is the same table, to within {gap:.0e}.")

plots.save(plots.graph(model), "figures/fields_prior.png")
plots.save(plots.graph(model, evidence), "figures/fields_posterior.png")
