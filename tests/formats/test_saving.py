import os
import warnings

import numpy as np
import pytest
from hypothesis import given, settings, strategies

import bridge
from bridge.chapter import asia, field, weather
from tests.random_models import random_bayesian, random_markov, seeds
from tests.real_files import DATA, needs_data

with warnings.catch_warnings(action="ignore"):
    import pyagrum

AWKWARD = [
    "晴",
    "a b",
    "it's",
    'say "hi"',
    "(1,999, 20]",
    "no",
    "01",
    "1.0",
    "7",
    "",
    " x",
    "a: b",
    "#",
    "table",
    "//",
    "a\nb",
]
names = strategies.sampled_from(AWKWARD) | strategies.text(max_size=4)


def renamed(model, variables, states):
    name = dict(zip(model.variables, variables, strict=False))
    listed = {name[old]: states[: len(own)] for old, own in model.variables.items()}
    if isinstance(model, bridge.MarkovNetwork):
        return bridge.MarkovNetwork(listed, [([name[v] for v in scope], table) for scope, table in model.factors])
    parents = {name[old]: [name[v] for v in own] for old, own in model.parents.items()}
    return bridge.BayesianNetwork(listed, parents, {name[old]: table for old, table in model.tables.items()})


def reloaded(model, path, **options):
    bridge.save(model, path, **options)
    return bridge.load(path)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("saved")


@pytest.mark.parametrize("suffix", [".yaml", ".json.gz"])
@settings(max_examples=30)
@given(seeds, strategies.lists(names | strategies.integers(), min_size=6, max_size=6, unique_by=str))
def test_our_format_holds_any_name_and_every_bit(folder, suffix, seed, chosen):
    build = (random_bayesian, random_markov)[seed % 2]
    model = renamed(build(np.random.default_rng(seed), zeros=0.1, decades=200), chosen, chosen)
    again = reloaded(model, folder / f"model{suffix}")
    assert again == model
    assert list(again.variables) == list(model.variables)


@pytest.mark.parametrize("suffix", [".bif", ".xmlbif", ".net"])
@settings(max_examples=30)
@given(seeds, names, names)
def test_other_formats_give_an_equal_model_or_refuse_the_name(folder, suffix, seed, variable, state):
    model = random_bayesian(np.random.default_rng(seed), zeros=0.1, decades=200)
    assert reloaded(model, folder / f"model{suffix}") == model
    for odd in (renamed(model, [variable, *"ＡＢＣＤＥ"], [*"wxyz"]), renamed(model, "abcdef", [state, *"ＸＹＺ"])):
        try:
            bridge.save(odd, folder / f"odd{suffix}")
        except bridge.FormatError as error:
            assert "cannot be saved" in str(error)
        else:
            assert bridge.load(folder / f"odd{suffix}") == odd


@pytest.mark.parametrize("suffix", [".bif", ".xmlbif", ".net"])
def test_chinese_spaces_and_intervals_are_held_not_refused(tmp_path, suffix):
    model = renamed(random_bayesian(np.random.default_rng(4)), "abcdef", ["(1,999, 20]", "晴 天", "it's", "<5%"])
    assert reloaded(model, tmp_path / f"model{suffix}") == model


@given(seeds)
def test_uai_holds_both_kinds_of_network(folder, seed):
    model = (random_bayesian, random_markov)[seed % 2](np.random.default_rng(seed), zeros=0.1, decades=200)
    assert reloaded(model, folder / "model.uai", numbered=True) == renamed(model, range(6), range(4))


def test_integer_states_still_answer_to_integers_after_bif(tmp_path):
    model = bridge.BayesianNetwork({"A": [0, 1], "B": [0, 1]}, {"B": ["A"]}, {"A": [0.5, 0.5], "B": [[1, 0], [0, 1]]})
    assert bridge.infer(reloaded(model, tmp_path / "a.bif"), {"A": 0}, "enumeration")["B"][0] == 1


@pytest.mark.parametrize(
    ("model", "name", "message"),
    [
        (asia()[0], "a.uai", "'asia' cannot be saved.*numbered=True"),
        (asia()[0], "a.xdsl", "only read"),
        (asia()[0], "a.csv", "ends in one of"),
        (asia()[0], "absent/a.bif", "does not exist"),
        (field()[0], "a.bif", "holds a BayesianNetwork, not a MarkovNetwork"),
        (weather()[0], "a.uai", "not a HMM"),
        (bridge.CRF(["a"], status_features=[(lambda label, x, t: 1, 1.0)]), "a.yaml", "feature functions"),
        (bridge.GraphCRF(["a"], ["n"]), "a.json", "made of functions"),
        (bridge.MarkovNetwork({"\ud800": [0]}), "a.yaml", "cannot be encoded"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_and_nothing_is_written(tmp_path, model, name, message):
    with pytest.raises(bridge.FormatError, match=message):
        bridge.save(model, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_an_interrupted_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    bridge.save(asia()[0], tmp_path / "a.yaml")
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        bridge.save(field()[0], tmp_path / "a.yaml")
    assert bridge.load(tmp_path / "a.yaml") == asia()[0]
    assert [path.name for path in tmp_path.iterdir()] == ["a.yaml"]


def test_saving_keeps_a_link_and_the_permissions(tmp_path):
    target, link = tmp_path / "a.yaml", tmp_path / "link.yaml"
    target.touch(mode=0o600)
    link.symlink_to(target)
    bridge.save(asia()[0], link)
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o600
    assert bridge.load(target) == asia()[0]


def assert_pyagrum_agrees(model, path):
    engine, answer = pyagrum.LazyPropagation(pyagrum.loadBN(str(path))), bridge.infer(model)
    for name in model.variables:
        assert engine.posterior(str(name)).tolist() == pytest.approx(list(answer[name].values()), abs=1e-6)


@pytest.mark.parametrize("suffix", [".bif", ".bifxml", ".net"])
def test_pyagrum_reads_what_we_write_and_we_read_what_it_writes(tmp_path, suffix):
    rng = np.random.default_rng(0)
    sizes, parents = {"a": 2, "b": 3, "c": 4, "d": 2}, {"c": ["b", "a"], "d": ["a", "c", "b"]}
    tables = {v: rng.dirichlet(np.full(n, 0.3), [sizes[p] for p in parents.get(v, [])]) for v, n in sizes.items()}
    model = bridge.BayesianNetwork({v: [f"s{i}" for i in range(n)] for v, n in sizes.items()}, parents, tables)
    ours, theirs = tmp_path / f"ours{suffix}", tmp_path / f"theirs{suffix}"
    bridge.save(model, ours)
    assert_pyagrum_agrees(model, ours)
    pyagrum.saveBN(pyagrum.loadBN(str(ours)), str(theirs))
    assert_pyagrum_agrees(bridge.load(theirs), ours)


@needs_data
@pytest.mark.parametrize("name", ["alarm.bifxml", "alarm.net", "hugin-saved.net"])
def test_pyagrum_agrees_on_real_files_and_on_our_copies(tmp_path, name):
    model = bridge.load(DATA / "formats" / name)
    assert_pyagrum_agrees(model, DATA / "formats" / name)
    for suffix in (".bifxml", ".net"):
        bridge.save(model, tmp_path / f"model{suffix}")
        assert_pyagrum_agrees(model, tmp_path / f"model{suffix}")


def test_pyagrums_own_order_of_parents_in_uai_is_refused(tmp_path):
    path = str(tmp_path / "saved.uai")
    pyagrum.saveBN(pyagrum.fastBN("a->c[3]<-b"), path)
    with pytest.raises(bridge.FormatError, match="pyAgrum's"):
        bridge.load(path)
    pyagrum.saveBN(chain := pyagrum.fastBN("a->c[3]->b"), path)
    np.testing.assert_allclose(bridge.load(path).tables[1], chain.cpt("c").tolist(), atol=1e-5)


def test_pyagrums_own_order_in_xdsl_and_markov_files_is_refused(tmp_path):
    pyagrum.saveBN(pyagrum.fastBN("a->c[3]<-b"), str(tmp_path / "a.xdsl"))
    (tmp_path / "a.uai").write_text("MARKOV\n2 # nbr Nodes\n2 2 \n1 # nbr Factors \n2 1 0 \n\n4 # {0, 1}\n1 2 3 4\n")
    for name in ("a.xdsl", "a.uai"):
        with pytest.raises(bridge.FormatError, match="pyAgrum"):
            bridge.load(tmp_path / name)
