import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bridge
import bridge.chapter
from benchmarks import calibration
from bridge.answers.convergence import diagnose
from bridge.chapter import asia, field, weather
from bridge.checking.frequencies import z_scores
from bridge.core.quiet import quiet

ALIKE = bridge.MarkovNetwork({"a": [0, 1], "b": [0, 1]}, [(("a", "b"), [[3, 1], [1, 3]])])


def exact_draws(model, evidence, draws=5000, chains=4):
    frame = bridge.sample(model, chains * draws, evidence, seed=0)
    return {
        name: np.array([states.index(state) for state in frame[name]]).reshape(chains, draws)
        for name, states in model.variables.items()
    }


def test_correct_samplers_are_not_accused():
    counts = calibration.correct_runs(18, np.random.default_rng(1))
    assert [found["disagrees"] for found in counts.values()] == [0, 0, 0, 0]
    assert counts["ample"]["agrees"] == counts["ample"].total() > 5


@pytest.mark.parametrize("fault", calibration.FAULTS)
def test_planted_faults_are_caught(fault):
    any_length, long = calibration.faulty_runs(fault, 6, np.random.default_rng(1))
    assert any_length["agrees"] == 0
    assert long["disagrees"] == 6


@pytest.mark.parametrize(("chains", "draws"), [(4, 5000), (1, 20_000), (20_000, 1), (3, 6667)])
def test_independent_draws_agree_however_they_are_split(chains, draws):
    verdict = bridge.judge(*asia(), exact_draws(*asia(), draws, chains))
    assert verdict.status == "agrees"
    assert 0 < verdict.max_error < 0.015


@pytest.mark.parametrize("draws", [1, 3, 9, 90])
def test_a_short_run_is_unconverged(draws):
    verdict = bridge.judge(*field(), exact_draws(*field(), draws))
    assert verdict.status == "unconverged"


def test_a_short_run_is_told_how_many_draws_it_needs():
    reason = bridge.judge(*field(), exact_draws(*field(), 500)).reason
    needed = int(reason.split("Take about ")[1].split()[0].replace(",", ""))
    assert reason.startswith("A healthy run that is only too short")
    assert needed < 5000
    assert bridge.judge(*field(), exact_draws(*field(), needed)).status == "agrees"


def test_right_marginals_with_wrong_dependence():
    a, b = np.random.default_rng(0).integers(2, size=(2, 4, 5000))
    verdict = bridge.judge(ALIKE, None, {"a": a, "b": b})
    assert verdict.status == "disagrees"
    assert ", b = " in verdict.reason
    assert verdict.max_error < 0.015


def test_a_state_too_rare_to_be_seen_is_no_failure():
    model = bridge.MarkovNetwork({"a": [0, 1]}, [(("a",), [1, 1e-7])])
    assert bridge.judge(model, None, {"a": np.zeros((4, 1000))}).status == "agrees"


def test_a_rare_state_seen_far_too_often():
    model = bridge.MarkovNetwork({"a": [0, 1]}, [(("a",), [1, 1e-7])])
    assert bridge.judge(model, None, {"a": np.random.default_rng(0).random((4, 5000)) < 0.002}).status == "disagrees"


def test_chains_in_different_modes_are_unconverged():
    stuck = np.repeat([[0], [1], [0], [1]], 5000, axis=1)
    verdict = bridge.judge(ALIKE, None, {"a": stuck, "b": stuck})
    assert (verdict.status, verdict.max_error) == ("unconverged", 0)


def test_a_correct_chain_that_is_trapped_is_unconverged():
    glued = bridge.MarkovNetwork({v: [0, 1] for v in "abc"}, [(("a", "b"), [[1, 1e-12], [1e-12, 1]])])
    for options in ({"methods": ["gibbs"], "blocks": False}, {"methods": ["single-site"]}):
        (verdict,) = bridge.compare(glued, seed=0, chains=1, draws=1500, **options).verdicts.values()
        assert verdict.status == "unconverged"
        assert "trapped" in verdict.reason


@pytest.mark.parametrize(("name", "text"), [("dysp", "dysp = no"), ("either", "tub = no, lung = yes, either = no")])
def test_draws_that_cannot_occur(name, text):
    draws = exact_draws(*asia())
    draws[name][(draws["lung"] == 0) & (draws["tub"] == 1)] = 1
    verdict = bridge.judge(*asia(), draws)
    assert verdict.status == "disagrees"
    assert text in verdict.reason
    assert verdict.max_error > 0.05


def test_without_an_exact_answer_healthy_draws_pass():
    draws = exact_draws(*field())
    assert bridge.judge(*field(), draws, memory_limit=1).status == "passes"
    frozen = {name: np.full_like(states, states[0, 0]) for name, states in draws.items()}
    assert bridge.judge(*field(), frozen, memory_limit=1).status == "unconverged"


def test_a_trace_its_posterior_and_a_mapping_get_one_verdict():
    trace = bridge.infer(*weather(), "gibbs", seed=0).trace
    by_step = {step: trace["posterior"][str(step)].values for step in range(7)}
    verdicts = {bridge.judge(*weather(), draws) for draws in (trace, trace["posterior"], by_step)}
    assert [verdict.status for verdict in verdicts] == ["agrees"]


@pytest.mark.parametrize(
    ("draws", "message"),
    [
        ([[0, 1]], "not as a list"),
        (bridge.infer(ALIKE), "pass `answer.trace`"),
        ({"a": [[0, 1]]}, "no draws of 'b'"),
        ({"a": [[0, 1]], "bb": [[0, 1]]}, "Did you mean 'b'"),
        ({"a": [[0, 1]], "b": [[0, 1, 1]]}, "one shape"),
        ({"a": [[0, 1]], "b": [[0, 1], [1]]}, "differ in length"),
        ({"a": [[0, 1]], "b": [[0, 2]]}, "from 0 to 1"),
        ({"a": [[0, 1]], "b": [[0, -1]]}, "from 0 to 1"),
        ({"a": [[0, 1]], "b": [[0, 0.5]]}, "whole numbers"),
        ({"a": [[0, 1]], "b": [[0, np.nan]]}, "whole numbers"),
        ({"a": [[0, 1]], "b": [[0, 1]], " b": [[0, 1]]}, "twice"),
        ({"a": [], "b": []}, "chain, draw"),
    ],
)
def test_malformed_draws(draws, message):
    with pytest.raises(bridge.EvidenceError, match=message):
        bridge.judge(ALIKE, None, draws)


@pytest.mark.parametrize("states", [[1, 0], [3, 1, 2], ["lo", "hi"]])
def test_a_frame_holds_the_names_of_states(states):
    model = bridge.MarkovNetwork({"a": states}, [(("a",), np.arange(1, len(states) + 1))])
    assert bridge.judge(model, None, bridge.sample(model, 20_000, seed=0)).status == "agrees"


def test_states_that_were_taken_for_positions_get_a_hint():
    model = bridge.MarkovNetwork({"a": [1, 0]}, [(("a",), [1, 2])])
    verdict = bridge.judge(model, None, {"a": bridge.sample(model, 5000, seed=0)["a"].to_numpy(int)})
    assert "give them as a DataFrame" in verdict.reason


def test_the_columns_chain_and_draw_put_a_frame_in_order():
    model, evidence = asia()
    frame = bridge.sample(model, 2000, evidence, seed=0).loc[np.repeat(np.arange(2000), 10)].reset_index(drop=True)
    frame = frame.assign(chain=np.repeat(list("abcd"), 5000), draw=np.tile(np.arange(5000), 4))
    in_order = bridge.judge(model, evidence, frame)
    assert in_order.reason.startswith("A healthy run that is only too short")
    shuffled = frame.sample(frac=1, random_state=0)
    for same in (shuffled, shuffled.set_index(["chain", "draw"])):
        assert bridge.judge(model, evidence, same).threshold == pytest.approx(in_order.threshold)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"b": [0, 1, 2]}, "No state of 'b' is called 2"),
        ({"b": [0, 1, None]}, "'b' are blank"),
        ({"b": [0, 1, [0, 1]]}, "must be one state"),
        ({"chain": [0, 0, 1]}, "from 1 to 2 draws"),
        ({"chain": [0, 0, None]}, "has a blank"),
        ({"draw": [0, 1, 0]}, "repeats"),
    ],
)
def test_malformed_frames(columns, message):
    with pytest.raises(bridge.BridgeError, match=message):
        bridge.judge(ALIKE, None, pd.DataFrame({"a": [0, 1, 1], "b": [0, 1, 1]} | columns))


@pytest.mark.parametrize(("size", "scattered", "excess"), [(1000, False, 0.04), (600, True, 0.1), (1000, True, 0)])
def test_an_error_that_is_spread_over_many_states(size, scattered, excess):
    rng = np.random.default_rng(0)
    favoured = (rng.permutation(size) if scattered else np.arange(size)) < size // 2
    draws = rng.choice(size, (4, 6000), p=np.where(favoured, 1 + 2 * excess, 1 - 2 * excess) / size)
    verdict = bridge.judge(
        bridge.MarkovNetwork({"a": list(range(size))}, [(("a",), np.ones(size))]), None, {"a": draws}
    )
    assert verdict.status == ("disagrees" if excess else "agrees")
    assert ("is one of" in verdict.reason) == bool(excess)


@pytest.mark.parametrize("family", [bridge.Gaussian([10, 20], [9, 16]), bridge.Poisson([0.02, 9])])
def test_draws_of_a_measurement_are_tested_given_its_parents(family):
    model = bridge.BayesianNetwork({"a": [0, 1], "x": float}, {"x": ["a"]}, {"a": [0.5, 0.5], "x": family})
    frame = bridge.sample(model, 20_000, seed=0)
    assert bridge.judge(model, None, frame).status == "agrees"
    verdict = bridge.judge(model, None, frame.assign(x=frame["x"].to_numpy()[::-1]))
    assert (verdict.status, verdict.blamed) == ("disagrees", {"x": None})


def test_the_summary_is_that_of_arviz():
    answer = bridge.infer(*asia(), "gibbs", seed=0, draws=300, targets=["lung", "dysp"])
    summary, indicator = answer.summary(round_to="none"), answer.indicator({"lung": "yes"})
    assert list(summary.index) == ["lung = yes", "lung = no"]
    assert summary.loc["lung = yes", "mean"] == pytest.approx(answer["lung"]["yes"])
    with quiet():
        import arviz as az

        assert summary.loc["lung = yes", "ess_bulk"] == pytest.approx(az.ess(indicator))
    assert (answer.indicator({"lung": "yes", "either": "yes"}) == indicator).all()
    with pytest.raises(bridge.OptionError, match="observed"):
        answer.summary("dysp")


def test_impossible_evidence():
    with pytest.raises(bridge.ImpossibleEvidence, match="either"):
        bridge.judge(asia()[0], {"either": "yes", "lung": "no", "tub": "no"}, {})


@pytest.mark.parametrize("p", [0.5, 0.05, 1e-3, 1e-6])
@pytest.mark.parametrize("n", [400, 20_000])
def test_the_score_bounds_the_binomial_tails(p, n):
    counts = np.arange(n + 1)
    scores = z_scores(counts / n, np.full(n + 1, p), np.full(n + 1, float(n)))
    for z in (3, 4, 5):
        assert stats.binom.pmf(counts[scores > z], n, p).sum() <= 2 * stats.norm.sf(z)


def test_diagnostics_are_those_of_arviz():
    series = np.repeat(np.random.default_rng(0).normal(size=(4, 300)), 5, axis=1)
    with quiet():
        import arviz as az

        expected = [az.rhat(series, method="split"), az.ess(series, method="mean"), az.mcse(series, method="mean")]
    assert np.ravel(diagnose(series[None])) == pytest.approx(np.hstack(expected), rel=1e-3)


def test_steps_of_a_chain_are_named_as_steps():
    cloudy = {step: np.ones((4, 100)) for step in range(7)}
    assert "step 0 = cloudy" in bridge.judge(*weather(), cloudy).reason


def test_drawn_sequences_are_judged_as_sample_returns_them():
    model, week = bridge.chapter.weather()
    drawn = bridge.sample(model, 20_000, week, seed=0)
    assert [bridge.judge(model, week, each).status for each in (drawn, drawn.to_frame())] == ["agrees"] * 2
    assert bridge.judge(model, week, bridge.sample(model, 20_000, steps=7, seed=0)).status == "disagrees"
