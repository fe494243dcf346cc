"""Denoising a black-and-white image with a grid field that is far too large for exact inference."""

import numpy as np

import bridge
from bridge import plots

SIDE, FLIP = 60, 0.15

rows, columns = np.mgrid[:SIDE, :SIDE] / SIDE
radius = np.hypot(rows - 0.42, columns - 0.42)
clean = ((radius > 0.18) & (radius < 0.33)) ^ ((abs(rows - 0.68) < 0.2) & (abs(columns - 0.68) < 0.2))
noisy = clean ^ (np.random.default_rng(0).random(clean.shape) < FLIP)

# Neighbouring pixels tend to be alike, and each is seen through noise.
pixels = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)
neighbours = [
    *zip(pixels[:, :-1].flat, pixels[:, 1:].flat, strict=True),
    *zip(pixels[:-1].flat, pixels[1:].flat, strict=True),
]
model = bridge.MarkovNetwork(
    {pixel: [0, 1] for pixel in pixels.flat}, [(pair, [[3, 1], [1, 3]]) for pair in neighbours]
)
evidence = {pixel: {int(seen): 1 - FLIP, int(not seen): FLIP} for pixel, seen in enumerate(noisy.flat)}

# With no exact answer, the draws of gibbs are tested against the model, and the approximations against those draws.
result = bridge.compare(model, evidence, ["exact", "gibbs", "mean-field", "loopy"], seed=0, draws=2000, blocks=False)
for method, verdict in result.verdicts.items():
    print(f"{method}: {verdict.status}. {verdict.reason}\n")

answers = result.answers
beliefs = {method: answer.to_numpy()[:, 1].reshape(SIDE, SIDE) for method, answer in answers.items()}
wrong = {name: np.mean((image > 0.5) != clean) for name, image in ({"noisy": noisy} | beliefs).items()}

print(f"{'':12}{'wrong pixels':>12}")
for name, share in wrong.items():
    print(f"{name:12}{share:12.2%}")
print(f"\nlog Z is at least {answers['mean-field'].elbo:,.0f} (ELBO), and about {answers['loopy'].log_z:,.0f} (Bethe).")

titled = {f"{name}: {wrong[name]:.1%} wrong": image for name, image in ({"noisy": noisy} | beliefs).items()}
plots.save(plots.images({"original": clean} | titled), "figures/denoising.png")
