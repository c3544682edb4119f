"""Defines `Kind`, the base class that drafts one family of questions and resolves them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any, ClassVar, Literal

from dateutil.relativedelta import relativedelta
from sqlmodel import select

from modelrank.config.clock import DAY, start_of  # noqa: F401 - Plugins import these from here.
from modelrank.config.sources import Service
from modelrank.feeds.http import Client
from modelrank.feeds.public import Feed
from modelrank.feeds.records import Outcome
from modelrank.ledger.tables.questions import Question
from modelrank.questions import priors
from modelrank.router.router import Router
from modelrank.strategies.mandate import Mandate


class Skip(Exception):
    """Raised when no question can be made about a ticker, series or topic. The message says why."""


class NotYet(Exception):
    """Raised when the source has replied, but does not have the answer yet."""


class NeedsPerson(Exception):
    """Raised when a person must decide the question, because asking again would not help."""


@dataclass(frozen=True)
class Ask:
    """One market to open, with its question and its opening price.

    With a `threshold`, it ends YES if the value found is strictly above or below, by `direction`.
    """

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
    # Trading must close no later than the first moment at which anyone can know the answer.
    closes_at: datetime
    # This is when the source may first have the answer.
    check_at: datetime
    # This is when the source should have the answer, if that is later than `check_at`.
    due_at: datetime | None = None
    url: str | None = None
    terms: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Finding:
    """What a source says: an outcome, or a value to compare with each market's threshold.

    `evidence` must be serialisable as JSON. `known_at` is when the answer became public, if known.
    """

    result: Outcome | float
    evidence: Mapping[str, Any]
    known_at: datetime | None = None


class Kind(Feed):
    """The base class for one family of questions, such as company earnings.

    A subclass implements `subjects`, `draft` and `resolve`, and raises SourceError if its source
    gives a bad reply. An instance lasts for one pass of drafting or of resolving. `recheck` is how
    long to wait before `resolve` is called again after NotYet.
    """

    recheck: ClassVar[timedelta] = timedelta(hours=6)

    def __init__(self, name: str, router: Router, mandates: Mapping[str, Mandate]) -> None:
        super().__init__(router.settings)
        self.name, self.router, self.mandates = name, router, mandates
        self.now = router.clock.now()
        self.today = self.now.date()
        self.earliest_close = self.now + timedelta(hours=self.settings.questions.min_trading_hours)
        self.skipped = Counter[str]()

    def start(self) -> None:
        """Opens the connections that the other methods need."""

    def subjects(self) -> Iterable[str]:
        """Returns the names of the things to draft questions about, such as tickers.

        Each is passed to `draft`, and one that fails does not hold up the others.
        """
        raise NotImplementedError

    def draft(self, subject: str) -> Iterable[Draft]:
        """Returns the drafts for one subject, or raises Skip if it gives no question now."""
        raise NotImplementedError

    def resolve(self, question: Question) -> Finding:
        """Returns the source's answer, or raises NotYet or NeedsPerson if it cannot tell.

        It is called for only one of the markets that were opened together as a `Draft`, and its
        result settles them all.
        """
        raise NotImplementedError

    def http(self, default_url: str, per_second: float = 1) -> Client:
        """Returns an HTTP client for a plugin's own service.

        The client follows the `url`, `enabled` and time-out in the plugin's settings.
        """
        service = self.settings.questions.plugins.get(self.name) or Service()
        return self.connect(service, default_url, per_second=per_second)

    def ladder(self, wording: str, cases: Sequence[float], decimals: int) -> list[Ask]:
        """Returns markets on several thresholds, each priced by the share of `cases` above it.

        `cases` are values that the figure might take, judging by its history. Each threshold takes
        the place of the last "{}" in `wording`. Raises Skip if there are too few cases.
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
        """Returns the first and last day of the next calendar month that leaves time to trade."""
        first = self.earliest_close.date() + relativedelta(months=1, day=1)
        return first, first + relativedelta(day=31)

    def asked(self, period: date) -> list[Question]:
        """Returns the questions that this kind has already opened for the period."""
        query = select(Question).where(
            Question.resolver == self.name, Question.period == period.isoformat()
        )
        with self.router.ledger.read() as session:
            return list(session.exec(query))


def period_of(question: Question) -> date:
    return date.fromisoformat(question.period)


def _written(value: float, decimals: int) -> str:
    return re.sub(r"\.0+$", "", f"{value:,.{decimals}f}")
