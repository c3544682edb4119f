"""Settings for the play-money exchange, and for how strategies forecast and size their bets."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from modelrank.config.section import Section, Share

# The tokens that the JSON keys, punctuation and probability of one market's answer take.
TOKENS_PER_MARKET = 20


class Exchange(Section):
    liquidity: PositiveFloat = 1000.0
    """The depth of each new market, in mana (play money). The higher it is, the less a bet moves
    the price. It is `L` in [the method](method.md#prices-and-fills).
    """
    payout_delay_hours: float = Field(default=24.0, ge=0, le=24 * 365)
    """How long a market waits between getting a proposed outcome and paying out, so that a wrong
    outcome can be corrected first.
    """
    max_price_age_minutes: float = Field(default=60.0, ge=0, le=60 * 24 * 365)
    """A market that is copied from another exchange is not traded if its last price from there is
    older than this.
    """


class Strategies(Section):
    bundled: bool = True
    """Whether the strategies that come with ModelRank run, besides those in your `strategies`
    folder.
    """
    disabled: tuple[str, ...] = ()
    """The ids of strategies to turn off."""
    starting_cash: PositiveFloat = 10_000.0
    """The mana (play money) with which each new strategy starts."""
    per_market: PositiveInt = 2
    """The most strategies to which one market is given. Those whose subjects fit it best get it."""


class Wakeups(Section):
    group_size: int = Field(default=8, ge=1, le=50)
    """The most markets that a strategy reviews in one wakeup (one turn). The markets of a single
    question, such as one for each candidate, stay together even if there are more.
    """
    max_legs: int = Field(default=40, ge=2, le=200)
    """The most markets of a single question that a prompt lists. The least likely of any further
    ones are shown together as one remainder.
    """
    review_hours: float = Field(default=24.0, ge=0, le=24 * 365)
    """How long a strategy waits before it reviews a market again, if neither the price nor the news
    has changed.
    """
    price_change: Share = 0.01
    """How far a market's price must move to make it due for another review early. 0.01 is one
    percentage point.
    """
    show_price: bool = True
    """Whether the prompt shows models each market's current price."""
    allow_hold: bool = True
    """Whether a model may hold, which means declining to forecast the markets that it is shown."""
    reason_chars: PositiveInt = 300
    """The most characters that a model may write as its reason for each forecast."""
    notes_chars: NonNegativeInt = 600
    """The most characters of notes that a strategy keeps from one turn to the next. At 0, it keeps
    none.
    """
    stale_minutes: float = Field(default=60.0, gt=0, le=60 * 24 * 365)
    """An answer that comes more than this long after its question places no bet. It is still
    scored, against the price that the model was shown.
    """

    def reply_tokens(self, markets: float | None = None, *, longest: bool = False) -> int:
        """Returns the likely length in tokens of an answer about this many markets.

        With `longest`, it returns the greatest length. Reasoning tokens are not counted.
        """
        chars_per_token = 3 if longest else 4
        each = self.reason_chars // chars_per_token + TOKENS_PER_MARKET
        count = self.group_size if markets is None else markets
        return round(count * each) + self.notes_chars // chars_per_token


class Calibration(Section):
    enabled: bool = True
    """Whether a model's probabilities are [calibrated](method.md#calibration) before bets are
    sized: corrected by a curve that is fitted to how its past forecasts for the same strategy
    turned out.
    """
    min_markets: PositiveInt = 30
    """How many resolved markets a model must have forecast for a strategy before its probabilities
    there are calibrated.
    """
    blend_markets: NonNegativeFloat = 100.0
    """The number of resolved markets at which the fitted correction and the model's own probability
    have equal weight. With more markets, the correction counts for more.
    """
    share_while_new: bool = False
    """Whether a model that has fewer than `min_markets` resolved markets with a strategy is
    calibrated on its forecasts for all strategies. If false, its probabilities are used unchanged
    until it has enough.
    """


class Sizing(Section):
    kelly_fraction: float = Field(default=0.25, gt=0, le=1)
    """How boldly strategies bet. [Stakes](method.md#sizing) follow the Kelly rule, applied to this
    share of the strategy's bankroll, which is its cash plus what it has paid for open positions.
    """
    min_edge: Share = 0.03
    """A bet is placed only if the probability differs from the price by at least this much. 0.03 is
    three percentage points.
    """
    min_stake: PositiveFloat = 1.0
    """The smallest bet that is placed, in mana (play money)."""
    market_cap: Share = 0.05
    """The largest share of its bankroll that a strategy may have staked on one market."""
    group_cap: Share = 0.15
    """The largest share of its bankroll that a strategy may have staked on one group of related
    markets, or may stake in one turn.
    """
    min_open_price: float = Field(default=0.02, ge=0, le=0.5)
    """No position is opened or enlarged in a market whose price is below this."""
    max_open_price: float = Field(default=0.98, ge=0.5, le=1)
    """No position is opened or enlarged in a market whose price is above this."""
    same_view: Share = 0.01
    """A strategy does not trade a market again while both its probability and the price are within
    this distance of what they were at its last trade there.
    """


class Replay(Section):
    concurrency: int = Field(default=8, ge=1, le=256)
    """The most model calls that a replay of recorded markets makes at the same time."""
