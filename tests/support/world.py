"""A live fleet under a clock that the test moves."""

from datetime import UTC, datetime, timedelta

from sqlmodel import select

from modelrank.agents.context import Fleet
from modelrank.agents.graph import wake
from modelrank.agents.steps import Steps
from modelrank.config.clock import VirtualClock
from modelrank.feeds.records import Listing, MarketVerdict
from modelrank.fleet.startup import enrol
from modelrank.ledger.database import Ledger
from modelrank.market import listings, resolution
from modelrank.market.audit import audit_ledger
from modelrank.router.router import Router
from modelrank.strategies.assignments import assign_markets
from modelrank.strategies.loader import load_mandates

START = datetime(2026, 1, 1, tzinfo=UTC)


class World:
    def __init__(self, user):
        self.user, self.clock = user, VirtualClock(START)
        self.ledger = Ledger(user.home.ledger_url)

    def configure(self, *models, **tables):
        """Write the settings, and load them with the mandates."""
        home = self.user.configure(*models, **tables).home
        settings = home.settings()
        mandates = load_mandates(home.strategies, settings.strategies).checked()
        self.router = Router(settings, self.ledger, self.clock, self.clock)
        self.fleet = Fleet(self.router, mandates)
        with self.ledger.write() as session:
            enrol(session, self.fleet, "live")
        return self

    def pass_time(self, **amount):
        self.clock.time += timedelta(**amount)

    def offer(self, *ids, price=0.5, mirrored=False, days=30, **more):
        now, add = self.clock.now(), listings.mirror if mirrored else listings.open_native
        closes = now + timedelta(days=days)
        offered = [Listing(x, f"Will {x} happen?", now, price, closes, **more) for x in ids]
        with self.ledger.write() as session:
            add(session, offered, self.fleet.settings.exchange.liquidity)
            assign_markets(session, self.fleet.matcher, now)

    def wake(self, strategy="general", slot=None):
        return wake(self.fleet, Steps(self.ledger), strategy, slot)

    def propose(self, market, outcome, probability=None, **more):
        verdict, rules = MarketVerdict(outcome, probability), self.fleet.settings.exchange
        with self.ledger.write() as session:
            now = self.clock.now()
            return resolution.propose(session, market, verdict, now, rules, source="test", **more)

    def pay(self):
        """Let the payout delay pass, and pay what is due."""
        self.pass_time(hours=self.fleet.settings.exchange.payout_delay_hours)
        with self.ledger.write() as session:
            for market in resolution.payable(session, self.clock.now()):
                resolution.pay(session, market, self.clock.now())

    def rows(self, table):
        with self.ledger.read() as session:
            return session.exec(select(table).order_by(*table.__table__.primary_key)).all()

    def faults(self):
        with self.ledger.read() as session:
            return list(audit_ledger(session))
