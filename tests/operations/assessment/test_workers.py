"""A worker that is dead, frozen or stuck is told, by the watchdog if need be."""

import pytest
from playwright.sync_api import expect

from tests.support.inline import InlineWorker
from tests.support.watched import on_sqlite

pytestmark = pytest.mark.slow


def test_a_killed_worker_is_told_by_the_watchdog_once_and_its_return_too(fleet):
    fleet.lie_dead(120)
    fleet.all_say("workers", "here-1 has been silent since", "modelrank run", "stalled")
    assert "dead or frozen" in fleet.page() and len(fleet.hook.requests) == 1
    assert fleet.funnel().obstacle == "no worker is running"
    fleet.run(40)
    assert fleet.firing() == {}


@on_sqlite
def test_a_worker_whose_heart_beats_while_nothing_ticks_is_stuck(fleet):
    for _ in range(12):
        fleet.worker.beat()
        fleet.lie_dead(10)
    fleet.all_say("stuck", "The worker is stuck", "modelrank run", "stalled")


@on_sqlite
def test_a_dead_worker_is_told_while_another_goes_on(fleet):
    world = fleet.world
    InlineWorker(fleet.user.home, world.ledger, world.clock, name="there-1").beat()
    fleet.run(120)
    fleet.all_say("worker:there-1", "there-1 has been silent", "modelrank run", "ok")


@on_sqlite
def test_turns_that_pass_without_a_wakeup_are_told_whatever_the_cause(fleet, monkeypatch):
    monkeypatch.setattr("tests.support.inline.wake", lambda *_: None)
    fleet.world.offer("b")
    fleet.run(120)
    fleet.all_say("missed", "waited two turns for general", "run --once", "ok")


@on_sqlite
def test_a_ledger_that_is_gone_is_told_once(fleet):
    fleet.user.home.ledger_file.rename(fleet.user.path / "elsewhere.db")
    fleet.lie_dead(30)
    (request,) = fleet.hook.requests
    assert "the ledger cannot be read" in request.json["firing"]["ledger"]


@on_sqlite
def test_an_open_page_notices_a_frozen_process(fleet, page):
    page.clock.install()
    page.goto(str(fleet.site.base_url.join("/fleet")))
    expect(page.get_by_text("The fleet is doing its work")).to_be_visible()
    page.route("**/fleet", lambda route: None)  # it takes the request, and never answers
    page.clock.fast_forward(16_000)
    page.clock.fast_forward(11_000)
    expect(page.get_by_text("stopped or is frozen")).to_be_visible()
    expect(page.get_by_text("The fleet is doing its work")).to_have_count(0)
