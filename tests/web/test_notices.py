"""No correction and no new window changes or hides a figure without a word."""

import re

import pytest

from modelrank.agents import panels
from modelrank.ledger.tables import Forecast, Model
from tests.support.browser import words
from tests.support.contest import contest
from tests.support.events import offer_choice
from tests.support.models import forecasting
from tests.web.seasons import snapshot

HOLD = '{"hold": true, "notes": ""}'
CORRECTED = "the outcome was corrected from YES to NO"


@pytest.fixture
def fleet(arena, model):
    return arena.configure(*(model.entry(x, attempts=1) for x in "abcd"), panels={"enabled": True})


def only_the_panel_answers(world, model):
    model.behaviour = lambda body: HOLD
    world.wake()
    model.behaviour = forecasting(30)
    for row in world.rows(Model):
        panels.ask_member(world.fleet, row.id)
    assert not world.rows(Forecast)


def decide(world, **outcomes):
    world.pass_time(hours=1)
    for market, outcome in outcomes.items():
        world.propose(market, outcome)
    world.pay()


@pytest.mark.slow
def test_every_page_that_a_panels_correction_moves_says_so(fleet, model, site):
    offer_choice(fleet, {"x": 0.5, "y": 0.3})
    only_the_panel_answers(fleet, model)
    before_any_outcome = snapshot(fleet.user, fleet.clock.now())
    fleet.pass_time(days=21)
    decide(fleet, x="YES", y="NO")
    cited = snapshot(fleet.user, fleet.clock.now())
    client = site(fleet.user)
    figures = client.get(f"/api/snapshots/{cited}").json()
    decide(fleet, x="NO")

    moved = "/", "/?all_time=true", "/versus?a=a&b=b", "/models/a", "/events/cup"
    assert "1 correction affected that record" in words(client, "/consensus")
    for address in moved:
        assert "1 correction affected these figures" in words(client, address), address
        assert CORRECTED in words(client, address)
    for address in ("/bets", "/forecasts", "/strategies", f"/snapshots/{before_any_outcome}"):
        assert CORRECTED not in words(client, address), address
    shown = words(client, f"/snapshots/{cited}")
    assert "1 correction came after this snapshot, which keeps its figures" in shown
    assert client.get(f"/api/snapshots/{cited}").json() == figures


@pytest.mark.slow
def test_a_correction_of_a_leg_too_unlikely_for_a_panel_row_is_told(fleet, model, site):
    offer_choice(fleet, {"x": 0.5, "y": 0.3, "z": 0.01})
    only_the_panel_answers(fleet, model)
    decide(fleet, z="YES")
    decide(fleet, z="NO")
    assert CORRECTED in words(site(fleet.user), "/versus?a=a&b=b")


@pytest.mark.slow
def test_the_lists_of_models_and_strategies_name_a_correction_of_their_bets(fleet, site):
    fleet.offer("m")
    fleet.wake()
    decide(fleet, m="YES")
    decide(fleet, m="NO")
    client = site(fleet.user)
    assert CORRECTED in words(client, "/models") and CORRECTED in words(client, "/strategies")


@pytest.mark.slow
def test_a_new_window_is_announced_and_then_gives_the_last_ones_answer(fleet, model, site):
    fleet.offer("m")
    only_the_panel_answers(fleet, model)
    client = site(fleet.user)
    fleet.user.run("window", "new", "--reason", "A new prompt")
    assert "Window 2 begins on 2026-01-02 00:00 : A new prompt." in words(client, "/")
    fleet.pass_time(days=1)
    fleet.user.run("window", "new", "--reason", "Another.", "--start", "2026-01-02T01:00Z")
    fleet.pass_time(hours=2)
    shown = words(client, "/")
    assert "Window 3 began on 2026-01-02 01:00 : Another. Window 1 says" in shown
    assert "No panel is on record" not in shown
    assert 'href="/?window=1"' in client.get("/").text


@pytest.mark.slow
def test_each_part_of_a_split_replay_has_its_answer_and_its_own_snapshot(user, site):
    client = site(contest(user))
    [whole] = client.get("/api/snapshots").json()["items"]
    user.run("window", "new", "--reason", "The last day.", "--start", "2026-01-28")
    assert re.search(r"Window 1 says, as of [\d-]+: Use seer", words(client, "/"))
    for window in (1, 2):
        [cited] = re.findall(r'href="(/snapshots/[^"]+)"', client.get(f"/?window={window}").text)
        board = client.get(f"/api/leaderboard?window={window}").json()
        assert client.get(f"/api{cited}").json()["models"] == board["models"]
        assert "was later made to end" not in words(client, cited)
    assert "later made to end on 2026-01-28" in words(client, f"/snapshots/{whole['address']}")


@pytest.mark.slow
def test_a_slice_of_one_market_has_too_few_for_a_margin(fleet, model, site):
    fleet.offer("m", days=1)
    only_the_panel_answers(fleet, model)
    decide(fleet, m="YES")
    client = site(fleet.user)
    for address in ("/", "/versus?a=a&b=b"):
        sliced = words(client, address).partition("Slices describe")[2]
        assert "too few" in sliced and "±" not in sliced
    for command in (("board",), ("versus", "a", "b")):
        sliced = fleet.user.run(*command, "--by", "subject").out.partition("Subject")[2]
        assert "too few" in sliced and "±" not in sliced


def test_a_readers_choices_follow_to_an_old_window(fleet, site, page):
    fleet.offer("m")
    fleet.wake()
    fleet.pass_time(hours=1)
    fleet.user.run("window", "new", "--reason", "A new prompt.", "--start", "now")
    url, choices = site(fleet.user).url, "total=on&sort-value-for-money=-total-usd"
    for steps in (["Window 1"], ["History", "Window 1"]):
        page.goto(f"{url}/?{choices}")
        for name in steps:
            with page.expect_navigation():
                page.get_by_role("link", name=name, exact=True).click()
        assert page.url == f"{url}/?window=1&{choices}"
        assert page.get_by_label("Show Total/$").is_checked()
