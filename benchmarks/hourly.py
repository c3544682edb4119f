"""A tape whose markets resolve hourly: `python -m benchmarks.hourly [ROWS] [DECIMALS]`.

Five models forecast each market, with probabilities of DECIMALS (2) places. Five new markets are
seen each hour, and each ends on the hour within two days, so every curve is refitted at nearly
every instant. The CPU is that of the whole `replay` command, for a tenth of ROWS (50,000) and ROWS.
"""

import random
import sys
from datetime import UTC, datetime, timedelta

from benchmarks.recorded import MODELS, replay_seconds

MARKETS_AN_HOUR = 5
# The most that ten times the rows may cost, as a multiple of the CPU.
TARGET = 12


def rows(count, decimals=2):
    rng = random.Random(0)
    for market in range(count // MODELS):
        time = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(hours=market // MARKETS_AN_HOUR)
        price = round(rng.uniform(0.05, 0.95), 3)
        sighting = {
            "id": f"m{market}",
            "question": f"Will number {market} happen?",
            "time": time.isoformat(),
            "price": price,
            "closes_at": (time + timedelta(hours=rng.randint(2, 48))).isoformat(),
            "outcome": "YES" if rng.random() < price else "NO",
        }
        for model in range(MODELS):
            said = round(min(0.99, max(0.01, rng.gauss(price, 0.1))), decimals)
            yield sighting | {"model": f"model-{model}", "probability": said, "cost_usd": 0.01}


def main(longest=50_000, decimals=2):
    seconds = []
    for count in (longest // 10, longest):
        seconds.append(replay_seconds(rows(count, decimals)))
        print(f"{count:,} rows: {seconds[-1]:.1f} s of CPU", flush=True)
    growth = seconds[1] / seconds[0]
    print(f"Ten times the rows cost {growth:.1f} times the CPU")
    return 0 if growth <= TARGET else "Missed."


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
