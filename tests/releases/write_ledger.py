"""Writes `format_2/`: a populated ledger of release 7d3933a, and what a user read out of it.

It imports that release's names, so copy `tests/releases` into a checkout of that commit, and there
run `python -m tests.releases.write_ledger`. For the next format, change this file to suit that
release. The version that wrote `format_1/` is in this file's history.
"""

import json
import lzma
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from threading import Event
from unittest.mock import patch

from modelrank.fleet.jobs.leaderboard import publish

from modelrank.agents.graph import wake
from modelrank.agents.panels import ask_member
from modelrank.agents.steps import Steps
from modelrank.config.clock import SystemClock
from modelrank.grid.live import tick
from modelrank.ledger.seal import seal
from modelrank.ledger.tables import Call, Model
from modelrank.router import reconcile
from modelrank.venues.sync import sync
from tests.releases.readings import EXPORTS, readings
from tests.releases.surface import surface
from tests.support import arena, grid, manifold, metaculus
from tests.support.browser import site_of
from tests.support.events import offer_choice
from tests.support.fleet import until
from tests.support.home import GENERALIST, UserHome
from tests.support.ladders import offer_ladder
from tests.support.models import ModelServer, events_in, failure, forecasting, markets_in
from tests.support.news import NewsServer
from tests.support.server import Server
from tests.support.world import START, World

FOLDER = Path(__file__).parent / "format_2"
FOR_GOOD = 36_500
WORKER = "import socket; socket.gethostname = lambda: 'host'; import modelrank.__main__"


def behave(body):
    text = str(body["messages"])
    if "Call the direction" in text:
        return grid.chart_reader(body)
    if "Predict the scheduled event" in text:
        return arena.answer() if len(body["messages"]) > 2 else arena.searching("fed")
    if not (markets_in(body) or events_in(body)):
        return metaculus.answering(body)
    return forecasting({"trend": 70, "fade": 35}[body["model"]])(body)


class Crashing(Steps):
    def transaction(self, name, work):
        if name == "trade":
            raise InterruptedError
        return super().transaction(name, work)


def wake_all(world):
    """Each strategy wakes, and every entrant then answers on the panels."""
    for strategy in ("one", "two"):
        world.wake(strategy)
    for entrant in world.rows(Model):
        ask_member(world.fleet, entrant.id)


def trade(world, model):
    for day in range(6):
        world.offer(f"m{day}", f"n{day}", price=0.3 + day / 20, mirrored=day % 2 == 0)
        wake_all(world)
        world.pass_time(hours=1)
        world.propose(f"m{day}", "YES" if day % 3 else "NO")
        world.pay()
        publish(world.fleet)
        if day == 2:
            world.user.run("window", "new", "--reason", "A second window.", "--start", "now")
    world.user.run("markets", "resolve", "m0", "YES", "--correct")
    world.offer("bad")
    for behaviour in (lambda _: "No JSON.", lambda _: failure(400)):
        model.behaviour = behaviour
        world.pass_time(hours=1)
        world.wake("one")
    model.behaviour = behave
    first = next(call.id for call in world.rows(Call) if call.model_id)
    with world.ledger.write() as session:
        reconcile._correct(session, session.get(Call, first), 0.02, world.clock.now())


def trade_events(world):
    prices = {"red": 0.5, "green": 0.3, "blue": 0.2}
    offer_choice(world, prices, one_of=prices)
    offer_ladder(world, {4.0: 0.8, 4.2: 0.5, 4.4: 0.2})
    for _ in range(3):
        world.pass_time(minutes=5)
        wake_all(world)
    for label in prices:
        world.propose(label, "YES" if label == "green" else "NO")
    world.pay()
    publish(world.fleet)


def send_outside(world, exchange, tournament):
    tournament.post()
    sync(world.router, "metaculus")
    for contract in "abcdef":
        exchange.pools[contract] = manifold.Pool()
        world.offer(f"manifold:{contract}", mirrored=True, source="manifold")
        wake_all(world)
        sync(world.router, "manifold")


def other_benchmarks(world):
    world.clock.time = world.clock.time.replace(hour=22, minute=1)
    at = f"{world.clock.time:%Y-%m-%d}T23:30Z"
    arena.add_meeting(world.user, at=at)
    world.user.run("arena", "predict")
    for _ in range(4):
        tick(world.router)
        world.pass_time(hours=1)
    world.user.run("arena", "actual", "fomc", "decision=cut", "rate_change=-50")
    world.user.run("arena", "actual", "fomc", "rate_change=-25", "--source", "The statement.")


def leave_work_in_flight(world, model, models):
    """One wakeup has its reply and no trade. Another's worker is killed during its call."""
    world.configure(
        *models, strategies={"per_market": 2}, site={"port": 0}, questions={"enabled": False}
    )
    world.offer("late", days=FOR_GOOD)
    with suppress(InterruptedError):
        wake(world.fleet, Crashing(world.ledger), "one")
    world.user.run("pause", "--strategy", "one")
    asked, released = len(model.requests), Event()
    model.behaviour = lambda _: released.wait()
    command = [sys.executable, "-c", WORKER, "--home", world.user.path, "run", "--once"]
    worker = subprocess.Popen(command)
    until(lambda: len(model.requests) > asked)
    worker.kill()
    worker.wait()
    released.set()
    world.user.run("resume", "--strategy", "one")


def write(user, model, news):
    world = World(user)
    for name in ("one", "two"):
        user.mandate(name, GENERALIST)
    start = int(START.timestamp()) - 3 * grid.HOUR * 24
    candles = Server(grid.Exchange(world.clock, BTC=grid.walk(24 * 20, start=start)))
    models = [model.entry("trend"), model.entry("fade", input_usd_per_million=2.0)]
    exchange = manifold.ManifoldVenue(world.clock)
    tournament = metaculus.MetaculusVenue(world.clock)
    news.publish("Fed signals a cut")
    world.configure(
        *models,
        strategies={"per_market": 2},
        entrants=[{"name": "pair", "models": ["trend", "fade"]}],
        panels={"enabled": True},
        venues={
            "manifold": exchange.table(entrant="trend"),
            "metaculus": tournament.table(entrant="pair"),
        },
        evidence=news.settings("exa"),
        grid={"enabled": True, "instruments": ["BTC"], "chart_candles": 3},
        sources={"crypto": {"url": candles.url}},
    )
    with patch.object(SystemClock, "now", lambda _: world.clock.now()):
        trade(world, model)
        trade_events(world)
        send_outside(world, exchange, tournament)
        other_benchmarks(world)
        leave_work_in_flight(world, model, models)
    FOLDER.mkdir(exist_ok=True)
    head = seal(world.ledger)
    now = SystemClock().now()
    with patch.object(SystemClock, "now", lambda _: now), site_of(user) as client:
        read = readings(user, client, EXPORTS[2])
        expected = {"now": now.isoformat(), "head": head, "readings": read}
        (FOLDER / "surface.json").write_text(json.dumps(surface(client), indent=0) + "\n")
    (FOLDER / "expected.json.xz").write_bytes(lzma.compress(json.dumps(expected).encode()))
    with closing(sqlite3.connect(user.home.ledger_file)) as ledger:
        ledger.execute("VACUUM INTO ?", [str(user.path / "copy.db")])
    (FOLDER / "ledger.db.xz").write_bytes(lzma.compress((user.path / "copy.db").read_bytes()))


if __name__ == "__main__":
    os.environ["EXA_API_KEY"] = "exa-secret-key"
    os.environ["MANIFOLD_API_KEY"] = manifold.KEY
    os.environ["METACULUS_TOKEN"] = metaculus.TOKEN
    with tempfile.TemporaryDirectory() as home, ModelServer(behave) as model, NewsServer() as news:
        write(UserHome(Path(home)), model, news)
