import os
import signal
from contextlib import ExitStack
from functools import cache

import pytest
import typer
from hypothesis import settings

from modelrank.config.clock import SystemClock
from modelrank.ledger import database, file, schema
from tests.support import compiled_sql, new_ledgers
from tests.support.betting import Betting
from tests.support.home import UserHome, sighting
from tests.support.models import ModelServer
from tests.support.news import NewsServer
from tests.support.postgres import Postgres
from tests.support.server import Server
from tests.support.world import World

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# No test may find a real key or a real ledger.
for name in list(os.environ):
    if name.endswith(("_API_KEY", "METACULUS_TOKEN")) or name in (
        "MODELRANK_HOME",
        "MODELRANK_DATABASE_URL",
    ):
        del os.environ[name]

# A shell's background job ignores Ctrl-C, and so would every process that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs in `make test-all`, and not in `make test`")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks as slow every test that needs a browser or PostgreSQL."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        on_postgresql = parameters.get("database_url") == "postgresql"
        if on_postgresql or {"browser", "postgres"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True, scope="session")
def _setups_done_once():
    """What a user's process does once, and this one would do again for every command."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schema, "upgrade", new_ledgers.upgrade)
        patch.setattr(typer.main, "get_command", cache(typer.main.get_command))
        for module in (database, file):
            patch.setattr(module, "create_engine", compiled_sql.sharing(module.create_engine))
        yield


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """Runs the test on each database. None stands for the home's own SQLite file."""
    if request.param == "postgresql":
        server = request.getfixturevalue("postgres")
        url = server.new_database()
        request.addfinalizer(lambda: server.drop_database(url))
        return url
    return None


@pytest.fixture
def user(tmp_path):
    """A home on SQLite."""
    return UserHome(tmp_path / "home")


@pytest.fixture
def any_user(tmp_path, database_url):
    """A home on each database."""
    return UserHome(tmp_path / "home", database_url)


@pytest.fixture
def world(any_user):
    made = World(any_user)
    with made.ledger:
        yield made


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def serve():
    """`serve(handle)` starts a loopback server that lasts as long as the test."""
    with ExitStack() as servers:
        yield lambda handle: servers.enter_context(Server(handle))


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright keeps an event loop running, which DBOS would notice."""
    from tests.support.browser import chromium

    with chromium() as made:
        yield made


@pytest.fixture
def page(browser):
    from tests.support.browser import watched_page

    with watched_page(browser) as made:
        yield made


@pytest.fixture
def site():
    """`site(user)` serves that home for the test. It returns an httpx client with a `url`."""
    from tests.support.browser import site_of

    with ExitStack() as sites:
        yield lambda user: sites.enter_context(site_of(user))


@pytest.fixture
def betting(world):
    """On each database."""
    return Betting(world)


@pytest.fixture
def lite_betting(user):
    """On SQLite alone, for what no query bears on."""
    world = World(user)
    with world.ledger:
        yield Betting(world)


@pytest.fixture
def honey(user, model):
    """A home with a specialist and a generalist, and a tape of 40 markets for the former."""
    user.mandate("general")
    user.mandate("honey", "---\nkeywords: honey, bees\n---\nCount the hives.\n")
    rows = [
        sighting(f"honey {n}", day=1 + n // 8, outcome="YES" if n % 4 else "NO") for n in range(40)
    ]
    user.tape([*rows, sighting("milk", outcome="YES"), sighting("honey unresolved", day=9)])
    return user.configure(model.entry())


def _on_its_clock(world, monkeypatch):
    monkeypatch.setattr(SystemClock, "now", lambda _: world.clock.now())
    return world


@pytest.fixture
def arena(user, monkeypatch):
    """A world on SQLite whose clock the commands follow too."""
    world = World(user)
    with world.ledger:
        yield _on_its_clock(world, monkeypatch)


@pytest.fixture
def any_arena(world, monkeypatch):
    """The same, on each database."""
    return _on_its_clock(world, monkeypatch)


@pytest.fixture
def news(monkeypatch):
    monkeypatch.setenv("EXA_API_KEY", "exa-secret-key")
    with NewsServer() as server:
        yield server
