"""Which of a sampler's quantities its plots follow: the one that its verdict blames, or else the least certain."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.convergence import FEWEST_DRAWS
from bridge.answers.sampled import SampledAnswer
from bridge.answers.traces import Draws, scalar_draws
from bridge.answers.verdict import Comparison, Event
from bridge.core.arrays import Floats, Ints
from bridge.core.errors import NotApplicable, OptionError
from bridge.core.names import Name
from bridge.report.plots.sources import Source, answers_in
from bridge.report.readings import Readings, all_readings
from bridge.report.sheet import counted
from bridge.report.style import WIDTH, inches, label

MOST_RANKS, MOST_CHAINS = 200, 4
TIE_SEED = 2**63  # one that no run has, so that ties are broken independently of the draws


class Series(NamedTuple):
    """One quantity's `values[chain, draw]`. `blamed` says that a verdict finds fault with it."""

    method: str
    name: str
    values: Floats
    discrete: bool
    blamed: bool

    @property
    def shown(self) -> Ints:
        """The chains to draw. Of many: those with the lowest and the highest mean, and some evenly between."""
        places = np.linspace(0, len(self.values) - 1, MOST_CHAINS).round().astype(int)
        return np.unique(np.argsort(self.values.mean(axis=1), kind="stable")[places])

    @property
    def which(self) -> str:
        count = len(self.values)
        return counted(count, "chain") if count <= MOST_CHAINS else f"{MOST_CHAINS} of {count} chains"

    def title(self, kind: str) -> str:
        line = f"{self.method}: {kind} of {self.name}"
        return line if inches(line, 10) < WIDTH - 0.8 else f"{self.method}: {kind} of\n{label(self.name, 38)}"

    def stretches(self, most: int) -> tuple[Floats, int]:
        """[chain, stretch]: an event's share of each stretch, or else its first draw. Also the length."""
        chains, count = self.values.shape
        length = max(count // most, 1)
        cut = self.values[:, : count - count % length].reshape(chains, -1, length)
        return cut.mean(axis=2) if self.discrete else cut[..., 0], length

    def for_ranks(self, ess: float) -> Floats:
        """Stretches long enough to be nearly independent, as ArviZ's band assumes, with ties broken at random."""
        count = int(np.clip(ess / len(self.values) / 3, FEWEST_DRAWS * 2, MOST_RANKS))
        values = self.stretches(count)[0][self.shown]
        if len(values) == 1:  # its halves stand in for two chains
            values = values[:, : values.size // 2 * 2].reshape(2, -1)
        return values + 1e-9 * self.discrete * np.random.default_rng(TIE_SEED).random(values.shape)


def samplers_in(source: Source) -> dict[str, SampledAnswer]:
    """The answers that hold draws of some variable."""
    return {
        method: answer
        for method, answer in answers_in(source).items()
        if isinstance(answer, SampledAnswer) and any(drawn_in(answer, read) for read in all_readings(answer))
    }


def drawn_in(answer: Answer, read: Readings) -> dict[int, Draws]:
    """{position of a variable in the readings: its draws}, where there are enough to plot."""
    draws: Mapping[str, Draws] = scalar_draws(answer.trace)
    found = ((v, draws.get(str(name))) for v, name in enumerate(read.variables.names))
    return {v: own for v, own in found if own is not None and own.shape[1] >= FEWEST_DRAWS}


def series_of(source: Source, variable: Name | None = None, state: Name | None = None) -> Series:
    """By default the event that the sampler's verdict blames, or else its least certain estimate."""
    answer = next(iter(samplers_in(source).values()), None)
    if answer is None:
        raise NotApplicable(
            f'This plot needs a sampler, such as "gibbs", and {FEWEST_DRAWS} or more draws of a variable.'
        )
    if variable is None and state is not None:
        raise OptionError("Name the variable whose state this is.")
    parts, blamed = all_readings(answer), blamed_in(source, answer) if variable is None else {}
    if variable is None:
        event = blamed or next(event for read in parts for event in least_certain(answer, read, 1))
    else:
        event = _named(answer, parts, variable, state)
    names = [label(f"step {name}" if parts[0].of_steps else name, 20) for name in event]
    terms = [name if s is None else f"{name} = {label(s, 16)}" for name, s in zip(names, event.values(), strict=True)]
    discrete = None not in event.values()
    text = (", " if discrete else " × ").join(terms)
    return Series(answer.method, text, answer.indicator(event), discrete, bool(blamed))


def blamed_in(source: Source, answer: SampledAnswer) -> Event:
    """The part of the event at fault that the sampler has drawn."""
    blamed = source.verdicts[answer.method].blamed if isinstance(source, Comparison) else {}
    drawn = scalar_draws(answer.trace)
    return {name: state for name, state in blamed.items() if str(name) in drawn}


def least_certain(answer: Answer, read: Readings, most: int) -> list[Event]:
    """An event for each of the `most` variables with the largest standard errors, in the model's order."""
    largest = np.maximum.reduceat(_uncertainty(read), read.variables.starts[:-1])
    chosen = sorted(drawn_in(answer, read), key=lambda v: -largest[v])[:most]
    return [_event(read, v, None) for v in sorted(chosen)]


def _named(answer: Answer, parts: list[Readings], variable: Name, state: Name | None) -> Event:
    name = answer.marginals.names[answer.marginals.names.position(variable)]
    for read in parts:
        if (v := read.variables.names.find(name)) is not None and v in drawn_in(answer, read):
            return _event(read, v, state)
    raise NotApplicable(f"{variable!r} has no draws: it is observed, or a measurement.")


def _event(read: Readings, v: int, state: Name | None) -> Event:
    """A continuous variable itself, or a discrete one in this state, by default its least certain."""
    variables = read.variables
    if not read.discrete:
        return {variables.names[v]: None}
    s = int(_uncertainty(read)[variables.span(v)].argmax()) if state is None else variables.state_position(v, state)
    return {variables.names[v]: variables.states[v][s]}


def _uncertainty(read: Readings) -> Floats:
    if read.errors is None:
        return read.values * (1 - read.values) * read.discrete
    return (read.errors / read.units).round(12)
