"""The input of a CRF, from a file in which each cell names a feature of its step."""

from collections.abc import Collection, Sequence

from bridge.core.errors import EvidenceError
from bridge.core.names import Name, Names, listing
from bridge.formats.headers import Header
from bridge.formats.tables import Body

_COUNTERS = ("", "step", "index", "id")


def feature_columns(
    header: Header, body: Body, free: list[int], known: Collection[str], labels: Sequence[Name]
) -> list[int]:
    """A file that is to be tagged may also hold `labels`, which must not be read as features."""
    found = [at for at in free if str(header.titles[at]).casefold() not in _COUNTERS]
    if not found:
        raise EvidenceError(
            f"The file has labels, but no column of words or other features. Its columns are {listing(header.titles)}."
        )
    if not known or len(found) == 1:
        return found
    say_which = f"Say which columns hold features with columns=, among {listing(header.titles)}."
    prefixes, shares, tags = {feature.partition(":")[0] for feature in known}, {}, Names(labels)
    for at in found:
        cells = [cell for cell in _features(header, body, at) if cell]
        share = sum(cell in known for cell in cells) / max(len(cells), 1)
        share = float(str(header.titles[at]).casefold() in prefixes) if header else share
        if not labels or (header and share) or any(tags.find(cell) is None for cell in set(body.words(at)) - {None}):
            shares[at] = share
        elif share > 0.5:
            raise EvidenceError(f"Column {at} may hold features or labels. {say_which}")
    for at, share in shares.items():
        if share < 0.25 and 2 * share < max(shares.values()):
            raise EvidenceError(
                f"The CRF knows hardly any feature of the column {header.titles[at]!r}, so it was not trained on such "
                f"a column. {say_which} To train on it, start from a blank CRF."
            )
    return list(shares) or found


def steps_of(header: Header, body: Body, observed: Sequence[int], known: Collection[str]) -> list[list[str]]:
    """The features of each row."""
    rows = zip(*(_features(header, body, at) for at in observed), strict=True)
    steps = [[feature for feature in row if feature] for row in rows]
    if known and not any(feature in known for step in steps for feature in step):
        raise EvidenceError(
            f"The CRF knows none of these features, such as {listing(steps[0], 3)}. Its own are like "
            f"{listing(list(known)[:3])}. Lay the file out like the one that it was trained on."
        )
    return steps


def _features(header: Header, body: Body, at: int) -> list[str | None]:
    """Under a header, a cell gives the feature "column:cell", as an entry of a mapping does."""
    prefix = f"{str(header.titles[at]).casefold()}:" if header and header.titles[at] else ""
    return [word and prefix + word for word in body.words(at).tolist()]
