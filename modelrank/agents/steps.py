"""Defines how the steps of a strategy's turn are run.

A live worker overrides this to wait out a database that is down, and a replay to keep the turns in
a fixed order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from sqlmodel import Session

from modelrank.ledger.database import Ledger

T = TypeVar("T")


@dataclass
class Steps:
    """Runs each step directly.

    A step finds in the ledger what it has already done, so running it again does no harm.
    """

    ledger: Ledger

    def step(self, name: str, work: Callable[[], T]) -> T:
        return work()

    def transaction(self, name: str, work: Callable[[Session], T]) -> T:
        with self.ledger.write() as session:
            return work(session)
