"""Verdicts on the default traces of eight ordinary PyMC models, as they are and with planted faults, and their cost."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import arviz as az
import numpy as np
import pymc as pm

import bridge
from benchmarks.calibration import shares
from benchmarks.harness import Table, duration
from benchmarks.pymc_models import MODELS
from bridge.answers.traces import divergent_share
from bridge.checking.judge import sample_of
from bridge.checking.ladder import judge_sample
from bridge.checking.reference import Poll, Reference
from bridge.core.arrays import Floats
from bridge.queries.infer import problem_of

SEEDS = 3
STATUSES = ("agrees", "passes", "unconverged", "disagrees")

#: Each changes `y[draw, :]`, which is centred and on the unconstrained scale. `one` marks one of its variables.
FAULTS: dict[str, Callable[[Floats, Floats, np.random.Generator], Floats]] = {
    "one mean off by 0.3 sd": lambda y, one, rng: y + 0.3 * one * y.std(axis=0),
    "one sd too small by 25%": lambda y, one, rng: y * (1 - 0.25 * one),
    "every sd too large by 20%": lambda y, one, rng: 1.2 * y,
    "the density counted twice": lambda y, one, rng: y / np.sqrt(2),
    "correlations removed": lambda y, one, rng: rng.permuted(y, axis=0),
}


def default_trace(make: Callable[..., pm.Model], seed: int) -> tuple[Any, float]:
    """The trace, and the CPU seconds that it took."""
    model, started = make(np.random.default_rng(0)), time.process_time()
    trace = pm.sample(model=model, chains=4, cores=1, random_seed=seed, progressbar=False)
    return trace, time.process_time() - started


def healthy_parts(trace: Any, names: list[str]) -> Iterator[dict[str, Any]]:
    """Of the whole trace and of its two pairs of chains, those whose diagnostics ArviZ passes."""
    for chains in ([0, 1, 2, 3], [0, 1], [2, 3]):
        part = {group: trace[group].isel(chain=chains) for group in ("posterior", "sample_stats")}
        summary = az.summary(part["posterior"], var_names=names, kind="diagnostics", round_to="none").dropna()
        enough = summary[["ess_bulk", "ess_tail"]].min(axis=None) >= 400
        if enough and summary["r_hat"].max() <= 1.01 and divergent_share(part) <= 0.001:
            yield part


def faulty_statuses(reference: Reference, draws: Floats, rng: np.random.Generator) -> Iterator[tuple[str, str]]:
    problem = reference.problem
    y = problem.to_unconstrained(draws.reshape(len(draws), -1).T)
    for fault, change in FAULTS.items():
        if fault == "correlations removed" and np.abs(np.triu(np.corrcoef(y.T), 1)).max() < 0.3:
            continue
        one = np.arange(y.shape[1]) == rng.integers(y.shape[1])
        x = problem.to_constrained(y.mean(axis=0) + change(y - y.mean(axis=0), one, rng))
        sample = sample_of(reference, dict(zip(problem.free_names, x.T.reshape(draws.shape), strict=True)))
        yield fault, judge_sample(sample, reference, None, None).status


def known_means(model: pm.Model, reference: Reference, others: list[Floats]) -> Floats:
    """In closed form, by quadrature, or else from the runs with the other seeds."""
    observed = model.rvs_to_values[model.observed_RVs[0]].eval()
    if "p" in model.named_vars:
        return (observed + 1) / (observed + 1).sum()
    if "rate" in model.named_vars:
        return (observed + 3) / (model["exposure"].eval() + 1)
    return np.mean(others, axis=(0, 2, 3)) if reference.profile is None else reference.profile.means


def cpu_seconds(job: Callable[..., object], *arguments: object, **options: object) -> float:
    started = time.process_time()
    job(*arguments, **options)
    return time.process_time() - started


def run(traced: Callable[..., tuple[Any, float]] = default_trace, compared: bool = True) -> list[Table]:
    rng, faulty = np.random.default_rng(0), {fault: Counter[str]() for fault in FAULTS}
    healthy = Table(
        "Verdicts on default PyMC traces",
        f"`pm.sample` with four chains and {SEEDS} seeds. Each trace is judged whole and as two pairs of chains, if "
        "ArviZ finds it healthy. The error is the largest of a mean in a whole trace: against a closed form or "
        "quadrature, or for three models against the other seeds. Times are CPU time, with the compiler's cache full.",
        ["model", "parameters", "error in sds", "healthy traces", *STATUSES, "pm.sample", "judge", "compare"],
    )
    for make in MODELS:
        model, runs = make(np.random.default_rng(0)), [traced(make, seed) for seed in range(SEEDS)]
        poll, counts = Poll(problem_of(model), {}), Counter[str]()
        poll.ask("exact")
        reference, names = poll.vote()[0], [variable.name for variable in model.free_RVs]
        for part in (part for trace, _ in runs for part in healthy_parts(trace, names)):
            sample = sample_of(reference, part)
            counts[judge_sample(sample, reference, None, None).status] += 1
            for fault, status in faulty_statuses(reference, sample.draws, rng) if len(sample.draws[0]) == 4 else ():
                faulty[fault][status] += 1
        first, *others = (sample_of(reference, trace).draws for trace, _ in runs)
        errors = np.abs(first.mean(axis=(1, 2)) - known_means(model, reference, others)) / first.std(axis=(1, 2))
        sampling = min(seconds for _, seconds in runs)
        judging = cpu_seconds(bridge.judge, model, None, runs[0][0])
        comparing = cpu_seconds(bridge.compare, model, seed=0) if compared else np.nan
        times = [duration(sampling), f"{judging / sampling:.2f}x", f"{comparing / sampling:.1f}x"]
        found = [counts[status] for status in STATUSES]
        healthy.rows.append([make.__name__, len(first), f"{errors.max():.2f}", counts.total(), *found, *times])
    faulty["all"] = sum(faulty.values(), Counter())
    planted = Table(
        "Planted faults in default PyMC traces",
        "The whole healthy traces, changed on the unconstrained scale. Correlations are removed if one is above 0.3.",
        ["fault", "runs", *STATUSES],
        [[fault, found.total(), *shares(found, STATUSES)] for fault, found in faulty.items()],
    )
    return [healthy, planted]
