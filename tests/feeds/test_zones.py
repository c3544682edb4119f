import pytest

from modelrank.config.clock import iso
from modelrank.feeds import parsing


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"2027-02-24 16:20{zone}"
            for zone in (
                *(" UTC-5", " UTC -5", " UTC - 05:00", " utc-0500", "UTC-5", " GMT-5", " (UTC-5)"),
                *(" UTC\u22125", "\u221205:00", " -5", " -0500", "-05", " -05:00 UTC"),
                *(" EST", " ET", " est", " (EST)", " EST-5", " -0500 EST", " -0500 (EST)"),
                *(" America/New_York", "-05:00[America/New_York]", " Etc/GMT+5"),
                *(" America/Port-au-Prince", " america/new_york", " US/EASTERN"),
            )
        ),
        "2027-02-25 02:50 UTC+5:30",
        "2027-02-25 02:50 GMT+530",
        "2027-02-24 22:20 CET",
        "2027-02-24 15:20 CST -0600",
        "2027-02-24 21:20 UTC",
        "2027-02-24 21:20 UTC+0",
        "2027-02-24 21:20:00 +0000 UTC",
        "24-Feb-2027 21:20Z",
        "24/Feb/2027 21:20 GMT",
        "Feb 24, 2027 1:20 PM PT",
        "4:20 PM UTC-5 on 24 February 2027",
        "Wed Feb 24 16:20:00 EST 2027",
        "Wed Feb 24 2027 16:20:00 GMT-0500 (Eastern Standard Time)",
    ],
)
def test_every_way_of_writing_a_zone(text):
    assert iso(parsing.time(text)) == "2027-02-24T21:20:00Z"


def test_a_place_keeps_summer_time():
    assert iso(parsing.time("2027-07-01 16:20 ET")) == "2027-07-01T20:20:00Z"
    assert iso(parsing.time("2027-11-07 01:30 EST")) == "2027-11-07T06:30:00Z"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2027-02-24 16:20 IST", "ambiguous time zone, IST"),
        ("2027-02-24 16:20 MSK+3", "ambiguous time zone, MSK"),
        ("2027-02-24 16:20 Mars/Olympus", "unknown time zone"),
        ("2027-07-01 16:20 EST", "keep EDT, not EST"),
        ("2027-11-07 01:30 ET", "the clocks change"),
        ("2027-02-24 16:20+01:00 UTC-5", "two offsets"),
        ("2027-02-24 16:20 UTC+25", "over 14 hours"),
        ("2027-02-24 16:20 UTC+5.5", "not a date or time"),
        ("2027-02-24 16:20 ET PT", "time zone"),
    ],
)
def test_an_unclear_zone_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parsing.time(text)
