"""`doctor`."""

import re
import time

import pytest

from modelrank.config.clock import SystemClock
from modelrank.ledger.tables import Call, Market
from modelrank.ledger.tables.backoffs import Backoff
from tests.support.home import sighting
from tests.support.mirrors import Services
from tests.support.models import ModelServer, completion, failure, forecasting, markets_in
from tests.support.news import EXA, GDELT, GOOGLE, NewsServer, rss
from tests.support.public_data import PublicData
from tests.support.questions import SOURCES, SUBJECTS, stock
from tests.support.relays import HOST, Relay, without_network
from tests.support.server import Response

UNPRICED = {"input_usd_per_million": None, "output_usd_per_million": None}


def examine(user, *options):
    ran = user.attempt("doctor", "--json", *options)
    found = {row["name"]: (row["result"], row["detail"]) for row in ran.json["checks"]}
    assert ran.code == any(result == "failed" for result, _ in found.values())
    return found


def test_nothing_is_paid_for_without_the_users_say(world, model):
    world.configure(model.entry())

    found = examine(world.user)
    assert found["small: trial"][0] == "skipped" and not model.bodies
    assert {found[name][0] for name in ("database", "small: access", "small: price")} == {"ok"}

    result, detail = examine(world.user, "--yes")["small: trial"]
    assert result == "ok" and "$0.0014" in detail
    assert [call.purpose for call in world.rows(Call)] == ["trial"] and not world.faults()


def test_the_budget_holds_for_a_trial(user, model):
    user.configure(model.entry(), budget={"usd_per_day": 0})
    assert "budget.usd_per_day" in examine(user, "--yes")["small: trial"][1]
    assert not model.bodies


def test_each_fault_is_named_in_one_report(user, model):
    with ModelServer() as gone:
        pass
    model.behaviour = lambda body: "Probably."
    user.mandate("broken", "---\nschedule: every 6\n---\nText.\n")
    user.configure(
        model.entry("keyless", api_key_env="UNSET_VARIABLE"),
        gone.entry("down"),
        model.entry("wordy", **UNPRICED),
    )

    found = examine(user, "--yes")

    assert found["keyless: access"] == ("failed", "UNSET_VARIABLE is not set")
    assert found["down: access"][0] == found["down: trial"][0] == "failed"
    assert found["wordy: price"][0] == "advice" and "cannot be used" in found["wordy: trial"][1]
    assert "broken.md:2" in found["mandates"][1]


def test_a_trial_neither_benches_a_model_nor_minds_that_it_sits_out(world, model):
    model.behaviour = lambda body: failure(401)
    world.clock.time = SystemClock().now()
    world.configure(model.entry()).offer("a")
    assert examine(world.user, "--yes")["small: trial"][0] == "failed"
    assert world.rows(Backoff) == []

    world.wake()
    model.behaviour = forecasting(50)
    assert world.rows(Backoff)
    assert examine(world.user, "--yes")["small: trial"][0] == "ok"


def test_a_local_models_throughput_is_measured_unasked_and_once_it_is_warm(world, model):
    world.configure(model.entry(local=True, **UNPRICED))

    result, detail = examine(world.user)["small: trial"]

    _, warm = world.rows(Call)
    assert result == "advice"
    speed = float(detail.rpartition("tokens_per_second = ")[2])
    assert speed == pytest.approx(1100 / warm.latency_seconds, rel=0.01)


def test_the_daily_estimate_follows_schedules_and_measured_costs(world, model):
    world.user.mandate("general", "---\ngeneralist: true\nschedule: every 2h\n---\nGo.\n")
    world.user.mandate("weekly", "---\nkeywords: oil\nschedule: 0 9 * * 1\n---\nGo.\n")
    world.configure(model.entry()).offer("a")
    world.wake()

    report = world.user.run("doctor", "--json").json

    assert report["usd_per_day"] == pytest.approx((12 + 1 / 7) * 0.0014)


def test_each_source_with_an_address_is_tried_and_no_other(user, model, serve):
    now, broken = SystemClock().now(), serve(lambda request: Response(status=500))
    fred = serve(lambda request: f"observation_date,{request.query['id'][0]}\n{now:%Y-%m}-01,4.1\n")
    with Services() as outside, NewsServer() as news:
        outside.polymarket.add("a")
        news.publish("Interest rates rise", now)
        user.configure(
            model.entry(),
            mirrors=outside.settings("polymarket") | {"kalshi": {"url": broken.url}},
            evidence=news.settings("google_news"),
            sources={"fred": {"url": fred.url}, "openfda": {"url": broken.url}},
        )
        found = examine(user)

    assert found["polymarket"] == (
        "ok",
        '1 of the 1 market on its first page would open, such as "Will a happen?"',
    )
    assert found["google_news"] == ("ok", f"1 article, the newest of {now:%Y-%m-%d}")
    assert found["fred"][0] == "advice" and "UNRATE level: too little history" in found["fred"][1]
    assert all("HTTP 500" in found[name][1] for name in ("kalshi", "openfda"))
    assert found["sec"][0] == found["crypto"][0] == "skipped" and "gdelt" not in found


def test_a_source_that_the_fleet_can_do_without_gives_advice(user, model, serve, monkeypatch):
    broken = serve(lambda request: Response(status=403))
    user.mandate("metals", f"---\nkeywords: zinc\nfeeds: {broken.url}/rss?key=s3cret\n---\nGo.\n")
    user.configure(
        model.entry(),
        evidence={"allowed_urls": [broken.url], "gdelt": {"url": broken.url}},
        sources={"fred": {"url": broken.url}, "clinicaltrials": {"url": broken.url}},
    )
    monkeypatch.delenv("FRED_API_KEY", raising=False)
    found = examine(user)
    feed = next(name for name in found if name.startswith("feed "))
    assert {found[name][0] for name in ("fred", "gdelt", "clinicaltrials", feed)} == {"advice"}
    assert "FRED_API_KEY to a free one" in found["fred"][1] and "s3cret" not in str(found)
    assert "failed" not in {result for result, _ in found.values()}

    monkeypatch.setenv("FRED_API_KEY", "a-key-that-is-refused")
    assert examine(user)["fred"][0] == "failed"


@pytest.mark.slow
def test_each_source_of_questions_says_what_it_would_give(arena, model):
    with PublicData(arena.clock) as data:
        for kind in SOURCES:
            stock(data, kind)
        arena.user.mandate("jobs", "---\nkeywords: jobs\nseries: UNRATE, TYPO\n---\nGo.\n")
        arena.configure(model.entry(), sources=data.settings(*SOURCES.values()), questions=SUBJECTS)
        found = examine(arena.user)
        for name in {*SOURCES.values(), "fred: fomc"}:
            assert found[name][0] == "ok" and 'such as "Will ' in found[name][1]
        assert "no values for series TYPO." in found["fred: series"][1]
        assert arena.rows(Market) == []
        data.clinicaltrials.trouble = lambda _: {"trials": []}
        out = arena.user.run("doctor").out
    assert re.search(r"advice +clinicaltrials \([\d.]+ s\): changed field: studies.*Upgrade", out)


def test_a_search_that_is_too_slow_or_refused_comes_with_its_mend(user, model, news, monkeypatch):
    monkeypatch.setenv("EXA_API_KEY", "exa-key-0123456789")
    story = news.publish("Interest rates rise")
    article = {"url": story.url, "title": story.title}
    news.replies[GOOGLE] = lambda _: time.sleep(0.02) or rss([story])
    news.replies[GDELT] = lambda _: time.sleep(0.02) or {"articles": [article]}
    news.replies[EXA] = Response("", 402)
    searches = news.settings("google_news", "gdelt", "exa", timeout_seconds=0.01)
    user.configure(model.entry(), evidence=searches)
    found = examine(user, "--yes")
    assert [found[name][0] for name in ("google_news", "gdelt", "exa")] == [
        "advice",
        "ok",
        "failed",
    ]
    assert "raise evidence.timeout_seconds" in found["google_news"][1]
    assert "HTTP 402" in found["exa"][1] and "[evidence.exa]" in found["exa"][1]


def test_a_field_that_some_markets_have_changed_is_named(user, model):
    with Services() as outside:
        outside.polymarket.add("a")
        outside.polymarket.add("b", extra={"outcomes": 7})
        user.configure(model.entry(), mirrors=outside.settings("polymarket"))
        result, detail = examine(user)["polymarket"]
    assert result == "advice" and detail.startswith("1 of the 1 market")
    assert "changed field: outcomes (1)" in detail


def test_the_json_is_safe_to_paste_and_a_proxy_is_explained(user, serve, model, monkeypatch):
    without_network(monkeypatch)
    broken = serve(lambda request: Response(status=500))
    feed = f"http://news.{HOST}/private/t0ken/rss"
    user.mandate("metals", f"---\nkeywords: zinc\nfeeds: {feed}\n---\nGo.\n")
    user.mandate("faulty", "---\nschedule: every 6\n---\nText.\n")
    user.configure(
        model.entry(),
        evidence={"allowed_urls": [feed]},
        sources={"openfda": {"url": f"http://fda.{HOST}:8080/ann"}},
    )
    with Relay(broken.server_port) as relay:
        monkeypatch.setenv("http_proxy", f"http://ann:hunter2@{relay.address}")
        shown, pasted = (user.attempt("doctor", *flags).out for flags in ([], ["--json"]))
    for secret in (HOST, "t0ken", "/ann", relay.address, str(user.path)):
        assert secret in shown and secret not in pasted
    assert "hunter2" not in shown + pasted
    for words in ("guard on private addresses", "HTTP 500", "strategies/faulty.md:2"):
        assert words in shown and words in pasted


def test_the_webhook_gets_a_test_only_on_request(user, model, serve, monkeypatch):
    hook = serve(lambda request: "ok")
    user.configure(model.entry(), operations={"webhook_url_env": "HOOK_URL"})
    assert examine(user)["webhook"][0] == "failed"
    monkeypatch.setenv("HOOK_URL", hook.url)
    assert examine(user)["webhook"][0] == "ok" and not hook.requests
    examine(user, "--alert")
    assert list(hook.requests[0].json["firing"]) == ["test"]


@pytest.mark.slow
def test_a_home_that_was_examined_still_takes_a_replay(user, model):
    user.configure(model.entry()).run("doctor", "--yes")
    user.run("replay", user.tape([sighting(outcome="YES")]))
    assert user.board()["small"]["calls"] == 1
    user.run("audit")


def thinking(tokens):
    def behaviour(body):
        if body.get("response_format", {}).get("type") == "json_schema":
            return failure(400, "This response_format type is unavailable now")
        usage = {"completion_tokens_details": {"reasoning_tokens": tokens - 100}}
        reply = completion(forecasting(50)(body), tokens=(1000, tokens), usage=usage)
        if tokens > body["max_tokens"]:
            reply.body["choices"][0] |= {"finish_reason": "length", "message": {"content": ""}}
        return reply

    return behaviour


@pytest.mark.slow
def test_the_trial_foretells_a_wakeups_cost_room_and_format(user, model):
    user.mandate("general", "---\ngeneralist: true\nschedule: every 2h\n---\nMind base rates.\n")
    user.configure(model.entry())
    model.behaviour = thinking(3100)

    report = user.run("doctor", "--json", "--yes").json

    trial = next(check for check in report["checks"] if check["name"] == "small: trial")
    assert trial["result"] == "advice"
    for words in ("$0.013", "3,000 of them reasoning", "leaves 996 of 4,096", 'to "json_object"'):
        assert words in trial["detail"]
    assert report["usd_per_day"] == pytest.approx(12 * 0.0134)
    asked = model.bodies[-1]
    assert len(markets_in(asked)) == 8 and "Mind base rates." in asked["messages"][0]["content"]
    assert asked["messages"][1]["content"].count('"published"') > 10

    model.behaviour = thinking(6000)
    result, detail = examine(user, "--yes")["small: trial"]
    assert result == "failed" and "raise max_output_tokens" in detail


def test_a_model_that_sets_no_limit_has_room_to_reason(user, model):
    user.configure(model.entry(model="openai/gpt-6.2-sol", max_output_tokens=None))
    assert examine(user)["small: output limit"] == ("ok", "32,000 tokens, reasoning included")
