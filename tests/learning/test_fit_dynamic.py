"""EM on dynamic networks, against brute force, Baum-Welch and the tables that made the data."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from pytest import approx

import bridge
from benchmarks.learning import machine, sensors
from bridge import Gaussian, fit
from tests.dynamic_cases import AllStates, pump, random_dynamic_network, random_log
from tests.random_models import seeds


def test_the_tables_are_recovered_from_a_log_with_blanks():
    truth = machine()
    log = sensors(truth, 5000, ["alarm", "noise", "heat"])
    leaning = [[0.6, 0.4], [0.4, 0.6]]
    guess = {"load": leaning, "wear": "uniform", "alarm": leaning, "noise": leaning}
    fitted = fit(replace(truth, tables=guess | {"heat": Gaussian([62, 69, 66, 73], [20] * 4)}), [log], seed=0)
    assert fitted.converged
    assert all(np.diff(run).min() > -1e-6 for run in fitted.runs)
    for name in guess:
        assert fitted.model.tables[name] == approx(truth.tables[name], abs=0.05)
    assert fitted.model.tables["heat"].means == approx(truth.tables["heat"].means, abs=0.3)
    assert fitted.log_likelihood == approx(bridge.log_likelihood(fitted.model, log))
    assert fitted.parameters == 1 + 2 + 2 + 4 + 2 + 2 + 8
    assert min(table.min() for table in fitted.model.start.values()) > 0.1


@settings(max_examples=15)
@given(seeds)
def test_the_history_is_the_likelihood_by_brute_force_and_never_falls(seed):
    rng = np.random.default_rng(seed)
    template = random_dynamic_network(rng)
    logs = [random_log(rng, template, steps) for steps in (2, 1, 2)]
    if all(log.isna().all(axis=None) for log in logs):
        with pytest.raises(bridge.EvidenceError, match="blank"):
            fit(template, logs)
        return
    fitted = fit(template, logs, seed=seed, restarts=1, max_iterations=4)
    assert all(np.diff(run).min() > -1e-7 for run in fitted.runs)
    assert fitted.runs[0][0] == approx(sum(AllStates(template, log).log_z for log in logs), abs=1e-9)
    assert fitted.log_likelihood == approx(sum(AllStates(fitted.model, log).log_z for log in logs), abs=1e-9)


def test_one_hidden_variable_is_baum_welch():
    network = pump()
    emissions = {"alarm": bridge.Categorical(["off", "on"], network.tables["alarm"]), "heat": network.tables["heat"]}
    hmm = bridge.HMM(["ok", "worn"], network.start["wear"], network.tables["wear"], bridge.Mixed(emissions))
    logs = [sensors(network, 60, ["alarm", "heat"], seed) for seed in range(4)]
    ours, other = (fit(template, logs, restarts=0, max_iterations=4, tolerance=0) for template in (network, hmm))
    assert ours.history == approx(other.history) and ours.parameters == other.parameters
    assert ours.model.tables["wear"] == approx(other.model.transitions)
    assert ours.model.tables["wear"][1, 0] == 0


def test_a_full_log_is_counted_with_priors_and_fixed_tables():
    log = pd.DataFrame({"wear": ["ok", "ok", "ok", "worn"], "alarm": ["off", "on", "off", "on"]})
    fitted = fit(pump(), log, fixed=["heat"], priors={"alarm": 1, "start": 0})
    assert fitted.model.tables["wear"][0] == approx([2 / 3, 1 / 3])
    assert fitted.model.tables["alarm"] == approx(np.array([[3 / 5, 2 / 5], [1 / 3, 2 / 3]]))
    assert fitted.model.start["wear"].tolist() == [1, 0] and len(fitted.runs) == 1
    assert fit(pump(), log, fixed="start").model.start["wear"].tolist() == [0.9, 0.1]
    assert fit(pump(), log.to_dict("records")).model == fit(pump(), {"a": log}).model == fit(pump(), [log]).model


def test_the_table_that_sample_returns_holds_several_logs():
    drawn = bridge.sample(pump(), 5, steps=30, seed=0)
    assert fit(pump(), drawn).model == fit(pump(), [drawn.loc[n] for n in range(5)]).model


def test_hidden_states_keep_their_names_when_a_random_start_wins():
    truth = replace(pump(), tables={**pump().tables, "wear": [[0.9, 0.1], [0.1, 0.9]]})
    stuck = replace(truth, tables={**truth.tables, "heat": Gaussian([60, 1e4], [4, 4])})
    for seed in range(3):
        fitted = fit(stuck, sensors(truth, 300, ["heat"]), seed=seed, restarts=2)
        assert fitted.history != fitted.runs[0]
        assert fitted.model.tables["heat"].means == approx([60, 75], abs=1)


def test_a_sensor_with_no_column_keeps_its_table_and_adds_no_parameters():
    fitted = fit(pump(), sensors(pump(), 50, ["heat"]), seed=0, restarts=2)
    assert fitted.model.tables["alarm"].tolist() == pump().tables["alarm"].tolist()
    assert fitted.parameters == 1 + 1 + 4
    assert [note for note in fitted.notes if "alarm" in note] == [
        "The data never shows 'alarm' or anything that depends on them, so their tables were not learnt."
    ]


def test_logs_of_one_step_leave_the_tables_of_later_steps_alone():
    lagged = replace(
        pump(),
        previous={"wear": ["wear"], "heat": ["wear"]},
        parents={"alarm": ["wear"]},
        start={"wear": [0.9, 0.1], "heat": Gaussian([50], [4])},
    )
    fitted = fit(lagged, [pd.DataFrame({"heat": [heat]}) for heat in (58.0, 62.0)], seed=0)
    assert fitted.model.start["heat"] == Gaussian([60], [4]) and fitted.parameters == 2
    assert fitted.model.tables["heat"] == lagged.tables["heat"]


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        ({"wear": ["worn", "ok"]}, {}, "zeros rule out sequence 0.*step 1"),
        ({"haet": [60.0, 61.0]}, {}, "Did you mean 'heat'"),
        ({"heat": [60.0, 61.0]}, {"priors": {"heat": 1}}, "'heat' is a measurement"),
        ({"heat": [60.0, 61.0]}, {"fixed": ["waer"]}, "Did you mean 'wear'"),
        ({"heat": [60.0] * 10_000}, {"memory_limit": 1e5}, "the limit is"),
    ],
)
def test_bad_input(log, options, message):
    with pytest.raises(bridge.BridgeError, match=message):
        fit(pump(), [pd.DataFrame(log)], **options)
