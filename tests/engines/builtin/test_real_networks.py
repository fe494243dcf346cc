"""Exact answers on published networks, against pyAgrum and the competition's own figures."""

import math
import warnings

import numpy as np
import pytest

import bridge
from benchmarks.networks import bif, leaf_evidence, positions, to_pyagrum, uai
from tests.real_files import needs_data

pytestmark = needs_data


@pytest.mark.parametrize("name", ["alarm", "andes", "child", "diabetes", "hepar2", "munin3", "pathfinder", "pigs"])
def test_networks_match_pyagrum(name):
    with warnings.catch_warnings(action="ignore"):
        import pyagrum
    model = bif(name)
    evidence = leaf_evidence(model, seed=1)
    engine = pyagrum.LazyPropagation(network := to_pyagrum(model))
    engine.setEvidence(positions(model, evidence))
    expected = np.concatenate([engine.posterior(variable).tolist() for variable in model.variables])
    assert network.size() == len(model.variables)
    for method in ["exact", "elimination", "propagation"] if len(model.variables) < 100 else ["exact"]:
        np.testing.assert_allclose(bridge.infer(model, evidence, method).marginals.probabilities, expected, atol=1e-9)


@pytest.mark.parametrize(
    "name",
    ["Alchemy_11", "CSP_12", "Grids_11", "Grids_12", "ObjectDetection_11", "Pedigree_11", "Promedus_13", "linkage_21"],
)
def test_competition_instances_match_their_published_answers(name):
    model, evidence, marginals, log10_z = uai(name)
    answer = bridge.infer(model, evidence)
    np.testing.assert_allclose(answer.marginals.probabilities, marginals, atol=1e-6)
    assert f"{answer.log_z / math.log(10):.6g}" == log10_z


def test_a_wide_grid_within_512_mib():
    model, evidence, marginals, _ = uai("Grids_15")
    assert bridge.plan(model, evidence, memory_limit=2**29).memory < 2**29
    answer = bridge.infer(model, evidence, memory_limit=2**29)
    np.testing.assert_allclose(answer.marginals.probabilities, marginals, atol=1e-6)
