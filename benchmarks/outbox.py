"""Kills the outbox's workers: `python -m benchmarks.outbox [KILLS] [SEED] [DATABASE]`.

In each round there are new trades and questions, and two processes make a pass at both loopback
venues at once. Each may get SIGKILL: after a random SQL statement, or while a venue holds its
request. Other requests and replies are lost at random. The clock moves between rounds, by seconds
or by hours. At the end, the ledger is checked against what the venues hold.
"""

import os
import random
import signal
import sys
from collections import Counter
from contextlib import suppress
from itertools import count

import pytest
from sqlalchemy import event

from modelrank.config.clock import VirtualClock
from modelrank.ledger.database import Ledger
from modelrank.ledger.seal_audit import audit_seal
from modelrank.ledger.tables import Bet
from modelrank.router.router import Router
from modelrank.venues.sync import sync
from tests.support import manifold, metaculus
from tests.support.fleet import FORKS, PATIENCE, scratch_home
from tests.support.models import ModelServer
from tests.support.server import Response
from tests.support.trading import Trading
from tests.support.venues import hang_up
from tests.support.world import World

CAP = 40
TOKENS = {"MANIFOLD_API_KEY": manifold.KEY, "METACULUS_TOKEN": metaculus.TOKEN}


def work(home, now, order, last_statement):
    os.environ.update(TOKENS)
    ledger = Ledger(home.ledger_url)
    statements = count()

    @event.listens_for(ledger.engine, "after_cursor_execute")
    def die(*_):
        if next(statements) == last_statement:
            os.kill(os.getpid(), signal.SIGKILL)

    clock = VirtualClock(now)
    for venue in order:
        sync(Router(home.settings(), ledger, clock, clock), venue)


class Storm:
    def __init__(self, trading, cup, seed):
        self.trading = trading
        self.world = trading.world
        self.cup = cup
        self.dice = random.Random(seed)
        self.workers = []
        self.figures = Counter()

    def mishap(self, request, act):
        roll = self.dice.random()
        if roll > (0.5 if request.method == "POST" else 0.05):
            return act()
        arrives = self.dice.random() < 0.6
        if arrives:
            act()
        if request.method == "POST":
            self.figures["replies lost" if arrives else "requests lost"] += 1
        if roll < 0.25 and (alive := [x for x in self.workers if x.pid and x.exitcode is None]):
            with suppress(ProcessLookupError):
                os.kill(self.dice.choice(alive).pid, signal.SIGKILL)
        return Response("", 502) if self.dice.random() < 0.3 else hang_up()

    def round(self):
        dice = self.dice
        for _ in range(2):
            market = f"m{dice.randrange(30)}" + dice.choice([":a", ":b"])
            side, view = dice.choice([("YES", 0.9), ("NO", 0.1)])
            self.trading.trade(market, side, dice.uniform(20, 60), view, dice.choice("st"))
        self.cup.post()
        home = self.world.user.home
        now = self.world.clock.now()
        venues = ["manifold", "metaculus"]
        self.workers = [
            FORKS.Process(
                target=work, args=(home, now, dice.sample(venues, 2), dice.randrange(500))
            )
            for _ in range(2)
        ]
        for worker in self.workers:
            worker.start()
        for worker in self.workers:
            worker.join(PATIENCE)
            assert worker.exitcode in (0, -signal.SIGKILL)
            self.figures["kills"] += worker.exitcode != 0
        self.world.pass_time(seconds=dice.choice([2, 10, 60, 60, 200, 400, 400, 30_000]))

    def calm(self):
        self.cup.mishap = self.trading.venue.mishap = lambda request, act: act()
        for _ in range(5):
            for venue in ("manifold", "metaculus"):
                assert not sync(self.world.router, venue, thorough=True).faults
            self.world.pass_time(minutes=61)

    def check(self):
        items = self.trading.items()
        assert all(item.final for item in items)
        self._check_orders([x for x in items if x.submission.kind == "order"])
        self._check_questions([x for x in items if x.submission.venue == "metaculus"])
        with self.world.ledger.read() as session:
            assert not [*audit_seal(session)]
        self.figures["missed, with a record"] = sum(item.status == "missed" for item in items)

    def _check_orders(self, orders):
        bets = self.trading.venue.bets
        accepted = [order for order in orders if order.status == "accepted"]
        recorded = sorted((order.reply["id"], order.reply["mana"]) for order in accepted)
        assert recorded == sorted((bet["id"], bet["amount"]) for bet in bets)
        assert len({order.submission.detail["last_bet"] for order in accepted}) == len(bets)
        answered = {x.submission.subject: x.submission.detail["last_bet"] for x in orders}
        assert answered == {bet.market: bet.id for bet in self.world.rows(Bet)}
        by_day = Counter()
        for bet in bets:
            by_day[bet["createdTime"] // 86_400_000] += bet["amount"]
        assert max(by_day.values(), default=0) <= CAP + 1e-9
        self.figures["orders"] = len(bets)
        self.figures["days at the cap"] = sum(mana > CAP - 1 for mana in by_day.values())

    def _check_questions(self, items):
        forecasts = [item for item in items if item.submission.kind == "forecast"]
        assert len(forecasts) == len(self.cup.posts)
        sent = [item.submission.detail for item in forecasts if item.status == "accepted"]
        assert sorted(x["question"] for x in sent) == sorted(
            x["question"] for x in self.cup.forecasts
        )
        assert sorted(x["post"] for x in sent) == sorted(x["on_post"] for x in self.cup.comments)
        self.figures["comments"] = len(sent)


def storm(user, kills, seed):
    world = World(user)
    with (
        world.ledger,
        pytest.MonkeyPatch.context() as patch,
        ModelServer(metaculus.answering) as model,
        manifold.ManifoldVenue(world.clock) as exchange,
        metaculus.MetaculusVenue(world.clock) as cup,
    ):
        for name, token in TOKENS.items():
            patch.setenv(name, token)
        trading = Trading(world, exchange)
        venues = {"manifold": exchange.table(mana_per_day=CAP), "metaculus": cup.table()}
        trading.pool(model.entry("a"), venues=venues)
        sync(world.router, "metaculus")
        weather = Storm(trading, cup, seed)
        cup.mishap = exchange.mishap = weather.mishap
        while weather.figures["kills"] < kills:
            weather.round()
        weather.calm()
        weather.check()
        return weather.figures


def main(kills=100, seed=1, only=None):
    for database in [only] if only else ["sqlite", "postgresql"]:
        with scratch_home(database) as user:
            figures = storm(user, int(kills), int(seed))
        shown = ", ".join(f"{label}: {value:,}" for label, value in sorted(figures.items()))
        print(f"{database}: every check holds. {shown}.", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
