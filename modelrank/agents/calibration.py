"""Isotonic calibration of one strategy and model, blended with the raw probability."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sqlmodel import Session, col, func, select

from modelrank.config.trading import Calibration
from modelrank.ledger.exclusions import counts
from modelrank.ledger.outcomes import DECIDED, YES_OR_NO
from modelrank.ledger.tables import Forecast, Market, Resolution
from modelrank.stats.events import Event, coherent

_RESOLUTIONS = select(func.count()).select_from(Resolution)


@dataclass(frozen=True)
class Curve:
    """The default passes every probability unchanged."""

    weight: float = 0.0
    raw: tuple[float, ...] = ()
    fitted: tuple[float, ...] = ()

    def adjust(self, probability: float) -> float:
        if not self.weight:
            return probability
        isotonic = float(np.interp(probability, self.raw, self.fitted))
        return self.weight * isotonic + (1 - self.weight) * probability

    def adjust_all(self, raw: Mapping[str, float], events: Sequence[Event]) -> dict[str, float]:
        """By market, and coherent again in each event."""
        return coherent({market: self.adjust(x) for market, x in raw.items()}, events)


def fit(history: Sequence[tuple[str, float, bool]], rules: Calibration) -> Curve:
    """`history` holds market, raw probability and outcome. Each market weighs 1 in all."""
    times = Counter(market for market, _, _ in history)
    if len(times) < rules.min_markets:
        return Curve()
    from sklearn.isotonic import IsotonicRegression

    markets, raw, happened = zip(*history, strict=True)
    model = IsotonicRegression(y_min=0, y_max=1).fit(
        np.array(raw), np.array(happened, float), np.array([1 / times[m] for m in markets])
    )
    weight = len(times) / (len(times) + rules.blend_markets)
    return Curve(weight, tuple(model.X_thresholds_), tuple(model.y_thresholds_))


class Calibrator:
    """Keeps each pair's curve until any market's outcome changes."""

    def __init__(self, rules: Calibration) -> None:
        self._rules = rules
        self._curves: dict[tuple[str | None, int], tuple[int, Curve]] = {}

    def curve(self, session: Session, strategy: str, model_id: int | None) -> Curve:
        if model_id is None or not self._rules.enabled:
            return Curve()
        own = self._fitted(session, strategy, model_id)
        if not own.weight and self._rules.share_while_new:
            return self._fitted(session, None, model_id)
        return own

    def _fitted(self, session: Session, strategy: str | None, model_id: int) -> Curve:
        """With no `strategy`, to the entrant's forecasts for all of them."""
        version = session.exec(_RESOLUTIONS).one()
        seen, curve = self._curves.get((strategy, model_id), (0, Curve()))
        if seen != version:
            curve = fit(_history(session, strategy, model_id), self._rules)
            self._curves[strategy, model_id] = version, curve
        return curve


def _history(
    session: Session, strategy: str | None, model_id: int
) -> list[tuple[str, float, bool]]:
    query = (
        select(Forecast.market, Forecast.raw, Market.outcome)
        .join(Market, col(Market.id) == Forecast.market)
        .where(Forecast.model_id == model_id)
        .where(DECIDED, YES_OR_NO, col(Forecast.time) < Market.decided_at, counts(Forecast))
        .order_by(col(Forecast.id))
    )
    if strategy is not None:
        query = query.where(Forecast.strategy == strategy)
    return [(market, raw, outcome == "YES") for market, raw, outcome in session.exec(query)]
