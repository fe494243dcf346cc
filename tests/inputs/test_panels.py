"""A long table means what the list of its sequences means, whichever way it comes in."""

import math

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx

import bridge
from bridge.chapter import weather
from bridge.inputs.notices import FileNotice
from tests.dynamic_cases import pump

LEVELS = bridge.HMM(["low", "high"], [0.7, 0.3], [[0.6, 0.4], [0.1, 0.9]], bridge.Gaussian([0, 5], [1, 1]))
WEATHER = weather()[0]


def panel(units=100, title="id", column="x"):
    """Each unit is low for two steps and then high for two."""
    noise = np.random.default_rng(0).normal(size=4 * units)
    ids = np.repeat([f"u{n}" for n in range(units)], 4)
    return pd.DataFrame({title: ids, "t": np.tile(range(4), units), column: np.tile([0, 0, 5, 5], units) + noise})


def interleaved(frame):
    return frame.sort_values("t", kind="stable")


def dated(frame):
    return frame.assign(t=pd.Timestamp("2024-01-30") + pd.to_timedelta(frame["t"], "D")).rename(columns={"t": "when"})


#: From a table with the columns id, t and one more, to the data and options of a verb.
FORMS = {
    "column": lambda frame: (frame, {"by": "id"}),
    "two levels": lambda frame: (frame.set_index(["id", "t"]), {}),
    "series": lambda frame: (frame.set_index(["id", "t"]).iloc[:, 0].rename_axis(["who", "visit"]), {}),
    "second level": lambda frame: (interleaved(frame).set_index(["t", "id"]), {"by": "id"}),
    "interleaved dates": lambda frame: (dated(interleaved(frame)), {"by": "ID"}),
    "two columns": lambda frame: (frame.assign(site="north"), {"by": ["site", "id"]}),
    "groups": lambda frame: ([part for _, part in frame.groupby("id", sort=False)], {}),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_hmm_reads_a_panel_as_the_list_of_its_sequences(form):
    frame = panel()
    arrays, (data, by) = list(frame["x"].to_numpy().reshape(-1, 4)), FORMS[form](frame)
    fitted = bridge.fit(2, data, seed=0, restarts=0, **by).model
    assert fitted.columns == ("x",) and fitted.transitions[1, 1] > 0.98
    assert fitted.transitions == approx(bridge.fit(2, arrays, seed=0, restarts=0).model.transitions)
    each = [bridge.log_likelihood(LEVELS, steps) for steps in arrays]
    assert bridge.log_likelihood(LEVELS, data, **by) == approx(sum(each))
    assert bridge.infer_many(LEVELS, data, **by).log_z == approx(each)
    assert (
        list(bridge.most_probable_many(LEVELS, data, **by)[7].states) == bridge.most_probable(LEVELS, arrays[7]).states
    )


@pytest.mark.parametrize("form", FORMS)
def test_a_dynamic_network_reads_a_panel_as_the_list_of_its_logs(form):
    frame = panel(12, column="heat").eval("heat = 60 + 3 * heat")
    logs, (data, by) = [{"heat": list(heat)} for heat in frame["heat"].to_numpy().reshape(-1, 4)], FORMS[form](frame)
    options = {"restarts": 0, "max_iterations": 3}
    assert bridge.fit(pump(), data, **options, **by).model == bridge.fit(pump(), logs, **options).model
    each = [bridge.log_likelihood(pump(), log) for log in logs]
    assert bridge.log_likelihood(pump(), data, **by) == approx(sum(each))
    assert bridge.infer_many(pump(), data, **by).log_z == approx(each)


def test_a_markov_chain_counts_no_move_from_one_unit_to_the_next():
    frame = pd.DataFrame({"who": list("ABABAB"), "seen": list("xxxyyy")})
    chain = bridge.MarkovChain(["x", "y"], [0.5, 0.5], np.full((2, 2), 0.5))
    assert bridge.fit(chain, frame, by="who").model.transitions == approx(np.array([[1 / 3, 2 / 3], [0, 1]]))


def test_fits_side_by_side_and_known_states_follow_the_rows():
    frame = interleaved(panel(20)).assign(phase=lambda rows: np.where(rows["t"] < 2, "early", "late"))
    by_title = bridge.fit(2, frame, "phase", by="id", priors=0).model
    assert by_title.transitions == approx(np.array([[0.5, 0.5], [0, 1]]))
    fits = bridge.compare_fits(2, frame.drop(columns="phase"), frame["phase"], by="id", methods="em", priors=0)
    assert fits.fits["em"].model.transitions == approx(by_title.transitions)


def test_the_results_of_a_panel_name_its_units_and_steps():
    table = bridge.infer_many(LEVELS, dated(interleaved(panel(3))), by="id").to_frame()
    assert table.index.names == ["sequence", "step", "when"]
    assert table.index[5] == ("u1", 1, pd.Timestamp("2024-01-31"))


@pytest.mark.parametrize(
    "frame",
    [
        panel(),
        panel().drop(columns="t"),
        panel(title="barn").drop(columns="t"),
        panel(title="barn"),
        panel().set_index("id")[["x"]],
        dated(interleaved(panel(2, title="barn"))),
        dated(interleaved(panel(2))).set_index("when")["x"],
        dated(interleaved(panel(2))).set_index(["when", "id"]),
    ],
)
def test_a_panel_that_does_not_say_so_is_refused(frame):
    for verb, model in ((bridge.fit, 2), (bridge.log_likelihood, LEVELS)):
        with pytest.raises(bridge.EvidenceError, match="by="):
            verb(model, frame)


@pytest.mark.parametrize("verb", [bridge.infer, bridge.most_probable, bridge.filtering, bridge.forecast])
@pytest.mark.parametrize("model", [LEVELS, pump()])
def test_a_verb_for_one_sequence_refuses_a_panel(verb, model):
    frame = panel(2, "machine", "heat").set_index(["machine", "t"])
    with pytest.raises(bridge.EvidenceError, match="infer_many"):
        verb(model, frame)
    assert verb(model, frame[:4]).to_frame().shape == verb(model, frame.loc["u0"]).to_frame().shape


TIMES = [
    ["2024-03", "2024-04", "2024-05"],
    ["30/01/2024", "31/01/2024", "01/02/2024"],
    ["30/01/24", "31/01/24", "01/02/24"],
    ["Mar 2024", "Apr 2024", "May 2024"],
    ["9:00", "10:00", "11:00"],
    ["2023Q4", "2024Q1", "2024Q2"],
    [1999, 2000, 2001],
    ["1999", "2000", "2001"],
    [20240130, 20240131, 20240201],
]


@pytest.mark.parametrize("times", TIMES, ids=str)
def test_newest_first_is_refused_however_the_time_is_written(times):
    series = pd.Series([0.1, 4.0, 5.2], times)
    assert bridge.log_likelihood(LEVELS, series) == bridge.log_likelihood(LEVELS, series.tolist())
    with pytest.raises(bridge.EvidenceError, match="do not run forwards at step 1"):
        bridge.infer(LEVELS, series[::-1])


@pytest.mark.parametrize("names", [["January", "February", "March"], ["Dec", "Jan", "Feb"], ["Fri", "Mon", "Tue"]])
def test_names_of_months_or_days_that_run_backwards_are_refused(names):
    series = pd.Series([0.1, 4.0, 5.2], names)
    table = series.rename("level").rename_axis("day" if "Mon" in names else "month").reset_index()
    for log in (series, table):
        assert bridge.log_likelihood(LEVELS, log) == bridge.log_likelihood(LEVELS, series.tolist())
        with pytest.raises(bridge.EvidenceError, match="do not run forwards at step 1"):
            bridge.infer(LEVELS, log[::-1] if log is series else log[::-1].reset_index(drop=True))


@pytest.mark.parametrize(
    "clocks",
    [
        {"date": ["2024-01-01", "2024-01-01", "2024-01-02"], "time": ["0:00", "12:00", "0:00"]},
        {"Month": [11, 12, 1], "Year": [2023, 2023, 2024]},
        {"hour": [22, 23, 0], "when": pd.to_datetime(["2024-01-01", "2024-01-01", "2024-01-02"])},
    ],
)
def test_several_columns_tell_the_time_together(clocks):
    frame = pd.DataFrame({**clocks, "x": [0.1, 4.0, 5.2]})
    assert bridge.log_likelihood(LEVELS, frame) == bridge.log_likelihood(LEVELS, frame["x"].tolist())
    with pytest.raises(bridge.EvidenceError, match="do not run forwards at step 1"):
        bridge.infer(LEVELS, frame.iloc[[1, 0, 2]])


def test_the_row_numbers_that_sorting_leaves_behind_are_no_time():
    frame = dated(panel(1)).drop(columns="id")[::-1].reset_index(drop=True).sort_values("when")
    assert bridge.log_likelihood(LEVELS, frame) == bridge.log_likelihood(LEVELS, frame["x"])


def test_a_count_of_steps_under_an_unusual_title_is_not_fitted_as_a_sensor():
    frame = panel(10).rename(columns={"t": "Visit"})
    with pytest.raises(bridge.EvidenceError, match=r"counts the steps.*set_index\('Visit'\)"):
        bridge.fit(2, frame, by="id")
    assert bridge.fit(2, frame.set_index("Visit"), by="id", restarts=0).model.columns == ("x",)
    with pytest.raises(bridge.EvidenceError, match="do not run forwards"):
        bridge.fit(2, frame.set_index("Visit")[::-1], by="id")


def test_a_measurement_with_the_title_of_a_time_can_be_fitted():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["t", "time"])
    with pytest.raises(bridge.EvidenceError, match=r"'time' is taken for the time.*emissions="):
        bridge.fit(2, frame)
    assert bridge.fit(2, frame, emissions={"time": "gaussian"}, restarts=0).model.columns == ("t", "time")


def test_a_slip_in_a_panel_is_placed_within_its_sequence():
    frame = interleaved(panel(5)).astype({"x": object})
    frame.loc[6, "x"] = "n.d."
    with pytest.raises(bridge.EvidenceError, match=r"'n\.d\.' in row 2 of sequence 'u1'"):
        bridge.fit(2, frame, by="id")


def test_a_gap_is_one_step_and_is_named():
    days = pd.date_range("2024-01-01", periods=300).delete(range(250, 290))
    series = pd.Series(np.linspace(0, 5, 260), days)
    with pytest.warns(FileNotice, match=r"1 gap.*step 250 \(2024-10-17\).*about 41 steps"):
        assert bridge.log_likelihood(LEVELS, series) == bridge.log_likelihood(LEVELS, series.tolist())


@pytest.mark.parametrize("verb", [bridge.infer_many, bridge.most_probable_many])
def test_a_bad_sequence_marks_only_itself(verb):
    days = pd.DataFrame({"who": list("aabbc"), "seen": ["out", "home", "out", "hom", "home"]})
    for batch in (verb(WEATHER, [["out", "home"], ["out", "hom"], ["home"]]), verb(WEATHER, days, by="who")):
        assert batch.possible.tolist() == [True, False, True] and batch[1] is None
        assert "No symbol is called 'hom' (step 1)" in batch.why_impossible(1)
        assert batch.log_z[[0, 2]] == approx(verb(WEATHER, [["out", "home"], ["home"]]).log_z)
        assert len(batch.to_frame()) == 3
    logs = verb(pump(), [{"alarm": ["on", "loud"]}, {"heat": [61, "hot"]}, {"alarm": ["on"]}])
    assert logs.possible.tolist() == [False, False, True] and "'loud'" in logs.why_impossible(0)


def test_a_batch_keeps_the_targets_that_infer_keeps():
    frame = panel(3, column="heat").eval("heat = 60 + 3 * heat").set_index(["id", "t"])
    for model, targets in ((LEVELS, [3, 1]), (pump(), "wear"), (pump(), [("heat", 2), ("wear", 1)])):
        batch, alone = (
            bridge.infer_many(model, frame, targets=targets),
            bridge.infer(model, frame.loc["u1"], targets=targets),
        )
        assert_frame_equal(batch.to_frame().loc["u1"], alone.by_step(), check_index_type=False)
    assert bridge.infer_many(WEATHER, [["out"], ["out", "home"]], targets=1).possible.tolist() == [False, True]
    with pytest.raises(bridge.EvidenceError, match="'waer'"):
        bridge.infer_many(pump(), frame, targets="waer")


def test_the_likelihood_of_known_states_and_of_a_crfs_labels():
    joint = 0.7 * 0.4 * math.exp(-0.5) / (2 * math.pi)
    assert bridge.log_likelihood(LEVELS, [0.0, 4.0], ["low", "high"]) == approx(math.log(joint))
    crf = bridge.CRF(["N", "V"], {"run": {"V": 1.0}})
    assert bridge.log_likelihood(crf, [[["run"]], [["run"]]], [["V"], ["N"]]) == approx(1 - 2 * math.log(1 + math.e))
    with pytest.raises(bridge.EvidenceError, match="labels="):
        bridge.log_likelihood(crf, [[["run"]]])


def test_a_column_that_only_looks_like_an_id_can_be_kept():
    frame = panel(10, "barn").drop(columns="t")
    model = bridge.fit(2, frame, emissions={"barn": "categorical"}, restarts=0, max_iterations=2).model
    assert model.columns == ("barn", "x") and np.isfinite(bridge.log_likelihood(model, frame))
