"""Charges the model calls of `compare` and `strategy try` to the user's real ledger and budget."""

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
        # The request names no strategy, or it would use up the live strategy's own daily cap. Its
        # deadline is dropped too: that is a time in the replayed past, so by the real clock it has
        # long gone by.
        trial = replace(
            request, key=key, purpose="trial", wakeup=None, strategy=None, deadline=None
        )
        with self._keys.setdefault(key, Lock()):
            return self._payer.call(trial, read)

    def cover(self, keys: Iterable[str]) -> None:
        """Makes `spent` count the requests with these keys, which are not sent through `call`."""
        self._keys |= {key: Lock() for key in keys}

    def spent(self) -> tuple[int, float | None]:
        """Returns how many requests were newly billed, and their cost, or None if it is unknown."""
        with self._payer.ledger.read() as session:
            new = spend.by_key(session, col(Call.id) > self._after, Call.purpose == "trial")
        ours = [usd for key, usd in new.items() if key.removesuffix("/repair") in self._keys]
        return len(ours), spend.known(sum(ours))


@dataclass(frozen=True)
class TrialRouter(Router):
    """The router of one replay in a comparison, which hands every model call to `bill`.

    The replay's own ledger is thrown away, so the spending must be recorded elsewhere.
    """

    bill: Bill = field(kw_only=True)

    def call(self, request: Request, read: Callable[[str], T | None]) -> Answer[T]:
        return self.bill.call(request, read)


@dataclass(frozen=True)
class PaidBy(Router):
    """The router of one `strategy try`, whose calls are all billed to `payer`.

    Its own ledger and clock, which may be set in the past, decide what news the model may read.
    """

    payer: Router = field(kw_only=True)

    def call(self, request: Request, read: Callable[[str], T | None]) -> Answer[T]:
        return replace(self.payer, withdrawn=self.withdrawn).call(request, read)

    def pay(self, expense: Expense, send: Callable[[Call], None]) -> Call:
        return self.payer.pay(expense, send)
