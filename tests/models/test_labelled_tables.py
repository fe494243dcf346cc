"""A pandas table means what its labels say, in whatever order it lists them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import bridge
from bridge.chapter import weather
from bridge.report.recipe import code

VARIABLES = {"rain": ["no", "yes"], "grass": ["dry", "wet"]}
GRASS = pd.DataFrame([[0.9, 0.1], [0.2, 0.8]], VARIABLES["rain"], VARIABLES["grass"])


def backwards(table, *axes):
    labelled = (pd.Series if len(axes) == 1 else pd.DataFrame)(table, *axes)
    return labelled.iloc[(slice(None, None, -1),) * len(axes)]


def test_networks():
    rain = pd.Series(["yes"] * 9 + ["no"]).value_counts(normalize=True)
    net = bridge.BayesianNetwork(VARIABLES, {"grass": ["rain"]}, {"rain": rain, "grass": GRASS.iloc[::-1, ::-1]})
    assert bridge.infer(net)["grass"]["wet"] == approx(0.1 * 0.1 + 0.9 * 0.8)
    field = bridge.MarkovNetwork({"a": [1, 2]}, [(["a"], pd.Series([1, 3]))])
    assert bridge.infer(field)["a"][2] == approx(0.75)


def test_the_tables_that_counting_makes():
    cases, both = pd.DataFrame({"a": ["no"] * 4 + ["yes"] * 4, "b": ["yes", "yes", "yes", "no"] * 2}), ["no", "yes"]
    rows = [part["b"].value_counts(normalize=True) for _, part in cases.groupby("a")]
    tables = {"a": cases[["b"]].value_counts(normalize=True), "b": rows}
    net = bridge.BayesianNetwork({"a": both, "b": both}, {"b": ["a"]}, tables)
    assert [net.tables["a"].tolist(), *net.tables["b"].tolist()] == [[0.25, 0.75]] * 3
    field = bridge.MarkovNetwork(net.variables, [(["a", "b"], pd.crosstab(cases["b"], cases["a"]))])
    assert field.factors[0][1].tolist() == [[1, 3], [1, 3]]


def test_the_columns_of_emissions():
    means = pd.DataFrame({"wind": [5, 2], "temp": [10, 20]}, index=["cold", "warm"])
    dynamics, normal = (["cold", "warm"], [0.5, 0.5], np.eye(2)), bridge.Gaussian(means, means[["temp", "wind"]])
    named, unnamed = bridge.HMM(*dynamics, normal, ["temp", "wind"]), bridge.HMM(*dynamics, normal)
    assert named.emissions == bridge.Gaussian([[10, 5], [20, 2]], [[10, 5], [20, 2]])
    assert bridge.log_likelihood(unnamed, means[:1]) == approx(bridge.log_likelihood(named, means[:1]))
    with pytest.raises(bridge.ModelError, match="transposed"):
        bridge.HMM(*dynamics, bridge.Poisson(means.T))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (GRASS.T, "transposed"),
        (GRASS.rename({"no": "not"}), "labels of .* are 'not', 'yes'"),
        (GRASS.set_axis([False, True]), "are False, True"),
    ],
)
def test_wrong_labels_are_refused(table, message):
    with pytest.raises(bridge.ModelError, match=message):
        bridge.MarkovNetwork(VARIABLES, [(["rain", "grass"], table)])


def test_chains():
    model = weather()[0]
    states, symbols = model.states, model.emissions.symbols
    dynamics = states, backwards(model.start, states), backwards(model.transitions, states, states)
    emissions = bridge.Categorical(symbols, backwards(model.emissions.probabilities, states, symbols))
    assert bridge.HMM(*dynamics, emissions) == model
    assert bridge.HMM(*dynamics, bridge.Poisson(backwards([1, 2], states))).emissions == bridge.Poisson([1, 2])
    for means in (backwards([1, 2], states), pd.Series([1, 2], states), [1, 2]):
        normal = bridge.Gaussian(means, backwards([3, 4], states))
        assert bridge.HMM(*dynamics, normal).emissions == bridge.Gaussian([1, 2], [3, 4])
    assert bridge.CRF(states, transitions=dynamics[2]) == bridge.CRF(states, transitions=model.transitions)


def test_a_gaussian_field():
    names, precision = ["x", "y"], [[2, -1], [-1, 3]]
    field = bridge.GaussianField(names, backwards([1, 2], names), backwards(precision, names, names))
    assert field == bridge.GaussianField(names, [1, 2], precision)


def test_priors():
    counts = pd.Series({"yes": 8, "no": 1})
    net = bridge.BayesianNetwork({"rain": ["no", "yes"]}, {}, {"rain": [0.5, 0.5]})
    fitted = bridge.fit(net, pd.DataFrame({"rain": ["no"]}), priors={"rain": counts})
    assert fitted.model.tables["rain"] == approx([0.2, 0.8])
    chain = bridge.MarkovChain(["no", "yes"], [0.5, 0.5], np.full((2, 2), 0.5))
    assert bridge.fit(chain, [["no", "no"]], priors={"start": counts}).model.start == approx([0.2, 0.8])


def test_symbols_in_a_frame_and_sequences_by_key():
    days = pd.DataFrame({"sky": ["sun", "sun", "sun", "fog"]})
    for data in (days, {"first": days[:2], "second": days[2:]}):
        assert bridge.fit(1, data).model.emissions.probabilities[0] == approx([0.25, 0.75])
    with pytest.raises(bridge.EvidenceError, match="groupby"):
        bridge.fit(1, days.groupby([0, 0, 1, 1])["sky"])


def test_the_code_in_a_report_keeps_the_columns():
    model = bridge.HMM([0], [1], [[1]], bridge.Gaussian([[10, 5]], [[9, 1]]), ["temp", "wind"])
    days = pd.DataFrame({"wind": [5, pd.NA], "temp": [10, 11]}, dtype="Float64")
    result, rerun = bridge.compare(model, days, ["exact"], seed=0), {"model": model}
    exec("\n".join(line for line in code(result, None) if line != "model = ..."), rerun)
    expected = stats.norm.logpdf([5, 10, 11], [5, 10, 10], [1, 3, 3]).sum()
    assert rerun["result"].answers["exact"].log_z == approx(expected)


@pytest.mark.parametrize("columns", [["wind", "temp"], [1, 2]])
def test_a_fitted_hmm_remembers_its_columns(columns):
    frame = pd.DataFrame(np.random.default_rng(0).normal([0, 50], 1, (40, 2)), columns=columns)
    swapped = frame[columns[::-1]]
    model = bridge.fit(1, [frame[:20], swapped[20:]], seed=0).model
    assert model.emissions.means[0] == approx(frame.mean().to_numpy())
    expected = bridge.log_likelihood(model, frame.to_numpy())
    assert bridge.log_likelihood(model, swapped.assign(remark="fine")) == expected
    assert bridge.infer_many(model, [swapped]).log_z == approx([expected])


def test_a_crf_reads_a_row_as_a_mapping():
    crf = bridge.CRF(["noun", "verb"], {"word:time": {"noun": 1.0}, "size": {"verb": 0.5}})
    frame = pd.DataFrame({"word": ["time", "flies"], "size": [4, 5]})
    for steps in (frame, [row for _, row in frame.iterrows()]):
        assert bridge.infer(crf, steps)[0]["noun"] == approx(1 / (1 + np.e))


def test_sequences_in_a_mapping_keep_their_keys():
    frame = bridge.most_probable_many(weather()[0], {"b": ["out", "home"], "a": ["out"]}).to_frame()
    assert frame.index.tolist() == [("b", 0), ("b", 1), ("a", 0)]
