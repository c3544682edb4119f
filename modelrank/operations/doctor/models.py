"""Each model: its key and address, its price, and a trial in the form of a real wakeup."""

from collections.abc import Iterator
from functools import partial
from threading import Lock

from modelrank.agents.context import Fleet
from modelrank.config.errors import ModelRankError
from modelrank.config.models import ModelSettings
from modelrank.config.secrets import secret
from modelrank.entrants.trial import throughput, trial_call, trial_request
from modelrank.feeds.http import Client, SourceError
from modelrank.ledger import pool
from modelrank.ledger.tables import Call
from modelrank.operations.doctor.check import Advice, Check, Skipped, failed
from modelrank.router import costly_calls, prices
from modelrank.router.provider import load_litellm

# Two local models at once would each measure half of the machine.
_local = Lock()
_PRICED_BY = {"list": "LiteLLM's list", "settings": "the settings", "electricity": "electricity"}


def model_checks(fleet: Fleet) -> Iterator[Check]:
    if not fleet.settings.models:
        yield failed("models", "the pool is empty. Run `modelrank init`, or add [[models]].")
    for model in fleet.settings.models:
        yield Check(f"{model.name}: access", partial(_access, model))
        yield Check(f"{model.name}: price", partial(_price, fleet, model))
        yield Check(f"{model.name}: trial", partial(_trial, fleet, model), _at_most(fleet, model))


def _access(model: ModelSettings) -> str:
    """What can be learned for nothing."""
    key = model.api_key_env and secret(model.api_key_env)
    if model.api_key_env and not key:
        raise ModelRankError(f"{model.api_key_env} is not set")
    if model.api_base:
        return _knock(model.api_base, key)
    if model.is_ollama:
        raise Skipped("it needs no key; the trial shows whether Ollama runs")
    missing = [] if key else load_litellm().validate_environment(model.model)["missing_keys"]
    if missing:
        raise ModelRankError(f"it has no key: set {' or '.join(missing)}")
    return "no key is missing; only the trial shows whether the provider takes it"


def _knock(address: str, key: str | None) -> str:
    """Not every server lists its models, so only a refused connection or key is a failure."""
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        with Client(address.rstrip("/"), headers=headers, timeout_seconds=10) as client:
            client.content("/models")
    except SourceError as error:
        if ": Connect" in str(error):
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


def _at_most(fleet: Fleet, model: ModelSettings) -> float:
    if model.is_local:
        return 0.0
    request, _ = trial_request(fleet.router, model)
    sent = prices.request_tokens(request.messages, request.schema)
    return prices.budget_price(model, fleet.settings).of(sent, model.output_limit)


def _trial(fleet: Fleet, model: ModelSettings) -> str:
    with fleet.ledger.write() as session:
        if pool.register(session, model).paused:
            raise Skipped("it is paused")
    if model.is_local:
        with _local:
            trial_call(fleet.router, model)  # loads it into memory
            call = trial_call(fleet.router, model)
    else:
        call = trial_call(fleet.router, model)
    if call.status == "invalid":
        raise ModelRankError(f"its reply cannot be used: {call.error}")
    answered = f"answered in {call.latency_seconds:.1f} s"
    if model.is_local:
        return f"{answered}, {_speed(model, call)}"
    if call.cost_usd is None:
        raise Advice(f"{answered}, at an unknown cost")
    return f"{answered} for ${call.cost_usd:.2g} ({call.cost_source})"


def _speed(model: ModelSettings, call: Call) -> str:
    if (speed := throughput(call)) is None:
        raise Advice("its server counts no tokens, so neither speed nor cost can be known")
    if model.tokens_per_second is None:
        raise Advice(f"it answered. Add to its settings: tokens_per_second = {speed}")
    return f"at {speed:g} tokens a second; the settings say {model.tokens_per_second:g}"
