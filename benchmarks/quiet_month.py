"""Does a healthy fleet raise anything? `python -m benchmarks.quiet_month [DAYS]`.

The default fleet of `benchmarks.ninety_days` is assessed at the end of each hour's work.
"""

import sys
import tempfile
import time
from collections import Counter
from statistics import median

from benchmarks import ninety_days
from modelrank.fleet.live.jobs import run_job
from modelrank.fleet.live.presence import Presence, Seat
from modelrank.operations.assessment.assess import assess


def main(days=30):
    states = Counter()
    raised = {}
    seconds = []
    presence = None

    def look(lineup):
        nonlocal presence
        fleet = lineup.fleet
        presence = presence or Presence(fleet.ledger, Seat("here-1", 1, folder), fleet.clock)
        presence.beat(lineup.digest, 60)
        run_job(lineup, "close")
        began = time.process_time()
        with fleet.ledger.read() as session:
            found = assess(session, fleet.settings, fleet.clock.now())
        seconds.append(time.process_time() - began)
        states[found.state] += 1
        for key, message in found.messages().items():
            if raised.setdefault(key, message) is message:
                print(f"{fleet.clock.now():%m-%d %H:%M} {key}: {message}", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        ninety_days.main(folder, days, runs=1, each_hour=look)
    print(f"Hours in each state: {dict(states)}")
    print(f"One assessment: {median(seconds) * 1000:.0f} ms of CPU at the median")
    return "Missed." if raised else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
