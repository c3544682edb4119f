import pytest

from modelrank.agents.calibration import History
from modelrank.config.trading import Calibration
from modelrank.ledger.tables import Forecast
from modelrank.market import resolution

RULES = Calibration()


def fit(forecasts, rules):
    markets, history = {}, History(rules)
    for market, raw, happened in forecasts:
        markets.setdefault(market, []).append((raw, happened))
    history.update(markets)
    return history.curve


def test_thirty_distinct_markets_are_needed_however_often_each_was_forecast():
    history = [(f"q{n}", 0.8, False) for n in range(29)] * 5
    assert fit(history, RULES).adjust(0.8) == 0.8
    assert fit([*history, ("last", 0.8, False)], RULES).adjust(0.8) == pytest.approx(0.8 / 1.3)


def test_each_market_weighs_one():
    history = [(f"q{n}", 0.6, n < 10) for n in range(40)] + [("q0", 0.6, True)] * 99
    weight = 40 / 140
    assert fit(history, RULES).adjust(0.6) == pytest.approx(weight * 0.25 + (1 - weight) * 0.6)


@pytest.mark.slow
def test_calibration_follows_what_is_known_and_its_reversal(world, model):
    eager = {"min_markets": 1, "blend_markets": 1}
    world.configure(model.entry(), calibration=eager, wakeup={"review_hours": 1000})

    def next_forecast():
        world.pass_time(minutes=1)
        world.offer(f"q{len(world.rows(Forecast))}")
        world.wake()
        world.pass_time(minutes=1)
        return world.rows(Forecast)[-1].calibrated

    assert next_forecast() == 0.7
    world.propose("q0", "NO", manual=True)
    assert next_forecast() == 0.7  # a person's word counts once it is paid
    world.pay()
    assert next_forecast() == pytest.approx(0.35)
    with world.ledger.write() as session:
        resolution.reopen(session, "q0", world.clock.now(), source="test")
    assert next_forecast() == 0.7


def test_a_forecast_made_after_the_outcome_teaches_nothing(world, model):
    world.configure(model.entry(), calibration={"min_markets": 1}).offer("late")
    known_at = world.clock.now()
    world.pass_time(minutes=1)
    world.wake()
    world.propose("late", "NO", known_at=known_at)
    world.pay()
    world.offer("next")
    world.wake()
    assert [(f.market, f.calibrated) for f in world.rows(Forecast)][-1] == ("next", 0.7)


@pytest.mark.parametrize(("shared", "expected"), [(False, 0.7), (True, 0.35)])
def test_a_new_pair_may_borrow_its_models_curve(world, model, shared, expected):
    world.user.mandate("general")
    world.user.mandate("honey", "---\nkeywords: honey\n---\nCount the hives.\n")
    eager = {"min_markets": 1, "blend_markets": 1, "share_while_new": shared}
    world.configure(model.entry(), calibration=eager, wakeup={"review_hours": 1000})

    def forecast(strategy, market, outcome):
        world.offer(market)
        world.wake(strategy)
        world.pass_time(minutes=1)
        world.propose(market, outcome)
        world.pay()
        return world.rows(Forecast)[-1].calibrated

    forecast("general", "rain", "NO")
    assert forecast("honey", "honey one", "YES") == pytest.approx(expected)
    assert forecast("honey", "honey two", "YES") == pytest.approx(0.85)
