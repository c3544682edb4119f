"""Builds the price grid's charts. A *call* is one model's prediction: long, short or sideways."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from modelrank.display.formats import figure, minute
from modelrank.grid import cells
from modelrank.grid.calibration import GridCalibration
from modelrank.grid.calls import SIDES
from modelrank.grid.candles import CLOSE, Prices
from modelrank.grid.report import GridReport, ProfitCurve
from modelrank.grid.settlement import levels
from modelrank.web import charts
from modelrank.web.charts import Json

MAX_POINTS = 1000
# A take-profit or stop-loss that is further than this from the entry price is not drawn, since it
# would flatten the price to a line. The page's table still shows it.
FURTHEST_PERCENT = 60
Row = Mapping[str, Any]


def bank_chart(curves: Sequence[ProfitCurve], ids: Mapping[str, int], start: float) -> Json | None:
    """Returns a chart of each model's running profit, added to the opening balance `start`."""
    traces = []
    for curve in curves:
        values = [start + profit for profit in curve.profit]
        pairs = zip(curve.times, values, strict=True)
        notes = [f"{curve.model}, {minute(time)}: {figure(x, ',.2f')}" for time, x in pairs]
        paint = charts.colour(ids.get(curve.model))
        traces.append(charts.line(curve.model, curve.times, values, paint, notes=notes, shape="hv"))
    y = charts.axis("Bank" if start else "Profit", tickformat=",")
    return charts.figure(traces, charts.axis(type="date"), y, showlegend=True)


def _with_intervals(trace: Json, rates: Sequence[Any]) -> Json:
    above, below = ([abs(r.interval[end] - r.value) for r in rates] for end in (1, 0))
    bars = {"array": above, "arrayminus": below, "thickness": 1, "width": 0}
    return trace | {"error_y": bars | {"color": trace["marker"]["color"]}}


def _note(name: str, rate: Any) -> str:
    return (
        f"{name}: {rate.value:.1%} ({rate.interval[0]:.1%} to {rate.interval[1]:.1%}), n={rate.n:,}"
    )


def reliability_chart(subjects: Sequence[GridCalibration], ids: Mapping[str, int]) -> Json | None:
    traces = []
    for subject in subjects:
        filled, model = [b for b in subject.buckets if b.accuracy.n], ids.get(subject.name)
        rates = [bucket.accuracy for bucket in filled]
        dots = charts.points(
            subject.name,
            [(bucket.confidence or 0) / 100 for bucket in filled],
            [rate.value for rate in rates],
            charts.colour(model) if model else charts.INK,
            notes=[_note(subject.name, rate) for rate in rates],
            symbol=charts.shape(model),
        )
        traces.append(_with_intervals(dots, rates))
    if not any(trace["x"] for trace in traces):
        return None
    ideal = charts.line("Calibrated", [0.5, 1], [0.5, 1], charts.MUTED, dash="dot", width=1)
    x = charts.axis("Confidence", range=[0.48, 1.02], tickformat=".0%")
    return charts.figure([ideal, *traces], x, charts.percent_axis("Accuracy"), showlegend=False)


def council_chart(report: GridReport) -> Json | None:
    """Returns a chart of the accuracy of a weighted vote, a simple majority and the best model.

    It has the three for each cell, which pairs how far ahead to predict with a chart's timeframe.
    """
    shown = {
        "smart": ("Smart Consensus", charts.INK, "circle"),
        "majority": ("Simple majority", charts.MUTED, "square-open"),
        "best": ("Best single model", "var(--link)", "diamond"),
    }
    traces = []
    for shift, (field, (name, paint, symbol)) in zip((-0.2, 0, 0.2), shown.items(), strict=True):
        known = {i: r for i, c in enumerate(report.cells) if (r := getattr(c.council, field)).n}
        rates = list(known.values())
        at = [place + shift for place in known], [rate.value for rate in rates]
        dots = charts.points(name, *at, paint, notes=[_note(name, r) for r in rates], symbol=symbol)
        traces.append(_with_intervals(dots, rates))
    names = [f"{cell.horizon} on {cell.timeframe}" for cell in report.cells]
    x = charts.axis(
        tickvals=list(range(len(names))), ticktext=names, zeroline=False, showgrid=False
    )
    return charts.figure(traces, x, charts.percent_axis("Accuracy"), showlegend=True)


def price_chart(
    prices: Prices, calls: Sequence[Row], ids: Mapping[str, int], now: int
) -> Json | None:
    """Returns a chart of the price with each model's predictions, or None if none can be drawn.

    `calls` are the predictions, as rows of the calls table. They must all have one instrument,
    horizon and timeframe.
    """
    calls = [call for call in calls if call["side"] and call["entry"]]
    if not calls:
        return None
    slots = sorted({call["slot"] for call in calls})
    lasts, series = calls[0]["settles_at"] - calls[0]["slot"], prices.finest
    start = (slots[0] - max(lasts, (slots[-1] - slots[0]) / 8)).timestamp()
    series = series[
        (series.end >= start) & (series.end <= min(now, (slots[-1] + lasts).timestamp()))
    ]
    series = series[np.arange(len(series))[:: -(len(series) // MAX_POINTS + 1)][::-1]]
    times = list(map(cells.moment, series.end))
    traces = [charts.line("Price", times, series.values[:, CLOSE].tolist(), width=1.5)]
    models = list(dict.fromkeys(call["model"] for call in calls))
    step = min([*np.diff(np.array(slots)), (slots[-1] + lasts - slots[0]) / 15])
    for place, model in enumerate(models):
        own = [call for call in calls if call["model"] == model]
        at = [call["slot"] + step * 0.7 * place / len(models) for call in own]
        traces += _marks(model, charts.colour(ids.get(model)), own, at)
    return charts.figure(traces, charts.axis(type="date"), charts.axis("Price"), showlegend=True)


def _marks(model: str, paint: str, calls: Sequence[Row], at: Sequence[datetime]) -> list[Json]:
    """Returns traces that mark each prediction's entry price on a line from stop-loss to target."""
    shapes = {"long": "triangle-up", "short": "triangle-down", "sideways": "circle-open"}
    notes = [f"{model}, {minute(c['slot'])}: {c['side']} at {c['confidence']:g}" for c in calls]
    symbols = [shapes[call["side"]] for call in calls]
    entries = charts.points(
        model, at, [c["entry"] for c in calls], paint, notes=notes, symbol=symbols, size=10
    )
    x, y, ends, said = [], [], [], []
    for time, call in zip(at, calls, strict=True):
        distances = call["take_profit_pct"], call["stop_loss_pct"]
        if call["side"] != "sideways" and max(distances) <= FURTHEST_PERCENT:
            target, stop = levels(call["entry"], SIDES[call["side"]], *distances)
            x += [time, time, None]
            y += [target, stop, None]
            ends += ["circle", "x", "x"]
            said += [f"{model}: target {target:,.6g}", f"{model}: stop {stop:,.6g}", ""]
    stems = charts.points(model, x, y, paint, notes=said, symbol=ends, size=6, line={"width": 0})
    stems |= {"mode": "lines+markers", "line": {"color": paint, "width": 1}, "showlegend": False}
    return [
        trace | {"legendgroup": charts.label(model)}
        for trace in (stems | {"opacity": 0.7}, entries)
    ]
