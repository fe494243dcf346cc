"""Reading BIF files, against pyAgrum and pgmpy."""

import gzip
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import bridge
from benchmarks.harness import DATA, Table, duration, geometric_mean, timed, times
from bridge.core.quiet import quiet

#: pgmpy takes minutes over the largest files.
MOST_BYTES_FOR_PGMPY = 300_000


def run() -> list[Table]:
    table = Table(
        "Loading BIF files",
        "From an uncompressed file to a checked model. Every table is compared with pyAgrum's and pgmpy's. "
        f"pyAgrum cannot read `child`, and pgmpy is timed on files of up to {MOST_BYTES_FOR_PGMPY // 1000} kB.",
        ["network", "kB", "pgm-bridge", "pyAgrum", "ratio", "pgmpy", "ratio"],
    )
    ratios: dict[str, list[float]] = {"pyAgrum": [], "pgmpy": []}
    with tempfile.TemporaryDirectory() as folder, quiet():
        for packed in sorted(DATA.glob("bif/*.bif.gz")):
            path = Path(folder) / packed.stem
            size = path.write_bytes(gzip.decompress(packed.read_bytes()))
            bridge.load(path)
            ours, model = timed(partial(bridge.load, path))
            theirs = {
                "pyAgrum": None if path.stem == "child" else _pyagrum(path, model),
                "pgmpy": None if size > MOST_BYTES_FOR_PGMPY else _pgmpy(path, model),
            }
            row = [path.stem, f"{size / 1000:,.0f}", duration(ours)]
            for peer, seconds in theirs.items():
                row += ["", ""] if seconds is None else [duration(seconds), times(seconds / ours)]
                ratios[peer] += [] if seconds is None else [seconds / ours]
            table.rows.append(row)
    table.summary = "Geometric mean: " + ", ".join(f"{geometric_mean(of)} {peer}" for peer, of in ratios.items()) + "."
    return [table]


def _pyagrum(path: Path, model: bridge.BayesianNetwork) -> float:
    import pyagrum

    seconds, network = timed(partial(pyagrum.loadBN, str(path)))
    for name, table in model.tables.items():
        theirs = network.cpt(name).reorganize([name, *reversed(model.parents[name])])
        np.testing.assert_allclose(theirs.toarray(), table, atol=1e-5)
    return seconds


def _pgmpy(path: Path, model: bridge.BayesianNetwork) -> float:
    from pgmpy.readwrite import BIFReader

    seconds, network = timed(lambda: BIFReader(str(path)).get_model())
    theirs = bridge.from_pgmpy(network)
    for name, table in model.tables.items():
        np.testing.assert_allclose(theirs.tables[name], table, atol=1e-12)
    return seconds
