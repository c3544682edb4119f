"""Reads time zones as people write them: "UTC-5", "(GMT+05:30)", "ET", "Europe/Paris".

dateutil reads "UTC-5" as POSIX does, five hours ahead of UTC, so zones are removed from a text
before dateutil parses it.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

# CST, IST and BST are left out: each stands for several zones.
_PLACES = {
    "America/New_York": ("ET", "EST", "EDT"),
    "America/Chicago": ("CT", "CDT"),
    "America/Denver": ("MT", "MST", "MDT"),
    "America/Los_Angeles": ("PT", "PST", "PDT"),
    "Europe/Berlin": ("CET", "CEST"),
    "Asia/Tokyo": ("JST",),
    "Asia/Seoul": ("KST",),
    "Asia/Hong_Kong": ("HKT",),
}
_ABBREVIATIONS = {name: place for place, names in _PLACES.items() for name in names}
_UNIVERSAL = ("UTC", "GMT", "UT", "Z")
_WRITTEN = re.compile(
    rf"""[(\[]?(?<![a-z/])
    (?P<name>[a-z]{{2,}}(?:/[a-z][a-z_]*(?:-[a-z_]+)*)+(?:[+-]\d\d?)?
        |{"|".join([*_UNIVERSAL, *_ABBREVIATIONS])})(?![a-z])
    (?:\s*(?P<sign>[+-])\s*(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?(?![\d.:/-]))?
    [)\]]?(?:\s*\([a-z ]+\))?  # a browser adds "(Eastern Standard Time)"
    """,
    re.IGNORECASE | re.VERBOSE,
)


class UnclearZone(ValueError):
    """A time zone cannot be determined. The message ends a sentence that starts with the text."""


@dataclass(frozen=True)
class Zone:
    name: str
    offset: timedelta | None = None

    def apply(self, time: datetime) -> datetime:
        """Returns `time` in this zone.

        `time` was parsed from the rest of the text, which may hold its own offset: "16:20 -0500
        EST".
        """
        if self.offset is not None:
            if time.utcoffset() not in (None, self.offset):
                raise UnclearZone("has two offsets from UTC")
            return time.replace(tzinfo=timezone(self.offset))
        if time.tzinfo:
            return time
        if self.name.upper() in _UNIVERSAL:
            return time.replace(tzinfo=UTC)
        return self._by_local_clocks(time)

    def _by_local_clocks(self, time: datetime) -> datetime:
        name = self.name.upper()
        if name not in _places():
            raise UnclearZone(f"has an unknown time zone, {self.name}")
        place = ZoneInfo(_places()[name])
        readings = [time.replace(tzinfo=place, fold=fold) for fold in (0, 1)]
        # "EST" in July is refused, since only some who write it mean standard time.
        if name in _ABBREVIATIONS and len(name) > 2:
            kept = readings[0].tzname()
            readings = [reading for reading in readings if reading.tzname() == name]
            if not readings:
                raise UnclearZone(f"falls on a day when clocks there keep {kept}, not {name}")
        if len({reading.utcoffset() for reading in readings}) > 1:
            raise UnclearZone("falls in the hour in which the clocks change")
        return readings[0]


@cache
def _places() -> dict[str, str]:
    """Returns the IANA name of every time zone, keyed by its upper-case name or abbreviation."""
    return {place.upper(): place for place in available_timezones()} | _ABBREVIATIONS


def split_zone(text: str) -> tuple[str, Zone | None]:
    """Returns the text without the time zone that it names, and that zone or None."""
    text = re.sub("[\u2212\u2013]", "-", text)
    if not (found := _WRITTEN.search(text)):
        return text, None
    rest = f"{text[: found.start()]} {text[found.end() :]}".strip()
    if not found["sign"]:
        return rest, Zone(found["name"])
    offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
    if offset > timedelta(hours=14):
        raise UnclearZone("is over 14 hours from UTC")
    return rest, Zone(found["name"], -offset if found["sign"] == "-" else offset)
