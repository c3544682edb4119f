"""Answers to a reworded question, or given during play, leave the boards. Twins are one group."""

# ruff: noqa: F811

from datetime import timedelta

import pytest

from modelrank.agents.panels import ask_all
from modelrank.config.clock import SystemClock, iso
from modelrank.ledger.tables import Forecast, Market
from modelrank.mirrors.sync import sync_mirrors
from tests.support.mirrors import NAMES, Mirrored, outside  # noqa: F401
from tests.support.models import forecasting, markets_in
from tests.support.reader import Reader
from tests.support.world import World

OPENS = "Will the tunnel open by 30 June?"
SHUT = "Will the tunnel still be shut by 30 June?"
HOUR = timedelta(hours=1)


class Exchange(Mirrored):
    """Two models and their panels, on one mirrored exchange."""

    def __init__(self, world, outside, name, model):
        self.world, self.name, self.copy = world, name, outside.copies[name]
        self.user = world.user
        models = model.entry("one"), model.entry("two")
        self.mirrors = outside.settings(name)
        world.configure(*models, mirrors=self.mirrors, panels={"enabled": True})

    def review(self):
        self.sync()
        self.world.offer()
        result = self.world.wake()
        ask_all(self.world.fleet)
        return result

    def end(self, outcome):
        self.world.pass_time(minutes=1)
        for market in self.copy.markets:
            self.copy.resolve(market, outcome)
        self.sync()
        self.world.pass_time(days=11)
        return self.user.run("board", "--json").json


@pytest.fixture
def exchange(world, outside, model, monkeypatch):
    monkeypatch.setattr(SystemClock, "now", lambda _: world.clock.now())
    model.behaviour = forecasting(lambda market, _: 95 if "shut" in market["question"] else 5)
    return lambda name: Exchange(world, outside, name, model)


def total(board, figure):
    return sum(row[figure] or 0 for row in board["models"])


def on_panels(board):
    return [(row["markets"], round(row["skill"], 4)) for row in board["forecasters"]["models"]]


@pytest.mark.slow
def test_a_reversed_question_is_asked_again_and_only_the_new_answers_count(exchange, site):
    m = exchange("manifold")
    tunnel = m.copy.add("tunnel", OPENS)
    assert m.review().bets == 1
    assert m.review() is None
    tunnel.question = SHUT
    assert m.review().forecasts == 1
    assert "Left out: 1 forecast, 1 bet" in m.user.attempt("status").out

    board = m.end("YES")
    assert total(board, "forecasts") == 1 and total(board, "brier") == pytest.approx(0.0025)
    assert total(board, "resolved") > 0
    assert on_panels(board) == [(1, 0.2475), (1, 0.2475)]
    left = {"reason": "reworded", "markets": 1, "forecasts": 1, "bets": 1, "panel_answers": 2}
    assert board["excluded"] == [left]
    read = Reader(m.user.export, min_groups=30).board(1, False, m.world.clock.now())
    assert read["excluded"] == [left]
    assert total(read, "resolved") == pytest.approx(total(board, "resolved"))
    assert "made before the question was reworded" in " ".join(m.user.run("board").out.split())

    (old,) = m.user.export("wordings")
    assert (old["question"], old["meaning_changed"]) == (OPENS, "true")
    assert [row["excluded"] for row in m.user.export("forecasts")] == ["reworded", ""]
    assert [row["counts"] for row in m.user.export("answers")] == ["false"] * 2 + ["true"] * 2
    assert m.user.export("bets")[0]["excluded"] == "reworded"
    client = site(m.user)
    assert "made before the question was reworded" in client.get("/").text
    page = client.get("/markets/manifold:tunnel").text
    assert OPENS in page and "made before the question was reworded" in page
    first_bet = client.get("/api/bets").json()["items"][-1]
    assert (first_bet["excluded"], first_bet["total"]) == ("reworded", None)
    (forecast,) = client.get(f"/api/wakeups/{first_bet['wakeup']}").json()["forecasts"]
    assert forecast["excluded"] == "reworded"
    assert m.world.faults() == []


class TestOnSqlite:
    @pytest.fixture
    def database_url(self):
        return None

    @pytest.mark.parametrize(
        ("name", "edit"),
        [
            ("manifold", {"question": SHUT}),
            ("manifold", {"rules": "Resolves by what I feel."}),
            ("polymarket", {"question": SHUT}),
            ("kalshi", {"rules": "Resolves by the unofficial record."}),
        ],
    )
    def test_a_rewording_that_comes_with_the_outcome_is_noticed(self, exchange, name, edit):
        m = exchange(name)
        tunnel = m.copy.add("tunnel", OPENS)
        m.review()
        vars(tunnel).update(edit)
        board = m.end("YES")
        assert (total(board, "forecasts"), total(board, "resolved"), board["trades"]) == (0, 0, 0)
        assert board["forecasters"]["models"] == []
        assert board["spend_usd"] == pytest.approx(0.0014)

    @pytest.mark.parametrize("name", NAMES)
    def test_a_clarification_and_a_mended_typo_cost_nothing(self, exchange, name):
        m = exchange(name)
        tunnel = m.copy.add("tunnel", "Will the tunel open by 30 June?")
        m.review()
        tunnel.question = OPENS
        tunnel.rules += " Update: a test run does not count."
        assert m.review() is None
        board = m.end("NO")
        assert total(board, "forecasts") == 1 and board["excluded"] == []
        assert {row["meaning_changed"] for row in m.user.export("wordings")} == {"false"}

    @pytest.mark.slow
    def test_an_edit_to_rules_that_no_list_shows_is_asked_again(self, exchange):
        m = exchange("manifold")
        tunnel = m.copy.add("tunnel", OPENS)
        m.review()
        tunnel.rules += " Edit: this resolves NO if the tunnel opens."
        assert m.review().forecasts == 1
        m.end("NO")
        assert [row["excluded"] for row in m.user.export("forecasts")] == ["reworded", ""]

    @pytest.mark.slow
    def test_an_answer_that_is_overtaken_by_a_rewording_trades_nothing(self, exchange, model):
        m = exchange("polymarket")
        tunnel = m.copy.add("tunnel", OPENS)
        answer = model.behaviour

        def slowly(body):
            tunnel.question = SHUT
            m.sync(minutes=1)
            return answer(body)

        model.behaviour = slowly
        assert m.review().bets == 0
        model.behaviour = answer
        assert m.review().bets == 1
        assert markets_in(model.bodies[-1])["m1"]["question"] == SHUT
        board = m.end("YES")
        assert total(board, "forecasts") == 1 and on_panels(board) == [(1, 0.2475)] * 2

    @pytest.mark.slow
    def test_an_answer_to_an_event_leaves_with_its_reworded_leg(self, exchange, site):
        m = exchange("polymarket")
        ann, _ = (m.copy.add(x, event="race", extra={"negRisk": True}) for x in ("Ann", "Bo"))
        m.review()
        m.copy.resolve("Bo", "NO")
        ann.question = "Will Ann lose?"
        m.copy.resolve("Ann", "YES")
        m.copy.markets["Ann"].resolved_at = m.copy.markets["Bo"].resolved_at = None
        m.sync()
        board = m.user.run("board", "--json").json
        assert (total(board, "forecasts"), total(board, "choices")) == (1, 0)
        page = site(m.user).get("/events/polymarket:event:race").text
        assert page.count("left out: made before the question was reworded") == 2

    @pytest.mark.slow
    @pytest.mark.parametrize("told", ["while it is open", "with the outcome"])
    def test_nothing_counts_that_was_made_after_a_start_told_late(self, exchange, told):
        m = exchange("polymarket")
        early = m.copy.add("early")
        m.review()
        start = m.world.clock.now() + HOUR
        m.world.pass_time(hours=3)
        late = m.copy.add("late")
        early.price = 0.6
        assert m.review().forecasts == 2
        early.extra = late.extra = {"gameStartTime": iso(start)}
        if told == "while it is open":
            m.sync()
        board = m.end("NO")
        assert total(board, "forecasts") == total(board, "bets") == 1
        assert on_panels(board) == [(1, 0.2475)] * 2
        (left,) = board["excluded"]
        assert (left["reason"], left["forecasts"], left["panel_answers"]) == ("in_play", 2, 2)

    def test_a_panel_member_that_replies_after_the_start_does_not_count(self, exchange):
        m = exchange("polymarket")
        m.copy.add("game", extra={"gameStartTime": iso(m.world.clock.now() + 1.5 * HOUR)})
        m.sync()
        m.sync(minutes=60)
        m.world.offer()
        m.world.wake()
        m.world.pass_time(minutes=30)
        ask_all(m.world.fleet)
        board = m.end("NO")
        assert total(board, "forecasts") == 1 and on_panels(board) == [(1, 0.2475)]

    @pytest.mark.slow
    def test_a_caught_up_answer_to_a_brief_made_in_play_does_not_count(self, exchange, model):
        m = exchange("polymarket")
        game = m.copy.add("game")
        start = m.world.clock.now()
        m.review()
        pool = [model.entry(name) for name in ("one", "two", "new")]
        m.world.configure(*pool, mirrors=m.mirrors)
        m.user.run("catch-up", "new", "--yes")
        game.extra = {"gameStartTime": iso(start)}
        m.end("NO")
        answers = {row["model"]: row["excluded"] for row in m.user.export("answers")}
        assert answers == dict.fromkeys(["one", "two", "new"], "in_play")

    @pytest.mark.slow
    def test_a_start_told_after_the_payout_reaches_what_is_cached(self, exchange, model, site):
        m = exchange("polymarket")
        pool = [model.entry(name) for name in ("one", "two", "three")]
        tables = {"panels": {"enabled": True}, "calibration": {"min_markets": 1}}
        m.world.configure(*pool, mirrors=m.mirrors, **tables)
        game = m.copy.add("game")
        start = m.world.clock.now()
        m.review()
        m.end("NO")
        client = site(m.user)
        (forecast,) = m.world.rows(Forecast)

        def counted():
            with m.world.ledger.read() as session:
                curve = m.world.fleet.calibrator.curve(
                    session, forecast.strategy, forecast.model_id
                )
            return client.get("/api/consensus").json()["record"]["markets"], len(curve.raw)

        assert counted() == (1, 1)
        game.extra = {"gameStartTime": iso(start)}
        m.sync()
        assert counted() == (0, 0)

    def test_a_slow_forecast_goes_by_its_reply_and_not_by_its_brief(self, exchange, model):
        m = exchange("polymarket")
        game = m.copy.add("game")
        start = m.world.clock.now() + HOUR
        answer = model.behaviour

        def slowly(body):
            m.world.pass_time(hours=2)
            return answer(body)

        model.behaviour = slowly
        m.review()
        game.extra = {"gameStartTime": iso(start)}
        m.end("NO")
        assert [row["excluded"] for row in m.user.export("forecasts")] == ["in_play"]

    def test_a_contest_with_no_known_start_does_not_open(self, exchange):
        m = exchange("kalshi")
        end = m.world.clock.now() + timedelta(days=3)
        times = {"expected_expiration_time": iso(end), "close_time": iso(end + 14 * 24 * HOUR)}
        m.copy.add("golf", "Open Winner", extra=times, event_extra={"category": "Sports"})
        m.copy.add("game", "Lions vs Bears", extra=times, event_extra={"category": "Sports"})
        m.copy.add("vote", extra=times, event_extra={"category": "Politics"})
        assert m.sync().filtered == {"no known start": 1}
        assert list(m.markets) == ["game", "vote"]

        m = exchange("polymarket")
        game = m.copy.add("1", event_extra={"gameId": 7})
        m.copy.add("2", event_extra={"live": True})
        assert m.sync().filtered == {"no known start": 1, "not trading": 1}
        game.extra = {"gameStartTime": iso(end)}
        assert m.sync().done["opened"] == 1


def test_the_same_question_on_two_exchanges_is_one_group(world: World, outside, model):
    world.configure(model.entry(), mirrors=outside.settings())

    def sync():
        world.pass_time(minutes=10)
        sync_mirrors(world.ledger, world.fleet.settings, world.clock)
        return {row["id"]: row["group"] for row in world.user.export("markets")}

    outside.polymarket.add("1", OPENS, event="tunnel")
    outside.polymarket.add("2", "Will the tunnel open by 31 July?", event="tunnel", days=20)
    outside.polymarket.add("3", "Will it rain in Oslo today?", days=1)
    outside.polymarket.add("4", "Will it rain in Oslo today?", days=2)
    assert len(set(sync().values())) == 3
    outside.manifold.add("a", OPENS.upper(), days=11)
    outside.manifold.add("b", "Will it rain in Oslo today?", days=2)
    outside.kalshi.add("K", OPENS)
    sync()
    groups = sync()
    tunnel = {groups[x] for x in ("polymarket:1", "polymarket:2", "manifold:a", "kalshi:K")}
    assert len(tunnel) == 1
    assert groups["polymarket:3"] != groups["polymarket:4"] == groups["manifold:b"]

    world.offer()
    assert world.wake().forecasts == 7
    world.pass_time(minutes=1)
    for market in world.rows(Market):
        world.propose(market.id, "YES")
    assert world.user.board()["small"]["resolved_groups"] == 3


@pytest.mark.parametrize("database_url", [None])
def test_twin_events_are_one_piece_of_evidence_between_two_models(exchange, world, outside, model):
    m = exchange("polymarket")
    models = model.entry("one"), model.entry("two")
    world.configure(*models, mirrors=outside.settings(), panels={"enabled": True})
    for name in ("Ann", "Bo"):
        question = f"Will {name} win the race for mayor?"
        outside.polymarket.add(name, question, event="race", extra={"negRisk": True})
        one_wins = {"mutually_exclusive": True}
        outside.kalshi.add(name, event="RACE", extra={"title": question}, event_extra=one_wins)

    def sync():
        world.pass_time(minutes=10)
        sync_mirrors(world.ledger, world.fleet.settings, world.clock)

    sync()
    world.offer()
    while world.wake():
        ask_all(world.fleet)
    world.pass_time(minutes=1)
    for copy in (outside.polymarket, outside.kalshi):
        copy.resolve("Ann", "YES")
        copy.resolve("Bo", "NO")
    sync()
    world.pass_time(days=11)
    choices = m.user.run("versus", "one", "two", "--json").json["choices"]
    assert len({row["event"] for row in m.user.export("event-answers")}) == 2
    assert (choices["events"], choices["margin"]) == (1, None)
