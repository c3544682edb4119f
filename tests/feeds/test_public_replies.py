"""Recorded replies of the public data services, read over HTTP."""

import csv
import json
from datetime import UTC, date, datetime, timedelta

import pytest

from modelrank.config.clock import VirtualClock
from modelrank.config.settings import Settings
from modelrank.feeds.clinicaltrials import ClinicalTrials
from modelrank.feeds.crypto import Crypto
from modelrank.feeds.federal_register import FederalRegister
from modelrank.feeds.fred import Fred, Release
from modelrank.feeds.http import SourceError
from modelrank.feeds.openfda import Approval, OpenFda
from modelrank.feeds.public import Disabled
from modelrank.feeds.sec import Sec
from tests.support.home import real_data
from tests.support.public_data import PublicData

NOW = datetime(2026, 9, 1, 12, tzinfo=UTC)


def recorded(name):
    return json.loads(real_data(f"replies/{name}").read_bytes())


def replying(name):
    reply = recorded(name)
    return lambda _: reply


def at(server, name, **more):
    return Settings(offline=True, sources={name: {"url": server.url, **more}})


@pytest.fixture
def data():
    with PublicData(VirtualClock(NOW)) as copies:
        yield copies


@pytest.fixture
def fred_key(monkeypatch):
    monkeypatch.setenv("FRED_API_KEY", "fred-key-0123456789")


def test_gdp_as_revised_leaves_out_the_missing_values(serve, fred_key):
    server = serve(replying("fred/observations_GDP.json"))
    with Fred(at(server, "fred")) as fred:
        gdp = fred.history("GDP")
    assert (len(gdp), min(gdp), gdp[date(2024, 7, 1)]) == (311, date(1947, 1, 1), 29374.914)
    assert server.requests[0].query["file_type"] == ["json"]


@pytest.mark.slow
def test_every_first_release_of_gdp_is_found_through_the_api(serve, fred_key):
    initial = recorded("fred/observations_GDP_initial_release.json")
    vintages = recorded("fred/observations_GDP_all_vintages.json")["observations"]

    def answer(request):
        if "output_type" in request.query:
            return initial
        (day,) = request.query["realtime_start"]
        current = [x for x in vintages if x["realtime_start"] <= day <= x["realtime_end"]]
        return {"observations": current[-160:]}

    with Fred(at(serve(answer), "fred")) as fred:
        for row in initial["observations"]:
            release = fred.first_release("GDP", date.fromisoformat(row["date"]), NOW)
            assert release.value == float(row["value"])
            assert str(release.released) == row["realtime_start"]
    assert release.measured("change", 3) == pytest.approx(29349.924 - 29016.714)


def test_a_release_has_no_percent_change_from_zero():
    period = date(2025, 11, 1)
    release = Release(period, date(2025, 12, 5), {date(2025, 10, 1): 0.0, period: 203.0})
    with pytest.raises(SourceError, match="missing or zero"):
        release.measured("percent")


def test_the_first_release_is_found_without_a_key(data):
    for row in recorded("fred/observations_GDP_all_vintages.json")["observations"]:
        data.fred.publish("GDP", row["date"], row["value"], on=row["realtime_start"])
    with Fred(at(data.fred, "fred")) as fred:
        for row in recorded("fred/observations_GDP_initial_release.json")["observations"][::11]:
            release = fred.first_release("GDP", date.fromisoformat(row["date"]), NOW)
            assert release.value == float(row["value"])
            assert str(release.released) == row["realtime_start"]
        assert fred.first_release("GDP", date(2024, 10, 1), NOW) is None


def test_the_target_rate_is_read_from_csv(serve):
    text = real_data("replies/fred/DFEDTARU.csv").read_text()
    with Fred(at(serve(lambda _: text), "fred")) as fred:
        target = fred.history("DFEDTARU")
        with pytest.raises(SourceError, match="not the series' CSV"):
            fred.vintage("DFEDTARU", date(2020, 1, 1))  # today's figures are no vintage
    assert len(target) == len(text.splitlines()) - 1
    assert (target[date(2008, 12, 16)], target[date(2025, 12, 10)]) == (0.25, 4.0)


def test_a_description_of_a_series_is_not_taken_for_its_values(serve, fred_key):
    server = serve(replying("fred/series_GDP.json"))
    with Fred(at(server, "fred")) as fred, pytest.raises(SourceError, match="observations"):
        fred.history("GDP")


def test_company_facts_give_each_quarter_as_first_filed(data):
    with real_data("quarterly-revenue-eps.csv").open() as file:
        rows = list(csv.DictReader(file))
    data.sec.companies = {x: recorded(f"sec/companyfacts_{x}.json") for x in ("AAPL", "NVDA")}
    with Sec(at(data.sec, "sec", contact="Test ops@test.example")) as sec:
        companies = {ticker: sec.company(ticker.lower()) for ticker in data.sec.companies}
    for row in rows:
        q = companies[row["ticker"]].quarter_ending(date.fromisoformat(row["period_end"]))
        figures = (row[x] for x in ("revenue_usd", "eps_diluted_first"))
        assert (q.revenue, q.eps) == tuple(map(float, figures)), row
        assert (str(q.start), str(q.filed)) == (row["period_start"], row["first_filed"])
        assert (q.form, q.accession) == (row["form"], row["accession"])
        assert q.revenue_tag == row["revenue_tag"]
    fourth = companies["AAPL"].quarter_ending(date(2024, 9, 28))
    assert (len(rows), fourth.revenue, fourth.eps, fourth.derived) == (47, 94_930e6, None, True)
    assert {x.headers["user-agent"] for x in data.sec.requests} == {"Test ops@test.example"}


def test_the_sec_is_not_asked_without_a_contact(data):
    with pytest.raises(Disabled, match=r"sources\.sec\.contact"):
        Sec(at(data.sec, "sec"))


def test_an_approval_is_read_and_other_drugs_are_filtered_out(serve):
    with OpenFda(at(serve(replying("openfda/drugsfda_imatinib.json")), "openfda")) as fda:
        record = fda.drug("imatinib")
        assert fda.drug("Gleevec") == record and fda.drug("Keytruda").approvals == []
    assert record.last_updated == date(2026, 8, 11)
    assert record.approvals == [
        Approval(date(2003, 4, 18), "NDA021588", "ORIG-1", "TYPE 3", "NOVARTIS")
    ]


def test_an_empty_later_page_does_not_pass_for_no_more_approvals(serve):
    first = recorded("openfda/drugsfda_imatinib.json")
    first["meta"]["results"]["total"] = 120
    server = serve(lambda request: first | {"results": []} if "skip" in request.query else first)
    with OpenFda(at(server, "openfda")) as fda, pytest.raises(SourceError, match="empty page"):
        fda.drug("imatinib")


def test_no_match_at_openfda_is_an_empty_record(data):
    data.openfda.approve("Zumab", date(2020, 1, 1))
    with OpenFda(at(data.openfda, "openfda")) as fda:
        assert fda.drug("Nonesuch").approvals == []


@pytest.mark.parametrize(
    ("number", "status", "completion"),
    [
        ("NCT06382129", "ACTIVE_NOT_RECRUITING", date(2026, 12, 1)),
        ("NCT02576665", "TERMINATED", date(2019, 12, 20)),
    ],
)
def test_a_trial_is_read(serve, number, status, completion):
    server = serve(replying(f"clinicaltrials/study_{number}.json"))
    with ClinicalTrials(at(server, "clinicaltrials")) as trials:
        trial = trials.trial(number)
        with pytest.raises(SourceError, match="was sent for"):
            trials.trial("NCT00000001")
    assert (trial.status, trial.completion) == (status, completion)


def test_a_search_for_trials_follows_its_page_token(serve):
    first = recorded("clinicaltrials/studies_keytruda.json")
    server = serve(lambda request: {"studies": []} if "pageToken" in request.query else first)
    with ClinicalTrials(at(server, "clinicaltrials")) as trials:
        found = trials.phase_three("Merck", date(2020, 1, 1))
    assert [(x.id, x.status, x.sponsor) for x in found] == [
        ("NCT05431270", "RECRUITING", "Phanes Therapeutics"),
        ("NCT03590054", "COMPLETED", "Rahul Aggarwal"),
        ("NCT04795661", "ACTIVE_NOT_RECRUITING", "Centre Leon Berard"),
    ]
    assert server.requests[1].query["pageToken"] == [first["nextPageToken"]]


def test_a_page_of_the_register_is_read(serve):
    page = recorded("federal-register/documents_search.json") | {"count": 5, "next_page_url": None}
    with FederalRegister(at(serve(lambda _: page), "federal_register")) as register:
        found = register.documents({"conditions[term]": "Bears Ears"})
    assert [(x.number, x.type, str(x.published)) for x in found] == [
        ("2024-30953", "Notice", "2024-12-27"),
        ("2025-00863", "Notice", "2025-01-16"),
        ("2025-19485", "Presidential Document", "2025-10-06"),
        ("2025-22068", "Notice", "2025-12-05"),
        ("2026-07755", "Notice", "2026-04-21"),
    ]


def test_a_register_that_repeats_its_first_page_is_refused(serve):
    page = recorded("federal-register/documents_search.json") | {"count": 20}
    server = serve(lambda _: page)
    with (
        FederalRegister(at(server, "federal_register")) as register,
        pytest.raises(SourceError, match="only 5 of 20"),
    ):
        register.documents({})


@pytest.mark.slow
def test_candles_are_paged_and_the_unfinished_one_is_left_out(data):
    days = [NOW.date() - timedelta(days=n) for n in range(1500)]
    data.crypto.closes["BTC"] = {day: 100 + n for n, day in enumerate(days) if n != 7}
    with Crypto(at(data.crypto, "crypto")) as crypto:
        candles = crypto.candles("btcusdt", "1d", NOW - timedelta(days=1500), NOW)
        with pytest.raises(SourceError, match="does not list NONE/USDT"):
            crypto.candles("none", "1d", NOW - timedelta(days=5), NOW)
    assert [x.close for x in candles] == [100 + n for n in range(1499, 0, -1) if n != 7]
