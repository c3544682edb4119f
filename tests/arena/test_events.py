import io

import pytest

from modelrank.arena import predicting
from modelrank.arena.catalysts import load_types
from tests.support.arena import add_meeting, answer, board, entries
from tests.support.models import failure

CSV = """Catalysts for January

Type;Date;Title;Ticker;Segment;Candidates;Scales
Earnings;28.01.2026 21:20;Acme Q4;acme;Cloud;;revenue=100
;;;;;;
geopolitical;2026-01-30;Mayor;;;Red, Blue;
FOMC;2025-12-10 19:00;December;;;;
"""
TOML = """[[events]]
type = "earnings"
time = 2026-01-28T16:20:00-05:00
title = "Acme Q4"
ticker = "ACME"
segment = "Cloud"
scales = { revenue = 100 }

[[events]]
type = "geopolitical"
time = 2026-01-30
title = "Mayor"
candidates = ["Red", "Blue"]
"""


def listed(user):
    return {each["id"]: each for each in user.run("arena", "events", "--json").json["events"]}


def test_seven_types_are_bundled_and_a_user_adds_one(arena):
    assert len(load_types()) == 7
    (arena.user.path / "catalysts").mkdir()
    own = 'title = "Crop"\n[[fields]]\nname = "corn"\ndescription = "Yield."\nunit = "bushels"\n'
    arena.user.write("catalysts/crop.toml", own)
    assert "crop.toml:2: " in arena.user.attempt("arena", "types").err
    arena.user.write("catalysts/crop.toml", own + "scale = 5\n")
    assert "bushels" in arena.user.run("arena", "types").out
    arena.user.run("arena", "add", "crop", "WASDE", "--at", "2026-01-12")
    arena.user.write("catalysts/crop.toml", own + "scale = 50\n")
    assert listed(arena.user)["wasde"]["fields"][0]["scale"] == 5


@pytest.mark.parametrize(("name", "text"), [("c.csv", CSV), ("c.toml", TOML)])
def test_a_calendar_is_imported_once(arena, name, text):
    path = arena.user.write(name, text)
    assert "2 added" in arena.user.run("arena", "import", path).out
    assert "0 added, 0 changed, 2 unchanged" in arena.user.run("arena", "import", path).out
    events = listed(arena.user)
    fields = {each["name"]: each for each in events["acme-q4"]["fields"]}
    assert events["acme-q4"]["time"] == "2026-01-28T21:20:00Z"
    assert fields["revenue"]["scale"] == 100 and "Cloud" in fields["segment_revenue"]["description"]
    assert events["mayor"]["fields"][0]["choices"] == ["Red", "Blue"]


def test_a_bad_calendar_names_each_line_and_adds_nothing(arena):
    rows = "fomc,2026-02-01,Good\nmacro,2026-02-01,A\nfomc,02/03/2026,B\nfomc,2026-03-01,good\n"
    ran = arena.user.attempt(
        "arena", "import", arena.user.write("c.csv", f"type,time,title\n{rows}")
    )
    for fault in (':3: "macro" has several kinds', ':4: "02/03/2026" could', ":5: line 2 has"):
        assert fault in ran.err
    path = arena.user.write("c.toml", TOML.replace("candidates", "runners"))
    assert (
        ":9: geopolitical events have no runners" in arena.user.attempt("arena", "import", path).err
    )
    assert listed(arena.user) == {}


def test_scales_are_fixed_once_a_model_is_asked(arena, model):
    model.behaviour = lambda _: answer()
    user = arena.configure(model.entry()).user
    add_meeting(user)
    assert (
        "changed" in add_meeting(user, "FOMC", "2026-01-01T19:00Z", "--scales", "rate_change=4").out
    )
    user.run("arena", "predict")
    assert "fixed" in user.attempt("arena", "add", "fomc", "FOMC", "--at", "2026-01-01T19:00Z").err
    assert "has passed" in user.attempt("arena", "add", "fomc", "Old", "--at", "2025-01-01").err


@pytest.mark.slow
def test_actuals_are_corrected_by_new_entries(any_arena, model):
    model.behaviour = lambda _: answer()
    user = any_arena.configure(model.entry()).user
    add_meeting(user)
    user.run("arena", "predict")
    assert "not due" in user.attempt("arena", "actual", "fomc", "decision=hold").err
    any_arena.pass_time(days=1)
    assert user.attempt("arena", "actual", "fomc", "decision=cut", "tone=loud").code == 1
    assert board(user)["small"]["resolved"] == 0
    user.run("arena", "actual", "FOMC", "decision=hold")
    assert board(user)["small"]["avg_score"] == 0
    assert "needs its source" in user.attempt("arena", "actual", "fomc", "decision=cut").err
    rows = "Event,Field,Actual,Source\nfomc,Decision,Cut,The statement\nfomc,rate change,-50bp,\n"
    rows += "fomc,tone,NA,NA\n"
    ran = user.run("arena", "import-actuals", user.write("actuals.csv", rows))
    assert "1 recorded, 1 corrected, 0 unchanged, 1 empty" in ran.out
    assert board(user)["small"]["avg_score"] == 75
    history = [(a["value"], a["current"]) for a in listed(user)["fomc"]["actuals"]]
    assert history == [("HOLD", False), ("CUT", True), (-50, True)]
    user.run("arena", "actual", "fomc", "rate_change=withdrawn", "--source", "A typo")
    assert board(user)["small"]["avg_score"] == 100
    user.run("arena", "cancel", "fomc")
    assert board(user)["small"]["resolved"] == 0


def test_eps_must_say_whether_it_is_gaap(arena):
    arena.user.run("arena", "add", "earnings", "Q", "--at", "2026-01-02")
    arena.pass_time(days=2)
    assert "eps_gaap or eps_adjusted" in arena.user.attempt("arena", "actual", "q", "EPS=1.3").err


def test_a_prediction_stops_counting_if_the_event_had_come_early(arena, model):
    model.behaviour = lambda _: answer()
    user = arena.configure(model.entry()).user
    add_meeting(user)
    user.run("arena", "predict")
    user.run("arena", "move", "fomc", "2025-12-31")
    user.run("arena", "actual", "fomc", "decision=cut")
    assert entries(user)["small"]["score"] is None
    assert "cannot be moved" in user.attempt("arena", "move", "fomc", "2026-02-01").err


def test_adding_a_cancelled_event_again_leaves_it_cancelled(arena):
    add_meeting(arena.user)
    arena.user.run("arena", "cancel", "fomc")
    assert "still cancelled" in add_meeting(arena.user).out
    assert listed(arena.user)["fomc"]["status"] == "cancelled"


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_move_to_a_past_year_asks_first(arena, monkeypatch):
    user = arena.user
    add_meeting(user)
    assert "add --yes" in user.attempt("arena", "move", "fomc", "2025-01-01T19:00Z").err
    calendar = user.write("calendar.csv", "type,time,title\nfomc,2025-01-01T19:00Z,FOMC\n")
    assert "which has passed" in user.attempt("arena", "import", calendar).err
    for typed, year in (("n", "2026"), ("y", "2025")):
        monkeypatch.setattr("sys.stdin", Terminal(f"{typed}\n"))
        assert "Move it?" in user.attempt("arena", "move", "fomc", "2025-01-01T19:00Z").err
        assert listed(user)["fomc"]["time"].startswith(year)


@pytest.mark.parametrize("during_the_call", [False, True])
def test_a_move_into_the_past_and_back_locks_nothing(arena, model, during_the_call):
    user = arena.configure(model.entry(attempts=1)).user
    add_meeting(user)

    def backdate():
        user.run("arena", "move", "fomc", "2025-01-01T19:00Z", "--yes")
        return answer()

    model.behaviour = lambda _: backdate() if during_the_call else failure(500)
    predicting.tick(arena.router)
    backdate()
    predicting.tick(arena.router)
    assert (entries(user)["small"]["id"], entries(user)["small"]["status"]) == (None, "unasked")

    model.behaviour = lambda _: answer()
    user.run("arena", "move", "fomc", "2026-01-01T19:00Z")
    user.run("arena", "predict")
    assert entries(user)["small"]["status"] == "ok"
