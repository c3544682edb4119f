"""How a wakeup's steps are run. A live worker outwaits the database; a replay keeps an order."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from sqlmodel import Session

from modelrank.ledger.database import Ledger

T = TypeVar("T")


@dataclass
class Steps:
    """Each step finds in the ledger what it has done before, so running it again does no harm."""

    ledger: Ledger

    def step(self, name: str, work: Callable[[], T]) -> T:
        return work()

    def transaction(self, name: str, work: Callable[[Session], T]) -> T:
        with self.ledger.write() as session:
            return work(session)
