"""XMLBIF 0.3. In a table the variable itself varies fastest, then its last GIVEN."""

import math
from collections.abc import Iterable
from html import escape

from bridge.core.names import Name
from bridge.formats import markup
from bridge.formats.draft import (
    Draft,
    discrete_network,
    notice_observation,
    numbers,
    spelled,
    unmodelled,
    written_rows,
)
from bridge.formats.faults import Fault
from bridge.models.bayesian import BayesianNetwork

_FROM_JAVABAYES = "If JavaBayes saved the file, have it save BIF 0.15 (.bif) or XMLBIF 0.3 instead."
_WRITABLE = r"(?!\s)[^\x00-\x08\x0b-\x1f\ufffe\uffff]*(?<!\s)"


def read(content: bytes | str) -> BayesianNetwork:
    network, draft = _document(content).one("network"), Draft()
    for older in network.all("probability"):
        raise Fault(f"<PROBABILITY> belongs to drafts before XMLBIF 0.3. {_FROM_JAVABAYES}", older.line)
    for variable in network.all("variable"):
        name, kind = variable.one("name").text, variable.attributes.get("type", "nature").lower()
        if kind not in ("nature", "chance", "discrete"):
            raise unmodelled(name, kind, variable.line)
        draft.declare(name, [outcome.text for outcome in variable.all("outcome")], variable.line)
        for saved in variable.all("property"):
            notice_observation(name, saved.text)
    for definition in network.all("definition"):
        name, table = definition.one("for").text, definition.one("table")
        shape = draft.family(name, [given.text for given in definition.all("given")], definition.line)
        entries = numbers(table.text.split(), math.prod(shape), f"The table of {name!r}", table.line)
        draft.tables[name] = entries.reshape(shape)
    return draft.build()


def _document(content: bytes | str) -> markup.Element:
    """JavaBayes once began its files with a declaration in capitals, which XML does not allow."""
    if content.lstrip()[:5] not in (b"<?XML", "<?XML"):
        return markup.parse(content, "bif")
    end = content.find("?>") if isinstance(content, str) else content.find(b"?>")
    try:
        return markup.parse(content[end + 2 :], "bif")
    except Fault as fault:
        raise Fault(f"{fault} {_FROM_JAVABAYES}", fault.line) from None


def write(model: object) -> str:
    network = discrete_network(model, "XMLBIF")
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', '<BIF VERSION="0.3">', "<NETWORK>", "<NAME>unknown</NAME>"]
    for name, states in network.variables.items():
        lines += ['<VARIABLE TYPE="nature">', *_tagged("NAME", [name]), *_tagged("OUTCOME", states), "</VARIABLE>"]
    for name, parents in network.parents.items():
        lines += ["<DEFINITION>", *_tagged("FOR", [name]), *_tagged("GIVEN", parents), "  <TABLE>"]
        lines += [f"    {row}" for row in written_rows(network.tables[name])]
        lines += ["  </TABLE>", "</DEFINITION>"]
    return "\n".join([*lines, "</NETWORK>", "</BIF>", ""])


def _tagged(tag: str, names: Iterable[Name]) -> list[str]:
    texts = spelled(names, _WRITABLE, "XMLBIF keeps neither control characters nor spaces around a name")
    return [f"  <{tag}>{escape(text, quote=False)}</{tag}>" for text in texts]
