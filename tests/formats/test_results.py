import cProfile
import csv
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bridge
from bridge.chapter import asia, weather
from bridge.core.quiet import quiet
from tests.sample_files import VERSION_2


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


def test_a_verdict_and_a_comparison_keep_their_checks(tmp_path):
    result = bridge.compare(weather()[0].named("weather"), weather()[1], ["exact", "elimination"], seed=0)
    data = saved(result, tmp_path / "a.json")
    assert (data["model"], data["best_state"]["status"]) == ("weather", "agrees")
    assert data["methods"]["exact"]["against"] == "elimination"
    verdict = bridge.Verdict("disagrees", "Too often.", 0.1, 0.01, {3: "sunny"})
    assert saved(verdict, tmp_path / "a.json")["blamed"] == {"3": "sunny"}


def test_dates_and_measurements_are_saved(tmp_path):
    pump = bridge.load(VERSION_2 / "dynamic_network.yaml")
    log = pd.DataFrame({"heat": [60.0, None]}, pd.date_range("2024-01-01", periods=2, name="date"))
    answer, days = bridge.infer(pump, log), ["2024-01-01", "2024-01-02"]
    data = saved(answer, tmp_path / "a.json")
    assert (data["index"], data["marginals"]["heat[1]"]) == (days, answer["heat", 1]._asdict())
    best = bridge.most_probable(pump, log)
    assert saved(best, tmp_path / "a.json")["index"] == days
    assert saved(best, tmp_path / "a.csv") == [["date", "wear", "alarm"], *([day, "ok", "off"] for day in days)]
    batch = bridge.infer_many(pump, [log])
    assert saved(batch, tmp_path / "a.csv")[0][:4] == ["sequence", "step", "date", "wear ok"]
    assert [row["date"] for row in saved(batch, tmp_path / "a.json")] == days


def test_the_best_explanations(tmp_path):
    found = bridge.explanations(bridge.MarkovNetwork({"a": ["x", "y"]}, [(["a"], [1, 3])]), 2)
    assert [each["states"] for each in saved(found, tmp_path / "a.json")] == [{"a": "y"}, {"a": "x"}]
    header, first, second = saved(found, tmp_path / "a.csv")
    assert (header, second) == (["rank", "log_weight", "variable", "state"], ["2", "0.0", "a", "x"])
    assert float(first[1]) == pytest.approx(np.log(3))


@pytest.mark.parametrize("states", [["a", "b"], [0, 1]])
def test_the_work_of_saving_a_wide_table_is_linear(tmp_path, states):
    calls = []
    for width in (200, 800):
        frame = pd.concat([pd.Series(states * 500, name=f"v{v}") for v in range(width)], axis=1)
        with cProfile.Profile() as profile:
            bridge.save(frame, tmp_path / "a.csv")
        calls.append(sum(entry.callcount for entry in profile.getstats()))
    assert calls[1] < 5 * calls[0]
    assert (tmp_path / "a.csv").read_text().splitlines()[-1] == ",".join([str(states[1])] * 800)


def run_script(script, *arguments):
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_during_a_save_leaves_only_the_old_file(tmp_path, name):
    script = f"""if True:
        import os, signal, sys, bridge
        signal.signal(signal.{name}, signal.SIG_DFL)
        bridge.save(bridge.MarkovNetwork({{"old": [0]}}), sys.argv[1])
        assert signal.getsignal(signal.{name}) == signal.SIG_DFL
        os.fsync = lambda file: signal.raise_signal(signal.{name})
        bridge.save(bridge.MarkovNetwork({{"new": [0]}}), sys.argv[1])"""
    assert run_script(script, tmp_path / "a.yaml").returncode == -signal.Signals[name]
    assert [list(bridge.load(path).variables) for path in tmp_path.iterdir()] == [["old"]]


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_netcdf_write_that_fails_leaves_nothing(tmp_path):
    script = """if True:
        import resource, sys, numpy, xarray, bridge
        draws = xarray.Dataset({"x": (("chain", "draw"), numpy.random.default_rng(0).random((2, 5000)))})
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        try:
            bridge.save({"posterior": draws}, sys.argv[1])
        except bridge.FormatError as error:
            print(error)"""
    ended = run_script(script, tmp_path / "a.nc")
    assert (ended.returncode, ended.stderr, list(tmp_path.iterdir())) == (0, "", [])
    assert "a.nc: File too large" in ended.stdout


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


@pytest.mark.parametrize("name", ["step", "Step", "sequence", "state"])
def test_draws_load_again_when_a_variable_has_the_name_of_one_of_their_own_columns(tmp_path, name):
    words = bridge.Categorical(["a", "b"], [[0.5, 0.5]])
    hmm = bridge.HMM([0], [1], [[1]], bridge.Mixed({"y": words, name: words}))
    for model in (hmm, bridge.DynamicNetwork({name: ["a", "b"], "y": ["u", "v"]}, tables="uniform")):
        draws = bridge.sample(model, 3, steps=4, seed=0)
        bridge.save(draws, tmp_path / "a.csv")
        read = [log[name].tolist() for log in bridge.load_sequences(tmp_path / "a.csv", model)]
        assert read == (draws.to_frame() if model is hmm else draws)[name].to_numpy().reshape(3, 4).tolist()


@pytest.mark.parametrize("name", ["possible", "log_weight"])
def test_best_states_load_again_when_a_variable_has_the_name_of_one_of_their_own_columns(tmp_path, name):
    network = bridge.BayesianNetwork({name: ["a", "b"], "y": ["u", "v"]}, tables={name: [0.1, 0.9], "y": [0.5, 0.5]})
    bridge.save(bridge.most_probable_many(network, [{"y": "u"}]), tmp_path / "a.csv")
    with pytest.warns(bridge.FileNotice, match=f"'{name}_'"):
        assert bridge.load_cases(tmp_path / "a.csv", network).to_dict("list") == {name: ["b"], "y": ["u"]}


def test_draws_with_a_column_of_words_print():
    emissions = bridge.Mixed({"heat": bridge.Gaussian([0], [1]), "sky": bridge.Categorical(["fog"], [[1]])})
    assert str(bridge.sample(bridge.HMM([0], [1], [[1]], emissions), 2, steps=3)).count("fog") == 6
