"""Kills workers under load: `python -m benchmarks.crashes [KILLS] [SEED] [DATABASE]`.

On each database, two workers run 70 strategies that crowd ten markets. One of them is killed with
SIGKILL at a random moment and replaced; one time in five the moment falls in its start or its
recovery. Then a worker runs until every strategy has woken again, and the ledger is checked
against itself and against the requests that the model received.
"""

import random
import sys
import time

from modelrank.ledger.tables import Bet, Reservation
from tests.support.fleet import Rig, scratch_home, until


def crash(user, kills, seed, strategies=70):
    dice, seen, in_flight = random.Random(seed), set(), 0
    with Rig(user, strategies, run={"worker_timeout_seconds": 30}) as rig:
        workers = [rig.start(), rig.start()]
        for done in range(1, kills + 1):
            if dice.random() < 0.8:
                victim = rig.ready(workers.pop(0))
                rig.progress(2)
                until(rig.unfinished)
            else:
                victim = workers.pop()
            time.sleep(dice.uniform(0, 1))
            seen |= rig.bets()
            rig.kill(victim)
            in_flight += bool(rig.unfinished())
            workers.append(rig.start())
            print(f"kill {done} of {kills}, {len(seen):,} bets", file=sys.stderr)
        rig.all_wake_again()
        rig.stop(*workers)
        rig.check()
        assert seen and seen <= rig.bets()
        return {
            "kills": kills,
            "with wakeups in flight": in_flight,
            "wakeups": rig.finished(),
            "bets": rig.count(Bet),
            "calls cut off before their reply was stored": rig.count(Reservation),
        }


def main(kills=100, seed=1, only=None):
    for database in [only] if only else ["sqlite", "postgresql"]:
        with scratch_home(database) as user:
            figures = crash(user, int(kills), int(seed))
        shown = ", ".join(f"{label}: {value:,}" for label, value in figures.items())
        print(f"{database}: every check holds. {shown}.", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
