"""What a year of running costs: `python -m benchmarks.year [quotes | publish]`.

quotes: every ten minutes a tenth of the mirrors move, by two points on average and one time in
fifty by fifteen. For each 10,000 mirrors, 200 wakeups a day meet eight prices each. Quotes go in
through the driver and are thinned daily. The size is that of the table and its index in SQLite,
scaled to 10,000 mirrors and 365 days at the growth of the days that were thinned.

publish: a made-up ledger is published, and again after an hour's work: eight wakeups, a new quote
for every other open market, and a snapshot. Times are CPU seconds.
"""

import random
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlmodel import select

from benchmarks import big_ledger
from modelrank.config.settings import Home
from modelrank.feeds.records import Listing
from modelrank.leaderboard import snapshots
from modelrank.ledger import tables as t
from modelrank.ledger.database import Ledger, append
from modelrank.ledger.tables.snapshots import StoredSnapshot
from modelrank.market import listings
from modelrank.mirrors.thinning import thin_quotes
from modelrank.web.publish import publish

START = datetime(2026, 1, 1, tzinfo=UTC)
SYNCS_A_DAY = 144
DAYS_UNTHINNED = 2
MAX_PAGES = 1200
QUOTE_BYTES = "SELECT sum(pgsize) FROM dbstat WHERE name IN ('quotes', 'ix_quotes_market')"


def quotes(home, mirrors, days):
    dice = random.Random(0)
    # As long as Kalshi's ids, which are the longest.
    prices = {f"kalshi:KXNFLGAME-26JAN04-{n:08}": 0.5 for n in range(mirrors)}
    sizes, cpu = [], 0.0
    with Ledger(home.ledger_url) as ledger:
        with ledger.write() as session:
            session.add(t.Strategy(id="s", starting_cash=0, cash=0))
            listings.mirror(session, [Listing(x, x, START, 0.5, None) for x in prices], 1000)
        thin_quotes(ledger, START)
        for day in range(days):
            with ledger.write() as session:
                quote_a_day(session, dice, prices, START + timedelta(days=day))
            began = time.process_time()
            thin_quotes(ledger, START + timedelta(days=day + 1))
            cpu += time.process_time() - began
            if day in (DAYS_UNTHINNED - 1, DAYS_UNTHINNED, days - 1):
                with ledger.read() as session:
                    sizes.append(session.connection().exec_driver_sql(QUOTE_BYTES).scalar())
    raw, first, last = (size * 10_000 / mirrors for size in sizes)
    year = first + (last - first) * (365 - DAYS_UNTHINNED - 1) / (days - DAYS_UNTHINNED - 1)
    print(
        f"{mirrors:,} mirrors, {days} days: a year of 10,000 takes {year / 1e9:.2f} GB, "
        f"against {raw / DAYS_UNTHINNED * 365 / 1e9:.1f} GB unthinned. "
        f"Thinning a day took {cpu / (days - DAYS_UNTHINNED):.2f} s."
    )
    return year < 1e9


def quote_a_day(session, dice, prices, day):
    names, rows, wakeups = list(prices), [], []
    for sync in range(SYNCS_A_DAY):
        now = day + timedelta(minutes=10 * sync + 1)
        stamp = f"{now:%Y-%m-%d %H:%M:%S.%f}"
        for name in dice.sample(names, len(names) // 10):
            step = dice.gauss(0, 0.025) if dice.random() > 0.02 else dice.choice((-0.15, 0.15))
            prices[name] = round(min(max(prices[name] + step, 0.01), 0.99), 3)
            rows.append((stamp, name, prices[name]))
        while len(wakeups) < (sync + 1) / SYNCS_A_DAY * 200 * len(names) / 10_000:
            met = {name: prices[name] for name in dice.sample(names, 8)}
            times = {"time": now, "asked_at": now, "finished_at": now}
            wakeups.append(t.Wakeup(id=f"{day}-{len(wakeups)}", strategy="s", prices=met, **times))
    session.add_all(wakeups)
    insert = "INSERT INTO quotes (time, market, price) VALUES (?, ?, ?)"
    session.connection().exec_driver_sql(insert, rows)


def publishing(home, bets, snapshot_count):
    def timed():
        began = time.process_time()
        result = publish(home, ledger, home.path / "public", MAX_PAGES, 25, lambda _: None)
        return result, time.process_time() - began

    with Ledger(home.ledger_url) as ledger:
        big_ledger.build(ledger, bets)
        add_snapshots(ledger, home, snapshot_count)
        first, first_cpu = timed()
        work_an_hour(ledger, home)
        again, cpu = timed()
    print(
        f"{bets:,} bets, {snapshot_count} snapshots: {first.pages:,} pages in {first_cpu:.1f} s. "
        f"An hour later, {len(again.drawn):,} drawn and {again.written:,} files written "
        f"in {cpu:.1f} s."
    )
    return len(again.drawn)


def add_snapshots(ledger, home, count):
    """Hourly copies of one."""
    snapshots.refresh(ledger, home.settings(), datetime.now(UTC))
    with ledger.write() as session:
        latest = session.exec(select(StoredSnapshot)).one()
        row = latest.model_dump(exclude={"id"}) | {"detail": None}
        times = [latest.time - timedelta(hours=hours) for hours in range(1, count)]
        append(session, StoredSnapshot, [row | {"time": earlier} for earlier in times])


def work_an_hour(ledger, home):
    now = datetime.now(UTC)
    big_ledger.extend(ledger, 8)
    with ledger.write() as session:
        moving = session.exec(select(t.Market).where(t.Market.status == "open")).all()[::2]
        moved = [Listing(x.id, x.question, now, x.price + 0.01, x.closes_at) for x in moving]
        listings.mirror(session, moved, 1000)
    snapshots.refresh(ledger, home.settings(), now)


def main(*parts):
    met = []
    with tempfile.TemporaryDirectory() as folder:
        homes = (Home(Path(folder, str(number))) for number in range(4))
        if "quotes" in parts:
            met += [quotes(next(homes), 100, 365), quotes(next(homes), 10_000, 6)]
        if "publish" in parts:
            small = publishing(next(homes), 4000, 50)
            met.append(publishing(next(homes), 40_000, 500) < 2 * small)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:] or ("quotes", "publish")))
