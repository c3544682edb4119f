"""A month under a virtual clock: `python -m benchmarks.soak [DAYS] [STRATEGIES] [DATABASE]`.

One real worker, with all its jobs, is ticked every three simulated hours and left to finish. Each
strategy wakes every six hours. Each day eight markets open and those of five days ago resolve.
The loopback model runs in this process too, and forgets its requests. Memory is the resident set
from /proc. It fails if the last third of the run adds over 5% to the most memory or the most rows
in the engine's tables that came before.
"""

import gc
import os
import sys
import threading
import time
from pathlib import Path

from sqlalchemy import inspect

from modelrank.fleet.live.worker import Worker
from modelrank.ledger import schema
from modelrank.ledger.tables import Bet
from tests.support.fleet import Rig, scratch_home

MARKETS_A_DAY, DAYS_OPEN, STEP_HOURS, ALLOWED_GROWTH = 8, 5, 3, 1.05


def resident_mb():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def engine_rows(ledger):
    place, ours = "main" if ledger.is_sqlite else "dbos", schema.metadata().tables
    with ledger.read() as session:
        run = session.connection().exec_driver_sql
        names = set(inspect(session.connection()).get_table_names(place)) - set(ours)
        return sum(run(f"SELECT count(*) FROM {place}.{name}").scalar() for name in names)


def live_a_day(world, worker, day):
    world.offer(*(f"d{day}-{n}" for n in range(MARKETS_A_DAY)), days=DAYS_OPEN)
    for n in range(MARKETS_A_DAY if day > DAYS_OPEN else 0):
        world.propose(f"d{day - DAYS_OPEN}-{n}", "YES" if n % 2 else "NO")
    for _ in range(24 // STEP_HOURS):
        world.pass_time(hours=STEP_HOURS)
        # Twice, since wakeups that were missed wait for the jobs that fetch prices.
        for _ in range(2):
            worker.tick()
            while worker.engine.in_flight():
                time.sleep(0.1)


def soak(user, days, strategies):
    memory, rows = [], []
    with Rig(user, strategies, 0, "every 6h", 0, virtual=True) as rig:
        with Worker(user.home, rig.world.clock) as worker:
            gc.freeze()
            print("day  wakeups    bets      MB  threads  engine rows")
            for day in range(1, days + 1):
                live_a_day(rig.world, worker, day)
                rig.model.requests.clear()
                memory.append(resident_mb())
                rows.append(engine_rows(worker.ledger))
                work = f"{day:3} {rig.finished():8} {rig.count(Bet):7}"
                load = f"{memory[-1]:7.1f} {threading.active_count():8} {rows[-1]:12}"
                print(work, load, flush=True)
        user.run("audit")
        assert rig.finished() >= 3.9 * days * strategies
    for figures in (memory, rows):
        assert figures[-1] <= ALLOWED_GROWTH * max(figures[: days * 2 // 3]), figures


def main(days=30, strategies=70, database="sqlite"):
    with scratch_home(database) as user:
        soak(user, int(days), int(strategies))


if __name__ == "__main__":
    main(*sys.argv[1:])
