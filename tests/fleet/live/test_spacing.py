import pytest

from modelrank.fleet.live.spacing import Spacing


def waits(lasted, at_a_time):
    spacing = Spacing()
    for seconds in lasted:
        spacing.note(seconds)
    return [spacing.book(100.0, at_a_time) for _ in range(3)]


@pytest.mark.parametrize(
    ("lasted", "at_a_time", "gap"),
    [([], 8, 0), ([1, 3], 20, 0.09), ([1, 3], 200, 0.009), ([60], 8, 0.1)],
)
def test_wakeups_that_arrive_together_start_apart(lasted, at_a_time, gap):
    assert waits(lasted, at_a_time) == pytest.approx([0, gap, 2 * gap])


def test_a_wakeup_that_comes_alone_does_not_wait():
    spacing = Spacing()
    spacing.note(60)
    assert [spacing.book(now, 8) for now in (100.0, 101.0)] == [0, 0]
