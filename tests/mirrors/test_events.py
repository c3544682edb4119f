"""Choices and ladders, as each service marks them."""

import pytest

from modelrank.ledger.market_events import load_events
from modelrank.ledger.tables import Bet, Forecast
from modelrank.ledger.tables.market_events import EventAnswer
from modelrank.strategies.assignments import assign_markets
from tests.support.mirrors import Mirrored, outside  # noqa: F401
from tests.support.server import Response

pytestmark = pytest.mark.parametrize("database_url", [None])
WEATHER = {
    "cold": {"strike_type": "less", "cap_strike": 84},
    "mild": {"strike_type": "between", "floor_strike": 84, "cap_strike": 85},
    "hot": {"strike_type": "greater", "floor_strike": 85},
}


@pytest.fixture
def mirror(world, outside):  # noqa: F811
    def make(name, *models, whole_events=True, **own):
        return Mirrored(world, outside, name, *models, whole_events=whole_events, **own)

    return make


def events(m):
    with m.world.ledger.read() as session:
        return [stored.event for stored in load_events(session) if stored.stands]


def labels(m):
    return [[leg.label for leg in event.legs] for event in events(m)]


def outcomes(m):
    return [x.resolution_probability or x.outcome for x in m.markets.values()]


def wake(world, strategy="general"):
    with world.ledger.write() as session:
        assign_markets(session, world.fleet.matcher, world.clock.now())
    return world.wake(strategy)


def add_buckets(m):
    shared = {"event": "Heat", "event_extra": {"mutually_exclusive": True}}
    return [m.copy.add(x, x, 0.3, extra=dict(strike), **shared) for x, strike in WEATHER.items()]


def add_candidate(m, name, **more):
    extra = {"negRisk": True, "negRiskMarketID": "0xab00", "groupItemTitle": name}
    shared = {"event": "7", "event_extra": {"title": "Who wins?", "negRiskAugmented": True}}
    return m.copy.add(name, price=0.3, extra=extra | more.pop("extra", {}), **shared, **more)


def test_buckets_are_answered_whole_and_settled(world, mirror, model):
    m = mirror("kalshi", model.entry())
    add_buckets(m)[0].volume = 5
    m.sync()
    (event,) = events(m)
    assert (event.form, event.title, event.exhaustive) == ("choice", "Heat", True)
    assert labels(m) == [["cold", "mild", "hot"]]
    wake(world)
    assert world.rows(EventAnswer)[0].probabilities == pytest.approx([1 / 3] * 3)
    world.pass_time(hours=1)
    for name in WEATHER:
        m.copy.resolve(name, "YES" if name == "hot" else "NO")
    m.sync()
    world.pay()
    assert events(m) == [event]
    assert world.user.board()["small"]["choices"] == 1
    assert world.faults() == []


@pytest.mark.parametrize(
    ("own", "change"),
    [
        ({"whole_events": False}, {"volume": 5}),
        ({"whole_events": False, "max_markets": 2}, {}),
        ({}, {"state": "paused"}),
        ({"max_spread": 0.1}, {"extra": WEATHER["cold"] | {"yes_ask_dollars": "0.9"}}),
    ],
)
def test_an_event_with_a_leg_left_out_is_not_exhaustive(mirror, own, change):
    m = mirror("kalshi", **own)
    vars(add_buckets(m)[0]).update(change)
    m.sync()
    assert [(len(x.legs), x.exhaustive) for x in events(m)] == [(2, False)]


def test_an_event_that_does_not_fit_leaves_its_room_to_others(mirror):
    m = mirror("kalshi", max_markets=2)
    add_buckets(m)
    m.copy.add("rain", volume=20_000)
    assert m.sync().filtered == {"over max_markets": 3}
    assert list(m.markets) == ["rain"]


def test_stored_markets_become_legs_and_keep_their_group_and_scores(world, mirror, model):
    m = mirror("kalshi", model.entry())
    buckets = add_buckets(m)
    for bucket in buckets:
        bucket.extra, bucket.event_extra = {}, {}
    m.sync()
    wake(world)
    world.pass_time(hours=1)
    m.copy.resolve("cold", "NO")
    m.sync()
    world.pay()

    def stored():
        row = world.user.board()["small"]
        assert row["brier"] == pytest.approx(0.49)
        return [x.group for x in m.markets.values()], world.rows(Forecast), row["resolved"]

    before = stored()
    assert not events(m)
    for bucket in buckets:
        bucket.extra = WEATHER[bucket.id]
    m.sync()
    assert [(len(x.legs), x.exhaustive) for x in events(m)] == [(2, True)]
    assert stored() == before


def test_the_algorithm_trades_a_mirrored_ladder_which_outlasts_an_odd_market(world, mirror, model):
    front = "algorithm: modelrank.strategies.algorithmic.consistency:LadderConsistency"
    world.user.mandate("ladders", f"---\n{front}\n---\nMend them.\n")
    m = mirror("kalshi", model.entry())
    for floor, price in {3: 0.6, 1: 0.9, 2: 0.3}.items():
        strike = {"strike_type": "greater", "floor_strike": floor}
        m.copy.add(f"T{floor}", f"Above {floor}", price, event="Gas", extra=strike)
    m.sync()
    assert labels(m) == [["Above 1", "Above 2", "Above 3"]]
    wake(world, "ladders")
    assert {x.market: x.side for x in world.rows(Bet)} == {"kalshi:T2": "YES", "kalshi:T3": "NO"}
    m.copy.add("X", "No report", event="Gas")
    m.copy.markets["T3"].event_extra = {"mutually_exclusive": False}
    assert m.sync().done["opened"] == 1
    assert labels(m) == [["Above 1", "Above 2", "Above 3"]]


def test_a_list_is_a_choice_until_the_service_says_that_it_is_not(mirror):
    m = mirror("kalshi")
    first, _ = (m.copy.add(name, name, event="Prize") for name in ("Ann", "Bo"))
    for flag, expected in [(True, 1), (None, 1), (False, 0)]:
        first.event_extra = {"mutually_exclusive": flag}
        m.sync()
        assert [x.exhaustive for x in events(m)] == [False] * expected


def test_polymarkets_event_is_fetched_whole_and_grows(mirror):
    m = mirror("polymarket")
    add_candidate(m, "Bo", extra={"groupItemThreshold": "0"})
    add_candidate(m, "Ann", volume=5, extra={"groupItemThreshold": "1"})
    add_candidate(m, "Other")
    unnamed = add_candidate(m, "PersonA", volume=0, extra={"active": False})
    assert m.sync().filtered == {"placeholder": 2}
    assert labels(m) == [["Bo", "Ann"]]
    unnamed.extra |= {"active": True, "groupItemTitle": "Cy", "groupItemThreshold": "2"}
    assert m.sync().done["opened"] == 1
    assert labels(m) == [["Bo", "Ann", "Cy"]]
    (event,) = events(m)
    assert (event.id, event.title) == ("polymarket:event:0xab00", "Who wins?")
    assert not event.exhaustive


def test_events_that_cannot_be_fetched_cost_only_their_thin_legs(mirror):
    m = mirror("polymarket")
    thin = m.copy.add("rain")
    m.sync()
    thin.volume, thin.price = 5, 0.7
    for n in range(6):
        add_candidate(m, f"c{n}").event = str(n)
    m.copy.trouble = lambda x: Response({}, 500) if x.path.startswith("/events") else None
    assert m.sync().done["opened"] == 6
    assert m.markets["rain"].price == 0.7


def test_unasked_no_more_is_requested_or_opened(mirror):
    m = mirror("polymarket", whole_events=False)
    for name, volume in {"Ann": 50_000, "Bo": 50_000, "Cy": 5}.items():
        add_candidate(m, name, volume=volume)
    m.sync()
    assert labels(m) == [["Ann", "Bo"]]
    assert [x.path for x in m.copy.requests] == ["/markets/keyset"]
    m = mirror("manifold", whole_events=False)
    m.copy.add_answers("m", {"Ann": 0.6, "Bo": 0.4})
    assert m.sync().done["opened"] == 0
    assert [x.query["contractType"] for x in m.copy.requests] == [["BINARY"]]


@pytest.mark.parametrize(
    ("resolution", "weights", "expected"),
    [
        ("a1", None, ["NO", "YES", "NO"]),
        ("CANCEL", None, ["CANCEL"] * 3),
        ("CHOOSE_MULTIPLE", [0.25, 0.75, 0], [0.25, 0.75, "NO"]),
        ("CHOOSE_MULTIPLE", [0.9, 0.9, 0], [None] * 3),
        ("CHOOSE_MULTIPLE", None, [None] * 3),
        ("a9", None, [None] * 3),
    ],
)
def test_manifolds_choice_resolves_and_is_undone(mirror, resolution, weights, expected):
    m = mirror("manifold")
    market = m.copy.add_answers("m", {"Cy": 0.5, "Ann": 0.3, "Bo": 0.2})
    m.sync()
    assert labels(m) == [["Cy", "Ann", "Bo"]] and events(m)[0].exhaustive
    assert (m.markets["m:a1"].price, m.markets["m:a1"].description) == (0.3, market.rules)
    m.copy.resolve("m", resolution)
    stored = weights and [{"id": f"a{n}", "prob": weight} for n, weight in enumerate(weights)]
    market.event_extra["stored_answers"] = stored
    m.sync()
    assert outcomes(m) == expected
    m.copy.reopen("m")
    m.sync()
    assert [(x.status, x.outcome) for x in m.markets.values()] == [("open", None)] * 3


def test_manifolds_open_list_grows_without_its_other_at_one_request_a_sync(mirror):
    m = mirror("manifold")
    answers = m.copy.add_answers("m", {"Ann": 0.5, "Bo": 0.3, "Other": 0.2}, adds="ANYONE")
    answers.extra["answers"][2]["isOther"] = True
    assert m.sync().filtered == {"placeholder": 1}
    answers.extra["answers"].append({"id": "new", "index": 3, "text": "Cy", "probability": 0.1})
    m.sync()
    assert labels(m) == [["Ann", "Bo", "Cy"]] and not events(m)[0].exhaustive
    assert [x.path for x in m.copy.requests] == ["/v0/search-markets", "/v0/market/m"] * 2


def test_manifolds_rungs_resolve_one_by_one_even_once_no_longer_asked_for(mirror):
    m = mirror("manifold")
    prices = {"Above 10": 0.8, "Above 20": 0.5, "Above 30": 0.3, "Above 40": 0.1}
    answers = m.copy.add_answers("m", prices, "MULTI_NUMERIC", sums=False).extra["answers"]
    m.sync()
    assert events(m)[0].rungs == [(x, "above") for x in (10, 20, 30, 40)]
    m = mirror("manifold", whole_events=False)
    answers[0] |= {"resolution": "YES", "probability": 1, "resolutionProbability": 0.8}
    answers[1] |= {"resolution": "MKT", "resolutionProbability": 0.4}
    answers[2] |= {"resolution": "CANCEL"}
    answers[3] |= {"probability": 0.2}
    m.sync()
    assert outcomes(m) == ["YES", 0.4, "CANCEL", None]
    assert [x.price for x in m.markets.values()] == [0.8, 0.5, 0.3, 0.2]
