"""How a fit's check and the strengths of its arrows are shown."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.patches import PathPatch

import bridge
from bridge import plots
from tests.report.figures import drawn_texts, figures_are_closed  # noqa: F401


@cache
def walk():
    return bridge.fit(2, pd.DataFrame({"$x^$": np.random.default_rng(0).normal(size=300).cumsum()}), seed=0)


def coins(count=400):
    return pd.DataFrame(np.random.default_rng(0).integers(2, size=(count, 3)), columns=["a", "b", "y"])


def network(cases, **parents):
    return bridge.fit(bridge.BayesianNetwork(dict.fromkeys(cases, (0, 1)), parents, "uniform"), cases)


def test_a_printed_fit_gives_its_misfit():
    assert f"Misfit: {walk().misfit}" in " ".join(str(walk()).split())
    assert "<b>Misfit:</b>" in walk()._repr_html_()
    sound = network(coins())
    assert f"No misfit was found in {len(sound.checks())} checks" in str(sound)


def test_the_residuals_of_a_sequence():
    figure, checkup = plots.residuals(walk()), walk().checkup
    assert "MISFIT" in drawn_texts(figure)
    panels = {ax.get_title("left"): ax for ax in figure.axes}
    assert panels["$x^$: residuals"].lines[0].get_ydata() == pytest.approx(checkup.residuals["$x^$"])
    heights = [bar.get_height() for bar in panels["$x^$: autocorrelation"].containers[0]]
    assert heights == pytest.approx(checkup.autocorrelations["$x^$"], nan_ok=True)


def test_the_checks_of_a_network():
    fitted = network(coins().assign(y=lambda cases: cases.a ^ cases.b))
    figure, worst = plots.residuals(fitted), fitted.checks().head(8)
    assert "MISFIT" in drawn_texts(figure)
    for line, column in zip(figure.axes[0].lines, ("model", "data"), strict=True):
        assert list(line.get_xdata()) == list(worst[column])
    assert "MISFIT" not in drawn_texts(plots.residuals(network(coins())))


def test_the_residuals_of_a_networks_measurement():
    cases = coins().assign(y=lambda cases: 5 * cases.a + np.random.default_rng(1).exponential(size=len(cases)))
    template = bridge.BayesianNetwork(
        {"a": (0, 1), "y": float}, {"y": ["a"]}, {"a": [0.5, 0.5], "y": bridge.Gaussian([0, 5], [1, 1])}
    )
    assert "y: shape" in drawn_texts(plots.residuals(bridge.fit(template, cases[["a", "y"]])))


def test_residuals_need_a_fit():
    with pytest.raises(bridge.BridgeError, match=r"what bridge\.fit returns"):
        plots.residuals(walk().model)


def test_a_weak_arrow_is_faint(monkeypatch):
    cases = coins().assign(b=lambda cases: cases.a, y=lambda cases: cases.a & cases.y)
    fitted = bridge.fit("network", cases, parents={"b": ["a"], "y": ["a"]})
    arrows = pd.DataFrame({"parent": "a", "child": ["b", "y"], "strength": [1, 0.3], "direction": 1})
    monkeypatch.setattr(type(fitted), "arrows", lambda self: arrows)
    figure = plots.graph(fitted)
    strong, weak = (each for each in figure.axes[0].patches if type(each) is PathPatch)
    assert sum(to_rgb(weak.get_edgecolor())) > sum(to_rgb(strong.get_edgecolor())) + 0.5
    assert strong.get_linestyle() == "-" != weak.get_linestyle()
    assert "Dashed arrows" in drawn_texts(figure) and "Dashed" not in drawn_texts(plots.graph(fitted.model))
