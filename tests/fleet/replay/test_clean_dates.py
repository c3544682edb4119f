import re

import pytest

from tests.support.home import UserHome, sighting
from tests.support.models import forecasting

RULES = {"panels": {"enabled": True}, "leaderboard": {"min_groups": 2}}
ANCIENT = {"released": "2020-01-01"}


def season(first_day, markets=60):
    """Each market closes the day after it is seen, and the odd ones end YES."""
    closes_at = f"2026-01-{first_day + 1:02}T00:00:00Z"
    return [
        sighting(f"d{first_day}n{n}", first_day, outcome=("NO", "YES")[n % 2], closes_at=closes_at)
        for n in range(markets)
    ]


def remembering(market, name):
    """The model named "seer" knows how all that was asked before 10 January ended."""
    day, number = map(int, re.search(r"d(\d+)n(\d+)", market["question"]).groups())
    return (1, 99)[number % 2] if name == "seer" and day < 10 else 50


@pytest.fixture
def replay(user, model):
    model.behaviour = forecasting(remembering)
    tape = user.tape(season(1) + season(20))

    def run(dates, *flags):
        plain, seer = model.entry("plain", **ANCIENT), model.entry("seer", released=None) | dates
        ran = user.configure(plain, seer, **RULES).run("replay", tape, *flags)
        return ran, user.run("board", "--json").json

    return run


def skills(board):
    return {row["model"]: row["skill"] for row in board["forecasters"]["models"]}


@pytest.mark.slow
def test_a_model_that_remembers_every_outcome_up_to_its_cutoff_gains_nothing(replay, user):
    ran, board = replay({"cutoff": "2025-12-15"})
    assert "starts on 2026-01-14, the clean date of seer" in ran.err
    assert "leaves out 60 prices and 60 markets" in ran.err
    assert skills(board) == {"plain": 0, "seer": 0} and board["withheld"] is None
    assert board["pick"] and len(user.export("markets")) == 60


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dates", "flags", "reason"),
    [
        ({}, [], "No clean date is known for seer. Give each `released`"),
        ({"released": "2026-01-10"}, ["--from", "2026-01-01"], "clean date of seer (2026-01-10)"),
    ],
)
def test_with_hindsight_the_tables_stand_but_there_is_no_verdict(replay, dates, flags, reason):
    ran, board = replay(dates, *flags)
    assert skills(board)["seer"] > 0.12 and reason in board["withheld"]
    assert board["leader"] is board["forecasters"]["leader"] is board["pick"] is None
    assert reason in " ".join(ran.out.split())


@pytest.mark.slow
def test_a_date_that_is_given_afterwards_is_heeded_and_the_start_stays(replay, user, model):
    replay({})
    model.requests.clear()
    _, board = replay({"released": "2026-01-10"})
    assert "began before the clean date of seer" in board["withheld"]
    _, board = replay(ANCIENT)
    assert board["forecasters"]["leader"] == "seer" and not model.requests
    (user.path / "modelrank.toml").unlink()
    assert user.run("board", "--json").json["forecasters"]["leader"] == "seer"
    user.configure(model.entry("plain"))
    moved = user.attempt("replay", user.path / "tape.csv", "--from", "2026-01-05")
    assert "holds a replay from 2026-01-01" in moved.err


def test_a_tape_that_ends_before_the_clean_date_is_refused(user, model):
    user.configure(model.entry(released="2026-06-01"))
    ran = user.attempt("replay", user.tape(season(1, 2)))
    assert ran.code and "would start on 2026-06-01" in ran.err and not model.requests


@pytest.mark.slow
def test_the_horizon_does_not_apply_to_a_close_within_the_tape(user, model):
    within = sighting("within", outcome="YES", closes_at="2026-06-01T00:00:00Z")
    beyond = sighting("beyond", closes_at="2027-01-01T00:00:00Z")
    early = sighting("early", outcome="YES", closes_at="2027-01-01", resolved_at="2026-02-01")
    user.configure(model.entry("a"), model.entry("b"), **RULES)
    user.run("replay", user.tape([within, beyond, early]))
    assert [row["market"] for row in user.export("answers")] == ["within"] * 2


@pytest.mark.slow
def test_a_replay_shows_the_tapes_evidence_or_says_that_it_has_none(tmp_path, model):
    def told(name, **more):
        user = UserHome(tmp_path / name).configure(model.entry())
        return user.run("replay", user.tape([sighting(**more)])).err

    assert "no evidence" in told("bare")
    assert "no evidence" not in told("informed", evidence="Hives are full.\nBees are calm.")
    assert (
        '{"text": "Hives are full.\\nBees are calm."}' in model.bodies[-1]["messages"][1]["content"]
    )
