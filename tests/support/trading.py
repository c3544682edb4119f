"""Paper trades on mirrored Manifold markets, beside the venue that they are sent to."""

from modelrank.ledger.tables import Forecast, Market
from modelrank.market.exchange import Account, Order
from modelrank.venues import outbox
from modelrank.venues.sync import sync
from tests.support.betting import Betting
from tests.support.manifold import Pool


class Trading(Betting):
    """The entrant is `a`. Each strategy has 10,000 mana and the account 1,000."""

    def __init__(self, world, venue):
        super().__init__(world)
        self.venue = venue
        self.configure()

    def configure(self, **more):
        self.pool("a", "b", venues={"manifold": self.venue.table(**more)})

    def offer(self, contract):
        """An answer is written "contract:answer"."""
        market = f"manifold:{contract}"
        if contract not in self.venue.pools:
            self.venue.pools[contract] = Pool()
            group = f"manifold:event:{contract.partition(':')[0]}" if ":" in contract else None
            self.world.offer(market, mirrored=True, source="manifold", group=group)
        return market

    def trade(self, contract, side="YES", stake=200, view=0.7, strategy="s", model="a"):
        market = self.offer(contract)
        with self.world.ledger.write() as session:
            who = self._wakeup(session, model, strategy)
            mirror = session.get_one(Market, market)
            mirror.quoted_at = who["time"]
            said = {"raw": view, "calibrated": view, "price": mirror.price, "rule": "kelly"}
            session.add(Forecast(market=market, bankroll=10_000, **said, **who))
            order = Order(market, side, stake, view, who["wakeup"], who["model_id"])
            with Account(session, strategy, [market]) as account:
                legs = account.fill(order, who["time"], self.world.fleet.settings.exchange)
        return sum(leg.shares for leg in legs)

    def sync(self, **later):
        self.world.pass_time(**later)
        return sync(self.world.router, "manifold")

    def items(self):
        with self.world.ledger.read() as session:
            return outbox.items(session)

    def states(self):
        return [(item.status, item.reason) for item in self.items()]
