"""The graph of a PyMC model, with its plates."""

import itertools

import numpy as np
import pymc as pm
from hypothesis import given, settings
from matplotlib.colors import to_hex
from matplotlib.patches import FancyBboxPatch

import bridge
from bridge import plots, structure
from bridge.report.plots.cards import PLATE
from bridge.report.plots.layout import layered
from tests.random_models import random_bayesian, seeds
from tests.report.figures import drawn_texts, figures_are_closed  # noqa: F401
from tests.report.pymc_cases import eight_schools


def plates_in(figure, names):
    """For each plate, those of the names that are written inside it."""
    ax = figure.axes[0]
    frames = [each for each in ax.patches if type(each) is FancyBboxPatch and to_hex(each.get_facecolor()) == PLATE]
    texts = [text for text in ax.texts if text.get_text() in names]
    return [{text.get_text() for text in texts if each.get_bbox().contains(*text.get_position())} for each in frames]


def test_a_plate_holds_the_variables_of_its_dimension(monkeypatch):
    monkeypatch.setenv("PATH", "")  # so that no Graphviz could be found
    figure = plots.graph(eight_schools())
    assert all(text in drawn_texts(figure) for text in ("school (8)", "~ HalfCauchy", "evidence in amber"))
    assert plates_in(figure, ["mu", "tau", "theta", "sigma", "y"]) == [{"theta", "sigma", "y"}]
    assert "2 of 5 variables nearest to tau" in drawn_texts(plots.graph(eight_schools(), around="tau", most=2))


def test_a_discrete_model_has_its_plates_and_its_exact_bars():
    with pm.Model() as model:
        pm.Bernoulli("$x^$", 0.2 + 0.5 * pm.Bernoulli("cause", 0.4), shape=3)
    figure = plots.graph(model)
    assert plates_in(figure, ["cause", "$x^$"]) == [{"$x^$"}]
    assert "share at 1\n40.0%" in drawn_texts(figure)  # 0.2 + 0.5 * 0.4
    assert "share at 1\n70.0%" in drawn_texts(plots.graph(model, {"cause": 1}))


def test_a_pymc_model_prints_its_variables():
    lines = [" ".join(line.split()) for line in str(bridge.from_pymc(eight_schools())).splitlines()]
    assert "tau ~ HalfCauchy" in lines and any(line.startswith("y ~ Normal, observed school (8)") for line in lines)


@settings(max_examples=15)
@given(seeds)
def test_plates_overlap_neither_each_other_nor_a_node_outside(seed):
    rng = np.random.default_rng(seed)
    dag = structure.graph(random_bayesian(rng, most=14))
    plates = {node: str(plate) for node in dag if (plate := rng.integers(4))}
    centres = layered(dag, plates).centres
    assert all(np.abs(a - b).max() > 0.99 for a, b in itertools.combinations(centres.values(), 2))
    groups = [[centres[node] for node in dag if plates.get(node, [node]) == key] for key in ("1", "2", "3")]
    groups = [np.array(group) for group in [*groups, *([centres[node]] for node in dag if node not in plates)] if group]
    for a, b in itertools.combinations(groups, 2):
        assert np.maximum(a.min(axis=0) - b.max(axis=0), b.min(axis=0) - a.max(axis=0)).max() > 0.99
