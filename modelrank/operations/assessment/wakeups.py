"""Whether wakeups get their answers, and stake on them."""

from collections import Counter
from collections.abc import Iterator

from sqlmodel import col, select

from modelrank.agents import streaks
from modelrank.agents.sizing import Rule
from modelrank.ledger.tables import Forecast, Position
from modelrank.operations.assessment.concern import (
    WARNINGS,
    Concern,
    FleetFacts,
    command,
    some,
    stalled,
)

FORECASTS_READ = 200
MARKETS_TO_JUDGE = 20
_LIMITS = {
    Rule.STALE: "Raise exchange.max_price_age_minutes",
    Rule.OLD_ANSWER: "Raise wakeup.stale_minutes",
}


def failures(facts: FleetFacts) -> Iterator[Concern]:
    """Finds the strategies whose wakeups keep failing. The fault may lie with a model, a mandate,
    an algorithm or our own code.
    """
    found = {x.id: streaks.trouble_of(facts.session, x.id) for x in facts.awake}
    troubles = {name: trouble for name, trouble in found.items() if trouble}
    if not troubles:
        return
    name, trouble = next(iter(troubles.items()))
    detail = f"Strategies whose wakeups fail: {some(list(troubles))}. Of {name}, {trouble}"
    remedy = f"{command('explain', name)} follows its last one. {WARNINGS}"
    if {tally.strategy for tally in facts.queues} <= troubles.keys():
        yield stalled("failing", "Every strategy's wakeups fail.", detail, remedy)
    else:
        yield Concern("failing", detail, remedy)


def stakes(facts: FleetFacts) -> Iterator[Concern]:
    """Reports if none of the latest forecasts led to a stake. A market that the strategy already
    holds is rightly left alone, so it does not count.
    """
    mine = Position.strategy == Forecast.strategy, Position.market == Forecast.market
    is_held = select(Position.market).where(*mine, Position.shares != 0).exists()
    query = select(Forecast.market, Forecast.stake, Forecast.rule, is_held)
    rows = facts.session.exec(query.order_by(col(Forecast.id).desc()).limit(FORECASTS_READ)).all()
    refused = {market: rule for market, _, rule, held in reversed(rows) if not held}
    if len(refused) >= MARKETS_TO_JUDGE and not any(stake for _, stake, _, _ in rows):
        rule, _ = Counter(refused.values()).most_common(1)[0]
        cause = f"None of the last {len(rows)} forecasts was staked. Most often: {rule}."
        mend = _LIMITS.get(Rule(rule), "Check [sizing] in modelrank.toml")
        yield Concern("stakes", cause, f"{mend}. `modelrank explain` follows the last wakeup.")


def cash(facts: FleetFacts) -> Iterator[Concern]:
    strategies = facts.status.strategies
    if broke := [row.id for row in strategies if row.out_of_cash]:
        remedy = "Cash returns as markets pay. Until then, `modelrank pause --strategy ID` "
        remedy += "saves the calls, or lower sizing.min_stake."
        yield Concern("cash", f"Strategies out of cash: {some(broke)}.", remedy)
