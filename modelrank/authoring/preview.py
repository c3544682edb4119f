"""Previews a strategy's next turn: its markets, prompt and cost and, if asked, a model's answer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from modelrank.agents import groups, queue
from modelrank.agents.context import Fleet
from modelrank.agents.drivers import Driver, driver_of
from modelrank.authoring import matches
from modelrank.authoring.billing import PaidBy
from modelrank.authoring.matches import Claim
from modelrank.authoring.workspace import Workspace, scratch_ledger
from modelrank.config.clock import SystemClock, VirtualClock
from modelrank.config.entrants import Competitor
from modelrank.config.errors import ModelRankError
from modelrank.config.settings import Settings
from modelrank.entrants import estimates
from modelrank.entrants.algorithm import OneAlgorithm
from modelrank.entrants.brief import MarketBrief
from modelrank.entrants.entrant import Attempt
from modelrank.entrants.trial import Tried, try_entrant
from modelrank.feeds.records import Listing
from modelrank.ledger import meta
from modelrank.ledger.market_events import asked_events
from modelrank.ledger.tables import Strategy
from modelrank.market.listings import mirror
from modelrank.router.request import Message
from modelrank.router.router import Router
from modelrank.strategies.mandate import Mandate

_NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Preview:
    """What a strategy's next turn would show to a model, worked out without calling one.

    `brief` holds the prompt's contents, and has no markets if the strategy is given none. `source`
    says where the markets came from.
    """

    source: str
    markets: int
    claims: Sequence[Claim]
    router: Router
    mandate: Mandate
    brief: MarketBrief
    # The user's own settings. Those of `router` differ, since a preview turns paid search off.
    settings: Settings

    @property
    def messages(self) -> list[Message]:
        return self.brief.messages() if self.brief.cards and not self.mandate.algorithm else []

    def usd(self, entrant: Competitor) -> float | None:
        return estimates.likely_usd(entrant, self.settings, *self.brief.tokens)


@contextmanager
def preview(workspace: Workspace, mandate: Mandate, tape: Path | None) -> Iterator[Preview]:
    """Yields a preview of the strategy's next prompt, which is built with no paid search.

    The markets come from the file `tape` if one is given, else from the ledger's open markets, else
    from the bundled sample.
    """
    settings, now = _without_paid_search(workspace.settings), SystemClock().now()
    with workspace.ledger.read() as session:
        is_live = tape is None and meta.get(session, "kind") == "live"
        live = matches.open_markets(session, now) if is_live else []
    listings = live or matches.tradeable(matches.recorded_markets(tape))
    found = matches.claims(workspace, mandate, listings)
    reached = {claim.listing.id for claim in found if not claim.lost_to}
    mine = [listing for listing in listings if listing.id in reached]
    source = "the live ledger" if live else str(tape or "the bundled sample")
    with nullcontext(workspace.ledger) if live else scratch_ledger() as ledger:
        router = Router(settings, ledger)
        if not live:
            now = min((listing.time for listing in mine), default=now)
            router = replace(router, clock=VirtualClock(now))
            # A ledger marked as a replay is what keeps today's news out of a past prompt.
            with ledger.write() as session:
                meta.claim(session, "replay")
        driver = driver_of(Fleet(router, {}), mandate)
        brief = _live_brief(driver, mine, now) if live else _first_brief(driver, mine, now)
        if brief.cards:
            brief = driver.gather(brief)
        markets = len({listing.id for listing in listings})
        yield Preview(source, markets, found, router, mandate, brief, workspace.settings)


def try_once(workspace: Workspace, seen: Preview, entrant: Competitor | None) -> Tried:
    """Has `entrant` answer the previewed markets or, if it is None, the strategy's algorithm."""
    if entrant is None:
        assert seen.mandate.algorithm is not None
        attempt = Attempt(seen.router, "trial", "trial")
        return Tried(OneAlgorithm(seen.mandate.algorithm).answer(seen.brief, attempt), [], 0.0)
    payer = Router(workspace.settings, workspace.ledger)
    router = PaidBy(workspace.settings, seen.router.ledger, seen.router.clock, payer=payer)
    return try_entrant(router, entrant.name, seen.brief, payer=payer)


def require_markets(seen: Preview) -> None:
    if not seen.brief.cards:
        raise ModelRankError(
            f"No market reaches {seen.mandate.label} among {seen.markets:,} in {seen.source}. "
            "See `modelrank strategy preview`, or give a --tape."
        )


def _without_paid_search(settings: Settings) -> Settings:
    exa = settings.evidence.exa.model_copy(update={"enabled": False})
    evidence = settings.evidence.model_copy(update={"exa": exa})
    return settings.model_copy(update={"evidence": evidence})


def _live_brief(driver: Driver, mine: Sequence[Listing], now: datetime) -> MarketBrief:
    """Returns what the live strategy would be asked next, with its notes and positions.

    If none of its markets is due for review, all are treated as due, so that there is a preview.
    """
    fleet, mandate = driver.fleet, driver.mandate
    ids = {x.id for x in mine}
    with fleet.ledger.read() as session:
        waiting = queue.waiting(session, mandate.id, now, fleet.settings)
        waiting = [candidate for candidate in waiting if candidate.id in ids]
        queued = {candidate.id for candidate in waiting}
        waiting += _candidates([x for x in mine if x.id not in queued], fleet.settings)
        if not any(candidate.due for candidate in waiting):
            waiting = [replace(candidate, place=queue.Place.REPEAT) for candidate in waiting]
        chosen = driver.choose(session, waiting)
        cards = groups.cards(session, mandate.id, chosen)
        events = asked_events(session, chosen)
        strategy = session.get(Strategy, mandate.id)
        notes = strategy.notes if strategy else ""
    return driver.brief(now, notes, cards, events)


def _first_brief(driver: Driver, mine: Sequence[Listing], time: datetime) -> MarketBrief:
    """Returns what the strategy would be asked first in a replay that starts at `time`.

    It opens the chosen markets in the driver's ledger, which must be a scratch one.
    """
    seen = {x.id: x for x in mine if x.time == time}
    waiting = _candidates(list(seen.values()), driver.fleet.settings)
    with driver.fleet.ledger.write() as session:
        chosen = driver.choose(session, waiting)
        mirror(session, [seen[x] for x in chosen], driver.fleet.settings.exchange.liquidity)
        cards = groups.cards(session, driver.mandate.id, chosen)
        return driver.brief(time, "", cards, asked_events(session, chosen))


def _candidates(listings: Sequence[Listing], settings: Settings) -> list[queue.QueuedMarket]:
    ordered = sorted(listings, key=lambda x: (x.closes_at or _NEVER, x.id))
    return [queue.unseen(listing, settings) for listing in ordered]
