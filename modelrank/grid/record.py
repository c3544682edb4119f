"""Loads a ledger's price forecasts, scores them under the current rules, and selects from them."""

from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
from sqlmodel import Session

from modelrank.config.errors import NotFound
from modelrank.config.grid import Scoring, instrument_name
from modelrank.config.settings import Settings
from modelrank.grid import store
from modelrank.grid.calls import Flags
from modelrank.grid.candles import Prices
from modelrank.grid.cells import DAY, HOUR, moment
from modelrank.grid.epochs import Epoch, epoch_of_each, epochs_under, stored_epochs
from modelrank.grid.settlement import ScoredCalls, settle
from modelrank.ledger import meta, pool
from modelrank.stats.scores import Ints

REPLAY_CLOCK = "grid_clock"


@dataclass(frozen=True)
class GridSelection:
    """A filter on forecasts by coin, by the last `days` or by epoch. None means no limit.

    An epoch is a numbered period under one set of rules.
    """

    instrument: str | None = None
    days: int | None = None
    epoch: int | None = None

    @property
    def query(self) -> dict[str, object]:
        """Returns the selection as the query parameters of a URL."""
        return dict(vars(self))


@dataclass(frozen=True)
class GridRecord:
    """All the grid's scored forecasts, with their prices and rules, as of the time `now`.

    In a replay, `now` is where the replay's clock stopped. `epochs` are the periods under one set
    of rules, and `epoch_of` holds the number of each forecast's.
    """

    scored: ScoredCalls
    prices: dict[str, Prices]
    rules: Scoring
    epochs: list[Epoch]
    now: int
    replay: bool
    epoch_of: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    def at(self, time: int) -> "GridRecord":
        return replace(self, now=min(time, self.now))

    @property
    def outlook_time(self) -> int:
        """Returns the time at which to sum up the models' mood: `now`, or a replay's last question.

        A replay's clock runs on after its last question, but only so that forecasts can settle.
        """
        last = int(self.scored.slot.max(initial=0))
        return min(self.now, last) if self.replay and last else self.now

    def place_of(self, instrument: str | None) -> int | None:
        """Returns the instrument's index, or None if none is named. Raises NotFound."""
        if instrument is None:
            return None
        try:
            return self.scored.instruments.index(instrument_name(instrument))
        except ValueError:
            known = ", ".join(self.scored.instruments) or "none yet"
            raise NotFound(f'The grid has no instrument "{instrument}". It has: {known}.') from None

    def goes_by_slot(self, selection: GridSelection) -> bool:
        """Returns whether forecasts are selected by when they were asked, not when they fell due.

        That is so when selecting an epoch, which is a period under one set of rules. It is also so
        for a replay's last days, because after its last question only long-range forecasts still
        fall due.
        """
        return selection.epoch is not None or (self.replay and selection.days is not None)

    def span(self, selection: GridSelection) -> tuple[int | None, int]:
        """Returns the selection's first second (None if unlimited) and its last second."""
        first = None
        last = self.outlook_time if self.goes_by_slot(selection) else self.now
        if selection.epoch is not None:
            if not 1 <= selection.epoch <= len(self.epochs):
                raise NotFound(
                    f"There is no epoch {selection.epoch}. The grid has {len(self.epochs)}."
                )
            epoch = self.epochs[selection.epoch - 1]
            slots = self.scored.slot[self.epoch_of == epoch.number]
            first = int(slots.min() if len(slots) else epoch.start.timestamp())
            last = min(last, int(slots.max(initial=first)))
        if selection.days is not None:
            first = max(first or 0, last - selection.days * DAY + 1)
        return first, last

    def asked(self, selection: GridSelection) -> Flags:
        """Returns a mask of the selection's calls, including those that have not yet fallen due."""
        first, _ = self.span(selection)
        scored = self.scored
        times = scored.slot if self.goes_by_slot(selection) else scored.expiry
        rows = (times >= (first or 0)) & (scored.slot <= self.now)
        if selection.epoch is not None:
            rows &= self.epoch_of == selection.epoch
        if (place := self.place_of(selection.instrument)) is not None:
            rows &= scored.instrument == place
        return np.asarray(rows)

    def of_epoch(self, selection: GridSelection) -> ScoredCalls:
        """Returns the forecasts of the selected epoch (period of fixed rules), or else all.

        The selection's instrument and days are ignored.
        """
        return self.scored[self.epoch_of == selection.epoch] if selection.epoch else self.scored

    def chosen(self, selection: GridSelection) -> Flags:
        """Returns a mask of the selected forecasts that have fallen due."""
        return np.asarray(self.asked(selection) & (self.scored.expiry <= self.now))


def load_record(session: Session, settings: Settings, now: datetime) -> GridRecord:
    rules, time = scoring_rules(session, settings), grid_time(session, now)
    calls, first_ids = store.load_calls(session, pool.members(session, settings.models))
    prices = store.load_prices(session)
    return GridRecord(
        scored=settle(calls, prices, rules),
        prices=prices,
        rules=rules,
        epochs=load_epochs(session, settings, now),
        now=time,
        replay=meta.get(session, REPLAY_CLOCK) is not None,
        epoch_of=epoch_of_each(session, calls, first_ids),
    )


def load_epochs(session: Session, settings: Settings, now: datetime) -> list[Epoch]:
    return epochs_under(session, scoring_rules(session, settings), moment(grid_time(session, now)))


def grid_time(session: Session, now: datetime) -> int:
    """Returns the grid's current time: a replay's clock, or else `now` rounded down to the hour.

    Forecasts are asked and fall due on the hour, so no figure changes between two hours.
    """
    return int(meta.get(session, REPLAY_CLOCK) or now.timestamp() // HOUR * HOUR)


def scoring_rules(session: Session, settings: Settings) -> Scoring:
    """Returns the scoring rules from the current settings.

    For a replay whose settings have no grid section, it returns the rules that the replay ran
    under.
    """
    if "grid" in settings.model_fields_set or not meta.get(session, REPLAY_CLOCK):
        return settings.grid.scoring
    ran_under = stored_epochs(session)[-1].rules
    return Scoring(**{name: ran_under[f"scoring.{name}"] for name in Scoring.model_fields})
