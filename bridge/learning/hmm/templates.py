"""What a user passes to fit an HMM, turned into a template and a list of sequences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from bridge.core.codes import Listed
from bridge.core.errors import EvidenceError, OptionError
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.names import Name, is_missing, listing
from bridge.core.options import whole
from bridge.emissions.categorical import distinct, twins
from bridge.emissions.numeric import is_blank
from bridge.learning.hmm.column_families import blank_emissions
from bridge.models.hmm import HMM, Observed, observations_in
from bridge.models.sequences import is_nested, listed

MAX_STATES = 10_000

#: Equal lists of fewer numbers than this may as well be the rows of a table as short sequences.
MIN_PLAIN_LENGTH = 10

#: More symbols than this are the words of a text, in which case matters.
MAX_CATEGORIES = 100


def template_and_sequences(
    template: HMM | int,
    data: object,
    labels: object,
    emissions: object,
    rng: np.random.Generator,
    limits: Limits = DEFAULT_LIMITS,
) -> tuple[HMM, Sequence[object]]:
    """`template` is an HMM, or a number of states; then `emissions` names their kind, where the data leaves doubt."""
    if isinstance(template, HMM):
        if emissions is not None:
            raise OptionError("`emissions` goes with a number of states; a template has its own.")
        return template, _sequences(data, labels, template)
    if (size := whole("template", template, 1)) > MAX_STATES:
        raise OptionError(f"An HMM can be fitted with up to {MAX_STATES:,} states, not {size:,}.")
    sequences = list(map(_without_blank_labels, _sequences(data, labels, None)))
    family, columns = blank_emissions(size, list(map(observations_in, sequences)), emissions)
    sticky = (np.eye(size) + 1 / size) / 2
    blank = HMM(_states(size, sequences), np.full(size, 1 / size), sticky, family, columns)
    values = blank.given_many(sequences).values
    memory_for(len(values), size, family.width, limits)
    return replace(blank, emissions=family.learner(values).random(rng)), sequences


def memory_for(steps: int, size: int, width: int, limits: Limits) -> float:
    """The bytes that one run of EM needs: a few tables of steps by states, and a few copies of the data."""
    needed = 8 * (steps * (5 * size + 4 * width + 3) + 8 * size**2)
    limits.require_memory(needed, f"{steps:,} steps of {size} states", "Fit fewer steps, or fewer states.")
    return needed


def _sequences(data: object, labels: object, template: HMM | None) -> Sequence[object]:
    if isinstance(data, Mapping):
        if isinstance(labels, Mapping) and labels.keys() == data.keys():
            labels = [labels[key] for key in data]
        data, single = list(data.values()), False
    else:
        single = _is_single(data, template)
        if template is None and not single and labels is None and _may_be_rows(data):
            raise EvidenceError(
                f"{len(listed(data)):,} short lists of equal length may be the rows of one sequence, or many short "
                "sequences. Pass [data] for the first, or dict(enumerate(data)) for the second."
            )
    sequences = [data] if single else listed(data, "sequences", "sequence")
    if labels is None:
        return sequences
    known = listed(labels, "labels")
    known = [known] if single and not is_nested(known[0]) else known
    if len(known) != len(sequences):
        raise EvidenceError(f"There are {len(sequences)} sequence(s), but labels for {len(known)}.")
    return list(map(Observed, sequences, known))


def _is_single(data: object, template: HMM | None) -> bool:
    """Whether the data is one sequence rather than a list of them."""
    if isinstance(data, Observed) or hasattr(data, "columns"):
        return True
    if not isinstance(data, Sequence) and not hasattr(data, "__array__"):
        return False
    rows, width = listed(data, "sequences", "sequence"), template.emissions.width if template else 1
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        if template is None and rows.shape[1] > 1 and any(isinstance(entry, Real) for entry in rows[0]):
            raise EvidenceError(
                "A table of numbers may be one sequence of vectors or many of numbers. "
                "Pass [data] for the first, or list(data) for the second."
            )
        return rows.shape[1] == 1 or width > 1
    first: Any = next((row for row in rows if not is_missing(row)), None)
    if isinstance(first, Observed) or not is_nested(first):
        return not isinstance(first, Observed)
    return width > 1 and len(first) == width and not any(map(is_nested, listed(first)))


def _may_be_rows(data: object) -> bool:
    """Whether a list of sequences looks like a table that has been through `tolist`."""
    if not isinstance(data, list | tuple) or not {list, tuple, type(None)}.issuperset(map(type, data)):
        return False
    lengths = {len(row) for row in data if row is not None}
    if len(lengths) != 1 or not 0 < (length := lengths.pop()) < min(MIN_PLAIN_LENGTH, len(data)):
        return False
    entries = (entry for row in data for entry in row or () if not is_missing(entry))
    return any(isinstance(entry, Real) or (length == 1 and isinstance(entry, str)) for entry in entries)


def _without_blank_labels(sequence: object) -> object:
    if not isinstance(sequence, Observed) or sequence.states is None or isinstance(sequence.states, Mapping):
        return sequence
    return replace(sequence, states=[None if is_blank(state) else state for state in _labels(sequence)])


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


def similar_symbols(model: HMM) -> Iterator[str]:
    """A note on each column whose symbols, which were taken from the data, may be spellings of one another."""
    for position, symbols in enumerate(model.emissions.column_symbols):
        if len(symbols) <= MAX_CATEGORIES and (similar := [name for group in twins(symbols) for name in group]):
            where = f" of the column {model.columns[position]!r}" if model.columns else ""
            yield (
                f"The symbols {listing(similar)}{where} differ only in case or spaces, and were fitted as separate "
                "symbols. If they mean the same, spell them one way."
            )
