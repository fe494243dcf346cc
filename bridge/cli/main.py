"""The entry point. Commands import the library when they run, so that --help loads none of it."""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

import typer

from bridge.cli import models, queries
from bridge.cli.output import in_shell_words, tell
from bridge.core.errors import BridgeError
from bridge.inputs.notices import FileNotice

BAD_INPUT, INTERRUPTED = 2, 130

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    queries.compare,
    queries.infer,
    queries.explain,
    queries.plan,
    queries.sample,
    models.fit,
    models.convert,
    models.examples,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("pgm-bridge", version("pgm-bridge"))
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Exact, sampled and variational answers from a graphical model, and a verdict on which to trust.

    Start with: pgm-bridge compare weather
    """


def run(arguments: Sequence[str] | None = None) -> None:
    """Run one command, and exit with its status."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", FileNotice)
        warnings.showwarning = lambda message, *place: tell(f"Note: {in_shell_words(str(message))}")
        try:
            _run_and_flush(arguments)
        except BridgeError as error:
            tell(f"Error: {in_shell_words(str(error))}")
            sys.exit(BAD_INPUT)
        except MemoryError:
            tell("Error: There is not enough memory for this job.")
            sys.exit(BAD_INPUT)
        except OSError as error:  # a named file's errors are BridgeErrors, so this is mostly standard output
            tell(f"Error: {error.filename or 'The output cannot be written'}: {error.strerror or error}.")
            with suppress(OSError):
                sys.stdout.close()  # or Python would try again on its way out
            sys.exit(BAD_INPUT)


def _run_and_flush(arguments: Sequence[str] | None) -> None:
    try:
        app(arguments, prog_name="pgm-bridge")
    finally:
        sys.stdout.flush()


def _run_until_interrupted() -> None:
    """Ctrl-C unwinds the command, so that it tidies up. Whatever a library then makes of that, the status is 130.

    It is raised as SystemExit, since PyMC takes a KeyboardInterrupt to mean that the draws so far are wanted.
    """
    interrupts = []

    def interrupt(number: int, frame: object) -> None:
        interrupts.append(number)
        signal.signal(number, lambda *_: os._exit(INTERRUPTED))
        sys.exit(INTERRUPTED)

    def on_unraisable(event: Any) -> None:  # the compiler's callbacks cannot pass an exception on
        os._exit(INTERRUPTED) if interrupts else sys.__unraisablehook__(event)

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = on_unraisable
    try:
        run()
    finally:
        if interrupts:
            os._exit(INTERRUPTED)  # without waiting for threads that are still in compiled code


def main() -> None:
    # Looking for cycles among the libraries' objects, on import and again at exit, takes a quarter of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if hasattr(signal, "SIGPIPE"):  # end without a word when the reader does, as in `pgm-bridge ... | head`
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    _run_until_interrupted()
