"""The tests for draws of discrete variables."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge.answers.convergence import FEWEST_DRAWS, RESOLUTION, critical_value, diagnose, half_width
from bridge.answers.events import Events, frequencies_of
from bridge.answers.traces import Draws
from bridge.answers.verdict import Event, Flaw
from bridge.checking.batch_means import in_batches, scores
from bridge.checking.conditionals import Tables, balance_of
from bridge.checking.ladder import STUCK, Balance, Sample
from bridge.checking.leaps import discrete_flaw
from bridge.core.arrays import Bools, Floats
from bridge.core.names import Name, listing
from bridge.models.spec import Discrete

#: The most significant events that ArviZ measures before one of them is held against a sampler.
SUSPECTS = 8

#: With fewer states than this, every set of a variable's states is one state, or all but one.
STATES_FOR_SETS = 4

_SMALLEST = 1e-300


class Suspect(NamedTuple):
    """An event whose frequency looks wrong. `indicator[chain, draw]` is worth at most `ess` independent draws."""

    label: str
    blamed: Event
    indicator: Bools
    exact: float
    ess: float


class DiscreteSample(Sample):
    """`exact` has the probability of each event, if that is known. `measured` has draws of some measurements."""

    resolution, unit = RESOLUTION, ""

    def __init__(self, problem: Discrete, draws: Draws, exact: Floats | None, measured: Mapping[int, Floats]) -> None:
        self.problem, self.draws, self.exact, self.measured = problem, draws, exact, measured
        self.events, flat = problem.derived(Events), slice(problem.variables.starts[-1])
        self.found = frequencies_of(self.events, draws)
        self.frequencies = self.found.values[: len(self.events.tested)]
        self.diagnostics, self.width, self.max_error = self.found.diagnostics, self.found.half_width, None
        self.tested = np.flatnonzero(self.events.tested if exact is None else self.events.tested & (exact > 0))
        self.compared = f"All {len(self.tested):,} tested probabilities"
        self.certain = not len(self.tested) and not measured
        if exact is not None:
            self.width = max(self.width, half_width(exact[self.tested], self.diagnostics.ess[self.tested]))
            self.max_error = float(np.abs(self.frequencies - exact)[flat].max())
            self.certain = np.count_nonzero(exact[flat]) == len(problem.variables) and not measured

    def impossible(self) -> Flaw | None:
        ruled_out = self.problem.derived(Tables).log_weights == -np.inf if self.exact is None else self.exact == 0
        for event in np.flatnonzero(ruled_out & (self.frequencies > 0))[:1]:
            text = f"Some draws have {self.events.describe(event)}, which the model and the evidence rule out."
            return Flaw(text, self.events.named(event))
        for m, values in self.measured.items():
            measurement = self.problem.measurements[m]
            if measurement.observed and not np.allclose(values, measurement.value, 1e-6, 0):
                text = f"Some draws of {measurement.name} differ from its observed value, {measurement.value:g}."
                return Flaw(text, {measurement.name: None})
        return None

    def doubt(self, advice: str) -> Flaw | None:
        text = self.found.doubt(advice)
        return None if text is None else Flaw(text, self.found.named(self.diagnostics.worst))

    def frozen(self) -> Flaw | None:
        return None if self.diagnostics.mcse.any() else Flaw(f"No variable ever changes. {STUCK}", {})

    @cached_property
    def difference(self) -> Flaw | None:
        assert self.exact is not None
        sizes = self.problem.variables.sizes
        z = critical_value(len(self.tested) + int((sizes[sizes >= STATES_FOR_SETS] - 2).sum()))
        for suspect in (*self._suspect_events(self.exact, z), *self._suspect_sets(self.exact, z)):
            seen, ess = suspect.indicator.mean(), min(suspect.ess, diagnose(suspect.indicator[None]).ess[0])
            if z_scores(seen, suspect.exact, ess) > z:
                return Flaw(
                    f"{suspect.label} is {seen:.4g} in the draws, but exactly {suspect.exact:.4g}.", suspect.blamed
                )
        return self._measurement_flaw()

    @cached_property
    def balance(self) -> Balance:
        if flaw := self._measurement_flaw():
            return Balance("", flaw)
        return balance_of(self.problem.derived(Tables), self.draws, float(self.diagnostics.ess.min()))

    def other_mode(self) -> Flaw | None:
        return discrete_flaw(self.problem.derived(Tables), self.draws, float(self.diagnostics.ess.min()))

    def margins(self) -> dict[Name, float | Floats]:
        variables, z = self.problem.variables, critical_value(len(self.tested))
        firsts, flat = variables.starts[:-1], slice(variables.starts[-1])
        errors, ess = self.diagnostics.mcse[flat], np.minimum.reduceat(self.diagnostics.ess[flat], firsts)
        of_states = z * np.maximum.reduceat(errors, firsts) + z**2 / 2 / ess
        # The total variation of the noise has at most this mean, and one effective draw moves it by at most 1 / ESS.
        of_sets = np.add.reduceat(errors, firsts) / 2 + z / 2 / np.sqrt(self.diagnostics.ess.min())
        margins = np.where(variables.sizes < STATES_FOR_SETS, of_states, of_sets)
        of_means = np.array([z / np.sqrt(self.diagnostics.ess.min()), np.inf])
        measured = {measurement.name: of_means for measurement in self.problem.measurements}
        return {**dict(zip(variables.names, margins.tolist(), strict=True)), **measured}

    def _suspect_events(self, exact: Floats, z: float) -> Iterator[Suspect]:
        events, ess = self.events, self.diagnostics.ess
        found = z_scores(self.frequencies[self.tested], exact[self.tested], ess[self.tested])
        ranked = np.argsort(-found, kind="stable")[:SUSPECTS]
        for event in self.tested[ranked[found[ranked] > z]]:
            indicator = events.indicator(self.draws, event)
            yield Suspect(events.label(event), events.named(event), indicator, exact[event], ess[event])

    def _suspect_sets(self, exact: Floats, z: float) -> Iterator[Suspect]:
        """An error that is spread thinly over many states shows in a set of them.

        Two sets are tried for each variable: the first few states, cut where they differ most, and the states that are
        too frequent in the first half of the run, which are tested on the second half.
        """
        variables, found = self.problem.variables, []
        for v in np.flatnonzero(variables.sizes >= STATES_FOR_SETS).tolist():
            span, states = variables.span(v), self.draws[v]
            states = states if states.shape[1] >= 2 * FEWEST_DRAWS else states.reshape(1, -1)
            seen, wanted, ess = self.frequencies[span], exact[span], self.diagnostics.ess[span].min()
            early, late = np.array_split(states, 2, axis=1)
            cut = z_scores(seen.cumsum()[:-1], wanted.cumsum()[:-1], ess).argmax()
            too_frequent = np.bincount(early.ravel(), minlength=len(seen)) > early.size * wanted
            for members, part in ((np.arange(len(seen)) <= cut, states), (too_frequent, late)):
                worth = ess * part.size / states.size
                if (score := z_scores(members[part].mean(), wanted[members].sum(), worth)) > z:
                    found.append((score, v, members, part, worth))
        for _, v, members, part, worth in sorted(found, key=lambda each: -each[0])[:SUSPECTS]:
            span, name, names = variables.span(v), variables.names[v], variables.states[v]
            label = f"P({name} is one of {listing([names[s] for s in np.flatnonzero(members)], 3)})"
            worst = int(np.abs(self.frequencies[span] - exact[span]).argmax())
            yield Suspect(label, {name: names[worst]}, members[part], exact[span][members].sum(), worth)

    def _measurement_flaw(self) -> Flaw | None:
        """Given its parents, a measurement's standardized value has mean 0 and variance 1."""
        sizes, z = self.problem.variables.sizes, critical_value(2 * len(self.measured))
        for m, values in self.measured.items():
            name, parents, family, _ = measurement = self.problem.measurements[m]
            if measurement.observed:
                continue
            moments = family.predict(np.eye(int(sizes[list(parents)].prod())))
            states = np.ravel_multi_index(tuple(self.draws[list(parents)]), sizes[list(parents)]) if parents else 0
            misses = values - moments["mean"][states]
            standard = misses / np.maximum(moments["sd"][states], 1e-100)
            variance = np.broadcast_to(moments["sd"][states] > 0, values.shape)
            batches = in_batches(np.array([standard, standard**2 - variance]), diagnose(standard[None]).ess[0])
            sums = batches.sums(batches.draws)
            # A count with a small rate is rarely above zero, and then far from its mean.
            jump = batches.slowdown / min(moments["mean"][moments["mean"] == moments["sd"] ** 2].min(initial=1) or 1, 1)
            for moment in np.flatnonzero(scores(sums.sum(axis=1), (sums**2).sum(axis=1), jump) > z)[:1]:
                side = "high" if sums[moment].sum() > 0 else "low"
                text = f"The {('mean', 'sd')[moment]} of {name} is too {side} in the draws, given its parents."
                return Flaw(text, {name: None})
        return None


def z_scores(frequencies: Floats | float, exact: Floats | float, ess: Floats | float) -> Floats:
    """sqrt(2 n KL(frequency, p)), with the frequency first moved one of its n draws towards p.

    The normal tail at this score bounds the binomial tail for every n and p (Zubkov and Serov, 2013), so the test
    holds for rare events too.
    """
    moved = frequencies + np.clip(exact - frequencies, -1 / ess, 1 / ess)
    seen, expected = (np.maximum(np.array([p, 1 - p]), _SMALLEST) for p in (moved, exact))
    return np.sqrt(2 * ess * np.maximum((seen * np.log(seen / expected)).sum(axis=0), 0))
