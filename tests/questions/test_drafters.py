"""A news question's drafter is not scored on it, and does not trade it."""

import pytest

from modelrank.agents.panels import ask_all
from modelrank.fleet.jobs import generate_now
from modelrank.ledger.tables import Forecast
from tests.support.models import forecasting
from tests.support.news import NewsServer
from tests.support.questions import Editors

BOT = """
class Bot:
    def forecast(self, brief, models):
        return models.forecast("drafter")
"""


@pytest.fixture
def drafted(world, model):
    """`drafted(*names, entrants=...)` opens one question. The first model drafts it."""
    model.behaviour = Editors(otherwise=forecasting(90))

    def open_one(*models, **tables):
        world.user.mandate("general", f"---\ngeneralist: true\nfeeds: {news.feed()}\n---\nAll.\n")
        news.publish("Ruritania sets a date for its harbour bill", world.clock.now(), feed="news")
        questions = {"news": {"enabled": True, "models": ["drafter"]}}
        tables |= {"evidence": news.settings("google_news"), "panels": {"enabled": True}}
        world.configure(*models, questions=questions, **tables)
        assert generate_now(world.fleet, ["news"])["news"].done == 1
        world.offer()

    with NewsServer() as news:
        yield open_one


@pytest.mark.slow
def test_neither_it_nor_a_recipe_that_holds_it_is_asked(world, model, drafted):
    alias = model.entry("alias", model="openai/drafter")
    recipes = [
        {"name": "both", "models": ["drafter", "other"]},
        {"name": "twice", "models": ["other"], "samples": 2},
    ]
    drafted(model.entry("drafter"), alias, model.entry("other"), entrants=recipes)
    assert world.wake().bets == 1
    ask_all(world.fleet)
    (wakeup,) = world.user.export("wakeups")
    assert wakeup["model"] in ("other", "twice") and "drafter" not in wakeup["weights"]
    assert {row["model"] for row in world.user.export("answers")} == {"other", "twice"}


@pytest.mark.parametrize("database_url", [None])
@pytest.mark.parametrize("who", ["drafter", pytest.param("bot", marks=pytest.mark.slow)])
def test_if_nobody_else_can_answer_it_trades_nothing_and_is_not_scored(world, model, drafted, who):
    world.user.write("mybot.py", BOT)
    bots = [{"name": "bot", "python": "mybot:Bot"}] if who == "bot" else []
    drafted(model.entry("drafter", compete=not bots), entrants=bots)
    result = world.wake()
    assert (result.forecasts, result.bets) == (1, 0)
    world.pass_time(days=20)
    world.propose(world.rows(Forecast)[0].market, "YES")
    board = world.user.run("board", "--json").json
    assert [(row["model"], row["forecasts"]) for row in board["models"]] == [(who, 0)]
    assert board["forecasters"]["models"] == []
    assert [row["reason"] for row in board["excluded"]] == ["drafter"]
