from modelrank.grid.standings import standings
from tests.support.grid import call, hourly, scored

RISING = hourly(*range(100, 200))


def ranks(hours, cell="1H-1h"):
    """The price only rises. `a` is wrong one time in ten, and `b` seven times."""
    calls = [
        call(hour, "short" if hour % 10 < wrong else "long", model=model, cell=cell)
        for hour in range(hours)
        for model, wrong in (("a", 1), ("b", 7))
    ]
    calls.append(call(0, "sideways", model="idle"))
    return {row.model: row.rank_range for row in standings(scored(calls, BTC=RISING))}


def test_a_clear_lead_is_ranked_from_thirty_blocks():
    assert ranks(60) == {"a": (1, 1), "b": (2, 2), "idle": None}
    assert ranks(29)["a"] == (1, 2)


def test_calls_that_overlap_are_one_piece_of_evidence():
    assert ranks(60, "4H-1h")["a"] == (1, 2)
