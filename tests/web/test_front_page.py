"""The front page and /versus in a browser: on a phone, on paper, by keyboard, and to axe-core."""

import re
from itertools import combinations

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP, PHONE, overflows, site_of
from tests.support.home import UserHome, sighting
from tests.web.seasons import snapshot

MODELS = 8
PAIR = "/versus?a=model-0&b=model-7"


def replayed(folder, names):
    """Each model is a little worse and more expensive than the one before."""
    rows = [
        sighting(f"q{n}", 1 + n % 28, model=name, strategy=f"s{m}", outcome=("YES", "NO")[n % 2])
        | {
            "probability": round(0.5 + (0.2 - (m / len(names)) ** 2 * 0.32) * (-1) ** n, 3),
            "cost_usd": (m + 5) / 500,
        }
        for n in range(50)
        for m, name in enumerate(names)
    ]
    user = UserHome(folder).configure()
    user.run("replay", user.tape(rows))
    return user


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    user = replayed(tmp_path_factory.mktemp("crowd"), [f"model-{m}" for m in range(MODELS)])
    with site_of(user) as client:
        client.snapshot = f"/snapshots/{snapshot(user)}"
        yield client


def boxes(locator):
    return locator.evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")


def overlap(a, b):
    across = min(x["x"] + x["width"] for x in (a, b)) - max(a["x"], b["x"])
    down = min(x["y"] + x["height"] for x in (a, b)) - max(a["y"], b["y"])
    return across > 0 and down > 0


def test_a_phones_first_screen_has_the_pick_under_a_menu_of_one_row(crowd, page):
    page.set_viewport_size(PHONE)
    page.goto(crowd.url)
    expect(page.locator("h2").first).to_have_text("Use model-0, at $0.01 a question")
    expect(page.locator(".odds")).to_be_in_viewport(ratio=1)
    menu = boxes(page.get_by_role("navigation", name="Site").get_by_role("link"))
    assert len(menu) == 6 and len({box["y"] for box in menu}) == 1 and not overflows(page)
    page.get_by_role("link", name="More", exact=True).click()
    page.get_by_role("main").get_by_role("link", name="Strategies").click()
    expect(page.locator("header [aria-current]")).to_have_text("More")


@pytest.mark.parametrize("screen", [PHONE, DESKTOP])
def test_every_point_is_named_in_the_chart_and_no_name_covers_another(crowd, page, screen):
    page.set_viewport_size(screen)
    page.goto(crowd.url)
    names, chart = (
        page.locator(".answer .spot text:visible"),
        page.locator(".answer figure").bounding_box(),
    )
    assert sorted(names.all_text_contents()) == [f"model-{m}" for m in range(MODELS)]
    assert not any(overlap(a, b) for a, b in combinations(boxes(names), 2))
    assert all(0 < box["x"] - chart["x"] < chart["width"] - box["width"] for box in boxes(names))


@pytest.mark.slow
def test_the_order_of_the_forecasters_is_explained(crowd):
    assert "The pick comes first, then its closest rivals" in crowd.get("/").text


def test_only_one_figure_is_called_skill_and_the_outdone_are_named(crowd):
    text = crowd.get("/").text
    assert len(re.findall(r">Skill</button>", text)) == 1
    assert re.search("What to deploy</h3><p>model-0 is the best choice", text)
    outdone = re.search(r"Both worse so far and more expensive: (.*?)\.", text)[1]
    assert sorted(outdone.split(", ")) == [f"model-{m}" for m in range(1, MODELS)]


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_a_snapshot_prints_as_a_report_of_two_pages(crowd, page, paper):
    page.goto(crowd.url + crowd.snapshot)
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) in (1, 2)
    page.emulate_media(media="print")
    printed = page.inner_text("body")
    for part in (
        "Use model-0",
        "Resolved/$",
        "Pick is better",
        "Spend",
        "from 2026-01-01",
        "Limits",
    ):
        assert part in printed
    expect(page.locator(".answer figure")).to_be_visible()
    assert "Leaderboard" not in printed


def test_many_long_names_fit_two_pages_and_a_terminals_first_screen(tmp_path, site, page):
    names = [f"vendor/a-long-model-name-preview-{m:02}" for m in range(16)]
    user = replayed(tmp_path, names)
    page.goto(f"{site(user).url}/snapshots/{snapshot(user)}")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) == 2
    assert "the first 10 of 16" not in page.inner_text("body")
    page.emulate_media(media="print")
    assert page.inner_text("body").count("the first 10 of 16") == 2
    screen = user.run("board").out
    assert len(screen.splitlines()) < 24 and max(map(len, screen.splitlines())) <= 80
    assert screen.startswith(f"Use {names[0]},") and re.search(r"\.\.\. and 1\d more\.", screen)
    assert "preview-08" not in screen and "preview-08" in user.run("board", "--full").out


def test_the_keyboard_alone_goes_from_the_pick_to_a_pair_and_its_other_view(crowd, page):
    def press(target):
        for _ in range(200):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return page.keyboard.press("Enter")
        pytest.fail("Tab never reached it.")

    page.goto(crowd.url)
    press(page.locator("summary", has_text="what to deploy"))
    press(page.get_by_role("row", name="model-1").get_by_role("link", name="with the first"))
    expect(page.locator("h1")).to_have_text("model-0 versus model-1")
    press(page.get_by_role("link", name="All time"))
    page.wait_for_url("**/versus?a=model-0&all_time=true&b=model-1")


@pytest.mark.parametrize(("screen", "theme"), [(PHONE, "dark"), (DESKTOP, "light")])
def test_axe_finds_no_serious_fault(crowd, page, screen, theme):
    from axe_playwright_python.sync_playwright import Axe

    page.set_viewport_size(screen)
    page.emulate_media(color_scheme=theme)
    for path in ("/", "/versus", PAIR):
        page.goto(crowd.url + path)
        page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
        for chart in page.locator(".chart").all():
            chart.locator(".scatterlayer").wait_for(state="attached")
        found = Axe().run(page).response["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(x["id"], x["nodes"][0]["html"]) for x in serious] == [], path
