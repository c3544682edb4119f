import json
import re
import subprocess
import sys
from types import ModuleType

import pytest
from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from modelrank.web import routes
from modelrank.web.publishing.fetching import file_of
from modelrank.web.publishing.folder import Folder
from tests.support.home import sighting
from tests.web.seasons import season, snapshot


def broken_links(folder):
    return [
        (page, target)
        for page in folder.rglob("*.html")
        for target in re.findall(r' (?:href|src|data-src)="([^"#]+)', page.read_text())
        if target.startswith("/") or not (page.parent / target).is_file()
    ]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def small(user):
    user.configure().run("replay", user.tape([sighting(model="m", probability=0.9)]))
    return user


@pytest.fixture
def add_route(monkeypatch):
    """As if a module were added to web/routes."""

    def add(endpoint):
        module = ModuleType("extra")
        module.router, module.NAV = APIRouter(), routes.Nav("Extra", "/extra", order=20)
        module.router.get("/extra")(endpoint)
        known = routes.modules()
        monkeypatch.setattr(routes, "modules", lambda: [*known, module])

    return add


def test_every_public_page_is_written_and_every_link_works(any_user, tmp_path):
    address, out = snapshot(season(any_user, markets=3)), tmp_path / "out"
    any_user.run("publish", out)
    assert not broken_links(out)
    for path in ("models/seer", "markets/q1", "strategies/fool", "method", f"snapshots/{address}"):
        assert (out / path / "index.html").is_file()
    assert len(list(out.glob("wakeups/*/index.html"))) >= len(any_user.export("wakeups"))
    assert (out / "downloads/bets.csv").read_text() == any_user.run("export", "bets").out
    assert json.loads((out / "api/leaderboard.json").read_text())["models"][0]["model"] == "seer"
    assert not (out / "fleet").exists()


@pytest.mark.slow
def test_past_the_limit_links_become_text_but_boards_remain(replayed, tmp_path):
    ran = replayed.run("publish", tmp_path, "--max-pages", 0)
    assert "linked pages were left out" in ran.err
    assert not broken_links(tmp_path)
    assert (tmp_path / "models/fool/index.html").is_file()
    assert not (tmp_path / "markets/q1").exists()


@pytest.mark.slow
def test_publishing_again_replaces_only_its_own_files(small, tmp_path):
    out = tmp_path / "out"
    small.run("publish", out)
    (out / "CNAME").write_text("mine")
    assert (out / "markets/a").exists()
    small.run("publish", out, "--max-pages", 0)
    assert not (out / "markets/a").exists()
    assert (out / "CNAME").read_text() == "mine"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["index.html", "strategies"])
def test_a_file_of_the_users_is_never_overwritten(small, tmp_path, name):
    out = tmp_path / "out"
    out.mkdir()
    (out / name).write_text("mine")
    ran = small.attempt("publish", out)
    assert ran.code == 1
    assert f"{name} was not written by publish" in ran.err
    assert contents(out) == {out / name: b"mine"}


@pytest.mark.slow
def test_a_new_route_is_in_the_navigation_and_published(small, tmp_path, add_route):
    add_route(lambda: HTMLResponse("More."))
    small.run("publish", tmp_path / "out")
    assert '<a href="extra/index.html">Extra</a>' in (tmp_path / "out/index.html").read_text()
    assert (tmp_path / "out/extra/index.html").read_text() == "More."


@pytest.mark.slow
def test_a_failing_page_leaves_the_last_publication_whole(small, tmp_path, add_route):
    small.run("publish", tmp_path / "out")
    before = contents(tmp_path / "out")
    add_route(lambda: 1 / 0)
    ran = small.attempt("publish", tmp_path / "out")
    assert ran.code == 1
    assert "The page /extra failed, so nothing was published." in ran.err
    assert contents(tmp_path / "out") == before


def test_ids_that_a_file_system_would_confuse_get_files_of_their_own():
    ids = ["a", "A", "a%2Fb", "a:b", "a-b", "~..", "index.html", "%2E%2E%2Fx", "é" * 400]
    names = [file_of(f"/markets/{name}", "text/html") for name in ids]
    names += [file_of("/markets?a", "text/html")]
    assert len({name.lower() for name in names}) == len(names)
    assert all(re.fullmatch(r"markets/\w[\w.-]{0,80}/index\.html", name) for name in names)


@pytest.mark.slow
def test_the_users_files_stay_inside_its_folders_too(small, tmp_path):
    out = tmp_path / "out"
    mine = [out / name for name in ("static/logo.png", "data/notes.csv", "markets/a/mine.txt")]
    mine[0].parent.mkdir(parents=True)
    mine[0].write_text("mine")
    small.run("publish", out)
    for path in mine:
        path.write_text("mine")
    small.run("publish", out, "--max-pages", 0)
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert not (out / "markets/a/index.html").exists()


@pytest.mark.slow
def test_a_download_over_the_limit_is_left_out_and_named(small, tmp_path):
    out = tmp_path / "out"
    small.run("publish", out)
    limit = ((out / "downloads/tape.csv").stat().st_size - 1) / 1e6
    for _ in range(2):
        ran = small.run("publish", out, "--max-download-mb", limit)
        assert "tape.csv" in ran.err and "failed" not in ran.err
        assert not (out / "downloads/tape.csv").exists()
    assert (out / "downloads/windows.csv").exists()
    assert not broken_links(out)


def test_a_link_that_was_left_out_looks_like_text(small, tmp_path, page):
    small.run("publish", tmp_path / "out", "--max-pages", 0)
    page.goto((tmp_path / "out/markets/index.html").as_uri())
    question = page.get_by_text("Will a happen?")
    question.hover()
    looks = "x => [getComputedStyle(x).color, getComputedStyle(x).textDecorationLine]"
    assert question.evaluate(looks) == question.locator("..").evaluate(looks)


@pytest.mark.slow
def test_publishing_again_draws_what_changed_and_equals_a_first_time(any_arena, model, tmp_path):
    world, out = any_arena, tmp_path / "out"
    world.configure(model.entry(), wakeup={"review_hours": 0})

    def publish(folder, *options):
        ran = world.user.run("publish", folder, *options)
        return int(re.search(r"drawn anew: (\d+)", ran.err)[1])

    def files(folder):
        return {x.relative_to(folder): text for x, text in contents(folder).items()}

    def wake():
        world.pass_time(minutes=1)
        world.wake()

    def move():
        world.pass_time(minutes=1)
        world.offer("b", mirrored=True, price=0.7)

    world.offer("a", "b", mirrored=True, group="event")
    wake()
    first = publish(out)
    untouched = (out / "wakeups/general-1/index.html").stat().st_mtime_ns
    move()
    assert publish(out) <= first - 5
    assert (out / "wakeups/general-1/index.html").stat().st_mtime_ns == untouched
    steps = [
        lambda: (wake(), world.offer("c", mirrored=True, group="event")),
        lambda: (world.propose("a", "YES"), (out / "markets/c/index.html").write_text("edited")),
        lambda: (world.pay(), world.pass_time(days=40), publish(out, "--max-pages", 15)),
    ]
    for number, step in enumerate(steps):
        step()
        publish(out)
        publish(tmp_path / str(number))
        assert files(out) == files(tmp_path / str(number)), number


KILLED_WHILE_DRAWING = """
import os, pathlib, sys
from modelrank.cli.main import main

write = pathlib.Path.open
def killed_at_a_page(path, *arguments, **options):
    if path.name == "index.html" and "markets" in path.parts:
        os.kill(os.getpid(), 9)
    return write(path, *arguments, **options)

pathlib.Path.open = killed_at_a_page
main(sys.argv[1:])
"""


@pytest.mark.slow
def test_the_draft_of_a_killed_publication_is_removed(small, tmp_path):
    out = tmp_path / "out"
    command = [sys.executable, "-c", KILLED_WHILE_DRAWING, "--home", small.path, "publish", out]
    assert subprocess.run(command).returncode == -9 and list(out.glob(".*/**/index.html"))
    small.run("publish", out)
    assert sorted(path.name for path in out.glob(".*")) == [".published", ".published.cache"]


def test_two_publications_do_not_share_a_draft(small, tmp_path):
    with Folder(tmp_path / "out").draft() as draft:
        assert "Another publish" in small.attempt("publish", tmp_path / "out").err
        assert draft.is_dir()
