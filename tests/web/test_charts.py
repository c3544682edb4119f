"""The axes of the charts that Plotly draws."""

from datetime import UTC, datetime, timedelta

from modelrank.web import charts

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


def time_axis(*times):
    traces = [charts.points("Said", [time], [0.5]) for time in times]
    return charts.figure(traces, charts.axis(type="date"), charts.axis())["layout"]["xaxis"]


def test_a_chart_of_one_instant_spans_an_hour_either_side():
    assert time_axis(NOON, NOON)["range"] == ["2026-01-01 11:00", "2026-01-01 13:00"]
    assert "range" not in time_axis(NOON, NOON + timedelta(days=1))
