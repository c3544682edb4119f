from datetime import UTC, datetime

import pytest

from modelrank.arena.board import board
from modelrank.arena.record import EventResult, FieldAnswer, ModelEntry
from modelrank.arena.standings import pairs, standings

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


def ahead_by(gaps):
    return {
        "a": {str(n): 50.1 + gap for n, gap in enumerate(gaps)},
        "b": {str(n): 50.1 for n in range(len(gaps))},
    }


def confidence_over(events):
    """Each event is a list of fields, as the confidence stated and the score."""
    results = []
    for number, fields in enumerate(events):
        answers = [FieldAnswer("x", 1.0, said, score) for said, score in fields]
        unknown = dict.fromkeys(ModelEntry.__annotations__)
        entry = ModelEntry(**unknown | {"model": "a", "status": "ok", "answers": answers})
        results.append(EventResult(str(number), "fda", "", "", NOON, "scored", {}, [], [], [entry]))
    return board(results).confidence[0]


@pytest.mark.parametrize("gaps", [[0, 0], [20, 20], [20, 20.1], [20, 21, 19], [2] * 40])
def test_few_or_identical_events_leave_a_lead_in_doubt(gaps):
    low, high = pairs(ahead_by(gaps), ["a", "b"])[0].interval
    assert -100 <= low < 0 < high <= 100


def test_two_identical_events_leave_a_score_in_doubt():
    for row in standings(ahead_by([20, 20])):
        assert row.interval[1] - row.interval[0] > 30


def test_a_clear_lead_has_an_interval_without_zero():
    (pair,) = pairs(ahead_by([2, 3, 4] * 10), ["a", "b"])
    assert pair.is_clear and 2 < pair.interval[0] < 3 < pair.interval[1] < 4


@pytest.mark.parametrize(
    "events",
    [
        [[(60, 40), (90, 80)]] * 2,
        [[(60, 0)], [(90, 100)]],
        [[(60, 70), (90, 70)]] * 40,
    ],
)
def test_few_or_identical_events_show_nothing_about_confidence(events):
    found = confidence_over(events)
    assert found.verdict == "not shown" and found.interval[0] < 0 < found.interval[1]
