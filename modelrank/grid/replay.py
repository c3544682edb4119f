"""Replays the grid on candle files under a virtual clock. The models are really called."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sqlmodel import Session, col, func, select

from modelrank.config.clock import SystemClock, VirtualClock
from modelrank.config.errors import ModelRankError, TryLater
from modelrank.config.settings import Settings
from modelrank.grid import epochs, snapshots, store
from modelrank.grid.asking import (
    ANSWERED,
    GridEstimate,
    SlotCounts,
    ask_slot,
    cells_due,
    close_unanswered,
    estimate,
    forecasts_at,
    grid_panel,
)
from modelrank.grid.candle_files import read_candles
from modelrank.grid.candles import Prices
from modelrank.grid.cells import DAY, HOUR, LONGEST_HORIZON, MONTH, moment, stamp
from modelrank.grid.record import REPLAY_CLOCK
from modelrank.ledger import meta, pool
from modelrank.ledger.database import Ledger
from modelrank.ledger.seal import seal
from modelrank.ledger.tables.grid import GridForecast, GridQuestion
from modelrank.router import availability
from modelrank.router.router import Router


@dataclass(frozen=True)
class GridReplayPlan:
    prices: dict[str, Prices]
    slots: list[int]
    remarks: list[str]


def plan(
    path: Path, settings: Settings, start: int | None, until: int | None, count: int | None
) -> GridReplayPlan:
    """Reads the candle files, and chooses the slots, which are the hours to ask questions at.

    The slots run from `start` up to but not including `until`, and there are at most `count`.
    """
    wanted = settings.grid.instruments
    folder = read_candles(path, wanted, int(SystemClock().now().timestamp()))
    prices = {name: _without_last(folder.prices[name]) for name in wanted if name in folder.prices}
    prices = {name: own for name, own in prices.items() if len(own.finest)}
    if not prices:
        lacking = f"{path} has no candles for {', '.join(wanted)} (grid.instruments)."
        raise ModelRankError("\n".join([lacking, *folder.remarks]))
    remarks = folder.remarks + [
        f"{x} has no candles, and is left out." for x in wanted if x not in prices
    ]
    remarks.append("The last candle of each series may be unfinished, and is left out.")
    first = min(int(own.finest.end[0]) for own in prices.values())
    last = max(int(own.finest.end[-1]) for own in prices.values())
    begin = max(first, _usual_start(prices, first) if start is None else start)
    hours = range(-(-begin // HOUR) * HOUR, min(last, last if until is None else until), HOUR)
    slots = [slot for slot in hours if cells_due(settings.grid, slot)][:count]
    if not slots:
        raise ModelRankError(
            f"There is no slot from {stamp(begin)} to {stamp(last if until is None else until)}. "
            f"The candles run from {stamp(first)} to {stamp(last)}; check --from and --until."
        )
    return GridReplayPlan(prices, slots, remarks)


def _without_last(prices: Prices) -> Prices:
    """Returns the prices without the last candle of each series.

    A file does not say whether its last candle had closed, and a stored candle is never corrected.
    """
    return Prices({timeframe: series[:-1] for timeframe, series in prices.supplied.items()})


def _usual_start(prices: dict[str, Prices], first: int) -> int:
    """Returns a replay's default start, the first time at which even a monthly chart exists.

    It returns `first` if the candles would then end before the longest forecast could settle.
    """
    months = [own.chart(MONTH) for own in prices.values()]
    closed = [int(chart.end[0]) for chart in months if len(chart)]
    start = max(first, min(closed, default=first))
    later = [own for own in prices.values() if own.finest.end[-1] >= start + LONGEST_HORIZON]
    return start if later else first


class GridReplay:
    """One replay of the grid into a ledger. Nothing is written until `run` is called."""

    def __init__(self, plan: GridReplayPlan, settings: Settings, ledger: Ledger) -> None:
        self.plan, self._clock = plan, VirtualClock(moment(plan.slots[0]))
        self._router, self._panel = Router(settings, ledger, self._clock), grid_panel(settings)
        with ledger.read() as session:
            meta.check_kind(session, "replay")
            self._answers = self._answers_by_slot(session)

    def _answers_by_slot(self, session: Session) -> dict[int, int]:
        """Returns, for each hour, how many answers the ledger already has from these models."""
        ours = [row.id for row in pool.records(session, self._panel)]
        query = select(GridQuestion.slot, func.count()).join(GridForecast)
        answered = col(GridForecast.status).in_(ANSWERED), col(GridForecast.model_id).in_(ours)
        return dict(session.exec(query.where(*answered).group_by(col(GridQuestion.slot))).all())

    def _left(self, slot: int) -> int:
        """Returns an upper bound on how many answers are still missing for the hour `slot`."""
        due = len(cells_due(self._router.settings.grid, slot)) * len(self.plan.prices)
        return max(0, due * len(self._panel) - self._answers.get(slot, 0))

    def estimate(self) -> GridEstimate:
        calls = sum(map(self._left, self.plan.slots))
        return estimate(self._router.settings, calls / len(self._panel))

    def run(self) -> Iterator[tuple[int, SlotCounts]]:
        """Asks the questions of each hour that lacks answers, and yields the hour and its counts.

        Raises TryLater if the budget runs out or no model answers. Running again resumes the
        replay.
        """
        self._enrol()
        for slot in filter(self._left, self.plan.slots):
            self._move_to(slot)
            tally = ask_slot(self._router, self.plan.prices, slot, live=False)
            if tally.errors and not self._anyone_answered(slot):
                reason = tally.errors.most_common(1)[0][0]
                raise TryLater(f"No model answered at {stamp(slot)}. {reason}")
            yield slot, tally
        end = max(int(own.finest.end[-1]) for own in self.plan.prices.values())
        self._move_to(min(end, self.plan.slots[-1] + LONGEST_HORIZON))
        with self._router.ledger.write() as session:
            close_unanswered(session, self.plan.slots[-1])
        seal(self._router.ledger)

    def snapshots(self) -> list[int]:
        """Takes each replayed day's missing snapshot, and returns those days. Call `run` first."""
        days = sorted({slot // DAY * DAY for slot in self.plan.slots})
        begun = [day for day in days if day >= self.plan.slots[0]]
        return snapshots.take(self._router.ledger, self._router.settings, self._clock.now(), begun)

    def _anyone_answered(self, slot: int) -> bool:
        with self._router.ledger.read() as session:
            return any(row.status in ANSWERED for row in forecasts_at(session, slot))

    def _move_to(self, time: int) -> None:
        self._clock.time = moment(time)
        with self._router.ledger.write() as session:
            store.begin_change(session)
            reached = int(meta.get(session, REPLAY_CLOCK) or 0)
            meta.put(session, REPLAY_CLOCK, str(max(time, reached)))

    def _enrol(self) -> None:
        """Marks the ledger as a replay's, and stores the models, candles and rules in it."""
        settings, prices = self._router.settings, self.plan.prices
        with self._router.ledger.write() as session:
            meta.claim(session, "replay")
            if meta.get(session, "pool") != pool.RECORDED:
                pool.sync_pool(session, [*settings.pool, *self._panel])
            for model in availability.model_rows(session, settings):
                availability.recall(session, model)
            for name, own in prices.items():
                for series in own.supplied.values():
                    if changed := store.add_candles(session, name, series):
                        raise ModelRankError(
                            f"This ledger has another {name} {series.timeframe} candle for "
                            f"{stamp(changed[0])}. Add --into DIR."
                        )
            rules = epochs.rules_in_force(settings, list(prices), "files")
            start = next(filter(self._left, self.plan.slots), self.plan.slots[-1])
            epochs.note_rules(session, rules, moment(start))
