"""Serves the page of a wakeup, which is one turn of a strategy: its calls, forecasts and bets."""

from collections.abc import Sequence
from contextlib import suppress

from fastapi.responses import HTMLResponse
from pydantic import TypeAdapter
from sqlmodel import Session, col, select

from modelrank.entrants import parts
from modelrank.forms.binary import BinaryForm
from modelrank.ledger.tables import Bet, Call, Forecast, Model, Strategy, Wakeup
from modelrank.ledger.tables.market_events import EventAnswer
from modelrank.operations.explain import rows_of_wakeup, unanswered_call
from modelrank.router import die, spend
from modelrank.router.request import InvalidReply
from modelrank.stats.coherence import TOLERANCE
from modelrank.stats.events import Event
from modelrank.web.context import Context, PageContext
from modelrank.web.links import PathId
from modelrank.web.pages import page, page_router
from modelrank.web.queries import panels, records

router = page_router()
_EVENTS = TypeAdapter(list[Event])


@router.get("/wakeups/{name:path}")
def wakeup_page(context: PageContext, name: PathId) -> HTMLResponse:
    session = context.session
    wakeup = records.find(session, Wakeup, name)
    forecasts = rows_of_wakeup(session, Forecast, name)
    every_call = rows_of_wakeup(session, Call, name)
    calls = [call for call in every_call if call.purpose == "fleet"]
    costs = spend.by_call(session, Call.wakeup == name)
    made_of = parts.parts_of(calls, costs)
    shown = [call for call in calls if parts.is_talk(call) or _is_paid_lookup(call)]
    shown.sort(key=lambda call: made_of.numbers.get(call.key, 0))
    panel = panels.of_wakeup(session, name)
    return page(
        context,
        "wakeup.html",
        wakeup=wakeup,
        strategy=session.get_one(Strategy, wakeup.strategy),
        faces=_faces(context, wakeup),
        calls=shown,
        costs=costs,
        unknown_costs=sum(spend.is_billed(call) and call.cost_usd is None for call in shown),
        parts=made_of,
        mended=_mended(session, wakeup),
        said=_said(context, wakeup, calls, forecasts),
        panel=panel,
        panel_costs={
            key: costs.of(parts.under(own[0].attempt, every_call))
            for key, own in panel.items()
            if own
        },
        panel_parts=parts.on_panel(every_call, costs),
        read=parts,
        unanswered=unanswered_call(session, name, context.now),
        earlier_costs=records.cost_corrections(session, calls),
        forecasts=forecasts,
        bets=rows_of_wakeup(session, Bet, name),
        summaries=records.summaries_of(session, forecasts, *wakeup.markets),
    )


def _is_paid_lookup(call: Call) -> bool:
    return call.model_id is None and call.cost_usd != 0


def _mended(session: Session, wakeup: Wakeup) -> dict[str, float | None]:
    """Returns how far contradictory probabilities had to be changed in the answer that was bet on.

    Where the answer to a multi-market question was changed, each of its markets maps to the largest
    change within that question.
    """
    events = [event["id"] for event in wakeup.events]
    query = select(EventAnswer).where(col(EventAnswer.event).in_(events))
    own = EventAnswer.wakeup == wakeup.id, col(EventAnswer.on_panel).is_(False)
    found = session.exec(query.where(*own, col(EventAnswer.moved) > TOLERANCE))
    return {market: answer.moved for answer in found for market in answer.markets}


def _said(
    context: Context, wakeup: Wakeup, calls: Sequence[Call], forecasts: Sequence[Forecast]
) -> dict[str, float]:
    """Returns the probabilities that the model gave before contradictions in them were mended.

    They are keyed by market, and found by parsing its last reply again. The result is empty if that
    reply does not lead to the stored forecasts, as with an ensemble or a bot.
    """
    if not wakeup.events:
        return {}
    events = _EVENTS.validate_python(wakeup.events)
    legs = {market for event in events for market in event.markets}
    plain = {market: "" for market in wakeup.markets if market not in legs}
    form = BinaryForm(plain, context.settings.wakeup, events)
    stored = {row.market: row.raw for row in forecasts}
    replies = [call.reply for call in calls if call.status == "ok" and parts.is_talk(call)]
    with suppress(InvalidReply):
        answer = form.read(replies[-1] or "") if replies else None
        if answer and answer.probabilities == stored:
            return answer.said
    return {}


def _faces(context: Context, wakeup: Wakeup) -> list[tuple[die.Face, int | None]]:
    """Returns each entrant's share of the random draw that chose who answered this turn.

    Each comes with its model's id, if the ledger knows that model.
    """
    rolled = context.session.get(Model, wakeup.model_id) if wakeup.model_id else None
    ids = context.model_ids | ({rolled.name: rolled.id} if rolled else {})
    return [(face, ids.get(face.name)) for face in die.faces(wakeup.weights)]
