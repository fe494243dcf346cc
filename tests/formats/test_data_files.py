import numpy as np
import pytest

import bridge
from bridge.chapter import asia, weather
from bridge.formats.faults import FileNotice
from tests.real_files import DATA, needs_data
from tests.sample_files import VERSION_1, written

ODD = bridge.MarkovNetwork({"pain": ["None", "NA", "TRUE"], "天气": ["晴", "=1+1", "-"], "dose": [0, 1]})
CLEAN = "pain,天气,dose\nNone,晴,1\nNA,,0\nTRUE,-,\n"
EXPECTED = {"pain": ["None", "NA", "TRUE"], "天气": ["晴", None, "-"], "dose": [1, 0, None]}


def load(folder, text, *model, name="data.csv", **options):
    return bridge.load_sequences(written(folder, name, text), *model, **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.swapcase(),
        CLEAN.replace("\n", ",\n") + ",,,\n\n",
        CLEAN.replace("\nNA", "\n\n  \nNA"),
        "Pain, by dose;;\n;;\n" + CLEAN.replace(",", ";"),
        "sep=|\n" + CLEAN.replace(",", "|"),
        'dose,"天气",pain\n1.0,"晴",None\n0.0,?,NA\nNA,\'-,TRUE',
    ],
)
def test_cases_as_people_save_them(tmp_path, text):
    assert bridge.load_cases(written(tmp_path, "cases.csv", text), ODD).to_dict("list") == EXPECTED


def test_cases_without_a_model_are_text(tmp_path):
    cases = bridge.load_cases(written(tmp_path, "cases.csv", "A title\n\n" + CLEAN))
    assert cases.to_dict("list") == EXPECTED | {"dose": ["1", "0", None]}


def test_other_columns_are_reported_and_a_first_one_is_the_index(tmp_path):
    with pytest.warns(FileNotice, match="'patient', 'remark'"):
        cases = bridge.load_cases(written(tmp_path, "a.csv", "patient,dose,remark\nA7,1,fine\n"), ODD)
    assert cases.to_dict() == {"dose": {"A7": 1}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("TRUE", "TREU"), "line 4: No state of 'pain' is called 'TREU'. Did you mean 'TRUE'"),
        (CLEAN.replace("dose", "doze"), "line 1: The column 'doze' matches no variable. Did you mean 'dose'"),
        (CLEAN.replace("dose", "PAIN"), "line 1: Two columns name 'pain'"),
        (CLEAN.replace("NA,,", "NA,"), "line 3: This row has 2 cells"),
        (CLEAN.replace("NA,,", 'NA,",'), "line 3: The quotes"),
        ("a,b\n1,2\n", "No row at the top names a variable"),
        ("pain,dose\n", "no cases"),
        ("", "empty"),
    ],
)
def test_bad_cases_are_refused_with_the_line(tmp_path, text, message):
    with pytest.raises(bridge.BridgeError, match=message):
        bridge.load_cases(written(tmp_path, "cases.csv", text), ODD)


def test_a_cell_that_tsv_cannot_hold_is_refused(tmp_path):
    with pytest.raises(bridge.FormatError, match="TSV cannot hold"):
        bridge.save(bridge.sample(bridge.MarkovNetwork({"a": ["x\ty"]}), 1), tmp_path / "a.tsv")


def test_saved_cases_are_safe_in_a_spreadsheet_and_load_again(tmp_path):
    cases = bridge.sample(ODD, 50, seed=0)
    bridge.save(cases, tmp_path / "a.csv")
    assert ",'=1+1," in (tmp_path / "a.csv").read_text("utf-8")
    assert bridge.load_cases(tmp_path / "a.csv", ODD).to_dict("list") == cases.to_dict("list")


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
    ],
)
def test_a_column_of_numbers_as_people_save_it(tmp_path, text, options):
    np.testing.assert_array_equal(load(tmp_path, text, **options), [[1234.5, np.nan, -0.25]])


def test_the_model_picks_its_columns(tmp_path):
    text = "date,x,seen,y\n2024-01-01,1.5,OUT,2\n2024-01-02,,,3\n"
    assert load(tmp_path, text, weather()[0]) == [["out", None]]
    np.testing.assert_array_equal(
        load(tmp_path, text, bridge.load(VERSION_1 / "hmm_gaussian.yaml")), [[[1.5, 2], [np.nan, 3]]]
    )


def test_first_steps_with_blanks_are_not_taken_for_a_title(tmp_path):
    assert load(tmp_path, "Mon,\nTue,out\n", weather()[0]) == [[None, "out"]]
    assert load(tmp_path, "Re:\tX\nHi\tY\nHo\tY\n", name="a.tsv", columns=0) == [["Re:", "Hi", "Ho"]]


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
        ("day;x\nMon;1.234\nTue;2\n", {"columns": "x"}, "line 2: In '1.234' the mark .*decimal="),
        ("12,5\n3,25\n", {}, "line 1: '12,5' may be two numbers"),
        ("x\n1,234\n2\n", {}, "line 2: In '1,234' the mark"),
        ("day;x\nMon;1,5\nTue;2.5\n", {"columns": "x"}, "line 3: '2.5' is not a number with the decimal mark ','"),
        ("x\n1.5\n#DIV/0!\n2\n", {}, "line 3: '#DIV/0!' is not a number"),
        ("1.5x\n2\n3\n", {}, "line 1: '1.5x' is not a number"),
        ("x\n1\ninf\n2\n", {}, "line 3: .*infinite"),
        ("day,x\nMon,1\nTue,2\nTotal,3\n", {"columns": "x"}, "line 4: .*totals"),
        ("day,x\nMon,1\nTue,2\nAverage (2 days),1.5\n", {"columns": "x"}, "line 4: .*totals"),
        ("day,x\nMon,1,5\nTue,2\n", {"columns": "x"}, "line 2: This row has 3 cells"),
        ("day,x\nMon,1\n", {}, "Say which with columns=.*'day', 'x'"),
        ("day,x\nMon,1\n", {"columns": "y"}, "No column is called 'y'"),
        ("day,sky\n1,rain\n2,rain\n", {"columns": "rain"}, "No column is called 'rain'"),
        ("x\n1\n", {"blank_lines": "keep"}, "`blank_lines` is"),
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
    (training,) = load(tmp_path, "word,new,label\na,x,0\n", crf, labels="label")
    assert training.observations == [["word:a", "new:x"]]
    with pytest.raises(bridge.EvidenceError, match="Column 1 may hold features or labels"):
        load(tmp_path, "a,1\n", bridge.CRF([0, 1], {"a": {0: 1.0}, "1": {1: 2.0}}))


@pytest.mark.parametrize("unit", ["{}%", "${}", "{} kg", "{}°C"])
def test_a_column_with_units_is_not_passed_over(tmp_path, unit):
    text = "month,return\n" + "".join(f"{month},{unit.format(month + 2)}\n" for month in (1, 2, 3, 1))
    with pytest.raises(bridge.EvidenceError, match="Say which"):
        load(tmp_path, text, bridge.HMM([0], [1], [[1]], bridge.Gaussian([0], [1])))


@pytest.mark.parametrize(
    "text",
    [
        "time,x\n0,4\n0.5,2\n1,7\n1.5,1\n",
        "Year;x\n1990;4\n1991;2\n1995;7\n1996;1\n",
        "sequence,step,state,observation\n0,0,1,4\n0,1,0,2\n0,2,0,7\n0,3,1,1\n",
    ],
)
def test_clocks_and_drawn_states_are_not_observations(tmp_path, text):
    assert load(tmp_path, text) == [[4, 2, 7, 1]]


def test_an_hmm_finds_its_columns_by_name(tmp_path):
    model = bridge.HMM([0], [1], [[1]], bridge.Gaussian([[0, 0]], [[1, 1]]), columns=["wind", "temp"])
    for options in ({}, {"columns": ["temp", "wind"]}):
        np.testing.assert_array_equal(load(tmp_path, "temp,rain,wind\n1,2,3\n", model, **options), [[[3, 1]]])
    np.testing.assert_array_equal(load(tmp_path, "a,b\n1,2\n", model), [[[1, 2]]])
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
    assert load(tmp_path, "date,sky\n2024-01-05,sun\n2024-01-06,fog\n", columns=1) == [["sun", "fog"]]
    with pytest.warns(FileNotice, match="Line 1 is taken as the names"):
        load(tmp_path, "sun\nrain\nrain\n")
    with pytest.warns(FileNotice, match="If it numbers the columns"):
        load(tmp_path, "0,1\n0.5,2.0\n")


def test_a_case_is_not_taken_for_the_header(tmp_path):
    model = bridge.MarkovNetwork(dict.fromkeys("ABC", ("A", "B", "C")))
    with pytest.warns(FileNotice, match="'id'"):
        cases = bridge.load_cases(written(tmp_path, "a.csv", "id,A\nB,C\nA,A\n"), model)
    assert cases.to_dict() == {"A": {"B": "C", "A": "A"}}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '[{"word": "1984", "size": 1.5, "title": true, "next": {"word": "no", "n": "2.5"}}]'),
        ("a.yaml", '- {word: "1984", size: 1.5, title: true, next: {word: no, n: "2.5"}}'),
    ],
)
def test_features_in_a_file_of_evidence(tmp_path, name, text):
    steps = bridge.load_evidence(written(tmp_path, name, text), bridge.CRF(["X"]))
    assert steps == [{"word": "1984", "size": 1.5, "title": True, "next": {"word": "no", "n": "2.5"}}]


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
    ("name", "text"),
    [
        ("a.yaml", "Smoke: yes\nxray: NO\ntub: null\nlung:"),
        ("a.json", '{"smoke": "yes", "xray": "no", "tub": null}'),
        ("a.csv", "smoke,xray,tub\nyes,no,\n"),
        ("a.csv", "smoke,xray\nyes,no\n"),
        ("a.csv", "Variable;State\nsmoke;yes\nxray;no\ntub;\n"),
        ("a.tsv", "smoke\tyes\nxray\tno\n"),
    ],
)
def test_evidence_on_a_network(tmp_path, name, text):
    assert bridge.load_evidence(written(tmp_path, name, text), asia()[0]) == {"smoke": "yes", "xray": "no"}


def test_sets_likelihoods_chains_and_numbers_as_evidence(tmp_path):
    def read(text, model):
        return bridge.load_evidence(written(tmp_path, "a.yaml", text), model)

    assert read("tub: [no]\nxray: {yes: 0.8, no: 1}", asia()[0]) == {"tub": ["no"], "xray": {"yes": 0.8, "no": 1}}
    assert read("[out, null, HOME]", weather()[0]) == ["out", None, "home"]
    assert read("observations: [out]\nstates: {0: sunny}", weather()[0]) == bridge.Observed(["out"], {0: "sunny"})
    assert read("observations: [out, out]\nstates: [sunny, null]", weather()[0]).states == ["sunny", None]
    assert read("x: 1.5", bridge.load(VERSION_1 / "gaussian_field.yaml")) == {"x": 1.5}
    with pytest.raises(bridge.EvidenceError, match="line 2: No state of 'xray'"):
        read("tub: no\nxray: maybe", asia()[0])


def test_evidence_is_one_case_or_one_sequence(tmp_path):
    with pytest.raises(bridge.EvidenceError, match="2 cases"):
        bridge.load_evidence(written(tmp_path, "a.csv", "smoke\nyes\nno\n"), asia()[0])
    with pytest.raises(bridge.EvidenceError, match="2 sequences"):
        bridge.load_evidence(written(tmp_path, "a.txt", "out\n\nhome\n"), weather()[0])


@needs_data
def test_real_sequences():
    (days,) = bridge.load_sequences(DATA / "sequences/seattle-weather.csv", columns=["temp_max", "wind"])
    assert days.shape == (1461, 2)
    assert days[0].tolist() == [12.8, 4.7]
    for path in DATA.glob("sequences/ewt-*.tsv"):
        blocks = path.read_text("utf-8").strip("\n").split("\n\n")
        expected = [[line.split("\t") for line in block.split("\n")] for block in blocks]
        read = bridge.load_sequences(path, labels=1)
        assert [[list(pair) for pair in zip(s.observations, s.states, strict=True)] for s in read] == expected
