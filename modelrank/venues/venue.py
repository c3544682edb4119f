"""Defines the base class of the clients that send forecasts to Metaculus and bets to Manifold."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, ClassVar, Self

from modelrank.config.errors import ModelRankError
from modelrank.config.secrets import secret
from modelrank.config.venues import VenueSettings
from modelrank.feeds.http import Client, SourceError
from modelrank.feeds.public import Reply
from modelrank.ledger.tables.venues import Submission
from modelrank.venues.outbox import OutboxItem, SendResult


class Venue(ABC):
    """The base class of a venue's client. Any request that fails raises `SourceError`."""

    name: ClassVar[str]
    address: ClassVar[str]
    scheme: ClassVar[str]  # the word before the token in the Authorization header

    def __init__(self, client: Client) -> None:
        self.client = client

    @classmethod
    @contextmanager
    def connect(cls, own: VenueSettings, variable: str, *, offline: bool) -> Iterator[Self]:
        address = own.address(cls.address, offline=offline)
        if address is None:
            raise ModelRankError(f"offline = true, and [venues.{cls.name}] gives no url")
        token = secret(variable)
        if token is None:
            raise ModelRankError(f"{variable} is not set")
        # httpx would reject a token with odd characters and quote it in its error, escaped so that
        # `redact` would not hide it.
        if not (token.isascii() and token.isprintable()):
            raise ModelRankError(f"{variable} holds a character that no token has")
        headers = {"Authorization": f"{cls.scheme} {token}"}
        with Client(address, headers=headers, per_second=own.requests_per_second) as client:
            yield cls(client)

    @abstractmethod
    def send(self, submission: Submission) -> SendResult: ...

    @abstractmethod
    def look_up(self, item: OutboxItem, now: datetime) -> SendResult | None:
        """Returns the venue's state of a submission that may have arrived, or None if unclear."""

    def refuses_token(self, error: SourceError) -> bool:
        """Returns whether the venue rejected our token, so that every request would fail alike."""
        return error.status == 401

    def is_passing(self, error: SourceError) -> bool:
        """Returns whether the venue did not act on the request, but may accept it later."""
        return self.refuses_token(error) or error.status == 429


class VenueReply(Reply):
    """The base class for the fields that we read from a venue's reply."""

    @staticmethod
    def _changed(field: str, why: str) -> SourceError:
        return changed(field)


def changed(field: str) -> SourceError:
    """Returns the error for a reply in which `field` is missing or not as expected."""
    return SourceError(f"changed field: {field}")


def explained(error: ModelRankError) -> str:
    """Returns an error's message, using the venue's own words if its reply had any."""
    if not isinstance(error, SourceError) or not error.status:
        return str(error)
    try:
        words = " ".join(" ".join(_texts(json.loads(error.said))).split())
    except (ValueError, RecursionError):
        words = ""  # The body is not JSON, as with a gateway's error page.
    return f"{error.reason}: {words}" if words else error.reason


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
