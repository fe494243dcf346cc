"""Bayesian fits of an HMM, by NUTS and by ADVI. PyMC is loaded only when a fit runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.answers.convergence import MOST_DIVERGENT, diagnose
from bridge.answers.fitted import Fitted
from bridge.answers.traces import as_trace, divergent_share
from bridge.core.arrays import Floats
from bridge.core.errors import OptionError
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.options import number, whole
from bridge.core.quiet import using_pytensor
from bridge.engines.stopping import CHAINS
from bridge.learning.hmm.baum_welch import BaumWelch
from bridge.learning.hmm.parameters import Parts, Priors, entries, parts_of, pseudo_counts, relabelled, with_parts
from bridge.learning.hmm.templates import template_and_sequences
from bridge.models.hmm import HMM

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BayesianFit(Fitted[HMM]):
    """`model` holds the posterior means. `trace` has the draws of each parameter, and `em` is where they began.

    `drawn_parts` has the same draws by part, as arrays [draw, K, ...].
    """

    trace: Any
    summary: "pd.DataFrame"
    em: Fitted[HMM]
    drawn_parts: Parts

    def to_frame(self) -> "pd.DataFrame":
        """Each parameter's mean, sd and 95% interval; from NUTS also ArviZ's MCSE, ESS and R-hat."""
        return self.summary.copy()

    def posterior_models(self, count: int = 200) -> list[HMM]:
        """The models at evenly spaced draws, or at all draws if there are no more than `count`."""
        fixed, total = parts_of(self.model), len(next(iter(self.drawn_parts.values())))
        return [
            with_parts(self.model, fixed | {part: drawn[n] for part, drawn in self.drawn_parts.items()})
            for n in np.linspace(0, total - 1, min(whole("count", count, 1), total)).astype(np.int64)
        ]


def by_nuts(
    template: HMM | int,
    data: object,
    *,
    labels: object = None,
    emissions: object = None,
    fixed: object = (),
    priors: object = None,
    seed: int | None = None,
    restarts: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
    chains: int = CHAINS,
    draws: int = 1000,
    tune: int = 500,
    target_accept: float = 0.9,
) -> BayesianFit:
    """A higher `target_accept` takes smaller steps, which diverge less."""
    from bridge.engines.pymc.driver import NUMPY, pymc_sample
    from bridge.learning.hmm.log_posterior import POINT

    chains, draws, tune = whole("chains", chains, 1), whole("draws", draws, 1), whole("tune", tune)
    target_accept = number("target_accept", target_accept, 0.01, 0.999)
    kept = chains * (tune + draws)
    posterior = _Posterior(template, data, labels, emissions, fixed, priors, seed, restarts, limits, kept)
    model, rng = posterior.density.to_pymc(), posterior.rng
    with using_pytensor():
        import pymc as pm

        step = pm.NUTS(model=model, target_accept=target_accept, compile_kwargs={"mode": NUMPY})
    starts = [{POINT: rng.normal(size=posterior.density.size)} for _ in range(chains)]
    trace, doubt = pymc_sample(model, step, starts, draws, rng, tune=tune, description="NUTS"), None
    if (share := divergent_share(trace)) > MOST_DIVERGENT:
        doubt = f"{share:.1%} of the trajectories diverged. Raise `target_accept`, or try fewer states."
    return posterior.summarized("nuts", trace["posterior"][POINT].values, doubt, [trace])


def by_advi(
    template: HMM | int,
    data: object,
    *,
    labels: object = None,
    emissions: object = None,
    fixed: object = (),
    priors: object = None,
    seed: int | None = None,
    restarts: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
    draws: int = 4000,
    max_iterations: int = 50_000,
) -> BayesianFit:
    from bridge.engines.pymc.driver import NUMPY
    from bridge.engines.pymc.fitting import Schedule, pymc_fit

    draws, most = whole("draws", draws, 1), whole("max_iterations", max_iterations, 1)
    posterior = _Posterior(template, data, labels, emissions, fixed, priors, seed, restarts, limits, draws)
    rng, schedule = posterior.rng, Schedule(last_window=2000, tolerance=0.15, most=most)
    fit = pymc_fit(posterior.density.to_pymc(), rng, schedule, start_sd=0.5, mode=NUMPY)
    return posterior.summarized("advi", rng.normal(fit.mean, fit.sd, (1, draws, len(fit.mean))), fit.doubt)


class _Posterior:
    """What both methods share: the posterior around EM's estimate, and the way from draws to a fit."""

    def __init__(
        self,
        template: HMM | int,
        data: object,
        labels: object,
        emissions: object,
        fixed: object,
        priors: object,
        seed: int | None,
        restarts: int | None,
        limits: Limits,
        draws: int,
    ) -> None:
        from bridge.learning.hmm.log_posterior import LogPosterior

        self.rng = np.random.default_rng(None if seed is None else whole("seed", seed))
        guess, sequences = template_and_sequences(template, data, labels, emissions, self.rng, limits)
        named, self.notes = isinstance(template, HMM), sequences.notes
        self.problem = BaumWelch(guess, sequences, fixed, pseudo_counts(guess, priors), limits, named=named)
        self.priors = Priors(self.problem, priors)
        if not self.problem.parameters:
            raise OptionError("Every parameter is fixed, so there is no posterior to find.")
        size = sum(table.size for table in self.priors.template.values())
        needed = draws * (1000 + 64 * size)  # PyMC's statistics, and the copies made on the way to a summary
        limits.require_memory(needed, f"{draws:,} draws of {size:,} parameters", "Take fewer.")
        em = self.problem.fitted(seed=seed, restarts=restarts)
        point = parts_of(em.model)
        estimate = with_parts(guess, relabelled(point, self.priors.best_order(point)))
        self.em = replace(em, model=estimate)
        self.density = LogPosterior(self.priors, estimate)

    def summarized(self, method: str, points: Floats, doubt: str | None, traces: Sequence[Any] = ()) -> BayesianFit:
        """`points` is [chain, draw, size], and `traces` has what `pm.sample` returned, if it ran."""
        import pandas as pd

        free = {part: marked for part, marked in self.priors.free.items() if marked.any()}
        chains = [list(map(self.density.parts, chain)) for chain in points]
        draws: Parts = {part: np.array([[parts[part] for parts in chain] for chain in chains]) for part in free}
        switched = self.priors.align(draws, parts_of(self.em.model))
        by_entry = {part: np.moveaxis(drawn, (0, 1), (-2, -1)) for part, drawn in draws.items()}
        series = {name: by_entry[part][index] for name, part, index in entries(self.em.model, free)}
        names, values = list(series), np.array(list(series.values()))
        low, high = np.quantile(values, [0.025, 0.975], axis=(1, 2))
        columns = {"mean": values.mean(axis=(1, 2)), "sd": values.std(axis=(1, 2)), "2.5%": low, "97.5%": high}
        if method == "nuts":
            diagnostics = diagnose(values, r_hat="rank")
            columns |= {"mcse": diagnostics.mcse, "ess": diagnostics.ess, "r_hat": diagnostics.r_hat}
            doubt = doubt or diagnostics.doubt(names.__getitem__, "Raise `draws`, or try fewer states.")
        means = self.priors.template | {part: drawn.mean(axis=(0, 1)) for part, drawn in draws.items()}
        model = with_parts(self.problem.template, means)
        log_likelihood = self.problem.log_likelihood(self.problem.parameters_of(model))
        notes = (f"The states had changed places in {switched:.1%} of the draws, and were put back.",) * (switched > 0)
        return BayesianFit(
            model=model,
            log_likelihood=log_likelihood,
            history=(log_likelihood,),
            parameters=self.problem.parameters,
            observations=self.problem.observations,
            method=method,
            doubt=doubt,
            notes=(*self.notes, *notes, *self.em.notes),
            trace=as_trace(series, traces),
            summary=pd.DataFrame(columns, pd.Index(names, name="parameter")),
            em=self.em,
            examine=self.em.examine,
            drawn_parts={part: drawn.reshape(-1, *drawn.shape[2:]) for part, drawn in draws.items()},
        )
