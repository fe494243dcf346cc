"""The effect of each finding, and the most telling test."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import integrate, stats

import bridge
from benchmarks.networks import bif, leaf_evidence, positions, to_pyagrum
from bridge.chapter import asia, weather
from tests.brute_force import BruteForce
from tests.measured_models import MeasuredTruth, density, random_measured, random_reading
from tests.random_models import random_case, seeds
from tests.real_files import needs_data


def bits_in(joint):
    entropies = [stats.entropy(np.ravel(table), base=2) for table in (joint.sum(axis=0), joint.sum(axis=1), joint)]
    return entropies[0] + entropies[1] - entropies[2]


@settings(max_examples=40)
@given(seeds)
def test_both_equal_brute_force(seed):
    model, evidence = random_case(seed, most=5)
    truth, target = BruteForce(model, evidence), str(np.random.default_rng(seed).choice(list(model.variables)))
    if truth.log_z == -math.inf:
        for verb in (bridge.impact, bridge.next_test):
            with pytest.raises(bridge.ImpossibleEvidence):
                verb(model, target, evidence)
        return
    impacts, states = bridge.impact(model, target, evidence), model.variables[target]
    assert (set(impacts.index), tuple(impacts)) == (set(evidence), states)
    for name, row in impacts.iterrows():
        without = BruteForce(model, {other: known for other, known in evidence.items() if other != name})
        assert list(row) == pytest.approx([without.probability({target: state}) for state in states], abs=1e-10)
    bits = bridge.next_test(model, target, evidence)["bits"]
    assert model.variables.keys() - evidence.keys() - {target} <= set(bits.index) <= model.variables.keys() - {target}
    assert (np.diff(bits) < 1e-12).all()
    for name in bits.index:
        joint = [[truth.probability({target: t, name: s}) for s in model.variables[name]] for t in states]
        assert bits[name] == pytest.approx(bits_in(np.array(joint)), abs=1e-10)


@settings(max_examples=15)
@given(seeds)
def test_measurements_are_findings_and_tests(seed):
    rng = np.random.default_rng(seed)
    model = random_measured(rng)
    evidence = random_reading(rng, model)
    if (truth := MeasuredTruth(model, evidence)).log_z == -math.inf:
        return
    for name, row in bridge.impact(model, "v0", evidence).iterrows():
        without = MeasuredTruth(model, {other: known for other, known in evidence.items() if other != name})
        assert list(row) == pytest.approx(without.joint(["v0"]))
    bits = bridge.next_test(model, "v0", evidence)["bits"]
    for name in {each.name for each in model.measurements} - evidence.keys():
        parents, counted = model.parents[name], isinstance(model.tables[name], bridge.Poisson)
        values = np.arange(60.0) if counted else np.linspace(-15, 20, 1500)
        densities = density(model, name, values.reshape(-1, *[1] * len(parents))).reshape(len(values), -1)
        joint = truth.joint(["v0", *parents]).reshape(len(model.variables["v0"]), -1) @ densities.T
        assert bits[name] == pytest.approx(bits_in(joint), abs=1e-5)


def test_a_narrow_distribution_inside_a_wide_one():
    narrow, wide = stats.norm(0, 0.01), stats.norm(0, 10)
    tables = {"kind": [0.5, 0.5], "x": bridge.Gaussian([0, 0], [narrow.var(), wide.var()])}
    model = bridge.BayesianNetwork({"kind": ["narrow", "wide"], "x": float}, {"x": ["kind"]}, tables)

    def surprise(x):
        mixed = (narrow.pdf(x) + wide.pdf(x)) / 2
        return -mixed * np.log(mixed)

    nats = 2 * integrate.quad(surprise, 0, 100, points=[0.02, 0.1])[0] - (narrow.entropy() + wide.entropy()) / 2
    assert bridge.next_test(model, "kind").loc["x", "bits"] == pytest.approx(nats / math.log(2), abs=1e-5)
    with pytest.raises(bridge.NotApplicable, match="'x' is a measurement"):
        bridge.impact(model, "x")


def test_the_strongest_finding_comes_first():
    assert list(bridge.impact(asia()[0], "lung", {"asia": "yes", "smoke": "yes", "xray": "yes"}).index) == [
        "xray",
        "smoke",
        "asia",
    ]


def test_the_findings_of_a_chain_are_its_steps():
    model, week = weather()
    without = bridge.infer(model, [*week[:4], None, *week[5:]])[3]
    assert bridge.impact(model, 3, week).loc[4].to_dict() == pytest.approx(without)


@needs_data
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_next_test_equals_pyagrums_mutual_information():
    gum = pytest.importorskip("pyagrum")
    model = bif("hepar2")
    evidence, network = leaf_evidence(model), to_pyagrum(model)
    for name, bits in bridge.next_test(model, "Cirrhosis", evidence)["bits"].items():
        engine = gum.LazyPropagation(network)
        engine.setEvidence(positions(model, evidence))
        assert bits == pytest.approx(gum.InformationTheory(engine, "Cirrhosis", name).mutualInformationXY(), abs=1e-9)


def test_the_time_limit_covers_all_the_findings():
    with pytest.raises(bridge.TooLarge, match="each of 2 findings"):
        bridge.impact(asia()[0], "lung", {"xray": "yes", "smoke": "yes"}, time_limit=3e-5)
    with pytest.raises(bridge.TooLarge, match="findings of 20,000 steps"):
        bridge.impact(weather()[0], 0, ["out"] * 20_000, time_limit=0.1)


@pytest.mark.parametrize("target", [["lung", "tub"], {"xray": "yes"}])
def test_there_is_one_target(target):
    with pytest.raises(bridge.OptionError, match="one target"):
        bridge.next_test(asia()[0], target)
