"""What the pages say, find and leave out."""

import re

import pytest

from modelrank.config.logs import log
from modelrank.web.queries import markets
from tests.support.browser import PHONE, site_of, words
from tests.support.home import UserHome, sighting
from tests.support.world import World

SIBLINGS = 20


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    world = World(UserHome(tmp_path_factory.mktemp("markets")))
    with world.ledger:
        world.configure()
        world.offer(*(f"runner-{n}" for n in range(SIBLINGS)), group="race")
        world.offer("l\u2019Élection", "Trump\u2019s win", "KX-77")
        world.propose("runner-0", "YES", evidence={"outcomePrices": "1, 0"})
    with site_of(world.user) as made:
        yield made


def test_the_method_covers_all_three_benchmarks_and_its_links_lead_somewhere(client):
    text = client.get("/method").text
    anchors = re.findall(r' id="([^"]+)"', text)
    assert {"the-board", "grid", "grid-calibration", "arena", "arena-scores"} <= set(anchors)
    assert len(anchors) == len(set(anchors))
    assert set(re.findall(r'href="(?:/method)?#([^"]+)"', text)) <= set(anchors)
    assert not re.findall(r'href="[^"]*\.md', text)


def test_a_phone_breaks_no_name_in_the_method(client, page):
    page.set_viewport_size(PHONE)
    page.goto(client.url + "/method")
    split = "all => all.filter(x => x.getClientRects().length > 1).map(x => x.textContent)"
    assert [x for x in page.locator("code").evaluate_all(split) if re.fullmatch(r"[\w.]+", x)] == []


def test_a_market_lists_all_that_are_related_or_says_how_many_there_are(client, monkeypatch):
    assert client.get("/markets/runner-0").text.count('<li><a href="/markets/') == SIBLINGS - 1
    monkeypatch.setattr(markets.related, "__defaults__", (12,))
    assert "the first 12 of 19" in words(client, "/markets/runner-0")


def test_a_sources_field_names_become_words(client):
    assert "Outcome prices 1, 0" in words(client, "/markets/runner-0")


@pytest.mark.parametrize(("search", "rows"), [("", SIBLINGS + 3), ("&q=runner", SIBLINGS)])
def test_a_full_last_page_offers_no_next(client, search, rows):
    assert client.get(f"/api/markets?limit={rows}{search}").json()["next"] is None
    assert client.get(f"/api/markets?limit={rows - 1}{search}").json()["next"]


@pytest.mark.parametrize("typed", ["élection", "ELECTION", "Trump's", "trumps", "kx-77"])
def test_a_search_ignores_case_accents_and_apostrophes(client, typed):
    assert len(client.get("/api/markets", params={"q": typed}).json()["items"]) == 1


def test_the_verdict_names_a_model_whose_cost_is_unknown(replayed, site):
    assert re.search(r"Not compared: unpriced \(.* an unknown cost\)", words(site(replayed), "/"))


def test_a_snapshot_names_its_window_and_says_how_to_cite_it(replayed, site):
    client = site(replayed)
    address = client.get("/api/snapshots").json()["items"][0]["address"]
    cited = f"Cite as: ModelRank leaderboard, window 1 (replay), snapshot {address}"
    assert cited in words(client, f"/snapshots/{address}")


def test_a_new_window_cannot_empty_a_finished_replays_board(user):
    user.configure().run("replay", user.tape([sighting(model="m", probability=0.9)]))
    assert "would be empty" in user.attempt("window", "new", "--reason", "Why not").err
    assert list(user.board()) == ["m"]


def test_a_warning_of_several_lines_is_printed_as_one(capsys):
    log.warning("First fault.\n  Second fault.")
    assert capsys.readouterr().err.endswith("First fault. Second fault.\n")
