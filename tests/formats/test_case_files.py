import numpy as np
import pandas as pd
import pytest

import bridge
from bridge.inputs.notices import FileNotice
from tests.sample_files import VERSION_2, written

ODD = bridge.MarkovNetwork({"pain": ["None", "NA", "TRUE"], "天气": ["晴", "=1+1", "-"], "dose": [0, 1]})
CLEAN = "pain,天气,dose\nNone,晴,1\nNA,,0\nTRUE,-,\n"
EXPECTED = {"pain": ["None", "NA", "TRUE"], "天气": ["晴", None, "-"], "dose": [1, 0, None]}
DOGS = bridge.load(VERSION_2 / "bayesian_network.yaml")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.swapcase(),
        CLEAN.replace("\n", ",\n") + "\n\n",
        CLEAN.replace("\nNA", "\n\n  \nNA"),
        "Pain, by dose;;\n;;\n" + CLEAN.replace(",", ";"),
        "sep=|\n" + CLEAN.replace(",", "|"),
        'dose,"天气",pain\n1.0,"晴",None\n0.0,?,NA\nNA,\'-,TRUE',
    ],
)
def test_cases_as_people_save_them(tmp_path, text):
    assert bridge.load_cases(written(tmp_path, "cases.csv", text), ODD).to_dict("list") == EXPECTED


def test_cases_without_a_model_are_text(tmp_path):
    with pytest.warns(FileNotice, match="'pain', 1 cell.* 'NA' are read as blanks"):
        cases = bridge.load_cases(written(tmp_path, "cases.csv", "A title\n\n" + CLEAN))
    assert cases.to_dict("list") == EXPECTED | {"pain": ["None", None, "TRUE"], "dose": ["1", "0", None]}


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


def test_a_case_is_not_taken_for_the_header(tmp_path):
    model = bridge.MarkovNetwork(dict.fromkeys("ABC", ("A", "B", "C")))
    with pytest.warns(FileNotice, match="'id'"):
        cases = bridge.load_cases(written(tmp_path, "a.csv", "id,A\nB,C\nA,A\n"), model)
    assert cases.to_dict() == {"A": {"B": "C", "A": "A"}}


def test_numbers_without_a_model_are_read_on_request(tmp_path):
    path = written(tmp_path, "a.csv", "zip;kg;sex\n08;1,5;f\n10;?;?\n")
    with pytest.warns(FileNotice, match="'sex', 1 cell"):
        cases = bridge.load_cases(path, numbers=True)
    assert cases[["zip", "sex"]].to_dict("list") == {"zip": ["08", "10"], "sex": ["f", None]}
    np.testing.assert_array_equal(cases["kg"], [1.5, np.nan])


@pytest.mark.parametrize("text", ["dose,id\n1,007\n", "pain,id,dose\nNA,007,1\n"])
def test_an_id_column_is_the_index_wherever_it_stands(tmp_path, text):
    with pytest.warns(FileNotice, match="'id'"):
        assert bridge.load_cases(written(tmp_path, "a.csv", text), ODD)["dose"].to_dict() == {"007": 1}


@pytest.mark.parametrize(("text", "kept"), [("pain,dose\nNA,1\n,\n", 2), ("dose\n1\n\n0\n", 3)])
def test_blank_cases_are_reported_or_kept(tmp_path, text, kept):
    path = written(tmp_path, "a.csv", text)
    with pytest.warns(FileNotice, match="line 3.*blank_lines='missing'"):
        assert len(bridge.load_cases(path, ODD)) == kept - 1
    assert bridge.load_cases(path, ODD, blank_lines="missing")["dose"].tolist() == [1, None, 0][:kept]


@pytest.mark.parametrize(
    "text",
    [
        "age,kg\n1.5,7.25\n1.6,\n,3\n100,4\n",
        "age;kg\n1,5;7,25\n1,6;NA\n;3\n100;4\n",
        "kg,age\n7.25,young\n,1.6\n3,\n4,OLD\n",
    ],
)
def test_raw_numbers_for_measurements_and_bins(tmp_path, text):
    cases = bridge.load_cases(written(tmp_path, "a.csv", text), DOGS)
    assert cases["age"].tolist() == ["young", "grown", None, "old"]
    np.testing.assert_array_equal(cases["kg"], [7.25, np.nan, 3, 4])


@pytest.mark.parametrize("cell", ["heavy", "inf", "7 kg"])
def test_a_bad_number_names_its_column_and_line(tmp_path, cell):
    with pytest.raises(bridge.FormatError, match=r"line 3: In the column 'kg'"):
        bridge.load_cases(written(tmp_path, "a.csv", f"age,kg\n1,2\n3,{cell}\n"), DOGS)


@pytest.mark.parametrize(
    ("row", "message"),
    [("NA", "1 cells"), ("NA,1,x", "3 cells"), ('"NA,1', "quotes"), ("NA,2", "No state of 'dose'")],
)
def test_a_fault_far_below_the_top_has_its_line(tmp_path, row, message):
    rows = 'pain,dose\n"NA\n",0\n' + "TRUE,1\n" * 500 + "TRUE,1,\n"
    assert len(bridge.load_cases(written(tmp_path, "a.csv", rows), ODD)) == 502
    with pytest.raises(bridge.BridgeError, match=f"line 505: .*{message}"):
        bridge.load_cases(written(tmp_path, "a.csv", rows + row + "\nTRUE,1\n"), ODD)


@pytest.mark.parametrize("text", ["a,,c\n1,2,3\n4,5,6\n", "a,b,\nx,y,z\nx,z,y\n"])
def test_a_case_does_not_replace_a_header_that_lacks_a_name(tmp_path, text):
    with pytest.raises(bridge.FormatError, match=r"line 1: .*without a name"):
        bridge.load_cases(written(tmp_path, "a.csv", text))


def test_cases_in_a_workbook(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        pd.DataFrame().to_excel(workbook, sheet_name="empty")
        pd.DataFrame(EXPECTED).to_excel(workbook, index=False, startrow=2, startcol=1)
    assert bridge.load_cases(tmp_path / "a.xlsx", ODD).to_dict("list") == EXPECTED
    with pytest.raises(bridge.FormatError, match="not a workbook"):
        bridge.load_cases(written(tmp_path, "b.xlsx", CLEAN), ODD)
