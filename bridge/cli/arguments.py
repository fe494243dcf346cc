"""The arguments and options that several commands share."""

import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

MOST_STEPS = 10**7


def size(text: str) -> float:
    """Bytes, from such as "512MiB", "2 GB" or "1e9". A bare K, M, G or T is binary."""
    match = re.fullmatch(r"(\d+\.?\d*(?:e\d\d?)?) *([kmgt]?)(i?b)?", text.strip().lower())
    if match is None:
        raise BadParameter(f"{text!r} is not a size such as 512MiB or 2GB.")
    return float(match[1]) * (1000 if match[3] == "b" else 1024) ** " kmgt".index(match[2] or " ")


def option(*flags: str, metavar: str | None = None, help: str, **settings: Any) -> Any:
    return Option(*flags, metavar=metavar, help=help, show_default=False, **settings)


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Options that commands share are the fields of a dataclass.

    This shows Typer the fields of each dataclass parameter in its place, and hands the command the dataclass.
    """

    @wraps(command)
    def flat(**given: Any) -> None:
        _called(command, given)

    flat.__dict__["__signature__"] = inspect.Signature(list(_leaves(command)))
    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in _leaves(command)}
    return flat


def _leaves(function: Any) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(function).parameters.values():
        if is_dataclass(parameter.annotation):
            yield from _leaves(parameter.annotation)
        else:
            yield parameter.replace(kind=parameter.KEYWORD_ONLY)


def _called(function: Any, given: dict[str, Any]) -> Any:
    kinds = {name: parameter.annotation for name, parameter in inspect.signature(function).parameters.items()}
    return function(
        **{name: _called(kind, given) if is_dataclass(kind) else given[name] for name, kind in kinds.items()}
    )


Model = Annotated[str, Argument(metavar="MODEL", help="A model's file, or the name of an example.", show_default=False)]
Findings = Annotated[
    list[str] | None,
    option(
        "-e",
        "--observe",
        metavar="VAR=STATE",
        help="An observed state or number. Also VAR=A,B (one of these), VAR=A:0.8,B:0.2 (a likelihood), "
        "STEP=VALUE on a chain, and VAR[STEP]=STATE on a dynamic network.",
    ),
]
EvidenceFile = Annotated[
    Path | None, option("--evidence", metavar="FILE", help="Evidence in YAML, JSON, CSV, TSV, Excel or UAI's format.")
]
NoEvidence = Annotated[bool, option("--no-evidence", help="Leave out the evidence that an example brings.")]
Interventions = Annotated[
    list[str] | None, option("--do", metavar="VAR=STATE", help="Set a variable, and cut it off from its parents.")
]
Pins = Annotated[
    list[str] | None, option("--pin", metavar="STEP=STATE", help="A hidden state of an HMM that is known.")
]
Steps = Annotated[int | None, option("--steps", metavar="N", min=1, max=MOST_STEPS, help="The length of a sequence.")]
Cases = Annotated[
    Path | None, option("--cases", metavar="FILE", help="Answer for each case, or sequence, of a table's file.")
]
Targets = Annotated[list[str] | None, option("--target", "-t", metavar="VAR", help="Answer for this variable only.")]

Seed = Annotated[int | None, option("--seed", metavar="N", help="The same seed gives the same numbers.")]
Chains = Annotated[int | None, option("--chains", metavar="N", help="The number of a sampler's chains.")]
Draws = Annotated[int | None, option("--draws", metavar="N", help="Draws per chain; by default, as many as needed.")]
MemoryLimit = Annotated[
    float | None, option("--memory-limit", metavar="SIZE", parser=size, help="For exact methods, such as 512MiB.")
]
TimeLimit = Annotated[float | None, option("--time-limit", metavar="SECONDS", help="For exact methods.")]

Json = Annotated[bool, option("--json", help="Print JSON.")]
Output = Annotated[Path | None, option("--output", "-o", metavar="FILE", help="Save the result: .csv, .tsv or .json.")]

Encoding = Annotated[
    str | None, option("--encoding", metavar="NAME", help="The encoding of files that are not UTF-8, such as gbk.")
]
Columns = Annotated[
    list[str] | None, option("--column", "-c", metavar="NAME", help="A column of observations, or its position from 0.")
]
By = Annotated[
    list[str] | None, option("--by", metavar="NAME", help="The column that says which sequence a row is in.")
]
Drop = Annotated[list[str] | None, option("--drop", metavar="NAME", help="A column to leave out.")]
Categorical = Annotated[
    list[str] | None, option("--categorical", metavar="NAME", help="A column whose cells are all names of states.")
]
Header = Annotated[bool | None, option("--header/--no-header", help="Whether a file of sequences names its columns.")]
BlankLines = Annotated[
    str | None, option("--blank-lines", metavar="split|skip|missing", help="What a blank row means.")
]
Decimal = Annotated[str | None, option("--decimal", metavar=".|,", help="The decimal mark in a table's file.")]
Index = Annotated[
    list[str] | None, option("--index", metavar="NAME", help="A column that labels rows; by default, dates.")
]
NoIndex = Annotated[bool, option("--no-index", help="Number the steps, and leave any dates aside.")]
DateFormat = Annotated[
    str | None, option("--date-format", metavar="FORMAT", help="How dates are written, such as %d/%m/%Y.")
]
