"""Each model: its key and address, its price, and a trial in the form of a real wakeup."""

import uuid
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from threading import Lock

from sqlmodel import col, select

from modelrank.agents import prompt
from modelrank.agents.answer import answer_schema, read_views
from modelrank.agents.context import Fleet
from modelrank.config.errors import ModelRankError
from modelrank.config.models import ModelSettings
from modelrank.config.secrets import secret
from modelrank.feeds.http import Client, SourceError
from modelrank.fleet.checks import Advice, Check, Skipped
from modelrank.ledger import pool
from modelrank.ledger.tables import Call
from modelrank.router import affording, prices
from modelrank.router.provider import load_litellm
from modelrank.router.router import Request

QUESTIONS = (
    "Will a fair coin, tossed tomorrow, land heads?",
    "Will a fair die, rolled tomorrow, show a six?",
    "Will a card drawn tomorrow from a full deck be a heart?",
)
# Two local models at once would each measure half of the machine.
_local = Lock()
_PRICED_BY = {"list": "LiteLLM's list", "settings": "the settings", "electricity": "electricity"}


def model_checks(fleet: Fleet) -> Iterator[Check]:
    if not fleet.settings.models:
        yield Check("models", _no_models)
    for model in fleet.settings.models:
        yield Check(f"{model.name}: access", partial(_access, model))
        yield Check(f"{model.name}: price", partial(_price, fleet, model))
        yield Check(f"{model.name}: trial", partial(_trial, fleet, model), _at_most(fleet, model))


def _no_models() -> str:
    raise ModelRankError("the pool is empty. Run `modelrank init`, or add [[models]].")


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
        if warning := next(affording.cap_warnings(alone), None):
            raise Advice(warning)
        rates = f"${price.input * prices.MILLION:.3g} in, ${price.output * prices.MILLION:.3g} out"
        return f"{rates} per million tokens, from {_PRICED_BY[price.source]}"
    if model.is_local:
        raise Advice("unknown until tokens_per_second is set, which the trial measures")
    raise Advice(prices.price_warnings(alone)[0])


def _request(fleet: Fleet, model: ModelSettings) -> Request:
    """Its mark comes early, so that a server's cache of prompts does not flatter its speed."""
    mark, now, rules = uuid.uuid4().hex[:12], fleet.clock.now(), fleet.settings.wakeup
    closes = now + timedelta(days=2)
    cards = [prompt.Card(q, q, "Resolves YES if so.", q, closes, 0.5) for q in QUESTIONS]
    first, *rest = prompt.messages(prompt.Brief("Chance", "Give the odds.", now, "", cards), rules)
    messages = [first | {"content": f"Trial {mark}.\n{first['content']}"}, *rest]
    once = model.model_copy(update={"attempts": 1})
    return Request(f"doctor/{mark}", "trial", once, messages, answer_schema(QUESTIONS, rules))


def _at_most(fleet: Fleet, model: ModelSettings) -> float:
    if model.is_local:
        return 0.0
    request = _request(fleet, model)
    sent = prices.message_tokens([*request.messages, dict(request.schema or {})])
    return prices.budget_price(model, fleet.settings).of(sent, model.output_limit)


def _trial(fleet: Fleet, model: ModelSettings) -> str:
    with fleet.ledger.write() as session:
        if pool.register(session, model).paused:
            raise Skipped("it is paused")
    if model.is_local:
        with _local:
            _ask(fleet, model)  # loads it into memory
            call = _ask(fleet, model)
    else:
        call = _ask(fleet, model)
    if call.status == "invalid":
        raise ModelRankError(f"its reply cannot be used: {call.error}")
    answered = f"answered in {call.latency_seconds:.1f} s"
    if model.is_local:
        return f"{answered}, {_speed(model, call)}"
    if call.cost_usd is None:
        raise Advice(f"{answered}, at an unknown cost")
    return f"{answered} for ${call.cost_usd:.2g} ({call.cost_source})"


def _ask(fleet: Fleet, model: ModelSettings) -> Call:
    request, rules = _request(fleet, model), fleet.settings.wakeup
    answer = fleet.router.call(request, lambda text: read_views(text, QUESTIONS, rules))
    if answer.status == "error":
        raise ModelRankError(answer.error)
    with fleet.ledger.read() as session:
        stored = select(Call).where(Call.key == request.key).order_by(col(Call.id).desc())
        return session.exec(stored.limit(1)).one()


def _speed(model: ModelSettings, call: Call) -> str:
    """Tokens read and written alike, as the cost of electricity counts them."""
    if not (call.input_tokens and call.latency_seconds):
        raise Advice("its server counts no tokens, so neither speed nor cost can be known")
    speed = float(f"{(call.input_tokens + (call.output_tokens or 0)) / call.latency_seconds:.3g}")
    if model.tokens_per_second is None:
        raise Advice(f"it answered. Add to its settings: tokens_per_second = {speed}")
    return f"at {speed:g} tokens a second; the settings say {model.tokens_per_second:g}"
