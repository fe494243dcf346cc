"""The tests for draws of a mixed model: those of each kind of variable, against the model as it was written.

None of the tests against the model uses the sum over the discrete variables. Only the search for other modes does.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bridge.answers.convergence import critical_value
from bridge.answers.marginals import Marginals, Probabilities
from bridge.answers.mixed import MixedQuadrature
from bridge.answers.traces import Draws
from bridge.answers.trouble import doubt_about, missed_mode
from bridge.answers.verdict import Flaw
from bridge.checking import gradients, mixed_conditionals
from bridge.checking.frequencies import DiscreteSample, z_scores
from bridge.checking.ladder import Balance, Sample
from bridge.checking.leaps import continuous_flaw
from bridge.checking.moment_checks import FIRST_DRAWS, ContinuousSample
from bridge.checking.reference import Reference
from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable, TooLarge
from bridge.core.names import Name
from bridge.engines import builtin
from bridge.models.mixed import BATCH, Frame, MixedProblem

if TYPE_CHECKING:
    from bridge.densities.frames import HeldDensity
    from bridge.engines.builtin.mixed.summing import Summed

#: The search for states that the draws miss looks at about this many draws.
SEARCHED = 400


class MixedSample(Sample):
    """`x` and `z` are [chain, draw, :]. `others` has any draws given of other variables, by their place in `names`."""

    compared, may_share_a_fault = "Probabilities, means, sds and correlations", True

    def __init__(
        self, reference: Reference, x: Floats, z: Draws, others: Mapping[int, Floats], divergent: float | None = None
    ) -> None:
        assert isinstance(reference.problem, MixedProblem)
        self.problem, self.limits, self.others = reference.problem, reference.limits, others
        self.x, self.z = x.reshape(-1, x.shape[-1]), z.reshape(-1, z.shape[-1])
        problem, exact = self.problem, reference.answer if isinstance(reference.answer, MixedQuadrature) else None
        elements, first = problem.elements(z), len(problem.joint.elements)
        given = {v - first: values for v, values in others.items() if v - first < len(problem.continuous.names)}
        self.draws, self.divergent, self.has_statistics = np.moveaxis(x, 2, 0), divergent, divergent is not None
        self.numbers = ContinuousSample(problem.continuous, self.draws, None if exact is None else exact.profile, given)
        self.states = DiscreteSample(
            elements, elements.positions(z), None if exact is None else exact.probabilities.clip(0, 1), {}
        )
        self.diagnostics = self.numbers.diagnostics.joined(self.states.diagnostics)
        widest = max(self.numbers, self.states, key=lambda part: part.width / part.resolution)
        self.width, self.resolution, self.unit = widest.width, widest.resolution, widest.unit
        self.max_error = widest.max_error

    @property
    def searched(self) -> bool:
        return self._summed is not None

    def impossible(self) -> Flaw | None:
        if flaw := self.numbers.impossible():
            return flaw
        problem, step = self.problem, max(BATCH // len(self.problem.joint.origin), 1)
        inside = np.flatnonzero(problem.continuous.bounds.contain(self.x))
        for rows in (inside[first : first + step] for first in range(0, len(inside), step)):
            for row in rows[problem.joint.log_density(problem.points(self.x[rows], self.z[rows])) == -np.inf][:1]:
                return self._ruled_out(row)
        first = len(problem.names) - len(problem.computed_names)
        right = problem.computed(self.x[:FIRST_DRAWS], self.z[:FIRST_DRAWS])
        for v in (v for v in self.others if v >= first):
            gaps = np.abs(self.others[v].ravel()[:FIRST_DRAWS] - right[:, v - first])
            if np.median(gaps) > 0.05 * right[:, v - first].std() + 1e-3 * np.abs(right[:, v - first]).max():
                return Flaw(f"The draws of {problem.names[v]} are not what the other variables give.", {})
        return None

    def _ruled_out(self, row: int) -> Flaw:
        joint, point = self.problem.joint, self.problem.points(self.x[row][None], self.z[row][None])[0]
        source, read = joint.objection(point) or (None, [])
        blamed: dict[Name, Name | None] = {joint.elements[v]: int(self.z[row, v]) for v in read[:4]}
        states = ", ".join(f"{name} = {value}" for name, value in blamed.items())
        where, who = states or self.problem.continuous.described(self.x[row]), repr(source) if source else "the model"
        return Flaw(f"Some draws have {where}, which {who} rules out.", blamed)

    def doubt(self, advice: str) -> Flaw | None:
        density = self.problem.continuous if self._summed is None else self._summed.density
        flaw = doubt_about(density, self.draws, self.numbers.spread, self.divergent, advice)
        return flaw or self.states.doubt(advice)

    def frozen(self) -> None:
        """The data may settle every discrete element. If they do not, the test of the conditionals shows it."""

    @cached_property
    def difference(self) -> Flaw | None:
        return self.numbers.difference or self.states.difference

    @cached_property
    def balance(self) -> Balance:
        ess, frame = float(self.diagnostics.ess.min()), self.problem.continuous
        of_states = mixed_conditionals.balance_of(self.problem, self.x, self.z, ess)
        if of_states.flaw:
            return of_states
        parts = {each.name: getattr(frame, each.name) for each in fields(frame)}
        held = _Held(**parts, density=self.problem.derived(_density), z=self.z)
        numbered = np.arange(len(self.x)).reshape(1, *self.draws.shape[1:])
        of_numbers = gradients.balance_of(held, np.concatenate([self.draws, numbered]), ess, held=1)
        return of_numbers._replace(covered=f"{of_states.covered} {of_numbers.covered}")

    def other_mode(self) -> Flaw | None:
        if (found := self._summed) is None:
            return None
        ess, r_hat = float(self.diagnostics.ess.min()), self.diagnostics.r_hat.max()
        if flaw := missed_mode(found.density, self.draws, r_hat) or continuous_flaw(found.density, self.draws, ess):
            return flaw
        x = self.x[:: max(len(self.x) // SEARCHED, 1)]
        expected = found.averaged(x).clip(0, 1)
        missed = z_scores(0.0 * expected, expected, min(ess, len(x))) * (self.states.frequencies == 0)
        if missed.max() <= critical_value(len(missed)):
            return None
        event, events = int(missed.argmax()), self.states.events
        text = (
            f"No draw has {events.describe(event)}, though the sum over the discrete variables gives it a probability "
            f'of {expected[event]:.2g}. Moves of one element at a time do not reach it. Use method="nuts".'
        )
        return Flaw(text, events.named(event))

    def misstated(self, marginals: Marginals) -> Flaw | None:
        """The probabilities of a method that uses the sum are averages of conditionals, and not the frequencies."""
        assert isinstance(marginals, Probabilities)
        variables, events = self.states.problem.variables, self.states.events
        spans = [variables.span(variables.names.position(name)) for name in marginals.variables.names]
        if not spans:
            return None
        shown = np.concatenate([np.arange(span.start, span.stop) for span in spans])
        seen, stated = self.states.frequencies[shown], marginals.probabilities
        found = z_scores(seen, stated.clip(0, 1), self.states.diagnostics.ess[shown])
        if found[worst := int(found.argmax())] <= critical_value(len(shown)):
            return None
        text = f"{events.label(shown[worst])} is {stated[worst]:.4g} in the answer, but {seen[worst]:.4g} in its draws."
        return Flaw(text, events.named(shown[worst]))

    def margins(self) -> dict[Name, float | Floats]:
        return self.states.margins() | self.numbers.margins()

    @cached_property
    def _summed(self) -> "Summed | None":
        try:
            return builtin.mixed.summing.summed(self.problem, self.limits)
        except (NotApplicable, TooLarge):
            return None


def audited(reference: Reference) -> Flaw | None:
    """What is wrong with an exact answer that rests on the sum: its own draws must fit both it and the model."""
    if not isinstance(exact := reference.answer, MixedQuadrature):
        return None
    own = MixedSample(reference, exact.x[None], exact.z[None], {})
    flaw = own.impossible() or own.difference or own.balance.flaw
    return flaw and Flaw(f"Its own draws fail their tests. {flaw.text}", flaw.blamed)


def _density(problem: MixedProblem) -> "HeldDensity":
    from bridge.densities.frames import HeldDensity

    return HeldDensity(problem.joint)


@dataclass(frozen=True, eq=False)
class _Held(Frame):
    """The model's density with the discrete values of some draw. The last entry of a point is that draw's number."""

    density: "HeldDensity"
    z: Draws

    def to_unconstrained(self, x: Floats) -> Floats:
        return np.column_stack([super().to_unconstrained(x[:, :-1]), x[:, -1]])

    def unconstrained_log_density(self, y: Floats) -> Floats:
        return np.concatenate([self.density.logs(*part) for part in self._parts(y)])

    def unconstrained_density(self, y: Floats) -> tuple[Floats, Floats]:
        logs, slopes = map(
            np.concatenate, zip(*(self.density.with_slopes(*each) for each in self._parts(y)), strict=True)
        )
        return logs, np.column_stack([slopes, np.zeros(len(y))])

    def _parts(self, y: Floats) -> list[tuple[Floats, Draws]]:
        parts = np.array_split(y, 1 + len(y) * self.z.shape[1] // BATCH)
        return [(part[:, :-1], self.z[part[:, -1].astype(np.int64)]) for part in parts]
