"""The fleet's consensus, and its record."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelrank.stats.consensus import consensus
from tests.support.home import UserHome, sighting

LATER = {"closes_at": "2026-06-01T00:00:00Z"}
SOON = {"closes_at": "2026-02-03T00:00:00Z"}
CHANCE = st.floats(0, 1)


def said(market, day, price, *chances, models="abc", **more):
    return [
        sighting(market, day, price, model=model, probability=chance, cost_usd=0.01, **more)
        for model, chance in zip(models, chances, strict=False)
    ]


def forecasts(user):
    rows = [
        *said("plain", 1, 0.5, 0.1, 0.7, 0.9, category="Sport", **LATER),
        *said("plain", 2, 0.5, 0.6, category="Sport", **LATER),
        *said("=far", 3, 0.8, 0.1, 0.2, 0.3, 0.4, models="abcd", category="Politics", **SOON),
        *said("thin", 4, 0.5, 0.99, 0.99, category="Sport", **LATER),
        sighting("unasked", **LATER),
        *said("over", 1, 0.5, 0.6, 0.7, 0.9, outcome="YES"),
        *said("over", 21, 0.2, 0.1, 0.2, outcome="YES"),
        *said("early", 1, 0.5, 0.9, 0.9, 0.9, outcome="YES", resolved_at="2026-01-05", **LATER),
    ]
    user.configure().run("replay", user.tape(rows))
    return user


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    return forecasts(UserHome(tmp_path_factory.mktemp("consensus")))


@given(CHANCE, CHANCE)
def test_it_lies_between_the_price_and_the_median(price, median):
    found = consensus(np.array(price), np.array(median))
    assert min(price, median) - 1e-12 <= found <= max(price, median) + 1e-12


def test_the_move_is_added_to_the_prices_own_log_odds():
    assert consensus(np.array(0.999), np.array(1.0)) == pytest.approx(0.999)
    odds = 0.001 / 0.999 * 99**0.25
    assert consensus(np.array(0.001), np.array(0.5)) == pytest.approx(odds / (1 + odds))


@pytest.mark.slow
def test_each_entrants_latest_forecast_counts_once(any_user):
    found = forecasts(any_user).run("consensus", "--json").json
    far, plain, thin = found["items"]
    assert plain["consensus"] == pytest.approx(0.5528, abs=5e-5)
    assert (plain["lowest"], plain["highest"], plain["entrants"]) == (0.6, 0.9, 3)
    assert plain["oldest_hours"] - plain["age_hours"] == 24
    assert far["median"] == 0.25 and far["disagreement"] == far["consensus"] - 0.8
    assert (thin["consensus"], thin["disagreement"], thin["median"]) == (None, None, 0.99)
    assert found["record"]["markets"] == 1


def test_the_record_weighs_each_consensus_by_how_long_it_stood(played):
    record = played.run("consensus", "--json").json["record"]
    assert record["brier"] == pytest.approx(2 / 3 * 0.4472**2 + 1 / 3 * 0.8**2, abs=1e-4)
    assert record["market_brier"] == pytest.approx(2 / 3 * 0.5**2 + 1 / 3 * 0.8**2)
    assert record["entrant_brier"] == pytest.approx(2 / 3 * 0.26 / 3 + 1 / 3 * 1.46 / 3)
    assert record["better"] is None
    assert "is not shown to beat the market" in " ".join(played.run("consensus").out.split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "value", "markets"),
    [
        ("subject", "sport", ["plain", "thin"]),
        ("closes_within", "7", ["=far"]),
        ("closes_within", "0", []),
        ("sort", "age", ["=far", "plain", "thin"]),
    ],
)
def test_the_command_the_api_and_the_csv_choose_alike(played, site, name, value, markets):
    option = f"--{name.replace('_', '-')}", value
    printed = played.run("consensus", "--json", *option).json
    assert [row["market"] for row in printed["items"]] == markets
    visitor = site(played)
    assert visitor.get("/api/consensus", params={name: value}).json() == printed | {"next": None}
    text = visitor.get("/downloads/consensus.csv", params={name: value}).text
    assert text == played.run("consensus", "--csv", *option).out
    assert [row["market"].lstrip("'") for row in csv.DictReader(io.StringIO(text))] == markets


@pytest.mark.slow
def test_the_page_takes_its_own_form_and_names_a_wrong_subject(played, site):
    visitor = site(played)
    text = visitor.get("/consensus?subject=&closes_within=&sort=spread").text
    assert "55%" in text and "60% to 90%" in text and "not shown to beat the market" in text
    wrong = visitor.get("/consensus?subject=sprot")
    assert wrong.status_code == 404 and "sport" in wrong.text.lower()
    first = visitor.get("/api/consensus?limit=2").json()
    assert [row["market"] for row in visitor.get(first["next"]).json()["items"]] == ["thin"]
    assert [row["market"] for row in played.export("consensus")] == ["'=far", "plain", "thin"]


def test_an_empty_ledger_has_no_consensus(user):
    user.configure().run("markets", "create", "Will it?", "--closes", "2099-01-01")
    assert "No open market has a forecast yet" in user.run("consensus").out
