"""Defines `modelrank export` and `audit`, which write out and check the ledger's records."""

from dataclasses import replace
from itertools import islice
from typing import Annotated

import typer

from modelrank.cli.shared import home_of, ledger_of, now, show, show_lines
from modelrank.config.errors import ModelRankError

app = typer.Typer()
MAX_FAULTS_SHOWN = 50


@app.command()
def export(
    context: typer.Context,
    table: Annotated[
        str, typer.Argument(help="markets, bets, forecasts, calls, tape... A wrong name lists all.")
    ],
    whole: Annotated[
        bool, typer.Option("--whole", help="Do not shorten a tape that is too large to read back.")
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
    home = home_of(context)
    wanted = find(table, exports.EXPORTS | {"submissions": private})
    settings = home.settings()
    with ledger_of(home) as ledger, ledger.read_to_show() as session:
        source = exports.source_of(session, now(), settings.pool)
        show_lines(wanted.lines(replace(source, whole=whole)))


@app.command()
def audit(
    context: typer.Context,
    head: Annotated[
        list[str] | None,
        typer.Option(metavar="HASH", help="A head that you kept. The chain must still hold it."),
    ] = None,
) -> None:
    """Check the ledger against itself and its seal. Exits 0 only if it is whole."""
    from modelrank.ledger import seal, seal_audit
    from modelrank.market.audit import audit_ledger

    heads = [seal_audit.read_head(text) for text in head or ()]
    with ledger_of(home_of(context), create=False) as ledger, ledger.read() as session:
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
