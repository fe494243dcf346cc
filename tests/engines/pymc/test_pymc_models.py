import math

import numpy as np
import pytest
from hypothesis import given, settings

import bridge
from bridge.chapter import weather
from bridge.core.quiet import quiet
from bridge.engines.pymc.steps import interpreted
from tests.brute_force import BruteForce
from tests.random_models import random_case, seeds


@settings(max_examples=15)
@given(seeds)
def test_the_log_density_is_the_log_weight(seed):
    model, evidence = random_case(seed, most=4)
    truth = BruteForce(model, evidence)
    if truth.log_z == -math.inf:
        with pytest.raises(bridge.ImpossibleEvidence):
            bridge.to_pymc(model, evidence)
        return
    with quiet(), interpreted():
        translated = bridge.to_pymc(model, evidence)
        log_density = translated.compile_logp()
        assert np.isfinite(log_density(translated.initial_point()))
        positions = [[model.variables[name].index(state[name]) for name in state] for state in truth.states]
        assert [float(log_density({"state": state})) for state in positions] == pytest.approx(
            truth.log_weights, abs=1e-9
        )


@pytest.mark.parametrize(
    ("model", "evidence"),
    [weather(), (bridge.MarkovNetwork({"a": [0, 1], "b": [0, 1, 2]}, [(("b", "a"), [[1, 2], [3, 4], [5, 6]])]), None)],
)
def test_stock_pymc_samples_it_and_judge_reads_the_trace(model, evidence):
    with quiet(), interpreted():
        import pymc as pm

        options = {"cores": 1, "progressbar": False, "compute_convergence_checks": False, "random_seed": 0}
        trace = pm.sample(250, tune=0, chains=2, model=bridge.to_pymc(model, evidence), **options)
    verdict = bridge.judge(model, evidence, trace)
    assert verdict.status == "unconverged"
    assert verdict.max_error < 0.12
