import json
import math
import os
import pickle
import signal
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

#: Reads one entry past its end, which lies inside the array that the ones are cut from.
OFF_BY_ONE = """
import json, sys
import numpy as np
from bridge.core import jit

jit.LOADING = 10

@jit.compiled(work=lambda values, more: float(sys.argv[1]))
def total(values, more):
    result = 0.0
    for i in range(len(values) + more):
        result += values[i]
    return result

try:
    found = total(np.ones(5)[:4], int(sys.argv[2]))
except IndexError:
    found = "IndexError"
print(json.dumps([found, "numba" in sys.modules]))
"""


@compiled
def _add(totals, at, amount):
    totals[at] += amount


def _accumulate(totals, work):
    for at in range(len(totals)):
        _add(totals, at, 1.0)
    return totals.sum()


@pytest.fixture
def kernel(monkeypatch):
    """One that has not yet run, and whose calls say their work. Its compiled version only says that it ran."""
    monkeypatch.delenv("BRIDGE_COMPILE", raising=False)
    monkeypatch.setattr(Kernel, "work_of_all", 0.0)
    made = Kernel(_accumulate, work=lambda totals, work: work)
    made._is_cached, made.dispatcher = False, lambda totals, work: "compiled"
    return made


def own_environment(**changes):
    unset = ("BRIDGE_COMPILE", "NUMBA_BOUNDSCHECK") if "NUMBA_CACHE_DIR" in changes else ("BRIDGE_COMPILE",)
    return {name: value for name, value in os.environ.items() if name not in unset} | changes


def launched(*arguments, **environment):
    command = [sys.executable, "-W", "error", *arguments]
    return json.loads(subprocess.check_output(command, env=own_environment(**environment)))


def calls_until_compiled(kernel, share, between=lambda: None):
    for count in range(1, 1000):
        between()
        if kernel(np.zeros(1), 1.001 * share * kernel._cost) == "compiled":
            return count
    return None


def test_the_numbers_are_the_same_compiled_or_not():
    (interpreted, loaded), (machine, _) = (launched("-c", JOBS, BRIDGE_COMPILE=each) for each in ("never", "always"))
    assert interpreted == pytest.approx(machine, abs=1e-9)
    assert not loaded


def test_a_large_call_is_never_started_in_python(kernel):
    totals = np.zeros(3)
    assert kernel(totals, 1e9) == "compiled" and not totals.any()


def test_a_small_call_returns_what_numba_would(kernel):
    total = kernel(np.ones(3), 3)
    assert total == 6 and type(total) is float


def test_the_calls_of_one_job_add_up(kernel):
    assert calls_until_compiled(kernel, jit.JOB_SHARE / 10) == 10


def test_a_stream_of_small_jobs_waits_much_longer(kernel):
    assert calls_until_compiled(kernel, jit.STREAM_SHARE / 150, jit.new_job) == 150


def test_a_loop_that_is_known_to_be_long_compiles_at_once(kernel):
    with jit.repeated(10):
        assert calls_until_compiled(kernel, jit.JOB_SHARE / 10) == 1


def test_a_thousand_small_queries_need_no_compiler(tmp_path):
    """Fifty are run, with a twentieth of the patience."""
    script = """
import json, sys
import numpy as np
import bridge
from bridge.core import jit

jit.STREAM_SHARE /= 20
rng, names = np.random.default_rng(0), range(70)
parents = {v: sorted(set(rng.integers(max(v - 6, 0), v, 3).tolist())) for v in names[1:]}
tables = {v: rng.dirichlet(np.ones(3), (3,) * len(parents.get(v, []))) for v in names}
model = bridge.BayesianNetwork({v: [0, 1, 2] for v in names}, parents, tables)
for _ in range(50):
    bridge.infer(model, {int(v): 0 for v in rng.choice(70, 8)})
print(json.dumps("numba" in sys.modules))
"""
    assert launched("-c", script, NUMBA_CACHE_DIR=str(tmp_path)) is False


def test_an_index_out_of_bounds_surfaces_and_the_cache_keeps_checked_code_apart(tmp_path):
    script = tmp_path / "kernel.py"
    script.write_text(OFF_BY_ONE)

    def total(work, more, **environment):
        return launched(str(script), str(work), str(more), NUMBA_CACHE_DIR=str(tmp_path / "cache"), **environment)

    assert total(100, 1) == ["IndexError", False]
    assert total(1e9, 0) == [4.0, True]
    assert total(100, 0) == [4.0, True]
    assert total(1e9, 1, NUMBA_BOUNDSCHECK="1") == ["IndexError", True]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_while_compiling_ends_the_command_quietly(tmp_path):
    """The signal comes inside one of LLVM's callbacks, where Python can only print an exception and go on."""
    script = """
import os, signal
from numba.core.codegen import JITCodeLibrary
from bridge.cli.main import main

signal.signal(signal.SIGINT, signal.default_int_handler)
hook, pending = JITCodeLibrary._object_compiled_hook, [signal.SIGINT]

def interrupted(module, code):
    if pending:
        os.kill(os.getpid(), pending.pop())
    return hook(module, code)

JITCodeLibrary._object_compiled_hook = staticmethod(interrupted)
main()
"""
    environment = own_environment(NUMBA_CACHE_DIR=str(tmp_path), BRIDGE_COMPILE="always")
    done = subprocess.run([sys.executable, "-c", script, "infer", "weather"], env=environment, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (128 + signal.SIGINT, b"", b"")


@pytest.mark.parametrize("most", [0, 1, 4, 5, 1000])
def test_stretches_cover_the_range(most):
    assert [turn for first, end in jit.stretches(most) for turn in range(first, end)] == list(range(most))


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
    assert launched("-c", script, BRIDGE_COMPILE="always") == pytest.approx(math.log(0.024372508608))
