"""Every entrant's answer to a panel is on the pages of its market and its wakeup."""

import re

import pytest

from modelrank.agents import panels
from modelrank.ledger.tables import Model
from modelrank.ledger.tables.panels import CaughtUpAnswer, PanelAnswer
from tests.support.browser import DESKTOP, PHONE, words
from tests.support.entrants import members, researching, scout, trio, using
from tests.support.events import offer_choice
from tests.support.models import forecasting

VIEWS = {"a": 60, "b": 70, "c": 80, "d": 90}


def sit(world):
    for row in world.rows(Model):
        panels.ask_member(world.fleet, row.id)


@pytest.fixture
def four(arena, model):
    model.behaviour = lambda body: forecasting(VIEWS[body["model"]])(body)
    return arena.configure(*(model.entry(x, attempts=1) for x in VIEWS), panels={"enabled": True})


@pytest.mark.slow
def test_a_market_and_its_wakeup_show_what_each_entrant_said(four, site):
    four.offer("m")
    four.wake()
    client = site(four.user)
    assert words(client, "/wakeups/general-1").count("It has yet to answer.") == 3
    sit(four)
    market, wakeup = words(client, "/markets/m"), words(client, "/wakeups/general-1")
    for name, view in VIEWS.items():
        assert f"{name} {view}% 50% 2026-01-01 00:00 Because." in market
        assert re.search(rf"{name} (rolled )?{view}% Will m happen\? Because\.", wakeup)
    assert market.count("on the panel") == 3  # The chart has a dot for each that did not trade.
    assert wakeup.count("Because. $0.0014") == 3
    for address in ("/api/markets/m", "/api/wakeups/general-1"):
        panel = client.get(address).json()["panel"]
        assert {row["model"]: round(100 * row["probability"]) for row in panel} == VIEWS


@pytest.mark.slow
def test_a_pass_and_an_unreadable_reply_are_listed_as_such(four, model, site):
    four.offer("m")
    four.wake()
    replies = iter(['{"hold": true, "notes": ""}'])
    model.behaviour = lambda body: next(replies, "Nonsense.")
    sit(four)
    shown = words(site(four.user), "/markets/m")
    assert (shown.count(" passed 50%"), shown.count(" unreadable 50%")) == (1, 2)


@pytest.mark.slow
def test_every_leg_of_a_wide_choice_has_the_panels_answers_and_a_consensus(four, model, site):
    prices = {f"team{n}": 0.052 if n < 13 else 0.01 for n in range(45)}
    model.behaviour = forecasting(2)
    offer_choice(four, prices)
    four.wake()
    sit(four)
    client = site(four.user)
    rows = client.get("/api/consensus").json()["items"]
    # A brief holds the 40 likeliest legs, of which only 13 are priced to have a panel row.
    assert [row["entrants"] for row in rows if row["consensus"]] == [4] * 40
    assert words(client, "/markets/team39").count("2% 1.0% 2026-01-01 00:00 Because.") == 4
    assert "median, in log odds" in words(client, "/consensus")


@pytest.mark.slow
def test_an_ensembles_wakeup_reconciles(arena, model, site):
    arena.configure(*members(model), entrants=[trio()])
    offer_choice(arena, {"x": 0.4, "y": 0.4})
    arena.wake()
    shown = words(site(arena.user), "/wakeups/general-1")
    assert "Pooled" in shown and "Because. 50% mended" in shown
    bill = shown.partition("Cost from")[2]
    for number, (name, said) in enumerate((("a", 60), ("b", 70), ("c", 90)), 1):
        assert f"Member {number}, {name} ok 50%, mended from {said}%" in shown
        assert f"Member {number}, {name} ok 1,000 100" in bill
    assert re.findall(r"\$[\d.]+", bill) == ["$0.0014"] * 3 + ["$0.0042"]


def test_a_single_models_mended_answer_shows_what_it_said(arena, model, site):
    model.behaviour = forecasting(lambda market, _: 90 if market["price"] == "50%" else 60)
    arena.configure(model.entry())
    offer_choice(arena, {"x": 0.5, "y": 0.3})
    arena.wake()
    shown = words(site(arena.user), "/wakeups/general-1")
    assert "60% mended from 90%" in shown and "40% mended from 60%" in shown


@pytest.mark.slow
def test_a_free_search_is_listed_but_is_no_row_of_the_bill(arena, model, news, site):
    model.behaviour = researching(using("search", query="honey"))
    evidence = news.settings("google_news", max_tokens=0)
    arena.configure(model.entry("a", compete=False), entrants=[scout()], evidence=evidence)
    arena.offer("m")
    arena.wake()
    above, _, bill = words(site(arena.user), "/wakeups/general-1").partition("Cost from")
    assert "Search honey" in above
    assert re.findall(r"\$[\d.]+", bill) == ["$0.0014", "$0.0014", "$0.0028"]


@pytest.mark.slow
def test_an_answer_that_was_caught_up_later_is_marked(four, site):
    offer_choice(four, {"m": 0.5, "n": 0.01}, event="cup")
    four.wake()
    [rolled] = four.rows(PanelAnswer)
    other = next(row for row in four.rows(Model) if row.id != rolled.model_id)
    later = {"model_id": other.id, "probability": 0.25}
    with four.ledger.write() as session:
        session.add(CaughtUpAnswer(**rolled.model_dump() | later))
    client = site(four.user)
    for address in ("/markets/m", "/wakeups/general-1"):
        assert f"{other.name} caught up later 25%" in words(client, address)
    assert f"{other.name} caught up later" in words(client, "/events/cup")
    assert "A caught-up answer is shown after any mending" in words(client, "/events/cup")
    late = client.get("/api/events/cup").json()["answers"][-1]
    assert (late["caught_up"], late["probabilities"]) == (True, {"m": 0.25})
    assert late["prices"] == {"m": 0.5, "n": 0.01}
    assert f"caught-up answers do not count here: {other.name}." in words(client, "/")


@pytest.mark.slow
def test_a_model_that_only_sat_on_panels_shows_its_bill(four, site):
    four.offer("m")
    four.wake()
    [rolled] = four.rows(PanelAnswer)
    sit(four)
    other = next(row for row in four.rows(Model) if row.id != rolled.model_id)
    shown = words(site(four.user), f"/models/{other.name}")
    assert "not given it a wakeup in this view. Whole bill $0.0014 panels $0.0014" in shown


def test_a_long_name_hides_no_figure_of_a_bet_or_a_roll(arena, model, site, page):
    arena.configure(model.entry("a-model-with-a-very-long-name-2025-08-07"))
    arena.offer("m")
    arena.wake()
    url = site(arena.user).url
    page.set_viewport_size(DESKTOP)
    for address in ("/bets", "/wakeups/general-1"):
        page.goto(url + address)
        hidden = page.locator(".scroll").evaluate_all(
            "boxes => boxes.map(box => box.scrollWidth - box.clientWidth)"
        )
        assert hidden and not any(hidden)
    page.set_viewport_size(PHONE)
    cell = page.locator("td", has=page.locator(".tag", has_text="rolled"))
    assert cell.evaluate("cell => cell.scrollWidth <= cell.clientWidth")
