"""Exact inference against pyAgrum and the UAI competition's published answers, and how it scales."""

import math
import multiprocessing
import os
import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import psutil
import pyagrum

import bridge
from benchmarks.harness import Table, duration, geometric_mean, timed, times
from benchmarks.networks import bif, leaf_evidence, names_in, positions, to_pyagrum, uai
from bridge.chapter import asia

PEER_SECONDS = 60
PEER_BYTES = 12 * 2**30
ENGINES = ("LazyPropagation", "ShaferShenoyInference")


def run():
    return [all_marginals(), competition(), memory(), growth()]


def read_all(model, evidence):
    answer = bridge.infer(model, evidence)
    return [list(answer[name].values()) for name in model.variables]


def pyagrum_times(name, evidence, results):
    """Puts (seconds, marginals) on a queue for each engine and thread count. Runs in a process that can be stopped."""
    resource.setrlimit(resource.RLIMIT_AS, (PEER_BYTES, PEER_BYTES))
    model = bif(name)
    network, observed = to_pyagrum(model), positions(model, evidence)

    def job(engine, threads):
        inference = getattr(pyagrum, engine)(network)
        inference.setNumberOfThreads(threads)
        inference.setEvidence(observed)
        inference.makeInference()
        return [inference.posterior(variable).toarray() for variable in model.variables]

    for engine in ENGINES:
        for threads in (os.cpu_count(), 1):
            results.put(timed(partial(job, engine, threads), 0.3))


def pyagrum_best(name, evidence):
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager:
        results = manager.Queue()
        process = context.Process(target=pyagrum_times, args=(name, evidence, results))
        process.start()
        process.join(PEER_SECONDS + 5)
        process.kill()
        return min((results.get() for _ in range(results.qsize())), key=lambda result: result[0], default=None)


def all_marginals():
    table = Table(
        "All marginals of a Bayesian network",
        "Half of the leaves are observed. The time runs from a loaded model to the last number read, planning "
        "included. pyAgrum has the best of two engines, on one thread and on all. The answers agree to 1e-9.",
        ["network", "variables", "pgm-bridge", "pyAgrum", "ratio"],
    )
    read_all(*asia())
    ratios = []
    for name in names_in("bif", ".bif.gz"):
        model = bif(name)
        evidence = leaf_evidence(model)
        ours, marginals = timed(partial(read_all, model, evidence))
        row = [name, len(model.variables), duration(ours)]
        if peer := pyagrum_best(name, evidence):
            np.testing.assert_allclose(np.concatenate(marginals), np.concatenate(peer[1]), atol=1e-9)
            table.rows.append([*row, duration(peer[0]), times(peer[0] / ours)])
            ratios += [peer[0] / ours] * (peer[0] >= 0.005)
        else:
            table.rows.append([*row, f"no answer in {PEER_SECONDS} s and 12 GiB", ""])
    table.summary = f"Geometric mean, where pyAgrum takes from 5 ms to 60 s: **{geometric_mean(ratios)}**."
    return table


def competition():
    table = Table(
        "UAI 2014 competition instances",
        "All marginals and log Z under default limits, planning included. The error is the largest difference from "
        "the published marginals, which have six decimals. log10 Z matches in every printed digit.",
        ["instance", "variables", "width", "time", "error"],
    )
    for name in names_in("uai", ".uai"):
        model, evidence, marginals, log10_z = uai(name)
        seconds, answer = timed(partial(bridge.infer, model, evidence), 0.2)
        assert f"{answer.log_z / math.log(10):.6g}" == log10_z
        error = np.abs(answer.marginals.probabilities - marginals).max()
        width = bridge.plan(model, evidence).width
        table.rows.append([name, len(model.variables), width, duration(seconds), f"{error:.0e}"])
    return table


def peak_growth(name, limit):
    model, evidence = uai(name)[:2] if name.startswith("Grids") else (bif(name), leaf_evidence(bif(name)))
    read_all(*asia())
    before = psutil.Process().memory_info().rss
    seconds, _ = timed(partial(bridge.infer, model, evidence, memory_limit=limit), 0)
    with open("/proc/self/status") as status:  # getrusage would report the parent's peak
        peak = next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))
    return seconds, peak - before


def memory():
    table = Table(
        "Memory of exact inference",
        "Growth of a fresh process's peak resident memory during one call, after compiled code is loaded.",
        ["model", "memory_limit", "growth", "time"],
    )
    for name, mebibytes in (("munin1", None), ("Grids_15", None), ("Grids_15", 512), ("Grids_15", 128)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, grown = pool.submit(peak_growth, name, mebibytes and mebibytes * 2**20).result()
        limit = f"{mebibytes} MiB" if mebibytes else "default"
        table.rows.append([name, limit, f"{grown / 2**20:.0f} MiB", duration(seconds)])
    return table


def build_and_infer(count, parent_of):
    model = bridge.BayesianNetwork(
        {v: [0, 1] for v in range(count)},
        {v: [parent_of(v)] for v in range(1, count)},
        {0: [0.5, 0.5]} | {v: [[0.7, 0.3], [0.2, 0.8]] for v in range(1, count)},
    )
    return read_all(model, {v: v // 3 % 2 for v in range(1, count, 3)})


def growth():
    table = Table(
        "Growth with the number of variables",
        "Building a binary Bayesian network, observing every third variable, and reading all marginals.",
        ["shape", "10,000", "100,000", "ratio"],
    )
    for shape, parent_of in {"chain": lambda v: v - 1, "tree": lambda v: (v - 1) // 2, "star": lambda v: 0}.items():
        small, large = (timed(partial(build_and_infer, count, parent_of), 2)[0] for count in (10_000, 100_000))
        table.rows.append([shape, duration(small), duration(large), times(large / small)])
    return table
