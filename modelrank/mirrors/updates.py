"""Writes what an outside exchange says to the ledger: prices, halts and changes of outcome."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement
from sqlmodel import Session, and_, col, func, select

from modelrank.config.clock import Clock, iso
from modelrank.config.mirrors import Mirror
from modelrank.config.trading import Exchange
from modelrank.feeds.legs import Membership
from modelrank.feeds.mirrors.sighting import Sighting, earliest
from modelrank.feeds.records import Listing, MarketVerdict
from modelrank.ledger.database import Ledger, batches, lock
from modelrank.ledger.tables import Market, Resolution
from modelrank.market import listings, resolution
from modelrank.market.wordings import DESCRIPTION_CHARS, reword
from modelrank.mirrors.in_play import exclude_late_answers

QUESTION_CHARS = 1000
# This is the longest that a service is assumed to go on listing a resolved market as trading.
LIST_LAG = timedelta(days=1)


def too_wide(sighting: Sighting, own: Mirror) -> bool:
    return sighting.price is not None and round(sighting.spread, 6) > own.max_spread


@dataclass
class Updates:
    """Reads and updates one service's markets. Each public method opens its own transaction."""

    ledger: Ledger
    source: str
    own: Mirror
    rules: Exchange
    clock: Clock
    done: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)

    def count_open(self) -> int:
        with self.ledger.read() as session:
            return session.exec(select(func.count()).where(self._is_open())).one()

    def open_events(self) -> set[str]:
        """Returns the service's own names for the events that have an open market here."""
        prefix = self._group("")
        query = select(Market.group).where(self._is_open(), col(Market.group).startswith(prefix))
        with self.ledger.read() as session:
            return {group.removeprefix(prefix) for group in session.exec(query.distinct())}

    def _is_open(self) -> ColumnElement[bool]:
        return and_(
            Market.source == self.source,
            Market.status == "open",
            col(Market.closes_at).is_(None) | (col(Market.closes_at) > self.clock.now()),
        )

    def new_among(self, ids: Collection[str]) -> list[str]:
        """Returns those of the service's `ids` for which the ledger has never had a market."""
        new = {self._id(x): x for x in ids}
        with self.ledger.read() as session:
            for lot in batches(list(new)):
                for known in session.exec(select(Market.id).where(col(Market.id).in_(lot))):
                    del new[known]
        return list(new.values())

    def open(self, sightings: Sequence[Sighting]) -> None:
        new = [self._listing(x, x.price) for x in sightings if x.price is not None]
        with self.ledger.write() as session:
            # A market that has no row yet cannot be locked, so this lock keeps a second sync from
            # opening it too.
            lock(session, f"mirror:{self.source}")
            listings.mirror(session, new, self.rules.liquidity)
        self.done["opened"] += len(new)

    def follow(self, sightings: Sequence[Sighting]) -> None:
        """Updates the wording, outcome, price and status of known markets to match the exchange."""
        by_id = {self._id(sighting.id): sighting for sighting in sightings}
        self.done["followed"] += len(by_id)
        self.skipped.update(x.doubt for x in sightings if x.doubt)
        for market in self._follow(by_id, reverse=False):
            # These markets were paid on an outcome that has since changed. Reversing a payout locks
            # the strategies that were paid, so each market gets its own transaction. Locks are then
            # taken in the usual order, and cannot deadlock.
            self._follow({market: by_id[market]}, reverse=True)

    def follow_wordings(self, sightings: Sequence[Sighting]) -> None:
        """Updates only the wording of markets whose prices this sync has already stored."""
        seen = {self._id(sighting.id): sighting for sighting in sightings}
        with self.ledger.write() as session:
            locked = listings.lock_markets(session, seen).values()
            self._keep_fair(session, [market for market in locked if not market.manual], seen)

    def _follow(self, seen: Mapping[str, Sighting], *, reverse: bool) -> list[str]:
        """Applies the sightings to their markets in one transaction.

        Unless `reverse` is set, a paid market whose outcome has changed keeps its old outcome, and
        its id is returned so that the caller can reverse it separately.
        """
        with self.ledger.write() as session:
            locked = listings.lock_markets(session, seen).values()
            markets = [m for m in locked if not m.manual and seen[m.id].time >= m.quoted_at]
            self._keep_fair(session, markets, seen)
            changed = [m for m in markets if _outcome_differs(m, seen[m.id])]
            put_off = [m.id for m in changed if m.status == "paid" and not reverse]
            vetoed = _vetoed(session, changed, seen)
            self.skipped.update("outcome withdrawn by a person" for m in changed if m.id in vetoed)
            left = vetoed.union(put_off)
            self._settle(session, [m for m in changed if m.id not in left], seen)
            running = [market for market in markets if market.outcome is None]
            self._quote(session, running, seen)
        return put_off

    def _keep_fair(
        self, session: Session, markets: list[Market], seen: Mapping[str, Sighting]
    ) -> None:
        """Stores new wordings, and excludes answers that were given after a game had started.

        This is done even if the same sighting also halts or resolves the market.
        """
        now = self.clock.now()
        starts = {}
        for market in markets:
            sighting = seen[market.id]
            if market.outcome is None:
                reword(session, market, *_wording(sighting, market), now)
            if sighting.starts_at and sighting.starts_at <= now:
                starts[market.id] = sighting.starts_at
        exclude_late_answers(session, starts, now)

    def _settle(
        self, session: Session, markets: list[Market], seen: Mapping[str, Sighting]
    ) -> None:
        """Proposes, corrects or withdraws each market's outcome, to match the service.

        First outcomes are written in one batch. Corrections are rare, and are written one at a
        time.
        """
        now = self.clock.now()
        source = self.source
        first = {}
        for market in markets:
            sighting = seen[market.id]
            verdict = sighting.verdict
            evidence = {"url": market.url, "seen_at": iso(sighting.time), **sighting.evidence}
            if verdict is None:
                resolution.reopen(session, market.id, now, source=source, evidence=evidence)
            elif market.outcome is None:
                known_at = _known_at(market, sighting)
                first[market.id] = resolution.Proposal(verdict, evidence, known_at)
            else:
                resolution.propose(
                    session, market.id, verdict, now, self.rules, source=source, evidence=evidence
                )
            self.done["proposed" if verdict else "withdrawn"] += 1
        resolution.propose_first(session, first, now, self.rules, source)

    def _quote(self, session: Session, markets: list[Market], seen: Mapping[str, Sighting]) -> None:
        """Stores the new prices and closing times, and halts or resumes trading.

        A market that its service has halted keeps its last traded price, because the price shown
        during a halt may give away the outcome.
        """
        fresh = []
        for market in markets:
            sighting = seen[market.id]
            if not sighting.trading:
                continue
            # If the exchange has moved the close earlier, that applies even without a new price.
            market.closes_at = earliest(market.closes_at, sighting.trading_ends)
            if sighting.price is None or too_wide(sighting, self.own):
                self.skipped["no price" if sighting.price is None else "spread too wide"] += 1
            else:
                fresh.append(self._listing(sighting, sighting.price, market))
        was_open = {market.id for market in markets if market.status == "open"}
        listings.mirror(session, fresh, self.rules.liquidity)
        self._halt_or_resume(session, markets, seen)
        self.done.update("halted" for m in markets if m.id in was_open and m.status != "open")

    def _halt_or_resume(
        self, session: Session, markets: list[Market], seen: Mapping[str, Sighting]
    ) -> None:
        now = self.clock.now()
        halt = []
        resume = []
        for market in markets:
            sighting = seen[market.id]
            # Trading halts `min_hours` before the close, since the last hours often give the result
            # away. A game needs no such margin, because its trading ends when play starts.
            margin = timedelta() if sighting.starts_at else timedelta(hours=self.own.min_hours)
            over = market.closes_at is not None and market.closes_at <= now + margin
            if over or not sighting.trading or self._left_behind(market, sighting):
                if market.status == "open":
                    halt.append(market.id)
            elif market.status == "closed" and market.quoted_at == sighting.time:
                resume.append(market.id)
        listings.set_trading(session, halt, trading=False)
        listings.set_trading(session, resume, trading=True)

    def _left_behind(self, market: Market, sighting: Sighting) -> bool:
        """Returns whether our price lies outside a bid and ask too far apart to set a new one."""
        if sighting.price is None or not too_wide(sighting, self.own):
            return False
        return round(abs(sighting.price - market.price) - sighting.spread / 2, 6) > 0

    def _id(self, outside_id: str) -> str:
        return f"{self.source}:{outside_id}"

    def _group(self, event: str) -> str:
        return f"{self.source}:event:{event}"

    def _listing(self, sighting: Sighting, price: float, known: Market | None = None) -> Listing:
        question, description = _wording(sighting, known)
        return Listing(
            id=self._id(sighting.id),
            question=question,
            time=sighting.time,
            price=price,
            closes_at=sighting.trading_ends or (known.closes_at if known else None),
            description=description,
            group=sighting.event and self._group(sighting.event),
            source=self.source,
            url=sighting.url,
            membership=sighting.membership and self._with_our_ids(sighting.membership),
        )

    def _with_our_ids(self, member: Membership) -> Membership:
        return replace(member, one_of=frozenset(map(self._id, member.one_of)))


def _wording(sighting: Sighting, known: Market | None) -> tuple[str, str]:
    """Returns the question and the description to store for a sighting, cut to their limits."""
    question = " ".join(sighting.question.split())[:QUESTION_CHARS]
    # A market that is looked up by id may come without its event's title, or with no wording at
    # all. The stored question is then kept.
    if known and (not question or known.question.endswith(f" \u2014 {question}")):
        question = known.question
    return question, sighting.description.strip()[:DESCRIPTION_CHARS]


def _known_at(market: Market, sighting: Sighting) -> datetime | None:
    """Returns the time at which the exchange says that the market resolved, if it is believable.

    It returns None for a time long before we last saw the market trading. Such a time is probably
    wrong, and forecasts made fairly after it would go unscored.
    """
    stated = sighting.resolved_at
    return stated if stated and stated >= market.quoted_at - LIST_LAG else None


def _is(verdict: MarketVerdict | None, outcome: str | None, probability: float | None) -> bool:
    return verdict is not None and (verdict.outcome, verdict.probability) == (outcome, probability)


def _outcome_differs(market: Market, sighting: Sighting) -> bool:
    if sighting.verdict is None:
        return sighting.undecided and market.outcome is not None
    return not _is(sighting.verdict, market.outcome, market.resolution_probability)


def _vetoed(session: Session, markets: Sequence[Market], seen: Mapping[str, Sighting]) -> set[str]:
    """Returns the markets where a person withdrew the same outcome that the service still gives."""
    if not markets:
        return set()
    steps = select(Resolution).where(col(Resolution.market).in_([m.id for m in markets]))
    repeats: dict[str, bool] = {}
    vetoed = set()
    for step in session.exec(steps.order_by(col(Resolution.id))):
        if step.kind == "proposed":
            same = _is(seen[step.market].verdict, step.outcome, step.probability)
            repeats[step.market] = same and not step.manual
            vetoed.discard(step.market)
        elif step.kind == "reopened" and step.manual and repeats.get(step.market):
            vetoed.add(step.market)
    return vetoed
