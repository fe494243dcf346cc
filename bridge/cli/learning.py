"""The command that fits a model to data."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import bridge
from bridge.cli.arguments import Json, Seed, option
from bridge.cli.groups import grouped
from bridge.cli.inputs import Reading, model_called
from bridge.cli.output import Destination, check_writable
from bridge.core.errors import OptionError


@grouped
def fit(
    template: Annotated[
        str, Argument(metavar="TEMPLATE", help="A model to start from; or a number of hidden states; or `crf`.")
    ],
    data: Annotated[Path, Argument(metavar="DATA", help="Cases or sequences, in CSV or TSV.")],
    reading: Reading,
    output: Annotated[Path | None, option("--output", "-o", metavar="FILE", help="Save the fitted model.")] = None,
    json: Json = False,
    labels: Annotated[str | None, option("--labels", metavar="NAME", help="The column of labels or states.")] = None,
    emissions: Annotated[
        str | None, option("--emissions", metavar="KIND", help="categorical, gaussian, full-gaussian or poisson.")
    ] = None,
    method: Annotated[str | None, option("--method", "-m", metavar="METHOD", help="em, nuts or advi.")] = None,
    seed: Seed = None,
    restarts: Annotated[int | None, option("--restarts", metavar="N", help="Extra random starts.")] = None,
    max_iterations: Annotated[int | None, option("--max-iterations", metavar="N", help="For each start.")] = None,
    tolerance: Annotated[float | None, option("--tolerance", metavar="X", help="The gain at which to stop.")] = None,
    priors: Annotated[float | None, option("--priors", metavar="X", help="A pseudo-count for each entry.")] = None,
    fixed: Annotated[list[str] | None, option("--fixed", metavar="NAME", help="A table to leave as it is.")] = None,
    l2: Annotated[float | None, option("--l2", metavar="X", help="A CRF's penalty on its weights.")] = None,
) -> None:
    """Learn a model's numbers from data."""
    from bridge.formats.files import writer_for

    if output is not None:
        writer_for(output)
        check_writable(output, data)
    start = _template(template, reading.encoding)
    rows, tags, columns = _training_data(start, data, reading, labels)
    fitted = bridge.fit(
        start,
        rows,
        tags,
        method=method,
        emissions=emissions,
        seed=seed,
        restarts=restarts,
        max_iterations=max_iterations,
        tolerance=tolerance,
        priors=priors,
        fixed=fixed,
        l2=l2,
    )
    if isinstance(fitted.model, bridge.HMM) and all(columns) and len(set(columns)) == fitted.model.emissions.width:
        fitted = replace(fitted, model=replace(fitted.model, columns=columns))
    if output is not None:
        bridge.save(fitted.model, output)
    Destination(json=json).deliver(fitted, always_show=True)


def _template(name: str, encoding: str | None) -> Any:
    if name.isdecimal():
        return int(name[:18])
    return bridge.CRF() if name.lower() == "crf" else model_called(name, encoding)[0]


def _training_data(template: Any, path: Path, reading: Reading, labels: str | None) -> tuple[Any, Any, list[str]]:
    """The cases or sequences, the labels if there are any, and the titles of the columns that a chain observes."""
    model = None if isinstance(template, int) else template
    if model is not None and not model.reads_sequences:
        if labels is not None:
            raise OptionError("--labels is for chains. A network's file has a column for each variable.")
        return reading.many(path, model), None, []
    if labels is None and isinstance(model, bridge.CRF):
        raise OptionError("Say which column holds the labels, as in --labels tag, or --labels 1 for the second.")
    keyed, columns = reading.sequences(path, model, labels)
    sequences = list(keyed.values())
    if labels is None:
        return sequences, None, columns
    return [each.observations for each in sequences], [each.states for each in sequences], columns
