"""Whole processes, from launch to exit, against the scripts and imports that they replace."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import BY_DEFAULT, DATA, Table, duration, times

COMMAND = str(Path(sys.executable).with_name("pgm-bridge"))
EVIDENCE = {"HRBP": "HIGH", "BP": "LOW"}
IMPORTS = "import pgmpy.inference, pymc, arviz"

PGMPY_SCRIPT = f"""
import json, sys
from pgmpy.inference import VariableElimination
from pgmpy.readwrite import BIFReader

model, evidence = BIFReader(sys.argv[1]).get_model(), {EVIDENCE!r}
engine = VariableElimination(model)
query = lambda name: engine.query([name], evidence, show_progress=False).values.tolist()
print(json.dumps({{name: query(name) for name in model if name not in evidence}}))
"""


def launched(*arguments: str, runs: int = 3, cold: bool = False) -> tuple[float, str]:
    """The fastest of a few runs after a first, which fills the caches; and what the process printed.

    With `cold`, every run has an empty cache of Numba's and an empty one of PyTensor's.
    """
    unset = ("PYTHONDONTWRITEBYTECODE", "BRIDGE_COMPILE")
    environment, seconds = {name: value for name, value in os.environ.items() if name not in unset}, []
    for _ in range(runs + (not cold)):
        with tempfile.TemporaryDirectory() as empty:
            caches = {"NUMBA_CACHE_DIR": empty, "PYTENSOR_FLAGS": f"base_compiledir={empty}"} if cold else {}
            started = time.perf_counter()
            done = subprocess.run(arguments, capture_output=True, text=True, check=True, env=environment | caches)
            seconds.append(time.perf_counter() - started)
    return min(seconds[not cold :]), done.stdout


def run() -> list[Table]:
    table = Table(
        "Start-up",
        "Whole processes, after a first run unless a row says otherwise. A first run has empty caches of Numba's and "
        "PyTensor's. The marginals of `infer` are checked against pgmpy's, and `gibbs` must "
        "get `agrees` in `compare`. On `alarm` the evidence is HRBP=HIGH, BP=LOW.",
        ["command", "time", "against", "time", "ours / theirs"],
        compiled=BY_DEFAULT,
    )

    def add(ours: str, seconds: float, theirs: str, their_seconds: float, remark: str = "") -> None:
        ratio = seconds / their_seconds
        shown = times(ratio) if ratio >= 1 else f"{ratio:.2f}x"
        table.rows.append([f"`{ours}`{remark}", duration(seconds), theirs, duration(their_seconds), shown])

    add("--help", launched(COMMAND, "--help")[0], "`import pandas`", launched(sys.executable, "-c", "import pandas")[0])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "alarm.bif"
        path.write_bytes(gzip.decompress((DATA / "bif/alarm.bif.gz").read_bytes()))
        alarm = [str(path), *(f"--observe={name}={state}" for name, state in EVIDENCE.items())]
        their_seconds, printed = launched(sys.executable, "-c", PGMPY_SCRIPT, str(path), runs=2)
        ours = json.loads(launched(COMMAND, "infer", *alarm, "--json", runs=1)[1])["marginals"]
        for name, theirs in json.loads(printed).items():
            assert all(abs(p - q) < 1e-6 for p, q in zip(ours[name].values(), theirs, strict=True)), name
        add("infer alarm.bif", launched(COMMAND, "infer", *alarm)[0], "the same in pgmpy", their_seconds)
        first = launched(COMMAND, "infer", *alarm, cold=True)[0]
        add("infer alarm.bif", first, "the same in pgmpy", their_seconds, ", first run")
        imports, _ = launched(sys.executable, "-c", IMPORTS, runs=2)
        for name, model in (("weather", ["weather"]), ("alarm.bif", alarm)):
            command = [COMMAND, "compare", *model, "--seed", "0", "--json"]
            seconds, printed = launched(*command, runs=2)
            assert json.loads(printed)["methods"]["gibbs"]["status"] == "agrees", name
            add(f"compare {name}", seconds, f"`{IMPORTS}`", imports)
            if name == "weather":
                add(
                    f"compare {name}",
                    launched(*command, runs=2, cold=True)[0],
                    "its later runs",
                    seconds,
                    ", first run",
                )
    return [table]
