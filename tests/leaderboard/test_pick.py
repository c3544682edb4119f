"""The pick, and what a newcomer does to it and to the verdicts."""

import re
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from pytest import approx

import modelrank
from benchmarks.pick import MARKETS, USD, read_daily, true_skills
from modelrank.leaderboard import verdicts
from modelrank.leaderboard.board import build_board, scope_of
from modelrank.ledger.database import Ledger
from modelrank.stats.choice import choose
from tests.support.browser import words
from tests.support.home import UserHome, sighting
from tests.support.reader import Reader

NOW = datetime(2026, 2, 1, tzinfo=UTC)


def answers(model, markets, lean, usd):
    """Even markets end YES. The model leans from an even price towards the outcome."""
    return [
        sighting(f"q{n}", 1 + n % 28, model=model, cost_usd=usd, outcome=("YES", "NO")[n % 2])
        | {"probability": round(0.5 + lean * (-1) ** n, 3), "strategy": f"{model}-{n % 4}"}
        for n in markets
    ]


def played(user, *rows):
    user.configure().run("replay", user.tape([row for own in rows for row in own]))
    return user


def scope_in(user):
    with Ledger(user.home.ledger_url) as ledger, ledger.read() as session:
        return scope_of(session, user.home.settings(), NOW)


def said(user):
    return " ".join(user.run("board").out.split())


@pytest.fixture(scope="module")
def joined(tmp_path_factory):
    """A leader and its rival on 60 markets, and a newcomer that shone on three."""
    return played(
        UserHome(tmp_path_factory.mktemp("joined")),
        answers("good", range(60), 0.3, 0.02),
        answers("poor", range(60), -0.1, 0.01),
        answers("new", range(3), 0.45, 0.0001),
    )


@pytest.mark.slow
def test_a_newcomer_is_named_and_unseats_nobody(joined):
    board = joined.run("board", "--json").json
    assert board["leader"] == board["forecasters"]["leader"] == "good"
    assert board["pick"] == {
        "model": "good",
        "runner_up": "poor",
        "chance": approx(0.9855, abs=1e-4),  # d is 0.32, and V is 0.4² / 60
        "usd_per_market": approx(0.02),
        "caught_up_rows": 0,
        "not_compared": ["new"],
    }
    ranks = [(row["model"], row["rank_range"]) for row in board["models"]]
    assert ranks == [("new", [1, 3]), ("good", [1, 1]), ("poor", [2, 2])]
    assert said(joined).count("Not yet compared: new.") == 3
    assert "It is shown to beat the market's price." in said(joined)
    read = Reader(joined.export, 30).board(1, False, NOW)
    assert [(row["model"], row["rank_range"]) for row in read["models"]] == ranks
    assert read["pick"]["not_compared"] == read["race"]["not_compared"] == ["new"]


@pytest.mark.slow
def test_the_site_a_snapshot_and_python_give_the_same_pick(joined, site):
    pick, client = joined.run("board", "--json").json["pick"], site(joined)
    address = client.get("/api/snapshots").json()["items"][0]["address"]
    with modelrank.open_ledger(joined.path) as ledger:
        assert ledger.board()["pick"] == pick
    for api, page in (("leaderboard", ""), (f"snapshots/{address}",) * 2):
        assert client.get(f"/api/{api}").json()["pick"] == pick
        assert "Use good, at $0.02 a question" in client.get(f"/{page}").text


def test_a_reason_to_withhold_takes_the_place_of_the_pick_and_both_leaders(joined):
    board = build_board(replace(scope_in(joined), withheld="It may remember."))
    assert board.pick is board.leader is board.forecasters.leader is None
    assert verdicts.the_pick(board).reason == "It may remember." and not verdicts.both(board)
    assert len(board.models) == len(board.candidates) == 3


@pytest.mark.slow
def test_a_newcomer_with_the_longest_record_cannot_blank_the_pick(user):
    old = answers("a", range(50), 0.2, 0.01), answers("b", range(50), 0.1, 0.01)
    pick = build_board(scope_in(played(user, *old, answers("new", range(45, 100), 0.3, 0.01)))).pick
    assert (pick.model, pick.not_compared) == ("a", ["new"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("markets", "usd", "reason"),
    [(49, 0.01, "no two share more than 49."), (50, "", "No cost is known for b.")],
)
def test_without_a_pick_the_board_says_what_is_missing(user, markets, usd, reason):
    played(user, answers("a", range(50), 0.2, 0.01), answers("b", range(markets), 0.1, usd))
    assert user.run("board", "--json").json["pick"] is None
    assert said(user).startswith("No pick yet.") and reason in said(user)


@pytest.mark.slow
def test_the_price_of_skill_decides_between_near_equals(user):
    played(user, answers("fine", range(50), 0.203, 0.8), answers("cheap", range(50), 0.2, 0.1))
    assert said(user).startswith("Use cheap, at $0.10 a question.")
    assert "fine costs $0.80" in verdicts.what_to_deploy(build_board(scope_in(user)))[-1]
    user.configure(leaderboard={"skill_per_doubling": 0})
    assert said(user).startswith("Use fine, at $0.80 a question.")


@pytest.mark.slow
def test_twins_are_a_close_choice_and_the_leader_is_clear_of_all_but_one(user):
    twins = (answers(name, range(50), 0.3, 0.01) for name in "ba")
    played(user, *twins, answers("c", range(50), -0.2, 0.01))
    assert "It is 50% likely to be a better choice than b, at $0.01. That is a close" in said(user)
    assert "Best forecaster: a is clear of all but b. a is level with b" in said(user)


@pytest.mark.slow
def test_a_poor_but_erratic_runner_up_is_not_taken_for_the_next_best(user):
    steady = answers("best", range(50), 0.2, 0.01), answers("next", range(50), 0.19, 0.01)
    wild = answers("wild", range(40), 0.49, 0.01), answers("wild", range(40, 50), -0.49, 0.01)
    told = said(played(user, *steady, *wild))
    assert "a better choice than wild" in told and "easier to rule out, is next." in told


@pytest.mark.slow
def test_a_model_without_a_rival_has_no_rank(user, site):
    played(user, answers("loser", range(30), -0.2, 0.01))
    assert re.search(r"^loser .* n/a$", user.run("board").out, re.MULTILINE)
    assert "n/a loser 30 resolved groups" in words(site(user), "/")
    assert "Rank in value n/a" in words(site(user), "/models/loser")


def test_a_free_model_is_not_worth_any_loss_of_skill():
    lead = np.array([[0, -0.02], [0.02, 0]])
    picked = choose(lead, np.zeros((2, 2)), np.array([0, 0.1]), 0.001)
    assert (picked.pick, picked.chance[0]) == (1, 1)
    assert picked.worth[0] == approx(0.02 - 0.001 * np.log2(1000))


def test_the_stated_chance_comes_true_from_300_markets():
    rng = np.random.default_rng(0)
    read = read_daily(true_skills(500, rng), USD, rng)
    later = MARKETS >= 300
    assert read.stated[later].mean() == approx(read.right[later].mean(), abs=0.05)
    assert read.loss[-1].mean() < 0.001 < read.loss[0].mean()
