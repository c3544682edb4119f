"""Asks each generated question's source for its answer, and proposes that outcome.

A question that stays unanswered joins the *queue*, from which a person can decide it. One that
nobody decides by its `cancel_at` is cancelled.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from sqlmodel import Session, col, select

from modelrank.config.clock import DAY
from modelrank.feeds.http import SourceError
from modelrank.feeds.records import MarketVerdict, Outcome
from modelrank.ledger.tables import Health, Market, Resolution
from modelrank.ledger.tables.questions import Question
from modelrank.market.listings import lock_markets
from modelrank.market.resolution import propose
from modelrank.questions.kind import Finding, Kind, NeedsPerson, NotYet
from modelrank.questions.kinds import load_kind
from modelrank.questions.passes import RETRY, Pass, backing_off, forget
from modelrank.router.router import Router
from modelrank.strategies.mandate import Mandate

OUTCOMES = ("YES", "NO", "CANCEL")


def resolve_due(router: Router, mandates: Mapping[str, Mandate]) -> dict[str, Pass]:
    passes = {}
    for name, groups in _due(router).items():
        if backing_off(router, f"resolution/{name}"):
            continue
        tally = passes[name] = Pass(f"resolution/{name}")
        with tally.attempt(), load_kind(name, router, mandates) as kind:
            kind.start()
            while groups and not tally.stopped:
                _check(kind, groups.pop(0), tally)
        for group in groups:
            group.put_off(tally.error or "", RETRY)
        tally.report(router.ledger, router.clock.now(), "proposed")
    _cancel_unclaimed(router)
    _forget_idle_sources(router)
    return passes


def waiting(session: Session) -> list[tuple[Question, Market]]:
    """Returns the undecided questions that were handed to a person, or that a person reopened."""
    query = (
        select(Question, Market)
        .join(Market)
        .where(col(Market.outcome).is_(None))
        .where(col(Question.queued_at).is_not(None) | col(Question.check_at).is_(None))
    )
    return list(session.exec(query.order_by(col(Question.cancel_at), col(Question.market))))


def touched_by_a_person(session: Session, market: str) -> bool:
    query = select(Resolution.id).where(Resolution.market == market, col(Resolution.manual))
    return session.exec(query).first() is not None


@dataclass(frozen=True)
class Group:
    """Questions that were opened together, and that one answer from their source settles."""

    router: Router
    questions: list[Question]

    def decide(self, finding: Finding) -> int:
        with self._undecided() as (session, questions):
            for question in questions:
                self._propose(session, question, finding)
        return len(questions)

    def put_off(self, note: str, wait: timedelta, *, source_answered: bool = False) -> None:
        """Schedules the next check after `wait`. An overdue question goes to a person to decide.

        If it is still undecided at its `cancel_at`, it is cancelled, but only if `source_answered`,
        so that an outage never cancels one.
        """
        now = self.router.clock.now()
        queue = self.router.settings.questions.queue_days * DAY
        with self._undecided() as (session, questions):
            for question in questions:
                question.check_at, question.note = now + wait, note
                question.checks += source_answered
                if question.queued_at is None and now >= question.cancel_at - queue:
                    self._queue(question)
                elif source_answered and question.queued_at and now >= question.cancel_at:
                    self._cancel(session, question)

    def hand_over(self, note: str) -> None:
        """Stops checking the questions, and puts them in the queue for a person to decide."""
        with self._undecided() as (_, questions):
            for question in questions:
                question.check_at, question.note = None, note
                self._queue(question)

    def cancel(self) -> None:
        with self._undecided() as (session, questions):
            for question in questions:
                self._cancel(session, question)

    @contextmanager
    def _undecided(self) -> Iterator[tuple[Session, list[Question]]]:
        """Opens a transaction, and yields it with those of the questions that are still undecided.

        They are read again under their markets' locks, since a person may have acted meanwhile.
        Checks are turned off for any that has an outcome, or that a person has resolved or
        reopened.
        """
        with self.router.ledger.write() as session:
            ours = []
            for market in lock_markets(session, [x.market for x in self.questions]).values():
                question = session.get_one(Question, market.id)
                if market.outcome is None and not touched_by_a_person(session, market.id):
                    ours.append(question)
                else:
                    question.check_at = None
            yield session, ours

    def _queue(self, question: Question) -> None:
        """Hands the question to a person, who gets at least `queue_days` to decide it."""
        if question.queued_at is None:
            question.queued_at = self.router.clock.now()
            least = question.queued_at + self.router.settings.questions.queue_days * DAY
            question.cancel_at = max(question.cancel_at, least)

    def _cancel(self, session: Session, question: Question) -> None:
        evidence = {"reason": "nobody decided it in time", "note": question.note}
        self._propose(session, question, Finding("CANCEL", evidence))

    def _propose(self, session: Session, question: Question, finding: Finding) -> None:
        value = {} if isinstance(finding.result, str) else {"value": finding.result}
        propose(
            session,
            question.market,
            MarketVerdict(outcome_of(question, finding.result)),
            self.router.clock.now(),
            self.router.settings.exchange,
            source=question.resolver,
            evidence={**finding.evidence, **value},
            known_at=finding.known_at,
        )
        question.check_at, question.queued_at, question.note = None, None, ""


def outcome_of(question: Question, result: Outcome | float) -> Outcome:
    if isinstance(result, str) and result in OUTCOMES:
        return result
    if isinstance(result, str | bool) or question.threshold is None or not math.isfinite(result):
        raise SourceError(f"{result!r} does not answer {question.market}")
    if question.direction == "below":
        return "YES" if result < question.threshold else "NO"
    return "YES" if result > question.threshold else "NO"


def _check(kind: Kind, group: Group, tally: Pass) -> None:
    answered = tally.answered
    with tally.attempt(group.questions[0].market):
        try:
            tally.done += group.decide(kind.resolve(group.questions[0]))
        except NotYet as reason:
            group.put_off(str(reason), kind.recheck, source_answered=True)
        except NeedsPerson as reason:
            group.hand_over(str(reason))
    if tally.answered == answered:
        group.put_off(tally.error or "", RETRY)


def _due(router: Router) -> dict[str, list[Group]]:
    """Returns the groups of questions that are due for a check, by the name of their kind.

    The longest overdue come first, so that items that keep failing cannot starve the others.
    """
    query = (
        select(Question, Market).join(Market).where(col(Question.check_at) <= router.clock.now())
    )
    groups: dict[str, dict[str, list[Question]]] = defaultdict(lambda: defaultdict(list))
    decided = []
    with router.ledger.read() as session:
        for question, market in session.exec(query.order_by(col(Question.check_at), Market.id)):
            if market.outcome is None and not touched_by_a_person(session, market.id):
                groups[question.resolver][market.group].append(question)
            else:
                decided.append(question)
    if decided:
        # These have an outcome, or a person has taken them over. For such questions `put_off` only
        # clears `check_at`, so that they are not checked again.
        Group(router, decided).put_off("", RETRY)
    return {name: [Group(router, x) for x in found.values()] for name, found in groups.items()}


def _forget_idle_sources(router: Router) -> None:
    """Deletes the health records of sources that have no question left to check.

    Such a source's last failure no longer matters, and nothing else would clear it.
    """
    known = select(Health.name).where(col(Health.name).startswith("resolution/"))
    asked = select(Question.resolver).where(col(Question.check_at).is_not(None)).distinct()
    with router.ledger.read() as session:
        idle = set(session.exec(known)) - {f"resolution/{name}" for name in session.exec(asked)}
    forget(router.ledger, idle)


def _cancel_unclaimed(router: Router) -> None:
    now = router.clock.now()
    with router.ledger.read() as session:
        handed_over = [q for q, _ in waiting(session) if q.queued_at and q.check_at is None]
    if overdue := [question for question in handed_over if question.cancel_at <= now]:
        Group(router, overdue).cancel()
