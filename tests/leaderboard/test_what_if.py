"""An ensemble scored from stored panels."""

import pytest

from tests.support.home import sighting
from tests.support.models import forecasting


@pytest.mark.slow
def test_it_scores_as_the_ensemble_does_once_entered(user, model):
    views = {"a": (20, 90, 55), "b": (70, 40, 35), "c": (85, 30, 60)}
    model.behaviour = forecasting(lambda market, name: views[name][int(market["question"][5])])
    trio = {"name": "trio", "models": list(views), "combine": "mean", "extremize": 1.5}
    panels = {"enabled": True}
    user.configure(*map(model.entry, views), entrants=[trio], panels=panels)
    rows = [sighting(str(n), 1 + n, 0.4, outcome="NO" if n else "YES") for n in range(3)]
    user.run("replay", user.tape(rows), "--yes")
    calls = len(model.requests)
    found = user.run("whatif", *views, "--combine", "mean", "--extremize", 1.5, "--json").json
    board = user.run("board", "--json").json["forecasters"]["models"]
    entered = next(row for row in board if row["model"] == "trio")
    for figure in ("markets", "skill", "margin", "paper_profit", "cost_usd"):
        assert found["ensemble"][figure] == pytest.approx(entered[figure])
    assert found["ensemble"]["markets"] == 3 and len(model.requests) == calls
    assert "in-sample" in user.run("whatif").out


@pytest.mark.slow
def test_a_hold_counts_against_the_majority_and_a_missing_row_drops_the_market(user):
    said = {"all": (0.6, 0.7, 0.9), "two": (0.6, "hold", 0.8), "one": (0.9, "hold", "hold")}
    rows = [
        sighting(market, model=name, probability=chance, cost_usd=0.01, outcome="YES")
        for market, chances in (said | {"missing": (0.9, 0.9)}).items()
        for name, chance in zip("abc", chances, strict=False)
    ]
    user.configure().run("replay", user.tape(rows))
    found = user.run("whatif", "--json").json
    assert found["ensemble"]["skill"] == pytest.approx((0.16 + 0.16 + 0) / 3)
    assert found["ensemble"]["usd_per_market"] == pytest.approx(0.03)
    assert found["members"][0]["model"] == "c"
    assert found["lead_over_best"]["difference"] == pytest.approx((0.32 - 0.45) / 3)
    assert "each entrant once" in user.attempt("whatif", "a", "A").err
    assert "a, b, c" in user.attempt("whatif", "z").err
