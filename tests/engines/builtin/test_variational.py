"""Mean field, ADVI and loopy belief propagation on discrete models."""

import math

import numpy as np
import pytest
from hypothesis import given, settings

import bridge
from benchmarks.networks import bif, ising
from bridge import chapter
from bridge.core.quiet import quiet
from tests.brute_force import BruteForce
from tests.random_models import random_case, random_evidence, random_table, seeds
from tests.real_files import DATA, needs_data

with quiet():
    import pymc  # noqa: F401  (it raises the recursion limit, which Hypothesis objects to in mid-test)

METHODS = ["mean-field", "loopy", "advi"]


def elbo_of(answer, truth):
    """The ELBO of the product of an answer's marginals, summed over every joint state."""
    terms = []
    for state, log_weight in zip(truth.states, truth.log_weights, strict=True):
        shares = [answer[name][value] for name, value in state.items()]
        if min(shares) > 0:
            assert log_weight > -math.inf
            terms.append(math.prod(shares) * (log_weight - sum(map(math.log, shares))))
    return math.fsum(terms)


def possible_case(seed, method, **shape):
    """A model, evidence and the truth; or None, once the method has refused impossible evidence."""
    model, evidence = random_case(seed, **shape)
    truth = BruteForce(model, evidence)
    if truth.log_z > -math.inf:
        return model, evidence, truth
    with pytest.raises(bridge.ImpossibleEvidence):
        bridge.infer(model, evidence, method)
    return None


def ring(coupling, size=4):
    table = np.exp(coupling * np.array([[1, -1], [-1, 1]]))
    factors = [((i, j), table) for i in range(size) for j in range(i)]
    return bridge.MarkovNetwork({i: [0, 1] for i in range(size)}, [*factors, *(((i,), [1, 1.2]) for i in range(size))])


@given(seeds)
@settings(max_examples=150)
def test_the_elbo_rises_to_a_true_bound(seed):
    if case := possible_case(seed, "mean-field"):
        model, evidence, truth = case
        answer = bridge.infer(model, evidence, "mean-field", restarts=3, seed=seed)
        rounding = 1e-10 * (1 + max(abs(history).max() for history in answer.histories))
        assert all(np.diff(history).min() >= -rounding for history in answer.histories)
        assert answer.elbo == pytest.approx(elbo_of(answer, truth), abs=rounding)
        assert max(history[-1] for history in answer.histories) <= answer.elbo + rounding <= truth.log_z + 2 * rounding
        assert answer.kl == pytest.approx(truth.log_z - answer.elbo, abs=rounding)
        assert answer.log_z is None


@given(seeds)
def test_one_group_of_everything_is_exact(seed):
    if case := possible_case(seed, "mean-field"):
        model, evidence, truth = case
        answer = bridge.infer(model, evidence, "mean-field", groups=[list(model.variables)], restarts=0)
        assert answer.elbo == pytest.approx(truth.log_z, abs=1e-9)
        assert truth.largest_error(answer) < 1e-9


@given(seeds)
def test_groups_are_the_same_as_merged_variables(seed):
    rng = np.random.default_rng(seed)
    table, extra = rng.uniform(0.5, 1, (2, 3, 2, 3)), rng.uniform(0.5, 1, (3, 2))
    sizes = {"a": range(2), "b": range(3), "c": range(2), "d": range(3)}
    model = bridge.MarkovNetwork(sizes, [(list("cbad"), table), (list("da"), extra)])
    whole = np.einsum("cbad,da->adbc", table, extra).reshape(6, 6)
    merged = bridge.MarkovNetwork({"ad": range(6), "bc": range(6)}, [(["ad", "bc"], whole)])
    ours = bridge.infer(model, method="mean-field", groups=[["d", "a"], {"b", "c"}])
    theirs = bridge.infer(merged, method="mean-field")
    assert ours.elbo == pytest.approx(theirs.elbo, abs=1e-9)
    assert list(ours["d"].values()) == pytest.approx(theirs.to_numpy()[0].reshape(2, 3).sum(axis=0), abs=1e-7)


def test_each_marginal_is_exp_of_its_expected_log_weight():
    model, evidence = chapter.field()
    answer, truth = bridge.infer(model, evidence, "mean-field"), BruteForce(model, evidence)
    scores = np.zeros(2)
    for state, log_weight in zip(truth.states, truth.log_weights, strict=True):
        if state["x4"] == 1:
            scores[state["x2"]] += log_weight * math.prod(answer[v][state[v]] for v in state if v != "x2")
    assert list(answer["x2"].values()) == pytest.approx(np.exp(scores) / np.exp(scores).sum(), abs=1e-8)


def test_restarts_leave_a_symmetric_saddle():
    model = bridge.MarkovNetwork({"a": [0, 1], "b": [0, 1]}, [(("a", "b"), [[1, 1e-4], [1e-4, 1]])])
    assert bridge.infer(model, method="mean-field", restarts=0).elbo < -3
    assert bridge.infer(model, method="mean-field").elbo == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("example", [chapter.weather, chapter.field, chapter.asia])
def test_advi_and_mean_field_find_the_same_optimum(example):
    result = bridge.compare(*example(), methods=["advi", "mean-field"], seed=0)
    advi, mean_field = result.answers.values()
    assert [verdict.status for verdict in result.verdicts.values()] == ["biased", "biased"]
    assert advi.to_numpy() == pytest.approx(mean_field.to_numpy(), abs=0.004)
    assert advi.elbo == pytest.approx(mean_field.elbo, abs=1e-4)
    assert "mean-field objective" in advi.notes[0]


def test_mean_field_is_off_by_the_known_amount_on_weather():
    result = bridge.compare(*chapter.weather(), methods="mean-field", seed=0)
    assert result.verdicts["mean-field"].max_error == pytest.approx(0.017, abs=0.001)


@given(seeds)
@settings(max_examples=150)
def test_loopy_is_exact_on_trees(seed):
    rng = np.random.default_rng(seed)
    variables = {v: list(range(rng.integers(1, 4))) for v in range(rng.integers(1, 7))}
    zeros, decades, scopes, reached = rng.choice([0, 0.2]), rng.choice([0, 200]), [[0]], 1
    while reached < len(variables):
        new = list(range(reached, min(reached + rng.integers(1, 3), len(variables))))
        scopes.append(rng.permutation([rng.integers(reached), *new]).tolist())
        reached += len(new)
    factors = [(scope, random_table(rng, [len(variables[v]) for v in scope], zeros, decades)) for scope in scopes]
    model = bridge.MarkovNetwork(variables, [factors[f] for f in rng.permutation(len(factors))])
    evidence = random_evidence(rng, model)
    truth = BruteForce(model, evidence)
    if truth.log_z > -math.inf:
        answer = bridge.infer(model, evidence, "loopy", damping=rng.choice([0, 0.5]))
        assert answer.doubt is None
        assert truth.largest_error(answer) < 1e-7
        assert answer.log_z == pytest.approx(truth.log_z, abs=1e-7)


@given(seeds)
@settings(max_examples=150)
def test_loopy_gives_distributions_on_any_model(seed):
    if case := possible_case(seed, "loopy"):
        answer = bridge.infer(*case[:2], "loopy")
        assert [sum(answer[name].values()) for name in answer] == pytest.approx([1] * len(answer))


def test_loopy_is_biased_on_the_sprinkler():
    result = bridge.compare(chapter.sprinkler()[0], methods="loopy")
    assert result.answers["loopy"]["wet"]["yes"] == pytest.approx(0.5985, abs=5e-5)
    assert result.verdicts["loopy"].status == "biased"


def test_the_bethe_log_z_of_a_cycle_comes_from_the_largest_eigenvalue():
    table = np.array([[2.0, 0.5], [1.0, 3.0]])
    model = bridge.MarkovNetwork({v: [0, 1] for v in range(5)}, [((v, (v + 1) % 5), table) for v in range(5)])
    largest = np.abs(np.linalg.eigvals(table)).max()
    assert bridge.infer(model, method="loopy").log_z == pytest.approx(5 * math.log(largest), abs=1e-9)


def test_damping_settles_messages_that_oscillate():
    frustrated = ring(-1.0, 6)
    assert "damping" in bridge.infer(frustrated, method="loopy", damping=0).doubt
    answer = bridge.infer(frustrated, method="loopy")
    assert (answer.doubt, answer.damping) == (None, 0.5)


@pytest.mark.parametrize("method", METHODS)
def test_a_run_cut_short_is_unconverged(method):
    verdict = bridge.compare(*chapter.field(), methods=method, max_iterations=2, seed=0).verdicts[method]
    assert verdict.status == "unconverged"
    assert "max_iterations" in verdict.reason


@pytest.mark.parametrize("method", METHODS)
def test_a_clash_that_only_search_can_find_is_impossible(method):
    triangle = bridge.MarkovNetwork(
        {v: [0, 1] for v in range(3)}, [((v, (v + 1) % 3), 1 - np.eye(2)) for v in range(3)]
    )
    with pytest.raises(bridge.ImpossibleEvidence):
        bridge.infer(triangle, method=method)


@pytest.mark.parametrize("method", METHODS)
def test_everything_observed(method):
    model, _ = chapter.field()
    answer = bridge.infer(model, dict(zip(model.variables, [1, 1, 1, 0, 1, 1], strict=True)), method)
    assert (answer.log_z or answer.elbo, answer.doubt) == (pytest.approx(math.log(17.55)), None)


@pytest.mark.parametrize("method", ["mean-field", "advi"])
def test_the_same_seed_gives_the_same_numbers(method):
    one, other = (bridge.infer(*chapter.field(), method, seed=3) for _ in range(2))
    assert np.array_equal(one.histories[-1], other.histories[-1])


@pytest.mark.parametrize(
    ("method", "options", "error", "words"),
    [
        ("mean-field", {"groups": ["x1", "x2"]}, bridge.OptionError, "list of lists"),
        ("mean-field", {"groups": [["x1", "x2"], ["x2", "x3"]]}, bridge.OptionError, "'x2' twice"),
        ("mean-field", {"groups": [["x1", "x22"]]}, bridge.EvidenceError, "Did you mean 'x2'"),
        ("mean-field", {"groups": [["x1", "x2"]], "memory_limit": 100}, bridge.TooLarge, "smaller groups"),
        ("mean-field", {"restarts": -1}, bridge.OptionError, "restarts"),
        ("loopy", {"damping": 1}, bridge.OptionError, "damping"),
        ("advi", {"full_rank": True}, bridge.OptionError, "continuous"),
    ],
)
def test_bad_options(method, options, error, words):
    with pytest.raises(error, match=words):
        bridge.infer(*chapter.field(), method, **options)


@needs_data
@pytest.mark.parametrize("method", ["mean-field", "advi"])
@pytest.mark.parametrize("name", ["Grids_12", "Promedus_24"])
def test_real_networks_converge_below_the_published_log_z(name, method):
    path = DATA / "uai" / f"{name}.uai"
    model = bridge.load(path)
    answer = bridge.infer(model, bridge.load_evidence(f"{path}.evid", model), method, seed=0)
    assert not answer.unconverged
    assert answer.elbo < float(path.with_suffix(".uai.PR").read_text().split()[-1]) * math.log(10)


def test_loopy_is_exact_on_a_tree_of_large_energies():
    model = bridge.MarkovNetwork.from_energies({"a": [0, 1], "b": [0, 1]}, [(["a", "b"], [[0, 1000], [1000, -0.5]])])
    assert bridge.infer(model, method="loopy")["a"][1] == pytest.approx(1 / (1 + np.exp(-0.5)))


def spins(flips, coupling=0.15, field=0.005):
    """Every pair prefers to match, and each spin prefers 1. A spin with a flip has the names of its states swapped."""
    alike, count = np.exp(coupling * np.eye(2)), len(flips)
    pairs = [((i, j), alike if flips[i] == flips[j] else alike[::-1]) for i in range(count) for j in range(i)]
    fields = [((i,), np.exp([field * flips[i], field * (1 - flips[i])])) for i in range(count)]
    return bridge.MarkovNetwork({i: [0, 1] for i in range(count)}, pairs + fields)


@pytest.mark.parametrize("flips", [np.zeros(60), np.random.default_rng(0).integers(2, size=60)])
@pytest.mark.parametrize("options", [{"method": "loopy"}, {"method": "mean-field", "restarts": 1}])
def test_a_second_mode_is_a_doubt(flips, options):
    """The true probability is 0.574, and either mode alone says 0 or 1."""
    answer = bridge.infer(spins(flips), **options)
    assert answer.converged
    assert "1.000 here and 0.000" in answer.doubt or "0.000 here and 1.000" in answer.doubt


def test_loopy_doubts_a_balance_that_any_push_would_upset():
    assert "opposite start" in bridge.infer(spins(np.zeros(20), 0.5, 0), method="loopy").doubt


@pytest.mark.parametrize("method", ["loopy", "mean-field"])
@pytest.mark.parametrize(
    "model", [spins(np.zeros(60), 0.02), *(ising(8, 0.2, np.random.default_rng(s)) for s in range(4))]
)
def test_one_mode_is_no_doubt(model, method):
    assert bridge.infer(model, method=method).doubt is None


def test_a_mean_field_with_several_optima_is_still_judged():
    result = bridge.compare(*chapter.field(), methods="mean-field", seed=0)
    assert "different optima" in result.answers["mean-field"].doubt
    assert result.verdicts["mean-field"].status == "biased"


@needs_data
@pytest.mark.parametrize(
    ("evidence", "best"), [({"BP": "LOW", "CVP": "HIGH"}, -3.98), ({"HRBP": "HIGH", "BP": "LOW"}, -2.41)]
)
def test_the_default_restarts_reach_the_best_of_many(evidence, best):
    """About one start in 30 leads there, and a thousand starts find nothing higher."""
    alarm = bif("alarm")
    elbos = [bridge.infer(alarm, evidence, "mean-field", seed=seed).elbo for seed in range(5)]
    assert elbos == pytest.approx([best] * 5, abs=0.005)


@pytest.mark.parametrize("rare", [[-3], [-3, -4]])
def test_loopy_finds_its_other_fixed_point_past_states_that_are_rare_in_both(rare):
    match, states = np.exp(np.diag([0.15, 0.15] + [0] * len(rare))), range(2 + len(rare))
    factors = [((i, j), match) for i in range(60) for j in range(i)]
    factors += [((i,), np.exp([0.005, 0, *rare])) for i in range(60)]
    answer = bridge.infer(bridge.MarkovNetwork(dict.fromkeys(range(60), states), factors), method="loopy")
    assert "depends on where the messages start" in answer.doubt
