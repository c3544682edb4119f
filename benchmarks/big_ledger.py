"""A made-up ledger of any size, for timing the board and the site.

    python -m benchmarks.big_ledger HOME --bets 1000000

N bets come with 2N forecasts, N/4 wakeups and calls, and N/20 markets in groups of four, over ten
models, seventy strategies and a year. Fills follow the pool's arithmetic, but cash and payouts are
not kept, so `audit` rejects the result. With `panels`, all ten answer each market's first review.
"""

import argparse
import json
import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

from sqlmodel import select

from modelrank.config.settings import Home
from modelrank.ledger import meta
from modelrank.ledger import tables as t
from modelrank.ledger.database import Ledger
from modelrank.ledger.tables.panels import PanelAnswer
from modelrank.market import amm

MODELS, STRATEGIES, GROUP = 10, 70, 8
WAKEUPS_PER_GROUP = 40
START, YEAR, LIFE = datetime(2025, 1, 1, tzinfo=UTC), timedelta(days=365), timedelta(days=30)
PROMPT = json.dumps([{"role": "user", "content": "Forecast these markets."}])
COLUMNS = {
    t.Market: """id question group source mirrored liquidity price quoted_at created_at closes_at
        status outcome decided_at""",
    t.Quote: "time market price",
    t.Resolution: "time market kind outcome known_at source",
    t.Wakeup: "id time strategy model_id roll markets status finished_at",
    t.Call: """key request_id time purpose wakeup strategy model_id status input_tokens
        output_tokens cost_usd cost_source prompt reply""",
    t.Forecast: "time wakeup strategy model_id market raw calibrated price stake rule bankroll",
    t.Bet: """time wakeup strategy model_id market leg side stake shares redeemed price_before
        price_after position_opened_at""",
    t.Position: """strategy market shares paid opened_at settled last_probability last_price
        last_price_left""",
    t.Assignment: "strategy market assigned_at",
    PanelAnswer: """time market price closes_at wakeup model_id attempt markets_asked status
        probability""",
}


def build(ledger: Ledger, bets: int, seed: int = 0, *, panels: bool = False) -> None:
    """Fill an empty ledger. `bets` is rounded down to a multiple of four."""
    wakeups = bets * 2 // GROUP
    maker = _Maker(random.Random(seed), wakeups, "" if ledger.is_sqlite else "+00", panels)
    with ledger.write() as session:
        _roster(session)
        _fill(session, maker, 0)


def extend(ledger: Ledger, wakeups: int) -> None:
    """Add wakeups on new markets, to a ledger whose own are a multiple of WAKEUPS_PER_GROUP."""
    with ledger.write() as session:
        woken = dict(session.exec(select(t.Strategy.id, t.Strategy.wakeups)).all())
        first = sum(woken.values())
        maker = _Maker(random.Random(first), first + wakeups, "" if ledger.is_sqlite else "+00")
        maker.woken.update(woken)
        _fill(session, maker, first)


def _fill(session, maker, start: int) -> None:
    firsts = iter(range(start, maker.wakeups, WAKEUPS_PER_GROUP))
    while batch := list(islice(firsts, 100)):
        for first in batch:
            maker.episode(first)
        for table, names in COLUMNS.items():
            _insert(session, table, names.split(), maker.rows.pop(table, []))
    for strategy, count in maker.woken.items():
        session.get_one(t.Strategy, strategy).wakeups = count


def _roster(session) -> None:
    meta.claim(session, "live")
    session.add(t.Window(start=START, reason="The first window."))
    for number in range(1, MODELS + 1):
        name = f"model-{number}"
        session.add(t.Model(name=name, litellm_id=f"openai/{name}", label=name))
    for number in range(STRATEGIES):
        name = f"strategy-{number}"
        session.add(t.Strategy(id=name, title=name, starting_cash=10_000, cash=10_000))
    session.flush()


def _insert(session, table, names: list[str], rows: list[tuple]) -> None:
    """Straight through the driver, which is several times faster than through SQLAlchemy."""
    rest = {
        name: field.get_default(call_default_factory=True)
        for name, field in table.model_fields.items()
        if name not in names and name != "id"
    }
    defaults = tuple(json.dumps(v) if isinstance(v, dict | list) else v for v in rest.values())
    mark = "?" if session.get_bind().dialect.name == "sqlite" else "%s"
    columns = [f'"{name}"' for name in (*names, *rest)]
    marks = ", ".join([mark] * len(columns))
    sql = f"INSERT INTO {table.__tablename__} ({', '.join(columns)}) VALUES ({marks})"
    if rows:
        session.connection().exec_driver_sql(sql, [row + defaults for row in rows])


class _Maker:
    def __init__(self, rng: random.Random, wakeups: int, zone: str, panels: bool = False) -> None:
        self.rng, self.wakeups, self.zone, self.panels = rng, wakeups, zone, panels
        self.rows, self.woken = defaultdict(list), defaultdict(int)

    def stamp(self, time: datetime) -> str:
        return f"{time:%Y-%m-%d %H:%M:%S.%f}{self.zone}"

    def episode(self, first: int) -> None:
        """Eight markets, and the wakeups of the two strategies that review them."""
        opened, positions = START + YEAR * (first / self.wakeups), {}
        paid = first < 0.8 * self.wakeups
        number = first // WAKEUPS_PER_GROUP * GROUP
        markets = [self.market(number + n, opened, paid) for n in range(GROUP)]
        strategies = [f"strategy-{n}" for n in self.rng.sample(range(STRATEGIES), 2)]
        for turn in range(min(WAKEUPS_PER_GROUP, self.wakeups - first)):
            time = self.stamp(opened + LIFE * (turn / WAKEUPS_PER_GROUP))
            self.wakeup(strategies[turn % 2], time, markets, positions)
            if turn == 0 and self.panels:
                self.panel(markets, self.stamp(opened + LIFE))
        for key, (shares, stakes, since) in positions.items():
            self.rows[t.Position].append((*key, shares, stakes, since, paid, 0.5, 0.5, 0.5))
        self.rows[t.Assignment] += [
            (s, m[0], self.stamp(opened)) for s in strategies for m in markets
        ]

    def market(self, number: int, opened: datetime, paid: bool) -> tuple[str, float, bool]:
        name, price = f"market-{number}", round(self.rng.uniform(0.1, 0.9), 3)
        happens, start, end = (
            self.rng.random() < price,
            self.stamp(opened),
            self.stamp(opened + LIFE),
        )
        outcome = "YES" if happens else "NO"
        state = ("paid", outcome, end) if paid else ("open", None, None)
        about = name, f"Will event {number} happen?", f"group-{number // 4}", "tape"
        self.rows[t.Market].append((*about, True, 1000.0, price, start, start, end, *state))
        self.rows[t.Quote].append((start, name, price))
        for kind in ("proposed", "paid") * paid:
            self.rows[t.Resolution].append((end, name, kind, outcome, end, "tape"))
        return name, price, happens

    def wakeup(self, strategy: str, time: str, markets: list, positions: dict) -> None:
        self.woken[strategy] += 1
        name, roll = f"{strategy}-{self.woken[strategy]}", self.rng.random()
        model = 1 + int(roll * MODELS)
        who, ids = (name, strategy, model), json.dumps([market[0] for market in markets])
        self.rows[t.Wakeup].append((name, time, strategy, model, roll, ids, "forecast", time))
        bill = 1500, 300, 0.001 * 1.5**model, "settings"
        self.rows[t.Call].append(
            (f"wakeup/{name}", name, time, "fleet", *who, "ok", *bill, PROMPT, "{}")
        )
        traded = self.rng.sample(range(GROUP), GROUP // 2)
        for index, (market, price, happens) in enumerate(markets):
            view = self.view(model, price, happens)
            stake = 1 + 200 * abs(view - price) if index in traded else 0.0
            sizing = stake, "kelly" if stake else "edge under the minimum", 10_000.0
            self.rows[t.Forecast].append((time, *who, market, view, view, price, *sizing))
            if stake:
                position = positions.setdefault((strategy, market), [0.0, 0.0, time])
                fill = self.fill(position, "YES" if view > price else "NO", stake, price)
                self.rows[t.Bet].append((time, *who, market, 0, *fill))

    def view(self, model: int, price: float, happens: bool) -> float:
        view = price + 0.01 * model * (happens - price) + 0.3 * (self.rng.random() - 0.5)
        return round(min(max(view, 0.01), 0.99), 2)

    def panel(self, markets: list, closes: str) -> None:
        """On the latest wakeup."""
        wakeup, time, _, rolled, *_ = self.rows[t.Wakeup][-1]
        for model in range(1, MODELS + 1):
            key = f"wakeup/{wakeup}" if model == rolled else f"panel/{wakeup}/{model}"
            if model != rolled:
                call = key, key, time, "panel", wakeup, None, model, "ok"
                bill = 1500, 300, 0.001 * 1.5**model, "settings"
                self.rows[t.Call].append((*call, *bill, PROMPT, "{}"))
            for market, price, happens in markets:
                said = wakeup, model, key, GROUP, "ok", self.view(model, price, happens)
                self.rows[PanelAnswer].append((time, market, price, closes, *said))

    @staticmethod
    def fill(position: list, side: str, stake: float, price: float) -> tuple:
        pool = amm.Reserves.at(price, 1000.0)
        shares, after = amm.shares_for(pool, side, stake), amm.after_buying(pool, side, stake)
        position[0] += shares if side == "YES" else -shares
        position[1] += stake
        return side, stake, shares, 0.0, price, after.price, position[2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("home", type=Path, help="a new folder")
    parser.add_argument("--bets", type=int, default=10_000)
    arguments = parser.parse_args()
    if arguments.home.exists():
        parser.error(f"{arguments.home} exists. Name a new folder.")
    with Ledger(Home(arguments.home).ledger_url) as ledger:
        build(ledger, arguments.bets)


if __name__ == "__main__":
    main()
