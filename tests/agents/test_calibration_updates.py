"""Curves that are brought up to date market by market equal those fitted to a whole history."""

import random
from collections import Counter
from datetime import timedelta

import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression
from sqlmodel import col, select

from modelrank.agents.calibration import Calibrator, Curve, History
from modelrank.config.trading import Calibration
from modelrank.ledger.changes import ChangedMarkets
from modelrank.ledger.database import append
from modelrank.ledger.exclusions import AnswerKey, ExclusionReason, counts, exclude
from modelrank.ledger.outcomes import DECIDED, YES_OR_NO
from modelrank.ledger.tables import Forecast, Market, Model, Resolution, Wakeup
from modelrank.market import resolution
from tests.support.world import World

RULES = Calibration(min_markets=3, blend_markets=2, share_while_new=True)


def whole_fit(forecasts):
    """The definition of the curve: one regression on every (market, raw, happened)."""
    times = Counter(market for market, _, _ in forecasts)
    if len(times) < RULES.min_markets:
        return Curve()
    markets, raw, happened = zip(*forecasts, strict=True)
    model = IsotonicRegression(y_min=0, y_max=1)
    model.fit(raw, np.array(happened, float), [1 / times[market] for market in markets])
    weight = len(times) / (len(times) + RULES.blend_markets)
    return Curve(weight, tuple(model.X_thresholds_), tuple(model.y_thresholds_))


def whole_history(session, model_id, *where):
    query = select(Forecast.market, Forecast.raw, Market.outcome == "YES").join(Market)
    scored = DECIDED, YES_OR_NO, col(Forecast.time) < Market.decided_at, counts(Forecast)
    return session.exec(query.where(Forecast.model_id == model_id, *scored, *where)).all()


def assert_same(curve, expected):
    points = np.linspace(0, 1, 41)
    assert curve.weight == expected.weight
    assert [*map(curve.adjust, points)] == pytest.approx([*map(expected.adjust, points)], abs=1e-12)


def add_forecast(world, strategy, model_id, market, raw, minutes_ago=1):
    with world.ledger.write() as session:
        time = world.clock.now() - timedelta(minutes=minutes_ago)
        wakeup = f"w{len(session.exec(select(Wakeup.id)).all())}"
        who = {"time": time, "strategy": strategy, "model_id": model_id}
        session.add(Wakeup(id=wakeup, **who))
        session.flush()
        said = {"raw": raw, "calibrated": raw, "price": 0.5, "rule": "kelly", "bankroll": 1}
        session.add(Forecast(wakeup=wakeup, market=market, reason="", **who, **said))
    return AnswerKey(market, wakeup)


@pytest.mark.parametrize("seed", range(4))
def test_a_history_changed_in_any_order_gives_the_curve_of_a_whole_fit(seed):
    rng, history, markets = random.Random(seed), History(RULES), {}
    for _ in range(40):
        happened = rng.random() < 0.5
        raws = [rng.choice([0.0, 0.3, 0.1 + 0.2, 0.8, 1.0, rng.random()]) for _ in range(3)]
        change = {f"q{rng.randrange(15)}": [(x, happened) for x in raws[: rng.randrange(4)]]}
        markets |= change
        history.update(change)
        assert_same(history.curve, whole_fit([(m, *x) for m in markets for x in markets[m]]))
    restarted = History(RULES)
    restarted.update(markets)
    assert history.curve.weight and restarted.curve == history.curve


@pytest.mark.slow
def test_curves_follow_outcomes_corrections_exclusions_and_late_forecasts(world, model):
    world.user.mandate("general")
    world.user.mandate("other")
    world.configure(model.entry("one"), model.entry("two"))
    markets = [f"q{n}" for n in range(10)]
    world.offer(*markets)
    pairs = [(name, row.id) for name in ("general", "other") for row in world.rows(Model)]
    rng, calibrator, answers, curves = random.Random(0), Calibrator(RULES), [], set()
    for step in range(60):
        world.pass_time(minutes=5)
        for _ in range(2):
            said = rng.choice(markets), rng.randrange(11) / 10, rng.choice([1, 10**6])
            answers.append(add_forecast(world, *rng.choice(pairs), *said))
        with world.ledger.write() as session:
            if rng.random() < 0.3:
                exclude(session, [rng.choice(answers)], ExclusionReason.IN_PLAY, world.clock.now())
            if rng.random() < 0.1:
                resolution.reopen(session, rng.choice(markets), world.clock.now(), source="test")
        while not world.propose(
            rng.choice(markets), rng.choice(["YES", "NO"] * 3 + ["CANCEL"]), manual=step % 5 == 0
        ):
            pass
        if rng.random() < 0.3:
            world.pay()
        for strategy, model_id in rng.sample(pairs, 2):
            with world.ledger.read() as session:
                curve = calibrator.curve(session, strategy, model_id)
                own = whole_fit(whole_history(session, model_id, Forecast.strategy == strategy))
                shared = whole_fit(whole_history(session, model_id))
            assert_same(curve, own if own.weight else shared)
            curves.add(curve)
    assert len(curves) > 30


@pytest.mark.slow
def test_a_new_outcome_costs_the_database_no_more_after_a_long_history(user, model):
    world = World(user)
    with world.ledger:
        world.configure(model.entry())
        model_id, calibrator, steps = world.rows(Model)[0].id, Calibrator(RULES), []
        for more in (10, 1, 60, 1):
            markets = [f"q{len(steps)}-{n}" for n in range(more)]
            world.offer(*markets)
            for market in markets:
                add_forecast(world, "general", model_id, market, 0.7)
                world.propose(market, "YES")
            world.pay()
            steps.append([])
            with world.ledger.read() as session:
                sqlite = session.connection().connection.driver_connection
                sqlite.set_progress_handler(lambda: steps[-1].append(1), 1)
                curve = calibrator.curve(session, "general", model_id)
                sqlite.set_progress_handler(None, 1)
    assert curve.weight == 72 / 74
    assert 0 < len(steps[3]) <= 1.2 * len(steps[1])


def test_a_row_that_is_committed_after_one_with_a_higher_id_is_not_missed(world, model):
    world.configure(model.entry()).offer("early", "late")
    changes, found = ChangedMarkets(Resolution), []
    step = {"time": world.clock.now(), "kind": "reopened", "source": "test", "evidence": {}}
    for rows in ([step | {"id": 3, "market": "early"}], [step | {"id": 2, "market": "late"}], []):
        with world.ledger.write() as session:
            append(session, Resolution, rows)
            found.append(changes.read(session))
    assert found == [{"early"}, {"late"}, set()]
