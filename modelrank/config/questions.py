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
    """A FRED series. A daily one is asked about on Wednesdays."""
    title: Name
    """What a question calls it."""
    measure: Measure = "level"
    """All but `level` need a monthly or quarterly series."""
    unit: str = ""
    """Written after each threshold."""
    decimals: int = Field(default=2, ge=0, le=6)
    """The value is rounded to this before it is compared."""
    closes: Literal["start", "end"] = "start"
    """`end` trades through the period. It suits only a statistic that nobody can watch as it
    forms."""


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


# The last day of each scheduled meeting. No service offers these, so they need renewing.
_MEETINGS = {
    2026: "01-28 03-18 04-29 06-17 07-29 09-16 10-28 12-09",
    2027: "01-27 03-17 04-28 06-09 07-28 09-15 10-27 12-08",
}


class News(Section):
    enabled: bool | None = None
    """Unset, it is on with two different models. With one, a person decides every question."""
    mandates_per_night: int = Field(default=8, ge=1, le=200)
    """One call each, and one for each question that reaches the search."""
    per_mandate: int = Field(default=2, ge=1, le=8)
    """Questions at most."""
    max_days: int = Field(default=30, ge=3, le=366)
    """Until a question's deadline."""
    trading_hours: int = Field(default=48, ge=1, le=720)
    """At most."""
    models: tuple[str, ...] = ()
    """The first drafts, and the first two that reply judge. Else hosted ones, cheapest
    first."""


class Plugin(Service):
    module: str = Field(pattern=r"^\w+(\.\w+)*$")
    """What to import."""


class Questions(Section):
    enabled: bool = True
    """False generates nothing on schedule. Open questions still resolve."""
    hour_utc: int = Field(default=2, ge=0, le=23)
    """The nightly hour. A missed night is made up at the next start."""
    rungs: int = Field(default=5, ge=1, le=8)
    """The most in a ladder."""
    min_trading_hours: int = Field(default=24, ge=1, le=720)
    """The least time that a new question has to trade."""
    cancel_after_days: int = Field(default=30, ge=1, le=366)
    """From when the answer was due."""
    queue_days: int = Field(default=14, ge=1, le=366)
    """The least time that a person gets."""
    series: tuple[Series, ...] = Field(default_factory=_default_series)
    """Yours replace the eleven bundled ones."""
    fomc_meetings: tuple[date, ...] = tuple(
        date.fromisoformat(f"{year}-{day}")
        for year, days in _MEETINGS.items()
        for day in days.split()
    )
    """Each meeting's last day. `status` says when they run out."""
    coins: tuple[Code, ...] = ("BTC", "ETH", "SOL")
    """An empty list turns a kind off, here and below."""
    companies: tuple[Code, ...] = ("AAPL", "MSFT", "NVDA", "AMZN", "GOOGL", "META", "TSLA")
    """Tickers."""
    drugs: tuple[Name, ...] = ("Keytruda", "Opdivo", "Dupixent", "Imfinzi", "Rinvoq", "Enhertu")
    """Brand names or ingredients."""
    trial_sponsors: tuple[Name, ...] = ("Pfizer", "Eli Lilly", "Novo Nordisk", "AstraZeneca")
    """As ClinicalTrials.gov names them."""
    agencies: tuple[Name, ...] = (
        "securities-and-exchange-commission",
        "centers-for-medicare-medicaid-services",
        "food-and-drug-administration",
        "energy-department",
    )
    """As the Federal Register's links spell them."""
    news: News = Field(default_factory=News)
    plugins: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")], Plugin] = Field(
        default_factory=dict
    )
