from datetime import timedelta

import pytest

from modelrank.fleet.live.loading import Loader
from modelrank.ledger import meta, seal
from modelrank.ledger.seal_audit import audit_seal
from modelrank.ledger.tables import Bet
from modelrank.ledger.tables.venues import Receipt
from modelrank.venues.manifold import milliseconds
from modelrank.venues.reports import holdings
from tests.support.manifold import KEY
from tests.support.server import Response
from tests.support.venues import hang_up


def test_a_trade_is_sealed_and_then_sent_once_as_a_scaled_limit_order(any_trading):
    trading = any_trading
    world = trading.world
    shares = trading.trade("x", view=0.708)
    trading.trade("y", model="b")
    sealed = []

    def note(request, act):
        with world.ledger.read() as session:
            sealed.append(seal.hash_covering(session, "submissions", 1))
        return act()

    trading.venue.mishap = note
    printed = trading.user.run("venues", "sync").out
    assert "1 sent" in printed and "(Will manifold:x happen?)" in printed
    assert sealed[-1]
    trading.user.run("venues", "sync")
    (sent,) = trading.venue.writes
    assert sent.json == {
        "contractId": "x",
        "outcome": "YES",
        "amount": pytest.approx(shares / 10 * 0.5, abs=0.01),
        "limitProb": 0.7,
        "expiresAt": milliseconds(world.clock.now() + timedelta(minutes=3)) + 1,
    }
    assert [receipt.status for receipt in world.rows(Receipt)] == ["sending", "accepted"]
    (row,) = trading.user.export("submissions")
    assert (row["status"], float(row["shares"])) == ("accepted", trading.venue.held("x"))
    assert len(world.rows(Bet)) == 2
    with world.ledger.read() as session:
        assert not [*audit_seal(session)]


def test_strategies_are_netted_and_the_most_cautious_view_is_the_limit(trading):
    no = trading.trade("x", "NO", 300, 0.312)
    yes = trading.trade("x", "YES", 100, 0.6, strategy="t")
    trading.trade("even", "YES", 100)
    trading.trade("even", "NO", 100, 0.3, strategy="t")
    trading.trade("z", "YES", 100, 0.9)
    trading.trade("z", "YES", 100, 0.57, strategy="t")
    trading.trade("near", "YES", 100, 0.506)
    trading.sync()
    x, z = (request.json for request in trading.venue.writes)
    assert (x["outcome"], x["limitProb"], z["limitProb"]) == ("NO", 0.32, 0.57)
    assert x["amount"] == pytest.approx((no - yes) / 20 * 0.5, abs=0.01)
    assert [status for status, _ in trading.states()] == ["skipped"] * 2 + ["accepted"] * 2


def test_an_exit_sells_what_was_really_filled_and_no_more(trading):
    trading.trade("x")
    trading.trade("unfilled")
    trading.venue.pools["unfilled"].price = 0.8
    trading.sync()
    bought = trading.venue.held("x")
    trading.sync(minutes=6)
    trading.trade("x", "NO", 200, 0.4)
    trading.trade("unfilled", "NO", 200, 0.4)
    trading.sync()
    assert bought > 30
    assert abs(trading.venue.held("x")) < 0.03 * bought
    assert [bet["outcome"] for bet in trading.venue.bets] == ["YES", "YES", "NO"]


def test_a_partial_exit_buys_nothing_that_the_account_never_got(trading):
    trading.trade("x")
    trading.venue.pools["x"].price = 0.8
    trading.sync()
    trading.sync(minutes=6)
    trading.trade("x", "NO", 50, 0.4)
    trading.sync()
    assert trading.states()[1] == (
        "skipped",
        "the account is short of YES, which no new trade buys",
    )


def test_an_open_order_holds_the_cap_and_its_market_until_its_fill_is_known(trading):
    trading.configure(mana_per_day=30)
    trading.trade("x", stake=500)
    trading.venue.pools["x"].price = 0.8
    trading.sync()
    trading.trade("x")
    trading.trade("y")
    trading.sync(minutes=1)
    assert trading.states() == [("accepted", ""), ("missed", "the day's mana_per_day is used up")]
    trading.venue.move("x", 0.695)
    trading.sync(minutes=5)
    first, second = trading.venue.bets
    assert 0 < first["amount"] < first["orderAmount"] == 30
    assert trading.items()[0].reply["mana"] == first["amount"]
    assert second["orderAmount"] == pytest.approx(30 - first["amount"], abs=0.01)
    trading.sync(days=1)
    trading.trade("y")
    trading.sync()
    assert trading.venue.bets[-1]["amount"] == 30


@pytest.mark.parametrize("reply", [hang_up, Response("", 500), Response({"ok": True})])
def test_a_lost_reply_is_looked_up_and_a_stale_list_proves_nothing(trading, reply):
    trading.trade("x")
    trading.venue.fail_once("/v0/bet", reply, after_acting=True)
    trading.sync()
    trading.sync(seconds=14)
    assert trading.items()[0].status == "unknown"
    trading.sync(seconds=2)
    assert trading.states() == [("accepted", "")]
    assert len(trading.venue.writes) == 1


def test_a_lost_request_is_replaced_only_once_it_can_no_longer_arrive(trading):
    trading.trade("x")
    trading.venue.fail_once("/v0/bet", hang_up)
    trading.sync()
    trading.sync(minutes=4)
    assert len(trading.venue.writes) == 1
    trading.sync(minutes=2)
    assert trading.states() == [("missed", "it never reached Manifold"), ("accepted", "")]
    assert len(trading.venue.bets) == 1


def test_a_list_without_expiries_is_not_taken_for_proof_of_absence(trading):
    trading.trade("x")
    trading.venue.fail_once("/v0/bet", hang_up, after_acting=True)
    trading.sync()
    renamed = {"id": "1", "outcome": "YES", "amount": 1, "shares": 2, "isApi": True, "ends": 1}
    trading.venue.fail_once("/v0/bets", [renamed])
    trading.trade("y")
    assert trading.sync(minutes=6).faults == ["looking up manifold:x: changed field: expiresAt"]
    assert [item.status for item in trading.items()] == ["unknown", "accepted"]


def test_a_refusal_stops_one_order_in_the_venues_words(trading):
    trading.configure(mana_per_day=1000)
    for contract in "xyz":
        trading.trade(contract, stake=9000 if contract == "y" else 200)
        trading.world.pass_time(seconds=1)
        if contract == "x":
            trading.venue.pools["x"].closed = True
    trading.venue.fail_once("/v0/me", {"id": "me", "username": "Bot", "balance": 1000})
    trading.venue.balance = 50
    trading.sync()
    trading.sync(minutes=1)
    assert trading.states() == [
        ("refused", "HTTP 403: Trading is closed."),
        ("refused", "HTTP 403: Insufficient balance."),
        ("accepted", ""),
    ]
    assert len(trading.venue.writes) == 3


@pytest.mark.parametrize(
    "reply",
    [
        Response({"message": "Transaction conflict. Please try again."}, 503),
        Response({"message": "Slow down."}, 429, {"Retry-After": 0}),
    ],
)
def test_a_passing_refusal_is_tried_again_and_the_rest_goes_on(trading, reply):
    trading.trade("x")
    trading.trade("y")
    trading.venue.fail_once("/v0/bet", reply)
    trading.sync()
    refusal = f"HTTP {reply.status}: {reply.body['message']}"
    assert trading.states() == [("refused", refusal), ("accepted", "")]
    trading.sync(minutes=1)
    assert [bet["contractId"] for bet in trading.venue.bets] == ["y", "x"]


def test_a_long_retry_after_is_obeyed(trading):
    trading.trade("x")
    trading.trade("y")
    trading.venue.fail_once("/v0/bet", Response("", 429, {"Retry-After": 100}))
    trading.sync()
    asked = len(trading.venue.requests)
    assert "left alone until" in trading.sync(seconds=99).faults[0]
    assert len(trading.venue.requests) == asked
    trading.sync(seconds=2)
    assert len(trading.venue.bets) == 2


@pytest.mark.parametrize(
    ("key", "said"),
    [("", "is not set"), ("wrong-key-000", "No private user"), ("half\nof-a-key", "a character")],
)
def test_a_bad_key_is_named_and_never_shown(trading, monkeypatch, key, said):
    monkeypatch.setenv("MANIFOLD_API_KEY", key)
    trading.trade("x")
    ran = trading.user.attempt("venues", "sync")
    assert ran.code == 1
    assert said in ran.err
    assert "key-000" not in ran.err
    assert "of-a-key" not in ran.err


@pytest.mark.slow
def test_status_tells_of_a_refused_key_until_it_is_mended_or_the_venue_is_off(trading, monkeypatch):
    def told_after_sync(key):
        monkeypatch.setenv("MANIFOLD_API_KEY", key)
        trading.user.attempt("venues", "sync")
        return "No private user" in trading.user.run("status").out

    assert told_after_sync("wrong-key-000")
    assert not told_after_sync(KEY)
    trading.world.pass_time(days=1)
    assert told_after_sync("wrong-key-000")
    trading.pool("a")
    Loader(trading.user.home, trading.world.ledger, trading.world.clock, [], once=False)
    assert "venue-manifold" not in trading.user.run("status").out


def test_a_key_that_the_venue_echoes_is_not_stored(trading):
    trading.trade("x")
    trading.venue.fail_once("/v0/bet", Response({"message": f"Banned: {KEY}"}, 403))
    trading.sync()
    assert trading.states() == [("refused", "HTTP 403: Banned: [redacted]")]


def test_by_default_only_dry_runs_go_and_real_orders_do_not_inherit_them(trading):
    table = trading.venue.table()
    del table["submit"]
    trading.pool("a", venues={"manifold": table})
    trading.trade("x")
    trading.sync()
    trading.sync(minutes=1)
    (dry,) = trading.venue.writes
    assert dry.json["dryRun"] is True
    assert not trading.venue.bets
    trading.configure()
    trading.sync()
    assert trading.venue.bets[0]["orderAmount"] == dry.json["amount"]


def test_nothing_goes_without_a_table_while_paused_or_from_a_replay(trading):
    trading.trade("x")
    trading.pool("a")
    assert "No venue is on" in trading.user.attempt("venues", "sync").err
    trading.configure()
    trading.user.run("pause")
    assert "paused" in trading.user.run("venues", "sync").out
    trading.user.run("resume")
    with trading.world.ledger.write() as session:
        meta.put(session, "kind", "replay")
    assert "holds a replay" in trading.user.attempt("venues", "sync").err
    assert trading.sync().idle
    assert not trading.venue.requests


def test_offline_leaves_a_venue_without_a_url_alone(trading, monkeypatch):
    # Without a key, no request could be made even if this rule were broken.
    monkeypatch.delenv("MANIFOLD_API_KEY")
    trading.pool("a", venues={"manifold": {"entrant": "a", "submit": True}})
    trading.trade("x")
    assert "offline = true" in trading.user.run("venues", "sync").out


def test_a_pause_stops_a_pass_that_is_under_way_and_old_trades_are_missed(trading):
    trading.trade("x")
    trading.trade("y")

    def pause(request):
        with trading.world.ledger.write() as session:
            meta.put(session, "paused", "true")
        return Response({"message": "Trading is closed."}, 403)

    trading.venue.fail_once("/v0/bet", pause)
    trading.sync()
    trading.trade("z")
    trading.user.run("resume")
    trading.sync(hours=1)
    assert [item.status for item in trading.items()] == ["refused", "missed", "missed"]
    assert len(trading.venue.writes) == 1


@pytest.mark.slow
def test_later_forecasts_are_left_out_of_skill_and_the_market_is_marked(any_trading, site):
    trading = any_trading
    trading.trade("x")
    trading.trade("refused")
    trading.venue.pools["refused"].closed = True
    trading.sync(minutes=1)
    trading.world.pass_time(minutes=1)
    for market in ("manifold:x", "manifold:refused"):
        trading.forecast("b", market, 0.9 if market == "manifold:x" else 0.6, strategy="t")
    trading.on_day(2)
    for market in ("manifold:x", "manifold:refused"):
        trading.world.propose(market, "YES")
    assert trading.row("a")["brier"] == pytest.approx(0.09)
    assert trading.row("b")["brier"] == pytest.approx(0.16)
    pages = site(trading.user)
    assert "left out of skill" in pages.get("/markets/manifold:x").text
    assert "left out of skill" not in pages.get("/markets/manifold:refused").text


@pytest.mark.slow
def test_an_answer_is_ordered_found_again_and_marks_the_other_answers(any_trading, site):
    trading = any_trading
    trading.trade("cup:red")
    trading.trade("cup:blue")
    other = trading.offer("cup:green")
    trading.venue.fail_once("/v0/bet", hang_up, after_acting=True)
    trading.sync()
    trading.sync(minutes=1)
    blue, red = trading.venue.bets
    assert (blue["contractId"], blue["answerId"], red["answerId"]) == ("cup", "blue", "red")
    assert [item.reply["id"] for item in trading.items()] == [blue["id"], red["id"]]
    trading.forecast("b", other, 0.9, strategy="t")
    trading.on_day(2)
    trading.world.propose(other, "YES")
    assert trading.row("b")["brier"] is None
    assert "left out of skill" in site(trading.user).get(f"/markets/{other}").text


def test_the_account_sets_real_fills_beside_paper_ones(trading, site):
    paper = trading.trade("x", "NO", view=0.3) / 10
    trading.venue.pools["x"].price = 0.4
    trading.sync()
    trading.world.propose("manifold:x", "NO")
    (bet,) = trading.venue.bets
    with trading.world.ledger.read() as session:
        (holding,) = holdings(session, "order")
    assert holding.paper.profit == pytest.approx(paper - 20)
    assert holding.real.profit == pytest.approx(bet["shares"] - bet["amount"])
    assert holding.cost > 0
    assert f"{holding.cost:.1f}" in site(trading.user).get("/venues").text
