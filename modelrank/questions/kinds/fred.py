"""Asks whether a FRED series' next value, as first released, will be above some thresholds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import count, pairwise
from statistics import median, mode
from urllib.parse import quote

from dateutil.relativedelta import relativedelta

from modelrank.config.clock import DAY, start_of
from modelrank.config.questions import Series
from modelrank.display.formats import spelled
from modelrank.feeds.fred import SERIES_PAGES, Fred, History
from modelrank.feeds.http import SourceError
from modelrank.feeds.measures import measured
from modelrank.ledger.tables.questions import Question
from modelrank.questions import priors
from modelrank.questions.kind import Draft, Finding, Kind, NotYet, Skip, period_of
from modelrank.stats.rounding import rounded

WEDNESDAY = 2
# A daily series is asked about a Wednesday. These holidays, as (month, day), are skipped because
# markets are shut. Other holidays never fall on a Wednesday.
HOLIDAYS = {(1, 1), (6, 19), (7, 4), (11, 11), (12, 25)}
MEASURES = {
    "level": "the value",
    "change": "the change from the period before",
    "percent": "the percent change from the period before",
    "yearly": "the percent change from a year before",
}


@dataclass(frozen=True)
class Rhythm:
    """How often a series gets a new value: daily, weekly, monthly or quarterly.

    `gap_days` is the least and the most days between two values. `cases` is how many past values
    set the opening prices. `late` is how long after a period's date its value can be expected.
    """

    step: relativedelta
    gap_days: tuple[int, int]
    cases: int
    late: timedelta

    @property
    def months(self) -> int:
        return self.step.months


DAILY = Rhythm(relativedelta(days=1), (1, 1), 500, 10 * DAY)
WEEKLY = Rhythm(relativedelta(weeks=1), (7, 7), 156, 10 * DAY)
MONTHLY = Rhythm(relativedelta(months=1), (28, 31), 48, 75 * DAY)
QUARTERLY = Rhythm(relativedelta(months=3), (90, 92), 40, 150 * DAY)


class FredReleases(Kind):
    def start(self) -> None:
        self.feed = self.enter_context(Fred(self.settings))
        self.series = {f"{x.id} {x.measure}": x for x in self.settings.questions.series}

    def subjects(self) -> list[str]:
        return list(self.series)

    def draft(self, subject: str) -> Iterator[Draft]:
        series = self.series[subject]
        history = self.feed.history(series.id, self.today - relativedelta(years=12))
        rhythm = _rhythm(history)
        if series.measure != "level" and not rhythm.months:
            raise Skip(f'the measure "{series.measure}" needs a monthly or quarterly series')
        values = measured(history, series.measure, rhythm.months)
        if not values or max(values) + rhythm.step + 2 * rhythm.late < self.today:
            raise Skip("the series has no recent value")
        last = max(values)
        period, steps = self._next_period(_on_schedule(values, rhythm), series, rhythm)
        recent = list(values.values())[-rhythm.cases :]
        model = priors.walk if series.measure in ("level", "yearly") else priors.around_mean
        wording = f"Will {series.title} for {_named(period, rhythm)} be above {{}}{series.unit}?"
        yield Draft(
            subject=series.id,
            measure=series.measure,
            period=period,
            asks=self.ladder(wording, model(recent, steps), series.decimals),
            rule=f"Resolves on {MEASURES[series.measure]} of the FRED series {series.id} for the "
            f"observation dated {period}, as first released and rounded to "
            f"{10**-series.decimals:.{series.decimals}f}. Cancelled if FRED skips that date. For "
            f"{_named(last, rhythm)} it is {values[last]:,.{series.decimals}f}{series.unit}.",
            closes_at=start_of(_close(period, series, rhythm)),
            check_at=start_of(period + (rhythm.step if rhythm.months else DAY)),
            due_at=start_of(period + rhythm.late),
            url=f"{SERIES_PAGES}/{quote(series.id)}",
            terms={"decimals": series.decimals, "months": rhythm.months},
        )

    def resolve(self, question: Question) -> Finding:
        period, terms = period_of(question), question.terms
        # The history is read before the release, so that a value published between the two requests
        # is not mistaken for a skipped date.
        since = self.feed.history(question.subject, period - relativedelta(months=13))
        if not since:
            raise SourceError("the reply holds no values")
        release = self.feed.first_release(question.subject, period, self.now)
        evidence = {"series": question.subject, "period": question.period}
        if release is None:
            if period not in since and sum(day > period for day in since) >= 2:
                return Finding("CANCEL", {**evidence, "reason": "FRED skipped this date"})
            raise NotYet("FRED has not published it")
        value = measured(release.vintage, question.measure, terms["months"]).get(period)
        if value is None:
            raise NotYet("the release lacks the period to compare with")
        facts = {**evidence, "released": str(release.released), "first_release": release.value}
        # FRED gives only the day of a release, and lags the original source, so the value is taken
        # to be known from the start of that day.
        known_at = start_of(release.released)
        return Finding(rounded(value, terms["decimals"]), facts, known_at)

    def _next_period(self, last: date, series: Series, rhythm: Rhythm) -> tuple[date, int]:
        """Returns the first period that leaves time to trade, and how many values ahead it is."""
        steps = 0
        for n in count(1):
            period = last + n * rhythm.step
            steps += rhythm is not DAILY or period.weekday() < 5
            usable = period.weekday() == WEDNESDAY and (period.month, period.day) not in HOLIDAYS
            in_time = start_of(_close(period, series, rhythm)) > self.earliest_close
            if in_time and (usable or rhythm is not DAILY):
                break
        return period, steps


def _on_schedule(values: Mapping[date, float], rhythm: Rhythm) -> date:
    """Returns the last value's date, or its usual weekday if a holiday moved a weekly value."""
    last = max(values)
    if rhythm is not WEEKLY:
        return last
    usual = mode(day.weekday() for day in list(values)[-priors.MIN_CASES :])
    return last + ((usual - last.weekday() + 3) % 7 - 3) * DAY


def _close(period: date, series: Series, rhythm: Rhythm) -> date:
    """Returns the day on which trading closes for a question about this period.

    The day depends on the period and not on FRED's release, since a figure such as a market price
    is public before FRED has it.
    """
    if series.closes == "start" and rhythm is WEEKLY:
        # FRED dates a week by its last day.
        return period - 6 * DAY
    if series.closes == "end" and rhythm.months:
        return period + rhythm.step
    return period


def _rhythm(history: History) -> Rhythm:
    if len(history) < priors.MIN_CASES:
        raise Skip("too little history")
    gap = median((b - a).days for a, b in pairwise(list(history)[-30:]))
    for rhythm in (DAILY, WEEKLY, MONTHLY, QUARTERLY):
        if rhythm.gap_days[0] <= gap <= rhythm.gap_days[1]:
            return rhythm
    raise Skip("not a daily, weekly, monthly or quarterly series")


def _named(period: date, rhythm: Rhythm) -> str:
    if rhythm is QUARTERLY:
        return f"Q{(period.month + 2) // 3} {period.year}"
    if rhythm is MONTHLY:
        return f"{period:%B %Y}"
    return f"the week ending {spelled(period)}" if rhythm is WEEKLY else spelled(period)
