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
    title: Name
    measure: Measure = "level"
    unit: str = ""
    decimals: int = Field(default=2, ge=0, le=6)
    # "end" suits only a statistic that nobody can know before its period is over.
    closes: Literal["start", "end"] = "start"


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
    # Unset, it is on where two different models can settle what is drafted.
    enabled: bool | None = None
    mandates_per_night: int = Field(default=8, ge=1, le=200)
    per_mandate: int = Field(default=2, ge=1, le=8)
    max_days: int = Field(default=30, ge=3, le=366)
    trading_hours: int = Field(default=48, ge=1, le=720)
    # Names from [[models]], in order of preference. By default: hosted ones, cheapest first.
    models: tuple[str, ...] = ()


class Plugin(Service):
    module: str = Field(pattern=r"^\w+(\.\w+)*$")


class Questions(Section):
    enabled: bool = True
    hour_utc: int = Field(default=2, ge=0, le=23)
    rungs: int = Field(default=5, ge=1, le=8)
    min_trading_hours: int = Field(default=24, ge=1, le=720)
    cancel_after_days: int = Field(default=30, ge=1, le=366)
    queue_days: int = Field(default=14, ge=1, le=366)
    series: tuple[Series, ...] = Field(default_factory=_default_series)
    fomc_meetings: tuple[date, ...] = tuple(
        date.fromisoformat(f"{year}-{day}")
        for year, days in _MEETINGS.items()
        for day in days.split()
    )
    coins: tuple[Code, ...] = ("BTC", "ETH", "SOL")
    companies: tuple[Code, ...] = ("AAPL", "MSFT", "NVDA", "AMZN", "GOOGL", "META", "TSLA")
    drugs: tuple[Name, ...] = ("Keytruda", "Opdivo", "Dupixent", "Imfinzi", "Rinvoq", "Enhertu")
    trial_sponsors: tuple[Name, ...] = ("Pfizer", "Eli Lilly", "Novo Nordisk", "AstraZeneca")
    agencies: tuple[Name, ...] = (
        "securities-and-exchange-commission",
        "centers-for-medicare-medicaid-services",
        "food-and-drug-administration",
        "energy-department",
    )
    news: News = Field(default_factory=News)
    plugins: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")], Plugin] = Field(
        default_factory=dict
    )
