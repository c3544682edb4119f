import csv
import io
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from fastapi import FastAPI

from modelrank.leaderboard.exports import EXPORTS
from modelrank.web import routes
from tests.support.home import sighting
from tests.web.seasons import season, snapshot

NONSENSE = [
    "nobody",
    "-1",
    "9" * 30,
    "1e999",
    "\0",
    "'; --",
    "%",
    "\U0001f600",
    "0001-01-01T000000Z",
]


def every_page(client, address):
    while address:
        found = client.get(address).json()
        yield from found["items"]
        address = found["next"]


def endpoints():
    """Every route of every module, with the names of its query parameters."""
    app = FastAPI()
    for module in routes.modules():
        for route in module.router.routes:
            app.get(route.path)(route.endpoint)
    for path, found in app.openapi()["paths"].items():
        yield path, [p["name"] for p in found["get"].get("parameters", ()) if p["in"] == "query"]


@pytest.mark.parametrize("table", ["bets", "markets", "wakeups"])
def test_paging_gives_each_row_once(client, replayed, table):
    paged = [str(row["id"]) for row in every_page(client, f"/api/{table}?limit=17")]
    assert len(paged) > 34
    assert sorted(paged) == sorted(row["id"] for row in replayed.export(table))


@pytest.mark.slow
def test_a_filter_lasts_from_page_to_page(client, replayed):
    paged = [row["raw"] for row in every_page(client, "/api/forecasts?model=fool&limit=7")]
    own = [float(row["raw"]) for row in replayed.export("forecasts") if row["model"] == "fool"]
    assert paged == own[::-1]
    found = {row["id"] for row in every_page(client, "/api/markets?q=WILL+q5&limit=4")}
    assert found == {"q5", *(f"q5{n}" for n in range(10))}


def test_replies_have_the_fields_that_openapi_promises(client):
    described = client.get("/openapi.json").json()
    wakeup = client.get("/api/wakeups").json()["items"][0]["id"]
    address = client.get("/api/snapshots").json()["items"][0]["address"]
    ids = {"models": "seer", "strategies": "seer", "markets": "q1", "wakeups": wakeup}
    ids |= {"snapshots": address, "leaderboard": "", "windows": "", "bets": "", "forecasts": ""}
    paths = [path for path in described["paths"] if "".join(path.split("/")[2:3]) in ids]
    assert len(paths) == 13
    for path in paths:
        reply = described["paths"][path]["get"]["responses"]["200"]
        name = reply["content"]["application/json"]["schema"]["$ref"].split("/")[-1]
        found = client.get(re.sub(r"\{.*\}", ids[path.split("/")[2]], path)).json()
        assert set(found) == set(described["components"]["schemas"][name]["properties"]), path


def test_a_wakeup_gives_what_was_said_staked_and_billed(client):
    bet = client.get("/api/bets?model=seer&market=q1").json()["items"][0]
    wakeup = client.get(f"/api/wakeups/{bet['wakeup']}").json()
    assert wakeup["bets"] == [bet]
    assert wakeup["forecasts"][0]["stake"] == pytest.approx(bet["stake"])
    assert (wakeup["time"], wakeup["calls"][0]["cost_usd"]) == ("2026-01-01T00:00:00Z", 0.02)


@pytest.mark.slow
def test_an_etag_holds_until_the_ledger_changes(user, site):
    client = site(user.configure())
    known = {"If-None-Match": client.get("/api/leaderboard").headers["etag"]}
    again = client.get("/api/leaderboard", headers=known)
    assert (again.status_code, again.content) == (304, b"")
    user.run("replay", user.tape([sighting(model="m", probability=0.9)]))
    assert client.get("/api/leaderboard", headers=known).status_code == 200


@pytest.mark.slow
def test_downloads_are_the_exports(any_user, site):
    rows = [sighting(f"q{n}", question="=SUM(A1)", model="m", probability=0.9) for n in range(3)]
    any_user.configure().run("replay", any_user.tape(rows))
    client = site(any_user)
    for table in EXPORTS:
        assert client.get(f"/downloads/{table}.csv").text == any_user.run("export", table).out
    assert ",=SUM" not in client.get("/downloads/markets.csv").text


def test_the_board_downloads_with_its_intervals(client):
    rows = list(csv.DictReader(io.StringIO(client.get("/downloads/leaderboard.csv").text)))
    best = client.get("/api/leaderboard").json()["models"][0]
    assert [row["model"] for row in rows] == ["seer", "fool", "unpriced"]
    assert float(rows[0]["resolved_per_usd_low"]) == best["intervals"]["resolved_per_usd"][0]
    assert rows[2]["resolved_per_usd"] == rows[2]["resolved_per_usd_low"] == ""


@pytest.mark.slow
def test_nonsense_is_refused_on_every_route(any_user, site):
    snapshot(season(any_user, markets=3))
    client, wrong = site(any_user), []
    for path, parameters in endpoints():
        for value in (quote(value) for value in NONSENSE):
            tried = {re.sub(r"\{.*?\}", value, path): 400} if "{" in path else {}
            tried |= {f"{path}?{name}={value}": 200 for name in parameters}
            for address, least in tried.items():
                status = client.get(address.replace("{name}", "seer")).status_code
                wrong += [] if least <= status < 500 else [(address, status)]
    assert not wrong


@pytest.mark.parametrize(
    ("address", "status", "message"),
    [
        (
            "/api/bets?modle=seer",
            422,
            'no parameter "modle". This takes: after, all_time, limit, market, model',
        ),
        ("/api/bets?model=nobody", 404, 'There is no model "nobody".'),
        ("/api/bets?status=scored", 422, "for bets, one of decided, open."),
        ("/api/calls?window=7", 404, "There is no window 7."),
        ("/api/bets?limit=501", 422, 'Parameter "limit"'),
        ("/api/markets?after=nothing", 404, 'Parameter "after"'),
        ("/api/leaderboard?window=7", 404, "There is no window 7. This ledger has: 1"),
        ("/api/leaderboard?all_time=perhaps", 422, 'Parameter "all_time"'),
        ("/api/snapshots/yesterday", 404, 'There is no snapshot "yesterday".'),
        ("/api/nothing", 404, "There is nothing at this address."),
        ("/api/markets?q=" + "a" * 9000, 414, "at most 8,000 characters"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refusal_names_its_cause(client, address, status, message):
    reply = client.get(address)
    assert reply.status_code == status
    assert message in reply.json()["detail"]


def test_a_refusal_of_a_page_is_a_page_and_escapes_what_was_asked(client):
    reply = client.get("/markets/<script>")
    assert reply.status_code == 404
    assert "There is no market &#34;&lt;script&gt;&#34;." in reply.text
    assert client.post("/api/bets").status_code == 405


@pytest.mark.slow
def test_more_readers_than_connections_are_all_served(any_user, site):
    client = site(season(any_user, markets=3))
    paths = ["/", "/downloads/bets.csv", "/api/bets", "/models/seer"] * 15
    with ThreadPoolExecutor(60) as readers:
        assert {reply.status_code for reply in readers.map(client.get, paths)} == {200}


def test_a_port_in_use_is_named(user):
    before = signal.getsignal(signal.SIGTERM)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ran = user.attempt("serve", "--port", port)
    signal.signal(signal.SIGTERM, before)
    assert ran.code == 1
    assert f"Port {port} is in use" in ran.err
