"""`markets`, as an operator types it."""

from datetime import UTC, datetime

import pytest

from modelrank.ledger.tables import Market, Model, Payout, Resolution, Strategy
from tests.support.home import UserHome, sighting

LATER = {"closes_at": "2999-01-01"}


def listed(user, *options):
    return {row["id"]: row for row in user.run("markets", "list", "--json", *options).json}


def test_import_opens_new_ids_at_their_latest_price_and_ignores_outcomes(any_user):
    rows = [sighting("a", 2, 0.3, outcome="YES", **LATER), sighting("a", 1, 0.6, **LATER)]
    any_user.run("markets", "import", any_user.tape(rows))

    again = any_user.tape([sighting("a", 3, 0.9, **LATER), sighting("past")])
    ran = any_user.run("markets", "import", again)

    assert "opened: 1. Already known: 1" in ran.out and "1 of them closed in the past" in ran.err
    found = listed(any_user)
    assert (found["a"]["price"], found["a"]["status"], found["a"]["outcome"]) == (0.3, "open", None)
    assert list(listed(any_user, "--status", "closed")) == ["past"]
    assert list(listed(any_user, "--status", "overdue")) == ["past"]
    assert list(listed(any_user, "--search", "WILL A ")) == ["a"]
    assert listed(any_user, "--search", "%") == {}


@pytest.mark.slow
def test_imported_markets_are_traded_by_the_next_run(user, model):
    user.configure(model.entry()).run("markets", "import", user.tape([sighting(**LATER)]))
    user.run("run", "--once")
    assert [bet["market"] for bet in user.export("bets")] == ["a"]
    assert "The seal holds" in (out := user.run("audit").out) and "not sealed" not in out


def test_a_tape_with_one_bad_row_opens_nothing(user):
    user.configure()
    ran = user.attempt("markets", "import", user.tape([sighting(), sighting("b", price="high")]))
    assert ran.code == 1 and "tape.csv:3" in ran.err
    assert listed(user) == {}


def test_a_replay_takes_no_live_markets(user):
    tape = user.configure().tape([sighting(model="m", probability=0.7)])
    user.run("replay", tape)
    assert "holds a replay" in user.attempt("markets", "import", tape).err


def test_creating_twice_opens_no_twin(any_user):
    command = "markets", "create", "Will it snow?", "--closes", "2999-01-01", "--price", "30%"
    name = any_user.run(*command).out.strip()
    assert "already has the id" in any_user.attempt(*command).err
    assert {key: row["price"] for key, row in listed(any_user).items()} == {name: 0.3}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("Q?", "--closes", "2020-01-01"), "has passed"),
        (("Q?", "--closes", "soon"), "--closes"),
        (("Q?", "--closes", "2999-01-01", "--price", "30"), "--price"),
        ((" ", "--closes", "2999-01-01"), "empty"),
        (("Q?", "--closes", "2999-01-01", "--id", "a\nb"), "one line"),
    ],
)
def test_a_bad_market_is_refused_with_the_cause(user, arguments, cause):
    ran = user.configure().attempt("markets", "create", *arguments)
    assert ran.code == 1 and cause in ran.err
    assert listed(user) == {}


def test_yes_then_reopened_then_cancelled_adds_rows_and_returns_the_stake(world, model):
    world.configure(model.entry(), exchange={"payout_delay_hours": 0}).offer("a", days=99999)
    world.wake()
    user = world.user

    assert "YES, and paid" in user.run("markets", "resolve", "a", "yes", "--note", "Seen").out
    assert world.rows(Strategy)[0].cash > 10_000
    assert "Nothing changed" in user.run("markets", "resolve", "a", "1").out
    assert "--correct" in user.attempt("markets", "resolve", "a", "NO").err
    assert "reversed" in user.run("markets", "resolve", "a", "40%", "--correct").out
    assert "is open. Its payout was reversed" in user.run("markets", "reopen", "a").out
    assert "no outcome" in user.attempt("markets", "reopen", "a").err
    user.run("markets", "resolve", "a", "cancel")

    steps = world.rows(Resolution)
    assert [step.outcome for step in steps] == [*["YES"] * 2, *["MKT"] * 2, None, *["CANCEL"] * 2]
    assert steps[0].evidence == {"note": "Seen"} and all(step.manual for step in steps)
    assert [payout.reversal for payout in world.rows(Payout)] == [False, True, False, True, False]
    assert world.rows(Strategy)[0].cash == pytest.approx(10_000) and not world.faults()


def test_an_outcome_waits_for_the_delay_and_keeps_when_it_was_known(world):
    world.configure().offer("a")
    resolve = "markets", "resolve", "a", "NO", "--known-at"
    assert "in the future" in world.user.attempt(*resolve, "2999-01-01").err
    assert "to be paid from" in world.user.run(*resolve, "2026-01-05").out
    (market,) = world.rows(Market)
    assert (market.status, market.decided_at) == ("proposed", datetime(2026, 1, 5, tzinfo=UTC))
    assert 'id "b"' in world.user.attempt("markets", "resolve", "b", "NO").err


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_command_from_a_bare_home_leaves_the_fleets_roster_alone(world, model, tmp_path):
    world.configure(model.entry()).offer("a")
    laptop = UserHome(tmp_path / "laptop", world.user.database_url)

    laptop.run("markets", "resolve", "a", "YES")
    laptop.run("markets", "create", "Q?", "--closes", "2999-01-01")

    assert [(row.id, row.enabled) for row in world.rows(Strategy)] == [("general", True)]
    assert world.rows(Model)[0].in_pool


def test_when_an_outcome_was_known_can_be_corrected(world, model):
    world.configure(model.entry(), exchange={"payout_delay_hours": 0}).offer("a", days=99999)
    world.wake()
    user, resolve = world.user, ("markets", "resolve", "a", "YES")
    user.run(*resolve)
    cash, earlier = world.rows(Strategy)[0].cash, ("--known-at", "2025-12-31")
    assert user.board()["small"]["forecasts"] == 1

    assert "--correct" in user.attempt(*resolve, *earlier).err
    user.run(*resolve, *earlier, "--correct")

    assert user.board()["small"]["forecasts"] == 0
    assert world.rows(Strategy)[0].cash == pytest.approx(cash) and not world.faults()
    assert "Nothing changed" in user.run(*resolve, *earlier, "--correct").out
