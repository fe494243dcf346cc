import datetime

import numpy as np
import openpyxl
import pytest

import bridge
from bridge.inputs.notices import FileNotice

TABLE = [["site", "kg"], ["a", 1.5], ["b", 2.5], ["a", 4]]
EXPECTED = {"site": ["a", "b", "a"], "kg": [1.5, 2.5, 4]}


def workbook(folder, *sheets, change=lambda book: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"s{number}")
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


@pytest.mark.parametrize(("last", "options"), [("61,5", {}), (61.5, {"decimal": ","}), ("61,5", {"decimal": ","})])
def test_a_typed_number_keeps_its_value(tmp_path, last, options):
    path = workbook(tmp_path, [["heat"], [60.125], [62.375], [last]])
    assert bridge.load_cases(path, numbers=True, **options)["heat"].tolist() == [60.125, 62.375, 61.5]
    np.testing.assert_array_equal(bridge.load_sequences(path, **options), [[60.125, 62.375, 61.5]])


def test_dates_truth_values_and_text_keep_their_types(tmp_path):
    rows = [[datetime.datetime(2024, 2, 1, 10, 30), True, "007", 7], [datetime.datetime(2024, 1, 2), False, "1", 1]]
    assert bridge.load_cases(workbook(tmp_path, [list("abcd"), *rows])).to_numpy().tolist() == rows


@pytest.mark.parametrize("formula", ["=B2*2", '=IF(B2>1,"a","b")'])
def test_a_formula_with_no_stored_value_is_refused(tmp_path, formula):
    with pytest.raises(bridge.FormatError, match="line 5: The formula in B5 has no stored value"):
        bridge.load_cases(workbook(tmp_path, [*TABLE, ["b", formula]]))


def test_cells_merged_down_a_column_are_filled_and_a_merged_title_is_not(tmp_path):
    def merge(book):
        book["s0"].merge_cells("A1:B1")
        book["s0"].merge_cells("A3:A4")

    path = workbook(tmp_path, [["Weights"], *TABLE], change=merge)
    assert bridge.load_cases(path).to_dict("list") == EXPECTED | {"site": ["a", "a", "a"]}


def test_a_header_that_is_merged_over_two_rows_is_one_row(tmp_path):
    def merge(book):
        book["s0"].merge_cells("A1:A2")
        book["s0"].merge_cells("B1:B2")

    assert bridge.load_cases(workbook(tmp_path, [TABLE[0], [], *TABLE[1:]], change=merge)).to_dict("list") == EXPECTED


def test_not_available_is_missing_and_other_errors_are_refused(tmp_path):
    cases = bridge.load_cases(workbook(tmp_path, [*TABLE, ["#N/A", 1], ["a", "#N/A"]]))
    assert (cases["site"][3], cases["kg"][4]) == (None, None)
    with pytest.raises(bridge.FormatError, match=r"#REF! in line 5.*'#DIV/0!' in line 5"):
        bridge.load_cases(workbook(tmp_path, [*TABLE, ["#REF!", "#DIV/0!"]]), numbers=True)


def test_the_sheet_with_the_table_is_read(tmp_path):
    def hide(book):
        book["s0"].sheet_state, book.active = "hidden", 1

    assert bridge.load_cases(workbook(tmp_path, [["x", "y"], [1, 2]], TABLE, change=hide)).to_dict("list") == EXPECTED
    with pytest.warns(FileNotice, match="Only 's1' is read"):
        assert bridge.load_cases(workbook(tmp_path, [["Notes"], ["Weighed in May"]], TABLE)).to_dict("list") == EXPECTED
    with pytest.raises(bridge.FormatError, match="any of the sheets 's0', 's1'"):
        bridge.load_cases(workbook(tmp_path, [["Author", "Unit 4"], ["Year", 2024]], TABLE))
