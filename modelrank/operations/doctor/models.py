"""Checks each model and entrant: its key, address and price, and a full-size trial call."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from threading import Lock

from modelrank.agents.context import Fleet
from modelrank.config.entrants import Competitor, Recipe
from modelrank.config.errors import ModelRankError
from modelrank.config.models import ModelSettings
from modelrank.config.secrets import secret
from modelrank.display.formats import count
from modelrank.entrants import estimates
from modelrank.entrants.bot import check_loads
from modelrank.entrants.brief import MarketBrief
from modelrank.entrants.trial import throughput, trial_brief, trial_call, trial_request, try_entrant
from modelrank.evidence.sources import exa_access, query_downloads
from modelrank.feeds.http import Client, SourceError
from modelrank.ledger import meta, pool
from modelrank.ledger.tables import Call
from modelrank.operations.doctor.check import Advice, Check, Skipped, advise, raising
from modelrank.operations.supply import model_driven
from modelrank.router import costly_calls, formats, prices, reply_limits
from modelrank.router.provider import UNWATCHED, load_litellm

# Local models are tried one at a time, since two would share the machine and both seem slow.
_local = Lock()
# Replies vary, so a model whose trial uses more than this share of its token limit or its timeout
# will sometimes exceed that limit.
SAFE_SHARE = 0.5
EMPTY_POOL = "the pool is empty. Add [[models]], as in the file that `modelrank init` writes."
_PRICED_BY = {"list": "LiteLLM's list", "settings": "the settings", "electricity": "electricity"}


def model_checks(fleet: Fleet) -> Iterator[Check]:
    if not fleet.settings.pool:
        yield raising("models", ModelRankError(EMPTY_POOL))
    driven = [fleet.mandates[name] for name in model_driven(fleet)]
    longest = max(driven, key=lambda mandate: len(mandate.body), default=None)
    brief = trial_brief(fleet.router, longest)
    for model in fleet.settings.models:
        trial = partial(_trial, fleet, model, brief)
        yield Check(f"{model.name}: access", partial(_access, model))
        yield Check(f"{model.name}: price", partial(_price, fleet, model))
        yield Check(f"{model.name}: output limit", partial(_output_limit, fleet, model))
        yield Check(f"{model.name}: trial", trial, _at_most(fleet, model, brief))
    for recipe in fleet.settings.recipes:
        at_most = estimates.most_usd(recipe, fleet.settings, brief.tokens[0])
        yield Check(f"{recipe.name}: recipe", partial(_recipe, fleet, recipe))
        yield Check(f"{recipe.name}: trial", partial(_recipe_trial, fleet, recipe, brief), at_most)


def _access(model: ModelSettings) -> str:
    """Checks a model's key and address, as far as that can be done without a paid call."""
    key = model.api_key_env and secret(model.api_key_env)
    if model.api_key_env and not key:
        raise ModelRankError(f"{model.api_key_env} is not set")
    if model.api_base:
        return _list_models(model.api_base, key)
    if model.is_ollama:
        raise Skipped("it needs no key; the trial shows whether Ollama runs")
    missing = [] if key else load_litellm().validate_environment(model.model)["missing_keys"]
    if missing:
        raise ModelRankError(f"it has no key: set {' or '.join(missing)}")
    return "no key is missing; only the trial shows whether the provider takes it"


def _list_models(address: str, key: str | None) -> str:
    """Asks a server for its list of models. Not every server has one, so only a failed connection
    or a refused key is reported.
    """
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        with Client(address.rstrip("/"), headers=headers, timeout_seconds=10) as client:
            client.content("/models")
    except SourceError as error:
        if not error.sent:
            raise
        if error.status == 401:
            raise Advice(
                f"{address} would not list its models (HTTP 401). Check the key."
            ) from None
    return f"{address} can be reached"


def _price(fleet: Fleet, model: ModelSettings) -> str:
    alone = fleet.settings.model_copy(update={"models": [model]})
    if price := prices.price_of(model, fleet.settings):
        if warning := next(costly_calls.cap_warnings(alone), None):
            raise Advice(warning)
        rates = f"${price.input * prices.MILLION:.3g} in, ${price.output * prices.MILLION:.3g} out"
        return f"{rates} per million tokens, from {_PRICED_BY[price.source]}"
    if model.is_local:
        raise Advice("unknown until tokens_per_second is set, which the trial measures")
    raise Advice(prices.price_warnings(alone)[0])


def _output_limit(fleet: Fleet, model: ModelSettings) -> str:
    affordable = costly_calls.within_caps(model, fleet.settings)
    limit = reply_limits.as_accepted(affordable, fleet.settings).output_limit
    return f"{limit:,} tokens, reasoning included"


def _at_most(fleet: Fleet, model: ModelSettings, brief: MarketBrief) -> float:
    """Returns the most dollars that a model's trial can cost. A local model's counts as free."""
    if model.is_local:
        return 0.0
    return prices.most_for(trial_request(fleet.router, model, brief), fleet.settings)


def _trial(fleet: Fleet, model: ModelSettings, brief: MarketBrief) -> str:
    """Asks a model for sample forecasts as a strategy would, and reports the call's speed, cost and
    length.
    """
    _skip_if_paused(fleet, model)
    with fleet.ledger.write() as session:
        # The provider may now accept a response format that it refused before.
        formats.forget(session, model)
    if model.is_local:
        with _local:
            smallest = replace(brief, cards=brief.cards[:1], evidence=())
            trial_call(fleet.router, model, smallest)  # loads it into memory
            call = trial_call(fleet.router, model, brief)
    else:
        call = trial_call(fleet.router, model, brief)
    cost = (
        "an unknown cost" if call.cost_usd is None else f"${call.cost_usd:.2g} ({call.cost_source})"
    )
    if call.detail.get(UNWATCHED):
        raise ModelRankError(
            "this LiteLLM sends in a way that ModelRank cannot watch, so stated costs and the "
            "reasons for failures would be lost. Install the version in constraints.txt."
        )
    if call.status == "invalid":
        raise ModelRankError(f"its reply, at {cost}, cannot be used: {call.error}")
    limit = trial_request(fleet.router, model, brief).model.output_limit
    markets, items = count(len(brief.cards), "market"), count(len(brief.evidence), "item")
    asked = f"{markets} with {items} of evidence"
    found = [f"answered {asked} in {call.latency_seconds:.1f} s, at {cost}", *_length(call, limit)]
    with fleet.ledger.read() as session:
        taken = formats.as_remembered(session, model, brief.form().schema())
    if taken.response_format != model.response_format:
        found.append(f"Its {formats.notice(model, taken)}")
    if model.tokens_per_second and (speed := throughput(call)):
        found.append(
            f"It ran at {speed:g} tokens a second; the settings say {model.tokens_per_second:g}"
        )
    advice = list(_advice(model, call, limit))
    report = ". ".join([*found, *advice])
    if advice or call.cost_usd is None:
        raise Advice(report)
    return report


def _length(call: Call, limit: int) -> Iterator[str]:
    if call.output_tokens is not None:
        reasoning = call.detail.get("reasoning_tokens")
        share = f", {reasoning:,} of them reasoning" if reasoning else ""
        left = max(0, limit - call.output_tokens)
        yield f"It wrote {call.output_tokens:,} tokens{share}, which leaves {left:,} of {limit:,}"


def _advice(model: ModelSettings, call: Call, limit: int) -> Iterator[str]:
    if (call.output_tokens or 0) > SAFE_SHARE * limit:
        yield "A harder wakeup may be cut short: raise max_output_tokens"
    if (call.latency_seconds or 0.0) > SAFE_SHARE * model.timeout_seconds:
        yield f"A harder wakeup may pass its {model.timeout_seconds:g} s: raise timeout_seconds"
    if call.input_tokens is None:
        yield "Its server gives no usable count of tokens"
    elif model.is_local and model.tokens_per_second is None:
        yield f"Add to its settings: tokens_per_second = {throughput(call)}"


def _recipe(fleet: Fleet, recipe: Recipe) -> str:
    """Checks what one of the `[[entrants]]` needs, as far as it can without a paid call."""
    rules = recipe.rules
    if rules.python:
        check_loads(rules, fleet.settings)
        return f"{rules.python} loads"
    if rules.url:
        if rules.api_key_env and not secret(rules.api_key_env):
            raise ModelRankError(f"{rules.api_key_env} is not set")
        return "a service, whose cost is its own word; only the trial shows whether it answers"
    members = count(len(recipe.members), "member")
    if not rules.research:
        return members
    if exa_access(fleet.settings):
        return f"{members}, searching with Exa"
    if not query_downloads(fleet.router, "anything", 1, paid=False):
        raise Advice("it researches, but no search under [evidence] is on")
    return f"{members}, searching for free"


def _recipe_trial(fleet: Fleet, recipe: Recipe, brief: MarketBrief) -> str:
    """Asks one of the `[[entrants]]` about the sample markets, and reports on all of its calls."""
    _skip_if_paused(fleet, recipe)
    tried = try_entrant(fleet.router, recipe.name, brief)
    if tried.answer.status not in ("ok", "hold"):
        raise ModelRankError(f"{tried.answer.error}. {tried.bill}")
    parts = tried.parts
    report = f"answered {count(len(brief.cards), 'market')}. {tried.bill}"
    advice = [f"Member {x.number}, {x.model}, failed: {x.error}" for x in parts.members if x.error]
    if recipe.rules.research and not parts.lookups:
        advice.append("It used no tool, so see that its model can call them")
    if tried.cost_usd is None:
        advice.append("With no known cost, its ratios are n/a")
    return advise(report, advice, ". ")


def _skip_if_paused(fleet: Fleet, entrant: Competitor) -> None:
    with fleet.ledger.write() as session:
        if pool.register(session, entrant).paused or meta.is_paused(session):
            raise Skipped("it is paused")
