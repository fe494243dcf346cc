"""The key figures of the scenarios on variational inference and continuous models."""

import math

import numpy as np
import pytest

from tests.scenario_runs import run_scenario


def test_elbo_and_kl_add_up_to_log_z():
    found = run_scenario("variational").globals
    elbos, kls = np.array(list(found["splits"].values())).T
    assert elbos + kls == pytest.approx([math.log(20.3366)] * 3)
    assert (np.diff(elbos) > 0).all()
    assert elbos[-1] == pytest.approx(found["best"].elbo)
    assert found["updated"]["x2"][0] == pytest.approx(1.3 / 1.5)
    assert (np.diff(found["kls"]) < 0).all()
    assert found["kls"][-1] == pytest.approx(0, abs=1e-12)


def test_denoising_mends_most_pixels():
    run = run_scenario("denoising")
    wrong = run.globals["wrong"]
    assert "Exact inference needs" in run.output
    assert max(wrong["gibbs"], wrong["mean-field"], wrong["loopy"]) < wrong["noisy"] / 5
    statuses = [verdict.status for verdict in run.globals["result"].verdicts.values()]
    assert statuses == ["skipped", "passes", "biased", "unchecked"]
    assert run.globals["answers"]["mean-field"].kl is None


def test_approximations_fail_as_the_coupling_grows():
    found = run_scenario("approximations").globals
    weak, strong = ([each.status for each in found["results"][coupling].verdicts.values()] for coupling in (0.05, 0.8))
    assert (weak, strong) == (["agrees"] * 3, ["unconverged", "biased", "biased"])
    assert found["with_blocks"].status == "agrees"


def test_only_full_rank_advi_holds_a_correlation():
    found = run_scenario("continuous").globals
    result = found["result"]
    assert [result.verdicts[name].status for name in ("gibbs", "mean-field", "advi")] == ["agrees", "biased", "biased"]
    assert result.answers["advi"].to_numpy()[:, 1] == pytest.approx([math.sqrt(1 - 0.9**2)] * 2, rel=0.03)
    assert result.answers["advi"].to_numpy()[:, 0] == pytest.approx([1, -1], abs=0.03)
    assert found["full_rank"].verdicts["advi"].status == "agrees"


def test_a_sampler_that_found_one_mode_does_not_agree():
    verdicts = run_scenario("continuous").globals["verdicts"]
    assert verdicts["short_step"].status in ("unconverged", "disagrees")  # by whether the chains began in one mode
    assert (verdicts["step_or_leap"].status, verdicts["one mode"].status) == ("agrees", "disagrees")
