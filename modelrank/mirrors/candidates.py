"""Chooses which of a service's new markets to open.

A market must first pass the filters in the settings. Of those that do, as many are opened as
`max_markets` has room for. Markets that close within `prefer_days` come first, and then those with
the most volume. An event's *legs* are the markets that together make up one question.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from modelrank.config.mirrors import Mirror
from modelrank.feeds.mirrors.sighting import Sighting
from modelrank.mirrors.updates import too_wide


@dataclass
class Candidates:
    """Collects the new markets seen in one reading of an exchange, and keeps the best of them.

    With the setting `whole_events`, the markets that make up one question all pass `min_volume` if
    one does, and are kept or dropped together. `filtered` counts by reason the markets that the
    settings ruled out, and `skipped` counts those that lacked data.
    """

    own: Mirror
    now: datetime
    prefer_days: float
    open_events: Collection[str]
    skipped: Counter[str]
    filtered: Counter[str] = field(default_factory=Counter)
    _markets: dict[str, Sighting] = field(default_factory=dict)
    # This maps the id of each event that is worth fetching whole to one of its markets.
    _to_fetch: dict[str, Sighting] = field(default_factory=dict)

    @property
    def ids(self) -> list[str]:
        return list(self._markets)

    def consider(self, new: Iterable[Sighting], page: Sequence[Sighting]) -> None:
        """Adds those of the `new` markets that pass the filters, and notes the events to fetch.

        `page` is a whole page of the exchange's list, and `new` is the part of it that we have not
        copied yet.
        """
        wanted = {x.event for x in page if self._is_leg(x) and self._is_wanted(x)}
        for sighting in new:
            any_volume = self._is_leg(sighting) and sighting.event in wanted
            if self.passes(sighting, any_volume=any_volume) and not sighting.is_event:
                self._markets[sighting.id] = sighting
        if self.own.whole_events:
            self._to_fetch |= {x.event_id: x for x in page if x.event_id and self._is_wanted(x)}
        if len(self._markets) > 2 * self.own.max_markets:
            self._keep_best(self.own.max_markets)

    def passes(self, sighting: Sighting, *, any_volume: bool = False) -> bool:
        min_volume = 0.0 if any_volume else self.own.min_volume
        if reason := _filtered(sighting, self.own, self.now, min_volume):
            self.filtered[reason] += 1
        elif reason := _lacking(sighting, min_volume):
            self.skipped[reason] += 1
        return reason is None

    def events_to_fetch(self, room: int) -> tuple[list[str], list[str]]:
        """Returns the ids of the best `room` new events, and those of events already open here.

        Both lists are empty if there is no room for more markets.
        """
        ranked = sorted(self._to_fetch.items(), key=lambda pair: self._rank(pair[1]))
        new = [event for event, x in ranked if x.event not in self.open_events]
        known = [event for event, x in ranked if x.event in self.open_events]
        return new[:room], known if room else []

    def best(self, ids: Iterable[str], room: int) -> list[Sighting]:
        self._markets = {market: self._markets[market] for market in ids}
        self._keep_best(room)
        return list(self._markets.values())

    def _is_leg(self, sighting: Sighting) -> bool:
        return self.own.whole_events and sighting.is_leg

    def _is_wanted(self, sighting: Sighting) -> bool:
        least = self.own.min_volume
        reason = _filtered(sighting, self.own, self.now, least) or _lacking(sighting, least)
        return reason is None or sighting.event in self.open_events

    def _rank(self, sighting: Sighting) -> tuple[bool, float, str]:
        soon = self.now + timedelta(days=self.prefer_days)
        return (sighting.trading_ends or soon) > soon, -(sighting.volume or 0), sighting.id

    def _keep_best(self, room: int) -> None:
        """Keeps at most `room` markets, best first, taking all of an event's markets or none.

        An event ranks as its best market does. If it is too large to fit, later ones get its room.
        """
        lots: dict[tuple[str, str | None], list[Sighting]] = defaultdict(list)
        for x in sorted(self._markets.values(), key=self._rank):
            lots[("event", x.event) if self._is_leg(x) else ("market", x.id)].append(x)
        self._markets = {}
        for lot in lots.values():
            if len(self._markets) + len(lot) <= room:
                self._markets |= {sighting.id: sighting for sighting in lot}
            else:
                self.filtered["over max_markets"] += len(lot)


def _filtered(sighting: Sighting, own: Mirror, now: datetime, min_volume: float) -> str | None:
    """Returns why the market is unsuitable to open, or None if it passes the filters."""
    if sighting.unfit:
        return sighting.unfit
    if (ends := sighting.trading_ends) is None:
        return "no close date"
    if sighting.starts_at and sighting.starts_at <= now:
        return "under way"
    if not sighting.trading or ends <= now:
        return "not trading"
    if ends <= now + timedelta(hours=own.min_hours):
        return "under min_hours"
    if ends > now + timedelta(days=own.max_days):
        return "over max_days"
    if sighting.volume is not None and sighting.volume < min_volume:
        return "under min_volume"
    return "over max_spread" if too_wide(sighting, own) else None


def _lacking(sighting: Sighting, min_volume: float) -> str | None:
    """Returns which needed fact the service left out, such as "no price", or None if none."""
    if sighting.volume is None and min_volume:
        return "no volume"
    if sighting.price is None and not sighting.is_event:
        return "no price"
    return None if sighting.question else "no question"
