"""HMMs on tables whose columns are of different kinds."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import bridge
from bridge import HMM, Categorical, Gaussian, Mixed, Poisson, fit, plots
from tests.real_files import DATA, needs_data

TRUTH = HMM(
    states=[0, 1],
    start=[0.5, 0.5],
    transitions=[[0.9, 0.1], [0.2, 0.8]],
    emissions=Mixed(
        {
            "sky": Categorical(["rain", "sun"], [[0.8, 0.2], [0.1, 0.9]]),
            "temp": Gaussian([5, 12], [4, 6]),
            "wind": Categorical(["calm", "fresh", "gale"], [[0.1, 0.3, 0.6], [0.7, 0.25, 0.05]]),
            "walkers": Poisson([2, 7]),
        }
    ),
)


@pytest.fixture(scope="module")
def table():
    rows = bridge.sample(TRUTH, 1, steps=3000, seed=0).observations[0]
    frame = pd.DataFrame(rows, pd.date_range("2015-01-01", periods=len(rows)), TRUTH.columns).infer_objects()
    return frame.mask(np.random.default_rng(0).random(frame.shape) < 0.15)


def test_numbers_counts_and_words_with_blank_cells(table):
    fitted = fit(2, table, emissions={"walkers": "poisson"}, seed=0)
    assert fitted.converged and fitted.model.columns == TRUTH.columns and fitted.parameters == 3 + 2 + 4 + 4 + 2
    assert fitted.model.transitions == approx(TRUTH.transitions, abs=0.03)
    for part, expected in TRUTH.emissions.parts.items():
        assert fitted.model.emissions.parts[part] == approx(expected, abs=0.04, rel=0.075)  # three standard errors
    assert bridge.log_likelihood(fitted.model, table[table.columns[::-1]]) == approx(fitted.log_likelihood)


def test_a_series_keeps_its_name(table):
    model = fit(2, table["walkers"][:100], emissions={"walkers": "poisson"}, restarts=0).model
    assert model.columns == ("walkers",)
    assert bridge.log_likelihood(model, table) == bridge.log_likelihood(model, table["walkers"].to_numpy())


def test_several_columns_of_words(table):
    model = fit(2, table[["sky", "wind"]].astype("category"), seed=0, restarts=2).model
    assert model.emissions.families["sky"].probabilities == approx(np.array([[0.1, 0.9], [0.8, 0.2]]), abs=0.05)


def test_labelled_columns_are_counted_each_on_its_own():
    rows = [["rain", 1.0], ["rain", None], [None, 2.0], ["sun", 7.5], ["rain", 8.5]]
    families = fit(2, [rows], [list("aaabb")]).model.emissions.families
    assert families[0].probabilities == approx(np.array([[1, 0], [0.5, 0.5]]))
    assert families[1].means == approx([1.5, 8]) and families[1].covariances == approx([0.25, 0.25])


def test_a_new_pair_of_words_is_not_ruled_out():
    frame = pd.DataFrame({"sky": ["rain"] * 30 + ["sun"] * 30, "road": ["wet"] * 30 + ["dry"] * 30})
    model = fit(2, frame, seed=0).model
    after_a_shower = [["sun", "dry"], ["sun", "wet"], ["sun", "dry"]]
    assert bridge.log_likelihood(model, after_a_shower) > -12
    assert len(set(bridge.most_probable(model, after_a_shower).states)) == 1


def test_a_column_can_be_fixed_or_given_pseudo_counts(table):
    fitted = fit(TRUTH, table[:200], fixed=["temp"], priors={"wind emissions": 1e9}, restarts=0)
    families = fitted.model.emissions.families
    assert families["temp"] == TRUTH.emissions.families["temp"] and families["sky"] != TRUTH.emissions.families["sky"]
    assert families["wind"].probabilities == approx(np.full((2, 3), 1 / 3))


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"note": [f"row {n}" for n in range(30)]}, {}, "'note'.*looks like an id"),
        ({"rain": None}, {}, "'rain' is blank in every row"),
        ({"flag": [0, 1, None] * 10}, {}, "whole numbers in 'flag'"),
        ({}, {"memory_limit": "1 GB"}, "`memory_limit` must be a number"),
        ({"wind": [f"{n}.5" for n in range(29)] + ["?!"]}, {}, r"'wind'.*numbers, but '\?!' in row 29"),
        ({"wind": [1.5] * 29 + ["calm"]}, {}, "'wind'.*'calm' in row 29"),
        ({"temp": [*range(15)] * 2}, {}, "whole numbers in 'temp'"),
        ({}, {"emissions": {"tmp": "poisson"}}, "Did you mean 'temp'"),
        ({}, {"emissions": "poisson"}, "'temp'.*a count is a whole number"),
        ({}, {"emissions": "full-gaussian"}, "every column to be numbers"),
    ],
)
def test_a_column_that_cannot_be_fitted_is_named(columns, options, message):
    frame = pd.DataFrame({"temp": np.linspace(0, 1, 30), "sky": ["rain", "sun"] * 15} | columns)
    with pytest.raises(bridge.BridgeError, match=message):
        fit(2, frame, **options)


@needs_data
def test_the_seattle_weather_from_a_file_to_regimes_by_date():
    days = pd.read_csv(DATA / "sequences/seattle-weather.csv", index_col="date", parse_dates=True)
    days = days[["temp_max", "weather"]]
    fitted = fit(2, days, seed=0)
    figure = plots.regimes(fitted, days)
    assert fitted.converged and pd.Timestamp(figure.axes[0].lines[0].get_xdata()[0]) == days.index[0]
    warm = pd.Series(bridge.most_probable(fitted.model, days).states, days.index).groupby(days.index.month).mean()
    assert warm[1] < 0.05 and warm[7] > 0.95
