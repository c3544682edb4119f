"""Handles calls that could cost more than a whole day's cap, and so would wait for ever."""

from collections.abc import Iterator, Sequence

from modelrank.config.entrants import Competitor, Recipe
from modelrank.config.models import ModelSettings
from modelrank.config.settings import Settings
from modelrank.ledger.tables import Model
from modelrank.router.prices import at_most
from modelrank.router.reply_limits import SHORT_TOKENS, halved, with_limit

# In tokens: a short forecasting prompt, and what is added to it when the model is asked to correct
# an unreadable reply.
SHORT_PROMPT = 1000
REPAIR = 1500


def within_caps(
    model: ModelSettings, settings: Settings, sent: int = SHORT_PROMPT
) -> ModelSettings:
    """Returns the model with its default length of reply cut down to suit the tightest cap.

    A call sets aside the cost of its longest reply, so that length is halved until the call takes
    at most half of the cap. If even a short reply does not fit, the limit leaves room for the
    answer and none for reasoning. `sent` is the prompt's length in tokens.
    """
    if model.max_output_tokens:
        return model
    half_of_cap = tightest_cap(model, settings)[0] / 2
    while at_most(model, settings, sent + REPAIR) > half_of_cap and (shorter := halved(model)):
        model = shorter
    if fits(model, settings, sent + REPAIR):
        return model
    return with_limit(model, min(settings.wakeup.reply_tokens(longest=True), model.output_limit))


def too_expensive(pool: Sequence[Model], settings: Settings, sent: int = SHORT_PROMPT) -> set[str]:
    """Returns the names of the entrants whose single call exceeds a daily cap.

    The set is empty if that is true of every entrant, so that strategies wait for a higher cap and
    do not fail.
    """
    names = {row.name for row in pool if _beyond_caps(row, settings, sent)}
    return names if len(names) < len(pool) else set()


def _beyond_caps(row: Model, settings: Settings, sent: int) -> Competitor | None:
    """Returns the entrant's model or service whose single call exceeds a daily cap, if any."""
    known: list[Competitor] = [*settings.models, *settings.recipes]
    entrant = next((each for each in known if each.name == row.name), None)
    if entrant is None:
        return None
    models = entrant.members if isinstance(entrant, Recipe) else [entrant]
    peak = row.peak_usd or 0.0
    if not models and round(peak, 9) > tightest_cap(entrant, settings)[0]:
        return entrant  # an HTTP service, judged by the costs that it has reported
    return next((model for model in models if not _affordable(model, settings, sent, peak)), None)


def beyond_cap(model: Competitor, settings: Settings) -> str:
    """Returns a sentence that says which cap one call to this model may exceed."""
    usd, setting = tightest_cap(model, settings)
    return f"One call to {model.name} may cost more than {setting} (${usd:g}) allows in a day."


def why_too_expensive(row: Model, settings: Settings) -> str | None:
    """Returns the fault and its remedy if one call to this entrant exceeds a cap, or else None."""
    model = _beyond_caps(row, settings, SHORT_PROMPT)
    if model is None:
        return None
    cure = "lower its max_output_tokens"
    if isinstance(model, Recipe) or _affordable(model, settings, SHORT_PROMPT, 0.0):
        cure = f"let it try again with `modelrank resume --model {row.name}`"
    return f"{beyond_cap(model, settings)} Raise that, or {cure}."


def cap_warnings(settings: Settings) -> Iterator[str]:
    """Yields a warning for each model that a cap keeps out, or holds to short replies."""
    for model in settings.models:
        limit, fault = within_caps(model, settings).output_limit, beyond_cap(model, settings)
        if not _affordable(model, settings, SHORT_PROMPT, 0.0):
            yield f"{fault} It is not called until the cap is raised or max_output_tokens lowered."
        elif limit < model.output_limit and limit <= SHORT_TOKENS:
            yield f"{fault} Its replies are held to {limit:,} tokens, too few for long reasoning."


def _affordable(model: ModelSettings, settings: Settings, sent: int, peak_usd: float) -> bool:
    """Returns whether the daily caps allow a call with a shortened reply, and one of `peak_usd`.

    `peak_usd` is the model's highest recent charge.
    """
    cap, _ = tightest_cap(model, settings)
    return fits(within_caps(model, settings, sent), settings, sent) and round(peak_usd, 9) <= cap


def fits(model: ModelSettings, settings: Settings, sent: int) -> bool:
    """Returns whether a prompt of `sent` tokens and the longest reply fit the tightest cap."""
    usd = at_most(model, settings, sent)
    return round(usd, 9) <= tightest_cap(model, settings)[0]


def tightest_cap(model: Competitor, settings: Settings) -> tuple[float, str]:
    """Returns the lowest daily cap on a strategy's call to this model, and its setting's name."""
    caps = {
        "budget.usd_per_day": settings.budget.usd_per_day,
        "budget.usd_per_strategy_per_day": settings.budget.usd_per_strategy_per_day,
        "its own usd_per_day": model.usd_per_day,
    }
    return min((usd, setting) for setting, usd in caps.items() if usd is not None)
