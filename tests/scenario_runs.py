"""Runs a scenario as a user would, from a folder of its own, once per test process."""

import io
import runpy
from contextlib import chdir, redirect_stdout
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import matplotlib.pyplot as plt

SCENARIOS = Path(__file__).parents[1] / "scenarios"


class Run(NamedTuple):
    """The script's variables, what it printed, and the bytes of each file that it saved in `figures/`."""

    globals: dict
    output: str
    figures: dict


@cache
def run_scenario(name):
    with TemporaryDirectory() as folder, chdir(folder), redirect_stdout(io.StringIO()) as output:
        try:
            variables = runpy.run_path(str(SCENARIOS / f"{name}.py"), run_name="__main__")
        finally:
            plt.close("all")
        return Run(variables, output.getvalue(), {path.name: path.read_bytes() for path in Path().glob("figures/*")})
