"""The longest reply to ask for, where a model's settings give no `max_output_tokens`.

The default leaves room to reason, and is more than some models accept. It is lowered to the limit
in LiteLLM's list. If a server still refuses it, it is halved until the request is answered.
"""

from modelrank.config.models import ModelSettings
from modelrank.config.settings import Settings
from modelrank.router import prices

# Halving stops here, which is still enough for an answer without long reasoning.
SHORT_TOKENS = 4000
# The limit that each model was answered at after a refusal, by its id and address.
_accepted: dict[tuple[str, str | None], int] = {}


def as_accepted(model: ModelSettings, settings: Settings) -> ModelSettings:
    """Returns the model with an output limit that it is not known to refuse."""
    if not _is_default(model, settings):
        return model
    listed = prices.listing(model).get("max_output_tokens")
    limits = [_accepted.get((model.model, model.api_base)), listed]
    limit = min([model.output_limit, *filter(None, limits)])
    return with_limit(model, limit) if limit < model.output_limit else model


def after_refusal(model: ModelSettings, settings: Settings) -> ModelSettings | None:
    """Returns the model with half its output limit, or None if that is short or was configured."""
    return halved(model) if _is_default(model, settings) else None


def halved(model: ModelSettings) -> ModelSettings | None:
    limit = max(model.output_limit // 2, SHORT_TOKENS)
    return with_limit(model, limit) if limit < model.output_limit else None


def remember(model: ModelSettings) -> None:
    """Notes that the model accepts its present output limit, until the process ends."""
    _accepted[model.model, model.api_base] = model.output_limit


def with_limit(model: ModelSettings, tokens: int) -> ModelSettings:
    return model.model_copy(update={"max_output_tokens": tokens})


def _is_default(model: ModelSettings, settings: Settings) -> bool:
    """Returns whether the settings leave the model's output limit to the default.

    A request's own copy of the model cannot tell, since it may have been shortened to fit a cap.
    """
    return any(x.name == model.name and x.max_output_tokens is None for x in settings.models)
