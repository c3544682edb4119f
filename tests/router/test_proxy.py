"""Cost from the header of a real LiteLLM proxy. One test, since the proxy is slow to start."""

import pytest

from modelrank.ledger.tables import Call, Health
from modelrank.router.reconcile import reconcile
from tests.support.models import failure
from tests.support.proxy import KEY, litellm_proxy


@pytest.mark.slow
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_proxys_figure_is_the_cost_and_without_one_it_is_unknown(
    world, model, tmp_path, monkeypatch
):
    upstream = {"api_base": f"{model.url}/v1", "api_key": "none"}
    rates = {"input_cost_per_token": 3e-6, "output_cost_per_token": 20e-6}
    aliases = {
        "priced": {"model": "openai/private-one", **upstream, **rates},
        # An alias that LiteLLM's list would price by its name.
        "gpt-4o": {"model": "openai/private-two", **upstream},
    }
    monkeypatch.setenv("PROXY_KEY", KEY)

    with litellm_proxy(tmp_path, aliases) as url:

        def call(name, litellm_id, **more):
            entry = {"name": name, "model": litellm_id, "api_base": url, "api_key_env": "PROXY_KEY"}
            world.configure(entry | {"attempts": 1} | more).offer(name)
            world.wake()
            last = world.rows(Call)[-1]
            return last.status, last.cost_usd, last.cost_source

        billed = "ok", pytest.approx(1000 * 3e-6 + 100 * 20e-6), "proxy"
        own = {"input_usd_per_million": 1.0, "output_usd_per_million": 1.0}
        assert call("named", "litellm_proxy/priced") == billed
        assert call("unnamed", "openai/priced", **own) == billed
        assert call("alias", "openai/gpt-4o") == ("ok", None, None)
        assert world.rows(Call)[-1].charged_usd > 0

        model.behaviour = lambda body: failure(500)
        assert call("down", "litellm_proxy/priced") == ("error", None, None)
        assert len(model.bodies) == 4, "the proxy retried behind the budget's back"

        reconcile(world.ledger, world.fleet.settings, world.clock.now())

    (spend_log,) = [row for row in world.rows(Health) if row.name.startswith("spend log")]
    assert "the proxy has no database" in spend_log.error and not world.faults()
