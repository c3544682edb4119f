import pytest

from modelrank.ledger.tables import Model
from modelrank.ledger.tables.panels import PanelAnswer
from modelrank.router import spend
from tests.support.home import sighting
from tests.support.world import World


@pytest.mark.slow
def test_a_tapes_panel_is_the_replies_at_a_markets_earliest_forecast_time(user):
    def row(market, day, model, probability, cost=0.02, **more):
        return sighting(
            market, day, 0.99, model=model, probability=probability, cost_usd=cost, **more
        )

    tape = [
        row("x", 1, "down", "", cost=""),
        row("x", 2, "a", 0.7, wakeup="w"),
        row("y", 2, "a", 0.4, wakeup="w"),
        row("x", 2, "a", 0.1, strategy="second"),
        row("x", 2, "b", "hold", cost=0.03, wakeup="w/b"),
        row("x", 2, "c", "", cost=0.05),
        row("x", 2, "down", "", cost=""),
        row("x", 3, "late", 0.9),
    ]
    user.run("replay", user.tape(tape))
    world = World(user)
    names = {model.id: model.name for model in world.rows(Model)}
    with world.ledger, world.ledger.read() as session:
        usd = spend.by_panel_attempt(session)
        found = {
            (x.market, names[x.model_id]): (
                x.status,
                x.probability,
                usd[x.attempt] / x.markets_asked,
            )
            for x in world.rows(PanelAnswer)
        }
    assert found == {
        ("x", "a"): ("ok", 0.7, pytest.approx(0.01)),
        ("y", "a"): ("ok", 0.4, pytest.approx(0.01)),
        ("x", "b"): ("hold", None, pytest.approx(0.03)),
        ("x", "c"): ("invalid", None, pytest.approx(0.05)),
    }
    user.run("audit")
