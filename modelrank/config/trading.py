"""Settings for the exchange and the wakeup."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from modelrank.config.section import Section, Share

# The keys, marks and number of one market's answer.
TOKENS_PER_MARKET = 20


class Exchange(Section):
    liquidity: PositiveFloat = 1000.0
    payout_delay_hours: float = Field(default=24.0, ge=0, le=24 * 365)
    max_price_age_minutes: float = Field(default=60.0, ge=0, le=60 * 24 * 365)


class Strategies(Section):
    bundled: bool = True
    disabled: tuple[str, ...] = ()
    starting_cash: PositiveFloat = 10_000.0
    per_market: PositiveInt = 2


class Wakeups(Section):
    group_size: int = Field(default=8, ge=1, le=50)
    max_legs: int = Field(default=40, ge=2, le=200)
    review_hours: float = Field(default=24.0, ge=0, le=24 * 365)
    price_change: Share = 0.01
    show_price: bool = True
    allow_hold: bool = True
    reason_chars: PositiveInt = 300
    notes_chars: NonNegativeInt = 600
    stale_minutes: float = Field(default=60.0, gt=0, le=60 * 24 * 365)

    def reply_tokens(self, markets: float | None = None, *, longest: bool = False) -> int:
        """The likely length of an answer, or its greatest, not counting reasoning."""
        chars_per_token = 3 if longest else 4
        each = self.reason_chars // chars_per_token + TOKENS_PER_MARKET
        count = self.group_size if markets is None else markets
        return round(count * each) + self.notes_chars // chars_per_token


class Calibration(Section):
    enabled: bool = True
    min_markets: PositiveInt = 30
    blend_markets: NonNegativeFloat = 100.0
    share_while_new: bool = False


class Sizing(Section):
    kelly_fraction: float = Field(default=0.25, gt=0, le=1)
    min_edge: Share = 0.03
    min_stake: PositiveFloat = 1.0
    market_cap: Share = 0.05
    group_cap: Share = 0.15
    min_open_price: float = Field(default=0.02, ge=0, le=0.5)
    max_open_price: float = Field(default=0.98, ge=0.5, le=1)
    same_view: Share = 0.01


class Replay(Section):
    concurrency: int = Field(default=8, ge=1, le=256)
