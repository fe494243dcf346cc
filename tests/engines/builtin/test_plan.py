"""The plan, and exact inference within limits."""

import itertools
import math
import os
import signal
import subprocess
import sys
import threading

import joblib
import numpy as np
import pytest

import bridge
from bridge.core.limits import Limits, container_room
from bridge.engines.builtin.graph import mean_field, solving
from bridge.engines.builtin.graph.junction_tree import scope_joints
from bridge.engines.builtin.graph.solving import Task, solve


def grid(rows, columns, seed=0, decades=1):
    rng = np.random.default_rng(seed)
    cells = list(itertools.product(range(rows), range(columns)))
    pairs = [(f"{r},{c}", f"{r + down},{c + 1 - down}") for r, c in cells for down in (0, 1)]
    variables = {f"{r},{c}": [0, 1] for r, c in cells}
    factors = [(pair, 10 ** rng.uniform(0, decades, (2, 2))) for pair in pairs if pair[1] in variables]
    return bridge.MarkovNetwork(variables, factors)


def complete(count, seed=0, decades=0.2):
    rng = np.random.default_rng(seed)
    factors = [(pair, 10 ** rng.uniform(0, decades, (2, 2))) for pair in itertools.combinations(range(count), 2)]
    factors.append(((count - 1, count - 2), [[0, 1], [1, 1]]))
    return bridge.MarkovNetwork({v: [0, 1] for v in range(count)}, factors)


def chain(count, size=5):
    moves = np.eye(size) + 1
    return bridge.MarkovNetwork({v: range(size) for v in range(count)}, [((v - 1, v), moves) for v in range(1, count)])


def test_the_plan_of_a_chain():
    plan = bridge.plan(chain(20), {3: 0})
    assert (plan.width, plan.slices, plan.refusal) == (1, 1, None)
    assert sorted(plan.order) == [v for v in range(20) if v != 3]


def test_a_lattice_gets_the_width_of_its_side():
    assert bridge.plan(grid(22, 22)).width == 22


def test_a_huge_joint_is_refused_but_its_best_state_is_not():
    model = chain(20)
    with pytest.raises(bridge.TooLarge, match="PiB"):
        bridge.joint(model, list(model.variables))
    with pytest.raises(bridge.TooLarge, match="TiB"):
        bridge.infer(model, method="enumeration")
    assert bridge.most_probable(model).log_weight == pytest.approx(19 * math.log(2))


@pytest.mark.parametrize("count", [50, 120])
def test_a_wide_model_is_refused(count):
    with pytest.raises(bridge.TooLarge, match=r"needs .* Try method="):
        bridge.infer(complete(count))


def test_the_time_limit_is_the_users_to_move():
    with pytest.raises(bridge.TooLarge, match="raise time_limit"):
        bridge.infer(complete(18), time_limit=1e-4)


@pytest.mark.parametrize("decades", [0.2, 100])
@pytest.mark.parametrize("trade", ["recompute", "condition"])
def test_less_memory_gives_the_same_answers(trade, decades):
    model = grid(10, 40, decades=decades) if trade == "recompute" else complete(17, decades=decades)
    limit = bridge.plan(model).memory / 3
    plan = bridge.plan(model, memory_limit=limit)
    assert plan.memory <= limit
    assert (plan.slices > 1) == (trade == "condition")
    tight, roomy = bridge.infer(model, memory_limit=limit), bridge.infer(model)
    tight_scopes, scopes = (scope_joints(model.given(), model.scopes, limits=Limits(m)) for m in (limit, None))
    np.testing.assert_allclose(tight.to_numpy(), roomy.to_numpy(), atol=1e-10)
    np.testing.assert_allclose(tight_scopes, scopes, atol=1e-10)
    assert tight.log_z == pytest.approx(roomy.log_z, rel=1e-13)
    assert bridge.most_probable(model, memory_limit=limit).states == bridge.most_probable(model).states
    draws = solve(plan, Task(draws=4000)).states[0]
    np.testing.assert_allclose(draws.mean(axis=1), roomy.to_numpy()[:, 1], atol=0.04)
    first, last = next(iter(model.variables)), list(model.variables)[-1]
    cases = [{first: 0}, {last: 1}, {first: 1, last: 0}]
    for answer, case in zip(bridge.infer_many(model, cases, memory_limit=limit), cases, strict=True):
        np.testing.assert_allclose(answer.to_numpy(), bridge.infer(model, case).to_numpy(), atol=1e-10)


def test_a_large_plan_is_made_lean_where_that_is_cheap():
    plan = bridge.plan(complete(29), memory_limit=2**36)
    assert plan.memory < 2**31 and plan.memory_limit == 2**36 and plan.slices > 1


def test_a_star_of_many_leaves():
    count, link = 20_000, [[0.6, 0.4], [0.4, 0.6]]
    model = bridge.BayesianNetwork(
        {v: [0, 1] for v in range(count + 2)},
        {v: [0] for v in range(1, count + 2)},
        {0: [0.5, 0.5]} | dict.fromkeys(range(1, count + 2), link),
    )
    answer = bridge.infer(model, {v: int(v > count // 2) for v in range(1, count + 2)})
    assert answer[0][1] == pytest.approx(0.6, abs=1e-9)
    assert answer.log_z == pytest.approx(count / 2 * math.log(0.24) + math.log(0.5))


def test_targets_prune_what_is_too_wide_to_solve():
    roots = [f"r{i}" for i in range(60)]
    pairs = {f"{a}{b}": [a, b] for a, b in itertools.combinations(roots, 2)}
    either = [[[1, 0], [0.5, 0.5]], [[0.5, 0.5], [0.2, 0.8]]]
    tables = dict.fromkeys(roots, (0.5, 0.5)) | dict.fromkeys(pairs, either)
    model = bridge.BayesianNetwork({name: [0, 1] for name in tables}, pairs, tables)
    assert bridge.infer(model, {"r0r1": 1}, targets="r0")["r0"][1] == pytest.approx(1.3 / 1.8)
    assert bridge.sample(model, 5000, {"r0r1": 1}, seed=0)["r0"].mean() == pytest.approx(1.3 / 1.8, abs=0.03)
    with pytest.raises(bridge.TooLarge):
        bridge.infer(model)


def test_ctrl_c_stops_a_long_run(request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts out ignoring it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    model = complete(33)
    limits = {"memory_limit": 2**27, "time_limit": 1e6}
    assert bridge.plan(model, **limits).seconds > 100
    bridge.infer(chain(3))
    alarm = threading.Timer(3, signal.raise_signal, [signal.SIGINT])
    alarm.start()
    with pytest.raises(KeyboardInterrupt):
        bridge.infer(model, **limits)


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_slices_and_cases_run_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    model = complete(22)
    limit, cases = bridge.plan(model).memory / 3, [{v: 1} for v in range(3)]
    expected = bridge.infer(model), bridge.infer_many(model, cases)
    # Even with no dashboard, Dask takes a port for one: by default 8787, which another test run may hold.
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            answers = bridge.infer_many(model, cases)
            answer = bridge.infer(model, memory_limit=limit)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    np.testing.assert_allclose(answer.to_numpy(), expected[0].to_numpy(), atol=1e-12)
    np.testing.assert_array_equal(answers.log_z, expected[1].log_z)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # forking a process that has threads
@pytest.mark.parametrize("backend", ["multiprocessing", "sequential"])
def test_other_back_ends_of_joblib_give_the_same_answers(backend, monkeypatch):
    monkeypatch.setattr(solving, "WORTH_SHARING", 0)
    monkeypatch.setattr(solving, "PIECE", 0)
    monkeypatch.setattr(mean_field, "WORTH_THREADS", 0)
    model, cases = complete(6), [{v: 1} for v in range(3)]
    expected = bridge.infer_many(model, cases).log_z, bridge.infer(model, method="mean-field").elbo
    with joblib.parallel_config(backend=backend, n_jobs=2):
        np.testing.assert_array_equal(bridge.infer_many(model, cases).log_z, expected[0])
        assert bridge.infer(model, method="mean-field").elbo == expected[1]


def test_container_limits_are_read(tmp_path):
    files = {
        "proc/self/cgroup": "0::/outer/inner\n",
        "sys/fs/cgroup/outer/memory.max": "1000\n",
        "sys/fs/cgroup/outer/memory.current": "400\n",
        "sys/fs/cgroup/outer/memory.stat": "anon 300\ninactive_file 100\n",
        "sys/fs/cgroup/outer/inner/memory.max": "max\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert container_room(tmp_path) == [700]


def test_the_hash_seed_changes_nothing():
    script = (
        "import bridge; from tests.engines.builtin.test_plan import grid;"
        "model = grid(9, 9); evidence = {'4,4': {0, 1}, '2,2': 0};"
        "print(bridge.plan(model, evidence).order, bridge.infer(model, evidence).to_numpy().tolist(),"
        "bridge.sample(model, 3, evidence, seed=1).to_numpy().tolist())"
    )
    outputs = {
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in ("1", "2")
    }
    assert len(outputs) == 1
