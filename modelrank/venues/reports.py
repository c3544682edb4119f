"""Reports to the operator what was sent to outside sites. None of it may be shown in public."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from textwrap import shorten
from typing import Any

from sqlmodel import Session, col, select

from modelrank.config.settings import Settings
from modelrank.display.formats import count, figure, percent
from modelrank.feeds.exporting import Export
from modelrank.ledger.outcomes import yes_value
from modelrank.ledger.tables import Market
from modelrank.ledger.tables.venues import AwaitedQuestion, Receipt, Submission
from modelrank.venues import orders, outbox
from modelrank.venues.outbox import UNFINISHED, OutboxItem

TITLE_CHARS = 60
RECENT = timedelta(hours=24)
# If it is still unknown after this long whether a request arrived, the operator is warned.
DOUBT_LASTS = timedelta(minutes=15)
Fill = tuple[float, float]
"""One trade: its shares, negative for NO, and the price of YES at which it was filled."""


@dataclass(frozen=True)
class VenueStatus:
    """The state of sending to Metaculus or Manifold.

    The counts cover the requests that are unfinished, or whose status changed in the last 24 hours.
    """

    name: str
    entrant: str
    submit: bool
    sent: int
    dry_runs: int
    refused: int
    missed: int
    unknown: int
    waiting: int
    long_unknown: int
    last_fault: str | None
    mana_today: float | None
    mana_per_day: float | None

    @property
    def summary(self) -> str:
        names = "sent", "refused", "missed", "unknown", "waiting"
        parts = [f"{getattr(self, name):,} {name}" for name in names]
        if self.dry_runs:
            parts.append(count(self.dry_runs, "dry run"))
        text = ", ".join(parts)
        if self.mana_today is not None:
            text += f"; {figure(self.mana_today)} of {figure(self.mana_per_day)} mana today"
        return text if self.submit else f"{text}; submit is off"


def read_venues(session: Session, settings: Settings, now: datetime) -> list[VenueStatus]:
    return [_status(session, settings, name, now) for name in settings.venues.enabled]


def _status(session: Session, settings: Settings, name: str, now: datetime) -> VenueStatus:
    own = settings.venues.enabled[name]
    manifold = settings.venues.manifold if name == "manifold" else None
    recent = UNFINISHED | (Receipt.time > now - RECENT)
    found = outbox.items(session, Submission.venue == name, recent)
    counts = Counter(map(state, found))
    awaited = [] if manifold else session.exec(select(AwaitedQuestion)).all()
    faults = [item for item in found if state(item) in ("refused", "missed")]
    looked_up = [item for item in found if item.in_doubt and not item.final]
    latest = max(faults, key=lambda item: item.since, default=None)
    return VenueStatus(
        name=name,
        entrant=own.entrant,
        submit=own.submit,
        sent=counts["sent"],
        dry_runs=counts["dry run"],
        refused=counts["refused"],
        missed=counts["missed"],
        unknown=counts["unknown"],
        waiting=counts["waiting"] + len(awaited),
        long_unknown=sum(now - item.since > DOUBT_LASTS for item in looked_up),
        last_fault=latest.reason if latest else None,
        mana_today=orders.mana_used(session, orders.kind_of(manifold), now) if manifold else None,
        mana_per_day=manifold.mana_per_day if manifold else None,
    )


def scores(session: Session) -> dict[str, list[float]]:
    """Returns the scores that Metaculus gave, by the score's name, with one for each question."""
    forecasts = Submission.kind == "forecast"
    found = defaultdict(list)
    for reply in session.exec(outbox.with_receipts(Receipt.reply).where(forecasts)):
        for name, value in (reply or {}).get("scores", {}).items():
            if name.endswith("_score"):
                found[name.removesuffix("_score").replace("_", " ")].append(value)
    return dict(sorted(found.items()))


def state(item: OutboxItem) -> str:
    """Returns a submission's status in the words that are shown to the operator."""
    if item.is_scored:
        return "scored"
    if item.status == "accepted":
        return "dry run" if item.submission.kind == "dry run" else "sent"
    if item.in_doubt:
        return "unknown"
    return "waiting" if item.status in ("queued", "absent") else item.status


def counted(found: Sequence[OutboxItem]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in Counter(map(state, found)).items())


def what(item: OutboxItem) -> str:
    """Describes what was submitted, with an order's fill or a resolved forecast's scores."""
    body = item.submission.body
    if item.is_scored:
        scores = (f"{name} {x:,.1f}" for name, x in item.reply["scores"].items() if "score" in name)
        return ", ".join([f"resolved {item.reply['resolution']}", *scores])
    if "limitProb" not in body:
        return str(item.submission.detail.get("said", ""))
    side = body["outcome"]
    reach = "up to" if side == "YES" else "down to"
    text = f"{body['amount']:,.2f} mana on {side}, {reach} {percent(body['limitProb'])}"
    return f"{text}; {item.reply['mana']:,.2f} filled" if "mana" in item.reply else text


def line(item: OutboxItem) -> str:
    about = f"{state(item):8} {item.submission.kind} {item.submission.subject}"
    if title := shorten(item.submission.title, TITLE_CHARS, placeholder="..."):
        about += f" ({title})"
    notes = "; ".join(filter(None, [what(item), item.reason]))
    return f"{about}: {notes}" if notes else about


@dataclass(frozen=True)
class NetPosition:
    """The net shares, mean price of YES and profit of a set of trades in one market.

    Profit is valued at the market's outcome, or at today's price while it has none.
    """

    shares: float
    price: float | None
    profit: float


@dataclass(frozen=True)
class Holding:
    """One market's simulated (`paper`) trades, and the real ones that copy them on Manifold.

    `paper` is scaled to the real account's balance, so that the two can be compared.
    """

    market: Market
    paper: NetPosition
    real: NetPosition

    @property
    def cost(self) -> float:
        """Returns how much less the real trades earned, through worse prices or unfilled orders."""
        return self.paper.profit - self.real.profit


def holdings(session: Session, kind: str) -> list[Holding]:
    """Returns each market's holding in the account that ordered last, the latest traded first.

    `kind` is "order" or "dry run".
    """
    found = outbox.items(session, Submission.kind == kind)
    by_market = defaultdict(list)
    for order in reversed(found):
        if order.submission.detail["account"] == found[-1].submission.detail["account"]:
            by_market[order.submission.subject].append(order)
    return [_holding(session.get_one(Market, x), each[::-1]) for x, each in by_market.items()]


def _holding(market: Market, placed: Sequence[OutboxItem]) -> Holding:
    paper: list[Fill] = []
    real: list[Fill] = []
    before = 0.0
    for order in placed:
        detail = order.submission.detail
        paper.append((detail["paper_shares"] - before, detail["paper_price"]))
        before = detail["paper_shares"]
        if shares := orders.shares_filled(order):
            price = order.reply["mana"] / abs(shares)
            real.append((shares, price if shares > 0 else 1 - price))
    return Holding(market, _net_position(paper, market), _net_position(real, market))


def _net_position(fills: Sequence[Fill], market: Market) -> NetPosition:
    pays = yes_value(market.outcome, market.resolution_probability)
    value = pays if market.outcome else market.price
    traded = sum(abs(shares) for shares, _ in fills)
    return NetPosition(
        shares=sum(shares for shares, _ in fills),
        price=sum(abs(shares) * price for shares, price in fills) / traded if traded else None,
        # A cancelled market returns every stake.
        profit=0.0 if value is None else sum(shares * (value - price) for shares, price in fills),
    )


def _submissions(session: Session) -> Iterator[dict[str, Any]]:
    query = outbox.with_receipts(Submission, Receipt).order_by(col(Submission.id))
    for row in session.exec(query, execution_options={"yield_per": 2000}):
        item = OutboxItem(*row)
        yield item.submission.model_dump() | {
            "status": item.status,
            "final": item.final,
            "tries": item.tries,
            "updated_at": item.since,
            "reason": item.reason,
            "mana_asked": item.submission.body.get("amount"),
            "mana_filled": item.reply.get("mana"),
            "shares": item.reply.get("shares"),
            "reply": dict(item.reply),
        }


_COLUMNS = """id time venue kind subject title entrant deadline status final tries updated_at reason
    mana_asked mana_filled shares body reply detail"""
SUBMISSIONS = Export(_COLUMNS, _submissions)
