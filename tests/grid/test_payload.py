"""What is sent, and what is made of the reply."""

import pytest

from modelrank.grid.candles import Prices
from modelrank.grid.cells import HOUR, Cell
from modelrank.grid.form import GridForm, NoChart, payload
from modelrank.router.request import InvalidReply
from tests.support.grid import START, answer, hourly


def sent(series, hour, cell=Cell("4H", "4h"), candles=40):  # noqa: B008
    return payload("BTC", Prices({"1h": series}), cell, START + hour * HOUR, candles)


def test_a_payload_states_the_entry_and_holds_only_closed_candles():
    text = sent(hourly(1, 10, 12, 9, 11, 0.00001234, 777), 5)
    assert "It is now 2024-01-01 05:00 UTC. The entry price is 0.00001234." in text
    assert "volume\n2024-01-01 00:00,10,12,9,11,4\n\n" in text
    assert "777" not in text


def test_a_gap_in_the_chart_is_stated_and_not_filled():
    text = sent(hourly(1, 2, 3, None, 5), 4, Cell("1H", "1h"), candles=3)
    assert "Candles missing from the data: 1." in text
    assert "volume\n2024-01-01 01:00,3,3,3,3,1\n2024-01-01 03:00,5,5,5,5,1\n\n" in text


def test_nothing_is_asked_without_an_entry_or_a_chart():
    with pytest.raises(NoChart, match="no candle ends"):
        sent(hourly(1, 2, 3, 4, 5, None, 7), 5)
    with pytest.raises(NoChart, match="no whole 4h candle"):
        sent(hourly(1, 2, 3), 2)


@pytest.mark.parametrize(
    ("reply", "forecast"),
    [
        (f"Up 5% since 2023.\n```json\n{answer()}\n```", (1, 70, 2, 1)),
        (answer(" Short", "65%", "0.5%", "1.5"), (-1, 65, 0.5, 1.5)),
        (answer("sideways", 0, -3, "none"), (0, 0, None, None)),
        ('{"side": "sideways", "confidence": 55}', (0, 55, None, None)),
    ],
)
def test_valid_answers(reply, forecast):
    assert tuple(GridForm().read(reply).model_dump().values()) == forecast


@pytest.mark.parametrize(
    "reply",
    [
        "It will go up.",
        *(answer(side=side) for side in ("buy", None, ["long"])),
        *(answer(confidence=x) for x in (101, -1, 0.7, 1.0, True, None, float("nan"), "60-70")),
        *(answer(tp=x) for x in (0, -2, None, float("inf"), 1e99, 65000, "101%")),
        answer(sl=64000),
        answer("short", sl=0),
    ],
)
def test_invalid_answers(reply):
    with pytest.raises(InvalidReply):
        GridForm().read(reply)
