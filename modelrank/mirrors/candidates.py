"""Choosing which of a service's markets to open: the filters, and then the best that fit."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from modelrank.config.mirrors import Mirror
from modelrank.feeds.mirrors.sighting import Sighting
from modelrank.mirrors.updates import too_wide


@dataclass
class Candidates:
    """Under `whole_events`, an event's legs pass `min_volume` together and take room together."""

    own: Mirror
    now: datetime
    prefer_days: float
    open_events: Collection[str]
    skipped: Counter[str]
    filtered: Counter[str] = field(default_factory=Counter)
    _markets: dict[str, Sighting] = field(default_factory=dict)
    _to_fetch: dict[str, Sighting] = field(default_factory=dict)  # by the id of the event

    @property
    def ids(self) -> list[str]:
        return list(self._markets)

    def consider(self, new: Iterable[Sighting], page: Sequence[Sighting]) -> None:
        """The `new` markets are those of the `page` that are not known yet."""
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
        """The new ones that may fit, and those that are open."""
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
        """An event has the place of its best leg. One that does not fit leaves room for others."""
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
    if sighting.volume is None and min_volume:
        return "no volume"
    if sighting.price is None and not sighting.is_event:
        return "no price"
    return None if sighting.question else "no question"
