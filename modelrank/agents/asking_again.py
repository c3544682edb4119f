"""Puts stored prompts (*briefs*) to an entrant, letting it see nothing later than their time.

This lets a new entrant answer questions that it missed, and lets two versions of a strategy's
instructions be compared. A *retake* is one such answer.
"""

import json
import re
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from sqlmodel import select

from modelrank.agents import stored_briefs
from modelrank.config.entrants import Competitor
from modelrank.entrants.brief import MarketBrief
from modelrank.entrants.entrant import Attempt
from modelrank.entrants.estimates import models_of
from modelrank.entrants.pool import entrant_named
from modelrank.forms.binary import Forecasts
from modelrank.ledger.database import patiently
from modelrank.ledger.tables import Call
from modelrank.router import spend
from modelrank.router.budget import OverBudget
from modelrank.router.failures import CallFailed, failing_on_any_error
from modelrank.router.request import Answer

_SEARCH_MODEL = re.compile(
    r":online\b|\bsearch|deep-?research|\bsonar|^perplexity/|\bcompound\b", re.IGNORECASE
)
_SEARCH_PARAMETER = re.compile(r'"(tools|plugins|\w*(?:search|grounding)\w*)":', re.IGNORECASE)


@dataclass(frozen=True)
class Retake:
    """An entrant's answer to a past prompt. `brief` is that prompt, or None if it was not kept.

    `searched` is true if a reply shows that a model searched today's web. Such an answer must not
    be scored.
    """

    attempt: Attempt
    brief: MarketBrief | None
    answer: Answer[Forecasts]
    searched: bool = False


def why_it_sees_the_present(entrant: Competitor) -> str | None:
    """Returns why one of the entrant's models may search the web by itself, or None."""
    for model in models_of(entrant):
        if _SEARCH_MODEL.search(model.model):
            return f"{model.model} searches the web by itself"
        if found := _SEARCH_PARAMETER.search(json.dumps(model.params, default=str)):
            return f'{model.name} has "{found[1]}" in its params, with which it may search the web'
    return None


def ask_again(
    name: str,
    attempts: Iterable[Attempt],
    width: int,
    change: Callable[[MarketBrief], MarketBrief] = lambda brief: brief,
) -> Generator[Retake, None, None]:
    """Yields the named entrant's answers to past prompts, as they come.

    Each attempt's `wakeup` names the strategy's turn whose stored prompt is asked. The attempts
    begin in order, `width` at a time, and `change` may alter each prompt first. A reply that is
    stored under an attempt's key is not paid for again. Once a spending cap refuses an attempt,
    those in flight are finished, and then OverBudget is raised.
    """
    waiting = iter(attempts)
    running: set[Future[Retake]] = set()
    refusal: OverBudget | None = None
    threads = ThreadPoolExecutor(width)
    try:
        while True:
            # Twice `width` attempts are queued, so no thread stands idle while answers are read.
            for attempt in islice(waiting, 0 if refusal else 2 * width - len(running)):
                running.add(threads.submit(patiently, partial(_retake, name, attempt, change)))
            if not running:
                break
            done, running = wait(running, return_when=FIRST_COMPLETED)
            for future in done:
                try:
                    yield future.result()
                except OverBudget as reason:
                    refusal = refusal or reason
                    running = {other for other in running if not other.cancel()}
    finally:
        # Calls in flight are being paid for, so their replies must reach the ledger.
        threads.shutdown(cancel_futures=True)
    if refusal:
        raise refusal


def _retake(name: str, attempt: Attempt, change: Callable[[MarketBrief], MarketBrief]) -> Retake:
    ledger, settings = attempt.router.ledger, attempt.router.settings
    with ledger.read() as session:
        stored = stored_briefs.load(session, attempt.wakeup or "", settings.wakeup)
    if stored is None:
        return Retake(attempt, None, Answer("unasked", error="its brief was not kept"))
    brief = change(stored)
    try:
        with failing_on_any_error():
            answer = entrant_named(settings, name).answer(brief, replace(attempt, as_of=brief.now))
    except CallFailed as failure:
        answer = Answer.failed(failure)
    with ledger.read() as session:
        own = Call.wakeup == attempt.wakeup, spend.under(attempt.key)
        details = session.exec(select(Call.detail).where(*own)).all()
    return Retake(attempt, brief, answer, any(detail.get("searched") for detail in details))
