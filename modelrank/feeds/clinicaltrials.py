"""Reads trial records from ClinicalTrials.gov."""

import re
from datetime import date
from typing import Annotated, Any

from pydantic import AliasPath, BeforeValidator, Field

from modelrank.config.settings import Settings
from modelrank.feeds.http import SourceError
from modelrank.feeds.public import Feed, Reply
from modelrank.feeds.urllib_transport import ThroughUrllib

URL = "https://clinicaltrials.gov"
MAX_PAGES = 10
_FIELDS = "IdentificationModule,StatusModule,LeadSponsorName,HasResults"
_NUMBER = r"^NCT\d{8}$"
# A date given as a month stands for its first day.
_Day = Annotated[date | None, BeforeValidator(lambda v: f"{v}-01" if len(str(v)) == 7 else v)]


def _at(module: str, *path: str, **options: Any) -> Any:
    return Field(validation_alias=AliasPath("protocolSection", f"{module}Module", *path), **options)


class Trial(Reply):
    id: str = _at("identification", "nctId", pattern=_NUMBER)
    title: str = _at("identification", "briefTitle")
    sponsor: str = _at("sponsorCollaborators", "leadSponsor", "name", default="")
    status: str = _at("status", "overallStatus")  # COMPLETED does not mean success.
    completion: _Day = _at("status", "completionDateStruct", "date", default=None)
    primary_completion: _Day = _at("status", "primaryCompletionDateStruct", "date", default=None)
    primary_completion_type: str = _at("status", "primaryCompletionDateStruct", "type", default="")
    results_posted: _Day = _at("status", "resultsFirstPostDateStruct", "date", default=None)
    has_results: bool | None = Field(default=None, alias="hasResults")


class _Page(Reply):
    studies: list[Any]
    token: str | None = Field(default=None, alias="nextPageToken")


class ClinicalTrials(Feed):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        service = settings.sources.clinicaltrials
        # The site is widely reported to refuse httpx with 403.
        self._http = self.connect(service, URL, per_second=0.8, transport=ThroughUrllib())

    def trial(self, number: str) -> Trial:
        if not re.fullmatch(_NUMBER, number):
            raise SourceError(f'"{number}" is not an NCT number', 404)
        trial = Trial.read(self._http.json(f"/api/v2/studies/{number}"))
        if trial.id != number:
            raise SourceError(f"{trial.id} was sent for {number}")
        return trial

    def phase_three(self, sponsor: str, since: date) -> list[Trial]:
        """Returns a lead sponsor's phase 3 trials whose primary completion is on or after `since`.

        The completion may be actual or planned.
        """
        finished = f"AREA[PrimaryCompletionDate]RANGE[{since},MAX]"
        query = {
            "query.lead": sponsor,
            "filter.advanced": f"AREA[Phase]PHASE3 AND {finished}",
            "fields": _FIELDS,
            "pageSize": "1000",
        }
        trials: list[Trial] = []
        for _ in range(MAX_PAGES):
            page = _Page.read(self._http.json("/api/v2/studies", query))
            trials += map(Trial.read, page.studies)
            if not page.token:
                return trials
            query["pageToken"] = page.token
        raise SourceError(f'"{sponsor}" has over {MAX_PAGES} pages of trials')
