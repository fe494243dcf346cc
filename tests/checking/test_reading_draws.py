"""Draws are placed by the names of their dimensions, coordinates and columns."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bridge
from bridge.core.quiet import using_pytensor

with using_pytensor():
    import pymc as pm

COIN = bridge.MarkovNetwork({"a": [0, 1]}, [(("a",), [1, 1])])
MEANS = np.array([[0, 3], [6, 9]])


@pytest.fixture(scope="module")
def model():
    with using_pytensor(), pm.Model(coords={"k": ["u", "v"], "j": [1, 0]}) as model:
        pm.Normal("x", MEANS, dims=("k", "j"))
        pm.Normal("plain", MEANS)
    return model


@pytest.fixture(scope="module")
def right():
    x, plain = np.random.default_rng(0).normal(MEANS, size=(2, 2, 400, 2, 2))
    arrays = {"x": (("chain", "draw", "k", "j"), x), "plain": (("chain", "draw", "plain_dim_0", "plain_dim_1"), plain)}
    return xr.Dataset(
        arrays, {"chain": [0, 1], "draw": range(400), "k": ["u", "v"], "j": [1, 0], "plain_dim_0": [0, 1]}
    )


@pytest.mark.parametrize(
    "form",
    [
        lambda ds: ds.transpose("draw", "chain"),
        lambda ds: {"a": ds["a"].T},
        lambda ds: ds.stack(sample=("draw", "chain")),
    ],
)
def test_stuck_chains_do_not_agree_once_transposed(form):
    stuck = np.repeat(np.random.default_rng(0).permutation(20)[:, None] % 2, 1000, axis=1)
    draws = xr.Dataset({"a": (("chain", "draw"), stuck)}, {"chain": range(20), "draw": range(1000)})
    assert bridge.judge(COIN, None, form(draws)).status == "unconverged"


@pytest.mark.parametrize(
    "form",
    [
        lambda ds: ds.sel(k=["v", "u"]),
        lambda ds: ds.sortby("j").sel(plain_dim_0=[1, 0]).transpose("j", "plain_dim_1", "draw", ...),
        lambda ds: ds.drop_vars(["k", "j"]).isel(draw=slice(None, None, -1)),
    ],
)
def test_right_draws_pass_in_any_order(model, right, form):
    assert bridge.judge(model, None, form(right)).status == "passes"


def test_draws_under_the_wrong_labels_disagree(model, right):
    assert bridge.judge(model, None, right.assign_coords(k=["v", "u"])).status == "disagrees"


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (lambda ds: ds.assign_coords(k=["u", "w"]), "'u', 'w' along 'k', but the model has 'u', 'v'"),
        (lambda ds: ds.sel(k=["u"]), "along 'k'"),
        (lambda ds: ds.rename(draw="iteration"), "Rename"),
    ],
)
def test_what_cannot_be_placed_is_refused(model, right, form, message):
    with pytest.raises(bridge.EvidenceError, match=message):
        bridge.judge(model, None, form(right))


def test_the_vector_of_all_variables_is_read_by_its_labels():
    field = bridge.GaussianField(["p", "q"], [0, 5], np.eye(2))
    draws = np.random.default_rng(0).normal([5, 0], size=(4, 500, 2))
    trace = xr.Dataset({"state": (("chain", "draw", "variable"), draws)}, {"variable": ["q", "p"]})
    assert bridge.judge(field, None, trace).status == "passes"


@pytest.mark.parametrize("low", [1, -2])
def test_the_draws_of_a_pymc_model_are_its_values(low):
    with using_pytensor(), pm.Model() as model:
        pm.Normal("seen", pm.DiscreteUniform("die", low, low + 5), 1, observed=low + 2)
    faces, weights = low + np.arange(6), np.exp(-((np.arange(6) - 2) ** 2) / 2)
    draws = np.random.default_rng(0).choice(faces, (4, 5000), p=weights / weights.sum())
    for given in (model, bridge.from_pymc(model)):
        assert bridge.judge(given, None, {"die": draws}).status == "agrees"
        assert bridge.judge(given, None, {"die": np.maximum(draws - 1, low)}).status == "disagrees"


@pytest.mark.parametrize("form", [pd.DataFrame, dict])
@pytest.mark.parametrize("column", ["weight", "log_w"])
def test_an_unknown_column_is_refused(form, column):
    with pytest.raises(bridge.EvidenceError, match=f"'{column}', which is no variable.*resampled"):
        bridge.judge(COIN, None, form({"a": [0, 1, 1], column: [0.5, 0.25, 0.25]}))
