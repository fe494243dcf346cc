"""The quantiles of forecasts, and forecasts that average over draws of the parameters."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import bridge
from tests.dynamic_cases import pump

MOVES = [[0.8, 0.2], [0.3, 0.7]]


def test_quantiles_are_those_of_the_mixture():
    ahead = bridge.forecast(pump(), [{"heat": 62}], 5, quantiles=[0.1, 0.975])
    assert list(ahead.quantiles) == [("heat", "10%"), ("heat", "97.5%")]
    for step, quantiles in ahead.quantiles.iterrows():
        below = stats.norm.cdf(quantiles.to_numpy()[:, None], [60, 75], [2, 3]) @ ahead.states["wear"].loc[step]
        assert below == approx([0.1, 0.975])


def test_quantiles_of_counts_are_counts():
    model = bridge.HMM([0, 1], [1, 0], MOVES, bridge.Poisson([1, 20]))
    cdf = stats.poisson.cdf(np.arange(60)[:, None], [1, 20]) @ MOVES[0]
    assert bridge.forecast(model, [1]).quantiles.loc[1].tolist() == np.searchsorted(cdf, [0.05, 0.5, 0.95]).tolist()


@pytest.mark.parametrize("levels", [[0, 0.5], [5, 95], "median"])
def test_bad_quantiles(levels):
    with pytest.raises(bridge.OptionError, match="quantiles"):
        bridge.forecast(pump(), [{}], quantiles=levels)


def test_a_forecast_from_draws_of_the_parameters_mixes_their_forecasts():
    models = [bridge.HMM([0, 1], [0.5, 0.5], MOVES, bridge.Gaussian([mean, 5], [1, 1])) for mean in (-2, 0, 2)]

    class Fit:
        def posterior_models(self, count):
            return models

    mixed, each = bridge.forecast(Fit(), [0.5, 3], 2), [bridge.forecast(model, [0.5, 3], 2) for model in models]
    assert mixed.states.to_numpy() == approx(np.mean([one.states for one in each], axis=0))
    means, sds = np.transpose([one.observations.loc[3] for one in each])
    assert mixed.observations.loc[3].tolist() == approx([means.mean(), np.sqrt(np.mean(sds**2) + means.var())])
    low = mixed.quantiles.loc[3, "5%"]
    below = [stats.norm.cdf(low, m.emissions.means) @ one.states.loc[3] for m, one in zip(models, each, strict=True)]
    assert np.mean(below) == approx(0.05)


def test_a_forecast_too_far_ahead_is_refused():
    for model, past in ((pump(), [{}]), (bridge.MarkovChain([0, 1], [1, 0], MOVES), [0])):
        with pytest.raises(bridge.TooLarge):
            bridge.forecast(model, past, 10**12)
