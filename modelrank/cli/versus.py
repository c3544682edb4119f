"""Defines `modelrank versus`, which compares two models on the questions that both answered."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.board import AllTime, By, Slicing, Window
from modelrank.cli.shared import AsJson, home_of, now, reading, say, show, show_json, show_table
from modelrank.display.formats import margin_of, percent
from modelrank.leaderboard import columns

if TYPE_CHECKING:
    from modelrank.leaderboard.versus import Gap, NamedPart, Versus

app = typer.Typer()
DISAGREEMENTS_SHOWN = 3


@app.command()
def versus(
    context: typer.Context,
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

    settings = home_of(context).settings()
    with reading(context) as session:
        panels = load_panels(session, settings.pool)
        found = build_versus(
            session, panels, settings, now(), (a, b), window=window, all_time=all_time
        )
    if as_json:
        show_json(found)
        return
    _differences(found)
    if by:
        _slices(by, found.by_subject if by is Slicing.SUBJECT else found.by_horizon)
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
    say(standing_of_pair(found.groups, found.waiting, found.min_groups))


def _gap(gap: "Gap", write: Callable[[float | None], str]) -> str:
    return f"{write(gap.difference)} {margin_of(gap.difference, gap.margin, write)}".strip()


def _slices(by: Slicing, parts: Sequence["NamedPart"]) -> None:
    show()
    gaps = columns.SKILL_GAP, columns.PAPER_GAP
    rows = (
        [p.name, f"{p.markets:,}", *(_gap(getattr(p, c.field), c.write) for c in gaps)]
        for p in parts
    )
    show_table((by.value.title(), columns.MARKETS, *gaps), rows)
    say(columns.ABOUT_SLICES)


def _disagreements(found: "Versus") -> None:
    if found.disagreements:
        show("\nWhere they disagreed most:")
    for row in found.disagreements[:DISAGREEMENTS_SHOWN]:
        show()
        say(f"{row.question} (price {percent(row.price)}, outcome {row.outcome or 'not known'})")
        for name, said in ((found.a, row.a), (found.b, row.b)):
            say(f"- {name}, {percent(said.probability)}" + f": {said.reason}" * bool(said.reason))
