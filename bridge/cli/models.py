"""The commands about models themselves."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import bridge
from bridge.cli.arguments import Encoding, option
from bridge.cli.inputs import model_called
from bridge.cli.output import described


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
