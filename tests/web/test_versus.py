"""The pages and routes that come from panel rows."""

import json
import zlib

import pytest
from sqlmodel import select

from modelrank.ledger.database import Ledger
from modelrank.ledger.tables.panels import PanelAnswer
from modelrank.ledger.tables.snapshots import StoredSnapshot
from tests.support.browser import PHONE, overflows, site_of, words
from tests.support.contest import contest
from tests.support.home import UserHome
from tests.web.seasons import HOSTILE, snapshot


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    user = contest(UserHome(tmp_path_factory.mktemp("contest")))
    with Ledger(user.home.ledger_url) as ledger, ledger.write() as session:
        for row in session.exec(select(PanelAnswer)):
            row.reason = f"Reason of {row.model_id}: {HOSTILE}"
    return user


@pytest.fixture(scope="module")
def visitor(played):
    with site_of(played) as client:
        yield client


@pytest.mark.slow
def test_the_api_says_what_the_commands_print(played, visitor):
    printed = played.run("versus", "seer", "fool", "--json").json
    assert visitor.get("/api/versus?a=seer&b=fool").json() == printed
    sliced = played.run("board", "--json", "--by", "horizon").json
    assert visitor.get("/api/slices").json()["by_horizon"] == sliced["by_horizon"]


@pytest.mark.slow
def test_a_bad_pair_is_refused_with_the_cause(visitor):
    unknown = visitor.get("/versus?a=seer&b=x")
    assert unknown.status_code == 404 and "dabbler, fool, seer" in unknown.text
    assert visitor.get("/api/versus?a=seer&b=seer").status_code == 422
    assert visitor.get("/api/versus?a=seer").status_code == 422


def test_a_reader_goes_from_the_answer_to_both_reasons(visitor, page):
    page.set_viewport_size(PHONE)
    page.goto(visitor.url)
    assert "seer leads" in page.locator(".verdict", has_text="Best forecaster").inner_text()
    for summary in page.locator(".more > summary").all():
        summary.click()
    assert "politics" in page.get_by_role("region", name="Skill by subject").inner_text()
    assert "is at most" in page.inner_text("main") and not overflows(page)
    page.get_by_role("link", name="with the first").first.click()
    page.locator(".chart").first.scroll_into_view_if_needed()
    page.locator(".chart .scatterlayer").first.wait_for(state="attached")
    assert "seer is better" in page.inner_text(".stats") and not overflows(page)
    first = page.get_by_role("region", name="Disagreements").locator("tbody tr").first
    assert first.inner_text().count(HOSTILE) == 2
    assert [cell.split()[0] for cell in first.locator(".words").all_inner_texts()[1:]] == [
        "fool",
        "seer",
    ]


def test_a_pair_gives_its_scope_and_then_the_result_whichever_is_named_first(visitor):
    for pair in ("a=fool&b=seer", "a=seer&b=fool"):
        text = words(visitor, f"/versus?{pair}")
        order = "All time", "Window 1, from 2026-01-01", "seer is the better forecaster", "Skill,"
        assert sorted(order, key=text.index) == list(order)
        assert "seer is ahead of fool by 0." in text and "Above zero" not in text


@pytest.mark.slow
def test_a_site_without_panels_says_so(lite_betting, site):
    client = site(lite_betting.user)
    paths = "/", "/versus", "/versus?a=a&b=b", "/api/versus?a=a&b=b"
    assert all("No panel is on record" in client.get(path).text for path in paths)


@pytest.mark.slow
def test_a_snapshot_from_before_panels_still_opens(user, site):
    address = snapshot(contest(user, markets=6))
    with Ledger(user.home.ledger_url) as ledger, ledger.write() as session:
        for row in session.exec(select(StoredSnapshot)):
            boards = json.loads(zlib.decompress(row.boards))
            for board in boards.values():
                del board["race"], board["forecasters"], board["left_out"], board["conflicts"]
            row.boards = zlib.compress(json.dumps(boards).encode())
    assert "Too early to say" in site(user).get(f"/snapshots/{address}").text
