"""The scenario that goes from a raw table to an explained diagnosis."""

from pytest import approx

from tests.scenario_runs import run_scenario


def test_diagnosis():
    run = run_scenario("diagnosis")
    found = run.globals
    malignant, interval = found["answer"]["diagnosis"]["malignant"], found["interval"].loc["malignant"]
    assert 0 < interval["low"] < malignant < interval["high"] < 1 and malignant > 0.5
    assert interval["estimate"] == approx(malignant)
    assert set(found["impact"].index) == set(found["case"])
    assert found["tests"].index[0] not in found["case"]
    assert found["scores"]["test_accuracy"].mean() > 0.92
    assert list(run.figures) == ["diagnosis_network.png"]
