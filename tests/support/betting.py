"""A ledger written move by move, with stakes chosen by the test and filled by the exchange."""

from datetime import timedelta
from itertools import count

from sqlmodel import select

from modelrank.ledger.tables import Call, Forecast, Market, Model, Strategy, Wakeup, Window
from modelrank.market.exchange import Account, Order
from tests.support.world import START


class Betting:
    """Models a, b and c serve the strategies s and t. The model None is the algorithm `rule`."""

    def __init__(self, world):
        self.world, self.user, self.numbers = world, world.user, count(1)
        for name in "st":
            self.user.mandate(name)
        self.pool("a", "b", "c")

    def pool(self, *models, **tables):
        entries = [{"name": m, "model": f"openai/{m}"} if isinstance(m, str) else m for m in models]
        self.world.configure(*entries, **tables)
        with self.world.ledger.write() as session:
            rule = Strategy(id="rule", algorithmic=True, starting_cash=10_000, cash=10_000)
            session.merge(session.get(Strategy, "rule") or rule).enabled = True

    def on_day(self, day):
        self.world.clock.time = START + timedelta(days=day)

    def window(self, day, reason="New rules."):
        with self.world.ledger.write() as session:
            session.add(Window(start=START + timedelta(days=day), reason=reason))

    def bet(self, model, market, side, stake, strategy="s"):
        with self.world.ledger.write() as session:
            who = self._wakeup(session, model, strategy)
            order = Order(market, side, stake, 0.5, who["wakeup"], who["model_id"])
            rules = self.world.fleet.settings.exchange
            with Account(session, who["strategy"], [market]) as account:
                account.fill(order, who["time"], rules)

    def forecast(self, model, market, raw, calibrated=None, strategy="s"):
        with self.world.ledger.write() as session:
            said = {"raw": raw, "calibrated": calibrated or raw, "rule": "kelly", "bankroll": 1}
            said |= {"market": market, "price": session.get_one(Market, market).price}
            session.add(Forecast(**said, **self._wakeup(session, model, strategy)))

    def call(
        self, model, cost, status="ok", strategy="s", purpose="fleet", source="provider", on=()
    ):
        with self.world.ledger.write() as session:
            who = self._wakeup(session, model, strategy, on)
            bill = {"purpose": purpose, "status": status, "cost_usd": cost, "cost_source": source}
            session.add(Call(key=who["wakeup"], request_id=who["wakeup"], **bill, **who))

    def _wakeup(self, session, model, strategy, markets=()):
        named = select(Model.id).where(Model.label == model)
        who = {
            "time": self.world.clock.now(),
            "strategy": strategy if model else "rule",
            "model_id": session.exec(named).one() if model else None,
        }
        wakeup = Wakeup(
            id=f"wakeup-{next(self.numbers)}", status="forecast", markets=list(markets), **who
        )
        session.add(wakeup)
        session.flush()
        return who | {"wakeup": wakeup.id}

    def board(self, *flags):
        return self.user.run("board", "--json", *flags).json

    def row(self, model, *flags):
        return next(row for row in self.board(*flags)["models"] if row["model"] == model)

    def figures(self, model, names, *flags):
        row = self.row(model, *flags)
        return [row[name] for name in names.split()]
