"""Defines the base classes that the clients of public data services share."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, Self

import httpx
from pydantic import BaseModel, ConfigDict, ValidationError

from modelrank.config.settings import Settings
from modelrank.config.sources import Service
from modelrank.feeds.http import Client, SourceError


class SourceOff(SourceError):
    """No request to this source will succeed until a setting is changed."""


class Disabled(SourceOff):
    """The source is turned off or not set up, so it is not reported as failing."""


class Reply(BaseModel):
    """The base class for the fields that we read from a service's reply."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def read(cls, data: Any) -> Self:
        """Returns the reply's fields, or raises a `SourceError` that names the first bad one."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(str(part) for part in first["loc"]) or "the reply"
            raise cls._changed(field, first["msg"]) from None

    @staticmethod
    def _changed(field: str, why: str) -> SourceError:
        return SourceError(f"changed field: {field}: {why}")


class Feed(ExitStack):
    """A service's client. Use it in a `with` block; every failure is a SourceError."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings

    def connect(
        self,
        service: Service,
        default_url: str,
        *,
        per_second: float,
        headers: Mapping[str, str] | None = None,
        transport: httpx.BaseTransport | None = None,
    ) -> Client:
        """Returns a client for the service, which is closed along with this feed.

        `per_second` is the public host's limit, so it is not applied to another configured `url`.
        """
        client = Client(
            self.address_of(service, default_url),
            headers=headers,
            per_second=per_second if service.url in (None, default_url) else None,
            timeout_seconds=service.timeout_seconds,
            transport=transport,
        )
        return self.enter_context(client)

    def address_of(self, service: Service, default_url: str) -> str:
        """Returns the service's base address, or raises `Disabled` if it must not be contacted."""
        address = service.address(default_url, offline=self.settings.offline)
        if address is None:
            raise Disabled("offline, and it has no url" if service.enabled else "disabled")
        return address
