"""Searching through the cache, against loopback services."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from structlog.contextvars import bound_contextvars

from modelrank.config import logs
from modelrank.evidence import fetching
from modelrank.evidence.gather import gather
from modelrank.evidence.search import recent_articles, search
from modelrank.feeds import waiting
from modelrank.ledger.tables import Call, Health
from tests.support.news import EXA, GDELT, GOOGLE
from tests.support.server import Response
from tests.support.world import START

YESTERDAY = START - timedelta(days=1)
KEY = "exa-key-0123456789"


def sources(world):
    return {row.name: row for row in world.rows(Health)}


def test_three_searches_give_one_dated_copy_of_each_story(world, news, monkeypatch):
    monkeypatch.setenv("EXA_API_KEY", KEY)
    news.publish("Copper strike ends", YESTERDAY, "Miners return on Monday.")
    news.publish("Copper stocks fall")
    news.publish("Copper in antiquity", START - timedelta(days=15))
    news.publish("Copper from the future", START + timedelta(days=9))
    world.configure(evidence=news.settings("google_news", "gdelt", "exa"))
    search(world.router, "copper")
    fetching.await_late_replies()
    found = {x.title: (x.published, x.text) for x in search(world.router, "copper")}
    assert found == {
        "Copper strike ends": (YESTERDAY, "Miners return on Monday."),
        "Copper stocks fall": (START, ""),
        "Copper from the future": (START, ""),
    }
    assert news.asked(GOOGLE)[0].query["q"] == ["copper when:14d"]
    assert news.asked(EXA)[0].headers["x-api-key"] == KEY
    assert [(c.purpose, c.model_id, c.cost_usd) for c in world.rows(Call)] == [
        ("house", None, 0.007)
    ]


def test_an_answer_is_reused_until_stale_and_an_undated_story_keeps_its_first_time(lite, news):
    news.publish("Copper stocks fall")
    lite.configure(evidence=news.settings("google_news"))
    search(lite.router, "copper")
    lite.pass_time(hours=5)
    assert len(search(lite.router, " Copper ")) == len(news.requests) == 1
    lite.pass_time(hours=1)
    assert [x.published for x in search(lite.router, "copper")] == [START]
    assert len(news.requests) == 2


def test_copies_merge_but_a_recurring_headline_does_not(lite, news):
    for title, days, url in [
        ("Weekly copper report", 1, "https://a.example/2"),
        ("Weekly Copper Report!", 1, "https://b.example/copy"),
        ("Weekly copper report, updated", 1, "http://www.a.example/2/?utm_source=x"),
        ("Weekly copper report", 8, "https://a.example/1"),
    ]:
        news.publish(title, START - timedelta(days=days), url=url, feed="news")
    lite.user.mandate("metals", f"---\nfeeds: {news.feed()}\n---\nMetals.")
    lite.configure(evidence=news.settings())
    found = recent_articles(lite.router, lite.fleet.mandates["metals"])
    assert [(START - x.published).days for x in found] == [1, 8]


@pytest.mark.parametrize(
    ("name", "path", "reply", "reason"),
    [
        ("google_news", GOOGLE, "", "not an RSS or Atom feed"),
        ("google_news", GOOGLE, "<html><body>Are you a robot?</body></html>", "not an RSS"),
        ("google_news", GOOGLE, b" " * 5_000_000, "the reply is over 4 MB"),
        ("google_news", GOOGLE, Response("", 503), "HTTP 503"),
        ("gdelt", GDELT, "Please limit requests to one every 5 seconds", "not JSON"),
        ("gdelt", GDELT, {"items": []}, 'no list of "articles"'),
        ("gdelt", GDELT, [1], 'no list of "articles"'),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_reply_skips_its_source_with_a_reason(lite, news, name, path, reply, reason):
    news.publish("Copper strike ends", YESTERDAY)
    news.replies[path] = reply
    lite.configure(evidence=news.settings("google_news", "gdelt"))
    search(lite.router, "copper")
    fetching.await_late_replies()
    assert [x.title for x in search(lite.router, "copper")] == ["Copper strike ends"]
    row = sources(lite)[name]
    assert reason in row.error
    assert row.detail == {"skipped": {row.error: 1}}


def test_a_backlog_is_not_logged_under_the_strategy_that_began_it(lite, news, monkeypatch):
    events = []
    monkeypatch.setattr(logs, "sinks", [events.append])
    news.replies[GDELT] = Response("", 503)
    lite.configure(evidence=news.settings("google_news", "gdelt"))
    with bound_contextvars(strategy="metals"):
        search(lite.router, "copper")
    fetching.await_late_replies()
    assert [x.get("strategy") for x in events if x["event"] == "source skipped"] == [None]


def test_a_bad_item_is_skipped_alone(lite, news):
    good = {"url": "https://a.example/1", "title": "Cop\x00per\n\ud800up", "seendate": "soon"}
    bad = [None, {**good, "title": 7}, {**good, "url": "javascript:alert(1)"}, {"title": "x"}]
    news.replies[GDELT] = {"articles": [*bad, good]}
    lite.configure(evidence=news.settings("gdelt"))
    assert [(x.title, x.published) for x in search(lite.router, "copper")] == [("Copper up", START)]
    row = sources(lite)["gdelt"]
    assert row.error is None
    assert row.detail == {"skipped": {"not an object": 1, "no title": 1, "no web address": 2}}


def test_a_source_is_left_alone_for_as_long_as_it_asks(lite, news):
    news.replies[GOOGLE] = Response("", 429, {"Retry-After": "10800"})
    lite.configure(evidence=news.settings("google_news"))
    search(lite.router, "copper")
    lite.pass_time(minutes=179)
    search(lite.router, "zinc")
    assert len(news.requests) == 1
    lite.pass_time(minutes=1)
    search(lite.router, "zinc")
    assert len(news.requests) == 2


def test_a_search_does_not_wait_for_a_silent_source(lite, news):
    release = threading.Event()
    news.replies[GDELT] = lambda _: release.wait(120) and {}
    lite.configure(evidence=news.settings("gdelt", timeout_seconds=0.2))
    assert search(lite.router, "copper") == []
    release.set()
    assert sources(lite)["gdelt"].failed_at == START


def test_a_request_beyond_the_rate_limit_is_left_for_later(lite, news):
    # A path of its own, since turns are kept by address and ports are reused.
    slow = {"url": f"{news.url}/slow", "per_second": 0.001}
    lite.configure(evidence=news.settings("google_news", google_news=slow))
    search(lite.router, "copper")
    search(lite.router, "zinc")
    assert len(news.requests) == 1


def wakeup_reads(world, *questions):
    mandate = world.fleet.mandates["general"]
    return gather(world.router, mandate, dict(enumerate(questions)), search=True).articles


def paced(world, news, per_second, timeout_seconds):
    world.user.mandate("general", "---\ngeneralist: true\n---\nGo.")
    own = {"url": news.url, "per_second": per_second}
    world.configure(
        evidence=news.settings("google_news", google_news=own, timeout_seconds=timeout_seconds)
    )


def teams(news, *numbers):
    for number in numbers:
        news.publish(f"Team{number} signs", YESTERDAY)
    return [f"Will Team{number} win?" for number in numbers]


@pytest.mark.slow
def test_a_search_whose_turn_comes_too_late_is_made_for_the_next_wakeup(lite, news):
    paced(lite, news, per_second=1, timeout_seconds=1.9)
    questions = teams(news, 1, 2, 3, 4)
    assert len(wakeup_reads(lite, *questions)) <= 2
    fetching.await_late_replies()
    assert len(wakeup_reads(lite, *questions)) == len(news.requests) == 4


@pytest.mark.slow
def test_wakeups_that_begin_together_each_get_headlines(lite, news, monkeypatch):
    # The first wakeup's searches alone would fill the wait, if it could book them all at once.
    monkeypatch.setattr(fetching, "BACKLOG_SECONDS", 0)
    paced(lite, news, per_second=1, timeout_seconds=7)
    wakeups = [teams(news, *range(first, first + 8)) for first in (10, 20, 30)]
    with ThreadPoolExecutor(3) as threads:
        assert all(threads.map(lambda questions: wakeup_reads(lite, *questions), wakeups))
    fetching.await_late_replies()


@pytest.mark.slow
def test_time_in_our_own_queue_is_no_fault_of_the_source_but_a_late_refusal_is(lite, news):
    release = threading.Event()
    news.replies[GOOGLE] = lambda _: release.wait(120) and Response("", 503)
    paced(lite, news, per_second=1, timeout_seconds=1.2)
    assert lite.fleet.mandates
    waiting.book_turn(news.url, 1)
    assert wakeup_reads(lite, "Will copper rise?") == [] and not sources(lite)
    release.set()
    fetching.await_late_replies()
    assert "HTTP 503" in sources(lite)["google_news"].error


@pytest.mark.slow
def test_a_late_reply_that_was_paid_for_is_kept(lite, news, monkeypatch):
    monkeypatch.setenv("EXA_API_KEY", KEY)
    news.publish("Copper strike ends", YESTERDAY)
    news.held[EXA] = threading.Event()
    lite.configure(evidence=news.settings("exa", timeout_seconds=0.01))
    assert search(lite.router, "copper") == []
    threading.Timer(0.3, news.held[EXA].set).start()
    fetching.await_late_replies()
    assert [x.title for x in search(lite.router, "copper")] == ["Copper strike ends"]
    assert [call.cost_usd for call in lite.rows(Call)] == [0.007]


@pytest.mark.parametrize(("name", "path"), [("gdelt", GDELT), ("google_news", GOOGLE)])
def test_a_late_reply_is_kept_for_the_next_wakeup(lite, news, name, path):
    news.publish("Copper strike ends", YESTERDAY)
    news.held[path] = threading.Event()
    lite.user.mandate("general", "---\ngeneralist: true\n---\nGo.")
    # GDELT is given no time at all, however much the setting allows.
    lite.configure(evidence=news.settings(name, timeout_seconds=25 if name == "gdelt" else 0.1))
    assert wakeup_reads(lite, "Will copper rise?") == []
    assert list(sources(lite)) == ([] if name == "gdelt" else [name])
    news.held[path].set()
    fetching.await_late_replies()
    assert [x.title for x in wakeup_reads(lite, "Will copper rise?")] == ["Copper strike ends"]
    assert len(news.requests) == 1


def test_gdelt_is_asked_one_thing_at_a_time(lite, news):
    lite.user.mandate("general", "---\ngeneralist: true\n---\nGo.")
    lite.configure(evidence=news.settings("gdelt"))
    wakeup_reads(lite, "Will copper rise?", "Will zinc rise?", "Will nickel rise?")
    fetching.await_late_replies()
    assert len(news.requests) == 3 and sources(lite)["gdelt"].error is None


def test_gdelts_unescaped_characters_cost_no_article(lite, news):
    news.replies[GDELT] = (
        '{"articles": [{"url": "https://a.example/1", "title": "AC\\DC\t\\"on\\""}]}'
    )
    lite.configure(evidence=news.settings("gdelt"))
    assert [x.title for x in search(lite.router, "copper")] == ['AC\\DC "on"']


@pytest.mark.parametrize(
    "written", ["", "jeu., 02 mai 2019 10:00:00", "Fri, 01 Jan 2100 00:00 GMT"]
)
def test_an_article_without_a_usable_date_is_not_shown_as_new(lite, news, written):
    item = f"<title>Copper</title><link>https://a.example/1</link><pubDate>{written}</pubDate>"
    news.replies[GOOGLE] = f'<rss version="2.0"><channel><item>{item}</item></channel></rss>'
    lite.configure(evidence=news.settings("google_news"))
    assert [x.shown()["published"] for x in search(lite.router, "copper")] == ["date unknown"]


def test_exa_keeps_to_its_share_of_the_budget_however_many_ask(world, news, monkeypatch):
    monkeypatch.setenv("EXA_API_KEY", KEY)
    news.exa_usd = 0.01
    world.configure(evidence=news.settings("exa"), budget={"usd_per_day": 0.3})
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: search(world.router, f"query {n}"), range(8)))
    search(world.router, "one more")
    assert sum(call.charged_usd for call in world.rows(Call)) == pytest.approx(0.03)
    assert len(news.requests) == 3
    assert "budget_share" in str(sources(world)["exa"].detail)
    world.pass_time(days=1)
    search(world.router, "one more")
    assert len(news.requests) == 4


@pytest.mark.parametrize(
    ("reply", "charged"), [(Response("", 402), 0), (Response("", 504), 0.01), (f"<{KEY}>", 0.01)]
)
def test_a_refusal_by_exa_is_free_but_a_garbled_reply_counts(
    lite, news, monkeypatch, reply, charged
):
    monkeypatch.setenv("EXA_API_KEY", KEY)
    news.replies[EXA] = reply
    lite.configure(evidence=news.settings("exa"))
    assert search(lite.router, "copper") == []
    assert [(c.charged_usd, c.cost_usd) for c in lite.rows(Call)] == [(charged, None)]
    assert sources(lite)["exa"].error
    assert KEY not in str(sources(lite))


def test_exa_is_not_asked_without_a_key_or_for_a_free_search(lite, news, monkeypatch):
    lite.configure(evidence=news.settings("exa"))
    search(lite.router, "copper")
    monkeypatch.setenv("EXA_API_KEY", KEY)
    search(lite.router, "copper", paid=False)
    assert news.requests == []


@pytest.mark.parametrize("reply", [Response("", 403), Response("<html>")], ids=["403", "html"])
def test_a_failing_feeds_token_stays_out_of_the_log_and_the_ledger(lite, serve, capsys, reply):
    server = serve(lambda _: reply)
    address = f"{server.url}/private.xml?auth=s3cret".replace("://", "://s3cret@")
    lite.user.mandate("metals", f"---\nfeeds: {address}\n---\nMetals.")
    lite.configure(evidence={"allowed_urls": [server.url]})
    recent_articles(lite.router, lite.fleet.mandates["metals"])
    (row,), logged = sources(lite).values(), capsys.readouterr().err
    assert server.requests[0].query == {"auth": ["s3cret"]}
    assert f"{server.url}/private.xml: " in row.error and row.error in logged
    assert "s3cret" not in f"{row.name} {row.error} {row.detail} {logged}"
