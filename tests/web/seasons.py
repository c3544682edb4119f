"""Ledgers for the site to show."""

import random
from datetime import UTC, datetime

from modelrank.leaderboard import snapshots
from modelrank.ledger.database import Ledger
from tests.support.home import sighting

HOSTILE = '"><script>alert(1)</script><img src=x onerror=alert(2)> {{ 7*7 }} href="/fleet"'


def season(user, markets=60):
    """A replay in which "seer" is right, "fool" is wrong, and "unpriced" has no known cost."""
    rng, rows = random.Random(1), []
    for n in range(markets):
        happens = rng.random() < 0.5
        outcome = {"outcome": "YES" if happens else "NO"} if n % 10 else {}
        for day, (model, right, cost) in enumerate(
            (("seer", 0.8, 0.02), ("fool", 0.3, 0.01), ("unpriced", 0.6, "")), 1
        ):
            said = {"probability": round(right if happens else 1 - right, 2), "cost_usd": cost}
            if model != "unpriced" or n < 5:
                rows.append(sighting(f"q{n}", day, model=model, **said, **outcome))
    user.configure().run("replay", user.tape(rows))
    return user


def snapshot(user, time=None):
    with Ledger(user.home.ledger_url) as ledger:
        return snapshots.refresh(ledger, user.home.settings(), time or datetime.now(UTC)).address
