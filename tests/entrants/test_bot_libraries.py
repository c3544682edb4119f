"""Bots on the real OpenAI SDK, LiteLLM and forecasting-tools, in an environment of their own."""

import json
import re
import shlex
import tomllib
from datetime import UTC, datetime

import pytest

from modelrank.entrants.entrant import Attempt
from modelrank.entrants.pool import entrant_named
from modelrank.entrants.quantity_brief import QuantityBrief
from modelrank.forms.quantity import Scale
from modelrank.ledger.tables import Forecast
from tests.support.bots import keep_on_loopback, libraries_environment, with_bot
from tests.support.entrants import CALL_USD
from tests.support.events import offer_choice
from tests.support.home import ROOT
from tests.support.models import forecasting

pytestmark = pytest.mark.slow
DOCS = (ROOT / "docs/bots.md").read_text(encoding="utf-8")
MAKE_BOT, ITS_ENTRY, COMMANDS, SDK_BOT = re.findall(r"^```\w+\n(.*?)^```$", DOCS, re.S | re.M)
SDK = """
from concurrent.futures import ThreadPoolExecutor
from openai import OpenAI
client = OpenAI()
def ask(stream):
    asked = {"model": "small", "messages": [{"role": "user", "content": "?"}], "stream": stream}
    reply = client.chat.completions.create(**asked)
    return "".join(x.choices[0].delta.content for x in reply) if stream else reply.choices[0].message.content
said = list(ThreadPoolExecutor(12).map(ask, [True, False] * 6))
return dict.fromkeys("mn", sum(map(int, said)) / 1200)
"""  # noqa: E501
LITELLM = """
import asyncio, litellm
async def ask(model):
    reply = await litellm.acompletion(model, [{"role": "user", "content": "?"}])
    return int(reply.choices[0].message.content)
async def ask_all():
    return await asyncio.gather(*map(ask, ["openai/small", "openrouter/openai/small"] * 6))
return dict.fromkeys("mn", sum(asyncio.run(ask_all())) / 1200)
"""
# As the library's template sets itself up, with publishing on.
TEMPLATE = """
from forecasting_tools import TemplateBot

class MyBot(TemplateBot):
    pass

bot = MyBot(
    predictions_per_research_report=5,
    publish_reports_to_metaculus=True,
    skip_previously_forecasted_questions=True,
    llms=dict.fromkeys(["default", "parser", "summarizer", "researcher"], "openai/small"),
)
"""
SHELL = """
NumericQuestion = dict
class ForecastBot:
    def make_llm_dict(self):
        return {{"default": {llm!r}}}
"""


def as_the_template_expects(body):
    """Reasoning that ends in 80%, or what the template's parser would make of it."""
    prompt = body["messages"][-1]["content"]
    if "Answer with one JSON object" in prompt:
        return forecasting(60)(body)
    if "PredictedOptionList" in prompt:
        chances = {"Ayr": 0.6, "Bath": 0.3, "None of these": 0.1}
        options = [{"option_name": name, "probability": p} for name, p in chances.items()]
        return json.dumps({"predicted_options": options})
    if "BinaryPrediction" in prompt:
        return '{"prediction_in_decimal": 0.8}'
    if "Percentile]" in prompt:
        write = "2099-01-{:02}T00:00:00Z".format if "DatePercentile" in prompt else float
        tenths = 1, 2, 4, 6, 8, 9
        return json.dumps([{"percentile": n / 10, "value": write(10 + n)} for n in tenths])
    return "The signs are good.\nProbability: 80%"


@pytest.fixture
def interpreter(tmp_path, monkeypatch):
    """Afterwards, checks that the bot tried to reach no host but loopback."""
    python = str(libraries_environment() / "bin/python")
    outside = keep_on_loopback(tmp_path, monkeypatch)
    monkeypatch.setenv("METACULUS_TOKEN", "the-operators-token")
    yield python
    assert outside.read_text() == ""


def capped_then_ranked(arena, model, configure, calls):
    """Wake the bot under a cap that holds five calls, and again once that is raised."""
    configure(budget={"usd_per_day": 5.5 * CALL_USD})
    assert arena.wake().status == "waiting"
    assert 0 < len(model.requests) <= 5
    configure()
    result = arena.wake()
    assert result.status == "forecast", result.error
    assert len(model.requests) == calls
    assert arena.user.board()["mine"]["spend_usd"] == pytest.approx(calls * CALL_USD)
    assert not arena.faults()
    return {x.market: x for x in arena.rows(Forecast)}


@pytest.mark.parametrize("body", [SDK, LITELLM], ids=["openai", "litellm"])
def test_a_library_is_billed_and_capped_with_no_change(arena, model, interpreter, body):
    model.behaviour = lambda _: "80"
    entry = model.entry(compete=False, max_output_tokens=400)

    def configure(**tables):
        with_bot(arena, body, entry, rules={"interpreter": interpreter}, **tables)

    assert [x.raw for x in capped_then_ranked(arena, model, configure, 12).values()] == [0.8] * 2


def test_the_template_bot_is_billed_and_capped_with_no_change(arena, model, interpreter):
    model.behaviour = as_the_template_expects
    arena.user.write("main.py", TEMPLATE)
    bot = {"name": "mine", "python": "main:bot", "interpreter": interpreter}

    def configure(**tables):
        arena.configure(model.entry(compete=False, max_output_tokens=400), entrants=[bot], **tables)

    configure()
    arena.offer("m", price=0.42)
    offer_choice(arena, {"Ayr": 0.5, "Bath": 0.4})
    said = capped_then_ranked(arena, model, configure, 2 * 17)
    assert {x: said[x].raw for x in said} == pytest.approx({"m": 0.8, "Ayr": 0.6, "Bath": 0.3})
    assert said["m"].reason == "The signs are good. Probability: 80%"
    prompts = json.dumps(model.bodies)
    assert "price of YES is 42.0%" in prompts and "closes at 2026-01-31" in prompts


def asked(arena, scale):
    """Returns the bot's answer to a question on this scale."""
    brief = QuantityBrief("What of it?", "", scale, arena.clock.now())
    entrant = entrant_named(arena.router.settings, "mine")
    return entrant.answer(brief, Attempt(arena.router, scale.unit or "date", "trial"))


def test_the_template_bot_gives_a_number_or_a_date_between_bounds(arena, model, interpreter):
    model.behaviour = as_the_template_expects
    arena.user.write("main.py", TEMPLATE.replace("=5", "=1"))
    bot = {"name": "mine", "python": "main:bot", "interpreter": interpreter}
    arena.configure(model.entry(compete=False), entrants=[bot])

    def day(number):
        return datetime(2099, 1, number, tzinfo=UTC).timestamp()

    weight = asked(arena, Scale("kg", lower=0, expected=(5, 25))).value.values
    assert (weight[0.25], weight[0.5]) == pytest.approx((12.5, 15), abs=0.1)
    when = asked(arena, Scale(dated=True, expected=(day(5), day(25)))).value.values
    assert (when[0.25], when[0.75]) == (day(12), day(17))


@pytest.mark.parametrize(
    ("llm", "reason"),
    [("openai/small", "has no upper bound"), ("metaculus/gpt", '"metaculus/gpt", at Metaculus')],
)
def test_what_the_library_must_not_be_asked_fails_with_the_reason(arena, llm, reason):
    """Both are refused before the library does anything, so a shell of it spares its import."""
    arena.user.write("forecasting_tools.py", SHELL.format(llm=llm))
    arena.configure(entrants=[{"name": "mine", "python": "forecasting_tools:ForecastBot"}])
    assert reason in asked(arena, Scale("kg", lower=0)).error


def test_the_tutorial_puts_a_bot_beside_a_plain_model(user, model, interpreter, monkeypatch):
    monkeypatch.chdir(user.path)
    monkeypatch.setenv("HOME", str(user.path))
    (user.path / "mybot").mkdir()
    (user.path / "mybot/.venv").symlink_to(libraries_environment())
    user.write("mybot/main.py", TEMPLATE.partition("bot = ")[0])
    user.write("mybot/ranked.py", MAKE_BOT.replace("=5", "=1"))
    model.behaviour = as_the_template_expects
    tables = {"panels": {"enabled": True}, "wakeup": {"group_size": 3}}
    user.configure(model.entry("gpt-6-luna"), **tomllib.loads(ITS_ENTRY), **tables)
    commands = COMMANDS.splitlines()
    tried, replayed, versus = (user.run(*shlex.split(line)[1:]).out for line in commands)
    assert "80% against a price" in tried and f"${3 * 4 * CALL_USD:.4f}" in tried
    assert "my-bot" in replayed and "gpt-6-luna" in replayed and "my-bot" in versus


def test_the_manuals_bot_on_the_openai_sdk(user, model, interpreter):
    model.behaviour = lambda _: "80"
    user.write("mybot.py", SDK_BOT)
    bot = {"name": "mine", "python": "mybot:Bot", "interpreter": interpreter}
    user.configure(model.entry(), entrants=[bot])
    tried = user.run("entrant", "try", "mine", "--json").json
    assert {x["probability"] for x in tried["forecasts"]} == {0.8}
    assert tried["cost_usd"] == pytest.approx(len(model.requests) * CALL_USD)
