"""Reads the documents of the US Federal Register."""

from collections.abc import Mapping
from datetime import date

from pydantic import Field

from modelrank.config.settings import Settings
from modelrank.feeds.http import SourceError
from modelrank.feeds.public import Feed, Reply

URL = "https://www.federalregister.gov"
PAGE = 1000
MAX_PAGES = 10
PROPOSED, FINAL = "Proposed Rule", "Rule"


class RegisterDocument(Reply):
    number: str = Field(alias="document_number")
    title: str
    type: str
    published: date = Field(alias="publication_date")
    url: str = Field(alias="html_url")
    abstract: str | None = None
    # Regulation identifier numbers, which follow a rule from its proposal to its final form.
    rins: tuple[str, ...] = Field(default=(), alias="regulation_id_numbers")


class _Page(Reply):
    count: int
    results: tuple[RegisterDocument, ...] = ()  # absent when nothing matches
    next_page_url: str | None = None


class FederalRegister(Feed):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._http = self.connect(settings.sources.federal_register, URL, per_second=1)

    def rulemaking(self, agency: str, since: date) -> list[RegisterDocument]:
        """Returns the proposed and final rules of an agency, named as in the site's links."""
        conditions = {
            "conditions[agencies][]": agency,
            "conditions[type][]": ["PRORULE", "RULE"],
            "conditions[publication_date][gte]": str(since),
        }
        return self.documents(conditions)

    def under(self, rin: str) -> list[RegisterDocument]:
        """Returns every document published under one regulation identifier number (RIN)."""
        found = self.documents({"conditions[regulation_id_number]": rin})
        return [document for document in found if rin in document.rins]

    def documents(self, conditions: Mapping[str, object]) -> list[RegisterDocument]:
        """Returns every document that matches the conditions, oldest first.

        An incomplete list raises an error, since the missing documents would seem not to exist.
        """
        fields = [field.alias or name for name, field in RegisterDocument.model_fields.items()]
        query = {**conditions, "fields[]": fields, "per_page": PAGE, "order": "newest"}
        # The service may list a document twice, as when it is reprinted, and counts it twice. So
        # whole pages are counted before duplicates are dropped.
        pages: set[tuple[RegisterDocument, ...]] = set()
        # The reply's link to the next page is not followed, since it would bypass a configured
        # `url`.
        for number in range(1, MAX_PAGES + 1):
            page = _Page.read(self._http.json("/api/v1/documents.json", {**query, "page": number}))
            pages.add(page.results)
            if not page.next_page_url or not page.results:
                break
        if (sent := sum(map(len, pages))) < page.count:
            raise SourceError(f"only {sent:,} of {page.count:,} documents were sent")
        found = {document for results in pages for document in results}
        return sorted(found, key=lambda x: (x.published, x.number, x.type, x.rins, x.title))
