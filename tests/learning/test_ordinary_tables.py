"""Tables with the types, labels and indexes that pandas commonly gives them."""

import datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import bridge
from tests.real_files import DATA, needs_data

LEVELS = bridge.HMM(["low", "high"], [0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], bridge.Gaussian([0, 5], [1, 1]))


@needs_data
@pytest.mark.parametrize("size", [3, 4])
def test_states_that_differ_in_one_column_are_found_from_every_seed(size):
    days = pd.read_csv(DATA / "sequences" / "seattle-weather.csv")[["temp_max", "wind"]]
    assert np.ptp([bridge.fit(size, days, seed=seed).log_likelihood for seed in (0, 1, 2)]) < 0.5


@pytest.mark.parametrize("kind", ["float32", "Float32", "float16"])
def test_a_narrow_float_on_an_edge_is_in_the_lower_bin_by_every_route(kind):
    net = bridge.BayesianNetwork({"cm": ["short", "long"]}, tables={"cm": [0.25, 0.75]}, bins={"cm": [1.2]})
    frame = pd.DataFrame({"cm": [1.2]}).astype(kind)
    assert float(frame["cm"].to_numpy()[0]) > 1.2
    assert np.exp([bridge.infer(net, frame.iloc[0]).log_z, bridge.log_likelihood(net, frame)]) == pytest.approx(0.25)


def test_columns_with_other_names_are_not_read_by_position(tmp_path):
    emissions = bridge.Gaussian([[0, 10], [5, 20]], np.ones((2, 2)))
    model = bridge.HMM(LEVELS.states, LEVELS.start, LEVELS.transitions, emissions, columns=["low", "high"])
    frame = pd.DataFrame({"tmax": [10.5, 19], "tmin": [0.5, 5]})
    frame.to_csv(tmp_path / "days.csv", index=False)
    for read in (lambda: bridge.infer(model, frame), lambda: bridge.load_sequences(tmp_path / "days.csv", model)):
        with pytest.raises(bridge.BridgeError, match="The model reads the columns 'low', 'high'"):
            read()
    (chosen,) = bridge.load_sequences(tmp_path / "days.csv", model, columns=["tmin", "tmax"])
    assert bridge.most_probable(model, chosen).states == ["low", "high"]


def test_a_column_that_may_part_the_sequences_is_not_dropped_in_silence(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("machine,x\nA,1.5\nB,5.5\nA,1.0\nB,5.0\n")
    with pytest.raises(bridge.EvidenceError, match=r"'machine' looks like an id.*by="):
        bridge.load_sequences(path, LEVELS)
    assert len(bridge.load_sequences(path, LEVELS, by="machine")) == 2


def test_the_classifier_takes_an_unseen_number_to_the_nearest_state():
    flats = pd.DataFrame({"rooms": [1, 2, 3, 4, 5] * 40})
    classifier = bridge.NetworkClassifier().fit(flats, flats["rooms"].to_numpy() > 3)
    assert list(classifier.predict(pd.DataFrame({"rooms": [6, 4.5, 0, 3.2, np.nan]}))) == [1, 1, 0, 0, 0]


def test_the_classifier_takes_a_sparse_matrix():
    colours = np.array([["red"], ["green"], ["blue"]] * 20)
    pipeline = make_pipeline(OneHotEncoder(), bridge.NetworkClassifier()).fit(colours, colours[:, 0] == "red")
    assert list(pipeline.predict(colours[:3])) == [True, False, False]


def test_texts_that_were_taken_for_blanks_are_counted():
    sales = pd.DataFrame({"region": ["NA", "Europe", "Asia"] * 50, "won": ["a", "b", "b"] * 50})
    assert "50 cell(s) with 'NA' are read as blanks" in bridge.fit("network", sales, seed=0).notes[0]
    kept = bridge.fit("network", sales.astype({"region": "category"}), seed=0).model
    assert bridge.infer(kept, {"region": "NA"})["won"]["a"] > 0.95


def test_a_fitted_flag_is_read_from_the_tables_own_file(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=60), "on": rng.random(60) < 0.5})
    model = bridge.fit(2, frame, restarts=0).model
    frame.to_csv(tmp_path / "flags.csv", index=False)
    (loaded,) = bridge.load_sequences(tmp_path / "flags.csv", model)
    assert bridge.log_likelihood(model, loaded) == pytest.approx(bridge.log_likelihood(model, frame))


def test_declared_categories_are_symbols():
    seen = pd.Series(pd.Categorical(list("abbaab") * 5, ["b", "a", "c"]))
    assert np.isfinite(bridge.log_likelihood(bridge.fit(2, seen, priors=1, restarts=0).model, ["c"]))


@pytest.mark.parametrize(
    ("index", "following"),
    [
        (pd.to_datetime(["2024-01-15", "2024-02-15", "2024-03-15"]), "2024-04-15"),
        ([datetime.date(2024, 1, day) for day in (1, 2, 3)], "2024-01-04"),
        (["2024-01-01", "2024-01-08", "2024-01-15"], "2024-01-22"),
    ],
)
def test_a_forecast_continues_dates_however_they_are_held(index, following):
    series = pd.Series([0.5, 1, 4], index)
    assert list(bridge.forecast(LEVELS, series).states.index) == [pd.Timestamp(following)]
    with pytest.raises(bridge.EvidenceError, match="do not run forwards"):
        bridge.infer(LEVELS, series[::-1])
