"""One table of inputs, through every door and into every kind of fit."""

import json
import re
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import bridge
from bridge.cli.main import run
from bridge.core.names import Names

ROWS = 240
HEAT = np.random.default_rng(0).normal(60, 5, ROWS).round(3)
NUMBERS, REFUSED = "numbers", "refused"


def cycled(*cells):
    return [cells[row % len(cells)] for row in range(ROWS)]


#: The cells of a column, and its states, or else what becomes of it.
INPUTS = {
    "words": (cycled("sun", " rain", None, "rain "), ["rain", "sun"]),
    "marks": (cycled("sun", "?", "rain", "<NA>", "NA"), ["rain", "sun"]),
    "letter case": (cycled("rain", "Rain", "sun"), ["rain", "sun"]),
    "genotypes": (cycled("AA", "Aa", "aa"), ["AA", "Aa", "aa"]),
    "regions": (cycled("NA", "EU", "APAC"), ["APAC", "EU", "NA"]),
    "stars": (cycled("*", "**", "***"), ["*", "**", "***"]),
    "long codes": (cycled("12345678901234567", "12345678901234568"), ["12345678901234567", "12345678901234568"]),
    "late codes": (["1", "2"] * 110 + ["01"] * 20, ["01", "1", "2"]),
    "ranges": (cycled("18_25", "26_35"), ["18_25", "26_35"]),
    "ages": (cycled(*(f"{age:02}" for age in range(8, 70))), NUMBERS),
    "money": (cycled(*(f"${price}" for price in range(12, 99))), NUMBERS),
    "late commas": ([None] * 210 + [f"{n},5" for n in range(30)], NUMBERS),
    "sections": (cycled("1.1", "1.2", "1.10"), REFUSED),
    "shares": (cycled(*(f"{share}%" for share in range(100))), REFUSED),
    "dates": (cycled("01/02/2024", "01/03/2024", "01/01/2024"), REFUSED),
    "truths": (cycled(True, False, None), ["False", "True"]),
    "slip": ([*HEAT[1:], "n.a."], REFUSED),
    "comments": ([f"remark {row}" for row in range(ROWS)], REFUSED),
    "blanks": (cycled(None, "NA"), REFUSED),
}


@pytest.fixture(params=INPUTS)
def table(request, tmp_path):
    cells, expected = INPUTS[request.param]
    frame = pd.DataFrame({"heat": HEAT, "x": pd.Series(cells, dtype=object)})
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_csv(tmp_path / "b.csv", index=False, sep=";")
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    return frame, [tmp_path / name for name in ("a.csv", "b.csv", "a.xlsx")], expected


def command(capsys, *words):
    """The status, the output and the messages."""
    with pytest.raises(SystemExit) as end:
        run(list(map(str, words)))
    return end.value.code, *capsys.readouterr()


def quietly(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return function(*arguments, **options)


def cause_of(message):
    """The first sentence, without the file or the place, which is a row in one door and a line in another."""
    return re.sub(r"^Error: (\S+(, line \d+)?: )?| in (row|line) \d+", "", re.split(r"\. [A-Z]", message)[0])


def written_out(model, folder):
    """With ten decimals, since a kernel rounds otherwise once it is compiled."""
    bridge.save(model, folder / "model.json")
    return json.loads((folder / "model.json").read_text(), parse_float=lambda text: round(float(text), 10))


@pytest.mark.parametrize("template", ["network", 1])
def test_every_door_gives_the_same_model_notes_and_refusal(table, template, capsys, tmp_path):
    frame, paths, expected = table
    options = {"seed": 0, "restarts": 0}
    runs = [
        command(capsys, "fit", template, path, "--seed", 0, "--restarts", 0, "--json", "-o", f"{path}.yaml")
        for path in paths
    ]

    def loaded(path):
        return bridge.load_cases(path, numbers=True) if template == "network" else bridge.load_cases(path)

    if expected == REFUSED:
        with pytest.raises(bridge.EvidenceError) as refusal:
            bridge.fit(template, frame, **options)
        assert [status for status, _, _ in runs] == [2] * 3
        assert {cause_of(error) for _, _, error in runs} == {cause_of(str(refusal.value))}
        for path in paths:
            with pytest.raises(bridge.BridgeError, match=r"'x'|dates"):
                bridge.fit(template, quietly(loaded, path), **options)
        return
    fitted = bridge.fit(template, frame, **options)
    model = fitted.model
    if template == "network":
        assert ("x" in model.bins) if expected == NUMBERS else list(model.variables["x"]) == expected
    else:
        symbols = [] if expected == NUMBERS else [0, 1] if "True" in expected else expected
        assert list(model.emissions.column_symbols[1]) == symbols
    for path, (status, output, _) in zip(paths, runs, strict=True):
        assert (status, json.loads(output)["notes"]) == (0, list(fitted.notes))
        for other in (bridge.load(f"{path}.yaml"), bridge.fit(template, quietly(loaded, path), **options).model):
            assert written_out(other, tmp_path) == written_out(model, tmp_path)


def test_the_classifier_reads_the_same_table_from_every_door(table):
    frame, paths, expected = table
    hot = HEAT > 60
    doors = [frame, *(quietly(bridge.load_cases, path) for path in paths)]
    if expected == REFUSED and frame["x"].dropna().ne("NA").any():  # it passes over a feature that is all blank
        for cases in doors:
            with pytest.raises(bridge.EvidenceError, match="column 'x'"):
                bridge.NetworkClassifier().fit(cases, hot)
        return
    classifiers = [bridge.NetworkClassifier().fit(cases, hot) for cases in doors]
    for classifier, cases in zip(classifiers, doors, strict=True):
        assert classifier.network_.variables == classifiers[0].network_.variables
        np.testing.assert_allclose(classifier.predict_proba(cases), classifiers[0].predict_proba(frame))


def models_of(states):
    """Three models in which the rows are independent, x is uniform or N(40, 400), and the heat is N(60, 25)."""
    heat, numeric = bridge.Gaussian([60], [25]), states == NUMBERS
    x = bridge.Gaussian([40], [400]) if numeric else bridge.Categorical(states, [[1 / len(states)] * len(states)])
    variables = {"s": ["only"], "x": float if numeric else states, "heat": float}
    tables = {"s": [1], "heat": heat, "x": x if numeric else x.probabilities[0]}
    return [
        bridge.HMM([0], [1], [[1]], bridge.Mixed({"heat": heat, "x": x})),
        bridge.BayesianNetwork(variables, tables=tables),
        bridge.DynamicNetwork(variables, tables=tables),
    ]


def test_every_model_reads_the_same_table_from_every_door(table, capsys, tmp_path):
    frame, paths, expected = table
    if expected == REFUSED:
        expected, weight = ["sun", "rain"], None if frame["x"].dropna().ne("NA").any() else 0
    elif expected == NUMBERS:
        weight = norm.logpdf([float(cell.strip("$").replace(",", ".")) for cell in frame["x"].dropna()], 40, 20).sum()
    else:
        weight = -np.log(len(expected)) * sum(Names(expected).find(cell) is not None for cell in frame["x"])
    for model in models_of(expected):
        load = bridge.load_sequences if model.reads_sequences else bridge.load_cases
        bridge.save(model, tmp_path / "model.yaml")
        if weight is None:
            for data in (lambda: frame, *(partial(load, path, model) for path in paths)):
                with pytest.raises(bridge.BridgeError):
                    bridge.log_likelihood(model, data())
            continue
        total = pytest.approx(weight + norm.logpdf(HEAT, 60, 5).sum())
        for data in (frame, *(load(path, model) for path in paths)):
            assert np.sum(bridge.log_likelihood(model, data)) == total
        option = "--evidence" if model.reads_sequences else "--cases"
        found = json.loads(command(capsys, "infer", tmp_path / "model.yaml", option, paths[0], "--json")[1])
        assert sum(each["log_z"] for each in (found if isinstance(found, list) else [found])) == total
