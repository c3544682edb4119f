"""`run --once`, as a script would call it."""

from modelrank.ledger.tables import Bet, Wakeup


def test_running_twice_wakes_twice(world, model):
    world.configure(model.entry(), wakeup={"review_hours": 0}).offer("a", "b", days=9999)
    first = world.user.run("run", "--once")
    assert first.out == "Wakeups: 1 (0 held, 0 failed). Forecasts: 2. Bets: 2.\n"
    world.user.run("run", "--once")
    assert [wakeup.status for wakeup in world.rows(Wakeup)] == ["forecast"] * 2
    assert len(model.requests) == 2 and world.rows(Bet) and not world.faults()
