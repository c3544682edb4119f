from datetime import UTC, datetime

import pytest

from modelrank.config.errors import InputError
from modelrank.feeds import parsing
from modelrank.feeds.records import MarketVerdict
from modelrank.feeds.tape import read_tape
from tests.support.home import sighting

HEADER = "id,question,time,price,closes_at,outcome\n"
CLEAN = HEADER + "a,Rain?,2026-01-02,0.25,2026-01-31,YES\nb,Snow?,2026-01-03,0.5,2026-02-01,0.4\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "t.csv").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return read_tape(tmp_path / "t.csv")

    return read


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "My questions,,,\n\n" + CLEAN.replace("\nb", "\n,,,,,\n\nb"),
        CLEAN.replace(HEADER, "ID, Question, Time, Price, Closes At, Outcome\n").replace(
            "YES", "yes"
        ),
        CLEAN.replace("0.25", "25%").replace("YES", "1"),
        CLEAN.replace("2026-01-02", "2 Jan 2026").replace("2026-01-03", "1767398400"),
        CLEAN.replace("2026-01-02", "02/01/2026").replace("2026-01-31", "31/01/2026"),
        CLEAN.replace("2026-01-02", "1/2/2026 12:00 AM").replace("2026-01-31", "1/31/2026"),
        CLEAN.replace("2026-01-02", "2026-01-01T19:00:00-05:00"),
        HEADER + "".join(reversed(CLEAN.splitlines(True)[1:])),
        CLEAN.replace(HEADER, f"{HEADER},,(UTC),$,,\n") + "Total,,,0.75,,0.4\n",
        CLEAN.replace("0.25", "０．２５").replace("a,R", "ａ,R").replace("Rain?", "Rain?\xa0"),
        f"```csv\n{CLEAN}```\n",
        "".join(
            f"| {x.replace(',', ' | ')} |\n" for x in CLEAN.replace("\na", "\n---,:---\na").split()
        ),
        CLEAN.replace(HEADER, "market_id,question,timestamp,price,endDate,resolution\n"),
        CLEAN.replace("time", "date,time").replace("-02,", "-02,00:00,").replace("-03,", "-03,,"),
        CLEAN.replace("2026-01-02", "2026-01-02 12-AM").replace("2026-01-03", "202601030000"),
        CLEAN.replace("2026-01-02", "2026-01-02_00-00-00").replace(
            "2026-01-03", f"1767398400{0:09}"
        ),
    ],
)
def test_a_tape_as_people_save_it_reads_like_a_clean_one(read, saved):
    assert read(saved) == read(CLEAN)


@pytest.mark.parametrize("word", ["NA", "NaN", "#N/A", "NULL"])
def test_a_word_for_an_empty_cell_is_one(read, word):
    text = (
        "id,question,time,price,closes_at,outcome,resolved_at,group,background,"
        "model,probability,cost_usd,wakeup,strategy,call_status\n"
        "NA,Rain?,2026-01-02,0.25,2026-01-31,_,_,_,_,_,_,_,_,_,_\n"
        "b,Snow?,2026-01-02,0.25,N/A,_,_,_,_,m,_,_,_,_,_\n"
        "b,Snow?,2026-01-03,0.25,N/A,_,_,_,_,null,0.5,_,_,_,_\n"
    )
    tape = read(text.replace("N/A", word).replace(",_", f",{word}"))
    assert tape == read(text.replace(",_", ","))
    assert (tape.listings[0].id, [call.model for call in tape.calls]) == ("NA", ["m", "null"])


def test_ids_that_differ_only_in_case_are_warned_of(user):
    tape = user.tape([sighting("rain"), sighting("Rain"), sighting("snow")])
    assert '"rain" and "Rain" differ only in letter case' in user.run("markets", "import", tape).err
    assert len(user.export("markets")) == 3


def test_models_that_differ_only_in_case_are_warned_of(user):
    rows = [sighting(x, model=x, probability=0.5, group="g") for x in ("small", "Small")]
    assert "count as two models" in user.run("replay", user.tape(rows)).err


def test_outcomes_are_known_at_the_close_unless_stated(read):
    endings = read(CLEAN).endings
    assert (endings["a"].verdict, endings["b"].verdict) == (
        MarketVerdict("YES"),
        MarketVerdict("MKT", 0.4),
    )
    assert endings["a"].known_at == datetime(2026, 1, 31, tzinfo=UTC)


def test_every_fault_is_reported_with_its_line(read):
    rows = [
        'a,"Two\nlines?",2026-01-02,65,2026-01-31,',
        "b,Q?,03/04/2026,0.5,soon,maybe",
        "c,Q?,2026-01-02,0.5,2026-01-31,YES",
        "c,Q?,2026-01-02,0.6,2026-01-31,NO",
        "d,One, two?,2026-01-02,0.5,2026-01-31,NO",
    ]
    with pytest.raises(InputError) as raised:
        read(HEADER + "\n".join(rows))
    found = [(problem.line, problem.message) for problem in raised.value.problems]
    expected = [
        (2, "Write 0.65 or 65%"),
        (4, "not a date"),
        (4, "not YES, NO, CANCEL"),
        (4, "day or the month first"),
        (6, "another price"),
        (6, "differs from line 5"),
        (7, "7 cells under 6"),
    ]
    assert [line for line, _ in found] == [line for line, _ in expected]
    assert all(part in text for (_, text), (_, part) in zip(found, expected, strict=True))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no column named"),
        (HEADER, "no rows"),
        (CLEAN.replace("price", "cost"), ":1: no column named price"),
        (CLEAN.replace("Snow", "Neig\xe9").encode("latin-1"), ":3: is not UTF-8"),
        (CLEAN.replace("outcome", "price"), "two columns"),
        (CLEAN.replace("YES", '"YES'), ":2:"),
    ],
)
def test_a_file_that_is_no_tape_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.slow
def test_recorded_rows_become_calls(user):
    rows = [
        sighting("a", model="m", probability=0.7, cost_usd=0.02, wakeup="w"),
        sighting("b", model="m", probability="30%", cost_usd=0.02, wakeup="w"),
        sighting("a", 2, model="m", probability="Hold", cost_usd=0.01),
        sighting("a", 3, model="m", cost_usd=0.03),
        sighting("a", 4, model="m"),
        sighting("a", 5, price=0.9),
    ]
    user.run("replay", user.tape(rows))
    calls = [(c["strategy"], c["status"], c["cost_usd"]) for c in user.export("calls")]
    assert calls == [
        ("m", "ok", "0.02"),
        ("m", "hold", "0.01"),
        ("m", "invalid", "0.03"),
        ("m", "error", ""),
    ]
    assert user.board()["m"]["spend_usd"] == pytest.approx(0.06)
    assert [market["price"] for market in user.export("markets")] == ["0.9", "0.5"]


def test_a_formula_is_exported_as_text_and_read_back_whole(user):
    user.run("replay", user.tape([sighting(question="=SUM(A1)", model="@m", probability=0.1)]))
    assert user.export("markets")[0]["question"] == "'=SUM(A1)"
    assert user.export("bets")[0]["model"] == "'@m"
    again = read_tape(user.write("again.csv", user.run("export", "tape").out))
    assert (again.listings[0].question, again.calls[0].model) == ("=SUM(A1)", "@m")


@pytest.mark.parametrize(
    ("text", "comma", "value"),
    [
        ("1,234.5", None, 1234.5),
        ("1.234,5", None, 1234.5),
        ("1 234", None, 1234),
        ("0,002", None, 0.002),
        ("$1.234", None, 1.234),
        ("1,234", False, 1234),
        ("1,234", True, 1.234),
        ("1.234", True, 1234),
    ],
)
def test_numbers_in_either_convention(text, comma, value):
    assert parsing.number(text, decimal_comma=comma) == value


@pytest.mark.parametrize("text", ["1,234", "nan", "inf", "1_0", "1.2.3", ""])
def test_an_ambiguous_or_false_number_is_refused(text):
    with pytest.raises(ValueError):
        parsing.number(text)


@pytest.mark.parametrize("text", ["March 2026", "12:30", "2026-02-30", "2026-01-02 10:00 CST", "5"])
def test_an_incomplete_or_false_time_is_refused(text):
    with pytest.raises(ValueError):
        parsing.time(text)


@pytest.mark.parametrize(
    ("word", "verdict"),
    [
        ("Void", MarketVerdict("CANCEL")),
        ("annulled", MarketVerdict("CANCEL")),
        ("y", MarketVerdict("YES")),
        ("50-50", MarketVerdict("MKT", 0.5)),
        ("Pending", None),
    ],
)
def test_an_exchanges_own_words_for_an_outcome_are_read(read, word, verdict):
    ending = read(CLEAN.replace("YES", word)).endings.get("a")
    assert (ending and ending.verdict) == verdict


def test_a_fault_is_named_by_the_users_own_heading(read):
    with pytest.raises(InputError, match=r't.csv:2: Result "Lakers" is not YES'):
        read(CLEAN.replace("outcome", "Result").replace("YES", "Lakers"))


@pytest.mark.parametrize(
    ("price", "likely", "unlikely"), [(0.002, "No", "Yes"), (0.998, "Yes", "No")]
)
def test_outcomes_that_prices_contradict_in_bulk_are_refused(read, price, likely, unlikely):
    def history(outcomes):
        return HEADER + "".join(
            f"m{n},Q{n}?,2026-01-0{day},{seen},2026-01-31,{outcome}\n"
            for n, outcome in enumerate(outcomes)
            for day, seen in ((1, 0.4), (2, price))
        )

    assert len(read(history([unlikely] * 5 + [likely] * 25)).endings) == 30
    with pytest.raises(InputError, match=r"t.csv:3: 30 of the 30 .*names the side that was priced"):
        read(history([unlikely] * 30))


def test_a_spreadsheets_day_number_and_a_stray_stop_are_named(read):
    with pytest.raises(InputError, match="spreadsheet's day number"):
        read(CLEAN.replace("2026-01-31", "46053"))
    assert "differ only in punctuation" in read(CLEAN.replace("\nb,", "\na.,")).remarks[0]
