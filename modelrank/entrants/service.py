"""Asks a user's HTTP service as an entrant. The cost that it states is recorded unchecked."""

import hashlib
import json
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import TypeVar

from modelrank.config.clock import iso
from modelrank.config.entrants import Recipe
from modelrank.config.files import MB
from modelrank.config.secrets import excerpt, redact, redacted, secret
from modelrank.entrants.entrant import Attempt, Brief
from modelrank.feeds.http import Client, SourceError
from modelrank.forms.form import Form, Json
from modelrank.ledger.tables import Call
from modelrank.router.dialects import MAX_USD
from modelrank.router.failures import CallFailed, may_be_served
from modelrank.router.request import Answer, InvalidReply
from modelrank.router.spend import STATED
from modelrank.router.timing import within

T = TypeVar("T")
MAX_REPLY_BYTES = MB
KEPT_CHARS = 4000


def request_for(brief: Brief[T], attempt: Attempt, seconds: float) -> Json:
    """Returns the JSON that a bot is sent. Its deadline is in real time, even in a replay."""
    data = brief.to_data()
    asked = json.dumps([attempt.key, [market["id"] for market in data["markets"]]])
    deadline = attempt.router.wall.now().replace(microsecond=0) + timedelta(seconds=seconds)
    return {
        "id": hashlib.sha256(asked.encode()).hexdigest()[:32],
        "deadline": iso(deadline),
        **data,
    }


@dataclass(frozen=True)
class Service:
    recipe: Recipe

    def answer(self, brief: Brief[T], attempt: Attempt) -> Answer[T]:
        rules = self.recipe.rules
        brief = brief.adapted(show_price=rules.show_price, instructions=None)
        # It has no price, so the router sets aside what its recent answers have cost.
        expense = replace(attempt.expense(self.recipe), usd=0.0, seconds=rules.timeout_seconds)
        return attempt.paid_answer(expense, partial(self._ask, brief, attempt), brief.form())

    def _ask(self, brief: Brief[T], attempt: Attempt, call: Call) -> None:
        rules = self.recipe.rules
        token = rules.api_key_env and secret(rules.api_key_env)
        if rules.api_key_env and not token:
            raise CallFailed(f"{rules.api_key_env} is not set")
        request = request_for(brief, attempt, rules.timeout_seconds)
        call.prompt = [{"role": "request", "content": json.dumps(request, indent=1)}]
        if token and not (token.isascii() and token.isprintable()):
            raise CallFailed(f"{rules.api_key_env} holds a character that no token can")
        late = f"the service gave no answer within {rules.timeout_seconds:g} s"
        try:
            content = within(rules.timeout_seconds, partial(self._post, request, token))
        except TimeoutError:
            raise CallFailed(late, may_be_billed=True) from None
        except SourceError as fault:
            why = late if fault.timed_out else f"the service failed: {fault}"
            raise CallFailed(why, may_be_billed=may_be_served(fault.status, fault.sent)) from None
        _read(call, content.decode("utf-8-sig", errors="replace"), brief.form())

    def _post(self, request: Json, token: str | None) -> bytes:
        rules = self.recipe.rules
        with Client(
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout_seconds=rules.timeout_seconds,
            max_bytes=MAX_REPLY_BYTES,
        ) as client:
            return client.content(rules.url or "", body=request)


def _read(call: Call, text: str, form: Form[T]) -> None:
    """Writes the service's reply on the call. Even an unusable one is billed what it states."""
    try:
        data = _object(text)
        call.cost_usd = _cost(data.get("cost_usd"))
        if call.cost_usd is not None:
            call.cost_source = STATED
            call.charged_usd = call.cost_usd
        call.reply = json.dumps(form.to_data(form.from_data(data)))
        call.status = "ok"
    except InvalidReply as fault:
        call.status = "invalid"
        call.error = redact(str(fault))
        call.reply = redact(text)[:KEPT_CHARS]


def _object(text: str) -> Json:
    try:
        data = redacted(json.loads(text))
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict):
        raise InvalidReply(f"its reply is not a JSON object: {excerpt(text)}")
    return data


def _cost(given: object) -> float | None:
    if given is None:
        return None
    if isinstance(given, bool) or not isinstance(given, int | float) or not 0 <= given <= MAX_USD:
        raise InvalidReply(f"cost_usd must be a number from 0 to {MAX_USD}, not {given!r:.30}")
    return float(given)
