"""Chooses the web search and level of reasoning that a model gets, and notes what it lacks."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from modelrank.config.arena import ResearchOptions
from modelrank.config.models import ModelSettings
from modelrank.config.settings import Settings
from modelrank.evidence.sources import exa_access
from modelrank.router import prices, web_search
from modelrank.router.failures import Fault

LEVELS = ("max", "xhigh", "high", "medium", "low", "none")
# The highest reasoning level of these providers. LiteLLM passes it on, although its list of models
# does not say so.
HIGHEST = {"deepseek": "max", "openrouter": "xhigh"}
PROMPT_TOKENS = 2000
# The `search` of an entrant that researches with ModelRank's own tools. Unlike the other kinds, it
# is never dropped when a provider refuses it.
OWN_TOOLS = "tools"


@dataclass(frozen=True)
class Setup:
    """The search and the level of reasoning that a model is given.

    `search` is provider, exa, tools or none. If `enforced`, the provider is asked to hold the reply
    to the schema. `notes` say what the model goes without, and why.
    """

    search: str
    reasoning: str
    enforced: bool = True
    notes: tuple[str, ...] = ()
    provider: str = ""
    usd_per_search: float = 0.0

    @property
    def tag(self) -> str:
        suffix = "" if self.enforced else "-free"
        return f"{self.search}-{self.reasoning}{suffix}"

    def noting(self, note: str, **changes: Any) -> "Setup":
        return replace(self, notes=(*self.notes, note), **changes)


def with_room(model: ModelSettings, settings: Settings) -> ModelSettings:
    """Returns the model with the `[arena]` limits of length and time, unless it has its own."""
    rules = settings.arena
    changes: dict[str, float] = {}
    if model.max_output_tokens is None and not model.is_local:
        most = prices.listing(model).get("max_output_tokens"), model.window and model.window // 4
        # An unlisted model may refuse a limit above its own.
        if any(most):
            changes["max_output_tokens"] = min([rules.max_output_tokens, *filter(None, most)])
    if "timeout_seconds" not in model.model_fields_set:
        changes["timeout_seconds"] = rules.timeout_seconds
    return model.model_copy(update=changes)


def best_setup(model: ModelSettings, settings: Settings) -> Setup:
    own = settings.arena.models.get(model.name, ResearchOptions())
    listing = prices.listing(model)
    provider = listing.get("litellm_provider") or model.provider
    fees = listing.get("search_context_cost_per_query") or {}
    fee = fees.get("search_context_size_medium") or web_search.USD_PER_SEARCH.get(provider, 0.0)
    fee = fee if own.usd_per_search is None else own.usd_per_search
    setup = Setup("none", "none", model.response_format == "json_schema", (), provider, fee)
    setup = _with_search(_with_reasoning(setup, own, model), own, model, settings)
    if model.params.get("drop_params"):
        return setup.noting("Its params set drop_params, so LiteLLM may have dropped a setting.")
    return setup


def set_aside(model: ModelSettings, setup: Setup, settings: Settings) -> float:
    """Returns about how many dollars must be free for the first call of the model's research."""
    own = web_search.WebSearch(setup.provider, settings.arena.max_searches, setup.usd_per_search)
    search = own if setup.search == "provider" else None
    return prices.at_most(with_room(model, settings), settings, PROMPT_TOKENS, search)


def _with_reasoning(setup: Setup, own: ResearchOptions, model: ModelSettings) -> Setup:
    listing = prices.listing(model)
    if own.reasoning != "auto":
        return setup.noting("Reasoning was chosen in the settings.", reasoning=own.reasoning)
    if not listing.get("supports_reasoning"):
        if level := model.params.get("reasoning_effort"):
            return setup.noting("Reasoning was chosen in the settings.", reasoning=str(level))
        return setup.noting("No reasoning level was sent: none is known for this model.")
    offered = listing.get("reasoning_effort_levels") or [
        HIGHEST.get(setup.provider, "high"),
        *(level for level in LEVELS[:2] if listing.get(f"supports_{level}_reasoning_effort")),
    ]
    return replace(setup, reasoning=next((x for x in LEVELS if x in offered), "high"))


def _with_search(
    setup: Setup, own: ResearchOptions, model: ModelSettings, settings: Settings
) -> Setup:
    if own.search == "none" or not settings.arena.max_searches:
        return setup.noting("Search was turned off in the settings.")
    has_own = setup.provider in web_search.USD_PER_SEARCH
    if own.search == "provider" and not has_own:
        setup = setup.noting(f"{setup.provider} has no search of its own that can be asked for.")
    listed = own.search == "auto" and prices.listing(model).get("supports_web_search")
    if has_own and (own.search == "provider" or listed):
        if setup.provider not in web_search.CAPPED:
            setup = setup.noting("This provider's search cannot be capped; its count is recorded.")
        return replace(setup, search="provider")
    if own.search == "auto" and model.is_local:
        return setup.noting('No search: a local model gets one only with search = "exa".')
    return _with_exa(setup, settings)


def _with_exa(setup: Setup, settings: Settings) -> Setup:
    if exa_access(settings):
        return replace(setup, search="exa")
    return setup.noting("No search: Exa is off or has no key.", search="none")


def without_refused(setup: Setup, faults: Collection[str], settings: Settings) -> Setup | None:
    """Returns the next best setup if a fault is the refusal of one of its settings, else None."""
    if setup.enforced and Fault.FORMAT in faults:
        return setup.noting("The schema was refused as a constraint.", enforced=False)
    if setup.reasoning in LEVELS[:-1] and Fault.REASONING in faults:
        lower = LEVELS[LEVELS.index(setup.reasoning) + 1]
        return setup.noting(f"Reasoning at {setup.reasoning} was refused.", reasoning=lower)
    if setup.search == "provider" and Fault.TOOLS in faults:
        return _with_exa(setup.noting("The provider's own search was refused."), settings)
    if setup.search == "exa" and Fault.TOOLS in faults:
        return setup.noting("No search: the search tool was refused.", search="none")
    return None
