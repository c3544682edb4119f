"""Serves the leaderboard for any period or for all time, and its stored copies (snapshots)."""

from fastapi.responses import HTMLResponse

from modelrank.config.errors import NotFound
from modelrank.leaderboard import snapshots, verdicts
from modelrank.ledger import windows
from modelrank.web.board_charts import profit_against_spend, skill_against_cost
from modelrank.web.context import Context, PageContext
from modelrank.web.pages import Nav, page, page_router
from modelrank.web.queries import boards, notices
from modelrank.web.queries.boards import BoardChoice, ChosenBoard, Reading, is_overdue, of_snapshot
from modelrank.web.queries.paging import PageNumber

router = page_router()
NAV = Nav("Leaderboard", "/", order=10, also=("/snapshots",))


@router.get("/")
def leaderboard(context: PageContext, view: ChosenBoard) -> HTMLResponse:
    reading = boards.reading_of(context, view)
    last = next(iter(snapshots.page(context.session, 1)), None)
    live = context.replay_time is None and view.window is None
    stale = live and last is not None and is_overdue(last.time, context.settings, context.now)
    return _board(
        context,
        view,
        reading,
        snapshot=None,
        last=last,
        stale=stale,
        citable=boards.last_snapshot_of(context, reading.board),
        told=notices.of_board(context, view, reading.board),
        offers=boards.catch_up_offers(context, view, reading),
    )


@router.get("/snapshots/{address}")
def snapshot_page(context: PageContext, address: str, all_time: bool = False) -> HTMLResponse:
    snapshot = boards.snapshot_at(context, address)
    reading = of_snapshot(snapshot, all_time=all_time)
    view = boards.view_of(context, reading.board.window, all_time)
    told = notices.of_snapshot(context, snapshot.time, reading.board)
    return _board(
        context, view, reading, snapshot=snapshot, citable=None, stale=False, told=told, offers=[]
    )


def _board(context: Context, view: BoardChoice, reading: Reading, **more: object) -> HTMLResponse:
    board = reading.board
    return page(
        context,
        "leaderboard.html",
        view=view,
        reading=reading,
        board=board,
        behind=reading.rows_behind,
        pick=verdicts.the_pick(board),
        caveats=verdicts.caveats(board),
        deploy=verdicts.what_to_deploy(board),
        answers=verdicts.both(board),
        skill_chart=skill_against_cost(board),
        profit_chart=profit_against_spend(board.models),
        # A stored board's page must never change, and only the latest one keeps the skills by
        # subject and horizon. So no stored board shows them.
        slices=None if more["snapshot"] else reading.slices,
        **more,
    )


@router.get("/snapshots")
def history(context: PageContext, number: PageNumber = 1) -> HTMLResponse:
    found = boards.snapshot_list(context, number)
    if number > 1 and not found.rows:
        raise NotFound(f"The snapshots do not run to a page {number}.")
    spans = windows.spans(context.session)
    return page(context, "history.html", found=found, number=number, spans=spans)
