"""`grid score`, on files as people have them."""

import os
import shutil
import time

import numpy as np
import pytest

from modelrank.config.errors import InputError
from modelrank.grid.candle_files import read_candles
from modelrank.grid.cells import HOUR, stamp
from tests.support.grid import CALLS_HEADER, START, hourly, walk, write_candles
from tests.support.home import real_data

CALLS = f"""{CALLS_HEADER}
a,BTC,1H,1h,2024-01-01T00:00:00Z,long,80,1.5,1
a,BTCUSDT,1H,1h,2024-01-01T01:00:00Z,long,60,5,5
a,BTC,1H,1h,2024-01-01T02:00:00Z,sideways,90,,
b,BTC,4H,1h,2024-01-01T00:00:00Z,short,40,10,10
"""
SERIES = hourly(100, (102, 100, 101), 99.99, 99, 98, 98)


@pytest.fixture
def score(user):
    write_candles(user.path / "candles", SERIES)

    def run(calls=CALLS, *flags):
        file = user.write("calls.csv", calls)
        return user.attempt(
            "grid", "score", file, "--candles", user.path / "candles", *(flags or ["--json"])
        )

    run.candles = user.path / "candles" / "BTCUSDT_1h.csv"
    return run


def edit(path, change):
    path.write_text("\n".join(change(path.read_text().splitlines())) + "\n")


def test_the_figures(score):
    ran = score()
    b, a = ran.json["models"]
    assert (ran.err, a["model"], a["n"], a["accuracy"]) == ("", "a", 2, 0.5)
    assert a["profit"] == pytest.approx(1.5 - 0.05 - 0.05075 - 1 - 0.05 - 0.0495)
    assert (a["calibration_gap"], a["brier"]) == pytest.approx((-20, (0.04 + 0.36) / 2))
    assert (b["n"], b["accuracy"], b["calibration_gap"], b["brier"]) == (1, 1, None, None)
    assert b["bank"] == pytest.approx(10_000 + 2 - 0.05 - 0.049)


def test_the_table_has_the_references(score, user):
    out = score(CALLS, "--home", user.path).out
    assert "(always long)" in out
    assert "(coin flip)" in out


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(",", ";").replace("1.5", "1,5"),
        lambda text: "My calls\n\n" + text.replace("\n", "\n,,,,,,,,\n"),
        lambda text: (
            text.replace("long", " LONG ").replace("1H", "1h").replace("BTC,", "btc/usdt,")
        ),
        lambda text: text.replace("take_profit_pct", "takeProfitPct").replace("1.5,", "1.5%,"),
        lambda text: text.replace("2024-01-01T01:00:00Z", "2024-01-01 02:00+01:00"),
        lambda text: text + text,
    ],
)
def test_calls_as_people_save_them(score, resave):
    assert score(resave(CALLS)).json == score().json


@pytest.mark.parametrize(
    "answer",
    [
        "up,70,1,1",
        "long,101,1,1",
        "long,high,1,1",
        "long,nan,1,1",
        "long,70,0,1",
        "long,70,65000,1",
        "short,70,1,",
    ],
)
def test_an_invalid_answer_is_named_and_not_scored(score, answer):
    ran = score(f"{CALLS}c,BTC,1H,1h,2024-01-01T00:00:00Z,{answer}\n")
    assert "calls.csv:6: invalid answer, not scored" in ran.err
    c = ran.json["models"][-1]
    assert (c["model"], c["n"], c["accuracy"], c["profit"], c["invalid"]) == ("c", 0, None, 0, 1)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("c,BTC,1H,1d,2024-01-01,long,70,1,1", "1H on 1d is not a cell"),
        ("c,BTC,2H,1h,2024-01-01,long,70,1,1", 'horizon "2H" is not one of'),
        ("c,BTC,1H,1h,soon,long,70,1,1", 'slot "soon" is not a date'),
        (",BTC,1H,1h,2024-01-01,long,70,1,1", "model is empty"),
        ("a,BTC,1H,1h,2024-01-01,short,80,1.5,1", "line 2 has another answer"),
    ],
)
def test_a_faulty_row_is_refused_with_its_line(score, row, message):
    ran = score(f"{CALLS}{row}\n")
    assert (ran.code, ran.out) == (1, "")
    assert f"calls.csv:6: {message}" in ran.err


def test_lines_are_counted_through_long_files_and_quoted_breaks(score):
    rows = [f"c,BTC,1H,1h,{stamp(START + i * HOUR)},long,70,1,1" for i in range(1200)]
    rows[3] = '"two\nlines"' + rows[3][1:]
    assert (
        "calls.csv:1203: slot" in score("\n".join([CALLS_HEADER, *rows, "c,BTC,1H,1h,x,,,,"])).err
    )


def test_a_gap_is_named_and_its_forecasts_wait(score):
    edit(score.candles, lambda lines: lines[:4] + lines[5:])
    ran = score(CALLS + "b,ETH,1H,1h,2024-01-01,long,70,1,1\nb,BTC,1W,1d,2024-01-01,long,70,1,1\n")
    assert "BTC 1h: a gap of 1 missing candle from 2024-01-01T02:00:00Z" in ran.err
    assert "BTC: 2 forecasts wait for missing 1h candles" in ran.err
    assert "BTC: 1 forecast waits for candles after 2024-01-01T05:00:00Z" in ran.err
    assert "ETH: 1 forecast waits, since there are no candles" in ran.err
    assert [(m["n"], m["waiting"]) for m in ran.json["models"]] == [(2, 1), (0, 3)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2024-01-01T01:00:00Z,1,1,1,1,1", "conflicts with its duplicate at BTCUSDT_1h.csv:4"),
        ("2024-01-02T00:00:00Z,5,4,6,5,1", "high 4 is below low 6"),
        ("2024-01-02T00:00:00Z,0,0,0,0,1", "a price is not above zero"),
        ("2024-01-02T00:00:00Z,5,5,5,,1", "close is empty"),
        ("2024-01-02T00:59:59Z,5,5,5,5,1", "no 1h candle opens at"),
    ],
)
def test_a_faulty_candle_is_refused_with_its_line(score, row, message):
    edit(score.candles, lambda lines: [*lines, row])
    ran = score()
    assert (ran.code, ran.out) == (1, "")
    assert "BTCUSDT_1h.csv:8: " in ran.err
    assert message in ran.err


def test_a_candle_that_was_open_when_its_file_was_saved_settles_nothing(score):
    edit(score.candles, lambda lines: lines[:-1])
    assert "settle on the last candle" in score().err
    os.utime(score.candles, (START + 3.5 * HOUR,) * 2)
    ran = score()
    assert "BTCUSDT_1h.csv:6: the candle of 2024-01-01T03:00:00Z is unfinished" in ran.err
    assert ran.json["models"][1]["waiting"] == 1


def test_a_candle_that_is_still_open_is_left_out(tmp_path):
    folder = read_candles(write_candles(tmp_path, walk(5)), ["BTC"], START + 4 * HOUR + 1)
    assert len(folder.prices["BTC"].finest) == 4
    assert "unfinished" in folder.remarks[0]


def test_files_of_one_series_are_joined(tmp_path):
    series = walk(48)
    write_candles(tmp_path, series[:30], "BTC_USDT-1h-2024-01-01.csv")
    write_candles(tmp_path, series[24:], "btc-usd_1H.CSV")
    joined = read_candles(tmp_path, ["BTC"], time.time()).prices["BTC"].finest
    assert joined.values.tolist() == series.values.tolist()


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("ticker_first", [False, True])
def test_three_header_rows_and_a_live_last_row(tmp_path, separator, ticker_first):
    header = ["Price,Close,High,Low,Open,Volume", "Ticker" + 5 * ",BTC-USD"]
    lines = [
        *(reversed(header) if ticker_first else header),
        "Datetime,,,,,checked",
        "2024-01-01 16:00:00+00:00,3,4,1,2,9",
        "2024-01-01 17:00:00+00:00,5,6,2,3,9",
        "2024-01-01 18:00:00+00:00,6,6,5,5,9",
        "2024-01-01 18:52:32+00:00,6,6,6,6,0",
    ]
    (tmp_path / "BTC-USD_1h.csv").write_text("\n".join(lines).replace(",", separator))
    folder = read_candles(tmp_path, ["BTC"], time.time())
    assert folder.prices["BTC"].finest.values.tolist() == [[2, 4, 1, 3, 9], [3, 6, 2, 5, 9]]
    quote, unfinished = folder.remarks
    assert ":7: the row of 2024-01-01T18:52:32Z" in quote
    assert ":6: the candle of 2024-01-01T18:00:00Z is unfinished" in unfinished


def test_a_stray_time_before_the_last_row_is_refused(score):
    edit(score.candles, lambda lines: [*lines, "2024-01-01T02:52:32Z,5,5,5,5,1"])
    assert "no 1h candle opens at" in score().err


def test_a_row_without_prices_is_a_gap(score):
    edit(score.candles, lambda lines: [*lines[:4], lines[4][:20] + 5 * ",null", *lines[5:]])
    assert "a gap of 1 missing candle from 2024-01-01T02:00:00Z" in score().err


def test_xbt_is_read_as_btc_and_another_name_is_said_to_be_passed_over(score):
    expected = score().json
    renamed = score.candles.rename(score.candles.with_name("XBTUSD_1h.csv"))
    ran = score()
    assert (ran.json, "XBT are read as BTC" in ran.err) == (expected, True)
    renamed.rename(renamed.with_name("bitcoin_1h.csv"))
    assert "Passed over, since nothing asks for them: BITCOIN" in score().err


def test_models_that_differ_only_in_case_are_warned_of(score):
    assert '"a" and "A" differ only in letter case' in score(CALLS.replace("\nb,", "\nA,")).err


def test_a_folder_without_candles_is_refused(score):
    score.candles.rename(score.candles.with_name("prices.csv"))
    assert "holds no candle file" in score().err


def test_a_download_sites_file_reads_like_a_clean_one():
    saved, clean = (
        read_candles(real_data(name), ["ETH"], time.time())
        for name in ("candles-as-saved", "candles")
    )
    ours, theirs = saved.prices["ETH"].finest, clean.prices["ETH"].finest[:72]
    assert (ours.time.tolist(), saved.remarks) == (theirs.time.tolist(), [])
    np.testing.assert_array_equal(ours.values, theirs.values)


@pytest.mark.parametrize(("kind", "first_open"), [("spot", 68021.69), ("futures-um", 67992.7)])
def test_binances_dumps_read_with_or_without_a_header(tmp_path, kind, first_open):
    shutil.copy(real_data(f"candles-as-saved/binance-{kind}-BTCUSDT-1h-2024-10-28.csv"), tmp_path)
    series = read_candles(tmp_path, ["BTC"], time.time()).prices["BTC"].finest
    assert (len(series), stamp(series.time[0])) == (24, "2024-10-28T00:00:00Z")
    assert series.values[0, 0] == first_open


@pytest.mark.parametrize(
    ("header", "time_of"),
    [
        ("Date,Open,High,Low,Close", "2024-03-01 0{}-PM"),
        ("<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>", "2024.03.01,0{}:00 PM"),
        ("t,o,h,l,c", "2024-03-01T0{}:00:00-12:00"),
    ],
)
def test_a_vendors_headings_and_times_are_read(tmp_path, header, time_of):
    rows = [f"{time_of.format(hour)},5,6,4,5" for hour in (5, 6)]
    (tmp_path / "BTC_1h.csv").write_text("\n".join([header, *rows]))
    series = read_candles(tmp_path, ["BTC"], time.time()).prices["BTC"].finest
    assert series.time.tolist() == [1709312400, 1709316000]


def test_a_file_with_only_a_header_is_named(tmp_path):
    (tmp_path / "BTC_1h.csv").write_text("unix,open,high,low,close\n")
    folder = read_candles(tmp_path, ["BTC"], time.time())
    assert folder.remarks == [f"{tmp_path / 'BTC_1h.csv'}: has no candles under its header."]


def test_of_two_rows_that_differ_by_rounding_the_finer_is_kept(tmp_path):
    fine, rounded = "5.127494,5.2,5.004,5.115,10.55", "5.13,5.2,5,5.12,10.6"
    rows = zip((0, 0, 1, 1), (rounded, fine, fine, rounded), strict=True)
    text = "".join(f"{START + n * HOUR},{row}\n" for n, row in rows)
    (tmp_path / "BTC_1h.csv").write_text(f"unix,open,high,low,close,volume\n{text}")
    folder = read_candles(tmp_path, ["BTC"], time.time())
    assert folder.prices["BTC"].finest.values[:, 0].tolist() == [5.127494] * 2
    assert ["2 in this series" in remark for remark in folder.remarks] == [True]
    edit(tmp_path / "BTC_1h.csv", lambda lines: [x.replace("5.13,", "5.12,") for x in lines])
    with pytest.raises(InputError, match="conflicts with its duplicate"):
        read_candles(tmp_path, ["BTC"], time.time())
