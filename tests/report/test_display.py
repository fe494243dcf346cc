import html
import importlib
import inspect
import pkgutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from rich.cells import cell_len

import bridge
from bridge.chapter import asia, elimination, field, weather
from bridge.core.display import Displayed, Reported
from bridge.models.spec import NetworkSpec
from bridge.report.sheet import from_log, view
from bridge.report.terminal import as_text, show
from tests import awkward

HMM, WEEK = weather()
ASIA, PATIENT = asia()
COINS = bridge.MarkovNetwork({"a": [0, 1], "b": [0, 1]}, [(("a", "b"), [[3, 1], [1, 3]])])
GAUSSIAN = bridge.GaussianField(["a", "b"], [1, 2], [[2, 1], [1, 2]])
VECTORS = bridge.HMM([0, 1], [1, 0], np.eye(2), bridge.Gaussian([[0, 1], [2, 3.5]], [[1, 1], [1, 1]]))
CLASH = pd.DataFrame({"either": ["yes", "yes"], "lung": ["yes", "no"], "tub": ["no", "no"]})


def agree(label, other, x, edge):
    return label == other


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: ASIA, "P(dysp | bronc, either)"),
        (lambda: field()[0], "[[1.5, 0.1], [0.1, 1.5]]"),
        (lambda: HMM, "0.900000"),
        (lambda: VECTORS, "[2, 3.5]"),
        (lambda: bridge.MarkovChain(HMM.states, HMM.start, HMM.transitions), "Markov chain of 2 states"),
        (bridge.CRF, "template"),
        (lambda: bridge.CRF(["N", "V"], {"ends in s": {"V": 1.25}}), "1.25"),
        (lambda: bridge.GraphCRF([0, 1], ["a", "b"], [("a", "b")], [], [(agree, 2)]), "agree"),
        (lambda: GAUSSIAN, "2 variables and 1 edge"),
        (lambda: bridge.Density(lambda x: -x, bounds={"x": (0, 7.5)}), "7.5"),
        (lambda: bridge.infer(GAUSSIAN), "0.816497"),
        (lambda: bridge.infer(ASIA), "0.435971"),
        (lambda: bridge.infer(HMM, WEEK), "Z = 0.0243725"),
        (lambda: bridge.most_probable(*field()), "weight = 8.775"),
        (lambda: bridge.most_probable(HMM, WEEK), "weight = 0.00301396"),
        (lambda: bridge.joint(COINS, ["a", "b"]), "0.375000"),
        (lambda: bridge.plan(ASIA), "2 variables in the largest message"),
        (lambda: bridge.elimination_steps(elimination()[0], ["x1", "x2"]), "[0.65, 0.35]"),
        (lambda: bridge.expect(COINS, lambda x: x["a"] == x["b"], method="exact"), "E[f] = 0.75"),
        (lambda: bridge.infer_many(ASIA, CLASH), "In case 1"),
        (lambda: bridge.most_probable_many(HMM, [WEEK, WEEK]), "Results for 2 cases"),
        (lambda: bridge.sample(HMM, 2, steps=30, seed=0), "The first 12 steps"),
        (lambda: bridge.sample(VECTORS, 1, steps=2, seed=0), "observations"),
        (lambda: bridge.forecast(HMM, WEEK, 2), "0.679801"),
        (lambda: bridge.fit(HMM, [WEEK], max_iterations=1, restarts=0), "Warning:"),
        (lambda: bridge.compare_fits(HMM, [WEEK], methods=["em"], seed=0), "1 fit compared"),
        (lambda: bridge.transition_matrix(COINS, method="metropolis"), "Detailed balance holds"),
        (lambda: bridge.structure.markov_properties(COINS, []), "{a} and {b}"),
        (lambda: bridge.Verdict("biased", "Off by 0.2."), "Off by 0.2."),
    ],
)
def test_values_show_in_the_terminal_and_in_notebooks(make, expected):
    value = make()
    assert expected in str(value)
    assert expected in html.unescape(value._repr_html_())


def test_every_displayed_class_has_a_view():
    modules = [each.name for each in pkgutil.walk_packages(bridge.__path__, "bridge.") if "__main__" not in each.name]
    classes = {
        kind for name in modules for _, kind in inspect.getmembers(importlib.import_module(name), inspect.isclass)
    }
    shown = [
        kind
        for kind in classes - {Displayed, Reported, NetworkSpec}
        if issubclass(kind, Displayed) and not inspect.isabstract(kind)
    ]
    assert len(shown) > 20
    assert [kind for kind in shown if view.dispatch(kind) is view.dispatch(object)] == []


def test_names_show_as_typed(capsys, monkeypatch):
    result = awkward.comparison()
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    show(result)
    coloured = capsys.readouterr().out
    assert "\x1b[" in coloured and "\x1b" not in str(result)
    for name in (*awkward.NAMES, awkward.STATES[0]):
        assert name in coloured and name in str(result) and name in html.unescape(result._repr_html_())
    assert "<script>" not in result._repr_html_()


def test_control_codes_are_spelt_out_and_a_pipe_gets_no_colour(capsys, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    show(bridge.infer(bridge.MarkovNetwork({"a\x1b[2J\n": ["x\u202e"]})))
    printed = capsys.readouterr().out
    assert r"a\x1b[2J\n" in printed and r"x\u202e" in printed and "\x1b" not in printed


def test_columns_line_up_under_wide_characters():
    table = str(bridge.infer(*weather(chinese=True))).splitlines()[3:]
    assert len(set(map(cell_len, table))) == 1


def test_a_narrow_terminal_moves_reasons_below_their_rows(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    result = awkward.comparison()
    verdicts = str(result).split("\n\n")[1]
    assert max(map(cell_len, verdicts.splitlines())) <= 60
    assert result.verdicts["gibbs"].reason in " ".join(verdicts.split())


def test_a_long_answer_is_cut_but_keeps_its_doubt_and_notes():
    answer = replace(bridge.infer(HMM, WEEK * 1000), doubt="Too few draws.", notes=("A note.",))
    for text in (str(answer), answer._repr_html_()):
        assert "6,960 more rows, 7,000 in all" in text and "Too few draws." in text and "A note." in text
    assert "\n6999 " in as_text(answer, whole=True)


def test_a_comparison_shows_doubts_and_notes_that_its_verdicts_lack():
    result = awkward.comparison()
    answers = {**result.answers, "gibbs": replace(result.answers["gibbs"], doubt="A doubt.", notes=("A note.",))}
    text = str(replace(result, answers=answers))
    assert "A doubt." in text and "A note." in text


def test_tiny_numbers_do_not_look_like_zero():
    assert "1.0e-09" in str(bridge.infer(bridge.MarkovNetwork({"a": [0, 1]}, [(["a"], [1, 1e-9])])))
    assert from_log(np.log(2.5) - 2000 * np.log(10)) == "2.5e-2000"


def test_printing_an_answer_loads_no_heavy_library():
    code = """
import sys, bridge.chapter
answer = bridge.infer(*bridge.chapter.asia())
before = set(sys.modules)
print(answer, file=sys.stderr)
print({name.partition(".")[0] for name in set(sys.modules) - before} & {"pandas", "matplotlib", "scipy", "networkx"})
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_a_long_path_shows_as_stays():
    chain = bridge.MarkovChain(["dry", "wet"], [1, 0], [[0.9, 0.1], [0.1, 0.9]])
    shown = str(bridge.most_probable(chain, ["dry"] * 50 + ["wet"] + ["dry"] * 9))
    assert [line.split() for line in shown.splitlines()[-3:]] == [
        ["0", "to", "49", "dry"],
        ["50", "wet"],
        ["51", "to", "59", "dry"],
    ]


def test_drawn_sequences_with_a_column_of_words_print():
    emissions = bridge.Mixed(
        {"x": bridge.Gaussian([0, 5], [1, 1]), "sky": bridge.Categorical(["sun", "fog"], np.eye(2))}
    )
    assert "sun" in str(bridge.sample(bridge.HMM(["low", "high"], [1, 0], np.eye(2), emissions), 2, steps=3, seed=0))
