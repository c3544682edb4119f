"""An algorithm that forecasts thresholds on a FRED data series from the series' own history.

It predicts the next figure from how the series behaved after moves like the latest one. Adding each
of that method's past errors to the prediction gives a set of *cases*, and the probability is about
the share of cases that would end YES.
"""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from itertools import pairwise
from statistics import fmean

from modelrank.feeds.measures import measured
from modelrank.stats.rounding import rounded
from modelrank.strategies.algorithm import Algorithm, Market, Rung, Situation, View

MEASURES = ("level", "change", "percent", "yearly")
MEMORY = timedelta(days=5 * 365)
AVERAGED = 6
MIN_CASES = 24
# A series is stale when its last value is older than this many periods, plus these days.
STALE_PERIODS, STALE_DAYS = 3, 7


class SeriesSignal(Algorithm):
    def wants(self, market: Market) -> bool:
        rung = market.rung
        return rung is not None and rung.resolver == "fred" and rung.measure in MEASURES

    def forecast(self, situation: Situation) -> dict[str, View]:
        views = {}
        for market in filter(self.wants, situation.markets):
            assert market.rung
            history = situation.series.get(market.rung.subject, {})
            if view := _view(market.rung, history, situation.now.date()):
                views[market.id] = view
        return views


def _view(rung: Rung, history: Mapping[date, float], today: date) -> View | None:
    figures = {d: x for d, x in _figures(history, rung.measure).items() if d >= today - MEMORY}
    if len(figures) < MIN_CASES:
        return None
    last, period = max(figures), date.fromisoformat(rung.period)
    spacing = (last - min(figures)).days / (len(figures) - 1)
    if period <= max(history) or (today - last).days > STALE_PERIODS * spacing + STALE_DAYS:
        return None
    cases = _cases(list(figures.values()), max(1, round((period - last).days / spacing)))
    if len(cases) < MIN_CASES:
        return None
    hits = sum(_resolves_yes(rung, case) for case in cases)
    reason = (
        f"{figures[last]:.6g} on {last} points to {fmean(cases):.6g}; "
        f"{hits} of the signal's {len(cases)} past errors would make this YES."
    )
    return View((hits + 0.5) / (len(cases) + 1), reason)


def _figures(history: Mapping[date, float], measure: str) -> Mapping[date, float]:
    shortest = min(((b - a).days for a, b in pairwise(history)), default=0)
    return measured(history, measure, max(1, round(shortest / 30)))


def _cases(values: Sequence[float], steps: int) -> list[float]:
    """Returns possible values `steps` periods ahead: the prediction plus each of its past errors.

    The prediction is a regression on a signal, which is a value's distance from the recent mean.
    The slope is positive if moves have tended to continue, and negative if they have reversed.
    """
    known = values[AVERAGED - 1 :]
    signals = [value - fmean(values[i : i + AVERAGED]) for i, value in enumerate(known)]
    past = [(s, b - a) for s, a, b in zip(signals, known, known[steps:], strict=False)]
    spread = sum(signal**2 for signal, _ in past)
    slope = sum(signal * move for signal, move in past) / spread if spread else 0.0
    return [values[-1] + slope * (signals[-1] - signal) + move for signal, move in past]


def _resolves_yes(rung: Rung, figure: float) -> bool:
    published = figure if rung.decimals is None else rounded(figure, rung.decimals)
    return published > rung.threshold if rung.direction == "above" else published < rung.threshold
