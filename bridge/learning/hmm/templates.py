"""What a user passes to fit an HMM, turned into a template and a list of sequences."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.codes import Listed
from bridge.core.errors import EvidenceError, OptionError
from bridge.core.names import Name, Names, is_missing, listing
from bridge.core.options import whole
from bridge.learning.hmm.clusters import clustered
from bridge.models.emissions import Categorical, Emissions, Gaussian, Poisson
from bridge.models.emissions.family import numeric
from bridge.models.hmm import HMM, Observed, joined
from bridge.models.labelled import are_names, in_columns
from bridge.models.sequences import is_nested, listed, naming_the_sequence

KINDS = Names(("categorical", "gaussian", "full-gaussian", "poisson"))
MOST_STATES = 10_000


def template_and_sequences(
    template: Any, data: Any, labels: Any, emissions: Any, rng: np.random.Generator
) -> tuple[HMM, Sequence[Any]]:
    """`template` is an HMM, or a number of states; then `emissions` names their kind, where the data leaves doubt."""
    given = isinstance(template, HMM)
    if given and emissions is not None:
        raise OptionError("`emissions` goes with a number of states; a template has its own.")
    if isinstance(data, Mapping):
        if isinstance(labels, Mapping) and labels.keys() == data.keys():
            labels = [labels[key] for key in data]
        data = list(data.values())
    single = _is_single(data, template.emissions.width if given else None)
    sequences = [data] if single else listed(data, "sequences", "sequence")
    if labels is not None:
        known = listed(labels, "labels")
        known = [known] if single and not is_nested(known[0]) else known
        if len(known) != len(sequences):
            raise EvidenceError(f"There are {len(sequences)} sequence(s), but labels for {len(known)}.")
        sequences = list(map(Observed, sequences, known))
    return template if given else _blank(whole("template", template, 1), sequences, emissions, rng), sequences


def _is_single(data: Any, width: int | None) -> bool:
    """Whether the data is one sequence rather than a list of them. `width` is the numbers in an observation."""
    if isinstance(data, Observed) or hasattr(data, "columns"):
        return True
    if not isinstance(data, Sequence) and not hasattr(data, "__array__"):
        return False
    rows = listed(data, "sequences", "sequence")
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        if width is None and rows.shape[1] > 1 and rows.dtype.kind in "iuf":
            raise EvidenceError(
                "A table of numbers may be one sequence of vectors or many of numbers. "
                "Pass [data] for the first, or list(data) for the second."
            )
        return rows.shape[1] == 1 or (width or 1) > 1
    first: Any = next((row for row in rows if not is_missing(row)), None)
    if isinstance(first, Observed) or not is_nested(first):
        return not isinstance(first, Observed)
    return (width or 1) > 1 and len(first) == width and all(isinstance(entry, Real) for entry in listed(first))


def _blank(size: int, sequences: Sequence[Any], kind: Any, rng: np.random.Generator) -> HMM:
    """An HMM with no zeros, whose emissions are a first guess from the data."""
    if size > MOST_STATES:
        raise OptionError(f"An HMM can be fitted with up to {MOST_STATES:,} states, not {size:,}.")
    given = [each.observations if isinstance(each, Observed) else each for each in sequences]
    titles = list(getattr(given[0], "columns", ()))
    columns = titles if are_names(titles) and len(set(titles)) == len(titles) else []

    def observations(sequence: Any) -> Listed:
        return listed(in_columns(sequence, columns))

    with naming_the_sequence(given, observations):
        pieces = list(map(observations, given))
    known = [each.states for each in sequences if isinstance(each, Observed) and each.states is not None]
    states = distinct((state for each in known for state in _values(each)), "state")
    if len(states) > size:
        raise EvidenceError(f"The labels name {len(states)} states ({listing(states)}), more than {size}.")
    spare = [k for k in range(size) if k not in states and str(k) not in states]
    states = distinct([*states, *spare[: size - len(states)]], "state")
    sticky = (np.eye(size) + 1 / size) / 2
    return HMM(states, np.full(size, 1 / size), sticky, _first_guess(size, pieces, kind, rng), columns)


def _values(known: Any) -> Iterable[Any]:
    return known.values() if isinstance(known, dict) else listed(known, "known states")


def distinct(entries: Iterable[Any], kind: str) -> list[Name]:
    """The names that occur, integers first, each group sorted."""
    try:
        found = {entry for entry in set(entries) if not is_missing(entry)}
    except TypeError:
        raise EvidenceError(f"Each step needs one {kind}, a string or an integer, not a list or mapping.") from None
    names: set[Name] = set()
    for entry in found:
        if not isinstance(entry, str) and not (isinstance(entry, Real | np.bool_) and float(entry).is_integer()):
            raise EvidenceError(f"A {kind} is a string or an integer, not {entry!r}.")
        names.add(str(entry) if isinstance(entry, str) else int(np.asarray(entry).item()))
    return sorted(names, key=lambda name: (isinstance(name, str), name))


def _first_guess(size: int, pieces: Sequence[Listed], kind: Any, rng: np.random.Generator) -> Emissions:
    kind = _evident_kind(pieces) if kind is None else getattr(kind, "__name__", kind)
    if (position := KINDS.find(kind)) is None:
        raise OptionError(f"`emissions` is one of {listing(KINDS)}, not {kind!r}.")
    kind = KINDS[position]
    if kind == "categorical":
        observations = joined(pieces)
        if isinstance(observations, np.ndarray) and observations.size > len(observations):
            raise EvidenceError("Each step needs one symbol, but the data has several columns. Pick one, or join them.")
        entries = observations.ravel().tolist() if isinstance(observations, np.ndarray) else observations
        if not (symbols := distinct(entries, "symbol")):
            raise EvidenceError("Every observation is missing, so there are no symbols to learn about.")
        return Categorical(symbols, rng.dirichlet(np.full(len(symbols), 5.0), size))
    values = _numbers(pieces)
    shape = (size,) if values.shape[1] == 1 else (size, values.shape[1])
    # Values that the model will refuse, naming their step, must not spoil the guess first.
    centres, variance = clustered(np.clip(values, -1e150, 1e150), size, rng)
    if kind == "poisson":
        return Poisson((np.abs(centres) + rng.uniform(0.05, 0.5, centres.shape)).reshape(shape))
    if kind == "gaussian":
        return Gaussian(centres.reshape(shape), np.tile(variance, size).reshape(shape))
    return Gaussian(centres, np.tile(np.diag(variance), (size, 1, 1)))


def _numbers(pieces: Sequence[Listed]) -> Floats:
    with naming_the_sequence(pieces, numeric):
        return numeric(joined(pieces))


def _evident_kind(pieces: Sequence[Listed]) -> str:
    entries = chain.from_iterable(piece.flat if isinstance(piece, np.ndarray) else piece for piece in pieces)
    if isinstance(next((value for value in entries if not is_missing(value)), ""), str):
        return "categorical"
    values = _numbers(pieces)
    if (values > np.floor(values)).any():
        return "gaussian"
    raise OptionError(
        'Whole numbers may be symbols, counts or measurements. Say which: emissions="categorical", "poisson" or '
        '"gaussian".'
    )
