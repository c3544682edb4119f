"""A state that lies between two others is shown as what it is."""

import pytest

from modelrank.ledger.tables import Position
from tests.support.browser import words
from tests.support.events import offer_choice
from tests.support.home import GENERALIST
from tests.support.inline import InlineWorker


def test_a_worker_that_has_not_set_its_timetable_has_just_started(arena, model, site):
    arena.configure(model.entry())
    worker = InlineWorker(arena.user.home, arena.ledger, arena.clock)
    worker.beat()
    client = site(arena.user)
    reply = client.get("/healthz")
    assert (reply.status_code, reply.json()["status"]) == (200, "ok")
    assert "just started" in reply.json()["reason"]
    assert "mirror" not in words(client, "/fleet").partition("just started")[0]
    arena.pass_time(hours=2)
    worker.beat()
    assert client.get("/healthz").json() == {"status": "stalled", "reason": "No market is open."}


@pytest.mark.slow
def test_a_holding_that_is_decided_and_unpaid_is_worth_its_payout(arena, model, site):
    arena.configure(model.entry())
    arena.offer("lost", "won", "by-hand")
    arena.wake()
    shares = {row.market: row.shares for row in arena.rows(Position)}
    arena.propose("lost", "NO")
    arena.propose("won", "YES")
    arena.propose("by-hand", "NO", manual=True)
    client = site(arena.user)
    for address in ("/strategies/general", "/positions?strategy=general"):
        shown = words(client, address)
        assert "NO 0.0 decided, not yet paid" in shown
        assert f"YES {shares['won']:,.1f} decided, not yet paid" in shown
        assert "undecided NO from its payout" in shown


def test_a_leg_that_has_lost_is_not_the_favourite_of_an_open_choice(arena, site):
    offer_choice(arena.configure(), {"Spain": 0.5, "Brazil": 0.3})
    arena.propose("Spain", "NO")
    assert "Favourite Brazil" in words(site(arena.user), "/events/cup")


@pytest.mark.slow
def test_a_correction_says_from_when_it_counts(arena, model, site):
    arena.configure(model.entry(), exchange={"payout_delay_hours": 24})
    arena.offer("m")
    arena.wake()
    arena.propose("m", "YES")
    arena.pay()
    arena.propose("m", "NO", manual=True)
    client = site(arena.user)
    pages = "/", "/markets/m", "/bets", "/strategies/general", "/models/small"
    for address in pages:
        assert "NO, which counts from its payout at 2026-01-03 00:00" in words(client, address)
    arena.pay()
    for address in pages:
        assert "corrected from YES to NO." in words(client, address)


@pytest.mark.slow
def test_a_refused_mandate_gives_its_fault_to_the_operator_alone(arena, model, site):
    user = arena.configure(model.entry()).user
    loader = InlineWorker(user.home, arena.ledger, arena.clock).loader

    def save(text):
        for name in ("general", "new"):
            user.mandate(name, text)
        for _ in range(2):
            loader.refresh()

    save(GENERALIST.replace("generalist", "generalyst"))
    client = site(user)
    for name, said in (("general", "the last edit is not in force"), ("new", "it has not begun")):
        shown = words(client, f"/strategies/{name}")
        assert said in shown and f"{name}.md:2" in shown and "generalyst" in shown
    assert "edit refused" in words(client, "/strategies")
    assert 'href="/strategies/new"' in client.get("/strategies").text

    user.configure(model.entry(), site={"public": True})
    shown = words(client, "/strategies/general")
    assert "edit refused" in shown and "general.md" not in shown
    assert client.get("/strategies/new").status_code == 404

    save(GENERALIST)
    assert "refused" not in words(client, "/strategies")


@pytest.mark.slow
def test_wakeups_and_calls_can_be_listed_by_market(any_arena, model, site):
    world = any_arena.configure(model.entry())
    answers, holds = model.behaviour, lambda _: '{"hold": true, "notes": ""}'
    for market, model.behaviour in (("é%", holds), ("É%", holds), ("é%x", answers)):
        world.offer(market)
        world.wake()
    client = site(world.user)
    for number, market in enumerate(("é%", "É%", "é%x"), 1):
        for kind, field in (("wakeups", "id"), ("calls", "wakeup")):
            found = client.get(f"/api/{kind}", params={"market": market}).json()
            assert [row[field] for row in found["items"]] == [f"general-{number}"]
            assert found["total"]["rows"] == 1
            page = client.get(f"/{kind}", params={"market": market}).text
            assert [f"/wakeups/general-{n}" in page for n in (1, 2, 3)].count(True) == 1
    assert client.get("/wakeups?market=none").status_code == 404
