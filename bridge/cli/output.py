"""Results go to standard output or to a file, and messages to standard error."""

import re
import shlex
import sys
from ast import literal_eval
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import bridge
from bridge.cli.arguments import Json, Output
from bridge.cli.inputs import Posed


def tell(message: str) -> None:
    from bridge.report.sheet import literal

    print(literal(message), file=sys.stderr)


#: The options of the readers, each of which has a flag of the same name.
_READING = "columns|drop|by|index|labels|header|blank_lines|decimal|date_format|encoding|numbered"
_NAME = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\d+)"""


def _flags(flag: str, names: Iterable[object]) -> str:
    return " ".join(f"--{flag} {shlex.quote(str(name))}" for name in names)


def _as_flag(match: re.Match[str]) -> str:
    flag, value = match[1].replace("_", "-").replace("columns", "column"), match[2]
    if value in (None, "True", "False"):
        return f"--no-{flag}" if value == "False" else f"--{flag}"
    given = literal_eval(value)
    return _flags(flag, given if isinstance(given, list) else [given])


def in_shell_words(message: str) -> str:
    """The library's advice is Python code; here it is flags, which can be pasted."""
    names, pairs = rf"\[{_NAME}(?:, {_NAME})*\]", rf"\{{{_NAME}: '[\w-]+'(?:, {_NAME}: '[\w-]+')*\}}"
    message = re.sub(rf"frame\.drop\(columns=({names})\)", r"drop=\1", message)
    message = re.sub(rf"(?:frame)?\.set_index\(({names}|{_NAME})\)", r"index=\1", message)
    message = re.sub(rf"frame\.astype\(({pairs})\)", lambda it: _flags("categorical", literal_eval(it[1])), message)
    message = re.sub(
        rf"\bemissions=({pairs})",
        lambda it: _flags("emissions", (f"{column}={kind}" for column, kind in literal_eval(it[1]).items())),
        message,
    )
    message = re.sub(r"(?:\w+=[\w']*|bridge\.\w+) \((--[\w -]+) on the command line\)", r"\1", message)
    message = re.sub(rf"(?<!\S)({_READING})=({names}|{_NAME}|True|False)?(?!\w)", _as_flag, message)
    message = re.sub(r"\bbridge\.load_(cases|sequences)\b", "--cases", message)
    message = re.sub(r"""\bemissions=["']([\w-]+)["']""", r"--emissions \1", message)
    message = re.sub(r"""\bmethod=["']([\w-]+)["']""", r"-m \1", message)
    message = re.sub(r"\b(steps|draws|chains|restarts)=(\d)", r"--\1 \2", message)
    return re.sub(r"`?\b(memory|time)_limit\b`?", r"--\1-limit", message)


def check_writable(path: Path | None, *inputs: Path | str | None) -> None:
    """Refuse before the work is done, not after."""
    if path is not None:
        from bridge.formats.disk import target_of
        from bridge.formats.faults import Fault, naming

        with naming(path):
            if target_of(path) in [Path(each).resolve() for each in inputs if each]:
                raise Fault("This file is also an input, which saving would destroy. Choose another name.")


@dataclass(frozen=True, kw_only=True)
class Destination:
    """Where a result goes: to a file, to standard output as JSON, or both; and otherwise on display."""

    json: Json = False
    output: Output = None

    def check(self, *inputs: Path | str | None) -> None:
        if self.output is not None:
            from bridge.formats.faults import naming
            from bridge.formats.results import check_suffix

            with naming(self.output):
                check_suffix(self.output)
            check_writable(self.output, *inputs)

    def deliver(self, result: object, posed: Posed, *, view: object = None, always_show: bool = False) -> None:
        """`view` is what to display, for a result that has no view of its own."""
        title = posed.model.title
        if self.output is not None:
            _save(result, self.output, title)
        if self.json:
            from bridge.formats.results import json_of

            _print_data(json_of(result, title))
        if not self.json and (self.output is None or always_show):
            _show(result if view is None else view, posed, whole=not always_show)
        else:
            _tell_of_intervention(posed)
            if not self.json and isinstance(result, bridge.Answer) and result.doubt:
                tell(f"Warning: {in_shell_words(result.doubt)}")

    def deliver_rows(self, result: object, posed: Posed) -> None:
        """The same for a table of data, which is printed as CSV."""
        if self.json or self.output is not None:
            return self.deliver(result, posed)
        from bridge.formats.results import csv_of

        _tell_of_intervention(posed)
        return _print_data(csv_of(result))


def _save(result: object, path: Path, title: str) -> None:
    from bridge.formats.disk import suffix_of, write_text
    from bridge.formats.results import json_of

    if suffix_of(path) == ".json":
        write_text(path, json_of(result, title))
    else:
        bridge.save(result, path)


def _show(result: object, posed: Posed, whole: bool) -> None:
    from bridge.report.sheet import Sheet
    from bridge.report.terminal import show
    from bridge.report.views import sheet_of

    sheet, title = sheet_of(result), posed.model.title
    is_titled = any(isinstance(line, str) and title in line for line in (sheet.title, *sheet.parts[:1]))
    lines = [
        None if is_titled else f"Model: {title}",
        f"Evidence, from the example: {described(posed.evidence)}" if posed.is_example else None,
    ]
    show(Sheet("", lines))
    show(sheet, whole=whole)


def _tell_of_intervention(posed: Posed) -> None:
    """A table has no place to say that its numbers are causal."""
    if getattr(posed.model, "interventions", None):
        tell(f"Note: This result is for {posed.model.title}.")


def _print_data(text: str) -> None:
    """JSON and CSV are UTF-8, whatever the terminal's encoding."""
    sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
    sys.stdout.flush()


def described(evidence: object) -> str:
    if isinstance(evidence, Mapping):
        return ", ".join(f"{name}={state}" for name, state in evidence.items()) or "none"
    if isinstance(evidence, bridge.Observed):
        return f"{described(evidence.observations)}; known states {described(evidence.states)}"
    from bridge.report.sheet import joined

    return joined("?" if step is None else step for step in evidence) if isinstance(evidence, Iterable) else "none"
