import pytest

from modelrank.config.errors import InputError
from modelrank.feeds.tape import read_tape
from tests.support.events import option, rung
from tests.support.home import sighting


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        ([option("A", outcome="YES"), option("B", outcome="YES")], "3: is YES, as is line 2"),
        ([rung(1), rung(2) | {"threshold": ""}], "3: threshold is empty"),
        ([option("A"), option("B") | {"label": " a"}], '3: label "a" is also on line 2'),
        ([option("\u00e9"), option("B") | {"label": "e\u0301"}], '3: label "\u00e9" is also on'),
        ([rung(1), rung(2) | {"threshold": "1.0"}], "3: has the same threshold"),
        ([rung(1), rung("2026-05-01")], "3: threshold and that on line 2 must both be"),
        ([rung(1), rung(2, direction="up")], '3: direction "up" is not above or below'),
        ([option("A"), rung(2, event="cup")], "3: form differs from line 2"),
        ([option("A") | {"group": ""}], "2: has a form but no group"),
        ([option(x, outcome="NO", exhaustive="yes") for x in "AB"], "2: the choice .* exhaustive"),
    ],
)
def test_a_faulty_event_is_refused_with_its_lines(user, rows, fault):
    with pytest.raises(InputError, match=fault):
        read_tape(user.tape(rows))


def test_a_leg_is_described_once_and_in_any_letter_case(user):
    rows = [rung("5 %", form="Ladder", direction="BELOW"), sighting("rate-5 %", day=2), rung(7)]
    seen = [(x.group, x.membership.label) for x in read_tape(user.tape(rows)).listings]
    assert seen == [("rate", "below 5"), ("rate", "above 7"), ("rate", "below 5")]


def test_a_ladder_that_settles_out_of_order_is_kept_with_a_warning(user):
    tape = read_tape(user.tape([rung(1, outcome="NO"), rung(2, outcome="YES")]))
    assert "settles out of order" in tape.remarks[0]


@pytest.mark.slow
def test_an_exported_tape_holds_the_same_events(user):
    said = {"model": "m", "probability": 0.4, "wakeup": "w"}
    rows = [option(x, exhaustive="true", event_title="Who?", **said) for x in ("Zed", "=Ann")]
    rows += [rung(day, direction="before", **said) for day in ("2026-05-01", "1 March 2026")]
    user.run("replay", user.tape(rows))
    again = read_tape(user.write("again.csv", user.run("export", "tape").out))
    assert {x.id: x.membership.label for x in again.listings} == {
        "cup-Zed": "Zed",
        "cup-=Ann": "=Ann",
        "rate-2026-05-01": "before 2026-05-01",
        "rate-1 March 2026": "before 2026-03-01",
    }
    assert again.calls[0].probabilities["cup-Zed"] == 0.5
    listed = [(x["label"], x["exhaustive"]) for x in user.export("events")]
    assert [label for label, _ in listed][2:] == ["before 2026-03-01", "before 2026-05-01"]
    assert listed[0] == ("Zed", "true")


def test_a_faulty_row_is_not_taken_for_a_missing_winner(user):
    rows = [option(x, outcome="NO", exhaustive="true") for x in "AB"]
    rows.append(option("C", outcome="YES") | {"price": "n/a"})
    with pytest.raises(InputError) as refused:
        read_tape(user.tape(rows))
    assert [problem.line for problem in refused.value.problems] == [4]


def test_a_name_is_the_same_however_its_accents_are_stored(user):
    joined = "caf\u00e9"
    apart = "cafe\u0301"
    rows = [rung(1, event=joined), rung(1, event=apart, day=2), rung(2, event=apart)]
    listings = read_tape(user.tape(rows)).listings
    assert {(x.id, x.group) for x in listings} == {(f"{joined}-{n}", joined) for n in (1, 2)}


def test_a_leg_that_a_mistyped_group_leaves_alone_is_named(user):
    tape = read_tape(user.tape([rung(1), rung(2), rung(3) | {"group": "rate."}]))
    assert tape.remarks == [
        'Warning: "rate." on line 4 has only one leg. Check its group.',
        'Warning: "rate" and "rate." differ only in punctuation, and count as two groups.',
    ]
