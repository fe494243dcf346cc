from dataclasses import replace

import pytest

import bridge
from bridge.chapter import asia, field, sprinkler, weather
from bridge.engines.methods import Method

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
    expected = dict.fromkeys(["exact", "elimination", "propagation", "gibbs", "single-site"], "agrees")
    assert statuses(result) == expected | {"advi": "biased", "mean-field": "biased"}
    assert result.verdicts["mean-field"].max_error == pytest.approx(0.017, abs=0.001)
    frame = result.to_frame().set_index("method")
    assert frame["status"].to_dict() == statuses(result)
    assert frame.loc["gibbs", "ess"] > 6000


def test_exact_is_unchecked_without_another_exact_method():
    assert statuses(bridge.compare(*field(), "exact")) == {"exact": "unchecked"}
    assert statuses(bridge.compare(*field(), ["exact", "gibbs"], seed=0)) == {"exact": "unchecked", "gibbs": "agrees"}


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


def test_doubt_makes_an_answer_unconverged(tamper):
    tamper("loopy", lambda answer: replace(answer, doubt="Still moving."))
    verdict = bridge.compare(*field(), ["loopy"]).verdicts["loopy"]
    assert (verdict.status, verdict.reason) == ("unconverged", "Still moving.")


def test_without_an_exact_answer_the_distances_are_given():
    result = bridge.compare(*field(), ["exact", "gibbs", "loopy"], seed=0, memory_limit=1)
    assert statuses(result) == {"exact": "skipped", "gibbs": "unchecked", "loopy": "unchecked"}
    assert "from loopy" in result.verdicts["gibbs"].reason
    assert "R-hat" in result.verdicts["gibbs"].reason
    assert result.reference is None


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
    assert statuses(result) == {"exact": "unchecked", "gibbs": "agrees", "mean-field": "biased", "loopy": "skipped"}


@pytest.mark.parametrize("draws", [30, 1000])
def test_a_short_run_says_how_many_draws_it_needs(draws):
    verdict = bridge.compare(*field(), ["gibbs"], seed=0, draws=draws).verdicts["gibbs"]
    assert verdict.status == "unconverged"
    assert f"draws a chain, not {draws:,}" in verdict.reason


def test_rounding_does_not_add_up_over_many_findings():
    count = 16_000
    tables = {"class": [0.3, 0.7]} | dict.fromkeys(range(count), ((0.1, 0.9), (0.9, 0.1)))
    model = bridge.BayesianNetwork(dict.fromkeys(tables, (0, 1)), dict.fromkeys(range(count), ("class",)), tables)
    evidence = {v: int(v < count / 2) for v in range(count)}
    for method in ("exact", "enumeration", "elimination", "propagation"):
        assert bridge.infer(model, evidence, method)["class"][0] == pytest.approx(0.3, abs=1e-10)
