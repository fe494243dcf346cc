"""Building networks, and the mistakes that people make in specs, evidence and options."""

import copy
import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bridge
from bridge.chapter import asia, field

GRASS = {
    "variables": {"rain": ["no", "yes"], "grass": ["dry", "wet"]},
    "parents": {"grass": ["rain"]},
    "tables": {"rain": [0.8, 0.2], "grass": [[0.9, 0.1], [0.2, 0.8]]},
}


def grass(**changes):
    return bridge.BayesianNetwork(**{key: value | changes.get(key, {}) for key, value in GRASS.items()})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tables": {"grass": [[0.9, 0.1], [0.2, 0.71]]}}, r"row of grass for rain=yes sums to 0.91, not 1\.$"),
        ({"tables": {"grass": [[0.9, 0.2], [0.1, 0.8]]}}, "looks transposed"),
        ({"tables": {"grass": [0.9, 0.1, 0.2, 0.8]}}, r"axes are \(rain, grass\), so it must be \(2, 2\)"),
        ({"tables": {"grass": [[0.9, 0.1], [1]]}}, "rows of equal length"),
        ({"tables": {"rain": [1.2, -0.2]}}, "table of rain holds -0.2"),
        ({"tables": {"rain": [np.nan, 1]}}, "table of rain holds nan"),
        ({"tables": {"rian": [0.5, 0.5]}}, "Did you mean 'rain'"),
        ({"parents": {"rain": ["grass"]}}, "cycle: (rain -> grass -> rain|grass -> rain -> grass)"),
        ({"parents": {"grass": ["grass"]}}, "cycle: grass -> grass"),
        ({"parents": {"grass": "rain"}}, r"as a list of variables, in order, such as \['rain'\]"),
        ({"parents": {"grass": ["rain", "rain"]}}, "'rain' appears twice"),
        ({"variables": {"rain": "ny"}}, "as a list of names"),
        ({"variables": {"rain": {"no", "yes"}}}, "in order"),
        ({"variables": {"rain": [1, "1"]}}, "'1' appears twice"),
        ({"variables": {"rain": [0.5, None]}}, "not a string or a number"),
        ({"variables": {"rain": []}}, "is empty"),
        ({"variables": {"sun": ["up"]}}, "no table for 'sun'"),
    ],
)
def test_bad_bayesian_networks(changes, message):
    with pytest.raises(bridge.ModelError, match=message):
        grass(**changes)


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ([(("a",), [1, -1])], "Factor 0, on 'a', holds -1"),
        ([(("a",), [1, 1]), (("a",), [1, np.inf])], "Factor 1, on 'a', holds inf"),
        ([(("a", "b"), np.ones((3, 2)))], "looks transposed"),
        ([(("a", "c"), np.ones((2, 2)))], "'c' is not a variable"),
        ([[1, 2, 3]], "not a .scope, table. pair"),
    ],
)
def test_bad_markov_networks(factors, message):
    with pytest.raises(bridge.ModelError, match=message):
        bridge.MarkovNetwork({"a": [0, 1], "b": [0, 1, 2]}, factors)


def test_rounded_rows_are_normalized_once():
    model = bridge.BayesianNetwork({"die": range(3)}, {}, {"die": [0.333] * 3})
    assert model.tables["die"] == pytest.approx([1 / 3] * 3, abs=1e-15)
    assert dataclasses.replace(model) == model


@pytest.mark.parametrize("build", [asia, field])
def test_specs_are_frozen_values(build):
    model, _ = build()
    for twin in (build()[0], copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert twin == model
        assert hash(twin) == hash(model)
        with pytest.raises(ValueError, match="read-only"):
            (twin.tables["asia"] if build is asia else twin.factors[0][1])[0] = 1
    assert model != grass()
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.variables = {}
    with pytest.raises(TypeError, match="cannot be changed"):
        model.variables["new"] = (0, 1)


def test_a_spec_keeps_its_own_copy_of_the_tables():
    prior = np.array([0.8, 0.2])
    model = grass(tables={"rain": prior})
    prior[:] = 0.5
    assert model.tables["rain"].tolist() == [0.8, 0.2]


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ({"gras": "wet"}, "No variable is called 'gras'. Did you mean 'grass'"),
        ({"grass": "wett"}, "No state of 'grass' is called 'wett'. Did you mean 'wet'"),
        ({"grass": 1}, "The choices are 'dry', 'wet'"),
        ({"grass": {"wet": 0.7}}, "lacks 'dry'"),
        ({"grass": {"wet": 0.7, "dry": -1}}, "finite number, 0 or more"),
        ({"grass": [0.3, 0.7]}, "Give a likelihood as a mapping"),
        ({"grass": set()}, "no state"),
        ({"grass": "wet", "Grass": "dry"}, "twice"),
        (["wet"], "a mapping"),
    ],
)
def test_bad_evidence(evidence, message):
    with pytest.raises(bridge.EvidenceError, match=message):
        bridge.infer(grass(), evidence)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "gibs"}, "Did you mean 'gibbs'"),
        ({"target": "rain"}, "Did you mean 'targets'"),
        ({"targets": []}, "at least one"),
        ({"seed": -1}, "whole number"),
        ({"memory_limit": "1GB"}, "must be a number"),
        ({"method": "nuts"}, "does not apply"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(bridge.BridgeError, match=message):
        bridge.infer(grass(), **options)


@pytest.mark.parametrize(("model", "message"), [("alarm.bif", "bridge.load"), (asia(), "Unpack")])
def test_what_is_not_a_model(model, message):
    with pytest.raises(bridge.ModelError, match=message):
        bridge.infer(model)


def test_an_integer_and_its_text_are_one_name():
    model = bridge.BayesianNetwork({7: ["0", "1"]}, {}, {"7": [0.3, 0.7]})
    answer = bridge.infer(model, {"7": 0})
    assert answer[7][0] == answer["7"]["0"] == 1
    assert 8 not in answer


def test_importing_loads_no_heavy_library():
    script = "import bridge, sys; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert loaded.isdisjoint({"numpy", "numba", "pandas", "scipy", "pgmpy", "pymc", "arviz", "matplotlib"})


def test_every_public_name_resolves():
    assert all(getattr(bridge, name) is not None for name in bridge.__all__)


@pytest.mark.parametrize(
    ("states", "evidence"),
    [
        ([False, True], True),
        (np.array([False, True]), "true"),
        ([0.0, 1.0], 1),
        ([0.5, 1.5], 1.5),
        (pd.cut([1, 9], [0, 5, 10]).categories, pd.Interval(5, 10)),
    ],
)
def test_states_as_pandas_gives_them(states, evidence):
    model = bridge.BayesianNetwork({"a": states, "b": ["x", "y", "z"]}, {"b": ["a"]}, "uniform")
    assert list(bridge.infer(model, {"a": evidence})["a"].values()) == [0, 1]
    assert model.tables["b"] == pytest.approx(np.full((2, 3), 1 / 3))


@pytest.mark.parametrize(
    ("states", "typed", "nearest"), [(range(150, 200, 10), 159, "160"), (["0.5", "2.5", "10"], "9.5", "'10'")]
)
def test_the_hint_for_a_number_is_the_nearest_number(states, typed, nearest):
    model = bridge.BayesianNetwork({"cm": states}, tables={"cm": "uniform"})
    with pytest.raises(bridge.EvidenceError, match=f"Did you mean {nearest}"):
        bridge.infer(model, {"cm": typed})


AGED = {"variables": {"age": ["young", "middle", "old"]}, "tables": "uniform"}


@pytest.mark.parametrize(
    ("raw", "state"), [(-5, "young"), (30, "young"), (30.01, "middle"), ("61", "old"), (1e9, "old"), ("Old", "old")]
)
def test_a_raw_number_falls_in_its_bin(raw, state):
    assert bridge.infer(bridge.BayesianNetwork(**AGED, bins={"age": [30, 60]}), {"age": raw})["age"][state] == 1


@pytest.mark.parametrize("edges", [[30], [60, 30], [30, np.inf]])
def test_bad_bins(edges):
    with pytest.raises(bridge.ModelError, match="'age' has 3 states"):
        bridge.BayesianNetwork(**AGED, bins={"age": edges})


DOGS = {
    "variables": {"kg": float, "breed": ["small", "large"]},
    "parents": {"kg": ["breed"]},
    "tables": {"breed": [0.5, 0.5], "kg": bridge.Gaussian([10, 20], [9, 16])},
}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"parents": {"breed": ["kg"]}}, "'kg' is a measurement, so it cannot be a parent of 'breed'"),
        ({"parents": {}}, "has 2 entries, but its parents have 1 joint"),
        ({"tables": {"breed": [0.5, 0.5], "kg": [10, 20]}}, "its table is bridge.Gaussian"),
        ({"variables": {"kg": [0, 1], "breed": ["small", "large"]}}, "Declare a measurement as `float`"),
        ({"variables": {"kg": float}, "parents": {}}, "at least one discrete variable"),
    ],
)
def test_bad_measurements(changes, message):
    with pytest.raises(bridge.ModelError, match=message):
        bridge.BayesianNetwork(**DOGS | changes)


@pytest.mark.parametrize("value", ["heavy", np.inf, [1, 2], True])
def test_a_measurement_takes_one_finite_number(value):
    with pytest.raises(bridge.EvidenceError, match="'kg' is a measurement"):
        bridge.infer(bridge.BayesianNetwork(**DOGS), {"kg": value})


def test_a_result_names_the_model_and_its_intervention():
    dogs = bridge.BayesianNetwork(**DOGS).named("dogs")
    changed = dogs.intervene({"Breed": "LARGE"})
    assert bridge.infer(changed).title == "dogs under do(breed = large)"
    assert dataclasses.replace(changed, tables=dogs.tables).interventions == {}
