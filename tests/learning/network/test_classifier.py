"""The classifier, which aims at its class."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.utils.estimator_checks import check_estimator

import bridge


@pytest.fixture
def r():
    return np.random.default_rng(0)


def test_it_passes_scikit_learns_checks():
    results = check_estimator(bridge.NetworkClassifier(), on_skip=None)
    assert sum(each["status"] == "passed" for each in results) > 40


@pytest.mark.parametrize(("share", "mean"), [(0.05, 95), (0.01, 20)])
def test_rare_faults_that_stand_apart_are_found(r, share, mean):
    faulty = r.random(3000) < share
    readings = pd.DataFrame({"heat": r.normal(np.where(faulty, mean, 60), 5), "noise": r.normal(size=3000)})
    classifier = bridge.NetworkClassifier().fit(readings[:2000], faulty[:2000])
    assert np.count_nonzero(classifier.predict(readings[2000:]) != faulty[2000:]) <= 1
    assert len(classifier.network_.bins["heat"]) <= 3


@pytest.mark.parametrize("values", [np.linspace(10, 90, 50), np.array(["low", "high"], dtype=object)])
def test_a_blank_that_tells_is_used_and_one_that_does_not_is_summed_out(r, values):
    blank = r.random(2000) < 0.2
    frame = pd.DataFrame({"income": r.choice(values, 2000), "age": r.normal(size=2000)})
    frame = frame.mask(np.transpose([blank, r.random(2000) < 0.1]))
    classifier = bridge.NetworkClassifier().fit(frame, r.random(2000) < np.where(blank, 0.7, 0.1))
    assert classifier.flags_ == {"income": "income is blank"}
    found = classifier.predict_proba(pd.DataFrame({"income": [None, values[0]], "age": [0.0, None]}))[:, 1]
    assert found == pytest.approx([0.7, 0.1], abs=0.06)
    asked = [{"income is blank": True, "age": 0.0}, {"income is blank": False, "income": values[0]}]
    assert found == pytest.approx([bridge.infer(classifier.network_, each)["class"][True] for each in asked])


def test_copies_of_a_feature_count_once_and_the_network_still_fits_the_data(r):
    x = r.normal(size=4000)
    frame = pd.DataFrame({name: x + r.normal(0, 0.1, 4000) for name in "abcd"})
    y = r.random(4000) < expit(x - 1)
    classifier = bridge.NetworkClassifier().fit(frame, y)
    assert np.abs(classifier.predict_proba(frame)[:, 1] - expit(x - 1)).mean() < 0.03
    assert bridge.infer(classifier.network_)["class"][True] == pytest.approx(y.mean(), abs=0.01)
    shares = pd.Series(y).groupby(np.searchsorted(classifier.network_.bins["c"], frame.c)).mean()
    implied = bridge.infer_many(classifier.network_, {"c": classifier.network_.variables["c"]}, targets=["class"])
    assert implied.to_numpy()[:, 1] == pytest.approx(shares.to_numpy(), abs=0.04)


def test_features_that_tell_only_together_are_paired(r):
    frame = pd.DataFrame(r.integers(0, 3, (900, 4)), columns=list("abcd"))
    y = (frame.a + frame.c) % 3
    classifier = bridge.NetworkClassifier().fit(frame, y)
    assert classifier.score(frame, y) == 1
    arrows = classifier.fitted_.arrows(draws=3).set_index(["parent", "child"])
    assert arrows.strength["a", "c"] == 1
    assert classifier.fitted_.interval("class", {"a": 1, "c": 1}, draws=3, seed=0).low[2] > 0.9


@pytest.mark.parametrize("classes", [["", "a", "b"], ["a", " ", "b"]])
def test_a_class_without_a_name_is_refused(classes):
    with pytest.raises(bridge.EvidenceError, match="a name of its own"):
        bridge.NetworkClassifier().fit([[0], [1], [2]] * 10, classes * 10)


@pytest.mark.parametrize(("trained", "given"), [(bool, int), (bool, float), (int, bool), (int, str), (float, object)])
def test_truth_values_and_their_numbers_are_one(trained, given):
    flags = pd.DataFrame({"on": [0, 1] * 20})
    classifier = bridge.NetworkClassifier().fit(flags.astype(trained), ["no", "yes"] * 20)
    assert classifier.predict(flags[:2].astype(given)).tolist() == ["no", "yes"]


def test_numbers_for_a_feature_of_words_are_refused():
    classifier = bridge.NetworkClassifier().fit(pd.DataFrame({"on": ["no", "yes"] * 20}), [0, 1] * 20)
    with pytest.raises(bridge.EvidenceError, match="'on'"):
        classifier.predict(pd.DataFrame({"on": [0, 1]}))


def test_lists_and_arrays_give_the_same_answers(r):
    table = np.column_stack([r.integers(1, 5, 100), r.normal(size=100)])
    y, new = table[:, 0] > 2, [[7, 0.5], [2.4, None], [0, -1]]
    found = [
        bridge.NetworkClassifier().fit(training, y).predict_proba(asked)
        for training in (table, table.tolist())
        for asked in (new, np.array(new, dtype=float))
    ]
    assert np.ptp(found, axis=0).max() < 1e-12 and found[0][:, 1].round().tolist() == [1, 0, 0]


@pytest.mark.parametrize("blank", [np.nan, None])
def test_a_feature_that_training_never_shows_is_passed_over(blank):
    frame = pd.DataFrame({"x": [0, 1] * 20, "late": blank})
    classifier = bridge.NetworkClassifier().fit(frame, frame.x.to_numpy())
    assert classifier.predict_proba(frame.assign(late=3.5)) == pytest.approx(classifier.predict_proba(frame))
    assert classifier.score(frame, frame.x) == 1
