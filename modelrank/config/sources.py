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


class FredService(Service):
    api_key_env: Variable = "FRED_API_KEY"


class SecService(Service):
    contact: Annotated[str, AfterValidator(_contact)] | None = None


class OpenFdaService(Service):
    api_key_env: Variable = "OPENFDA_API_KEY"


class CryptoService(Service):
    exchange: Annotated[str, AfterValidator(str.lower)] = "binance"
    quote: Annotated[str, AfterValidator(str.upper)] = "USDT"


class Sources(Section):
    fred: FredService = Field(default_factory=FredService)
    sec: SecService = Field(default_factory=SecService)
    openfda: OpenFdaService = Field(default_factory=OpenFdaService)
    clinicaltrials: Service = Field(default_factory=Service)
    federal_register: Service = Field(default_factory=Service)
    crypto: CryptoService = Field(default_factory=CryptoService)
