"""Does the default fleet reach a verdict? `python -m benchmarks.ninety_days FOLDER [DAYS] [RUNS]`.

The bundled mandates, with the settings that `init` writes, live through the markets of
`benchmarks.season`. The tick, the queue, the wakeups, the panels and the budget are the product's.
Two things stand in: work is done in this thread and not by DBOS, and a function answers in place
of LiteLLM. It bills the prompt, a full allowance of evidence and a reply of full length, with no
reasoning tokens. The clock moves three hours at a time.

The cap is $50 over the first week, and then $5 a day. The pick is read on each day of that week.
On day 60 a better model catches up, as `benchmarks.newcomer` describes.

The fleet runs once, into FOLDER, and goes on from where it was stopped. The board's own verdict
reads its ledger after each day. Each of the RUNS then draws new outcomes and answers for the panels
that it held, since who is asked about what depends on neither, and is read every fifth day.
"""

import gc
import json
import re
import sys
import time
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from math import inf
from pathlib import Path
from unittest.mock import patch

import numpy as np
from pydantic_core import to_json
from sqlalchemy import event
from sqlmodel import col, func, select

from benchmarks.newcomer import add_newcomer, entry, read_board
from benchmarks.season import MODELS, NEWCOMER, START, Season
from modelrank.agents import panel_rates
from modelrank.config.clock import VirtualClock
from modelrank.entrants import panel
from modelrank.feeds.records import MarketVerdict
from modelrank.fleet.jobs import assign
from modelrank.fleet.live.loading import Loader
from modelrank.fleet.live.tick import SURVEY_EVERY, Ticker
from modelrank.leaderboard.answers import load_panels, scores
from modelrank.leaderboard.facts import micros
from modelrank.leaderboard.forecasters import rank_forecasters
from modelrank.ledger import pool
from modelrank.ledger.database import Ledger
from modelrank.ledger.tables import DailySpend, Forecast, Model, Wakeup
from modelrank.ledger.tables.panels import PanelAnswer
from modelrank.market import listings, resolution
from modelrank.operations.plan import make_plan
from modelrank.router import provider
from tests.support.home import UserHome
from tests.support.inline import InlineEngine

DAYS = 90
WEEK, FIRST_WEEK_USD, LATER_USD_A_DAY = 7, 50.0, 5.0
NEWCOMERS_DAY = 60
STEP = timedelta(hours=3)
DAY = timedelta(days=1)
REACHED = 0.95
POWER = 0.8
READ_EVERY = 5
QUICK_SQLITE = "PRAGMA synchronous=OFF; PRAGMA mmap_size=2000000000"


def answering(season, forecasts, settings):
    def send(request, _):
        model, messages, schema = request.model, request.messages, request.schema
        said = forecasts[model.name]
        asked = re.findall(r"^(m\d+): .*?\((q\d+)\)", messages[1]["content"], re.MULTILINE)
        views = {
            key: {"reason": "", "probability_percent": round(100 * said[season.index[market]])}
            for key, market in asked
        }
        read = (len(str(messages)) + len(str(schema))) // 4 + settings.evidence.max_tokens
        return provider.Reply(json.dumps(views), read, settings.wakeup.reply_tokens(len(asked)))

    return send


def configure(folder, cap):
    return UserHome(Path(folder)).configure(
        *(entry(name, usd) for name, (usd, _) in MODELS.items()),
        budget={"usd_per_day": cap},
        strategies={"bundled": True},
        panels={"enabled": True},
        # No price moves, so none needs fetching again.
        exchange={"max_price_age_minutes": 60 * 24 * 365},
    )


def live(setup, season, outcome, days, plan_file):
    """From the clock's time on."""
    fleet = setup.fleet
    clock = fleet.clock
    rules = fleet.settings.exchange
    engine = InlineEngine(setup)
    ticker = Ticker(engine, replace(setup, jobs={}))
    begun = clock.time - STEP
    to_open = sorted((x for x in season.listings if x.time > begun), key=lambda x: x.time)[::-1]
    to_close = sorted(
        (x for x in season.listings if x.closes_at > begun), key=lambda x: x.closes_at, reverse=True
    )
    for step in range((clock.time - START) // STEP, days * DAY // STEP + 1):
        now = clock.time = START + step * STEP
        with fleet.ledger.write() as session:
            new = _take(to_open, lambda x, now=now: x.time <= now)
            listings.mirror(session, new, rules.liquidity)
            listings.close_due(session, now)
            ended = {
                x.id: resolution.Proposal(
                    MarketVerdict.paying(outcome[season.index[x.id]]), {}, now
                )
                for x in _take(to_close, lambda x, now=now: x.closes_at <= now)
            }
            resolution.propose_first(session, ended, now, rules, "study")
            resolution.pay_all(session, resolution.payable(session, now), now)
        assign(fleet)
        if step == 0:
            with fleet.ledger.read() as session:
                plan = make_plan(session, fleet, edge=MODELS["second"][1])
            plan_file.write_bytes(to_json(plan, indent=2))
        before = None
        while engine.started != before and clock.time < now + STEP / 2:
            before = engine.started
            ticker.tick()
            clock.time += SURVEY_EVERY
        if step * STEP % DAY == timedelta():
            print(f"day {step * STEP // DAY}: {time.process_time():.0f} s of CPU", file=sys.stderr)


def _take(stack, is_due):
    taken = []
    while stack and is_due(stack[-1]):
        taken.append(stack.pop())
    return taken


class Record:
    """The ledger's panel rows, read by the board's own verdict."""

    def __init__(self, session, season, settings):
        self.season = season
        self.min_groups = settings.leaderboard.min_groups
        self.members = pool.members(session, settings.models)
        self.rows = load_panels(session, settings.pool).answers
        query = select(Model.name, PanelAnswer.market).join(Model).order_by(PanelAnswer.id)
        asked = session.exec(query).all()
        self.model = np.array([list(MODELS).index(name) for name, _ in asked])
        self.market = np.array([season.index[market] for _, market in asked])

    def redrawn(self, rng):
        """The same rows, with new answers and outcomes."""
        draw = self.season.draw(rng)
        said = self.season.forecasts(draw)[self.model, self.market]
        return replace(self.rows, **scores(said, self.rows.price, draw.outcome[self.market]))

    def first_leader(self, rows, readings):
        """The first of these days on which a model is named, and its name."""
        for day in readings:
            now = micros(START + day * DAY)
            board = rank_forecasters(
                rows.where(rows.due <= now), self.members, now, self.min_groups
            )
            if board.leader:
                return day, board.leader
        return inf, None


def report_work(session, season, cap, days):
    forecasts = Counter(session.exec(select(Forecast.market)))
    outside = func.avg(1 - col(Forecast.price).between(0.02, 0.98).cast(Forecast.price.type))
    spent = session.exec(select(DailySpend.usd).where(DailySpend.scope == "all")).all()
    slots = session.exec(select(Wakeup.slot)).all()
    due = season.qualifies & (season.closes <= days)
    reached = np.array([x.id in forecasts for x in season.listings])[due].mean()
    extra = sum(slot.startswith("extra") for slot in slots)
    print(f"{len(slots):,} wakeups, {extra:,} of them extra")
    print(f"Spent ${sum(spent):.0f} in all, and at most ${max(spent):.2f} in a day")
    print(f"Of {due.sum():,} closed markets that qualify for a panel, {reached:.1%} were forecast")
    print(
        f"Forecasts at prices where no position may open: {session.exec(select(outside)).one():.1%}"
    )
    print(f"Most forecasts of one market: {max(forecasts.values())}")
    return reached >= REACHED and max(spent) <= cap


def report_verdict(record, days, runs, planned):
    rates = zip(MODELS, np.bincount(record.model) / days, strict=True)
    print("Panel rows a day:", ", ".join(f"{name} {rate:.0f}" for name, rate in rates))
    first, name = record.first_leader(record.rows, range(1, days + 1))
    _, at_the_end = record.first_leader(record.rows, [days])
    print(f"The first leader is {name}, on day {first}. On day {days} it is {at_the_end}")
    rng = np.random.default_rng(1)
    readings = range(READ_EVERY, days + 1, READ_EVERY)
    found = [record.first_leader(record.redrawn(rng), readings) for _ in range(runs)]
    named = np.array([day if leader == "best" else inf for day, leader in found])
    wrong = sum(leader not in ("best", None) for _, leader in found)
    likely = np.quantile(named, POWER, method="higher")
    print(f"Of {runs} runs, {np.mean(named <= days):.0%} name the best model and {wrong} another")
    print(f"{POWER:.0%} have named it by day {likely:.0f}. `plan` on day 0 said day {planned}")
    is_near = planned is not None and planned / 2 <= likely <= planned * 2
    return name == "best" and likely <= days and is_near


def main(folder, days=DAYS, runs=200):
    days = min(int(days), DAYS)
    user = configure(folder, FIRST_WEEK_USD / WEEK)
    plan_file = user.path / "plan.json"
    met = []
    with Ledger(user.home.ledger_url) as ledger:
        event.listen(ledger.engine, "connect", lambda c, _: c.executescript(QUICK_SQLITE))
        ledger.engine.dispose()
        with ledger.read() as session:
            stopped = session.exec(select(func.max(Wakeup.time))).one() or START
        clock = VirtualClock(stopped - (stopped - START) % STEP)
        fleet = Loader(user.home, ledger, clock, (), once=False).setup.fleet
        settings = fleet.settings
        season = Season(fleet.mandates, DAYS, seed=0)
        draw = season.draw(np.random.default_rng(0))
        forecasts = dict(zip(MODELS, season.forecasts(draw), strict=True))
        forecasts[NEWCOMER] = season.newcomers_forecasts(draw, np.random.default_rng(2))
        send = answering(season, forecasts, settings)
        with (
            patch.multiple(provider, send=send, load_litellm=lambda: None),
            patch.object(panel, "load_litellm", lambda: None),
            # The estimates are told of the evidence that is billed.
            patch.object(panel_rates, "has_sources", lambda *_: True),
        ):
            for day in sorted({min(x, days) for x in (*range(1, WEEK + 1), NEWCOMERS_DAY, days)}):
                if clock.time >= START + day * DAY + STEP:
                    continue
                configure(folder, FIRST_WEEK_USD / WEEK if day <= WEEK else LATER_USD_A_DAY)
                setup = Loader(user.home, ledger, clock, (), once=False).setup
                live(setup, season, draw.outcome, day, plan_file)
                board = read_board(ledger, settings, clock.time, f"Day {day}")
                if day == WEEK:
                    met.append(board.pick is not None)
                if day == NEWCOMERS_DAY:
                    met.append(add_newcomer(user, ledger, clock.time))
                clock.time = START + day * DAY + STEP
        print("`plan` on day 0, of the pick:", json.loads(plan_file.read_text())["pick"])
        planned = json.loads(plan_file.read_text())["verdict_day"]
        with ledger.read() as session:
            did_the_work = report_work(session, season, settings.budget.usd_per_day, days)
            record = Record(session, season, settings)
    has_a_verdict = report_verdict(record, days, int(runs), planned)
    return 0 if did_the_work and has_a_verdict and all(met) else "Missed."


if __name__ == "__main__":
    # The season lives to the end, so the collector need not search it again and again.
    gc.set_threshold(50_000)
    sys.exit(main(*sys.argv[1:]))
