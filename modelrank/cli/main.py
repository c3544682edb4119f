"""The entry point of the `modelrank` command, which gathers the commands of every module here."""

import atexit
import gc
import importlib
import os
import pkgutil
import sys
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

import typer

from modelrank import cli
from modelrank.cli.contents import Contents
from modelrank.cli.home import home_option
from modelrank.cli.interrupts import interruptible
from modelrank.cli.shared import show, tell
from modelrank.config.errors import ModelRankError
from modelrank.config.secrets import redact

app = typer.Typer(
    cls=Contents, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
for found in pkgutil.walk_packages(cli.__path__, f"{cli.__name__}."):
    if found.name != __name__:
        module = importlib.import_module(found.name)
        if hasattr(module, "app"):
            app.add_typer(module.app)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        show(version("modelrank"))
        raise typer.Exit


@app.callback()
def root(
    home: Annotated[
        Path | None,
        typer.Option(
            help="The folder of your settings and data. Default: MODELRANK_HOME or ~/.modelrank."
        ),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    """Find out which language model forecasts the real future best for the money.

    Strategies bet play money, called mana, on forecasts from a model drawn at random for each turn.
    """
    home_option.set(home)


def _home_first(arguments: list[str]) -> list[str]:
    """Moves --home to the front of the arguments, so that a user may type it after the command."""
    for index, argument in enumerate(arguments):
        end = index + (2 if argument == "--home" else 1)
        if argument.partition("=")[0] == "--home" and end <= len(arguments):
            return arguments[index:end] + arguments[:index] + arguments[end:]
    return arguments


def main(arguments: list[str] | None = None) -> None:
    """Runs a command. An error prints a message and exits with 1, unless MODELRANK_DEBUG is set."""
    # NumPy gets one thread: our matrices are small, and on a busy machine more threads spend longer
    # waiting for each other than they save.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # This skips the garbage collection at exit, which would only delay the shell's prompt.
    atexit.register(gc.freeze)
    # Tables and exports hold characters that the locale's own encoding may lack.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    try:
        with interruptible():
            given = sys.argv[1:] if arguments is None else arguments
            app(_home_first(given), prog_name="modelrank")
    except Exception as error:
        if os.environ.get("MODELRANK_DEBUG"):
            raise
        tell(redact(_message(error)))
        sys.exit(1)


def _message(error: Exception) -> str:
    if isinstance(error, ModelRankError | OSError):
        return str(error)
    if cause := getattr(error, "orig", None):
        return f"The database failed: {cause}"
    return f"Unexpected {type(error).__name__}: {error}\nSet MODELRANK_DEBUG=1 for the traceback."
