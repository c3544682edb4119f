import httpx
import pytest

from modelrank.cli import shared
from modelrank.fleet.live import engine
from modelrank.web.server import serving
from tests.support.watched import Watched


@pytest.fixture
def fleet(world, model, serve, monkeypatch):
    hook = serve(lambda request: "ok")
    monkeypatch.setenv("HOOK_URL", hook.url)
    monkeypatch.setattr(shared, "SystemClock", lambda: world.clock)
    monkeypatch.setattr(engine, "forget_finished", lambda: None)  # no DBOS runs here
    made = Watched(world, model, hook)
    made.run(20)
    assert made.found().state == "working" and not hook.requests
    served = serving(world.user.home, port=0, clock=world.clock)
    with served as url, httpx.Client(base_url=url, timeout=60) as c:
        made.site = c
        yield made
