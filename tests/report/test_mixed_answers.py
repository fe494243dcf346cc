"""Tables, plots and the page of models with both kinds of variable."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from matplotlib.colors import to_hex

import bridge
from bridge import plots
from bridge.answers.marginals import Moments, Probabilities
from bridge.core.names import Names
from bridge.core.variables import Variables
from bridge.report.plots.cards import EVIDENCE
from bridge.report.readings import lineups
from bridge.report.terminal import as_text
from tests import awkward
from tests.report.figures import drawn_texts, figures_are_closed  # noqa: F401
from tests.report.pymc_cases import mixture


@cache
def compared():
    return bridge.compare(mixture(60), None, ["exact", "nuts"], seed=0, draws=100, chains=2)


def answer_on(states, probabilities, **means):
    measured = Moments(Names(list(means)), np.array(list(means.values())), np.ones(len(means)))
    return bridge.Answer(Probabilities(Variables(list(states), list(states.values())), probabilities, None, measured))


def test_plots_show_both_kinds():
    for plot in (plots.marginals, plots.errors, plots.comparison):
        text = drawn_texts(plot(compared()))
        assert "mean of shift" in text and "worst 10 of 60" in text
    exact = compared().reference
    share = np.mean([exact[f"z[{n}]"][1] for n in range(60)])
    text = drawn_texts(plots.graph(compared()))
    assert f"share at 1\n{share:.1%}" in text and f"mean\n{exact['shift'].mean:.4g}" in text


def test_diagnostics_follow_either_kind():
    answer = compared().answers["nuts"]
    assert "trace of shift" in drawn_texts(plots.trace(answer))
    lines = plots.trace(answer, "z[3]", 0).axes[0].lines
    assert np.mean([line.get_ydata() for line in lines]) == pytest.approx(
        (answer.trace["posterior"]["z"].values[..., 3] == 0).mean()
    )
    error = abs(answer["shift"].mean - (exact := compared().reference["shift"]).mean) / exact.sd
    assert plots.convergence(compared()).axes[0].lines[0].get_ydata()[-1] == pytest.approx(error)


def test_the_page_shows_both_kinds(tmp_path):
    compared().save_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "trace of shift" in page and "trace of z[" in page and page.count("<tr><th scope") == 2 + 2 * 60


def test_evidence_on_a_number_is_shown():
    result = bridge.compare(mixture(3), {"shift": 2.5, "z[0]": None}, ["exact"])
    assert str(result).splitlines()[2].endswith("], shift = 2.5")
    heads = [each for each in plots.graph(result).axes[0].patches if to_hex(each.get_facecolor()) == EVIDENCE]
    assert len(heads) == 2


def test_thousands_of_elements_crowd_nothing_out():
    states = {f"z[{n}]": (0, 1) for n in range(3000)} | {"switch": tuple(range(1851, 1962))}
    answer = answer_on(states, np.r_[np.tile([0.25, 0.75], 3000), np.eye(111)[40]], rate=3.5)
    lines = [" ".join(line.split()) for line in str(answer).splitlines()]
    assert len(lines) < 25 and lines.index("rate 3.5 1") < lines.index("z[0] 1: 0.7500, 0: 0.2500")
    assert "... 2,992 more elements of z" in lines and lines[-1].startswith("switch 1891: 1.0000")
    assert "2,992 more elements" in answer._repr_html_() and "z[2999]" in as_text(answer, whole=True)


def test_answers_are_lined_up_by_name():
    """One method drew a count that the other did not, and each leaves out a Deterministic."""
    first = answer_on({"n": (1, 2, 3)}, np.array([0.2, 0.3, 0.5]), a=1.0, b=2.0)
    second = answer_on({"n": (2, 3, 4)}, np.array([0.4, 0.5, 0.1]), c=7.0, b=2.5)
    answers = {"exact": replace(first, method="exact"), "gibbs": second}
    counts, numbers = lineups(replace(awkward.comparison(), answers=answers, reference=answers["exact"]))
    assert list(counts.methods["gibbs"].values) == [0, 0.4, 0.5]
    assert list(numbers.methods["gibbs"].values) == pytest.approx([np.nan, np.nan, 2.5, 1], nan_ok=True)
