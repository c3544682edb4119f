"""Settings for what a model may read."""

from pydantic import Field, NonNegativeInt, PositiveFloat

from modelrank.config.section import Section, Share, Source, Url, Variable


class GoogleNews(Source):
    per_second: PositiveFloat = 2.0


class Gdelt(Source):
    per_second: PositiveFloat = 0.15


class Exa(Source):
    per_second: PositiveFloat = 5.0
    api_key_env: Variable = "EXA_API_KEY"
    budget_share: Share = 0.1
    usd_per_search: PositiveFloat = 0.01


class Evidence(Section):
    max_tokens: NonNegativeInt = 2000
    max_age_days: int = Field(default=14, ge=1, le=90)
    keep_days: int = Field(default=90, ge=1, le=36_500)
    feed_cache_minutes: float = Field(default=60.0, ge=0, le=60 * 24 * 30)
    search_cache_minutes: float = Field(default=360.0, ge=0, le=60 * 24 * 30)
    timeout_seconds: float = Field(default=10.0, gt=0, le=25)
    min_review_hours: float = Field(default=6.0, ge=0, le=24 * 365)
    # Servers whose feeds may be read although they are private, or although the fleet is offline.
    allowed_urls: tuple[Url, ...] = ()
    # The live ledger whose cache a replay reads: the path of its file, or a database URL.
    archive: str | None = None
    google_news: GoogleNews = Field(default_factory=GoogleNews)
    gdelt: Gdelt = Field(default_factory=Gdelt)
    exa: Exa = Field(default_factory=Exa)
