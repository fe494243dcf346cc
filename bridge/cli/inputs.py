"""The model, the evidence and the data that a command's arguments name."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import bridge
from bridge.cli import arguments
from bridge.core.errors import FormatError, OptionError


def model_called(name: str, encoding: str | None = None) -> tuple[Any, Any]:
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
    by: arguments.By = None
    header: arguments.Header = None
    blank_lines: arguments.BlankLines = None
    decimal: arguments.Decimal = None
    encoding: arguments.Encoding = None

    def options(self, of_sequences: bool) -> dict[str, Any]:
        given = {name: value for name, value in asdict(self).items() if value is not None}
        if not of_sequences and given.keys() - {"encoding"}:
            raise OptionError("--column, --by, --header, --blank-lines and --decimal describe a file of sequences.")
        return given

    def many(self, path: Path, model: Any) -> Any:
        """Sequences for a chain, and cases for a network."""
        if model.reads_sequences:
            return self.sequences(path, model).sequences
        return bridge.load_cases(path, model, **self.options(False))

    def sequences(self, path: Path, model: Any, labels: str | None = None) -> Any:
        from bridge.formats.sequences import read_sequences

        return read_sequences(path, model, labels=labels, **self.options(True))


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

    def _loaded(self) -> tuple[Any, Any]:
        from bridge.cli.typed import intervened

        model, default = model_called(self.model, self.reading.encoding)
        return (intervened(model, self.interventions), None) if self.interventions else (model, default)

    def with_cases(self, path: Path) -> tuple[Any, Any]:
        """The model, and the cases or sequences of a file."""
        if self.evidence or self.findings or self.pins or self.steps:
            raise OptionError("With --cases, the file holds all evidence. Leave out -e, --evidence, --pin and --steps.")
        model, _ = self._loaded()
        return model, self.reading.many(path, model)

    def posed(self, with_example: bool = True) -> tuple[Any, Any, Any]:
        """The model, the evidence, and the evidence again if it comes from an example.

        An example's evidence gives way to the user's; but on a chain, -e edits single steps of it.
        """
        from bridge.cli.typed import on_chain, on_network

        model, default = self._loaded()
        options = self.reading.options(bool(self.evidence and model.reads_sequences))
        if self.no_evidence or not with_example or self.evidence or (self.findings and not model.reads_sequences):
            default = None
        evidence = bridge.load_evidence(self.evidence, model, **options) if self.evidence else default
        if model.reads_sequences:
            evidence = on_chain(model, evidence, self.findings or (), self.pins or (), self.steps)
        elif self.pins or self.steps:
            raise OptionError("--pin and --steps are for chains. On a network, observe a variable with -e VAR=STATE.")
        elif self.findings:
            evidence = (evidence or {}) | on_network(model, self.findings)
        return model, evidence, None if default is None else evidence
