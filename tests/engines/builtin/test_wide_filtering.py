import numpy as np
import pandas as pd
import pytest
from pytest import approx

import bridge
from bridge.engines.builtin.graph import junction_tree

SENSOR, CHAINS = bridge.Gaussian([0, 1], [1, 1]), range(12)


def side_by_side(moves):
    """Twelve chains that one seen switch drives, which have 4,096 joint states."""
    return bridge.DynamicNetwork(
        {"switch": [0, 1]} | {f"x{n}": [0, 1] for n in CHAINS} | {f"y{n}": float for n in CHAINS},
        previous={f"x{n}": [f"x{n}", "switch"] for n in CHAINS},
        parents={f"y{n}": [f"x{n}"] for n in CHAINS},
        start="uniform",
        tables={"switch": "uniform"} | {f"x{n}": moves for n in CHAINS} | {f"y{n}": SENSOR for n in CHAINS},
    )


def test_filtering_a_wide_network_solves_each_step_a_fixed_number_of_times(monkeypatch):
    moves = np.array([[[0.9, 0.1], [0.5, 0.5]], [[0.2, 0.8], [0.5, 0.5]]])
    log = pd.DataFrame({"switch": 0, "y3": np.random.default_rng(0).normal(size=30)})
    solved, solve = [], junction_tree.joint_tables
    monkeypatch.setattr(junction_tree, "joint_tables", lambda *job: solved.append(len(job[0].variables)) or solve(*job))
    filtered = bridge.filtering(side_by_side(moves), log).by_step()["x3"].to_numpy()
    alone = bridge.HMM([0, 1], [0.5, 0.5], moves[:, 0], SENSOR)
    assert filtered == approx(bridge.filtering(alone, log["y3"]).to_numpy())
    assert sum(solved) <= 3 * 13 * len(log)


def test_a_belief_that_underflows_and_is_revived_is_refused():
    stuck = side_by_side(np.stack([np.eye(2)] * 2, axis=1))
    with pytest.raises(bridge.NotApplicable, match="too improbable"):
        bridge.filtering(stuck, pd.DataFrame({"switch": 0, "y0": [1000.0, -2000.0]}))
