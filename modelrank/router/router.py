"""The one door to any model: every call is reserved, sent, priced and recorded here."""

import time
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache
from threading import Semaphore
from typing import TypeVar

import tenacity
from sqlalchemy import bindparam
from sqlmodel import Session, select
from sqlmodel.sql.expression import SelectOfScalar

from modelrank.config.clock import Clock, SystemClock
from modelrank.config.entrants import Competitor
from modelrank.config.logs import log
from modelrank.config.models import ModelSettings
from modelrank.config.settings import Settings
from modelrank.feeds import waiting
from modelrank.ledger import backoffs, health, meta, pool
from modelrank.ledger.database import Ledger, patiently
from modelrank.ledger.tables import Call, Model, Reservation
from modelrank.router import availability, budget, costly_calls, formats, prices, provider
from modelrank.router.budget import OverBudget
from modelrank.router.failures import CallFailed, FormatRefused
from modelrank.router.interrupt import interrupt
from modelrank.router.judging import judge
from modelrank.router.purposes import RIGHTS, Purpose, Rights
from modelrank.router.request import Answer, Errand, Request
from modelrank.router.wire import Abandoned

T = TypeVar("T")
INTERRUPTED = "It was interrupted, so nothing more is sent."
TOO_LATE = "its turn came too late"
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
                return judge(stored.reply or "", stored.detail, read, request)
            cut_off = budget.is_held(session, request.key)
            model = request.model
            if request.steps_down:
                model = formats.as_remembered(session, model)
        if cut_off:
            with self.ledger.write() as session:
                budget.abandon(session, request.key, self.wall.now())
        if request.deadline and self.clock.now() > request.deadline:
            return Answer("unasked", error=TOO_LATE)
        try:
            with self._gate(request.model):
                return self._stepping_down(request, model, read)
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
        except KeyboardInterrupt:
            call.charged_usd = at_most_usd  # it may have been served
            raise
        finally:
            self._settle(held, call)

    def run(self, errand: Errand, work: Callable[[Call], None]) -> Call:
        """The errand's stored row, or else a new one that `work` fills in. Raises OverBudget.

        Nothing is stored if its entrant is absent, or if it comes out as "unasked".
        """
        with self.ledger.read() as session:
            if stored := session.exec(_answered(), params={"key": errand.key}).first():
                return stored
        held = self._reservation(errand.key, errand.purpose, 0.0, errand.seconds)
        held.wakeup = errand.wakeup
        held.strategy = errand.strategy
        if errand.deadline and self.clock.now() > errand.deadline:
            return held.as_call(time=self.clock.now(), status="unasked", error=TOO_LATE)
        try:
            self._admit(errand, held)
        except CallFailed as absence:
            return held.as_call(time=self.clock.now(), status="error", error=str(absence))
        call = held.as_call(time=self.clock.now(), status="error")
        started = time.monotonic()
        work(call)
        call.time = self.clock.now()
        call.latency_seconds = time.monotonic() - started
        if call.status != "unasked":
            was_billed = errand.at_most_usd is not None and call.status != "error"
            self._settle(held, call, answered_by=errand.entrant if was_billed else None)
        return call

    def _admit(self, errand: Errand, held: Reservation) -> None:
        now = self.wall.now()
        if errand.at_most_usd is not None:
            with self.ledger.write() as session:
                budget.abandon(session, errand.key, now)
            held.usd = errand.at_most_usd
            self._reserve(held, errand.entrant)
        elif errand.entrant:
            with self.ledger.write() as session:
                held.model_id = _present(session, errand.entrant, RIGHTS[errand.purpose], now).id

    def past_the_pace(self, attempt: Errand) -> "Router":
        """For an attempt of many calls, which waits for the day's pace once, before the first.

        Waiting again at each call, its answer would grow stale. The caps hold as ever.
        """
        if not (self.paced and RIGHTS[attempt.purpose].paced):
            return self
        with self.ledger.read() as session:
            begun = select(Call.id).where(Call.wakeup == attempt.wakeup, Call.status != "error")
            if session.exec(begun).first() is None:
                budget.require_pace(session, self.settings, self.wall.now())
        unpaced = self.settings.run.model_copy(update={"head_start": 1.0})
        return replace(self, settings=self.settings.model_copy(update={"run": unpaced}))

    def _gate(self, model: ModelSettings) -> AbstractContextManager[object]:
        """Shared by the whole process, so that reloading the settings lets no more calls by."""
        limit = (CALLS_PER_PROVIDER | self.settings.run.calls_per_provider).get(model.service)
        if limit is None:
            return nullcontext()
        return _gates.setdefault((model.service, limit), Semaphore(limit))

    def _stepping_down(
        self, request: Request, first: ModelSettings, read: Callable[[str], T | None]
    ) -> Answer[T]:
        """A looser format is remembered only once it is answered: the fault may lie elsewhere."""
        retrying = waiting.retrying(first.attempts, _may_pass).copy(sleep=interrupt.sleep)
        model = first
        while True:
            try:
                answer = retrying(self._attempt, replace(request, model=model), read)
                break
            except FormatRefused:
                looser = formats.stepped_down(model)
                if not (looser and request.schema and request.steps_down):
                    raise
                model = looser
        if model is not first:
            with self.ledger.write() as session:
                if formats.remember(session, request.model, model.response_format):
                    log.warning(formats.notice(request.model, model), model=model.name)
        return answer

    def _attempt(self, request: Request, read: Callable[[str], T | None]) -> Answer[T]:
        # Not between reserving and sending, where its seconds would pass for the model's.
        provider.load_litellm()
        model = request.model
        bound = prices.most_for(request, self.settings)
        wanted = self._reservation(request.key, request.purpose, bound, model.timeout_seconds)
        wanted.wakeup, wanted.strategy = request.wakeup, request.strategy
        held = self._reserve(wanted, model)
        started = time.monotonic()
        try:
            asked = request.messages, request.schema, request.options
            reply = provider.send(model, *asked, held.request_id, request.search)
        except Abandoned:
            # As after a crash, the reservation stays, and the model is not billed.
            raise OverBudget(INTERRUPTED) from None
        except CallFailed as failure:
            call = self._row(held, "error", request, started)
            call.error, call.charged_usd = str(failure), bound if failure.may_be_billed else 0.0
            self._settle(held, call, failure=failure)
            raise
        answer = judge(reply.text, reply.detail, read, request)
        call = self._row(held, answer.status, request, started)
        call.error = answer.error
        call.reply, call.detail = reply.text, reply.detail
        prices.bill(call, reply, request, self.settings)
        if reply.broke_off:
            broken = CallFailed(f"the reply broke off: {reply.broke_off}", retry=True)
            call.status, call.error = "error", str(broken)
            self._settle(held, call)
            raise broken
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

    def _reserve(self, wanted: Reservation, model: Competitor | None) -> Reservation:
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
            if refusal.until and wanted.strategy and RIGHTS[wanted.purpose].paced:
                # Only the router knows what this prompt may cost, and `status` needs the sum.
                with self.ledger.write() as session:
                    asked = {str(wanted.wakeup): wanted.usd}
                    health.report(
                        session, "refusal", wanted.strategy, self.wall.now(), detail=asked
                    )
            if self.paced and refusal.until and refusal.scope == f"model:{wanted.model_id}":
                # Or every strategy would sooner or later roll this model, and wait for it.
                with self.ledger.write() as session:
                    record = session.get_one(Model, wanted.model_id)
                    availability.sit_out_unless_absent(
                        session, record, refusal.until, availability.CAPPED, self.wall.now()
                    )
            raise

    def _reserve_now(
        self, wanted: Reservation, model: Competitor | None, lasts: timedelta
    ) -> Reservation:
        if interrupt.stopping:
            raise OverBudget(INTERRUPTED)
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

    def _settle(
        self,
        held: Reservation,
        call: Call,
        answered_by: Competitor | None = None,
        failure: CallFailed | None = None,
    ) -> None:
        """The reply is paid for and exists only here, so outwait whatever ails the database."""
        rights = RIGHTS[call.purpose]
        out_for = backoffs.asked_for(failure.retry_after) if failure and not failure.retry else None

        unmeasured = call.cost_usd is None and call.input_tokens is None

        def record() -> None:
            now = self.wall.now()
            with self.ledger.write() as session:
                if call.model_id and call.charged_usd and unmeasured:
                    # Its recent calls may show that it bills more than its price and limit allow.
                    peak = session.get_one(Model, call.model_id).peak_usd or 0.0
                    call.charged_usd = max(call.charged_usd, min(peak, held.usd))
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


def _present(session: Session, model: Competitor, rights: Rights, now: datetime) -> Model:
    record = pool.register(session, model)
    backoff = availability.sitting_out(session, [record], now).get(record.id)
    if availability.is_capped(backoff):
        # The cap is about to be asked again, and a refusal undoes this with its transaction.
        availability.recall(session, record, availability.CAPPED)
        backoff = None
    if reason := availability.absence(record, backoff if rights.heeds_backoff else None):
        raise CallFailed(reason)
    return record
