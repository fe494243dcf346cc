"""A fault in one engine costs that engine its `agrees`, and no other."""

from dataclasses import replace

import numpy as np
import pytest

import bridge
from benchmarks.networks import ising
from bridge.chapter import asia, field, sprinkler, weather
from bridge.engines import enumeration
from bridge.engines.builtin.graph import factor_graph, lowering
from bridge.engines.builtin.sequence import smoothing
from bridge.engines.methods import METHODS
from bridge.engines.pgmpy import unrolling
from bridge.engines.pymc import log_tables

QUICK = ["exact", "enumeration", "elimination", "propagation", "gibbs"]


def plant(monkeypatch, owner, name, change):
    """Pass whatever a function returns through `change`."""
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments, **options: change(original(*arguments, **options)))


def assert_only_loser(engine, result):
    statuses = {name: verdict.status for name, verdict in result.verdicts.items()}
    assert statuses == {name: "disagrees" if METHODS[name].engine == engine else "agrees" for name in statuses}
    assert METHODS[result.reference.method].engine != engine


def flattened(factors):
    return factors._replace(log_tables=factors.log_tables / 2)


@pytest.mark.parametrize("example", [asia, field, sprinkler])
def test_a_fault_in_lowering(example, monkeypatch):
    plant(monkeypatch, lowering, "_lowered", lambda graph: replace(graph, factors=flattened(graph.factors)))
    assert_only_loser("built-in", bridge.compare(*example(), QUICK, seed=0))


@pytest.mark.parametrize("example", [asia, field])
def test_a_table_dropped_in_conditioning(example, monkeypatch):
    original = factor_graph.condition

    def without_one(factors, log_weights, wanted=None):
        wanted = np.ones(len(factors.table_starts) - 1, bool) if wanted is None else wanted
        return original(factors, log_weights, wanted & (np.arange(len(wanted)) != 3))

    monkeypatch.setattr(factor_graph, "condition", without_one)
    assert_only_loser("built-in", bridge.compare(*example(), QUICK, seed=0))


def test_a_fault_in_pruning(monkeypatch):
    model, evidence = asia()
    plant(monkeypatch, factor_graph, "ancestors", lambda kept: kept & (np.array(list(model.variables)) != "smoke"))
    plant(monkeypatch, factor_graph, "ancestors", lambda kept: kept & (np.array(list(model.variables)) != "bronc"))
    assert_only_loser("built-in", bridge.compare(model, evidence, QUICK[:4], targets=["lung"]))


def test_a_fault_in_the_built_in_emission_density(monkeypatch):
    plant(monkeypatch, bridge.Categorical, "log_likelihoods", lambda found: (found[0] / 2, found[1]))
    result = bridge.compare(*weather(), QUICK, seed=0)
    assert_only_loser("built-in", result)
    assert result.best_state.status == "disagrees"


def test_a_fault_in_the_best_path_alone(monkeypatch):
    plant(monkeypatch, smoothing, "best_path", lambda best: replace(best, log_weight=best.log_weight - 1e-6))
    result = bridge.compare(*weather(), ["exact", "propagation"])
    assert (result.verdicts["exact"].status, result.best_state.status) == ("agrees", "disagrees")


@pytest.mark.parametrize("example", [asia, weather])
def test_a_fault_in_the_translation_to_pgmpy(example, monkeypatch):
    def rooted(tables):
        return [unrolling.from_logs(table.scope, table.logs / 2) for table in tables]

    plant(monkeypatch, unrolling, "model_tables", rooted)
    assert_only_loser("pgmpy", bridge.compare(*example(), QUICK, seed=0))


def test_a_fault_in_the_translation_to_pymc(monkeypatch):
    plant(monkeypatch, log_tables, "model_tables", lambda found: [t._replace(values=t.values / 3) for t in found])
    result = bridge.compare(*sprinkler(), ["exact", "propagation", "single-site"], seed=0, draws=1500)
    assert_only_loser("PyMC", result)


def test_a_fault_in_enumeration(monkeypatch):
    plant(monkeypatch, enumeration.sums, "log_tables", lambda terms: [(scope, table / 2) for scope, table in terms])
    assert_only_loser("enumeration", bridge.compare(*asia(), QUICK, seed=0))


def test_gibbs_is_not_cleared_by_an_exact_answer_that_shares_its_fault(monkeypatch):
    plant(monkeypatch, lowering, "_lowered", lambda graph: replace(graph, factors=flattened(graph.factors)))
    result = bridge.compare(ising(6, 0.3, np.random.default_rng(0)), None, ["exact", "gibbs"], seed=0)
    assert [verdict.status for verdict in result.verdicts.values()] == ["unchecked", "disagrees"]
