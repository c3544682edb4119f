"""Settings for generated questions and their resolution."""

from datetime import date
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from modelrank.config.section import Section
from modelrank.config.sources import Service

Code = Annotated[
    str, StringConstraints(strip_whitespace=True, to_upper=True, pattern=r"^\s*[\w.-]{1,40}\s*$")
]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
Measure = Literal["level", "change", "percent", "yearly"]


class Series(Section):
    id: Code
    """The id of a data series at FRED, the St. Louis Fed's database, such as `"UNRATE"`. Questions
    on a daily series ask about its value on a Wednesday.
    """
    title: Name
    """The words for the series in a question, such as `"the US unemployment rate"`."""
    measure: Measure = "level"
    """What is asked about: the series' `level`, its `change` or `percent` change from the period
    before, or its `yearly` percent change. All but `level` need a monthly or quarterly series.
    """
    unit: str = ""
    """The text that a question puts right after each number, such as `"%"` or `" dollars a
    barrel"`.
    """
    decimals: int = Field(default=2, ge=0, le=6)
    """The number of decimals to which the published value is rounded before it is compared with a
    question's threshold.
    """
    closes: Literal["start", "end"] = "start"
    """Whether trading closes at the `start` or the `end` of the period that is asked about. Use
    `end` only for a statistic that nobody can watch as it forms.
    """


def _default_series() -> tuple[Series, ...]:
    statistics: list[tuple[str, str, Measure, str, int]] = [
        ("UNRATE", "the US unemployment rate", "level", "%", 1),
        ("PAYEMS", "the change in US nonfarm payroll jobs", "change", " thousand", 0),
        ("CPIAUCSL", "monthly US CPI inflation", "percent", "%", 1),
        ("CPIAUCNS", "annual US CPI inflation", "yearly", "%", 1),
        ("RSAFS", "the monthly growth of US retail sales", "percent", "%", 1),
        ("ICSA", "US initial jobless claims", "level", "", 0),
    ]
    prices = [
        ("DGS10", "the 10-year US Treasury yield", "%"),
        ("MORTGAGE30US", "the average US 30-year mortgage rate", "%"),
        ("DCOILWTICO", "the WTI crude oil spot price", " dollars a barrel"),
        ("DHHNGSP", "the Henry Hub natural gas spot price", " dollars per million Btu"),
        ("PCOPPUSDM", "the average world copper price", " dollars a tonne"),
    ]
    return (
        *(
            Series(id=code, title=title, measure=measure, unit=unit, decimals=places, closes="end")
            for code, title, measure, unit, places in statistics
        ),
        *(Series(id=code, title=title, unit=unit) for code, title, unit in prices),
    )


# These are the last days of the Federal Reserve's scheduled rate meetings. No service that we read
# lists them, so later years must be added here.
_MEETINGS = {
    2026: "01-28 03-18 04-29 06-17 07-29 09-16 10-28 12-09",
    2027: "01-27 03-17 04-28 06-09 07-28 09-15 10-27 12-08",
}


class News(Section):
    enabled: bool | None = None
    """Whether a model drafts questions from the news. If unset, this is on when two different
    models are available to judge the outcomes. With only one, a person must decide every question.
    """
    mandates_per_night: int = Field(default=8, ge=1, le=200)
    """How many strategies get news questions drafted for them each night. Each costs one model
    call, and one more for each draft that is checked against a search.
    """
    per_mandate: int = Field(default=2, ge=1, le=8)
    """The most news questions that are drafted for one strategy in a night."""
    max_days: int = Field(default=30, ge=3, le=366)
    """The furthest ahead, in days, that a news question's deadline may be."""
    trading_hours: int = Field(default=48, ge=1, le=720)
    """The most hours for which a news question stays open for trading."""
    models: tuple[str, ...] = ()
    """The names of the `[[models]]` that handle news questions. The first drafts them, and the
    first two that reply judge their outcomes. If empty, all models are used: hosted before local,
    and the cheapest first.
    """


class Plugin(Service):
    module: str = Field(pattern=r"^\w+(\.\w+)*$")
    """The Python module to import for [your own kind of question](extending.md), such as
    `"quakes"`.
    """


class Questions(Section):
    enabled: bool = True
    """Whether `modelrank run` [generates its own questions](questions.md) each night. If false,
    questions that are already open are still resolved.
    """
    hour_utc: int = Field(default=2, ge=0, le=23)
    """The hour of the day, in UTC, at which questions are generated. A missed night is made up when
    `modelrank run` next starts.
    """
    rungs: int = Field(default=5, ge=1, le=8)
    """The most thresholds that are asked about one figure, such as a coin's price. Each threshold
    is a market of its own.
    """
    min_trading_hours: int = Field(default=24, ge=1, le=720)
    """A new question is opened only if it can be traded for at least this many hours."""
    cancel_after_days: int = Field(default=30, ge=1, le=366)
    """A question that is still undecided this many days after its answer was due is cancelled."""
    queue_days: int = Field(default=14, ge=1, le=366)
    """The least number of days that a person gets to decide a question which its source could not
    settle, before the question is cancelled.
    """
    series: tuple[Series, ...] = Field(default_factory=_default_series)
    """The economic data series to ask about, each given as a `[[questions.series]]` table. Your
    list replaces the eleven bundled ones.
    """
    fomc_meetings: tuple[date, ...] = tuple(
        date.fromisoformat(f"{year}-{day}")
        for year, days in _MEETINGS.items()
        for day in days.split()
    )
    """The last day of each Federal Reserve meeting whose rate decision is asked about. `modelrank
    status` says when the list runs out.
    """
    coins: tuple[Code, ...] = ("BTC", "ETH", "SOL")
    """The coins whose prices are asked about. An empty list turns these questions off."""
    companies: tuple[Code, ...] = ("AAPL", "MSFT", "NVDA", "AMZN", "GOOGL", "META", "TSLA")
    """The tickers of the companies whose quarterly revenue and earnings are asked about. An empty
    list turns these questions off.
    """
    drugs: tuple[Name, ...] = ("Keytruda", "Opdivo", "Dupixent", "Imfinzi", "Rinvoq", "Enhertu")
    """The drugs, by brand name or ingredient, for which FDA approval of a new use is asked about.
    An empty list turns these questions off.
    """
    trial_sponsors: tuple[Name, ...] = ("Pfizer", "Eli Lilly", "Novo Nordisk", "AstraZeneca")
    """The sponsors whose clinical trials are asked about, named as on ClinicalTrials.gov. An empty
    list turns these questions off.
    """
    agencies: tuple[Name, ...] = (
        "securities-and-exchange-commission",
        "centers-for-medicare-medicaid-services",
        "food-and-drug-administration",
        "energy-department",
    )
    """The US agencies whose proposed rules are asked about, spelled as in the Federal Register's
    links. An empty list turns these questions off.
    """
    news: News = Field(default_factory=News)
    plugins: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")], Plugin] = Field(
        default_factory=dict
    )
