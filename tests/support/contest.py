"""A recorded tape on which three models answer the same markets."""

import random

from tests.support.home import sighting

EDGES = {"seer": (0.25, 0.08), "dabbler": (0.0, 0.01), "fool": (-0.1, 0.03)}


def contest_rows(markets=70):
    """Each model leans towards the outcome by its edge, at its own cost for two markets.

    Some answers are holds, unreadable or missing. The first pair of markets has no outcome, and
    the second is decided long before its close, which the tape does not reach.
    """
    rng, rows = random.Random(2), []
    for pair in range(markets // 2):
        about = {"category": ("Sport", "politics", "")[pair % 3], "group": f"g{pair}" * (pair > 25)}
        if pair == 1:
            about |= {"closes_at": "2026-12-01T00:00:00Z", "resolved_at": "2026-01-29T00:00:00Z"}
        prices = {f"q{pair}{x}": round(rng.uniform(0.3, 0.7), 2) for x in "ab"}
        happens = {market: rng.random() < price for market, price in prices.items()}
        for model, (edge, cost) in EDGES.items():
            lapse = {5: "hold", 6: "", 7: None}.get(pair, 0) if model == "dabbler" else 0
            for market, price in prices.items() if lapse is not None else ():
                view = price + edge * (2 * happens[market] - 1) + rng.uniform(-0.04, 0.04)
                said = {"model": model, "probability": round(view, 2) if lapse == 0 else lapse}
                said |= {"cost_usd": cost, "wakeup": f"{model}-{pair}"}
                outcome = ("NO", "YES")[happens[market]] if pair else ""
                rows.append(
                    sighting(market, 1 + pair % 28, price, **about, **said, outcome=outcome)
                )
    return rows


def contest(user, markets=70):
    user.configure().run("replay", user.tape(contest_rows(markets)))
    return user
