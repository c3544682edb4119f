import re
import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from subprocess import PIPE

import httpx
import pytest
from sqlmodel import select

from modelrank.agents import panels
from modelrank.display.formats import percent
from modelrank.leaderboard import snapshots
from modelrank.leaderboard.verdicts import best_value
from modelrank.ledger.database import Ledger
from modelrank.ledger.tables import Model, Window
from modelrank.ledger.tables.snapshots import StoredSnapshot
from modelrank.web.queries import boards
from tests.support.home import sighting
from tests.support.models import failure
from tests.web.seasons import season, snapshot


def undated(board):
    return board | {"generated_at": None}


def bets_of(client, **view):
    board = client.get("/api/leaderboard", params=view).json()
    return {row["model"]: row["bets"] for row in board["models"]}


def trade(world, market):
    world.offer(market)
    world.wake()


@pytest.mark.slow
def test_a_replay_is_served_as_the_command_prints_it_and_nothing_is_written(any_user, site):
    def stored():
        with Ledger(any_user.home.ledger_url) as ledger, ledger.read() as session:
            return session.exec(select(StoredSnapshot.time)).all()

    client = site(any_user.configure())
    assert client.get("/api/leaderboard").json()["models"] == []
    season(any_user, markets=12)
    before = stored()
    for flags, query in (((), ""), (("--all-time",), "?all_time=true")):
        printed = any_user.run("board", "--json", *flags).json
        assert undated(client.get(f"/api/leaderboard{query}").json()) == undated(printed)
    assert "Too early to say" in client.get("/").text
    won = f"{printed['models'][0]['resolved']:+,.0f}"
    assert all(won in client.get(path).text for path in ("/strategies", "/strategies/seer"))
    assert stored() == before


def test_the_page_names_a_leader_only_when_the_board_does(client, replayed):
    assert "seer leads" in client.get("/").text
    with Ledger(replayed.home.ledger_url) as ledger, ledger.read() as session:
        board = snapshots.latest(session).boards["window"]
    told = best_value(replace(board, leader=None))
    assert (told.headline, told.sure) == ("No clear leader", False)
    assert told.reason.startswith("seer is ahead of fool by")
    alone = replace(board, models=board.models[::2], race=None)
    assert best_value(alone).headline == "seer has no rival"


@pytest.mark.slow
def test_a_snapshot_keeps_its_figures_while_the_board_moves_on(world, model, site):
    trade(world.configure(model.entry()), "a")
    client, address = site(world.user), snapshot(world.user)
    assert f'/snapshots/{address}">Cite this reading' in client.get("/").text
    page, figures = (client.get(f"{root}/snapshots/{address}").text for root in ("", "/api"))
    trade(world, "b")
    assert bets_of(client) == {"small": 2}
    assert "Cite this reading" not in client.get("/").text
    later = snapshot(world.user)
    assert client.get(f"/snapshots/{address}").text == page
    assert client.get(f"/api/snapshots/{address}").text == figures
    assert [x["address"] for x in client.get("/api/snapshots").json()["items"]] == [later, address]
    assert address in client.get("/snapshots").text


@pytest.mark.slow
def test_a_market_decided_early_is_scored_at_its_close_though_no_row_is_added(arena, model, site):
    def scored_groups():
        shown = client.get("/api/leaderboard").json()["forecasters"]["models"]
        return [row["groups"] for row in shown]

    arena.configure(model.entry("one"), model.entry("two"), panels={"enabled": True})
    client = site(arena.user)
    trade(arena, "a")
    for row in arena.rows(Model):
        panels.ask_member(arena.fleet, row.id)
    arena.propose("a", "YES")
    snapshot(arena.user, arena.clock.now())
    assert scored_groups() == [0, 0]
    arena.pass_time(days=31)
    assert scored_groups() == [1, 1]


def test_a_missed_refresh_is_warned_of(world, model, site):
    client = site(world.configure(model.entry()).user)
    snapshot(world.user, datetime.now(UTC) - timedelta(hours=5))
    assert "last refreshed it 5 hours ago" in client.get("/").text
    snapshot(world.user)
    assert "may be stale" not in client.get("/").text


@pytest.mark.slow
def test_a_finished_replay_is_never_stale(user, site):
    user.configure().run("replay", user.tape([sighting(model="m", probability=0.9)]))
    with Ledger(user.home.ledger_url) as ledger, ledger.write() as session:
        for row in session.exec(select(StoredSnapshot)):
            session.delete(row)
    snapshot(user, datetime.now(UTC) - timedelta(days=9))
    assert "may be stale" not in site(user).get("/").text


@pytest.mark.slow
def test_old_windows_and_retired_models_stay_readable(world, model, site):
    trade(world.configure(model.entry("old")), "a")
    world.pass_time(days=1)
    with world.ledger.write() as session:
        session.add(Window(start=world.clock.now(), reason="A new prompt."))
    client = site(world.user)
    assert (bets_of(client), bets_of(client, window=1)) == ({"old": 0}, {"old": 1})
    assert "Will a happen?" in client.get("/models/old?window=1").text
    assert "Will a happen?" not in client.get("/models/old").text

    trade(world.configure(model.entry("new")), "b")
    assert list(bets_of(client)) == ["new"]
    assert bets_of(client, all_time=True)["old"] == 1
    assert client.get("/api/models/old").json()["standing"]["bets"] == 1
    assert "retired ·" in client.get("/?all_time=true").text
    assert "not in the pool" in client.get("/models/old").text
    for path in ("/snapshots", "/method"):
        assert "A new prompt." in client.get(path).text


@pytest.mark.slow
class TestOnALargeLedger:
    @pytest.fixture(autouse=True)
    def scans(self, monkeypatch):
        """Every ledger counts as large, and a scan of it waits until the test allows one."""
        self.allowed, self.begun, scope_of = threading.Event(), [], boards.scope_of

        def held(session, *more, **view):
            self.begun.append(session)
            assert self.allowed.wait(120)
            return scope_of(session, *more, **view)

        monkeypatch.setattr(boards, "SMALL_FORECASTS", 0)
        monkeypatch.setattr(boards, "scope_of", held)

    def test_a_timely_snapshot_is_served_without_a_scan(self, world, model, site):
        trade(world.configure(model.entry()), "a")
        snapshot(world.user)
        trade(world, "b")
        client = site(world.user)
        assert bets_of(client) == bets_of(client, all_time=True) == {"small": 1}
        assert client.get("/models/small").status_code == 200
        assert not self.begun

    def test_a_late_snapshot_is_served_while_one_scan_catches_up(self, world, model, site):
        trade(world.configure(model.entry()), "a")
        snapshot(world.user, datetime.now(UTC) - timedelta(hours=5))
        trade(world, "b")
        client = site(world.user)
        assert bets_of(client) == bets_of(client) == {"small": 1}
        self.allowed.set()
        assert any(bets_of(client) == {"small": 2} for _ in range(5000))
        assert len(self.begun) == 1


@pytest.mark.slow
def test_a_public_site_hides_the_live_view_and_what_providers_said(world, model, site):
    world.clock.time = datetime.now(UTC)
    model.behaviour = lambda body: failure(400, "account acme-42 is not allowed")
    trade(world.configure(model.entry()), "a")
    client = site(world.user)
    wakeup = client.get("/api/wakeups").json()["items"][0]["id"]
    paths = [f"/wakeups/{wakeup}", f"/api/wakeups/{wakeup}", "/fleet"]
    paths += ["/downloads/wakeups.csv", "/downloads/transcripts.csv"]
    assert [path for path in paths if "acme-42" in client.get(path).text] == paths
    world.user.configure(model.entry(), site={"public": True})
    assert not any("acme-42" in client.get(path).text for path in paths)
    assert client.get("/fleet").status_code == 404
    assert "/fleet" not in client.get("/").text


@pytest.mark.slow
def test_serving_an_unused_home_points_to_the_demos_ledger(user):
    Ledger(user.home.demo.ledger_url).close()
    with user.start("serve", "--port", 0, stderr=PIPE) as server:
        deadline = threading.Timer(120, server.terminate)
        deadline.start()
        try:
            said = "".join(server.stderr.readline() for _ in range(3))
            page = httpx.get(re.search(r"http://\S+\d", said)[0], timeout=60, trust_env=False)
        finally:
            deadline.cancel()
            server.terminate()
    assert f"modelrank --home {user.path / 'demo'} serve" in said
    assert str(user.path / "demo") in page.text


def test_a_price_is_written_alike_before_and_after_a_trip_through_a_pool():
    assert percent(0.585) == percent(0.5850000000000001)
