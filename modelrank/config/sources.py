"""Settings for the news and data that models are shown, and for public data services.

Where a service has several hosts, its `url` stands for all of them.
"""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat

from modelrank.config.section import Section, Share, Source, Url, Variable


class GoogleNews(Source):
    per_second: PositiveFloat = 2.0
    """The most requests per second that are sent to Google News."""


class Gdelt(Source):
    per_second: PositiveFloat = 0.15
    """The most requests per second that are sent to GDELT, a free news search."""


class Exa(Source):
    per_second: PositiveFloat = 5.0
    """The most requests per second that are sent to Exa, a paid web search."""
    api_key_env: Variable = "EXA_API_KEY"
    """The environment variable that holds your Exa key. Without a key, Exa is not used."""
    budget_share: Share = 0.1
    """The share of `budget.usd_per_day` that Exa searches may take. Once that is spent, forecasts
    are made without Exa for the rest of the day.
    """
    usd_per_search: PositiveFloat = 0.01
    """The dollars set aside before each Exa search. This is also what is charged if the reply is
    lost or states no cost.
    """


class Evidence(Section):
    max_tokens: NonNegativeInt = 2000
    """The most tokens of news and data that are put in one prompt. At 0, models are shown none."""
    max_age_days: int = Field(default=14, ge=1, le=90)
    """Articles that are older than this many days are not shown to models."""
    keep_days: int = Field(default=90, ge=1, le=36_500)
    """How many days an article or a data series stays in the cache after its source last returned
    it.
    """
    feed_cache_minutes: float = Field(default=60.0, ge=0, le=60 * 24 * 30)
    """How long a news feed or a data series is read from the cache before it is fetched again."""
    search_cache_minutes: float = Field(default=360.0, ge=0, le=60 * 24 * 30)
    """How long the results of a news search are read from the cache before the search
    is repeated.
    """
    timeout_seconds: float = Field(default=10.0, gt=0, le=25)
    """The longest that a strategy waits for its news and data before it goes on with
    what it has.
    """
    min_review_hours: float = Field(default=6.0, ge=0, le=24 * 365)
    """The least time after a strategy has forecast a market before a new headline can make it
    forecast that market again.
    """
    allowed_urls: tuple[Url, ...] = ()
    """The addresses of servers from which feeds and pages may be read even though they are on a
    private network, or `offline` is true.
    """
    archive: str | None = None
    """The path or database URL of a ledger (ModelRank's database) that has run on live markets. A
    replay of recorded markets then shows models the news and data that it had cached by each
    moment.
    """
    google_news: GoogleNews = Field(default_factory=GoogleNews)
    gdelt: Gdelt = Field(default_factory=Gdelt)
    exa: Exa = Field(default_factory=Exa)


def _contact(text: str) -> str:
    if not re.fullmatch(r"[ -~]*[!-~]@[!-~]+\.[!-~][ -~]*", text.strip()):
        raise ValueError('needs a name and an e-mail address in ASCII: "Acme ops@acme.example".')
    return text.strip()


class Service(Source):
    timeout_seconds: PositiveFloat = 30
    """How long to wait for each request to this service."""


class FredService(Service):
    timeout_seconds: PositiveFloat = 10
    """How long to wait for each request to FRED, the St. Louis Fed's database of economic data."""
    api_key_env: Variable = "FRED_API_KEY"
    """The environment variable that holds your free FRED key. Without a key, FRED's CSV downloads
    are used, which often stall.
    """


class SecService(Service):
    contact: Annotated[str, AfterValidator(_contact)] | None = None
    """Your name and e-mail address, such as `"Acme ops@acme.example"`. The SEC requires them with
    each request, so it is not contacted until this is set.
    """


class OpenFdaService(Service):
    api_key_env: Variable = "OPENFDA_API_KEY"
    """The environment variable that holds your openFDA key. A key is optional, and raises the daily
    limit on requests.
    """


class CryptoService(Service):
    exchange: Annotated[str, AfterValidator(str.lower)] = "binance"
    """The exchange from which coin prices are read, by its id in the ccxt library. If this is unset
    and Binance refuses your region (HTTP 451), `binanceus` is used.
    """
    quote: Annotated[str, AfterValidator(str.upper)] = "USDT"
    """The currency in which coins are priced on that crypto exchange."""


class Sources(Section):
    fred: FredService = Field(default_factory=FredService)
    sec: SecService = Field(default_factory=SecService)
    openfda: OpenFdaService = Field(default_factory=OpenFdaService)
    clinicaltrials: Service = Field(default_factory=Service)
    federal_register: Service = Field(default_factory=Service)
    crypto: CryptoService = Field(default_factory=CryptoService)
