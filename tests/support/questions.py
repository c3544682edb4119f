"""A world that generates questions from the copies, which hold a past up to 1 January 2026."""

import json
import re
from datetime import UTC, date, datetime

import pytest
from dateutil.relativedelta import relativedelta

from modelrank.fleet.jobs import generate_now
from modelrank.ledger.tables import Health, Market, Resolution
from modelrank.questions.resolving import resolve_due
from tests.support.public_data import DAY, PublicData, wandering
from tests.support.world import World

TODAY = date(2026, 1, 1)
JOBLESS = {"id": "UNRATE", "title": "the jobless rate", "unit": "%", "decimals": 1}
SOURCES = {
    "crypto": "crypto",
    "fda": "openfda",
    "fomc": "fred",
    "fred": "fred",
    "rules": "federal_register",
    "sec": "sec",
    "trials": "clinicaltrials",
}
SUBJECTS = {
    "series": [JOBLESS],
    "coins": ["BTC"],
    "companies": ["ACME"],
    "drugs": ["Zumab"],
    "trial_sponsors": ["Acme Pharma"],
    "agencies": ["widget-agency"],
    "fomc_meetings": ["2025-12-10", "2026-01-28"],
}
VOTE = {
    "article": 1,
    "question": "Will the Ruritania parliament pass the harbour bill by 10 January 2026?",
    "rule": "YES if the bill passes its final vote on or before the deadline.",
    "source": "The Ruritanian Gazette",
    "earliest": "2026-01-08",
    "deadline": "2026-01-10",
    "already_known": False,
    "probability_percent": 60,
}


class Editors:
    """A model's behaviour: it drafts `drafts`, and says YES to a headline with "passes" in it.

    `twist[model]` overrides fields of that model's verdicts. Wakeups go to `otherwise`.
    """

    def __init__(self, otherwise=None):
        self.drafts, self.twist, self.otherwise = [VOTE], {}, otherwise

    def __call__(self, body):
        wanted = body["response_format"]["json_schema"]["schema"]["properties"]
        if "questions" in wanted:
            return json.dumps({"questions": self.drafts})
        if "quote" not in wanted:
            return self.otherwise(body)
        verdict = {"outcome": "UNKNOWN"}
        for number, line in re.findall(r"^(\d+): (.*)$", body["messages"][1]["content"], re.M):
            if "passes" in (title := json.loads(line)["title"]):
                verdict = {"article": int(number), "quote": title, "outcome": "YES"}
        return json.dumps({"reason": "It says so.", **verdict, **self.twist.get(body["model"], {})})


def months(count):
    return relativedelta(months=count)


def stock(data, kind, today=TODAY):
    """Give a kind's source enough history for `SUBJECTS`."""
    copy = getattr(data, SOURCES[kind])
    if kind == "crypto":
        for back, close in enumerate(reversed(wandering(90_000.0, 400)), 1):
            copy.closes["BTC"][today - back * DAY] = round(close, 2)
    elif kind == "fred":
        for back, value in enumerate(reversed(wandering(4.4, 60, 0.03)), 2):
            period = today.replace(day=1) - months(back)
            copy.publish("UNRATE", period, round(value, 1), on=period + months(1) + 5 * DAY)
    elif kind == "fomc":
        for back in range(2000):
            day, steps = today - back * DAY, [0, 1, 2, 2, 2, 1, 0, 0]
            copy.publish("DFEDTARU", day, 3.75 + steps[back // 46 % 8] / 4, on=day)
    elif kind == "sec":
        for back, revenue in enumerate(reversed(wandering(5e9, 20, 0.05))):
            start = today.replace(day=1) - months(3 * back + 5)
            end, income = start + months(3) - DAY, round(revenue / (5 + back % 3))
            eps = round(income / 5e8, 2)
            copy.file("ACME", start, end, round(revenue), income, eps, on=end + 30 * DAY)
    elif kind == "fda":
        for back in range(60, 1, -4):
            copy.approve("Zumab", today - months(back) + 10 * DAY)
    else:
        _stock_waits(copy, kind, today)


def _stock_waits(copy, kind, today):
    """A wait begins every ten days, and ends 300 to 420 days later."""
    for n in range(1, 150):
        begun = today - 10 * n * DAY
        ended = begun + (300 + n * 37 % 120) * DAY
        if kind == "trials":
            copy.add(begun, ended if ended < today else None)
        else:
            copy.publish(f"1000-A{n:03}", "Proposed Rule", begun)
            if ended < today:
                copy.publish(f"1000-A{n:03}", "Rule", ended)


class QuestionWorld:
    def __init__(self, world, data):
        self.world, self.data, self.user = world, data, world.user

    def use(self, kind, *, stocked=True, source=None, **questions):
        """Configure one kind, and return the copy of its source."""
        self.kind, name = kind, SOURCES[kind]
        sources = self.data.settings(name, **source or {})
        self.world.configure(sources=sources, questions=SUBJECTS | questions)
        if stocked:
            stock(self.data, kind)
        return getattr(self.data, name)

    def go_to(self, day, hour=12):
        day = date.fromisoformat(str(day))
        self.world.clock.time = datetime(day.year, day.month, day.day, hour, tzinfo=UTC)

    def generate(self):
        return generate_now(self.world.fleet, [self.kind])[self.kind]

    def resolve(self, day=None):
        if day:
            self.go_to(day)
        return resolve_due(self.world.router, self.world.fleet.mandates).get(self.kind)

    @property
    def markets(self):
        return self.world.rows(Market)

    @property
    def outcomes(self):
        return [market.outcome for market in self.markets]

    @property
    def evidence(self):
        return self.world.rows(Resolution)[-1].evidence

    @property
    def health(self):
        return {row.name: row for row in self.world.rows(Health) if row.kind == "source"}


@pytest.fixture
def drafting(user):
    """On SQLite."""
    world = World(user)
    with world.ledger, PublicData(world.clock) as data:
        yield QuestionWorld(world, data)


@pytest.fixture
def any_drafting(world):
    """On each database."""
    with PublicData(world.clock) as data:
        yield QuestionWorld(world, data)
