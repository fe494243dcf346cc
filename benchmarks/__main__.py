"""Run the benchmarks: `python -m benchmarks [NAME ...] [--page docs/benchmarks.md]`.

Each runs in a process of its own and prints Markdown. With --page, its sections replace those in the page.
"""

import argparse
import os
import pkgutil
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import DATA

SHARED_CODE = {"__main__", "harness", "networks"}
FIRST = ["first_runs", "exact", "cases", "hmm", "crf", "sampling", "calibration"]
VERSIONS = ["numba", "pymc", "pgmpy", "pyagrum", "hmmlearn", "python-crfsuite"]


def heading():
    versions = ", ".join(f"{name} {version(name)}" for name in VERSIONS)
    return (
        "# Benchmarks\n\n`make benchmarks` writes this page. We and the peer are timed side by side in one run, as the "
        "fastest of a few repeats unless a table says otherwise. Each table says how our kernels were compiled. "
        "A ratio is the peer's time over ours. "
        "The real networks and data are read from the folder that `BRIDGE_DATA` names.\n\n"
        f"Measured on {os.cpu_count()} {platform.machine()} cores, with Python {platform.python_version()}, {versions}."
    )


def sections(text):
    return {section.partition("\n")[0]: section.strip() for section in re.split(r"(?m)^(?=## )", text)[1:]}


def main():
    folder = Path(__file__).parent
    modules = {module.name for module in pkgutil.iter_modules([str(folder)])} - SHARED_CODE
    names = FIRST + sorted(name for name in modules - set(FIRST) if "def run(" in (folder / f"{name}.py").read_text())
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(names)}; by default all")
    parser.add_argument("--page", type=Path)
    arguments = parser.parse_args()
    if not DATA.is_dir():
        parser.error("the folder of real files is absent; set BRIDGE_DATA")
    kept = sections(arguments.page.read_text("utf-8")) if arguments.page and arguments.names else {}
    warm = os.environ | {"BRIDGE_COMPILE": "always"}
    for name in arguments.names or names:
        script = f"from benchmarks.{name} import run; print(*run(), sep='\\n\\n')"
        output = subprocess.check_output([sys.executable, "-X", "utf8", "-c", script], encoding="utf-8", env=warm)
        print(output, flush=True)
        kept |= sections(output)
        if arguments.page:
            arguments.page.write_text("\n\n".join([heading(), *kept.values()]) + "\n", "utf-8")


main()
