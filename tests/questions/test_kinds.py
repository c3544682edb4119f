"""Each kind of data question, from its opening to its proposal."""

# ruff: noqa: F811

import csv
import json
from datetime import UTC, date, datetime

import pytest

from modelrank.ledger.market_events import load_events
from modelrank.ledger.tables.questions import Question
from modelrank.questions.kind import NotYet
from modelrank.questions.kinds import load_kind
from tests.support.home import real_data
from tests.support.public_data import DAY, wandering
from tests.support.questions import JOBLESS, SOURCES, TODAY, drafting, months  # noqa: F401
from tests.support.server import Response


def expected(drafting, value):
    return ["YES" if value > q.threshold else "NO" for q in drafting.world.rows(Question)]


def found(drafting, **fields):
    question = Question(market="m", resolver=drafting.kind, **fields)
    with load_kind(drafting.kind, drafting.world.router, {}) as kind:
        kind.start()
        return kind.resolve(question)


def rows_of(name):
    with real_data(name).open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("kind", SOURCES)
def test_a_kind_opens_dated_questions_once(drafting, kind):
    drafting.use(kind)
    opened = drafting.generate()
    assert opened.done == len(drafting.markets) > 0 and not opened.skipped
    assert any(abs(market.price - 0.5) > 0.1 for market in drafting.markets)
    for market, question in zip(drafting.markets, drafting.world.rows(Question), strict=True):
        assert market.question.startswith("Will ") and "2026" in market.question
        assert market.created_at + DAY <= market.closes_at < question.cancel_at
        assert market.matched_with and not market.mirrored
    with drafting.world.ledger.read() as session:
        ladders = [x.event for x in load_events(session) if x.stands and x.event.form == "ladder"]
    rungs = {q.market: q.threshold for q in drafting.world.rows(Question) if q.direction}
    assert {leg.id: leg.threshold for ladder in ladders for leg in ladder.legs} == rungs
    assert drafting.generate().done == 0
    drafting.resolve(TODAY + 2 * DAY)
    assert not any(drafting.outcomes)


@pytest.mark.parametrize("key", ["", "fred-key-0123456789"])
def test_a_series_resolves_on_its_first_release_and_not_the_revision(drafting, monkeypatch, key):
    monkeypatch.setenv("FRED_API_KEY", key)
    fred = drafting.use("fred", series=[JOBLESS | {"closes": "end"}])
    drafting.generate()
    prices = [market.price for market in drafting.markets]
    assert prices == sorted(prices, reverse=True)
    assert drafting.markets[0].closes_at == datetime(2026, 2, 1, tzinfo=UTC)
    fred.publish("UNRATE", "2026-01-01", 4.4, on="2026-02-06")
    fred.publish("UNRATE", "2026-01-01", 9.9, on="2026-02-08")
    drafting.resolve("2026-02-05")
    assert not any(drafting.outcomes)
    drafting.resolve("2026-02-10")
    assert drafting.outcomes == expected(drafting, 4.4) and set(drafting.outcomes) == {"YES", "NO"}
    assert (drafting.evidence["value"], drafting.evidence["released"]) == (4.4, "2026-02-06")
    assert {market.status for market in drafting.markets} == {"proposed"}


def test_an_empty_vintage_does_not_make_a_revision_pass_for_the_first_release(drafting):
    fred = drafting.use("fred", series=[JOBLESS | {"closes": "end"}])
    drafting.generate()
    fred.publish("UNRATE", "2026-01-01", 4.4, on="2026-02-06")
    fred.publish("UNRATE", "2026-01-01", 9.9, on="2026-02-08")

    def empty(request):
        day = request.query.get("vintage_date", [""])[0]
        return "observation_date,UNRATE_20260206\n" if "2026-02-06" <= day < "2026-02-08" else None

    fred.trouble = empty
    drafting.resolve("2026-02-10")
    assert not any(drafting.outcomes)
    fred.trouble = None
    drafting.resolve("2026-02-11")
    assert drafting.outcomes == expected(drafting, 4.4)


@pytest.mark.parametrize(("measure", "value"), [("change", 3), ("percent", 1.5), ("yearly", 26.9)])
def test_a_change_is_taken_within_the_first_vintage(drafting, measure, value):
    fred = drafting.use("fred", stocked=False)
    fred.publish("JOBS", "2024-11-01", 160, on="2024-12-05")
    fred.publish("JOBS", "2025-10-01", 190, on="2025-11-05")
    fred.publish("JOBS", "2025-10-01", 200, on="2025-12-05")
    fred.publish("JOBS", "2025-11-01", 203, on="2025-12-05")
    fred.publish("JOBS", "2025-10-01", 150, on="2025-12-20")
    terms = {"decimals": 1, "months": 1}
    finding = found(drafting, subject="JOBS", measure=measure, period="2025-11-01", terms=terms)
    assert finding.result == value


def test_a_percent_change_from_zero_has_no_answer(drafting):
    fred = drafting.use("fred", stocked=False)
    fred.publish("JOBS", "2025-10-01", 0, on="2025-11-05")
    fred.publish("JOBS", "2025-11-01", 203, on="2025-12-05")
    terms = {"decimals": 1, "months": 1}
    with pytest.raises(NotYet, match="to compare with"):
        found(drafting, subject="JOBS", measure="percent", period="2025-11-01", terms=terms)


def test_a_period_that_fred_skips_is_cancelled(drafting):
    fred = drafting.use("fred")
    drafting.generate()
    for month, value in ((2, "."), (3, 4.5), (4, 4.5)):
        fred.publish("UNRATE", date(2026, month, 1), value, on=date(2026, month + 1, 6))
    drafting.resolve("2026-04-10")
    assert not any(drafting.outcomes)
    drafting.resolve("2026-05-07")
    assert set(drafting.outcomes) == {"CANCEL"}


@pytest.mark.parametrize(
    ("days", "period"),
    [
        ([d for n in range(3, 400) if (d := TODAY - n * DAY).weekday() < 5], "2026-01-07"),
        # Thursdays, of which Christmas moved the last to a Wednesday.
        ([date(2025, 12, 24), *(TODAY - 7 * n * DAY for n in range(2, 60))], "2026-01-15"),
        ([TODAY - months(3 * n) for n in range(2, 40)], "2026-04-01"),
    ],
)
def test_the_period_asked_about_has_not_begun(drafting, days, period):
    fred = drafting.use("fred", stocked=False, series=[{"id": "oil", "title": "the oil price"}])
    for day, value in zip(days, wandering(60, len(days)), strict=True):
        fred.publish("OIL", day, round(value, 2), on=day)
    drafting.generate()
    assert {question.period for question in drafting.world.rows(Question)} == {period}
    # FRED dates a week by its last day, and trading ends before the week begins.
    closes = "2026-01-09" if period == "2026-01-15" else period
    assert {str(market.closes_at.date()) for market in drafting.markets} == {closes}


@pytest.mark.parametrize("kind", ["fred", "fomc", "crypto"])
def test_a_source_that_has_gone_stale_opens_nothing(drafting, kind):
    drafting.use(kind, fomc_meetings=["2026-12-09"])
    drafting.go_to("2026-09-01")
    assert "no recent" in next(iter(drafting.generate().skipped)) and not drafting.markets


@pytest.mark.parametrize(
    ("upper", "outcomes"), [(3.5, ["NO", "YES"]), (3.75, ["NO", "NO"]), (4, ["YES", "NO"])]
)
def test_a_meeting_resolves_once_its_decision_has_taken_effect(drafting, upper, outcomes):
    fred = drafting.use("fomc")
    drafting.generate()
    for day in (TODAY + n * DAY for n in range(40)):
        fred.publish("DFEDTARU", day, upper if day > date(2026, 1, 28) else 3.75, on=day + DAY)
    drafting.resolve("2026-01-29")
    assert drafting.outcomes == [None, None]
    drafting.resolve("2026-01-31")
    assert ["raise" in x.question for x in drafting.markets] == [True, False]
    assert drafting.outcomes == outcomes


def test_running_out_of_meetings_says_what_to_set(drafting):
    drafting.use("fomc", stocked=False, fomc_meetings=["2025-12-10"])
    drafting.generate()
    assert "questions.fomc_meetings" in drafting.health["questions/fomc"].error


def test_the_resolver_reproduces_every_recorded_fomc_decision(drafting):
    target = real_data("replies/fred/DFEDTARU.csv").read_text().splitlines()

    def since(request):
        return "\n".join(
            [target[0], *[x for x in target[1:] if x >= request.query["cosd"][0]][:60]]
        )

    drafting.use("fomc", stocked=False).trouble = since
    rows = rows_of("fomc-decisions.csv")
    with load_kind("fomc", drafting.world.router, {}) as kind:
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


@pytest.mark.slow
def test_the_resolver_reproduces_every_recorded_revenue_and_eps(drafting):
    sec = drafting.use("sec", stocked=False)
    recorded_companies(sec)
    drafting.go_to("2026-09-01")
    rows = rows_of("quarterly-revenue-eps.csv")
    with load_kind("sec", drafting.world.router, {}) as kind:
        kind.start()
        for row in rows:
            asked = {"period": row["period_end"], "terms": sec.companies[row["ticker"]]}
            revenue, eps = (kind.resolve(Question(measure=x, **asked)) for x in ("revenue", "eps"))
            assert revenue.result == float(row["revenue_usd"]) / 1e6, row
            assert eps.result == float(row["eps_diluted_first"]), row
            assert revenue.evidence["accession"] == row["accession"]
    assert len(rows) == 47


def test_a_real_quarter_is_asked_before_it_ends_and_resolved_when_filed(drafting):
    recorded_companies(drafting.use("sec", stocked=False, companies=["aapl"]))
    drafting.go_to("2024-05-10")
    drafting.generate()
    assert {str(market.closes_at.date()) for market in drafting.markets} == {"2024-06-29"}
    drafting.resolve("2024-08-01")
    assert not any(drafting.outcomes)
    drafting.resolve("2024-08-03")
    filed, questions = {"revenue": 85_777, "eps": 1.4}, drafting.world.rows(Question)
    assert {question.measure for question in questions} == set(filed)
    assert drafting.outcomes == [
        "YES" if filed[q.measure] > q.threshold else "NO" for q in questions
    ]


def test_eps_after_a_stock_split_goes_to_a_person(drafting):
    sec = drafting.use("sec")
    drafting.generate()
    sec.file("ACME", "2025-11-01", "2026-01-31", 5.1e9, 1e9, 0.2, on="2026-02-20")
    drafting.resolve("2026-02-21")
    waiting = drafting.user.run("markets", "queue", "--json").json
    assert [x["id"] for x in waiting] == [m.id for m in drafting.markets if ":eps:" in m.id]
    assert all(market.outcome for market in drafting.markets if ":revenue:" in market.id)
    assert "split" in waiting[0]["reason"]


def test_a_coin_resolves_on_the_finished_sunday_candle(drafting):
    exchange = drafting.use("crypto")
    drafting.generate()
    exchange.closes["BTC"] |= {date(2026, 1, 3): 1.0, date(2026, 1, 5): 1.0}
    drafting.resolve("2026-01-05")
    assert not any(drafting.outcomes)  # a missing candle is not replaced by its neighbour
    exchange.closes["BTC"][date(2026, 1, 4)] = 90_000.0
    drafting.resolve("2026-01-06")
    assert drafting.outcomes == expected(drafting, 90_000) == ["YES", "YES", "NO", "NO", "NO"]
    assert drafting.markets[0].decided_at == datetime(2026, 1, 5, tzinfo=UTC)


def test_the_default_exchange_gives_way_where_it_is_blocked(drafting):
    exchange = drafting.use("crypto")
    exchange.trouble = lambda _: Response({}, 451) if len(exchange.requests) == 1 else None
    assert drafting.generate().done == 5 and "binanceus" in drafting.markets[0].description
    exchange.closes["BTC"][date(2026, 1, 4)] = 90_000.0
    drafting.resolve("2026-01-05")
    assert drafting.evidence["exchange"] == "binanceus"


def test_an_exchange_that_the_user_chose_does_not(drafting):
    exchange = drafting.use("crypto", source={"exchange": "binance"})
    exchange.trouble = lambda _: Response({}, 451)
    assert "sources.crypto.exchange" in drafting.generate().error and len(exchange.requests) == 1


@pytest.mark.parametrize(
    ("day", "more", "outcome"),
    [
        (date(2026, 2, 28), {}, "YES"),
        (date(2026, 3, 1), {}, "NO"),
        (date(2026, 2, 10), {"status": "TA"}, "NO"),
        (date(2026, 2, 10), {"category": "LABELING"}, "NO"),
    ],
)
def test_only_a_full_approval_of_a_new_use_in_the_month_counts(drafting, day, more, outcome):
    drafting.use("fda").approve("Zumab", day, **more)
    drafting.generate()
    drafting.resolve("2026-03-20")
    assert drafting.outcomes == [outcome]


def test_no_approval_means_nothing_while_openfda_lags(drafting):
    drafting.use("fda")
    drafting.generate()
    drafting.data.openfda.lag = 30 * DAY
    drafting.resolve("2026-03-20")
    assert drafting.outcomes == [None] and "2026-02-18" in drafting.world.rows(Question)[0].note


@pytest.mark.parametrize("kind", ["rules", "trials"])
@pytest.mark.parametrize(
    ("day", "outcome"),
    [(date(2026, 1, 20), "CANCEL"), (date(2026, 2, 28), "YES"), (date(2026, 3, 1), "NO")],
)
def test_a_wait_resolves_by_the_day_on_which_it_ended(drafting, kind, day, outcome):
    copy = drafting.use(kind)
    drafting.generate()
    subject = drafting.world.rows(Question)[0].subject
    if kind == "rules":
        copy.publish(subject, "Rule", day)
    else:
        copy.posted[subject] = day
    drafting.resolve("2026-03-01")
    assert drafting.outcomes == [None if outcome == "NO" else outcome, None]
    drafting.resolve("2026-03-05")
    assert drafting.outcomes == [outcome, "NO"]
