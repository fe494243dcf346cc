"""What a new user gets: default settings, in a fresh process whose cache of compiled code is empty."""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import bridge
from benchmarks.harness import BY_DEFAULT, Table, duration
from benchmarks.networks import bif, ising, leaf_evidence, leaves, positions, to_pyagrum, uniform_like
from bridge.chapter import asia

NETWORKS = ("child", "alarm", "hepar2")
COUNTS = (1, 10, 100, 1000)


def in_fresh_process(cache, function, *arguments, policy=""):
    """The result of a function of this file."""
    call = f"{function.__name__}(*{arguments!r})"
    script = f"import json; from benchmarks.first_runs import *; print(json.dumps({call}))"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "BRIDGE_COMPILE": policy}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    return json.loads(subprocess.check_output([sys.executable, "-c", script], env=environment))


def changing_evidence(model):
    """For each query, a random half of the leaves at their states in one draw from the network."""
    rng, names = np.random.default_rng(0), leaves(model)
    draws = bridge.sample(model, COUNTS[-1], seed=0).to_dict("records")
    return [{str(name): draw[name] for name in rng.permutation(names)[: (len(names) + 1) // 2]} for draw in draws]


def each_timed(query, cases):
    """The seconds of each query, and the last answer."""
    seconds = []
    for case in cases:
        started = time.perf_counter()
        marginals = query(case)
        seconds.append(time.perf_counter() - started)
    return seconds, np.concatenate(marginals).tolist()


def our_stream(name, path):
    model = bif(name)

    def query(evidence):
        answer = bridge.infer(model, evidence)
        return [list(answer[name].values()) for name in model.variables]

    return each_timed(query, json.loads(Path(path).read_text()))


def pyagrum_stream(model, cases):
    import pyagrum

    network = to_pyagrum(model)

    def query(engine, evidence):
        engine.setEvidence(evidence)
        engine.makeInference()
        return [engine.posterior(name).toarray() for name in model.variables]

    cases, runs = [positions(model, case) for case in cases], []
    for engine in (pyagrum.LazyPropagation(network), pyagrum.ShaferShenoyInference(network)):
        engine.setNumberOfThreads(1)
        runs.append(each_timed(partial(query, engine), cases))
    return min(runs, key=lambda run: sum(run[0]))


def streams(folder):
    table = Table(
        "A stream of small queries",
        "Total time for the first queries of a fresh process, once the model is loaded. Each asks for all marginals, "
        "with another half of the leaves observed. pyAgrum reuses the faster of two engines. The answers agree to "
        "1e-9. With an empty cache nothing is compiled; a full one is loaded once that pays.",
        ["network", "by", *(f"{count:,}" for count in COUNTS), "longest query"],
        compiled=BY_DEFAULT,
    )
    for name in NETWORKS:
        model, path = bif(name), folder / f"{name}.json"
        cases = changing_evidence(model)
        path.write_text(json.dumps(cases))
        runs = {"pyAgrum": pyagrum_stream(model, cases)}
        runs["pgm-bridge, empty cache"] = in_fresh_process(folder / name, our_stream, name, str(path))
        assert not any((folder / name).rglob("*.nbc"))
        in_fresh_process(folder / "full", our_stream, name, str(path), policy="always")
        runs["pgm-bridge, full cache"] = in_fresh_process(folder / "full", our_stream, name, str(path))
        for who, (seconds, marginals) in runs.items():
            np.testing.assert_allclose(marginals, runs["pyAgrum"][1], atol=1e-9)
            table.rows.append(
                [name, who, *(duration(sum(seconds[:count])) for count in COUNTS), duration(max(seconds))]
            )
    return table


def readings(steps):
    rng = np.random.default_rng(0)
    return 3.0 * (np.cumsum(rng.random(steps) < 0.1) % 2) + rng.normal(size=steps)


def decoding():
    model = bridge.HMM([0, 1], [0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], bridge.Gaussian([0.0, 3.0], [1.0, 1.0]))
    return lambda: (bridge.infer(model, readings(1000)), bridge.most_probable(model, readings(1000)).states)


def tagging():
    from benchmarks.crf import treebank

    inputs, labels = treebank("dev")
    return lambda: bridge.most_probable_many(bridge.fit(bridge.CRF(), inputs[:20], labels[:20]).model, inputs[20:120])


def with_blanks():
    cases = bridge.sample(asia()[0], 500, seed=0).astype(object)
    cases = cases.mask(np.random.default_rng(0).random(cases.shape) < 0.2)
    return partial(bridge.fit, uniform_like(asia()[0]), cases, seed=0)


def on_alarm(method):
    model = bif("alarm")
    return partial(bridge.infer, model, leaf_evidence(model), method, seed=0)


#: Each makes a job's inputs, and returns the job.
JOBS = {
    "smoothing and Viterbi, 2 states, 1,000 steps": decoding,
    "`fit(2, ...)` on 200 readings": lambda: partial(bridge.fit, 2, readings(200), seed=0),
    "a CRF trained on 20 sentences tags 100": tagging,
    "EM on `asia`, 500 cases with 20% blanks": with_blanks,
    "`gibbs` on `asia`": lambda: partial(bridge.infer, *asia(), "gibbs", seed=0),
    "`loopy` on `alarm`": partial(on_alarm, "loopy"),
    "`mean-field` on `alarm`": partial(on_alarm, "mean-field"),
    "`loopy` on a 10x10 grid": lambda: partial(bridge.infer, ising(10, 0.3, np.random.default_rng(0)), None, "loopy"),
}


def job_seconds(name):
    job, started = JOBS[name](), time.perf_counter()
    job()
    return time.perf_counter() - started


def small_jobs(folder):
    table = Table(
        "First runs of small jobs",
        "One call in a fresh process, with the imports that it makes; `gibbs` imports ArviZ. The first run has an "
        "empty cache, and the second has whatever the first left there.",
        ["job", "first run", "kernels compiled", "second run"],
        compiled=BY_DEFAULT,
    )
    for number, name in enumerate(JOBS):
        cache = folder / f"job {number}"
        first, count = in_fresh_process(cache, job_seconds, name), len(list(cache.rglob("*.nbi")))
        table.rows.append([name, duration(first), count, duration(in_fresh_process(cache, job_seconds, name))])
    return table


def run() -> list[Table]:
    with tempfile.TemporaryDirectory() as folder:
        return [streams(Path(folder)), small_jobs(Path(folder))]
