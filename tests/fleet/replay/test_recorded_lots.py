"""Recorded calls are played in lots, which must change nothing but the speed."""

import random

import pytest

from modelrank.fleet.replay import recorded
from tests.support.home import UserHome, sighting

TABLES = ("markets", "bets", "forecasts", "calls", "wakeups", "answers", "payouts")


def rows():
    """Shared strategies and groups, calls on several markets, and prices that differ in a day."""
    rng = random.Random(1)
    return [
        sighting(
            f"q{n}",
            day,
            price=0.3 + day / 20 + (model == "c") * 0.1,
            group=f"g{n // 4}",
            outcome="YES" if n % 3 else "NO",
            resolved_at=f"2026-01-{2 + n % 5:02}T12:00:00Z",
            model=model,
            strategy=f"s{n // 6}",
            wakeup=f"{model}-{day}-{n // 2}",
            probability=round(rng.random(), 2),
            cost_usd=0.01,
        )
        for day in (1, 2, 3, 4)
        for model in "abc"
        for n in range(12)
        if day <= 2 + n % 5
    ]


def ledger_after(user):
    user.configure(calibration={"min_markets": 1}).run("replay", user.tape(rows()))
    user.run("audit")
    return [[{k: rounded(x) for k, x in row.items()} for row in user.export(t)] for t in TABLES]


def rounded(cell):
    try:
        return round(float(cell), 6)
    except ValueError:
        return cell


@pytest.mark.slow
def test_lots_give_the_ledger_that_single_calls_give(any_user, tmp_path, monkeypatch):
    together = ledger_after(any_user)
    assert any(row["raw"] != row["calibrated"] for row in together[2])
    monkeypatch.setattr(recorded, "BATCH", 1)
    assert ledger_after(UserHome(tmp_path / "single")) == together


@pytest.mark.slow
def test_a_replay_that_broke_off_within_a_lot_resumes_to_the_same_ledger(tmp_path, monkeypatch):
    expected, broken = ledger_after(UserHome(tmp_path / "a")), UserHome(tmp_path / "b")
    act_on = recorded.act_on

    def failing(account, wakeup, *rest):
        if wakeup.id == "c-2-3":
            raise OSError("No space left on device")
        return act_on(account, wakeup, *rest)

    with monkeypatch.context() as patch, pytest.raises(AssertionError, match="No space"):
        patch.setattr(recorded, "act_on", failing)
        ledger_after(broken)
    assert ledger_after(broken) == expected
