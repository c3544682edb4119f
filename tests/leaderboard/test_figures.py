"""Each figure and exclusion, worked by hand.

At 0.5 the pool is 1,000 of each side. There 250 mana buy 450 shares, and 1,000 buy 1,500 and leave
a native pool at 500 YES and 2,000 NO, a price of 0.8.
"""

from math import log

from pytest import approx

MONEY = "resolved total unwind liquidation open_exposure"
# 450 shares sold into an even pool.
SOLD = (2450 - (2450**2 - 4 * 1000 * 450) ** 0.5) / 2


def test_an_open_bet_gains_on_paper_what_selling_gives_back(betting):
    betting.world.offer("m")
    betting.bet("a", "m", "YES", 1000)
    assert betting.figures("a", MONEY) == approx([0, 1500 * 0.8 - 1000, 0, 0, 1000], abs=1e-9)


def test_each_outcome_counts_from_when_it_is_decided(betting):
    betting.world.offer("yes", "mkt", "cancel", "typed", mirrored=True)
    for market in ("yes", "mkt", "cancel"):
        betting.bet("a", market, "YES", 250)
    betting.bet("b", "typed", "NO", 250)
    betting.world.propose("yes", "YES")
    betting.world.propose("mkt", "MKT", 0.2)
    betting.world.propose("cancel", "CANCEL")
    betting.world.propose("typed", "YES", manual=True)
    sold = SOLD - 250
    assert betting.figures("a", MONEY) == approx([200, 200 - 2 * 25, 200 + 2 * sold, 3 * sold, 500])
    assert betting.figures("b", MONEY) == approx([0, -25, sold, sold, 250])
    betting.world.pay()
    assert betting.figures("a", MONEY) == approx([200 + (90 - 250)] * 4 + [0])
    assert betting.figures("b", MONEY) == approx([-250] * 4 + [0])
    counts = "bets resolved_bets decided_holdings win_rate resolved_groups"
    assert betting.figures("a", counts) == [3, 3, 1, 1, 2]
    betting.world.propose("yes", "NO")
    assert betting.figures("a", "resolved win_rate") == approx([-250 - 160, 0])


def test_a_model_does_not_answer_for_the_exit_of_another(betting):
    betting.world.offer("m")
    betting.bet("a", "m", "YES", 1000)
    # 500 sell all 1,500 shares and leave an even pool; the other 250 buy 450 of NO.
    betting.bet("b", "m", "NO", 750)
    betting.world.propose("m", "YES")
    assert betting.figures("a", "resolved bets win_rate") == approx([500, 1, 1])
    assert betting.figures("b", "resolved bets win_rate") == approx([-750, 2, 0])


def test_win_rate_counts_holdings_beside_the_favourite(betting):
    betting.world.offer("likely", price=0.8, mirrored=True)
    betting.world.offer("even", "flat")
    for strategy in "sst":
        betting.bet("a", "likely", "NO", 10, strategy)
    betting.bet("a", "even", "YES", 10)
    betting.bet("a", "flat", "YES", 1000)
    betting.bet("a", "flat", "NO", 500)
    for market in ("likely", "even", "flat"):
        betting.world.propose(market, "YES")
    found = betting.figures("a", "decided_holdings win_rate favourite_win_rate")
    assert found == approx([3, 1 / 3, 2.5 / 3])


def test_spend_and_order(betting):
    betting.pool("a", "b", "c", "free", "d")
    betting.world.offer("m", mirrored=True)
    for model, side in (("a", "YES"), ("b", "NO"), ("c", "YES")):
        betting.bet(model, "m", side, 250, strategy="t" if side == "NO" else "s")
    for cost, status in ((1, "ok"), (3, "hold"), (None, "invalid"), (2, "error"), (None, "error")):
        betting.call("a", cost, status)
    betting.call("a", 50, purpose="trial")
    betting.call("b", 5, source="list")
    betting.call("c", None)
    betting.call("free", 0)
    betting.world.propose("m", "YES")
    board, names = betting.board(), ("model", "spend_usd", "resolved_per_usd", "rank_range")
    assert [[row[name] for name in names] for row in board["models"]] == [
        ["a", 8, 25, [1, 2]],
        ["b", 5, -50, [1, 2]],
        ["c", None, None, [3, 5]],
        ["d", None, None, [3, 5]],
        ["free", 0, None, [3, 5]],
    ]
    assert betting.figures("a", "calls holds invalid_calls failed_calls") == [3, 1, 1, 2]
    assert [row["model"] for row in board["models"] if row["at_list_price"]] == ["b"]
    above = [board[name] for name in ("active_strategies", "decisions", "trades", "spend_usd")]
    assert above == [2, 5, 3, 13]


def test_a_forecast_weighs_the_time_that_it_stood(betting):
    betting.world.offer("m", price=0.6)
    for day, model, raw in ((0, "a", 0.9), (1, "b", 0.2), (1, "c", 0.0), (3, "a", 0.5)):
        betting.on_day(day)
        betting.forecast(model, "m", raw, calibrated=0.7)
    betting.on_day(10)
    betting.forecast("a", "m", 1.0)
    betting.world.propose("m", "YES")
    betting.pool("a", "c")  # retiring b gives its time to nobody
    own = (0.1 * 0.01 + 0.7 * 0.25) / 0.8
    found = betting.figures("a", "forecasts brier market_brier skill calibrated_skill log_loss")
    loss = -(0.1 * log(0.9) + 0.7 * log(0.5)) / 0.8
    assert found == approx([2, own, 0.16, 0.16 - own, 0.16 - 0.09, loss])
    assert betting.figures("c", "brier log_loss") == approx([1, -log(0.001)])
    market, coin = betting.board()["references"]
    assert [market["forecasts"], market["brier"], market["skill"]] == approx([3, 0.16, 0])
    assert [coin["brier"], coin["log_loss"], coin["skill"]] == approx([0.25, log(2), -0.09])


def test_only_the_all_time_view_keeps_the_retired_and_the_disabled(betting):
    betting.world.offer("m", mirrored=True)
    for model, strategy in (("a", "s"), ("a", "t"), ("b", "s"), (None, None)):
        betting.bet(model, "m", "NO", 250, strategy)
        betting.call(model, 2, strategy=strategy)
    betting.world.propose("m", "YES")
    betting.pool("a", strategies={"disabled": ["t"]})

    def rows(*flags):
        names = "model", "resolved", "spend_usd", "in_pool"
        return [[row[name] for name in names] for row in betting.board(*flags)["models"]]

    assert rows() == [["a", -250, 2, True]]
    assert rows("--all-time") == [["b", -250, 2, False], ["a", -500, 4, True]]


def test_a_position_belongs_to_the_window_in_which_it_opened(betting):
    betting.world.offer("old", "new")
    betting.bet("a", "old", "YES", 250)
    betting.call("a", 1)
    betting.forecast("a", "old", 0.9)
    betting.window(day=2)
    betting.window(day=365 * 100)
    betting.on_day(2)
    betting.bet("a", "old", "YES", 750)
    betting.bet("a", "new", "YES", 250)
    betting.call("a", 4)
    betting.on_day(3)
    for market in ("old", "new"):
        betting.world.propose(market, "YES")
    names = "bets resolved spend_usd forecasts"
    assert betting.figures("a", names) == approx([1, 200, 4, 0])
    assert betting.figures("a", names, "--window", 1) == approx([2, 500, 1, 1])
    assert betting.figures("a", names, "--all-time") == approx([3, 700, 5, 1])
    assert betting.board()["window_start"] == "2026-01-03T00:00:00Z"
    refused = betting.user.attempt("board", "--window", 9)
    assert refused.code == 1 and "There is no window 9" in refused.err
