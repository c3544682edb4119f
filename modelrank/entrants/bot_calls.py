"""Makes the model calls that a bot asks for, and bills each to the bot under the daily caps.

They follow OpenAI's chat protocol. A call is keyed by what it asks, so a bot that is run again gets
the replies that it had. A *late* call is one that was in flight when its attempt ended. It runs to
its end and is billed.
"""

import json
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import replace
from http import HTTPStatus
from itertools import count
from threading import Event, Lock
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, field_validator

from modelrank.config.logs import log
from modelrank.config.models import ModelSettings
from modelrank.display import formats
from modelrank.entrants.bot_door import CallRefused
from modelrank.entrants.entrant import Attempt, Brief
from modelrank.entrants.model import OneModel
from modelrank.evidence.cache import digest
from modelrank.forms.form import Json
from modelrank.router import costly_calls, prices
from modelrank.router.budget import OverBudget
from modelrank.router.reply_limits import with_limit
from modelrank.router.request import Answer, Message

T = TypeVar("T")
CALLS_AT_ONCE = 32
_late: set[Future[Any]] = set()
# These options of a bot's request are passed on to LiteLLM. Any other is left out, since it could
# set the address or the API key that LiteLLM uses.
_PASSED_ON = {
    *("tools", "tool_choice", "parallel_tool_calls", "response_format"),
    *("temperature", "top_p", "top_k", "seed", "stop", "logit_bias"),
    *("presence_penalty", "frequency_penalty", "reasoning_effort", "verbosity", "thinking"),
}
# To leave one of these out in silence would change what the bot's request means.
_NOT_OFFERED = {
    "logprobs": "Leave it out",
    "audio": "Leave it out",
    "functions": "Use tools",
    "web_search_options": "Its fees cannot be capped, so leave it out",
}
_ATTACHED = ("image_url", "video_url", "file")
_OF_A_MESSAGE = (
    *("tool_calls", "annotations", "refusal"),
    *("reasoning_content", "reasoning_details", "thinking_blocks"),
)


class _OpenObject(BaseModel):
    model_config = ConfigDict(extra="allow")


class _ChatMessage(_OpenObject):
    role: str
    content: str | list[Json] | None = None

    @field_validator("content")
    @classmethod
    def _holds_no_links(cls, content: str | list[Json] | None) -> str | list[Json] | None:
        """Refuses a link to a file, since the money to set aside goes by the request's length."""
        for part in content if isinstance(content, list) else ():
            if part.get("type") in _ATTACHED and '"data:' not in json.dumps(part):
                raise ValueError("a linked file cannot be capped. Send it as a data: URL")
        return content


class _FunctionTool(_OpenObject):
    # A provider's own tools have fees that no reservation would cover.
    type: Literal["function"]


class ModelChoice(_OpenObject):
    model: str


class ChatRequest(ModelChoice):
    messages: list[_ChatMessage] = Field(min_length=1)
    tools: list[_FunctionTool] | None = None
    max_tokens: PositiveInt | None = None
    max_completion_tokens: PositiveInt | None = None
    stream: bool | None = None
    n: Literal[1] | None = None

    def options(self) -> Json:
        """Returns the request's options for LiteLLM. Raises CallRefused for one not offered."""
        given = self.model_dump(exclude={"messages"})
        for name, advice in _NOT_OFFERED.items():
            if given.get(name) not in (None, False):
                raise CallRefused(HTTPStatus.BAD_REQUEST, f"{name} is not offered. {advice}.")
        return {name: given[name] for name in sorted(_PASSED_ON) if given.get(name) is not None}


Body = TypeVar("Body", bound=ModelChoice)


def read_body(kind: type[Body], body: bytes) -> Body:
    try:
        return kind.model_validate_json(body)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        place = ".".join(map(str, error["loc"])) or "The body"
        raise CallRefused(HTTPStatus.BAD_REQUEST, f"{place}: {error['msg']}.") from None


def model_meant(name: str, models: Sequence[ModelSettings]) -> ModelSettings:
    """Returns the model with this name or id, ignoring providers' prefixes. Raises CallRefused."""
    bare = name.rpartition("/")[2]
    for fitting in (
        [model for model in models if model.name == name],
        [model for model in models if f"/{model.model}".endswith(f"/{name}")],
        [model for model in models if name.endswith(f"/{model.name}")],
        [model for model in models if model.model.rpartition("/")[2] == bare],
    ):
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            names = ", ".join(model.name for model in fitting)
            message = f'"{name}" fits several models. Ask for one by its name: {names}.'
            raise CallRefused(HTTPStatus.NOT_FOUND, message)
    names = ", ".join(model.name for model in models) or "none"
    advice = f"Add it to [[models]], or ask for one of these: {names}."
    raise CallRefused(HTTPStatus.NOT_FOUND, f'No model is named "{name:.100}". {advice}')


def completion(asked: ChatRequest, answer: Answer[str]) -> Json:
    """Returns the reply as OpenAI would send it, or as one chunk if a stream was asked for."""
    message: dict[str, Any] = {"role": "assistant", "content": answer.reply}
    message |= {name: answer.detail[name] for name in _OF_A_MESSAGE if answer.detail.get(name)}
    if uses := message.get("tool_calls"):
        message["content"] = answer.reply or None
        if asked.stream:
            message["tool_calls"] = [use | {"index": index} for index, use in enumerate(uses)]
    choice = {"index": 0, "finish_reason": answer.detail.get("finish_reason") or "stop"}
    choice["delta" if asked.stream else "message"] = message
    read, written = answer.tokens
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion.chunk" if asked.stream else "chat.completion",
        "created": int(time.time()),
        "model": asked.model,
        "choices": [choice],
        "usage": usage,
    }


def wait_for_late_calls() -> None:
    """Waits until the calls that bots left running are billed, so that totals are complete."""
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
        asked = read_body(ChatRequest, body)
        messages = [message.model_dump(exclude_unset=True) for message in asked.messages]
        options = asked.options()
        length = asked.max_completion_tokens or asked.max_tokens
        model = self._model(asked.model, [*messages, options], length)

        def send(attempt: Attempt) -> Answer[str]:
            request = attempt.request(model, messages, self._brief.form())
            return attempt.router.call(replace(request, schema=None, options=options), str)

        answer = self._make(digest(model.name, messages, options, length), send)
        if answer.reply is None:
            raise CallRefused(HTTPStatus.BAD_GATEWAY, f"{model.name} gave no reply", answer.error)
        return completion(asked, answer)

    def forecast(self, body: bytes) -> Json:
        asked = read_body(ModelChoice, body)
        model = self._model(asked.model, self._brief.messages())
        answer = self._make(digest(model.name), lambda x: OneModel(model).answer(self._brief, x))
        if answer.value is None:
            reason = "gave no usable reply" if answer.error else "passed on these markets"
            raise CallRefused(HTTPStatus.BAD_GATEWAY, f"{model.name} {reason}", answer.error)
        return self._brief.form().to_data(answer.value)

    def end(self, seconds: float) -> None:
        """Stops sending, and waits up to `seconds` for the calls in flight.

        Any that take longer go on in the background, and are still billed.
        """
        with self._lock:
            self._ended.set()
            self._threads.shutdown(wait=False, cancel_futures=True)
        running = [call for call in self._made if not call.cancelled()]
        for call in wait(running, max(seconds, 0)).not_done:
            _late.add(call)
            call.add_done_callback(_late.discard)

    def _model(self, name: str, messages: list[Message], limit: int | None = None) -> ModelSettings:
        """Returns the named model, with its reply held to `limit` tokens and to the caps."""
        model = model_meant(name, self._settings.models)
        if limit and limit < model.output_limit:
            model = with_limit(model, limit)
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
            # The failed call's key is freed for the bot's retry. If the whole bot is run again, its
            # first request then finds the retry's stored reply.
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
