"""Results go to standard output or to a file, and messages to standard error."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bridge
from bridge.cli.arguments import Json, Output


def tell(message: str) -> None:
    from bridge.report.sheet import literal

    print(literal(message), file=sys.stderr)


def in_shell_words(message: str) -> str:
    """The library's advice names Python's arguments; here they are flags."""
    message = re.sub(r"with \w+=\w* \((--[\w-]+) on the command line\)", r"with \1", message)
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

    def deliver(self, result: Any, default: Any = None, *, always_show: bool = False) -> None:
        """`default` is evidence that came with an example, of which the reader must be told."""
        if self.output is not None:
            bridge.save(result, self.output)
        if self.json:
            from bridge.formats.results import json_of

            _print_data(json_of(result))
        elif self.output is None or always_show:
            from bridge.report.sheet import Sheet
            from bridge.report.terminal import show

            if default is not None:
                show(Sheet("", [f"Evidence, from the example: {described(default)}"]))
            show(result, whole=not always_show)
        elif getattr(result, "doubt", None):
            tell(f"Warning: {in_shell_words(result.doubt)}")

    def deliver_rows(self, result: Any) -> None:
        """The same for a table of data, which is printed as CSV."""
        if self.json or self.output is not None:
            return self.deliver(result)
        from bridge.formats.results import csv_of

        return _print_data(csv_of(result))


def _print_data(text: str) -> None:
    """JSON and CSV are UTF-8, whatever the terminal's encoding."""
    sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
    sys.stdout.flush()


def described(evidence: Any) -> str:
    if isinstance(evidence, Mapping):
        return ", ".join(f"{name}={state}" for name, state in evidence.items()) or "none"
    if isinstance(evidence, bridge.Observed):
        return f"{described(evidence.observations)}; known states {described(evidence.states)}"
    from bridge.report.sheet import joined

    return "none" if evidence is None else joined("?" if step is None else step for step in evidence)
