"""The CPU for a row of recorded forecasts: `python -m benchmarks.recorded [ROWS]`.

Five models forecast each market, fifty new markets a day, and each ends within a month. The CPU is
that of the whole `replay` command, imports included. It replays a tenth of ROWS (100,000), and
then ROWS.
"""

import random
import resource
import subprocess
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

from tests.support.home import UserHome

MODELS = 5
MARKETS_A_DAY = 50
# The most that a row may cost on the long tape, against the short one.
LINEAR = 1.5


def rows(count):
    rng = random.Random(0)
    for market in range(count // MODELS):
        day = date(2025, 1, 1) + timedelta(days=market // MARKETS_A_DAY)
        price = round(rng.uniform(0.05, 0.95), 3)
        sighting = {
            "id": f"m{market}",
            "question": f"Will number {market} happen?",
            "time": day,
            "price": price,
            "closes_at": day + timedelta(days=rng.randint(2, 30)),
            "outcome": "YES" if rng.random() < price else "NO",
        }
        for model in range(MODELS):
            said = round(min(0.99, max(0.01, rng.gauss(price, 0.1))), 2)
            yield sighting | {"model": f"model-{model}", "probability": said, "cost_usd": 0.01}


def replay_seconds(tape_rows):
    """Returns the seconds of CPU that the `replay` command takes on these rows."""
    with tempfile.TemporaryDirectory() as folder:
        tape = UserHome(Path(folder)).configure().tape(list(tape_rows))
        command = [sys.executable, "-m", "modelrank", "--home", folder, "replay", tape]
        before = cpu_of_children()
        subprocess.run(command, capture_output=True, check=True)
        return cpu_of_children() - before


def cpu_of_children():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def main(longest=100_000):
    per_row = []
    for count in (int(longest) // 10, int(longest)):
        per_row.append(replay_seconds(rows(count)) / count)
        print(f"{count:,} rows: {per_row[-1] * 1000:.2f} ms a row", flush=True)
    return 0 if per_row[1] <= LINEAR * per_row[0] else "Missed."


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
