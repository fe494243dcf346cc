"""ADVI on discrete models, against the ELBO summed over every joint state."""

import math

import pytest
from hypothesis import assume, given, settings

import bridge
from bridge.chapter import field, weather
from bridge.engines.pymc import discrete_advi
from tests.brute_force import BruteForce
from tests.random_models import random_case, seeds


@settings(max_examples=5)
@given(seeds)
def test_the_answer_is_a_fixed_point_of_mean_field_with_that_elbo(seed):
    model, evidence = random_case(seed, most=4, extreme=False)
    truth = BruteForce(model, evidence)
    assume(truth.log_z > -math.inf)
    answer = bridge.infer(model, evidence, "advi", seed=seed)
    assert answer.doubt is None

    def chance(state, skipped=None):
        return math.prod(answer[name][state[name]] for name in state if name != skipped)

    weighted = list(zip(truth.states, truth.log_weights, strict=True))
    elbo = sum(q * (log_weight - math.log(q)) for state, log_weight in weighted if (q := chance(state)))
    assert answer.elbo == pytest.approx(elbo, abs=1e-9)
    for name, states in model.variables.items():
        update = [
            math.exp(sum(q * log_weight for x, log_weight in weighted if x[name] == s and (q := chance(x, name))))
            for s in states
        ]
        assert list(answer[name].values()) == pytest.approx([each / sum(update) for each in update], abs=1.1e-3)


def test_a_model_with_no_table_is_uniform():
    answer = bridge.infer(bridge.MarkovNetwork({"a": [0, 1, 2]}), method="advi", seed=0)
    assert answer.elbo == pytest.approx(math.log(3), abs=1e-4)


def test_a_large_model_is_refused_before_its_tables_are_made(monkeypatch):
    monkeypatch.setattr(discrete_advi, "log_tables_of", None)
    with pytest.raises(bridge.TooLarge, match="the limit is"):
        bridge.infer(*field(), "advi", memory_limit=1000)
    monkeypatch.setattr(discrete_advi, "MOST_ENTRIES", 10)
    with pytest.raises(bridge.TooLarge, match="max_iterations"):
        bridge.infer(*weather(), "advi")
