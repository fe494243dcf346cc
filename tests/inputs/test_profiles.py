import datetime

import numpy as np
import pandas as pd
import pytest

import bridge
from bridge.inputs.cells import Notation
from bridge.inputs.profiles import profile, profiles, refuse_faults


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", " 2 ", "NA", "?", "null", None], [1.5, 2, *[np.nan] * 4]),
        (["1,5", "−2", "<NA>"], [1.5, -2, np.nan]),
        ([None] * 300 + ["1,5", "2,25"], [np.nan] * 300 + [1.5, 2.25]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        ([60.125, 62.375, "61,5"], [60.125, 62.375, 61.5]),
        (["$12", "$1,200.50", "-$3"], [12, 1200.5, -3]),
        (["12,5\xa0€", "3 €"], [12.5, 3]),
        ([f"{age:02}" for age in range(8, 70)], range(8, 70)),
        (["2", "2.0", "2.5"], [2, 2, 2.5]),
        (np.array([1.2, 3], np.float32), [1.2, 3]),
        (pd.Series(pd.arrays.SparseArray([1.5, np.nan])), [1.5, np.nan]),
    ],
)
def test_numbers_however_they_are_written(cells, expected):
    found = profile(cells, "x")
    assert (found.kind, found.slip, found.doubt) == ("numbers", None, None)
    np.testing.assert_array_equal(found.cells, expected)


@pytest.mark.parametrize(
    "words",
    [
        ["APAC", "EU", "NA"],
        ["*", "**", "***"],
        ["12345678901234567", "12345678901234568"],
        ["01", "1", "2"],
        ["1", "2", "3", "4+"],
        ["100_200", "18_25", "26_35"],
        ["10%", "20%"],
        ["None", "mild"],
        ["AA", "Aa", "aa"],
        ["AABB", "Aabb", "aabb"],
    ],
)
def test_no_word_is_lost_or_merged(words):
    found = profile([words[0]] * 300 + words * 3, "x")
    assert (found.kind, found.values, found.fault) == ("words", words, None)


@pytest.mark.parametrize("template", [2, "network"])
def test_lists_in_cells_are_refused(template):
    with pytest.raises(bridge.EvidenceError, match="'x' holds a set, list or mapping"):
        bridge.fit(template, pd.DataFrame({"heat": [1.5, 2.5], "x": [[1], [2]]}))


def test_a_word_takes_its_commonest_letter_case_with_a_note():
    found = profile(["Good", "GOOD", "bad", "Good", "good"], "x")
    assert found.cells.tolist() == ["Good", "Good", "bad", "Good", "Good"]
    assert "'GOOD' as 'Good', 'good' as 'Good'" in found.notes[0]


@pytest.mark.parametrize("text", ["to be or not to be?!", "3151166"])
def test_the_letters_of_a_bare_text_are_its_symbols(text):
    assert set(bridge.fit(1, list(text), restarts=0).model.emissions.symbols) == set(text)


def test_typed_words():
    assert profile(pd.Series([2**60, 2**60 + 1] * 2)).values == [str(2**60), str(2**60 + 1)]
    assert profile([True, 1, "a", False, 0, "b"]).values == ["0", "1", "False", "True", "a", "b"]
    assert profile(pd.Series(pd.Categorical(["NA"], ["b", "NA"]))).values == ["b", "NA"]


@pytest.mark.parametrize("mark", ["NA", "?", "<NA>", "*"])
def test_a_mark_among_words_is_a_blank_with_a_note(mark):
    found = profile(["YES", "NO", mark, " NO"], "x")
    assert found.cells.tolist() == ["YES", "NO", None, "NO"]
    assert f"1 cell(s) with {mark!r}" in found.notes[0]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.1"] * 300 + ["1.10", "1.2"], "both '1.1' and '1.10'"),
        ([*map(str, range(1, 30)), "01"], "both '01' and '1'"),
        ([f"{code:05}" for code in range(9990, 10020)] * 2, "numbers or codes"),
        ([f"{share}%" for share in range(100)] * 2, "unit '%'"),
        ([f"{mass}.5 kg" for mass in range(30)] * 2, "unit 'kg'"),
        (["60.125", "62.375", "61,5"], "'60.125' in row 0 has a mark"),
        (["1,234", "2"], "decimals or thousands"),
        ([*np.arange(500) / 4, "n.a."], "'n.a.' in row 500 is not a number"),
        ([1.5, np.inf, 2.5], "is infinite"),
        (["a", "b", "#REF!"], "the error #REF! in row 2"),
        (["01/02/2024", "NA"], "dates"),
        ([datetime.date(2024, 1, 2)], "dates"),
        (pd.period_range("2024", periods=3, freq="M").to_series(), "dates"),
        (["NA", None], "blank in every row"),
        (np.arange(100), "looks like an id"),
        ([f"P{n}" for n in range(9)], "id or free text"),
    ],
)
def test_columns_that_cannot_be_fitted(cells, message):
    assert message in profile(cells, "x").fault


def test_the_decimal_mark_may_come_from_another_column_or_from_the_user():
    first, _ = profiles(pd.DataFrame({"a": ["1,234", "2"], "b": ["0,5", "1"]}))
    assert first.cells.tolist() == [1.234, 2]
    assert profile(["1.234", 1.234], "x", Notation(",")).cells.tolist() == [1234, 1.234]
    assert "decimals or thousands" in profile(["1.234"], "x", Notation(point_is_doubtful=True)).slip


def test_one_refusal_names_every_bad_column_and_its_remedy_works():
    frame = pd.DataFrame({"id": range(50), "day": pd.date_range("2024", periods=50), "sex": ["f", "m"] * 25, "n": None})
    with pytest.raises(bridge.EvidenceError, match=r"'id'.*'day'.*'n'") as refusal:
        refuse_faults(profiles(frame))
    remedy = str(refusal.value).partition("Use ")[2].partition(" to leave")[0]
    assert list(eval(remedy)) == ["sex"]
