import itertools

import numpy as np
import pytest

import bridge
from bridge.models.noisy import noisy_max


def test_noisy_or_by_its_formula():
    table = bridge.noisy_or([0.8, 0.5], leak=0.1)
    assert table[..., 0] == pytest.approx(0.9 * np.array([[1, 0.5], [0.2, 0.1]]))
    assert table.sum(axis=-1) == pytest.approx(np.ones((2, 2)))
    assert bridge.noisy_or([0.8, 0.5], 0.1, present=0)[0, 1].tolist() == pytest.approx([0.82, 0.18])


def test_a_rare_cause_keeps_its_digits():
    assert bridge.noisy_or([1e-20])[1, 1] == 1e-20


def test_noisy_max_is_the_maximum_of_independent_levels():
    rng = np.random.default_rng(0)
    first, second, leak = rng.dirichlet(np.ones(3), 2), rng.dirichlet(np.ones(3), 4), rng.dirichlet(np.ones(3))
    expected = np.zeros((2, 4, 3))
    for a, b, c in itertools.product(range(3), repeat=3):
        expected[..., max(a, b, c)] += np.outer(first[:, a], second[:, b]) * leak[c]
    assert noisy_max([first, second], leak) == pytest.approx(expected)


@pytest.mark.parametrize(
    "arguments", [([1.2],), (0.5,), ({"a": 0.5},), ([0.5], -1), ([np.nan],), ([0.5], [0.1]), ([0.5] * 40,)]
)
def test_bad_arguments(arguments):
    with pytest.raises(bridge.BridgeError):
        bridge.noisy_or(*arguments)
