"""What a move, a cancellation or a correction does to the arena's record, and what it does not."""

import pytest

from modelrank.arena import predicting
from tests.support.arena import add_meeting, answer, board, entries
from tests.support.browser import words
from tests.support.models import failure


@pytest.fixture
def meeting(arena, model):
    model.behaviour = lambda body: answer()
    add_meeting(arena.configure(model.entry(attempts=1)).user)
    return arena.user


@pytest.mark.parametrize("retry", [None, failure(500), answer()], ids=["none", "fails", "answers"])
def test_a_failure_before_the_true_time_keeps_its_zero(meeting, arena, model, retry):
    model.behaviour = lambda body: failure(500)
    predicting.tick(arena.router)
    arena.pass_time(hours=2)
    if retry:
        model.behaviour = lambda body: retry
        meeting.run("resume", "--model", "small")
        meeting.attempt("arena", "predict", "fomc")
        assert len(model.requests) == 2
    meeting.run("arena", "move", "fomc", "2026-01-01T01:00Z")
    meeting.run("arena", "actual", "fomc", "decision=cut")
    row = board(meeting)["small"]
    assert (row["avg_score"], row["failed"], row["missed"]) == (0, 1, 0)


def test_a_locked_failure_after_the_true_time_is_not_scored(meeting, arena, model):
    model.behaviour = lambda body: failure(500)
    arena.pass_time(hours=2)
    predicting.tick(arena.router)
    arena.pass_time(days=1)
    predicting.tick(arena.router)
    meeting.run("arena", "actual", "fomc", "decision=cut")
    assert entries(meeting)["small"]["score"] == 0
    meeting.run("arena", "move", "fomc", "2026-01-01T01:00Z")
    assert entries(meeting)["small"]["score"] is None


@pytest.mark.slow
def test_a_corrected_source_is_kept_and_claims_no_effect(meeting, arena, site):
    meeting.run("arena", "predict")
    arena.pass_time(days=1)
    for source in ("A rumour", "The statement", "The statement"):
        meeting.run("arena", "actual", "fomc", "decision=cut", "--source", source)
    client = site(meeting)
    event = client.get("/api/arena/events/fomc").json()
    assert [(each["source"], each["current"]) for each in event["actuals"]] == [
        ("A rumour", False),
        ("The statement", True),
    ]
    assert "the source of decision was corrected" in words(client, "/arena/events/fomc")
    assert "affected these figures" not in words(client, "/arena")


@pytest.mark.slow
def test_a_cancelled_event_adds_no_tokens_and_its_correction_claims_no_effect(meeting, arena, site):
    meeting.run("arena", "predict")
    assert board(meeting)["small"]["avg_tokens"] > 0
    meeting.run("arena", "cancel", "fomc")
    arena.pass_time(days=1)
    for decision in ("cut", "hold"):
        meeting.run("arena", "actual", "fomc", f"decision={decision}", "--source", "The statement")
    row = board(meeting)["small"]
    assert (row["avg_tokens"], row["avg_seconds"], row["cost_usd"] > 0) == (None, None, True)
    assert "affected these figures" not in words(site(meeting), "/arena")


@pytest.mark.slow
def test_a_score_just_under_the_mark_is_not_rounded_up_to_it(meeting, arena, site):
    meeting.run("arena", "predict")
    arena.pass_time(days=1)
    meeting.run("arena", "actual", "fomc", "rate_change=-40.02")
    assert "69.96 incorrect" in words(site(meeting), "/arena/events/fomc")
    assert "70.0" not in meeting.run("arena", "show", "fomc").out
