"""Runs every scenario, or those that are named: `python -m scenarios [NAME]...`."""

import argparse
import runpy
from pathlib import Path

SCRIPTS = {path.stem: path for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))}

parser = argparse.ArgumentParser("python -m scenarios", description="Run scenarios; figures go into ./figures.")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"one of {', '.join(SCRIPTS)}; by default all")
names = parser.parse_args().names or list(SCRIPTS)
if unknown := [name for name in names if name not in SCRIPTS]:
    parser.error(f"no scenario is called {unknown[0]!r}; choose from {', '.join(SCRIPTS)}")
for name in names:
    print(f"\n{f' {name} ':=^100}\n", flush=True)
    runpy.run_path(str(SCRIPTS[name]), run_name="__main__")
print(f"\nThe figures are in {Path('figures').resolve()}")
