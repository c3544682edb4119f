"""Reads drug approvals from openFDA's copy of Drugs@FDA, which has nothing pending or rejected."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Annotated

from pydantic import AliasPath, BeforeValidator, Field

from modelrank.config.secrets import secret
from modelrank.config.settings import Settings
from modelrank.feeds.http import SourceError
from modelrank.feeds.public import Feed, Reply

PAGE = 99
MAX_PAGES = 10
# An approval takes some days to reach Drugs@FDA, and more to reach openFDA.
POSTING_LAG = timedelta(days=14)
_CompactDate = Annotated[date, BeforeValidator(lambda text: date.fromisoformat(str(text)))]


class _Submission(Reply):
    submission_type: str
    submission_number: str
    submission_status: str | None = None
    submission_status_date: _CompactDate | None = None
    submission_class_code: str = ""


class _Product(Reply):
    class Ingredient(Reply):
        name: str = ""

    brand_name: str = ""
    active_ingredients: tuple[Ingredient, ...] = ()


class _Application(Reply):
    application_number: str
    sponsor_name: str = ""
    products: tuple[_Product, ...] = ()
    submissions: tuple[_Submission, ...] = ()

    def is_for(self, drug: str) -> bool:
        names = [p.brand_name for p in self.products]
        names += [i.name for p in self.products for i in p.active_ingredients]
        wanted = f" {_words(drug)} "
        return any(wanted in f" {_words(name)} " for name in (*names, self.application_number))


class _Page(Reply):
    last_updated: date = Field(validation_alias=AliasPath("meta", "last_updated"))
    total: int = Field(validation_alias=AliasPath("meta", "results", "total"))
    results: list[_Application]


@dataclass(frozen=True, order=True)
class Approval:
    """A full approval; tentative ones are left out."""

    day: date
    application: str  # such as NDA021588
    submission: str  # such as ORIG-1 or SUPPL-12
    category: str  # such as EFFICACY, LABELING or TYPE 1
    sponsor: str

    @property
    def is_original(self) -> bool:
        return self.submission.startswith("ORIG")

    @property
    def is_new_use(self) -> bool:
        return self.category.upper() == "EFFICACY"


@dataclass(frozen=True)
class DrugRecord:
    last_updated: date
    approvals: list[Approval]  # oldest first

    def covers(self, day: date) -> bool:
        """Returns whether an approval made on `day` would be listed by now.

        Even then, a missing approval does not show that the drug was rejected.
        """
        return self.last_updated >= day + POSTING_LAG


class OpenFda(Feed):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        service = settings.sources.openfda
        key = secret(service.api_key_env)
        self._key = {"api_key": key} if key else {}
        self._http = self.connect(service, "https://api.fda.gov", per_second=3)

    def drug(self, name: str) -> DrugRecord:
        """Returns the approvals for a brand name, an active ingredient or an application number."""
        fields = ("products.brand_name", "products.active_ingredients.name", "application_number")
        search = " ".join(f'{field}:"{_words(name)}"' for field in fields)
        try:
            page = self._page(search=search, limit=PAGE)
        except SourceError as error:
            if error.status != 404:
                raise
            # openFDA answers 404 when nothing matches. If the address is wrong, this fails too.
            return DrugRecord(self._page(limit=1).last_updated, [])
        if page.total > PAGE * MAX_PAGES:
            raise SourceError(f'"{name}" matches over {PAGE * MAX_PAGES} applications')
        found = list(page.results)
        for skip in range(PAGE, page.total, PAGE):
            if not (more := self._page(search=search, limit=PAGE, skip=skip).results):
                raise SourceError(f"an empty page after {skip} of {page.total} applications")
            found += more
        approvals = [x for each in found if each.is_for(name) for x in _approvals(each)]
        return DrugRecord(page.last_updated, sorted(set(approvals)))

    def _page(self, **query: object) -> _Page:
        return _Page.read(self._http.json("/drug/drugsfda.json", query | self._key))


def _approvals(application: _Application) -> list[Approval]:
    return [
        Approval(
            each.submission_status_date,
            application.application_number,
            f"{each.submission_type}-{each.submission_number}",
            each.submission_class_code,
            application.sponsor_name,
        )
        for each in application.submissions
        if each.submission_status == "AP" and each.submission_status_date
    ]


def _words(name: str) -> str:
    """Returns the name in capitals, without the signs that openFDA would read as query syntax."""
    return " ".join(re.findall(r"\w+", name.upper()))
