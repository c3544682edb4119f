import csv
import io
import re

import pytest

from modelrank.arena.board import board
from modelrank.arena.record import ArenaQuestion, EventResult, FieldAnswer, ModelEntry
from tests.support.arena import add_meeting, answer, searching
from tests.support.browser import PHONE, overflows, words
from tests.support.models import failure

HOSTILE = "=SUM(A1) <script>alert(1)</script>"


@pytest.fixture
def season(arena, model, news):
    """Two meetings that cut by 50. Three models say less, and one is down."""

    def behave(body):
        if body["model"] == "down":
            return failure(400, "account acme-123 is wrong")
        if len(body["messages"]) < 3:
            return searching(f"fed {HOSTILE}")
        change = {"a": -40, "b": -25, "c": 0}[body["model"]]
        return answer(rate_change=change, rationale=HOSTILE)

    model.behaviour = behave
    news.publish("Fed signals a cut")
    models = map(model.entry, ("a", "b", "c", "down"))
    user = arena.configure(*models, evidence=news.settings("exa"), site={"public": True}).user
    for name in ("one", "two"):
        add_meeting(user, HOSTILE, "2026-01-01T19:00Z", "--id", name)
    user.attempt("arena", "predict")
    arena.pass_time(days=1)
    user.run("arena", "predict")
    for name in ("one", "two"):
        user.run("arena", "actual", name, "decision=cut", "rate_change=-50")
    return user


@pytest.mark.slow
def test_the_api_and_the_downloads_agree_with_the_terminal(season, site):
    client = site(season)
    found = client.get("/api/arena").json()
    assert found == season.run("arena", "board", "--json").json
    assert [row["avg_score"] for row in found["models"]] == [90, 75, 50, 0]
    assert [(herd["field"], herd["side"]) for herd in found["herding"]["herds"]] == [
        ("rate_change", "high")
    ] * 2
    first = client.get("/api/arena/events?limit=1&type=fomc").json()
    assert [first["items"][0]["id"], client.get(first["next"]).json()["items"][0]["id"]] == [
        "two",
        "one",
    ]
    rows = csv.DictReader(io.StringIO(client.get("/downloads/arena/events.csv").text))
    assert next(rows)["title"] == f"'{HOSTILE}"
    for address in ("/arena/events/x", "/arena?type=x", "/arena/predictions/99"):
        assert client.get(address).status_code == 404
    down = first["items"][0]["predictions"][-1]["id"]
    for address in (
        *("/arena/events/two", "/api/arena/events/two", "/downloads/arena/entries.csv"),
        *(f"/arena/predictions/{down}?tab=prompt", f"/api/arena/predictions/{down}"),
    ):
        reply = client.get(address)
        assert reply.status_code == 200 and "acme-123" not in reply.text


def test_a_reader_goes_from_the_board_to_the_arithmetic(season, site, page):
    page.set_viewport_size(PHONE)
    page.goto(f"{site(season).url}/arena")
    assert "90.0" in page.inner_text(".board") and not overflows(page)
    page.get_by_role("link", name=HOSTILE).first.click()
    assert not overflows(page) and page.locator("#field-rate_change circle").count() == 3
    page.get_by_role("link", name="a", exact=True).first.click()
    assert page.inner_text(".card") == HOSTILE
    for tab, shown in (
        ("Scoring", "max(0, 100 − |-40 − (-50)| × 2) = 80"),
        ("Searches", "Fed signals a cut"),
        ("Prompt and replies", "never a range"),
    ):
        page.get_by_role("link", name=tab).click()
        assert not overflows(page) and shown in page.inner_text("main")


@pytest.mark.slow
def test_each_page_that_a_correction_or_a_cancellation_changed_says_so(season, site):
    client = site(season)
    assert "affected these figures" not in words(client, "/arena")
    season.run("arena", "actual", "one", "rate_change=-25", "--source", "The statement")
    season.run("arena", "cancel", "two")
    changed = {
        "one": "rate_change was corrected from -50 basis points to -25 basis points",
        "two": "the event was cancelled",
    }
    for name, what in changed.items():
        event = client.get(f"/api/arena/events/{name}").json()
        assert [change["what"] for change in event["changes"]] == [what]
        assert what in season.run("arena", "show", name).out
        own = f"/arena/events/{name}", f"/arena/predictions/{event['predictions'][0]['id']}"
        for address in ("/arena", "/models/a", *own):
            assert re.search(f"2026-01-02 00:00 ,.*?{what}", words(client, address)), address
        assert not any("locked" in words(client, address).lower() for address in own)


@pytest.mark.slow
def test_the_confidence_chart_names_its_models(season, site):
    assert '"showlegend": true' in site(season).get("/arena").text


@pytest.mark.slow
def test_a_models_name_leads_to_its_record_in_the_arena(season, site):
    client = site(season)
    assert 'href="/models/a"' in client.get("/arena").text
    shown = words(client, "/models/a")
    assert re.search(r"In the catalyst arena .* Score 90\.0 .* on 2 events", shown)
    assert "0 calls" not in shown


def test_an_empty_arena_says_how_to_begin(user, site):
    client = site(user.configure())
    assert "modelrank arena add" in client.get("/arena").text
    assert client.get("/api/arena").json()["models"] == []


def result(number, **said):
    """Each model's (confidence, score) on one field."""
    entries = [
        ModelEntry(
            *(1, model, 1, None, "ok", None, [FieldAnswer("x", 1.0, *pair)], pair[1], None),
            *("none", "none", [], 0, 1.0, 1, 0.1),
        )
        for model, pair in said.items()
    ]
    fields = [ArenaQuestion("x", "", "percent", 1, [], 1.0)]
    return EventResult(str(number), "t", "", "", None, "scored", {}, fields, [], entries)


def test_confidence_is_said_to_track_only_where_it_does():
    results = [
        result(n, knows=(2 * n, 2 * n + n % 3), wrong=(2 * n, 90 - n), blind=(2 * n, n % 2 * 100))
        for n in range(40)
    ]
    verdicts = {each.model: each.verdict for each in board(results).confidence}
    assert verdicts == {"knows": "yes", "wrong": "backwards", "blind": "not shown"}


def test_shared_events_expose_a_model_that_had_only_the_easy_ones():
    easy = [result(n, steady=(50, 95), lucky=(50, 90)) for n in range(10)]
    found = board(easy + [result(n, steady=(50, 25)) for n in range(10, 20)])
    rows = [(row.model, row.avg_score, row.shared_score, row.missed) for row in found.models]
    assert rows == [("lucky", 90, 90, 10), ("steady", 60, 95, 0)]
    assert (found.pairs[0].lead, found.pairs[0].events) == (-5, 10)
