"""A table of sequences gives the same model, notice and refusal as a DataFrame, a CSV file and a workbook."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import bridge
from bridge.formats.sequence_files import Layout, read_sequences
from bridge.inputs.notices import FileNotice
from tests.dynamic_cases import pump
from tests.inputs.test_panels import LEVELS, TIMES, WEATHER, dated, interleaved, panel
from tests.sample_files import written


def saved(frame, folder, suffix):
    path = folder / f"table.{suffix}"
    frame.to_csv(path, index=False) if suffix == "csv" else frame.to_excel(path, index=False)
    return path


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("arrange", [lambda frame: frame, lambda frame: dated(interleaved(frame))])
def test_a_panel_gives_the_same_model_from_a_file(tmp_path, suffix, arrange):
    frame = arrange(panel(20).assign(sky=["sun", "sun", "fog", None] * 20))
    expected = bridge.fit(2, frame, by="id", seed=0, restarts=0)
    path = saved(frame, tmp_path, suffix)
    for data in (bridge.load_sequences(path, by="id"), read_sequences(path, None, Layout(by="id"), True)):
        fitted = bridge.fit(2, data, seed=0, restarts=0)
        assert (fitted.model.columns, fitted.notes) == (("x", "sky"), expected.notes)
        assert fitted.log_likelihood == approx(expected.log_likelihood)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("frame", "model"),
    [
        (panel(5), LEVELS),
        (panel(5, "barn").drop(columns="t"), LEVELS),
        (panel(5, "machine", "heat"), pump()),
        (dated(interleaved(panel(2))).drop(columns="id"), LEVELS),
        (dated(panel(1)).drop(columns="id")[::-1], LEVELS),
        (pd.DataFrame({"date": "2024-01-01", "time": ["11:00", "10:00"], "x": 0.5}), LEVELS),
        (pd.DataFrame({"date": ["01/02/2024", "01/03/2024"], "x": 0.5}), LEVELS),
    ],
)
def test_a_file_is_refused_in_the_same_words(tmp_path, suffix, frame, model):
    with pytest.raises(bridge.EvidenceError) as of_frame:
        bridge.log_likelihood(model, frame)
    with pytest.raises(bridge.EvidenceError) as of_file:
        bridge.load_sequences(saved(frame, tmp_path, suffix), model)
    without_remedy = str(of_frame.value).partition(" If it is observed")[0].partition(" Convert them")[0]
    assert without_remedy in str(of_file.value)


@pytest.mark.parametrize("times", TIMES[:2] + TIMES[3:], ids=str)
def test_a_file_with_the_newest_first_is_refused(tmp_path, times):
    text = "month,x\n" + "".join(f"{time},0.5\n" for time in reversed(times))
    with pytest.raises(bridge.EvidenceError, match=r"line 3: The (dates|times) do not run forwards"):
        bridge.load_sequences(written(tmp_path, "a.csv", text), LEVELS)


def test_a_gap_gets_the_same_notice(tmp_path):
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=400).delete(range(220, 370)), "x": 0.5})
    with pytest.warns(FileNotice) as notices:
        bridge.infer(LEVELS, frame.set_index("day")["x"])
        bridge.load_sequences(saved(frame, tmp_path, "csv"), LEVELS)
    assert len(notices) == 2 and str(notices[0].message) == str(notices[1].message)


def test_an_index_of_two_columns_and_columns_to_drop(tmp_path):
    path = saved(panel(3, "barn").assign(remark="fine"), tmp_path, "csv")
    assert np.shape(bridge.load_sequences(path, index=["barn", "t"], drop="remark")) == (3, 4)
    path = written(tmp_path, "a.csv", "on,at,x\n31.01.2024,23:00,1.5\n01.02.2024,0:00,2.5\n")
    for options in ({}, {"index": ["on", "at"], "date_format": "%d.%m.%Y"}):
        assert bridge.load_sequences(path, **options)[0].index[0] == pd.Timestamp("2024-01-31 23:00")


@pytest.mark.parametrize("offsets", [["+08:00"] * 3, ["+01:00", "+02:00", "+02:00"]])
def test_midnight_stamps_are_found_under_their_own_day(tmp_path, offsets):
    rows = [f"2024-01-0{day}T00:00:00{offset},{60 + 5 * day}\n" for day, offset in enumerate(offsets, 1)]
    (log,) = bridge.load_sequences(written(tmp_path, "a.csv", "when,heat\n" + "".join(rows)), pump())
    answer = bridge.infer(pump(), log)
    assert answer["wear", "2024-01-02"] == answer["wear", pd.Timestamp("2024-01-02").date()] == answer["wear", 1]


def test_a_workbooks_dates_need_no_format_and_ignore_one(tmp_path):
    path = saved(dated(panel(1)).drop(columns="id"), tmp_path, "xlsx")
    assert bridge.load_sequences(path, date_format="%d/%m/%Y")[0].index[0] == pd.Timestamp("2024-01-30")


def test_an_unseen_symbol_in_a_file_can_be_left_for_the_batch_to_mark(tmp_path):
    path = written(tmp_path, "a.csv", "who,seen\na,out\nb,hom\n")
    batch = bridge.infer_many(WEATHER, read_sequences(path, WEATHER, Layout(by="who"), keep_unknown=True))
    assert (batch.keys, batch.possible.tolist()) == (["a", "b"], [True, False])


@pytest.mark.parametrize("header", [["", ""], ["word\ttag\n", "word\tpos\ttag\n"]])
@pytest.mark.parametrize("labelled", [False, True])
def test_a_tagged_file_with_one_column_more_than_in_training_is_refused(tmp_path, header, labelled):
    path = written(tmp_path, "a.tsv", header[0] + "the\tD\ndog\tN\n\nthe\tD\ncat\tN\n")
    training = bridge.load_sequences(path, bridge.CRF(), labels=1)
    crf = bridge.fit(bridge.CRF(), [each.observations for each in training], [each.states for each in training]).model
    assert bridge.load_sequences(path, crf) == [each.observations for each in training]
    wider = written(tmp_path, "b.tsv", header[1] + "the\tdt\tD\ncat\tnn\tN\n")
    with pytest.raises(bridge.EvidenceError, match=r"hardly any feature of the column (1|'pos')"):
        bridge.load_sequences(wider, crf, labels=2 if labelled else None)
