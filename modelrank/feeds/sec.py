"""Reads quarterly figures from the SEC's XBRL company facts, as they were first filed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from itertools import permutations
from typing import Any

from pydantic import AliasPath, Field

from modelrank.config.settings import Settings
from modelrank.feeds.http import SourceError
from modelrank.feeds.public import Disabled, Feed, Reply

# These are the XBRL tags for revenue. If a filing uses several, the first listed is the total.
REVENUE_TAGS = (
    "Revenues",
    "RevenuesNetOfInterestExpense",
    "RevenueFromContractWithCustomerExcludingAssessedTax",
    "RevenueFromContractWithCustomerIncludingAssessedTax",
    "SalesRevenueNet",
)
QUARTER_DAYS = range(77, 120)  # Some retailers have a quarter of 16 or 17 weeks.
YEAR_DAYS = range(357, 372)
NEAR_DAYS = 15


class _Fact(Reply):
    start: date
    end: date
    val: float
    accn: str
    form: str
    filed: date
    tag: str = ""
    derived: bool = False

    @property
    def days(self) -> int:
        return (self.end - self.start).days


class _Concept(Reply):
    units: dict[str, list[dict[str, Any]]]


class _Facts(Reply):
    name: str = Field(alias="entityName")
    concepts: dict[str, Any] = Field(validation_alias=AliasPath("facts", "us-gaap"))


class _Tickers(Reply):
    class Entry(Reply):
        cik_str: int
        ticker: str

    entries: dict[str, Entry]


@dataclass(frozen=True)
class Quarter:
    """A company's results for one quarter, in dollars.

    A `derived` quarter was worked out as the year less its first nine months. Earnings per share
    cannot be worked out that way, so they are given only if the company filed them.
    """

    start: date
    end: date
    revenue: float
    eps: float | None  # diluted, GAAP
    net_income: float | None
    filed: date
    form: str
    accession: str
    revenue_tag: str
    derived: bool
    gross_profit: float | None = None


@dataclass(frozen=True)
class Company:
    cik: int
    name: str
    quarters: list[Quarter]  # oldest first

    def quarter_ending(self, day: date) -> Quarter | None:
        """Returns the quarter that ends within `NEAR_DAYS` of `day`, or None.

        Fiscal quarters that are counted in weeks end near a month's end, not on it.
        """
        return next((q for q in self.quarters if abs((q.end - day).days) <= NEAR_DAYS), None)


class Sec(Feed):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        service = settings.sources.sec
        headers = {"User-Agent": service.contact or ""}
        self._data = self.connect(service, "https://data.sec.gov", per_second=4, headers=headers)
        self._www = self.connect(service, "https://www.sec.gov", per_second=4, headers=headers)
        if service.contact is None:
            self.close()
            raise Disabled("the SEC requires a name and e-mail address: set sources.sec.contact")

    def company(self, ticker_or_cik: str | int) -> Company:
        cik = self.cik(ticker_or_cik) if isinstance(ticker_or_cik, str) else ticker_or_cik
        facts = _Facts.read(self._data.json(f"/api/xbrl/companyfacts/CIK{cik:010}.json"))
        return Company(cik, facts.name, _quarters(facts.concepts))

    def cik(self, ticker: str) -> int:
        found = self._ciks.get(ticker.strip().upper().replace(".", "-"))
        if found is None:
            raise SourceError(f'the SEC lists no ticker "{ticker}"', 404)
        return found

    @cached_property
    def _ciks(self) -> dict[str, int]:
        listed = _Tickers.read({"entries": self._www.json("/files/company_tickers.json")})
        return {entry.ticker: entry.cik_str for entry in listed.entries.values()}


def _quarters(concepts: Mapping[str, Any]) -> list[Quarter]:
    revenue = _first_filed(_with_fourth_quarters(_facts(concepts, REVENUE_TAGS, "USD")))
    income = _first_filed(_with_fourth_quarters(_facts(concepts, ["NetIncomeLoss"], "USD")))
    gross = _first_filed(_with_fourth_quarters(_facts(concepts, ["GrossProfit"], "USD")))
    eps = _first_filed(_facts(concepts, ["EarningsPerShareDiluted"], "USD/shares"))
    return [
        Quarter(
            start=fact.start,
            end=end,
            revenue=fact.val,
            eps=eps[end].val if end in eps else None,
            net_income=income[end].val if end in income else None,
            filed=fact.filed,
            form=fact.form,
            accession=fact.accn,
            revenue_tag=fact.tag,
            derived=fact.derived,
            gross_profit=gross[end].val if end in gross else None,
        )
        for end, fact in sorted(revenue.items())
    ]


def _facts(concepts: Mapping[str, Any], tags: Iterable[str], unit: str) -> list[_Fact]:
    """Returns the figures under these tags from 10-Q and 10-K filings, the earliest filed first.

    Figures that were filed on the same day keep the order of `tags`.
    """
    facts = [
        _Fact.read({**row, "tag": tag})
        for tag in tags
        if tag in concepts
        for row in _Concept.read(concepts[tag]).units.get(unit, [])
    ]
    periodic = [fact for fact in facts if fact.form.startswith(("10-Q", "10-K"))]
    return sorted(periodic, key=lambda fact: fact.filed)


def _first_filed(facts: list[_Fact]) -> dict[date, _Fact]:
    """Returns each quarter's first filed figure, by the quarter's last day.

    Quarters are told by their dates, since the SEC's `fy` and `fp` fields describe the filing.
    """
    ordered = sorted(facts, key=lambda fact: (fact.filed, fact.derived))
    return {fact.end: fact for fact in reversed(ordered) if fact.days in QUARTER_DAYS}


def _with_fourth_quarters(facts: list[_Fact]) -> list[_Fact]:
    """Adds fourth quarters to the figures, each worked out as the year less its first nine months.

    The nine months are taken from the same tag as the year where possible.
    """
    unlike = _unlike_tags(facts)
    derived = []
    for year in (fact for fact in facts if fact.days in YEAR_DAYS):
        nine_months = [
            fact
            for fact in facts
            if abs((fact.start - year.start).days) <= 1
            and fact.filed <= year.filed
            and (year.end - fact.end).days in QUARTER_DAYS
            and (fact.tag, year.tag) not in unlike[fact.accn] | unlike[year.accn]
        ]
        if nine_months:
            part = max(nine_months, key=lambda fact: (fact.tag == year.tag, fact.filed))
            rest = {"start": part.end + timedelta(days=1), "val": year.val - part.val}
            derived.append(year.model_copy(update={**rest, "derived": True}))
    return facts + derived


def _unlike_tags(facts: list[_Fact]) -> dict[str, set[tuple[str, str]]]:
    """Returns, by filing, the pairs of tags that measure different things.

    Two tags are known to do so if the filing gives them different values for the same period.
    """
    by_period = defaultdict(list)
    for fact in facts:
        by_period[fact.accn, fact.start, fact.end].append(fact)
    unlike: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for same_period in by_period.values():
        for one, other in permutations(same_period, 2):
            if one.val != other.val and one.tag != other.tag:
                unlike[one.accn].add((one.tag, other.tag))
    return unlike
