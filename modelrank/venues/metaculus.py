"""Lists Metaculus's posts, sends a forecast or a private comment, and finds either again."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from modelrank.feeds.http import SourceError
from modelrank.ledger.tables.venues import Submission
from modelrank.venues.outbox import OutboxItem, SendResult
from modelrank.venues.posts import Posted, questions_in
from modelrank.venues.venue import Venue, VenueReply, changed, explained

PAGE = 100
MAX_PAGES = 50
# A request may still be on its way until this long after it was sent. Comments get longer, since a
# repeated forecast only replaces the first, while a repeated comment would show twice.
SETTLED_AFTER = {"forecast": timedelta(seconds=30), "comment": timedelta(minutes=5)}
# This is the reason stored with a forecast that was skipped because its question changed. Such
# forecasts are found again by this exact text, so it must never be reworded.
RESHAPED = "its options or its range changed after it was answered"
_ABOUT_TOKEN = re.compile(r"token|credentials|authenticat|user inactive", re.IGNORECASE)


class MetaculusAccount(VenueReply):
    id: int
    username: str = ""
    is_bot: bool | None = None


class _Page(VenueReply):
    results: list[Any]


class _Comment(VenueReply):
    id: int
    text: str


def signature(question: int) -> str:
    """Returns the last line of our comment, which tells which of a post's questions it is for."""
    return f"Forecast by ModelRank on question {question}."


class Metaculus(Venue):
    name = "metaculus"
    address = "https://www.metaculus.com/api"
    scheme = "Token"

    def account(self) -> MetaculusAccount:
        return MetaculusAccount.read(self.client.json("/users/me/"))

    def posts(self, order_by: str = "open_time", **filters: object) -> Iterator[Any]:
        """Yields the posts that match the filters. `with_cp` makes them include our forecasts."""
        return self._listed("/posts/", {**filters, "with_cp": "true", "order_by": order_by})

    def _listed(self, path: str, query: Mapping[str, object]) -> Iterator[Any]:
        """Yields every item of a paged list. A short page ends it, since `next` is never null."""
        for offset in range(0, PAGE * MAX_PAGES, PAGE):
            reply = self.client.json(path, {**query, "limit": PAGE, "offset": offset})
            results = _Page.read(reply).results
            yield from results
            if len(results) < PAGE:
                return
        raise SourceError(f"{path} has over {MAX_PAGES} pages", reason="too many pages")

    def send(self, submission: Submission) -> SendResult:
        if submission.kind == "forecast":
            if self._has_changed(submission.detail):
                return SendResult("skipped", RESHAPED)
            # Each forecast is sent alone, since one bad item makes the venue refuse a whole list.
            self.client.content("/questions/forecast/", body=[submission.body])
        else:
            self.client.content("/comments/create/", body=submission.body)
        return SendResult("accepted")

    def look_up(self, item: OutboxItem, now: datetime) -> SendResult | None:
        submission = item.submission
        holds = self._holds_forecast if submission.kind == "forecast" else self._holds_comment
        try:
            if holds(submission.detail["post"], submission.detail["question"]):
                return SendResult("accepted")
        except SourceError as error:
            if error.status != 404 or now < submission.deadline:
                raise
            # The post was taken down, so whether the submission arrived can never be known.
            return SendResult("unknown", explained(error))
        if now < item.since + SETTLED_AFTER[submission.kind]:
            return None
        return SendResult("absent", "it never reached Metaculus", final=False)

    def _has_changed(self, detail: Mapping[str, Any]) -> bool:
        """Returns whether the question's options or range have changed since it was answered.

        The venue would accept a distribution made for the old range, but it would mean something
        else.
        """
        if "shape" not in detail:
            return False
        return self._posted(detail["post"], detail["question"]).shape != str(detail["shape"])

    def _holds_forecast(self, post: int, question: int) -> bool:
        return self._posted(post, question).is_forecast

    def _posted(self, post: int, question: int) -> Posted:
        reply = self.client.json(f"/posts/{post}/", {"with_cp": "true"})
        for found in questions_in(reply):
            if found.id == question:
                return found
        raise changed("question.id")

    def _holds_comment(self, post: int, question: int) -> bool:
        query = {"author": self.account().id, "post": post, "is_private": "true"}
        comments = (_Comment.read(reply) for reply in self._listed("/comments/", query))
        return any(signature(question) in comment.text for comment in comments)

    def refuses_token(self, error: SourceError) -> bool:
        """Returns whether the error is about the token, which Metaculus may report with 403."""
        named = error.status == 403 and bool(_ABOUT_TOKEN.search(explained(error)))
        return named or super().refuses_token(error)

    def is_passing(self, error: SourceError) -> bool:
        """Returns whether a refused request may be sent again later, which is so after any 403.

        A 403 comes from a bad token, a setting or a firewall, all of which can be fixed. The model
        has already been paid for the forecast, so it is worth keeping.
        """
        return error.status == 403 or super().is_passing(error)
