"""The global, local and pairwise Markov properties, measured on the numbers."""

import bridge
from bridge import plots, structure
from bridge.chapter import field

model, _ = field()

print("# A product of positive potentials has all three properties on its graph\n")
properties = structure.markov_properties(model)
print(properties)

print("\n# Global: sets are independent given a set that separates them\n")
print(f"{'x1 and x6 given':<17}{'separated':<11}dependence")
for given in ([], ["x2"], ["x2", "x3"], ["x2", "x5"]):
    cut, size = structure.separated(model, "x1", "x6", given), structure.dependence(model, "x1", "x6", given)
    print(f"{', '.join(given) or 'nothing':<17}{'yes' if cut else 'no':<11}{size:.4f}")

print("\n# Local: a variable is independent of the rest only given its neighbours\n")
neighbours = structure.markov_blanket(model, "x1")
rest = [name for name in model.variables if name not in ("x1", *neighbours)]
with_condition = structure.dependence(model, "x1", rest, given=neighbours)
without_condition = structure.dependence(model, "x1", rest)
print(f"The dependence of x1 on {', '.join(rest)} is {with_condition:.4f} given {', '.join(neighbours)},")
print(f"but {without_condition:.4f} without that condition, which the notes leave out.")

print("\n# On a graph that lacks the edge x1 - x2, all three fail\n")
edges = [edge for edge in structure.moral_graph(model).edges if edge != ("x1", "x2")]
wrong_graph = structure.markov_properties(model, edges)
print(wrong_graph)

print("\n# With zeros the three differ: three copies of one coin, on a graph with no edges\n")
same = [[1, 0], [0, 1]]
copies = bridge.MarkovNetwork({name: [0, 1] for name in "abc"}, [(("a", "b"), same), (("b", "c"), same)])
with_zeros = structure.markov_properties(copies, edges=[])
print(with_zeros, end="\n\n")
try:
    structure.hammersley_clifford(bridge.joint(copies, copies.variables))
except bridge.ModelError as error:
    print(error)

# With its neighbours known, x1 no longer responds to x4.
for x4 in (0, 1):
    plots.save(plots.graph(model, {"x2": 1, "x3": 0, "x4": x4}), f"figures/markov_properties_x4_is_{x4}.png")
