"""One small request to each outside source that the settings allow."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial

from modelrank.agents.context import Fleet
from modelrank.evidence.sources import feed_wants, query_wants
from modelrank.feeds import news
from modelrank.feeds.crypto import Crypto
from modelrank.feeds.fred import Fred
from modelrank.feeds.http import Client, SourceError
from modelrank.feeds.mirrors.service import Service
from modelrank.feeds.openfda import OpenFda
from modelrank.feeds.sec import Sec
from modelrank.mirrors.sync import addresses
from modelrank.operations.doctor.check import Advice, Check
from modelrank.router import reconcile


def source_checks(fleet: Fleet) -> Iterator[Check]:
    settings = fleet.settings
    for kind, address in addresses(settings).items():
        yield Check(kind.name, partial(_mirror, fleet, kind, address))
    wants = query_wants(fleet.router, "interest rates", 7, paid=True)
    wants += [
        w for m in fleet.mandates.values() if m.front.enabled for w in feed_wants(settings, m)
    ]
    for name, want in {want.source: want for want in wants}.items():
        usd = settings.evidence.exa.usd_per_search if name == "exa" else 0.0
        yield Check(name, partial(_articles, want.fetch), usd)
    for name, ask in (("fred", _fred), ("sec", _sec), ("openfda", _fda), ("crypto", _crypto)):
        yield Check(name, partial(ask, fleet))
    with fleet.ledger.read() as session:
        proxies = reconcile.proxies(session, settings, fleet.clock.now())
    for proxy in proxies:
        yield Check(proxy.name, partial(_spend_log, fleet, proxy))


def _mirror(fleet: Fleet, kind: type[Service], address: str) -> str:
    own = getattr(fleet.settings.mirrors, kind.name)
    with Client(address, timeout_seconds=own.timeout_seconds) as client:
        service = kind(client, own, fleet.clock)
        markets = next(service.listed(), [])
    if not markets:
        raise SourceError(service.error or f"no usable market: {', '.join(service.skipped)}")
    return f"{len(markets)} markets on its first page"


def _articles(fetch: Callable[[], news.Page]) -> str:
    page = fetch()
    if not page.articles:
        raise Advice(f"no usable article: {', '.join(page.skipped) or 'empty page'}")
    return f"{len(page.articles)} articles"


def _fred(fleet: Fleet) -> str:
    with Fred(fleet.settings) as fred:
        history = fred.history("UNRATE", fleet.clock.now().date() - timedelta(days=366))
    if not history:
        raise SourceError("it has no unemployment rate for the last year")
    return f"the unemployment rate runs to {max(history)}"


def _sec(fleet: Fleet) -> str:
    with Sec(fleet.settings) as sec:
        return f"it knows AAPL as company {sec.cik('AAPL')}"


def _fda(fleet: Fleet) -> str:
    with OpenFda(fleet.settings) as fda:
        return f"{len(fda.drug('semaglutide').approvals)} approvals of semaglutide"


def _crypto(fleet: Fleet) -> str:
    now = fleet.clock.now()
    with Crypto(fleet.settings) as exchange:
        candles = exchange.reachable_candles("BTC", "1h", now - timedelta(hours=6), now)
    if not candles:
        raise SourceError(f"{exchange.exchange} has no BTC candle for the last six hours")
    return f"{len(candles)} hourly BTC candles from {exchange.exchange}"


def _spend_log(fleet: Fleet, proxy: reconcile.Proxy) -> str:
    now = fleet.clock.now()
    try:
        return f"{len(proxy.spend(now - timedelta(hours=1), now))} priced calls in the last hour"
    except SourceError as error:
        raise Advice(f"{error} Costs will come from the proxy's headers alone.") from None
