"""Nothing is traded once its result can be watched, or at a price that nobody offers."""

from datetime import timedelta

import pytest

from modelrank.config.clock import iso
from modelrank.evidence.wording import query_for
from modelrank.market.exchange import halt_reason
from modelrank.strategies.loader import read_bundled
from modelrank.strategies.matching import Matcher, Subject
from tests.support.mirrors import NAMES, Mirrored, outside  # noqa: F401
from tests.support.server import Response

HOUR = timedelta(hours=1)
# The ways in which a service tells of a game that begins at `start`.
GAMES = {
    "gameStartTime": lambda start: {"extra": {"gameStartTime": f"{start:%Y-%m-%d %H:%M:%S}+00"}},
    "eventStartTime": lambda start: {"extra": {"eventStartTime": iso(start)}},
    "startTime": lambda start: {"event_extra": {"gameId": 7, "startTime": iso(start)}},
    "sportsStartTimestamp": lambda start: {"extra": {"sportsStartTimestamp": iso(start)}},
    "occurrence": lambda start: {"extra": {"occurrence_datetime": iso(start)}},
    "expected end": lambda start: {
        "extra": {
            "occurrence_datetime": iso(start + 3 * HOUR),
            "expected_expiration_time": iso(start + 3 * HOUR),
            "close_time": iso(start + timedelta(days=730)),
        }
    },
}


@pytest.fixture
def database_url():
    return None


@pytest.fixture
def mirror(world, outside):  # noqa: F811
    return lambda name, **own: Mirrored(world, outside, name, **own)


def halted(m, market):
    return halt_reason(m.markets[market], m.world.clock.now(), m.world.fleet.settings.exchange)


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("polymarket", "gameStartTime"),
        ("polymarket", "eventStartTime"),
        ("polymarket", "startTime"),
        ("manifold", "sportsStartTimestamp"),
        ("kalshi", "occurrence"),
        ("kalshi", "expected end"),
    ],
)
def test_trading_ends_at_the_start_of_play(world, mirror, name, told):
    m, now = mirror(name), world.clock.now()
    m.copy.add("begun", **GAMES[told](now - 2 * HOUR))
    game = m.copy.add("later", **GAMES[told](now + 2 * HOUR))
    assert m.sync().filtered == {"under way": 1}
    assert {x: market.closes_at for x, market in m.markets.items()} == {"later": now + 2 * HOUR}

    m.sync(minutes=105)
    assert halted(m, "later") is None
    world.pass_time(minutes=5)
    assert halted(m, "later") == "closed"
    m.sync()
    assert m.markets["later"].status == "closed"

    vars(game).update(GAMES[told](now + 26 * HOUR))
    m.sync()
    assert halted(m, "later") is None  # it was postponed
    m.copy.resolve("later", "YES")
    assert m.sync().done["proposed"] == 1


def test_a_start_that_is_announced_late_holds_without_a_new_price(world, mirror):
    m = mirror("polymarket")
    game = m.copy.add("1")
    m.sync()
    start = world.clock.now() + timedelta(minutes=15)
    game.extra = {"gameStartTime": iso(start), "bestBid": None, "bestAsk": None}
    m.sync()
    assert m.markets["1"].closes_at == start


def test_a_game_that_is_live_before_its_time_is_halted(world, mirror):
    m = mirror("polymarket")
    game = m.copy.add("1", **GAMES["startTime"](world.clock.now() + 3 * HOUR))
    m.sync()
    game.event_extra["live"] = True
    assert m.sync().done["halted"] == 1


@pytest.mark.parametrize("name", NAMES)
def test_nothing_is_traded_in_its_last_hour(mirror, name):
    m = mirror(name)
    m.copy.add("four-minutes", days=14 / 1440)
    m.copy.add("two-hours", days=130 / 1440)
    assert m.sync().filtered == {"under min_hours": 1}
    m.sync(minutes=55)
    assert halted(m, "two-hours") is None
    m.sync()
    assert halted(m, "two-hours") == "closed"


def test_the_least_time_is_a_setting(mirror):
    m = mirror("kalshi", min_hours=0)
    m.copy.add("four-minutes", days=14 / 1440)
    m.sync()
    m.sync(minutes=3)
    assert halted(m, "four-minutes") is None


def test_only_the_placeholders_of_an_event_are_left_out(mirror):
    m = mirror("polymarket")
    event = {"event": "winner", "event_extra": {"negRiskAugmented": True}}
    m.copy.add("Ann", price=0.6, **event)
    m.copy.add("Other", extra={"negRiskOther": True}, **event)
    unnamed = m.copy.add("PersonA", extra={"active": False, "bestBid": 0, "bestAsk": 1}, **event)
    assert m.sync().filtered == {"placeholder": 2}
    assert list(m.markets) == ["Ann"]
    unnamed.question, unnamed.extra = "Will Bo win?", {}
    m.sync()
    assert m.markets["PersonA"].group == m.markets["Ann"].group


@pytest.mark.parametrize(
    ("bid", "ask", "price"),
    [(None, None, None), (0, 1, None), (0.6, 0.4, None), (0.89, 0.91, 0.9), (None, 0.04, 0.02)],
)
def test_polymarkets_price_is_its_books(mirror, bid, ask, price):
    m = mirror("polymarket")
    m.copy.add("1", price=0.5, extra={"bestBid": bid, "bestAsk": ask})
    assert m.sync().skipped == ({} if price else {"no price": 1})
    assert [market.price for market in m.markets.values()] == ([price] if price else [])


def test_kalshis_question_names_its_game_and_keeps_it_when_fetched_by_id(mirror):
    m = mirror("kalshi")
    m.copy.add(
        "1",
        extra={"title": "Full Game: over 47.5 points scored?"},
        event_extra={
            "title": "Buffalo vs Miami: Total Points",
            "product_metadata": {"competition": "Pro Football"},
        },
    )
    m.copy.add(
        "2", extra={"title": "Boston at Miami Winner?"}, event_extra={"title": "Boston at Miami"}
    )
    m.sync()
    m.copy.trouble = lambda r: Response("", 500) if "/events" in r.path else None
    assert m.sync().done["followed"] == 2
    total, winner = m.markets.values()
    assert total.question == (
        "Buffalo vs Miami: Total Points (NFL) \u2014 Full Game: over 47.5 points scored?"
    )
    assert winner.question == "Boston at Miami Winner?"
    assert query_for(total.question).startswith("Buffalo Miami")
    matcher = Matcher(read_bundled().checked().values(), 1)
    ((match,),) = matcher.match([Subject(total.question, "", total.group)])
    assert match.strategy == "nfl"


def test_polymarkets_question_names_its_game(mirror):
    m = mirror("polymarket")
    game = {"gameId": 7, "title": "Packers vs. Lions", "startTime": "2026-01-02T00:00:00Z"}
    m.copy.add("1", "Spread: Lions (-3.5)", event_extra=game)
    m.copy.add("2", "Will Ann win?", event_extra={"title": "Who is next?"})
    m.sync()
    assert [market.question for market in m.markets.values()] == [
        "Packers vs. Lions \u2014 Spread: Lions (-3.5)",
        "Will Ann win?",
    ]
