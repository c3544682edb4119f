import json
import random

import pytest

from modelrank.agents import panels
from modelrank.agents.calibration import Calibrator, Curve
from modelrank.agents.opening import open_wakeup
from modelrank.ledger.tables import Assignment, Call, Forecast
from modelrank.ledger.tables.market_events import EventAnswer
from modelrank.ledger.tables.panels import PanelAnswer
from tests.support.events import offer_choice, rung
from tests.support.models import events_in, forecasting, markets_in
from tests.support.world import World

TWENTY = {f"team {n:02}": 0.05 for n in range(20)}


@pytest.fixture
def lite(user):
    world = World(user)
    with world.ledger:
        yield world


def test_an_event_is_answered_whole_and_mended_whatever_the_group_size(world, model):
    model.behaviour = forecasting(lambda leg, _: 100 if leg["outcome"] == "team 00" else 60)
    world.configure(model.entry(), wakeup={"group_size": 3})
    offer_choice(world, TWENTY)
    assert world.wake().forecasts == 20
    assert world.wake() is None
    assert [x.raw for x in world.rows(Forecast)] == pytest.approx([100 / 1240] + [60 / 1240] * 19)
    traded = next(x for x in world.rows(EventAnswer) if not x.on_panel)
    assert traded.moved == pytest.approx(1 - 100 / 1240)
    assert json.loads(world.rows(Call)[0].reply)["e1"]["percent_by_outcome"]["o2"] == 60
    assert world.faults() == []


def test_the_least_likely_legs_are_one_remainder_and_do_not_stay_due(lite, model):
    lite.configure(model.entry(), wakeup={"max_legs": 2})
    prices = {"a": 0.1, "b": 0.5, "c": 0.3, "d": 0.05}
    offer_choice(lite, prices, one_of=prices)
    lite.wake()
    assert [x.market for x in lite.rows(Forecast)] == ["b", "c"]
    assert events_in(model.bodies[0])["e1"]["not_listed"] == "2 more outcomes, priced at 15% in all"
    assert "At most one" in model.bodies[0]["messages"][1]["content"]
    lite.pass_time(minutes=1)
    assert lite.wake() is None


def test_a_leg_that_is_added_or_settled_changes_only_later_answers(lite, model):
    model.behaviour = forecasting(20)
    lite.configure(model.entry())
    offer_choice(lite, {"a": 0.4, "b": 0.4}, one_of="abc")
    lite.wake()
    lite.pass_time(minutes=1)
    offer_choice(lite, {"c": 0.2}, one_of="abc")
    lite.propose("a", "NO")
    lite.wake()
    answers = [(x.markets, x.probabilities) for x in lite.rows(EventAnswer)]
    assert answers == [(["a", "b"], [0.2, 0.2]), (["b", "c"], [0.5, 0.5])]


def test_a_paid_reply_is_read_against_the_event_as_it_was_asked(lite, model):
    lite.configure(model.entry())
    offer_choice(lite, {"a": 0.4, "b": 0.4})
    with lite.ledger.write() as session:
        plan = open_wakeup(session, lite.fleet, "general", None)
    plan.entrant.answer(plan.brief, plan.attempt(lite.fleet))
    with lite.ledger.write() as session:
        assert open_wakeup(session, lite.fleet, "general", None).brief.events == plan.brief.events
    offer_choice(lite, {"c": 0.2}, one_of="abc")
    assert lite.wake().forecasts == 2
    assert len(model.bodies) == 1


def test_a_small_event_shares_a_wakeup_and_a_panel_answers_it_whole(lite, model):
    lite.configure(model.entry("one"), model.entry("two"), panels={"enabled": True})
    offer_choice(lite, {"a": 0.6, "b": 0.39, "longshot": 0.001})
    lite.offer("rain")
    lite.wake()
    panels.ask_all(lite.fleet)
    assert [(len(markets_in(x)), len(events_in(x))) for x in model.bodies] == [(1, 1)] * 2
    seated = [x.probabilities for x in lite.rows(EventAnswer) if x.on_panel]
    assert seated == [pytest.approx([1 / 3] * 3)] * 2
    on_a = [x.probability for x in lite.rows(PanelAnswer) if x.market == "a"]
    assert on_a == pytest.approx([1 / 3] * 2)


def test_every_leg_reaches_the_same_strategy(lite, model):
    lite.user.mandate("general")
    lite.user.mandate("bees", "---\nkeywords: honey, bees\n---\nCount the hives.\n")
    lite.configure(model.entry())
    offer_choice(lite, {"milk": 0.3, "tea": 0.3})
    offer_choice(lite, {"honey": 0.3})
    assert [x.strategy for x in lite.rows(Assignment)] == ["bees"] * 3


@pytest.mark.slow
def test_any_curve_leaves_a_choice_coherent_and_mana_conserved(lite, model, monkeypatch):
    dice = random.Random(3)

    def any_curve(*_):
        return Curve(dice.random(), (0, 0.2, 1), tuple(sorted(dice.random() for _ in range(3))))

    monkeypatch.setattr(Calibrator, "curve", any_curve)
    model.behaviour = forecasting(lambda *_: dice.randint(0, 100))
    lite.configure(model.entry())
    for n in range(8):
        labels = [f"{n}-{leg}" for leg in range(dice.randint(2, 9))]
        offer_choice(lite, dict.fromkeys(labels, 0.2), f"e{n}", labels)
        lite.wake()
        made = [x for x in lite.rows(Forecast) if x.market in labels]
        assert sum(x.calibrated for x in made) == pytest.approx(1)
        assert [x.calibrated for x in made] != [x.raw for x in made]
        winner = dice.choice(labels)
        for label in labels:
            lite.propose(label, "YES" if label == winner else "NO")
    lite.pay()
    assert lite.faults() == []


@pytest.mark.slow
def test_an_algorithm_trades_a_tapes_ladder_that_is_out_of_order(user, model):
    front = "algorithm: modelrank.strategies.algorithmic.consistency:LadderConsistency"
    user.mandate("ladders", f"---\n{front}\n---\nMend them.\n")
    user.configure(model.entry())
    user.run("replay", user.tape([rung(1, price=0.9), rung(2, price=0.3), rung(3, price=0.6)]))
    bets = {x["market"]: x["side"] for x in user.export("bets")}
    assert bets == {"rate-2": "YES", "rate-3": "NO"}
