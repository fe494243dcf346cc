"""A pandas table means what its labels say, in whatever order it lists them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import bridge
from bridge.chapter import weather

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


@pytest.mark.parametrize(
    ("table", "message"), [(GRASS.T, "transposed"), (GRASS.rename({"no": "not"}), "labels of .* are 'not', 'yes'")]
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


def test_a_fitted_hmm_remembers_its_columns():
    frame = pd.DataFrame(np.random.default_rng(0).normal([0, 50], 1, (40, 2)), columns=["wind", "temp"])
    swapped = frame[["temp", "wind"]]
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
