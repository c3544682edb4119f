"""Estimates what entrants will cost, before any has been measured.

The caller supplies the tokens: how many one plain model would read and write.
"""

from collections.abc import Iterable

from modelrank.config.entrants import Competitor, Recipe
from modelrank.config.models import ModelSettings
from modelrank.config.settings import Settings
from modelrank.evidence.sources import exa_access
from modelrank.ledger.tables import Model
from modelrank.router import costly_calls, prices
from modelrank.router.budget import FIRST_CALL_USD, Spender

# What a search or a page adds to a researcher's prompt, and what it writes to ask for one.
TOKENS_FOUND = 1500
TOKENS_TO_ASK = 100


def attempt_usd(
    entrant: Competitor, settings: Settings, read: float, written: float, attempts: float = 1
) -> float:
    """Returns the likely cost of `attempts` attempts, at the prices that the caps go by.

    `read` and `written` are one plain model's tokens over all of them. A researcher is taken to use
    every step. A bot counts as free, since only a try can tell its cost.
    """
    if not isinstance(entrant, Recipe):
        return prices.budget_price(entrant, settings).of(read, written)
    if entrant.rules.research:
        steps = entrant.rules.steps
        # Each call reads again all that was found before it.
        read = read * (steps + 1) + attempts * TOKENS_FOUND * steps * (steps + 1) / 2
        written += attempts * TOKENS_TO_ASK * steps
    calls = sum(attempt_usd(member, settings, read, written) for member in entrant.members)
    return calls + attempts * _fees(entrant, settings)


def is_priced(entrant: Competitor, settings: Settings) -> bool:
    models = models_of(entrant)
    return bool(models) and all(prices.price_of(model, settings) for model in models)


def unpriced(entrants: Iterable[Competitor], settings: Settings) -> list[str]:
    """Returns the names of the entrants with no known price, which includes every bot."""
    return [entrant.name for entrant in entrants if not is_priced(entrant, settings)]


def likely_usd(
    entrant: Competitor, settings: Settings, read: float, written: float
) -> float | None:
    """Returns the likely cost of one attempt for a person to read, or None if it has no price."""
    return attempt_usd(entrant, settings, read, written) if is_priced(entrant, settings) else None


def most_usd(recipe: Recipe, settings: Settings, read: int) -> float:
    """Returns the most that one answer of an ensemble, a researcher or a bot may be billed.

    It assumes that no reply needs a second call to correct it, and that local models are free. For
    an HTTP service, which has no price, it is a fixed guess.
    """
    rules = recipe.rules
    if rules.url:
        return FIRST_CALL_USD
    if rules.research:
        read += TOKENS_FOUND * rules.steps
    paid = [model for model in recipe.members or settings.models if not model.is_local]
    each = [prices.at_most(model, settings, read) for model in paid]
    if rules.python:
        return rules.calls_for(settings.wakeup.group_size) * max(each, default=0.0)
    calls = rules.steps + 1 if rules.research else 1
    return calls * sum(each) + _fees(recipe, settings)


def next_call(row: Model, strategy: str | None, settings: Settings) -> tuple[Spender, float]:
    """Returns the spender and dollars with which to check if this entrant's next call is allowed.

    The dollars are those set aside for the reply alone, since the prompt is not known yet.
    """
    entrant = settings.competitor_named(row.name)
    models = [costly_calls.within_caps(model, settings) for model in models_of(entrant)]
    usd = max((prices.at_most(model, settings, 0) for model in models), default=0.0)
    return Spender("fleet", strategy, entrant, row), usd


def models_of(entrant: Competitor) -> tuple[ModelSettings, ...]:
    return entrant.members if isinstance(entrant, Recipe) else (entrant,)


def _fees(recipe: Recipe, settings: Settings) -> float:
    if not (recipe.rules.research and exa_access(settings)):
        return 0.0
    return len(recipe.members) * recipe.rules.steps * settings.evidence.exa.usd_per_search
