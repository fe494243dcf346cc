"""A fault in code that several engines read casts one vote, and loses."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bridge
from bridge.chapter import asia, weather
from bridge.checking.readings import misreading
from bridge.engines.builtin.field.precision import Cholesky
from bridge.engines.builtin.quadrature.surface import Surface
from bridge.engines.builtin.sequence import smoothing
from bridge.inputs import sequences as sequence_inputs
from bridge.inputs.timeline import Unrolled
from bridge.models import bayesian, crf, dynamic, features, graph_crf, hmm, spec
from bridge.queries.infer import problem_of
from tests.checking.test_planted_faults import plant
from tests.dynamic_cases import pump, random_dynamic_network, random_log

EXACT = ["exact", "enumeration", "elimination", "propagation"]


def statuses(result):
    return {name: verdict.status for name, verdict in result.verdicts.items()}


def worn_pump():
    log = {"alarm": ["off", None, "on", None], "heat": [61, 66, None, 68]}
    return pump(), pd.DataFrame(log, pd.date_range("2024-01-01", periods=4))


def loaded(steps=3):
    tables = {"load": [0.7, 0.3], "wear": [[[0.9, 0.1], [0.6, 0.4]], [[0.05, 0.95], [0.2, 0.8]]]}
    start = {"wear": [[0.9, 0.1], [0.7, 0.3]]}
    variables = {"load": ["low", "high"], "wear": ["ok", "worn"]}
    model = bridge.DynamicNetwork(variables, {"wear": ["wear"]}, {"wear": ["load"]}, start, tables)
    return model, {"load": ["high", None, "low"] * (steps // 3)}


def pinned_week():
    model, week = weather()
    return model, bridge.Observed(week, {2: "cloudy"})


def two_sensors():
    emissions = bridge.Gaussian([[0, 3], [2, 1]], np.ones((2, 2)))
    model = bridge.HMM(["a", "b"], [0.5, 0.5], [[0.8, 0.2], [0.3, 0.7]], emissions, ["x", "y"])
    return model, pd.DataFrame({"y": [2.5, 1, 2], "x": [0.5, 2, 1.2]})


def tagger():
    weights = {"w:the": {"N": -1.0, "D": 2.0}, "size": {"N": 0.4}}
    return bridge.CRF(["D", "N"], weights, [[-1, 1], [0.5, 0]]), [{"w": "the", "size": 3}, {"w": "dog", "size": 2}]


def by_functions():
    return bridge.CRF([0, 1], transition_features=[(lambda a, b, x, t: (a < b) * x[t], 1.0)]), [1, 2, -1]


def on_a_graph():
    pair = [(lambda a, b, x, edge: (a < b) * x, 1.0)]
    return bridge.GraphCRF([0, 1], ["u", "v", "w"], [("u", "v"), ("w", "v")], transition_features=pair), 1.5


def soft_xray():
    return asia()[0], {"xray": {"yes": 0.9, "no": 0.1}}


def binned():
    variables, tables = {"age": ["young", "old"], "ill": [0, 1]}, {"age": [0.5, 0.5], "ill": [[0.9, 0.1], [0.6, 0.4]]}
    return bridge.BayesianNetwork(variables, {"ill": ["age"]}, tables, {"age": [40]}), {"age": 40}


def weighed():
    tables = {"dog": [0.5, 0.5], "kg": bridge.Gaussian([8, 10], [1, 1])}
    return bridge.BayesianNetwork({"dog": ["small", "large"], "kg": float}, {"kg": ["dog"]}, tables), {"kg": 9.4}


def changed(owner, name, change):
    return lambda monkeypatch: plant(monkeypatch, owner, name, change)


def swapped_axes(monkeypatch):
    def swapped(step):
        return step._replace(scopes=[(*scope[-2::-1], scope[-1]) for scope in step.scopes])

    plant(monkeypatch, dynamic, "_slice_of", swapped)


def wrong_columns(monkeypatch):
    table = crf.CRF.table.func
    monkeypatch.setattr(crf.CRF, "table", property(lambda model: table(model)[:, ::-1]))


def closed_on_the_left(monkeypatch):
    def position(variables, v, typed):
        return int(np.searchsorted(variables.bins[v], typed, side="right"))

    monkeypatch.setattr(bayesian.Variables, "state_position", position)


def step_before(each):
    return each._replace(parents=tuple(max(v - 2, 0) for v in each.parents))


def unit_values(found):
    found[1]["value"] = 1
    return found


def by_position(found):
    return found[0].iloc[:, ::-1], found[1]


FAULTS = {
    "a measurement reads the step before": (worn_pump, changed(dynamic.DynamicProblem, "_measurement", step_before)),
    "pins shifted by one": (pinned_week, changed(hmm.HMM, "given", lambda p: replace(p, pins=np.roll(p.pins, 1)))),
    "previous and parents swapped": (loaded, swapped_axes),
    "the CRF's table fills the wrong columns": (tagger, wrong_columns),
    "a log's states shifted": (worn_pump, changed(dynamic, "state_positions", lambda cells: np.roll(cells, 1, 0))),
    "a log's numbers reversed": (worn_pump, changed(dynamic, "_measured_values", lambda values: values[::-1])),
    "rows read backwards": (
        worn_pump,
        changed(sequence_inputs, "_read_table", lambda read: replace(read, table=read.table[::-1])),
    ),
    "sensors read by position": (two_sensors, changed(hmm, "one_sequence", by_position)),
    "observations shifted": (weather, changed(hmm, "listed", lambda steps: [*steps[1:], steps[0]])),
    "feature values ignored": (tagger, changed(features.Vocabulary, "encode", unit_values)),
    "feature functions see labels swapped": (by_functions, changed(crf, "tabulated", lambda v: v.swapaxes(1, -2))),
    "edges read backwards": (on_a_graph, changed(graph_crf, "tabulated", lambda v: v.swapaxes(1, -2))),
    "a likelihood reversed": (
        soft_xray,
        changed(spec, "finding", lambda found: found._replace(log_likelihood=found.log_likelihood[::-1])),
    ),
    "bins closed on the wrong side": (binned, closed_on_the_left),
    "a measured value rounded": (
        weighed,
        changed(spec.Measurement, "at", lambda each: each._replace(value=round(each.value))),
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_only_right_answers_survive_a_fault_in_the_reading(fault, monkeypatch):
    example, install = FAULTS[fault]
    right = bridge.infer(*example()).marginals.probabilities

    def is_right(answer):
        return np.allclose(answer.marginals.probabilities, right)

    assert set(statuses(bridge.compare(*example(), EXACT)).values()) == {"agrees"}
    install(monkeypatch)
    result = bridge.compare(*example(), EXACT)
    assert is_right(result.reference)
    wrong = {name for name, answer in result.answers.items() if not is_right(answer)}
    assert wrong == {name for name, status in statuses(result).items() if status == "disagrees"} >= {"propagation"}


def test_a_misreading_is_found_where_enumeration_is_too_large(monkeypatch):
    swapped_axes(monkeypatch)
    result = bridge.compare(*loaded(30), ["exact", "propagation", "gibbs"], seed=0, draws=1000)
    assert set(statuses(result).values()) == {"disagrees"}
    assert "the table on ('wear', 0), ('load', 1), ('wear', 1)" in result.verdicts["exact"].reason
    assert result.reference is None


def test_an_engine_that_does_not_share_the_misreading_is_not_blamed(monkeypatch):
    plant(monkeypatch, dynamic.DynamicProblem, "_measurement", step_before)
    result = bridge.compare(pump(), {"heat": np.linspace(64, 68, 20)}, ["exact", "propagation"])
    assert statuses(result) == {"exact": "unchecked", "propagation": "disagrees"}


def test_a_fault_in_finding_a_step_by_its_name_is_caught(monkeypatch):
    plant(monkeypatch, Unrolled, "find", lambda position: position if position >= 8 else (position + 2) % 8)
    assert statuses(bridge.compare(*worn_pump(), EXACT))["exact"] == "disagrees"


def messy_evidence():
    model, log = worn_pump()
    yield model, log.reset_index(names="day")
    yield model, log.astype({"heat": np.float32}).rename(columns=str.upper)
    yield model, log.assign(alarm=[" OFF", "?", "on", "NA"], heat=["61,5", "66", "", "68"])
    yield model, log.set_axis(pd.MultiIndex.from_product([["pump 1"], range(4)]))
    yield model, [{"alarm": "on"}, None, {"heat": 70}]
    yield model, log["heat"]
    model, table = two_sensors()
    yield model, table.assign(day=pd.date_range("2024-01-01", periods=3))
    yield replace(model, columns=()), table.assign(day=pd.date_range("2024-01-01", periods=3))
    yield model, bridge.Observed(table.set_axis(list("pqr")), {"q": "b"})
    yield model, bridge.Observed([[0, 1], None, [None, 2]], [None, "b", np.nan])
    yield model, np.ma.masked_greater(table.to_numpy(), 2.2)
    yield weather()[0], iter(weather()[1])
    yield weather()[0], pd.Series(weather()[1], dtype="category")
    yield bridge.MarkovChain([1, 2], [0.5, 0.5], [[0.9, 0.1], [0.4, 0.6]]), np.array([1, np.nan, 2])
    yield tagger()[0], pd.DataFrame(tagger()[1])
    yield tagger()[0], [["w:the", ("size", 2.0)], {"w": ["the"], "size": True}, {b"w": b"the", "v": np.ones(2)}]
    yield on_a_graph()[0], bridge.Observed(1.5, {"u": 1})
    yield asia()[0], pd.Series({"XRAY": "Yes", "smoke": None})
    yield asia()[0], {"xray": np.array(["yes", "no"]), "smoke": {"no"}, "asia": np.array("yes")}
    yield binned()[0], {"age": [np.float32(40), "young"]}
    yield weighed()[0], {"kg": np.float32(9.1)}
    for rng in map(np.random.default_rng, range(10)):
        model = random_dynamic_network(rng, 0.2)
        yield model, random_log(rng, model, 3)


@pytest.mark.parametrize(("model", "evidence"), list(messy_evidence()))
def test_both_readings_take_the_same_evidence(model, evidence):
    assert misreading(problem_of(model, evidence)) is None


@pytest.mark.parametrize("change", [lambda path: [*path[1:], path[-1]], lambda path: [path[0], *path[:-1]]])
def test_the_states_of_the_best_path_are_scored(change, monkeypatch):
    plant(monkeypatch, smoothing, "best_path", lambda best: replace(best, states=change(list(best.states))))
    verdict = bridge.compare(*weather(), ["exact", "propagation"]).best_state
    assert verdict.status == "disagrees"
    assert "when enumeration scores it" in verdict.reason


FIELD = bridge.GaussianField(["x", "y", "z"], [0, 1, 2], [[4, 1, 0], [1, 5, 2], [0, 2, 3]])


@pytest.mark.parametrize(
    "evidence", [None, {"y": 3}, {"y": 3, "x": pd.NA}, pd.Series({"y": 3, "x": None}, dtype="Int8")]
)
def test_a_gaussian_field_has_a_dense_witness(evidence):
    result = bridge.compare(FIELD, evidence, ["exact", "enumeration"])
    assert set(statuses(result).values()) == {"agrees"}
    assert result.answers["enumeration"]["x"] == pytest.approx(
        (0, (11 / 41) ** 0.5) if evidence is None else (-0.5, 0.5)
    )


def test_the_dense_witness_does_not_take_rounding_for_a_fault():
    ridge = bridge.GaussianField(["x", "y"], [0, 0], [[1, 1 - 1e-10], [1 - 1e-10, 1]])
    assert statuses(bridge.compare(ridge, None, ["exact", "enumeration"])) == {
        "exact": "unchecked",
        "enumeration": "skipped",
    }


@pytest.mark.parametrize(("too_large", "sampled"), [(False, "agrees"), (True, "passes")])
def test_a_field_that_gives_variances_as_sds_is_outvoted(too_large, sampled, monkeypatch):
    plant(monkeypatch, Cholesky, "covariances", lambda found: (found[0] ** 2, found[1]))
    if too_large:  # for the dense witness
        monkeypatch.setattr("bridge.checking.reference.CHEAP_FIELD", 0)
    result = bridge.compare(FIELD, None, ["exact", "gibbs"], seed=0)
    assert statuses(result) == {"exact": "disagrees", "gibbs": sampled}


def test_right_draws_outvote_quadrature_that_drops_its_jacobian(monkeypatch):
    gamma = bridge.Density(lambda x: 2 * np.log(x) - x, {"x": (0, None)})
    original = Surface.__init__
    monkeypatch.setattr(Surface, "__init__", lambda *given, **options: original(*given, **options, jacobian=False))
    result = bridge.compare(gamma, None, ["exact", "single-site", "nuts"], seed=0, draws=1500, chains=3)
    assert statuses(result) == {"exact": "disagrees", "single-site": "passes", "nuts": "passes"}
    assert result.reference is None
    verdict = bridge.judge(gamma, None, {"x": np.random.default_rng(0).gamma(3, size=(4, 1000))})
    assert (verdict.status, verdict.against) == ("passes", None)
    assert "exact answer is not trusted" in verdict.reason


def test_pgmpy_in_single_precision_still_agrees():
    from bridge.engines.pgmpy.conversion import config

    config.set_dtype("float32")
    try:
        results = [bridge.compare(*example(), EXACT) for example in (asia, weather)]
        assert config.get_dtype() == "float32"
    finally:
        config.set_dtype("float64")
    for result in results:
        assert {*statuses(result).values(), result.best_state.status} == {"agrees"}
