"""Settings for the price grid."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, PositiveFloat

from modelrank.config.section import Section

Hours = Annotated[int, Field(ge=1, le=8760)]


def instrument_name(text: str) -> str:
    """BTC for "btc", "BTCUSDT", "BTC-USD" and "BTC/USDT"."""
    found = re.fullmatch(r"([A-Z0-9]{1,20}?)(?:[-_/ ]?(?:USDT|USDC|USD))?", text.strip().upper())
    if not found:
        raise ValueError(f'"{text:.40}" is not a coin or its dollar pair. Write it like BTC.')
    return found[1]


def _instruments(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(instrument_name, names)))


class SlotHours(Section):
    """The hours from one slot of a horizon to the next."""

    hour: Hours = 1
    """Hours from one slot of this horizon to the next, counted from 1970."""
    four_hours: Hours = 4
    """Likewise."""
    day: Hours = 24
    """Likewise."""
    week: Hours = 24
    """Likewise."""
    month: Hours = 24
    """Likewise."""


class Scoring(Section):
    position: PositiveFloat = 100.0
    """The value of each trade."""
    bank: PositiveFloat = 10_000.0
    """Each model's starting bank."""
    fee_percent: float = Field(default=0.05, ge=0, le=10)
    """Paid on each fill."""
    trailing_days: int = Field(default=30, ge=1, le=3650)
    """The span of trailing accuracy and usual confidence."""
    min_council_weight: float = Field(default=0.01, gt=0, le=0.5)
    """The least weight in Smart Consensus."""


class Grid(Section):
    enabled: bool = False
    """Ask live under `run`."""
    panel: tuple[str, ...] = ()
    """Names of models; else the pool's first seven."""
    instruments: Annotated[tuple[str, ...], AfterValidator(_instruments)] = Field(
        default=("BTC", "ETH", "SOL", "BNB", "XRP"), min_length=1, max_length=100
    )
    """Coins."""
    chart_candles: int = Field(default=40, ge=1, le=500)
    """Candles in a payload."""
    calls_per_model: int = Field(default=15, ge=1, le=100)
    """Questions that one model is sent at once."""
    # Together under an hour, so that no answer is given after the shortest horizon has ended.
    start_within_minutes: int = Field(default=15, ge=2, le=40)
    """How late a slot may still be asked."""
    answer_within_seconds: float = Field(default=300.0, gt=0, le=900)
    """A model's time for all of a slot's questions."""
    slot_hours: SlotHours = Field(default_factory=SlotHours)
    scoring: Scoring = Field(default_factory=Scoring)
