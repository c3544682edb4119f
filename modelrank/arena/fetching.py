"""Fetches the true values of events' fields from the SEC, FRED and openFDA."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from dateutil.relativedelta import relativedelta

from modelrank.arena import actuals, events
from modelrank.arena.actuals import FoundActual
from modelrank.arena.amounts import choice
from modelrank.arena.catalysts import FieldSpec, Origin, Value
from modelrank.arena.events import CatalystEvent
from modelrank.config.clock import DAY
from modelrank.config.settings import Settings
from modelrank.feeds.amounts import Unit
from modelrank.feeds.fred import SERIES_PAGES, TARGET_SERIES, Fred
from modelrank.feeds.http import SourceError
from modelrank.feeds.openfda import OpenFda
from modelrank.feeds.public import Disabled
from modelrank.feeds.sec import Quarter, Sec
from modelrank.ledger.database import Ledger
from modelrank.stats.rounding import rounded

REPORTED_WITHIN = 100 * DAY
NEAR = 3 * DAY
# `feeds.measures` knows these two measures by other names than an event's fields use.
FRED_MEASURES = {"percent_change": "percent", "annual_percent_change": "yearly"}
Found = tuple[Value, str, str]
"""A value, its source in words, and the source's address."""


class Absent(Exception):
    """Raised when a source has answered, but has no value that can be used for the field."""


@dataclass
class Fetched:
    found: list[tuple[CatalystEvent, FoundActual]] = field(default_factory=list)
    # This maps an event's id and a field's name to the reason that the field has no true value yet.
    waiting: dict[tuple[str, str], str] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)


def fetch_actuals(
    ledger: Ledger, settings: Settings, now: datetime, only: CatalystEvent | None = None
) -> Fetched:
    """Fetches and stores the missing true values of the recent events, or of `only` one."""
    since = now - settings.arena.fetch_actuals_for_days * DAY
    with ledger.read() as session:
        recent = [only] if only else events.all_events(session, since)
        past = [event for event in recent if event.time <= now and not event.cancelled]
        known = {event.id: set(actuals.newest(session, event.id)) for event in past}
    result = Fetched()
    with _Sources(settings, now) as sources:
        for event in past:
            for spec in event.fields:
                if spec.source and spec.name not in known[event.id]:
                    _fetch(ledger, sources, event, spec, result)
    if result.found:
        events.seal_arena(ledger)
    return result


def _fetch(
    ledger: Ledger, sources: "_Sources", event: CatalystEvent, spec: FieldSpec, result: Fetched
) -> None:
    """Fetches and stores one field's true value, or notes in `result` why there is none yet."""
    origin = spec.source
    assert origin is not None
    try:
        value, source, url = sources.find(event, origin)
        found = FoundActual(spec, _fitted(spec, origin, value), source, url, manual=False)
        with events.writing(ledger) as session:
            current = events.find_event(session, event.id)
            if actuals.enter(session, current, found, sources.now) == "recorded":
                result.found.append((event, found))
    except (Absent, SourceError, ValueError) as reason:
        result.waiting[event.id, spec.name] = f"{origin.feed}: {reason}"
        if isinstance(reason, SourceError) and not isinstance(reason, Disabled):
            result.faults.append(f"{origin.feed}: {reason}")


def _fitted(spec: FieldSpec, origin: Origin, value: Value) -> Value:
    """Returns a source's value in the field's unit and rounding, or as one of its choices."""
    if isinstance(value, str):
        return choice(spec, value)
    if spec.unit is None:
        raise ValueError("it gives a number, and the field takes a choice")
    if origin.feed == "sec":
        unit = Unit.read(spec.unit)
        if spec.basis == "adjusted" or unit.kind not in ("USD", "%"):
            raise ValueError("its facts are GAAP figures in dollars, and the field is not")
        value /= unit.size or 1
    return float(value) if origin.digits is None else rounded(value, origin.digits)


class _Sources(ExitStack):
    """The clients of the outside services, each opened when first needed.

    A feed that answers with status 403 or 429 is not asked again during this fetch.
    """

    def __init__(self, settings: Settings, now: datetime) -> None:
        super().__init__()
        self.now = now
        self._refused: dict[str, SourceError] = {}
        self._client = cache(lambda service: self.enter_context(service(settings)))
        self._company = cache(lambda ticker: self._client(Sec).company(ticker))
        self._decision = cache(lambda day: self._client(Fred).decision(day))

    def find(self, event: CatalystEvent, origin: Origin) -> Found:
        readers: dict[str, Callable[[CatalystEvent, Origin], Found]] = {
            "sec": self._filing,
            "fred": self._release,
            "fomc": self._meeting,
            "openfda": self._approval,
        }
        if origin.feed in self._refused:
            raise self._refused[origin.feed]
        try:
            return readers[origin.feed](event, origin)
        except SourceError as error:
            if error.status in (403, 429):
                self._refused[origin.feed] = error
            raise

    def _filing(self, event: CatalystEvent, origin: Origin) -> Found:
        company, day = self._company(_detail(event, "ticker")), event.time.date()
        if event.period:
            quarter = company.quarter_ending(event.period)
        else:
            recent = [q for q in company.quarters if day - REPORTED_WITHIN <= q.end < day]
            quarter = next((q for q in recent if q.filed >= day - DAY), None)
        if quarter is None:
            raise Absent("the quarter is not filed yet")
        if quarter.filed < day - DAY:
            raise Absent(f"that quarter was filed on {quarter.filed}, before the event")
        value = _figure(quarter, origin.measure)
        if value is None:
            raise Absent(f"the {quarter.form} does not give it for the quarter; enter it by hand")
        source = (
            f"SEC, {company.name}'s {quarter.form} {quarter.accession} filed {quarter.filed}, "
            f"quarter ended {quarter.end}"
        )
        if quarter.derived:
            source += " (the year less nine months)"
        folder = f"{company.cik}/{quarter.accession.replace('-', '')}"
        return value, source, f"https://www.sec.gov/Archives/edgar/data/{folder}/"

    def _release(self, event: CatalystEvent, origin: Origin) -> Found:
        day, series = event.time.date(), origin.series or ""
        period = (event.period or day - relativedelta(months=1)).replace(day=1)
        release = self._client(Fred).first_release(series, period, self.now)
        if release is None:
            raise Absent(f"{series} for {period:%B %Y} is not released yet")
        if not day - DAY <= release.released <= day + NEAR:
            raise Absent(f"{series} for {period:%B %Y} came on {release.released}, not on {day}")
        value = release.measured(FRED_MEASURES.get(origin.measure, origin.measure))
        source = f"FRED {series} for {period:%B %Y}, as first released on {release.released}"
        return value, source, f"https://alfred.stlouisfed.org/series?seid={series}"

    def _meeting(self, event: CatalystEvent, origin: Origin) -> Found:
        decision = self._decision(event.time.date())
        if decision is None:
            raise Absent("FRED does not show the decision yet")
        source = (
            f"FRED {TARGET_SERIES}: {decision.previous_upper:g}% before the meeting of "
            f"{decision.day}, {decision.upper:g}% after"
        )
        value = decision.action if origin.measure == "decision" else float(decision.change_bp)
        return value, source, f"{SERIES_PAGES}/{TARGET_SERIES}"

    def _approval(self, event: CatalystEvent, _origin: Origin) -> Found:
        day = event.time.date()
        approvals = [
            each
            for each in self._client(OpenFda).drug(_detail(event, "drug")).approvals
            if each.is_original or each.is_new_use
            if not each.application.startswith("ANDA") and day - 60 * DAY <= each.day <= day + NEAR
        ]
        if not approvals:
            raise Absent("no approval is listed; a rejection or a delay must be entered by hand")
        last = approvals[-1]
        named = f"{last.application} {last.submission} approved on {last.day}"
        if last.day < day:
            raise Absent(f"it lists {named}, before the event. If that is it, move the event")
        address = "https://www.accessdata.fda.gov/scripts/cder/daf/index.cfm"
        number = "".join(filter(str.isdecimal, last.application))
        return "APPROVAL", f"openFDA: {named}", f"{address}?event=overview.process&ApplNo={number}"


def _detail(event: CatalystEvent, name: str) -> str:
    if name not in event.details:
        raise Absent(f"the event names no {name}; enter it by hand")
    return event.details[name]


def _figure(quarter: Quarter, measure: str) -> float | None:
    if measure == "gross_margin":
        if quarter.gross_profit is None or quarter.revenue <= 0:
            return None
        return 100 * quarter.gross_profit / quarter.revenue
    return quarter.revenue if measure == "revenue" else quarter.eps
