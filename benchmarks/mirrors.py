"""Syncs many markets from a loopback copy: `python -m benchmarks.mirrors [MARKETS]`.

Each sync is a process of its own, so that its memory and CPU leave out the copy's.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sqlalchemy import event

from modelrank.config.settings import Home
from modelrank.fleet.startup import live_fleet
from modelrank.mirrors.sync import sync_mirrors

RULES = "This market resolves by the official record of the event. " * 25
COLUMNS = ("service", "sync", "requests", "statements", "cpu_s", "longest_write_s", "peak_mb")


def measure(home):
    fleet = live_fleet(Home(home))
    statements, began, writes = [], [], [0.0]

    def note(_connection, _cursor, statement, *_):
        statements.append(statement)
        if statement == "BEGIN IMMEDIATE":
            began.append(time.perf_counter())

    engine = fleet.ledger.engine
    event.listen(engine, "before_cursor_execute", note)
    event.listen(engine, "commit", lambda _: writes.append(time.perf_counter() - began[-1]))
    start = time.process_time()
    (synced,) = sync_mirrors(fleet.ledger, fleet.settings, fleet.clock)
    cpu = time.process_time() - start
    print(
        json.dumps([len(statements), round(cpu, 1), round(max(writes), 2), peak_mb(), synced.done])
    )


def peak_mb():
    """On Linux, getrusage would count the parent's memory at the fork."""
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) // 1000
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1_000_000


def sync(name, label, copy, home):
    copy.requests.clear()
    command = [sys.executable, "-m", "benchmarks.mirrors", "--measure", str(home)]
    *figures, done = json.loads(subprocess.check_output(command))
    print(*(f"{x:<16}" for x in (name, label, len(copy.requests), *figures)), done, sep="")


def main(count):
    from tests.support.home import UserHome
    from tests.support.mirrors import Services

    print(*(f"{x:<16}" for x in COLUMNS), sep="")
    for name in ("polymarket", "kalshi"):
        with Services() as outside, tempfile.TemporaryDirectory() as folder:
            home, copy = Path(folder), outside.copies[name]
            UserHome(home).configure(mirrors=outside.settings(name, max_markets=count))
            markets = [copy.add(str(n), rules=RULES, event=f"e{n // 4}") for n in range(count)]
            sync(name, "all new", copy, home)
            for market in markets[::2]:
                market.price = 0.6
            sync(name, "half moved", copy, home)
            for market in markets:
                copy.resolve(market.id, "YES")
            sync(name, "all resolved", copy, home)
            sync(name, "all watched", copy, home)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(Path(sys.argv[2]))
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
