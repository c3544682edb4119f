"""Markers are planted in a key, a private file and a provider's error. No stranger finds one."""

import gzip
import html
import json
import re
import sqlite3
import sys
import zlib
from contextlib import closing
from urllib.parse import quote, urljoin

import httpx
import pytest
from sqlalchemy import text

from modelrank.agents import panels
from modelrank.config import logfile
from modelrank.leaderboard.exports import EXPORTS
from modelrank.leaderboard.withheld import ERROR_NOTICE, NOTICE
from modelrank.ledger import seal
from modelrank.ledger.tables import Call, Market, Model, Wakeup
from modelrank.web.server import serving
from tests.support.entrants import found_in, using
from tests.support.events import offer_choice
from tests.support.home import GENERALIST
from tests.support.models import completion, failure, forecasting
from tests.support.server import Response

KEY = "sk-" + "KeyMarker0" * 10
FILE, ERROR = "FileMarker", "ErrorMarker"
MARKERS = re.compile("KeyMarker|FileMarker|ErrorMarker")
CITED = f"See https://data.example/report?id={KEY} first."
WITH_FILES = f"---\ngeneralist: true\nfiles: notes.md\n---\n{CITED}\n"
# The padding puts the key where a message is commonly cut short.
REFUSAL = f"account {ERROR} is closed. {'x' * 180} {KEY} {'y' * 100} {KEY}"
NAMES = ["plain", "pair", "scout", "bot", "service"]
BOT = """
import json
import re


class Bot:
    def forecast(self, brief, models):
        models.ask("plain", "Repeat: " + json.dumps(brief))
        seen = " ".join(set(re.findall("FileMarker|sk-KeyMarker\\\\w+", json.dumps(brief))))
        try:
            models.ask("other", "Repeat: nothing")
        except Exception as error:
            seen += f" and {error}"
        return {x["id"]: {"probability": 0.8, "reason": f"Saw {seen}."} for x in brief["markets"]}
"""
ALGORITHM = """
import os

from modelrank.strategies.algorithm import Algorithm, View


class Blab(Algorithm):
    def wants(self, market):
        return market.id.startswith("own")

    def forecast(self, situation):
        key = os.environ["HOUSE_CREDS"]
        if "own2" in [market.id for market in situation.markets]:
            raise ValueError(f"ErrorMarker {key}")
        return {"own1": View(0.8, f"Fetched with {key}.")}
"""


def quoted(seen):
    """Whatever secret the entrant was shown, as it would repeat it."""
    return f"Saw {' '.join(set(re.findall(f'{FILE}|{KEY}', json.dumps(seen))))}."


def blabbing(body):
    """A model that repeats what it saw: in a search, its reasoning, its reasons and its notes."""
    words = quoted(body["messages"])
    if "tools" in body and not found_in(body):
        return using("search", query=words)
    if body["messages"][-1]["content"].startswith("Repeat"):
        return words  # a bot's own prompt
    said = forecasting(60 if body["model"] == "plain" else 80, words)(body)
    reply = completion(said.replace("Because.", words))
    reply.body["choices"][0]["message"]["reasoning_content"] = words
    return reply


class Contest:
    """Every kind of entrant, which all blab until the provider refuses them."""

    def __init__(self, world, model, serve):
        self.world, self.model, self.refusing, self.markets = world, model, (), 0
        model.behaviour = self._answer
        world.user.write("mybot.py", BOT)
        world.user.write("notes.md", f"{FILE} swarmed in May.\n")
        self.entrants = [
            {"name": "pair", "models": ["plain", "other"]},
            {"name": "scout", "models": ["plain"], "research": True},
            {"name": "bot", "python": "mybot:Bot"},
            {"name": "service", "url": serve(self._serve).url, "api_key_env": "HOUSE_CREDS"},
        ]

    def _answer(self, body):
        return failure(400, REFUSAL) if body["model"] in self.refusing else blabbing(body)

    def _serve(self, request):
        if "service" in self.refusing:
            return Response(REFUSAL, 400)
        said = {"probability": 0.3, "reason": quoted(request.json)}
        forecasts = [{"id": market["id"], **said} for market in request.json["markets"]]
        return {"forecasts": forecasts, "notes": said["reason"]}

    def configure(self, names=NAMES, newcomers=(), **tables):
        own = {"api_key_env": "HOUSE_CREDS", "attempts": 1}
        models = [
            self.model.entry("plain", compete="plain" in names, **own),
            self.model.entry("other", compete=False, **own),
            *newcomers,
        ]
        entrants = [entrant for entrant in self.entrants if entrant["name"] in names]
        self.world.configure(*models, entrants=entrants, panels={"enabled": True}, **tables)

    def wake(self, mandate, names=NAMES, event=False):
        """One wakeup with its panel, which one of these entrants trades."""
        world, self.markets = self.world, self.markets + 1
        world.user.mandate("general", mandate)
        self.configure(names)
        world.pass_time(hours=1)
        if event:
            offer_choice(world, {"A": 0.5, "B": 0.5})
        else:
            world.offer(f"m{self.markets}", days=5, description=CITED)
        result = world.wake()
        with world.ledger.read() as session:
            seated = panels.seated_models(session)
        for model_id in seated:
            panels.ask_member(world.fleet, model_id)
        return result

    def wake_an_algorithm(self):
        """Two wakeups of a strategy with no model. The first gives a key, and the second raises."""
        self.world.user.write("strategies/blab.py", ALGORITHM)
        self.world.user.mandate("blab", "---\nalgorithm: blab:Blab\n---\nMy own.\n")
        self.configure()
        for market in ("own1", "own2"):
            self.world.pass_time(hours=1)
            self.world.offer(market, days=5)
            yield self.world.wake("blab").status


def crawl(client, world):
    """The text of every page that a link leads to, every route of the API and every download."""
    names = {
        "wakeups": [row.id for row in world.rows(Wakeup)],
        "markets": [row.id for row in world.rows(Market)],
        "models": [row.label for row in world.rows(Model)],
        "strategies": ["general", "blab"],
        "events": ["cup"],
    }
    waiting = ["/", "/fleet", "/venues", "/versus?a=plain&b=service", "/api/versus?a=plain&b=bot"]
    waiting += [f"/downloads/{name}.csv" for name in EXPORTS]
    for route in client.get("/openapi.json").json()["paths"]:
        ids = names.get(route.split("/")[-2], []) if "{" in route else [""]
        waiting += [re.sub(r"\{.*\}", quote(name), route) for name in ids]
    found = {}
    while waiting:
        if (address := waiting.pop()) not in found:
            reply = client.get(address)
            assert reply.status_code < 500 or address == "/healthz", address
            found[address] = reply.text
            for link in re.findall(r'href="([/?][^"#]*)', reply.text):
                # A list's filters multiply its addresses, so each is followed with one at most.
                if link.count("=") < 2 and not link.startswith("/static"):
                    waiting.append(urljoin(address, html.unescape(link)))
    return found


def files_in(folder):
    found = {str(x): x.read_bytes() for x in folder.rglob("*") if x.is_file()}
    return {
        name: (gzip.decompress(data) if name.endswith(".cache") else data).decode(errors="replace")
        for name, data in found.items()
    }


def marked(texts, pattern=MARKERS):
    return {name: found[0] for name, text in texts.items() if (found := re.search(pattern, text))}


@pytest.mark.slow
def test_no_marker_reaches_a_stranger(arena, model, serve, site, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOUSE_CREDS", KEY)
    monkeypatch.setattr("sys.path", list(sys.path))  # Loading an algorithm adds its folder.
    contest, user = Contest(arena, model, serve), arena.user
    stop_logging = logfile.start(user.home)
    try:
        assert contest.wake(GENERALIST + CITED).status == "forecast"
        contest.refusing = ("other",)
        assert contest.wake(GENERALIST, ["bot"]).status == "forecast"
        contest.wake(GENERALIST, ["pair"])
        contest.refusing = ("plain", "other", "service")
        assert {contest.wake(GENERALIST, [name]).status for name in NAMES} == {"failed"}
        contest.wake(GENERALIST)
        failing = site(user).get("/strategies/general").text
        contest.configure(site={"public": True})
        while_failing = crawl(site(user), arena)
        contest.refusing = ()
        arena.pass_time(hours=12)
        assert {contest.wake(WITH_FILES, [name]).status for name in NAMES} == {"forecast"}
        contest.wake(WITH_FILES, ["plain", "service"])
        contest.wake(WITH_FILES, event=True)
        last = contest.wake(GENERALIST)  # no file any more, but notes that quote it
        contest.configure(newcomers=[model.entry("late", released="2025-01-01")])
        user.run("catch-up", "late", "--yes")
        user.run("strategy", "try", "general", "--model", "plain")
        assert list(contest.wake_an_algorithm()) == ["forecast", "failed"]
        # With outcomes, reasons also show in "What to mend" and on the page of a duel.
        arena.pass_time(hours=1)
        for number in range(1, contest.markets + 1):
            if f"m{number}" in {market.id for market in arena.rows(Market)}:
                arena.propose(f"m{number}", "NO")
        arena.pass_time(days=6)
        arena.pay()
    finally:
        stop_logging()

    visitor = site(user)
    assert ERROR in failing and FILE in visitor.get(f"/api/wakeups/{last.wakeup}").text
    blabbed = {row["model"] for row in user.export("answers") if FILE in row["reason"]}
    assert blabbed == {*NAMES, "late"}
    assert FILE in visitor.get("/strategies/general").text.partition("What to mend")[2]
    assert any("other gave no reply" in row["reason"] for row in user.export("forecasts"))
    assert marked({"tape": user.run("export", "tape").out}) == {}

    contest.configure(newcomers=[model.entry("late")], site={"public": True})
    pages = crawl(visitor, arena)
    user.run("publish", tmp_path / "out")
    published = files_in(tmp_path / "out")
    assert len(pages) > 100 and len(published) > 50
    assert marked(while_failing) == marked(pages) == marked(published) == {}
    assert ERROR_NOTICE in while_failing["/strategies/general"]
    assert html.escape(NOTICE).replace("&#x27;", "&#39;") in pages[f"/wakeups/{last.wakeup}"]
    first, private = (json.loads(pages[f"/api/wakeups/{x}"]) for x in ("general-1", last.wakeup))
    assert first["forecasts"][0]["reason"].startswith("Saw") and first["calls"][0]["prompt"]
    assert private["forecasts"][0]["reason"] == NOTICE and private["forecasts"][0]["raw"] > 0

    with closing(sqlite3.connect(user.home.ledger_file)) as ledger:
        kept = {"ledger": "\n".join(ledger.iterdump()), "terminal": capsys.readouterr().err}
        briefs = ledger.execute("SELECT packed FROM panel_briefs")
        kept["briefs"] = "".join(zlib.decompress(packed).decode() for (packed,) in briefs)
    assert FILE in kept["briefs"]
    kept |= files_in(user.path / "logs")
    assert len(marked(kept, ERROR)) == 3 and marked(kept, "KeyMarker") == {}


@pytest.mark.slow
def test_a_key_in_sealed_rows_is_struck_as_they_are_shown(
    world, model, site, tmp_path, monkeypatch
):
    world.configure(model.entry()).offer("a")
    world.wake()
    with world.ledger.write() as session:
        as_stored = {"prompt": json.dumps([{"role": "user", "content": CITED}]), "said": CITED}
        session.execute(text("UPDATE calls SET prompt = :prompt, reply = :said"), as_stored)
        session.execute(text("UPDATE forecasts SET reason = :said"), as_stored)
    seal.seal(world.ledger)
    monkeypatch.setenv("HOUSE_CREDS", KEY)
    user = world.user.configure(model.entry(api_key_env="HOUSE_CREDS"))

    visitor = site(user)
    paths = "/wakeups/general-1", "/downloads/transcripts.csv", "/api/forecasts"
    shown = [visitor.get(path).text for path in paths]
    shown += [user.run("export", "transcripts").out, user.run("explain", "general-1").out]
    assert all("id=[redacted]" in each and "KeyMarker" not in each for each in shown)
    assert KEY in world.rows(Call)[0].reply
    assert "The seal holds" in user.run("audit").out
    assert "The audit passes" in user.run("backup", tmp_path / "backup.db").out


@pytest.mark.slow
@pytest.mark.parametrize(("chosen", "status"), [({}, 404), ({"public": False}, 200)])
def test_a_site_that_others_can_reach_is_public_unless_told_otherwise(user, site, chosen, status):
    own = site(user.configure(site=chosen))
    assert own.get("/fleet").status_code == 200
    assert own.get("/fleet", headers={"X-Forwarded-For": "192.0.2.7"}).status_code == status
    with serving(user.home, "0.0.0.0", 0) as url:
        assert httpx.get(f"{url}/fleet").status_code == status


@pytest.mark.slow
@pytest.mark.parametrize("key", ["Files", "FILES", '"files" '])
def test_a_file_is_private_however_its_key_is_typed(arena, model, site, key):
    model.behaviour = blabbing
    arena.user.write("notes.md", f"{FILE} swarmed in May.\n")
    arena.user.mandate("general", WITH_FILES.replace("files", key))
    arena.configure(model.entry(), site={"public": True}).offer("a")
    assert arena.wake().status == "forecast" and FILE in arena.rows(Wakeup)[0].notes
    visitor = site(arena.user)
    paths = "/api/wakeups/general-1", "/strategies/general", "/downloads/forecasts.csv"
    assert marked({path: visitor.get(path).text for path in paths}, FILE) == {}


def test_a_private_feeds_address_is_not_public(arena, model, site):
    feeds = "[https://KeyMarker@a.example/KeyMarker/rss, HTTPS://b.example?member=KeyMarker]"
    arena.user.mandate("general", f"---\nfeeds: {feeds}\n---\nSee https://c.example/?page=2.\n")
    visitor = site(arena.configure(model.entry(), site={"public": True}).user)
    for path in ("/strategies/general", "/api/strategies/general"):
        shown = visitor.get(path).text
        assert "[https://a.example, HTTPS://b.example]" in shown and "?page=2" in shown
