"""Each kind of data question, from its opening to its proposal."""

# ruff: noqa: F811

import csv
import json
from datetime import UTC, date, datetime

import pytest

from modelrank.ledger.tables.questions import Question
from modelrank.questions.kinds import load_kind
from tests.support.home import real_data
from tests.support.public_data import DAY, wandering
from tests.support.questions import JOBLESS, SOURCES, TODAY, desk, months  # noqa: F401
from tests.support.server import Response


def expected(desk, value):
    return ["YES" if value > q.threshold else "NO" for q in desk.world.rows(Question)]


def found(desk, **fields):
    question = Question(market="m", resolver=desk.kind, **fields)
    with load_kind(desk.kind, desk.world.router, {}) as kind:
        kind.start()
        return kind.resolve(question)


def rows_of(name):
    with real_data(name).open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("kind", SOURCES)
def test_a_kind_opens_dated_questions_once(desk, kind):
    desk.use(kind)
    opened = desk.generate()
    assert opened.done == len(desk.markets) > 0 and not opened.skipped
    assert any(abs(market.price - 0.5) > 0.1 for market in desk.markets)
    for market, question in zip(desk.markets, desk.world.rows(Question), strict=True):
        assert market.question.startswith("Will ") and "2026" in market.question
        assert market.created_at + DAY <= market.closes_at < question.cancel_at
        assert market.matched_with and not market.mirrored
    assert desk.generate().done == 0
    desk.resolve(TODAY + 2 * DAY)
    assert not any(desk.outcomes)


@pytest.mark.parametrize("key", ["", "fred-key-0123456789"])
def test_a_series_resolves_on_its_first_release_and_not_the_revision(desk, monkeypatch, key):
    monkeypatch.setenv("FRED_API_KEY", key)
    fred = desk.use("fred", series=[JOBLESS | {"closes": "end"}])
    desk.generate()
    prices = [market.price for market in desk.markets]
    assert prices == sorted(prices, reverse=True)
    assert desk.markets[0].closes_at == datetime(2026, 2, 1, tzinfo=UTC)
    fred.publish("UNRATE", "2026-01-01", 4.4, on="2026-02-06")
    fred.publish("UNRATE", "2026-01-01", 9.9, on="2026-02-08")
    desk.resolve("2026-02-05")
    assert not any(desk.outcomes)
    desk.resolve("2026-02-10")
    assert desk.outcomes == expected(desk, 4.4) and set(desk.outcomes) == {"YES", "NO"}
    assert (desk.evidence["value"], desk.evidence["released"]) == (4.4, "2026-02-06")
    assert {market.status for market in desk.markets} == {"proposed"}


def test_an_empty_vintage_does_not_make_a_revision_pass_for_the_first_release(desk):
    fred = desk.use("fred", series=[JOBLESS | {"closes": "end"}])
    desk.generate()
    fred.publish("UNRATE", "2026-01-01", 4.4, on="2026-02-06")
    fred.publish("UNRATE", "2026-01-01", 9.9, on="2026-02-08")

    def empty(request):
        day = request.query.get("vintage_date", [""])[0]
        return "observation_date,UNRATE_20260206\n" if "2026-02-06" <= day < "2026-02-08" else None

    fred.trouble = empty
    desk.resolve("2026-02-10")
    assert not any(desk.outcomes)
    fred.trouble = None
    desk.resolve("2026-02-11")
    assert desk.outcomes == expected(desk, 4.4)


@pytest.mark.parametrize(("measure", "value"), [("change", 3), ("percent", 1.5), ("yearly", 26.9)])
def test_a_change_is_taken_within_the_first_vintage(desk, measure, value):
    fred = desk.use("fred", stocked=False)
    fred.publish("JOBS", "2024-11-01", 160, on="2024-12-05")
    fred.publish("JOBS", "2025-10-01", 190, on="2025-11-05")
    fred.publish("JOBS", "2025-10-01", 200, on="2025-12-05")
    fred.publish("JOBS", "2025-11-01", 203, on="2025-12-05")
    fred.publish("JOBS", "2025-10-01", 150, on="2025-12-20")
    terms = {"decimals": 1, "months": 1}
    finding = found(desk, subject="JOBS", measure=measure, period="2025-11-01", terms=terms)
    assert finding.result == value


def test_a_period_that_fred_skips_is_cancelled(desk):
    fred = desk.use("fred")
    desk.generate()
    for month, value in ((2, "."), (3, 4.5), (4, 4.5)):
        fred.publish("UNRATE", date(2026, month, 1), value, on=date(2026, month + 1, 6))
    desk.resolve("2026-04-10")
    assert not any(desk.outcomes)
    desk.resolve("2026-05-07")
    assert set(desk.outcomes) == {"CANCEL"}


@pytest.mark.parametrize(
    ("days", "period"),
    [
        ([d for n in range(3, 400) if (d := TODAY - n * DAY).weekday() < 5], "2026-01-07"),
        # Thursdays, of which Christmas moved the last to a Wednesday.
        ([date(2025, 12, 24), *(TODAY - 7 * n * DAY for n in range(2, 60))], "2026-01-08"),
        ([TODAY - months(3 * n) for n in range(2, 40)], "2026-04-01"),
    ],
)
def test_the_period_asked_about_has_not_begun(desk, days, period):
    fred = desk.use("fred", stocked=False, series=[{"id": "oil", "title": "the oil price"}])
    for day, value in zip(days, wandering(60, len(days)), strict=True):
        fred.publish("OIL", day, round(value, 2), on=day)
    desk.generate()
    assert {question.period for question in desk.world.rows(Question)} == {period}
    assert {str(market.closes_at.date()) for market in desk.markets} == {period}


@pytest.mark.parametrize("kind", ["fred", "fomc", "crypto"])
def test_a_source_that_has_gone_stale_opens_nothing(desk, kind):
    desk.use(kind, fomc_meetings=["2026-12-09"])
    desk.go_to("2026-09-01")
    assert "no recent" in next(iter(desk.generate().skipped)) and not desk.markets


@pytest.mark.parametrize(
    ("upper", "outcomes"), [(3.5, ["NO", "YES"]), (3.75, ["NO", "NO"]), (4, ["YES", "NO"])]
)
def test_a_meeting_resolves_once_its_decision_has_taken_effect(desk, upper, outcomes):
    fred = desk.use("fomc")
    desk.generate()
    for day in (TODAY + n * DAY for n in range(40)):
        fred.publish("DFEDTARU", day, upper if day > date(2026, 1, 28) else 3.75, on=day + DAY)
    desk.resolve("2026-01-29")
    assert desk.outcomes == [None, None]
    desk.resolve("2026-01-31")
    assert ["raise" in x.question for x in desk.markets] == [True, False]
    assert desk.outcomes == outcomes


def test_running_out_of_meetings_says_what_to_set(desk):
    desk.use("fomc", stocked=False, fomc_meetings=["2025-12-10"])
    desk.generate()
    assert "questions.fomc_meetings" in desk.health["questions/fomc"].error


def test_the_resolver_reproduces_every_recorded_fomc_decision(desk):
    target = real_data("replies/fred/DFEDTARU.csv").read_text().splitlines()

    def since(request):
        return "\n".join(
            [target[0], *[x for x in target[1:] if x >= request.query["cosd"][0]][:60]]
        )

    desk.use("fomc", stocked=False).trouble = since
    rows = rows_of("fomc-decisions.csv")
    with load_kind("fomc", desk.world.router, {}) as kind:
        kind.start()
        for row in rows:
            finding = kind.resolve(Question(period=row["date"]))
            assert finding.result == int(row["change_bp"]), row
            said = [finding.evidence[x] for x in ("before", "after", "decision")]
            assert said == [float(row["prev_upper"]), float(row["upper"]), row["decision"]]
    assert len(rows) == 88


def recorded_companies(sec):
    for ticker in ("AAPL", "NVDA"):
        text = real_data(f"replies/sec/companyfacts_{ticker}.json").read_text()
        sec.companies[ticker] = json.loads(text)


def test_the_resolver_reproduces_every_recorded_revenue_and_eps(desk):
    sec = desk.use("sec", stocked=False)
    recorded_companies(sec)
    desk.go_to("2026-09-01")
    rows = rows_of("quarterly-revenue-eps.csv")
    with load_kind("sec", desk.world.router, {}) as kind:
        kind.start()
        for row in rows:
            asked = {"period": row["period_end"], "terms": sec.companies[row["ticker"]]}
            revenue, eps = (kind.resolve(Question(measure=x, **asked)) for x in ("revenue", "eps"))
            assert revenue.result == float(row["revenue_usd"]) / 1e6, row
            assert eps.result == float(row["eps_diluted_first"]), row
            assert revenue.evidence["accession"] == row["accession"]
    assert len(rows) == 47


def test_a_real_quarter_is_asked_before_it_ends_and_resolved_when_filed(desk):
    recorded_companies(desk.use("sec", stocked=False, companies=["aapl"]))
    desk.go_to("2024-05-10")
    desk.generate()
    assert {str(market.closes_at.date()) for market in desk.markets} == {"2024-06-29"}
    desk.resolve("2024-08-01")
    assert not any(desk.outcomes)
    desk.resolve("2024-08-03")
    filed, questions = {"revenue": 85_777, "eps": 1.4}, desk.world.rows(Question)
    assert {question.measure for question in questions} == set(filed)
    assert desk.outcomes == ["YES" if filed[q.measure] > q.threshold else "NO" for q in questions]


def test_eps_after_a_stock_split_goes_to_a_person(desk):
    sec = desk.use("sec")
    desk.generate()
    sec.file("ACME", "2025-11-01", "2026-01-31", 5.1e9, 1e9, 0.2, on="2026-02-20")
    desk.resolve("2026-02-21")
    waiting = desk.user.run("markets", "queue", "--json").json
    assert [x["id"] for x in waiting] == [m.id for m in desk.markets if ":eps:" in m.id]
    assert all(market.outcome for market in desk.markets if ":revenue:" in market.id)
    assert "split" in waiting[0]["reason"]


def test_a_coin_resolves_on_the_finished_sunday_candle(desk):
    exchange = desk.use("crypto")
    desk.generate()
    exchange.closes["BTC"] |= {date(2026, 1, 3): 1.0, date(2026, 1, 5): 1.0}
    desk.resolve("2026-01-05")
    assert not any(desk.outcomes)  # a missing candle is not replaced by its neighbour
    exchange.closes["BTC"][date(2026, 1, 4)] = 90_000.0
    desk.resolve("2026-01-06")
    assert desk.outcomes == expected(desk, 90_000) == ["YES", "YES", "NO", "NO", "NO"]
    assert desk.markets[0].decided_at == datetime(2026, 1, 5, tzinfo=UTC)


def test_the_default_exchange_gives_way_where_it_is_blocked(desk):
    exchange = desk.use("crypto")
    exchange.trouble = lambda _: Response({}, 451) if len(exchange.requests) == 1 else None
    assert desk.generate().done == 5 and "binanceus" in desk.markets[0].description
    exchange.closes["BTC"][date(2026, 1, 4)] = 90_000.0
    desk.resolve("2026-01-05")
    assert desk.evidence["exchange"] == "binanceus"


def test_an_exchange_that_the_user_chose_does_not(desk):
    exchange = desk.use("crypto", source={"exchange": "binance"})
    exchange.trouble = lambda _: Response({}, 451)
    assert "sources.crypto.exchange" in desk.generate().error and len(exchange.requests) == 1


@pytest.mark.parametrize(
    ("day", "more", "outcome"),
    [
        (date(2026, 2, 28), {}, "YES"),
        (date(2026, 3, 1), {}, "NO"),
        (date(2026, 2, 10), {"status": "TA"}, "NO"),
        (date(2026, 2, 10), {"category": "LABELING"}, "NO"),
    ],
)
def test_only_a_full_approval_of_a_new_use_in_the_month_counts(desk, day, more, outcome):
    desk.use("fda").approve("Zumab", day, **more)
    desk.generate()
    desk.resolve("2026-03-20")
    assert desk.outcomes == [outcome]


def test_no_approval_means_nothing_while_openfda_lags(desk):
    desk.use("fda")
    desk.generate()
    desk.data.openfda.lag = 30 * DAY
    desk.resolve("2026-03-20")
    assert desk.outcomes == [None] and "2026-02-18" in desk.world.rows(Question)[0].note


@pytest.mark.parametrize("kind", ["rules", "trials"])
@pytest.mark.parametrize(
    ("day", "outcome"),
    [(date(2026, 1, 20), "CANCEL"), (date(2026, 2, 28), "YES"), (date(2026, 3, 1), "NO")],
)
def test_a_wait_resolves_by_the_day_on_which_it_ended(desk, kind, day, outcome):
    copy = desk.use(kind)
    desk.generate()
    subject = desk.world.rows(Question)[0].subject
    if kind == "rules":
        copy.publish(subject, "Rule", day)
    else:
        copy.posted[subject] = day
    desk.resolve("2026-03-01")
    assert desk.outcomes == [None if outcome == "NO" else outcome, None]
    desk.resolve("2026-03-05")
    assert desk.outcomes == [outcome, "NO"]
