"""Measurements and long sequences as factor graphs, through every verb that uses one."""

import itertools
import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import bridge
from bridge.chapter import weather
from bridge.core.limits import Limits
from bridge.engines.builtin.graph.case_batches import CaseSolver
from bridge.models.cases import read_cases
from tests.measured_models import MeasuredTruth, random_measured, random_reading
from tests.random_models import seeds

DOGS = bridge.BayesianNetwork(
    variables={"kg": float, "breed": ["small", "large"], "pups": float},
    parents={"kg": ["breed"], "pups": ["breed"]},
    tables={"breed": [0.5, 0.5], "kg": bridge.Gaussian([10, 20], [9, 9]), "pups": bridge.Poisson([0, 5])},
)


def assert_right(answer, truth, evidence):
    assert answer.log_z == pytest.approx(truth.log_z, abs=1e-9)
    for name in answer:
        if name in truth.model.variables:
            assert list(answer[name].values()) == pytest.approx(truth.joint([name]), abs=1e-10)
        else:
            assert answer[name] == pytest.approx((evidence[name], 0) if name in evidence else truth.moments(name))


@settings(max_examples=40)
@given(seeds)
def test_measurements_equal_brute_force_alone_and_in_batches(seed):
    rng = np.random.default_rng(seed)
    model = random_measured(rng)
    cases = [{}, *(random_reading(rng, model) for _ in range(3))]
    frame, target = pd.DataFrame(cases), str(rng.choice(list(model.variables)))
    batches = bridge.infer_many(model, frame), bridge.infer_many(model, frame, targets=target)
    for case, whole, one, best in zip(cases, *batches, bridge.most_probable_many(model, frame), strict=True):
        truth = MeasuredTruth(model, case)
        if truth.log_z == -math.inf:
            assert whole is one is best is None
            continue
        assert (set(whole), list(one)) == (set(model.variables), [target])
        for answer in (whole, one, bridge.infer(model, case), bridge.infer(model, case, targets=target)):
            assert_right(answer, truth, case)
        assert (best.log_weight, bridge.most_probable(model, case).log_weight) == pytest.approx((truth.best,) * 2)


@settings(max_examples=20)
@given(seeds)
def test_expected_counts_under_other_tables_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    model, weights = random_measured(rng), rng.uniform(1, 3, 3)
    cases = [random_reading(rng, model) for _ in weights]
    flat = {name: "uniform" if states is not float else model.tables[name] for name, states in model.variables.items()}
    template = bridge.BayesianNetwork(model.variables, model.parents, flat)
    solver = CaseSolver(template, read_cases(template, cases))
    counts = solver.expected_counts(model.potentials, [each.family for each in model.measurements], weights)
    truths = [MeasuredTruth(model, case) for case in cases]
    assert counts.log_z == pytest.approx([truth.log_z for truth in truths])
    possible = np.flatnonzero(counts.log_z > -np.inf)
    for name, table in zip(model.numbered.names, counts.tables, strict=True):
        expected = sum(weights[case] * truths[case].joint([*model.parents[name], name]) for case in possible)
        assert table == pytest.approx(expected, abs=1e-10)
    for measurement, beliefs in zip(model.measurements, counts.parents, strict=True):
        for case in possible:
            assert beliefs[case] == pytest.approx(truths[case].joint(model.parents[measurement.name]).ravel())


def test_measurements_in_a_plan_that_is_cut_into_slices():
    rng, causes = np.random.default_rng(0), [f"c{v}" for v in range(16)]
    parents = {f"{a} {b}": [a, b] for a, b in itertools.combinations(causes, 2)}
    tables = dict.fromkeys(causes, "uniform") | {name: bridge.Gaussian(rng.normal(size=4), [9] * 4) for name in parents}
    model = bridge.BayesianNetwork(dict.fromkeys(causes, (0, 1)) | dict.fromkeys(parents, float), parents, tables)
    cases = pd.DataFrame(rng.normal(size=(2, len(parents))), columns=list(parents)).mask(np.eye(2, len(parents)) > 0)
    assert CaseSolver(model, read_cases(model, cases), limits=Limits(4e5)).plan.conditioned
    tight, roomy = bridge.infer_many(model, cases, memory_limit=4e5), bridge.infer_many(model, cases)
    np.testing.assert_allclose(tight.to_frame().astype(float), roomy.to_frame().astype(float))


def test_each_case_gets_its_own_draw():
    solver = CaseSolver(DOGS, read_cases(DOGS, {"kg": [15.9] * 2000, "breed": ["small"] + [None] * 1999}))
    drawn = solver.draw(DOGS.potentials, [each.family for each in DOGS.measurements], 0)
    assert (drawn[0, 0], drawn.mean()) == (0, pytest.approx(1 / (1 + math.exp(-1)), abs=0.035))


def test_a_far_outlier_keeps_its_odds():
    """The two densities at 3,000 kg are near exp(-500,000), and their log ratio is 10 (kg - 15) / 9."""
    for answer in (
        bridge.infer(DOGS, {"kg": 3000, "pups": 0}),
        bridge.infer_many(DOGS, {"kg": [3000], "pups": [0]})[0],
    ):
        assert answer["breed"]["large"] == 1
        assert answer.log_z == pytest.approx(math.log(0.5 / math.sqrt(18 * math.pi)) - 2980**2 / 18 - 5)


def test_a_measurement_can_be_part_of_a_clash():
    with pytest.raises(bridge.ImpossibleEvidence, match="breed = small, pups = 2 cannot hold together"):
        bridge.infer(DOGS, {"breed": "small", "kg": 12, "pups": 2})
    batch = bridge.infer_many(DOGS, {"breed": ["small", None], "kg": [12, None], "pups": [2, 2]})
    assert "breed = small, pups = 2 cannot" in batch.why_impossible(0)
    assert batch.to_frame().loc[1, ["P(breed=large)", "mean(kg)", "sd(kg)"]].tolist() == pytest.approx([1, 20, 3])


@pytest.mark.parametrize("cells", [[1, 2.5], [1, -1], ["1", "many"], [1, np.inf]])
def test_a_bad_measurement_names_its_row_and_column(cells):
    batch = bridge.infer_many(DOGS, {"pups": cells})
    assert batch.possible.tolist() == [True, False]
    assert batch.why_impossible(1).startswith("Row 1: ")
    assert "'pups'" in batch.why_impossible(1)


def test_draws_hold_measurements():
    draws = bridge.sample(DOGS, 4000, seed=0)
    assert list(draws) == ["kg", "breed", "pups"]
    means = draws.groupby("breed").mean().loc[["small", "large"]]
    assert means.to_numpy() == pytest.approx(np.array([[10, 0], [20, 5]]), abs=0.25)
    given_weight = bridge.sample(DOGS, 4000, {"kg": 15.9}, seed=0)
    assert set(given_weight["kg"]) == {15.9}
    assert (given_weight["breed"] == "large").mean() == pytest.approx(1 / (1 + math.exp(-1)), abs=0.03)


@pytest.mark.parametrize("method", ["independent", "gibbs"])
def test_an_expectation_may_read_measurements(method):
    found = bridge.expect(DOGS, lambda dog: dog["kg"] * dog["pups"], method=method, seed=0, draws=2000)
    assert abs(found.value - 50) < 4 * found.standard_error < 6
    assert bridge.expect(DOGS, lambda dog: dog["kg"] * (dog["breed"] == "large"), {"kg": 15}).value == pytest.approx(
        7.5
    )
    with pytest.raises(bridge.NotApplicable, match="'pups'"):
        bridge.expect(DOGS, lambda dog: dog["pups"], {"kg": 15})


def test_a_dynamic_network_answers_as_its_unrolled_network_does():
    wear, alarm, heat = [[0.8, 0.2], [0.1, 0.9]], [[0.9, 0.1], [0.3, 0.7]], bridge.Gaussian([60, 64], [4, 9])
    variables, tables = {"wear": ["ok", "worn"], "alarm": ["off", "on"], "heat": float}, (wear, alarm, heat)
    parents, start = {"alarm": ["wear"], "heat": ["wear"]}, {"wear": [0.9, 0.1]}
    pump = bridge.DynamicNetwork(
        variables, {"wear": ["wear"]}, parents, start, dict(zip(variables, tables, strict=True))
    )
    log = pd.DataFrame({"alarm": ["on", None, "off"], "heat": [None, 63, 61]})
    steps = [(name, t) for t in range(3) for name in variables]
    unrolled = bridge.BayesianNetwork(
        {f"{name}{t}": variables[name] for name, t in steps},
        {f"{name}{t}": [f"wear{t - (name == 'wear')}"] for name, t in steps[1:]},
        {f"{name}{t}": pump.tables[name] for name, t in steps} | {"wear0": start["wear"]},
    )
    seen = {"alarm0": "on", "alarm2": "off", "heat1": 63, "heat2": 61}
    truth, ends = MeasuredTruth(unrolled, seen), [("wear", 0), ("wear", 2)]
    table = truth.joint(["wear0", "wear2"])
    assert bridge.joint(pump, ends, log).table == pytest.approx(table)
    assert bridge.expect(pump, lambda x: x["wear", 0] == x["wear", 2], log).value == pytest.approx(np.trace(table))
    best = bridge.most_probable(pump, log, targets=ends)
    assert bridge.joint(pump, ends, log)[best.states] == pytest.approx(table.max())
    assert best.log_weight == pytest.approx(math.log(table.max()) + truth.log_z)
    found = [each.log_weight for each in bridge.explanations(pump, 5, log)]
    assert found == pytest.approx(sorted(truth.log_weights, reverse=True)[:5])
    for verb in (bridge.impact, bridge.next_test):
        dynamic, by_hand = verb(pump, ("wear", 1), log), verb(unrolled, "wear1", seen)
        assert [f"{name}{t}" for name, t in dynamic.index] == list(by_hand.index)
        assert dynamic.to_numpy() == pytest.approx(by_hand.to_numpy())
    assert bridge.plan(pump, log, targets=("wear", 1)).width == 1
    for method in ("gibbs", "loopy"):
        assert bridge.infer(pump, log, method, seed=0)["wear", 2]["worn"] == pytest.approx(table[:, 1].sum(), abs=0.02)


def wide_hmm(states):
    uniform = np.full((states, states), 1 / states)
    return bridge.HMM(range(states), uniform[0], uniform, bridge.Poisson(np.arange(1.0, states + 1)))


@pytest.mark.parametrize(("states", "steps"), [(100, 100_000), (30, 20_000), (10, 1500)])
def test_a_long_hmm_stays_within_the_memory_limit(states, steps):
    model, counts, limit = wide_hmm(states), np.ones(steps), 2e7
    verbs = (
        lambda: bridge.joint(model, [0, 1], counts, memory_limit=limit),
        lambda: bridge.expect(model, lambda state: state[0], counts, memory_limit=limit),
        lambda: bridge.explanations(model, 2, counts, memory_limit=limit),
    )
    for verb in verbs:
        if states > 10:
            with pytest.raises(bridge.TooLarge, match="steps need"):
                verb()
            continue
        verb()  # so that loading compiled code is not counted
        tracemalloc.start()
        verb()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < limit


@pytest.mark.parametrize("steps", [2, 5, 3000])
def test_the_joint_of_a_chains_ends_is_a_matrix_power(steps):
    model = weather()[0]
    expected = model.start[:, None] * np.linalg.matrix_power(model.transitions, steps - 1)
    assert bridge.joint(model, [0, steps - 1], [None] * steps).table == pytest.approx(expected)


@pytest.mark.parametrize("limit", [{"memory_limit": "much"}, {"time_limit": -1}])
def test_a_bad_limit_on_a_chain_is_named(limit):
    model, week = weather()
    for verb, argument in ((bridge.infer_many, [week]), (bridge.most_probable_many, [week]), (bridge.sample, 1)):
        with pytest.raises(bridge.OptionError, match=next(iter(limit))):
            verb(model, argument, **limit)
