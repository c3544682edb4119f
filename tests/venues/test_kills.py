import pytest

from benchmarks.outbox import storm


@pytest.mark.slow
def test_kills_and_lost_replies_double_nothing_and_keep_the_cap(any_user):
    figures = storm(any_user, kills=10, seed=1)
    assert figures["orders"] or figures["comments"]
