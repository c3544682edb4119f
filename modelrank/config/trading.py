"""Settings for the exchange and the wakeup."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from modelrank.config.section import Section, Share

# The keys, marks and number of one market's answer.
TOKENS_PER_MARKET = 20


class Exchange(Section):
    liquidity: PositiveFloat = 1000.0
    """`L` of each new market's pool."""
    payout_delay_hours: float = Field(default=24.0, ge=0, le=24 * 365)
    """From a proposed outcome to its payout."""
    max_price_age_minutes: float = Field(default=60.0, ge=0, le=60 * 24 * 365)
    """The oldest outside price that may be traded on."""


class Strategies(Section):
    bundled: bool = True
    """Load the bundled mandates."""
    disabled: tuple[str, ...] = ()
    """Ids to turn off."""
    starting_cash: PositiveFloat = 10_000.0
    """Mana for each new strategy."""
    per_market: PositiveInt = 2
    """The most mandates that one market reaches."""


class Wakeups(Section):
    group_size: int = Field(default=8, ge=1, le=50)
    """The most markets in a wakeup, unless they are one event."""
    max_legs: int = Field(default=40, ge=2, le=200)
    """Past this, an event's least likely legs are one remainder."""
    review_hours: float = Field(default=24.0, ge=0, le=24 * 365)
    """How long a reviewed market waits if nothing changes."""
    price_change: Share = 0.01
    """The move that counts as a change."""
    show_price: bool = True
    """Whether the prompt shows the price."""
    allow_hold: bool = True
    """Whether a model may pass on a group."""
    reason_chars: PositiveInt = 300
    """The longest reason for a market."""
    notes_chars: NonNegativeInt = 600
    """The longest notes; 0 turns them off."""
    stale_minutes: float = Field(default=60.0, gt=0, le=60 * 24 * 365)
    """An older answer is scored at the price that it saw, and not traded."""

    def reply_tokens(self, markets: float | None = None, *, longest: bool = False) -> int:
        """The likely length of an answer, or its greatest, not counting reasoning."""
        chars_per_token = 3 if longest else 4
        each = self.reason_chars // chars_per_token + TOKENS_PER_MARKET
        count = self.group_size if markets is None else markets
        return round(count * each) + self.notes_chars // chars_per_token


class Calibration(Section):
    enabled: bool = True
    """Whether probabilities are calibrated."""
    min_markets: PositiveInt = 30
    """Resolved markets that a strategy and model need first."""
    blend_markets: NonNegativeFloat = 100.0
    """The number at which the fit has half of the say."""
    share_while_new: bool = False
    """Until then, use the model's curve over all strategies."""


class Sizing(Section):
    kelly_fraction: float = Field(default=0.25, gt=0, le=1)
    """The share of the bankroll that Kelly works with."""
    min_edge: Share = 0.03
    """The least difference from the price."""
    min_stake: PositiveFloat = 1.0
    """The least mana."""
    market_cap: Share = 0.05
    """The most of the bankroll in one market."""
    group_cap: Share = 0.15
    """The most in one group or wakeup."""
    min_open_price: float = Field(default=0.02, ge=0, le=0.5)
    """No position opens below this."""
    max_open_price: float = Field(default=0.98, ge=0.5, le=1)
    """Nor above this."""
    same_view: Share = 0.01
    """A price and a probability this close to the last trade's trade nothing."""


class Replay(Section):
    concurrency: int = Field(default=8, ge=1, le=256)
    """Calls at a time."""
