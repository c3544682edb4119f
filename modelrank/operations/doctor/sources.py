"""Checks the outside services that are on, and stores nothing.

From each *source* of markets, news or data, it reads one real item as the fleet would. For each
*venue*, Metaculus or Manifold, it checks the token and the account, but orders and posts nothing.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial
from time import monotonic

from modelrank.agents.context import Fleet
from modelrank.config.errors import ModelRankError
from modelrank.config.secrets import secret
from modelrank.config.settings import Settings
from modelrank.config.venues import ManifoldSettings, MetaculusSettings
from modelrank.display.formats import count, tallied
from modelrank.evidence.fetching import Download, reason_for
from modelrank.evidence.series import series_downloads
from modelrank.evidence.sources import feed_downloads, query_downloads
from modelrank.feeds import news
from modelrank.feeds.http import Client, SourceError
from modelrank.feeds.mirrors import manifold
from modelrank.feeds.mirrors.service import Service
from modelrank.feeds.public import Disabled, SourceOff
from modelrank.mirrors.candidates import Candidates
from modelrank.mirrors.sync import addresses
from modelrank.operations.doctor.check import Advice, Check, Skipped, advise, private
from modelrank.questions.kind import Skip
from modelrank.questions.kinds import load_kind
from modelrank.router import reconcile
from modelrank.venues.manifold import ManifoldVenue
from modelrank.venues.metaculus import Metaculus
from modelrank.venues.venue import explained

# For each check: its kind of question, its table under [sources], and its list under [questions].
QUESTION_SOURCES = {
    "fred": ("fred", "fred", "series"),
    "fred: fomc": ("fomc", "fred", "fomc_meetings"),
    "sec": ("sec", "sec", "companies"),
    "openfda": ("fda", "openfda", "drugs"),
    "clinicaltrials": ("trials", "clinicaltrials", "trial_sponsors"),
    "federal_register": ("rules", "federal_register", "agencies"),
    "crypto": ("crypto", "crypto", "coins"),
}
SUBJECTS_TRIED = 3
CHANGED = "changed field"
REPORT_IT = "The service has changed its reply. Upgrade ModelRank, or report `doctor --json`."


def source_checks(fleet: Fleet) -> Iterator[Check]:
    settings = fleet.settings
    for kind, address in addresses(settings).items():
        read = partial(_mirror, fleet, kind, address)
        yield _source(kind.name, read, _or_turn_off(f"mirrors.{kind.name}"), needed=True)
    for download in query_downloads(fleet.router, "interest rates", 7, paid=True):
        usd = settings.evidence.exa.usd_per_search if download.source == "exa" else 0.0
        read = partial(_articles, fleet, download)
        remedy = _or_turn_off(f"evidence.{download.source}")
        yield replace(_source(download.source, read, remedy, needed=bool(usd)), usd=usd)
    mandates = [mandate for mandate in fleet.mandates.values() if mandate.front.enabled]
    feeds = {
        download.source: (download, m.id)
        for m in mandates
        for download in feed_downloads(settings, m)
    }
    for name, (download, mandate) in feeds.items():
        remedy = f"If that lasts, replace it under `feeds` in the mandate {mandate}."
        yield _source(name, partial(_articles, fleet, download), remedy)
    has_key = bool(secret(settings.sources.fred.api_key_env))
    for name, (kind_name, table, subjects) in QUESTION_SOURCES.items():
        read = partial(_questions, fleet, kind_name, subjects)
        needed = table in ("sec", "crypto") or (table == "fred" and has_key)
        yield _source(name, read, _or_turn_off(f"sources.{table}"), needed=needed)
    if ids := sorted({series for mandate in mandates for series in mandate.front.series}):
        yield _source("fred: series", partial(_series, fleet, ids), _or_turn_off("sources.fred"))
    with fleet.ledger.read() as session:
        proxies = reconcile.proxies(session, settings, fleet.clock.now())
    for proxy in proxies:
        yield Check(proxy.name, partial(_spend_log, fleet, proxy))


def _or_turn_off(table: str) -> str:
    return f"The fleet goes on without it. If that lasts, set enabled = false under [{table}]."


def _source(name: str, read: Callable[[], str], remedy: str, *, needed: bool = False) -> Check:
    """Returns a check that reads from a source. A fault fails the check only if the source is
    `needed`, and is otherwise advice.
    """

    def attempt() -> str:
        try:
            return read()
        except Disabled:
            raise
        except SourceOff as error:
            raise Advice(str(error)) from None
        except SourceError as error:
            cause = reason_for(error).rstrip(". ")
            message = f"{cause}. {REPORT_IT if CHANGED in f'{cause} {error.reason}' else remedy}"
            raise (ModelRankError if needed else Advice)(message) from None

    return Check(name, attempt, timed=True)


def _mirror(fleet: Fleet, kind: type[Service], address: str) -> str:
    own = getattr(fleet.settings.mirrors, kind.name)
    with Client(address, timeout_seconds=own.timeout_seconds) as client:
        service = kind(client, own, fleet.clock)
        markets = next(service.listed(), [])
    if not markets:
        skipped = tallied(service.skipped)
        raise SourceError(service.error or f"no usable market: {skipped}", reason=skipped)
    prefer_days = fleet.settings.mirrors.prefer_days
    candidates = Candidates(own, fleet.clock.now(), prefer_days, (), service.skipped)
    candidates.consider(markets, markets)
    best = candidates.best(candidates.ids, own.max_markets)
    found = f"{len(best):,} of the {count(len(markets), 'market')} on its first page would open"
    if best:
        found += f', such as "{best[0].question:.100}"'
    if left_out := tallied(candidates.filtered + service.skipped):
        found += f". Left out: {left_out}"
    if CHANGED in left_out:
        raise Advice(f"{found}. {REPORT_IT}")
    if not best:
        raise Advice(
            f"{found}. If later pages give none, widen the filters under [mirrors.{kind.name}]."
        )
    return found


def _articles(fleet: Fleet, download: Download) -> str:
    began = monotonic()
    page: news.NewsPage = download.fetch()
    if not page.articles:
        raise SourceError(f"no usable article: {tallied(page.skipped) or 'empty page'}")
    dates = [article.published for article in page.articles if article.published]
    newest = f"the newest of {max(dates):%Y-%m-%d}" if dates else "none with a date"
    left_out = f". Left out: {tallied(page.skipped)}" if page.skipped else ""
    found = f"{count(len(page.articles), 'article')}, {newest}{left_out}"
    timeout = fleet.settings.evidence.timeout_seconds
    if monotonic() - began > timeout and not download.background:
        raise Advice(
            f"{found}. A wakeup waits only {timeout:g} s, so they would reach the one after. "
            "If that lasts, raise evidence.timeout_seconds."
        )
    return found


def _questions(fleet: Fleet, name: str, setting: str) -> str:
    """Drafts a question of one kind from the first subject, such as a company or a coin, that gives
    one.
    """
    reasons = []
    with load_kind(name, fleet.router, fleet.mandates) as kind:
        kind.start()
        # A kind's list is empty once it has asked about every subject this month. The subjects in
        # the settings are then tried again.
        subjects = list(kind.subjects() or getattr(fleet.settings.questions, setting))
        if not subjects:
            raise Skipped(f"questions.{setting} is empty")
        for subject in subjects[:SUBJECTS_TRIED]:
            try:
                if asks := [ask for draft in kind.draft(subject) for ask in draft.asks]:
                    given = count(len(asks), "question")
                    return f'{subject} would give {given}, such as "{asks[0].question}"'
            except Skip as reason:
                reasons.append(f"{subject}: {reason}")
    raise Advice(
        f"it answers, but gives no question now ({'; '.join(reasons)}). "
        f"If that lasts, change questions.{setting}."
    )


def _series(fleet: Fleet, ids: list[str]) -> str:
    """Checks that FRED has values for each data series that a strategy shows to its models."""
    downloads = series_downloads(fleet.settings, ids, fleet.clock.now())
    if not downloads:
        raise Skipped("FRED is turned off, or offline with no url")
    faults = []
    for download in downloads:
        try:
            download.fetch()
        except SourceError as error:
            if error.status not in (400, 404):
                raise
            faults.append(download.source)
    if faults:
        raise Advice(f"FRED has no values for {', '.join(faults)}. Mend `series` in the mandate.")
    return f"each of the mandates' {len(downloads)} series has values"


def _spend_log(fleet: Fleet, proxy: reconcile.Proxy) -> str:
    now = fleet.clock.now()
    try:
        return f"{len(proxy.spend(now - timedelta(hours=1), now))} priced calls in the last hour"
    except SourceError as error:
        raise Advice(f"{error} Costs will come from the proxy's headers alone.") from None


def venue_checks(fleet: Fleet) -> list[Check]:
    settings = fleet.settings
    return [Check(f"venue {x}", partial(_venue, settings, x)) for x in settings.venues.enabled]


def _venue(settings: Settings, name: str) -> str:
    own = settings.venues.enabled[name]
    if settings.offline and own.url is None:
        raise Skipped("offline = true, and its table gives no url")
    try:
        if isinstance(own, MetaculusSettings):
            found, advice = _metaculus(settings, own)
        else:
            assert isinstance(own, ManifoldSettings)
            found, advice = _manifold(settings, own)
    except ModelRankError as error:
        raise ModelRankError(explained(error)) from None
    found += "; submit is on." if own.submit else "; submit is off."
    return advise(found, advice)


def _metaculus(settings: Settings, own: MetaculusSettings) -> tuple[str, list[str]]:
    """Returns a description of the Metaculus account, and any advice about it."""
    with Metaculus.connect(own, own.token_env, offline=settings.offline) as venue:
        account = venue.account()
        advice = [
            f'The tournament "{name}" shows no post. Check its name.'
            for name in own.tournaments
            if not _has_posts(venue, name)
        ]
    if account.is_bot is False:
        advice.append("The account is a person's. The bot tournaments need a bot's token.")
    return f"the token is that of {private(account.username or account.id)}", advice


def _has_posts(venue: Metaculus, tournament: str | int) -> bool:
    try:
        return next(venue.posts(tournaments=tournament), None) is not None
    except SourceError as error:
        raise ModelRankError(f"tournament {tournament}: {explained(error)}") from None


def _manifold(settings: Settings, own: ManifoldSettings) -> tuple[str, list[str]]:
    """Returns a description of the Manifold account, and any advice about it."""
    with ManifoldVenue.connect(own, own.api_key_env, offline=settings.offline) as venue:
        account = venue.account()
    advice = []
    if not account.is_bot:
        advice.append("Manifold's rules ask that the account be marked as a bot.")
    if account.balance < own.mana_per_day:
        advice.append("The balance is under mana_per_day.")
    if manifold.Manifold not in addresses(settings):
        advice.append("[mirrors.manifold] is off, so there will be no trades to send.")
    if own.entrant not in [entrant.name for entrant in settings.pool]:
        advice.append(f"{own.entrant} has compete = false, so it makes no trades.")
    return f"{private(account.username)} has {private(f'{account.balance:,.0f}')} mana", advice
