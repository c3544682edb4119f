"""Settings for the price grid, in which models predict the direction of crypto charts."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, PositiveFloat

from modelrank.config.section import Section

Hours = Annotated[int, Field(ge=1, le=8760)]


def instrument_name(text: str) -> str:
    """Returns the coin that a name or a dollar pair stands for: BTC for "btc" or "BTC/USDT"."""
    found = re.fullmatch(r"([A-Z0-9]{1,20}?)(?:[-_/ ]?(?:USDT|USDC|USD))?", text.strip().upper())
    if not found:
        raise ValueError(f'"{text:.40}" is not a coin or its dollar pair. Write it like BTC.')
    return found[1]


def _instruments(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(instrument_name, names)))


class SlotHours(Section):
    """How often the grid asks its questions, for each horizon (how far ahead they look)."""

    hour: Hours = 1
    """The hours between rounds of questions that look one hour ahead. Rounds of every horizon are
    counted from the start of 1970 in UTC, so 24 means each midnight.
    """
    four_hours: Hours = 4
    """The hours between rounds of questions that look four hours ahead."""
    day: Hours = 24
    """The hours between rounds of questions that look one day ahead."""
    week: Hours = 24
    """The hours between rounds of questions that look one week ahead."""
    month: Hours = 24
    """The hours between rounds of questions that look one month ahead."""


class Scoring(Section):
    position: PositiveFloat = 100.0
    """The amount that is staked on each simulated trade when a model's predictions are scored."""
    bank: PositiveFloat = 10_000.0
    """The simulated balance with which each model starts."""
    fee_percent: float = Field(default=0.05, ge=0, le=10)
    """The fee, in percent, that a simulated trade pays when it opens and again when it closes."""
    trailing_days: int = Field(default=30, ge=1, le=3650)
    """How many past days are used to work out a model's recent accuracy and its usual
    confidence.
    """
    min_council_weight: float = Field(default=0.01, gt=0, le=0.5)
    """The least weight that a model has in Smart Consensus, the vote in which models are weighted
    by their recent accuracy. A model with no history has this weight.
    """


class Grid(Section):
    enabled: bool = False
    """Whether `modelrank run` runs the [price grid](grid.md), which asks models for the direction
    of crypto prices. Its calls are paid from the daily budget.
    """
    panel: tuple[str, ...] = ()
    """The names of the `[[models]]` that the grid asks. If empty, it asks the first seven that
    compete.
    """
    instruments: Annotated[tuple[str, ...], AfterValidator(_instruments)] = Field(
        default=("BTC", "ETH", "SOL", "BNB", "XRP"), min_length=1, max_length=100
    )
    """The coins whose prices the models predict."""
    chart_candles: int = Field(default=40, ge=1, le=500)
    """How many candles of price history each question shows."""
    calls_per_model: int = Field(default=15, ge=1, le=100)
    """The most grid questions that one model is sent at the same time."""
    # These two limits add up to less than an hour, so that no answer can arrive after the shortest
    # horizon has ended.
    start_within_minutes: int = Field(default=15, ge=2, le=40)
    """How many minutes after its scheduled hour a round of questions may still start. A round that
    would start later is skipped.
    """
    answer_within_seconds: float = Field(default=300.0, gt=0, le=900)
    """How long a model has to answer all of a round's questions."""
    slot_hours: SlotHours = Field(default_factory=SlotHours)
    scoring: Scoring = Field(default_factory=Scoring)
