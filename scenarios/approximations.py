"""When approximations fail: an Ising grid, swept from weak coupling to strong."""

import numpy as np

import bridge
from bridge import plots

SIDE, FIELD = 4, 0.05
SPINS = np.array([-1, 1])


def ising(coupling):
    """The energy is -coupling * s * t for each pair of neighbours, and -FIELD * s for each spin."""
    cells = {(row, column): f"s{row}{column}" for row in range(SIDE) for column in range(SIDE)}
    pairs = [(cells[r, c], cells[n]) for r, c in cells for n in ((r + 1, c), (r, c + 1)) if n in cells]
    energies = [((name,), -FIELD * SPINS) for name in cells.values()]
    energies += [(pair, -coupling * np.outer(SPINS, SPINS)) for pair in pairs]
    return bridge.MarkovNetwork.from_energies({name: ["down", "up"] for name in cells.values()}, energies)


# With blocks=False, gibbs keeps to one spin at a time, even where it can see that this will not do.
methods = ["gibbs", "mean-field", "loopy"]
results = {
    coupling: bridge.compare(ising(coupling), methods=methods, seed=0, blocks=False, max_draws=30_000)
    for coupling in (0.05, 0.2, 0.35, 0.5, 0.8)
}

print("# Verdicts, and the largest error of a marginal\n")
print(f"{'coupling':<10}" + "".join(f"{method:<21}" for method in methods).rstrip())
for coupling, result in results.items():
    verdicts = [result.verdicts[method] for method in methods]
    print(f"{coupling:<10}" + "".join(f"{each.status:<12}{each.max_error:<9.4f}" for each in verdicts).rstrip())

print("\n# At strong coupling the spins are nearly all up or nearly all down, and it is easy to see one mode only\n")
print(results[0.8])

print("\n# Left to itself, gibbs redraws whole blocks of spins there, and so moves between the modes\n")
with_blocks = bridge.compare(ising(0.8), methods="gibbs", seed=0).verdicts["gibbs"]
print(f"{with_blocks.status}: {with_blocks.reason}")

plots.save(plots.sweep(results, "coupling"), "figures/approximations_sweep.png")
plots.save(results[0.8].plot(), "figures/approximations_strong.png")
