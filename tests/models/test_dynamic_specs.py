"""Building a dynamic network, the ways to write its log, and the likely mistakes in both."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import bridge
from tests.dynamic_cases import pump

PUMP = pump()
LOG = pd.DataFrame({"alarm": ["off", None, "on"], "heat": [61, np.nan, 74]})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"parents": {**PUMP.parents, "wear": ["alarm"]}}, "cycle: (wear -> alarm|alarm -> wear)"),
        ({"parents": {"wear": ["wear"]}}, "cycle: wear -> wear"),
        ({"start": {}}, "`start` has no table for 'wear'"),
        ({"start": {"wear": [0.5, 0.4]}}, "In `start`.*wear sums to 0.9"),
        ({"start": {"waer": [0.5, 0.5]}}, "`start`.*'waer'.*Did you mean 'wear'"),
        ({"previous": {"wear": ["heat"]}}, "'heat' is a measurement"),
        ({"previous": {"wear": "wear"}}, r"`previous` of 'wear'.*\['wear'\]"),
        ({"previous": {"wear": ["load"]}}, "'load' is not a variable"),
        ({"tables": {**PUMP.tables, "wear": [0.5, 0.5]}}, r"table of 'wear'.*\(wear\[t-1\], wear\)"),
        ({"tables": {**PUMP.tables, "wear": [[1, 0], [1, 1]]}}, r"wear for wear\[t-1\]=worn sums to 2"),
        ({"tables": {**PUMP.tables, "heat": bridge.Poisson([1, 2, 3])}}, "'heat' has 3 entries"),
        ({"tables": {"wear": "uniform"}}, "no table for 'alarm', 'heat'"),
    ],
)
def test_bad_models(changes, message):
    with pytest.raises(bridge.ModelError, match=message):
        replace(PUMP, **changes)


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (LOG.rename(columns={"heat": "haet"}), "column 'haet' matches no variable. Did you mean 'heat'"),
        (LOG.assign(Heat=1), "both name 'heat'"),
        (LOG.assign(alarm="onn"), "'alarm'.*'onn'"),
        (LOG.assign(heat=["hot", 1, 2]), "column 'heat'.*Step 0"),
        (LOG.assign(heat=np.inf), "column 'heat'"),
        (LOG[:0], "empty"),
        ({"alarm": ["on"], "heat": [1, 2]}, "differ in length"),
        ({"alarm": "on"}, "a row for each step"),
        ([LOG, LOG], "infer_many"),
        (None, "a row for each step"),
        (pd.concat([LOG, LOG], keys=[0, 1], names=["sequence", "step"]), "several sequences"),
    ],
)
def test_bad_logs(log, message):
    with pytest.raises(bridge.EvidenceError, match=message):
        bridge.infer(PUMP, log)


@pytest.mark.parametrize(
    "log",
    [
        LOG[["heat", "alarm"]].assign(wear=np.nan),
        LOG.convert_dtypes(),
        LOG.astype({"alarm": "category"}),
        LOG.to_dict("list"),
        [{"alarm": "off", "heat": 61}, None, {"alarm": "on", "heat": 74}],
        pd.DataFrame({"Alarm": ["OFF", "", "on"], "heat": ["61", "", "74"]}),
    ],
)
def test_every_way_to_write_a_log_means_the_same(log):
    assert bridge.infer(PUMP, log).by_step().to_numpy() == approx(bridge.infer(PUMP, LOG).by_step().to_numpy())


def test_a_spec_is_a_value():
    assert pickle.loads(pickle.dumps(PUMP)) == replace(PUMP) == pump()
    assert replace(PUMP, start={"wear": "uniform"}) != PUMP


@pytest.mark.parametrize(
    ("name", "message"), [("wear", r"\('wear', 0\)"), (("waer", 0), "'wear'"), (("heat", 3), "0 to 2")]
)
def test_a_wrong_name_gets_a_hint(name, message):
    with pytest.raises(KeyError, match=message):
        bridge.infer(PUMP, LOG)[name]
