"""Models follow the host's network settings. Every name leads to this test's own servers."""

import pytest

from modelrank.ledger.tables import Call
from tests.support.relays import HOST, Relay, without_network
from tests.support.server import Response


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    without_network(monkeypatch)


@pytest.mark.parametrize("scheme", ["http", "socks5", "socks"])
def test_a_model_is_reached_through_the_proxy(arena, model, monkeypatch, scheme):
    arena.configure(model.entry(api_base=f"http://{scheme}.{HOST}/v1")).offer("m")
    with Relay(model.server_port) as relay:
        monkeypatch.setenv("all_proxy", f"{scheme}://{relay.address}")
        monkeypatch.setenv("no_proxy", "localhost,::1/128")
        assert arena.wake().status == "forecast"
    assert relay.hosts == [f"{scheme}.{HOST}"]


def test_a_model_on_this_machine_is_reached_directly(arena, model, monkeypatch):
    arena.configure(model.entry()).offer("m")
    with Relay(model.server_port) as relay:
        monkeypatch.setenv("all_proxy", f"socks5://{relay.address}")
        assert arena.wake().status == "forecast" and relay.hosts == []


def test_a_proxy_that_is_down_is_named_and_costs_nothing(arena, model, monkeypatch):
    with Relay(model.server_port) as relay:
        monkeypatch.setenv("all_proxy", relay.address)
    arena.configure(model.entry(api_base=f"http://{HOST}/v1", attempts=1)).offer("m")
    arena.wake()
    (call,) = arena.rows(Call)
    cause = f"the proxy http://{relay.address} failed: the connection was refused"
    assert (call.error, call.charged_usd) == (f"{HOST}: {cause}", 0)


@pytest.mark.parametrize("provider", ["anthropic", "gemini", "ollama_chat"])
def test_so_is_every_other_kind_of_provider(arena, model, serve, monkeypatch, provider):
    server = serve(lambda _: Response("", 500))
    entry = model.entry(model=f"{provider}/x", api_base=f"http://{HOST}", attempts=1)
    arena.configure(entry).offer("m")
    with Relay(server.server_port) as relay:
        monkeypatch.setenv("all_proxy", f"socks://{relay.address}")
        arena.wake()
    assert any(b"Will m happen?" in request.body for request in server.requests)
