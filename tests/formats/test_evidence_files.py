import pytest

import bridge
from bridge.chapter import asia, weather
from tests.sample_files import VERSION_1, VERSION_2, written


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '[{"word": "1984", "size": 1.5, "title": true, "next": {"word": "no", "n": "2.5"}}]'),
        ("a.yaml", '- {word: "1984", size: 1.5, title: true, next: {word: no, n: "2.5"}}'),
    ],
)
def test_features_in_a_file_of_evidence(tmp_path, name, text):
    steps = bridge.load_evidence(written(tmp_path, name, text), bridge.CRF(["X"]))
    assert steps == [{"word": "1984", "size": 1.5, "title": True, "next": {"word": "no", "n": "2.5"}}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "Smoke: yes\nxray: NO\ntub: null\nlung:"),
        ("a.json", '{"smoke": "yes", "xray": "no", "tub": null}'),
        ("a.csv", "smoke,xray,tub\nyes,no,\n"),
        ("a.csv", "smoke,xray\nyes,no\n"),
        ("a.csv", "Variable;State\nsmoke;yes\nxray;no\ntub;\n"),
        ("a.tsv", "smoke\tyes\nxray\tno\n"),
    ],
)
def test_evidence_on_a_network(tmp_path, name, text):
    assert bridge.load_evidence(written(tmp_path, name, text), asia()[0]) == {"smoke": "yes", "xray": "no"}


def test_sets_likelihoods_chains_and_numbers_as_evidence(tmp_path):
    def read(text, model):
        return bridge.load_evidence(written(tmp_path, "a.yaml", text), model)

    assert read("tub: [no]\nxray: {yes: 0.8, no: 1}", asia()[0]) == {"tub": ["no"], "xray": {"yes": 0.8, "no": 1}}
    assert read("[out, null, HOME]", weather()[0]) == ["out", None, "home"]
    assert read("observations: [out]\nstates: {0: sunny}", weather()[0]) == bridge.Observed(["out"], {0: "sunny"})
    assert read("observations: [out, out]\nstates: [sunny, null]", weather()[0]).states == ["sunny", None]
    assert read("x: 1.5", bridge.load(VERSION_1 / "gaussian_field.yaml")) == {"x": 1.5}
    with pytest.raises(bridge.EvidenceError, match="line 2: No state of 'xray'"):
        read("tub: no\nxray: maybe", asia()[0])


def test_evidence_is_one_case_or_one_sequence(tmp_path):
    with pytest.raises(bridge.EvidenceError, match="2 cases"):
        bridge.load_evidence(written(tmp_path, "a.csv", "smoke\nyes\nno\n"), asia()[0])
    with pytest.raises(bridge.EvidenceError, match="2 sequences"):
        bridge.load_evidence(written(tmp_path, "a.txt", "out\n\nhome\n"), weather()[0])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "age: 12\nkg: 7.5\nbarks: null"),
        ("a.json", '{"age": 9.5, "kg": 7.5}'),
        ("a.csv", "age,kg,barks\n12,7.5,\n"),
        ("a.csv", "variable,state\nage,12\nkg,7.5\nbarks,NA\n"),
    ],
)
def test_raw_numbers_for_measurements_and_bins(tmp_path, name, text):
    dogs = bridge.load(VERSION_2 / "bayesian_network.yaml")
    assert bridge.load_evidence(written(tmp_path, name, text), dogs) == {"age": "old", "kg": 7.5}


def test_a_log_and_mixed_columns_in_yaml(tmp_path):
    path = written(tmp_path, "a.yaml", "- {alarm: ON, heat: 61.5}\n- null\n- {}\n")
    pump = bridge.load(VERSION_2 / "dynamic_network.yaml")
    assert bridge.load_evidence(path, pump) == [{"alarm": "on", "heat": 61.5}, {}, {}]
    path = written(tmp_path, "b.yaml", "[[1.5, Rain], [null, dry], null]")
    assert bridge.load_evidence(path, bridge.load(VERSION_2 / "hmm_mixed.yaml")) == [[1.5, "rain"], [None, "dry"], None]
