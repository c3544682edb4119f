"""Defines the base class and the value types that the tables of modelrank.toml share."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from modelrank.config.secrets import holds_a_key


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def _http_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError('is not a web address. Start it with "http://" or "https://".')
    return url


def _variable(name: str) -> str:
    if not name.isidentifier():
        # The value is not echoed: it is most likely the key itself.
        raise ValueError('must name an environment variable, such as "MY_KEY", not hold the key.')
    holds_a_key(name)
    return name


Url = Annotated[str, AfterValidator(_http_url)]
Variable = Annotated[str, AfterValidator(_variable)]
Share = Annotated[float, Field(ge=0, le=1)]


class Source(Section):
    """An outside service."""

    enabled: bool = True
    """Whether this service is used. If false, it is never contacted."""
    url: Url | None = None
    """The address to use in place of the service's usual one. With `offline = true`, a service is
    contacted only if this is set.
    """

    def address(self, default: str, *, offline: bool) -> str | None:
        """Returns the service's base address, or None if the service must not be contacted."""
        if not self.enabled or (offline and self.url is None):
            return None
        return (self.url or default).rstrip("/")
