"""An entrant's Spend on the board is the total of the list of calls that it links to."""

import csv
import html
import io
import re
from itertools import count

import pytest

from modelrank.display.formats import dollars
from modelrank.ledger.tables import Call
from tests.support.entrants import CALL_USD, members, own_view, trio
from tests.support.models import completion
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
