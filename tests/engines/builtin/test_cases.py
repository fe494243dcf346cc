"""Tables of cases."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import bridge
from bridge.chapter import asia, elimination
from tests.brute_force import BruteForce, log_weight
from tests.random_models import random_case, seeds


@given(seeds)
def test_each_row_equals_brute_force(seed):
    model, _ = random_case(seed, most=5)
    rng = np.random.default_rng(seed)
    shares = rng.choice([0, 0.5, 1], len(model.variables))
    cases = [
        {
            name: str(rng.choice(states)) if rng.random() < share else None
            for (name, states), share in zip(model.variables.items(), shares, strict=True)
        }
        for _ in range(4)
    ]
    if BruteForce(model).log_z == -math.inf:
        return
    frame = pd.DataFrame(cases)
    targets = [name for name in list(model.variables)[::-2] if frame[name].isna().any()] or None
    batches = bridge.infer_many(model, frame), bridge.infer_many(model, frame, targets=targets)
    bests = bridge.most_probable_many(model, frame)
    for case, whole, some, best in zip(cases, *batches, bests, strict=True):
        evidence = {name: state for name, state in case.items() if state}
        truth = BruteForce(model, evidence)
        if truth.log_z == -math.inf:
            assert whole is some is best is None
            continue
        assert list(some) == (targets or list(model.variables))
        for answer in (whole, some):
            assert truth.largest_error(answer) < 1e-11
            assert answer.log_z == pytest.approx(truth.log_z, abs=1e-10)
        assert log_weight(model, evidence, best.states) == pytest.approx(truth.best, abs=1e-10)


def test_an_impossible_row_is_reported_and_the_others_kept():
    cases = pd.DataFrame({"either": ["yes", "no"], "lung": ["no", None], "tub": ["no", ""]}, index=["first", "second"])
    answers = bridge.infer_many(asia()[0], cases)
    assert "tub = no, lung = no, either = yes" in answers.why_impossible(0)
    frame = answers.to_frame()
    assert frame["possible"].to_dict() == {"first": False, "second": True}
    assert frame.loc["first", "P(lung=no)"] is pd.NA
    assert frame.loc["second", "P(lung=no)"] == 1
    best = bridge.most_probable_many(asia()[0], cases).to_frame()
    assert best.loc["first", "lung"] is pd.NA
    assert best.loc["second", "lung"] == "no"


def test_cells_and_columns_may_differ_in_case_spaces_and_number_type():
    answers = bridge.infer_many(elimination()[0], pd.DataFrame({" X4": [1.0, np.nan]}))
    assert np.exp(answers.log_z) == pytest.approx([0.64, 1])
    answers = bridge.infer_many(asia()[0], {"Smoke": [" YES ", "no"]})
    assert [answer["lung"]["yes"] for answer in answers] == pytest.approx([0.1, 0.01])


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        ({"smok": ["yes"]}, "column 'smok' matches no variable. Did you mean 'smoke'"),
        ({"smoke": ["yes"], "Smoke": ["no"]}, "both name 'smoke'"),
        ([{"smoke": {"yes", "no"}}], "A cell holds one state"),
        ({"smoke": "yes"}, "Give the cases as a DataFrame"),
        ("cases.csv", "load_cases"),
        ([], "no cases"),
    ],
)
def test_bad_cases(cases, message):
    with pytest.raises(bridge.EvidenceError, match=message):
        bridge.infer_many(asia()[0], cases)


def test_an_unknown_state_marks_its_own_case():
    cases = pd.DataFrame({"smoke": ["yes", "pipe", "no"]}, index=["ann", "bob", "cy"])
    for batch in (bridge.infer_many(asia()[0], cases), bridge.most_probable_many(asia()[0], cases)):
        assert batch.possible.tolist() == [True, False, True]
        assert batch[1] is None
        assert "Row bob: No state of 'smoke' is called 'pipe'" in batch.why_impossible(-2)
        assert batch.why_impossible(0) == "This case is possible."
    assert bridge.infer_many(asia()[0], cases, targets="lung").to_numpy()[:, 0] == pytest.approx([0.1, 0, 0.01])
    with pytest.raises(bridge.EvidenceError, match="Row bob: No state of 'smoke'"):
        bridge.log_likelihood(asia()[0], cases)


@pytest.mark.parametrize("targets", [["lung"], ["tub", "LUNG"]])
def test_a_target_that_every_case_gives_is_refused(targets):
    cases = pd.DataFrame({"smoke": ["yes", "no"], "lung": ["yes", "no"]})
    with pytest.raises(bridge.EvidenceError, match=r"'lung'.*set_index"):
        bridge.infer_many(asia()[0], cases, targets=targets)
    assert bridge.infer_many(asia()[0], cases.assign(lung=["yes", None]), targets=targets)[1]["lung"]["yes"] < 0.02


@pytest.mark.parametrize("kind", [float, "Float64", object, str])
def test_raw_numbers_fall_in_their_bins(kind):
    ages = bridge.BayesianNetwork(
        {"age": ["young", "mid", "old"]}, {}, {"age": [0.2, 0.3, 0.5]}, bins={"age": [30, 60]}
    )
    cases = pd.DataFrame({"age": [-5, 30, 30.5, 60, 1e9]}).astype(kind).reindex(range(6))
    assert np.exp(bridge.infer_many(ages, cases).log_z) == pytest.approx([0.2, 0.2, 0.3, 0.3, 0.5, 1])
    assert np.exp(bridge.infer_many(ages, {"age": ["old", 45]}).log_z) == pytest.approx([0.5, 0.3])


@given(seeds)
def test_the_log_likelihood_equals_brute_force(seed):
    model, _ = random_case(seed, most=5)
    rng, log_z = np.random.default_rng(seed), BruteForce(model).log_z
    if log_z > -math.inf:
        cases = [{v: str(rng.choice(s)) for v, s in model.variables.items() if rng.random() < 0.6} for _ in range(3)]
        each = [BruteForce(model, case).log_z - log_z for case in cases]
        assert bridge.log_likelihood(model, cases) == pytest.approx(sum(each), abs=1e-9)
        assert bridge.log_likelihood(model, cases[0]) == pytest.approx(each[0], abs=1e-9)


def test_a_batch_honours_the_memory_limit():
    with pytest.raises(bridge.TooLarge, match="10,000 cases need"):
        bridge.infer_many(asia()[0], {"smoke": ["yes"] * 10_000}, memory_limit=1e6)


def test_na_is_blank_unless_it_names_a_state():
    tables = {"region": [0.3, 0.7], "sold": [0.5, 0.5], "kg": bridge.Gaussian([0], [1])}
    model = bridge.BayesianNetwork({"region": ["NA", "EU"], "sold": ["no", "yes"], "kg": float}, {}, tables)
    assert bridge.log_likelihood(model, {"region": "NA", "sold": "NA", "kg": " NA"}) == pytest.approx(math.log(0.3))
