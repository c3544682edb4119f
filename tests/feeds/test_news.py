from datetime import UTC, datetime

import pytest

from modelrank.feeds import news
from modelrank.feeds.http import Client, SourceError
from tests.support.home import real_data
from tests.support.news import GDELT, NewsServer


def recorded(name, serve):
    content = real_data(f"replies/feeds/{name}").read_bytes()
    with Client(serve(lambda _: content).url) as client:
        page = news.read_feed(client.content(), name)
    assert not page.skipped
    return page.articles


def feed(*items):
    body = "".join(f"<item>{item}</item>" for item in items)
    return f'<rss version="2.0"><channel>{body}</channel></rss>'.encode()


def test_a_recorded_date_with_pm_is_in_the_afternoon(serve):
    [story] = recorded("nbc_new_york.rss.xml", serve)
    assert story.published == datetime(2023, 12, 16, 14, 2, 33, tzinfo=UTC)
    assert story.source == "nbcnewyork.com"
    assert story.text.startswith("A young man") and story.text.endswith("police said.")


def test_recorded_alerts_lose_their_markup_and_their_wrapped_links(serve):
    stories = recorded("google_alerts.atom.xml", serve)
    assert len(stories) == 20
    assert stories[1].title.startswith("Slack Stock Has")
    assert stories[1].url == "https://investorplace.com/2019/07/slack-stock-truly-compelling/"
    assert stories[1].published == datetime(2019, 7, 10, 11, 46, 48, tzinfo=UTC)
    assert "Company's decision" in stories[1].text
    assert not any(sign in story.title + story.text for story in stories for sign in ("<b", "&#"))


def test_a_recorded_feed_with_a_blank_first_line_is_read(serve):
    stories = recorded("techcrunch.rss.xml", serve)
    assert len(stories) == 8
    assert stories[0].title.startswith("Angie’s List")
    assert stories[0].published == datetime(2011, 11, 2, 17, 25, 27, tzinfo=UTC)
    assert {story.source for story in stories} == {"techcrunch.com"}
    assert all(story.text and "<img" not in story.text for story in stories)


@pytest.mark.parametrize(
    ("written", "hour"),
    [
        ("Fri, 02 Jan 2026 09:00:00 EST", 14),
        ("2026-01-02T09:00:00+02:00", 7),
        ("January 2, 2026 9:00 pm", 21),
        ("Fri, 02 Jan 2026 06:00:00 PM EST", 23),
        ("Fri, 02 Jan 2026 09:00:00 PM CST", None),
        ("soon", None),
        ("0000-00-00", None),
    ],
)
def test_a_date_is_read_in_utc_or_not_at_all(written, hour):
    item = f"<title>t</title><link>https://a.example</link><pubDate>{written}</pubDate>"
    [story] = news.read_feed(feed(item), "feed").articles
    assert story.published == (hour and datetime(2026, 1, 2, hour, tzinfo=UTC))


def test_items_that_cannot_be_used_are_counted():
    links = ["file:///notes.txt", "http://[", "", *["https://a.example"] * 99]
    page = news.read_feed(feed(*(f"<title>t</title><link>{x}</link>" for x in links)), "feed")
    assert len(page.articles) == 97
    assert page.skipped == {"no web address": 3, "beyond the first 100": 2}


def test_a_reply_that_names_a_local_file_does_not_open_it(tmp_path):
    (tmp_path / "feed.xml").write_bytes(feed("<title>t</title><link>https://a.example</link>"))
    with pytest.raises(SourceError, match="not an RSS or Atom feed"):
        news.read_feed(bytes(tmp_path / "feed.xml"), "feed")


@pytest.mark.parametrize(
    ("query", "sent"),
    [
        ("US copper (tariff)", ["copper tariff"]),
        ('"rate cut" OR FOMC OR US', ['("rate cut" OR FOMC)']),
        ("AI", []),
    ],
)
def test_gdelt_is_sent_only_what_it_accepts(query, sent):
    with NewsServer() as server, Client(server.url) as client:
        assert news.gdelt(client, query, 3).articles == []
    asked = [request.query["query"][0] for request in server.asked(GDELT)]
    assert asked == [f"{terms} sourcelang:english" for terms in sent]
