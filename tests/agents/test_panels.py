import json
from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelrank.agents import panels
from modelrank.agents.panel_rates import rates
from modelrank.config.settings import Settings
from modelrank.ledger.tables import Bet, Call, DailySpend, Forecast, Model, Strategy, Wakeup
from modelrank.ledger.tables.panels import PanelAnswer, PanelSeat
from modelrank.router import spend
from tests.support.home import sighting
from tests.support.models import failure, forecasting, markets_in

ON = {"enabled": True}
VIEWS = {"a": 60, "b": 70, "c": 80}


def own_view(body):
    return forecasting(VIEWS[body["model"]], notes=body["model"])(body)


@pytest.fixture
def trio(world, model):
    model.behaviour = own_view
    return world.configure(*(model.entry(name, attempts=1) for name in VIEWS), panels=ON)


def names(world):
    return {row.id: row.name for row in world.rows(Model)}


def rolled(world):
    return names(world)[world.rows(Wakeup)[0].model_id]


def sit(world):
    for model_id in names(world):
        panels.ask_member(world.fleet, model_id)


def answers(world):
    named = names(world)
    return {(x.market, named[x.model_id]): x for x in world.rows(PanelAnswer)}


def test_every_model_answers_the_same_brief_and_only_the_rolled_one_trades(trio, model):
    trio.offer("m", "n")
    trio.offer("far", days=31)
    trio.offer("sure", price=0.99)
    trio.wake()
    assert len(model.requests) == 1 and trio.rows(Bet)
    trio.pass_time(minutes=5)
    sit(trio)
    assert len({json.dumps([x["messages"], x["response_format"]]) for x in model.bodies}) == 1
    found = {key: (x.probability, x.price) for key, x in answers(trio).items()}
    assert found == {(m, name): (view / 100, 0.5) for m in "mn" for name, view in VIEWS.items()}
    assert {x.raw for x in trio.rows(Forecast)} == {VIEWS[rolled(trio)] / 100}
    assert trio.rows(Strategy)[0].notes == rolled(trio)
    assert [x.name for x in trio.rows(Model) if x.billed_calls] == [rolled(trio)]
    spent = {row.scope: row.usd for row in trio.rows(DailySpend)}
    assert (spent["all"], spent["panels"]) == pytest.approx((0.0042, 0.0028))
    assert spent["strategy:general"] == pytest.approx(0.0014)
    with trio.ledger.read() as session:
        assert list(spend.by_panel_attempt(session).values()) == pytest.approx([0.0014] * 3)
    assert not trio.rows(PanelSeat) and not trio.faults()
    told = trio.user.run("explain").out
    assert told.count("\nCall ") == 1 and told.count("c 80.0%") == 2


@pytest.mark.slow
def test_a_market_has_one_panel_at_its_first_review_within_the_horizon(trio):
    trio.offer("near", days=20)
    trio.offer("far", days=32)
    for _ in range(4):
        trio.wake()
        sit(trio)
        trio.pass_time(days=1)
    held = Counter((x.market, x.wakeup) for x in answers(trio).values())
    assert held == {("near", "general-1"): 3, ("far", "general-3"): 3}


def test_settings_that_do_not_name_panels_hold_none(world, model):
    world.configure(model.entry("a"), model.entry("b")).offer("m")
    world.wake()
    assert not world.rows(PanelAnswer) and not world.rows(PanelSeat)


@pytest.mark.parametrize(
    ("replies", "status", "usd"),
    [
        (['{"hold": true}'], "hold", 0.0014),
        (["no", "no"], "invalid", 0.0028),
        (["no", failure(500)], "invalid", 0.0014),
        ([failure(500)], None, None),
    ],
)
def test_a_members_fault_is_its_own(trio, model, replies, status, usd):
    trio.offer("m")
    trio.wake()
    faulty = max(VIEWS.keys() - {rolled(trio)})
    left = iter(replies)
    model.behaviour = lambda body: next(left) if body["model"] == faulty else own_view(body)
    sit(trio)
    found = answers(trio)
    row = found.pop(("m", faulty), None)
    assert [x.status for x in found.values()] == ["ok", "ok"]
    assert (row and row.status) == status
    with trio.ledger.read() as session:
        assert (row and spend.by_panel_attempt(session)[row.attempt]) == pytest.approx(usd)
    assert not trio.rows(PanelSeat)


def test_a_wakeup_with_no_reply_leaves_the_panel_to_the_next(trio, model):
    trio.offer("m")
    model.behaviour = lambda _: failure(500)
    trio.wake()
    assert not trio.rows(PanelSeat)
    model.behaviour = own_view
    trio.wake()
    sit(trio)
    assert [x.wakeup for x in answers(trio).values()] == ["general-2"] * 3


def test_a_late_reply_gives_no_row_and_a_late_turn_is_not_paid_for(trio, model):
    def slow(body):
        trio.pass_time(minutes=61)
        return own_view(body)

    trio.offer("m")
    trio.wake()
    model.behaviour = slow
    sit(trio)
    assert list(answers(trio)) == [("m", rolled(trio))]
    assert len(model.requests) == 2 and not trio.rows(PanelSeat)


def test_a_reply_that_outlives_a_crash_gives_its_row_and_is_paid_once(trio, model, monkeypatch):
    trio.offer("m")
    trio.wake()
    with monkeypatch.context() as patch:
        patch.setattr(panels, "add_rows", lambda *_: 1 / 0)
        for seat in trio.rows(PanelSeat):
            with pytest.raises(ZeroDivisionError):
                panels.ask_member(trio.fleet, seat.model_id)
    trio.pass_time(days=1)
    sit(trio)
    assert len(answers(trio)) == len(model.requests) == 3


@pytest.mark.slow
def test_panels_stop_at_their_share_and_wakeups_go_on(world, model):
    pool = [model.entry(name, max_output_tokens=200) for name in VIEWS]
    tables = {"budget": {"usd_per_day": 1.0}, "wakeup": {"group_size": 1}}
    world.configure(*pool, panels=ON | {"budget_share": 0.005}, **tables)
    for n in range(8):
        world.offer(f"m{n}")
        assert world.wake().status == "forecast"
        sit(world)
    assert 0 < sum(x.cost_usd for x in world.rows(Call) if x.purpose == "panel") <= 0.005
    assert not world.rows(PanelSeat)


@pytest.mark.slow
def test_short_of_money_a_panel_with_an_expensive_model_includes_the_cheaper(world, model):
    pool = [
        model.entry(name, input_usd_per_million=usd, output_usd_per_million=usd)
        for name, usd in {"a": 0.01, "b": 20, "c": 40}.items()
    ]
    world.configure(*pool, panels=ON | {"budget_share": 0.1}, wakeup={"group_size": 1})
    world.offer(*(f"m{n}" for n in range(40)))
    for _ in range(30):
        world.wake()
    seated = defaultdict(str)
    for seat in world.rows(PanelSeat):
        seated[seat.wakeup] += names(world)[seat.model_id]
    beside_a = [x.id for x in world.rows(Wakeup) if names(world)[x.model_id] == "a"]
    assert {seated[wakeup] for wakeup in beside_a} == {"", "b", "bc"}


@given(st.floats(1, 1e4), st.lists(st.floats(0, 0.1), min_size=1, max_size=8))
def test_rates_spend_the_share_evenly_and_no_more(markets, costs):
    costs = {str(n): cost for n, cost in enumerate(costs)}
    settings = Settings(models=[{"name": name, "model": "x"} for name in costs])
    found = rates(markets, costs, settings)
    usd = {name: found[name] * cost for name, cost in costs.items()}
    assert sum(usd.values()) == pytest.approx(min(2.5, markets * sum(costs.values())))
    for name, rate in found.items():
        assert rate == markets or (rate < markets and usd[name] == pytest.approx(max(usd.values())))


def test_panels_leave_a_model_part_of_its_own_cap():
    settings = Settings(models=[{"name": "a", "model": "x", "usd_per_day": 0.2}])
    assert rates(100, {"a": 0.01}, settings) == {"a": pytest.approx(10)}


@pytest.mark.slow
def test_a_replay_asks_every_model_and_resumes_when_the_budget_gave_out(user, model):
    model.behaviour = own_view
    pool = [model.entry(name, max_output_tokens=200) for name in VIEWS]
    rules = ON | {"budget_share": 0.0}
    tape = user.tape([sighting("x"), sighting("y", 2), sighting("x", 3)])
    user.configure(*pool, panels=rules, budget={"usd_per_day": 0.0035})
    stopped = user.attempt("replay", tape).err
    assert "7 calls, 4 of them for panels" in stopped and "budget is used up" in stopped
    user.configure(*pool, panels=rules).run("replay", tape)
    shown = Counter(x["question"] for body in model.bodies for x in markets_in(body).values())
    assert shown == {"Will x happen?": 4, "Will y happen?": 3}
    user.run("audit")
