import random

import pytest
from sqlmodel import text

from modelrank.ledger.tables import Bet, Forecast, Market, Payout, Position, Resolution, Strategy
from modelrank.market import resolution
from modelrank.market.exchange import Account, Order, Refused
from tests.support.models import forecasting


def cash(world):
    return world.rows(Strategy)[0].cash


def test_a_native_price_stays_moved_and_a_mirror_returns(world, model):
    world.configure(model.entry()).offer("native")
    world.offer("mirror", mirrored=True)
    world.wake()
    moved = {bet.market: bet.price_after for bet in world.rows(Bet)}
    assert {m.id: m.price for m in world.rows(Market)} == {"mirror": 0.5, "native": moved["native"]}
    assert 0.5 < moved["mirror"] < 0.7


def test_a_trade_through_flat_is_two_bets_of_two_positions(world, model):
    world.configure(model.entry()).offer("a")
    world.wake()
    world.pass_time(days=2)
    model.behaviour = forecasting(20)
    world.wake()
    first, closing, opening = world.rows(Bet)
    assert (closing.side, closing.shares, closing.redeemed) == ("NO", first.shares, first.shares)
    assert closing.position_opened_at == first.time and opening.position_opened_at == opening.time
    assert world.rows(Position)[0].shares == -opening.shares
    assert cash(world) == pytest.approx(10_000 - opening.stake)
    assert world.faults() == []


@pytest.mark.parametrize(
    ("outcome", "pays"), [("YES", 1), ("NO", 0), ("MKT", 0.25), ("CANCEL", None)]
)
def test_each_outcome_is_paid_once_and_only_after_the_delay(world, model, outcome, pays):
    world.configure(model.entry()).offer("a")
    world.wake()
    (bet,) = world.rows(Bet)
    world.propose("a", outcome, pays if outcome == "MKT" else None)
    with world.ledger.write() as session:
        assert not resolution.pay(session, "a", world.clock.now())
    world.pay()
    with world.ledger.write() as session:
        assert not resolution.pay(session, "a", world.clock.now())
    profit = 0 if pays is None else pays * bet.shares - bet.stake
    assert cash(world) == pytest.approx(10_000 + profit)
    assert world.faults() == []


def test_yes_on_monday_reopened_on_tuesday_cancelled_on_friday(world, model):
    world.configure(model.entry()).offer("a")
    world.wake()
    before = cash(world)
    world.propose("a", "YES")
    world.pay()
    with world.ledger.write() as session:
        resolution.reopen(session, "a", world.clock.now(), source="test")
    assert cash(world) == pytest.approx(before) and world.rows(Market)[0].status == "open"
    world.propose("a", "CANCEL")
    world.pay()
    assert cash(world) == pytest.approx(10_000)
    kinds = [step.kind for step in world.rows(Resolution)]
    assert kinds == ["proposed", "paid", "reopened", "proposed", "paid"]
    assert [payout.reversal for payout in world.rows(Payout)] == [False, True, False]
    assert world.faults() == []


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (lambda world: world.propose("a", "YES"), "closed"),
        (lambda world: world.pass_time(minutes=50), "closed"),
        (lambda world: world.pass_time(minutes=31), "stale"),
        (lambda world: world.pass_time(minutes=61), "answer too old"),
        (lambda world: world.offer("a", price=0.69, mirrored=True), "edge under the minimum"),
    ],
)
def test_state_and_price_are_checked_again_after_the_call(world, model, change, rule):
    world.configure(model.entry(), exchange={"max_price_age_minutes": 30})
    world.offer("a", mirrored=True, days=1 / 32)

    def meanwhile(body):
        change(world)
        return forecasting(70)(body)

    model.behaviour = meanwhile
    world.wake()
    assert [forecast.rule for forecast in world.rows(Forecast)] == [rule]
    assert world.rows(Bet) == []


@pytest.mark.parametrize(("stake", "why"), [(101, "short"), (0, "above zero"), (1e6, "price")])
def test_an_order_that_breaks_a_rule_is_refused(world, model, stake, why):
    world.configure(model.entry(), strategies={"starting_cash": 100}).offer("a")
    with world.ledger.write() as session, pytest.raises(Refused, match=why):
        order = Order("a", "YES", stake, 0.9, "w", None)
        rules = world.fleet.settings.exchange
        with Account(session, "general", ["a"]) as account:
            account.fill(order, world.clock.now(), rules)
    assert cash(world) == 100


@pytest.mark.parametrize("seed", range(3))
def test_mana_is_conserved_whatever_happens(world, model, seed):
    rng, markets = random.Random(seed), ["a", "b", "c", "d"]
    model.behaviour = forecasting(lambda *_: rng.randint(0, 100))
    world.user.mandate("one")
    world.user.mandate("two")
    bold = {"market_cap": 1, "group_cap": 1, "kelly_fraction": 1}
    world.configure(model.entry(), sizing=bold, strategies={"starting_cash": 800})
    world.offer("a", "b", days=900)
    for _ in range(25):
        world.pass_time(days=1)
        world.offer("c", "d", price=rng.random(), mirrored=True, days=900)
        floors = [min(0, strategy.cash) for strategy in world.rows(Strategy)]
        world.wake(rng.choice(["one", "two"]))
        assert all(s.cash >= floor for s, floor in zip(world.rows(Strategy), floors, strict=True))
        if rng.random() < 0.4:
            outcome = rng.choice(["YES", "NO", "MKT", "CANCEL"])
            world.propose(rng.choice(markets), outcome, 0.3 if outcome == "MKT" else None)
            world.pay()
        with world.ledger.write() as session:
            resolution.reopen(session, rng.choice(markets), world.clock.now(), source="test")
        held = [s.cash for s in world.rows(Strategy)] + [m.house for m in world.rows(Market)]
        assert sum(held) == pytest.approx(1600, abs=1e-7)
    assert len(world.rows(Bet)) > 20 and world.faults() == []


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        ("UPDATE strategies SET cash = cash + 1", "cash of general"),
        ("UPDATE bets SET shares = shares + 1", "bet 1 shares"),
        ("DELETE FROM bets", "forecast 1"),
        ("UPDATE payouts SET amount = 1", "payout to general"),
        ("UPDATE markets SET outcome = 'NO'", "market a"),
        ("UPDATE markets SET price = 0.9", "market a price"),
        ("DELETE FROM calls", "wakeup general-1"),
    ],
)
def test_the_audit_names_what_was_damaged(world, model, damage, named):
    world.configure(model.entry()).offer("a")
    world.wake()
    world.propose("a", "YES")
    world.pay()
    with world.ledger.write() as session:
        session.execute(text(damage))
    ran = world.user.attempt("audit")
    assert ran.code == 1 and named in ran.out


def test_a_wakeup_that_was_taken_over_trades_once_when_its_first_worker_returns(world, model):
    def overtaken(body):
        model.behaviour = forecasting(70)
        world.wake()
        return forecasting(20)(body)

    model.behaviour = overtaken
    world.configure(model.entry()).offer("a")

    assert world.wake().status == "forecast" and len(model.requests) == 2
    assert [forecast.raw for forecast in world.rows(Forecast)] == [0.7]
    assert [bet.side for bet in world.rows(Bet)] == ["YES"] and world.faults() == []
