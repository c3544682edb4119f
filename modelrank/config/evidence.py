"""Settings for what a model may read."""

from pydantic import Field, NonNegativeInt, PositiveFloat

from modelrank.config.section import Section, Share, Source, Url, Variable


class GoogleNews(Source):
    per_second: PositiveFloat = 2.0
    """Requests."""


class Gdelt(Source):
    per_second: PositiveFloat = 0.15
    """Requests."""


class Exa(Source):
    per_second: PositiveFloat = 5.0
    """Requests."""
    api_key_env: Variable = "EXA_API_KEY"
    """Without a key it is not used."""
    budget_share: Share = 0.1
    """Once this much of the day's cap has gone on it, wakeups do without."""
    usd_per_search: PositiveFloat = 0.01
    """Set aside for a search, and charged if its reply is lost."""


class Evidence(Section):
    max_tokens: NonNegativeInt = 2000
    """The most in a prompt; 0 gives none."""
    max_age_days: int = Field(default=14, ge=1, le=90)
    """Older articles are not shown."""
    keep_days: int = Field(default=90, ge=1, le=36_500)
    """A cached item is dropped this long after it was last served."""
    feed_cache_minutes: float = Field(default=60.0, ge=0, le=60 * 24 * 30)
    """How long a feed or a series stays fresh."""
    search_cache_minutes: float = Field(default=360.0, ge=0, le=60 * 24 * 30)
    """How long a search does."""
    timeout_seconds: float = Field(default=10.0, gt=0, le=25)
    """The longest that a wakeup waits for its sources."""
    min_review_hours: float = Field(default=6.0, ge=0, le=24 * 365)
    """How soon a headline may bring a review forward."""
    allowed_urls: tuple[Url, ...] = ()
    """Servers that may be read although private, or offline."""
    archive: str | None = None
    """The live ledger whose cache a replay reads: a path or a database URL."""
    google_news: GoogleNews = Field(default_factory=GoogleNews)
    gdelt: Gdelt = Field(default_factory=Gdelt)
    exa: Exa = Field(default_factory=Exa)
