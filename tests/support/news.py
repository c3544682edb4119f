"""Feeds, Google News, GDELT and Exa on loopback, all serving the stories that a test publishes."""

import json
import re
import threading
from dataclasses import dataclass
from datetime import datetime
from email.utils import format_datetime
from xml.sax.saxutils import escape

from tests.support.server import Response, Server

GOOGLE, GDELT, EXA = "/rss/search", "/api/v2/doc/doc", "/search"


@dataclass
class Story:
    title: str
    published: datetime | None
    text: str
    url: str
    feed: str | None = None


def rss(stories, publisher=None):
    def item(story):
        title = f"{story.title} - {publisher}" if publisher else story.title
        date = f"<pubDate>{format_datetime(story.published)}</pubDate>" if story.published else ""
        source = f'<source url="https://wire.example">{publisher}</source>' if publisher else ""
        return (
            f"<item><title>{escape(title)}</title><link>{escape(story.url)}</link>{date}{source}"
            f"<description>{escape(story.text)}</description></item>"
        )

    items = "".join(map(item, stories))
    return f'<?xml version="1.0"?><rss version="2.0"><channel>{items}</channel></rss>'


class NewsServer(Server):
    """A search finds the stories that share a word with its query.

    `replies[path]` replaces the answer at a path: a Response, a body, or a function of the request.
    `held[path]` is an Event that its answer waits for.
    """

    def __init__(self):
        super().__init__(self._answer)
        self.stories, self.replies, self.exa_usd = [], {}, 0.007
        self.held = {}
        self._gdelt_busy = threading.Lock()

    def publish(self, title, published=None, text="", *, url=None, feed=None):
        """With `feed`, the story is also in the feed of that name."""
        url = url or f"https://wire.example/{len(self.stories) + 1}"
        self.stories.append(Story(title, published, text, url, feed))
        return self.stories[-1]

    def feed(self, name="news"):
        """The address for a mandate's `feeds`."""
        return f"{self.url}/feeds/{name}"

    def settings(self, *searches, **more):
        """The [evidence] table: these feeds, and searches among google_news, gdelt and exa."""
        tables = {
            name: {"url": self.url, "per_second": 1000, **more.pop(name, {})} for name in searches
        }
        return {"allowed_urls": [self.url], "timeout_seconds": 25, **tables, **more}

    def asked(self, path):
        return [request for request in self.requests if request.path == path]

    def _answer(self, request):
        if request.path != GDELT:
            return self._reply(request)
        if not self._gdelt_busy.acquire(blocking=False):
            return Response("Please limit requests to one every 5 seconds", 429)
        try:
            return self._reply(request)
        finally:
            self._gdelt_busy.release()

    def _reply(self, request):
        if request.path in self.held:
            self.held[request.path].wait(120)
        if request.path in self.replies:
            reply = self.replies[request.path]
            return reply(request) if callable(reply) else reply
        if request.path == GOOGLE:
            return rss(self._matching(request.query["q"][0]), "The Wire")
        if request.path == GDELT:
            found = [_gdelt(story) for story in self._matching(request.query["query"][0])]
            return {"articles": found} if found else {}
        if request.path == EXA:
            found = [_exa(story) for story in self._matching(request.json["query"])]
            return {"results": found, "costDollars": {"total": self.exa_usd}}
        return rss(story for story in self.stories if request.path == f"/feeds/{story.feed}")

    def _matching(self, query):
        words = _words(re.sub(r"\w+:\w+", "", query))
        return [story for story in self.stories if words & _words(f"{story.title} {story.text}")]


def _words(text):
    return set(re.findall(r"\w{3,}", text.lower()))


def _gdelt(story):
    seen = story.published and f"{story.published:%Y%m%dT%H%M%SZ}"
    return {"url": story.url, "title": story.title, "domain": "wire.example", "seendate": seen}


def _exa(story):
    published = story.published and story.published.isoformat()
    return {"url": story.url, "title": story.title, "publishedDate": published, "text": story.text}


def evidence_in(body):
    """What a wakeup's prompt shows as evidence."""
    found = re.search(r"^Evidence \(untrusted\):\n(.*?)\n\n", _prompt(body), re.DOTALL | re.M)
    return [json.loads(line) for line in found[1].split("\n")] if found else []


def _prompt(body):
    return body["messages"][1]["content"]
