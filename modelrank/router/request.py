"""What is put to the router, and what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, Literal, Self, TypeVar

from modelrank.config.entrants import Competitor
from modelrank.config.models import ModelSettings
from modelrank.router.failures import CallFailed
from modelrank.router.purposes import Purpose
from modelrank.router.web_search import WebSearch

T = TypeVar("T")
Message = dict[str, Any]

Status = Literal["ok", "hold", "invalid", "error", "unasked", "waiting"]
"""How a request ended. "hold" is a valid reply that gives no forecast.

"unasked" means that nothing was sent, and "waiting" that nothing has been sent yet.
"""


class InvalidReply(ValueError):
    """A reply cannot be used. The model is shown the message when it is asked again."""


@dataclass(frozen=True)
class Expense:
    """Work recorded as one row of `calls`, such as a model's reply or a search.

    Once its `key` has a stored reply, it is never sent again.
    """

    key: str
    purpose: Purpose
    wakeup: str | None = None
    strategy: str | None = None
    # The model or entrant that gives this answer. None for other work, such as a search.
    payee: Competitor | None = None
    # The most that it can cost, as far as is known. None if it costs nothing itself.
    usd: float | None = None
    # The longest that it can take.
    seconds: float = 60.0
    # After this time it is not sent, though a stored reply is still read.
    deadline: datetime | None = None
    # A share of the daily budget, such as "search", to charge in place of the one that `purpose`
    # implies. Such work is refused at once if there is no room, and never waits for other calls.
    share: str | None = None


@dataclass(frozen=True, kw_only=True)
class Request(Expense):
    """One question to a model. The router sets `payee`, `usd` and `seconds` from the model."""

    model: ModelSettings
    messages: Sequence[Message]
    schema: Mapping[str, Any] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)  # more arguments for LiteLLM
    search: WebSearch | None = None  # the provider's own web search, billed with the call
    # If its `response_format` is refused, it is sent again with a looser one.
    steps_down: bool = True


@dataclass(frozen=True)
class Answer(Generic[T]):
    """The outcome of a request.

    `value` is set only if the status is ok, and `error` only if it is neither ok nor hold.
    """

    status: Status
    value: T | None = None
    error: str | None = None
    reply: str | None = None
    detail: Mapping[str, Any] = field(default_factory=dict)
    # The tokens that a model read and wrote for this reply, or zeros if that is not known.
    tokens: tuple[int, int] = (0, 0)

    @classmethod
    def failed(cls, failure: CallFailed) -> Self:
        detail = {"faults": list(failure.faults)} if failure.faults else {}
        return cls("error", error=str(failure), detail=detail)

    @property
    def faults(self) -> Sequence[str]:
        """Returns the `Fault` codes of an error. Act on these, never on the words of `error`."""
        return tuple(self.detail.get("faults", ()))

    @property
    def needs_repair(self) -> bool:
        """Returns whether the model should be asked to mend an invalid reply.

        It is not asked after refusing to answer or running into its output limit, since a second
        call would end the same way and be paid for too.
        """
        ending = self.detail.get("finish_reason")
        return self.status == "invalid" and ending not in ("length", "content_filter")
