"""The one door to any model: every call is reserved, sent, priced and recorded here."""

import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from threading import Semaphore
from typing import Any, TypeVar

import tenacity
from sqlalchemy import bindparam
from sqlmodel import Session, select
from sqlmodel.sql.expression import SelectOfScalar

from modelrank.config.clock import Clock, SystemClock
from modelrank.config.logs import log
from modelrank.config.models import ModelSettings
from modelrank.config.settings import Settings
from modelrank.feeds import waiting
from modelrank.ledger import backoffs, meta, pool
from modelrank.ledger.database import Ledger, patiently
from modelrank.ledger.tables import Call, Model, Reservation
from modelrank.router import availability, budget, costly_calls, prices, provider
from modelrank.router.budget import OverBudget
from modelrank.router.provider import CallFailed, Reply
from modelrank.router.purposes import RIGHTS, Purpose, Rights
from modelrank.router.request import Answer, InvalidReply, Request
from modelrank.router.web_search import TOKENS_PER_SEARCH

T = TypeVar("T")
SETTLING_MARGIN = timedelta(seconds=30)
# Ollama queues what it cannot serve at once, and the wait would count against each timeout.
CALLS_PER_PROVIDER = {"ollama": 2}
_gates: dict[tuple[str, int], Semaphore] = {}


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
        retrying = waiting.retrying(request.model.attempts, _may_pass)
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
        share: str | None = None,
    ) -> T:
        """Pay for something else, such as a search. `buy` returns a result and its cost.

        One that is paid from a `share` of the budget does not wait for room.
        """
        wanted = self._reservation(key, purpose, at_most_usd, 60)
        wanted.share = share or wanted.share
        held = self._reserve(wanted, None)
        call = held.as_call(time=self.clock.now(), status="error")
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
            call = self._row(held, "error", request, started)
            call.error, call.charged_usd = str(failure), bound if failure.may_be_billed else 0.0
            self._settle(held, call, failure=failure)
            raise
        answer = _judge(reply.text, reply.detail, read, request)
        call = self._row(held, answer.status, request, started)
        call.error = answer.error
        self._bill(call, reply, request, sent)
        self._settle(held, call, answered_by=model)
        return answer

    def _reservation(self, key: str, purpose: str, usd: float, seconds: float) -> Reservation:
        now = self.wall.now()
        return Reservation(
            request_id=str(uuid.uuid4()),
            key=key,
            purpose=purpose,
            usd=usd,
            share=RIGHTS[purpose].share,
            day=now.date(),
            expires_at=now + timedelta(seconds=seconds),
        )

    def _reserve(self, wanted: Reservation, model: ModelSettings | None) -> Reservation:
        """Wait while calls in flight hold the room, since most settle for less than they held."""
        lasts = wanted.expires_at - self.wall.now() + SETTLING_MARGIN
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda e: isinstance(e, OverBudget) and e.in_flight),
            wait=tenacity.wait_random_exponential(0.05, max=2),
            stop=tenacity.stop_after_delay(0 if wanted.share and not model else lasts),
            reraise=True,
        )
        try:
            return retrying(self._reserve_now, wanted, model, lasts)
        except OverBudget as refusal:
            if self.paced and refusal.until and refusal.scope == f"model:{wanted.model_id}":
                # Or every strategy would sooner or later roll this model, and wait for it.
                with self.ledger.write() as session:
                    record = session.get_one(Model, wanted.model_id)
                    availability.sit_out_unless_absent(
                        session, record, refusal.until, availability.CAPPED, self.wall.now()
                    )
            raise

    def _reserve_now(
        self, wanted: Reservation, model: ModelSettings | None, lasts: timedelta
    ) -> Reservation:
        rights = RIGHTS[wanted.purpose]
        head_start = self.settings.run.head_start if self.paced and rights.paced else 1.0
        with self.ledger.write() as session:
            if not rights.runs_while_paused and meta.is_paused(session):
                raise OverBudget("The fleet is paused, so nothing is spent until it is resumed.")
            now = self.wall.now()
            wanted.day = now.date()
            wanted.expires_at = now + lasts
            wanted.model_id = _present(session, model, rights, now).id if model else None
            budget.reserve(session, wanted, self.settings, model, now, head_start)
        return wanted

    def _row(self, held: Reservation, status: str, request: Request, started: float) -> Call:
        return held.as_call(
            time=self.clock.now(),
            status=status,
            prompt=list(request.messages),
            latency_seconds=time.monotonic() - started,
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

    def _settle(
        self,
        held: Reservation,
        call: Call,
        answered_by: ModelSettings | None = None,
        failure: CallFailed | None = None,
    ) -> None:
        """The reply is paid for and exists only here, so outwait whatever ails the database."""
        rights = RIGHTS[call.purpose]
        out_for = backoffs.asked_for(failure.retry_after) if failure and not failure.retry else None

        def record() -> None:
            now = self.wall.now()
            with self.ledger.write() as session:
                budget.settle(session, held, call)
                if answered_by and rights.sets_peak:
                    cap, _ = costly_calls.tightest_cap(answered_by, self.settings)
                    budget.note_peak(session, call, cap, now)
                if out_for and call.model_id and rights.heeds_backoff:
                    availability.sit_out(session, call.model_id, now + out_for, str(failure))

        patiently(record)


@cache
def _answered() -> SelectOfScalar[Call]:
    return select(Call).where(Call.key == bindparam("key"), Call.status != "error")


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, CallFailed) and error.retry


def _present(session: Session, model: ModelSettings, rights: Rights, now: datetime) -> Model:
    record = pool.register(session, model)
    backoff = availability.sitting_out(session, [record], now).get(record.id)
    if availability.is_capped(backoff):
        # The cap is about to be asked again, and a refusal undoes this with its transaction.
        availability.recall(session, record, availability.CAPPED)
        backoff = None
    if reason := availability.absence(record, backoff if rights.heeds_backoff else None):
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
