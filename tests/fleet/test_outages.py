"""A first day with each default source slow, refusing or down in turn."""

import threading

import pytest

from modelrank.evidence import sources
from modelrank.evidence.fetching import await_late_replies
from modelrank.fleet.jobs import generate_now
from modelrank.ledger.tables import Bet, Market, Wakeup
from modelrank.mirrors.sync import sync_mirrors
from tests.support.mirrors import Services
from tests.support.models import forecasting
from tests.support.public_data import PublicData
from tests.support.questions import SOURCES, SUBJECTS, stock
from tests.support.server import Response, Server

SHORT = 0.3
KINDS = ["fred", "fomc", "crypto", "fda", "trials", "rules"]
# Each source, and what `status` calls the parts that depend on it.
NAMED = {
    "polymarket": ["polymarket"],
    "google_news": ["google_news"],
    "gdelt": ["gdelt"],
    "feed": ["feed "],
    "fred": ["questions/fomc", "questions/fred", "series UNRATE"],
    "crypto": ["questions/crypto"],
    "openfda": ["questions/fda"],
    "clinicaltrials": ["questions/trials"],
    "federal_register": ["questions/rules"],
}
CAUSES = {
    "slow": ("timed out", f"no answer within {SHORT} s"),
    "refusing": ("403",),
    "down": ("refused",),
}


@pytest.fixture
def faulty(fault):
    """The address of a server with this fault. A slow one answers only once the test is over."""
    over = threading.Event()
    with Server(lambda _: over.wait(120) if fault == "slow" else Response("", 403)) as server:
        if fault == "down":
            server.shutdown()
            server.socket.close()
        yield server.url
        over.set()
    await_late_replies()


@pytest.mark.slow
@pytest.mark.parametrize("fault", CAUSES)
@pytest.mark.parametrize("source", NAMED)
def test_the_fleet_trades_on_the_rest(arena, model, news, faulty, monkeypatch, source, fault):
    with Services(arena.clock) as outside, PublicData(arena.clock) as data:
        outside.polymarket.add("rain")
        for kind in KINDS:
            stock(data, kind)
        mirrors = outside.settings("polymarket")
        public = data.settings(*(SOURCES[kind] for kind in KINDS))
        evidence = news.settings("google_news", "gdelt", allowed_urls=[news.url, faulty])
        for table in (mirrors, public):
            if source in table:
                table[source] |= {"url": faulty, "timeout_seconds": SHORT}
        if source in evidence:
            evidence[source]["url"] = faulty
        if fault == "slow" and source in ("google_news", "feed", "fred"):
            evidence["timeout_seconds"] = SHORT
        if (source, fault) == ("gdelt", "slow"):
            monkeypatch.setattr(sources, "LATE_SECONDS", SHORT)
        feed = faulty if source == "feed" else news.feed()
        arena.user.mandate(
            "general", f"---\ngeneralist: true\nfeeds: {feed}\nseries: UNRATE\n---\nGo."
        )
        model.behaviour = forecasting(95)
        tables = {"mirrors": mirrors, "sources": public, "evidence": evidence}
        arena.configure(model.entry(), questions=SUBJECTS, **tables)

        sync_mirrors(arena.ledger, arena.fleet.settings, arena.clock)
        generate_now(arena.fleet, KINDS)
        arena.offer()
        assert arena.wake().status == "forecast" and arena.rows(Bet)
        if source == "gdelt":
            await_late_replies()

    working = {kind for kind in KINDS if SOURCES[kind] != source} | {"polymarket"} - {source}
    assert {market.source for market in arena.rows(Market)} == working
    assert source == "fred" or fault == "slow" or arena.rows(Wakeup)[0].evidence
    status = arena.user.attempt("status", "--json").json
    failing = {row["name"]: row["error"] for row in status["sources"] if row["failing"]}
    for name in NAMED[source]:
        (error,) = [error for each, error in failing.items() if each.startswith(name)]
        assert any(cause in error for cause in CAUSES[fault])
    if fault != "slow":  # on a busy machine, a sound source may miss the short wait too
        assert len(failing) == len(NAMED[source])
