"""What the grid will cost, and whether it has what it needs."""

from datetime import timedelta

from modelrank.agents.context import Fleet
from modelrank.config.errors import ModelRankError
from modelrank.feeds.crypto import Crypto
from modelrank.grid.asking import estimate, questions_per_day
from modelrank.grid.live import exchange_in_use
from modelrank.operations.doctor.check import Advice, Check, failed


def grid_checks(fleet: Fleet) -> list[Check]:
    """Returns the grid's checks. Its cost is stated even while it is off, so that the operator
    knows the cost before turning it on.
    """

    settings, rules = fleet.settings, fleet.settings.grid
    has_panel = rules.panel or any(model.compete for model in settings.models)
    if not has_panel and not rules.enabled:
        return []
    try:
        likely = estimate(settings, questions_per_day(rules))
    except ModelRankError as error:
        return [failed("grid", str(error))]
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


def _try_candles(fleet: Fleet) -> str:

    now, names = fleet.clock.now(), fleet.settings.grid.instruments
    since = now - timedelta(hours=4)
    with fleet.ledger.read() as session:
        name = exchange_in_use(session, fleet.settings)
    with Crypto(fleet.settings, name) as exchange:
        silent = [x for x in names if not exchange.reachable_candles(x, "1h", since, now)]
        if silent:
            raise Advice(f"{exchange.exchange} has no recent candles for {', '.join(silent)}.")
        return f"{exchange.exchange} has recent candles for {', '.join(names)}"
