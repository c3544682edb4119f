"""Works out which markets a strategy would be given, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from sqlmodel import Session, col, select

from modelrank.authoring.workspace import Workspace
from modelrank.config.errors import FAULTS, ModelRankError
from modelrank.feeds.forecastbench import read_forecastbench
from modelrank.feeds.records import Listing, Tape
from modelrank.feeds.tape import read_tape
from modelrank.fleet.replay.inputs import SAMPLE_TAPE
from modelrank.ledger.tables import Market
from modelrank.strategies import algorithm
from modelrank.strategies.importing import describe
from modelrank.strategies.mandate import Mandate
from modelrank.strategies.matching import Match, Matcher, Subject
from modelrank.strategies.rungs import as_offered


@dataclass(frozen=True)
class Claim:
    """A market that fits a strategy. `lost_to` names better-fitting ones that take it instead."""

    listing: Listing
    match: Match
    lost_to: tuple[str, ...] = ()


def recorded_markets(path: Path | None) -> Tape:
    """Reads recorded markets from a ForecastBench folder, a CSV or, with no path, the sample."""
    path = path.expanduser() if path else SAMPLE_TAPE
    return read_forecastbench(path) if path.is_dir() else read_tape(path)


def tradeable(tape: Tape) -> list[Listing]:
    """Returns the recorded prices from times at which their market was still open for trading."""

    def is_open(x: Listing) -> bool:
        ends = x.closes_at, tape.endings[x.id].halts_at if x.id in tape.endings else None
        return all(end is None or end > x.time for end in ends)

    return list(filter(is_open, tape.listings))


def open_markets(session: Session, now: datetime) -> list[Listing]:
    query = select(Market).where(Market.status == "open").order_by(col(Market.id))
    markets = session.exec(query)
    return [listing_of(m, now) for m in markets if m.closes_at is None or m.closes_at > now]


def listing_of(market: Market, now: datetime) -> Listing:
    about = market.closes_at, market.description, market.group
    return Listing(market.id, market.question, now, market.price, *about)


def claims(workspace: Workspace, mandate: Mandate, listings: Sequence[Listing]) -> list[Claim]:
    """Returns each market that fits the strategy, the best fit first, even if a rival takes it."""
    markets = list({x.id: x for x in reversed(listings)}.values())
    if mandate.algorithm:
        found = _wanted(workspace, mandate.id, mandate.algorithm, markets)
    else:
        found = _matched(workspace, mandate, markets)
    return sorted(found, key=lambda claim: (-claim.match.relevance, claim.listing.id))


def reaching(
    workspace: Workspace, mandates: Sequence[Mandate], listings: Sequence[Listing]
) -> set[str]:
    """Returns the ids of the markets that any of these mandates would be given."""
    found = (claim for mandate in mandates for claim in claims(workspace, mandate, listings))
    return {claim.listing.id for claim in found if not claim.lost_to}


def _matched(workspace: Workspace, mandate: Mandate, markets: Sequence[Listing]) -> list[Claim]:
    fleet = workspace.fleet_with(mandate)
    subjects = [Subject(x.question, x.description, x.group or x.id, x.is_leg) for x in markets]
    together = Matcher(fleet.values(), workspace.settings.strategies.per_market).match(subjects)
    alone = Matcher([fleet[mandate.id]], 1).match(subjects)
    found = []
    for market, winners, own in zip(markets, together, alone, strict=True):
        if won := next((match for match in winners if match.strategy == mandate.id), None):
            found.append(Claim(market, won))
        elif own and own[0].relevance:
            found.append(Claim(market, own[0], tuple(match.strategy for match in winners)))
    return found


def _wanted(
    workspace: Workspace, name: str, chooser: algorithm.Algorithm, markets: Sequence[Listing]
) -> list[Claim]:
    with workspace.ledger.read() as session:
        offered = zip(markets, as_offered(session, markets), strict=True)
    try:
        return [Claim(x, Match(name, 1.0)) for x, shown in offered if chooser.wants(shown)]
    except FAULTS as fault:
        raise ModelRankError(f"{name} failed to choose its markets: {describe(fault)}") from None
