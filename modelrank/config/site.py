"""Settings for the site."""

from pydantic import Field

from modelrank.config.section import Section


class Site(Section):
    host: str = Field(default="127.0.0.1", min_length=1)
    """The default is reachable from this machine alone."""
    port: int = Field(default=8000, ge=0, le=65535)
    """0 takes a free one."""
    public: bool | None = None
    """Leave out `/fleet`, errors and what could quote an author's files. Unset, it is true where
    the site listens beyond this machine, and for a request that a proxy has forwarded."""
