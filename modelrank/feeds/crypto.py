"""Reads closed spot candles from any exchange that ccxt knows."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

from pydantic import NonNegativeFloat, PositiveFloat

from modelrank.config.settings import Settings
from modelrank.feeds.http import Client, SourceError
from modelrank.feeds.public import Feed, Reply, SourceOff

# Every exchange serves this many candles per request. Those listed below serve more.
PAGE = 300
LARGER_PAGES = dict.fromkeys(("binance", "binanceus", "bybit", "gate", "bitstamp", "kucoin"), 1000)
MAX_CANDLES = 200_000
# This maps an exchange to its US version, which has the same API and pairs. That version is used if
# the exchange blocks our country (HTTP 451).
IN_THE_US = {"binance": "binanceus"}
_BLOCKED = "does not serve this country. Set sources.crypto.exchange to one that does, such as"


class Candle(Reply):
    time: datetime  # when it opened
    open: PositiveFloat
    high: PositiveFloat
    low: PositiveFloat
    close: PositiveFloat
    volume: NonNegativeFloat


class Crypto(Feed):
    """A client for one exchange's candles.

    Reuse one instance for many requests, since it lists the markets once and limits its own rate.
    """

    def __init__(self, settings: Settings, exchange: str | None = None) -> None:
        """Connects to `exchange`, or by default to the one in the settings.

        A `url` in the settings applies only to the exchange named there, and to its US version.
        """
        super().__init__(settings)
        service = settings.sources.crypto
        self._chosen = "exchange" in service.model_fields_set
        if exchange not in (None, service.exchange):
            url = service.url if IN_THE_US.get(service.exchange) == exchange else None
            service = service.model_copy(update={"exchange": exchange, "url": url})
        self.quote = service.quote
        self._url = self.address_of(service, "")
        self._use(service.exchange)
        self._http = self.enter_context(Client(timeout_seconds=service.timeout_seconds))

    def _use(self, exchange: str) -> None:
        self.exchange = exchange
        self._ccxt = _ccxt_exchange(exchange, throttled=not self._url)
        # ccxt builds requests and reads replies; our client carries them, within its limits.
        self._ccxt.fetch = self._fetch

    def symbol(self, instrument: str) -> str:
        """Returns the trading pair, such as "BTC/USDT", for "BTC", "btcusdt" or "BTC/USDT"."""
        name = instrument.strip().upper()
        return name if "/" in name else f"{name.removesuffix(self.quote) or name}/{self.quote}"

    def candles(
        self, instrument: str, timeframe: str, since: datetime, until: datetime
    ) -> list[Candle]:
        """Returns the candles that opened at or after `since` and closed by `until`, oldest first.

        `until` must not be in the future. An interval without trades may be missing.
        """
        if timeframe not in self._ccxt.timeframes:
            raise SourceError(f"{self.exchange} has no {timeframe} candles", 404)
        step = timedelta(seconds=self._ccxt.parse_timeframe(timeframe))
        if (until - since) / step > MAX_CANDLES:
            raise SourceError(f"over {MAX_CANDLES:,} candles were asked for", 400)
        size = LARGER_PAGES.get(self.exchange, PAGE)
        found = {}
        start = since
        while start + step <= until:
            page = [c for c in self._page(instrument, timeframe, start, size) if c.time >= start]
            found.update({c.time: c for c in page if c.time + step <= until})
            start = max(c.time for c in page) + step if page else start + size * step
        return [found[time] for time in sorted(found)]

    def reachable_candles(
        self, instrument: str, timeframe: str, since: datetime, until: datetime
    ) -> list[Candle]:
        """Returns candles, switching to the exchange's US version if it blocks this country.

        Only the default exchange is switched, never one that the user named in the settings.
        """
        try:
            return self.candles(instrument, timeframe, since, until)
        except SourceError as error:
            if error.status != 451 or self._chosen or self.exchange not in IN_THE_US:
                raise
        self._use(IN_THE_US[self.exchange])
        return self.candles(instrument, timeframe, since, until)

    def _page(self, instrument: str, timeframe: str, start: datetime, size: int) -> list[Candle]:
        import ccxt

        symbol = self.symbol(instrument)
        since = round(start.timestamp() * 1000)
        try:
            rows = self._ccxt.fetch_ohlcv(symbol, timeframe, since, size)
            stamped = [(datetime.fromtimestamp(row[0] / 1000, UTC), *row[1:6]) for row in rows]
        except ccxt.BadSymbol:
            raise SourceError(f"{self.exchange} does not list {symbol}", 404) from None
        except (ccxt.DDoSProtection, ccxt.RateLimitExceeded):
            raise SourceError(f"{self.exchange} asks for fewer requests", 429) from None
        except (ccxt.BaseError, LookupError, TypeError, ValueError, AttributeError) as error:
            raise SourceError(f"{self.exchange}: {error!r:.200}") from None
        return [Candle.read(dict(zip(Candle.model_fields, row, strict=False))) for row in stamped]

    def _fetch(self, url: str, method: str = "GET", headers: Any = None, body: Any = None) -> Any:
        if self._url:
            url = self._url + urlsplit(url)._replace(scheme="", netloc="").geturl()
        try:
            reply = self._http.json(url, body=json.loads(body) if body else None)
        except SourceError as error:
            if error.status == 451:
                other = IN_THE_US.get(self.exchange, "kraken")
                raise SourceOff(f'{self.exchange} {_BLOCKED} "{other}"', 451) from None
            raise
        # Several exchanges report a failure under status 200.
        self._ccxt.handle_errors(200, "", url, method, {}, json.dumps(reply), reply, headers, body)
        return reply


def _ccxt_exchange(name: str, *, throttled: bool) -> Any:
    import ccxt

    if name not in ccxt.exchanges:
        raise SourceOff(f'ccxt knows no exchange "{name}". Change sources.crypto.exchange')
    exchange = getattr(ccxt, name)({"enableRateLimit": throttled})
    listed = exchange.options.get("fetchMarkets")
    if isinstance(listed, dict) and "spot" in listed.get("types", ()):
        listed["types"] = ["spot"]  # Futures come from other hosts, and are not needed.
    return exchange
