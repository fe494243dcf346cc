"""XML as a tree that remembers its lines. Entities are refused, so nothing expands and nothing is fetched."""

from dataclasses import dataclass, field
from typing import NoReturn
from xml.parsers import expat

from bridge.formats.disk import HOW_TO_DECODE
from bridge.formats.faults import MOST_DEPTH, Fault


@dataclass(slots=True)
class Element:
    """The tag and the attributes' names are in lower case, without their namespace."""

    tag: str
    attributes: dict[str, str]
    line: int
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    def all(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def one(self, tag: str) -> "Element":
        found = self.all(tag)
        if len(found) != 1:
            raise Fault(f"This <{self.tag}> has {len(found)} <{tag}> elements, but needs one.", self.line)
        return found[0]

    def attribute(self, name: str) -> str:
        if name not in self.attributes:
            raise Fault(f"This <{self.tag}> has no {name}.", self.line)
        return self.attributes[name]


def parse(content: bytes | str, root: str) -> Element:
    """Bytes are decoded as the document declares. The outermost tag must be `root`."""
    parser = expat.ParserCreate()
    parser.buffer_text = parser.specified_attributes = True
    document = Element("", {}, 1)
    open_elements = [document]

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(open_elements) > MOST_DEPTH:
            raise Fault(f"Elements are nested more than {MOST_DEPTH} deep.", parser.CurrentLineNumber)
        named = {_local(name): value for name, value in attributes.items()}
        element = Element(_local(tag), named, parser.CurrentLineNumber)
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def refuse_entity(name: str, *details: object) -> NoReturn:
        raise Fault(f"The entity {name!r} is not read. Write its text in its place.", parser.CurrentLineNumber)

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: open_elements.pop()
    parser.CharacterDataHandler = lambda text: open_elements[-1].pieces.append(text)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        reason = expat.ErrorString(error.code)
        undecodable = reason == expat.errors.XML_ERROR_INVALID_TOKEN and not content.isascii()
        advice = f" Its encoding may not be the one it declares (or UTF-8). {HOW_TO_DECODE}" if undecodable else ""
        raise Fault(f"This is not valid XML: {reason}.{advice}", error.lineno) from None
    except (ValueError, LookupError) as error:
        raise Fault(f"The encoding that the file declares cannot be used ({error}). {HOW_TO_DECODE}", 1) from None
    outermost = document.children[0]
    if outermost.tag != root:
        raise Fault(
            f"The file starts with <{outermost.tag}>, not <{root}>. "
            "XMLBIF starts with <BIF>, in a file named .xmlbif; GeNIe's with <smile>, in one named .xdsl.",
            outermost.line,
        )
    return outermost


def _local(name: str) -> str:
    return name.rpartition(":")[2].lower()
