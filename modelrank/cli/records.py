"""`export` and `audit`."""

import sys
from itertools import islice
from typing import Annotated

import typer

from modelrank.cli.shared import home_of, ledger_of, show

app = typer.Typer()
MAX_FAULTS_SHOWN = 50


@app.command()
def export(
    context: typer.Context,
    table: Annotated[
        str, typer.Argument(help="markets, bets, forecasts, calls, tape... A wrong name lists all.")
    ],
) -> None:
    """Write a table as CSV, in ledger order and at full precision."""
    from modelrank.config.clock import SystemClock
    from modelrank.feeds.csv_out import csv_lines
    from modelrank.ledger import exports

    home, wanted = home_of(context), exports.find(table, exports.EXPORTS)
    settings = home.settings()
    with ledger_of(home) as ledger, ledger.read() as session:
        rows = wanted.rows(exports.view_of(session, SystemClock().now(), settings.models))
        sys.stdout.buffer.writelines(line.encode() for line in csv_lines(wanted.columns, rows))


@app.command()
def audit(context: typer.Context) -> None:
    """Check the ledger against itself. Exits 0 only if it is whole."""
    from modelrank.config.errors import ModelRankError
    from modelrank.market.audit import audit_ledger

    with ledger_of(home_of(context), create=False) as ledger, ledger.read() as session:
        faults = list(islice(audit_ledger(session), MAX_FAULTS_SHOWN))
    if faults:
        show("\n".join(faults))
        raise ModelRankError("The ledger is not whole.")
    show("The ledger is whole: bets, positions, payouts, cash, outcomes and spend all agree.")
