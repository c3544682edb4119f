"""Defines `modelrank versus`, `whatif` and `consensus`, which read the entrants' stored answers.

A *panel* is every entrant's answer to the same market. No command here calls a model.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from modelrank.cli.board import PANEL_HEADINGS, AllTime, By, Window, panel_cells
from modelrank.cli.home import home_settings, reading
from modelrank.cli.shared import AsJson, now, say, show, show_json, show_lines, show_table
from modelrank.config.errors import ModelRankError
from modelrank.display.formats import count, day, fine_skill, give_or_take, margin_of, percent
from modelrank.leaderboard import columns

if TYPE_CHECKING:
    from modelrank.leaderboard.versus import Gap, NamedPart, Versus

app = typer.Typer()
DISAGREEMENTS_SHOWN = 3
OUTLOOKS_SHOWN = 20
Combine = Literal["median", "mean"]
Sort = Literal["disagreement", "spread", "close", "age"]


@app.command()
def versus(
    a: Annotated[str, typer.Argument(help="A model's name on the board.")],
    b: Annotated[str, typer.Argument(help="The model to compare it with.")],
    as_json: AsJson = False,
    by: By = None,
    all_time: AllTime = False,
    window: Window = None,
) -> None:
    """Compare two models on the questions that both answered."""
    from modelrank.leaderboard.answers import load_panels
    from modelrank.leaderboard.versus import build_versus

    settings = home_settings()
    with reading() as session:
        panels = load_panels(session, settings.pool)
        found = build_versus(
            session, panels, settings, now(), (a, b), window=window, all_time=all_time
        )
    if as_json:
        show_json(found)
        return
    _differences(found)
    if by:
        _slices(by, found.by_subject if by == "subject" else found.by_horizon)
    else:
        _disagreements(found)


def _differences(found: "Versus") -> None:
    from modelrank.leaderboard.verdicts import of_pair, standing_of_pair

    result = of_pair(found)
    say(f"{result.headline}. {result.reason}")
    show()
    say(f"{found.a} less {found.b}:")
    rows = []
    for column in columns.DIFFERENCES:
        gap = getattr(found, column.field)
        rows.append([f"{column} ({column.hint})", _gap(gap, column.write), gap.better or "unclear"])
    for column in columns.EVENT_GAPS:
        if (gap := getattr(found, column.field)).events:
            rows.append(
                [f"{gap.events:,} {column.field} ({column.hint})", _gap(gap, column.write), ""]
            )
    show_table(("", "Difference", "Better"), rows)
    show()
    say(standing_of_pair(found))


def _gap(gap: "Gap", write: Callable[[float | None], str]) -> str:
    return f"{write(gap.difference)} {margin_of(gap.difference, gap.margin, write)}".strip()


def _slices(by: str, parts: Sequence["NamedPart"]) -> None:
    show()
    gaps = columns.SKILL_GAP, columns.PAPER_GAP
    rows = (
        [p.name, f"{p.markets:,}", *(_gap(getattr(p, c.field), c.write) for c in gaps)]
        for p in parts
    )
    show_table((by.title(), columns.MARKETS, *gaps), rows)
    say(columns.ABOUT_SLICES)


def _disagreements(found: "Versus") -> None:
    if found.disagreements:
        show("\nWhere they disagreed most:")
    for row in found.disagreements[:DISAGREEMENTS_SHOWN]:
        show()
        say(f"{row.question} (price {percent(row.price)}, outcome {row.outcome or 'not known'})")
        for name, said in ((found.a, row.a), (found.b, row.b)):
            say(f"- {name}, {percent(said.probability)}" + f": {said.reason}" * bool(said.reason))


@app.command()
def whatif(
    entrants: Annotated[
        list[str] | None, typer.Argument(help="Its members, by name. Default: all.")
    ] = None,
    combine: Annotated[
        Combine, typer.Option(case_sensitive=False, help="How their probabilities become one.")
    ] = "median",
    extremize: Annotated[float, typer.Option(help="Multiplies the log odds.")] = 1.0,
    as_json: AsJson = False,
    all_time: AllTime = False,
    window: Window = None,
) -> None:
    """Score an ensemble of models from their stored answers, before paying to run it."""
    from modelrank.entrants.ensemble import pooled
    from modelrank.leaderboard.what_if import CAUTION, what_if

    if not 0 < extremize <= 10:
        raise ModelRankError("--extremize must be above 0, and at most 10.")
    settings = home_settings()
    rule = partial(pooled, combine=combine, extremize=extremize)
    with reading() as session:
        found = what_if(
            session, settings, now(), entrants or (), rule, window=window, all_time=all_time
        )
    if as_json:
        show_json(found)
        return
    markets = count(found.ensemble.markets, "market")
    say(f"The {combine} of {count(len(found.members), 'entrant')}, on {markets} that all answered.")
    show()
    show_table(PANEL_HEADINGS, map(panel_cells, [found.ensemble, *found.members]))
    show()
    lead = found.lead_over_best
    gap = f"{fine_skill(lead.difference)} {give_or_take(lead.margin, fine_skill)}"
    say(f"Its skill less that of its best member, {found.members[0].model}, is {gap}.")
    if found.caught_up:
        say(f"That rests on {count(found.caught_up, 'caught-up answer')}.")
    if found.ensemble.cost_is_stated:
        say("‡ A service's cost is its own word.")
    say(CAUTION)


@app.command()
def consensus(
    subject: Annotated[str | None, typer.Option(help="Only markets on this subject.")] = None,
    closes_within: Annotated[
        float | None, typer.Option(min=0, metavar="DAYS", help="Only those that close this soon.")
    ] = None,
    sort: Annotated[Sort, typer.Option(case_sensitive=False, help="The order.")] = "disagreement",
    limit: Annotated[
        int | None, typer.Option(min=0, help="Rows; 0 for all. Default: 20, or all as JSON or CSV.")
    ] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, at full precision.")] = False,
) -> None:
    """Show the models' combined forecast of each open market, beside its price."""
    from modelrank.feeds.exporting import csv_lines
    from modelrank.leaderboard.consensus import CAUTION, COLUMNS, chosen, outlooks, record_of
    from modelrank.ledger import meta

    if as_json and as_csv:
        raise ModelRankError("Give --json or --csv, not both.")
    min_groups = home_settings().leaderboard.min_groups
    with reading() as session:
        time = meta.replay_time(session) or now()
        every = outlooks(session, time)
        record = record_of(session, time, min_groups)
    found = chosen(every, time, subject=subject, closes_within=closes_within, sort=sort)
    if limit is None and not as_json and not as_csv:
        limit = OUTLOOKS_SHOWN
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
