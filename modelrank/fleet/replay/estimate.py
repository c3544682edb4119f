"""Works out what a replay is likely to cost, before any call is made."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from modelrank.agents.context import Fleet
from modelrank.entrants import brief, estimates
from modelrank.feeds.records import Listing
from modelrank.router import die, prices
from modelrank.strategies.matching import Subject

TOKENS_PER_CARD = 50


@dataclass(frozen=True)
class ReplayEstimate:
    """A replay's likely calls and cost, and the number of markets that match no strategy.

    `calls` counts the strategies' turns, and `panel_calls` the other entrants' answers to the same
    prompts. `unpriced` names the models with no known price, which `usd` counts at the rate
    `budget.unpriced_usd_per_million`.
    """

    calls: int
    usd: float = 0.0
    unpriced: tuple[str, ...] = ()
    unmatched: int = 0
    panel_calls: int = 0

    @property
    def all_calls(self) -> int:
        return self.calls + self.panel_calls


def estimate(
    fleet: Fleet, listings: Sequence[Listing], bot_rates: Mapping[str, float]
) -> ReplayEstimate:
    """Returns the likely calls and cost of replaying these listings with real models.

    `bot_rates` holds what bots cost for one market, by name. Any other bot counts as free.
    """
    settings, rules = fleet.settings, fleet.settings.wakeup
    first = {x.id: x for x in reversed(listings)}
    subjects = [
        Subject(x.question, x.description, x.group or x.id, x.is_leg) for x in first.values()
    ]
    matches = dict(zip(first, fleet.matcher.match(subjects) if subjects else [], strict=True))
    reviews: Counter[tuple[datetime, str]] = Counter()
    # All the entrants are asked about a market once, in the turn of the first strategy that has it.
    # Strategies take their turns in order of name.
    panels: dict[str, tuple[datetime, str]] = {}
    read = 0
    for listing in listings:
        strategies = [match.strategy for match in matches[listing.id]]
        if strategies and settings.panels.takes(listing.price, listing.closes_at, listing.time):
            panels.setdefault(listing.id, (listing.time, min(strategies)))
        reviews.update((listing.time, strategy) for strategy in strategies)
        evidence = fleet.taped_evidence.get((listing.id, listing.time), "")
        text = f"{listing.question}{listing.description}{evidence}"
        card = prices.estimate_tokens(text) + TOKENS_PER_CARD
        read += card * len(strategies)
    calls = 0
    for (_, strategy), count in reviews.items():
        needed = math.ceil(count / rules.group_size)
        calls += needed
        read += needed * prices.estimate_tokens(brief.INSTRUCTIONS + fleet.mandates[strategy].body)
    written = calls * rules.reply_tokens(reviews.total() / calls) if calls else 0
    unpriced = tuple(estimates.unpriced(settings.pool, settings))
    unmatched = sum(not found for found in matches.values())
    briefs = sum(math.ceil(n / rules.group_size) for n in Counter(panels.values()).values())
    each = {x.name: estimates.attempt_usd(x, settings, read, written, calls) for x in settings.pool}
    each |= {name: rate * reviews.total() for name, rate in bot_rates.items()}
    usd = _cost(fleet, each, calls, briefs)
    return ReplayEstimate(calls, usd, unpriced, unmatched, briefs * (len(settings.pool) - 1))


def _cost(fleet: Fleet, each: Mapping[str, float], calls: int, panels: int) -> float:
    """Returns the expected cost of `calls` prompts, each put to one entrant drawn at random.

    `each` holds what every entrant would cost if it answered them all, and cheaper entrants are
    drawn more often. `panels` of the prompts are put to all the other entrants too.
    """
    if not calls:
        return 0.0
    weights = die.weights({name: usd / calls for name, usd in each.items()}, fleet.settings.die)
    rolled = sum(each[name] * weight for name, weight in weights.items()) / sum(weights.values())
    return rolled + (sum(each.values()) - rolled) * panels / calls
