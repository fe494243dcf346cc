"""What the writers of other tools' formats share."""

import re
from collections.abc import Iterable
from typing import TypeVar

from bridge.core.arrays import Floats
from bridge.core.names import Name
from bridge.formats.faults import Fault

Kind = TypeVar("Kind")

USE_OURS = "Save it as .yaml or .json"


def only(kind: type[Kind], model: object, title: str) -> Kind:
    if not isinstance(model, kind):
        raise Fault(f"{title} holds a {kind.__name__}, not a {type(model).__name__}. {USE_OURS}.")
    return model


def spelled(names: Iterable[Name], allowed: str, rule: str) -> list[str]:
    """Names as text, each of which must match a pattern. `rule` reads as "BIF has no way to write a quote"."""
    texts = [str(name) for name in names]
    for text in texts:
        if not re.fullmatch(allowed, text):
            raise Fault(f"The name {text!r} cannot be saved: {rule}. {USE_OURS}, or change the name.")
    return texts


def rows(table: Floats, separator: str = " ") -> list[str]:
    """Each innermost row, with as many digits as give the same bits again."""
    width = table.shape[-1] if table.ndim else 1
    return [separator.join(map(repr, row)) for row in table.reshape(-1, width).tolist()]
