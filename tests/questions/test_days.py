"""The live fleet, left alone with loopback copies of the services."""

import time
from datetime import date, timedelta
from threading import Event

import pytest

from modelrank.fleet.live.once import run_once
from modelrank.fleet.live.worker import Worker
from modelrank.ledger.tables import Bet, Call, Health, Resolution, Wakeup
from tests.support.mirrors import Services
from tests.support.models import forecasting
from tests.support.news import NewsServer
from tests.support.questions import SUBJECTS, VOTE, Editors, drafting, stock  # noqa: F401


@pytest.mark.slow
def test_markets_arrive_are_traded_and_settle_with_no_manual_step(drafting, model):  # noqa: F811
    world, data, user, clock = drafting.world, drafting.data, drafting.user, drafting.world.clock
    model.behaviour = Editors(forecasting(5))
    sooner = {"question": VOTE["question"].replace("10", "4"), "deadline": "2026-01-04"}
    model.behaviour.drafts = [VOTE | sooner | {"earliest": "2026-01-04"}]
    drafting.go_to("2026-01-01")
    with Services(clock) as outside, NewsServer() as news:
        stock(data, "crypto")
        for copy in outside.copies.values():
            copy.add("1", "Will the comet be seen from Lisbon?", price=0.4, days=4)
        news.publish("Ruritania parliament to vote on the harbour bill", clock.now(), feed="news")
        news.publish("Lisbon expects clear skies for the comet", clock.now())
        user.mandate("coins", "---\nkeywords: bitcoin, crypto\n---\nForecast coins.")
        user.mandate("politics", f"---\nkeywords: parliament\nfeeds: {news.feed()}\n---\nVotes.")
        user.mandate("general")
        user.configure(
            model.entry("one"),
            model.entry("two"),
            mirrors=outside.settings(),
            evidence=news.settings("google_news"),
            sources=data.settings("crypto"),
            questions=SUBJECTS | {"rungs": 2},
            budget={"usd_per_day": 50},
        )

        def let_the_day_happen(today):
            data.crypto.closes["BTC"][today] = 90_000.0
            if today == date(2026, 1, 5):
                outside.polymarket.resolve("1", "YES")
                outside.kalshi.resolve("1", "NO")
                outside.manifold.resolve("1", 0.25)
            if today == date(2026, 1, 4):
                news.publish("Ruritania parliament passes the harbour bill", clock.now())

        with Worker(user.home, clock) as worker:
            for _ in range(7):
                let_the_day_happen(clock.now().date())
                run_once(worker, Event())
                clock.time += timedelta(days=1)

    first = [x for x in drafting.markets if x.created_at.date() == date(2026, 1, 1)]
    assert {x.status for x in first} == {"paid"} and not any(x.manual for x in first)
    assert [(x.source, x.outcome) for x in first] == [
        ("crypto", "YES"),
        ("crypto", "NO"),
        ("kalshi", "NO"),
        ("manifold", "MKT"),
        ("news", "YES"),
        ("polymarket", "YES"),
    ]
    assert any(x.status == "open" and x.source == "crypto" for x in drafting.markets)
    for market in first:
        proposal, payment = (x for x in world.rows(Resolution) if x.market == market.id)
        assert proposal.evidence and payment.time - proposal.time >= timedelta(hours=24)

    bets, read = world.rows(Bet), str([wakeup.evidence for wakeup in world.rows(Wakeup)])
    assert {x.id for x in first} <= {bet.market for bet in bets}
    assert "clear skies for the comet" in read and "to vote on the harbour bill" in read

    pays = {
        x.id: {"YES": 1, "NO": 0, "MKT": 0.25}[x.outcome] for x in drafting.markets if x.outcome
    }
    profit = sum(
        bet.shares * (pays[bet.market] if bet.side == "YES" else 1 - pays[bet.market]) - bet.stake
        for bet in bets
        if bet.market in pays and bet.model_id
    )
    board, calls = user.board().values(), world.rows(Call)
    assert profit and abs(sum(row["resolved"] for row in board) - profit) < 1e-6
    assert sum(row["calls"] for row in board) == sum(call.purpose == "fleet" for call in calls)
    assert {call.purpose for call in calls} == {"fleet", "house"}
    assert [(x.name, x.error) for x in world.rows(Health) if x.error] == []
    assert not world.faults()


@pytest.mark.slow
def test_a_first_run_trades_generated_questions_without_waiting_for_night(drafting, model):  # noqa: F811
    drafting.go_to("2026-01-01", hour=15)
    stock(drafting.data, "fred")
    drafting.user.configure(
        model.entry(), sources=drafting.data.settings("fred"), questions=SUBJECTS
    )
    deadline = time.monotonic() + 240
    with Worker(drafting.user.home, drafting.world.clock) as worker:
        worker.keep_schedule()
        while not drafting.world.rows(Bet) and time.monotonic() < deadline:
            time.sleep(0.2)
            drafting.world.pass_time(seconds=1)
    assert drafting.world.rows(Bet)[0].market.startswith("fred:UNRATE")
