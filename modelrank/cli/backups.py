"""Defines `modelrank backup`, `restore` and `move`, which copy the ledger."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.shared import home_of, ledger_of, now, show, tell
from modelrank.config.errors import ModelRankError
from modelrank.display.formats import count

if TYPE_CHECKING:
    from modelrank.operations.backups import Copied

app = typer.Typer()
EvenIfFaulty = Annotated[
    bool, typer.Option("--even-if-faulty", help="Copy a ledger that fails its audit.")
]


@app.command()
def backup(
    context: typer.Context, file: Annotated[Path, typer.Argument(help="A new file.")]
) -> None:
    """Save the ledger, the settings and the mandates to one file, while the fleet runs."""
    from modelrank.operations.backups import back_up

    home = home_of(context)
    with ledger_of(home, create=False) as ledger:
        copied = back_up(home, ledger, file.expanduser())
    _report(copied, f"Saved to {file}")
    if copied.fault:
        raise ModelRankError("The backup is exact, but the ledger is not whole.")


@app.command()
def restore(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="Written by `backup`, from either database.")],
    even_if_faulty: EvenIfFaulty = False,
) -> None:
    """Load a backup into an empty home or database."""
    from modelrank.operations import backups

    copied = backups.restore(file.expanduser(), home_of(context), even_if_faulty=even_if_faulty)
    _report(copied, "Restored")


@app.command()
def move(
    context: typer.Context,
    url: Annotated[str, typer.Argument(help="An empty database: postgresql://user@host/name.")],
    even_if_faulty: EvenIfFaulty = False,
) -> None:
    """Move the home's SQLite ledger to PostgreSQL. Stop the fleet first."""
    from modelrank.operations import backups

    _report(backups.move(home_of(context), url, now(), even_if_faulty=even_if_faulty), "Moved")
    tell("Set MODELRANK_DATABASE_URL to that URL from now on. The SQLite file is kept, paused.")


def _report(copied: "Copied", done: str) -> None:
    show(f"{done}: {copied.rows:,} rows, read back and compared.")
    if copied.files:
        show(f"With them: {count(copied.files, 'file')} of the home.")
    for path in copied.outside:
        tell(f"{path} lies outside the home, and is not in the backup. Keep it yourself.")
    for path in copied.beside:
        tell(f"The home's own file was kept. The backup's is at {path}.")
    show(f"The audit fails: {copied.fault}" if copied.fault else "The audit passes.")
    if copied.head:
        show(f"The seal's head is {copied.head}.")
