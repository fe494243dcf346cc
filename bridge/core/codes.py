"""Long sequences of names, turned into positions and back."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Ints
from bridge.core.errors import EvidenceError
from bridge.core.names import Name, Names, is_missing

#: A list, a tuple or an array, with an entry for each step.
Listed = Any

#: From this length on, NumPy is quicker than looking up names one by one.
_LONG = 200


class Codes(dict[object, int]):
    """Maps each name to its position, and a missing value to the number of names."""

    def __init__(self, names: tuple[Name, ...]) -> None:
        super().__init__({name: position for position, name in enumerate((*names, None))})
        self.listed, self.names = names, Names(names)

    def __missing__(self, typed: object) -> int:
        if is_missing(typed):
            return len(self.names)
        position = self.names.find(typed)
        if position is None:
            raise KeyError(typed)
        return position

    @cached_property
    def array(self) -> NDArray[Any]:
        """The names: as integers if they all are, and else as objects."""
        whole = all(isinstance(name, int) and abs(name) < 2**63 for name in self.listed)
        return np.array(self.listed, dtype=np.int64 if whole else object)

    def named(self, positions: Ints) -> list[Name]:
        return self.array.take(positions).tolist()

    def encode(self, sequence: Listed, kind: str, advise: Callable[[object, int], str | None] | None = None) -> Ints:
        """The code of each entry. `kind` reads as "symbol"; `advise(value, step)` may give a better hint."""
        if type(sequence) is np.ndarray:
            if sequence.ndim == 2 and sequence.shape[1] == 1:
                sequence = sequence[:, 0]
            if len(sequence) >= _LONG and sequence.ndim == 1 and sequence.dtype.kind in "iu":
                codes = self._through_table(sequence)
                if codes is not None:
                    return codes
            sequence = sequence.tolist()
        try:
            return np.fromiter(map(self.__getitem__, sequence), np.int64, len(sequence))
        except (KeyError, TypeError):
            step, value = next((t, value) for t, value in enumerate(sequence) if self.find(value) < 0)
        if isinstance(value, list | tuple | np.ndarray):
            if all(isinstance(row, list | tuple | np.ndarray) and len(row) == 1 for row in sequence):
                return self.encode([row[0] for row in sequence], kind, advise)
            raise EvidenceError(f"Step {step} holds a list, not one {kind}. For many sequences, use bridge.infer_many.")
        hint = (advise and advise(value, step)) or f"{self.names.hint(value)} To mark the step as missing, write None."
        raise EvidenceError(f"No {kind} is called {value!r} (step {step}). {hint}")

    def find(self, typed: object) -> int:
        """The code, or -1 for what is neither a name nor missing."""
        try:
            return self[typed]
        except (KeyError, TypeError):
            return -1

    def _through_table(self, integers: Ints) -> Ints | None:
        """None unless the integers are small and all of them are names."""
        if integers.min() < 0 or (highest := int(integers.max())) > len(integers):
            return None
        codes = np.array([self.find(value) for value in range(highest + 1)]).take(integers.astype(np.int64, copy=False))
        return codes if codes.min() >= 0 else None
