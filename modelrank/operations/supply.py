"""Estimates, from the open markets, how many new ones a day qualify for a panel.

A *panel* puts a market to all entrants, so that they can be compared. A market qualifies if its
price is not extreme and it closes soon enough.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlmodel import Session, select

from modelrank.agents.context import Fleet
from modelrank.config.clock import DAY
from modelrank.config.panels import HIGHEST_PRICE, LOWEST_PRICE
from modelrank.ledger.tables import Assignment, Market
from modelrank.strategies.matching import Subject

# This supply is assumed while a ledger has no open market.
SUPPOSED_A_DAY = 100.0
SUPPOSED_DELAY_DAYS = 10.0


@dataclass(frozen=True)
class Share:
    """One strategy's part of the supply: its open markets, and its new markets and groups of
    related markets a day.
    """

    open_markets: float
    markets_a_day: float
    groups_a_day: float


@dataclass(frozen=True)
class Supply:
    """The new markets a day on which entrants can be compared, of which `matched_a_day` reach a
    strategy. `delay` is the mean number of days from asking about a market to its close.
    """

    markets_a_day: float
    matched_a_day: float
    groups_a_day: float
    delay: float
    shares: Mapping[str, Share]
    is_supposed: bool = False


def read_supply(session: Session, fleet: Fleet, markets_a_day: float | None = None) -> Supply:
    """Estimates the supply from the open markets, unless `markets_a_day` is given. In the long run
    as many open as close, so the rate of closing gives the rate of arrival.
    """
    now = fleet.clock.now()
    listed = session.exec(select(Market).where(Market.status == "open")).all()
    markets = [x for x in listed if x.closes_at is None or x.closes_at > now]
    if markets_a_day is not None or not markets:
        return _supposed(fleet, SUPPOSED_A_DAY if markets_a_day is None else markets_a_day)
    horizon = fleet.settings.panels.horizon_days
    fit = [x for x in markets if LOWEST_PRICE <= x.price <= HIGHEST_PRICE]
    left = {x.id: (x.closes_at - now) / DAY for x in fit if x.closes_at}

    def closing_within(days: float) -> list[Market]:
        return [x for x in fit if x.id in left and left[x.id] <= days]

    # The rate is measured over several spans, and the highest is taken. A long span misses the
    # short-lived markets that have yet to open, and a short span may be empty.
    spans = [min(days, horizon) for days in (2, 7, horizon)]
    days = max(spans, key=lambda span: len(closing_within(span)) / span)
    sample = closing_within(days)
    readers = _readers(session, fleet, markets)
    matched = [x for x in sample if readers[x.id]]
    stock = Counter(name for x in markets for name in readers[x.id])
    groups = defaultdict(list)
    for market in matched:
        for name in readers[market.id]:
            groups[name].append(market.counted_group)
    return Supply(
        markets_a_day=len(sample) / days,
        matched_a_day=len(matched) / days,
        groups_a_day=len({x.counted_group for x in matched}) / days,
        # The mean wait in any steady queue is its length over its pace.
        delay=len(closing_within(horizon)) / (len(sample) / days) if sample else 0.0,
        shares={
            name: Share(count, len(groups[name]) / days, len(set(groups[name])) / days)
            for name, count in stock.items()
        },
    )


def model_driven(fleet: Fleet) -> list[str]:
    """Returns the ids of the enabled strategies that ask a model, rather than an algorithm."""
    fronts = {name: mandate.front for name, mandate in fleet.mandates.items()}
    return [name for name, front in fronts.items() if front.enabled and not front.algorithm]


def _supposed(fleet: Fleet, markets: float) -> Supply:
    """Returns an assumed supply of unrelated markets, spread evenly over the strategies."""
    names = model_driven(fleet)
    each = markets * min(fleet.settings.strategies.per_market, len(names)) / max(len(names), 1)
    shares = dict.fromkeys(names, Share(each * SUPPOSED_DELAY_DAYS, each, each))
    matched = markets if names else 0.0
    return Supply(markets, matched, matched, SUPPOSED_DELAY_DAYS, shares, is_supposed=True)


def _readers(session: Session, fleet: Fleet, markets: Sequence[Market]) -> dict[str, list[str]]:
    """Returns, for each market, the strategies that would ask a model about it."""
    found = defaultdict(list)
    assigned = select(Assignment.market, Assignment.strategy).join(Market)
    for market_id, name in session.exec(assigned.where(Market.status == "open")):
        found[market_id].append(name)
    new = [x for x in markets if x.matched_with != fleet.matcher.digest]
    subjects = [Subject(x.question, x.description, x.group) for x in new]
    for market, matches in zip(new, fleet.matcher.match(subjects), strict=True):
        found[market.id] = [match.strategy for match in matches]
    driven = set(model_driven(fleet))
    return {x.id: [name for name in found[x.id] if name in driven] for x in markets}
