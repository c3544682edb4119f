"""A window opens by itself when the rules change."""

import pytest

from modelrank.agents.panels import ask_all
from modelrank.config.clock import SystemClock, iso
from tests.support.models import forecasting

PANELS = {"panels": {"enabled": True}}


@pytest.fixture
def database_url():
    return None


@pytest.fixture
def ran(world, model, monkeypatch):
    """A fleet with one decided market. `ran(**tables)` changes its settings."""
    monkeypatch.setattr(SystemClock, "now", lambda _: world.clock.now())

    def change(**tables):
        world.pass_time(hours=1)
        world.configure(model.entry("one"), model.entry("two"), **PANELS, **tables)
        return world.user.run("board", "--json").json

    change()
    world.offer("a", days=1)
    world.wake()
    ask_all(world.fleet)
    world.pass_time(days=2)
    world.propose("a", "YES")
    return change


def on_panels(board):
    return [row["markets"] for row in board["forecasters"]["models"]]


def test_a_hidden_price_and_a_larger_stake_open_a_window_that_says_so(world, ran):
    board = ran(wakeup={"show_price": False}, sizing={"kelly_fraction": 1.0})
    assert (board["window"], board["trades"], on_panels(board)) == (2, 0, [])
    assert "sizing.kelly_fraction from 0.25 to 1.0" in board["window_reason"]
    assert "wakeup.show_price from true to false" in board["window_reason"]
    assert world.user.run("board", "--window", 1, "--json").json["trades"] == 1
    assert "wakeup.show_price" in world.user.attempt("status").out
    assert ran(wakeup={"show_price": False}, sizing={"kelly_fraction": 1.0})["window"] == 2


def test_panels_carry_over_sizing_and_calibration_until_a_fresh_start(world, ran):
    sizing = {"kelly_fraction": 0.5}
    board = ran(sizing=sizing)
    assert (board["window"], board["trades"], on_panels(board)) == (2, 0, [1, 1])
    world.offer("b", days=1)
    world.wake()
    board = ran(sizing=sizing, calibration={"share_while_new": True})
    assert (board["window"], on_panels(board)) == (3, [1, 1])
    assert board["panels_from"] == world.user.export("windows")[0]["start"]
    assert world.user.run("versus", "one", "two", "--json").json["markets"] == 1
    assert "carry over" in " ".join(world.user.run("board").out.split())

    world.pass_time(hours=1)
    world.user.run("window", "new", "--reason", "Afresh.", "--start", iso(world.clock.now()))
    board = world.user.run("board", "--json").json
    assert (board["window"], on_panels(board)) == (4, [])


def test_edits_with_no_work_between_them_share_a_window(ran):
    ran(sizing={"kelly_fraction": 0.5})
    board = ran(sizing={"kelly_fraction": 0.5}, wakeup={"allow_hold": False})
    assert (board["window"], on_panels(board)) == (2, [])
    assert "kelly_fraction" in board["window_reason"] and "allow_hold" in board["window_reason"]


def test_other_settings_open_none(ran):
    assert ran(budget={"usd_per_day": 9}, wakeup={"review_hours": 5})["window"] == 1


def test_an_answer_under_way_stays_in_the_window_of_its_rules(world, model, ran):
    def slowly(body):
        ran(wakeup={"show_price": False, "stale_minutes": 600})
        return forecasting(70)(body)

    ran(wakeup={"stale_minutes": 600})
    world.offer("b")
    model.behaviour = slowly
    assert world.wake().bets == 0
    assert world.user.export("forecasts")[-1]["time"] < world.user.export("windows")[-1]["start"]
