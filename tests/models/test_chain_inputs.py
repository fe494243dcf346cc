"""The ways in which people write sequences, and their likely mistakes."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import bridge
from bridge import CRF, HMM, Categorical, Gaussian, Observed, Poisson, fit, infer
from bridge.chapter import weather

WEATHER, WEEK = weather()
MOVES = [[0.7, 0.3], [0.4, 0.6]]
DICE = HMM(["a", "b"], [0.5, 0.5], MOVES, Categorical([5, 4, 3, 2, 1], [[0.2] * 5, [0.6] + [0.1] * 4]))
NORMAL = HMM(["a", "b"], [0.5, 0.5], MOVES, Gaussian([0, 3], [1, 1]))
PLANE = HMM(["a", "b"], [0.5, 0.5], MOVES, Gaussian([[0, 0], [3, 3]], [[1, 1], [1, 1]]))
COUNTS = HMM(["a", "b"], [0.5, 0.5], MOVES, Poisson([1, 5]))
TAGGER = CRF(["x", "y"], {"f": {"x": 1.0}})

CONTAINERS = [
    tuple,
    iter,
    pd.Series,
    lambda values: np.array(values, dtype=float),
    lambda values: np.array(values, dtype=np.float32)[:, None],
    lambda values: [[value] for value in values],
    lambda values: pd.Series(values, dtype="Int64"),
    lambda values: pd.DataFrame({"y": values}),
    lambda values: np.ma.masked_invalid(np.array(values, dtype=float)),
    lambda values: [None if value is None else str(value) for value in values],
]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("model", [DICE, NORMAL, COUNTS])
def test_containers_and_spellings_of_a_gap(container, model):
    values = [5, None, 1, 2]
    assert infer(model, container(values)).to_numpy() == approx(infer(model, values).to_numpy())


@pytest.mark.parametrize("dtype", [np.int64, np.uint8, np.uint64])
def test_an_integer_array_holds_symbols_not_positions(dtype):
    values = [5, 1, 2] * 100
    assert infer(DICE, np.array(values, dtype=dtype)).log_z == infer(DICE, values).log_z


def test_arrays_of_different_kinds_keep_their_values_when_joined():
    sequences = [np.array([1, 2]), np.array([np.nan, 5]), np.array(["3"]), [4]]
    assert bridge.infer_many(DICE, sequences).log_z == approx([infer(DICE, each).log_z for each in sequences])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: HMM("ab", [1, 0], MOVES, Poisson([1, 2])), "list of names"),
        (lambda: HMM([0, 1], [1, 0], np.transpose(MOVES), Poisson([1, 2])), "state 0 sums to 1.1.*transposed"),
        (lambda: HMM([0, 1], [1], MOVES, Poisson([1, 2])), "shape of `start`"),
        (lambda: HMM([0, 1], [1, 0], MOVES, MOVES), "bridge.Categorical"),
        (lambda: HMM([0, 1], [1, 0], MOVES, Poisson([1, 2, 3])), "2 states.*3"),
        (lambda: Categorical(["a", "b", "c"], [[0.5, 0.5]] * 3), "transposed"),
        (lambda: Gaussian([0, 1], [1, 0]), "state 1"),
        (lambda: Gaussian([0, np.nan], [1, 1]), "finite"),
        (lambda: Gaussian([[0, 0]], [[[1, 2], [2, 1]]]), "positive definite"),
        (lambda: Gaussian([[0, 0]], [1]), "shape"),
        (lambda: Poisson([1, -1]), "0 or more"),
        (lambda: CRF(["x"], {"f": {"z": 1}}), "'z'.*no label"),
        (lambda: CRF(["x"], {"f": {"x": np.nan}}), "finite"),
        (lambda: CRF(["x"], {"f": 1.0}), "label: weight"),
        (lambda: CRF(["x"], status_features=[(lambda label: 1, 1.0)]), r"function\(label, x, t\)"),
        (lambda: infer(CRF(), [["f"]]), "no labels"),
        (lambda: infer(CRF(["x"], status_features=[(lambda _, x, t: x[t + 1], 1)]), [1]), "failed at 0"),
        (lambda: bridge.GraphCRF([0, 1], ["a", "b"], [("a", "c")]), "'c'"),
        (lambda: fit(CRF, [[["f"]]], [["x"]]), "not a class"),
        (lambda: fit("model.yaml", [WEEK]), "bridge.load"),
    ],
)
def test_bad_models(mistake, message):
    with pytest.raises(bridge.ModelError, match=message):
        mistake()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: infer(WEATHER, ["out", "home", "sunny"]), r"hidden state.*None.*states=\{2: 'sunny'\}"),
        (lambda: infer(WEATHER, ["out", "hom"]), "step 1.*Did you mean 'home'"),
        (lambda: infer(DICE, [1, 2, 6]), r"6 \(step 2\).*missing, write None"),
        (lambda: infer(DICE, np.array([1] * 300 + [0])), r"0 \(step 300\)"),
        (lambda: infer(WEATHER), "a list"),
        (lambda: infer(WEATHER, "out"), "a list"),
        (lambda: infer(WEATHER, {0: "out"}), "a list"),
        (lambda: infer(WEATHER, []), "empty"),
        (lambda: infer(WEATHER, [WEEK, WEEK]), "infer_many"),
        (lambda: infer(WEATHER, Observed(WEEK, {7: "sunny"})), "0 to 6"),
        (lambda: infer(WEATHER, Observed(WEEK, {1: "suny"})), "Did you mean 'sunny'"),
        (lambda: infer(WEATHER, Observed(WEEK, ["sunny"])), "7 observations but 1"),
        (lambda: infer(NORMAL, [1, "x"]), "Step 1"),
        (lambda: infer(NORMAL, [1, np.inf]), "Step 1"),
        (lambda: infer(PLANE, [[1, 2], [1, 2, 3]]), "Step 1"),
        (lambda: infer(PLANE, np.zeros((2, 5))), "Steps are rows"),
        (lambda: infer(COUNTS, [1, 2.5]), "Step 1.*whole"),
        (lambda: infer(COUNTS, [-1]), "Step 0"),
        (lambda: infer(TAGGER, ["a", "sentence"]), "step 0.*mapping"),
        (lambda: infer(TAGGER, [{"f": 1}, {"g": np.nan}]), "step 1.*'g'"),
        (lambda: infer(TAGGER, [{"f": None}]), "step 0.*'f'"),
        (lambda: infer(TAGGER, [[0.5, 0.2]]), "step 0.*mapping"),
        (lambda: infer(TAGGER, [[{"f": 1}]]), "most_probable_many"),
        (lambda: bridge.log_likelihood(WEATHER, [WEEK, ["out", "hom"]]), "sequence 1.*step 1"),
        (lambda: bridge.infer_many(WEATHER, WEEK), "sequence 0.*a list"),
        (lambda: fit(WEATHER, []), "empty"),
        (lambda: fit(WEATHER, None), "a list"),
        (lambda: fit(WEATHER, [[None]]), "nothing to learn"),
        (lambda: fit(WEATHER, [WEEK, WEEK], [["sunny"] * 7]), "labels for 1"),
        (lambda: fit(2, np.zeros((9, 2)), emissions="gaussian"), r"list\(data\)"),
        (lambda: fit(2, [[1.5, 2.5], [0.5, "x"]]), "row 1 of sequence 1"),
        (lambda: fit(2, [[1.5, np.inf]]), "row 1 is infinite"),
        (lambda: fit(1, [["a", "b"]], [["x", "y"]]), "2 states"),
        (lambda: fit(CRF(), [[["f"]]]), "labelled"),
        (lambda: fit(CRF(), [[["f"]]], [["x", "y"]]), "sequence 0.*1 steps but 2"),
        (lambda: fit(CRF(), [[["f"], ["f"]]], [["x", None]]), "Step 1 has no label"),
        (lambda: fit(CRF(), [[["f"]], [{"f": np.nan}]], [["x"], ["y"]]), "sequence 1.*step 0.*'f'"),
        (lambda: fit(TAGGER, [[["f"]]], [["z"]]), "No label is called 'z'"),
    ],
)
def test_bad_data(mistake, message):
    with pytest.raises(bridge.EvidenceError, match=message):
        mistake()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: fit(WEATHER, [WEEK], n_iter=5), "n_iter"),
        (lambda: fit(WEATHER, [WEEK], method="gibbs"), "'em', 'nuts', 'advi'"),
        (lambda: fit(WEATHER, [WEEK], fixed=["means"]), "'transitions'"),
        (lambda: fit(WEATHER, [WEEK], fixed={"start": False}), "`fixed` names"),
        (lambda: fit(WEATHER, [WEEK], priors=-1), "pseudo-counts"),
        (lambda: fit(WEATHER, [WEEK], priors={"start": [1, 2, 3]}), r"shape \(2,\)"),
        (lambda: fit(WEATHER, [WEEK], restarts=-1), "restarts"),
        (lambda: fit(NORMAL, [[1, 2]], method="nuts", priors={"means": 3}), r"\(mean, sd\)"),
        (lambda: fit(2, [[1, 2, 3]]), "poisson"),
        (lambda: fit(2, [[1, 2, 3]], emissions="normal"), "gaussian"),
        (lambda: fit(0, [WEEK]), "1 or more"),
        (lambda: fit(CRF(), [[["f"]]], [["x"]], c2=1), "l2"),
        (lambda: bridge.compare_fits(WEATHER, [WEEK], draw=5), "draws"),
        (lambda: bridge.sample(WEATHER, 3), "steps=7"),
        (lambda: bridge.sample(WEATHER, 3, WEEK, steps=2), "already has 7"),
        (lambda: bridge.forecast(WEATHER, WEEK, 0), "steps"),
    ],
)
def test_bad_options(mistake, message):
    with pytest.raises(bridge.OptionError, match=message):
        mistake()


def test_jobs_that_would_not_fit_are_refused():
    with pytest.raises(bridge.TooLarge):
        bridge.sample(WEATHER, 10**6, steps=10**7)
    with pytest.raises(bridge.TooLarge):
        infer(WEATHER, WEEK * 100, memory_limit=1000)


def test_impossible_evidence_names_the_step():
    stuck = bridge.MarkovChain(["a", "b"], [0.5, 0.5], np.eye(2))
    with pytest.raises(bridge.ImpossibleEvidence, match="step 3 = b cannot follow"):
        infer(stuck, ["a", None, "a", "b", "a"])
    with pytest.raises(bridge.ImpossibleEvidence, match=r"sequence 1.*step 1 = b"):
        fit(stuck, [["a"], ["a", "b"]])
