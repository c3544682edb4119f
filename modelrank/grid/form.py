"""Builds the *payload*, which is the prompt with a price chart, and reads a model's answer."""

import math
import re
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field, ValidationInfo, WithJsonSchema, field_validator

from modelrank.config.models import ModelSettings
from modelrank.entrants.entrant import Brief
from modelrank.forms.form import WHOLE_PERCENT, Fields, Form, Json, json_answer, percent
from modelrank.grid import cells
from modelrank.grid.calls import DISTANCE_RULE, SIDES, is_distance
from modelrank.grid.candles import CLOSE, CandleSeries, Prices
from modelrank.grid.cells import Cell
from modelrank.router.request import Message

_SPANS = {"1H": "1 hour", "4H": "4 hours", "1D": "1 day", "1W": "7 days", "1M": "30 days"}
_CHARTS = {"1h": "1-hour", "4h": "4-hour", "1d": "Daily", "1w": "Weekly", "1M": "Monthly"}
WORDING = """\
Call the direction of {instrument} over the next {span}.
It is now {now} UTC. The entry price is {entry}.

{chart} candles, oldest first, each stamped at its open. All have closed.{missing}
{rows}

Answer with one JSON object:
- side: "long" if the price will end above the entry, "short" if below, or "sideways" for no trade.
- confidence: the chance that your side is right, a whole number from 0 to 100.
- takeProfitPct and stopLossPct: how far from the entry the trade closes at a profit and at a \
loss, in percent (2 means 2%). Both must be above zero for long and short. For sideways they are \
ignored."""
ANSWER_TOKENS = 60
_DISTANCES = {"take_profit_pct": "takeProfitPct", "stop_loss_pct": "stopLossPct"}
_NUMBER = re.compile(r"\s*(\d{1,9}(?:\.\d+)?|\.\d+)\s*%?\s*")
# A model that cannot be held to a range of decimals picks its target and stop from _LADDER, in
# percent from the entry price.
_TENTHS = [x / 10 for x in range(1, 10)]
_LADDER = [*_TENTHS, 1, 1.5, 2, 2.5, *range(3, 11), 12, 15, 20, 25, 30, 40, 50]
_Distance = Annotated[float | None, WithJsonSchema({"type": "number"})]


class NoChart(Exception):
    """Raised when a question cannot be asked because the candles that it needs are missing."""


def payload(instrument: str, prices: Prices, cell: Cell, slot: int, candles: int) -> str:
    """Returns the prompt for one question, with a chart of up to `candles`, or raises NoChart."""
    finest = prices.finest
    entry = int(finest.ending_at(np.array([slot]))[0])
    if entry < 0:
        raise NoChart("no candle ends at the slot")
    chart = prices.chart(cell.timeframe).closed_by(slot, candles)
    if not len(chart):
        raise NoChart(f"no whole {cell.timeframe} candle has closed")
    missing = int(cells.number(cell.timeframe, slot) - chart.numbers[0]) - len(chart)
    return WORDING.format(
        instrument=instrument,
        span=_SPANS[cell.horizon],
        now=f"{cells.moment(slot):%Y-%m-%d %H:%M}",
        entry=_plain(finest.values[entry, CLOSE], 12),
        chart=_CHARTS[cell.timeframe],
        missing=f" Candles missing from the data: {missing}." if missing else "",
        rows=_rows(chart),
    )


def _rows(chart: CandleSeries) -> str:
    form = "%Y-%m-%d %H:%M" if cells.length(chart.timeframe) < cells.DAY else "%Y-%m-%d"
    lines = ["time,open,high,low,close,volume"]
    for time, (*prices, volume) in zip(chart.time.tolist(), chart.values.tolist(), strict=True):
        figures = [_plain(price, 12) for price in prices] + [_plain(volume, 5)]
        lines.append(",".join([f"{cells.moment(time):{form}}", *figures]))
    return "\n".join(lines)


def _plain(value: float, digits: int) -> str:
    if math.isnan(value):
        return ""
    return np.format_float_positional(value, precision=digits, fractional=False, trim="-")


def _most_tokens(text: str) -> int:
    """Returns a high estimate of the text's tokens, counting one for every digit or mark.

    Some models split a chart's numbers that finely.
    """
    letters = sum(map(str.isalpha, text))
    return len(text) - letters + letters // 4


def _side(given: object) -> int:
    side = SIDES.get(str(given).strip().lower())
    if side is None:
        raise ValueError("side is not long, short or sideways")
    return side


class Forecast(Fields):
    side: Annotated[
        int,
        BeforeValidator(_side),
        WithJsonSchema({"type": "string", "enum": ["long", "short", "sideways"]}),
    ]
    confidence: Annotated[float, BeforeValidator(lambda x: percent(x, "confidence")), WHOLE_PERCENT]
    take_profit_pct: _Distance = Field(alias="takeProfitPct")
    stop_loss_pct: _Distance = Field(alias="stopLossPct")

    @field_validator(*_DISTANCES, mode="before")
    @classmethod
    def _distance(cls, given: object, info: ValidationInfo) -> float | None:
        if not info.data.get("side"):
            return None
        if isinstance(given, str) and (found := _NUMBER.fullmatch(given)):
            given = float(found[1])
        if isinstance(given, bool) or not isinstance(given, int | float) or not is_distance(given):
            raise ValueError(f"{_DISTANCES[str(info.field_name)]} is not {DISTANCE_RULE}")
        return given


@dataclass(frozen=True)
class GridForm(Form[Forecast]):
    """The schema and the reader of a model's forecast from a price chart.

    With `ladder`, the schema offers a fixed list of distances for the target and the stop. That is
    for Ollama, which cannot enforce bounds on a decimal.
    """

    ladder: bool = False
    # The grid scores how often a model's answer is invalid, so it never asks for a corrected one.
    repairable: ClassVar[bool] = False

    def schema(self) -> Json:
        schema = Forecast.strict_schema()
        if self.ladder:
            schema["properties"] |= {name: {"enum": _LADDER} for name in _DISTANCES.values()}
        return schema

    def read(self, text: str) -> Forecast:
        return Forecast.read(json_answer(text, ["side"]))


@dataclass(frozen=True)
class ChartBrief(Brief[Forecast]):
    payload: str
    ladder: bool = False

    def messages(self) -> list[Message]:
        return [{"role": "user", "content": self.payload}]

    def form(self) -> GridForm:
        return GridForm(self.ladder)

    def misfit(self, model: ModelSettings) -> str | None:
        """Returns why the prompt may not fit the model's context window, or None if it fits.

        Every model gets the same prompt, so it cannot be shortened for one of them.
        """
        if model.window and _most_tokens(self.payload) + model.output_limit > model.window:
            return (
                f"the payload and the answer may not fit its window of {model.window:,} tokens. "
                "Lower grid.chart_candles or its max_output_tokens"
            )
        return None
