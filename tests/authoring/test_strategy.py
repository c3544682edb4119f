import json
from datetime import UTC, datetime, timedelta

import pytest
from sqlmodel import select

from modelrank.agents.graph import wake
from modelrank.agents.steps import Steps
from modelrank.feeds.records import Listing
from modelrank.fleet.startup import live_fleet
from modelrank.ledger.tables import DailySpend
from modelrank.market.listings import open_native
from modelrank.strategies.assignments import assign_markets
from tests.support.models import failure, forecasting

ALGORITHM = """
from modelrank.strategies.algorithm import Algorithm

class Doubt(Algorithm):
    def wants(self, market):
        return "milk" in market.question

    def forecast(self, situation):
        return {market.id: market.price / 2 for market in situation.markets}
"""


def on_tape(user, *arguments):
    return user.run("strategy", *arguments, "--tape", user.path / "tape.csv")


def wake_live(user, *questions):
    """Open these markets in the home's live ledger, and wake the specialist once."""
    fleet, now = live_fleet(user.home), datetime.now(UTC)
    with fleet.ledger:
        with fleet.ledger.write() as session:
            close = now + timedelta(days=30)
            open_native(session, [Listing(q, q, now, 0.5, close) for q in questions], 1000)
            assign_markets(session, fleet.matcher, now)
        return wake(fleet, Steps(fleet.ledger), "honey")


def test_a_new_mandate_is_valid_and_spends_nothing_until_enabled(user):
    made = user.run("strategy", "new", 'Bees: "the" #1', "--keywords", "honey, *bees: no")
    assert made.out.strip() == str(user.home.strategies / "bees-the-1.md")
    checked = user.run("strategy", "check")
    assert "is valid: disabled" in checked.out and "scaffold's text" in checked.err
    listed = user.run("strategy", "list", "--json").json["strategies"]
    assert len(listed) > 70
    assert (listed[-1]["title"], listed[-1]["enabled"]) == ('Bees: "the" #1', False)


@pytest.mark.parametrize(
    ("name", "message"), [("honey", "exists"), ("?!", "letters"), ("x" * 70, "may hold only")]
)
def test_new_refuses_without_writing(honey, name, message):
    before = {path: path.read_text() for path in honey.home.strategies.iterdir()}
    assert message in honey.attempt("strategy", "new", name).err
    assert {path: path.read_text() for path in honey.home.strategies.iterdir()} == before


def test_new_stays_inside_the_strategies_folder(user):
    user.run("strategy", "new", "../up")
    assert [path.name for path in user.path.rglob("*.md")] == ["up.md"]
    assert (user.home.strategies / "up.md").exists()


def test_a_bundled_id_is_copied_for_editing(user):
    def oil():
        rows = user.run("strategy", "list", "--json").json["strategies"]
        return next(row for row in rows if row["id"] == "oil")

    bundled = oil()
    user.run("strategy", "new", "oil")
    assert (oil()["version"], oil()["bundled"]) == (bundled["version"], False)


def test_check_reports_every_fault_with_its_line(honey):
    honey.mandate("one", "---\nschedule: every 6\nkeyword: x\n---\nText.\n")
    honey.mandate("two", "No front matter.\n")
    ran = honey.attempt("strategy", "check")
    assert ran.code == 1 and "honey@" in ran.out
    for fault in ("one.md:2: schedule", 'Did you mean "keywords"', "two.md:1: must start"):
        assert fault in ran.err
    assert "two.md" not in honey.attempt("strategy", "check", "one").err
    assert "one.md:2" in honey.attempt("strategy", "preview", "one").err
    assert honey.run("strategy", "check", "honey").err == ""


def test_check_warns_of_a_mandate_too_long_for_a_model(user, model):
    user.mandate("long", "---\nkeywords: x\n---\n" + "Words and words. " * 500)
    user.configure(model.entry(context_tokens=2048))
    assert "too long" in user.run("strategy", "check").err


def test_preview_works_in_a_fresh_home(user):
    ran = user.run("strategy", "preview", "oil")
    assert "gets 3 of 206 markets in the bundled sample" in ran.out
    assert "OPEC" in ran.out and "Today is 2020-03-09" in ran.out and "no model" in ran.out


def test_preview_says_why_and_who_takes_the_rest(honey):
    honey.mandate("rival", "---\nkeywords: honey unresolved, unresolved\n---\nWait.\n")
    seen = on_tape(honey, "preview", "honey", "--json").json
    assert len(seen["matches"]) == 40 and seen["matches"][0]["terms"] == ["honey"]
    assert [(row["id"], row["to"]) for row in seen["lost"]] == [("honey unresolved", ["rival"])]


@pytest.mark.slow
def test_preview_shows_the_prompt_that_a_replay_sends_and_calls_nobody(honey, model):
    seen = on_tape(honey, "preview", "honey", "--json").json
    assert not model.requests
    assert 0.0005 < seen["cost_usd"]["small"] < 0.01
    honey.run("replay", honey.path / "tape.csv")
    sent = next(row for row in honey.export("transcripts") if row["wakeup"] == "honey-1")
    assert json.loads(sent["prompt"]) == seen["messages"]


def test_preview_of_a_live_strategy_has_its_notes_and_positions(any_user, model):
    any_user.mandate("honey", "---\nkeywords: honey\n---\nCount the hives.\n")
    any_user.configure(model.entry())
    assert wake_live(any_user, "Will honey rise?", "Will milk rise?").bets == 1
    shown = any_user.run("strategy", "preview", "honey").out
    assert "gets 1 of 2 markets in the live ledger" in shown
    assert "Carry on." in shown and "YES shares" in shown


@pytest.mark.slow
def test_try_is_billed_as_a_trial_and_leaves_the_board_alone(honey, model):
    honey.configure(model.entry(), model.entry("large", input_usd_per_million=9.0))
    wake_live(honey, "Will honey rise?")
    tables = ("bets", "forecasts", "wakeups", "strategies", "markets")
    board, exports = honey.board(), [honey.export(name) for name in tables]
    model.behaviour = forecasting(20)
    answer = honey.run("strategy", "try", "honey", "--model", "large", "--json").json
    assert [row["probability"] for row in answer["forecasts"]] == [0.2]
    assert answer["cost_usd"] == pytest.approx(0.0094)
    assert [honey.export(name) for name in tables] == exports
    bill = {"bill_usd": pytest.approx(0.0094), "bill_by_purpose": {"trial": pytest.approx(0.0094)}}
    assert honey.board() == board | {"large": board["large"] | bill}
    calls = honey.export("calls")
    assert [row["purpose"] for row in calls] == ["fleet", "trial"]
    with (ledger := live_fleet(honey.home).ledger), ledger.read() as session:
        charged = sum(session.exec(select(DailySpend.usd).where(DailySpend.scope == "all")))
    assert charged == pytest.approx(sum(float(row["cost_usd"]) for row in calls))


@pytest.mark.slow
def test_try_sends_the_previewed_prompt_to_the_cheapest_model_each_time(honey, model):
    honey.configure(model.entry("large", input_usd_per_million=9.0), model.entry())
    messages = on_tape(honey, "preview", "honey", "--json").json["messages"]
    for _ in range(2):
        assert "70% against a price of 50%" in on_tape(honey, "try", "honey").out
    assert [(body["model"], body["messages"]) for body in model.bodies] == [("small", messages)] * 2


@pytest.mark.parametrize(
    ("reply", "budget", "message", "requests"),
    [
        ("Who knows?", 5, "No forecast", 2),
        (failure(400), 5, "No forecast", 1),
        ("", 0, "budget", 0),
    ],
)
def test_a_failed_try_says_why(honey, model, reply, budget, message, requests):
    honey.configure(model.entry(), budget={"usd_per_day": budget})
    model.behaviour = lambda body: reply
    ran = honey.attempt("strategy", "try", "honey", "--tape", honey.path / "tape.csv")
    assert (ran.code, len(model.requests)) == (1, requests) and message in ran.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hony"], 'Did you mean "honey"'),
        (["honey"], "No market reaches honey@"),
        (["honey", "--model", "nobody"], "The pool is: small"),
        (["honey@zzz"], "fits 0 versions"),
        (["honey@bundled"], "No bundled mandate"),
        (["missing.md"], "cannot be read"),
    ],
)
def test_try_refuses_before_spending(honey, model, arguments, message):
    assert message in honey.attempt("strategy", "try", *arguments).err
    assert not model.requests


def test_an_algorithm_is_tried_without_a_model(honey, model):
    honey.write("strategies/tried_doubt.py", ALGORITHM)
    honey.mandate("doubt", "---\nalgorithm: tried_doubt:Doubt\n---\nHalve it.\n")
    assert "gets 1 of 42" in on_tape(honey, "preview", "doubt").out
    answer = on_tape(honey, "try", "doubt", "--json").json
    assert [(row["market"], row["probability"]) for row in answer["forecasts"]] == [("milk", 0.25)]
    assert not model.requests


@pytest.mark.slow
def test_results_are_split_by_the_version_that_earned_them(honey, model):
    honey.configure(model.entry(), strategies={"disabled": ["general"]})
    tape, answered = honey.path / "tape.csv", forecasting(70)
    model.behaviour = lambda body: answered(body) if len(model.requests) <= 2 else failure(400)
    assert honey.attempt("replay", tape).code == 1
    honey.mandate("honey", "---\nkeywords: honey, bees\n---\nWeigh the hives.\n")
    model.behaviour = forecasting(20)
    honey.run("replay", tape)

    shown = honey.run("strategy", "versions", "honey", "--json").json
    old, new = shown["versions"]
    assert shown["current"] == new["version"] != old["version"]
    assert old["forecasts"] == 16 and old["resolved"] > 0 > new["resolved"]
    assert old["brier"] == pytest.approx(0.75 * 0.3**2 + 0.25 * 0.7**2)
    assert new["brier"] == pytest.approx(0.75 * 0.8**2 + 0.25 * 0.2**2)
    assert old["resolved"] + new["resolved"] == pytest.approx(honey.board()["small"]["resolved"])
    assert "Count the hives." in on_tape(honey, "preview", f"honey@{old['version'][:5]}").out
    assert f"compare honey@{old['version']}" in honey.run("strategy", "versions", "honey").out


def test_a_pasted_mandate_reads_like_a_typed_one(user):
    user.mandate("pacific", "---\nkeywords: El Ni\xf1o\n---\nWatch the sea.\n")
    typed = user.run("strategy", "check").out
    user.mandate("pacific", "---\nkeywords:\xa0El Nin\u0303o\n---\nWatch\xa0the sea.\n")
    assert user.run("strategy", "check").out == typed
