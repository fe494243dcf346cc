"""EM for hidden Markov models."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bridge.answers.fitted import Fitted
from bridge.core.arrays import Bools, Floats
from bridge.core.errors import EvidenceError, ImpossibleEvidence
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.names import Names, listing
from bridge.core.options import whole
from bridge.core.variables import Variables
from bridge.emissions.estimation import UNUSED, Table, checked_parts, pseudo_counts, updated
from bridge.engines.builtin.kernels.forward_backward import log_totals, smoothed
from bridge.engines.builtin.sequence.chain import hmm_trellis, why_impossible
from bridge.inputs.panels import Panel
from bridge.learning.em import run_em
from bridge.learning.hmm.templates import memory_for, template_and_sequences
from bridge.learning.misfit.sequences import examine_chain, examine_hmm
from bridge.learning.tables import Counts, Parameters, TablesEM, describe_step
from bridge.models.hmm import HMM
from bridge.models.markov_chain import MarkovChain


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
) -> Fitted[HMM]:
    """`fixed` names parts to keep as in the template. `priors` is a pseudo-count, or {part: a number or a table}."""
    rng = np.random.default_rng(None if seed is None else whole("seed", seed))
    guess, sequences = template_and_sequences(template, data, labels, emissions, rng, limits)
    problem = BaumWelch(guess, sequences, fixed, priors, limits, named=guess is template)
    fitted = problem.fitted(seed=seed, restarts=restarts, max_iterations=max_iterations, tolerance=tolerance)
    return replace(fitted, notes=(*sequences.notes, *fitted.notes))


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
) -> Fitted[MarkovChain]:
    """Counting, by way of the HMM that shows its states; where the sequences have gaps, that is EM."""
    hmm, sequences = template_and_sequences(template.hmm, data, None, None, np.random.default_rng(0), limits)
    held = [*checked_parts(fixed, "fixed", ("start", "transitions")), "emissions"]
    problem = BaumWelch(hmm, sequences, held, priors, limits)
    fitted: Fitted[Any] = problem.fitted(
        seed=seed, restarts=restarts, max_iterations=max_iterations, tolerance=tolerance
    )
    chain = MarkovChain(template.states, fitted.model.start, fitted.model.transitions)
    return replace(fitted, model=chain, examine=partial(examine_chain, problem.record))


class BaumWelch(TablesEM):
    """One hidden variable. Its two `tables` are the start and the transitions, and its one family the `emissions`."""

    def __init__(
        self,
        template: HMM,
        sequences: Panel,
        fixed: object,
        priors: object,
        limits: Limits = DEFAULT_LIMITS,
        *,
        named: bool = True,
    ) -> None:
        self.template, self.sequences, self.record = template, sequences, template.given_many(sequences)
        self.named, self.limits, self.start = named, limits, self.parameters_of(template)
        family, states, values = template.emissions, template.states, self.record.values
        self.memory = memory_for(len(values), len(states), family.width, limits)
        self.variables, self.hidden = Variables(Names(["state"]), [tuple(states)]), [0]
        self.scopes, self.first_tables, self.family_parents = [[0], [0, 0]], [0], [[0]]
        titles = template.columns or range(family.width)
        self.family_columns = [[f"The column {title!r}" for title in titles] if titles != range(1) else ["The data"]]

        held = checked_parts(fixed, "fixed", ["start", "transitions", "emissions", *family.learner(values).fixable])
        axes = {"start": [states], "transitions": [states, states]}
        if symbols := family.part_symbols:  # the priors of "emissions" go to each column of symbols without its own
            axes |= {"emissions": [states, ()]} | {part: [states, names] for part, names in symbols.items()}
        counts, self.is_mixture = pseudo_counts(priors, axes), len(values) == len(sequences)
        self.tables = [
            Table.of("start", template.start, held, counts),
            Table.of("transitions", template.transitions, ["transitions"] if self.is_mixture else held, counts),
        ]
        self.emissions = family.learner(values, held, counts)
        self.learners, self.examine = [self.emissions], partial(examine_hmm, self.record)

        pins = np.full(1, len(states)) if self.record.pins is None else self.record.pins
        self.inferred = np.array([pins.max() == len(states)])
        self.labelled_states = np.bincount(pins, minlength=len(states) + 1)[:-1] > 0
        self.labels = [([0], np.where(self.labelled_states, np.arange(len(states)), -1))]
        self.observations = int(np.count_nonzero(self.emissions.observed | (pins < len(states))))
        if not self.observations:
            raise EvidenceError("Every observation is missing, so there is nothing to learn from.")

    def fitted(self, **options: Any) -> Fitted[HMM]:
        return run_em(self, self.start, limits=self.limits, **options)

    @property
    def work(self) -> float:
        size = len(self.template.states)
        return len(self.record.values) * size * (size + 10 + 3 * self.template.emissions.width)

    @cached_property
    def informed(self) -> list[bool]:
        return [True, not self.is_mixture, True]

    @staticmethod
    def parameters_of(hmm: HMM) -> Parameters:
        return Parameters([hmm.start, hmm.transitions], [hmm.emissions])

    def spec(self, model: Parameters) -> HMM:
        return updated(self.template, start=model.tables[0], transitions=model.tables[1], emissions=model.families[0])

    def expect(self, model: Parameters) -> tuple[float, Counts]:
        states, log_z, moves = smoothed(hmm_trellis(self.spec(model), self.record), count_moves=True)
        return self._total(model, log_z), Counts([states[self.record.starts[:-1]].sum(axis=0), moves[0]], [states])

    def log_likelihood(self, model: Parameters) -> float:
        return self._total(model, log_totals(hmm_trellis(self.spec(model), self.record)))

    def _total(self, model: Parameters, log_z: Floats) -> float:
        if log_z.min() == -np.inf:
            n = int(log_z.argmin())
            reason = why_impossible(self.spec(model).given(self.sequences[n]))
            raise ImpossibleEvidence(
                f"The template's zeros rule out {self.sequences.describe(n)}, and zeros stay zero. {reason}"
            )
        return float(log_z.sum())

    def notes(self, row_counts: Sequence[Floats]) -> Iterator[str]:
        _, departures, shown = row_counts
        if self.is_mixture:
            yield "Every sequence has one step, so this is a mixture, and the data says nothing about transitions."
        if (unused := (departures + shown < UNUSED) & ~self.labelled_states).any():
            yield (
                f"No step seems to be in state {self._listed(unused)}, so the data says nothing about it. "
                "Try fewer states."
            )
        if (last := ~unused & (departures < UNUSED) & (self.tables[1].free.sum(axis=1) > 1)).any():
            yield f"No step follows one in state {self._listed(last)}, so the data says nothing about its transitions."

    def _listed(self, states: Bools) -> str:
        return listing(self.template.states[k] for k in np.flatnonzero(states).tolist())

    def describe_row(self, position: int, row: int) -> str:
        return f"state {self.template.states[row]!r}"

    def describe_case(self, family: int, case: int) -> str:
        return describe_step(self.template, self.sequences, self.record.starts, case)
