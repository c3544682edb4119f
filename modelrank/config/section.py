"""What the tables of modelrank.toml have in common."""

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
    """False leaves the service alone."""
    url: Url | None = None
    """Another address for it. With `offline = true`, only a service that has one is
    contacted."""

    def address(self, default: str, *, offline: bool) -> str | None:
        """Where to reach it, or None if it must not be contacted."""
        if not self.enabled or (offline and self.url is None):
            return None
        return (self.url or default).rstrip("/")
