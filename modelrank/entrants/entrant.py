"""Defines a *brief* (what is asked), an *entrant* (who answers) and an *attempt* (one try)."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Generic, Protocol, Self, TypeVar, cast

from modelrank.config.entrants import Competitor
from modelrank.config.models import ModelSettings
from modelrank.forms.form import Form, Json
from modelrank.ledger.tables import Call
from modelrank.router.failures import CallFailed
from modelrank.router.prices import message_tokens
from modelrank.router.purposes import Purpose
from modelrank.router.request import Answer, Expense, Message, Request, Status
from modelrank.router.router import Router

T = TypeVar("T")
B_contra = TypeVar("B_contra", contravariant=True)


class Brief(ABC, Generic[T]):
    """What is asked, and the form of its answer. It is the same whoever answers."""

    @abstractmethod
    def messages(self) -> list[Message]: ...

    @abstractmethod
    def form(self) -> Form[T]: ...

    def fits(self, tokens: int) -> bool:
        return message_tokens(self.messages()) <= tokens

    def misfit(self, model: ModelSettings) -> str | None:
        """Returns why this model cannot read the whole brief, or None if it can."""
        return None

    def adapted(self, *, show_price: bool, instructions: str | None) -> Self:
        """Returns the brief with an entrant's own instructions, and its prices hidden if asked.

        A price that is hidden already stays hidden.
        """
        return self

    def to_data(self) -> Json:
        """Returns the brief as JSON data for a bot: "now", "mandate", "evidence" and "markets"."""
        raise NotImplementedError


@dataclass(frozen=True)
class Prompt(Brief[T]):
    """A brief of two fixed texts: `instructions` is the system's, and `matter` is the user's."""

    instructions: str
    matter: str
    answer_form: Form[T]

    def messages(self) -> list[Message]:
        return [
            {"role": "system", "content": self.instructions},
            {"role": "user", "content": self.matter},
        ]

    def form(self) -> Form[T]:
        return self.answer_form


@dataclass(frozen=True)
class Attempt:
    """One entrant's try at one prompt. Its calls are stored under `key`, and never paid twice.

    No call is sent after `deadline`, since its answer would be scored as of the prompt's time but
    could use later knowledge.
    """

    router: Router
    key: str
    purpose: Purpose
    wakeup: str | None = None
    strategy: str | None = None
    deadline: datetime | None = None
    # Set when a past prompt is asked again. Searches and other tools then give only what had been
    # cached by this time.
    as_of: datetime | None = None

    def part(self, name: object) -> "Attempt":
        """Returns an attempt for a part of this one, such as one model of an ensemble."""
        return replace(self, key=f"{self.key}/{name}")

    def request(self, model: ModelSettings, messages: Sequence[Message], form: Form[T]) -> Request:
        return Request(**vars(self.expense()), model=model, messages=messages, schema=form.schema())

    def expense(self, payee: Competitor | None = None) -> Expense:
        """Returns a free expense of this attempt. Replace its `usd` if the work costs money."""
        who = self.key, self.purpose, self.wakeup, self.strategy
        return Expense(*who, payee, deadline=self.deadline)

    def paid_answer(
        self, expense: Expense, send: Callable[[Call], None], form: Form[T]
    ) -> Answer[T]:
        """Returns the answer of an entrant that is no plain model, running `send` if not stored.

        `send` writes its value on the call as the JSON of `form.to_data`.
        """
        try:
            call = self.router.pay(expense, send)
        except CallFailed as failure:
            return Answer.failed(failure)
        value = form.from_data(json.loads(call.reply or "")) if call.status == "ok" else None
        return Answer(cast(Status, call.status), value, call.error, call.reply, call.detail)


class Entrant(Protocol[B_contra, T]):
    def answer(self, brief: B_contra, attempt: Attempt) -> Answer[T]:
        """Answers the brief. It is safe to call again for the same attempt.

        Raises OverBudget if a cap has no room for it yet.
        """


@dataclass(frozen=True)
class Recording(Generic[T]):
    """An entrant that always gives the answer `known`, such as why nobody can be asked."""

    known: Answer[T]

    def answer(self, brief: Any, attempt: Attempt) -> Answer[T]:
        return self.known
