"""A ledger's whole grid, scored under today's rules, and selections from it."""

from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
from sqlmodel import Session

from modelrank.config.errors import NotFound
from modelrank.config.grid import Scoring, instrument_name
from modelrank.config.settings import Settings
from modelrank.grid import store
from modelrank.grid.calls import Flags
from modelrank.grid.candles import Prices
from modelrank.grid.cells import DAY, HOUR
from modelrank.grid.epochs import Epoch, all_epochs
from modelrank.grid.settlement import Scored, settle
from modelrank.ledger import meta, pool

REPLAY_CLOCK = "grid_clock"


@dataclass(frozen=True)
class Selection:
    """Calls are chosen by when they settle. With nothing set, all of them."""

    instrument: str | None = None
    days: int | None = None
    epoch: int | None = None


@dataclass(frozen=True)
class Record:
    """As of `now`, which in a replay is where its clock stopped."""

    scored: Scored
    prices: dict[str, Prices]
    rules: Scoring
    epochs: list[Epoch]
    now: int
    replay: bool

    def at(self, time: int) -> "Record":
        return replace(self, now=min(time, self.now))

    @property
    def outlook_time(self) -> int:
        """A replay runs on after its last slot so that calls can settle; its outlook does not."""
        last = int(self.scored.slot.max(initial=0))
        return min(self.now, last) if self.replay and last else self.now

    def place_of(self, instrument: str | None) -> int | None:
        if instrument is None:
            return None
        try:
            return self.scored.instruments.index(instrument_name(instrument))
        except ValueError:
            known = ", ".join(self.scored.instruments) or "none yet"
            raise NotFound(f'The grid has no instrument "{instrument}". It has: {known}.') from None

    def span(self, selection: Selection) -> tuple[int | None, int]:
        """The first and the last second of the selection."""
        first, last = None, self.now
        if selection.epoch is not None:
            if not 1 <= selection.epoch <= len(self.epochs):
                raise NotFound(
                    f"There is no epoch {selection.epoch}. The grid has {len(self.epochs)}."
                )
            epoch = self.epochs[selection.epoch - 1]
            first = int(epoch.start.timestamp())
            last = min(last, int(epoch.end.timestamp()) - 1) if epoch.end else last
        if selection.days is not None:
            first = max(first or 0, last - selection.days * DAY + 1)
        return first, last

    def chosen(self, selection: Selection) -> Flags:
        (first, last), place = self.span(selection), self.place_of(selection.instrument)
        expiry = self.scored.expiry
        within = (expiry >= (first or 0)) & (expiry <= last)
        return np.asarray(within if place is None else within & (self.scored.instrument == place))


def load_record(session: Session, settings: Settings, now: datetime) -> Record:
    epochs, clock = all_epochs(session), meta.get(session, REPLAY_CLOCK)
    rules = scoring_rules(session, settings)
    calls = store.load_calls(session, pool.members(session, settings.models))
    prices = store.load_prices(session)
    time = grid_time(session, now)
    return Record(settle(calls, prices, rules), prices, rules, epochs, time, clock is not None)


def grid_time(session: Session, now: datetime) -> int:
    """Slots and expiries fall on the hour, so between two hours there is nothing to tell apart."""
    return int(meta.get(session, REPLAY_CLOCK) or now.timestamp() // HOUR * HOUR)


def scoring_rules(session: Session, settings: Settings) -> Scoring:
    """Today's. A replay kept in a folder without settings has only those that it ran under."""
    if "grid" in settings.model_fields_set or not meta.get(session, REPLAY_CLOCK):
        return settings.grid.scoring
    ran_under = all_epochs(session)[-1].rules
    return Scoring(**{name: ran_under[f"scoring.{name}"] for name in Scoring.model_fields})
