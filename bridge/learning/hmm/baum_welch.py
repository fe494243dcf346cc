"""EM for hidden Markov models."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.errors import EvidenceError, ImpossibleEvidence
from bridge.core.labelled import aligned
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.names import listing
from bridge.core.options import whole
from bridge.emissions import Emissions
from bridge.emissions.estimation import UNUSED, Table, checked_parts, updated
from bridge.engines.builtin.kernels.forward_backward import Beliefs, log_totals, smoothed
from bridge.engines.builtin.sequence.chain import hmm_trellis, why_impossible
from bridge.learning.em import Outcome, Problem, run_em
from bridge.learning.fitted import Fitted
from bridge.learning.hmm.templates import memory_for, similar_symbols, template_and_sequences
from bridge.learning.relabelling import Pair, interchangeable, matched
from bridge.models.hmm import HMM
from bridge.models.markov_chain import MarkovChain

#: A run whose states cannot be given their names back wins only if its log likelihood is higher by this much.
MISNAMING_PENALTY = 10.0

#: The key of the hidden variable among the axes of a table.
STATE = "state"


def fit_hmm(
    template: HMM | int,
    data: object,
    *,
    labels: object = None,
    emissions: object = None,
    fixed: object = (),
    priors: object = None,
    seed: int | None = None,
    restarts: int | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Fitted:
    """`fixed` names parts to keep as in the template. `priors` is a pseudo-count, or {part: a number or a table}."""
    rng = np.random.default_rng(None if seed is None else whole("seed", seed))
    guess, sequences = template_and_sequences(template, data, labels, emissions, rng, limits)
    named = isinstance(template, HMM)
    problem = BaumWelch(guess, sequences, fixed, priors, limits, named=named, relabels=not named or restarts != 0)
    fitted = run_em(
        problem,
        guess,
        seed=seed,
        restarts=0 if restarts is None and problem.fully_labelled else restarts,
        max_iterations=max_iterations,
        tolerance=tolerance,
        limits=limits,
    )
    fitted = replace(fitted, notes=fitted.notes if named else (*similar_symbols(guess), *fitted.notes))
    # Whoever asks for a number of iterations gets the model that they lead to.
    if fitted.iterations == max_iterations or (model := problem.generalized(fitted.model)) == fitted.model:
        return fitted
    return replace(fitted, model=model, log_likelihood=problem.log_likelihood(model))


def fit_markov_chain(
    template: MarkovChain,
    data: object,
    *,
    fixed: object = (),
    priors: object = 0.0,
    seed: int | None = None,
    restarts: int = 0,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    limits: Limits = DEFAULT_LIMITS,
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
        limits=limits,
    )
    return replace(fitted, model=MarkovChain(template.states, fitted.model.start, fitted.model.transitions))


class BaumWelch(Problem[HMM, Beliefs]):
    """A run that `relabels` ends with its states matched to the template's if they are `named`, and else sorted."""

    def __init__(
        self,
        template: HMM,
        sequences: Sequence[object],
        fixed: object,
        priors: object,
        limits: Limits = DEFAULT_LIMITS,
        *,
        named: bool = True,
        relabels: bool = True,
    ) -> None:
        self.template, self.sequences, self.record = template, sequences, template.given_many(sequences)
        self.named, self.relabels = named, relabels
        family, steps, size = template.emissions, len(self.record.values), len(template.states)
        self.memory = memory_for(steps, size, family.width, limits)
        parts = ["start", "transitions", "emissions", *family.learner(self.record.values).fixable]
        self.fixed = checked_parts(fixed, "fixed", list(dict.fromkeys(parts)))
        self.pseudo_counts = _pseudo_counts(template, priors)
        self.is_mixture = steps == len(sequences)
        held = [*self.fixed, "transitions"] if self.is_mixture else self.fixed
        self.start = Table.of("start", template.start, held, self.pseudo_counts)
        self.transitions = Table.of("transitions", template.transitions, held, self.pseudo_counts)
        self.emissions = family.learner(self.record.values, self.fixed, self.pseudo_counts)
        self.parameters = self.start.parameters + self.transitions.parameters + self.emissions.parameters
        pins = np.full(1, size) if self.record.pins is None else self.record.pins
        self.fully_labelled = bool(pins.max() < size)
        self.labelled_states = np.bincount(pins, minlength=size + 1)[:size] > 0
        self.observations = int(np.count_nonzero(self.emissions.observed | (pins < size)))
        if not self.observations:
            raise EvidenceError("Every observation is missing, so there is nothing to learn from.")

    @property
    def work(self) -> float:
        size = len(self.template.states)
        return len(self.record.values) * size * (size + 10 + 3 * self.template.emissions.width)

    def expect(self, model: HMM) -> tuple[float, Beliefs]:
        beliefs = smoothed(hmm_trellis(model, self.record), count_moves=True)
        return self._total(model, beliefs.log_z), beliefs

    def log_likelihood(self, model: HMM) -> float:
        return self._total(model, log_totals(hmm_trellis(model, self.record)))

    def _total(self, model: HMM, log_z: Floats) -> float:
        if log_z.min() == -np.inf:
            n = int(log_z.argmin())
            reason = why_impossible(model.given(self.sequences[n]))
            raise ImpossibleEvidence(f"The template's zeros rule out sequence {n}, and zeros stay zero. {reason}")
        return float(log_z.sum())

    def first_states(self, counts: Beliefs) -> Floats:
        """The expected number of sequences that begin in each state."""
        return counts.states[self.record.starts[:-1]].sum(axis=0)

    def maximize(self, model: HMM, counts: Beliefs) -> HMM:
        return updated(
            model,
            start=self.start.estimate(self.first_states(counts), model.start),
            transitions=self.transitions.estimate(counts.moves[0], model.transitions),
            emissions=self.emissions.estimate(model.emissions, counts.states),
        )

    def random_start(self, rng: np.random.Generator) -> HMM:
        model, size = self.template, len(self.template.states)
        transitions = self.transitions.random(model.transitions, rng, staying=0)
        emissions = self.emissions.random(rng)
        if not self._interchangeable.all() and rng.random() < 2 / 3:  # it will be too late to match them afterwards
            allowed = interchangeable(STATE, size, [([STATE], self.emissions.constraints)])
            emissions = emissions.take(matched({STATE: allowed}, [self._pair(emissions)])[STATE])
        return replace(model, start=self.start.random(model.start, rng), transitions=transitions, emissions=emissions)

    def log_prior(self, model: HMM) -> float:
        if not self.pseudo_counts:
            return 0.0
        dynamics = self.start.log_prior(model.start) + self.transitions.log_prior(model.transitions)
        return dynamics + self.emissions.log_prior(model.emissions)

    def outcome(self, model: HMM, counts: Beliefs) -> Outcome:
        if self.relabels:
            model, counts = self._relabelled(model, counts)
        visits = self.first_states(counts) + counts.moves[0].sum(axis=0)
        tiny = (visits >= UNUSED) & (visits < model.emissions.width + 2) & ~self.labelled_states
        notes, penalty, objection = list(self._notes(model, counts, visits, tiny)), 0.0, ""
        if self.relabels and (misnamed := self._misnamed(model)):
            penalty, objection = MISNAMING_PENALTY, f"with {misnamed}"
            notes.append(
                f"The fit ends with {misnamed}. They cannot change places, because of the template's zeros, fixed "
                "parts or priors. Check the template."
            )
        if self.relabels and tiny.any():
            # A narrow state on a few points can gain any amount. It gets credit only for what a wide one would gain,
            # which is little on ordinary points and much on an outlier.
            widened = replace(model, emissions=self.emissions.widened(model.emissions, tiny))
            if (gain := self.log_likelihood(model) - self.log_likelihood(widened)) > 0:
                penalty, objection = penalty + gain, "by shrinking a state onto a few ordinary steps"
        return Outcome(model, tuple(notes), penalty, objection)

    def generalized(self, model: HMM) -> HMM:
        """With room for a start, a move or a symbol that a state did not show, in the parts without `priors`.

        Where every step is labelled, the moves and the symbols stay as they were counted.
        """
        beliefs, parts = self.expect(model)[1], model.emissions.parts
        tables = {"start": self.start, "transitions": self.transitions, **self.emissions.tables}
        estimates = {"start": model.start, "transitions": model.transitions, **parts}
        counts = {"start": self.first_states(beliefs), "transitions": beliefs.moves[0]}
        if self.emissions.tables:
            counts |= self.emissions.slopes(model.emissions, beliefs.states)
        for part in ["start"] if self.fully_labelled else tables:
            visits = beliefs.states.sum(axis=0) if part not in parts else counts[part].sum(axis=0)
            if part not in self.pseudo_counts and not (part in parts and "emissions" in self.pseudo_counts):
                estimates[part] = tables[part].with_room(estimates[part], counts[part], visits, part == "start")
        emissions = model.emissions.with_parts(estimates) if self.emissions.tables else model.emissions
        return replace(model, start=estimates["start"], transitions=estimates["transitions"], emissions=emissions)

    @cached_property
    def _interchangeable(self) -> Bools:
        size = len(self.template.states)
        constraints = [
            ([STATE], np.where(self.labelled_states, np.arange(size), -1)),
            ([STATE], self.start.constraints(self.template.start)),
            ([STATE], self.emissions.constraints),
        ]
        if not self.is_mixture:
            constraints.append(([STATE, STATE], self.transitions.constraints(self.template.transitions)))
        return interchangeable(STATE, size, constraints)

    def _pair(self, emissions: Emissions) -> Pair:
        wanted = self.emissions.profile(self.template.emissions)
        return Pair([STATE], wanted * self.named, self.emissions.profile(emissions))

    def _relabelled(self, model: HMM, counts: Beliefs) -> tuple[HMM, Beliefs]:
        """States are matched by their emissions; a tie goes by how long they last, and then by their first mean."""
        shown = self._pair(model.emissions)
        lasting = Pair([STATE, STATE], 1e-6 * self.template.transitions * self.named, model.transitions)
        ranks = np.lexsort(shown.fitted.T[::-1]).argsort() / len(model.states)
        order = matched({STATE: self._interchangeable}, [shown, lasting, Pair([STATE], 1e-9 * np.sort(ranks), ranks)])
        moved = order[STATE]
        transitions = model.transitions if self.is_mixture else model.transitions[np.ix_(moved, moved)]
        return (
            replace(model, start=model.start[moved], transitions=transitions, emissions=model.emissions.take(moved)),
            counts._replace(states=counts.states[:, moved], moves=counts.moves[:, moved][:, :, moved]),
        )

    def _misnamed(self, model: HMM) -> str:
        """Words for the states that look more like each other's in the template than their own, if any do."""
        if not self.named or self._interchangeable.all():
            return ""
        pair, unlabelled = self._pair(model.emissions), ~self.labelled_states
        order = matched({STATE: np.outer(unlabelled, unlabelled) | np.eye(len(unlabelled), dtype=bool)}, [pair])[STATE]
        if np.vdot(pair.template, pair.fitted[order] - pair.fitted) < 1e-6:
            return ""
        return f"the states {self._listed(order != np.arange(len(order)))} in one another's roles"

    def _notes(self, model: HMM, counts: Beliefs, visits: Floats, tiny: Bools) -> Iterator[str]:
        if self.is_mixture:
            yield "Every sequence has one step, so this is a mixture, and the data says nothing about transitions."
        if (unused := visits < UNUSED).any():
            yield (
                f"No step seems to be in state {self._listed(unused)}, so the data says nothing about it. "
                "Try fewer states."
            )
        last = ~unused & (counts.moves[0].sum(axis=1) < UNUSED) & (self.transitions.free.sum(axis=1) > 1)
        if last.any():
            yield f"No step follows one in state {self._listed(last)}, so the data says nothing about its transitions."
        outlying = tiny & (20 * visits < self.observations)
        for state in np.flatnonzero(outlying).tolist():
            if len(steps := np.flatnonzero(counts.states[:, state] > 0.5)):
                yield (
                    f"State {model.states[state]!r} holds only {' and '.join(self._described(steps))}. If that is a "
                    "glitch, mark it missing with None, and fit one state fewer."
                )
        if (collapsed := self.emissions.collapsed(model.emissions) & ~outlying).any():
            yield (
                f"The observations of state {self._listed(collapsed)} have no spread in some direction. A floor holds "
                "the variance up, and the likelihood depends on that floor. Drop any constant column, or try fewer "
                "states."
            )

    def _listed(self, states: Bools) -> str:
        return listing(self.template.states[k] for k in np.flatnonzero(states).tolist())

    def _described(self, steps: Ints) -> Iterator[str]:
        for step in steps.tolist():
            n = int(np.searchsorted(self.record.starts, step, side="right")) - 1
            where = f" of sequence {n}" if len(self.sequences) > 1 else ""
            yield self.template.given(self.sequences[n]).describe(step - int(self.record.starts[n])) + where


def _pseudo_counts(template: HMM, priors: object) -> dict[str, ArrayLike]:
    """The user's `priors` by table. That of "emissions" goes to each column of symbols without its own."""
    states, symbols = template.states, template.emissions.part_symbols
    axes = {"start": [states], "transitions": [states, states]}
    if symbols:
        axes |= {"emissions": [states, ()]} | {part: [states, names] for part, names in symbols.items()}
    if not isinstance(priors, Mapping):
        priors = {} if priors is None else dict.fromkeys(axes, priors)
    checked_parts(list(priors), "priors", list(axes))
    return {part: aligned(counts, axes[part], f"the priors for {part!r}") for part, counts in priors.items()}
