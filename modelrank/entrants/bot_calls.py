"""The calls that a bot makes through its door, each billed to its attempt under the caps.

A call is keyed by what it asks, so a bot that is run again gets the replies that it had. A *late*
call is one that was in flight when its attempt ended. It runs to its end and is billed.
"""

from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import replace
from http import HTTPStatus
from itertools import count
from threading import Event, Lock
from typing import Any, Generic, TypeVar

from modelrank.config.logs import log
from modelrank.config.models import ModelSettings
from modelrank.display import formats
from modelrank.entrants import bot_chat
from modelrank.entrants.bot_chat import ChatRequest, ModelChoice
from modelrank.entrants.bot_door import CallRefused
from modelrank.entrants.entrant import Attempt, Brief
from modelrank.entrants.model import OneModel
from modelrank.evidence.cache import digest
from modelrank.forms.form import Json
from modelrank.router import costly_calls, prices
from modelrank.router.budget import OverBudget
from modelrank.router.provider import Message
from modelrank.router.request import Answer

T = TypeVar("T")
CALLS_AT_ONCE = 32
_late: set[Future[Any]] = set()


def wait_for_late_calls() -> None:
    """Return once every late call is on the bill, so that a total that is read next is whole."""
    if calls := _late.copy():
        late = formats.count(len(calls), "call")
        log.warning(f"Waiting for the bill of {late} that a bot left in flight.")
        wait(calls)


class BotCalls(Generic[T]):
    """Makes and pays for the calls of one attempt of a bot.

    `stopped_by` is set once the whole attempt must stop, as when a cap has no room.
    """

    def __init__(self, brief: Brief[T], attempt: Attempt, limit: int) -> None:
        self.stopped_by: Exception | None = None
        self._brief = brief
        self._ended = Event()
        self._attempt = replace(attempt, router=replace(attempt.router, withdrawn=self._ended))
        self._settings = attempt.router.settings
        self._limit = limit
        self._made: list[Future[Answer[Any]]] = []
        self._keys: set[str] = set()
        self._lock = Lock()
        self._context = copy_context()
        # Python joins these threads before it exits, so no late call loses its bill.
        self._threads = ThreadPoolExecutor(CALLS_AT_ONCE, "bot call")

    def chat(self, body: bytes) -> Json:
        asked = bot_chat.read_body(ChatRequest, body)
        messages = asked.plain_messages()
        options = asked.options()
        named = bot_chat.model_meant(asked.model, self._settings.models)
        model = self._within_caps(asked.limited(named), [*messages, options])

        def send(attempt: Attempt) -> Answer[str]:
            request = attempt.request(model, messages, self._brief.form())
            return attempt.router.call(replace(request, schema=None, options=options), str)

        length = asked.max_completion_tokens or asked.max_tokens
        answer = self._make(digest(model.name, messages, options, length), send)
        if answer.reply is None:
            raise CallRefused(HTTPStatus.BAD_GATEWAY, f"{model.name} gave no reply", answer.error)
        return bot_chat.completion(asked, answer)

    def forecast(self, body: bytes) -> Json:
        asked = bot_chat.read_body(ModelChoice, body)
        named = bot_chat.model_meant(asked.model, self._settings.models)
        model = self._within_caps(named, self._brief.messages())
        answer = self._make(digest(model.name), lambda x: OneModel(model).answer(self._brief, x))
        if answer.value is None:
            reason = "gave no usable reply" if answer.error else "passed on these markets"
            raise CallRefused(HTTPStatus.BAD_GATEWAY, f"{model.name} {reason}", answer.error)
        return self._brief.form().to_data(answer.value)

    def end(self, seconds: float) -> None:
        """Send nothing more, and wait this long for the calls in flight. The rest are late."""
        with self._lock:
            self._ended.set()
            self._threads.shutdown(wait=False, cancel_futures=True)
        running = [call for call in self._made if not call.cancelled()]
        for call in wait(running, max(seconds, 0)).not_done:
            _late.add(call)
            call.add_done_callback(_late.discard)

    def _within_caps(self, model: ModelSettings, messages: list[Message]) -> ModelSettings:
        sent = prices.message_tokens(messages)
        model = costly_calls.within_caps(model, self._settings, sent)
        if not costly_calls.fits(model, self._settings, sent):
            reason = costly_calls.beyond_cap(model, self._settings)
            raise CallRefused(HTTPStatus.PAYMENT_REQUIRED, reason)
        return model

    def _make(self, content: str, send: Callable[[Attempt], Answer[Any]]) -> Answer[Any]:
        with self._lock:
            self._check_allowed()
            # The same request may be made several times, for several samples.
            names = (f"{content[:12]}-{number}" for number in count(1))
            key = next(name for name in names if name not in self._keys)
            self._keys.add(key)
            call = self._threads.submit(self._context.copy().run, send, self._attempt.part(key))
            self._made.append(call)
        try:
            answer = call.result()
        except CancelledError:
            raise CallRefused(HTTPStatus.GONE, "The attempt has ended.") from None
        except Exception as fault:
            is_of_one_model = isinstance(fault, OverBudget) and fault.is_of_one_model
            if not (is_of_one_model or self._ended.is_set()):
                self.stopped_by = self.stopped_by or fault
            raise CallRefused(_status_of(fault), str(fault)) from None
        if answer.status == "error":
            # The bot's next try takes this key, so that a later run finds its reply first.
            self._keys.discard(key)
        return answer

    def _check_allowed(self) -> None:
        if self.stopped_by:
            raise CallRefused(_status_of(self.stopped_by), str(self.stopped_by))
        if self._ended.is_set():
            raise CallRefused(HTTPStatus.GONE, "The attempt has ended.")
        if len(self._made) >= self._limit:
            reason = f"it has made the {self._limit} calls that max_steps allows"
            raise CallRefused(HTTPStatus.PAYMENT_REQUIRED, reason)


def _status_of(fault: Exception) -> HTTPStatus:
    """Returns the HTTP status of a fault. A cap is not 429, which every client would retry."""
    if isinstance(fault, OverBudget):
        return HTTPStatus.PAYMENT_REQUIRED
    return HTTPStatus.INTERNAL_SERVER_ERROR
