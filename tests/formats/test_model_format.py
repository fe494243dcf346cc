import json
import math
from dataclasses import dataclass

import pytest
import yaml

import bridge
from bridge.chapter import asia, weather
from bridge.emissions import FAMILIES
from bridge.formats.model_format import KINDS
from tests.dynamic_cases import pump
from tests.sample_files import VERSION_1, VERSION_2, written

DYNAMICS = (["sunny", "cloudy"], [1, 0], [[0.7, 0.3], [0.5, 0.5]])

FROZEN = {
    "bayesian_network.yaml": lambda: bridge.BayesianNetwork(
        {"rain": ["no", "yes"], "tap": ["01", "1.0", 2], "草地": ["dry", "very wet"], "coin": ["on", "null"]},
        {"草地": ["rain", "tap"]},
        {
            "rain": [0.8, 0.2],
            "tap": [0.5, 0.25, 0.25],
            "草地": [[[1, 0], [0.5, 0.5], [0.3, 0.7]], [[0.1, 0.9]] * 3],
            "coin": [0.5, 0.5],
        },
    ),
    "markov_network.json": lambda: bridge.MarkovNetwork(
        {0: [0, 1], "b": ["x", "y"]}, [((0, "b"), [[1.5, 0.1], [0, 1e200]]), ((), 3)]
    ),
    "markov_chain.yaml": lambda: bridge.MarkovChain(*DYNAMICS),
    "hmm_categorical.yaml": lambda: weather()[0],
    "hmm_gaussian.yaml": lambda: bridge.HMM(
        *DYNAMICS, bridge.Gaussian([[20, -1], [10, 3]], [[[4, 1], [1, 2]], [[1, 0], [0, 1]]])
    ),
    "hmm_poisson.yaml": lambda: bridge.HMM(*DYNAMICS, bridge.Poisson([0.5, 7])),
    "crf.yaml": lambda: bridge.CRF(
        ["DET", "NOUN"],
        {"word=the": {"DET": 2, "NOUN": -1}, "suffix: 们\n": {"NOUN": 0.5}, "12": {"NOUN": 0.125}},
        [[-math.inf, 1.5], [0.25, 0]],
    ),
    "gaussian_field.yaml": lambda: bridge.GaussianField(list("xyz"), [0, 1, -2], [[2, -1, 0], [-1, 2, 0], [0, 0, 4]]),
}


@pytest.mark.parametrize("name", FROZEN)
def test_version_1_is_read_and_survives_saving(tmp_path, name):
    model = FROZEN[name]()
    assert bridge.load(VERSION_1 / name) == model
    for saved in (tmp_path / "a.yaml", tmp_path / "a.json"):
        bridge.save(model, saved)
        assert bridge.load(saved) == model
    assert json.loads((tmp_path / "a.json").read_bytes(), parse_constant=pytest.fail)["version"] == 1


FROZEN_2 = {
    "bayesian_network.yaml": lambda: bridge.BayesianNetwork(
        {"breed": ["small", "large"], "age": ["young", "grown", "old"], "kg": float, "barks": float, "noise": float},
        {"kg": ["breed", "age"], "barks": ["breed"]},
        {
            "breed": [0.5, 0.5],
            "age": [0.25, 0.5, 0.25],
            "kg": bridge.Gaussian([3, 8, 7, 12, 30, 28], [1, 2, 3, 4, 5, 6]),
            "barks": bridge.Poisson([9, 2]),
            "noise": bridge.Gaussian([0], [1]),
        },
        bins={"age": [1.5, 9]},
    ),
    "dynamic_network.yaml": pump,
    "hmm_mixed.yaml": lambda: bridge.HMM(
        *DYNAMICS,
        bridge.Mixed(
            {
                "temp": bridge.Gaussian([20, 10], [4, 1]),
                "sky": bridge.Categorical(["dry", "rain"], [[0.9, 0.1], [0.4, 0.6]]),
            }
        ),
    ),
}


@pytest.mark.parametrize("name", FROZEN_2)
def test_version_2_is_read_and_survives_saving(tmp_path, name):
    model = FROZEN_2[name]()
    assert bridge.load(VERSION_2 / name) == model
    for saved in (tmp_path / "a.yaml", tmp_path / "a.json"):
        bridge.save(model, saved)
        assert bridge.load(saved) == model
    assert json.loads((tmp_path / "a.json").read_bytes())["version"] == 2


def test_integer_names_and_a_measurement_of_the_step_before_survive_saving(tmp_path):
    model = bridge.DynamicNetwork(
        variables={0: [0, 1], 1: float},
        previous={0: [0], 1: [0]},
        parents={1: [0]},
        start={0: [1, 0], 1: bridge.Gaussian([[1], [2]], [[[1]], [[3]]])},
        tables={0: "uniform", 1: bridge.Poisson([[1], [2], [3], [4]])},
    )
    mixed = bridge.HMM(*DYNAMICS, bridge.Mixed({0: bridge.Poisson([1, 2]), 7: bridge.Poisson([3, 4])}))
    for saved in (tmp_path / "a.yaml", tmp_path / "a.json"):
        for each in (model, mixed):
            bridge.save(each, saved)
            assert bridge.load(saved) == each


def test_a_new_family_needs_only_its_entry_in_the_table(tmp_path, monkeypatch):
    @dataclass(frozen=True, eq=False)
    class Clicks(bridge.Poisson):
        pass

    model = bridge.HMM(*DYNAMICS, Clicks([1, 2]))
    with pytest.raises(bridge.FormatError, match="Clicks are code"):
        bridge.save(model, tmp_path / "a.yaml")
    monkeypatch.setitem(FAMILIES, "Clicks", Clicks)
    bridge.save(model, tmp_path / "a.yaml")
    assert bridge.load(tmp_path / "a.yaml") == model


@pytest.mark.parametrize("suffix", [".bif", ".xmlbif", ".net", ".uai"])
def test_other_formats_refuse_by_name_what_they_cannot_hold(tmp_path, suffix):
    binned = bridge.BayesianNetwork({"age": ["young", "old"]}, tables="uniform", bins={"age": [9]})
    for model, message in (
        (FROZEN_2["bayesian_network.yaml"](), "measurement 'kg'"),
        (binned, "bins of 'age'"),
        (FROZEN_2["dynamic_network.yaml"](), "DynamicNetwork"),
    ):
        with pytest.raises(bridge.FormatError, match=message):
            bridge.save(model, tmp_path / f"a{suffix}", numbered=suffix == ".uai")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("bayesian_network.yaml", "[1.5, 9]", "[9, 1.5]", "line 10: 'age' has 3 states, so its bins"),
        ("bayesian_network.yaml", "barks: [breed]", "barks: [kg]", "line 23: 'kg' is a measurement"),
        ("bayesian_network.yaml", "[1, 2, 3, 4, 5, 6]", "[1, 2]", "line 22: .*each joint state .*table of 'kg'"),
        ("bayesian_network.yaml", "large: 2}", "large: -2}", "line 25: `rates` holds -2"),
        ("dynamic_network.yaml", "  wear: [0.9, 0.1]", "  wear: [0.9, 0.2]", "line 13: In `start`: .*sums to 1.1"),
        ("dynamic_network.yaml", "worn: [0, 1]", "worn: [1, 1]", "line 17: .*sums to 2"),
        ("dynamic_network.yaml", "  wear: [0.9, 0.1]", "", "`start` has no table for 'wear'"),
        ("hmm_mixed.yaml", "rain: 0.6", "rain: 0.7", "line 20: .*sums to 1.1"),
    ],
)
def test_a_slip_in_version_2_is_refused_with_its_cause_and_line(tmp_path, name, old, new, message):
    with pytest.raises(bridge.FormatError, match=message):
        bridge.load(written(tmp_path, name, (VERSION_2 / name).read_text("utf-8").replace(old, new)))


def test_a_dynamic_structure_with_uniform_tables(tmp_path):
    text = "version: 2\nkind: DynamicNetwork\nvariables: {a: [x, y]}\nprevious: {a: [a]}\ntables: uniform"
    model = bridge.load(written(tmp_path, "a.yaml", text))
    assert (model.start["a"].tolist(), model.tables["a"].tolist()) == ([0.5, 0.5], [[0.5, 0.5]] * 2)


def test_every_kind_has_a_frozen_sample():
    assert {type(bridge.load(path)).__name__ for path in (*VERSION_1.iterdir(), *VERSION_2.iterdir())} == set(KINDS)


def test_other_yaml_readers_see_the_same_names(tmp_path):
    bridge.save(asia()[0], tmp_path / "a.yaml")
    assert yaml.safe_load((tmp_path / "a.yaml").read_text())["variables"]["asia"] == ["yes", "no"]


def test_a_name_too_long_for_a_plain_key_and_a_blank_crf(tmp_path):
    for model in (bridge.CRF([1, "b"], {"x" * 2000: {1: 1.0}, "none": {}}), bridge.CRF()):
        bridge.save(model, tmp_path / "a.yaml")
        assert bridge.load(tmp_path / "a.yaml") == model


def test_a_structure_with_uniform_tables(tmp_path):
    text = "version: 1\nkind: bayesiannetwork\nvariables: {a: [x, y]}\nparents:\n  a:\ntables: uniform"
    assert bridge.load(written(tmp_path, "a.yml", text)).tables["a"].tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("bayesian_network.yaml", "version: 1", "version: 3", "line 1: .*up to version 2, not 3"),
        ("bayesian_network.yaml", "version: 1", "", "`version: 1`"),
        ("bayesian_network.yaml", "BayesianNetwork", "Bayes", "line 2: `kind` is 'Bayes'"),
        ("bayesian_network.yaml", "parents:", "parnets:", "line 8: .*Did you mean 'parents'"),
        ("bayesian_network.yaml", "  coin: [on", "  rain: [on", "line 7: The key 'rain' appears twice"),
        ("bayesian_network.yaml", "[no, yes]", "no, yes", "line 4: .*as a list"),
        ("bayesian_network.yaml", "[no, yes]", "[no, no]", "line 4: .*twice"),
        ("bayesian_network.yaml", "[rain, tap]", "rain", "line 9: .*as a list"),
        ("bayesian_network.yaml", "[rain, tap]", "[rain, tpa]", "line 9: .*Did you mean 'tap'"),
        ("bayesian_network.yaml", "[rain, tap]", "[tap, rain]", "line 14: No state of 'tap' is called 'yes'"),
        ("bayesian_network.yaml", "[0.8, 0.2]", "[0,8, 0,2]", "line 11: .*found 4 entries"),
        ("bayesian_network.yaml", "[0.8, 0.2]", "[80%, 20%]", "line 11: .*'80%'"),
        ("bayesian_network.yaml", "[5e-1, .5]", "[0.5, 0.41]", "line 17: The row of 草地 for rain=no, tap=1.0 sums"),
        ("bayesian_network.yaml", "      01: [1, 0]\n", "", "line 15: .*none for '01'"),
        ("bayesian_network.yaml", "  coin: uniform", "", "line 7: There is no table for 'coin'"),
        ("bayesian_network.yaml", "[0.8, 0.2]", "!!python/object/apply:print [1]", "line 11: Tags"),
        ("bayesian_network.yaml", "[0.8, 0.2]", "&loop [*loop, 1]", "line 11: No finished anchor"),
        ("bayesian_network.yaml", "  rain: [0.8", "\train: [0.8", "line 11: This is not valid YAML"),
        ("bayesian_network.yaml", "  coin: uniform", "  coin: uniform\n---\na: 1", "several documents"),
        ("markov_network.json", "0.1", "-0.1", "line 6: Factor 0"),
        ("markov_network.json", '"scope": []', '"scope": [], "scope": []', "'scope' appears twice"),
        ("markov_network.json", "3}", "3},", "line [78]: This is not valid JSON"),
        ("markov_network.json", "3}", "true}", "line 7: .*found a bool"),
        ("hmm_categorical.yaml", "[0.5, 0.5]", "[0.5, 0.6]", "line 7: .*sums to 1.1"),
        ("hmm_categorical.yaml", "home: 0.9", "home: 0.8", "line 13: .*sums to 0.9"),
        ("hmm_gaussian.yaml", "[[1, 0], [0, 1]]", "[[1, 2], [2, 1]]", "line 15: The covariance"),
        ("hmm_poisson.yaml", "rates", "means", "line 10: The key 'means'"),
        ("crf.yaml", "NOUN: -1.0", "NUON: -1.0", "line 8: .*Did you mean 'NOUN'"),
        ("gaussian_field.yaml", "{z: 4.0}", "{w: 4.0}", "line 8: No variable is called 'w'"),
    ],
)
def test_a_slip_is_refused_with_its_cause_and_line(tmp_path, name, old, new, message):
    text = (VERSION_1 / name).read_text(encoding="utf-8")
    with pytest.raises(bridge.FormatError, match=message):
        bridge.load(written(tmp_path, name, text.replace(old, new)))
