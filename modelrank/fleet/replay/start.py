"""Chooses where a replay starts: by default, no earlier than its models' clean dates.

A model's *clean date* is the first day of which it can know nothing from its training.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from sqlmodel import Session

from modelrank.agents.context import Fleet
from modelrank.config.clock import start_of
from modelrank.config.errors import ModelRankError
from modelrank.config.settings import Settings
from modelrank.display.formats import count
from modelrank.feeds.records import Tape
from modelrank.ledger import clean_dates, meta
from modelrank.ledger.database import Ledger

START = "replay_start"


def from_its_start(
    tape: Tape, settings: Settings, ledger: Ledger, wanted: datetime | None = None
) -> Tape:
    """Returns the recorded markets from the replay's start on, with a remark on what was cut.

    The start is `wanted`, or else the first day that is later than the training of every entrant
    whose dates are given. A replay that has begun keeps its start. A tape of recorded forecasts is
    cut only if `wanted` is given.
    """
    with ledger.read() as session:
        start, reason = _start(session, settings, tape, wanted)
    kept = [listing for listing in tape.listings if listing.time >= start]
    if len(kept) == len(tape.listings):
        return tape
    if not kept:
        raise ModelRankError(
            f"The replay would start on {start:%Y-%m-%d}, {reason}, but the tape's last price is "
            f"of {tape.listings[-1].time:%Y-%m-%d}. Use a later tape, or an earlier --from. "
            "A replay from before a clean date names no leader and no pick."
        )
    markets = {listing.id for listing in kept}
    lost = count(len({listing.id for listing in tape.listings}) - len(markets), "market")
    prices = count(len(tape.listings) - len(kept), "price")
    remark = f"It starts on {start:%Y-%m-%d}, {reason}. That leaves out {prices} and {lost}."
    endings = {market: ending for market, ending in tape.endings.items() if market in markets}
    calls = [call for call in tape.calls if call.time >= start]
    if tape.calls and not calls:
        raise ModelRankError(f"The tape has no recorded forecast from {start:%Y-%m-%d} on.")
    return replace(
        tape, listings=kept, endings=endings, calls=calls, remarks=[*tape.remarks, remark]
    )


def _start(
    session: Session, settings: Settings, tape: Tape, wanted: datetime | None
) -> tuple[datetime, str]:
    first = tape.listings[0].time
    if meta.get(session, "replay"):
        begun = datetime.fromisoformat(meta.get(session, START) or first.isoformat())
        if wanted and begun != next((x.time for x in tape.listings if x.time >= wanted), None):
            raise ModelRankError(
                f"This ledger holds a replay from {begun:%Y-%m-%d}. Add --into DIR."
            )
        return begun, "as when it began"
    if wanted:
        return wanted, "as --from says"
    days = {x.name: day for x in settings.pool if (day := clean_dates.stated_date(x))}
    if tape.calls or not days:
        return first, ""
    latest = max(days, key=days.__getitem__)
    return start_of(days[latest]), f"the clean date of {latest}"


def cautions(tape: Tape, fleet: Fleet) -> Iterator[str]:
    """Yields warnings of why this replay's ranking may mislead, to show before it is paid for."""
    if tape.calls:
        return
    dates = {x.name: clean_dates.stated_date(x) for x in fleet.settings.pool}
    undated = {name for x in fleet.settings.pool for name in clean_dates.undated(x)}
    first = tape.listings[0].time
    no_verdict = "may remember the outcomes, so this replay will name no leader and no pick."
    if undated:
        names = ", ".join(sorted(undated))
        yield f"Warning: {names} {no_verdict} Give each {clean_dates.MEND}."
    if early := [name for name, day in dates.items() if day and start_of(day) > first]:
        yield f"Warning: {', '.join(early)} {no_verdict} It starts before a clean date."
    rules = fleet.settings.evidence
    has_files = any(mandate.files for mandate in fleet.mandates.values())
    if not (rules.max_tokens and (tape.evidence or rules.archive or has_files)):
        yield (
            "This replay has no evidence: the models see no news, which can reverse a ranking. "
            "A tape's evidence column or evidence.archive would give some."
        )
