"""The grid's pages, API and downloads, after a replay of three months."""

import csv
import io

import pytest

from tests.support.browser import PHONE, overflows, site_of, words
from tests.support.grid import chart_reader, walk, write_candles
from tests.support.home import UserHome
from tests.support.models import ModelServer, failure

pytestmark = pytest.mark.slow
ODD = "=<script>alert(1)</script>"
PAGES = {
    "/grid": 2,
    "/grid?instrument=ETH&days=30": 2,
    "/grid/calls?instrument=ETH&cell=1W-1d": 1,
    "/grid/calibration": 6,
    "/grid/questions/1": 0,
    "/grid/history": 0,
    "/grid/snapshots/2024-03-30": 1,
}


def behaviour(body):
    if body["model"] != "odd":
        return chart_reader(body)
    if "ETH over the next 1 hour" in body["messages"][0]["content"]:
        return failure(400, "account 12345 is closed")
    return f"{ODD} {chart_reader(body)}"


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    user = UserHome(tmp_path_factory.mktemp("home"))
    for seed, coin in enumerate(("BTC", "ETH")):
        write_candles(user.path / "candles", walk(24 * 160, seed), f"{coin}USDT_1h.csv")
    hours = dict.fromkeys(("hour", "four_hours", "day", "week", "month"), 12 * 24)
    grid = {"chart_candles": 5, "calls_per_model": 1, "slot_hours": hours}
    with ModelServer(behaviour) as model:
        models = model.entry("trend"), model.entry("fade"), model.entry(ODD, model="openai/odd")
        user.configure(*models, grid=grid, site={"public": True})
        user.run("grid", "replay", user.path / "candles", "--until", "2024-05-10")
    with site_of(user) as client:
        client.user = user
        yield client


@pytest.mark.parametrize(("address", "charts"), PAGES.items())
def test_every_page_is_filled_and_fits_a_phone(replayed, page, address, charts):
    page.set_viewport_size(PHONE)
    assert page.goto(replayed.url + address).status == 200
    assert (page.locator(".empty").count(), page.locator(".chart").count()) == (0, charts)
    for chart in page.locator(".chart").all():
        chart.scroll_into_view_if_needed()
        chart.locator(".scatterlayer .trace").first.wait_for(state="attached")
    assert ODD in page.inner_text("main")
    assert not overflows(page)


@pytest.mark.slow
def test_the_api_the_terminal_and_the_downloads_agree(replayed):
    found = replayed.get("/api/grid?instrument=BTC").json()
    assert found == replayed.user.run("grid", "board", "--json", "--instrument", "BTC").json
    assert all(c["accuracy"]["interval"] and c["council"]["smart"]["n"] for c in found["cells"])
    text = replayed.get("/downloads/grid/calls.csv?instrument=BTC").text
    calls = list(csv.DictReader(io.StringIO(text)))
    assert {row["model"] for row in calls} == {"trend", "fade", f"'{ODD}"}
    [trend] = [row for row in found["models"] if row["model"] == "trend"]
    own = [row for row in calls if row["model"] == "trend"]
    assert sum(float(row["profit"]) for row in own) == pytest.approx(trend["profit"])
    assert sum(row["hit"] == "true" for row in own) / len(own) == trend["accuracy"]["value"]
    curves = replayed.get("/api/grid/curves?instrument=BTC").json()["items"]
    assert curves[0]["profit"][-1] == pytest.approx(trend["profit"])


def test_the_filters_last_from_page_to_page(replayed, page):
    def follow(link):
        with page.expect_navigation():
            link.click()

    page.goto(replayed.url + "/grid")
    for name in ("ETH", "30 days"):
        follow(page.locator(".tabs").get_by_role("link", name=name))
    for name in ("Calibration", "History and data", "Calls", "1W on 1d"):
        follow(page.get_by_role("link", name=name, exact=True))
        assert "days=30&instrument=ETH" in page.url
    slots = page.locator("tbody th a")
    assert slots.count() == 3
    follow(slots.first)
    follow(page.get_by_role("link", name="Overview"))
    assert page.url == replayed.url + "/grid?days=30&instrument=ETH"
    chosen = page.locator(".tabs [aria-current]").all_inner_texts()
    assert chosen == ["Overview", "ETH", "30 days"]


@pytest.mark.parametrize(
    ("address", "tables"),
    [
        ("/grid/calibration", ["Calibration"]),
        ("/grid/snapshots/2024-03-30", ["Models", "Counts", "The council"]),
    ],
)
def test_every_figure_is_explained(replayed, page, address, tables):
    page.goto(replayed.url + address)
    shown = set(page.locator(".cell dt").all_text_contents())
    for table in tables:
        headings = page.locator(f"[aria-label='{table}'] thead .num")
        shown.update(headings.evaluate_all("all => all.map(th => th.firstChild.textContent)"))
    assert len(shown) >= 7
    assert shown - {"Rank"} <= set(page.locator(".legend dt").all_text_contents())


def test_a_question_shows_its_target_stop_and_exit_prices(replayed):
    call = replayed.get("/api/grid/questions/1").json()["answers"][0]
    step = call["entry"] / 100 * (1 if call["side"] == "long" else -1)
    target = call["entry"] + step * call["take_profit_pct"]
    stop = call["entry"] - step * call["stop_loss_pct"]
    prices = f"Target {target:,.8g} Stop {stop:,.8g} Exit {call['exit_price']:,.8g}"
    assert prices in words(replayed, "/grid/questions/1")


def test_a_models_name_leads_to_its_record_on_the_grid(replayed):
    assert 'href="/models/trend#grid"' in replayed.get("/grid").text
    [row] = [x for x in replayed.get("/api/grid").json()["models"] if x["model"] == "trend"]
    assert f"Accuracy {row['accuracy']['value']:.1%}" in words(replayed, "/models/trend")


def test_a_snapshot_is_the_grid_as_it_stood(replayed):
    days = replayed.get("/api/grid/snapshots").json()["items"]
    then = replayed.user.run("grid", "board", "--json", "--at", days[3]).json
    assert len(days) >= 8
    cited = f"Cite as: ModelRank price grid (replay), snapshot {days[3]}, epoch 1."
    assert cited in words(replayed, f"/grid/snapshots/{days[3]}")
    assert replayed.get(f"/api/grid/snapshots/{days[3]}").json() == then


def test_questions_page_through_and_hide_a_providers_error_from_the_public(replayed):
    address, seen = "/api/grid/questions?instrument=eth&cell=1H-1h&limit=3", []
    while address:
        found = replayed.get(address).json()
        seen, address = seen + found["items"], found["next"]
    assert len({row["slot"] for row in seen}) == len(seen) >= 8
    reply = replayed.get(f"/api/grid/questions/{seen[0]['id']}")
    assert [x["status"] for x in reply.json()["answers"]] == ["ok", "ok", "absent"]
    assert "12345" not in reply.text + replayed.get(f"/grid/questions/{seen[0]['id']}").text
    assert "12345" in replayed.user.run("grid", "question", "ETH", "1H-1h").out


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("/grid?instrument=DOGE", 404),
        ("/grid?epoch=2", 404),
        ("/grid?days=0", 422),
        ("/grid/calls?cell=1H-1d", 404),
        ("/grid/questions/999999", 404),
        ("/grid/snapshots/2020-01-01", 404),
        ("/api/grid?coin=BTC", 422),
        ("/api/grid/calibration?instrument=%3C", 404),
        ("/downloads/grid/secrets.csv", 404),
        ("/downloads/grid/models.csv?epoch=9", 404),
    ],
)
def test_a_bad_address_is_refused(replayed, address, status):
    assert replayed.get(address).status_code == status


def test_an_empty_grid_says_how_to_begin(user, site):
    client = site(user.configure())
    for address in ("/grid", "/grid/calls", "/grid/calibration", "/grid/history"):
        assert "No model has been asked yet" in client.get(address).text
    assert client.get("/api/grid").json()["models"] == []
    assert client.get("/downloads/grid/calls.csv").text.count("\n") == 1
    assert "No call has fallen due yet" in user.run("grid", "board").out
