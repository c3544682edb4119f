"""Reconciling with a proxy's spend log, served on loopback in the proxy's form."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import text

from modelrank.feeds import spend_logs
from modelrank.feeds.http import Client, SourceError
from modelrank.ledger.seal import seal
from modelrank.ledger.tables import Call, DailySpend, Health, Model, Reservation
from modelrank.ledger.tables.seal import CostCorrection
from modelrank.router import spend
from modelrank.router.reconcile import reconcile
from modelrank.router.router import Router
from modelrank.router.spend import LOST
from tests.support.models import completion, forecasting
from tests.support.server import Response, Server
from tests.support.world import START


class Books(Server):
    """Answers as a model, and logs each call at `usd`. Its header states `header_usd`."""

    def __init__(self, usd=0.02, cap=10_000):
        super().__init__(self._answer)
        self.rows, self.usd, self.header_usd, self.cap, self.down = [], usd, None, cap, False

    def log(self, call_id, time=START):
        row = {"request_id": f"chat-{call_id}", "litellm_call_id": call_id, "spend": self.usd}
        self.rows.append((time, row))

    def _answer(self, request):
        if request.path == "/spend/logs/v2":
            return Response(status=503) if self.down else self._page(request.query)
        self.log(call_id := request.headers["x-litellm-call-id"])
        headers = {"x-litellm-call-id": call_id}
        headers |= {"x-litellm-response-cost": self.header_usd} if self.header_usd else {}
        return completion(forecasting(70)(request.json), headers=headers)

    def _page(self, query):
        start, end = (datetime.fromisoformat(query[x][0] + "Z") for x in ("start_date", "end_date"))
        found = [row for time, row in self.rows if start <= time <= end]
        page, size = int(query["page"][0]), int(query["page_size"][0])
        return {
            "data": found[(page - 1) * size : page * size],
            "total_pages": -(-min(len(found), self.cap) // size),
            "total_is_capped": len(found) > self.cap,
        }


@pytest.fixture
def books(world):
    with Books() as server:
        entry = {"name": "m", "model": "openai/m", "api_base": f"{server.url}/v1", "proxy": True}
        world.configure(entry).offer("a")
        yield server


def settle_up(world, **later):
    world.pass_time(**later or {"hours": 1})
    reconcile(world.ledger, world.fleet.settings, world.clock.now())


def spent(world):
    return {row.scope: round(row.usd, 9) for row in world.rows(DailySpend)}


@pytest.mark.parametrize("header_usd", [None, 0.005])
def test_a_missing_or_wrong_cost_is_corrected_once_by_a_new_row(world, books, header_usd):
    books.header_usd = header_usd
    world.wake()
    books.log("another program's call")
    seal(world.ledger)

    settle_up(world)
    settle_up(world)
    seal(world.ledger)

    (correction,) = world.rows(CostCorrection)
    assert (correction.old_cost_usd, correction.cost_usd) == (header_usd, 0.02)
    assert spent(world) == {"all": 0.02, "model:1": 0.02, "strategy:general": 0.02}
    assert spend.per_answer(world.rows(Model)[0]) == 0.02
    assert world.user.board()["m"]["spend_usd"] == pytest.approx(0.02)
    assert not world.faults()

    with world.ledger.write() as session:
        session.execute(text("UPDATE calls SET cost_usd = 0.001"))
    assert "calls row 1 was altered" in world.faults()[0]


@pytest.mark.slow
def test_a_members_refusal_that_the_proxy_billed_is_the_recipes_on_the_die_too(world, books):
    answer, statuses = books.handle, [500]

    def refusing_once(request):
        reply = answer(request)
        return Response(status=statuses.pop()) if statuses else reply

    books.handle = refusing_once
    entry = {"name": "m", "model": "openai/m", "api_base": f"{books.url}/v1", "proxy": True}
    twice = {"name": "twice", "models": ["m"], "samples": 2}
    world.configure(entry | {"compete": False, "attempts": 2}, entrants=[twice]).wake()
    settle_up(world)
    by_die = {row.name: spend.per_answer(row) for row in world.rows(Model)}
    assert by_die == {"m": None, "twice": pytest.approx(0.06)}
    assert world.user.board()["twice"]["spend_usd"] == pytest.approx(0.06)


@pytest.mark.parametrize("usd", [0.0, 0.005])
def test_a_log_that_agrees_or_has_no_price_changes_nothing(world, books, usd):
    books.usd, books.header_usd = usd, usd or None
    world.wake()
    settle_up(world)
    assert not world.rows(CostCorrection) and world.rows(Call)[0].cost_usd == (usd or None)


def test_a_call_lost_in_a_crash_gets_a_row_and_then_its_cost(world, books, monkeypatch):
    def die(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Router, "_settle", die)
        world.wake()
    settle_up(world, minutes=1)
    assert world.rows(Reservation) and not world.rows(Call)

    books.down = True
    settle_up(world)
    (lost,) = world.rows(Call)
    assert (lost.error, lost.cost_usd) == (LOST, None) and lost.charged_usd > 0.02
    assert any("HTTP 503" in (row.error or "") for row in world.rows(Health))
    assert world.user.run("board", "--json").json["uncounted_calls"] == 1

    books.down = False
    settle_up(world, hours=30)
    assert world.rows(Call)[0].cost_usd == spent(world)["all"] == 0.02
    board = world.user.run("board", "--json").json
    assert (board["bill_usd"], board["uncounted_calls"]) == (0.02, 0)
    assert not any(row["bill_usd"] or row["spend_usd"] for row in board["models"])
    assert not world.rows(Reservation) and not world.faults()


def test_a_log_over_the_proxys_cap_is_read_in_parts_and_counted_once(monkeypatch):
    monkeypatch.setattr(spend_logs, "PAGE_SIZE", 3)
    with Books(cap=7) as books, Client(books.url) as client:
        for minute in range(41):
            books.log(str(minute), START + timedelta(minutes=minute))
        found = spend_logs.read_spend(client, START, START + timedelta(minutes=40))
    assert found == {str(minute): 0.02 for minute in range(41)}


def test_a_log_in_another_form_is_named_as_such(serve):
    now = datetime.now(UTC)
    with (
        Client(serve(lambda request: {"data": "none"}).url) as client,
        pytest.raises(SourceError, match="unknown form: data"),
    ):
        spend_logs.read_spend(client, now, now)
