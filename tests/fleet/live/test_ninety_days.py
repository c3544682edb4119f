"""The start of benchmarks/ninety_days.py on a few markets, so that the study keeps running."""

import pytest

from benchmarks import ninety_days, season


@pytest.mark.slow
def test_one_day_reaches_its_markets_and_is_too_short_for_a_verdict(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(season, "KINDS", (("game", 12, 1, True),))
    monkeypatch.setattr(season, "ROWS_TO_TUNE", 20_000)
    assert ninety_days.main(tmp_path, days=1, runs=1) == "Missed."
    said = capsys.readouterr().out
    assert "100.0% were forecast" in said and "The first leader is None" in said
