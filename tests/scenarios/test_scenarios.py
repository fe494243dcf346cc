"""The key figures of the scenarios on the weather, fields and elimination."""

import math
import re
import subprocess
import sys

import pytest
from pytest import approx

from tests.brute_force import BruteForce
from tests.scenario_runs import SCENARIOS, run_scenario


def test_weather():
    found, output, figures = run_scenario("weather")
    assert found["visible"] == approx(0.025725)
    assert "That is a hidden state" in output
    assert [math.exp(found[reading].log_z) for reading in ("missing", "pinned")] == approx(
        [0.024372508608, 0.012702832128]
    )
    assert found["missing"][2]["sunny"] == approx(0.521195103)
    assert "".join(state[0] for state in found["missing_path"].states) == "scccccs"
    assert "".join(found["pinned_path"].states) == "晴晴晴阴阴阴晴"
    assert found["fitted"].log_likelihood > found["missing"].log_z
    assert [verdict.status for verdict in found["result"].verdicts.values()] == ["agrees"] * 6 + ["biased"] * 2
    assert "step 2 = sunny" in output and "ess_bulk" in output
    assert len(figures) == 4


def test_fields():
    found, _, figures = run_scenario("fields")
    assert [math.exp(found["prior"].log_z), found["z_from_energies"]] == approx([52.254] * 2)
    assert math.exp(found["posterior"].log_z) == approx(20.3366)
    assert [scope for scope, _ in found["recovered"].factors] == found["maximal"]
    assert len(found["maximal"]) == 5 and found["gap"] < 1e-12
    assert len(figures) == 2


def test_markov_properties():
    found = run_scenario("markov_properties").globals
    holds = {
        name: [found[name].global_.holds, found[name].local.holds, found[name].pairwise.holds]
        for name in ("properties", "wrong_graph", "with_zeros")
    }
    assert holds == {"properties": [True] * 3, "wrong_graph": [False] * 3, "with_zeros": [False, False, True]}
    assert found["with_condition"] < 1e-12 and found["without_condition"] > 0.1


def test_elimination():
    found = run_scenario("elimination").globals
    messages = {message.name: list(message.table) for message in found["steps"].messages}
    expected = {"m12": [0.5, 0.5], "m23": [0.65, 0.35], "m43": [1, 1], "m35": [0.625, 0.375]}
    assert messages == {name: approx(table) for name, table in expected.items()}
    assert found["repeated"] == ["m12", "m23"]
    assert found["answer"]["x5"][0] == approx(0.55390625)
    growth = [long / short for short, long in zip(*(found["chains"][n].operations for n in (10, 20)), strict=True)]
    assert growth == approx([2**11, 4, 2], rel=0.1)


def test_asia():
    found = run_scenario("asia").globals
    for label, evidence in found["findings"].items():
        assert BruteForce(found["model"], evidence).largest_error(found["answers"][label]) < 1e-9
    assert found["answers"]["nothing known"]["dysp"]["yes"] == approx(0.435971, abs=1e-6)
    assert [found["result"].verdicts[method].status for method in ("gibbs", "single-site")] == ["agrees", "unconverged"]


@pytest.mark.parametrize("script", sorted(SCENARIOS.glob("[a-z]*.py")), ids=lambda path: path.stem)
def test_a_scenario_uses_the_public_names_only_and_is_in_the_docs(script):
    modules = re.findall(r"^\s*(?:from|import) (bridge[\w.]*)", script.read_text("utf-8"), re.MULTILINE)
    assert set(modules) <= {"bridge", "bridge.chapter", "bridge.plots", "bridge.structure"}
    assert f"../scenarios/{script.name}" in (SCENARIOS.parent / "docs" / "chapter.md").read_text("utf-8")


def test_the_runner_works_from_any_folder(tmp_path):
    def run(name):
        return subprocess.run([sys.executable, SCENARIOS, name], cwd=tmp_path, capture_output=True, encoding="utf-8")

    assert "Z = 52.254" in run("fields").stdout
    assert (tmp_path / "figures" / "fields_prior.png").is_file()
    assert "no scenario is called 'feilds'" in run("feilds").stderr
