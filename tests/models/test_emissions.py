"""Emission families, each on its own."""

import numpy as np
import pytest

import bridge
from bridge.core.names import Names

FULL = np.array([[[2.0, 0.6, 0.1], [0.6, 1.0, -0.3], [0.1, -0.3, 3.0]], np.diag([1e-8, 1.0, 1e10])])
VECTORS = [[0.001, 1, 2], [None, 3, 0], None, [0, None, None], [0, 0, 5]]
FAMILIES = {
    "symbols": (bridge.Categorical(["a", "b", "c"], [[0.5, 0.5, 0], [0.1, 0.2, 0.7]]), ["a", None, "c", "b"]),
    "numbers": (bridge.Gaussian([0, 5], [1, 4]), [0.3, None, 7.5, 1e140]),
    "variances": (bridge.Gaussian([[0, 1, 2], [3, 4, 5]], [[1, 2, 3], [4, 5, 6]]), VECTORS),
    "matrices": (bridge.Gaussian([[0, 1, 2], [0, 4, 5]], FULL), VECTORS),
    "matrices of one number": (bridge.Gaussian([0, 5], [[[1]], [[4]]]), [0.3, None, 7.5]),
    "counts": (bridge.Poisson([0, 4.5]), [0, 3, None, 200]),
    "several counts": (bridge.Poisson([[0, 1], [4.5, 2]]), [[0, 1], [3, None], None, [None, 0]]),
}


@pytest.mark.parametrize("kind", FAMILIES)
def test_the_three_densities_agree(kind):
    family, observations = FAMILIES[kind]
    encoded = family.encode(observations, Names((0, 1)))
    rows, of_step = family.log_likelihoods(encoded)
    textbook = [[family.log_density(value, state) for state in range(2)] for value in encoded]
    np.testing.assert_allclose(rows[of_step], textbook, rtol=1e-10)
    np.testing.assert_allclose(family.scipy_log_likelihoods(encoded), textbook, rtol=1e-10)
    assert textbook[observations.index(None)] == [0, 0]
