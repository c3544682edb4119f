"""A kind of question: how it is drafted from a source, and resolved against the same source."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, ClassVar, Literal

from dateutil.relativedelta import relativedelta
from sqlmodel import select

from modelrank.config.sources import Service
from modelrank.feeds.http import Client
from modelrank.feeds.public import Feed
from modelrank.feeds.records import Outcome
from modelrank.ledger.tables.questions import Question
from modelrank.questions import priors
from modelrank.router.router import Router
from modelrank.strategies.mandate import Mandate

DAY = timedelta(days=1)


class Skip(Exception):
    """This subject gives no question tonight. The message is the reason that is counted."""


class NotYet(Exception):
    """The source answered, and does not have the answer yet."""


class NeedsPerson(Exception):
    """Asking the source again would not help."""


@dataclass(frozen=True)
class Ask:
    """One market. With a threshold, it is YES if the value found is strictly above or below."""

    question: str
    price: float
    threshold: float | None = None
    direction: Literal["above", "below"] = "above"


@dataclass(frozen=True)
class Draft:
    """The markets about one subject, measure and period. They are opened once, as one group."""

    subject: str
    measure: str
    period: date
    asks: Sequence[Ask]
    rule: str
    closes_at: datetime  # no later than the first moment at which anyone can know the answer
    check_at: datetime  # when the source may first have it
    due_at: datetime | None = None  # when it should have it, if that is later
    url: str | None = None
    terms: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Finding:
    """An outcome, or a value to hold against each threshold. `evidence` must fit in JSON."""

    result: Outcome | float
    evidence: Mapping[str, Any]
    known_at: datetime | None = None


class Kind(Feed):
    """Lives for one pass of drafting or of resolving. A bad reply raises SourceError."""

    recheck: ClassVar[timedelta] = timedelta(hours=6)

    def __init__(self, name: str, router: Router, mandates: Mapping[str, Mandate]) -> None:
        super().__init__()
        self.name, self.router, self.mandates = name, router, mandates
        self.settings, self.now = router.settings, router.clock.now()
        self.today = self.now.date()
        self.earliest_close = self.now + timedelta(hours=self.settings.questions.min_trading_hours)
        self.skipped = Counter[str]()

    def start(self) -> None:
        """Open the connections that the other methods need."""

    def subjects(self) -> Iterable[str]:
        """What to draft questions about. One that fails does not hold up the others."""
        raise NotImplementedError

    def draft(self, subject: str) -> Iterable[Draft]:
        raise NotImplementedError

    def resolve(self, question: Question) -> Finding:
        """Called once for a whole draft. Raises NotYet or NeedsPerson if it cannot tell."""
        raise NotImplementedError

    def http(self, default_url: str, per_second: float = 1) -> Client:
        """A plugin's own service, under the `url`, `enabled` and time-out of its settings."""
        service = self.settings.questions.plugins.get(self.name) or Service()
        return self.connect(
            service, default_url, offline=self.settings.offline, per_second=per_second
        )

    def ladder(self, wording: str, cases: Sequence[float], decimals: int) -> list[Ask]:
        """Rungs priced from `cases`, the values that history makes likely.

        Each threshold takes the place of the last "{}" in `wording`.
        """
        if len(cases) < priors.MIN_CASES:
            raise Skip("too little history")
        prices = priors.ladder(cases, self.settings.questions.rungs, decimals)
        before, _, after = wording.rpartition("{}")
        return [
            Ask(f"{before}{_written(mark, decimals)}{after}", price, mark)
            for mark, price in prices.items()
        ]

    def next_month(self) -> tuple[date, date]:
        """The first and last day of the first calendar month that leaves time to trade."""
        first = self.earliest_close.date() + relativedelta(months=1, day=1)
        return first, first + relativedelta(day=31)

    def asked(self, period: date) -> list[Question]:
        """What this kind has already opened for a period."""
        query = select(Question).where(
            Question.resolver == self.name, Question.period == period.isoformat()
        )
        with self.router.ledger.read() as session:
            return list(session.exec(query))


def start_of(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def spelled(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def period_of(question: Question) -> date:
    return date.fromisoformat(question.period)


def _written(value: float, decimals: int) -> str:
    return re.sub(r"\.0+$", "", f"{value:,.{decimals}f}")
