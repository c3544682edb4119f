"""The forecasters, `versus`, slices and `export answers`, on recorded tapes."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest
from pytest import approx

from modelrank.leaderboard import verdicts
from modelrank.leaderboard.board import build_board, scope_of
from modelrank.leaderboard.facts import DAY
from modelrank.ledger.database import Ledger
from tests.support import reader_verdicts as reader
from tests.support.contest import contest
from tests.support.home import UserHome, real_data, sighting


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    return contest(UserHome(tmp_path_factory.mktemp("contest")))


def board_of(user):
    return user.run("board", "--json").json


def words(ran):
    return " ".join(ran.out.split())


@pytest.mark.slow
def test_five_real_models_have_a_pick_and_no_leader(user):
    user.configure().run("replay", real_data("blf/tape.csv"))
    board = board_of(user)
    assert board["leader"] is board["forecasters"]["leader"] is None
    assert [
        f"{m['model']} {m['skill']:+.4f} {m['margin']:.4f} {m['paper_profit']:+.0f} "
        f"{m['cost_usd']:.2f} {m['markets']} {m['groups']}"
        for m in board["forecasters"]["models"]
    ] == [
        "gemini-3-flash +0.0087 0.0197 +4464 13.08 175 129",
        "claude-sonnet-4.6 +0.0003 0.0249 +2204 63.01 175 129",
        "gpt-5.4 -0.0048 0.0273 +710 57.75 175 129",
        "gemini-3.1-pro -0.0078 0.0329 +3801 31.18 175 129",
        "kimi-k2.5 -0.0260 0.0379 -2264 7.88 175 129",
    ]
    assert [
        f"{x['model']} {x['worth']:.5f} {x['chance']:.3f}" for x in board["candidates"][1:]
    ] == [
        "gemini-3.1-pro 0.01380 0.920",
        "claude-sonnet-4.6 0.00987 0.943",
        "gpt-5.4 0.01358 0.957",
        "kimi-k2.5 0.02461 0.991",
    ]
    printed = user.run("board")
    assert words(printed).startswith(
        "Use gemini-3-flash, at $0.075 a question. It is 92% likely to be a better choice than "
        "gemini-3.1-pro, at $0.18. It is not shown to beat the market's price. The next best "
        "choice, though easier to rule out, is claude-sonnet-4.6."
    )
    assert len(printed.out.splitlines()) < 24 and "years" not in printed.out
    outdone = "Both worse so far and more expensive: gemini-3.1-pro, claude-sonnet-4.6, gpt-5.4."
    assert outdone in words(user.run("board", "--full"))
    found = user.run("versus", "gemini-3-flash", "kimi-k2.5", "--json").json
    assert list(found["skill"].values()) == approx([0.03469, 0.03733, None], abs=5e-6)
    assert list(found["paper_profit"].values()) == approx([38.44, 48.53, None], abs=5e-3)


def test_the_board_gives_both_answers_and_what_to_deploy(played):
    ran = played.run("board", "--full")
    assert max(map(len, ran.out.splitlines())) <= 80
    assert "Best forecaster: seer leads. seer is ahead of dabbler by 0.1" in words(ran)
    assert "Best value: " in words(ran)
    assert "dabbler costs $0.005 a question against $0.04 for seer, and is at most" in words(ran)
    rows = board_of(played)["forecasters"]["models"]
    assert [(row["model"], row["on_frontier"]) for row in rows] == [
        ("seer", True),
        ("dabbler", True),
        ("fool", False),
    ]


def test_a_row_waits_for_its_outcome_and_for_the_close_that_it_knew(played):
    rows = [row for row in played.export("answers") if row["model"] == "seer"]
    waiting = {row["market"]: row["skill"] for row in rows if row["counts"] == "false"}
    assert waiting == dict.fromkeys(["q0a", "q0b", "q1a", "q1b"], "")
    seer = board_of(played)["forecasters"]["models"][0]
    assert (seer["markets"], seer["waiting"]) == (66, 4)
    assert sum(float(row["paper_profit"] or 0) for row in rows) == approx(seer["paper_profit"])


def test_a_hold_or_an_unreadable_reply_scores_nothing_and_keeps_its_cost(played):
    lapses = [row for row in played.export("answers") if row["status"] != "ok"]
    assert sorted(row["status"] for row in lapses) == ["hold", "hold", "invalid", "invalid"]
    assert {(x["skill"], x["paper_profit"], x["cost_usd"]) for x in lapses} == {
        ("0.0", "0.0", "0.005")
    }


def test_a_reader_gets_the_differences_from_the_exports(played):
    markets = {market["id"]: market for market in played.export("markets")}
    outcomes = {x: m["outcome"] == "YES" for x, m in markets.items() if m["outcome"]}
    answers, now = played.export("answers"), datetime(2026, 2, 1, tzinfo=UTC)
    found = played.run("versus", "dabbler", "SEER", "--json").json
    assert (found["markets"], found["waiting"], found["skill"]["better"]) == (64, 4, "seer")
    for name in ("skill", "paper_profit", "paper_per_usd"):
        per_usd = name == "paper_per_usd"
        sides = ([x for x in answers if x["model"] == model] for model in ("dabbler", "seer"))
        rows = [reader.panel_rows(own, markets, outcomes, now, name, per_usd) for own in sides]
        lead = (reader.lead if per_usd else reader.paired)(*rows)
        assert found[name]["difference"] == approx(lead.difference)
        assert found[name]["margin"] == approx(reader.margin(lead))
    assert found["history"][-1]["skill"]["margin"] == approx(found["skill"]["margin"])
    apart = [abs(x["a"]["probability"] - x["b"]["probability"]) for x in found["disagreements"]]
    assert len(apart) == 10 and apart == sorted(apart, reverse=True) and apart[-1] > 0.25


@pytest.mark.slow
def test_paper_value_starts_when_both_were_in_the_pool(user):
    said = {"probability": 0.9, "cost_usd": 0.1}
    rows = [sighting("early", 1, model="old", outcome="NO", **said)]
    rows += [sighting("late", 2, model=model, outcome="YES", **said) for model in ("old", "new")]
    user.configure().run("replay", user.tape(rows))
    found = user.run("versus", "old", "new", "--json").json
    assert found["paper_per_usd"] == {"difference": 0, "margin": 0, "better": None}


@pytest.mark.slow
def test_slices_split_the_rows_and_name_no_leader(played):
    subjects = played.run("board", "--json", "--by", "subject").json["by_subject"]
    assert {x["name"]: x["markets"] for x in subjects} == {"other": 22, "politics": 22, "sport": 22}
    horizons = played.run("versus", "seer", "fool", "--json").json["by_horizon"]
    assert {x["name"]: x["markets"] for x in horizons} == {"2 to 7 days": 10, "7 to 30 days": 56}
    assert "better" not in horizons[0]["skill"] and "rank_range" not in subjects[0]["models"][0]
    assert "Horizon: 2 to 7 days" in words(played.run("board", "--by", "horizon"))
    assert "sport 22 +0." in words(played.run("versus", "seer", "fool", "--by", "Subject"))
    assert {row["category"] for row in played.export("tape")} == {"sport", "politics", ""}


def test_an_unknown_name_lists_the_known_ones(played):
    ran = played.attempt("versus", "seer", "sear")
    assert ran.code and 'no model "sear". This ledger has: dabbler, fool, seer.' in ran.err
    assert "two different models" in played.attempt("versus", "seer", "Seer").err


def test_a_ledger_without_panels_says_so(lite_betting):
    missing, user = "No panel is on record", lite_betting.user
    assert missing in user.attempt("versus", "a", "b").err
    assert missing in words(user.run("board")) and missing in words(
        user.run("board", "--by=subject")
    )
    assert board_of(user)["forecasters"] == {"leader": None, "race": None, "models": []}


@pytest.mark.slow
def test_a_wait_is_told_only_from_a_live_record_of_a_week(user):
    """Twenty markets over ten days, each of which closes 31 days after its panel."""
    days = [1] * 10 + [11] * 10
    rows = [
        sighting(f"q{n}", day, model=model, probability=0.6, cost_usd=0.1)
        | {"closes_at": f"2026-02-{day:02}T00:00:00Z"}
        for n, day in enumerate(days)
        for model in "ab"
    ]
    user.configure().run("replay", user.tape(rows))
    replayed, text = board_of(user), words(user.run("board"))
    assert replayed["race"]["days"] is replayed["forecasters"]["race"]["days"] is None
    assert "a against b has 0." in text and "at this pace" not in text

    with Ledger(user.home.ledger_url) as ledger, ledger.read() as session:
        scope = scope_of(session, user.home.settings(), datetime(2026, 1, 11, tzinfo=UTC))
    board = build_board(replace(scope, replay=False))
    wait = 31 + 14 * (0.155 / 0.012) ** 2 / 2 - 10
    assert board.forecasters.race.days == approx(wait, abs=1)
    assert board.race.days == 31 + 30 / 2 - 10
    value, skill = (told.reason for told in verdicts.both(board))
    assert "a against b has 0; at this pace there will be enough in about 36 days." in value
    assert "a typical gap of 0.012 should show in about 3 years." in skill

    young = build_board(replace(scope, replay=False, time=scope.time - 4 * DAY))
    assert young.race.days is young.forecasters.race.days is None
    assert not any("at this pace" in told.reason for told in verdicts.both(young))


@pytest.mark.slow
def test_a_loss_never_leads_in_value_however_much_was_spent(user):
    rows = [
        sighting(f"q{n}", 1 + n % 28, model=model, probability=said, cost_usd=usd, outcome="NO")
        | {"strategy": f"{model}-{n}"}
        for n in range(40)
        for model, said, usd in (("poor", 0.56, 0.001), ("awful", 0.9, 0.1))
    ]
    user.configure().run("replay", user.tape(rows))
    board = board_of(user)
    assert board["race"]["difference"] > board["race"]["margin"]
    assert board["leader"] is None
    assert [(row["model"], row["rank_range"]) for row in board["models"]] == [
        ("awful", [1, 2]),
        ("poor", [1, 2]),
    ]
    assert "Best value: No model has made a profit." in words(user.run("board"))
    pair = user.run("versus", "awful", "poor", "--json").json
    assert pair["paper_per_usd"]["difference"] > pair["paper_per_usd"]["margin"]
    assert (pair["paper_per_usd"]["better"], pair["skill"]["better"]) == (None, "poor")
