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
    """For each request."""


class FredService(Service):
    timeout_seconds: PositiveFloat = 10
    """For each request."""
    api_key_env: Variable = "FRED_API_KEY"
    """Without a key, FRED is read as CSV, which often stalls."""


class SecService(Service):
    contact: Annotated[str, AfterValidator(_contact)] | None = None
    """A name and an e-mail address, which the SEC requires."""


class OpenFdaService(Service):
    api_key_env: Variable = "OPENFDA_API_KEY"
    """A key raises its daily limit."""


class CryptoService(Service):
    exchange: Annotated[str, AfterValidator(str.lower)] = "binance"
    """Any that ccxt knows. If it is unset and Binance answers 451, `binanceus` is used."""
    quote: Annotated[str, AfterValidator(str.upper)] = "USDT"
    """What coins are priced in."""


class Sources(Section):
    fred: FredService = Field(default_factory=FredService)
    sec: SecService = Field(default_factory=SecService)
    openfda: OpenFdaService = Field(default_factory=OpenFdaService)
    clinicaltrials: Service = Field(default_factory=Service)
    federal_register: Service = Field(default_factory=Service)
    crypto: CryptoService = Field(default_factory=CryptoService)
