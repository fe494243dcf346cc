"""Verdicts on mixed models. Right draws come from closed forms, and faults are planted in the draws or in the sum."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import special

import bridge
from bridge.core.quiet import quiet
from bridge.engines.builtin.mixed.summing import Summed
from bridge.engines.builtin.mixed.table_sums import TableSum

with quiet():
    import pymc as pm

Y = np.array([-0.4, 0.3, 0.9, 1.4, 2.5])


@cache
def mixture(extra=0):
    """With `extra` variables that nothing reads, there are too many for quadrature."""
    with quiet(), pm.Model() as model:
        z = pm.Bernoulli("z", pm.Beta("p", 2, 2), shape=len(Y))
        pm.Normal("y", 2.0 * z, observed=Y)
        if extra:
            pm.Normal("extra", shape=extra)
    return bridge.from_pymc(model)


def right_draws(extra=0, shape=(2, 3000)):
    rng, states = np.random.default_rng(0), np.array(list(np.ndindex(*[2] * len(Y))))
    logs = special.betaln(2 + states.sum(axis=1), 7 - states.sum(axis=1)) - ((Y - 2 * states) ** 2).sum(axis=1) / 2
    z = states[rng.choice(len(states), shape, p=special.softmax(logs))]
    draws = {"z": z, "p": rng.beta(2 + z.sum(axis=2), 7 - z.sum(axis=2))}
    return draws | {"extra": rng.normal(size=(*shape, extra))} if extra else draws


def test_right_draws_agree_with_quadrature_as_a_frame():
    draws = right_draws(shape=(1, 16_000))
    frame = pd.DataFrame({"p": draws["p"][0], **{f"z[{k}]": draws["z"][0, :, k] for k in range(5)}})
    assert bridge.judge(mixture(), None, frame).status == "agrees"


def test_draws_are_tested_against_the_model():
    draws = right_draws(3)
    assert bridge.judge(mixture(3), None, draws).status == "passes"
    flipped = draws["z"] | (np.random.default_rng(1).random(draws["z"].shape) < [0, 0.1, 0, 0, 0])
    for faulty, words in (
        ({"z": flipped}, "z[1] are"),
        ({"p": draws["p"][::-1]}, "too loosely"),
        ({"extra": 0.85 * draws["extra"]}, "too narrowly"),
    ):
        verdict = bridge.judge(mixture(3), None, draws | faulty)
        assert (verdict.status, words in verdict.reason) == ("disagrees", True)
    with pytest.raises(bridge.EvidenceError, match="whole numbers from 0 to 1"):
        bridge.judge(mixture(3), None, draws | {"z": draws["z"] + 1})


def test_draws_are_tested_where_there_is_no_sum():
    with quiet(), pm.Model() as model:
        pm.Normal("total", pm.Bernoulli("z", 0.3, shape=30).sum() + pm.Poisson("n", 100))
    rng = np.random.default_rng(0)

    def verdict(share, rate):
        z, n = rng.random((2, 800, 30)) < share, rng.poisson(rate, (2, 800))
        return bridge.judge(model, None, {"z": z, "n": n, "total": rng.normal(z.sum(axis=2) + n)})

    assert (right := verdict(0.3, 100)).status == "passes"
    assert "A missed mode is not ruled out" in right.reason
    assert verdict(0.4, 100).status == "disagrees"


def test_states_that_single_moves_cannot_reach_are_missed_modes():
    with quiet(), pm.Model() as model:
        z, _ = pm.Bernoulli("z", 0.5, shape=2), pm.Normal("x", shape=4)
        pm.Potential("same", pm.math.switch(pm.math.eq(z[0], z[1]), 0, -np.inf))
    draws = {"z": np.ones((2, 500, 2), int), "x": np.random.default_rng(0).normal(size=(2, 500, 4))}
    verdict = bridge.judge(model, None, draws)
    assert (verdict.status, "No draw has z[0] = 0" in verdict.reason) == ("unconverged", True)
    verdict = bridge.judge(model, None, draws | {"z": draws["z"] * [1, 0]})
    assert (verdict.status, verdict.blamed) == ("disagrees", {"z[0]": 1, "z[1]": 0})
    assert "z[0] = 1, z[1] = 0, which 'same' rules out" in verdict.reason


def tilted(monkeypatch):
    total = TableSum.__call__
    monkeypatch.setattr(
        TableSum, "__call__", lambda self, logs: total(self, logs + 0.4 * (np.arange(logs.shape[1]) % 2))
    )


def misaveraged(monkeypatch):
    conditionals = Summed._conditionals
    monkeypatch.setattr(Summed, "_conditionals", lambda self, logs: conditionals(self, logs)[:, ::-1])


@pytest.mark.parametrize(("plant", "extra"), [(tilted, 0), (misaveraged, 3)])
def test_a_fault_in_the_sum_is_not_trusted(plant, extra, monkeypatch):
    plant(monkeypatch)
    verdicts = bridge.compare(mixture(extra), None, ["exact", "nuts"], seed=0, chains=2, draws=900).verdicts
    assert [verdict.status for verdict in verdicts.values()] == ["skipped" if extra else "disagrees", "disagrees"]
    assert bridge.judge(mixture(extra), None, right_draws(extra)).status == "passes"
