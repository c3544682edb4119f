"""A tape of recorded forecasts, against the first release: `python -m benchmarks.recorded [ROWS]`.

Five models forecast each market, fifty new markets a day, and each ends within a month. The CPU is
that of the whole `replay` command, imports included. Both releases replay 3,500 rows, and their
boards must agree. This one then replays a tenth of ROWS (100,000), and ROWS. It needs git.
"""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
from datetime import date, timedelta
from math import isclose
from pathlib import Path

from tests.support.home import ROOT, UserHome

RELEASE = "86baddb"
MODELS = 5
MARKETS_A_DAY = 50
COMPARED_ROWS = 3500
TARGET = 1 / 3
# The most that a row may cost on the long tape, against the short one.
LINEAR = 1.5
FIGURES = ("bets", "resolved", "total", "spend_usd", "brier", "resolved_per_usd")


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


def replay(code, tape_rows):
    """Seconds of CPU, and the board's rows."""
    with tempfile.TemporaryDirectory() as folder:
        user = UserHome(Path(folder)).configure()
        command = [sys.executable, "-m", "modelrank", "--home", folder]
        options = {"cwd": code, "env": os.environ | {"PYTHONPATH": str(code)}, "check": True}
        tape = user.tape(list(tape_rows))
        before = cpu_of_children()
        subprocess.run([*command, "replay", tape], capture_output=True, **options)
        seconds = cpu_of_children() - before
        board = subprocess.run([*command, "board", "--json"], capture_output=True, **options)
    return seconds, json.loads(board.stdout)["models"]


def cpu_of_children():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def main(longest=100_000):
    archive = subprocess.check_output(["git", "archive", RELEASE, "modelrank"], cwd=ROOT)
    with tempfile.TemporaryDirectory() as released:
        subprocess.run(["tar", "x"], input=archive, cwd=released, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", released], check=True)
        before, their_board = replay(released, rows(COMPARED_ROWS))
    now, our_board = replay(ROOT, rows(COMPARED_ROWS))
    agree = all(
        isclose(ours[figure], theirs[figure], rel_tol=1e-6)
        for ours, theirs in zip(our_board, their_board, strict=True)
        for figure in FIGURES
    )
    print(f"{COMPARED_ROWS:,} rows: {now:.1f} s of CPU against {before:.1f}, or {now / before:.2f}")
    print(f"The boards {'agree' if agree else 'DIFFER'}", flush=True)
    per_row = []
    for count in (int(longest) // 10, int(longest)):
        per_row.append(replay(ROOT, rows(count))[0] / count)
        print(f"{count:,} rows: {per_row[-1] * 1000:.2f} ms a row", flush=True)
    is_met = agree and now <= TARGET * before and per_row[1] <= LINEAR * per_row[0]
    return 0 if is_met else "Missed."


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
