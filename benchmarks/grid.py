"""Scoring a year of the full grid: `python -m benchmarks.grid [DAYS ...]`.

For each length it writes seeded hourly candles for five instruments, and a call from each of seven
models at every slot of all nine cells. `modelrank grid score --json` and `pandas.read_csv` on the
same files each run three times in a new process, in turns. The least processor time of each is
printed, both for the whole process and for the work alone, after its imports. Memory is the peak
resident size of the whole command.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from modelrank.config.grid import Grid
from modelrank.grid.cells import CELLS, DAY, HOUR, cadence, stamp
from modelrank.grid.scoring import COLUMNS

START = 1_672_531_200  # 2023-01-01
MODELS, RUNS = 7, 3
TIMED = """
import resource, sys, time
{}
began = time.process_time()
try:
    {}
finally:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(time.process_time(), time.process_time() - began, peak, file=sys.stderr)
"""
SCORE = TIMED.format(
    "from modelrank.cli.main import main; import modelrank.config.settings, modelrank.grid.scoring",
    "main('--home . grid score calls.csv --candles candles --json'.split())",
)
PANDAS = TIMED.format(
    "import glob, pandas",
    "[pandas.read_csv(name) for name in ['calls.csv', *glob.glob('candles/*')]]",
)


def write_candles(path: Path, days: int, rng: np.random.Generator) -> None:
    hours = 24 * (days + 31)
    close = 1000 * np.exp(np.cumsum(rng.normal(0, 0.006, hours)))
    open_, wicks = np.r_[1000, close[:-1]], 1 + rng.exponential(0.002, (2, hours))
    high, low = np.maximum(open_, close) * wicks[0], np.minimum(open_, close) / wicks[1]
    rows = np.column_stack([open_, high, low, close, rng.uniform(1, 9999, hours)]).round(2)
    with path.open("w") as file:
        print("timestamp,open,high,low,close,volume", file=file)
        for hour, row in enumerate(rows.tolist()):
            print(stamp(START + (hour - 1) * HOUR), *row, sep=",", file=file)


def write_calls(path: Path, days: int, rng: np.random.Generator) -> int:
    rules, count = Grid(), 0
    panel = [(f"model-{m}", coin) for coin in rules.instruments for m in range(MODELS)]
    with path.open("w") as file:
        print(*COLUMNS, sep=",", file=file)
        for slot in range(START, START + days * DAY, HOUR):
            for cell in (cell for cell in CELLS if slot % cadence(cell, rules.slot_hours) == 0):
                asked, reach = f"{','.join(cell)},{stamp(slot)}", (cell.seconds / HOUR) ** 0.5
                sides = rng.choice(["long", "short", "sideways"], len(panel), p=[0.45, 0.4, 0.15])
                stated = rng.integers(40, 96, len(panel)).tolist()
                distances = (reach * rng.uniform(0.2, 1.5, (len(panel), 2))).round(2).tolist()
                file.writelines(
                    f"{model},{coin},{asked},{side},{confidence},{target},{stop}\n"
                    for (model, coin), side, confidence, (target, stop) in zip(
                        panel, sides.tolist(), stated, distances, strict=True
                    )
                )
                count += len(panel)
    return count


def timed(code: str, folder: Path) -> tuple[list[float], str]:
    """Seconds in all, seconds of work and peak memory; and what was printed."""
    # The command sets the latter itself, but here NumPy is imported before it starts.
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=True)
    return [float(word) for word in done.stderr.splitlines()[-1].split()], done.stdout


def measure(days: int, folder: Path) -> None:
    rng = np.random.default_rng(days)
    (folder / "candles").mkdir()
    for coin in Grid().instruments:
        write_candles(folder / "candles" / f"{coin}USDT_1h.csv", days, rng)
    calls = write_calls(folder / "calls.csv", days, rng)
    runs = [(timed(SCORE, folder), timed(PANDAS, folder)) for _ in range(RUNS)]
    scored = json.loads(runs[0][0][1])["models"]
    assert sum(model["n"] + model["sideways"] for model in scored) == calls
    ours, theirs = np.min([[score[0], pandas[0]] for score, pandas in runs], axis=0)
    megabytes = ours[2] / (2**20 if sys.platform == "darwin" else 2**10)
    print(
        f"{days} days, {calls:,} calls: {megabytes:.0f} MB; "
        f"process {ours[0]:.2f} s against {theirs[0]:.2f} s ({ours[0] / theirs[0]:.1f}×); "
        f"work {ours[1]:.2f} s against {theirs[1]:.2f} s ({ours[1] / theirs[1]:.1f}×), "
        f"{ours[1] / calls * 1e6:.1f} µs a call",
        flush=True,
    )


if __name__ == "__main__":
    for length in map(int, sys.argv[1:] or (91, 182, 365, 730)):
        with tempfile.TemporaryDirectory() as scratch:
            measure(length, Path(scratch))
