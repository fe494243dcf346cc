"""Chains that are copies of each other look healthy to R-hat and the ESS."""

import numpy as np
import pandas as pd
import pytest

import bridge
from bridge.chapter import sprinkler


@pytest.mark.parametrize("model", [sprinkler()[0], bridge.GaussianField(["x", "y"], [0, 1], np.eye(2))])
@pytest.mark.parametrize("time_limit", [None, 0])
def test_chains_with_one_seed_do_not_pass(model, time_limit):
    def verdict(*seeds):
        chains = [bridge.sample(model, 2000, seed=seed).assign(chain=n) for n, seed in enumerate(seeds)]
        return bridge.judge(model, draws=pd.concat(chains, ignore_index=True), time_limit=time_limit)

    assert verdict(0, 1, 2).status in ("agrees", "passes")
    copied = verdict(0, 1, 0)
    assert copied.status == "unconverged" and "Chains 0 and 2" in copied.reason


def test_draws_in_the_place_of_the_evidence_are_explained():
    model = sprinkler()[0]
    with pytest.raises(bridge.EvidenceError, match="draws=trace"):
        bridge.judge(model, bridge.sample(model, 10, seed=0))
