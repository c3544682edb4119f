"""An entrant is whatever answers a brief: a model, an algorithm, a recording or a researcher."""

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
from modelrank.router.provider import Message
from modelrank.router.purposes import Purpose
from modelrank.router.request import Answer, Expense, Request, Status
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
        """Why this model cannot read all of it, if so."""
        return None

    def adapted(self, *, show_price: bool, instructions: str | None) -> Self:
        """As a recipe wants it. A price that is hidden already stays so."""
        return self

    def to_data(self) -> Json:
        """For a bot: "now", "mandate", "evidence" and "markets", in plain JSON."""
        raise NotImplementedError


@dataclass(frozen=True)
class Prompt(Brief[T]):
    """A brief that is no more than its instructions and its matter."""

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
    """One try at a brief. Its calls are keyed under `key`, so a stored one is not paid again.

    None is sent after `deadline`: it would be scored at the brief's time, with later knowledge.
    """

    router: Router
    key: str
    purpose: Purpose
    wakeup: str | None = None
    strategy: str | None = None
    deadline: datetime | None = None
    # Set for a stored brief: its tools then give only what had been cached by this time.
    as_of: datetime | None = None

    def part(self, name: object) -> "Attempt":
        """For one member or one step, whose calls then count toward this attempt."""
        return replace(self, key=f"{self.key}/{name}")

    def request(self, model: ModelSettings, messages: Sequence[Message], form: Form[T]) -> Request:
        return Request(
            self.key,
            self.purpose,
            model,
            messages,
            form.schema(),
            wakeup=self.wakeup,
            strategy=self.strategy,
            deadline=self.deadline,
        )

    def expense(self, payee: Competitor | None = None) -> Expense:
        """For work that costs nothing itself. Replace its `usd` if it does."""
        who = self.key, self.purpose, self.wakeup, self.strategy
        return Expense(*who, payee, deadline=self.deadline)

    def paid_answer(
        self, expense: Expense, send: Callable[[Call], None], form: Form[T]
    ) -> Answer[T]:
        """The answer of a service or a recipe, whose `send` stores a value as `form.to_data`."""
        try:
            call = self.router.pay(expense, send)
        except CallFailed as failure:
            return Answer.failed(failure)
        value = form.from_data(json.loads(call.reply or "")) if call.status == "ok" else None
        return Answer(cast(Status, call.status), value, call.error, call.reply, call.detail)


class Entrant(Protocol[B_contra, T]):
    def answer(self, brief: B_contra, attempt: Attempt) -> Answer[T]:
        """Safe to repeat for one attempt. Raises OverBudget if a cap has no room for it yet."""


@dataclass(frozen=True)
class Recording(Generic[T]):
    """An entrant whose answer is known already: a forecast from a tape, or why there is none."""

    known: Answer[T]

    def answer(self, brief: Any, attempt: Attempt) -> Answer[T]:
        return self.known
