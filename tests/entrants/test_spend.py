"""An entrant's Spend on the board is the total of the list of calls that it links to."""

import csv
import html
import io
import re
from itertools import count

import pytest

from modelrank.agents import panels
from modelrank.display.formats import dollars
from modelrank.ledger.tables import Call
from tests.support.entrants import CALL_USD, members, own_view, trio
from tests.support.models import completion, forecasting
from tests.web.test_api import every_page

UNPRICED = {"input_usd_per_million": None, "output_usd_per_million": None}
QUESTION = "Will my private venture pay?"


def billed_now_and_then(turns):
    """Model b has no price, and states its cost on every other reply. Model c never does."""

    def answer(body):
        states_cost = body["model"] == "b" and next(turns) % 2
        return completion(own_view(body), usage={"cost": 0.01} if states_cost else None)

    return answer


def spend_links(page):
    """By entrant, the address that its Spend links to and the figure shown."""
    links = re.findall(r'<a href="(/calls\?[^"]*model=([^"&]+)[^"]*)"([^>]*)>([^<]+)</a>', page)
    return {
        name: (html.unescape(address), text)
        for address, name, attributes, text in links
        if "spend_usd" in attributes
    }


@pytest.mark.slow
def test_spend_is_the_total_of_its_calls_and_no_ask_is_among_them(any_arena, model, site):
    world = any_arena
    a = members(model)[0] | {"compete": True}
    b, c = (model.entry(name, compete=False, **UNPRICED) for name in "bc")
    entrants = [trio(), {"name": "pair", "models": ["a", "b"]}]
    even = {"min_weight": 1, "max_weight": 1}
    world.configure(a, b, c, entrants=entrants, die=even, panels={"enabled": True})
    model.behaviour = billed_now_and_then(count())
    for number in range(8):
        world.offer(f"m{number}")
        assert world.wake().status == "forecast"
        world.pass_time(minutes=1)
    world.user.run("ask", QUESTION, "--closes", "2030-01-01", "--yes")
    calls = world.rows(Call)
    asked = {call.id for call in calls if call.purpose == "ask"}
    assert len(asked) >= 6

    board = world.user.board()
    assert all(row["wakeups"] for row in board.values()) and len(board) == 3
    assert board["a"]["spend_usd"] == pytest.approx(board["a"]["wakeups"] * CALL_USD)
    assert board["pair"]["spend_usd"] == pytest.approx(board["pair"]["wakeups"] * (CALL_USD + 0.01))
    assert board["trio"]["spend_usd"] is None

    client = site(world.user)
    links = spend_links(client.get("/").text)
    for name, row in board.items():
        address, shown = links[name]
        query = address.partition("?")[2]
        page = client.get(address).text
        above = re.findall(r'<dd data-field="spend_usd">([^<]+)', page)
        assert shown == dollars(row["spend_usd"])
        assert above == ([shown] if row["spend_usd"] else [])
        total = client.get(f"/api/calls?{query}").json()["total"]
        assert total["spend_usd"] == pytest.approx(row["spend_usd"])
        assert total["calls"] == row["calls"]
        items = list(every_page(client, f"/api/calls?{query}&limit=1"))
        lines = list(csv.DictReader(io.StringIO(client.get(f"/downloads/calls.csv?{query}").text)))
        for listed in (items, lines):
            summed = sum(float(call["spend_usd"] or 0) for call in listed)
            # A call counts the same everywhere, also where another leaves the total unknown.
            known = row["spend_usd"] or row["wakeups"] * (CALL_USD + 0.01)
            assert listed and summed == pytest.approx(known)

    everything = list(every_page(client, "/api/calls?limit=100"))
    assert {call["id"] for call in everything} == {call.id for call in calls} - asked
    for address in ("/calls", "/api/calls", "/downloads/calls.csv"):
        assert QUESTION not in client.get(address).text


@pytest.mark.slow
def test_an_attempt_with_a_call_of_unknown_cost_has_one_figure(any_arena, model, site):
    world, user = any_arena, any_arena.user
    entry = model.entry(compete=False, **UNPRICED)
    world.configure(entry, entrants=[{"name": "two", "models": ["small"], "samples": 2}])
    costs = iter([0.1, 0.06, 0.02, None] * 2)
    model.behaviour = lambda body: completion(forecasting(70)(body), usage={"cost": next(costs)})
    for market in "mn":
        world.offer(market)
        wakeup = world.wake().wakeup
    asked = [
        user.run("ask", QUESTION, "--closes", "2030-01-01", "--yes", "--json").json["cost_usd"]
        for _ in range(2)
    ]

    assert asked == pytest.approx([0.16, 0.08])
    assert f"In all: {dollars(0.08)}" in user.run("explain", wakeup).out
    page = site(user).get(f"/wakeups/{wakeup}").text
    assert dollars(0.08) in re.search(r"<dt>Cost</dt>.*", page)[0]
    assert user.board()["two"]["spend_usd"] == pytest.approx(0.24)


@pytest.mark.slow
def test_the_whole_bill_has_every_purpose_and_a_recipe_bears_its_members(any_arena, model, site):
    world, user = any_arena, any_arena.user
    a, b, c = members(model)
    world.configure(a | {"compete": True}, b, c, entrants=[trio()], panels={"enabled": True})
    world.offer("m")
    world.wake()
    panels.ask_all(world.fleet)
    user.run("entrant", "try", "trio")

    board = user.run("board", "--json").json
    assert board["bill_usd"] == pytest.approx(len(model.requests) * CALL_USD) == 7 * CALL_USD
    assert board["bill_by_purpose"].keys() == {"fleet", "panel", "trial"}
    assert board["spend_usd"] == pytest.approx(board["bill_by_purpose"]["fleet"])
    bills = {row["model"]: row["bill_usd"] / CALL_USD for row in board["models"]}
    assert bills == pytest.approx({"a": 1, "trio": 6})
    assert f"The whole bill is {dollars(7 * CALL_USD)}" in user.run("board").out
    client = site(user)
    for address, calls in (("/", 7), ("/models/trio", 6)):
        assert f'data-field="bill_usd">{dollars(calls * CALL_USD)}<' in client.get(address).text
