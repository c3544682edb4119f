"""How the graph's nodes do their I/O, so that a durable engine can stand behind them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from sqlmodel import Session

from modelrank.ledger.database import Ledger

T = TypeVar("T")


class Steps(Protocol):
    """Results are plain, picklable values. Running a step again for one wakeup does no harm."""

    def step(self, name: str, work: Callable[[], T]) -> T: ...

    def transaction(self, name: str, work: Callable[[Session], T]) -> T: ...


@dataclass
class DirectSteps:
    ledger: Ledger

    def step(self, name: str, work: Callable[[], T]) -> T:
        return work()

    def transaction(self, name: str, work: Callable[[Session], T]) -> T:
        with self.ledger.write() as session:
            return work(session)
