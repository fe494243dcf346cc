"""A diagnosis at the chest clinic of Lauritzen and Spiegelhalter (1988): a breathless patient is back from Asia."""

import bridge
from bridge import plots, structure
from bridge.chapter import asia

model, patient = asia()
diseases = ["tub", "lung", "bronc"]

print("# P(disease) as the findings come in\n")
findings = {
    "nothing known": {},
    "visited Asia, breathless": patient,
    "and the X-ray is positive": patient | {"xray": "yes"},
    "and does not smoke": patient | {"xray": "yes", "smoke": "no"},
}
answers = {label: bridge.infer(model, evidence) for label, evidence in findings.items()}
print(f"{'':<27}{'tuberculosis':>14}{'lung cancer':>14}{'bronchitis':>14}")
for label, answer in answers.items():
    print(f"{label:<27}" + "".join(f"{answer[disease]['yes']:>14.4f}" for disease in diseases))

print("\n# The one most probable account of the patient with the positive X-ray\n")
best = bridge.most_probable(model, findings["and the X-ray is positive"])
print(best)

print("\n# Explaining away: independent causes become dependent once their effect is seen\n")
for given in ([], ["xray"]):
    apart, size = structure.d_separated(model, "tub", "lung", given), structure.dependence(model, "tub", "lung", given)
    print(f"tub and lung given {', '.join(given) or 'nothing':<9}d-separated: {apart!s:<7}dependence: {size:.4f}")
print(f"The Markov blanket of lung is {', '.join(structure.markov_blanket(model, 'lung'))}.")

print("\n# `either` is a logical OR, which traps a sampler that moves one variable at a time\n")
result = bridge.compare(
    model, patient, ["exact", "propagation", "gibbs", "single-site", "loopy"], seed=0, max_draws=5000
)
print(result)

plots.save(plots.graph(model, patient), "figures/asia_graph.png")
plots.save(result.plot(), "figures/asia_comparison.png")
