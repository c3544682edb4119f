"""What the public services are reported to do, as their stand-ins do it."""

import threading
from datetime import date, timedelta

import pytest

from modelrank.config.settings import Settings
from modelrank.evidence.series import DataSeries
from modelrank.feeds.clinicaltrials import ClinicalTrials
from modelrank.feeds.federal_register import FederalRegister
from modelrank.feeds.fred import Fred
from modelrank.feeds.http import SourceError
from modelrank.feeds.news import read_feed
from modelrank.feeds.sec import Sec
from modelrank.questions.generation import generate
from tests.support.public_data import PublicData
from tests.support.world import START

CONTRACTS = "RevenueFromContractWithCustomerExcludingAssessedTax"


@pytest.fixture
def data(arena):
    with PublicData(arena.clock) as copies:
        yield copies


def reaching(data, name):
    return Settings.model_validate({"offline": True, "sources": data.settings(name)})


def test_a_stall_of_keyless_fred_is_waited_for_once_and_names_the_key(arena, data):
    release = threading.Event()
    data.fred.trouble = lambda _: release.wait(60)
    arena.configure(sources=data.settings("fred", timeout_seconds=0.1))
    done = generate(arena.router, {}, ["fred"])["fred"]
    release.set()
    assert "Set FRED_API_KEY to a free one" in done.error
    assert done.skipped.total() == 1


def test_a_key_that_fred_refuses_is_named(data, monkeypatch):
    monkeypatch.setenv("FRED_API_KEY", "revoked-0123456789")
    data.fred.publish("UNRATE", date(2025, 1, 1), 4, on=date(2025, 2, 7))
    with Fred(reaching(data, "fred")) as fred, pytest.raises(SourceError, match="FRED_API_KEY"):
        fred.history("UNRATE")


def test_clinical_trials_serves_us_under_our_own_name(data):
    data.clinicaltrials.add(date(2025, 1, 1))
    with ClinicalTrials(reaching(data, "clinicaltrials")) as registry:
        assert len(registry.phase_three("Acme", date(2020, 1, 1))) == 1
    assert data.clinicaltrials.requests[0].headers["user-agent"].startswith("ModelRank/")


@pytest.mark.parametrize(("contracts_in_year", "fourth"), [(None, 110), (400, 110), (380, 90)])
def test_a_fourth_quarter_is_derived_across_revenue_tags_that_agree(
    data, contracts_in_year, fourth
):
    start, end, filed = date(2024, 1, 1), date(2024, 12, 31), date(2025, 2, 4)
    data.sec.file("GOOG", start, date(2024, 9, 30), 290, 70, 5.9, date(2024, 10, 30), CONTRACTS)
    data.sec.file("GOOG", start, end, 400, 100, 8.0, filed)
    if contracts_in_year:
        data.sec.file("GOOG", start, end, contracts_in_year, 100, 8.0, filed, CONTRACTS)
    with Sec(reaching(data, "sec")) as sec:
        assert [(x.end, x.revenue) for x in sec.company("GOOG").quarters] == [(end, fourth)]


@pytest.mark.parametrize(("printed_again", "distinct"), [("2025-01-02", 1), ("2025-01-09", 2)])
def test_a_document_number_may_be_listed_twice(data, printed_again, distinct):
    register = data.federal_register
    register.publish("1000-AA01", "Proposed Rule", date(2025, 1, 2))
    register.documents.append(register.documents[0] | {"publication_date": printed_again})
    with FederalRegister(reaching(data, "federal_register")) as feed:
        found = feed.rulemaking("agency", date(2020, 1, 1))
    assert (len(found), found[0].published) == (distinct, date(2025, 1, 2))


@pytest.mark.parametrize(
    ("first", "gap", "words"),
    [
        (date(2025, 1, 4), 7, "by end of week"),
        (date(2025, 1, 6), 1, "by day"),
        (date(2025, 7, 1), 31, "by start of period"),
    ],
)
def test_a_series_says_what_its_dates_stand_for(first, gap, words):
    values = {first + timedelta(days=gap * n): 1.0 for n in range(3)}
    assert DataSeries("X", values, START).item().title.endswith(words)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("2016/6/29 15:07:41", "2016-06-29 15:07"),
        ("Thu, 02 May 2019 10:00:00 CEST", "2019-05-02 08:00"),
        ("Tue, 08 Oct 2013 18:30:00 EST", "2013-10-08 23:30"),
        ("2019-05", None),
    ],
)
def test_a_feeds_date_is_read_and_never_guessed(written, read):
    item = f"<title>Copper</title><link>https://a.example/1</link><pubDate>{written}</pubDate>"
    feed = f'<rss version="2.0"><channel><item>{item}</item></channel></rss>'
    (found,) = read_feed(feed.encode(), "feed").articles
    assert (found.published and f"{found.published:%Y-%m-%d %H:%M}") == read


def test_init_names_freds_free_key(user):
    assert "Set FRED_API_KEY to a free one from https://" in user.run("init").out
