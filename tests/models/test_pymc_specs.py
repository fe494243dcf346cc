"""What a spec made from a PyMC model holds, and the evidence that it takes."""

import numpy as np
import pytest

import bridge
from bridge.core.quiet import quiet

with quiet():
    import pymc as pm
    import pytensor


@pytest.mark.parametrize("role", ["data", "parameter", "potential"])
def test_a_spec_copies_any_shared_variable(role):
    shared = pytensor.shared(np.array([3.0]))
    with quiet(), pm.Model(coords={"case": ["a"]}) as model:
        mu = pm.Normal("mu", initval=1)
        if role == "potential":
            pm.Potential("pull", -((mu - shared) ** 2) / 2)
        else:
            pm.Normal("y", mu - (shared if role == "parameter" else 0), observed=shared if role == "data" else [0.0])
    spec = bridge.from_pymc(model)
    shared.set_value([-8.0])
    assert [bridge.infer(each)["mu"].mean for each in (spec, model)] == pytest.approx([1.5, -4])


def test_evidence_must_meet_the_constraint_of_a_transform():
    with quiet(), pm.Model() as model:
        cuts = pm.Normal("cuts", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
        shares = pm.Dirichlet("shares", [1.0, 1.0])
        pm.Normal("x", cuts @ shares)
    assert bridge.infer(model, {"cuts": [1, 2], "shares": [0.25, 0.75]})["x"].mean == pytest.approx(1.75)
    with pytest.raises(bridge.ImpossibleEvidence, match=r"cuts = \[2.0, 1.0\] breaks .* 'ordered'"):
        bridge.infer(model, {"cuts": [2, 1], "shares": [0.25, 0.75]})
    with pytest.raises(bridge.ImpossibleEvidence, match=r"shares = .* 'simplex'"):
        bridge.infer(model, {"cuts": [1, 2], "shares": [0.5, 0.75]})
