"""Defines `modelrank consensus`, which prints the entrants' combined forecasts of open markets."""

from enum import StrEnum
from typing import Annotated

import typer

from modelrank.cli.shared import (
    AsJson,
    home_of,
    now,
    reading,
    say,
    show,
    show_json,
    show_lines,
    show_table,
)
from modelrank.config.errors import ModelRankError
from modelrank.display.formats import count, day
from modelrank.leaderboard import columns

app = typer.Typer()
ROWS_SHOWN = 20


class Sort(StrEnum):
    DISAGREEMENT = "disagreement"
    SPREAD = "spread"
    CLOSE = "close"
    AGE = "age"


@app.command()
def consensus(
    context: typer.Context,
    subject: Annotated[str | None, typer.Option(help="Only markets on this subject.")] = None,
    closes_within: Annotated[
        float | None, typer.Option(min=0, metavar="DAYS", help="Only those that close this soon.")
    ] = None,
    sort: Annotated[
        Sort, typer.Option(case_sensitive=False, help="The order.")
    ] = Sort.DISAGREEMENT,
    limit: Annotated[
        int | None, typer.Option(min=0, help="Rows; 0 for all. Default: 20, or all as JSON or CSV.")
    ] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, at full precision.")] = False,
) -> None:
    """Show the fleet's forecast of each open market, beside its price."""
    from modelrank.feeds.exporting import csv_lines
    from modelrank.leaderboard.consensus import CAUTION, COLUMNS, chosen, outlooks, record_of
    from modelrank.ledger import meta

    if as_json and as_csv:
        raise ModelRankError("Give --json or --csv, not both.")
    min_groups = home_of(context).settings().leaderboard.min_groups
    with reading(context) as session:
        time = meta.replay_time(session) or now()
        every = outlooks(session, time)
        record = record_of(session, time, min_groups)
    found = chosen(every, time, subject=subject, closes_within=closes_within, sort=sort)
    if limit is None and not as_json and not as_csv:
        limit = ROWS_SHOWN
    rows = found[: limit or None]
    if as_json:
        show_json({"as_of": time, "record": record, "items": rows})
        return
    if as_csv:
        show_lines(csv_lines(COLUMNS, map(vars, rows)))
        return
    if not rows:
        say("No open market closes that soon." if every else "No open market has a forecast yet.")
    else:
        shown = [x for x in columns.OUTLOOK if x not in (columns.MEDIAN, columns.ENTRANTS)]
        cells = ([r.question, day(r.closes_at), *(c.text(r) for c in shown)] for r in rows)
        show_table(("Question", "Closes", *shown), cells, left=2)
        show()
    if len(rows) < len(found):
        say(f"These are {len(rows):,} of {len(found):,}; --limit 0 shows all.")
    if lacking := sum(row.consensus is None for row in found):
        say(f"A consensus needs three entrants, and is lacking for {count(lacking, 'market')}.")
    say(record.in_words())
    say(CAUTION)
