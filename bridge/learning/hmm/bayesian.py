"""Bayesian fits of an HMM, by NUTS and by ADVI."""

from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.answers.convergence import diagnose
from bridge.answers.traces import as_trace
from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable, OptionError
from bridge.core.options import whole
from bridge.core.quiet import quiet
from bridge.engines.pymc.driver import CHAINS, pymc_sample
from bridge.engines.pymc.fitting import Schedule, pymc_fit
from bridge.learning.em import run_em
from bridge.learning.fitted import Fitted
from bridge.learning.hmm.baum_welch import BaumWelch
from bridge.learning.hmm.parts import Parts, entries, parts_of, relabelled, with_parts
from bridge.learning.hmm.posterior import LogPosterior
from bridge.learning.hmm.priors import Priors, pseudo_counts
from bridge.learning.hmm.templates import template_and_sequences
from bridge.models.hmm import HMM

if TYPE_CHECKING:
    import pandas as pd

#: The share of divergent transitions beyond which NUTS is not trusted.
MOST_DIVERGENT = 0.01


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BayesianFit(Fitted):
    """`model` holds the posterior means. `trace` has the draws of each parameter, and `em` is where they began."""

    trace: Any
    summary: "pd.DataFrame"
    em: Fitted

    def to_frame(self) -> "pd.DataFrame":
        """Each parameter's mean, sd and 95% interval; from NUTS also ArviZ's MCSE, ESS and R-hat."""
        return self.summary.copy()


def by_nuts(
    template: HMM | int,
    data: Any,
    *,
    labels: Any = None,
    emissions: Any = None,
    fixed: Any = (),
    priors: Any = 0.0,
    seed: int | None = None,
    restarts: int | None = None,
    chains: int = CHAINS,
    draws: int = 1000,
    tune: int = 500,
) -> BayesianFit:
    chains, draws, tune = whole("chains", chains, 1), whole("draws", draws, 1), whole("tune", tune)
    posterior = _Posterior(template, data, labels, emissions, fixed, priors, seed, restarts)
    with quiet():
        from bridge.engines.pymc.relaxation import INTERPRETED, POINT, relaxed_model
        from bridge.engines.pymc.steps import interpreted

    size, rng = posterior.density.size, posterior.rng
    starts = [{POINT: rng.normal(size=size)} for _ in range(chains)]
    options: dict[str, Any] = {"tune": tune, "description": "NUTS", "init": "adapt_diag", "nuts_sampler": "pymc"}
    options["compile_kwargs"] = {"mode": INTERPRETED}  # which merges the calls for the value and the gradient
    with quiet(), interpreted():
        trace = pymc_sample(relaxed_model(posterior.density, size), None, starts, draws, rng, **options)
    divergent, doubt = float(trace["sample_stats"]["diverging"].values.mean()), None
    if divergent > MOST_DIVERGENT:
        doubt = f"{divergent:.0%} of the transitions diverged. Try fewer states, or narrower priors."
    return posterior.summarized("nuts", trace["posterior"][POINT].values, doubt)


def by_advi(
    template: HMM | int,
    data: Any,
    *,
    labels: Any = None,
    emissions: Any = None,
    fixed: Any = (),
    priors: Any = 0.0,
    seed: int | None = None,
    restarts: int | None = None,
    draws: int = 4000,
    max_iterations: int = 50_000,
) -> BayesianFit:
    draws, most = whole("draws", draws, 1), whole("max_iterations", max_iterations, 1)
    posterior = _Posterior(template, data, labels, emissions, fixed, priors, seed, restarts)
    size, rng, schedule = posterior.density.size, posterior.rng, Schedule(last_window=2000, tolerance=0.15, most=most)
    with quiet():
        from bridge.engines.pymc.relaxation import INTERPRETED, relaxed_model
        from bridge.engines.pymc.steps import interpreted

        with interpreted():
            fit = pymc_fit(relaxed_model(posterior.density, size), rng, schedule, start_sd=0.5, mode=INTERPRETED)
    return posterior.summarized("advi", rng.normal(fit.mean, fit.sd, (1, draws, size)), fit.doubt)


class _Posterior:
    """What both methods share: the posterior around EM's estimate, and the way from draws to a fit."""

    def __init__(
        self, template: Any, data: Any, labels: Any, kind: Any, fixed: Any, priors: Any, seed: Any, restarts: Any
    ) -> None:
        self.rng = np.random.default_rng(None if seed is None else whole("seed", seed))
        template, sequences = template_and_sequences(template, data, labels, kind, self.rng)
        if getattr(template.emissions, "correlated", False):
            raise NotApplicable('NUTS and ADVI take diagonal covariances. Fit full ones with method="em".')
        self.problem = BaumWelch(template, sequences, fixed, pseudo_counts(priors))
        self.priors = Priors(self.problem, priors)
        if not self.problem.parameters:
            raise OptionError("Every parameter is fixed, so there is no posterior to find.")
        em = run_em(self.problem, template, seed=seed, restarts=restarts)
        point = parts_of(em.model)
        self.em = replace(em, model=with_parts(template, relabelled(point, self.priors.best_order(point))))
        self.density = LogPosterior(self.problem, self.priors, self.em.model)

    def summarized(self, method: str, points: Floats, doubt: str | None) -> BayesianFit:
        """`points` is [chain, draw, size]."""
        import pandas as pd

        free = {part: marked for part, marked in self.priors.free.items() if marked.any()}
        chains = [list(map(self.density.parts, chain)) for chain in points]
        draws: Parts = {part: np.array([[parts[part] for parts in chain] for chain in chains]) for part in free}
        switched = aligned(draws, parts_of(self.em.model), self.priors)
        series = {name: draws[part][..., *index] for name, part, index in entries(self.em.model, free)}
        names, values = list(series), np.array(list(series.values()))
        low, high = np.quantile(values, [0.025, 0.975], axis=(1, 2))
        columns = {"mean": values.mean(axis=(1, 2)), "sd": values.std(axis=(1, 2)), "2.5%": low, "97.5%": high}
        if method == "nuts":
            diagnostics = diagnose(values, r_hat="rank")
            columns |= {"mcse": diagnostics.mcse, "ess": diagnostics.ess, "r_hat": diagnostics.r_hat}
            doubt = doubt or diagnostics.doubt(names.__getitem__, "Raise `draws`, or try fewer states.")
        means = self.priors.template | {part: drawn.mean(axis=(0, 1)) for part, drawn in draws.items()}
        model = with_parts(self.problem.template, means)
        log_likelihood = self.problem.log_likelihood(model)
        notes = (f"The states had changed places in {switched:.1%} of the draws, and were put back.",) * (switched > 0)
        return BayesianFit(
            model=model,
            log_likelihood=log_likelihood,
            history=(log_likelihood,),
            parameters=self.problem.parameters,
            observations=self.problem.observations,
            method=method,
            doubt=doubt,
            notes=notes + self.em.notes,
            trace=as_trace(series),
            summary=pd.DataFrame(columns, pd.Index(names, name="parameter")),
            em=self.em,
        )


def aligned(draws: Parts, reference: Parts, priors: Priors) -> float:
    """Relabel each draw, in place, so that its emissions lie nearest the reference's. Returns the share that changed.

    `draws[part]` is [chain, draw, K, ...]. Only relabellings that leave the posterior as it is are made.
    """
    from scipy.optimize import linear_sum_assignment

    telling = [part for part in draws if part not in ("start", "transitions")]
    units = {part: 1.0 if part == "emissions" else draws[part].std(axis=(0, 1, 2)) + 1e-300 for part in telling}
    is_symmetry, changed = cache(priors.is_symmetry), np.zeros(next(iter(draws.values())).shape[:2])
    for at in np.ndindex(changed.shape) if telling else ():
        costs = sum(
            (((reference[part][:, None] - draws[part][at]) / units[part]) ** 2).sum(axis=-1) for part in telling
        )
        order = tuple(linear_sum_assignment(costs)[1].tolist())
        if order != tuple(sorted(order)) and is_symmetry(order):
            changed[at] = 1
            for part, table in relabelled({part: drawn[at] for part, drawn in draws.items()}, order).items():
                draws[part][at] = table
    return float(changed.mean())
