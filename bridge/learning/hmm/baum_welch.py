"""EM for hidden Markov models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.errors import EvidenceError, ImpossibleEvidence
from bridge.core.names import listing
from bridge.core.options import whole
from bridge.engines.builtin.chain import chain_of, hmm_trellis
from bridge.engines.builtin.kernels.forward_backward import Beliefs, filtered, smoothed
from bridge.engines.builtin.smoothing import check_room
from bridge.learning.em import Outcome, Problem, run_em
from bridge.learning.fitted import Fitted
from bridge.learning.hmm.emission_steps import CategoricalSteps, EmissionSteps, PoissonSteps
from bridge.learning.hmm.gaussian_steps import GaussianSteps
from bridge.learning.hmm.templates import template_and_sequences
from bridge.learning.tables import Table, checked_parts
from bridge.models.emissions import Categorical, Gaussian, Poisson
from bridge.models.hmm import HMM
from bridge.models.labelled import aligned
from bridge.models.markov_chain import MarkovChain

STEPS: dict[type, type[EmissionSteps]] = {Categorical: CategoricalSteps, Poisson: PoissonSteps, Gaussian: GaussianSteps}

#: A state is reported as unused if it is expected at fewer steps than this.
UNUSED = 1e-3


def fit_hmm(
    template: HMM | int,
    data: Any,
    *,
    labels: Any = None,
    emissions: Any = None,
    fixed: Any = (),
    priors: Any = 0.0,
    seed: int | None = None,
    restarts: int | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
) -> Fitted:
    """`fixed` names parts to keep as in the template. `priors` is a pseudo-count, or {part: a number or a table}."""
    rng = np.random.default_rng(None if seed is None else whole("seed", seed))
    problem = BaumWelch(*template_and_sequences(template, data, labels, emissions, rng), fixed, priors)
    if restarts is None and problem.fully_labelled():
        restarts = 0
    return run_em(
        problem, problem.template, seed=seed, restarts=restarts, max_iterations=max_iterations, tolerance=tolerance
    )


def fit_markov_chain(
    template: MarkovChain,
    data: Any,
    *,
    fixed: Any = (),
    priors: Any = 0.0,
    seed: int | None = None,
    restarts: int = 0,
    max_iterations: int | None = None,
    tolerance: float | None = None,
) -> Fitted:
    """Counting, by way of the HMM that shows its states; where the sequences have gaps, that is EM."""
    fitted = fit_hmm(
        template.hmm,
        data,
        fixed=[*checked_parts(fixed, "fixed", ("start", "transitions")), "emissions"],
        priors=priors,
        seed=seed,
        restarts=restarts,
        max_iterations=max_iterations,
        tolerance=tolerance,
    )
    return replace(fitted, model=MarkovChain(template.states, fitted.model.start, fitted.model.transitions))


class BaumWelch(Problem[HMM, Beliefs]):
    def __init__(self, template: HMM, sequences: Sequence[Any], fixed: Any, priors: Any) -> None:
        self.template, self.sequences, self.record = template, sequences, template.given_many(sequences)
        kind = STEPS[type(template.emissions)]
        tables = ["start", "transitions", *(["emissions"] if kind is CategoricalSteps else [])]
        self.fixed = checked_parts(fixed, "fixed", list(dict.fromkeys([*tables, "emissions", *kind.parts])))
        if "emissions" in self.fixed:
            self.fixed += kind.parts
        priors = priors if isinstance(priors, Mapping) else dict.fromkeys(tables, priors)
        checked_parts(list(priors), "priors", tables)
        states, symbols = template.states, getattr(template.emissions, "symbols", ())
        axes = {"start": [states], "transitions": [states, states], "emissions": [states, symbols]}
        priors = {part: aligned(counts, axes[part], f"the priors for {part!r}") for part, counts in priors.items()}
        self.start = Table.of("start", template.start, self.fixed, priors)
        self.transitions = Table.of("transitions", template.transitions, self.fixed, priors)
        self.emissions = kind(template.emissions, self.record.values, self.fixed, priors)
        self.parameters = self.start.parameters + self.transitions.parameters + self.emissions.parameters
        observed = self.emissions.observed()
        if self.record.pins is not None:
            observed |= self.record.pins < len(template.states)
        self.observations = int(np.count_nonzero(observed))
        if not self.observations:
            raise EvidenceError("Every observation is missing, so there is nothing to learn from.")
        check_room(len(observed), len(template.states))

    def fully_labelled(self) -> bool:
        return self.record.pins is not None and int(self.record.pins.max()) < len(self.template.states)

    def expect(self, model: HMM) -> tuple[float, Beliefs]:
        beliefs = smoothed(hmm_trellis(model, self.record), count_moves=True)
        return self._total(model, beliefs.log_z), beliefs

    def log_likelihood(self, model: HMM) -> float:
        return self._total(model, filtered(hmm_trellis(model, self.record)).log_z)

    def _total(self, model: HMM, log_z: Floats) -> float:
        if log_z.min() == -np.inf:
            n = int(log_z.argmin())
            reason = chain_of(model.given(self.sequences[n])).why_impossible()
            raise ImpossibleEvidence(f"The template's zeros rule out sequence {n}, and zeros stay zero. {reason}")
        return float(log_z.sum())

    def first_states(self, counts: Beliefs) -> Floats:
        """The expected number of sequences that begin in each state."""
        return counts.states[self.record.starts[:-1]].sum(axis=0)

    def maximize(self, model: HMM, counts: Beliefs) -> HMM:
        return replace(
            model,
            start=self.start.estimate(self.first_states(counts), model.start),
            transitions=self.transitions.estimate(counts.moves[0], model.transitions),
            emissions=self.emissions.estimate(model.emissions, counts.states),
        )

    def random_start(self, rng: np.random.Generator) -> HMM:
        model, size = self.template, len(self.template.states)
        # Most hidden states persist, but not all: starts vary in how much they favour staying.
        staying = 1 + np.eye(size) * size * rng.choice([0, 1, 4])
        transitions = self.transitions.random(model.transitions, rng, staying)
        start = self.start.random(model.start, rng)
        return replace(model, start=start, transitions=transitions, emissions=self.emissions.random(rng))

    def log_prior(self, model: HMM) -> float:
        dynamics = self.start.log_prior(model.start) + self.transitions.log_prior(model.transitions)
        return dynamics + self.emissions.log_prior(model.emissions)

    def outcome(self, model: HMM, counts: Beliefs) -> Outcome:
        departures = counts.moves[0].sum(axis=1)
        visits = self.first_states(counts) + counts.moves[0].sum(axis=0)
        collapsed = self.emissions.collapsed(model.emissions)
        findings = {
            "No step seems to be in {}, so the data says nothing about it. Try fewer states.": visits < UNUSED,
            "No step follows one in {}, so the data says nothing about its transitions.": (
                (visits >= UNUSED) & (departures < UNUSED) & (self.transitions.free.sum(axis=1) > 1)
            ),
            "The observations of {} have no spread in some direction. A floor holds the variance up, and the "
            "likelihood depends on that floor. Drop any constant column, or try fewer states.": collapsed,
        }
        notes = tuple(
            text.format("state " + listing(model.states[k] for k in np.flatnonzero(states).tolist()))
            for text, states in findings.items()
            if states.any()
        )
        on_a_few_points = collapsed & (visits < model.emissions.width + 2)
        return Outcome(model, notes, degenerate=bool(on_a_few_points.any()))
