"""Reading models, against pyAgrum and pgmpy, and tables of data, against pandas."""

import gzip
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import bridge
from benchmarks.harness import DATA, Table, duration, geometric_mean, timed, times
from bridge.chapter import weather
from bridge.core.quiet import quiet

#: pgmpy takes minutes over the largest files.
MOST_BYTES_FOR_PGMPY = 300_000


def run() -> list[Table]:
    return [_models(), _data()]


def _data() -> Table:
    table = Table(
        "Reading tables of data",
        "From a CSV file to names that are checked against the model, or to numbers, beside a plain `pandas.read_csv` "
        "of the same file, which checks nothing. In the last row pandas is asked to parse the dates too. "
        "The ratio is our time over pandas' time.",
        ["file", "pgm-bridge", "pandas", "ratio"],
    )
    rng, steps = np.random.default_rng(0), 500_000
    network, hmm = bridge.load(DATA / "bif/alarm.bif.gz"), weather()[0]
    cases, numbers = bridge.sample(network, 100_000, seed=0), pd.DataFrame({"x": rng.normal(size=steps)})
    symbols = pd.DataFrame({"seen": rng.choice(["out", "home"], steps)})
    days = numbers.round(3).assign(date=pd.date_range("1970", periods=steps, freq="h"))
    measured = pd.DataFrame(rng.normal(size=cases.shape).round(4), columns=cases.columns)
    jobs = {
        "100,000 cases of 37 variables": (cases, partial(bridge.load_cases, model=network)),
        "the same, a fifth blank": (
            cases.mask(rng.random(cases.shape) < 0.2),
            partial(bridge.load_cases, model=network),
        ),
        "100,000 rows of 37 numbers, with no model": (measured, partial(bridge.load_cases, numbers=True)),
        "500,000 symbols": (symbols, partial(bridge.load_sequences, model=hmm)),
        "500,000 numbers": (numbers, bridge.load_sequences),
        "500,000 numbers with their dates, parsed": (days, bridge.load_sequences),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.csv"
        for name, (frame, read) in jobs.items():
            frame.to_csv(path, index=False)
            theirs, _ = timed(partial(pd.read_csv, path, parse_dates=["date"] if "date" in frame else None), 1)
            ours, found = timed(partial(read, path), 1)
            if frame is measured:
                np.testing.assert_array_equal(found, frame)
            elif isinstance(found, pd.DataFrame):
                assert found.fillna("").equals(frame.astype(object).fillna(""))
            elif frame is symbols:
                assert found == [symbols["seen"].tolist()]
            else:
                np.testing.assert_allclose(found[0], frame["x"], rtol=1e-12)
            table.rows.append([name, duration(ours), duration(theirs), times(ours / theirs)])
    return table


def _models() -> Table:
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
    return table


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
