"""`status`, `explain` and `logs`."""

import json
import subprocess
from datetime import UTC, datetime
from itertools import takewhile

import pytest

from modelrank.config import logfile
from modelrank.config.logfile import LogFile
from modelrank.config.logs import log
from modelrank.ledger import disk, health
from modelrank.ledger.tables import Bet, Strategy
from tests.support.models import failure, forecasting


def test_status_tells_the_work_the_money_and_each_trouble(world, model):
    world.configure(model.entry(attempts=1), budget={"usd_per_day": 2}).offer("forgotten", days=1)
    with world.ledger.write() as session:
        disk.sample_size(session, world.clock.now())
    world.clock.time = datetime.now(UTC)
    world.offer("a")
    world.wake()
    model.behaviour = lambda body: failure(429, "slow \x1b[2J down", {"retry-after": 10_800})
    world.offer("b")
    world.wake()
    with world.ledger.write() as session:
        session.get_one(Strategy, "general").cash = 0.5
        health.report(session, "source", "kalshi", world.clock.now(), error="HTTP 500")

    found, text = world.user.run("status", "--json").json, world.user.run("status").out

    assert found["work"]["wakeups"] == {"forecast": 1, "failed": 1} and found["work"]["bets"] == 1
    assert found["budget"]["left_usd"] == pytest.approx(2 - 0.0014)
    assert (found["models"][0]["calls"], found["models"][0]["errors"]) == (2, 1)
    assert found["disk"]["bytes_per_day"] >= 0
    assert set(found["concerns"]) == {
        "stalled",
        "models",
        "cash",
        "overdue",
        "model:small",
        "source:kalshi",
    }
    assert "small sits out until" in text and "no outcome: forgotten" in text
    assert "general-2" in text and "\x1b" not in text
    assert "the wakeup failed" in world.user.run("status", "--strategies").out


def test_money_set_aside_for_a_call_is_not_told_as_spent(world, model):
    seen = []

    def answer(body):
        seen.append(world.user.run("status").out)
        return forecasting(70)(body)

    world.clock.time, model.behaviour = datetime.now(UTC), answer
    world.configure(model.entry(), budget={"usd_per_day": 0.25}).offer("a")
    world.wake()
    (text,) = seen
    assert "$0.00 spent today, $0.25 set aside" in text and "Nothing needs attention" in text

    world.configure(model.entry(), budget={"usd_per_day": 0.00145})
    assert "model:small" in world.user.run("status", "--json").json["concerns"]


def test_status_works_before_the_first_run_but_not_in_a_mistyped_home(user, model):
    assert "no ledger" in user.attempt("status").err
    assert "no worker is running" in user.configure(model.entry()).run("status").out


def test_explain_follows_a_wakeup_from_the_roll_to_each_stake_or_its_lack(world, model):
    replies = iter([lambda body: "No idea.\nMarket fake", forecasting(70, notes="Watch a.")])
    model.behaviour = lambda body: next(replies)(body)
    world.configure(model.entry()).offer("a")
    world.offer("agreed", price=0.7)
    world.wake()
    (bet,) = world.rows(Bet)

    text = world.user.run("explain", "general-1").out

    rest = text
    for part in (
        *("The die rolled", "Call 1: invalid", "Forecast whatever comes.", "| Market fake"),
        *("Call 2: ok", "$0.0014 (settings)", "Price 50.0%, raw 70.0%, calibrated 70.0%"),
        *(f"YES shares for {bet.stake:,.2f}", "No stake: edge under the minimum", "Watch a."),
    ):
        _, found, rest = rest.partition(part)
        assert found, part
    assert text.count("Forecast whatever comes.") == 1
    assert text == world.user.run("explain", "general").out == world.user.run("explain").out
    story = world.user.run("explain", "--json").json
    assert story["bets"][0]["stake"] == bet.stake and story["wakeup"]["time"].endswith("00:00Z")
    assert "neither a wakeup nor" in world.user.attempt("explain", "general-2").err


def test_explain_gives_the_error_of_a_failed_wakeup(world, model):
    model.behaviour = lambda body: failure(400, "too long")
    world.configure(model.entry()).offer("a")
    world.wake()
    text = world.user.run("explain").out
    assert "too long" in text and "cost unknown" in text and "No forecast and no stake" in text


@pytest.fixture
def logging(user):
    stop = logfile.start(user.home)
    yield
    stop()


def test_logs_are_filtered_and_hold_no_key(user, logging, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", 'quoted"secret-value')
    log.info("first", strategy="oil", model="small")
    log.info("second", strategy="oil", model="big")
    log.warning("third", strategy="gas", model="big", error='quoted"secret-value\nforged line')

    def events(*options):
        lines = user.run("logs", "--json", *options).out.splitlines()
        return [json.loads(line)["event"] for line in lines]

    assert events("--strategy", "oil") == ["first", "second"]
    assert events("--model", "big", "-n", 1) == events("--warnings") == ["third"]
    assert len(user.run("logs").out.splitlines()) == 3
    assert "secret-value" not in LogFile.of(user.home).path.read_text()


@pytest.mark.slow
def test_follow_prints_what_is_logged_later(user, logging):
    log.info("earlier", model="big")
    with user.start("logs", "--follow", "--model", "big", stdout=subprocess.PIPE) as process:
        try:
            assert "earlier" in process.stdout.readline()
            log.info("other", model="small")
            log.info("later", model="big")
            assert "later" in process.stdout.readline()
        finally:
            process.kill()


@pytest.mark.slow
def test_following_loses_nothing_when_the_file_rotates(tmp_path):
    file = LogFile(tmp_path / "log.jsonl", max_bytes=1)
    file({"n": 0})
    followed, seen = file.events(follow=True), []
    for number in range(1, 8):
        for _ in range(3):
            seen += takewhile(bool, followed)
        file({"n": number})
    assert [event["n"] for event in seen] == list(range(7))
    assert [event["n"] for event in file.events()] == [3, 4, 5, 6, 7]


@pytest.mark.slow
def test_a_wakeup_whose_call_is_in_flight_says_so(world, model, site):
    seen = []

    def answer(body):
        seen.extend([client.get("/wakeups/general-1").text, world.user.run("explain").out])
        return forecasting(70)(body)

    world.clock.time = datetime.now(UTC)
    model.behaviour = answer
    world.configure(model.entry()).offer("a")
    client = site(world.user)
    world.wake()

    assert [("in flight" in text, "No call" in text) for text in seen] == [(True, False)] * 2
    assert "in flight" not in client.get("/wakeups/general-1").text
