"""Defines `modelrank board`, which prints the leaderboard.

A *panel* is every entrant's answer to the same market. The *pick* is the entrant that is the best
choice for its skill and cost together. A *window* is a period of the board under one set of rules.
"""

import gc
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from modelrank.cli.home import demo_advice, home_ledger, home_settings
from modelrank.cli.shared import AsJson, folded, now, say, show, show_json, show_table, tell
from modelrank.display.formats import MISSING, dollars, figure, listed, margin_of, ranks
from modelrank.leaderboard import columns

if TYPE_CHECKING:
    from modelrank.config.settings import Settings
    from modelrank.leaderboard.board import Board
    from modelrank.leaderboard.forecasters import Forecaster, PanelFigures
    from modelrank.leaderboard.slices import Slice
    from modelrank.leaderboard.standings import Reference, Standing
    from modelrank.ledger.database import Ledger

app = typer.Typer()
NAME_WIDTH, OVERVIEW_NAME_WIDTH = 22, 26
SCREEN_LINES = 23  # A terminal of 24 lines needs one for its prompt.
LINES_AROUND_TABLE = 3  # One above it, its headings, and one below it.
LEAST_TABLE_LINES = 4
PANEL_HEADINGS = "Model", columns.PANEL_SKILL, "Paper", "$/question", columns.MARKETS
AllTime = Annotated[
    bool,
    typer.Option(
        "--all-time",
        help="Keep retired models and disabled strategies; all windows unless one is named.",
    ),
]
Window = Annotated[int | None, typer.Option(help="Read this window. `export windows` lists them.")]
By = Annotated[
    Literal["subject", "horizon"] | None,
    typer.Option(
        case_sensitive=False, help="Split the scores of skill by subject, or by time to the close."
    ),
]


@app.command()
def board(
    context: typer.Context,
    as_json: AsJson = False,
    all_time: AllTime = False,
    window: Window = None,
    by: By = None,
    full: Annotated[bool, typer.Option("--full", help="Add every table, with its legend.")] = False,
) -> None:
    """Say which model to use, which is the best value, and which the best forecaster."""
    # The garbage collector is off because most of this command's time goes on imports, which leave
    # no garbage.
    gc.disable()
    context.call_on_close(gc.enable)
    from modelrank.leaderboard.board import build_board, scope_of, slices_in

    settings = home_settings()
    with home_ledger() as ledger:
        advice = demo_advice(ledger, "board")
        if advice and not as_json:
            show(advice)
            return
        with ledger.read() as session:
            scope = scope_of(session, settings, now(), window=window, all_time=all_time)
        result = build_board(scope)
        slices = getattr(slices_in(scope), f"by_{by}") if by else []
        if as_json:
            show_json(result.as_json() | ({f"by_{by}": list(map(asdict, slices))} if by else {}))
        elif by:
            _slices(result, by, slices)
        else:
            _show_board(result, full=full)
            print_offers(ledger, settings)
    if advice:
        tell(advice)


def print_board(ledger: "Ledger", settings: "Settings") -> None:
    """Prints the first screen of the leaderboard, at the end of a command that has changed it."""
    from modelrank.leaderboard.board import build_board, scope_of

    with ledger.read() as session:
        scope = scope_of(session, settings, now())
    _show_board(build_board(scope), full=False)


def _show_board(result: "Board", *, full: bool) -> None:
    """Prints the leaderboard, or says why it is empty."""
    if result.models:
        _answer(result, full=full)
        if full:
            _details(result)
    elif result.window is None and not result.active_strategies:
        show("The ledger is empty. Try `modelrank demo`, `modelrank replay` or `modelrank run`.")
    else:
        show("No model in the pool has run yet. `modelrank board --all-time` shows retired ones.")


def print_offers(ledger: "Ledger", settings: "Settings", into: Path | None = None) -> None:
    """Prints the `modelrank catch-up` command for each model or bot that missed past questions.

    `into` is the folder of a replay's ledger, which the suggested command then names.
    """
    from modelrank.fleet.catch_up.missed import offers

    with ledger.read() as session:
        for offer in offers(session, settings, now(), into).values():
            say(offer)


def _answer(result: "Board", *, full: bool) -> None:
    """Prints the recommended model, a table of all, the best value and the best forecaster.

    Unless `full` is set, the table's last rows are left out so that everything fits one screen.
    """
    from modelrank.leaderboard import verdicts

    pick = verdicts.the_pick(result)
    above = " ".join([f"{pick.headline}.", pick.reason, *verdicts.caveats(result)])
    below = [f"{told.question}: {told.headline}. {told.reason}" for told in verdicts.both(result)]
    below += ["", f"{_title(result)}. Spend {dollars(result.spend_usd)}, on wakeups."]
    if result.bill_usd is not None and result.bill_by_purpose.keys() - {"fleet"}:
        below.append(f"The whole bill is {dollars(result.bill_usd)}: {result.bill_in_words}.")
    below += _cautions(result)
    rows = shown = _overview(result)
    if not full:
        below.append("`modelrank board --full` adds the other tables, and what the figures mean.")
        prose = sum(folded(text).count("\n") + 1 for text in (above, *below))
        room = max(SCREEN_LINES - prose - LINES_AROUND_TABLE, LEAST_TABLE_LINES)
        ends = accumulate(row[0].count("\n") + 1 for row in rows)
        shown = [row for row, end in zip(rows, ends, strict=True) if end <= room]
    say(above)
    show()
    ratio = columns.RESOLVED_PER_USD
    show_table(("Model", columns.PANEL_SKILL, "$/question", ratio, "Value rank"), shown)
    show(f"... and {len(rows) - len(shown):,} more." if len(shown) < len(rows) else "")
    for text in below:
        say(text)


def _overview(result: "Board") -> list[list[str]]:
    """Returns a table row for each model, with the recommended model and its rivals first."""
    on_panels = {row.model_id: row for row in result.candidates}
    places = {model_id: place for place, model_id in enumerate(on_panels) if result.pick}
    rows = []
    for standing in sorted(result.models, key=lambda s: places.get(s.model_id, len(places))):
        row = on_panels.get(standing.model_id)
        panel = [skill_cell(row), columns.QUESTION_COST.text(row)] if row else [MISSING, MISSING]
        rank = "too early" if standing.is_ranked and standing.too_early else _rank(result, standing)
        name = _name(standing, OVERVIEW_NAME_WIDTH)
        rows.append([name, *panel, columns.RESOLVED_PER_USD.text(standing), rank])
    return rows


def _details(result: "Board") -> None:
    """Prints the further tables and the legend that --full adds."""
    from modelrank.leaderboard.verdicts import what_to_deploy

    show()
    for sentence in what_to_deploy(result):
        say(sentence)
    say(
        f"Strategies {result.active_strategies:,}, decisions {result.decisions:,}, "
        f"trades {result.trades:,}."
    )
    show()
    _ranking(result)
    show()
    _trading(result.models)
    show()
    references = {f"({row.name})": row for row in result.references if row.forecasts}
    _forecasting({**{_name(row): row for row in result.models}, **references})
    show()
    _events(result.models)
    if result.forecasters.models:
        _forecasters(result.forecasters.models)
        show()
    for note in _legend(result):
        say(note)


def _title(result: "Board") -> str:
    title = "All time"
    if result.window_start:
        until = f" to {result.window_end:%Y-%m-%d}" if result.window_end else ""
        title = f"Window {result.window}, from {result.window_start:%Y-%m-%d}{until}"
    if result.all_time:
        title += ", with retired models and disabled strategies"
    return f"Replay of past markets. {title}" if result.replay else title


def _ranking(result: "Board") -> None:
    ratio, unwind = columns.RESOLVED_PER_USD, columns.UNWIND_PER_USD
    rows = (
        [
            _rank(result, s),
            _name(s),
            ratio.text(s),
            "too early" if s.too_early else ratio.ends(s.intervals.get(ratio.field)),
            unwind.text(s),
            figure(s.resolved_groups),
        ]
        for s in result.models
    )
    show_table(("Rank", "Model", ratio, "95% interval", unwind, "n"), rows, left=2)


def _trading(models: Sequence["Standing"]) -> None:
    plain = columns.RESOLVED, columns.OPEN, columns.BETS
    rows = (
        [
            _name(s),
            *(column.text(s) for column in plain),
            columns.SPEND.text(s) + ("†" if s.at_list_price else ""),
            f"{columns.WIN_RATE.text(s)} ({s.decided_holdings:,})",
        ]
        for s in models
    )
    show_table(("Model", *plain, columns.SPEND, f"{columns.WIN_RATE} (n)"), rows)


def _forecasting(named: Mapping[str, "Standing | Reference"]) -> None:
    brier, skill = columns.BRIER, columns.SKILL
    rows = (
        [
            name,
            brier.text(s),
            skill.text(s),
            skill.ends(s.intervals.get("skill")),
            figure(s.forecasts),
        ]
        for name, s in named.items()
    )
    show_table(("Model", brier, skill, "95% interval", "n"), rows)


def _events(models: Sequence["Standing"]) -> None:
    """Prints the models' scores on questions that span several markets.

    Each kind gets a table: choices among outcomes, and ladders of thresholds.
    """
    for counted, scores in columns.EVENT_TABLES:
        if answered := [s for s in models if counted.value(s)]:
            rows = ([_name(s), *(x.text(s) for x in (*scores, counted))] for s in answered)
            show(f"On {counted.field}, each scored as one question:")
            show_table(("Model", columns.BRIER, *scores[1:], "n"), rows)
            show()


def _forecasters(models: Sequence["Forecaster"]) -> None:
    show("On panels, where all answer the same questions (without caught-up answers):")
    rows = ([ranks(row.rank_range).replace("–", "-"), *panel_cells(row)] for row in models)
    show_table(("Rank", *PANEL_HEADINGS), rows, left=2)


def _slices(result: "Board", by: str, slices: Sequence["Slice"]) -> None:
    from modelrank.leaderboard.verdicts import no_panels

    if not result.forecasters.models:
        say(no_panels(result))
        return
    say(_title(result))
    for part in slices:
        show()
        say(f"{by.title()}: {part.name}")
        show_table(PANEL_HEADINGS, map(panel_cells, part.models))
    show()
    say(columns.ABOUT_SLICES if slices else "No panel row counts yet.")


def panel_cells(row: "PanelFigures") -> list[str]:
    """Returns one model's cells for a table with the headings `PANEL_HEADINGS`."""
    return [
        textwrap.fill(row.model, NAME_WIDTH),
        skill_cell(row),
        columns.PAPER_PROFIT.text(row),
        columns.QUESTION_COST.text(row) + "‡" * row.cost_is_stated,
        columns.MARKETS.text(row),
    ]


def skill_cell(row: "PanelFigures") -> str:
    """Returns a model's skill with its margin of error, as in "+0.0120 ± 0.0050".

    Skill is the market's Brier score less the model's, on the questions put to all models.
    """
    skill = columns.PANEL_SKILL
    return f"{skill.text(row)} {margin_of(row.skill, row.margin, skill.write)}".strip()


def _rank(result: "Board", s: "Standing") -> str:
    return ranks(result.value_rank(s)).replace("–", "-")


def _name(s: "Standing", width: int = NAME_WIDTH) -> str:
    """Returns a model's name with its footnote marks, wrapped to `width`.

    The name is never cut short, since long names often differ only at the end.
    """
    marks = "*" * s.local + "‡" * s.cost_is_stated
    return textwrap.fill(s.model + marks + " (retired)" * (not s.in_pool), width)


def _cautions(result: "Board") -> Iterator[str]:
    """Yields the notes without which the board's first screen could mislead."""
    models = result.models
    if gone := result.left_out.models + result.left_out.strategies:
        yield f"Left out, as retired or disabled since: {listed(gone)}. --all-time keeps them."
    if result.window_reason and result.window != 1:
        yield f"Why this window began: {result.window_reason}"
    if result.panels_from:
        yield f"Panels' scores carry over from {result.panels_from:%Y-%m-%d}."
    yield from map(str, result.excluded)
    unpriced = [s.model for s in models if s.calls and s.spend_usd is None]
    if unpriced and result.spend_usd is not None:
        yield f"The total spend leaves out {listed(unpriced)}, of unknown cost."
    if any(s.local for s in models):
        yield "* Local model: its spend is electricity."
    if any(s.cost_is_stated for s in models):
        yield columns.ABOUT_STATED
    if result.replay and not result.withheld:
        yield "A replay flatters any model that was trained after its outcomes."


def _legend(result: "Board") -> Iterator[str]:
    models = result.models
    if any(s.tied_with for s in models):
        yield "A range of ranks is a tie: the record cannot tell those models apart."
    if thin := [f"{s.model} about {s.groups_needed} more" for s in models if s.too_early]:
        yield f"Too early: a rank needs n = {result.min_groups}. Needed: {', '.join(thin)}."
    mended = [
        f"{s.model} {s.mended_answers:,} of {s.event_answers:,}" for s in models if s.mended_answers
    ]
    if mended:
        yield f"Answers to events that could not hold, and were mended: {', '.join(mended)}."
    if spoilt := [f"{each.event} ({each.reason})" for each in result.conflicts]:
        yield f"Paid, but not scored as events: {listed(spoilt, 3)}. See `modelrank export events`."
    yield "n: resolved groups of related markets; decided holdings; scored forecasts."
    for column in (columns.RESOLVED_PER_USD, columns.OPEN, columns.PANEL_SKILL, columns.SKILL):
        yield f"{column}: {column.about}"
    if result.forecasters.models:
        yield "±: a margin that holds at any reading. Paper: mana, each answer bet alone."
        yield "`modelrank versus A B` compares two models; `board --by subject` slices."
    if any(s.resolved_per_usd is None for s in models):
        yield "A ratio is n/a when nothing was spent or no cost is known."
    if any(s.at_list_price for s in models):
        yield "† At list price: the provider reported tokens, not a cost."
