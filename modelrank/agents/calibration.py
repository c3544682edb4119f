"""Calibrates probabilities by isotonic regression, blended with the raw probability.

A *pair* is one strategy with one model. Its *history* is the forecasts that it made of markets
before they were decided. The history is kept in memory as totals for each distinct probability, so
that a new outcome costs a reading of that market alone, however long the history is.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from threading import Lock
from typing import Any

import numpy as np
from sqlmodel import Session, and_, col, select

from modelrank.config.trading import Calibration
from modelrank.ledger.changes import ChangedMarkets
from modelrank.ledger.database import batches
from modelrank.ledger.exclusions import counts
from modelrank.ledger.outcomes import DECIDED, YES_OR_NO
from modelrank.ledger.tables import Forecast, Market, Resolution
from modelrank.ledger.tables.exclusions import Exclusion
from modelrank.stats.events import Event, coherent

# A model's forecasts of one market: each raw probability, and whether the outcome was YES.
Scored = Sequence[tuple[float, bool]]

_FORECASTS = select(Forecast.market, Forecast.raw, Market.outcome).join(
    Market, col(Market.id) == Forecast.market
)
_IS_SCORED = and_(DECIDED, YES_OR_NO, col(Forecast.time) < Market.decided_at, counts(Forecast))


@dataclass(frozen=True)
class Curve:
    """Maps raw probabilities to calibrated ones. The default curve changes nothing."""

    weight: float = 0.0
    raw: tuple[float, ...] = ()
    fitted: tuple[float, ...] = ()

    def adjust(self, probability: float) -> float:
        if not self.weight:
            return probability
        isotonic = float(np.interp(probability, self.raw, self.fitted))
        return self.weight * isotonic + (1 - self.weight) * probability

    def adjust_all(self, raw: Mapping[str, float], events: Sequence[Event]) -> dict[str, float]:
        """Returns the calibrated probabilities, corrected so that each event's can all hold."""
        return coherent({market: self.adjust(x) for market, x in raw.items()}, events)


class History:
    """A model's forecasts of markets that are now decided, and the curve fitted to them.

    Each market weighs 1, shared equally among its forecasts.
    """

    def __init__(self, rules: Calibration) -> None:
        self._rules = rules
        self._markets: dict[str, Scored] = {}
        # The weight of each raw probability, and the part of it that ended YES. Fractions are
        # exact, so the curve does not depend on the order of outcomes, corrections or restarts.
        self._totals: dict[float, tuple[Fraction, Fraction]] = {}
        # A row for each raw probability, in order: itself, its share of YES, and its weight.
        self._points = np.empty((0, 3))
        self.curve = Curve()

    def update(self, markets: Mapping[str, Scored]) -> None:
        """Replaces these markets' forecasts and refits the curve. An empty list drops a market."""
        changed: set[float] = set()
        for market, new in markets.items():
            old = self._markets.pop(market, [])
            if new:
                self._markets[market] = new
            if new != old:
                self._add(old, -1)
                self._add(new, 1)
                changed.update(raw for raw, _ in [*old, *new])
        if changed:
            self._replace_points(sorted(changed))
            self.curve = self._fit()

    def _add(self, forecasts: Scored, sign: int) -> None:
        for raw, happened in forecasts:
            share = Fraction(sign, len(forecasts))
            weight, yes = self._totals.get(raw, (Fraction(), Fraction()))
            self._totals[raw] = weight + share, yes + share * happened

    def _replace_points(self, changed: Sequence[float]) -> None:
        totals = [(raw, *self._totals[raw]) for raw in changed]
        rows = [(raw, yes / weight, weight) for raw, weight, yes in totals if weight]
        new = np.array(rows, float).reshape(-1, 3)
        kept = self._points[~np.isin(self._points[:, 0], changed)]
        self._points = np.insert(kept, np.searchsorted(kept[:, 0], new[:, 0]), new, axis=0)

    def _fit(self) -> Curve:
        markets = len(self._markets)
        if markets < self._rules.min_markets:
            return Curve()
        from sklearn.isotonic import IsotonicRegression

        model = IsotonicRegression(y_min=0, y_max=1).fit(*self._points.T)
        weight = markets / (markets + self._rules.blend_markets)
        return Curve(weight, tuple(model.X_thresholds_), tuple(model.y_thresholds_))


@dataclass
class _Pair:
    """The past forecasts of one model for one strategy, or for all, and how up to date they are.

    `version` is the calibrator's when they were last read. `changed` holds the markets to read
    again.
    """

    history: History
    version: int = 0
    changed: set[str] = field(default_factory=set)


class Calibrator:
    """Keeps a calibration curve for each pair of strategy and model.

    A curve is refitted after a market is decided, or an answer is excluded from scoring.
    """

    def __init__(self, rules: Calibration) -> None:
        self._rules, self._lock = rules, Lock()
        self._pairs: dict[tuple[str | None, int], _Pair] = {}
        self._resolved = ChangedMarkets(Resolution)
        self._excluded = ChangedMarkets(Exclusion)
        self._answered = ChangedMarkets(Forecast)
        # This rises whenever new resolutions or exclusions are found.
        self._version = 0

    def curve(self, session: Session, strategy: str, model_id: int | None) -> Curve:
        """Returns the curve that corrects this model's probabilities for this strategy.

        The session must not see an older ledger than an earlier call saw. So where threads share
        a calibrator, each passes a session that has read nothing yet.
        """
        if model_id is None or not self._rules.enabled:
            return Curve()
        with self._lock:
            if changed := self._resolved.read(session) | self._excluded.read(session):
                self._version += 1
                self._mark_changed(changed)
            own = self._fitted(session, strategy, model_id)
            if not own.weight and self._rules.share_while_new:
                return self._fitted(session, None, model_id)
            return own

    def _mark_changed(self, markets: Collection[str]) -> None:
        for pair in self._pairs.values():
            pair.changed.update(markets)

    def _fitted(self, session: Session, strategy: str | None, model_id: int) -> Curve:
        """Returns the model's up-to-date curve for a strategy or, with None, for all of them."""
        if (strategy, model_id) not in self._pairs:
            self._pairs[strategy, model_id] = _Pair(History(self._rules))
        pair = self._pairs[strategy, model_id]
        if pair.version != self._version:
            self._mark_changed(self._answered.read(session))
            only = sorted(pair.changed) if pair.version else None
            markets: dict[str, list[tuple[float, bool]]] = defaultdict(list)
            for query in _queries(strategy, model_id, only):
                for market, raw, outcome in session.exec(query):
                    markets[market].append((raw, outcome == "YES"))
            pair.history.update({market: markets[market] for market in only or markets})
            pair.version, pair.changed = self._version, set()
        return pair.history.curve


def _queries(strategy: str | None, model_id: int, markets: Sequence[str] | None) -> Iterator[Any]:
    """Yields the queries for a model's forecasts of decided markets.

    A `strategy` or `markets` of None means all of them.
    """
    wanted = and_(_IS_SCORED, Forecast.model_id == model_id)
    if strategy is not None:
        wanted = and_(wanted, Forecast.strategy == strategy)
    if markets is None:
        yield _FORECASTS.where(wanted)
        return
    for batch in batches(markets):
        # No index serves a condition inside IS TRUE. SQLite would otherwise walk every paid market,
        # or all of the model's forecasts, when it should look up these few markets.
        yield _FORECASTS.where(col(Forecast.market).in_(batch), wanted.is_(True))
