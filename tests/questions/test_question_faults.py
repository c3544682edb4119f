"""Bad replies, the nightly schedule, and what waits for a person."""

# ruff: noqa: F811

import json
import re
import threading
from datetime import date

import pytest

from modelrank.config.files import MB
from modelrank.fleet.jobs import all_jobs
from modelrank.ledger.tables.questions import Question
from modelrank.market.resolution import reopen
from modelrank.operations.status import read_status
from tests.support.questions import JOBLESS, SOURCES, any_drafting, drafting  # noqa: F401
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


def sources_in_status(drafting):
    with drafting.world.ledger.read() as session:
        status = read_status(session, drafting.world.fleet.settings, drafting.world.clock.now())
    return {source.name: source for source in status.sources}


def renamed(copy, field):
    def trouble(request):
        reply = copy.route(request.path, {name: v[0] for name, v in request.query.items()})
        text = reply if isinstance(reply, str) else json.dumps(reply)
        return re.sub(rf"\b{field}\b", "renamed", text)

    return trouble


def answerable(drafting, kind):
    """Open a kind's questions, and put their answers on record."""
    copy = drafting.use(kind)
    drafting.generate()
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
def test_a_bad_reply_opens_nothing_and_shows_in_status(drafting, kind):
    copy = drafting.use(kind)
    for fault, reply in BAD.items():
        copy.trouble = lambda _, reply=reply: reply
        drafting.world.pass_time(minutes=1)
        assert drafting.generate().done == 0, fault
        shown = sources_in_status(drafting)[f"questions/{kind}"]
        assert shown.failing and shown.failed_at == drafting.world.clock.now(), fault
        assert shown.error in next(iter(shown.detail["skipped"]))
    copy.trouble = None
    drafting.world.pass_time(minutes=1)
    assert drafting.generate().done and not sources_in_status(drafting)[f"questions/{kind}"].failing


@pytest.mark.parametrize("kind", SOURCES)
def test_a_bad_reply_never_resolves_or_cancels(drafting, kind):
    copy = answerable(drafting, kind)
    drafting.go_to(LATE)
    troubles = {fault: lambda _, reply=reply: reply for fault, reply in BAD.items()}
    troubles["a changed field"] = renamed(copy, FIELDS[kind])
    for fault, trouble in troubles.items():
        copy.trouble = trouble
        drafting.world.pass_time(days=40)
        drafting.resolve()
        assert not any(drafting.outcomes), fault
        shown = sources_in_status(drafting)[f"resolution/{kind}"]
        assert shown.failing and shown.failed_at == drafting.world.clock.now(), fault
    copy.trouble = None
    drafting.world.pass_time(hours=1)
    drafting.resolve()
    assert set(drafting.outcomes) <= {"YES", "NO"}


@pytest.mark.parametrize(
    ("kind", "page"),
    [
        ("fred", "observation_date,UNRATE\n"),
        ("fomc", "observation_date,DFEDTARU\n"),
        ("sec", {"entityName": "Acme", "facts": {"us-gaap": {}}}),
        ("rules", {"count": 0}),
    ],
)
def test_a_well_formed_page_with_nothing_on_it_is_no_answer(drafting, kind, page):
    answerable(drafting, kind).trouble = lambda _: page
    drafting.resolve("2027-01-01")
    drafting.resolve("2027-06-01")
    assert not any(drafting.outcomes) and sources_in_status(drafting)[f"resolution/{kind}"].failing


@pytest.mark.slow
def test_a_source_that_hangs_or_floods_is_skipped(drafting):
    copy, over = drafting.use("fred", source={"timeout_seconds": 0.2}), threading.Event()
    copy.trouble = lambda _: over.wait(30) and ""
    assert "timed out" in drafting.generate().error
    over.set()
    drafting.use("fred").trouble = lambda _: b" " * (33 * MB)
    assert "over 32 MB" in drafting.generate().error and not drafting.markets


def test_one_bad_item_costs_only_itself(drafting):
    drafting.use("fred", series=[{"id": "NONESUCH", "title": "nothing"}, JOBLESS])
    assert drafting.generate().done == 5
    shown = sources_in_status(drafting)["questions/fred"]
    assert not shown.failing and "HTTP 404" in str(shown.detail["skipped"])
    assert "NONESUCH" in drafting.user.run("status").out


def test_a_market_that_closed_long_before_its_answer_is_not_overdue(drafting):
    drafting.use("fred")
    drafting.generate()
    drafting.resolve("2026-02-25")
    with drafting.world.ledger.read() as session:
        status = read_status(session, drafting.world.fleet.settings, drafting.world.clock.now())
    assert drafting.markets and (status.markets.overdue, status.markets.queued) == (0, 0)


def test_a_key_stays_out_of_status(drafting, monkeypatch):
    monkeypatch.setenv("FRED_API_KEY", "fred-key-0123456789")
    drafting.use("fred").trouble = lambda request: f"Bad key {request.query['api_key'][0]}"
    drafting.generate()
    shown = str(sources_in_status(drafting))
    assert "Bad key" in shown and "0123456789" not in shown


def nightly(drafting):
    """Run the generating job, and say whether it asked FRED."""
    before = len(drafting.data.fred.requests)
    job = next(x for x in all_jobs(drafting.world.fleet.settings) if x.name == "generate-questions")
    job.run(drafting.world.fleet)
    return len(drafting.data.fred.requests) > before


def test_questions_come_at_once_and_then_nightly(any_drafting):
    drafting = any_drafting
    drafting.use("fred", fomc_meetings=[])
    drafting.go_to("2026-01-01", hour=15)
    assert nightly(drafting) and drafting.markets
    drafting.go_to("2026-01-02", hour=1)
    assert not nightly(drafting)
    drafting.go_to("2026-01-02", hour=9)  # the fleet was down at 02:00
    assert nightly(drafting) and not nightly(drafting)


def test_a_429_stops_the_round_and_its_wait_is_kept(drafting):
    fred = drafting.use("fred", series=[JOBLESS, JOBLESS | {"id": "OTHER"}], fomc_meetings=[])
    fred.trouble = lambda _: Response({}, 429, {"Retry-After": 3 * 3600})
    drafting.go_to("2026-01-01", hour=3)
    assert nightly(drafting) and len(fred.requests) == 1
    fred.trouble = None
    drafting.go_to("2026-01-01", hour=5)
    assert not nightly(drafting)
    drafting.go_to("2026-01-01", hour=6)
    assert nightly(drafting) and drafting.markets


def test_an_answer_that_never_comes_waits_for_a_person_and_then_cancels(any_drafting):
    drafting = any_drafting
    drafting.use("crypto", rungs=1)
    drafting.generate()
    drafting.resolve("2026-01-20")
    assert drafting.user.run("markets", "queue", "--json").json == []
    drafting.resolve("2026-01-21")
    listed = drafting.user.run("markets", "queue").out
    assert "no such candle" in listed and "Cancels: 2026-02-04T12:00:00Z" in listed
    assert "wait for a person: 1" in drafting.user.run("status").out
    drafting.resolve("2026-02-03")
    assert drafting.outcomes == [None]
    drafting.resolve("2026-02-04")
    assert (
        drafting.outcomes == ["CANCEL"]
        and "wait for a person" not in drafting.user.run("status").out
    )
    assert drafting.user.run("markets", "queue", "--json").json == []


def test_the_source_never_overrules_a_person(drafting):
    answerable(drafting, "crypto")
    first, second = (market.id for market in drafting.markets[:2])
    for market in (first, second):
        drafting.world.propose(market, "NO", manual=True)
    with drafting.world.ledger.write() as session:
        reopen(session, second, drafting.world.clock.now(), source="test", manual=True)
    drafting.resolve("2026-01-05")
    drafting.resolve("2027-01-05")
    assert drafting.outcomes == ["NO", None, "NO", "NO", "NO"]
    (waiting,) = drafting.user.run("markets", "queue", "--json").json
    assert (waiting["id"], waiting["cancel_at"]) == (second, None)
    assert not any(question.check_at for question in drafting.world.rows(Question))


def test_a_failure_leaves_status_once_nothing_depends_on_the_source(drafting):
    answerable(drafting, "fda").trouble = lambda _: Response({}, 500)
    drafting.resolve(LATE)
    assert sources_in_status(drafting)["resolution/fda"].failing
    drafting.world.propose(drafting.markets[0].id, "NO", manual=True)
    drafting.resolve("2026-03-26")
    assert "resolution/fda" not in sources_in_status(drafting)


@pytest.mark.slow
def test_when_no_source_answers_the_commands_point_to_the_demo(drafting, model):
    drafting.data.fred.trouble = lambda _: BAD["HTML"]
    drafting.user.configure(model.entry(), sources=drafting.data.settings("fred"))
    generated = drafting.user.attempt("markets", "generate", "FRED")
    assert generated.code and "not the series' CSV" in generated.out
    ran = drafting.user.attempt("run", "--once")
    assert "modelrank demo" in generated.err and "modelrank demo" in ran.err
    assert "questions/fred" in ran.err


def test_an_unknown_kind_is_refused_with_the_known_ones(drafting):
    refused = drafting.user.configure().attempt("markets", "generate", "weather")
    assert refused.code and "crypto, fda, fomc, fred" in refused.err
