"""`fit("network", frame)` and the classifier."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import comb
from sklearn.datasets import load_iris
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

import bridge
from benchmarks.networks import bif
from bridge.chapter import sprinkler
from bridge.learning.network.score import Score
from tests.real_files import needs_data

ROWS = 200


def survey():
    rng = np.random.default_rng(0)
    age = rng.uniform(18, 80, ROWS).round(1)
    return pd.DataFrame(
        {
            "age": age,
            "retired": (age > 60) ^ (rng.random(ROWS) < 0.05),
            "children": rng.integers(0, 4, ROWS),
            "town": rng.choice(["Ayr", "Ely"], ROWS),
        }
    )


def skeleton(model):
    return {frozenset((parent, child)) for child, parents in model.parents.items() for parent in parents}


def test_states_bins_and_arrows_come_from_the_table(tmp_path):
    data = survey()
    model = bridge.fit("network", data, seed=0).model
    assert [model.variables[name] for name in data.columns[1:]] == [("False", "True"), (0, 1, 2, 3), ("Ayr", "Ely")]
    assert min(abs(edge - 60) for edge in model.bins["age"]) < 1
    equal = bridge.fit("network", data, bins=5, seed=0).model.bins["age"]
    assert np.bincount(np.searchsorted(equal, data["age"])) == pytest.approx([40] * 5, abs=1)
    assert skeleton(model) == {frozenset(("age", "retired"))}
    bridge.save(model, tmp_path / "survey.yaml")
    reloaded = bridge.load(tmp_path / "survey.yaml")
    assert bridge.infer(reloaded, {"age": 130})["retired"][True] > 0.85
    assert bridge.infer(reloaded, {"age": -1})["retired"][True] < 0.15


def test_given_parents_and_bins_are_counted_with_pseudo_counts():
    data = pd.DataFrame({"x": [1.5, 2, 2.5, 9, None], "y": ["a", "a", "b", "b", " "]})
    model = bridge.fit("network", data, parents={"y": ["x"]}, bins={"x": [-np.inf, 2, 20, np.inf]}, priors=0.5).model
    assert model.variables["x"] == ("up to 2", "2 to 20", "over 20")
    np.testing.assert_allclose(model.tables["y"], [[5 / 6, 1 / 6], [1 / 6, 5 / 6], [0.5, 0.5]])


@pytest.mark.parametrize(
    ("cells", "states"),
    [
        ([0.0] * 90 + [*np.linspace(1, 2, 10)], ("up to 0", "over 0")),
        ([2.5] * 9, ("any",)),
        ([2**62 + 1, 2**62 + 2], (str(2**62 + 1), str(2**62 + 2))),
        (["1", "0", "1.0", None], (0, 1)),
        (["e\u0301", "\u00e9 ", "NA"], ("\u00e9",)),
        (["01", "02", "10"], ("01", "02", "10")),
        (["1.5", "nan", "2.5"], ("up to 2", "over 2")),
        (pd.Categorical(["high"] * 3, ["low", "high"]), ("low", "high")),
        (pd.array([True, None, False], "boolean"), ("False", "True")),
        (pd.cut([1, 5, 9], [0, 5, 10]), ("(0, 5]", "(5, 10]")),
        ([1e9 + 0.25, 1e9 + 0.75], ("up to 1000000000.5", "over 1000000000.5")),
    ],
)
def test_the_states_of_awkward_columns(cells, states):
    assert bridge.fit("network", pd.DataFrame({"x": cells}), parents={}).model.variables["x"] == states


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (np.random.default_rng(0).permutation(2 * ROWS)[:ROWS], "looks like an id"),
        ([f"P{n:04}" for n in range(ROWS)], "id or free text"),
        (["none"] * 150 + [f"remark {n}" for n in range(50)], "id or free text"),
        (pd.date_range("2020-01-01", periods=ROWS), "dates"),
        (["lost"] + [str(n % 50) for n in range(1, ROWS)], "'lost' in row 0"),
        ([np.inf, *np.linspace(0, 1, ROWS - 1)], "'inf' in row 0"),
        ([None] * ROWS, "blank in every row"),
        ([[1]] * ROWS, "list"),
    ],
)
def test_a_column_that_is_no_variable_is_refused_by_name(cells, cause):
    with pytest.raises(bridge.EvidenceError, match=f"'extra' .*{cause}"):
        bridge.fit("network", survey().assign(extra=cells))


def test_scattered_whole_numbers_are_an_id_only_by_name():
    data = survey().assign(income=np.arange(ROWS) ** 2 * 7)
    assert "income" in bridge.fit("network", data, parents={}).model.bins
    with pytest.raises(bridge.EvidenceError, match="'patient_id' looks like an id"):
        bridge.fit("network", data.rename(columns={"income": "patient_id"}))


def test_required_and_forbidden_arrows():
    rules = {"required": [("town", "children")], "forbidden": [("retired", "age")]}
    for seed in range(3):
        parents = bridge.fit("network", survey()[::-1], seed=seed, **rules).model.parents
        assert "town" in parents["children"] and parents["retired"] == ("age",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": [("age", "town"), ("town", "age")]}, "cycle"),
        ({"required": [("age", "town")], "forbidden": [("age", "town")]}, "both"),
        ({"required": ("age", "town")}, "pairs"),
        ({"forbidden": [("age", "twon")]}, "Did you mean 'town'"),
        ({"parents": {}, "required": [("age", "town")]}, "skips the search"),
        ({"parents": {"town": ["aeg"]}}, "aeg"),
        ({"bins": 1}, "bins"),
        ({"bins": {"age": [50, 40]}}, "'age'"),
        ({"bins": {"town": 3}}, "'town'"),
        ({"time_limit": 1e-9}, "time_limit"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(bridge.BridgeError, match=message):
        bridge.fit("network", survey(), **options)


def test_the_score_of_a_coin_is_its_normalized_maximum_likelihood():
    best = [(k / 100) ** k * (1 - k / 100) ** (100 - k) for k in range(101)]
    exact = math.log(best[30] / (comb(100, range(101)) @ best))
    assert Score((np.arange(100)[None] < 30).astype(int), [2], np.ones(1)).with_each(0, 0)[0] == pytest.approx(
        exact, abs=0.1
    )


@pytest.mark.parametrize("blanks", [0, 0.25])
def test_the_sprinkler_is_recovered(blanks):
    truth = sprinkler()[0]
    data = bridge.sample(truth, 3000, seed=0)
    model = bridge.fit("network", data.mask(np.random.default_rng(0).random(data.shape) < blanks), seed=0).model
    assert skeleton(model) == skeleton(truth)
    assert set(model.parents["wet"]) == set(truth.parents["wet"])


@needs_data
def test_restarts_recover_child():
    truth = bif("child")
    assert skeleton(bridge.fit("network", bridge.sample(truth, 10_000, seed=0), seed=0).model) == skeleton(truth)


def test_the_classifier_in_a_pipeline_and_cross_validation():
    features, labels = load_iris(return_X_y=True)
    pipeline = make_pipeline(SelectKBest(k=3), bridge.NetworkClassifier(restarts=2))
    scores = cross_validate(pipeline, features, labels, cv=3, scoring=["accuracy", "neg_log_loss"], error_score="raise")
    assert scores["test_accuracy"].mean() > 0.85 and scores["test_neg_log_loss"].mean() > -0.4


def test_the_classifier_answers_as_its_network_does_with_blanks_and_new_categories():
    data = survey()
    arrows = {"retired": ["age"], "town": ["retired"]}
    classifier = bridge.NetworkClassifier(parents=arrows).fit(data.drop(columns="retired"), data["retired"])
    classifier = pickle.loads(pickle.dumps(classifier))
    new = pd.DataFrame({"age": [75, None], "children": [9, 1], "town": ["Rye", "Ely"]})
    expected = [bridge.infer(classifier.network_, known)["retired"][True] for known in ({"age": 75}, {"town": "Ely"})]
    assert classifier.predict_proba(new)[:, 1] == pytest.approx(expected)
    assert classifier.predict(new).tolist() == [True, False]
    with pytest.raises(bridge.EvidenceError, match="'age' is called 'old'"):
        classifier.predict(new.assign(age="old"))
    with pytest.raises(ValueError, match="feature names"):
        classifier.predict(new[["town", "age", "children"]])
    with pytest.raises(bridge.EvidenceError, match="so is a feature"):
        classifier.fit(data, data["retired"])
