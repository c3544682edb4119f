"""One small request to each outside source that the settings allow."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial

from modelrank.agents.context import Fleet
from modelrank.config.secrets import secret
from modelrank.display.formats import count
from modelrank.evidence.fetching import reason_for
from modelrank.evidence.sources import feed_wants, query_wants
from modelrank.feeds import news
from modelrank.feeds.clinicaltrials import ClinicalTrials
from modelrank.feeds.crypto import Crypto
from modelrank.feeds.federal_register import FederalRegister
from modelrank.feeds.fred import Fred
from modelrank.feeds.http import Client, SourceError
from modelrank.feeds.mirrors.service import Service
from modelrank.feeds.openfda import OpenFda
from modelrank.feeds.public import SourceOff
from modelrank.feeds.sec import Sec
from modelrank.mirrors.sync import addresses
from modelrank.operations.doctor.check import Advice, Check
from modelrank.router import reconcile

FRED_KEYS = "https://fred.stlouisfed.org/docs/api/api_key.html"


def source_checks(fleet: Fleet) -> Iterator[Check]:
    settings = fleet.settings
    for kind, address in addresses(settings).items():
        yield Check(kind.name, partial(_mirror, fleet, kind, address))
    wants = query_wants(fleet.router, "interest rates", 7, paid=True)
    wants += [
        w for m in fleet.mandates.values() if m.front.enabled for w in feed_wants(settings, m)
    ]
    for name, want in {want.source: want for want in wants}.items():
        read = partial(_articles, want.fetch)
        if name == "exa":
            yield Check(name, read, settings.evidence.exa.usd_per_search)
        else:
            yield _optional(name, read, "Wakeups go on with their other sources.")
    variable = settings.sources.fred.api_key_env
    if secret(variable):
        yield Check("fred", partial(_fred, fleet))
    else:
        advice = f"Without a key FRED often stalls. Set {variable} to a free one from {FRED_KEYS}"
        yield _optional("fred", partial(_fred, fleet), advice)
    yield Check("sec", partial(_sec, fleet))
    for name, ask in (
        ("openfda", _fda),
        ("clinicaltrials", _trials),
        ("federal_register", _register),
    ):
        yield _optional(name, partial(ask, fleet), "Its questions wait until it answers.")
    yield Check("crypto", partial(_crypto, fleet))
    with fleet.ledger.read() as session:
        proxies = reconcile.proxies(session, settings, fleet.clock.now())
    for proxy in proxies:
        yield Check(proxy.name, partial(_spend_log, fleet, proxy))


def _optional(name: str, run: Callable[[], str], advice: str) -> Check:
    """For a source that the user has not set up, and that the fleet can do without."""

    def attempt() -> str:
        try:
            return run()
        except SourceOff:
            raise
        except SourceError as error:
            raise Advice(f"{reason_for(error).rstrip('.')}. {advice}") from None

    return Check(name, attempt)


def _mirror(fleet: Fleet, kind: type[Service], address: str) -> str:
    own = getattr(fleet.settings.mirrors, kind.name)
    with Client(address, timeout_seconds=own.timeout_seconds) as client:
        service = kind(client, own, fleet.clock)
        markets = next(service.listed(), [])
    if not markets:
        raise SourceError(service.error or f"no usable market: {', '.join(service.skipped)}")
    return f"{count(len(markets), 'market')} on its first page"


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


def _trials(fleet: Fleet) -> str:
    with ClinicalTrials(fleet.settings) as registry:
        trials = registry.phase_three("Pfizer", fleet.clock.now().date())
    return f"{len(trials)} phase 3 trials by Pfizer under way"


def _register(fleet: Fleet) -> str:
    since = fleet.clock.now().date() - timedelta(days=30)
    with FederalRegister(fleet.settings) as register:
        rules = register.rulemaking("environmental-protection-agency", since)
    return f"{len(rules)} rules by the EPA in the last 30 days"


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
