"""The features of each step of a CRF's input, read as python-crfsuite reads them."""

import struct
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from functools import partial
from itertools import accumulate, chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Ints
from bridge.core.errors import EvidenceError
from bridge.core.names import listing

#: Beyond this, sums of weighted values could overflow.
LARGEST = 1e100

#: One entry of a sparse matrix of feature values.
ENTRY = np.dtype([("column", np.int64), ("value", np.float64)])

#: A bound on the memory that a long run of tagging may take.
MOST_REMEMBERED = 500_000

#: A few features may all be new words. Among this many, under one in twenty being familiar is no accident.
TELLING_COUNT = 40


def _pack(column: int, value: float) -> str:
    """The bytes of an ENTRY as text, which Python joins twice as fast."""
    return struct.pack("=qd", column, value).decode("latin-1")


_UNKNOWN = _pack(-1, 1.0)


class Vocabulary:
    """Numbers the features in `columns`. Others get the next free column if it `grows`, and else -1.

    A step is a list of names, or a mapping. There a number is the feature's value; a string, as in {"word": "the"},
    gives the feature "word:the"; a list of names or a mapping gives its own features, with "key:" before each; a
    vector of numbers gives the features "key:0", "key:1" and so on. Bytes are read as UTF-8.

    Reading features is most of the work of tagging. So the ENTRY of each name, and of each value under each key, is
    looked up in a dict, and Python code runs only for one that is not there yet.
    """

    def __init__(self, names: Iterable[str], grows: bool = False) -> None:
        self.columns, self.grows = {name: column for column, name in enumerate(names)}, grows
        self.room, self.met_foreign = MOST_REMEMBERED, False
        #: The number of features under each key.
        self._keys = Counter(key for key in map(_key_of, self.columns) if key is not None)
        self._by_name, self._by_key = _Memory(self, self._entry), _Memory(self, self._values_under)
        for name, column in self.columns.items():
            key, colon, value = name.partition(":")
            if colon:
                self._by_key[key][value] = _pack(column, 1.0)

    def encode(self, steps: Sequence[Any]) -> tuple[Ints, NDArray[np.void]]:
        """Where each step's entries start, and the entries."""
        kinds = set(map(type, steps))
        try:
            if kinds == {dict}:
                by_value = map(self._by_key.__getitem__, chain.from_iterable(steps))
                return _joined(steps, map(dict.__getitem__, by_value, chain.from_iterable(map(dict.values, steps))))
            if kinds == {list}:
                return _joined(steps, map(self._by_name.__getitem__, chain.from_iterable(steps)))
        except (TypeError, EvidenceError):
            pass  # nested values, or a fault whose step is yet to be found
        rows = []
        for t, step in enumerate(steps):
            try:
                rows.append(list(map(self._entry, _pairs(step, ""))))
            except EvidenceError as error:
                raise EvidenceError(f"At step {t}, {error}") from None
        return _joined(rows, chain.from_iterable(rows))

    def require_familiar(self, steps: Sequence[Any], entries: NDArray[np.void]) -> None:
        """Refuse steps, encoded as `entries`, that are described in other terms than the vocabulary's.

        A new value under a known key, such as "word:zebra", is familiar, since new words are to be expected. So
        there is nothing to refuse until the vocabulary has `met_foreign` features.
        """
        if 2 * np.count_nonzero(entries["column"] >= 0) > len(entries):
            return
        names = [_feature(item)[0] for step in steps for item in _pairs(step, "")]
        foreign = list(filter(self._is_foreign, names))
        if not names or 2 * len(foreign) < len(names):
            return
        used = set(map(_key_of, names))
        lacking = Counter({key: count for key, count in self._keys.items() if key not in used})
        if 2 * lacking.total() > len(self.columns):
            theirs = f"Most of its own have the key {listing(dict(lacking.most_common()), 4)}, which no step has"
        elif len(names) >= TELLING_COUNT and len(foreign) > 0.95 * len(names):
            theirs = f"Its own are {listing(self.columns, 4)}"
        else:
            return
        raise EvidenceError(
            f"The CRF has no weight for features such as {listing(dict.fromkeys(foreign), 4)}. {theirs}. "
            "Describe each step with the same features as in training."
        )

    def _is_foreign(self, name: str) -> bool:
        return name not in self.columns and _key_of(name) not in self._keys

    def _values_under(self, key: object) -> "_Memory":
        knows_every_word = type(key) is str and key in self._keys and not self.grows
        return _Memory(self, partial(self._entry_under, key), knows_every_word)

    def _entry_under(self, key: object, value: object) -> str:
        return self._entry((key, value))

    def _entry(self, item: object) -> str:
        name, value = _feature(item)
        column = self.columns.setdefault(name, len(self.columns)) if self.grows else self.columns.get(name, -1)
        if column < 0 and self._is_foreign(name):
            self.met_foreign = True
        return _pack(column, value)


class _Memory(dict[Any, Any]):
    """The results of `work_out`, which are kept while the vocabulary has room."""

    __slots__ = ("knows_every_word", "vocabulary", "work_out")

    def __init__(self, vocabulary: Vocabulary, work_out: Callable[[Any], Any], knows_every_word: bool = False) -> None:
        self.vocabulary, self.work_out, self.knows_every_word = vocabulary, work_out, knows_every_word

    def __missing__(self, item: object) -> Any:
        result = _UNKNOWN if self.knows_every_word and type(item) is str else self.work_out(item)
        if self.vocabulary.room > 0:
            self.vocabulary.room -= 1
            self[item] = result
        return result


def _key_of(name: str) -> str | None:
    key, colon, _ = name.partition(":")
    return key if colon else None


def _joined(steps: Sequence[Sized], entries: Iterable[str]) -> tuple[Ints, NDArray[np.void]]:
    packed = np.frombuffer(bytearray("".join(entries), "latin-1"), ENTRY)
    return np.fromiter(accumulate(map(len, steps), initial=0), np.int64, len(steps) + 1), packed


def _feature(item: object) -> tuple[str, float]:
    """The name and value of a name alone, or of a (key, value) pair."""
    if isinstance(item, str | bytes):
        return _text(item), 1.0
    if type(item) is not tuple or len(item) != 2:
        raise EvidenceError(
            f"the list of feature names holds {item!r:.60}. Give values as a mapping, {{'name': value}}; "
            "for many sequences, use bridge.most_probable_many."
        )
    key, value = _text(item[0]), item[1]
    if isinstance(value, str | bytes):
        return f"{key}:{_text(value)}", 1.0
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, (float, int)) and -LARGEST <= value <= LARGEST:
        return key, value
    raise EvidenceError(
        f"the feature {key!r} has the value {value!r:.60}; it must be a string or a number within ±{LARGEST:g}. "
        "Leave the feature out where it has no value."
    )


def _text(name: object) -> str:
    try:
        return name.decode() if isinstance(name, bytes) else str(name)
    except UnicodeDecodeError:
        raise EvidenceError(f"the feature {name!r:.60} is not UTF-8 text. Decode it first.") from None


def _pairs(features: Any, prefix: str) -> Iterator[Any]:
    """The names and (key, value) pairs of a step, with nested ones brought to the top."""
    if hasattr(features, "items"):  # a mapping, or a row of a DataFrame
        for key, value in features.items():
            name, value = prefix + _text(key), value.tolist() if isinstance(value, np.ndarray) else value
            if isinstance(value, list | tuple) and not any(isinstance(entry, str | bytes | tuple) for entry in value):
                yield from _pairs(dict(enumerate(value)), f"{name}:")
            elif isinstance(value, Mapping | list | tuple | set | frozenset):
                yield from _pairs(value, f"{name}:")
            else:
                yield name, value
    elif isinstance(features, Iterable) and not isinstance(features, str | bytes):
        for name in sorted(features, key=str) if isinstance(features, set | frozenset) else features:
            if isinstance(name, str | bytes):
                yield prefix + _text(name)
            elif type(name) is tuple and len(name) == 2:
                yield prefix + _text(name[0]), name[1]
            elif prefix:
                raise EvidenceError(f"the feature {prefix[:-1]!r} mixes names with {name!r:.60}.")
            else:
                yield name
    else:
        raise EvidenceError(f"{features!r:.60} is not a {{feature: value}} mapping or a list of feature names.")
