"""A wakeup as it would be: its markets, its prompt, its cost and, if asked, a model's answer."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from modelrank.agents import groups
from modelrank.agents.context import Fleet
from modelrank.agents.opening import Plan, fitted
from modelrank.agents.reading import evidence_for, read_up
from modelrank.authoring import matches
from modelrank.authoring.billing import Bill, TrialRouter
from modelrank.authoring.matches import Claim
from modelrank.authoring.workspace import Workspace, label, scratch_ledger
from modelrank.config.clock import SystemClock, VirtualClock
from modelrank.config.errors import ModelRankError, TryLater
from modelrank.config.models import ModelSettings
from modelrank.config.settings import Settings
from modelrank.entrants import brief
from modelrank.entrants.algorithm import ask_algorithm
from modelrank.entrants.brief import Brief, Card
from modelrank.entrants.model import Opinion, ask_model
from modelrank.feeds.records import Listing
from modelrank.fleet.replay.estimate import TOKENS_PER_VIEW
from modelrank.ledger import meta
from modelrank.ledger.tables import Strategy
from modelrank.market.amm import clamp_price
from modelrank.router import prices
from modelrank.router.provider import Message
from modelrank.router.router import Router
from modelrank.strategies.mandate import Mandate

_NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Preview:
    """`source` says where the markets came from. With no market, `plan` has no cards."""

    source: str
    markets: int
    claims: Sequence[Claim]
    fleet: Fleet
    plan: Plan

    @property
    def mandate(self) -> Mandate:
        return self.fleet.mandates[self.plan.strategy]

    @property
    def messages(self) -> list[Message]:
        if self.mandate.algorithm or not self.plan.brief.cards:
            return []
        return brief.messages(self.plan.brief, self.fleet.settings.wakeup)

    @property
    def tokens(self) -> tuple[int, int]:
        """Likely to be read and written, not counting reasoning."""
        rules = self.fleet.settings.wakeup
        written = len(self.plan.brief.cards) * (rules.reason_chars // 4 + TOKENS_PER_VIEW)
        return prices.message_tokens(self.messages), written + rules.notes_chars // 4

    def usd(self, model: ModelSettings) -> float | None:
        price = prices.price_of(model, self.fleet.settings)
        return price.of(*self.tokens) if price else None


@contextmanager
def preview(workspace: Workspace, mandate: Mandate, tape: Path | None) -> Iterator[Preview]:
    """On the tape if one is given, else on the home's open markets, else on the bundled sample."""
    settings, now = _without_paid_search(workspace.settings), SystemClock().now()
    with workspace.ledger.read() as session:
        is_live = tape is None and meta.get(session, "kind") == "live"
        listings = matches.open_markets(session, now) if is_live else []
    if listings:
        found = matches.claims(workspace, mandate, listings)
        brief = _live_brief(workspace, mandate, [c.listing for c in found if not c.lost_to], now)
        router = Router(settings, workspace.ledger)
        yield _prepared("the live ledger", listings, found, router, mandate, brief)
        return
    listings = matches.tradeable(matches.recorded_markets(tape))
    found = matches.claims(workspace, mandate, listings)
    mine = {claim.listing.id for claim in found if not claim.lost_to}
    brief = _first_brief(settings, mandate, [x for x in listings if x.id in mine], now)
    # A ledger marked as a replay is what keeps today's news out of a past prompt.
    with scratch_ledger() as ledger:
        with ledger.write() as session:
            meta.claim(session, "replay")
        router = Router(settings, ledger, VirtualClock(brief.now))
        source = str(tape or "the bundled sample")
        yield _prepared(source, listings, found, router, mandate, brief)


def try_once(
    workspace: Workspace, seen: Preview, model: ModelSettings | None
) -> tuple[Opinion, Bill]:
    """Put the previewed prompt to the model, or the markets to the mandate's algorithm."""
    bill = Bill(Router(workspace.settings, workspace.ledger), salt=uuid.uuid4().hex)
    if model is None:
        return ask_algorithm(seen.fleet, seen.plan, read_up(seen.fleet, seen.plan)[1]), bill
    fleet = replace(seen.fleet, router=TrialRouter.around(seen.fleet.router, bill))
    opinion = ask_model(fleet, replace(seen.plan, model=(model.name, model.model)))
    if opinion.status == "waiting":
        raise TryLater(f"The budget is used up: {opinion.error}")
    return opinion, bill


def require_markets(seen: Preview) -> None:
    if not seen.plan.brief.cards:
        raise ModelRankError(
            f"No market reaches {label(seen.mandate)} among {seen.markets:,} in {seen.source}. "
            "See `modelrank strategy preview`, or give a --tape."
        )


def _prepared(
    source: str,
    listings: Sequence[Listing],
    found: Sequence[Claim],
    router: Router,
    mandate: Mandate,
    brief: Brief,
) -> Preview:
    fleet = Fleet(router, {mandate.id: mandate})
    if not mandate.algorithm:
        brief = fitted(brief, fleet.settings)
    plan = Plan("trial", mandate.id, None, None, brief)
    if brief.cards and not mandate.algorithm and fleet.settings.evidence.max_tokens:
        plan = replace(plan, brief=replace(brief, evidence=evidence_for(fleet, plan)))
    return Preview(source, len({x.id for x in listings}), found, fleet, plan)


def _without_paid_search(settings: Settings) -> Settings:
    exa = settings.evidence.exa.model_copy(update={"enabled": False})
    return settings.model_copy(
        update={"evidence": settings.evidence.model_copy(update={"exa": exa})}
    )


def _live_brief(
    workspace: Workspace, mandate: Mandate, mine: Sequence[Listing], now: datetime
) -> Brief:
    """The strategy's next group, with its notes and positions. If none is due, its oldest."""
    ids = {x.id for x in mine}
    with workspace.ledger.read() as session:
        queue = [
            c for c in groups.queue(session, mandate.id, now, workspace.settings) if c.id in ids
        ]
        queued = {candidate.id for candidate in queue}
        queue += _candidates([x for x in mine if x.id not in queued])
        if not any(candidate.due for candidate in queue):
            queue = [replace(candidate, due=True) for candidate in queue]
        cards = groups.cards(session, mandate.id, _chosen(workspace.settings, mandate, queue))
        strategy = session.get(Strategy, mandate.id)
        notes = strategy.notes if strategy else ""
    return Brief(mandate.front.title, mandate.body, now, notes, cards)


def _first_brief(
    settings: Settings, mandate: Mandate, mine: Sequence[Listing], now: datetime
) -> Brief:
    """The strategy's first wakeup in a replay."""
    time = min((x.time for x in mine), default=now)
    seen = {x.id: x for x in mine if x.time == time}
    chosen = (seen[i] for i in _chosen(settings, mandate, _candidates(list(seen.values()))))
    cards = [
        Card(x.id, x.question, x.description, x.group or x.id, x.closes_at, clamp_price(x.price))
        for x in chosen
    ]
    return Brief(mandate.front.title, mandate.body, time, "", cards)


def _candidates(listings: Sequence[Listing]) -> list[groups.Candidate]:
    ordered = sorted(listings, key=lambda x: (x.closes_at or _NEVER, x.id))
    return [groups.Candidate(x.id, x.group or x.id, x.question, due=True) for x in ordered]


def _chosen(settings: Settings, mandate: Mandate, queue: Sequence[groups.Candidate]) -> list[str]:
    choose = groups.choose_events if mandate.algorithm else groups.choose_group
    return choose(queue, settings.wakeup.group_size)
