"""The operator's own question, put to several entrants at once. The answers are never ranked."""

import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from math import isfinite
from pathlib import Path
from statistics import median
from typing import Any

from modelrank.config.clock import iso
from modelrank.config.entrants import Competitor
from modelrank.config.errors import ModelRankError
from modelrank.config.settings import Home
from modelrank.display.formats import count, dollars, minute
from modelrank.entrants import estimates
from modelrank.entrants.bot_calls import wait_for_late_calls
from modelrank.entrants.brief import pool_room
from modelrank.entrants.entrant import Attempt
from modelrank.entrants.pool import entrant_named
from modelrank.entrants.question import GENERAL, ID, Question, QuestionBrief
from modelrank.evidence import gather, own_files
from modelrank.evidence.sources import exa_access
from modelrank.feeds import parsing
from modelrank.feeds.own_files import OwnFile, read_own_file
from modelrank.fleet.startup import require_models
from modelrank.forms.quantity import LEVELS, Scale
from modelrank.router import prices, spend
from modelrank.router.budget import OverBudget
from modelrank.router.request import Answer
from modelrank.router.router import Router
from modelrank.strategies.loader import load_mandates
from modelrank.strategies.mandate import Mandate

Json = dict[str, Any]
MAX_QUESTION_CHARS = 2000
MAX_OPTIONS = 40


@dataclass(frozen=True)
class Inquiry:
    """A question that has been checked, and on which nothing has been spent yet."""

    router: Router
    question: Question
    entrants: Sequence[Competitor]
    mandate: Mandate
    files: Sequence[OwnFile]

    def likely_cost(self) -> str:
        """Returns a sentence that says what asking is likely to cost."""
        settings = self.router.settings
        read = prices.message_tokens(self.question.bare_brief(self.router, self.mandate).messages())
        if self.files or gather.has_sources(self.router, self.mandate):
            read = min(read + settings.evidence.max_tokens, pool_room(settings))
        written = settings.wakeup.reply_tokens(1)
        unpriced = estimates.unpriced(self.entrants, settings)
        priced = [entrant for entrant in self.entrants if entrant.name not in unpriced]
        usd = sum(estimates.attempt_usd(entrant, settings, read, written) for entrant in priced)
        if settings.evidence.max_tokens and exa_access(settings):
            usd += settings.evidence.exa.usd_per_search
        sums = [f"about {dollars(usd)}"] if priced or usd else []
        if unpriced:
            sums.append(f"an unknown sum for {', '.join(unpriced)}")
        return (
            f"Asking {count(len(self.entrants), 'entrant')} costs {' and '.join(sums)}, "
            "not counting reasoning tokens."
        )

    def run(self) -> Json:
        """Asks every entrant, and returns what `ask --json` prints. Raises ModelRankError if none
        answered.
        """
        brief = self.question.brief(self.router, self.mandate, self.files)
        key = f"ask/{uuid.uuid4().hex}"
        attempts = [Attempt(self.router, f"{key}/{n}", "ask") for n in range(len(self.entrants))]
        with ThreadPoolExecutor(len(attempts)) as threads:
            asked = zip(self.entrants, attempts, strict=True)
            coming = [
                threads.submit(_answer_of, brief, entrant, attempt) for entrant, attempt in asked
            ]
        answers = [answer.result() for answer in coming]
        wait_for_late_calls()
        with self.router.ledger.read() as session:
            costs = [spend.of_attempt(session, attempt.key) for attempt in attempts]
            total = spend.of_attempt(session, key)
        rows = [
            {"model": entrant.name, **self._said(answer.value), "cost_usd": usd}
            | {"error": None if answer.value else answer.error or "it passed on the question"}
            for entrant, answer, usd in zip(self.entrants, answers, costs, strict=True)
        ]
        values = [answer.value for answer in answers if answer.value]
        if not values:
            faults = "".join(f"\n{row['model']}: {row['error']}" for row in rows)
            raise ModelRankError(f"No entrant answered. The cost was {dollars(total)}.{faults}")
        form: Any = brief.form()
        closes_at = self.question.closes_at
        return {
            "question": self.question.text,
            "closes_at": closes_at and iso(closes_at),
            **self._figures(form.pooled(values, median)),
            "answers": rows,
            "sources": [_source(item) for item in brief.evidence],
            "cost_usd": total,
        }

    def _said(self, value: Any) -> Json:
        """Returns the JSON for one entrant's answer. `value` is None if it gave none."""
        said = self._figures(value)
        if self.question.scale:
            return said | {
                "reason": value.reason if value else "",
                "mended": bool(value and value.mended),
            }
        said["reason"] = next(iter(value.reasons.values()), "") if value else ""
        if self.question.options:
            said["mended"] = bool(value and any(value.moved.values()))
        return said

    def _figures(self, value: Any) -> Json:
        """Returns an answer's probability, options or percentiles, as JSON."""
        if scale := self.question.scale:
            write = scale.written if scale.dated else float
            levels = value and {name: write(value.values[x]) for name, x in LEVELS.items()}
            return {"probability": None, "percentiles": levels}
        if self.question.options:
            return {"probability": None, "options": value and value.probabilities}
        return {"probability": value and value.probabilities[ID]}


def _answer_of(brief: QuestionBrief, entrant: Competitor, attempt: Attempt) -> Answer[Any]:
    try:
        return entrant_named(attempt.router.settings, entrant.name).answer(brief, attempt)
    except OverBudget as refusal:
        return Answer("unasked", error=str(refusal))


def _source(item: Any) -> Json:
    """Returns the JSON that cites one item of evidence."""
    if name := item.get(own_files.MARK):
        item = {"title": name, "source": ", ".join(filter(None, ["your file", item.get("part")]))}
    return {name: item.get(name) or None for name in ("title", "source", "url", "published")}


def question_of(
    text: str,
    closes: str | None,
    criteria: str = "",
    options: Sequence[str] = (),
    unit: str | None = None,
    dated: bool = False,
    expected: Sequence[float] | None = None,
) -> Question:
    """Builds a question from what a user typed, or raises ModelRankError if the parts conflict."""
    if sum([bool(options), unit is not None, dated]) > 1:
        raise ModelRankError("A question has options, a unit or a date, and only one of them.")
    try:
        closes_at = None if closes is None else parsing.time(closes)
    except ValueError as fault:
        raise ModelRankError(f"closes: {fault}") from None
    if expected is not None and unit is None:
        raise ModelRankError("An expected range is for a number. Give its unit too.")
    scale = None
    if dated or unit is not None:
        scale = Scale((unit or "").strip(), dated, expected=_range_of(expected))
    outcomes = tuple(str(option).strip() for option in options)
    return Question(text.strip(), closes_at, criteria.strip(), outcomes, scale=scale)


def _range_of(expected: Sequence[float] | None) -> tuple[float, float] | None:
    if expected is None:
        return None
    numbers = [x for x in expected if isinstance(x, int | float) and isfinite(x)]
    if not (len(numbers) == len(expected) == 2 and numbers[0] < numbers[1]):
        raise ModelRankError("Give the expected range as two numbers, the lower one first.")
    return numbers[0], numbers[1]


def prepare(
    home: Home,
    router: Router,
    question: Question,
    names: Sequence[str] = (),
    strategy: str | None = None,
    files: Sequence[Path] = (),
) -> Inquiry:
    """Checks a question and chooses who answers: the named entrants, or else all that compete."""
    settings = router.settings
    _check(question, router.clock.now())
    require_models(settings)
    entrants = [settings.competitor_named(name) for name in dict.fromkeys(names)] or settings.pool
    mandate: Mandate | None = GENERAL
    if strategy:
        mandate = load_mandates(home.strategies, settings.strategies).named(strategy.lower())
    if mandate is None:
        raise ModelRankError(f'No mandate has the id "{strategy}". See `modelrank strategy list`.')
    if files and not settings.evidence.max_tokens:
        raise ModelRankError("A file cannot be shown while evidence.max_tokens is 0. Raise it.")
    if not question.bare_brief(router, mandate).fits(pool_room(settings)):
        raise ModelRankError("The question is too long for a model in the pool. Shorten it.")
    own = [read_own_file(path.expanduser()) for path in files]
    return Inquiry(router, question, entrants, mandate, own)


def _check(question: Question, now: datetime) -> None:
    options = [option.casefold() for option in question.options]
    if not 0 < len(question.text) <= MAX_QUESTION_CHARS:
        raise ModelRankError(f"Give a question of 1 to {MAX_QUESTION_CHARS:,} characters.")
    if question.closes_at is None and not (question.scale and question.scale.dated):
        raise ModelRankError("Say when the question closes, as in --closes 2030-06-30.")
    if question.closes_at and question.closes_at <= now:
        raise ModelRankError(f"The close, {minute(question.closes_at)} UTC, has passed.")
    if options and not (2 <= len(set(options)) == len(options) <= MAX_OPTIONS and all(options)):
        raise ModelRankError(f"Give 2 to {MAX_OPTIONS} options, none empty and no two alike.")
