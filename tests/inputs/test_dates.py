import datetime

import pandas as pd
import pytest

from bridge.inputs.dates import as_dates, holds_dates
from bridge.inputs.notices import RowError


def column(cells):
    return pd.Series(cells, dtype=object)


@pytest.mark.parametrize(
    ("cells", "meant"),
    [
        (
            ["30 May 2024", "1 June 2024", "2 Jul 2024", "3 Sept 2024"],
            ["2024-5-30", "2024-6-1", "2024-7-2", "2024-9-3"],
        ),
        (["May 30th, 2024", "Sat, June 1st, 2024"], ["2024-05-30", "2024-06-01"]),
        (["1/13/2024 12:00:00 AM", "1/13/2024 1:00 PM"], ["2024-01-13", "2024-01-13 13:00"]),
        (["1/2/2024 1:00 PM", None, " 13/2/2024  9:05 am"], ["2024-02-01 13:00", None, "2024-02-13 09:05"]),
        (["2024-01-31 10:00:00 UTC", "2024-01-31T11:00Z"], ["2024-01-31 10:00Z", "2024-01-31 11:00Z"]),
        (["2024-01-31T10:00:00.25+08", "2024-01-31T11:00+08:00"], ["2024-01-31 02:00:00.25Z", "2024-01-31 03:00Z"]),
        (["2024-03", "2024M04", "05/2024", "Jun 2024"], ["2024-03-01", "2024-04-01", "2024-05-01", "2024-06-01"]),
        (["2024Q1", "2024-Q2", "Q4 2024"], ["2024-01-01", "2024-04-01", "2024-10-01"]),
        (["2024-W01", "2024W52"], ["2024-01-01", "2024-12-23"]),
        (["2024年3月1日", "01-Mar-2024 10:00 CET"], ["2024-03-01", "2024-03-01 10:00"]),
        ([datetime.date(2024, 1, 2), "13/01/2024", ""], ["2024-01-02", "2024-01-13", None]),
        (["01/02/2024"] * 300 + ["01/13/2024"], ["2024-01-02"] * 300 + ["2024-01-13"]),
    ],
)
def test_spellings_of_dates(cells, meant):
    assert holds_dates(column(cells))
    assert as_dates(column(cells)).tolist() == [pd.Timestamp(each) for each in meant]


def test_times_of_day_count_from_midnight():
    times = as_dates(column(["9:30", "1:00 PM", datetime.time(14, 15)]))
    assert (times / pd.Timedelta(hours=1)).tolist() == [9.5, 13, 14.25]


def test_one_offset_is_kept_and_several_become_utc():
    assert str(as_dates(column(["2024-01-02T00:00+08:00", "2024-01-03T00:00+08:00"]))[0]) == "2024-01-02 00:00:00+08:00"
    assert str(as_dates(column(["2024-10-27T02:30+02:00", "2024-10-27T02:00+01:00"])).tz) == "UTC"


def test_a_format_reads_text_and_numbers_and_leaves_typed_dates_alone():
    cells = column([datetime.datetime(2024, 1, 2), "03/01/24"])
    assert as_dates(cells, "%d/%m/%y").day.tolist() == [2, 3]
    assert as_dates(pd.Series([20240131, 20240201]), "%Y%m%d").day.tolist() == [31, 1]


@pytest.mark.parametrize(
    "cells", [["1.1", "1.10"], ["18_25"], ["1234-56", "9876-54"], ["2:1"], [2024, 2025], ["May"], ["2024"], [None], []]
)
def test_codes_and_numbers_are_not_dates(cells):
    assert not holds_dates(column(cells))


@pytest.mark.parametrize(
    ("cells", "message", "row"),
    [
        (["01/02/2024", "01/03/2024"], "either way round.*%d/%m/%Y or %m/%d/%Y", None),
        (["1/31/24", "2/1/24"], "two digits.*%m/%d/%y", None),
        (["2024-01-02", "2024-01-03", "2024-02-30"], "'2024-02-30' is not a date", 2),
        (["2024-01-02 10:00", "2024-01-02 11:00Z", "2024-01-02 12:00"], "11:00Z' is not a date like the others", 1),
    ],
)
def test_doubtful_dates_are_refused(cells, message, row):
    assert holds_dates(column(cells))
    with pytest.raises(RowError, match=message) as error:
        as_dates(column(cells))
    assert error.value.row == row


def test_midnight_stays_on_its_day_when_the_clocks_change():
    assert as_dates(column(["2024-03-31T00:00+01:00", "2024-04-01T00:00+02:00"])).day.tolist() == [31, 1]
