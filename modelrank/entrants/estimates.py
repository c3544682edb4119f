"""What an entrant's attempt is likely to cost, before any has been measured."""

from modelrank.config.entrants import Competitor, Recipe
from modelrank.config.settings import Settings
from modelrank.entrants.research_setup import exa_access
from modelrank.router import prices

# What a search or a page adds to a researcher's prompt, and what it writes to ask for one.
TOKENS_FOUND = 1500
TOKENS_TO_ASK = 100


def attempt_usd(
    entrant: Competitor, settings: Settings, read: float, written: float, attempts: float = 1
) -> float:
    """`read` and `written` are one plain model's tokens over all the `attempts`.

    A researcher is taken to use every step. A bot counts as free, since only a try can tell.
    """
    if not isinstance(entrant, Recipe):
        return prices.budget_price(entrant, settings).of(read, written)
    fees = 0.0
    if entrant.rules.research:
        steps = entrant.rules.steps
        # Each call reads again all that was found before it.
        read = read * (steps + 1) + attempts * TOKENS_FOUND * steps * (steps + 1) / 2
        written += attempts * TOKENS_TO_ASK * steps
        if exa_access(settings):
            fees = attempts * steps * settings.evidence.exa.usd_per_search
    return sum(attempt_usd(member, settings, read, written) + fees for member in entrant.members)
