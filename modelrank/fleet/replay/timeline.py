"""Splits recorded markets into instants, each holding only what became known at that time."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlmodel import Session

from modelrank.config.trading import Exchange
from modelrank.feeds.records import Ending, Listing, RecordedCall, Tape
from modelrank.market import listings, resolution
from modelrank.market.resolution import Proposal


@dataclass
class Instant:
    listings: list[Listing] = field(default_factory=list)
    halts: list[str] = field(default_factory=list)
    endings: dict[str, Ending] = field(default_factory=dict)
    calls: list[RecordedCall] = field(default_factory=list)
    panels: list[RecordedCall] = field(default_factory=list)


def timeline(tape: Tape, rules: Exchange) -> dict[datetime, Instant]:
    instants: dict[datetime, Instant] = defaultdict(Instant)
    first_seen: dict[str, datetime] = {}
    for listing in tape.listings:
        instants[listing.time].listings.append(listing)
        first_seen.setdefault(listing.id, listing.time)
    last_row: dict[str, datetime] = {}
    for call in tape.calls:
        last_row[call.wakeup] = max(call.time, last_row.get(call.wakeup, call.time))
    for call in tape.calls:
        if call.panel:
            # The models' answers to one prompt are stored together, at the time of the last row of
            # that strategy's turn, since the turn may have traded a little after they were asked.
            instants[last_row[call.wakeup]].panels.append(call)
        else:
            instants[call.time].calls.append(call)
    for market, ending in sorted(tape.endings.items()):
        # A market may be seen for the first time after it has ended.
        halts_at, known_at = (
            max(t, first_seen[market]) for t in (ending.halts_at, ending.known_at)
        )
        instants[halts_at].halts.append(market)
        instants[known_at].endings[market] = ending
        instants.setdefault(known_at + timedelta(hours=rules.payout_delay_hours), Instant())
    return dict(sorted(instants.items()))


def apply(session: Session, instant: Instant, now: datetime, rules: Exchange) -> None:
    listings.mirror(session, instant.listings, rules.liquidity, every_quote=True)
    listings.set_trading(session, instant.halts, trading=False)
    listings.close_due(session, now)
    proposals = {m: Proposal(end.verdict, {}, end.known_at) for m, end in instant.endings.items()}
    resolution.propose_first(session, proposals, now, rules, "tape")
    resolution.pay_all(session, resolution.payable(session, now), now)


def fingerprint(tape: Tape, seed: int) -> str:
    """Returns a digest of the recording and seed, to check that a resumed replay is the same."""
    digest = hashlib.sha256(str(seed).encode())
    for record in (*tape.listings, *sorted(tape.endings.items()), *tape.calls):
        digest.update(ascii(record).encode())
    return digest.hexdigest()
