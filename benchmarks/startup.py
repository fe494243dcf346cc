"""Whole processes, from launch to exit, against the scripts and imports that they replace."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import DATA, Table, duration, times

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


def launched(*arguments: str, runs: int = 3) -> tuple[float, str]:
    """The fastest of a few runs after a first, which fills the caches; and what the process printed."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    seconds = []
    for _ in range(1 + runs):
        started = time.perf_counter()
        printed = subprocess.run(arguments, capture_output=True, text=True, check=True, env=environment).stdout
        seconds.append(time.perf_counter() - started)
    return min(seconds[1:]), printed


def run() -> list[Table]:
    table = Table(
        "Start-up",
        "Whole processes, after a first run. The marginals of `infer` are checked against pgmpy's, and `gibbs` must "
        "get `agrees` in `compare`. On `alarm` the evidence is HRBP=HIGH, BP=LOW.",
        ["command", "time", "against", "time", "ours / theirs"],
    )

    def add(ours: str, seconds: float, theirs: str, their_seconds: float) -> None:
        ratio = seconds / their_seconds
        shown = times(ratio) if ratio >= 1 else f"{ratio:.2f}x"
        table.rows.append([f"`{ours}`", duration(seconds), theirs, duration(their_seconds), shown])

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
        imports, _ = launched(sys.executable, "-c", IMPORTS, runs=2)
        for name, model in (("weather", ["weather"]), ("alarm.bif", alarm)):
            seconds, printed = launched(COMMAND, "compare", *model, "--seed", "0", "--json", runs=1)
            assert json.loads(printed)["methods"]["gibbs"]["status"] == "agrees", name
            add(f"compare {name}", seconds, f"`{IMPORTS}`", imports)
    return [table]
