"""Serves the page that compares two models on the questions that both answered."""

from fastapi.responses import HTMLResponse

from modelrank.leaderboard import columns
from modelrank.leaderboard.verdicts import no_panels, of_pair, standing_of_pair
from modelrank.web import board_charts
from modelrank.web.context import PageContext
from modelrank.web.pages import Nav, page, page_router
from modelrank.web.queries import boards, notices
from modelrank.web.queries.boards import ChosenBoard

router = page_router()
NAV = Nav("Versus", "/versus", order=15)


@router.get("/versus")
def versus_page(
    context: PageContext, view: ChosenBoard, a: str | None = None, b: str | None = None
) -> HTMLResponse:
    board = boards.reading_of(context, view).board
    if a is None or b is None:
        return page(context, "pairs.html", view=view, board=board, no_panels=no_panels(board))
    found = boards.versus_of(context, view, a, b)
    return page(
        context,
        "versus.html",
        view=view,
        board=board,
        found=found,
        corrections=notices.corrections_of_pair(context, view, a, b),
        result=of_pair(found),
        standing=standing_of_pair(found),
        skill_chart=board_charts.gap_over_time(found, columns.SKILL_GAP),
        profit_chart=board_charts.gap_over_time(found, columns.PAPER_GAP),
    )
