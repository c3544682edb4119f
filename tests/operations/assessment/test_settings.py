"""What an operator is told about the settings, and about edits to them."""

import re

import pytest

from modelrank.config import logs
from tests.support.watched import on_sqlite


@pytest.mark.slow
@on_sqlite
def test_refused_settings_are_told_until_they_are_mended(fleet):
    fleet.user.write("modelrank.toml", "budget = {usd_per_day = 'lots'}\n")
    fleet.run(40)
    for text in (fleet.page(), fleet.firing()["settings"], fleet.user.attempt("status").err):
        assert "settings have a fault" in text and "usd_per_day" in text
    fleet.configure()
    fleet.run(40)
    assert fleet.firing() == {}


@on_sqlite
def test_a_reload_logs_what_it_changed(fleet, monkeypatch):
    pool = fleet.model.entry(attempts=1, usd_per_day=2), fleet.model.entry("big")
    fleet.configure(*pool, budget={"usd_per_day": 77})
    events = []
    monkeypatch.setattr(logs, "sinks", [events.append])
    fleet.run(10)
    (changes,) = (event["changes"] for event in events if event["event"] == "reloaded")
    assert "models.big added" in changes and "models.small.usd_per_day from None to 2" in changes
    assert re.search(r"budget.usd_per_day from [\d.]+ to 77", changes)
