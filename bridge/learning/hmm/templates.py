"""What a user passes to fit an HMM, turned into a template and a list of sequences."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.core.codes import Listed
from bridge.core.errors import EvidenceError, OptionError
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.names import Name, listing
from bridge.core.options import whole
from bridge.emissions.categorical import distinct, twins
from bridge.emissions.numeric import is_blank
from bridge.inputs.panels import LongTable, Observed, Panel, StepColumns, observations_in
from bridge.inputs.sequences import is_nested, listed, read_sequences
from bridge.learning.hmm.column_families import BlankEmissions, emissions_for
from bridge.models.hmm import HMM, joined

MAX_STATES = 10_000


def template_and_sequences(
    template: HMM | int,
    data: object,
    labels: object,
    emissions: object,
    rng: np.random.Generator,
    limits: Limits = DEFAULT_LIMITS,
) -> tuple[HMM, Panel]:
    """`template` is an HMM, or a number of states; then `emissions` names their kind, where the data leaves doubt."""
    if isinstance(template, HMM):
        if emissions is not None:
            raise OptionError("`emissions` goes with a number of states; a template has its own.")
        return template, read_sequences(data, template.step_columns, labels)
    if (size := whole("template", template, 1)) > MAX_STATES:
        raise OptionError(f"An HMM can be fitted with up to {MAX_STATES:,} states, not {size:,}.")
    kept = list(emissions) if isinstance(emissions, Mapping) else []
    sequences = _without_blank_labels(read_sequences(data, StepColumns(), labels, kept=kept))
    family, columns, sequences.notes = _emissions(size, sequences, emissions)
    sticky = (np.eye(size) + 1 / size) / 2
    blank = HMM(_states(size, sequences.pieces), np.full(size, 1 / size), sticky, family, columns)
    values = blank.given_many(sequences).values
    memory_for(len(values), size, family.width, limits)
    return replace(blank, emissions=family.learner(values).random(rng)), sequences


def _emissions(size: int, panel: Panel, kind: object) -> BlankEmissions:
    """A bad cell is sought again under labels that say in which sequence each row lies."""
    pieces = list(map(observations_in, panel.pieces))
    try:
        return emissions_for(size, pieces, kind)
    except EvidenceError:
        import pandas as pd

        if len(panel) > 1 and (type(panel) is LongTable or all(type(each) is list for each in pieces)):
            lengths = np.diff(panel.starts) if type(panel) is LongTable else map(len, pieces)
            places = [f"{step} of {panel.describe(n)}" for n, length in enumerate(lengths) for step in range(length)]
            table = pieces[0] if type(panel) is LongTable else pd.Series(joined(pieces), dtype=object)
            if table.ndim == 2 or not any(map(is_nested, table)):
                emissions_for(size, [table.set_axis(places)], kind)
        raise


def memory_for(steps: int, size: int, width: int, limits: Limits) -> float:
    """The bytes that one run of EM needs: a few tables of steps by states, and a few copies of the data."""
    needed = 8 * (steps * (5 * size + 4 * width + 3) + 8 * size**2)
    limits.require_memory(needed, f"{steps:,} steps of {size} states", "Fit fewer steps, or fewer states.")
    return needed


def _without_blank_labels(panel: Panel) -> Panel:
    def blanked(sequence: Any) -> Any:
        if not isinstance(sequence, Observed) or sequence.states is None or isinstance(sequence.states, Mapping):
            return sequence
        return replace(sequence, states=[None if is_blank(state) else state for state in _labels(sequence)])

    if type(panel) is not LongTable:
        return Panel(list(map(blanked, panel)), panel.keys)
    return replace(panel, states=None if panel.states is None else np.array(blanked(*panel.pieces).states, object))


def _labels(sequence: object) -> Listed:
    known = sequence.states if isinstance(sequence, Observed) else None
    if known is None:
        return ()
    return known.values() if isinstance(known, Mapping) else listed(known, "known states")


def _states(size: int, sequences: Sequence[object]) -> list[Name]:
    """Those that the labels name, and numbers for the rest."""
    states = distinct((state for each in sequences for state in _labels(each)), "state")
    if similar := next(twins(states), None):
        raise EvidenceError(f"The labels {listing(similar)} differ only in case or spaces. Spell each state one way.")
    if len(states) > size:
        raise EvidenceError(f"The labels name {len(states)} states ({listing(states)}), more than {size}.")
    spare = [k for k in range(size) if k not in states and str(k) not in states]
    return distinct([*states, *spare[: size - len(states)]], "state")
