import json

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP, PHONE, overflows
from tests.support.home import UserHome, sighting
from tests.support.models import markets_in
from tests.web.seasons import HOSTILE


def board(page):
    return page.get_by_role("region", name="Value for money")


def order(page):
    return board(page).locator("tbody .model").all_inner_texts()


def draw_charts(page):
    """Without scrolling to them, as a printout or a capture of the whole page needs them."""
    for chart in page.locator(".chart").all():
        chart.locator(".scatterlayer .trace").first.wait_for(state="attached")


def test_columns_sort_both_ways_with_missing_figures_last(client, page):
    page.goto(client.url)
    assert order(page) == ["seer", "fool", "unpriced"]
    board(page).get_by_role("button", name="Resolved/$").click()
    assert order(page) == ["fool", "seer", "unpriced"]
    heading = board(page).get_by_role("columnheader", name="Resolved/$")
    expect(heading).to_have_attribute("aria-sort", "ascending")
    board(page).get_by_role("button", name="Resolved", exact=True).click()
    assert order(page) == ["seer", "unpriced", "fool"]
    board(page).get_by_role("button", name="Model").click()
    assert order(page) == ["fool", "seer", "unpriced"]


def test_the_keyboard_alone_shows_total_and_sorts_by_it(client, page):
    def tab_to(target):
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail("Tab never reached it.")

    page.goto(client.url)
    total = board(page).get_by_role("button", name="Total/$")
    expect(total).to_be_hidden()
    tab_to(page.get_by_label("Show Total/$"))
    page.keyboard.press("Space")
    tab_to(total)
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    assert order(page) == ["fool", "seer", "unpriced"]


def test_what_a_reader_chose_outlasts_a_reload_going_back_and_another_view(client, page):
    page.goto(client.url)
    page.get_by_label("Show Total/$").check()
    for _ in range(2):
        board(page).get_by_role("button", name="Total/$").click()
    moves = [
        page.reload,
        lambda: (page.goto(client.url + "/method"), page.go_back()),
        lambda: (
            page.get_by_role("link", name="All time").click(),
            page.wait_for_url("**all_time*"),
        ),
    ]
    for move in moves:
        move()
        heading = board(page).get_by_role("columnheader", name="Total/$")
        expect(heading).to_have_attribute("aria-sort", "ascending")
        assert order(page) == ["fool", "seer", "unpriced"]
    page.get_by_label("Show Total/$").uncheck()
    assert page.url == f"{client.url}/?all_time=true"
    heading = board(page).get_by_role("columnheader", name="Resolved/$")
    expect(heading).to_have_attribute("aria-sort", "descending")
    assert order(page) == ["seer", "fool", "unpriced"]


def test_a_list_is_filtered_and_cleared_by_its_controls(client, replayed, page):
    undecided = {row["id"] for row in replayed.export("markets") if not row["outcome"]}
    bets = [x for x in replayed.export("bets") if x["model"] == "fool" and x["market"] in undecided]
    assert bets
    page.goto(client.url + "/bets")
    page.get_by_role("combobox", name="Model").select_option("fool")
    page.get_by_role("combobox", name="Status").select_option("open")
    page.get_by_role("button", name="Show").click()
    page.wait_for_url(client.url + "/bets?model=fool&status=open")
    expect(page.get_by_role("region", name="Bets").locator("tbody tr")).to_have_count(len(bets))
    expect(page.get_by_role("combobox", name="Model")).to_have_value("fool")
    page.get_by_role("link", name="Clear the filters").click()
    page.wait_for_url(client.url + "/bets")


def test_a_table_that_is_cut_off_says_so(client, page):
    page.set_viewport_size(PHONE)
    page.goto(client.url)
    cue = "box => getComputedStyle(box, '::before').content"
    expect(board(page)).to_have_class("scroll wider cut")
    assert "Scroll sideways" in board(page).evaluate(cue)
    board(page).evaluate("box => box.scrollTo(box.scrollWidth, 0)")
    expect(board(page)).to_have_class("scroll wider")
    page.set_viewport_size(DESKTOP)
    expect(board(page)).to_have_class("scroll")


def test_a_table_of_the_method_that_is_cut_off_says_so(client, page):
    page.set_viewport_size(PHONE)
    page.goto(client.url + "/method")
    assert page.locator(".prose table").count() == page.locator(".prose > .scroll > table").count()
    expect(page.locator(".prose .wider").first).to_be_visible()


def test_an_empty_ledger_says_so_on_every_page(user, site, page):
    page.goto(site(user).url)
    expect(page.get_by_text("No results yet")).to_be_visible()
    for name in page.get_by_role("navigation", name="Site").locator("a").all_inner_texts():
        with page.expect_navigation() as went:
            page.get_by_role("navigation", name="Site").get_by_text(name).click()
        assert went.value.status == 200, name
        expect(page.locator("header [aria-current]")).to_have_text(name)


def test_no_page_is_wider_than_a_phone(client, page):
    page.set_viewport_size(PHONE)
    page.goto(client.url)
    headline = board(page).locator("td.lead").first.bounding_box()
    assert headline["x"] + headline["width"] <= PHONE["width"]
    sections = page.locator("header nav a, footer nav a").evaluate_all(
        "links => links.map(a => a.pathname)"
    )
    wakeup = client.get("/api/wakeups").json()["items"][0]["id"]
    records = ["/models/seer", "/strategies/seer", "/markets/q1", f"/wakeups/{wakeup}"]
    for path in [*sections, *records, "/snapshots", "/bets", "/forecasts", "/calls"]:
        assert page.goto(client.url + path).ok
        assert not overflows(page), path
    page.goto(client.url + "/markets/q1")
    draw_charts(page)
    plot = page.locator(".nsewdrag").bounding_box()
    assert min(plot["width"], plot["height"]) > PHONE["width"] / 2


def test_a_model_keeps_its_colour_in_tables_and_charts_in_both_themes(client, page):
    seen = set()
    page.goto(client.url)
    page.get_by_text("Profit against spend").click()
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        paint = board(page).locator(".dot").first.evaluate("e => getComputedStyle(e).background")
        paint = paint[: paint.index(")") + 1]
        expect(page.locator(".spot", has_text="seer").last.locator("circle")).to_have_css(
            "fill", paint
        )
        seen.add(paint)
    page.goto(client.url + "/models/seer")
    expect(page.locator("h1 .dot")).to_have_css("background-color", paint)
    assert len(seen) == 2


def test_hostile_text_stays_text(user, model, site, page, tmp_path):
    def answer(body):
        views = {key: {"reason": HOSTILE, "probability_percent": 80} for key in markets_in(body)}
        return json.dumps({**views, "hold": False, "notes": HOSTILE})

    model.behaviour = answer
    user.mandate("general", f"---\ngeneralist: true\n---\n{HOSTILE}\n")
    row = sighting("../a?b#c", question=HOSTILE, background=HOSTILE, outcome="YES")
    user.configure(model.entry()).run("replay", user.tape([row]))
    user.run("publish", tmp_path / "out")

    for start in (site(user).url, (tmp_path / "out" / "index.html").as_uri()):
        page.goto(start)
        page.get_by_role("link", name="Strategies", exact=True).click()
        page.get_by_role("region", name="Strategies").get_by_role("link").first.click()
        expect(page.get_by_role("region", name="Mandate")).to_contain_text(HOSTILE)
        page.get_by_role("link", name=HOSTILE).first.click()
        expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
        draw_charts(page)
        page.locator("a[title^='Wakeup']").first.click()
        assert json.loads(page.locator(".reply").inner_text())["notes"] == HOSTILE
        assert page.locator("main img, main script").count() == 0


def test_a_hostile_model_name_stays_text_in_a_chart(tmp_path, site, page):
    name, user = "<b>x</b><a href='/'>%{y}</a>", UserHome(tmp_path).configure()
    row = sighting(model=name, strategy="s", probability=0.9, cost_usd=1, outcome="YES")
    user.run("replay", user.tape([row]))
    page.goto(url := site(user).url)
    expect(page.locator(".spot title").first).to_contain_text(name)
    expect(page.locator(".spot text").first).to_contain_text("<b>x</b>")
    board(page).get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    page.goto(url + "/markets/a")
    draw_charts(page)
    expect(page.locator(".legendtext", has_text=name)).to_have_text(name)


def test_the_live_view_follows_the_ledger(user, site, page):
    page.clock.install()
    page.goto(site(user.configure()).url + "/fleet")
    expect(page.get_by_text("No wakeups.")).to_be_visible()
    user.run("replay", user.tape([sighting(model="late", probability=0.9)]))
    page.clock.fast_forward(16_000)
    expect(page.get_by_role("region", name="Wakeups")).to_contain_text("Will a happen?")
