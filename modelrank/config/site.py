"""Settings for the site."""

from pydantic import Field

from modelrank.config.section import Section


class Site(Section):
    host: str = Field(default="127.0.0.1", min_length=1)
    """The address on which the web site listens. With the default, only this machine
    can reach it.
    """
    port: int = Field(default=8000, ge=0, le=65535)
    """The port on which the web site listens. At 0, any free port is taken."""
    public: bool | None = None
    """Whether the site hides what only its operator should see: the `/fleet` page, errors, and text
    that could quote a strategy author's files. If unset, this is true when the site listens beyond
    this machine, and for any request that a proxy has forwarded.
    """
