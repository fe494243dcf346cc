"""The key figures of the scenario on dynamic networks."""

import numpy as np
import pandas as pd

from tests.scenario_runs import run_scenario


def test_the_pump_is_tracked_forecast_and_learnt():
    found, _, figures = run_scenario("machine_wear")
    assert 0.85 < found["right"]["filtering"] < found["right"]["smoothing"]
    assert found["ahead"].states.index[0] == found["days"][-1] + pd.Timedelta(days=1)
    assert max(found["errors"].values()) < 0.05
    assert np.diff(found["fitted"].history).min() > -1e-6
    assert len(figures) == 3
