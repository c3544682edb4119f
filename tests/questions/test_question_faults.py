"""Bad replies, the nightly schedule, and what waits for a person."""

# ruff: noqa: F811

import json
import re
import threading
from datetime import date

import pytest

from modelrank.config.files import MB
from modelrank.fleet.jobs.questions import jobs
from modelrank.fleet.status import read_status
from modelrank.ledger.tables.questions import Question
from modelrank.market.resolution import reopen
from tests.support.questions import JOBLESS, SOURCES, any_desk, desk  # noqa: F401
from tests.support.server import Response

BAD = {
    "an empty page": Response(b""),
    "an empty object": Response({}),
    "null": Response("null"),
    "HTML": Response("<html><body>Checking your browser</body></html>"),
    "a 429": Response({}, 429, {"Retry-After": 60}),
    "a 500": Response({}, 500),
}
# What each kind reads, as it is spelled in a reply.
FIELDS = {
    "crypto": "symbols",
    "fda": "submission_status_date",
    "fomc": "observation_date",
    "fred": "observation_date",
    "rules": "regulation_id_numbers",
    "sec": "val",
    "trials": "hasResults",
}
LATE = "2026-03-25"


def sources_in_status(desk):
    with desk.world.ledger.read() as session:
        status = read_status(session, desk.world.fleet.settings, desk.world.clock.now())
    return {source.name: source for source in status.sources}


def renamed(copy, field):
    def trouble(request):
        reply = copy.route(request.path, {name: v[0] for name, v in request.query.items()})
        text = reply if isinstance(reply, str) else json.dumps(reply)
        return re.sub(rf"\b{field}\b", "renamed", text)

    return trouble


def answerable(desk, kind):
    """Open a kind's questions, and put their answers on record."""
    copy = desk.use(kind)
    desk.generate()
    if kind == "crypto":
        copy.closes["BTC"][date(2026, 1, 4)] = 90_000.0
    elif kind == "fred":
        copy.publish("UNRATE", "2026-02-01", 4.4, on="2026-03-06")
    elif kind == "fomc":
        for day in range(2, 32):
            copy.publish("DFEDTARU", date(2026, 1, day), 3.75, on=date(2026, 1, day))
    elif kind == "sec":
        copy.file("ACME", "2025-11-01", "2026-01-31", 5.1e9, 1e9, 2.0, on="2026-02-20")
    return copy


@pytest.mark.parametrize("kind", SOURCES)
def test_a_bad_reply_opens_nothing_and_shows_in_status(desk, kind):
    copy = desk.use(kind)
    for fault, reply in BAD.items():
        copy.trouble = lambda _, reply=reply: reply
        desk.world.pass_time(minutes=1)
        assert desk.generate().done == 0, fault
        shown = sources_in_status(desk)[f"questions/{kind}"]
        assert shown.failing and shown.failed_at == desk.world.clock.now(), fault
        assert shown.error in next(iter(shown.detail["skipped"]))
    copy.trouble = None
    desk.world.pass_time(minutes=1)
    assert desk.generate().done and not sources_in_status(desk)[f"questions/{kind}"].failing


@pytest.mark.parametrize("kind", SOURCES)
def test_a_bad_reply_never_resolves_or_cancels(desk, kind):
    copy = answerable(desk, kind)
    desk.go_to(LATE)
    troubles = {fault: lambda _, reply=reply: reply for fault, reply in BAD.items()}
    troubles["a changed field"] = renamed(copy, FIELDS[kind])
    for fault, trouble in troubles.items():
        copy.trouble = trouble
        desk.world.pass_time(days=40)
        desk.resolve()
        assert not any(desk.outcomes), fault
        shown = sources_in_status(desk)[f"resolution/{kind}"]
        assert shown.failing and shown.failed_at == desk.world.clock.now(), fault
    copy.trouble = None
    desk.world.pass_time(hours=1)
    desk.resolve()
    assert set(desk.outcomes) <= {"YES", "NO"}


@pytest.mark.parametrize(
    ("kind", "page"),
    [
        ("fred", "observation_date,UNRATE\n"),
        ("fomc", "observation_date,DFEDTARU\n"),
        ("sec", {"entityName": "Acme", "facts": {"us-gaap": {}}}),
        ("rules", {"count": 0}),
    ],
)
def test_a_well_formed_page_with_nothing_on_it_is_no_answer(desk, kind, page):
    answerable(desk, kind).trouble = lambda _: page
    desk.resolve("2027-01-01")
    desk.resolve("2027-06-01")
    assert not any(desk.outcomes) and sources_in_status(desk)[f"resolution/{kind}"].failing


def test_a_source_that_hangs_or_floods_is_skipped(desk):
    copy, over = desk.use("fred", source={"timeout_seconds": 0.2}), threading.Event()
    copy.trouble = lambda _: over.wait(30) and ""
    assert "Timeout" in desk.generate().error
    over.set()
    desk.use("fred").trouble = lambda _: b" " * (33 * MB)
    assert "over 32 MB" in desk.generate().error and not desk.markets


def test_one_bad_item_costs_only_itself(desk):
    desk.use("fred", series=[{"id": "NONESUCH", "title": "nothing"}, JOBLESS])
    assert desk.generate().done == 5
    shown = sources_in_status(desk)["questions/fred"]
    assert not shown.failing and "HTTP 404" in str(shown.detail["skipped"])
    assert "NONESUCH" in desk.user.run("status").out


def test_a_market_that_closed_long_before_its_answer_is_not_overdue(desk):
    desk.use("fred")
    desk.generate()
    desk.resolve("2026-02-25")
    with desk.world.ledger.read() as session:
        status = read_status(session, desk.world.fleet.settings, desk.world.clock.now())
    assert desk.markets and (status.markets.overdue, status.markets.queued) == (0, 0)


def test_a_key_stays_out_of_status(desk, monkeypatch):
    monkeypatch.setenv("FRED_API_KEY", "fred-key-0123456789")
    desk.use("fred").trouble = lambda request: f"Bad key {request.query['api_key'][0]}"
    desk.generate()
    shown = str(sources_in_status(desk))
    assert "Bad key" in shown and "0123456789" not in shown


def nightly(desk):
    """Run the generating job, and say whether it asked FRED."""
    before = len(desk.data.fred.requests)
    job = next(x for x in jobs(desk.world.fleet.settings) if x.name == "generate-questions")
    job.run(desk.world.fleet)
    return len(desk.data.fred.requests) > before


def test_questions_come_at_once_and_then_nightly(any_desk):
    desk = any_desk
    desk.use("fred", fomc_meetings=[])
    desk.go_to("2026-01-01", hour=15)
    assert nightly(desk) and desk.markets
    desk.go_to("2026-01-02", hour=1)
    assert not nightly(desk)
    desk.go_to("2026-01-02", hour=9)  # the fleet was down at 02:00
    assert nightly(desk) and not nightly(desk)


def test_a_429_stops_the_round_and_its_wait_is_kept(desk):
    fred = desk.use("fred", series=[JOBLESS, JOBLESS | {"id": "OTHER"}], fomc_meetings=[])
    fred.trouble = lambda _: Response({}, 429, {"Retry-After": 3 * 3600})
    desk.go_to("2026-01-01", hour=3)
    assert nightly(desk) and len(fred.requests) == 1
    fred.trouble = None
    desk.go_to("2026-01-01", hour=5)
    assert not nightly(desk)
    desk.go_to("2026-01-01", hour=6)
    assert nightly(desk) and desk.markets


def test_an_answer_that_never_comes_waits_for_a_person_and_then_cancels(any_desk):
    desk = any_desk
    desk.use("crypto", rungs=1)
    desk.generate()
    desk.resolve("2026-01-20")
    assert desk.user.run("markets", "queue", "--json").json == []
    desk.resolve("2026-01-21")
    listed = desk.user.run("markets", "queue").out
    assert "no such candle" in listed and "Cancels: 2026-02-04T12:00:00Z" in listed
    assert "wait for a person: 1" in desk.user.run("status").out
    desk.resolve("2026-02-03")
    assert desk.outcomes == [None]
    desk.resolve("2026-02-04")
    assert desk.outcomes == ["CANCEL"] and "wait for a person" not in desk.user.run("status").out
    assert desk.user.run("markets", "queue", "--json").json == []


def test_the_source_never_overrules_a_person(desk):
    answerable(desk, "crypto")
    first, second = (market.id for market in desk.markets[:2])
    for market in (first, second):
        desk.world.propose(market, "NO", manual=True)
    with desk.world.ledger.write() as session:
        reopen(session, second, desk.world.clock.now(), source="test", manual=True)
    desk.resolve("2026-01-05")
    desk.resolve("2027-01-05")
    assert desk.outcomes == ["NO", None, "NO", "NO", "NO"]
    (waiting,) = desk.user.run("markets", "queue", "--json").json
    assert (waiting["id"], waiting["cancel_at"]) == (second, None)
    assert not any(question.check_at for question in desk.world.rows(Question))


def test_a_failure_leaves_status_once_nothing_depends_on_the_source(desk):
    answerable(desk, "fda").trouble = lambda _: Response({}, 500)
    desk.resolve(LATE)
    assert sources_in_status(desk)["resolution/fda"].failing
    desk.world.propose(desk.markets[0].id, "NO", manual=True)
    desk.resolve("2026-03-26")
    assert "resolution/fda" not in sources_in_status(desk)


def test_when_no_source_answers_the_commands_point_to_the_demo(desk, model):
    desk.data.fred.trouble = lambda _: BAD["HTML"]
    desk.user.configure(model.entry(), sources=desk.data.settings("fred"))
    generated = desk.user.attempt("markets", "generate", "FRED")
    assert generated.code and "not the series' CSV" in generated.out
    ran = desk.user.attempt("run", "--once")
    assert "modelrank demo" in generated.err and "modelrank demo" in ran.err
    assert "questions/fred" in ran.err


def test_an_unknown_kind_is_refused_with_the_known_ones(desk):
    refused = desk.user.configure().attempt("markets", "generate", "weather")
    assert refused.code and "crypto, fda, fomc, fred" in refused.err
