import pytest

from modelrank.ledger.tables import Forecast, Model
from modelrank.router import spend
from tests.support.models import forecasting

VIEWS = {"a": 60, "b": 70, "c": 90}
CALL_USD = 0.0014


def own_view(body):
    return forecasting(VIEWS[body["model"]])(body)


def members(model, **more):
    model.behaviour = own_view
    return [model.entry(name, compete=False, attempts=1, **more) for name in VIEWS]


def trio(**more):
    return {"name": "trio", "models": list(VIEWS), **more}


def test_an_ensemble_trades_on_its_median_and_bears_every_bill(world, model):
    world.configure(*members(model), entrants=[trio(samples=2)]).offer("m")
    assert world.wake().status == "forecast"
    assert [row.raw for row in world.rows(Forecast)] == [0.7]
    costs = {row.name: spend.per_answer(row) for row in world.rows(Model)}
    assert costs == {"trio": pytest.approx(6 * CALL_USD), "a": None, "b": None, "c": None}
    assert not world.faults()
