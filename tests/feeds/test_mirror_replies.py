import json
from datetime import UTC, datetime, timedelta

import pytest

from modelrank.feeds.mirrors import Kalshi, Manifold, Polymarket
from modelrank.feeds.records import MarketVerdict
from tests.support.home import real_data

NOW = datetime(2026, 6, 21, tzinfo=UTC)


def recorded(name):
    return json.loads(real_data(f"replies/{name}.json").read_text(encoding="utf-8"))


def at(text):
    return datetime.fromisoformat(text)


def test_polymarkets_list():
    seen = [Polymarket.read(x, NOW) for x in recorded("polymarket/markets_2026-06")]
    assert [(x.id, x.price, round(x.volume)) for x in seen] == [
        ("540817", 0.51, 832_995),
        ("540818", 0.51, 742_164),
        ("540819", 0.495, 11_604_922),
        ("540820", 0.505, 671_452),
        ("540843", 0.505, 1_870_990),
    ]
    assert {(x.event, x.closes_at, x.trading, x.unfit, x.verdict) for x in seen} == {
        ("23784", at("2026-07-31T12:00Z"), True, None, None)
    }
    assert seen[0].question == "New Rihanna Album before GTA VI?"
    assert "Rihanna officially releases" in seen[0].description
    assert seen[0].spread == pytest.approx(0.02)


@pytest.mark.parametrize(
    ("name", "verdict", "closed", "unfit"),
    [
        ("closed_binary_accepting_false", MarketVerdict("NO"), "2026-03-19T23:20:15Z", None),
        # Priced 1/0 and still accepting orders, but with no final status.
        ("closed_binary_accepting_true", None, "2026-05-09T02:07:01Z", None),
        ("closed_nonbinary_legacy", None, "2021-01-02T21:45:52Z", "not binary"),
        ("closed_zero_zero_legacy", None, "2020-11-02T16:31:01Z", None),
        ("sports_market_money_line", MarketVerdict("YES"), "2026-04-05T19:37:33Z", None),
    ],
)
def test_polymarkets_odd_settlements(name, verdict, closed, unfit):
    seen = Polymarket.read(recorded(f"polymarket/market_{name}"), NOW)
    assert (seen.verdict, seen.resolved_at, seen.unfit) == (verdict, at(closed), unfit)
    assert not seen.trading
    assert not seen.undecided
    assert bool(seen.doubt) == (verdict is None)


def test_team_names_are_spelled_out_in_the_question():
    seen = Polymarket.read(recorded("polymarket/market_sports_market_money_line"), NOW)
    assert seen.question.endswith("Playoffs (YES: FaZe; NO: illwill)")


def test_kalshis_parlays_have_no_price():
    seen = [Kalshi.read(x, NOW) for x in recorded("kalshi/markets_unwrapped_2026-06")]
    assert [(x.unfit, x.price, x.volume, x.trading, x.verdict) for x in seen] == 5 * [
        ("parlay", None, 0, True, None)
    ]
    assert seen[0].id == f"{seen[0].event}-B07014EEB10"
    assert seen[0].closes_at == at("2026-06-24T17:35Z")


def test_polymarkets_game_ends_for_us_when_it_begins():
    seen = Polymarket.read(recorded("polymarket/market_sports_market_money_line"), NOW)
    assert (seen.closes_at, seen.trading_ends) == (at("2026-04-05T21:10Z"), at("2026-04-05T15:10Z"))


def test_kalshis_games_are_left_at_their_start_and_its_other_markets_at_their_close():
    lines = real_data("prophet-arena/events.jsonl").read_text(encoding="utf-8").splitlines()
    games = []
    for event in map(json.loads, lines):
        market = next(iter(event["market_info"].values()))
        # The prices of 2025 had another form.
        seen = Kalshi.read(market | {"yes_bid_dollars": None, "yes_ask_dollars": None}, NOW)
        if "GAME" in market["ticker"]:
            games.append(seen.trading_ends)
            assert seen.trading_ends == at(market["expected_expiration_time"]) - timedelta(hours=3)
            assert seen.trading_ends < at(event["close_time"])
        elif event["category"] in ("Economics", "Financials", "Crypto"):
            assert seen.trading_ends == seen.closes_at
    assert len(games) > 30


def test_manifolds_list():
    items = recorded("manifold/markets_2022")
    seen = [Manifold.read(x, NOW) for x in items]
    assert [n for n, x in enumerate(seen) if x.unfit] == [0, 1, 2, 6]
    assert [x.price for x in seen] == [x.get("probability") for x in items]
    assert (seen[3].id, seen[3].closes_at) == ("FzDumz37UlNFGFf5XdJc", at("2023-01-01T04:59Z"))
    assert (seen[3].price, seen[3].volume) == pytest.approx((0.1075726, 3156.52114))
    assert not any(x.verdict for x in seen)


@pytest.mark.parametrize("name", ["market_by_id_2022", "market_by_slug_resolved_2022"])
def test_manifolds_last_price_is_not_its_payout(name):
    seen = Manifold.read(recorded(f"manifold/{name}"), NOW)
    assert (seen.verdict, seen.trading) == (MarketVerdict("YES"), False)
    assert seen.resolved_at == at("2022-06-15T13:17:06.599Z")
    assert seen.description.startswith("Using data source")
