"""The one door to any model: every call is reserved, sent, priced and recorded here."""

import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cache
from threading import Semaphore
from typing import Any, Generic, Literal, TypeVar

import tenacity
from sqlalchemy import bindparam
from sqlmodel import Session, select
from sqlmodel.sql.expression import SelectOfScalar

from modelrank.config.clock import Clock, SystemClock
from modelrank.config.logs import log
from modelrank.config.models import ModelSettings
from modelrank.config.settings import Settings
from modelrank.ledger import meta, pool
from modelrank.ledger.database import Ledger, patiently
from modelrank.ledger.tables import Call, Model, Reservation
from modelrank.router import availability, budget, prices, provider
from modelrank.router.budget import OverBudget
from modelrank.router.provider import CallFailed, Message, Reply
from modelrank.router.replies import InvalidReply
from modelrank.router.web_search import TOKENS_PER_SEARCH, WebSearch

Purpose = Literal["fleet", "grid", "arena", "house", "trial"]
T = TypeVar("T")
REPAIR = "That reply cannot be used: {problem}. Answer again, with only the JSON object."
SETTLING_MARGIN = timedelta(seconds=30)
# Ollama queues what it cannot serve at once, and the wait would count against each timeout.
CALLS_PER_PROVIDER = {"ollama": 2}
_gates: dict[tuple[str, int], Semaphore] = {}


@dataclass(frozen=True)
class Request:
    """`key` names the request for good: once it has a stored reply, it is never sent again."""

    key: str
    purpose: Purpose
    model: ModelSettings
    messages: Sequence[Message]
    schema: Mapping[str, Any] | None = None
    wakeup: str | None = None
    strategy: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)  # more arguments for LiteLLM
    search: WebSearch | None = None  # the provider's own, whose fees are billed with the call


@dataclass(frozen=True)
class Answer(Generic[T]):
    """`value` is set only when the status is ok; `error` when it is invalid or error."""

    status: str
    value: T | None = None
    error: str | None = None
    reply: str | None = None
    detail: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Router:
    """`clock` stamps calls. `wall` tells the budget's day and stays real in a replay.

    `paced` spreads what wakeups spend over the day.
    """

    settings: Settings
    ledger: Ledger
    clock: Clock = field(default_factory=SystemClock)
    wall: Clock = field(default_factory=SystemClock)
    paced: bool = False

    def ask(self, request: Request, read: Callable[[str], T | None]) -> Answer[T]:
        """`call`, with one request for repair if the reply is invalid."""
        first = self.call(request, read)
        if first.status != "invalid":
            return first
        return self.call(repair(request, first), read)

    def call(self, request: Request, read: Callable[[str], T | None]) -> Answer[T]:
        """Send the request, retrying passing faults. Raises OverBudget and nothing else.

        `read` turns the reply into a value, returns None for a hold, or raises InvalidReply.
        """
        with self.ledger.read() as session:
            if stored := session.exec(_answered(), params={"key": request.key}).first():
                return _judge(stored.reply or "", stored.detail, read, request)
            cut_off = budget.is_held(session, request.key)
        if cut_off:
            with self.ledger.write() as session:
                budget.abandon(session, request.key, self.wall.now())
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda e: isinstance(e, CallFailed) and e.retry),
            stop=tenacity.stop_after_attempt(request.model.attempts),
            wait=_backoff,
            reraise=True,
        )
        try:
            with self._gate(request.model):
                return retrying(self._attempt, request, read)
        except CallFailed as failure:
            log.info("call failed", model=request.model.name, key=request.key, error=str(failure))
            return Answer("error", error=str(failure))

    def purchase(
        self,
        key: str,
        purpose: Purpose,
        at_most_usd: float,
        buy: Callable[[], tuple[T, float | None]],
    ) -> T:
        """Pay for something else, such as a search. `buy` returns a result and its cost."""
        held = self._reserve(self._reservation(key, purpose, at_most_usd, 60), None)
        call = self._row(held, status="error")
        try:
            result, cost = buy()
            call.status, call.charged_usd = "ok", at_most_usd if cost is None else cost
            call.cost_usd, call.cost_source = cost, None if cost is None else "provider"
            return result
        finally:
            self._settle(held, call)

    def _gate(self, model: ModelSettings) -> AbstractContextManager[object]:
        """Shared by the whole process, so that reloading the settings lets no more calls by."""
        limit = (CALLS_PER_PROVIDER | self.settings.run.calls_per_provider).get(model.service)
        if limit is None:
            return nullcontext()
        return _gates.setdefault((model.service, limit), Semaphore(limit))

    def _attempt(self, request: Request, read: Callable[[str], T | None]) -> Answer[T]:
        # Not between reserving and sending, where its seconds would pass for the model's.
        provider.load_litellm()
        model = request.model
        price = prices.budget_price(model, self.settings)
        sent = prices.request_tokens(request.messages, request.schema)
        bound = price.of(sent, model.output_limit)
        if search := request.search:
            bound += search.limit * (search.usd_each + price.of(TOKENS_PER_SEARCH, 0))
        wanted = self._reservation(request.key, request.purpose, bound, model.timeout_seconds)
        wanted.wakeup, wanted.strategy = request.wakeup, request.strategy
        held = self._reserve(wanted, model)
        started = time.monotonic()
        try:
            asked = request.messages, request.schema, request.options
            reply = provider.send(model, *asked, held.request_id, request.search)
        except CallFailed as failure:
            call = self._row(held, "error", request.messages, time.monotonic() - started)
            call.error, call.charged_usd = str(failure), bound if failure.may_be_billed else 0.0
            self._settle(held, call, failure)
            raise
        latency = time.monotonic() - started
        answer = _judge(reply.text, reply.detail, read, request)
        call = self._row(held, answer.status, request.messages, latency)
        call.error = answer.error
        self._bill(call, reply, request, sent)
        self._settle(held, call)
        return answer

    def _reservation(self, key: str, purpose: str, usd: float, seconds: float) -> Reservation:
        now = self.wall.now()
        return Reservation(
            request_id=str(uuid.uuid4()),
            key=key,
            purpose=purpose,
            usd=usd,
            day=now.date(),
            expires_at=now + timedelta(seconds=seconds),
        )

    def _reserve(self, wanted: Reservation, model: ModelSettings | None) -> Reservation:
        """Wait while calls in flight hold the room, since most settle for less than they held."""
        lasts = wanted.expires_at - self.wall.now() + SETTLING_MARGIN
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda e: isinstance(e, OverBudget) and e.in_flight),
            wait=tenacity.wait_random_exponential(0.05, max=2),
            stop=tenacity.stop_after_delay(lasts),
            reraise=True,
        )
        try:
            return retrying(self._reserve_now, wanted, model, lasts)
        except OverBudget as refusal:
            if self.paced and wanted.model_id and refusal.scope == f"model:{wanted.model_id}":
                # Or every strategy would sooner or later roll this model, and wait for it.
                with self.ledger.write() as session:
                    availability.rest(session, wanted.model_id, refusal.until, self.wall.now())
            raise

    def _reserve_now(
        self, wanted: Reservation, model: ModelSettings | None, lasts: timedelta
    ) -> Reservation:
        paced = self.paced and wanted.wakeup is not None
        head_start = self.settings.run.head_start if paced else 1.0
        with self.ledger.write() as session:
            # A wakeup heeds a pause when it opens, and a trial is the operator's own doing.
            if wanted.purpose not in ("fleet", "trial") and meta.is_paused(session):
                raise OverBudget("The fleet is paused, so nothing is spent until it is resumed.")
            record = _present(session, model, wanted.purpose, self.wall) if model else None
            now = self.wall.now()
            wanted.day, wanted.expires_at = now.date(), now + lasts
            wanted.model_id = record.id if record else None
            budget.reserve(session, wanted, self.settings.budget, model, now, head_start)
            if record and record.out_reason == availability.CAPPED:
                availability.recall(record)
        return wanted

    def _row(
        self,
        held: Reservation,
        status: str,
        messages: Sequence[Message] = (),
        latency: float | None = None,
    ) -> Call:
        return Call(
            **held.model_dump(exclude={"usd", "expires_at"}),
            time=self.clock.now(),
            status=status,
            prompt=list(messages),
            latency_seconds=latency,
        )

    def _bill(self, call: Call, reply: Reply, request: Request, tokens_sent: int) -> None:
        call.reply, call.detail = reply.text, reply.detail
        call.input_tokens, call.output_tokens = reply.input_tokens, reply.output_tokens
        call.cost_usd, call.cost_source = prices.cost_of(reply, request.model, self.settings)
        stand_in = prices.budget_price(request.model, self.settings).of(
            reply.input_tokens or tokens_sent,
            reply.output_tokens or prices.estimate_tokens(reply.text),
        )
        fees = request.search.usd_each * reply.detail["search_count"] if request.search else 0.0
        # A cost that the provider or the proxy states has the fees in it.
        if call.cost_usd is not None and call.cost_source not in ("provider", "proxy"):
            call.cost_usd += fees
        call.charged_usd = stand_in + fees if call.cost_usd is None else call.cost_usd

    def _settle(self, held: Reservation, call: Call, failure: CallFailed | None = None) -> None:
        """The reply is paid for and exists only here, so outwait whatever ails the database."""

        def record() -> None:
            with self.ledger.write() as session:
                budget.settle(session, held, call)
                # A trial may run in a shell with other keys than the fleet's.
                refused = failure and not failure.retry and call.purpose != "trial"
                if refused and failure and failure.wait and call.model_id:
                    until = self.wall.now() + timedelta(seconds=failure.wait)
                    availability.sit_out(session, call.model_id, until, str(failure))

        patiently(record)


def repair(request: Request, invalid: Answer[Any]) -> Request:
    """The follow-up to an invalid reply, which is quoted back only if the window has room."""
    ask_again = {"role": "user", "content": REPAIR.format(problem=invalid.error)}
    quoted = {"role": "assistant", "content": (invalid.reply or "(empty)")[:4000]}
    messages, model = [*request.messages, quoted, ask_again], request.model
    if model.window and prices.message_tokens(messages) + model.output_limit > model.window:
        messages = [*request.messages, ask_again]
    return replace(request, key=f"{request.key}/repair", messages=messages)


@cache
def _answered() -> SelectOfScalar[Call]:
    return select(Call).where(Call.key == bindparam("key"), Call.status != "error")


def _present(session: Session, model: ModelSettings, purpose: str, wall: Clock) -> Model:
    record = pool.register(session, model)
    if purpose == "trial" and not record.paused:
        return record  # trying it is how the operator learns whether it is mended
    reason = availability.absence(record, wall.now())
    # A wakeup that waits for the model's cap must go on waiting, not fail.
    if reason and (record.paused or record.out_reason != availability.CAPPED):
        raise CallFailed(reason)
    return record


def _judge(
    text: str, detail: Mapping[str, Any], read: Callable[[str], T | None], request: Request
) -> Answer[T]:
    """A model that stops to use a tool that it was offered has not answered yet: a hold."""
    paused = (detail.get("provider_specific_fields") or {}).get("stop_reason") == "pause_turn"
    if (request.options.get("tools") and detail.get("tool_calls")) or (request.search and paused):
        return Answer("hold", reply=text, detail=detail)
    try:
        value = read(text)
    except InvalidReply as problem:
        cut = " (the reply ran into max_output_tokens)" * (detail.get("finish_reason") == "length")
        return Answer("invalid", error=f"{problem}{cut}", reply=text, detail=detail)
    return Answer("hold" if value is None else "ok", value, reply=text, detail=detail)


def _backoff(state: tenacity.RetryCallState) -> float:
    failure = state.outcome.exception() if state.outcome else None
    asked = failure.wait if isinstance(failure, CallFailed) else 0.0
    return max(asked, tenacity.wait_random_exponential(0.5, max=10)(state))
