"""Exact answers on dynamic networks, in both of their forms, against brute force."""

import math
import tracemalloc
from collections import Counter
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from pytest import approx
from scipy import stats

import bridge
from bridge.engines.builtin.dynamic.dynamic_queries import expected_counts
from bridge.engines.builtin.dynamic.joint_chain import ChainForm
from tests.dynamic_cases import AllStates, figures, pump, random_dynamic_network, random_log
from tests.random_models import seeds

FORMS = pytest.mark.parametrize("form", ["chain", "unrolled"])


def in_form(form):
    return nullcontext() if form == "chain" else patch.object(ChainForm, "suits", return_value=False)


def random_case(seed):
    rng = np.random.default_rng(seed)
    model = random_dynamic_network(rng, zeros=rng.choice([0, 0, 0.3]))
    joint_states = math.prod(model.numbered.sizes.tolist())
    return model, random_log(rng, model, rng.integers(1, 3 if joint_states > 6 else 4))


@FORMS
@settings(max_examples=60)
@given(seeds)
def test_every_query_equals_brute_force(form, seed):
    model, log = random_case(seed)
    truth = AllStates(model, log)
    with in_form(form):
        assert bridge.log_likelihood(model, log) == approx(truth.log_z, abs=1e-9)
        if truth.log_z == -math.inf:
            verbs = bridge.infer, bridge.filtering, bridge.most_probable, bridge.forecast
            for verb in (*verbs, lambda model, log: bridge.sample(model, 1, log)):
                with pytest.raises(bridge.ImpossibleEvidence, match=r"[xy]\d.* = "):
                    verb(model, log)
            return
        answer, filtered = bridge.infer(model, log), bridge.filtering(model, log)
        best, drawn = bridge.most_probable(model, log), bridge.sample(model, 3, log, seed=seed)
    assert [answer.log_z, filtered.log_z] == approx([truth.log_z] * 2, abs=1e-9)
    so_far = [AllStates(model, log[: t + 1]) for t in range(len(log) - 1)] + [truth]
    for name, t in truth.names:
        assert figures(answer[name, t]) == approx(truth.marginal(name, t), abs=1e-7)
        assert figures(filtered[name, t]) == approx(so_far[t].marginal(name, t), abs=1e-7)
    assert dict(best.states) in truth.states
    assert [best.log_weight, truth.log_weight(best.states)] == approx([truth.best] * 2, abs=1e-9)
    for n in range(3):
        state = {(name, t): drawn.loc[(n, t), name] for name, t in truth.names}
        assert truth.log_weight({at: state[at] for at in truth.states[0]}) > -math.inf
        assert {at: state[at] for at in truth.seen} == truth.seen


@FORMS
@settings(max_examples=25)
@given(seeds)
def test_a_forecast_is_the_posterior_of_blank_steps(form, seed):
    rng = np.random.default_rng(seed)
    model = random_dynamic_network(rng)
    log = random_log(rng, model, 1)
    steps = 1 if math.prod(model.numbered.sizes.tolist()) > 6 else 2
    truth = AllStates(model, log.reindex(range(1 + steps)))
    with in_form(form):
        ahead = bridge.forecast(model, log, steps)
    for name, t in truth.names[len(model.variables) :]:
        table = ahead.observations if model.variables[name] is float else ahead.states
        assert table[name].loc[t].tolist() == approx(truth.marginal(name, t), abs=1e-7)


@FORMS
@settings(max_examples=30)
@given(seeds)
def test_expected_counts_over_several_logs(form, seed):
    rng = np.random.default_rng(seed)
    model = random_dynamic_network(rng)
    logs = [random_log(rng, model, steps) for steps in rng.integers(1, 3, rng.integers(1, 4))]
    with in_form(form):
        found = expected_counts(model, model.given_many(logs))
    truths = [AllStates(model, log) for log in logs]
    assert found.log_z == approx([truth.log_z for truth in truths])
    with_children = {
        parent for arrows in (model.previous, model.parents) for each in arrows.values() for parent in each
    }
    for tables, counted in ((model.start, found.start), (model.tables, found.tables)):
        assert counted.keys() == tables.keys()
        for name, table in tables.items():
            steps = [(truth, t) for truth in truths for each, t in truth.names if each == name]
            used = [truth.row(truth.states[0], name, t)[0] is table for truth, t in steps]
            if model.variables[name] is float:
                none = np.zeros(table.state_count)
                expected = np.array([s[0].weights(name, s[1]) if u else none for s, u in zip(steps, used, strict=True)])
            else:
                expected = np.zeros(table.shape)
                for (truth, t), uses in zip(steps, used, strict=True):
                    if uses and (form == "unrolled" or name in with_children or (name, t) in truth.seen):
                        for state, chance in zip(truth.states, truth.chances, strict=True):
                            expected[truth.row(state, name, t)[1]][model.variables[name].index(state[name, t])] += (
                                chance
                            )
            assert counted[name] == approx(expected, abs=1e-9)


@settings(max_examples=12)
@given(seeds)
def test_the_other_engines_agree(seed):
    rng = np.random.default_rng(seed)
    model = random_dynamic_network(rng)
    log = random_log(rng, model, 3)
    exact = bridge.infer(model, log)
    for method in ("elimination", "propagation", "enumeration"):
        other = bridge.infer(model, log, method)
        assert other.log_z == approx(exact.log_z, abs=1e-9)
        assert other.by_step().to_numpy() == approx(exact.by_step().to_numpy(), abs=1e-7)


@FORMS
def test_logs_are_drawn_from_the_joint_posterior(form):
    log = pd.DataFrame({"alarm": ["off", None, "on"], "heat": [65, None, 66]})
    truth = AllStates(pump(), log)
    with in_form(form):
        drawn = bridge.sample(pump(), 20_000, log, seed=0)
    counts = Counter(map(tuple, drawn[["wear", "alarm"]].to_numpy().reshape(-1, 6).tolist()))
    cells = [(counts[tuple(s.values())], 20_000 * p) for s, p in zip(truth.states, truth.chances, strict=True) if p]
    assert stats.chisquare(*zip(*cells, strict=True)).pvalue > 0.01
    heat = drawn["heat"].xs(1, level="step")
    assert [heat.mean(), heat.std()] == approx(truth.marginal("heat", 1), abs=0.15)


def test_a_long_log_equals_the_same_model_as_an_hmm():
    model, steps = pump(), 200_000
    log = bridge.sample(model, 1, steps=steps, seed=0).loc[0].drop(columns="wear")
    log = log.mask(np.random.default_rng(0).random(log.shape) < 0.2)
    sensors = {"alarm": bridge.Categorical(["off", "on"], model.tables["alarm"]), "heat": model.tables["heat"]}
    hmm = bridge.HMM(["ok", "worn"], model.start["wear"], model.tables["wear"], bridge.Mixed(sensors))
    for verb in (bridge.infer, bridge.filtering):
        answer, expected = verb(model, log), verb(hmm, log)
        assert answer.log_z == approx(expected.log_z, rel=1e-11)
        assert np.abs(answer.by_step()["wear"].to_numpy() - expected.to_numpy()).max() < 1e-9


def test_a_wild_reading_does_not_swamp_the_other_sensors():
    model = bridge.DynamicNetwork(
        {"a": [0, 1], "b": [0, 1], "y": float, "z": float},
        parents={"y": ["a"], "z": ["b"]},
        tables={"a": "uniform", "b": "uniform", "y": bridge.Gaussian([0, 1], [1, 2]), "z": bridge.Poisson([1, 3])},
    )
    odds = 3 * math.exp(-3) / math.exp(-1)
    assert bridge.infer(model, [{"y": 1e12, "z": 1}])["b", 0][1] == approx(odds / (1 + odds))


def chains(count, coupled):
    """Binary chains with a sensor each. Coupled ones depend on three others, which makes the network very wide."""
    rng, names = np.random.default_rng(0), [f"x{n}" for n in range(count)]
    previous = {name: rng.choice(names, 3, replace=False).tolist() if coupled else [name] for name in names}
    tables = {name: rng.dirichlet([1, 1], [2] * len(previous[name])) for name in names}
    return bridge.DynamicNetwork(
        dict.fromkeys(names, (0, 1)) | {f"y{name}": float for name in names},
        previous,
        {f"y{name}": [name] for name in names},
        dict.fromkeys(names, "uniform"),
        tables | {f"y{name}": bridge.Gaussian([0, 1], [1, 1]) for name in names},
    )


def test_thirty_separate_chains_are_answered_unrolled():
    model = chains(30, coupled=False)
    log = bridge.sample(model, 1, steps=6, seed=0).loc[0].filter(like="y")
    hmm = bridge.HMM([0, 1], [0.5, 0.5], model.tables["x7"], model.tables["yx7"])
    for verb in (bridge.infer, bridge.filtering):
        assert verb(model, log).by_step()["x7"].to_numpy() == approx(verb(hmm, log["yx7"]).to_numpy())
    assert bridge.most_probable(model, log).to_frame()["x7"].tolist() == bridge.most_probable(hmm, log["yx7"]).states


@pytest.mark.parametrize(
    "verb", [bridge.infer, bridge.filtering, bridge.most_probable, bridge.log_likelihood, bridge.forecast]
)
@pytest.mark.parametrize(("wide", "limit"), [(True, None), (False, 2e7)])
def test_too_large_a_job_is_refused_before_it_allocates(verb, wide, limit):
    if wide:
        model = chains(70, coupled=True)
        log = pd.DataFrame(0.5, range(8), [name for name in model.variables if "y" in name])
    else:
        model, log = pump(), pd.DataFrame(index=range(200_000))
    with pytest.raises(bridge.TooLarge):
        verb(model, log, memory_limit=limit)
    tracemalloc.start()
    try:
        with pytest.raises(bridge.TooLarge):
            verb(model, log, memory_limit=limit)
        assert tracemalloc.get_traced_memory()[1] < 2e7
    finally:
        tracemalloc.stop()


def test_many_logs_survive_an_impossible_one():
    logs = {"a": [{"heat": 61}, {"alarm": "on"}], "b": [{"wear": "worn"}, {"wear": "ok"}], "c": [{"heat": 80}]}
    answers, paths = bridge.infer_many(pump(), logs), bridge.most_probable_many(pump(), logs)
    assert answers.log_z == approx([bridge.log_likelihood(pump(), log) for log in logs.values()])
    assert answers[1] is None and "step 1 with wear = ok cannot follow" in answers.why_impossible(1)
    assert answers.to_frame().loc["a"].equals(bridge.infer(pump(), logs["a"]).by_step())
    assert paths.to_numpy().tolist() == [["ok", "off"], ["ok", "on"], ["worn", "on"]]
