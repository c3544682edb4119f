"""Asks each week whether a coin's Sunday candle will close above several thresholds."""

import math
from collections.abc import Iterator, Sequence
from datetime import timedelta

from dateutil.relativedelta import SU, relativedelta

from modelrank.config.clock import DAY, start_of
from modelrank.display.formats import spelled
from modelrank.feeds.crypto import Crypto
from modelrank.feeds.http import SourceError
from modelrank.ledger.tables.questions import Question
from modelrank.questions import priors
from modelrank.questions.kind import Draft, Finding, Kind, NotYet, Skip, period_of

HISTORY = 365 * DAY


class CoinCloses(Kind):
    recheck = timedelta(hours=1)

    def start(self) -> None:
        self.feed = self.enter_context(Crypto(self.settings))

    def subjects(self) -> Sequence[str]:
        return self.settings.questions.coins

    def draft(self, subject: str) -> Iterator[Draft]:
        sunday = self.earliest_close.date() + relativedelta(days=1, weekday=SU)
        pair = self.feed.symbol(subject)
        candles = self.feed.reachable_candles(pair, "1d", self.now - HISTORY, self.now)
        exchange = self.feed.exchange
        if not candles or candles[-1].time < self.now - 2 * DAY:
            raise Skip("no recent candle")
        last = candles[-1]
        cases = priors.walk([c.close for c in candles], (sunday - last.time.date()).days)
        wording = f"Will {_named(pair)} close above {{}} on {spelled(sunday)}?"
        decimals = max(0, 3 - math.floor(math.log10(last.close)))
        yield Draft(
            subject=pair,
            measure="close",
            period=sunday,
            asks=self.ladder(wording, cases, decimals),
            rule=f"Resolves on the close of the {pair} spot candle of that UTC day on the crypto "
            f"exchange {exchange}. It closed at {last.close:,} on {spelled(last.time.date())}.",
            closes_at=start_of(sunday),
            check_at=start_of(sunday + DAY) + timedelta(minutes=5),
            terms={"exchange": exchange},
        )

    def resolve(self, question: Question) -> Finding:
        opened = start_of(period_of(question))
        exchange = question.terms["exchange"]
        if exchange != self.feed.exchange:
            # The market resolves on the exchange named in its rule, even if the setting has
            # changed.
            self.feed = self.enter_context(Crypto(self.settings, exchange))
        found = self.feed.candles(question.subject, "1d", opened, min(opened + DAY, self.now))
        if not found:
            raise NotYet("the exchange has no such candle")
        if not found[0].low <= found[0].close <= found[0].high:
            raise SourceError("the candle closes outside its own range")
        evidence = {"exchange": exchange, "candle": found[0].model_dump(mode="json")}
        return Finding(found[0].close, evidence, opened + DAY)


def _named(pair: str) -> str:
    """Returns the pair with its coin's full name, since strategies pick markets by that word."""
    names = {"BTC": "Bitcoin", "ETH": "Ethereum", "SOL": "Solana"}
    name = names.get(pair.partition("/")[0])
    return f"{name} ({pair})" if name else f"the crypto pair {pair}"
