"""Runs *panels*: after one entrant's answer is traded, the others answer the same prompt.

They do not trade, and are asked only so that all can be compared on the same questions. A *member*
is one of those entrants, and a *seat* is the stored note that it has yet to be asked. Seats are
stored with the trade and asked afterwards, so a crash loses none, and no trade waits for a member.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from sqlalchemy import bindparam
from sqlmodel import Session, col, delete, func, select
from sqlmodel.sql.expression import Select

from modelrank.agents import drafters, stored_briefs
from modelrank.agents.answer_rows import add_rows
from modelrank.agents.context import Fleet
from modelrank.agents.drivers import entrant_of
from modelrank.agents.opening import OpenedWakeup
from modelrank.agents.queue import HAS_PANEL
from modelrank.config.logs import log
from modelrank.config.models import ModelSettings
from modelrank.entrants.brief import MarketBrief
from modelrank.entrants.entrant import Attempt
from modelrank.entrants.panel import Seat, ask_panel
from modelrank.forms.binary import Forecasts
from modelrank.ledger import meta
from modelrank.ledger.database import append, patiently
from modelrank.ledger.tables import Call, Market, Model
from modelrank.ledger.tables.panels import PanelSeat
from modelrank.router import availability, budget, die, spend
from modelrank.router.budget import OverBudget
from modelrank.router.failures import CallFailed, Fault, failing_on_any_error
from modelrank.router.purposes import PANELS
from modelrank.router.request import Answer
from modelrank.router.router import gate

_REPLIED = ("ok", "hold", "invalid")
# These statements are built once, since every wakeup runs them and building one is slow.
_WITH_A_PANEL = select(Market.id).where(col(Market.id).in_(bindparam("markets")), HAS_PANEL)
_SEATS = (
    select(PanelSeat, Model)
    .join(Model)
    .order_by(col(PanelSeat.time), col(PanelSeat.wakeup), col(Model.id))
)


@dataclass(frozen=True)
class _Member:
    """An entrant that has yet to answer a prompt for comparison, with all needed to ask it."""

    model: Model
    markets: Sequence[str]
    brief: MarketBrief
    attempt: Attempt

    @property
    def deadline(self) -> datetime:
        return self.brief.stale_at


def convene(session: Session, fleet: Fleet, plan: OpenedWakeup, answer: Answer[Forecasts]) -> None:
    """Queues the prompt that was just answered for the other entrants, to compare them all.

    This *panel* is held only for markets that qualify and have not had one. The answer in hand is
    stored for it now, and each other entrant that is to be asked gets a `PanelSeat` row. The
    markets must be locked.
    """
    if plan.model_id is None or not (markets := _lacking_a_panel(session, fleet, plan.brief)):
        return
    attempt = plan.attempt(fleet)
    if answer.status not in _REPLIED and _replied_at(session, attempt) is None:
        return
    chances = fleet.panel_chances.current(session)
    add_rows(session, plan.brief, markets, plan.model_id, attempt, answer)
    stored_briefs.keep(session, plan.wakeup, plan.brief)
    # All entrants share one random draw. A prompt that an expensive entrant answers is then
    # answered by every cheaper one too.
    drawn = die.roll(fleet.settings.die.seed, f"panel/{plan.wakeup}")
    brief = stored_briefs.brief_adapter().dump_python(plan.brief, mode="json", exclude={"sources"})
    seat = {"wakeup": plan.wakeup, "time": plan.brief.now, "brief": brief}
    others = [key for key, chance in chances.items() if chance > drawn and key != plan.model_id]
    drafted = drafters.own_questions(session, fleet.settings, markets)
    seats = []
    for model_id in others:
        own = drafted.get(session.get_one(Model, model_id).name, ()) if drafted else ()
        if open_to_it := [market for market in markets if market not in own]:
            seats.append(seat | {"model_id": model_id, "markets": open_to_it})
    append(session, PanelSeat, seats)


def _lacking_a_panel(session: Session, fleet: Fleet, brief: MarketBrief) -> list[str]:
    """Returns the ids of the markets that qualify to be put to all entrants, and never were."""
    rules = fleet.settings.panels
    fit = [card.id for card in brief.cards if rules.takes(card.price, card.closes_at, brief.now)]
    if not fit:
        return []
    held = set(session.exec(_WITH_A_PANEL, params={"markets": fit}))
    return [market for market in fit if market not in held]


def seated_models(session: Session) -> dict[int, tuple[datetime, int]]:
    """Returns, by model id, the time of the oldest prompt queued for it, and how many are queued.

    The result is empty during a pause.
    """
    if meta.is_paused(session):
        return {}
    query = select(PanelSeat.model_id, func.min(PanelSeat.time), func.count())
    rows = session.exec(query.group_by(col(PanelSeat.model_id)).order_by(col(PanelSeat.model_id)))
    return {model_id: (oldest, seats) for model_id, oldest, seats in rows}


def ask_member(fleet: Fleet, model_id: int) -> None:
    """Puts to one entrant the oldest prompts that are queued for it, in a live run.

    Each entrant is asked separately, so a slow one delays no other.
    """
    width = fleet.settings.run.concurrency
    oldest = _SEATS.where(Model.id == model_id).limit(width)
    members = patiently(partial(_members, fleet, oldest))
    for member, answer in _answers(fleet, members, width, live=True):
        patiently(partial(_unseat, fleet, member, answer))


def ask_all(fleet: Fleet) -> None:
    """Puts every queued prompt to its entrant, in a replay of past markets.

    The rows are written in a fixed order, whichever entrant answers first.
    """
    members = _members(fleet, _SEATS)
    answers = _answers(fleet, members, fleet.settings.replay.concurrency, live=False)
    by_key = {member.attempt.key: answer for member, answer in answers}
    for member in members:
        _unseat(fleet, member, by_key[member.attempt.key])


def _members(fleet: Fleet, seats: Select[PanelSeat, Model]) -> list[_Member]:
    with fleet.ledger.read() as session:
        return [
            _Member(
                model,
                seat.markets,
                stored_briefs.brief_adapter().validate_python(seat.brief),
                # The attempt names no strategy, since an answer that is only for comparison must
                # not use up a strategy's daily cap.
                Attempt(fleet.router, f"panel/{seat.wakeup}/{model.id}", "panel", seat.wakeup),
            )
            for seat, model in session.exec(seats)
        ]


def _answers(
    fleet: Fleet, members: Sequence[_Member], width: int, *, live: bool
) -> Iterator[tuple[_Member, Answer[Forecasts]]]:
    pool = {model.name: model for model in fleet.settings.models}
    by_key = {member.attempt.key: member for member in members}
    # Calls are limited for each provider. An ensemble or a bot has no provider, and nor has a model
    # that has left the settings, so these get a placeholder.
    seats = [
        Seat(key, pool.get(x.model.name) or ModelSettings(name=x.model.name, model="none"))
        for key, x in by_key.items()
    ]

    def work(seat: Seat) -> Answer[Forecasts]:
        with gate(fleet.settings, seat.model, spare=1) if live else nullcontext():
            return patiently(partial(_answer, fleet, by_key[seat.key]))

    with closing(ask_panel(fleet.settings, seats, work, per_model=width)) as outcomes:
        for outcome in outcomes:
            refusal = outcome.refusal
            member = by_key[outcome.seat.key]
            if refusal and refusal.scope in (budget.ALL, PANELS) and not live:
                raise OverBudget(f"The budget is used up: {refusal}")
            if not (live and refusal and _waits(fleet, member, refusal)):
                yield member, outcome.result or Answer("unasked", error=str(refusal))


def _waits(fleet: Fleet, member: _Member, refusal: OverBudget) -> bool:
    """Returns whether a queued prompt should be kept after the budget refused its call.

    Until its deadline, it is kept through a pause. Under a full daily cap, it is kept only if part
    of the answer has been paid for already.
    """
    if fleet.clock.now() > member.deadline:
        return False
    with fleet.ledger.read() as session:
        return refusal.code != "cap" or _replied_at(session, member.attempt) is not None


def _answer(fleet: Fleet, member: _Member) -> Answer[Forecasts]:
    if fleet.clock.now() > member.deadline or not fleet.settings.panels.enabled:
        # No new call is sent, but a reply that was stored before a crash is still read.
        with fleet.ledger.read() as session:
            if _replied_at(session, member.attempt) is None:
                return Answer("unasked", error="its turn came too late")
    router = fleet.router.answering_for(member.model.id)
    attempt = replace(member.attempt, router=router, deadline=member.deadline)
    try:
        with failing_on_any_error():
            return entrant_of(fleet.settings, member.model).answer(member.brief, attempt)
    except CallFailed as failure:
        return Answer.failed(failure)


def _unseat(fleet: Fleet, member: _Member, answer: Answer[Forecasts]) -> None:
    """Takes a prompt off an entrant's queue, and stores its answer if a reply came in time.

    An attempt that failed after a reply gets rows with the status invalid.
    """
    attempt = member.attempt
    mine = col(PanelSeat.wakeup) == attempt.wakeup, col(PanelSeat.model_id) == member.model.id
    with fleet.ledger.write() as session:
        if not session.exec(delete(PanelSeat).where(*mine)).rowcount:
            return
        if member.model.name in fleet.settings.bot_names or Fault.UNEXPECTED in answer.faults:
            # Enough such failures in a row stop calls to the entrant for a while. Otherwise a bot
            # that hangs would be waited for in every comparison, until it had failed often enough
            # when drawn to trade.
            availability.note_attempt(session, member.model.id, answer, fleet.router.wall.now())
        replied_at = scored_reply_time(session, attempt, answer)
        if replied_at and replied_at <= member.deadline:
            add_rows(session, member.brief, member.markets, member.model.id, attempt, answer)
            asked = list(member.brief.questions)
            drafters.exclude_own(session, member.model.id, attempt, asked, fleet.clock.now())
        else:
            why = answer.error or "its answer came too late"
            log.info("no panel row", model=member.model.name, wakeup=attempt.wakeup, error=why)


def scored_reply_time(
    session: Session, attempt: Attempt, answer: Answer[Forecasts]
) -> datetime | None:
    """Returns when an attempt's last reply came, or None if there is nothing to score.

    That is so if no reply came, or if the attempt ended as "unasked" after a usable reply, as when
    a researcher's later call was never sent.
    """
    if answer.status == "unasked" and _replied_at(session, attempt, usable=True):
        return None
    return _replied_at(session, attempt)


def _replied_at(session: Session, attempt: Attempt, *, usable: bool = False) -> datetime | None:
    """Returns when the attempt's last reply came or, with `usable`, its last readable one."""
    under = spend.under(attempt.key)
    replied = col(Call.status).in_(("ok", "hold") if usable else _REPLIED)
    query = select(func.max(Call.time)).where(Call.wakeup == attempt.wakeup, under, replied)
    return session.exec(query).one()
