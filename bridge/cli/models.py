"""The commands that make, convert and describe models."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

import bridge
from bridge.cli.arguments import Categorical, Encoding, Json, MemoryLimit, Seed, TimeLimit, grouped, option
from bridge.cli.inputs import Posed, Reading, as_categorical, model_called
from bridge.cli.output import Destination, check_writable, described, in_shell_words
from bridge.core.errors import OptionError

if TYPE_CHECKING:
    from bridge.models.spec import Spec

Arrows = list[str] | None


@grouped
def fit(
    template: Annotated[
        str, Argument(metavar="TEMPLATE", help="A model to start from, a number of hidden states, `network` or `crf`.")
    ],
    data: Annotated[Path, Argument(metavar="DATA", help="Cases or sequences, in CSV, TSV or Excel.")],
    reading: Reading,
    output: Annotated[Path | None, option("--output", "-o", metavar="FILE", help="Save the fitted model.")] = None,
    json: Json = False,
    labels: Annotated[str | None, option("--labels", metavar="NAME", help="The column of labels or states.")] = None,
    categorical: Categorical = None,
    emissions: Annotated[
        list[str] | None,
        option("--emissions", metavar="[COLUMN=]KIND", help="categorical, gaussian, full-gaussian or poisson."),
    ] = None,
    method: Annotated[str | None, option("--method", "-m", metavar="METHOD", help="em, nuts or advi.")] = None,
    seed: Seed = None,
    restarts: Annotated[int | None, option("--restarts", metavar="N", help="Extra random starts.")] = None,
    max_iterations: Annotated[int | None, option("--max-iterations", metavar="N", help="For each start.")] = None,
    tolerance: Annotated[float | None, option("--tolerance", metavar="X", help="The gain at which to stop.")] = None,
    priors: Annotated[float | None, option("--priors", metavar="X", help="A pseudo-count for each entry.")] = None,
    fixed: Annotated[list[str] | None, option("--fixed", metavar="NAME", help="A table to leave as it is.")] = None,
    l2: Annotated[float | None, option("--l2", metavar="X", help="A CRF's penalty on its weights.")] = None,
    bins: Annotated[
        int | None, option("--bins", metavar="N", help="For `network`: the bins of a numeric column.")
    ] = None,
    required: Annotated[
        Arrows, option("--require", metavar="PARENT:CHILD", help="For `network`: keep an arrow.")
    ] = None,
    forbidden: Annotated[
        Arrows, option("--forbid", metavar="PARENT:CHILD", help="For `network`: ban an arrow.")
    ] = None,
    memory_limit: MemoryLimit = None,
    time_limit: TimeLimit = None,
) -> None:
    """Learn a model from data."""
    from bridge.formats.files import writer_for

    if output is not None:
        writer_for(output)
        check_writable(output, data)
    start, kinds = _template(template, reading.encoding), _emissions(emissions or [])
    rows, tags = _data_for(start, data, reading, labels, categorical or [], kinds)
    fitted = bridge.fit(
        _titled(start, rows),
        rows,
        tags,
        method=method,
        emissions=kinds,
        seed=seed,
        restarts=restarts,
        max_iterations=max_iterations,
        tolerance=tolerance,
        priors=priors,
        fixed=fixed,
        l2=l2,
        bins=bins,
        required=_arrows(required),
        forbidden=_arrows(forbidden),
        memory_limit=memory_limit,
        time_limit=time_limit,
    )
    if output is not None:
        bridge.save(fitted.model, output)
    fitted = fitted if json else replace(fitted, notes=tuple(map(in_shell_words, fitted.notes)))
    Destination(json=json).deliver(fitted, Posed(fitted.model.named(""), None), always_show=True)


def _template(name: str, encoding: str | None) -> "Spec | int | str":
    if name.isdecimal():
        return int(name[:18])
    if name.lower() == "network":
        return "network"
    return bridge.CRF() if name.lower() == "crf" else model_called(name, encoding)[0]


def _emissions(texts: list[str]) -> str | dict[str, str] | None:
    """One kind for all columns, or COLUMN=KIND for each."""
    if all("=" in text for text in texts):
        return {column: kind for column, _, kind in (text.rpartition("=") for text in texts)} or None
    if len(texts) > 1:
        raise OptionError("Give --emissions one kind for all columns, or repeat it with COLUMN=KIND for each.")
    return texts[0]


def _arrows(texts: Arrows) -> list[tuple[str, str]] | None:
    """A colon parts the two names, since a shell would take the > of an arrow for a redirection."""
    for text in texts or ():
        if text.count(":") != 1:
            raise OptionError(f"Write an arrow as PARENT:CHILD, with one colon, not as {text!r}.")
    return [(text.partition(":")[0], text.partition(":")[2]) for text in texts] if texts else None


def _data_for(
    template: "Spec | int | str",
    path: Path,
    reading: Reading,
    labels: str | None,
    categorical: list[str],
    kinds: object,
) -> tuple[object, object]:
    """The cases or sequences, and the labels of a CRF. Other sequences hold their own labels."""
    model = None if isinstance(template, int | str) else template
    if categorical and model is not None:
        raise OptionError("--categorical goes with `network` or a number of states. A model names its own states.")
    if labels is not None and not isinstance(template, int) and getattr(model, "known_states", None) is None:
        raise OptionError("--labels is for an HMM or a CRF. A network's file has a column for each variable.")
    if isinstance(template, str):
        return reading.table(path, categorical), None
    if model is not None and not model.reads_sequences:
        return reading.cases(path, model), None
    if (reads := getattr(model, "step_columns", None)) is None or reads.features is None:
        kept = list(kinds) if isinstance(kinds, dict) else []
        panel: Any = reading.sequences(path, model, labels, keep_unknown=model is None, kept=kept, as_words=categorical)
        return replace(panel, table=as_categorical(panel.table, categorical)), None
    if labels is None:
        raise OptionError("Say which column holds the labels, as in --labels tag, or --labels 1 for the second.")
    texts = reading.sequences(path, model, labels)
    return [text.observations for text in texts], [text.states for text in texts]


def _titled(template: Any, sequences: Any) -> Any:
    """An HMM whose columns have no names takes the titles of the file."""
    titles = list(sequences.table) if getattr(template, "columns", None) == () else []
    is_titled = titles and all(isinstance(title, str) for title in titles) and len(set(titles)) == len(titles)
    return replace(template, columns=titles) if is_titled else template


def convert(
    source: Annotated[str, Argument(metavar="IN", help="A model's file, or the name of an example.")],
    target: Annotated[Path, Argument(metavar="OUT", help="Ends in .yaml, .json, .bif, .xmlbif, .net or .uai.")],
    numbered: Annotated[bool, option("--numbered", help="Replace names by positions, as UAI requires.")] = False,
    encoding: Encoding = None,
) -> None:
    """Save a model in another format."""
    model, _ = model_called(source, encoding)
    bridge.save(model, target, numbered=numbered)


def examples(
    name: Annotated[str | None, Argument(metavar="[MODEL]", help="Describe this model.", show_default=False)] = None,
) -> None:
    """List the built-in models, or describe one."""
    from bridge.chapter import EXAMPLES
    from bridge.report.sheet import Sheet, Table, prose
    from bridge.report.terminal import show

    if name is not None:
        return show(model_called(name)[0], whole=True)
    rows = []
    for called, example in EXAMPLES.items():
        summary = (example.__doc__ or "").partition("\n")[0]
        rows.append([called, prose(f"{summary} Evidence: {described(example()[1])}.")])
    return show(Sheet("Examples", [Table(["name", "model"], rows), "Try: pgm-bridge compare weather"]))
