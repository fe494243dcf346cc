"""Layouts that real tables have, and advice that is pasted back."""

import re
from ast import literal_eval

import numpy as np
import pandas as pd
import pytest

import bridge
from bridge.cli.output import in_shell_words

RNG = np.random.default_rng(0)
FIRMS = pd.DataFrame(
    {
        "firm": np.repeat(list("abcd"), 12),
        "year": np.tile(np.arange(1990, 2002), 4),
        "sales": RNG.normal(50, 5, 48).round(2),
        "cost": RNG.normal(0, 1, 48).round(2),
    }
)
ONE = FIRMS[:12].drop(columns=["firm", "year"])
MODEL = bridge.HMM([0], [1], [[1]], bridge.Gaussian([[50, 0]], [[25, 1]]), columns=["sales", "cost"])
DAYS = pd.date_range("2024-01-25", periods=12)


def saved(folder, frame, **options):
    frame.to_csv(folder / "a.csv", index=False, **options)
    return folder / "a.csv"


def refusal(verb, *arguments, **options):
    with pytest.raises(bridge.BridgeError) as caught:
        verb(*arguments, **options)
    return str(caught.value)


def test_loaded_numbers_keep_their_titles_and_keys(tmp_path):
    turned = bridge.load_sequences(saved(tmp_path, FIRMS[["firm", "year", "cost", "sales"]]), by="firm")
    assert type(turned[0]) is np.ndarray
    assert bridge.fit(1, turned).model.columns == ("cost", "sales")
    assert bridge.log_likelihood(MODEL, turned) == pytest.approx(bridge.log_likelihood(MODEL, FIRMS, by="firm"))
    assert bridge.infer_many(MODEL, turned).keys == list("abcd")
    for steps in turned:
        steps[:, 1] -= 50
    assert bridge.fit(1, turned).model.emissions.means[0, 1] == pytest.approx(FIRMS["sales"].mean() - 50)
    turned.reverse()
    assert bridge.infer_many(bridge.fit(1, turned).model, turned).keys is None


def test_loaded_numbers_are_checked_for_an_id(tmp_path):
    path = saved(tmp_path, FIRMS[["sales"]].assign(rownames=range(48)))
    assert "'rownames' looks like an id" in refusal(bridge.fit, 1, bridge.load_sequences(path))


TIMES = {
    "obs": DAYS.strftime("%Y%m%d").astype(int),
    "period": pd.period_range("2023-07", periods=12, freq="M").strftime("%Y%m").astype(int),
    "fiscal_year": np.arange(1990, 2002),
    "Days": np.arange(12),
    "elapsedTime": np.arange(12) / 4,
}


@pytest.mark.filterwarnings("ignore:The column .* is taken for the time")
@pytest.mark.parametrize("title", TIMES)
def test_newest_first_is_refused_under_other_titles(tmp_path, title):
    log = ONE.assign(**{title: TIMES[title]})
    assert bridge.fit(1, log).model.columns == ("sales", "cost")
    newest = log[::-1].reset_index(drop=True)
    for call in [
        (bridge.fit, 1, newest),
        (bridge.infer, MODEL, newest),
        (bridge.load_sequences, saved(tmp_path, newest)),
    ]:
        assert "do not run forwards" in refusal(*call)


def test_a_measurement_with_a_word_of_time_in_its_title_is_observed():
    assert "reaction_time" in bridge.fit(1, ONE.rename(columns={"cost": "reaction_time"})).model.columns


def test_a_counter_that_the_model_does_not_read_shows_the_order():
    assert "'visit' counts down" in refusal(bridge.infer, MODEL, ONE.assign(visit=range(12, 0, -1)))
    wearing = ONE.assign(cycle=range(12), left=range(12, 0, -1))
    assert bridge.infer(MODEL, wearing).log_z == bridge.infer(MODEL, ONE).log_z


@pytest.mark.parametrize("label", ["Total", "Average"])
def test_a_row_of_totals_is_refused_in_a_frame_too(tmp_path, label):
    sales = pd.DataFrame({"kind": ["a", "b"] * 6}).join(ONE)
    network = bridge.fit("network", sales).model
    sales.loc[12] = [label, *ONE.sum()]
    by_label = sales.set_index("kind")
    calls = [(bridge.fit, "network", sales), (bridge.fit, 1, sales), (bridge.infer, MODEL, by_label)]
    for call in [*calls, (bridge.log_likelihood, network, by_label), (bridge.load_cases, saved(tmp_path, sales))]:
        assert f"row of totals ({label!r})" in refusal(*call)
    assert label in bridge.fit("network", sales.astype({"kind": "category"})).model.variables["kind"]


def test_a_number_with_two_readings_is_refused_even_as_text(tmp_path):
    (path := tmp_path / "a.csv").write_text("kg;price\n2.705;15,9\n3.560;33,9\n")
    assert "decimal=" in refusal(bridge.load_cases, path)
    assert bridge.load_cases(path, decimal=",")["kg"].tolist() == ["2705", "3560"]


def test_a_unit_that_is_out_of_order_marks_only_itself():
    swapped = FIRMS.copy()
    swapped.loc[[14, 15], "year"] = [1993, 1992]
    units = [rows.drop(columns="firm") for _, rows in swapped.groupby("firm")]
    for batch in (bridge.infer_many(MODEL, swapped, by="firm"), bridge.most_probable_many(MODEL, units)):
        assert batch.possible.tolist() == [True, False, True, True]
        assert "do not run forwards at step 3 (1992)" in batch.why_impossible(1)
        assert len(batch.to_frame()) == 36
    assert "do not run forwards" in refusal(bridge.infer_many, MODEL, FIRMS[::-1], by="firm")
    assert "do not run forwards" in refusal(bridge.log_likelihood, MODEL, swapped, by="firm")


MONTHS = pd.date_range("2023-07-01", periods=12, freq="MS")


@pytest.mark.parametrize(
    "times",
    [
        {"year": MONTHS.year, "month": MONTHS.strftime("%b")},
        {"year": 2023, "month": MONTHS.strftime("%B")},
        {"week": DAYS.strftime("%U").astype(int), "day": DAYS.strftime("%a")},
    ],
)
def test_months_and_weekdays_may_be_names(times):
    log = ONE.assign(**times)
    assert bridge.fit(1, log).model.columns == ("sales", "cost")
    assert "do not run forwards" in refusal(bridge.fit, 1, log[::-1].reset_index(drop=True))


def test_a_column_that_is_constant_within_each_unit_is_no_id():
    diets = FIRMS.assign(diet=FIRMS["firm"].map({"a": "x", "b": "x", "c": "y", "d": "z"}))
    assert "diet" in bridge.fit(1, diets, by="firm").model.columns


def test_advice_on_dates_in_a_frame_can_be_pasted():
    frame = ONE.assign(date=MONTHS.strftime("%d/%m/%Y"))
    exec(re.search(r"frame\[.*?\)", refusal(bridge.fit, 1, frame))[0], {"frame": frame, "pandas": pd})
    assert frame["date"].tolist() == MONTHS.tolist()
    slipped = ONE.assign(date=[*DAYS[:11].strftime("%Y-%m-%d"), "2024-02-3o"])
    assert re.fullmatch(r"In row 11: '2024-02-3o' is not a date[^=]*", refusal(bridge.fit, 1, slipped))


@pytest.mark.parametrize("columns", [{"active": [0, 1] * 6}, {"barn": np.repeat(list("xyz"), 4)}])
def test_advice_on_families_can_be_pasted(columns):
    message = refusal(bridge.fit, 1, frame := ONE.assign(**columns))
    (advice,) = re.findall(r"emissions=(\{.*?\})", message)
    assert "columns=" not in message and "emissions=" not in in_shell_words(message)
    assert bridge.fit(1, frame, emissions=literal_eval(advice)).model.columns == tuple(frame)


def test_one_refusal_names_all_that_stands_in_the_way_of_an_hmm():
    raw = FIRMS.assign(user_id=[1, 2] * 24, remark=[f"see {n}" for n in range(48)], unused=None)
    names = literal_eval(re.search(r"drop\(columns=(\[.*?\])", refusal(bridge.fit, 1, raw))[1])
    assert bridge.fit(1, raw.drop(columns=names)).model.columns == ("sales", "cost")


def test_a_plain_panel_is_not_advised_to_drop_its_units_and_times():
    message = refusal(bridge.fit, 1, FIRMS)
    assert "by=" in message and "frame.drop" not in message


@pytest.mark.parametrize("template", [1, "network"])
def test_no_advice_leaves_an_empty_table(template):
    ids = pd.DataFrame({"a": [f"a{n}" for n in range(30)], "b": [f"b{n}" for n in range(30)]})
    assert "frame.drop" not in refusal(bridge.fit, template, ids)
