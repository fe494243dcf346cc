"""The model, the evidence and the data that a command's arguments name."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import bridge
from bridge.cli import arguments
from bridge.core.errors import FormatError, OptionError

if TYPE_CHECKING:
    import pandas as pd

    from bridge.inputs.panels import Panel
    from bridge.models.spec import Evidence, Spec


def model_called(name: str, encoding: str | None = None) -> tuple["Spec", "Evidence"]:
    """A model and its default evidence. A name with no suffix is an example's."""
    if Path(name).suffix or Path(name).name != name:
        return bridge.load(name, encoding=encoding), None
    from bridge.chapter import EXAMPLES
    from bridge.core.names import Names

    names = Names(list(EXAMPLES))
    position = names.find(name)
    if position is None:
        raise FormatError(f"No example is called {name!r}, and a model's file has a suffix. {names.hint(name)}")
    model, evidence = EXAMPLES[names[position]]()
    return model.named(names[position]), evidence


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read files: the options of `load_sequences`."""

    columns: arguments.Columns = None
    drop: arguments.Drop = None
    by: arguments.By = None
    index: arguments.Index = None
    no_index: arguments.NoIndex = False
    date_format: arguments.DateFormat = None
    header: arguments.Header = None
    blank_lines: arguments.BlankLines = None
    decimal: arguments.Decimal = None
    encoding: arguments.Encoding = None

    def options(self, *allowed: str) -> dict[str, Any]:
        """The options that were given. Where some are `allowed`, any other is refused."""
        given = asdict(self) | {"no_index": None} | ({"index": False} if self.no_index else {})
        given = {name: value for name, value in given.items() if value is not None}
        for name in given:
            if allowed and name not in allowed:
                flag = "--" + name.replace("_", "-").replace("columns", "column")
                raise OptionError(f"{flag} describes a file of sequences, and this command reads none.")
        return given

    def table(self, path: Path, categorical: Sequence[str]) -> "pd.DataFrame":
        """The columns from which to learn a network. Words stay as they were typed, for the fit to make its notes."""
        from bridge.core.names import Names
        from bridge.formats.case_tables import frame_from, raw_cases
        from bridge.formats.faults import naming
        from bridge.inputs.profiles import refuse_faults

        options = self.options("blank_lines", "decimal", "encoding", "columns", "index", "drop")
        chosen, left_out = options.pop("columns", None), [*options.pop("drop", ()), *(options.pop("index", ()) or ())]
        body, positions = raw_cases(path, **options)
        titles = Names(list(positions))

        def called(names: Iterable[Any]) -> list[str]:
            return [titles[titles.position(name, "column")] for name in names]

        with naming(path, of_data=True):
            left_out, declared = called(left_out), called(categorical)
            kept = {title: positions[title] for title in called(chosen or titles) if title not in left_out}
            read = {title: body.profile(at, title) for title, at in kept.items() if title not in declared}
            refuse_faults(read.values())
        numbers = {title: column.cells for title, column in read.items() if column.kind == "numbers"}
        cells: Any = {title: numbers[title] if title in numbers else body.words(at) for title, at in kept.items()}
        return as_categorical(frame_from(cells, body.frame.index), [title for title in declared if title in kept])

    def cases(self, path: Path, model: "Spec", targets: Sequence[str] | None = None) -> "pd.DataFrame":
        """With `targets`, even if there are none, the cases are a batch, which marks those that it cannot read."""
        from bridge.formats.case_tables import read_cases

        options = self.options("blank_lines", "decimal", "encoding", "index", "drop")
        dropped, index = options.pop("drop", []), options.pop("index", None) or []
        aside = [*index, *(targets or ())]
        return read_cases(path, model, keep_unknown=targets is not None, aside=aside, dropped=dropped, **options)

    def sequences(self, path: Path, model: "Spec | None", labels: str | None = None, **reading: Any) -> "Panel":
        from bridge.formats.sequence_files import Layout, read_sequences

        return read_sequences(path, model, Layout(labels=labels, **self.options()), **reading)


def as_categorical(frame: "pd.DataFrame", names: Sequence[str]) -> "pd.DataFrame":
    from bridge.core.names import Names

    titles, frame = Names(list(frame)), frame.copy(deep=False)
    for title in (titles[titles.position(name, "column")] for name in names):
        frame[title] = frame[title].astype("category")
    return frame


class Posed(NamedTuple):
    """`is_example` says that the evidence came with a built-in model, of which the reader must be told."""

    model: "Spec"
    evidence: "Evidence"
    is_example: bool = False


@dataclass(frozen=True, kw_only=True)
class Question:
    """A model and what is known, as they were typed."""

    model: arguments.Model
    findings: arguments.Findings = None
    evidence: arguments.EvidenceFile = None
    no_evidence: arguments.NoEvidence = False
    interventions: arguments.Interventions = None
    pins: arguments.Pins = None
    steps: arguments.Steps = None
    reading: Reading

    @property
    def files(self) -> tuple[str, Path | None]:
        return self.model, self.evidence

    def _loaded(self) -> tuple["Spec", "Evidence"]:
        from bridge.cli.typed import intervened

        model, default = model_called(self.model, self.reading.encoding)
        return (intervened(model, self.interventions), None) if self.interventions else (model, default)

    def with_cases(self, path: Path, targets: Sequence[str] | None = None) -> Posed:
        """The model, with the cases or sequences of a file for evidence. The targets' columns are not evidence."""
        if self.evidence or self.findings or self.pins or self.steps:
            raise OptionError("With --cases, the file holds all evidence. Leave out -e, --evidence, --pin and --steps.")
        model, _ = self._loaded()
        if model.reads_sequences:
            return Posed(model, self.reading.sequences(path, model, keep_unknown=True))
        return Posed(model, self.reading.cases(path, model, targets or []))

    def or_cases(self, cases: Path | None) -> tuple["Question", Path | None]:
        """With --by, a file of evidence holds many sequences, as one of cases does."""
        if self.evidence and self.reading.by and not (cases or self.findings or self.pins or self.steps):
            return replace(self, evidence=None), self.evidence
        return self, cases

    def posed(self, with_example: bool = True) -> Posed:
        """An example's evidence gives way to the user's; but on a chain, -e edits single steps of it."""
        from bridge.cli.typed import on_network, on_sequence

        model, default = self._loaded()
        allowed = ["encoding"] if not self.evidence else [] if model.reads_sequences else ["encoding", "decimal"]
        options = self.reading.options(*allowed)
        if self.no_evidence or not with_example or self.evidence or (self.findings and not model.reads_sequences):
            default = None
        evidence = bridge.load_evidence(self.evidence, model, **options) if self.evidence else default
        if model.reads_sequences:
            evidence = on_sequence(model, evidence, self.findings or (), self.pins or (), self.steps)
        elif self.pins or self.steps:
            raise OptionError("--pin and --steps are for chains. On a network, observe a variable with -e VAR=STATE.")
        elif self.findings:
            evidence = (evidence if isinstance(evidence, dict) else {}) | on_network(model, self.findings)
        return Posed(model, evidence, default is not None)
