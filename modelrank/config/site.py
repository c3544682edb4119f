"""Settings for the site."""

from pydantic import Field

from modelrank.config.section import Section


class Site(Section):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8000, ge=0, le=65535)
    # Leaves out what is the operator's own business: the live view and providers' error messages.
    public: bool = False
