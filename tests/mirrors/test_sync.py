from datetime import timedelta

import pytest
from sqlalchemy import event

from modelrank.fleet.jobs import all_jobs
from modelrank.ledger.tables import Bet, Payout, Quote, Resolution, Strategy
from modelrank.market import resolution
from modelrank.market.exchange import halt_reason
from modelrank.strategies.assignments import assign_markets
from tests.support.mirrors import NAMES, Mirrored, outside  # noqa: F401
from tests.support.server import Response

each_service = pytest.mark.parametrize("name", NAMES)
sqlite_only = pytest.mark.parametrize("database_url", [None])


@pytest.fixture
def mirror(world, outside):  # noqa: F811
    return lambda name, *models, **own: Mirrored(world, outside, name, *models, **own)


def outcome(market):
    return market.status, market.outcome, market.resolution_probability


@each_service
def test_a_market_is_traded_paid_withdrawn_and_paid_otherwise(world, mirror, model, name):
    m = mirror(name, model.entry())
    m.copy.add("1", "Will it rain?", price=0.3)
    job = next(job for job in all_jobs(world.fleet.settings) if job.name == "mirrors")
    job.run(world.fleet)
    opened = m.markets["1"]
    assert (opened.id, opened.question, opened.price) == (f"{name}:1", "Will it rain?", 0.3)
    assert (opened.description, opened.mirrored) == ("Resolves by the official record.", True)
    with world.ledger.write() as session:
        assign_markets(session, world.fleet.matcher, world.clock.now())
    world.wake()
    (bet,) = world.rows(Bet)

    world.pass_time(hours=1)
    m.copy.resolve("1", "YES")
    assert m.sync().done["proposed"] == 1
    assert m.markets["1"].decided_at == m.copy.markets["1"].resolved_at
    (proposal,) = world.rows(Resolution)
    assert (proposal.source, proposal.manual, proposal.evidence["url"]) == (name, False, opened.url)
    assert {"umaResolutionStatus", "result", "resolution"} & proposal.evidence.keys()
    world.pay()
    assert m.sync().done["proposed"] == 0
    assert world.rows(Strategy)[0].cash == pytest.approx(10_000 + bet.shares - bet.stake)

    m.copy.reopen("1")
    m.copy.markets["1"].price = 0.4
    assert m.sync().done["withdrawn"] == 1
    assert (*outcome(m.markets["1"]), m.markets["1"].price) == ("open", None, None, 0.4)
    assert [p.reversal for p in world.rows(Payout)] == [False, True]

    m.copy.resolve("1", "NO")
    m.sync()
    world.pay()
    assert outcome(m.markets["1"]) == ("paid", "NO", None)
    assert world.rows(Strategy)[0].cash == pytest.approx(10_000 - bet.stake)
    assert world.faults() == []


@sqlite_only
@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("polymarket", "CANCEL", ("proposed", "MKT", 0.5)),
        ("polymarket", 0.0005, ("closed", None, None)),
        ("kalshi", 0.35, ("proposed", "MKT", 0.35)),
        ("kalshi", 0.0, ("proposed", "NO", None)),
        ("manifold", 0.35, ("proposed", "MKT", 0.35)),
        ("manifold", "CANCEL", ("proposed", "CANCEL", None)),
    ],
)
def test_other_outcomes(mirror, name, given, expected):
    m = mirror(name)
    m.copy.add("1", price=0.8)
    m.sync()
    m.copy.resolve("1", given)
    m.sync()
    assert outcome(m.markets["1"]) == expected
    assert m.markets["1"].price == 0.8


@sqlite_only
@pytest.mark.parametrize(
    ("name", "extra"),
    [
        ("polymarket", {"closed": True, "outcomePrices": '["1", "0"]'}),
        ("polymarket", {"active": False}),
        ("polymarket", {"archived": True}),
        ("polymarket", {"acceptingOrders": False}),
        ("polymarket", {"umaResolutionStatus": "proposed", "outcomePrices": '["1", "0"]'}),
        ("polymarket", {"umaResolutionStatus": "resolved", "outcomePrices": '["1", "0"]'}),
        ("polymarket", {"endDate": "2026-01-01T00:15:00Z"}),
        ("kalshi", {"status": "determined", "result": "yes"}),
        ("kalshi", {"status": "inactive"}),
        ("kalshi", {"status": "finalized", "result": "scalar"}),
        ("manifold", {"closeTime": 1}),
        ("manifold", {"isResolved": True, "resolution": "MKT"}),
    ],
)
def test_one_flag_halts_trading_without_an_outcome_until_it_is_lowered(mirror, name, extra):
    m = mirror(name)
    market = m.copy.add("1")
    m.sync()
    market.extra = extra
    assert m.sync().done["halted"] == 1
    assert (*outcome(m.markets["1"]), m.markets["1"].price) == ("closed", None, None, 0.5)
    market.extra = {}
    m.sync()
    assert m.markets["1"].status == "open"


@sqlite_only
def test_polymarkets_labels_and_second_version(mirror):
    m = mirror("polymarket")
    flipped = m.copy.add("1", price=0.3, extra={"outcomes": '["No", "Yes"]'})
    second = m.copy.add("2", extra={"version": "v2", "resolutionStatus": "active"})
    m.copy.add("4", extra={"outcomes": '["A", "B", "C"]'})
    assert m.sync().filtered == {"not binary": 1}
    assert m.markets["1"].price == 0.7
    for market in (flipped, second):
        m.copy.resolve(market.id, "YES")
    m.sync()
    assert [x.outcome for x in m.markets.values()] == ["NO", None]
    second.extra |= {"resolutionStatus": "resolved", "umaResolutionStatus": None}
    m.sync()
    assert m.markets["2"].outcome == "YES"


@sqlite_only
@pytest.mark.parametrize("name", ["polymarket", "kalshi"])
def test_a_dispute_withdraws_the_proposal_and_keeps_the_market_halted(mirror, name):
    m = mirror(name)
    m.copy.add("1")
    m.sync()
    m.copy.resolve("1", "YES")
    m.sync()
    m.copy.reopen("1", "disputed")
    m.sync()
    assert outcome(m.markets["1"]) == ("closed", None, None)


@sqlite_only
@pytest.mark.parametrize("name", ["polymarket", "kalshi"])
def test_an_event_is_a_group_and_keeps_its_wording_when_fetched_by_id(mirror, name):
    m = mirror(name)
    for market in ("Ann", "Bob"):
        m.copy.add(market, market, event="Winner")
    m.copy.add("alone")
    m.sync()
    before = {x.id: (x.group, x.question) for x in m.markets.values()}
    assert m.markets["Ann"].group == m.markets["Bob"].group != m.markets["alone"].group
    assert m.markets["Ann"].question == ("Winner (YES: Ann)" if name == "kalshi" else "Ann")
    m.copy.trouble = lambda r: Response("", 500) if "limit" in r.query else None
    assert m.sync().done["followed"] == 3
    assert {x.id: (x.group, x.question) for x in m.markets.values()} == before


@sqlite_only
def test_kalshis_archive_is_searched(mirror):
    m = mirror("kalshi")
    market = m.copy.add("OLD-26")
    m.sync()
    m.copy.resolve("OLD-26", "NO")
    market.state = "archived"
    m.sync()
    assert m.markets["OLD-26"].outcome == "NO"


@sqlite_only
@each_service
def test_filters_and_the_preference_for_near_closes(mirror, name):
    m = mirror(name, min_volume=100, max_days=60, max_markets=3)
    m.copy.add("thin", volume=99)
    m.copy.add("far", days=61)
    m.copy.add("later-big", days=40, volume=9000)
    m.copy.add("later-small", days=40, volume=8000)
    m.copy.add("soon", days=29, volume=100)
    m.copy.add("sooner", days=1, volume=200)
    assert m.sync().filtered["over max_markets"] == 1
    assert set(m.markets) == {"soon", "sooner", "later-big"}
    assert m.sync().done["opened"] == 0
    m.sync(minutes=24 * 60 - 5)
    assert m.markets["sooner"].status == "closed"
    assert len(m.markets) == 4


@sqlite_only
def test_an_empty_or_wide_book_gives_no_price(world, mirror):
    m = mirror("kalshi")
    market = m.copy.add("1", price=0.1)
    m.sync()
    first = world.clock.now()
    for bid, ask in [("0.0000", "1.0000"), ("0.0000", "0.0000"), ("0.1000", "0.9000")]:
        market.extra = m.copy.add("2").extra = {"yes_bid_dollars": bid, "yes_ask_dollars": ask}
        assert m.sync().skipped
        assert [(x.price, x.quoted_at) for x in m.markets.values()] == [(0.1, first)]


@sqlite_only
def test_a_wide_book_that_has_left_the_last_price_halts_the_market(mirror):
    m = mirror("kalshi")
    market = m.copy.add("1", price=0.3)
    m.sync()
    for bid, ask, status in [(0.1, 0.6, "open"), (0.7, 0.99, "closed"), (0.84, 0.86, "open")]:
        market.extra = {"yes_bid_dollars": f"{bid:.4f}", "yes_ask_dollars": f"{ask:.4f}"}
        m.sync()
        assert m.markets["1"].status == status
    assert m.markets["1"].price == 0.85


@sqlite_only
@each_service
def test_an_outcome_dated_long_before_the_last_trading_counts_from_when_it_is_seen(mirror, name):
    m = mirror(name)
    late, impossible = m.copy.add("1"), m.copy.add("2")
    m.sync()
    m.copy.resolve("1", "YES")
    m.copy.resolve("2", "YES")
    late.resolved_at -= timedelta(minutes=5)
    impossible.resolved_at -= timedelta(days=300)
    m.sync()
    assert [m.markets[x].decided_at for x in "12"] == [late.resolved_at, m.world.clock.now()]


@each_service
def test_only_a_market_that_was_seen_is_fresh(world, mirror, name):
    m = mirror(name)
    kept = m.copy.add("kept")
    m.copy.add("gone")
    m.copy.add("still")
    m.sync()
    kept.volume, kept.price, kept.closes_at = 1, 0.6, world.clock.now() + timedelta(days=400)
    del m.copy.markets["gone"]
    assert m.sync(minutes=61).skipped == {"market not found": 1}
    rules = world.fleet.settings.exchange
    halts = [halt_reason(x, world.clock.now(), rules) for x in m.markets.values()]
    assert halts == ["stale", None, None]
    assert (m.markets["kept"].price, m.markets["kept"].closes_at) == (0.6, kept.closes_at)
    assert [quote.price for quote in world.rows(Quote)] == [0.5, 0.5, 0.5, 0.6]


@sqlite_only
def test_a_persons_outcome_and_withdrawal_stand(world, mirror):
    m = mirror("manifold")
    for market in "12":
        m.copy.add(market)
    m.sync()
    world.propose("manifold:1", "NO", manual=True)
    for market in "12":
        m.copy.resolve(market, "YES")
    m.sync()
    with world.ledger.write() as session:
        resolution.reopen(session, "manifold:2", world.clock.now(), source="me", manual=True)
    assert m.sync().skipped["outcome withdrawn by a person"] == 1
    assert [outcome(x)[:2] for x in m.markets.values()] == [("proposed", "NO"), ("closed", None)]
    m.copy.reopen("1")
    m.copy.resolve("2", "CANCEL")
    m.sync()
    assert [x.outcome for x in m.markets.values()] == ["NO", "CANCEL"]


@sqlite_only
def test_a_paid_market_is_watched_for_a_stated_time(world, mirror):
    m = mirror("kalshi", mirrors={"watch_days": 2})
    m.copy.add("1")
    m.sync()
    m.copy.resolve("1", "YES")
    m.sync()
    world.pay()
    m.copy.resolve("1", "NO")
    m.sync(minutes=47 * 60)
    assert outcome(m.markets["1"]) == ("proposed", "NO", None)
    world.pay()
    m.copy.reopen("1")
    assert not m.sync(minutes=49 * 60).done
    assert outcome(m.markets["1"]) == ("paid", "NO", None)


@sqlite_only
def test_a_lagging_list_or_a_lost_field_undoes_no_outcome(mirror):
    m = mirror("polymarket")
    market = m.copy.add("1")
    m.sync()
    lagging = {"markets": [m.copy.reply(market)]}
    m.copy.resolve("1", "YES")
    m.sync()
    market.extra = {"umaResolutionStatus": None}
    m.copy.trouble = lambda request: None if "id" in request.query else lagging
    assert m.sync().skipped == {"closed without a final outcome": 1}
    assert m.markets["1"].outcome == "YES"


@pytest.mark.slow
@sqlite_only
def test_manifolds_rules_are_read_before_a_market_opens(mirror):
    m = mirror("manifold")
    for number in range(1010):
        m.copy.add(str(number), volume=2000 + number)
    assert m.sync().skipped == {"left for the next sync": 510}
    assert len(m.copy.requests) == 2 + 500
    assert set(m.markets) == set(map(str, range(510, 1010)))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["polymarket", "kalshi"])
def test_many_markets_take_few_requests_and_statements(world, mirror, name):
    m, count = mirror(name), 2000
    markets = [m.copy.add(str(n), event=f"e{n // 4}") for n in range(count)]
    statements = []
    event.listen(world.ledger.engine, "before_cursor_execute", lambda *x: statements.append(x[2]))
    assert m.sync().done["opened"] == count
    for market in markets[::2]:
        market.price = 0.6
    for market in markets[::3]:
        market.state = "closed"
    synced = m.sync()
    assert (synced.done["followed"], synced.done["halted"]) == (count, len(markets[::3]))
    assert len(m.copy.requests) <= 2 * count / 100 + 2
    assert len(statements) < count / 25

    del statements[:], m.copy.requests[:]
    for n, market in enumerate(markets):
        m.copy.resolve(market.id, ("YES", "NO", 0.5)[n % 3])
    assert m.sync().done["proposed"] == count
    assert len(m.copy.requests) <= count / 100 + 2
    assert len(statements) < count / 25
    assert world.faults() == []
