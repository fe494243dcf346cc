import json
import math
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

from bridge.core import jit
from bridge.core.jit import Kernel, compiled

JOBS = """
import json, sys
import bridge
from bridge.chapter import asia, field, weather

found = []
for model, evidence in (asia(), field(), weather()):
    for method in ("exact", "mean-field", "loopy"):
        found += bridge.infer(model, evidence, method, seed=0).marginals.probabilities.tolist()
    found.append(bridge.most_probable(model, evidence).log_weight)
print(json.dumps([found, "numba" in sys.modules]))
"""


@compiled
def _add(totals, at, amount):
    totals[at] += amount


@compiled
def _accumulate(totals, rounds, rng):
    for _ in range(rounds):
        for at in range(len(totals)):
            _add(totals, at, rng.random())
    return totals.sum()


def _log_of_first(values):
    return math.log(values[0])


def _square(values):
    return values[0] * values[0]


@pytest.fixture
def fresh(monkeypatch):
    """Makes a kernel that has not yet run, and that Numba's cache is taken not to hold."""
    monkeypatch.delenv("BRIDGE_COMPILE", raising=False)
    monkeypatch.setattr(Kernel, "seconds_in_all", jit.LOADING_SECONDS)
    monkeypatch.setattr(Kernel, "_is_cached", False)
    return Kernel


def launched(script, **environment):
    own = {name: value for name, value in os.environ.items() if name != "BRIDGE_COMPILE"}
    return json.loads(subprocess.check_output([sys.executable, "-W", "error", "-c", script], env=own | environment))


def test_the_numbers_are_the_same_compiled_or_not():
    (interpreted, loaded), (machine, _) = (launched(JOBS, BRIDGE_COMPILE=policy) for policy in ("never", "always"))
    assert interpreted == pytest.approx(machine, abs=1e-9)
    assert not loaded


def test_a_small_first_job_compiles_nothing(tmp_path):
    script = "import bridge; from bridge.chapter import asia; print(bridge.infer(*asia())['lung']['yes'])"
    assert 0 < launched(script, NUMBA_CACHE_DIR=str(tmp_path)) < 1
    assert list(tmp_path.rglob("*.nbc")) == []


def test_a_call_that_runs_out_of_time_is_undone(fresh, monkeypatch):
    monkeypatch.setattr(jit, "SECONDS_PER_BYTE", 1e-5)
    kernel, totals = fresh(_accumulate.function), np.ones(10)
    total = kernel(totals, 20_000, np.random.default_rng(1))
    assert kernel.calls == 1 and kernel.run is kernel.dispatcher
    assert totals == pytest.approx(1 + np.random.default_rng(1).random((20_000, 10)).sum(axis=0), rel=1e-12)
    assert type(total) is float


def test_many_small_calls_add_up(fresh, monkeypatch):
    monkeypatch.setattr(jit, "SECONDS_PER_BYTE", 1)
    kernel, totals, rng = fresh(_accumulate.function), np.zeros(3), np.random.default_rng(2)
    assert type(kernel(totals, 1, rng)) is float and kernel.run is not kernel.dispatcher
    monkeypatch.setattr(jit, "LOOP_SECONDS", 0)
    for _ in range(jit.LOOP_CALLS):
        kernel(totals, 1, rng)
    assert kernel.run is kernel.dispatcher
    assert totals == pytest.approx(np.random.default_rng(2).random((jit.LOOP_CALLS + 1, 3)).sum(axis=0))


def test_what_python_computes_otherwise_is_left_to_numba(fresh):
    assert fresh(_log_of_first)(np.zeros(1)) == -math.inf
    assert fresh(_square)(np.array([100], np.int8)) == 10_000


def test_a_kernel_pickles_by_name():
    from bridge.engines.builtin.kernels.factors import restrict

    assert pickle.loads(pickle.dumps(restrict)) is restrict


def test_an_answer_needs_no_writable_folder():
    script = """
import tempfile

def refuse(*arguments, **keywords):
    raise PermissionError(13, "Read-only file system")

tempfile.TemporaryFile = refuse  # how Numba tries a folder; the tests may run as root, whom no mode stops
import bridge
from bridge.chapter import weather

print(bridge.log_likelihood(*weather()))
"""
    assert launched(script, BRIDGE_COMPILE="always") == pytest.approx(math.log(0.024372508608))
