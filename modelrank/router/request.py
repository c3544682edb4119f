"""What is put to the router, and what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from modelrank.config.entrants import Competitor
from modelrank.config.models import ModelSettings
from modelrank.router.provider import Message
from modelrank.router.purposes import Purpose
from modelrank.router.web_search import WebSearch

T = TypeVar("T")

Status = Literal["ok", "hold", "invalid", "error", "unasked", "waiting"]
"""A call ends in one of the first four. Nothing was sent if unasked, and none yet if waiting."""


class InvalidReply(ValueError):
    """The message says what is wrong, in words that the model is shown when asked again."""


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
    # If its `response_format` is refused, it is sent again with a looser one.
    steps_down: bool = True
    # After this it is not sent, though a stored reply is still read.
    deadline: datetime | None = None


@dataclass(frozen=True)
class Errand:
    """Work that is no call to a model, but is recorded as one: a search, a page, a bot's answer.

    `entrant` is set if the result is that entrant's own answer. With `at_most_usd`, it may cost
    money, and needs room under the caps.
    """

    key: str
    purpose: Purpose
    wakeup: str | None = None
    strategy: str | None = None
    entrant: Competitor | None = None
    at_most_usd: float | None = None
    seconds: float = 60.0
    deadline: datetime | None = None  # as a request's


@dataclass(frozen=True)
class Answer(Generic[T]):
    """`value` is set only when the status is ok; `error` unless it is ok or hold."""

    status: Status
    value: T | None = None
    error: str | None = None
    reply: str | None = None
    detail: Mapping[str, Any] = field(default_factory=dict)

    @property
    def needs_repair(self) -> bool:
        """Not after a refusal or at the output limit: the same would be paid for again."""
        ending = self.detail.get("finish_reason")
        return self.status == "invalid" and ending not in ("length", "content_filter")
