"""Live slots, against an exchange and models on loopback."""

from collections import Counter
from dataclasses import replace
from datetime import date
from threading import Barrier, Event

import pytest
import tenacity

from modelrank.config.errors import ModelRankError
from modelrank.fleet.jobs import all_jobs
from modelrank.grid import asking, snapshots
from modelrank.grid.calls import ABSENT
from modelrank.grid.cells import DAY, HOUR, moment
from modelrank.grid.record import GridSelection, load_record
from modelrank.grid.report import report
from modelrank.ledger import meta
from modelrank.ledger.tables import Call
from modelrank.ledger.tables.grid import GridForecast, GridQuestion
from modelrank.operations.doctor.check import Advice
from modelrank.operations.doctor.workload import grid_checks
from modelrank.operations.status import read_status
from tests.support.grid import START, Exchange, answer, walk
from tests.support.models import failure
from tests.support.server import Response
from tests.support.world import World

MIDNIGHT = START + 35 * DAY


class Live:
    def __init__(self, user, model, serve):
        self.world, self.model, self.series = World(user), model, walk(24 * 40)
        self.exchange = Exchange(self.world.clock, BTC=self.series)
        self.server, model.behaviour = serve(self.exchange), lambda body: answer()
        self.configure()

    def configure(self, names="ab", tables=None, **grid):
        rules = {"enabled": True, "instruments": ["BTC"], "chart_candles": 3, **grid}
        sources = {"crypto": {"url": self.server.url}}
        models = [self.model.entry(name, attempts=1) for name in names]
        self.world.configure(*models, grid=rules, sources=sources, **(tables or {}))

    def tick(self, hours=0, minutes=1):
        self.world.clock.time = moment(MIDNIGHT + hours * HOUR + minutes * 60)
        [found] = (job for job in all_jobs(self.world.fleet.settings) if job.name == "grid")
        found.run(self.world.fleet)

    def read(self, reader):
        with self.world.ledger.read() as session:
            return reader(session, self.world.fleet.settings, self.world.clock.now())

    def report(self, **view):
        return report(self.read(load_record), GridSelection(**view))

    def statuses(self):
        return Counter(row.status for row in self.world.rows(GridForecast))


@pytest.fixture
def live(user, model, serve):
    made = Live(user, model, serve)
    with made.world.ledger:
        yield made


@pytest.mark.slow
def test_a_day_begins_with_all_nine_cells_and_each_slot_is_asked_once(any_user, model, serve):
    live = Live(any_user, model, serve)
    with live.world.ledger:
        live.tick()
        fetched = len(live.server.requests)
        live.tick(minutes=2)
        assert (len(model.requests), len(live.server.requests)) == (18, fetched)
        a, b = (sorted(str(x["messages"]) for x in model.bodies if x["model"] == m) for m in "ab")
        assert a == b
        assert len(set(a)) == 9
        entry = live.series.values[live.series.end == MIDNIGHT][0, 3]
        assert all(f"The entry price is {entry:g}." in text for text in a)
        live.tick(1)
        live.tick(4)
        asked = Counter(row.slot - MIDNIGHT for row in live.world.rows(GridQuestion))
        assert asked == {0: 9, HOUR: 1, 4 * HOUR: 3}
        found = live.report()
        assert [cell.accuracy.n for cell in found.cells] == [4, 2, 2, 0, 0, 0, 0, 0, 0]
        assert all(cell.outlook.sentiment == 100 for cell in found.cells)
        assert found.models[0].spend_usd == pytest.approx(4 * 0.0014)
        assert {call.purpose for call in live.world.rows(Call)} == {"grid"}


@pytest.mark.slow
def test_the_panel_is_the_first_seven_and_they_are_asked_together(live):
    together = Barrier(7, timeout=120)
    live.model.behaviour = lambda body: (together.wait(), answer())[1]
    live.configure("abcdefgh", {"budget": {"usd_per_day": 50}})
    live.tick(1)
    assert sorted(body["model"] for body in live.model.bodies) == list("abcdefg")
    assert live.statuses() == {"ok": 7}


def test_a_model_that_fails_or_babbles_is_recorded_and_not_scored(live):
    replies = {"a": answer(), "b": failure(500), "c": "To the moon!"}
    live.model.behaviour = lambda body: replies[body["model"]]
    live.configure("abc")
    live.tick(1)
    live.tick(1, minutes=2)
    live.tick(2, minutes=30)
    assert len(live.model.requests) == 3
    rows = [(m.model, m.accuracy.n, m.absent, m.invalid) for m in live.report().models]
    assert rows == [("a", 1, 0, 0), ("b", 0, 1, 0), ("c", 0, 0, 1)]
    assert "To the moon!" in [call.reply for call in live.world.rows(Call)]


@pytest.mark.slow
def test_a_late_model_is_absent_and_its_reply_is_still_paid_for(live):
    live.tick(1)  # so that no import counts against the deadline
    release = Event()
    live.model.behaviour = lambda body: (body["model"] == "a" or release.wait(120)) and answer()
    live.configure(answer_within_seconds=8, calls_per_model=1)
    live.tick(4)
    assert live.statuses() == {"ok": 5, "late": 3}
    release.set()
    for attempt in tenacity.Retrying(
        stop=tenacity.stop_after_delay(120), wait=tenacity.wait_fixed(0.05)
    ):
        with attempt:
            assert len(live.world.rows(Call)) == 6
    live.tick(4, minutes=2)
    calls = live.read(load_record).scored
    assert calls.cost[calls.status == ABSENT] == pytest.approx([0.0014, 0, 0])
    assert len(live.model.requests) == 6


@pytest.mark.parametrize(("minutes", "statuses"), [(5, {"ok": 2}), (30, {"late": 2})])
def test_a_crash_before_recording_pays_nothing_twice(live, monkeypatch, minutes, statuses):
    def crash(*_):
        for attempt in tenacity.Retrying(
            stop=tenacity.stop_after_delay(120), wait=tenacity.wait_fixed(0.05)
        ):
            with attempt:
                assert len(live.world.rows(Call)) == 2
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(asking, "_record", crash)
        live.tick(1)
    live.tick(1, minutes)
    assert (live.statuses(), len(live.model.requests)) == (statuses, 2)
    assert live.read(load_record).scored.cost == pytest.approx([0.0014] * 2)


def test_nothing_is_asked_long_after_the_slot_or_while_paused(live):
    live.tick(1, minutes=20)
    with live.world.ledger.write() as session:
        meta.put(session, "paused", "true")
    live.tick(2)
    assert not live.model.requests
    assert not live.world.rows(GridQuestion)


def test_the_budget_binds_and_the_job_says_so(live):
    live.configure(tables={"budget": {"usd_per_day": 0}})
    with pytest.raises(ModelRankError, match=r"No model gave a valid answer.*budget.usd_per_day"):
        live.tick(1)
    assert (live.statuses(), live.model.requests) == ({"failed": 2}, [])


@pytest.mark.slow
def test_a_stale_feed_asks_nothing_and_status_shows_its_age(live):
    live.tick(1)
    whole = live.exchange.prices["BTC"]
    live.exchange.prices["BTC"] = replace(
        whole, supplied={"1h": live.series[live.series.end <= MIDNIGHT + HOUR]}, _charts={}
    )
    live.tick(73)
    [source] = live.read(read_status).sources
    assert (source.name, source.failing) == ("candles BTC", True)
    assert "the newest candle closed at 2024-02-05T01:00:00Z, 72 h ago" in source.error
    assert len(live.model.requests) == 2
    assert live.report().waiting == [
        "BTC: 2 forecasts wait for candles after 2024-02-05T01:00:00Z."
    ]
    live.exchange.prices["BTC"] = whole
    live.tick(73, minutes=30)
    assert (live.report().accuracy.n, live.report().waiting) == (2, [])
    assert not live.read(read_status).sources[0].failing


@pytest.mark.slow
def test_an_impossible_candle_is_named_left_out_and_fetched_again(live):
    live.tick(1)
    row, chart = live.series.end == MIDNIGHT + 2 * HOUR, live.exchange.prices["BTC"].chart("1h")
    chart.values[row, 1] /= 2
    live.tick(3)
    assert "has a high below its low" in live.read(read_status).sources[0].error
    assert live.report().models[0].waiting == 1
    chart.values[row, 1] *= 2
    live.tick(4, minutes=30)
    assert live.report().models[0].waiting == 0


def test_a_coin_that_the_exchange_lacks_stops_no_other(live):
    live.configure(instruments=["DOGE", "BTC"])
    live.tick(1)
    assert live.statuses() == {"ok": 2}
    assert "does not list DOGE/USDT" in live.read(read_status).sources[1].error


@pytest.mark.slow
def test_a_change_begins_an_epoch_and_rescores_history_but_no_snapshot(live):
    live.tick(23)
    live.tick(24, minutes=30)
    profit = live.report().models[0].profit
    live.configure("ac", scoring={"position": 200})
    live.tick(25)
    live.tick(26, minutes=30)
    first, second = live.read(load_record).epochs
    assert first.end == second.start
    assert (
        second.reason
        == "panel: added c (openai/c), dropped b (openai/b). scoring.position: 100.0 became 200.0."
    )
    assert live.report(epoch=1).models[0].profit == pytest.approx(2 * profit)
    assert {row.model for row in live.report(epoch=2).models} == {"a", "c"}
    live.tick(48)
    assert {row.model for row in live.report(epoch=1).models} == {"a", "b"}
    assert {row.model for row in live.report(epoch=2).models} == {"a", "c"}
    with live.world.ledger.read() as session:
        assert snapshots.days(session) == [date(2024, 2, 6)]
        assert snapshots.read(session, date(2024, 2, 6)).models[0].profit == profit


def test_it_is_off_until_enabled_and_doctor_states_the_cost_first(live):
    live.configure("abcdefg", enabled=False, instruments=["BTC", "ETH", "SOL", "BNB", "XRP"])
    [check] = grid_checks(live.world.fleet)
    assert "grid" not in [job.name for job in all_jobs(live.world.fleet.settings)]
    assert "would add 1,470 calls and about $0.93 a day" in check.run()
    assert (check.usd_per_day, live.server.requests) == (0, [])


def test_doctor_tries_the_exchange_and_weighs_the_cost(live):
    live.configure(tables={"budget": {"usd_per_day": 0.01}})
    live.world.clock.time = moment(MIDNIGHT)
    cost, candles = grid_checks(live.world.fleet)
    with pytest.raises(Advice, match=r"84 calls .* over budget.usd_per_day"):
        cost.run()
    assert candles.run() == "binance has recent candles for BTC"
    live.server.handle = lambda request: Response({}, 451)
    with pytest.raises(Exception, match="does not serve this country"):
        candles.run()


def test_a_blocked_default_exchange_gives_way_and_the_epoch_says_so(live):
    refusals = [Response({}, 451)]
    live.server.handle = lambda request: refusals.pop() if refusals else live.exchange(request)
    live.tick(1)
    live.tick(2)
    assert live.statuses() == {"ok": 4}
    assert [epoch.rules["source"] for epoch in live.read(load_record).epochs] == ["binanceus USDT"]
    assert grid_checks(live.world.fleet)[1].run() == "binanceus has recent candles for BTC"


@pytest.mark.slow
def test_a_run_that_starts_on_the_hour_asks_that_slot(live):
    live.tick(1, minutes=0.07)
    assert live.statuses() == {"ok": 2}
