"""The one way to pay. `Router.pay` reserves money, sends a request and settles the bill.

`Router.call` uses it to ask a model. Searches, users' HTTP services and entrants built of several
calls use it directly.
"""

import time
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import timedelta
from threading import Event, Semaphore
from typing import Self, TypeVar

import tenacity
from sqlalchemy import bindparam
from sqlmodel import select

from modelrank.config.clock import Clock, SystemClock
from modelrank.config.entrants import Competitor
from modelrank.config.logs import log
from modelrank.config.models import ModelSettings
from modelrank.config.secrets import redacted
from modelrank.config.settings import Settings
from modelrank.feeds import waiting
from modelrank.ledger import health, pool
from modelrank.ledger.database import Ledger, lock, patiently
from modelrank.ledger.tables import Call, Model, Reservation
from modelrank.router import (
    availability,
    formats,
    prices,
    provider,
    reply_limits,
    reservations,
    served,
)
from modelrank.router.budget import ROUNDING_USD, Allowance, OverBudget, Spender
from modelrank.router.failures import CallFailed, Fault, failing_on_any_error
from modelrank.router.interrupt import interrupt
from modelrank.router.purposes import RIGHTS
from modelrank.router.reply import judge
from modelrank.router.request import Answer, Expense, Request
from modelrank.router.timing import INTERRUPTED

T = TypeVar("T")
TOO_LATE = "its turn came too late"
SETTLING_MARGIN = timedelta(seconds=30)
# Ollama queues what it cannot serve at once, and the wait would count against each timeout.
CALLS_PER_PROVIDER = {"ollama": 2}
_ANSWERED = select(Call).where(Call.key == bindparam("key"), Call.status != "error")
_SERVED = select(Model.served).where(Model.id == bindparam("model"))
_gates: dict[tuple[str, int, int], Semaphore] = {}


@dataclass(frozen=True)
class Router:
    """Sends calls under the caps, and records each in the ledger.

    `clock` stamps calls. `wall` tells the budget's day, and stays real in a replay of past markets.
    With `paced`, the strategies' spending is spread over the day. `recipe_id` and `record_id` name
    the entrant that the calls are for: see `for_parts_of` and `answering_for`. Once `withdrawn` is
    set, calls that still wait for money, a free slot at the provider or a retry are not sent.
    """

    settings: Settings
    ledger: Ledger
    clock: Clock = field(default_factory=SystemClock)
    wall: Clock = field(default_factory=SystemClock)
    paced: bool = False
    recipe_id: int | None = None
    record_id: int | None = None
    withdrawn: Event | None = None

    def call(self, request: Request, read: Callable[[str], T | None]) -> Answer[T]:
        """Asks a model, and retries temporary faults. Raises OverBudget if the call must wait.

        `read` turns the reply into a value, returns None if the model declined to forecast, or
        raises InvalidReply.
        """
        provider.load_litellm()  # Its slow import must not count as the model's time.
        # An API key that a prompt happens to cite is not sent to the provider either.
        request = replace(request, messages=redacted(list(request.messages)))
        with self.ledger.read() as session:
            model = pool.as_served(session, request.model)
            if request.steps_down:
                model = formats.as_remembered(session, model, request.schema)
        model = reply_limits.as_accepted(model, self.settings)
        try:
            return self._stepping_down(request, model, read)
        except CallFailed as failure:
            log.info("call failed", model=request.model.name, key=request.key, error=str(failure))
            return Answer.failed(failure)

    def pay(self, expense: Expense, send: Callable[[Call], None]) -> Call:
        """Returns the stored row of an expense that was answered before, or else pays for it now.

        `send` does the work, and writes its status, its reply and any known cost on the new row.
        A row whose status is "unasked" is not stored.

        Raises OverBudget if a daily cap or a pause makes it wait. Raises CallFailed if the model or
        service may not be called now or, once the row is stored, if `send` failed.
        """
        with self.ledger.read() as session:
            if stored := session.exec(_ANSWERED, params={"key": expense.key}).first():
                return stored
            was_cut_off = reservations.is_held(session, expense.key)
        if was_cut_off:
            with self.ledger.write() as session:
                reservations.abandon(session, expense.key, self.wall.now())
        held = self._reservation(expense)
        if expense.deadline and self.clock.now() > expense.deadline:
            return held.as_call(time=self.clock.now(), status="unasked", error=TOO_LATE)
        with gate(self.settings, expense.payee):
            self._reserve(expense, held)
            call = held.as_call(time=self.clock.now(), status="error")
            failure = _send(send, call)
            if call.status != "unasked":
                call.time = self.clock.now()
                # The reply is paid for and exists only in memory, so an outage is waited out.
                patiently(lambda: self._settle(expense, held, call, failure))
        if failure:
            raise failure
        return call

    def answering_for(self, record_id: int | None) -> Self:
        """Returns the router for an answer that will be credited to this row of the leaderboard.

        That router sends nothing more once the provider is found to serve a different model under
        the same name, since that model gets a row of its own.
        """
        return replace(self, record_id=record_id)

    def for_parts_of(self, attempt: Call) -> Self:
        """Returns the router for the calls that make up one answer, such as an ensemble's.

        `attempt` is the row of the whole answer. If today's spending is ahead of its pace,
        OverBudget is raised here, before the first call. Later calls skip that check, since the
        answer would grow stale while they waited. The caps and the pause still hold for every call.
        """
        if (head_start := self._head_start(attempt.purpose)) < 1:
            with self.ledger.read() as session:
                begun = select(Call.id).where(Call.wakeup == attempt.wakeup, Call.status != "error")
                allowance = Allowance(session, self.settings.latest(), self.wall.now(), head_start)
                refusal = allowance.refusal(Spender(attempt.purpose), ROUNDING_USD)
                if refusal and session.exec(begun).first() is None:
                    raise refusal
        return replace(self, recipe_id=attempt.model_id)

    def _head_start(self, purpose: str) -> float:
        """Returns the share of each cap that is open at midnight, which is 1 if it is not paced."""
        is_paced = self.paced and RIGHTS[purpose].paced and self.recipe_id is None
        return self.settings.run.head_start if is_paced else 1.0

    def _stepping_down(
        self, request: Request, first: ModelSettings, read: Callable[[str], T | None]
    ) -> Answer[T]:
        """Asks the model, and again with a shorter reply or a looser format if that was refused.

        The change is remembered only once it gets an answer, since the fault may lie elsewhere.
        """
        retrying = waiting.retrying(first.attempts, _may_pass).copy(sleep=interrupt.sleep)
        model = first
        deadline = request.deadline

        def attempt() -> Answer[T]:
            # Only the first try heeds the deadline, so that a slow failure is reported as one.
            nonlocal deadline
            this_try = replace(request, model=model, deadline=deadline)
            deadline = None
            return self._ask_once(this_try, read)

        while True:
            try:
                answer = retrying(attempt)
                break
            except CallFailed as failure:
                shorter = reply_limits.after_refusal(model, self.settings)
                if shorter and Fault.LENGTH in failure.faults and not failure.may_be_billed:
                    model = shorter
                    continue
                looser = formats.stepped_down(model)
                is_refused = Fault.FORMAT in failure.faults and not failure.may_be_billed
                if not (is_refused and looser and request.schema and request.steps_down):
                    raise
                model = looser
        if model.output_limit < first.output_limit:
            reply_limits.remember(model)
        if model.response_format != first.response_format:
            with self.ledger.write() as session:
                if formats.remember(session, request.model, request.schema, model.response_format):
                    log.warning(formats.notice(request.model, model), model=model.name)
        return answer

    def _ask_once(self, request: Request, read: Callable[[str], T | None]) -> Answer[T]:
        judged: list[Answer[T]] = []

        def send(call: Call) -> None:
            call.prompt = list(request.messages)
            reply = provider.send(request, call.request_id)
            call.reply, call.detail = reply.text, reply.detail
            prices.bill(call, reply, request, self.settings)
            call.served = reply.served
            if call.served and not patiently(lambda: self._is_its_own(request.model, call)):
                raise CallFailed(f"another model answered: {call.served}", retry=True)
            if reply.broke_off:
                raise CallFailed(f"the reply broke off: {reply.broke_off}", retry=True)
            judged.append(judge(reply.text, reply.detail, read, request))
            call.status, call.error = judged[0].status, judged[0].error

        model, usd = request.model, prices.most_for(request, self.settings)
        call = self.pay(replace(request, payee=model, usd=usd, seconds=model.timeout_seconds), send)
        if call.status == "unasked":
            return Answer("unasked", error=call.error)
        answer = judged[0] if judged else judge(call.reply or "", call.detail, read, request)
        return replace(answer, tokens=(call.input_tokens or 0, call.output_tokens or 0))

    def _is_its_own(self, model: ModelSettings, call: Call) -> bool:
        """Returns whether the model that replied is the one that the call will be credited to."""
        with self.ledger.read() as session:
            if session.exec(_SERVED, params={"model": call.model_id}).one() == call.served:
                return True
        with self.ledger.write() as session:
            return served.accept(session, self.settings, model, call, self.wall.now())

    def _reservation(self, expense: Expense) -> Reservation:
        now = self.wall.now()
        return Reservation(
            request_id=str(uuid.uuid4()),
            key=expense.key,
            purpose=expense.purpose,
            wakeup=expense.wakeup,
            strategy=expense.strategy,
            share=expense.share or RIGHTS[expense.purpose].share,
            usd=0.0,
            day=now.date(),
            expires_at=now,
        )

    def _reserve(self, expense: Expense, held: Reservation) -> None:
        """Sets money aside for the expense, or raises OverBudget.

        If the money is only set aside for calls in flight, this waits for them to end, since most
        cost less than was set aside.
        """
        lasts = timedelta(seconds=expense.seconds) + SETTLING_MARGIN
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda e: isinstance(e, OverBudget) and e.in_flight),
            wait=tenacity.wait_random_exponential(0.05, max=2),
            stop=tenacity.stop_after_delay(0 if expense.share else lasts),
            reraise=True,
        )
        try:
            retrying(self._reserve_now, expense, held, lasts)
        except OverBudget as refusal:
            if refusal.until:
                self._note_refusal(expense, held, refusal)
            raise

    def _reserve_now(self, expense: Expense, held: Reservation, lasts: timedelta) -> None:
        if interrupt.stopping or (self.withdrawn and self.withdrawn.is_set()):
            raise OverBudget(INTERRUPTED, "interrupted")
        with self.ledger.write() as session:
            row = pool.register(session, expense.payee) if expense.payee else None
            if self.record_id and session.get_one(Model, self.record_id).superseded:
                raise CallFailed("another model now answers under its name")
            lock(session, "budget")
            now = self.wall.now()
            if row and not self.ledger.is_sqlite:
                # Until the lock was taken, another worker could raise the model's highest recent
                # charge, which decides how much is set aside. SQLite has only one writer at a time.
                session.refresh(row)
            if row:
                held.model_id = row.id
                availability.require_present(session, row, expense.purpose, now)
            spender = Spender(
                expense.purpose, expense.strategy, expense.payee, row, held.share, self.recipe_id
            )
            head_start = self._head_start(expense.purpose)
            allowance = Allowance(session, self.settings.latest(), now, head_start)
            if refusal := allowance.refusal(spender, expense.usd):
                raise refusal
            held.day = now.date()
            if expense.usd is not None:
                held.usd = allowance.take(spender, expense.usd)
                held.expires_at = now + lasts
                reservations.reserve(session, held)

    def _note_refusal(self, expense: Expense, held: Reservation, refusal: OverBudget) -> None:
        now = self.wall.now()
        with self.ledger.write() as session:
            if expense.strategy and RIGHTS[expense.purpose].paced:
                # Only the router knows what this prompt may cost, and `status` needs the sum.
                asked = {str(expense.wakeup): expense.usd}
                health.report(session, "refusal", expense.strategy, now, detail=asked)
            row = session.get(Model, held.model_id) if held.model_id else None
            if row and self.paced and refusal.is_of_one_model and refusal.until:
                # The model is not drawn until its cap has room. Otherwise every strategy would in
                # time draw it and be stuck waiting.
                availability.note_capped(session, row, refusal.until, now)

    def _settle(
        self, expense: Expense, held: Reservation, call: Call, failure: CallFailed | None
    ) -> None:
        """Stores the call, and replaces its reservation with its charge. It is safe to repeat."""
        if failure:
            was_served = failure.may_be_billed or call.reply is not None
        else:
            was_served = call.status != "error"
        now = self.wall.now()
        with self.ledger.write() as session:
            if expense.usd is not None and was_served:
                reservations.charge_if_unmeasured(session, call, expense.usd, held)
            reservations.settle(session, held, call)
            if failure:
                availability.note_failure(session, call, failure, now)
            elif expense.payee and expense.usd is not None:
                reservations.note_peak(session, call, expense.payee, self.settings.latest(), now)


def _send(send: Callable[[Call], None], call: Call) -> CallFailed | None:
    """Runs `send`, writes its time and any failure on the call, and returns that failure.

    An interruption passes through, so its reservation stays, as it does after a crash.
    """
    started = time.monotonic()
    try:
        with failing_on_any_error():
            send(call)
    except CallFailed as failure:
        call.status, call.error = "error", str(failure)
        call.detail = {**call.detail, **Answer.failed(failure).detail}
        return failure
    finally:
        call.latency_seconds = time.monotonic() - started
    return None


def calls_at_once(settings: Settings, model: ModelSettings) -> int | None:
    """Returns the most calls that the model's provider takes at a time, or None for any number."""
    return (CALLS_PER_PROVIDER | settings.run.calls_per_provider).get(model.service)


def gate(
    settings: Settings, payee: Competitor | None, spare: int = 0
) -> AbstractContextManager[object]:
    """Returns the semaphore that limits concurrent calls to the payee's provider, if it has one.

    With `spare`, it is a second and narrower gate, which keeps that many slots free for other work.
    The whole process shares each, so that reloading the settings lets no more calls through.
    """
    if not isinstance(payee, ModelSettings) or not (limit := calls_at_once(settings, payee)):
        return nullcontext()
    return _gates.setdefault((payee.service, limit, spare), Semaphore(max(1, limit - spare)))


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, CallFailed) and error.retry
