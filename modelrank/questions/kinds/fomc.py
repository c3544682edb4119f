"""Asks whether the next FOMC meeting will cut or raise the federal funds target."""

from collections.abc import Iterator
from datetime import date, timedelta

from modelrank.config.clock import DAY, start_of
from modelrank.display.formats import spelled
from modelrank.feeds.fred import SERIES_PAGES, TARGET_SERIES, Fred, History, decision_in
from modelrank.feeds.http import SourceError
from modelrank.feeds.public import SourceOff
from modelrank.ledger.tables.questions import Question
from modelrank.questions import priors
from modelrank.questions.kind import Ask, Draft, Finding, Kind, NotYet, Skip, period_of

# This is half the mean time between meetings, of which there are eight a year.
HALF_CYCLE = 23 * DAY
# Statements come at 2 pm in Washington, which is no earlier than this in UTC.
STATEMENT = timedelta(hours=18)


class FomcDecisions(Kind):
    def start(self) -> None:
        self.feed = self.enter_context(Fred(self.settings))

    def subjects(self) -> list[str]:
        meetings = sorted(self.settings.questions.fomc_meetings)
        ahead = [str(day) for day in meetings if start_of(day) > self.earliest_close]
        if meetings and not ahead:
            raise SourceOff("no meeting lies ahead: add dates to questions.fomc_meetings")
        return ahead[:1]

    def draft(self, subject: str) -> Iterator[Draft]:
        day = date.fromisoformat(subject)
        target = self.feed.history(TARGET_SERIES)
        if not target or max(target) < self.today - 7 * DAY:
            raise Skip("the series has no recent value")
        earlier = [x for x in self.settings.questions.fomc_meetings if x < day]
        if earlier and decision_in(target, max(earlier)) is None:
            raise Skip("the meeting before it is not on record yet")
        moves = _moves_after_like_meetings(target, day)
        cut, hike = (priors.frequency(sign * move > 0 for move in moves) for sign in (-1, 1))
        if cut is None or hike is None:
            raise Skip("too little history")
        wording = f"interest rates at its FOMC meeting of {spelled(day)}?"
        yield Draft(
            subject=TARGET_SERIES,
            measure="change_bp",
            period=day,
            asks=[
                Ask(f"Will the Fed cut {wording}", max(cut, priors.MIN_PRICE), 0, "below"),
                Ask(f"Will the Fed raise {wording}", max(hike, priors.MIN_PRICE), 0, "above"),
            ],
            rule="Resolves on the top of the Federal Reserve's target range for the federal funds "
            f"rate (the FRED series {TARGET_SERIES}) in the two weekdays after the meeting, "
            f"against the day before it. It was {target[max(target)]:.2f}% on "
            f"{spelled(max(target))}.",
            closes_at=start_of(day),
            check_at=start_of(day + DAY),
            url=f"{SERIES_PAGES}/{TARGET_SERIES}",
        )

    def resolve(self, question: Question) -> Finding:
        day = period_of(question)
        target = self.feed.history(TARGET_SERIES, day - 30 * DAY)
        if not target:
            raise SourceError("the reply holds no values")
        decision = decision_in(target, day)
        if decision is None:
            raise NotYet("FRED does not show the decision")
        evidence = {
            "series": TARGET_SERIES,
            "before": decision.previous_upper,
            "after": decision.upper,
            "decision": decision.action,
        }
        return Finding(decision.change_bp, evidence, start_of(decision.day) + STATEMENT)


def _moves_after_like_meetings(target: History, meeting: date) -> list[int]:
    """Returns the direction of the rate's next move (-1, 0 or 1) at past times like the present.

    It samples one day in each week, and keeps those on which the rate had moved the same way over
    the previous meeting cycle as it has lately. Each result covers the cycle that followed.
    """
    last = max(target)

    def move(start: date, end: date) -> int | None:
        if start not in target or end not in target:
            return None
        return (target[end] > target[start]) - (target[end] < target[start])

    lately = move(min(meeting - 3 * HALF_CYCLE, last - 2 * HALF_CYCLE), last)
    followed = [
        move(day, day + 2 * HALF_CYCLE)
        for day in list(target)[::7]
        if move(day - 2 * HALF_CYCLE, day) == lately
    ]
    return [each for each in followed if each is not None]
