"""Every figure opens its rows, on a ledger with a past."""

import csv
import io
import json
import re
from collections import defaultdict
from math import log
from urllib.parse import urljoin, urlsplit

import pytest

from modelrank.display.formats import compact, dollars, figure, percent, score, skill
from modelrank.leaderboard import totals
from tests.support.browser import site_of, words
from tests.support.home import UserHome
from tests.support.models import ModelServer
from tests.support.world import World
from tests.web.history import RETIRED, live_through
from tests.web.test_api import every_page

VIEWS = ("", "?window=1", "?window=1&all_time=true", "?all_time=true")
LISTS = ("/wakeups", "/forecasts", "/bets", "/calls")
FIGURES = """() => [...document.querySelectorAll("main a[href]")]
    .filter(a => a.matches(".num a, .stats a, [data-field]") && a.getAttribute("href")[0] != "#")
    .map(a => [a.href, a.dataset.field, a.textContent])"""
# A list is parsed and not drawn, which would take several times as long.
# Each row comes as its cells by heading: a figure at full precision, else the text.
READ_LIST = """html => {
    const list = new DOMParser().parseFromString(html, "text/html");
    const rows = [...list.querySelectorAll("table.records tbody tr")].map(row =>
        Object.fromEntries([...row.cells].map(cell => [
            row.closest("table").tHead.rows[0].cells[cell.cellIndex].firstChild.textContent,
            cell.dataset.value ? Number(cell.dataset.value)
                : cell.querySelector(".tag")?.textContent ?? cell.textContent.trim(),
        ])));
    const above = [...list.querySelectorAll("dd[data-field]")]
        .map(x => [x.dataset.field, x.firstChild.textContent]);
    return JSON.stringify([rows, above, list.querySelector("a[rel=next]")?.getAttribute("href")]);
}"""


@pytest.fixture(
    scope="module", params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)]
)
def client(request, tmp_path_factory):
    url = None
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
    world = World(UserHome(tmp_path_factory.mktemp("past"), url))
    with world.ledger, ModelServer() as model:
        live_through(world, model)
    with site_of(world.user) as made:
        made.user = world.user
        yield made


def mean(rows, of):
    return sum(row["Weight"] * of(row) for row in rows) / sum(row["Weight"] for row in rows)


def chance_of_outcome(row, column):
    return row[column] if row["Outcome"] == "YES" else 1 - row[column]


def holdings(rows, *keys):
    """The shares on each side, the stakes and the outcome."""
    found = defaultdict(lambda: {"YES": 0, "NO": 0, "stakes": 0})
    for row in rows:
        held = found[tuple(row.get(key) for key in keys)]
        held[row["Side"]] += row["Shares"]
        held["stakes"] += row["Stake"]
        held["outcome"] = row["Outcome"]
    return found.values()


def wins(rows):
    return [
        (held["YES"] > held["NO"]) == (held["outcome"] == "YES")
        for held in holdings(rows, "Market", "Strategy")
        if held["outcome"] in ("YES", "NO") and held["YES"] != pytest.approx(held["NO"])
    ]


def by_hand(field, rows):
    """The figure as a reader with a calculator would get it from the rows."""
    match field:
        case "rows" | "bets" | "forecasts" | "wakeups":
            return figure(len(rows))
        case "resolved" | "total":
            return compact(sum(row["Profit"] for row in rows))
        case "open_exposure":
            losses = (x["stakes"] - min(x["YES"], x["NO"]) for x in holdings(rows, "Market"))
            return figure(sum(max(loss, 0) for loss in losses))
        case "decided_holdings":
            return figure(len(wins(rows)))
        case "win_rate":
            return percent(sum(wins(rows)) / len(wins(rows)) if wins(rows) else None)
        case "spend_usd":
            return dollars(sum(row["Spend"] for row in rows))
        case "skill":
            return skill(mean(rows, lambda row: row["Brier gain"]))
        case "log_loss":
            return score(mean(rows, lambda row: -log(chance_of_outcome(row, "Said"))))
    said = {"brier": "Said", "calibrated_brier": "Calibrated", "market_brier": "Price"}[field]
    return score(mean(rows, lambda row: (1 - chance_of_outcome(row, said)) ** 2))


def rows_at(client, page, address):
    """Of every page of a list, and the figures above the last."""
    rows = []
    while address:
        html = client.get(address).raise_for_status().text
        more, above, following = json.loads(page.evaluate(READ_LIST, html))
        rows += more
        address = following and urljoin(address, following)
    return rows, above


def test_the_rows_behind_every_linked_figure_add_up_to_it(client, page):
    starts = [path + view for path in ("/", "/models/alpha") for view in VIEWS]
    starts += [f"/models/{RETIRED}", "/models", "/strategies", "/strategies/honey"]
    figures = defaultdict(set)
    for start in starts:
        page.goto(client.url + start)
        for address, field, text in page.evaluate(FIGURES):
            figures[address.partition("#")[0]].add((field, text.split()[0]))
    checked = set()
    for address, shown in figures.items():
        if urlsplit(address).path not in LISTS:
            # A ratio leads to the model's page, where its two parts are linked.
            assert all(text in client.get(address).text for _, text in shown), address
            continue
        rows, above = rows_at(client, page, address)
        decided = [row for row in rows if not row.get("Outcome", "").startswith("undecided")]
        scored = [row for row in rows if row.get("Weight") != "n/a"]
        for field, text in shown:
            assert by_hand(field, rows) == text, (address, field)
            checked.add(field)
        for field, text in above:
            if field not in ("calls", "resolved_bets", "open_exposure", "resolved"):
                assert by_hand(field, rows if field == "rows" else scored) == text, address
            elif field == "resolved":
                assert by_hand(field, decided) == text, address
    assert len(figures) > 80
    assert checked >= {"resolved", "total", "open_exposure", "spend_usd", "skill", "win_rate"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "view", ["window=2", "window=1", "window=1&all_time=true", "all_time=true"]
)
def test_the_api_and_the_download_give_the_boards_rows(client, view):
    sums = {"bets": ("resolved", "total"), "calls": ("spend_usd",), "forecasts": ()}
    for standing in client.get(f"/api/leaderboard?{view}").json()["models"]:
        query = f"{view}&model={standing['model']}"
        for kind, names in sums.items():
            total = client.get(f"/api/{kind}?{query}").json()["total"]
            items = list(every_page(client, f"/api/{kind}?{query}&limit=20"))
            text = client.get(f"/downloads/{kind}.csv?{query}").text
            lines = list(csv.DictReader(io.StringIO(text)))
            assert total.pop("rows") == len(items) == len(lines)
            assert total == pytest.approx({name: standing[name] for name in total})
            for name in names:
                assert sum(x[name] or 0 for x in items) == pytest.approx(standing[name])
                assert sum(float(x[name] or 0) for x in lines) == pytest.approx(standing[name])


def test_a_list_too_long_to_add_up_says_so(client, monkeypatch):
    monkeypatch.setattr(totals, "MAX_ROWS", 3)
    assert list(client.get("/api/bets").json()["total"]) == ["rows"]
    assert "too many to add up" in client.get("/bets").text


def test_a_table_that_takes_no_filter_refuses_one(client):
    assert client.get("/downloads/markets.csv?window=1").status_code == 422


def test_the_boards_download_names_its_window(client):
    rows = csv.DictReader(io.StringIO(client.get("/downloads/leaderboard.csv?window=1").text))
    assert {(row["window"], row["all_time"]) for row in rows} == {("1", "false")}


def test_a_window_names_those_that_it_leaves_out(client):
    told = f"Retired since: {RETIRED}. Disabled since: honey. Show all who ran"
    assert told in words(client, "/?window=1")
    assert 'href="/?all_time=true&amp;window=1" data-view>Show all' in client.get("/?window=1").text
    assert "leaves out" not in words(client, "/?window=1&all_time=true")
    assert "Left out, as retired" in client.user.run("board", "--window", 1).out


@pytest.mark.slow
def test_each_page_that_a_correction_changed_says_what_when_and_from_what(client):
    steps = client.get("/api/markets/w1-0").json()["resolutions"]
    when = steps[2]["time"][:16].replace("T", " ")
    bet = client.get("/api/bets?market=w1-0").json()["items"][-1]
    changed = ["/?window=1", "/?all_time=true", f"/models/{bet['model']}?all_time=true"]
    changed += ["/strategies/general", "/bets?window=1", "/forecasts?window=1", "/markets/w1-0"]
    for address in changed:
        told = rf"{when} , (Will w1-0 happen\? : )?the outcome was corrected from YES to NO"
        assert re.search(told, words(client, address)), address
    assert f"NO YES until {when[:10]}" in words(client, f"/wakeups/{bet['wakeup']}")
    assert words(client, "/markets/w1-0").count("This payment was taken back") == 1
    assert "corrected" not in words(client, "/strategies/honey")
    assert "stakes are returned" in words(client, "/markets/w2-3")
    for address in ("/wakeups/general-1", "/calls?window=1"):
        assert re.search(r"\$0\.25 \$0\.00\d+ until 2026-01", words(client, address))
