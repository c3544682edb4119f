"""Where each market stands in a strategy's queue. The order is that of the evidence it buys."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import cache
from typing import Any

from sqlalchemy import Boolean, ColumnElement, Executable, Float, Select, bindparam, case, select
from sqlmodel import Session, and_, col, func, not_, or_

from modelrank.agents.sizing import can_open
from modelrank.config.panels import HIGHEST_PRICE, LOWEST_PRICE
from modelrank.config.settings import Settings
from modelrank.feeds.records import Listing
from modelrank.ledger.exclusions import ExclusionReason, counts
from modelrank.ledger.market_events import IS_LEG
from modelrank.ledger.tables import Assignment, Market, Position, Strategy
from modelrank.ledger.tables.panels import PanelAnswer
from modelrank.market.amm import SLACK

_NOW: Any = bindparam("now")
_FRESH_SINCE: Any = bindparam("fresh_since")
_NEVER = datetime.max.replace(tzinfo=UTC)
_PANEL_ROWS = select(col(PanelAnswer.id)).where(counts(PanelAnswer, ExclusionReason.REWORDED))
HAS_PANEL = _PANEL_ROWS.where(col(PanelAnswer.market) == Market.id).exists()
"""Of a market: it has had a panel under the meaning that its question has now."""


class Place(StrEnum):
    """A market's place in the queue, or why it is passed over. Each reads as a reason."""

    PANEL = "waiting for its panel"
    FIRST = "waiting for its first review"
    REPEAT = "waiting behind first reviews"
    LAST = "last in the queue, since it can be neither traded nor exited"
    UNCHANGED = "reviewed, and unchanged since"
    JUST_TRIED = "just tried in vain"
    HALTED = "closed, or its price is too old"


FIRST_REVIEWS = (Place.PANEL, Place.FIRST)
# Those that are due, by the order in which they are served.
TIERS = {Place.PANEL: 0, Place.FIRST: 0, Place.REPEAT: 1, Place.LAST: 2}


@dataclass(frozen=True, slots=True)
class Candidate:
    id: str
    group: str
    question: str
    closes_at: datetime | None
    place: Place
    is_leg: bool = False  # of a choice or a ladder

    @property
    def due(self) -> bool:
        return self.place in TIERS

    @property
    def urgency(self) -> tuple[int, datetime]:
        """The least comes first. Only among first reviews does the close count."""
        close = self.closes_at if self.place in FIRST_REVIEWS else None
        return TIERS.get(self.place, len(TIERS)), close or _NEVER


@dataclass(frozen=True)
class Tally:
    """A strategy's markets in one place. The first of them reached it at `since`."""

    strategy: str
    place: Place
    markets: int
    since: datetime


def tallies(session: Session, now: datetime, settings: Settings) -> list[Tally]:
    rows = session.execute(_tallies(), _bounds(now, settings))
    return [Tally(strategy, Place(place), *rest) for strategy, place, *rest in rows]


def places(session: Session, strategy: str, now: datetime, settings: Settings) -> list[Candidate]:
    """All of the strategy's open markets, in the order in which they are served."""
    rows = session.execute(_of_strategy(), _bounds(now, settings) | {"strategy": strategy})
    found = [
        Candidate(x.id, x.group, x.question, x.closes_at, Place(x.place), x.is_leg) for x in rows
    ]
    return sorted(found, key=lambda candidate: candidate.urgency)


def waiting(session: Session, strategy: str, now: datetime, settings: Settings) -> list[Candidate]:
    """Those that a wakeup may show."""
    return [c for c in places(session, strategy, now, settings) if c.place != Place.HALTED]


def unseen(listing: Listing, settings: Settings) -> Candidate:
    """For a preview of a market that is in no queue yet."""
    place = Place.FIRST if can_open(listing.price, settings.sizing) else Place.LAST
    group = listing.group or listing.id
    return Candidate(listing.id, group, listing.question, listing.closes_at, place, listing.is_leg)


def strategies_with_work(session: Session, now: datetime, settings: Settings) -> set[str]:
    return set(session.scalars(_busy(), _bounds(now, settings)))


def may_open_any(session: Session, now: datetime, settings: Settings) -> bool:
    """Whether some strategy has a market at a price where a position may be opened."""
    return session.execute(_one_to_open(), _bounds(now, settings)).first() is not None


def first_reviews(session: Session, now: datetime, settings: Settings) -> list[Any]:
    """The `strategy`, `market`, `closes_at` and `place` of each, the soonest close first."""
    return list(session.execute(_first_reviews(), _bounds(now, settings)))


def _bounds(now: datetime, settings: Settings) -> dict[str, object]:
    """The queries below are built once, since that costs more than running them, and take these."""
    return {
        "now": now,
        "fresh_since": now - timedelta(minutes=settings.exchange.max_price_age_minutes),
        "reviewed_by": now - timedelta(hours=settings.wakeup.review_hours),
        "move": max(settings.wakeup.price_change - SLACK, SLACK),
        "lowest": settings.sizing.min_open_price - SLACK,
        "highest": settings.sizing.max_open_price + SLACK,
        "panels": settings.panels.enabled,
        "horizon": settings.panels.furthest_close(now),
    }


def _place() -> ColumnElement[str]:
    """The first of these that holds. It is the one statement of the queue's rules."""
    tried_at = col(Assignment.tried_at)
    reviewed_at = col(Assignment.reviewed_at)
    price = col(Market.price)
    may_try = or_(tried_at.is_(None), tried_at < _NOW, col(Assignment.retry))
    has_changed = or_(
        reviewed_at.is_(None),
        reviewed_at <= bindparam("reviewed_by"),
        func.abs(price - col(Assignment.reviewed_price)) >= bindparam("move", type_=Float),
        col(Assignment.evidence_at) > reviewed_at,
    )
    # One that failed waits among the repeats, or a market that always fails would block the rest.
    has_not_failed = tried_at.is_not_distinct_from(reviewed_at)
    lacks_panel = and_(
        bindparam("panels", type_=Boolean),
        not_(col(Strategy.algorithmic)),
        price.between(LOWEST_PRICE, HIGHEST_PRICE),
        col(Market.closes_at) <= bindparam("horizon"),
        ~HAS_PANEL,
    )
    mine = col(Position.strategy) == Assignment.strategy, col(Position.market) == Market.id
    is_held = select(col(Position.market)).where(*mine, col(Position.shares) != 0).exists()
    return case(
        (not_(_tradeable()), Place.HALTED.value),
        (has_changed.is_not(True), Place.UNCHANGED.value),
        (not_(may_try), Place.JUST_TRIED.value),
        (and_(has_not_failed, lacks_panel), Place.PANEL.value),
        (not_(or_(_in_band(), is_held)), Place.LAST.value),
        (tried_at.is_(None), Place.FIRST.value),
        else_=Place.REPEAT.value,
    )


def _tradeable() -> ColumnElement[bool]:
    return and_(
        col(Market.status) == "open",
        or_(col(Market.closes_at).is_(None), col(Market.closes_at) > _NOW),
        or_(not_(col(Market.mirrored)), col(Market.quoted_at) >= _FRESH_SINCE),
    )


def _in_band() -> ColumnElement[bool]:
    return col(Market.price).between(bindparam("lowest"), bindparam("highest"))


def _assigned(*columns: Any) -> Select[Any]:
    query = select(*columns).select_from(Assignment)
    query = query.join(Market, col(Market.id) == Assignment.market)
    query = query.join(Strategy, col(Strategy.id) == Assignment.strategy)
    return query.where(col(Market.status) == "open")


@cache
def _of_strategy() -> Select[Any]:
    """The longest-waiting first, which keeps any repeat from starving the others."""
    since = func.coalesce(Assignment.tried_at, Assignment.assigned_at)
    shown = Market.id, Market.group, Market.question, Market.closes_at, _place().label("place")
    query = _assigned(*shown, IS_LEG.label("is_leg"))
    query = query.where(col(Assignment.strategy) == bindparam("strategy"))
    return query.order_by(since, col(Market.closes_at).nulls_last(), col(Market.id))


@cache
def _tallies() -> Executable:
    rows = _assigned(
        Assignment.strategy, Assignment.assigned_at, _place().label("place")
    ).subquery()
    kind = rows.c.strategy, rows.c.place
    return select(*kind, func.count(), func.min(rows.c.assigned_at)).group_by(*kind)


@cache
def _busy() -> Select[Any]:
    return _assigned(Assignment.strategy).where(_place().in_([x.value for x in TIERS])).distinct()


@cache
def _one_to_open() -> Select[Any]:
    return _assigned(Market.id).where(_tradeable(), _in_band()).limit(1)


@cache
def _first_reviews() -> Select[Any]:
    shown = Assignment.strategy, Assignment.market, Market.closes_at, _place().label("place")
    query = _assigned(*shown).where(_place().in_([x.value for x in FIRST_REVIEWS]))
    query = query.where(col(Strategy.enabled), not_(col(Strategy.paused)))
    return query.order_by(col(Market.closes_at).nulls_last(), col(Assignment.strategy))
