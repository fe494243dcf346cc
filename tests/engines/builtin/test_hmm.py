"""Exact answers on HMMs, against the chapter, brute force and hmmlearn."""

import math
import pickle
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from pytest import approx
from scipy import stats

import bridge
from benchmarks.hmm import in_hmmlearn
from bridge.chapter import weather
from bridge.engines.builtin.kernels.forward_backward import smoothed
from bridge.engines.builtin.kernels.trellis import exponentiate
from bridge.engines.builtin.sequence.chain import trellis_of
from tests.chain_cases import KINDS, all_paths, old_hmmlearn, random_chain_case, random_hmm, random_rows, with_gaps
from tests.random_models import seeds

EXACT = ("exact", "enumeration", "elimination", "propagation")

# For day 3 missing, and pinned: the probability, P(sunny) on each day, the best path and its weight.
WEEK = {
    False: (
        0.024372508608,
        [1, 0.424033822, 0.521195103, 0.294388669, 0.271106142, 0.356665242, 0.899006314],
        "scccccs",
        0.003013959375,
    ),
    True: (
        0.012702832128,
        [1, 0.521276596, 1, 0.376174812, 0.285546455, 0.359559613, 0.899201128],
        "ssscccs",
        0.001969120125,
    ),
}


@pytest.mark.parametrize("method", EXACT)
@pytest.mark.parametrize("pinned", [False, True])
@pytest.mark.parametrize("chinese", [False, True])
def test_the_week(method, pinned, chinese):
    model, week = weather(chinese=chinese, pinned=pinned)
    probability, sunny, _, _ = WEEK[pinned]
    answer = bridge.infer(model, week, method)
    assert math.exp(answer.log_z) == approx(probability, abs=1e-12)
    assert [answer[day]["晴" if chinese else "sunny"] for day in range(7)] == approx(sunny, abs=1e-9)


@pytest.mark.parametrize("pinned", [False, True])
def test_the_weeks_best_path(pinned):
    best = bridge.most_probable(*weather(pinned=pinned))
    assert "".join(state[0] for state in best.states) == WEEK[pinned][2]
    assert math.exp(best.log_weight) == approx(WEEK[pinned][3], abs=1e-12)


@settings(max_examples=250)
@given(seeds)
def test_every_answer_equals_brute_force(seed):
    model, evidence = random_chain_case(seed)
    truth = all_paths(model, evidence.observations, evidence.states)
    assert bridge.log_likelihood(model, evidence) == approx(truth.log_z, rel=1e-11, abs=1e-11)
    if truth.log_z == -math.inf:
        for verb in (bridge.infer, bridge.most_probable, bridge.filtering, lambda m, e: bridge.sample(m, 1, e)):
            with pytest.raises(bridge.ImpossibleEvidence, match=r"step \d"):
                verb(model, evidence)
        return
    for method in ("exact", "enumeration"):
        answer = bridge.infer(model, evidence, method)
        assert answer.log_z == approx(truth.log_z, rel=1e-11, abs=1e-11)
        assert answer.to_numpy() == approx(truth.beliefs, abs=1e-9)
    assert smoothed(trellis_of(model.given(evidence)), count_moves=True).moves[0] == approx(truth.moves, abs=1e-9)
    best = bridge.most_probable(model, evidence)
    own_weight = truth.log_weights[tuple(map(model.states.index, best.states))]
    assert [best.log_weight, own_weight] == approx([truth.best] * 2, rel=1e-11, abs=1e-11)
    end = (len(evidence.observations) + 1) // 2
    so_far = all_paths(model, evidence.observations[:end], {t: s for t, s in evidence.states.items() if t < end})
    assert bridge.filtering(model, evidence).to_numpy()[end - 1] == approx(so_far.beliefs[-1], abs=1e-9)
    for path in bridge.sample(model, 5, evidence, seed=seed).states:
        assert truth.probability(tuple(map(model.states.index, path))) > 1e-9


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [2, 7, 33])
@old_hmmlearn
def test_long_sequences_match_hmmlearn(kind, size):
    model = random_hmm(np.random.default_rng(size), size, kind)
    sequence = bridge.sample(model, 1, steps=3000, seed=0).observations[0]
    table = np.searchsorted(["a", "b", "c"], sequence) if kind == "categorical" else sequence
    peer, table = in_hmmlearn(model), table.reshape(3000, -1)
    answer, (log_z, beliefs) = bridge.infer(model, sequence), peer.score_samples(table)
    assert answer.log_z == approx(log_z, rel=1e-9)
    assert np.abs(answer.to_numpy() - beliefs).max() < 1e-8
    assert bridge.most_probable(model, sequence).log_weight == approx(peer.decode(table)[0], rel=1e-9)


def test_ten_million_steps():
    # With equal rows the steps are independent, which gives closed forms.
    table = np.array([[0.7, 0.3], [0.1, 0.9]])
    model = bridge.HMM([0, 1], [0.4, 0.6], [[0.4, 0.6]] * 2, bridge.Categorical([0, 1], table))
    symbols = np.random.default_rng(0).integers(2, size=10**7)
    joint, counts = model.start[:, None] * table, np.bincount(symbols)
    answer = bridge.infer(model, symbols)
    assert answer.log_z == approx(counts @ np.log(joint.sum(axis=0)), rel=1e-11)
    assert np.abs(answer.to_numpy()[:, 0] - (joint[0] / joint.sum(axis=0))[symbols]).max() < 1e-12
    assert bridge.most_probable(model, symbols).log_weight == approx(counts @ np.log(joint.max(axis=0)), rel=1e-11)


LEFT_TO_RIGHT = bridge.HMM(
    range(3), [1, 0, 0], [[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1]], bridge.Gaussian([0, 5, 10], [1] * 3)
)
APART = bridge.HMM(range(2), [0.5, 0.5], np.eye(2), bridge.Gaussian([0, 10], [1, 1]))


@pytest.mark.parametrize(
    ("model", "values"),
    [
        (LEFT_TO_RIGHT, [0] * 5 + [10] * 30 + [0] * 200),  # the first state falls far behind, and then wins
        (LEFT_TO_RIGHT, [0] * 300 + [5] * 300 + [10] * 300),
        (LEFT_TO_RIGHT, [110, 0, 0, 0]),
        (APART, [-100] + [10] * 60 + [-100]),  # the winner underflows going forwards and going backwards
        (bridge.HMM(range(2), [0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], APART.emissions), [0, 0, 110, 0, -100, 10]),
    ],
)
def test_paths_that_underflow_are_not_lost(model, values):
    peer, table = in_hmmlearn(model, "log"), np.array(values, dtype=float)[:, None]
    answer, (log_z, beliefs) = bridge.infer(model, values), peer.score_samples(table)
    assert answer.log_z == approx(log_z, rel=1e-11)
    assert np.abs(answer.to_numpy() - beliefs).max() < 1e-8
    assert bridge.most_probable(model, values).states == peer.predict(table).tolist()


def test_a_wild_value_does_not_blur_the_other_steps():
    model = bridge.HMM(range(2), [0.5, 0.5], [[0.5, 0.5]] * 2, bridge.Gaussian([0, 1], [1, 2]))
    assert bridge.most_probable(model, [0, 1e12, 0, 3, 0]).states == [0, 1, 0, 1, 0]
    assert bridge.infer(model, [0, 1e12, 0])[2] == approx(bridge.infer(model, [0])[0])


def test_the_exponential_is_accurate_to_the_last_digits():
    logs = np.append(-np.random.default_rng(0).uniform(0, 689, 10_000), [0, -1e-300, -np.inf])
    assert exponentiate(logs[None])[0][0] == approx(np.exp(logs), rel=5e-16, abs=0)


def test_many_sequences_equal_one_at_a_time_and_survive_an_impossible_one():
    model, week = weather()
    sequences = [week, bridge.Observed(["out"], ["cloudy"]), np.array(["home"]), weather(pinned=True)[1]]
    answers, paths = bridge.infer_many(model, sequences), bridge.most_probable_many(model, sequences)
    for n in (0, 2, 3):
        single = bridge.infer(model, sequences[n])
        assert answers[n].log_z == approx(single.log_z)
        assert answers[n].to_numpy() == approx(single.to_numpy())
        assert answers.to_frame().loc[n].to_numpy() == approx(single.to_numpy())
        assert paths[n] == bridge.most_probable(model, sequences[n])
    assert answers[1] is None and paths[1] is None
    assert "step 0 = out in state cloudy" in answers.why_impossible(1)
    assert len(paths.to_frame()) == 15


def test_paths_are_drawn_from_the_joint_posterior():
    model, week = weather()
    truth, drawn = all_paths(model, week), bridge.sample(model, 40_000, week, seed=0)
    counts = Counter(tuple(row) for row in (drawn.states == "cloudy").astype(int).tolist())
    paths = [path for path in truth.log_weights if path[0] == 0]
    assert stats.chisquare([counts[p] for p in paths], [40_000 * truth.probability(p) for p in paths]).pvalue > 0.01
    assert (drawn.observations[:, 1] == "home").all()
    assert (drawn.observations[:, 2] == "out").mean() == approx(truth.beliefs[2] @ [0.7, 0.1], abs=0.01)


def test_sequences_are_drawn_from_the_model():
    model, _ = weather()
    drawn = bridge.sample(model, 20_000, steps=3, seed=1)
    assert drawn.states.shape == drawn.observations.shape == (20_000, 3)
    assert (drawn.states == "sunny").mean(axis=0) == approx([1, 0.7, 0.64], abs=0.01)
    assert (drawn.observations[drawn.states == "cloudy"] == "home").mean() == approx(0.9, abs=0.01)
    assert drawn.to_frame().equals(bridge.sample(model, 20_000, steps=3, seed=1).to_frame())
    assert bridge.sample(model, 2, weather(pinned=True)[1], steps=9).states[:, 2].tolist() == ["sunny"] * 2


def test_missing_entries_of_a_vector_are_drawn_given_the_others():
    model = bridge.HMM([0], [1], [[1]], bridge.Gaussian([[0, 0]], [[[1, 0.8], [0.8, 1]]]))
    drawn = bridge.sample(model, 20_000, [[2, None], None], seed=0).observations
    assert (drawn[:, 0, 0] == 2).all()
    assert [drawn[:, 0, 1].mean(), drawn[:, 0, 1].std()] == approx([1.6, 0.6], abs=0.02)
    assert np.cov(drawn[:, 1].T) == approx(model.emissions.covariances[0], abs=0.04)


def test_a_forecast_is_the_posterior_of_missing_steps():
    model, week = weather()
    ahead = bridge.forecast(model, week, 2)
    assert ahead.states.to_numpy() == approx(all_paths(model, [*week, None, None]).beliefs[7:])
    odds = all_paths(model, [*week, None, "out"]).log_z - all_paths(model, week).log_z
    assert ahead.observations.loc[8, "out"] == approx(math.exp(odds))


def test_a_forecast_of_counts_has_the_moments_of_the_mixture():
    model = bridge.HMM([0, 1], [1, 0], [[0.5, 0.5], [0, 1]], bridge.Poisson([2, 10]))
    assert bridge.forecast(model, [3]).observations.loc[1].to_dict() == approx({"mean": 6, "sd": math.sqrt(6 + 16)})


@pytest.mark.parametrize("kind", ["categorical", "poisson", "full"])
def test_compare_takes_every_kind_of_emissions(kind):
    rng = np.random.default_rng(3)
    model = random_hmm(rng, 3, kind)
    sequence = with_gaps(rng, bridge.sample(model, 1, steps=6, seed=0).observations[0])
    methods = ["elimination", "propagation", "gibbs", "loopy"]
    result = bridge.compare(model, sequence, methods=["exact", *methods], seed=0)
    assert [result.verdicts[method].status for method in methods] == ["agrees"] * 4


def test_specs_and_chains_pickle():
    model, week = weather(pinned=True)
    assert pickle.loads(pickle.dumps(model)) == model
    assert pickle.loads(pickle.dumps(model.given(week))).describe(2) == "step 2 in state sunny"


def test_the_visible_chain():
    chain = bridge.MarkovChain(["sunny", "cloudy"], [1, 0], [[0.7, 0.3], [0.5, 0.5]])
    assert chain.probability(["sunny"] * 3 + ["cloudy"] * 2 + ["sunny"] * 2) == approx(0.025725, abs=1e-12)
    assert chain.probability(["sunny", None, "cloudy"]) == approx(0.36)
    assert chain.probability(["cloudy"]) == 0
    assert chain.stationary() == approx({"sunny": 0.625, "cloudy": 0.375})


@pytest.mark.parametrize(
    ("transitions", "shares"),
    [
        ([[0, 1, 0], [0, 0, 1], [1, 0, 0]], [1 / 3] * 3),
        ([[0.5, 0.5, 0], [0, 0.2, 0.8], [0, 0.8, 0.2]], [0, 0.5, 0.5]),
        ([[1, 1e-20, 0], [0, 1, 1e-20], [2e-20, 0, 1]], [0.4, 0.4, 0.2]),
    ],
)
def test_stationary_distributions(transitions, shares):
    assert list(bridge.MarkovChain(range(3), [1, 0, 0], transitions).stationary().values()) == approx(shares)


def test_moves_too_rare_to_resolve_give_no_stationary_distribution():
    with pytest.raises(bridge.NotApplicable, match="below 1e-290"):
        bridge.MarkovChain(range(3), [1, 0, 0], [[0.5, 0.5, 0], [0, 1, 1e-200], [1e-200, 1, 0]]).stationary()


def test_two_closed_classes_have_no_one_stationary_distribution():
    with pytest.raises(bridge.NotApplicable, match="more than one"):
        bridge.MarkovChain(range(2), [1, 0], np.eye(2)).stationary()


@pytest.mark.parametrize("size", [4, 11, 12, 13, 18])
def test_the_best_path_among_many_states_with_zeros(size):
    model = random_hmm(np.random.default_rng(size), size, "categorical", zeros=0.6)
    sequence = bridge.sample(model, 1, steps=3, seed=0).observations[0]
    truth, best = all_paths(model, sequence), bridge.most_probable(model, sequence)
    assert [best.log_weight, truth.log_weights[tuple(map(model.states.index, best.states))]] == approx([truth.best] * 2)


VERBS = {
    "infer": bridge.infer,
    "filtering": bridge.filtering,
    "forecast": bridge.forecast,
    "log_likelihood": bridge.log_likelihood,
    "most_probable": bridge.most_probable,
    "sample": lambda model, sequence, **limits: bridge.sample(model, 2, sequence, **limits),
    "infer_many": lambda model, sequence, **limits: bridge.infer_many(model, [sequence], **limits),
    "most_probable_many": lambda model, sequence, **limits: bridge.most_probable_many(model, [sequence], **limits),
}


def peak_and_outcome(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1], "answered"
    except bridge.TooLarge:
        return tracemalloc.get_traced_memory()[1], "refused"
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def thousand_states():
    uniform = np.full(1000, 1e-3)
    return bridge.HMM(range(1000), uniform, np.tile(uniform, (1000, 1)), bridge.Gaussian(range(1000), np.ones(1000)))


@pytest.mark.parametrize("verb", VERBS)
def test_a_thousand_states_over_a_million_steps_are_refused_before_any_table_is_made(verb, thousand_states):
    values = np.zeros(10**6)
    peak, outcome = peak_and_outcome(lambda: VERBS[verb](thousand_states, values, memory_limit=2e8))
    assert outcome == "refused" and peak < 5e7
    with pytest.raises(bridge.TooLarge, match="time_limit"):
        VERBS[verb](thousand_states, values, memory_limit=1e12)


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize("kind", ["categorical", "diagonal"])
def test_a_job_that_is_let_through_keeps_within_the_memory_limit(verb, kind):
    model = random_hmm(np.random.default_rng(0), 30, kind)
    sequence = bridge.sample(model, 1, steps=20_000, seed=0).observations[0]
    VERBS[verb](model, sequence)
    peak, _ = peak_and_outcome(lambda: VERBS[verb](model, sequence))
    assert peak_and_outcome(lambda: VERBS[verb](model, sequence, memory_limit=peak))[1] == "refused"


def test_a_markov_chains_probability_is_its_likelihood():
    rng = np.random.default_rng(0)
    chain = bridge.MarkovChain(range(3), random_rows(rng, 3), random_rows(rng, (3, 3), zeros=0.2))
    for _ in range(30):
        shown, known = (with_gaps(rng, rng.integers(3, size=6), share) for share in (0.6, 0.9))
        evidence = bridge.Observed(shown, known)
        assert chain.probability(evidence) == approx(math.exp(bridge.log_likelihood(chain, evidence)), rel=1e-12)
