"""Calls made for a trial. The home's ledger records them and its budget pays."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import TypeVar

from sqlmodel import col, func, select

from modelrank.ledger.tables import Call
from modelrank.router import spend
from modelrank.router.request import Answer, Expense, Request
from modelrank.router.router import Router

T = TypeVar("T")
_SHAPES_A_REPLY = {"name", "model", "api_base", "params", "response_format", "max_output_tokens"}


class Bill:
    """Pays for a comparison's calls through the home's router, and adds up what they cost.

    A request is keyed by its content, so one that was answered before is not paid for again.
    """

    def __init__(self, payer: Router) -> None:
        self._payer = payer
        self._keys: dict[str, Lock] = {}
        with payer.ledger.read() as session:
            self._after = session.exec(select(func.max(Call.id))).one() or 0

    def call(self, request: Request, read: Callable[[str], T | None]) -> Answer[T]:
        model = request.model.model_dump(mode="json", include=_SHAPES_A_REPLY)
        content = json.dumps([model, request.messages, request.schema])
        key = f"trial/{hashlib.sha256(content.encode()).hexdigest()[:32]}"
        # No strategy is named, or a trial would use up the live strategy's own daily cap.
        # The deadline goes too: it is on the tape's clock, so for the payer it is long past.
        trial = replace(
            request, key=key, purpose="trial", wakeup=None, strategy=None, deadline=None
        )
        with self._keys.setdefault(key, Lock()):
            return self._payer.call(trial, read)

    def cover(self, keys: Iterable[str]) -> None:
        """Count these requests too, which the caller keys and sends through the payer itself."""
        self._keys |= {key: Lock() for key in keys}

    def spent(self) -> tuple[int, float | None]:
        """Returns how many requests were newly billed, and their cost, or None if it is unknown."""
        with self._payer.ledger.read() as session:
            new = spend.by_key(session, col(Call.id) > self._after, Call.purpose == "trial")
        ours = [usd for key, usd in new.items() if key.removesuffix("/repair") in self._keys]
        return len(ours), spend.known(sum(ours))


@dataclass(frozen=True)
class TrialRouter(Router):
    """The router of a trial's fleet. Its own ledger is thrown away, so calls go to `bill`."""

    bill: Bill = field(kw_only=True)

    def call(self, request: Request, read: Callable[[str], T | None]) -> Answer[T]:
        return self.bill.call(request, read)


@dataclass(frozen=True)
class PaidBy(Router):
    """The router of one `strategy try`, whose calls are all billed to `payer`.

    Its own ledger and clock decide which evidence may be read.
    """

    payer: Router = field(kw_only=True)

    def call(self, request: Request, read: Callable[[str], T | None]) -> Answer[T]:
        return replace(self.payer, withdrawn=self.withdrawn).call(request, read)

    def pay(self, expense: Expense, send: Callable[[Call], None]) -> Call:
        return self.payer.pay(expense, send)
