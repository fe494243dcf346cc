import numpy as np
import pandas as pd
import pytest

import bridge
from bridge.chapter import weather
from bridge.inputs.notices import FileNotice
from tests.real_files import DATA, needs_data
from tests.sample_files import VERSION_1, VERSION_2, written

COUNTS = bridge.HMM([0], [1], [[1]], bridge.Poisson([3]))
NUMBERS = bridge.HMM([0], [1], [[1]], bridge.Gaussian([0], [1]))
PUMP, MIXED = bridge.load(VERSION_2 / "dynamic_network.yaml"), bridge.load(VERSION_2 / "hmm_mixed.yaml")


def load(folder, text, *model, name="data.csv", **options):
    return bridge.load_sequences(written(folder, name, text), *model, **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("x\n1234.5\nNA\n-0.25\n", {}),
        ('1234.5\n""\n-2.5e-1', {}),
        ("x\n1234,5\nNA\n-0,25\n", {}),
        ("Readings\n\nx\n1234,5\nNA\n−0,25\n", {}),
        ("Readings,\n,\nyear,x\n2001,1234.5\n2002,\n2003,-0.25\n", {"columns": "X"}),
        ("day;x\nMon;1.234,5\nTue;\nWed;-0,25\n", {"columns": [1]}),
        ('day,x\nMon,"1,234.5"\nTue,\nWed,-0.25\n', {"columns": "x"}),
        ("1234,5\n\n-0,25\n", {"blank_lines": "missing", "decimal": ","}),
        (",x\n0,1234.5\n1,\n2,-0.25\n", {}),
        ("# made by a logger\nstep\tx\n0\t1234.5\n1\t\n2\t-0.25\n", {}),
        ("1234.5\n\n-0.25\n", {"blank_lines": "missing"}),
        ("x\n1\xa0234,5\nNA\n-0,25\n", {"decimal": ","}),
        ("day;x\nMon;1 234,5\nTue;\nWed;-0,25\n", {"decimal": ","}),
    ],
)
def test_a_column_of_numbers_as_people_save_it(tmp_path, text, options):
    np.testing.assert_array_equal(load(tmp_path, text, **options), [[1234.5, np.nan, -0.25]])


def test_a_column_that_cannot_hold_the_observations_is_ruled_out(tmp_path):
    text = "day,x,seen,y\n1,1.5,OUT,2\n2,,,3\n"
    assert load(tmp_path, text, weather()[0]) == [["out", None]]
    np.testing.assert_array_equal(
        load(tmp_path, text, bridge.load(VERSION_1 / "hmm_gaussian.yaml")), [[[1.5, 2], [np.nan, 3]]]
    )


def test_first_steps_with_blanks_are_not_taken_for_a_title(tmp_path):
    assert load(tmp_path, "Mon,\nTue,out\n", weather()[0]) == [[None, "out"]]
    assert load(tmp_path, "Re:\tX\nHi\tY\nHo\tY\n", name="a.tsv", columns=0, header=False) == [["Re:", "Hi", "Ho"]]


def test_a_position_given_as_text_is_not_looked_for_among_the_cells(tmp_path):
    assert load(tmp_path, "5,3\n2,1\n4,6\n", columns="1") == [[3, 1, 6]]


def test_several_sequences(tmp_path):
    assert load(tmp_path, "out\nhome\n\n\nout\n", weather()[0]) == [["out", "home"], ["out"]]
    assert load(tmp_path, "who,n\nb,1\na,7\nb,\n", by="who") == [[1, None], [7]]
    assert load(tmp_path, "n\n1\n\n7\n", blank_lines="split") == [[1], [7]]


def test_what_is_guessed_is_reported(tmp_path):
    with pytest.warns(FileNotice, match="line 3, are read as missing steps"):
        assert load(tmp_path, "n\n1\n\n7\n") == [[1, None, 7]]
    with pytest.warns(FileNotice, match="line 3, are skipped"):
        assert load(tmp_path, "day,n\nMon,1\n\nTue,7\n", columns="n") == [[1, 7]]
    with pytest.warns(FileNotice, match="Line 1 is taken as the names"):
        assert load(tmp_path, "a\nb\n", name="data.txt") == [["b"]]
    assert load(tmp_path, "a\nb\n", header=False) == [["a", "b"]]


def test_a_tagged_corpus_in_which_a_quote_is_a_word(tmp_path):
    text = '"\tPUNCT\nHi\tINTJ\n"\tPUNCT\n\n1,5\tNUM\n'
    assert load(tmp_path, text, bridge.CRF(), name="a.tsv", labels=1) == [
        bridge.Observed([['"'], ["Hi"], ['"']], ["PUNCT", "INTJ", "PUNCT"]),
        bridge.Observed([["1,5"]], ["NUM"]),
    ]
    crf = bridge.CRF(["DET"], {"word:the": {"DET": 1.0}})
    assert load(tmp_path, "Word,tag\nthe,DET\n", crf) == [[["word:the"]]]
    with pytest.raises(bridge.EvidenceError, match="knows none of these features"):
        load(tmp_path, "the\n", crf, header=False)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("day;x\nMon;1.234\nTue;2\n", {"columns": "x"}, "'1.234' in line 2 has a mark .*decimal="),
        ("12,5\n3,25\n", {}, "line 1: '12,5' may be two numbers"),
        ("x\n1,234\n2\n", {}, "'1,234' in line 2 has a mark"),
        ("day;x\nMon;1,5\nTue;2.5\n", {"columns": "x"}, "'2.5' in line 3 is not a number with the decimal mark ','"),
        ("x\n1.5\n#DIV/0!\n2\n", {}, "'#DIV/0!' in line 3 is not a number"),
        ("1.5x\n2\n3\n", {}, "'1.5x' in line 1 is not a number"),
        ("170 120\n172 125\n", {}, "'170 120' in line 1 may be several numbers"),
        ("day;x\nMon;1 200\nTue;900\n", {}, "'1 200' in line 2 may be several numbers"),
        ("x\n1.5 2.5\n3.5\n4.5\n", {}, "'1.5 2.5' in line 2 is not a number"),
        ("a,b\n1.5,2,7\n2.5,3,8\n", {}, "line 1: This row has 2 cells, but the table has 3"),
        ("x\n1\ninf\n2\n", {}, "in line 3 is infinite"),
        ("day,x\nMon,1\nTue,2\nTotal,3\n", {"columns": "x"}, "line 4: .*totals"),
        ("day,x\nMon,1\nTue,2\nAverage (2 days),1.5\n", {"columns": "x"}, "line 4: .*totals"),
        ("day,x\nMon,1,5\nTue,2\n", {"columns": "x"}, "line 2: This row has 3 cells"),
        ("day,x\nMon,1\n", {"columns": "y"}, "No column is called 'y'"),
        ("day,sky\n1,rain\n2,rain\n", {"columns": "rain"}, "No column is called 'rain'"),
        ("x\n1\n", {"blank_lines": "keep"}, "'split', 'skip', 'missing'"),
    ],
)
def test_doubtful_sequences_are_refused(tmp_path, text, options, message):
    with pytest.raises(bridge.BridgeError, match=message):
        load(tmp_path, text, **options)


@pytest.mark.parametrize("words", [["Yes", ",", "I", "do"], ["He", '"', "hi", "1,000", '"', "total"], ["3", "a;b"]])
def test_a_list_of_words_is_one_column(tmp_path, words):
    crf = bridge.CRF(["X"], {word: {"X": 1.0} for word in ["3:00", *words[1:], "and"]})
    assert load(tmp_path, "\n".join(words), crf, name="new.tsv") == [[[word] for word in words]]


def test_features_that_look_like_labels(tmp_path):
    crf = bridge.CRF([0, 1], {"word:a": {0: 1.0}, "capital:1": {1: 2.0}})
    assert load(tmp_path, "word,capital,label\na,1,0\n", crf) == [[["word:a", "capital:1"]]]
    with pytest.raises(bridge.EvidenceError, match="Column 1 may hold features or labels"):
        load(tmp_path, "a,1\n", bridge.CRF([0, 1], {"a": {0: 1.0}, "1": {1: 2.0}}))


@pytest.mark.parametrize("unit", ["{}%", "${}", "{} kg", "{}°C"])
def test_a_column_with_units_is_not_passed_over(tmp_path, unit):
    text = "rank,return\n" + "".join(f"{rank},{unit.format(rank + 2)}\n" for rank in (1, 2, 3, 4))
    with pytest.raises(bridge.EvidenceError, match="Say which"):
        load(tmp_path, text, bridge.HMM([0], [1], [[1]], bridge.Gaussian([0], [1])))


@pytest.mark.parametrize(
    "text",
    [
        "time,x\n0,4\n0.5,2\n1,7\n1.5,1\n",
        "Year;x\n1990;4\n1991;2\n1992;7\n1993;1\n",
        "sequence,step,state,observation\n0,0,1,4\n0,1,0,2\n0,2,0,7\n0,3,1,1\n",
    ],
)
def test_clocks_and_drawn_states_are_not_observations(tmp_path, text):
    assert load(tmp_path, text) == [[4, 2, 7, 1]]


def test_an_hmm_finds_its_columns_by_name(tmp_path):
    model = bridge.HMM([0], [1], [[1]], bridge.Gaussian([[0, 0]], [[1, 1]]), columns=["wind", "temp"])
    for options in ({}, {"columns": ["temp", "wind"]}):
        np.testing.assert_array_equal(load(tmp_path, "temp,rain,wind\n1,2,3\n", model, **options), [[[3, 1]]])
    np.testing.assert_array_equal(load(tmp_path, "a,b\n1,2\n", model, columns=["a", "b"]), [[[1, 2]]])
    with pytest.raises(bridge.EvidenceError, match="lacks 'wind', 'temp'"):
        load(tmp_path, "a,b\n1,2\n", model)
    with pytest.raises(bridge.EvidenceError, match="lacks 'wind'"):
        load(tmp_path, "rain,temp\n1,2\n", model)
    bridge.save(model, tmp_path / "a.yaml")
    assert bridge.load(tmp_path / "a.yaml").columns == ("wind", "temp")


def test_no_first_step_or_column_is_lost(tmp_path):
    np.testing.assert_array_equal(load(tmp_path, "Mon,NA\nTue,2.5\n", columns=1), [[np.nan, 2.5]])
    np.testing.assert_array_equal(load(tmp_path, "a,b\n08.5,1.5\n10.2,2.5\n"), [[[8.5, 1.5], [10.2, 2.5]]])
    assert load(tmp_path, "None\n1\n2\n") == [[None, 1, 2]]
    with pytest.raises(bridge.FormatError, match="one with a decimal comma"):
        load(tmp_path, "12,5\n13,7\n14,2\n15,1\n", bridge.HMM([0], [1], [[1]], bridge.Gaussian([0], [1])))
    assert load(tmp_path, "code\n08\n10\n") == [["08", "10"]]
    assert load(tmp_path, "date,sky\n2024-01-05,sun\n2024-01-06,fog\n", columns=1, index=False) == [["sun", "fog"]]
    with pytest.warns(FileNotice, match="Line 1 is taken as the names"):
        load(tmp_path, "sun\nrain\nrain\n")
    with pytest.raises(bridge.FormatError, match="numbers that pandas gives to columns"):
        load(tmp_path, "0,1\n0.5,2.0\n")


def test_a_misspelt_first_symbol_is_not_taken_for_a_header(tmp_path):
    with pytest.raises(bridge.EvidenceError, match="line 1: No symbol is called 'hmoe'"):
        load(tmp_path, "hmoe\nout\n", weather()[0])


@pytest.mark.parametrize("name", ["hmm_categorical.yaml", "hmm_poisson.yaml", "hmm_gaussian.yaml"])
def test_drawn_sequences_load_again(tmp_path, name):
    model = bridge.load(VERSION_1 / name)
    drawn = bridge.sample(model, 3, steps=5, seed=0)
    bridge.save(drawn, tmp_path / "a.csv")
    np.testing.assert_array_equal(bridge.load_sequences(tmp_path / "a.csv", model), drawn.observations)


@pytest.mark.parametrize(
    ("text", "model"),
    [
        ("count,cost\n3,12\n4,7\n5,9\n6,30\n7,2\n", COUNTS),
        ("1,12\n2,7\n3,9\n4,30\n5,2\n", COUNTS),
        ("time,cost\n3,12\n1,7\n5,9\n", COUNTS),
        ("x,y\n,0.5\n,0.7\n", NUMBERS),
        ("seen,guess\nhoem,out\nuot,home\n", weather()[0]),
        ("die,flag\n5,0\n6,1\n", bridge.MarkovChain([0, 1], [1, 0], [[1, 0], [0, 1]])),
    ],
)
def test_values_never_choose_between_columns(tmp_path, text, model):
    with pytest.raises(bridge.BridgeError, match=r"Say which with columns=.*among|list it in columns="):
        load(tmp_path, text, model)


def test_numbers_that_start_late_are_numbers(tmp_path):
    (steps,) = load(tmp_path, "t,x\n" + "".join(f"{t},\n" for t in range(300)) + "300,1.5\n")
    assert (len(steps), steps[-1]) == (301, 1.5)


def test_a_short_column_that_counts_is_data(tmp_path):
    np.testing.assert_array_equal(load(tmp_path, "a,b\n1,5\n2,3\n3,8\n4,1\n"), [[[1, 5], [2, 3], [3, 8], [4, 1]]])


@pytest.mark.parametrize("text", ["170 80\n172 125\n", "sys  dia\n 1.7e2  80\n172.0 125\n"])
def test_numbers_parted_by_spaces_are_columns(tmp_path, text):
    np.testing.assert_array_equal(load(tmp_path, text, name="a.txt"), [[[170, 80], [172, 125]]])


def test_names_without_a_model(tmp_path):
    with pytest.warns(FileNotice, match="read 'Rain' as 'rain'"):
        assert load(tmp_path, "day,sky\n1,rain\n2,Rain\n3,sun\n4,\n") == [["rain", "rain", "sun", None]]
    with pytest.warns(FileNotice, match="1 cell.* with '#N/A' are read as blanks"):
        assert load(tmp_path, "day,sky\n1,\u00e9\n2,e\u0301\n3,#N/A\n") == [["\u00e9", "\u00e9", None]]
    with pytest.warns(FileNotice, match="'DET' and 'det'"):
        load(tmp_path, "word,tag\nthe,DET\na,det\n", bridge.CRF(), labels="tag")


@pytest.mark.parametrize("header", ["", "word\ttag\n", "Token\tLabel\n"])
def test_the_words_of_a_text_stay_as_they_are_and_blank_lines_part_sentences(tmp_path, header):
    text = header + "The\tD\nNA\tN\n\nthe\tD\n?\tP\n"
    sentences = [bridge.Observed(["The", "NA"], ["D", "N"]), bridge.Observed(["the", "?"], ["D", "P"])]
    assert load(tmp_path, text, name="a.tsv", labels=1) == sentences
    assert load(tmp_path, text, name="a.tsv", columns=0) == [each.observations for each in sentences]
    assert len(load(tmp_path, text.replace("\n\n", "\n\t\n"), bridge.CRF(), name="a.tsv", labels=1)) == 2


@pytest.mark.parametrize(("text", "width"), [("a,b\n1.5,2\n,\n,\n", 2), ("a;b;c\r\n1,5;2;3\r\n;;\r\n ; ;", 3)])
def test_blank_rows_at_the_end_are_kept_or_reported(tmp_path, text, width):
    (steps,) = load(tmp_path, text, blank_lines="missing")
    assert steps.shape == (3, width)
    assert np.isnan(steps[1:]).all()
    with pytest.warns(FileNotice, match="From line 3 on, 2 row"):
        assert load(tmp_path, text)[0].shape == (1, width)


@pytest.mark.parametrize(("text", "labels"), [("DET\nNOUN\nDET\n", 0), ("id,tag\n1,DET\n2,NOUN\n", "tag")])
def test_a_file_with_only_labels_is_refused(tmp_path, text, labels):
    with pytest.raises(bridge.EvidenceError, match="no column of words"):
        load(tmp_path, text, bridge.CRF(), labels=labels)


@pytest.mark.parametrize(
    ("dates", "options"),
    [
        (["2024-01-31", "2024-02-01"], {}),
        (["2024/01/31", "2024/2/1"], {}),
        (["31/01/2024", "01/02/2024"], {}),
        (["1/31/2024", "2/1/2024"], {}),
        (["31.01.2024", "01.02.2024"], {}),
        (["31 Jan 2024", "1 Feb 2024"], {}),
        (['"Jan 31, 2024"', '"Feb 1, 2024"'], {}),
        (["2024-01-31 00:00:00 ", "2024-02-01T00:00"], {}),
        (["31/01/24", "01/02/24"], {"date_format": "%d/%m/%y"}),
        (["20240131", "20240201"], {"date_format": "%Y%m%d", "index": "when"}),
    ],
)
def test_a_column_of_dates_becomes_the_index(tmp_path, dates, options):
    (steps,) = load(tmp_path, f"x,when\n1.5,{dates[0]}\n\n,{dates[1]}\n", NUMBERS, **options)
    assert steps.index.tolist() == [pd.Timestamp(2024, 1, 31), pd.Timestamp(2024, 2, 1)]
    assert (steps.name, steps.index.name, steps.iloc[0]) == ("x", "when", 1.5)


def test_a_gap_in_regular_dates_is_reported(tmp_path):
    with pytest.warns(FileNotice, match=r"ends at step 2 \(2024-01-09\)"):
        load(tmp_path, "date,T\n2024-01-01,1.5\n2024-01-02,2\n2024-01-09,3\n", NUMBERS)
    months = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=12, freq="MS"), "time": 1.5})
    assert load(tmp_path, months.to_csv(index=False), NUMBERS, columns="time")[0].name == "time"


def test_an_offset_that_changes_and_an_index_of_years(tmp_path):
    (steps,) = load(tmp_path, "t,x\n2024-10-27T02:30+02:00,1\n2024-10-27T02:00+01:00,2\n")
    assert steps.index[1] - steps.index[0] == pd.Timedelta(minutes=30)
    assert load(tmp_path, "year,n\n1900,13\n1901,14\n", index="year")[0].to_dict() == {1900: 13, 1901: 14}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,x\n01/02/2024,1\n01/03/2024,2\n", "either way round.*%d/%m/%Y or %m/%d/%Y"),
        ("date,x\n01/02/24,1\n01/03/24,2\n", "date_format="),
        ("date,x\n2024-01-02,1\n2024-01-01,2\n", "line 3: The dates do not run forwards"),
        ("date,x\n2024-01-02,1\n2024-02-30,2\n", "line 3: '2024-02-30' is not a date"),
        ("from,to,x\n2024-01-01,2024-01-02,1\n", "Several columns hold dates: 'from', 'to'"),
    ],
)
def test_doubtful_dates_are_refused(tmp_path, text, message):
    with pytest.raises(bridge.BridgeError, match=message):
        load(tmp_path, text)


def test_mixed_columns_with_and_without_a_model(tmp_path):
    text = "sky,wind,temp\nrain,3,1.5\n,4,\n"
    for (steps,) in (load(tmp_path, text, MIXED), load(tmp_path, text, columns=["temp", "sky"])):
        assert (list(steps), steps["sky"].tolist()) == (["temp", "sky"], ["rain", None])
        np.testing.assert_array_equal(steps["temp"], [1.5, np.nan])
    with pytest.raises(bridge.EvidenceError, match="line 2: No symbol of the column 'sky' is called 'snow'"):
        load(tmp_path, text.replace("rain", "snow"), MIXED)


def test_the_logs_of_a_dynamic_network(tmp_path):
    text = "pump,date,Heat,alarm\na,2024-01-01,61,ON\nb,2024-01-01,70,\na,2024-01-02,,off\n"
    first, second = load(tmp_path, text, PUMP, by="pump")
    assert (first["alarm"].tolist(), first.index.day.tolist(), second["heat"].tolist()) == (["on", "off"], [1, 2], [70])
    assert list(load(tmp_path, text, PUMP, by="pump", columns="heat")[0]) == ["heat"]
    with pytest.raises(bridge.EvidenceError, match="The column 'pump' matches no variable"):
        load(tmp_path, text, PUMP)


def test_sequences_in_a_workbook(tmp_path):
    days = pd.DataFrame({"temp": [0.1 + 0.2, None], "sky": ["dry", "rain"]}, pd.date_range("2024-01-01", periods=2))
    days.to_excel(tmp_path / "a.xlsx")
    (steps,) = bridge.load_sequences(tmp_path / "a.xlsx", MIXED)
    assert (steps.index.tolist(), steps["sky"].tolist()) == (days.index.tolist(), ["dry", "rain"])
    np.testing.assert_allclose(steps["temp"], days["temp"], rtol=1e-15)


@needs_data
def test_real_sequences():
    (days,) = bridge.load_sequences(DATA / "sequences/seattle-weather.csv", columns=["temp_max", "wind"])
    assert days.shape == (1461, 2)
    assert days.loc["2012-01-01"].tolist() == [12.8, 4.7]
    for path in DATA.glob("sequences/ewt-*.tsv"):
        blocks = path.read_text("utf-8").strip("\n").split("\n\n")
        expected = [[line.split("\t") for line in block.split("\n")] for block in blocks]
        read = bridge.load_sequences(path, labels=1)
        assert [[list(pair) for pair in zip(s.observations, s.states, strict=True)] for s in read] == expected
