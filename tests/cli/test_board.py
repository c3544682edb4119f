"""Ties, thin records and leaders, in the table and in JSON."""

from subprocess import PIPE

import pytest

from modelrank.ledger import meta
from modelrank.ledger.database import Ledger
from tests.support.home import sighting

LONG = "vendor/a-very-long-model-name-2026-01-01-preview"


def contest(betting, groups, min_groups):
    """`a` is always right and the long name always wrong, at a cost that makes ratios wide."""
    local = {"name": LONG, "model": "openai/long", "tokens_per_second": 1.0}
    betting.pool("a", local, leaderboard={"min_groups": min_groups})
    for number, group in enumerate(groups):
        betting.world.offer(market := f"m{number}", group=group, mirrored=True)
        betting.bet("a", market, "YES", 50)
        betting.bet(LONG, market, "NO", 50, "t")
        betting.forecast("a", market, 0.8)
    markets = [f"m{number}" for number in range(len(groups))]
    betting.call("a", 0.0013, source="list", on=markets)
    betting.call(LONG, 0.0011, on=markets)
    betting.on_day(1)
    for number in range(len(groups)):
        betting.world.propose(f"m{number}", "YES")
    table = betting.user.run("board", "--full").out
    assert max(map(len, table.splitlines())) <= 80
    return betting.board(), " ".join(table.split())


@pytest.mark.slow
def test_a_clear_lead_is_named(lite_betting):
    board, text = contest(lite_betting, list("abcdefghijklmnopqrstuvwxyz"), min_groups=10)
    assert [row["rank_range"] for row in board["models"]] == [[1, 1], [2, 2]]
    assert board["leader"] == "a"
    for words in (
        "Best value: a leads. a is ahead of",
        "(market) 0.250",
        "(coin flip)",
        "* Local model",
        "† At list price",
    ):
        assert words in text


@pytest.mark.slow
def test_the_same_bets_on_two_events_are_a_tie(lite_betting):
    board, text = contest(lite_betting, list("ab" * 6), min_groups=2)
    assert board["leader"] is None
    assert [row["tied_with"] for row in board["models"]] == [[LONG], ["a"]]
    assert "1-2 a" in text and "A range of ranks is a tie" in text


@pytest.mark.slow
def test_a_thin_record_says_how_much_more_it_needs(lite_betting):
    board, text = contest(lite_betting, list("abcdefghijkl"), min_groups=30)
    rows = [(r["too_early"], r["groups_needed"], r["rank_range"]) for r in board["models"]]
    assert rows == [(True, 18, [1, 2])] * 2
    assert "too early" in text and "a about 18 more" in text and "leads" not in text


def test_an_empty_ledger_says_what_to_do(user):
    assert "modelrank demo" in user.run("board").out
    assert user.run("board", "--json").json["models"] == []


def test_an_unused_home_points_to_the_demos_ledger(user):
    Ledger(user.home.demo.ledger_url).close()
    command = f"modelrank --home {user.path / 'demo'} board"
    assert command in user.run("board").out
    ran = user.run("board", "--json")
    assert ran.json["models"] == [] and command in ran.err
    with Ledger(user.home.ledger_url) as ledger, ledger.write() as session:
        meta.claim(session, "live")
    assert command not in user.run("board").out


@pytest.mark.slow
def test_the_board_imports_only_what_it_needs(user):
    user.run("board")  # a new ledger needs Alembic
    timed = {"PYTHONPROFILEIMPORTTIME": "1"}
    process = user.start("board", env=timed, stdout=PIPE, stderr=PIPE)
    imported = {line.rpartition("|")[2].strip() for line in process.communicate()[1].splitlines()}
    assert process.returncode == 0 and "numpy" in imported
    assert not imported & {"alembic", "fastapi", "httpx", "litellm", "scipy", "structlog"}


@pytest.mark.slow
def test_the_board_and_an_export_are_utf8_in_any_locale(user):
    rows = [sighting("Zürich", model="sage", probability=0.8, cost_usd=0.01, outcome="YES")]
    user.run("replay", user.tape(rows))
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for command, expected in {"board --full": "±", "export markets": "Zürich"}.items():
        process = user.start(*command.split(), env=ascii_only, stdout=PIPE, encoding="utf-8")
        assert expected in process.communicate()[0] and process.returncode == 0
