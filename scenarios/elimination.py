"""Variable elimination step by step, its cost against brute force, and what belief propagation saves."""

from itertools import pairwise

import bridge
from bridge import plots
from bridge.chapter import elimination

model, evidence = elimination()

print("# P(x5), by summing out x1, x2, x4 and x3\n")
steps = bridge.elimination_steps(model, ["x1", "x2", "x4", "x3"])
print(steps)

print("\n# P(x4) repeats most of that work; propagation keeps the messages instead\n")
second = bridge.elimination_steps(model, ["x1", "x2", "x5", "x3"])
repeated = sorted({message.name for message in steps.messages} & {message.name for message in second.messages})
print(f"Both eliminations compute {' and '.join(repeated)}.")

print("\n# The order matters: x3 first leaves a table over three variables\n")
poor = bridge.elimination_steps(model, ["x3", "x1", "x2", "x4"])
for message in poor.messages:
    print(f"sum out {message.eliminated}: {message.table.size} entries, over {', '.join(message.scope)}")

print("\n# Given x4 = 1: all marginals in two passes, in pgmpy\n")
answer = bridge.infer(model, evidence, method="propagation")
print(answer)


def chain(length):
    names = [f"x{i}" for i in range(length)]
    factors = [(pair, [[2, 1], [1, 2]]) for pair in pairwise(names)]
    return bridge.MarkovNetwork({name: [0, 1] for name in names}, factors)


print("\n# Operations for all marginals of a chain: exponential, quadratic and linear in its length\n")
chains = {length: bridge.elimination_steps(chain(length)) for length in (3, 5, 10, 15, 20, 25)}
print(f"{'variables':>9}{'brute force':>16}{'elimination':>14}{'propagation':>14}")
for length, each in chains.items():
    print("{:>9}{:>16,}{:>14,}{:>14,}".format(length, *each.operations))

plots.save(plots.graph(model, evidence), "figures/elimination_graph.png")
plots.save(plots.operations(chains, "variables in the chain"), "figures/elimination_cost.png")
