"""The price grid's live slots, and what `doctor` says about them."""

from collections.abc import Callable
from datetime import timedelta

from modelrank.agents.context import Fleet
from modelrank.config.errors import ModelRankError
from modelrank.config.settings import Settings
from modelrank.fleet.checks import Advice, Check
from modelrank.fleet.jobs import Job


def jobs(settings: Settings) -> list[Job]:
    return [Job("grid", "every 1m", _tick, once="before", order=5)] * settings.grid.enabled


def _tick(fleet: Fleet) -> None:
    from modelrank.grid.live import tick

    tick(fleet.router)


def checks(fleet: Fleet) -> list[Check]:
    """The cost is stated while the grid is still off, so that nobody enables it blind."""
    from modelrank.grid.estimate import estimate, questions_per_day

    settings, rules = fleet.settings, fleet.settings.grid
    if not settings.models and not rules.enabled:
        return []
    try:
        likely = estimate(settings, questions_per_day(rules))
    except ModelRankError as error:
        return [Check("grid", _failing(error))]
    cost = f"{likely.calls:,.0f} calls and about ${likely.usd:,.2f} a day, not counting reasoning"
    if likely.unpriced:
        cost += f" and guessing at the price of {', '.join(likely.unpriced)}"
    if not rules.enabled:
        return [Check("grid", lambda: f"off; grid.enabled = true would add {cost}")]

    def weigh() -> str:
        advice = list(likely.warnings)
        if likely.usd > settings.budget.usd_per_day:
            advice.append("That is over budget.usd_per_day, which the fleet shares.")
        if advice:
            raise Advice(f"{cost}. {' '.join(advice)}")
        return cost

    return [
        Check("grid", weigh, usd_per_day=likely.usd),
        Check("grid candles", lambda: _try_candles(fleet)),
    ]


def _failing(error: Exception) -> Callable[[], str]:
    def fail() -> str:
        raise error

    return fail


def _try_candles(fleet: Fleet) -> str:
    from modelrank.feeds.crypto import Crypto
    from modelrank.grid.market_data import exchange_in_use

    now, names = fleet.clock.now(), fleet.settings.grid.instruments
    since = now - timedelta(hours=4)
    with fleet.ledger.read() as session:
        name = exchange_in_use(session, fleet.settings)
    with Crypto(fleet.settings, name) as exchange:
        silent = [x for x in names if not exchange.reachable_candles(x, "1h", since, now)]
        if silent:
            raise Advice(f"{exchange.exchange} has no recent candles for {', '.join(silent)}.")
        return f"{exchange.exchange} has recent candles for {', '.join(names)}"
