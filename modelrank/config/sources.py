"""Settings for public data services. Where a service has several hosts, `url` stands for all."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, PositiveFloat

from modelrank.config.section import Section, Source, Variable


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
