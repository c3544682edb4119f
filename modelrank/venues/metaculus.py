"""Metaculus's API: lists of posts, a forecast, a private comment, and finding either again."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel

from modelrank.feeds.http import SourceError
from modelrank.ledger.tables.venues import Submission
from modelrank.venues.outbox import Item, Outcome
from modelrank.venues.posts import Entry, Posted
from modelrank.venues.venue import Venue, changed, explained, read

PAGE = 100
MAX_PAGES = 50
# Until then, a request may still be on its way. A second forecast only replaces the first, but a
# second comment would stand beside it.
SETTLED_AFTER = {"forecast": timedelta(seconds=30), "comment": timedelta(minutes=5)}
RESHAPED = "its options or its range changed after it was answered"
_ABOUT_TOKEN = re.compile(r"token|credentials|authenticat|user inactive", re.IGNORECASE)


class Account(BaseModel):
    id: int
    username: str = ""
    is_bot: bool | None = None


class _Page(BaseModel):
    results: list[Any]


class _Comment(BaseModel):
    id: int
    text: str


def signature(question: int) -> str:
    """It ends a comment, and tells it from those on the other questions of its post."""
    return f"Forecast by ModelRank on question {question}."


class Metaculus(Venue):
    name = "metaculus"
    address = "https://www.metaculus.com/api"
    scheme = "Token"

    def account(self) -> Account:
        return read(Account, self.client.json("/users/me/"))

    def posts(self, order_by: str = "open_time", **filters: object) -> Iterator[Any]:
        """Our own forecasts are shown only `with_cp`."""
        return self._listed("/posts/", {**filters, "with_cp": "true", "order_by": order_by})

    def _listed(self, path: str, query: Mapping[str, object]) -> Iterator[Any]:
        """`next` is never null, so only a short page ends a list."""
        for offset in range(0, PAGE * MAX_PAGES, PAGE):
            reply = self.client.json(path, {**query, "limit": PAGE, "offset": offset})
            results = read(_Page, reply).results
            yield from results
            if len(results) < PAGE:
                return
        raise SourceError(f"{path} has over {MAX_PAGES} pages", reason="too many pages")

    def send(self, submission: Submission) -> Outcome:
        if submission.kind == "forecast":
            if self._has_changed(submission.detail):
                return Outcome("skipped", RESHAPED)
            # Alone in its list, since one bad item makes the venue refuse them all.
            self.client.content("/questions/forecast/", body=[submission.body])
        else:
            self.client.content("/comments/create/", body=submission.body)
        return Outcome("accepted")

    def look_up(self, item: Item, now: datetime) -> Outcome | None:
        submission = item.submission
        holds = self._holds_forecast if submission.kind == "forecast" else self._holds_comment
        try:
            if holds(submission.detail["post"], submission.detail["question"]):
                return Outcome("accepted")
        except SourceError as error:
            if error.status != 404 or now < submission.deadline:
                raise
            # The post was taken down, so nobody will ever tell.
            return Outcome("unknown", explained(error))
        if now < item.since + SETTLED_AFTER[submission.kind]:
            return None
        return Outcome("absent", "it never reached Metaculus", final=False)

    def _has_changed(self, detail: Mapping[str, Any]) -> bool:
        """A curve that was drawn for another range would be accepted, and mean something else."""
        if "shape" not in detail:
            return False
        return self._posted(detail["post"], detail["question"]).shape != str(detail["shape"])

    def _holds_forecast(self, post: int, question: int) -> bool:
        return self._posted(post, question).is_forecast

    def _posted(self, post: int, question: int) -> Posted:
        reply = self.client.json(f"/posts/{post}/", {"with_cp": "true"})
        for found in map(Entry.read, Entry.all_in(reply)):
            if found.id == question:
                return found
        raise changed("question.id")

    def _holds_comment(self, post: int, question: int) -> bool:
        query = {"author": self.account().id, "post": post, "is_private": "true"}
        comments = (read(_Comment, reply) for reply in self._listed("/comments/", query))
        return any(signature(question) in comment.text for comment in comments)

    def refuses_token(self, error: SourceError) -> bool:
        """Metaculus answers a bad token with 403."""
        named = error.status == 403 and bool(_ABOUT_TOKEN.search(explained(error)))
        return named or super().refuses_token(error)

    def is_passing(self, error: SourceError) -> bool:
        """The forecast is paid for, and any 403 can end: a bad token, a setting or a firewall."""
        return error.status == 403 or super().is_passing(error)
