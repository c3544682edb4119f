"""Works out where each market stands in a strategy's queue.

To *review* a market is to forecast it, and one is *due* if it should be reviewed. First reviews
come before repeats, since they add the most evidence about the models. A market's *panel* puts it
to all the entrants at once, so that they can be compared.
"""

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
"""The SQL condition that a market was put to entrants for comparison, in its present meaning."""


class Place(StrEnum):
    """A market's place in the queue, or why it is passed over. Each value is shown to users."""

    PANEL = "waiting for its panel"
    FIRST = "waiting for its first review"
    REPEAT = "waiting behind first reviews"
    LAST = "last in the queue, since it can be neither traded nor exited"
    UNCHANGED = "reviewed, and unchanged since"
    JUST_TRIED = "just tried in vain"
    HALTED = "closed, or its price is too old"


FIRST_REVIEWS = (Place.PANEL, Place.FIRST)
# These are the places of markets that are due. A lower tier is served first.
TIERS = {Place.PANEL: 0, Place.FIRST: 0, Place.REPEAT: 1, Place.LAST: 2}


@dataclass(frozen=True, slots=True)
class QueuedMarket:
    """One open market in a strategy's queue."""

    id: str
    group: str
    question: str
    closes_at: datetime | None
    place: Place
    is_leg: bool = False  # one outcome or threshold of a question made of several markets

    @property
    def due(self) -> bool:
        return self.place in TIERS

    @property
    def urgency(self) -> tuple[int, datetime]:
        """Returns a key that sorts the most urgent first.

        Among markets that await their first review, the one that closes soonest is first.
        """
        close = self.closes_at if self.place in FIRST_REVIEWS else None
        return TIERS.get(self.place, len(TIERS)), close or _NEVER


@dataclass(frozen=True)
class QueueCount:
    """The number of a strategy's markets in one place. The oldest was assigned at `since`."""

    strategy: str
    place: Place
    markets: int
    since: datetime


def tallies(session: Session, now: datetime, settings: Settings) -> list[QueueCount]:
    rows = session.execute(_tallies(), _bounds(now, settings))
    return [QueueCount(strategy, Place(place), *rest) for strategy, place, *rest in rows]


def places(
    session: Session, strategy: str, now: datetime, settings: Settings
) -> list[QueuedMarket]:
    """Returns all of the strategy's open markets, in the order in which they are served."""
    rows = session.execute(_of_strategy(), _bounds(now, settings) | {"strategy": strategy})
    found = [
        QueuedMarket(market, group, question, closes_at, Place(place), is_leg)
        for market, group, question, closes_at, place, is_leg in rows
    ]
    return sorted(found, key=lambda candidate: candidate.urgency)


def waiting(
    session: Session, strategy: str, now: datetime, settings: Settings
) -> list[QueuedMarket]:
    """Returns the strategy's markets that a prompt may show, which are those that can be traded."""
    return [c for c in places(session, strategy, now, settings) if c.place != Place.HALTED]


def unseen(listing: Listing, settings: Settings) -> QueuedMarket:
    """Returns the queue entry that a market would get if it were newly assigned, for previews."""
    place = Place.FIRST if can_open(listing.price, settings.sizing) else Place.LAST
    group = listing.group or listing.id
    return QueuedMarket(
        listing.id, group, listing.question, listing.closes_at, place, listing.is_leg
    )


def strategies_with_work(session: Session, now: datetime, settings: Settings) -> set[str]:
    return set(session.scalars(_busy(), _bounds(now, settings)))


def may_open_any(session: Session, now: datetime, settings: Settings) -> bool:
    """Returns whether any strategy has a market at a price where a position may be opened."""
    return session.execute(_one_to_open(), _bounds(now, settings)).first() is not None


def first_reviews(session: Session, now: datetime, settings: Settings) -> list[Any]:
    """Returns the first reviews that are due, with the soonest close first.

    Each row has a `strategy`, a `market`, a `closes_at` and a `place`.
    """
    return list(session.execute(_first_reviews(), _bounds(now, settings)))


def _bounds(now: datetime, settings: Settings) -> dict[str, object]:
    """Returns the parameters of this module's queries.

    The queries are built once and cached, since building one costs more than running it.
    """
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
    """Returns SQL for a market's `Place`. All of the queue's rules are stated here."""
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
    # A market whose review failed waits among the repeats, or it could block all the others.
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
    """Returns the query for one strategy's markets, with the longest-waiting first.

    That order keeps one market's repeats from starving the others.
    """
    since = func.coalesce(Assignment.tried_at, Assignment.assigned_at)
    shown = Market.id, Market.group, Market.question, Market.closes_at, _place().label("place")
    query = _assigned(*shown, IS_LEG.label("is_leg"))
    # This repeats a condition of `_assigned`, so that SQLite starts from the open markets. It would
    # otherwise step over every market that was ever assigned to the strategy.
    open_markets = select(col(Market.id)).where(col(Market.status) == "open").correlate(None)
    query = query.where(col(Assignment.market).in_(open_markets))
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
