import pytest

from modelrank.feeds import table
from modelrank.feeds.tape import read_tape
from modelrank.ledger.seal import seal
from modelrank.ledger.tables import Forecast, Quote
from modelrank.mirrors.thinning import thin_quotes


@pytest.fixture
def fleet(world, model):
    return world.configure(model.entry(), wakeup={"review_hours": 0})


def quote(world, *prices, **more):
    for price in prices:
        world.pass_time(minutes=10)
        world.offer("a", mirrored=True, price=price, **more)


def thin(world, **later):
    world.pass_time(**later)
    thin_quotes(world.ledger, world.clock.now())
    return [row.price for row in world.rows(Quote)]


def test_a_day_keeps_its_opening_swing_last_price_and_what_a_forecast_met(fleet):
    thin(fleet)
    quote(fleet, 0.5, 0.51, 0.52, 0.53)
    fleet.wake()
    quote(fleet, 0.54, 0.9, 0.8, 0.55, 0.56)
    fleet.pass_time(days=1)
    quote(fleet, 0.57, 0.58, 0.59)
    head = seal(fleet.ledger)
    assert len(thin(fleet, days=1)) == 12
    assert thin(fleet, days=1) == [0.5, 0.53, 0.9, 0.56, 0.57, 0.58, 0.59]
    assert thin(fleet, days=30) == thin(fleet) == [0.5, 0.53, 0.9, 0.56, 0.59]
    assert [row.price for row in fleet.rows(Forecast)] == [0.53]
    fleet.user.run("audit", "--head", head)


def test_quotes_stored_before_thinning_began_all_stay(fleet):
    quote(fleet, 0.5, 0.51, 0.52, 0.53)
    assert len(thin(fleet, days=10)) == 4
    quote(fleet, 0.54, 0.55, 0.56)
    assert thin(fleet, days=10) == [0.5, 0.51, 0.52, 0.53, 0.56]


@pytest.mark.slow
def test_a_tape_too_large_to_read_back_is_shortened(fleet, monkeypatch):
    user, rules = fleet.user, "The rules. " * 50
    for _ in range(3):
        quote(fleet, 0.5, 0.51, 0.52, 0.53, description=rules)
        fleet.wake()
        fleet.pass_time(days=1)
    whole = user.run("export", "tape")
    assert not whole.err

    def exported_within(limit):
        monkeypatch.setattr(table, "MAX_BYTES", limit)
        ran = user.run("export", "tape")
        assert "--whole" in ran.err
        tape = read_tape(user.write("short.csv", ran.out))
        assert tape.listings[0].description == rules.strip()
        return len(ran.out), [call.wakeup for call in tape.calls]

    size, calls = exported_within(len(whole.out) - 1)
    assert calls == ["general-1", "general-2", "general-3"]
    assert exported_within(size - 1)[1] == ["general-2", "general-3"]
    assert user.run("export", "tape", "--whole").out == whole.out
