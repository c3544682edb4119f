"""A mandate's own files: what the model reads of them, and what the public does not."""

import json

import pytest

from modelrank.feeds.own_files import read_own_file
from modelrank.ledger.tables import Wakeup
from modelrank.router.prices import message_tokens

MANDATE = "---\ngeneralist: true\nfiles: notes.md, hives.csv\n---\nCount the hives.\n"
SECRET = "Quillfeather"
TABLE = f"site,hives\n{SECRET},12\nMoor,7\n"


def keep_bees(world, model, table=TABLE, **settings):
    world.user.write("notes.md", f"# Bees\n\n{SECRET} swarmed in May.\n")
    world.user.write("hives.csv", table)
    world.user.mandate("general", MANDATE)
    world.configure(model.entry(), **settings).offer("honey")
    world.wake()
    return {item["own_file"]: item for item in world.rows(Wakeup)[-1].evidence}


@pytest.mark.parametrize(
    "text",
    [
        TABLE.replace(",", ";"),
        TABLE.replace(",", "\t").replace("\n", "\r\n"),
        "\ufeffHives in 2026,\n,\n" + TABLE.replace("\n", "\n\n"),
        f'"site", "hives"\n"{SECRET}", "12"\nsite,hives\nMoor,7,',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(user, text):
    found = read_own_file(user.write("hives.csv", text))
    assert (found.header, found.parts) == ("site | hives", [f"{SECRET} | 12", "Moor | 7"])


def test_a_long_table_gives_the_rows_that_matter_and_both_ends(arena, model):
    rows = [f"{'honey farm' if n == 500 else 'field'} {n},{n}" for n in range(1000)]
    shown = keep_bees(arena, model, "\n".join(["site,hives", *rows]), evidence={"max_tokens": 300})
    lines = shown["hives.csv"]["text"].split("\n")
    assert (lines[0], lines[-1]) == ("field 0 | 0", "field 999 | 999")
    assert "honey farm 500 | 500" in lines
    assert shown["hives.csv"]["part"] == f"{len(lines)} of 1,000 lines"
    assert shown["notes.md"]["text"] == f"# Bees\n{SECRET} swarmed in May."
    assert 200 < message_tokens([{"": json.dumps(list(shown.values()))}]) <= 300


def test_files_are_read_anew_and_a_lost_one_stops_nothing(arena, model):
    keep_bees(arena, model)
    arena.user.write("notes.md", "All quiet.")
    (arena.user.path / "hives.csv").unlink()
    arena.offer("wax")
    assert arena.wake().status == "forecast"
    assert [item["text"] for item in arena.rows(Wakeup)[-1].evidence] == ["All quiet."]


@pytest.mark.slow
def test_only_the_operator_sees_them(any_arena, model, site, tmp_path):
    keep_bees(any_arena, model)
    user = any_arena.user
    paths = "/wakeups/general-1", "/api/wakeups/general-1", "/downloads/transcripts.csv"
    visitor = site(user)
    assert all(SECRET in visitor.get(path).text for path in paths)
    user.run("strategy", "try", "general")
    user.run("publish", tmp_path / "out")
    published = b"".join(p.read_bytes() for p in (tmp_path / "out").rglob("*") if p.is_file())
    assert b"Withheld" in published and SECRET.encode() not in published
    user.configure(model.entry(), site={"public": True})
    for path in paths:
        assert "Withheld" in visitor.get(path).text and SECRET not in visitor.get(path).text
    assert user.run("export", "transcripts").out.count(f"{SECRET} swarmed") == 2


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("../outside.md", "lies outside the home"),
        ("link.md", "lies outside the home"),
        ("modelrank.toml", "must be text"),
        ("missing.csv", "cannot be read"),
        ("huge.txt", "larger than the limit"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_its_line(user, name, cause):
    (user.path / "link.md").symlink_to(user.write("../outside.md", "Private."))
    user.write("huge.txt", "x" * 1_000_001)
    user.mandate("general", MANDATE.replace("notes.md, hives.csv", name))
    ran = user.configure().attempt("strategy", "check")
    assert ran.code == 1 and cause in ran.out + ran.err and "general.md:3" in ran.out + ran.err


@pytest.mark.parametrize(
    ("text", "header"),
    [
        (
            ",2025,,2026,\nsite,hives,kg,hives,kg\n",
            " | 2025 |  | 2026\nsite | hives | kg | hives | kg",
        ),
        (",Count\nsite,a,b,c,d\n", " | Count\nsite | a | b | c | d"),
        ("site,a,b,c,d\n,(n),(kg),(n),(kg)\n", "site | a | b | c | d\n | (n) | (kg) | (n) | (kg)"),
        ("```csv\nsite,a,b,c,d\n```\n", "site | a | b | c | d"),
    ],
)
def test_a_header_of_two_rows_is_kept_whole(user, text, header):
    found = read_own_file(user.write("hives.csv", f"{text}Moor,7,N/A,8,9\nFen,1,2,3,4\n"))
    assert (found.header, found.parts) == (
        header,
        ["Moor | 7 | N/A | 8 | 9", "Fen | 1 | 2 | 3 | 4"],
    )
