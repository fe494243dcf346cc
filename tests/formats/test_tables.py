"""Headers, and the promise that a table comes back from a file as it was or is refused."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bridge
from bridge.inputs.cells import BLANK_MARKS
from bridge.inputs.profiles import profiles
from tests.sample_files import written

ROWS = "1,yes\n0,no\n2,no\n1,yes\n0,no\n"


@pytest.mark.filterwarnings("ignore:Line . is taken as the header")
@pytest.mark.parametrize(
    ("top", "titles"),
    [
        ("# of kids,smokes\n", ["# of kids", "smokes"]),
        ("# kids,smokes\n", ["# kids", "smokes"]),
        ("Kids:,Smokes:\n", ["Kids:", "Smokes:"]),
        ("# made by a logger, version 2\nkids,smokes\n", ["kids", "smokes"]),
        ("Site,Oslo\nElevation,120\nkids,smokes\n", ["kids", "smokes"]),
        ("Site:,Oslo\nkids,smokes\n", ["kids", "smokes"]),
        ("Site: Oslo\nRead by: unit 4\n\nkids,smokes\n", ["kids", "smokes"]),
        ("Survey of Oslo, 2024\n\nkids,smokes\n", ["kids", "smokes"]),
    ],
)
def test_the_header_is_found(tmp_path, top, titles):
    cases = bridge.load_cases(written(tmp_path, "a.csv", top + ROWS), numbers=True)
    assert (list(cases), cases.iloc[:, 0].tolist()) == (titles, [1, 0, 2, 1, 0])


@pytest.mark.filterwarnings("ignore:Line . is taken as the header")
@pytest.mark.parametrize("top", ["Site: Oslo\nHeight: 2 m\n", "Weather station Oslo\nRead daily\n", "# Oslo\n", ""])
def test_remarks_above_a_single_column(tmp_path, top):
    cases = bridge.load_cases(written(tmp_path, "a.csv", top + "sky\nfog\n" + "sun\nrain\n" * 3))
    assert cases.to_dict("list") == {"sky": ["fog", *["sun", "rain"] * 3]}


def test_a_rare_first_case_is_not_taken_for_the_header(tmp_path):
    cases = bridge.load_cases(written(tmp_path, "a.csv", "Sex:,Smokes:\nx,pipe\n" + "f,no\nm,yes\n" * 4))
    assert (list(cases), len(cases)) == (["Sex:", "Smokes:"], 9)


def test_a_last_row_that_happens_to_be_a_sum_is_data(tmp_path):
    cases = bridge.load_cases(written(tmp_path, "a.csv", "tag,x\n" + "a,2\n" * 6 + "b,12\n"), numbers=True)
    assert cases["x"].tolist() == [2] * 6 + [12]


WORDS = st.one_of(
    st.text(st.sampled_from("ab E,;\t\"'\n=#:.-_01é晴"), min_size=1, max_size=6).map(str.strip).filter(bool),
    st.sampled_from(["NA", "?", "*", "None", "1.1", "1.10", "01", "1", "1,234", "12345678901234567", "# x", "Total"]),
)
CELLS = [
    WORDS,
    st.booleans(),
    st.integers(-(10**14), 10**14),
    st.floats(-1e12, 1e12).map(lambda number: round(number, 3)),
    st.dates(pd.Timestamp("1950").date(), pd.Timestamp("2050").date()).map(pd.Timestamp),
]


@st.composite
def tables(draw):
    """The last column is never blank, since a row of blanks at the end is left out by design."""
    length, kinds = draw(st.integers(1, 8)), draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=3))
    columns = [draw(st.lists(st.none() | kind, min_size=length, max_size=length)) for kind in kinds]
    return pd.DataFrame(dict(zip("abc", columns, strict=False)), dtype=object).assign(z=np.arange(length) + 0.5)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(tables(), st.sampled_from([",", ";", "xlsx"]))
def test_a_table_comes_back_equal_or_is_refused(tmp_path_factory, frame, form):
    path = tmp_path_factory.getbasetemp() / ("random.xlsx" if form == "xlsx" else "random.csv")
    frame.to_excel(path, index=False) if form == "xlsx" else frame.to_csv(path, sep=form, index=False)
    try:
        with warnings.catch_warnings(record=True):
            warnings.simplefilter("always")
            typed, read = bridge.load_cases(path), bridge.load_cases(path, numbers=True)
    except bridge.BridgeError:
        return
    assert (list(typed), len(typed)) == (list(frame), len(frame))
    for name in frame:
        for cell, back in zip(frame[name], typed[name], strict=True):
            is_blank = cell is None or (back is None and cell in {*BLANK_MARKS, "None"})
            assert back is None if is_blank else back == (cell if form == "xlsx" else str(cell))
    for own, back in zip(profiles(frame), profiles(read), strict=True):
        assert own.kind == back.kind or own.fault
        if own.kind != "dates" and not own.fault:
            np.testing.assert_array_equal(own.cells, back.cells)


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"quoting": 1}])
def test_a_large_file_means_what_a_small_one_does(tmp_path, options):
    rng, rows = np.random.default_rng(0), 4000
    frame = pd.DataFrame({"x": rng.normal(size=rows), "code": ["1"] * (rows - 1) + ["01"], "sky": "fog"})
    frame.loc[7, ["x", "sky"]] = None
    frame["price"], frame["part"] = np.resize([1.25, 2.75], rows), np.resize(["1.11", "1.10", "1.1"], rows)
    frame.to_csv(tmp_path / "a.csv", index=False, **options)
    read = bridge.load_cases(tmp_path / "a.csv", numbers=True)
    pd.testing.assert_frame_equal(read.fillna(np.nan), frame, check_dtype=False, check_exact=True)
    typed = pd.read_csv(tmp_path / "a.csv", sep=options.get("sep", ","), dtype=str)
    assert bridge.load_cases(tmp_path / "a.csv")["x"][8:].tolist() == typed["x"][8:].tolist()


@pytest.mark.parametrize("cell", ["n.a.", "inf", "1,5"])
def test_a_slip_at_the_end_of_a_large_file_has_its_line(tmp_path, cell):
    text = pd.DataFrame({"x": [*np.random.default_rng(0).normal(size=4000), cell], "y": 1}).to_csv(index=False)
    with pytest.raises(bridge.FormatError, match=f"'{cell}' in line 4002"):
        bridge.load_cases(written(tmp_path, "a.csv", text), numbers=True)


def test_dates_in_a_large_file_keep_their_text_and_their_slips(tmp_path):
    days = pd.date_range("2000-01-01", periods=3000, name="date")
    text = pd.DataFrame({"x": np.arange(3000) % 7 / 2}, days).to_csv()
    path = written(tmp_path, "a.csv", text)
    assert bridge.load_sequences(path)[0].index.tolist() == days.tolist()
    assert bridge.load_cases(path)["date"].tolist() == days.strftime("%Y-%m-%d").tolist()
    with pytest.raises(bridge.BridgeError, match="line 14: '2000-01-13' is not a date"):
        bridge.load_sequences(path, date_format="%Y-%d-%m")
    for slip in ("2008-02-30", "2008-03-19T00:00+01:00"):
        with pytest.raises(bridge.BridgeError, match=r"line 3002: .* is not a date"):
            bridge.load_sequences(written(tmp_path, "a.csv", f"{text}{slip},1.5\n"))
