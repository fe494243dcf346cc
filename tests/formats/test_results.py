import csv
import json

import numpy as np
import pytest

import bridge
from bridge.chapter import asia, weather
from bridge.core.quiet import quiet


def saved(result, path):
    bridge.save(result, path)
    text = path.read_text("utf-8")
    return (
        json.loads(text, parse_constant=pytest.fail) if path.suffix == ".json" else list(csv.reader(text.splitlines()))
    )


def test_an_answer(tmp_path):
    model = bridge.MarkovNetwork({"@a": ["=cmd()", -1, "+"]}, [(["@a"], [1, 1, 2])])
    answer = bridge.infer(model, method="enumeration")
    assert saved(answer, tmp_path / "a.json") == {
        "method": "enumeration",
        "log_z": pytest.approx(np.log(4)),
        "marginals": {"@a": pytest.approx({"=cmd()": 0.25, "-1": 0.25, "+": 0.5})},
    }
    rows = saved(answer, tmp_path / "a.csv")
    assert [row[:2] for row in rows] == [["variable", "state"], ["'@a", "'=cmd()"], ["'@a", "-1"], ["'@a", "'+"]]
    assert float(rows[3][2]) == answer["@a"]["+"]


def test_a_best_path_and_a_joint(tmp_path):
    best = bridge.most_probable(*weather())
    assert saved(best, tmp_path / "a.json") == {"log_weight": best.log_weight, "states": best.states}
    assert [state for _, state in saved(best, tmp_path / "a.csv")] == ["state", *best.states]
    first = saved(bridge.joint(asia()[0], ["asia", "smoke"]), tmp_path / "a.json")[0]
    assert first == {"asia": "yes", "smoke": "yes", "probability": pytest.approx(0.005)}


def test_an_impossible_case_has_nulls(tmp_path):
    batch = bridge.infer_many(asia()[0], [{"either": "no", "tub": "yes"}, {"tub": "no"}], targets="smoke")
    impossible, possible = saved(batch, tmp_path / "a.json")
    assert (impossible["possible"], impossible["P(smoke=yes)"]) == (False, None)
    assert possible["P(smoke=yes)"] == pytest.approx(0.5)


def test_arviz_opens_a_saved_trace(tmp_path):
    answer = bridge.infer(*weather(chinese=True), "gibbs", seed=0, draws=200)
    bridge.save(answer, tmp_path / "draws.nc")
    with quiet():
        import arviz

        draws = arviz.from_netcdf(str(tmp_path / "draws.nc"))["posterior"]["3"].values
    assert np.array_equal(draws, answer.trace["posterior"]["3"].values)


def test_what_cannot_be_saved(tmp_path):
    answer = bridge.infer(*asia())
    for value, name, message in (
        (answer, "a.nc", "sampler"),
        (answer, "a.bif", r"\.csv"),
        ({"a": 1}, "a.json", "neither a model nor a result"),
        ("a.yaml", "b.yaml", "model or result first"),
    ):
        with pytest.raises(bridge.BridgeError, match=message):
            bridge.save(value, tmp_path / name)
    assert not list(tmp_path.iterdir())
