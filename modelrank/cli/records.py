"""Defines `modelrank export`, `audit`, `backup`, `restore` and `move`.

They write out, check and copy the ledger's records.
"""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.home import find_home, home_ledger, home_settings
from modelrank.cli.shared import now, show, show_lines, tell
from modelrank.config.errors import ModelRankError
from modelrank.display.formats import count

if TYPE_CHECKING:
    from modelrank.operations.backups import Copied

app = typer.Typer()
MAX_FAULTS_SHOWN = 50
EvenIfFaulty = Annotated[
    bool, typer.Option("--even-if-faulty", help="Copy a ledger that fails its audit.")
]


@app.command()
def export(
    table: Annotated[
        str,
        typer.Argument(
            help="Such as markets, bets, forecasts or calls, or tape, which `replay` can read. "
            "A wrong name lists all."
        ),
    ],
    whole: Annotated[
        bool,
        typer.Option(
            "--whole", help="Keep all of `export tape`, even if `replay` cannot read so much."
        ),
    ] = False,
) -> None:
    """Write a table as CSV, in ledger order and at full precision."""
    from modelrank.feeds.exporting import Export, find
    from modelrank.leaderboard import exports
    from modelrank.venues.reports import SUBMISSIONS

    # This table is not among the site's downloads, since only the operator may see Metaculus's
    # questions.
    private: Export[exports.ExportSource] = Export(
        SUBMISSIONS.header, lambda x: SUBMISSIONS.rows(x.session)
    )
    wanted = find(table, exports.EXPORTS | {"submissions": private})
    settings = home_settings()
    with home_ledger() as ledger, ledger.read_to_show() as session:
        source = exports.source_of(session, now(), settings.pool)
        show_lines(wanted.lines(replace(source, whole=whole)))


@app.command()
def audit(
    head: Annotated[
        list[str] | None,
        typer.Option(metavar="HASH", help="A head that you kept. The chain must still hold it."),
    ] = None,
) -> None:
    """Check that the ledger adds up and its hash chain shows no change. Exits 0 only if so."""
    from modelrank.ledger import seal, seal_audit
    from modelrank.market.audit import audit_ledger

    heads = [seal_audit.read_head(text) for text in head or ()]
    with home_ledger(create=False) as ledger, ledger.read() as session:
        faults = list(islice(audit_ledger(session, heads), MAX_FAULTS_SHOWN))
        newest, unsealed = seal.head(session), seal_audit.unsealed_rows(session)
    if faults:
        show("\n".join(faults))
        raise ModelRankError("The ledger is not whole.")
    show("The ledger is whole: bets, positions, payouts, cash, outcomes and spend all agree.")
    if newest:
        show(f"The seal holds. Its head is {newest}.")
    if unsealed:
        show(f"Rows not sealed yet: {unsealed:,}.")


@app.command()
def backup(file: Annotated[Path, typer.Argument(help="A new file.")]) -> None:
    """Save the ledger, the settings and your strategies to one file. `run` need not be stopped."""
    from modelrank.operations.backups import back_up

    home = find_home()
    with home_ledger(create=False) as ledger:
        copied = back_up(home, ledger, file.expanduser())
    _report(copied, f"Saved to {file}")
    if copied.fault:
        raise ModelRankError("The backup is exact, but the ledger is not whole.")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="Written by `backup`, from either database.")],
    even_if_faulty: EvenIfFaulty = False,
) -> None:
    """Load a backup into an empty home or database."""
    from modelrank.operations import backups

    copied = backups.restore(file.expanduser(), find_home(), even_if_faulty=even_if_faulty)
    _report(copied, "Restored")


@app.command()
def move(
    url: Annotated[str, typer.Argument(help="An empty database: postgresql://user@host/name.")],
    even_if_faulty: EvenIfFaulty = False,
) -> None:
    """Move the home's SQLite ledger to PostgreSQL. Stop `modelrank run` first."""
    from modelrank.operations import backups

    _report(backups.move(find_home(), url, now(), even_if_faulty=even_if_faulty), "Moved")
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
