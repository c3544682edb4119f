"""Finds what a reader must be told beside a page's figures: corrections, and changes of window.

A *correction* is a market's outcome that was later replaced or withdrawn. A *window* is a period of
the leaderboard under one set of rules.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise

from sqlmodel import col, func, select

from modelrank.leaderboard import verdicts
from modelrank.leaderboard.board import Board, coverage_of
from modelrank.leaderboard.consensus import load_views
from modelrank.leaderboard.corrections import Correction, bearing_on, read_corrections
from modelrank.leaderboard.selection import Selection
from modelrank.leaderboard.verdicts import Verdict
from modelrank.leaderboard.versus import model_named
from modelrank.ledger import windows
from modelrank.ledger.database import batches
from modelrank.ledger.tables import Market, Resolution, Wakeup
from modelrank.ledger.windows import Span
from modelrank.stats.consensus import MIN_ENTRANTS
from modelrank.web.context import Context
from modelrank.web.queries.boards import BoardChoice, any_reading_of


@dataclass(frozen=True)
class EarlierAnswer:
    """The verdict that the leaderboard of an earlier period gave, as computed at `time`."""

    window: int
    time: datetime
    verdict: Verdict


@dataclass(frozen=True)
class BoardNotices:
    """The notices that are shown around one leaderboard.

    A window is a period under one set of rules. `began` is the board's window, if it follows a
    `previous` one. `coming` is a window that has yet to begin. `earlier` is an earlier window's
    verdict, given while this one is too young to rank any model. `cut_short` is a stored board's
    window, if that window was later made to end before the board's last rows.
    """

    corrections: list[Correction]
    began: Span | None = None
    previous: Span | None = None
    coming: Span | None = None
    earlier: EarlierAnswer | None = None
    cut_short: Span | None = None


def of_board(context: Context, view: BoardChoice, board: Board) -> BoardNotices:
    spans = windows.spans(context.session)
    pairs = [pair for pair in pairwise(spans) if pair[1].number == board.window]
    previous, began = pairs[0] if pairs else (None, None)
    is_young = all(row.too_early for row in board.models)
    coming = [span for span in spans if span.start and span.start > context.ledger_time]
    return BoardNotices(
        corrections=corrections_of(context, selection_of(context, view), panels_too=True),
        began=began,
        previous=previous,
        coming=coming[0] if coming and view == BoardChoice() else None,
        earlier=_earlier_answer(context, began) if began and is_young else None,
    )


def of_snapshot(context: Context, time: datetime, board: Board) -> BoardNotices:
    """Returns the notices for a board that was stored at `time`.

    The corrections are those made after that time, to outcomes that were already known by then.
    """
    models = tuple(row.model_id for row in board.models)
    whole = coverage_of(context.session, context.members, context.now, board.window, all_time=True)
    found = corrections_of(context, Selection(replace(whole, models=models)), panels_too=True)
    later = [each for each in found if each.time > time]
    counted = {each.market for each in later if each.before_time <= time}
    end = whole.span.end
    runs_over = end and end != board.window_end and (board.replay or end < time)
    return BoardNotices(
        corrections=[each for each in later if each.market in counted],
        cut_short=whole.span if runs_over else None,
    )


def _earlier_answer(context: Context, span: Span) -> EarlierAnswer | None:
    """Returns the verdict of the last period before `span` in which a strategy ran, if any."""
    before = select(func.max(Wakeup.time)).where(col(Wakeup.time) < span.start)
    last = context.session.exec(before).one()
    number = last and windows.span_at(context.session, last).number
    if not number:
        return None
    reading = any_reading_of(context, BoardChoice(number))
    return EarlierAnswer(number, reading.time, _answer_of(reading.board))


def _answer_of(board: Board) -> Verdict:
    if board.pick or board.withheld:
        return verdicts.the_pick(board)
    return verdicts.best_forecaster(board) if board.candidates else verdicts.best_value(board)


def corrections_of(
    context: Context, selection: Selection, *, panels_too: bool = False
) -> list[Correction]:
    """Returns the corrected outcomes that affect the selected bets or forecasts.

    With `panels_too`, it also returns those that affect the selected answers to questions that all
    entrants were asked.
    """
    on_panels = selection if panels_too else None
    return bearing_on(context.session, _corrections(context), selection, on_panels)


def corrections_of_pair(context: Context, view: BoardChoice, a: str, b: str) -> list[Correction]:
    """Returns the corrected outcomes of the markets on which the two named models are compared."""
    found = _corrections(context)
    for name in (a, b):
        answered = selection_of(context, view, model_named(context.members, name))
        found = bearing_on(context.session, found, None, answered)
    return found


def corrections_of_consensus(context: Context) -> list[Correction]:
    """Returns the corrected outcomes of markets with enough answers for a combined forecast."""
    found = _corrections(context)
    agreed = set()
    for markets in batches(sorted({each.market for each in found})):
        views = load_views(context.session, list(markets), col(Market.id).in_(markets))
        agreed |= {markets[place] for place in views.market[views.entrants >= MIN_ENTRANTS]}
    return [each for each in found if each.market in agreed]


def selection_of(context: Context, view: BoardChoice, model_id: int | None = None) -> Selection:
    coverage = coverage_of(
        context.session, context.members, context.now, view.window, all_time=view.all_time
    )
    return Selection(coverage, model_id)


def _corrections(context: Context) -> list[Correction]:
    """Returns all of the ledger's corrected outcomes, cached until a new resolution is stored."""
    newest = context.session.exec(select(func.max(Resolution.id))).one()
    return context.cached("corrections", newest, lambda: read_corrections(context.session))
