"""The durable fleet's rate against the ideal: `python -m benchmarks.throughput [SECONDS] [CASE]`.

`modelrank run` takes 32 wakeups at a time on each worker, against a loopback model that answers
in 2 s, so the ideal is 16 a second for each worker. Each wakeup forecasts eight markets and trades
most of them. Strategies fall due about twice as fast as they can be served, and the site and the
jobs run as usual. After a warm-up, finished wakeups are counted in the ledger for SECONDS. CPU is
the workers' own, read from /proc; the model and PostgreSQL share the machine. There is no target.
"""

import os
import sys
import time
from pathlib import Path

from tests.support.fleet import Rig, scratch_home

AT_A_TIME, MODEL_SECONDS = 32, 2.0
CASES = [
    ("SQLite", 70, 1),
    ("SQLite", 1000, 1),
    ("PostgreSQL", 70, 1),
    ("PostgreSQL", 1000, 1),
    ("PostgreSQL", 1000, 2),
]


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(user, strategies, number, seconds, delay=MODEL_SECONDS):
    ideal = number * AT_A_TIME / delay
    schedule = f"every {max(1, round(strategies / ideal / 3))}s"
    run = {"concurrency": AT_A_TIME}
    with Rig(user, strategies, 16, schedule, delay, run=run) as rig:
        workers = [rig.ready(rig.start()) for _ in range(number)]
        rig.progress(2 * number * AT_A_TIME)

        def reading():
            return rig.finished(), time.monotonic(), sum(map(cpu_seconds, workers))

        first = reading()
        time.sleep(seconds)
        wakeups, elapsed, cpu = (b - a for a, b in zip(first, reading(), strict=True))
        rig.stop(*workers)
        rig.check()
    rate = wakeups / elapsed
    each = cpu / wakeups * 1000
    return f"{rate:4.1f} a second, {rate / ideal:.0%} of ideal, {each:.0f} ms of CPU"


def main(seconds=30, case=None):
    for database, strategies, workers in CASES if case is None else [CASES[case]]:
        with scratch_home(database) as user:
            figures = measure(user, strategies, workers, seconds)
        print(f"{database:10} {strategies:4} strategies, {workers} x 32: {figures}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
