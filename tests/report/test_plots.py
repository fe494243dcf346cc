import itertools
from dataclasses import replace

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from matplotlib.text import Text

import bridge
from bridge import plots, structure
from bridge.chapter import asia, weather
from bridge.engines.methods import METHODS
from bridge.report import style
from bridge.report.plots.layout import layered, spread
from tests import awkward, dynamic_cases
from tests.random_models import random_bayesian, seeds
from tests.report.figures import drawn_texts, figures_are_closed  # noqa: F401

HMM, WEEK = weather()
PANELS = ["graph", "marginals", "errors", "convergence", "elbo", "trace", "rank", "autocorrelation", "ess"]


@pytest.mark.parametrize("name", [*PANELS, "comparison"])
def test_plots_are_legible_and_leave_the_settings_alone(name):
    result, before = awkward.comparison(), mpl.rcParams.copy()
    text = drawn_texts(getattr(plots, name)(result))
    assert {key for key in before if key != "backend" and before[key] != mpl.rcParams[key]} == set()
    if name in ("graph", "marginals", "comparison"):
        assert all(name in text for name in awkward.NAMES)


@pytest.mark.parametrize("name", ["graph", "marginals", "trace"])
def test_plots_draw_names_as_typed_into_a_users_axes(name):
    figure, ax = plt.subplots(layout="constrained")
    variable = ["$x^$"] if name == "trace" else []
    assert getattr(plots, name)(awkward.comparison(), *variable, ax=ax) is figure
    assert "$x^$" in drawn_texts(figure)
    assert plt.get_fignums() == [figure.number]


def test_markers_and_error_bars_are_the_answers():
    result = awkward.comparison()
    drawn = {each.get_label(): each for each in plots.marginals(result).axes[0].containers}
    for method, answer in result.answers.items():
        line = drawn[method].lines[0]
        assert list(line.get_xdata()) == pytest.approx([answer[name][awkward.STATES[0]] for name in awkward.NAMES])
        assert line.get_color() == style.colour(method)
    lengths = [np.ptp(segment[:, 0]) for segment in drawn["gibbs"].lines[2][0].get_segments()]
    assert lengths == pytest.approx(2 * 1.96 * result.answers["gibbs"].marginals.standard_errors[::2])


def test_the_error_curve_ends_at_the_samplers_error():
    result = awkward.comparison()
    gibbs, curve = result.answers["gibbs"], plots.convergence(result).axes[0].lines[0]
    error = np.abs(gibbs.to_numpy() - result.reference.to_numpy()).max()
    assert curve.get_xydata()[-1] == pytest.approx([gibbs.chains * gibbs.draws, error])


def test_each_method_has_a_colour_of_its_own():
    assert len({style.METHODS[method][0] for method in METHODS}) == len(METHODS)


@pytest.mark.parametrize("kind", ["trace", "rank", "autocorr", "ess"])
def test_arviz_draws_its_own_plots(kind):
    answer = bridge.infer(awkward.network(), method="gibbs", draws=200, seed=0)
    figure = plots.arviz(answer, kind, "$x^$")
    figure.draw_without_rendering()
    assert any("$x^$" in text.get_text() for text in figure.findobj(Text))


def test_the_chain_plot_holds_the_posterior_and_the_best_path():
    figure = plots.chain(*weather(chinese=True))
    band, strip = (patch.get_data() for patch in figure.axes[0].patches[:2])
    assert band.values[:3] == pytest.approx([1, 0.424033822, 0.521195103])
    assert list(strip.values > strip.baseline) == [True, False, False, False, False, False, True]
    assert "晴" in drawn_texts(figure)


def test_large_models_show_the_worst_few_and_say_so():
    factors = [((v, v + 1), [[1.1, 1], [1, 1]]) for v in range(999)] + [((700, 701), [[30, 1], [1, 29]])]
    model = bridge.MarkovNetwork(dict.fromkeys(range(1000), (0, 1)), factors)
    result = bridge.compare(model, methods=["exact", "mean-field"], seed=0)
    text = drawn_texts(plots.marginals(result))
    assert "worst 10 of 1,000" in text and "700 = 1" in text
    assert "12 of 1,000 variables nearest to 70" in drawn_texts(plots.graph(result, most=12))
    assert "steps 0 to 499 of 7,000" in drawn_texts(plots.chain(HMM, WEEK * 1000))


def test_a_continuous_model():
    model = bridge.GaussianField(["c", "a", "b"], [0, 1, 2], [[2, 1, 0], [1, 2, 1], [0, 1, 2]])
    result = bridge.compare(model, {"c": 0.5}, ["exact", "gibbs", "mean-field"], seed=0)
    assert "Evidence: c = 0.5" in str(result)
    text = drawn_texts(result.plot())
    assert "sd of b" in text and "sd of c" not in text
    text = drawn_texts(plots.graph(result))
    assert "0.8165" in text and "evidence in amber" in text
    assert "error of a mean" in drawn_texts(plots.convergence(result))


@settings(max_examples=15)
@given(seeds)
def test_nodes_never_overlap_and_arrows_point_down(seed):
    model = random_bayesian(np.random.default_rng(seed), most=14)
    down = layered(structure.graph(model)).centres
    assert all(down[parent][1] < down[child][1] for parent, child in structure.graph(model).edges)
    for centres in (down, spread(structure.moral_graph(model)).centres):
        assert all(np.abs(a - b).max() > 0.99 for a, b in itertools.combinations(centres.values(), 2))


def test_save_makes_the_folder_and_closes_the_figure(tmp_path):
    plots.save(plt.figure(), tmp_path / "new" / "empty.png")
    assert (tmp_path / "new" / "empty.png").read_bytes().startswith(b"\x89PNG")
    assert plt.get_fignums() == []


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: plots.marginals(HMM), "bridge.compare or bridge.infer"),
        (lambda: plots.errors(bridge.infer(HMM, WEEK)), "what bridge.compare returns"),
        (lambda: plots.trace(bridge.infer(HMM, WEEK)), "needs a sampler"),
        (lambda: plots.elbo(bridge.infer(HMM, WEEK)), "variational"),
        (lambda: plots.trace(awkward.comparison(), "red"), "Did you mean"),
        (lambda: plots.arviz(awkward.comparison(), "forest"), "No kind of plot"),
        (lambda: plots.chain(*asia()), "plots.graph"),
        (lambda: plots.chain(HMM, WEEK, steps=range(20)), r"within range\(7\)"),
        (lambda: plots.graph(*asia(), ax=plt.subplots(2)[1]), "one Matplotlib Axes"),
        (lambda: plots.graph(asia()), "Unpack it"),
        (lambda: plots.graph(asia()[0], bridge.infer(*asia())), "answer="),
        (lambda: plots.graph(*asia(), answer=bridge.infer(HMM, WEEK)), "another model"),
        (lambda: plots.sweep([awkward.comparison()]), "mapping"),
        (lambda: plots.save(plt.figure(), "picture"), r"\.png"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(bridge.BridgeError, match=message):
        mistake()


def test_the_elbo_of_a_noisy_run_stays_on_its_plot():
    answer = bridge.infer(*asia(), "mean-field", seed=0)
    history = answer.elbo + np.random.default_rng(0).normal(0, 0.5, 400)
    ax = plots.elbo(replace(answer, history=history, histories=(history,)), log_z=answer.elbo + 0.01).axes[0]
    low, high = ax.get_ylim()
    assert low < history[300:].min() and history.max() < high


def test_the_panels_are_drawn_by_arviz(monkeypatch):
    import arviz as az

    called = []
    for name in [name for name in dir(az) if name.startswith("plot_") and callable(getattr(az, name))]:
        own = getattr(az, name)
        monkeypatch.setattr(az, name, lambda *a, _own=own, _name=name, **k: (called.append(_name), _own(*a, **k))[1])
    for plot in (plots.trace, plots.rank, plots.autocorrelation, plots.ess):
        plot(awkward.comparison())
    assert [name.removesuffix("_evolution") for name in called] == [
        "plot_trace",
        "plot_rank",
        "plot_autocorr",
        "plot_ess",
    ]


def test_regimes_by_date_with_their_sds():
    model = bridge.HMM(["cold", "warm"], [0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], bridge.Gaussian([2, 20], [4, 9]))
    days = pd.Series([1.0, 3, 19, 22, 21], pd.date_range("2024-03-01", periods=5, name="date"))
    figure = plots.regimes(model, days)
    assert "cold: mean 2, sd 2" in drawn_texts(figure) and "warm: mean 20, sd 3" in drawn_texts(figure)
    assert list(figure.axes[0].lines[-1].get_xdata()) == list(days.index[2:].to_numpy())
    assert "2024-03-03" in drawn_texts(plots.chain(model, days))


def test_a_dynamic_network():
    pump = dynamic_cases.pump()
    log = pd.DataFrame({"alarm": ["off", None, "on", "on", "off", "on"], "heat": [60, 61, None, 74, 77, 75]})
    result = bridge.compare(pump, log, ["exact", "enumeration"])
    band = plots.chain(result).axes[0].patches[0].get_data().values
    assert band == pytest.approx([result.answers["enumeration"]["wear", t]["ok"] for t in range(6)])
    assert "Steps 1 to 4 of 6" in drawn_texts(plots.graph(pump, log, around=3))
    assert "worn: mean 75, sd 3" in drawn_texts(plots.regimes(pump, log))
    assert "heat[2]" in str(result) and "P(wear | wear[t-1])" in str(pump)
