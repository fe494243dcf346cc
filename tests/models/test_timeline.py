"""The labels of pandas survive in answers, paths and forecasts, and positions keep working."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx

import bridge
from tests.dynamic_cases import pump

DAYS = pd.date_range("2024-02-27", periods=4, name="day")
HMM = bridge.HMM(["low", "high"], [0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], bridge.Gaussian([0, 3], [1, 1]))
PLANE = bridge.HMM(HMM.states, HMM.start, HMM.transitions, bridge.Gaussian([[0, 0], [3, 3]], np.ones((2, 2))))
VALUES = [0.1, np.nan, 2.5, 3.1]
SERIES = pd.Series(VALUES, DAYS, name="level")
LOG = pd.DataFrame({"alarm": ["off", None, "on", "on"], "heat": [61, 66, np.nan, 74]}, DAYS)


@pytest.mark.parametrize("method", ["exact", "enumeration"])
@pytest.mark.parametrize("step", [2, "2024-02-29", DAYS[2], datetime.date(2024, 2, 29), np.datetime64("2024-02-29")])
def test_a_step_is_found_by_its_position_or_its_date(method, step):
    plain = bridge.infer(HMM, VALUES)[2]
    assert bridge.infer(HMM, SERIES, method)[step] == approx(plain)
    assert bridge.infer(HMM, SERIES, method, targets=[step])[step] == approx(plain)
    assert bridge.infer(HMM, bridge.Observed(SERIES, {step: "low"}), method)[2]["low"] == approx(1)
    plain = bridge.infer(pump(), LOG.reset_index(drop=True))
    for name in ("wear", "heat"):
        assert bridge.infer(pump(), LOG, method)[name, step] == approx(plain[name, 2])
        assert bridge.infer(pump(), LOG, method, targets=(name, step))[name, step] == approx(plain[name, 2])


def test_numbers_are_labels_only_where_they_cannot_be_positions():
    plain = bridge.infer(HMM, VALUES)
    assert bridge.infer(HMM, pd.Series(VALUES, range(1900, 1904)))[1902] == plain[2]
    from_one = bridge.infer(HMM, pd.Series(VALUES, range(1, 5)))
    assert from_one[2] == plain[2] and 4 not in from_one


@pytest.mark.parametrize("typed", ["2024-02", "2025-01-01", 4, None])
def test_a_label_must_fit_just_one_step(typed):
    with pytest.raises(bridge.EvidenceError, match=r"0 to 3.*2024-02-27 to 2024-03-01"):
        bridge.infer(HMM, SERIES)[typed]


@pytest.mark.parametrize(("model", "data"), [(HMM, SERIES), (HMM, SERIES.to_frame()), (pump(), LOG)])
def test_tables_of_results_carry_the_index(model, data):
    for verb in (bridge.infer, bridge.filtering):
        answer = pickle.loads(pickle.dumps(verb(model, data)))
        assert answer.by_step().index.equals(DAYS)
        assert answer.to_frame()["day"].unique().tolist() == list(DAYS)
    assert bridge.most_probable(model, data).to_frame().index.equals(DAYS)
    assert bridge.explanations(model, 2, data)[1].to_frame().index.equals(DAYS)
    for verb in (bridge.infer_many, bridge.most_probable_many):
        batch = verb(model, [data, data[:2]])
        assert batch.to_frame().index.get_level_values("day").tolist() == [*DAYS, *DAYS[:2]]
        assert len(batch.to_numpy()) == 6


def test_a_table_by_step_holds_the_answers_numbers():
    answer = bridge.infer(pump(), LOG)
    assert answer.by_step().loc[DAYS[2]].tolist() == [*answer["wear", 2].values(), 0, 1, *answer["heat", 2]]
    assert_frame_equal(bridge.infer(pump(), LOG, targets="wear").by_step(), answer.by_step()[["wear"]])
    two_steps = bridge.infer(HMM, SERIES, targets=[3, 1])
    assert bridge.infer(HMM, VALUES, targets=[3, 1]).by_step().index.tolist() == [3, 1]
    assert_frame_equal(two_steps.by_step(), bridge.infer(HMM, SERIES).by_step().iloc[[3, 1]])


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024-02-27", periods=6),
        pd.date_range("2024-03-28", periods=6, tz="Europe/Paris"),
        pd.date_range("2024-01-31", periods=6, freq="ME"),
        pd.date_range("2024-01-04", periods=6, freq="B"),
        pd.date_range("2024-01-01", periods=6, freq="15min"),
        pd.period_range("2020Q3", periods=6, freq="Q"),
        pd.period_range("2024-01-01", periods=6, freq="15min"),
        pd.period_range("2024-01", periods=6, freq="2M"),
        pd.DatetimeIndex([f"{year}-03-15" for year in range(2020, 2026)]),
        pd.DatetimeIndex([f"2024-{month}-15" for month in range(6, 12)]),
        pd.timedelta_range("0s", periods=6, freq="2s"),
        pd.Index(range(1900, 1930, 5)),
    ],
)
@pytest.mark.filterwarnings("ignore:The dates are evenly spaced")
def test_a_forecast_continues_a_regular_index(index):
    read_from_a_file = pd.Index(list(index[:4]))
    assert bridge.forecast(HMM, pd.Series(VALUES, read_from_a_file), 2).to_frame().index.tolist() == list(index[4:])
    assert bridge.forecast(pump(), LOG.set_axis(read_from_a_file), 2).to_frame().index.tolist() == list(index[4:])


@pytest.mark.parametrize("index", [DAYS[[0, 0, 1, 2]], DAYS[:3].append(DAYS[3:] + pd.Timedelta(days=9)), list("abcd")])
@pytest.mark.filterwarnings("ignore::bridge.inputs.notices.FileNotice")
def test_a_forecast_invents_no_labels_after_an_irregular_index(index):
    assert bridge.forecast(HMM, pd.Series(VALUES, index), 2).states.index.tolist() == [4, 5]


@pytest.mark.parametrize(
    ("index", "following"),
    [
        (["2021-03-15", "2022-03-15", "2023-03-15"], pd.Timestamp("2024-03-15")),
        (["2024-07-15", "2024-08-15", "2024-09-15"], pd.Timestamp("2024-10-15")),
        (["Jul 2024", "Aug 2024", "Sep 2024"], pd.Timestamp("2024-10-01")),
        (["2024-07-30", "2024-08-30", "2024-09-30"], 3),
        ([202410, 202411, 202412], 3),
    ],
)
def test_months_and_years_of_equal_length_are_not_counted_in_days(index, following):
    assert bridge.forecast(HMM, pd.Series(VALUES[:3], index)).states.index.tolist() == [following]


def test_column_names_reach_forecasts_and_draws():
    frame = pd.DataFrame({"temp": VALUES, "wind": VALUES}, DAYS)
    assert list(bridge.forecast(PLANE, frame).observations) == ["mean temp", "sd temp", "mean wind", "sd wind"]
    assert bridge.forecast(HMM, SERIES).observations.columns.name == "level"
    drawn = bridge.sample(PLANE, 1, frame, steps=5, seed=0).to_frame()
    assert list(drawn) == ["sequence", "step", "day", "state", "temp", "wind"]
    assert drawn["day"].iloc[-1] == pd.Timestamp("2024-03-02")


@pytest.mark.parametrize("dates", [DAYS, DAYS.date, DAYS.astype(str)])
@pytest.mark.parametrize(("model", "data"), [(HMM, SERIES.to_frame()), (pump(), LOG)])
def test_a_column_of_dates_labels_the_steps(model, data, dates):
    frame = data.reset_index(drop=True).assign(day=dates)
    expected = bridge.infer(model, data).by_step()
    assert_frame_equal(bridge.infer(model, frame).by_step(), expected, check_freq=False, check_index_type=False)
    assert bridge.infer_many(model, [frame])[0].by_step().index.tolist() == list(DAYS)
    with pytest.raises(bridge.EvidenceError, match=r"2 column\(s\), besides 'day'"):
        bridge.infer(PLANE, frame.iloc[:, -2:])


def test_an_impossible_step_is_named_with_its_date():
    with pytest.raises(bridge.ImpossibleEvidence, match=r"step 3 \(2024-03-01\) with wear = ok"):
        bridge.infer(pump(), LOG.assign(wear=[None, "worn", None, "ok"]))


@pytest.mark.parametrize("order", [[3, 2, 1, 0], [0, 2, 1, 3]])
@pytest.mark.parametrize(("model", "data"), [(HMM, SERIES), (pump(), LOG)])
def test_dates_that_do_not_run_forwards_are_refused(model, data, order):
    for verb, evidence in ((bridge.infer, data.iloc[order]), (bridge.fit, [data, data.iloc[order]])):
        with pytest.raises(bridge.EvidenceError, match=r"do not run forwards at step [12] \(2024.*sort_index"):
            verb(model, evidence)
