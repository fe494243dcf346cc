import gzip

import numpy as np
import pytest

import bridge
from bridge.chapter import asia
from bridge.core.quiet import quiet
from bridge.inputs.notices import FileNotice
from tests.real_files import DATA, needs_data
from tests.sample_files import BIF, HUGIN, JAVABAYES, LAWNS, UAI, XDSL, XDSL_DERIVED, XMLBIF, written

LAWN = bridge.BayesianNetwork(
    variables={"rain": ["no", "yes"], "tap": ["off", "low", "high"], "grass": ["dry", "wet"]},
    parents={"grass": ["rain", "tap"]},
    tables={
        "rain": [0.8, 0.2],
        "tap": [0.5, 0.3, 0.2],
        "grass": [[[1, 0], [0.6, 0.4], [0.1, 0.9]], [[0.2, 0.8], [0.1, 0.9], [0.1, 0.9]]],
    },
)


@pytest.mark.parametrize("name", LAWNS)
def test_each_format_gives_the_same_network_however_it_was_saved(tmp_path, name):
    text = LAWNS[name]
    for content in (text, text.replace("\n", "\r\n"), text.replace("\n", "\r"), text.rstrip(), "\ufeff" + text):
        assert bridge.load(written(tmp_path, name, content)) == LAWN
    assert bridge.load(written(tmp_path, name.upper() + ".gz", gzip.compress(text.encode()))) == LAWN


def test_uai_has_positions_for_names(tmp_path):
    model = bridge.load(written(tmp_path, "lawn.uai", UAI))
    assert model.variables == {0: (0, 1), 1: (0, 1, 2), 2: (0, 1)}
    assert np.array_equal(model.tables[2], LAWN.tables["grass"])
    bridge.save(LAWN, tmp_path / "saved.uai", numbered=True)
    assert bridge.load(tmp_path / "saved.uai") == model


@pytest.mark.parametrize(
    ("text", "expected"),
    [("2 0 1 1 2", {"rain": "yes", "tap": "high"}), ("1\n1 2 0\n", {"grass": "dry"}), ("0", {}), ("1\n0", {})],
)
def test_both_layouts_of_uai_evidence(tmp_path, text, expected):
    assert bridge.load_evidence(written(tmp_path, "lawn.uai.evid", text), LAWN) == expected


@pytest.mark.parametrize("text", ["2\n1 0 1\n1 0 0", "1 3 0", "1 0 2", "2 0 0 0 1", "1 0 x"])
def test_uai_evidence_that_does_not_fit_is_refused(tmp_path, text):
    with pytest.raises(bridge.FormatError, match="line 1"):
        bridge.load_evidence(written(tmp_path, "lawn.evid", text), LAWN)


def test_bare_names_in_bif_may_hold_spaces_and_signs(tmp_path):
    text = BIF.replace("low", "very low").replace("off", "<7.5").replace("rain", "heavy rain")
    model = bridge.load(written(tmp_path, "lawn.bif", text))
    assert model.variables["tap"] == ("<7.5", "very low", "high")
    assert model.parents["grass"] == ("heavy rain", "tap")


def test_deterministic_and_noisy_max_nodes(tmp_path):
    tables = bridge.load(written(tmp_path, "lawn.xdsl", XDSL_DERIVED)).tables
    assert tables["both"][..., 1].tolist() == [[0, 0], [0, 1]]
    assert tables["mud"][0].tolist() == [[0, 0, 1], [0, 0.5, 0.5], [0.25, 0.25, 0.5]]
    assert tables["mud"][1, 2].tolist() == [1 - 0.5 * 0.75, 0.5 * 0.75 - 0.25 * 0.5, 0.25 * 0.5]


def hugin_node(folder, attributes, potential, name="a.net"):
    return bridge.load(written(folder, name, f"node a {{ {attributes} }} potential (a) {{ {potential} }}"))


@pytest.mark.parametrize(
    ("attributes", "states"),
    [
        ('states = ("" "" ""); subtype = interval; state_values = (0 1 5 9);', ("0 - 1", "1 - 5", "5 - 9")),
        ('states = ("x" "" "");', ("x", "1", "2")),
        ('states = ("" "y" ""); subtype = number; state_values = (10 20 30);', ("10", "y", "30")),
        ("states = ([0;2.5[ [2.5;7[ [7;9] );", ("[0;2.5[", "[2.5;7[", "[7;9]")),
        ("states = ((-1.5;0[ [0;1e-05[ [1e-05;3) );", ("(-1.5;0[", "[0;1e-05[", "[1e-05;3)")),
    ],
)
def test_hugin_states_without_labels_or_quotes(tmp_path, attributes, states):
    assert hugin_node(tmp_path, attributes, "data = (1 1 2);", "a.oobn").variables["a"] == states


@pytest.mark.parametrize(
    ("potential", "table"),
    [
        ("data = (3 1);", [0.75, 0.25]),
        ("data = (7.5 2.5);", [0.75, 0.25]),
        ("data = (99.5 0.5);", [0.995, 0.005]),
        ("data = (1 -1.2e-07);", [1, 0]),
        ("data = (-3e-9 1.0000001);", [0, 1]),
        ("model_nodes = (); model_data = ( ); data = (0.2 0.8);", [0.2, 0.8]),
    ],
)
def test_hugin_rows_that_are_read(tmp_path, potential, table):
    assert hugin_node(tmp_path, 'states = ("x" "y");', potential).tables["a"] == pytest.approx(table)


def test_an_empty_hugin_formula_leaves_the_table_uniform(tmp_path):
    with pytest.warns(FileNotice, match="empty formula"):
        assert hugin_node(tmp_path, 'states = ("x" "y");', "model_data = ( );").tables["a"].tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("potential", "message"),
    [
        ("data = (0.1 0.09);", "sums to 0.19"),
        ("data = (0.9 0.2);", "sums to 1.1"),
        ("data = (0.5 5);", "sums to 5.5"),
        ("data = (1.01 -0.01);", "not a probability"),
        ("", "has no data"),
        ("experience = 3;", "has no data"),
    ],
)
def test_hugin_rows_that_are_refused(tmp_path, potential, message):
    with pytest.raises(bridge.FormatError, match=message):
        hugin_node(tmp_path, 'states = ("x" "y");', potential)


@pytest.mark.parametrize("states", [("[0,2.5]", "(2.5,7]", "(7,Inf]"), ("[-1e+03_0]", "(0_1]", "(1_2)")])
def test_bare_intervals_in_bif(tmp_path, states):
    text = BIF.replace("off", states[0]).replace("low", states[1]).replace("high", states[2])
    model = bridge.load(written(tmp_path, "a.bif", text.replace("no,", "0,").replace("yes", "1")))
    assert model.variables["tap"] == states
    assert np.array_equal(model.tables["grass"], LAWN.tables["grass"])


def test_the_declaration_in_capitals_that_javabayes_wrote(tmp_path):
    text = XMLBIF.replace('<?xml version="1.0"?>', '<?XML VERSION="1.0"?>')
    assert bridge.load(written(tmp_path, "a.xml", text)) == LAWN
    for older in (text.replace("DEFINITION", "PROBABILITY"), text.replace("<NETWORK>", "<NETWORK size=3>")):
        with pytest.raises(bridge.FormatError, match=r"JavaBayes.*BIF 0\.15"):
            bridge.load(written(tmp_path, "a.xml", older))


@pytest.mark.parametrize("text", ["c made by hand\nc\n" + UAI, UAI.replace("\n2 0.8", "\nc 3 tables\n2 0.8")])
def test_uai_comment_lines(tmp_path, text):
    assert bridge.load(written(tmp_path, "a.uai", text)) == bridge.load(written(tmp_path, "b.uai", UAI))


@pytest.mark.parametrize(
    "model",
    [
        asia()[0],
        LAWN,
        bridge.BayesianNetwork(  # its tables are distributions in either order
            {"a": [0, 1, 2], "b": [0, 1, 2]},
            {"b": ["a"]},
            {"a": [0.5, 0.25, 0.25], "b": [[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5]]},
        ),
    ],
)
def test_pgmpys_own_order_in_uai_is_refused(tmp_path, model):
    with quiet():
        from pgmpy.readwrite import UAIWriter

        text = str(UAIWriter(bridge.to_pgmpy(model)))
    with pytest.raises(bridge.FormatError, match=r"pgmpy's UAIWriter.*\.bif") as refusal:
        bridge.load(written(tmp_path, "a.uai", text))
    assert "MARKOV" not in str(refusal.value)


def test_a_saved_observation_is_reported_and_not_applied(tmp_path):
    path = written(tmp_path, "lawn.bif", JAVABAYES.replace("position = (1, 2)", "observed yes"))
    with pytest.warns(FileNotice, match="rain = yes"):
        assert bridge.load(path) == LAWN


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.bif", BIF.replace("0.6, 0.4", "0.6, 0.31"), "line 10: The row of grass for rain=no, tap=low sums to 0.91"),
        ("a.bif", BIF.replace("0.6, 0.4", "0.6"), "line 10: .* 1 numbers, but needs 2"),
        ("a.bif", BIF.replace("0.6, 0.4", "0.6, O.4"), "line 10: .*'O.4', which is not a number"),
        ("a.bif", BIF.replace("(no, low)", "(no, lwo)"), "line 10: .*Did you mean 'low'"),
        ("a.bif", BIF.replace("(no, low)", "(no, off)"), "line 10: .*twice"),
        ("a.bif", BIF.replace("default 0.1, 0.9;", ""), r"line 7: .*no row for \(no, high\)"),
        ("a.bif", BIF.replace("0.2, 0.8;", "0.2, 0.8"), "line 7: .*semicolon"),
        ("a.bif", BIF.replace("| rain", "| rian"), "line 7: .*Did you mean 'rain'"),
        ("a.bif", BIF.replace("[ 3 ]", "[ 4 ]"), "line 3: .*declares 4 states"),
        ("a.bif", BIF.replace("discrete [ 3 ]", "continuous"), "line 3: The variable 'tap'"),
        ("a.bif", BIF[:-3], "line 7: Expected a whole"),
        ("a.bif", "", "declares no variable"),
        ("a.xml", XMLBIF.replace('TYPE="nature"', 'TYPE="decision"'), "line 5: The node 'tap' .*'decision'"),
        ("a.xml", XMLBIF.replace("0.8 0.2", "0.8 0.1 0.1"), "line 7: .*3 numbers"),
        ("a.xml", XMLBIF.replace("</FOR>", "</FRO>"), "line 7: This is not valid XML"),
        ("a.xml", XDSL, r"\.xdsl"),
        ("a.net", HUGIN.replace("discrete node", "continuous node"), "line 3: The node 'tap' .*'continuous'"),
        ("a.net", HUGIN.replace("discrete node", "utility"), "line 3: The node 'tap' .*'utility'"),
        ("a.net", HUGIN.replace("data = (8 2)", "model_data = (Binomial (1, 0.2))"), "line 5: .*formula"),
        ("a.net", HUGIN.replace("(8 2)", "(0 0)"), "line 5: .*sums to 0"),
        ("a.net", HUGIN.replace("(8 2)", "(-8 -2)"), "line 5: .*not a probability"),
        ("a.net", HUGIN.replace("potential (rain) { data = (8 2); }", ""), "line 2: There is no table for 'rain'"),
        ("a.xdsl", XDSL.replace("</nodes>", '<equation id="x"/></nodes>'), "line 7: The node 'x' .*'equation'"),
        ("a.xdsl", XDSL.replace('id="tap"', 'id="tap" dynamic="plate"'), "line 4: The node 'tap' .*'temporal'"),
        ("a.xdsl", XDSL_DERIVED.replace("1 0 1 2 0", "1 0 1 1 0"), "line 9: The strengths of 'mud'"),
        ("a.uai", UAI.replace("3 0.5", "4 0.5"), "line 9: .*declares 4 entries"),
        ("a.uai", UAI.replace("0.3", "0.4"), "line 9: .*change BAYES to MARKOV"),
        ("a.uai", UAI + "1", "line 11: The file should end here"),
        ("a.net", HUGIN + 'class park { node pond { states = ("x"); } }', "line 13: .*several classes"),
        ("a.oobn", "class empty { }\n" + HUGIN, "line 2: The file holds several classes"),
        ("a.dne", "bnet a { };", r"Netica.*\.xdsl"),
        ("a.dsl", "net a { };", r"GeNIe.*\.xdsl"),
        ("a.bif.gz", BIF, "not a whole gzip file"),
        ("a.txt", BIF, r"ends in one of \.yaml"),
    ],
)
def test_a_fault_is_refused_with_its_cause_and_line(tmp_path, name, text, message):
    with pytest.raises(bridge.FormatError, match=f"{name}.*{message}"):
        bridge.load(written(tmp_path, name, text))


@pytest.mark.parametrize(("name", "text"), [("a.bif", BIF), ("a.xml", XMLBIF), ("a.net", HUGIN)])
@pytest.mark.parametrize("encoding", ["gbk", "utf-16-be"])
def test_another_encoding_is_named_and_never_garbled(tmp_path, name, text, encoding):
    path = written(tmp_path, name, text.replace("dry", "干燥").encode(encoding))
    assert bridge.load(path, encoding=encoding).variables["grass"] == ("干燥", "wet")
    if (name, encoding) != ("a.xml", "utf-16-be"):  # XML's own rules tell UTF-16
        with pytest.raises(bridge.FormatError, match=r"UTF-8.*encoding="):
            bridge.load(path)


def test_a_missing_file_and_a_wrong_argument(tmp_path):
    with pytest.raises(bridge.FormatError, match="No such file"):
        bridge.load(tmp_path / "absent.bif")
    with pytest.raises(bridge.OptionError, match="path"):
        bridge.load(None)
    with pytest.raises(bridge.FormatError, match="No encoding is called"):
        bridge.load(written(tmp_path, "a.bif", BIF), encoding="chinese-ish")


@needs_data
@pytest.mark.filterwarnings("ignore::bridge.FileNotice")
@pytest.mark.parametrize(
    ("name", "variable", "expected"),
    [
        ("asia.xdsl", "Dyspnea", [0.564029, 0.435971]),
        ("noisy-max.xdsl", "LungCancer", [0.160987, 0.461788, 0.377225]),
        ("car-starts.bif", "Charge", [0.994653, 0.005347]),
        ("hugin-counts.net", "C1", [6 / 14, 8 / 14]),
        ("dog.bifxml", "light-on", [0.1325, 0.8675]),
        ("benefits.xdsl", "IT_management", [0.554 * 0.737 + 0.446 * 0.44, 0.554 * 0.263 + 0.446 * 0.56]),
    ],
)
def test_answers_from_the_files_of_other_tools(name, variable, expected):
    answer = bridge.infer(bridge.load(DATA / "formats" / name))
    assert list(answer[variable].values()) == pytest.approx(expected, abs=1e-6)


@needs_data
def test_alarm_is_one_network_in_bif_and_hugin():
    evidence = {"HRBP": "HIGH", "BP": "LOW"}
    one, other = (
        bridge.infer(bridge.load(DATA / path), evidence) for path in ("bif/alarm.bif.gz", "formats/alarm.net")
    )
    for variable in one:
        assert other[variable] == pytest.approx(one[variable], abs=1e-6)


@needs_data
def test_every_real_model_loads_but_for_influence_diagrams():
    for path in (*DATA.glob("bif/*.gz"), *DATA.glob("formats/*.net")):
        assert isinstance(bridge.load(path), bridge.BayesianNetwork)
    for path in DATA.glob("uai/*.uai"):
        model = bridge.load(path)
        assert bridge.load_evidence(f"{path}.evid", model).keys() <= model.variables.keys()
    with pytest.raises(bridge.FormatError, match=r"line 4: The node 'BusinessDecision' .*'decision'"):
        bridge.load(DATA / "formats/refused/pinball.xdsl")
