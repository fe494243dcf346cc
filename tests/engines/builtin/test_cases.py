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
    targets = list(model.variables)[::-2]
    frame = pd.DataFrame(cases)
    batches = bridge.infer_many(model, frame), bridge.infer_many(model, frame, targets=targets)
    bests = bridge.most_probable_many(model, frame)
    for case, whole, some, best in zip(cases, *batches, bests, strict=True):
        evidence = {name: state for name, state in case.items() if state}
        truth = BruteForce(model, evidence)
        if truth.log_z == -math.inf:
            assert whole is some is best is None
            continue
        assert list(some) == targets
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
        ({"smoke": ["yes", "yess"]}, "Row 1: no state of 'smoke' is called 'yess'. Did you mean 'yes'"),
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
