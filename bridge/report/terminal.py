"""Values as text for a terminal. Rich is handed finished pieces of text, so it never reads a name as markup."""

import shutil
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from bridge.report.sheet import MOST_ROWS, Cell, Doubt, Sheet, Table, literal
from bridge.report.views import sheet_of

Line = list[Segment]

GAP = 2
BAR_WIDTH = 20
NARROWEST_PROSE = 36
WIDEST = 120

STYLES = {
    "title": Style(bold=True),
    "faint": Style(dim=True),
    "bar": Style(color="blue"),
    "doubt": Style(color="yellow", bold=True),
    "agrees": Style(color="green", bold=True),
    "passes": Style(color="green"),
    "biased": Style(color="yellow", bold=True),
    "unconverged": Style(color="yellow", bold=True),
    "disagrees": Style(color="red", bold=True),
    "failed": Style(color="red", bold=True),
    "unchecked": Style(color="cyan"),
    "skipped": Style(dim=True),
}


def show(value: object, *, whole: bool = False) -> None:
    """Print a value, in colour if standard output is a terminal. With `whole`, no table is cut short."""
    console = _console()
    lines = _lines(sheet_of(value), console, None if whole else MOST_ROWS)
    console.print(Segments(piece for line in lines for piece in (*line, Segment.line())), end="", crop=False)


def as_text(value: object, *, whole: bool = False) -> str:
    """What `show` prints, without colour."""
    lines = _lines(sheet_of(value), _console(), None if whole else MOST_ROWS)
    return "\n".join("".join(piece.text for piece in line) for line in lines)


def _console() -> Console:
    return Console(width=min(shutil.get_terminal_size((100, 0)).columns, WIDEST), force_jupyter=False)


def _lines(sheet: Sheet, console: Console, most: int | None) -> Iterator[Line]:
    yield from _paragraph(sheet.title, console, "title")
    after_table = False
    for part in filter(None, sheet.parts):
        if after_table or isinstance(part, Table):
            yield []
        after_table = isinstance(part, Table)
        if isinstance(part, Table):
            yield from _table(part if most is None else part.brief or part, console, most)
        elif isinstance(part, Doubt):
            yield from _paragraph(f"{part.heading}: {part.text}", console, "doubt")
        else:
            yield from _paragraph(part, console)


def _wrapped(text: str, console: Console, width: int) -> list[str]:
    return [line.plain.rstrip() for line in Text(literal(text)).wrap(console, width, overflow="fold")]


def _paragraph(text: str, console: Console, tone: str = "") -> list[Line]:
    return [[Segment(line, STYLES.get(tone))] for line in _wrapped(text, console, console.width)] if text else []


def _table(table: Table, console: Console, most: int | None) -> Iterator[Line]:
    """Columns are padded here because Rich's own tables take seconds over the thousands of rows of a large answer."""
    rows, more = table.cut(most)
    rule, stroke, tip = "--." if console.options.ascii_only else "─━╸"
    rows = [[_drawn(each, stroke, tip) if each.tone == "bar" else each for each in row] for row in rows]
    heads = [Cell(literal(name), "title") for name in table.columns]
    columns = list(zip(heads, *rows, strict=True))
    widths = [max(cell_len(each.text) for each in column) for column in columns]
    right = [any(each.tone == "number" for each in column) for column in columns]
    indent, below = sum(widths[:-1]) + GAP * (len(widths) - 1), False
    if any(each.tone == "prose" for each in columns[-1]):
        below = console.width - indent < min(widths[-1], NARROWEST_PROSE)
        indent = 2 * GAP if below else indent
        widths[-1] = min(widths[-1], console.width - indent)

    yield from _paragraph(table.caption, console)
    yield _row(heads[:-1] if below else heads, widths, right)
    yield [Segment(rule * (indent + widths[-1]), STYLES["faint"])]
    for *cells, last in rows:
        rest = _wrapped(last.text, console, widths[-1]) if last.tone == "prose" else [last.text]
        yield _row(cells if below else [*cells, last._replace(text=rest.pop(0))], widths, right)
        yield from ([Segment(" " * indent + line)] for line in rest if line)
    yield from _paragraph(more, console, "faint")


def _drawn(bar: Cell, stroke: str, tip: str) -> Cell:
    full, half = divmod(round(2 * BAR_WIDTH * bar.share), 2)
    return bar._replace(text=stroke * full + tip * half)


def _row(cells: Sequence[Cell], widths: Sequence[int], right: Sequence[bool]) -> Line:
    line, owed = [], 0
    for each, width, to_right in zip(cells, widths, right, strict=False):
        slack = width - cell_len(each.text)
        if each.text:
            line += [Segment(" " * (owed + slack * to_right)), Segment(each.text, STYLES.get(each.tone))]
            owed = 0 if to_right else slack
        else:
            owed += width
        owed += GAP
    return line
