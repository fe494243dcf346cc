import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import bridge
from benchmarks.networks import ising
from bridge.chapter import asia, field, sprinkler, weather
from bridge.engines.methods import Method
from tests.dynamic_cases import pump

EXACT = ["exact", "enumeration", "elimination", "propagation"]


def statuses(result):
    return {name: verdict.status for name, verdict in result.verdicts.items()}


@pytest.fixture
def tamper(monkeypatch):
    """Pass one method's answer through a function."""

    def install(name, change):
        original = Method.runner

        def runner(method, form):
            job = original(method, form)
            return (lambda form: change(job(form))) if method.name == name else job

        monkeypatch.setattr(Method, "runner", runner)

    return install


def test_the_default_comparison_of_weather():
    result = bridge.compare(*weather(), seed=0)
    expected = dict.fromkeys([*EXACT, "gibbs", "single-site"], "agrees")
    assert statuses(result) == expected | {"advi": "biased", "mean-field": "biased"}
    assert result.verdicts["mean-field"].max_error == pytest.approx(0.017, abs=0.001)
    frame = result.to_frame().set_index("method")
    assert frame["status"].to_dict() == statuses(result)
    assert frame.loc["gibbs", "ess"] > 6000
    assert "(pgmpy) and enumeration" in result.verdicts["exact"].reason
    assert "confirmed by pgmpy and enumeration" in result.verdicts["gibbs"].reason
    assert result.best_state.status == "agrees"

    noisy, biased = result.verdicts["gibbs"], result.verdicts["mean-field"]
    assert noisy.max_error < noisy.threshold <= 0.02
    assert "sampling noise" in noisy.reason
    assert biased.threshold == 0.01
    assert "stays in a longer run: the method treats the variables as independent" in biased.reason
    ((step, state),) = biased.blamed.items()
    error = result.answers["mean-field"][step][state] - result.reference[step][state]
    assert abs(error) == pytest.approx(biased.max_error)


def test_each_engine_has_one_vote():
    assert statuses(bridge.compare(*field(), "exact")) == {"exact": "unchecked"}
    with_sampler = bridge.compare(*field(), ["exact", "gibbs"], seed=0)
    assert statuses(with_sampler) == {"exact": "agrees", "gibbs": "agrees"}
    assert with_sampler.verdicts["exact"].against == "enumeration"


def test_two_methods_of_one_engine_do_not_confirm_each_other(tamper):
    tamper("exact", lambda answer: 1 / 0)
    result = bridge.compare(*field(), ["exact", "elimination", "propagation"])
    assert statuses(result) == {"exact": "failed", "elimination": "unchecked", "propagation": "unchecked"}


def test_where_two_engines_differ_and_enumeration_is_too_large_neither_is_trusted(tamper):
    tamper("exact", lambda answer: replace(answer, log_z=answer.log_z + 1))
    model = ising(6, 0.1, np.random.default_rng(0))
    result = bridge.compare(model, None, ["exact", "elimination", "propagation", "gibbs"], seed=0)
    assert statuses(result) == dict.fromkeys(["exact", "elimination", "propagation"], "disagrees") | {"gibbs": "passes"}
    assert "neither is trusted" in result.verdicts["exact"].reason
    assert result.reference is None


def test_the_reference_is_worked_out_even_if_it_was_not_asked_for():
    result = bridge.compare(*sprinkler(), ["loopy", "enumeration"])
    assert statuses(result) == {"loopy": "biased", "enumeration": "agrees"}
    assert list(result.answers) == ["loopy", "enumeration"]
    assert result.reference.method == "exact"


@pytest.mark.parametrize("culprit", ["exact", "elimination"])
def test_a_wrong_log_z_is_outvoted(culprit, tamper):
    tamper(culprit, lambda answer: replace(answer, log_z=answer.log_z + 1e-7))
    result = bridge.compare(*field(), EXACT)
    assert statuses(result) == dict.fromkeys(EXACT, "agrees") | {culprit: "disagrees"}
    assert "log Z" in result.verdicts[culprit].reason
    assert result.reference.method != culprit


def test_a_wrong_marginal_is_named(tamper):
    def nudged(answer):
        answer.marginals.probabilities[3] += 1e-8
        return answer

    tamper("propagation", nudged)
    assert "P(x2 = 1)" in bridge.compare(*field(), EXACT).verdicts["propagation"].reason


def test_a_crash_is_failed_and_loses_no_other_answer():
    result = bridge.compare(*field(), ["metropolis", "enumeration", "nuts"], proposal=lambda state, rng: 1 / 0)
    assert statuses(result) == {"metropolis": "failed", "enumeration": "agrees", "nuts": "skipped"}
    assert "ZeroDivisionError" in result.verdicts["metropolis"].reason


def test_an_approximation_that_has_not_converged_is_not_judged(tamper):
    tamper("loopy", lambda answer: replace(answer, doubt="Still moving.", converged=False))
    verdict = bridge.compare(*field(), ["loopy"]).verdicts["loopy"]
    assert (verdict.status, verdict.reason) == ("unconverged", "Still moving.")


@pytest.mark.parametrize(("time_limit", "status"), [(None, "agrees"), (0, "unconverged")])
def test_only_an_exact_answer_settles_a_doubt_about_other_optima(time_limit, status, tamper):
    tamper("loopy", lambda answer: replace(answer, doubt="Another start differs."))
    verdict = bridge.compare(*weather(), ["loopy"], time_limit=time_limit).verdicts["loopy"]
    assert verdict.status == status


def test_without_an_exact_answer_a_sampler_that_passed_shows_bias():
    model = ising(5, 0.3, np.random.default_rng(0))
    result = bridge.compare(model, None, ["exact", "gibbs", "loopy", "mean-field"], seed=0, time_limit=0)
    assert statuses(result) == {"exact": "skipped", "gibbs": "passes", "loopy": "unchecked", "mean-field": "biased"}
    assert result.reference is None
    for words in ("from loopy", "R-hat", "a local error above", "missed mode"):
        assert words in result.verdicts["gibbs"].reason
    verdict = result.verdicts["mean-field"]
    error = np.abs(result.answers["mean-field"].to_numpy() - bridge.infer(model).to_numpy()).max()
    assert verdict.against == "gibbs"
    assert verdict.max_error == pytest.approx(error, abs=verdict.threshold)


def halves(size, inside, mixed=False):
    """Two variables that lie in the same half of their states, the first half with the weight `inside`."""
    low = np.arange(size) % 2 == 0 if mixed else np.arange(size) < size // 2
    table = np.where(np.outer(low, low), inside, np.where(np.outer(~low, ~low), 1, 1e-6))
    return bridge.MarkovNetwork({"a": list(range(size)), "b": list(range(size))}, [(("a", "b"), table)])


@pytest.mark.parametrize(("size", "inside", "mixed"), [(1000, 1.1, False), (300, 1.5, True)])
def test_an_approximation_is_measured_by_total_variation(size, inside, mixed):
    verdict = bridge.compare(halves(size, inside, mixed), None, ["mean-field"], seed=0).verdicts["mean-field"]
    assert verdict.status == "biased"
    assert verdict.max_error == pytest.approx(1 / (1 + inside), abs=0.001)
    assert "whole distribution" in verdict.reason


@pytest.mark.parametrize("mixed", [False, True])
def test_chains_in_different_halves_of_many_states_have_a_doubt(mixed):
    answer = bridge.infer(halves(400, 1.1, mixed), None, "gibbs", seed=0, blocks=False, draws=1000)
    assert "differ on the whole distribution" in answer.doubt


@pytest.mark.parametrize(("side", "weight"), [(10, 2.5), (5, 0.6)])
def test_log_z_is_part_of_the_verdict(side, weight):
    edges = [scope for scope, _ in ising(side, 0, np.random.default_rng(0)).factors if len(scope) == 2]
    model = bridge.MarkovNetwork({v: [0, 1] for v in range(side**2)}, [(e, np.exp(weight * np.eye(2))) for e in edges])
    assert bridge.compare(model, None, ["loopy"], seed=0).verdicts["loopy"].status == "biased"


def test_right_marginals_do_not_excuse_a_wrong_log_z(tamper):
    tamper("loopy", lambda answer: replace(answer, log_z=answer.log_z - 1))
    verdict = bridge.compare(*weather(), ["loopy"]).verdicts["loopy"]
    assert (verdict.status, verdict.max_error) == ("biased", pytest.approx(0, abs=1e-6))
    assert "log Z" in verdict.reason


def test_a_comparison_keeps_its_own_copy_of_the_evidence():
    evidence = {"xray": {"yes": 0.9, "no": 0.1}, "smoke": ["yes"]}
    result = bridge.compare(asia()[0], evidence, "exact")
    evidence["xray"]["yes"], evidence["asia"] = 0.2, "yes"
    assert result.evidence == {"xray": {"yes": 0.9, "no": 0.1}, "smoke": ["yes"]}

    model, readings = (
        bridge.HMM(["lo", "hi"], [0.5, 0.5], np.eye(2), bridge.Gaussian([0, 1], [1, 1])),
        np.array([0.5, 1.5]),
    )
    result = bridge.compare(model, readings, "exact")
    readings[:] = 9
    assert result.evidence.tolist() == [0.5, 1.5]


DOGS = bridge.BayesianNetwork(
    {"breed": ["small", "large"], "sex": ["f", "m"], "kg": float, "cm": float},
    {"kg": ["breed", "sex"], "cm": ["breed", "sex"]},
    {
        "breed": [0.5, 0.5],
        "sex": [0.5, 0.5],
        "kg": bridge.Gaussian([8, 12, 18, 26], [9, 9, 16, 16]),
        "cm": bridge.Gaussian([30, 34, 55, 62], [9, 9, 16, 16]),
    },
)


def test_verdicts_cover_measurements(tamper):
    def stretched(answer):
        answer.marginals.measured.sds[1] *= 1.001
        return answer

    tamper("propagation", stretched)
    result = bridge.compare(DOGS, {"kg": 15}, [*EXACT, "gibbs", "mean-field"], seed=0)
    assert statuses(result) == dict.fromkeys([*EXACT, "gibbs"], "agrees") | {
        "propagation": "disagrees",
        "mean-field": "biased",
    }
    assert result.verdicts["propagation"].blamed == {"cm": None}


def test_verdicts_cover_dynamic_networks():
    model = pump()
    log = {"alarm": ["off", None, "on", None], "heat": [61, None, None, 66]}
    result = bridge.compare(model, log, [*EXACT, "gibbs", "mean-field"], seed=0)
    assert statuses(result) == dict.fromkeys([*EXACT, "gibbs"], "agrees") | {"mean-field": "biased"}
    assert result.best_state.status == "agrees"
    series = result.answers["gibbs"].indicator(result.verdicts["mean-field"].blamed)
    ((name, state),) = result.verdicts["mean-field"].blamed.items()
    assert series.mean() == pytest.approx(result.answers["gibbs"][name][state])
    assert bridge.judge(model, log, bridge.sample(model, 20_000, log, seed=0)).status == "agrees"
    assert statuses(bridge.compare(model, log, "gibbs", seed=0, time_limit=0)) == {"gibbs": "passes"}


def test_a_sampler_honours_the_memory_limit():
    verdict = bridge.compare(*asia(), "gibbs", draws=10**6, memory_limit=2e7).verdicts["gibbs"]
    assert verdict.status == "skipped"
    assert "1,000,000 draws a chain need" in verdict.reason


def test_a_blamed_variable_need_not_be_a_target():
    model = bridge.GaussianField(["x", "y"], [0, 5], np.eye(2))
    answer = bridge.infer(model, None, "gibbs", seed=0, draws=200, targets=["x"])
    assert answer.indicator({"y": None}).mean() == pytest.approx(5, abs=0.2)


def test_the_seed_that_was_drawn_repeats_the_run():
    first = bridge.compare(*field(), ["gibbs"], draws=100)
    again = bridge.compare(*field(), ["gibbs"], draws=100, seed=first.seed)
    assert dict(first.answers["gibbs"]) == dict(again.answers["gibbs"])


def test_targets():
    result = bridge.compare(*asia(), ["exact", "elimination", "gibbs"], seed=0, targets=iter(["lung"]))
    assert set(statuses(result).values()) == {"agrees"}
    assert [list(answer) for answer in result.answers.values()] == [["lung"]] * 3


def test_impossible_evidence_is_raised():
    with pytest.raises(bridge.ImpossibleEvidence, match="either"):
        bridge.compare(asia()[0], {"either": "yes", "lung": "no", "tub": "no"}, ["gibbs"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": []}, "empty"),
        ({"methods": ["gibs"]}, "Did you mean 'gibbs'"),
        ({"method": "gibbs"}, "Did you mean 'methods'"),
        ({"methods": ["gibbs"], "blocks": 3}, "True or False"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(bridge.OptionError, match=message):
        bridge.compare(*field(), **options)


def test_a_continuous_model_gets_the_methods_that_apply():
    model = bridge.GaussianField(["x", "y"], [0, 1], [[1, 0.8], [0.8, 1]])
    result = bridge.compare(model, None, ["exact", "gibbs", "mean-field", "loopy"], seed=0)
    assert statuses(result) == {"exact": "agrees", "gibbs": "agrees", "mean-field": "biased", "loopy": "skipped"}


@pytest.mark.parametrize(("draws", "status"), [(150, "unconverged"), (4000, "passes")])
def test_a_short_run_says_how_many_draws_it_needs(draws, status):
    verdict = bridge.compare(*field(), ["gibbs"], seed=0, draws=draws).verdicts["gibbs"]
    assert verdict.status == status
    assert "too short" in verdict.reason[:40]
    assert f"draws a chain, not {draws:,}" in verdict.reason


def test_rounding_does_not_add_up_over_many_findings():
    count = 16_000
    tables = {"class": [0.3, 0.7]} | dict.fromkeys(range(count), ((0.1, 0.9), (0.9, 0.1)))
    model = bridge.BayesianNetwork(dict.fromkeys(tables, (0, 1)), dict.fromkeys(range(count), ("class",)), tables)
    evidence = {v: int(v < count / 2) for v in range(count)}
    for method in ("exact", "enumeration"):
        assert bridge.infer(model, evidence, method)["class"][0] == pytest.approx(0.3, abs=1e-10)


@pytest.mark.parametrize(("size", "steps"), [(100, 100_000), (400, 20_000)])
def test_a_comparison_on_a_long_wide_chain_stays_within_the_memory_limit(size, steps):
    uniform = np.full(size, 1 / size)
    model = bridge.HMM(range(size), uniform, [uniform] * size, bridge.Gaussian(np.arange(size), np.ones(size)))
    bridge.compare(model, [0.5], ["elimination", "single-site"], draws=10)  # so that imports are not counted
    tracemalloc.start()
    try:
        result = bridge.compare(model, np.zeros(steps), seed=0, memory_limit=1e8)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert {verdict.status for verdict in result.verdicts.values()} == {"skipped"}
    assert peak < 1e8
