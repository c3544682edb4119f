"""A full refresh of the board, against fetching the same rows through the database driver.

    python -m benchmarks.refresh FOLDER [--bets 1000000]

Builds two ledgers in FOLDER, one a tenth of the other, or reuses them. Each timing is the least
CPU time of several fresh processes. Exits 1 if a target is missed.
"""

import argparse
import os
import resource
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

from benchmarks.big_ledger import build
from modelrank.config.clock import SystemClock
from modelrank.config.settings import Home, Settings
from modelrank.leaderboard import snapshots
from modelrank.ledger.database import Ledger


def fetch(home: Path) -> None:
    """In batches that are dropped at once, which is the driver at its fastest."""
    with closing(sqlite3.connect(home / "ledger.db")) as connection:
        for table in ("bets", "forecasts", "panel_answers"):
            cursor = connection.execute(f"SELECT * FROM {table}")
            while cursor.fetchmany(2000):
                pass


def refresh(home: Path) -> None:
    with Ledger(Home(home).ledger_url) as ledger:
        snapshots.refresh(ledger, Settings(), SystemClock().now())


def _timed(work, home: Path) -> tuple[float, float]:
    started = time.process_time()
    work(home)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - started, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def measure(work, home: Path, repeats: int) -> tuple[float, float]:
    """CPU seconds, and the peak of memory in GB."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        return min(pool.map(_timed, [work] * repeats, [home] * repeats))


def command_seconds(*arguments: str) -> float:
    before = os.times()
    # Without this, importing LiteLLM also downloads its price list.
    env = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "MODELRANK_DATABASE_URL": ""}
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=env)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def ledger_of(folder: Path, bets: int) -> Path:
    home = folder / str(bets)
    if not home.exists():
        unfinished = folder / f"{bets}.part"
        with Ledger(Home(unfinished).ledger_url) as ledger:
            build(ledger, bets, panels=True)
        unfinished.rename(home)
    Ledger(Home(home).ledger_url).close()  # so that no timing includes a migration
    return home


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bets", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    large, tenth, small = (ledger_of(given.folder, n) for n in (given.bets, given.bets // 10, 1000))
    fetching, _ = measure(fetch, large, given.repeats)
    seconds, memory = measure(refresh, large, given.repeats)
    fewer, _ = measure(refresh, tenth, given.repeats)
    board, usage, litellm = (
        min(command_seconds(*command) for _ in range(given.repeats))
        for command in (
            ("-m", "modelrank", "--home", str(small), "board"),
            ("-m", "modelrank", "--help"),
            ("-c", "import litellm"),
        )
    )
    results = [
        (f"refresh {seconds:.1f} s ÷ fetch {fetching:.1f} s", seconds / fetching, 3),
        ("peak memory in GB", memory, 1.5),
        (f"refresh {seconds:.1f} s ÷ that of a tenth {fewer:.2f} s", seconds / fewer, 12),
        (f"board {board:.2f} s ÷ import litellm {litellm:.2f} s", board / litellm, 1 / 3),
        (f"--help {usage:.2f} s ÷ import litellm {litellm:.2f} s", usage / litellm, 1 / 3),
    ]
    for what, value, most in results:
        print(f"{what}: {value:.2f} (at most {most:.3g})")
    sys.exit(any(value > most for _, value, most in results))


if __name__ == "__main__":
    main()
