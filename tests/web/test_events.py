"""A choice or a ladder on the site, in the API and in a publication."""

import re

import pytest

from tests.support.browser import PHONE, overflows, site_of
from tests.support.events import offer_choice, option, rung
from tests.support.home import UserHome, sighting
from tests.support.models import forecasting

HOSTILE = "<script>alert(1)</script>"
LABELS = "Spain", "Brazil", HOSTILE


def answer(model, day, probabilities):
    said = {"model": model, "day": day, "wakeup": f"{model}-{day}", "event_title": "Who wins?"}
    legs = zip(LABELS, probabilities, (0.5, 0.3, 0.2), ("NO", "YES", "NO"), strict=True)
    return [
        option(label, "a/cup", probability=chance, price=price, outcome=outcome, **said)
        for label, chance, price, outcome in legs
    ]


@pytest.fixture(scope="module")
def cup(tmp_path_factory):
    user = UserHome(tmp_path_factory.mktemp("cup")).configure()
    rows = answer("a", 1, (0.6, 0.6, 0.3)) + answer("b", 1, (0.1, 0.7, 0.1))
    rows += answer("a", 9, (0.2, 0.5, 0.2))
    for threshold, chance in ((1, 0.8), (2, 0.4)):
        asked = {"question": f"Will the rate end above {threshold} in May?", "day": 2}
        rows.append(rung(threshold, model="a", probability=chance, wakeup="r", **asked))
    user.run("replay", user.tape([*rows, sighting("plain", day=3)]))
    with site_of(user) as client:
        yield client


def rows_in(text):
    return re.findall(r'<td class="words"><a href="/(\w+/[^"]+)"', text)


def test_the_api_gives_each_answer_once_with_its_scores(cup):
    event = cup.get("/api/events/a%2Fcup").json()
    assert (event["title"], event["form"], event["conflict"]) == ("Who wins?", "choice", None)
    assert [leg["label"] for leg in event["legs"] if leg["outcome"] == "YES"] == ["Brazil"]
    assert sorted(x["model"] for x in event["answers"]) == ["a", "a", "b"]
    latest, first = (x for x in event["answers"] if x["model"] == "a")
    assert first["probabilities"]["a/cup-Brazil"] == pytest.approx(0.4)
    assert (first["mended_by"], latest["mended_by"]) == (pytest.approx(0.2), None)
    assert (first["traded"], first["on_panel"]) == (True, True)
    assert (latest["brier"], latest["market_brier"]) == pytest.approx((0.33, 0.78))


def test_the_api_lists_events_a_page_at_a_time(cup):
    first = cup.get("/api/events?limit=1").json()
    second = cup.get(first["next"]).json()
    assert first["items"][0]["title"] == "Will the rate end … in May?"
    assert [x["id"] for x in second["items"]] == ["a/cup"] and second["next"] is None
    assert cup.get("/api/events/plain").status_code == cup.get("/events/no").status_code == 404


def test_the_lists_give_an_event_one_row(cup):
    assert rows_in(cup.get("/markets").text) == ["markets/plain", "events/rate", "events/a%2Fcup"]
    for words in ("brazil", "who+wins"):
        assert rows_in(cup.get(f"/markets?q={words}").text) == ["events/a%2Fcup"]
    assert len(cup.get("/api/markets").json()["items"]) == 6


def test_an_event_that_grew_is_not_listed_again_on_a_later_page(any_arena, site):
    world = any_arena.configure()
    offer_choice(world, {"a": 0.2, "b": 0.2})
    world.pass_time(hours=1)
    world.offer(*(f"m{n:02}" for n in range(55)))
    world.pass_time(hours=1)
    offer_choice(world, {"c": 0.2})
    client = site(world.user)
    for query in ("", "q=will&"):
        first = rows_in(client.get(f"/markets?{query}").text)
        second = rows_in(client.get(f"/markets?{query}after=m06").text)
        assert (first[0], first[-1], len(first)) == ("events/cup", "markets/m06", 50)
        assert second == [f"markets/m{n:02}" for n in reversed(range(6))]
    assert "No entrant has given an answer" in client.get("/events/cup").text


def test_a_reader_goes_from_the_board_to_a_model_and_from_a_leg_to_its_event(cup, page):
    page.set_viewport_size(PHONE)
    page.goto(cup.url)
    page.get_by_text("Questions with many outcomes").click()
    choices = page.get_by_role("region", name="Choices")
    assert "1 of 3 mended" in choices.inner_text() and not overflows(page)
    choices.get_by_role("link", name="a", exact=True).click()
    assert page.locator("[data-field=mended_by]").inner_text().startswith("20%")
    page.goto(f"{cup.url}/markets/a%2Fcup-Spain")
    page.get_by_role("link", name="Who wins?").click()
    page.wait_for_function("() => document.querySelectorAll('.chart .plot-container').length == 3")
    outcomes = page.get_by_role("region", name="Outcomes").locator("tbody tr")
    assert outcomes.nth(1).inner_text().split() == ["Brazil", "YES", "30%", "50%", "70%"]
    assert HOSTILE in outcomes.nth(2).inner_text()
    assert page.locator(".distribution").count() == 3 and not overflows(page)


@pytest.mark.slow
def test_a_conflict_is_shown_and_a_publication_follows_the_event(any_arena, model, site, tmp_path):
    arena = any_arena

    def published():
        arena.user.run("publish", tmp_path / "out")
        [path] = (tmp_path / "out" / "events").rglob("*.html")
        return path.read_text(encoding="utf-8")

    model.behaviour = forecasting(45)
    arena.configure(model.entry())
    offer_choice(arena, {"a": 0.2, "b": 0.2})
    arena.wake()
    assert "Because." in published()
    client = site(arena.user)
    assert rows_in(client.get("/consensus").text) == ["events/cup"]
    arena.pass_time(hours=1)
    arena.propose("a", "YES")
    arena.propose("b", "YES")
    assert "more than one leg ended YES" in published()
    client = site(arena.user)  # a new one, whose board is worked out afresh
    assert 'href="/events/cup">cup</a>: more than one leg' in client.get("/").text
    assert client.get("/api/events/cup").json()["answers"][0]["brier"] is None
