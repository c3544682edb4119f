"""Each page of the site on a large ledger, against the same page on one a hundredth of the size.

    python -m benchmarks.pages FOLDER [--bets 1000000]

Builds both ledgers in FOLDER, or reuses them, and stores a snapshot in each as the fleet would. The
two sites are asked in turn over loopback, and a timing is the least CPU time of several requests,
the client's included. Whole tables as CSV are not pages, and are left out. Exits 1 if a page takes
over three times as long on the large ledger.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import httpx

from benchmarks.big_ledger import START, YEAR
from benchmarks.refresh import ledger_of
from modelrank.config.clock import VirtualClock
from modelrank.config.settings import Home
from modelrank.leaderboard import snapshots
from modelrank.ledger.database import Ledger
from modelrank.web.server import serving

MOST = 3
# Before the ledger's last wakeups, so that the live view has much recent work to count.
NOW = START + YEAR + timedelta(days=15)
PAGES = """/ /?all_time=true /?window=1 /snapshots /snapshots/{snapshot} /models/{model} /method
/data
/strategies /strategies/{strategy} /positions?strategy={strategy} /markets /markets?status=paid
/markets?status=open /markets?status=closed /markets?q=event /markets?q=absent /markets/{market}
/wakeups /wakeups?model={model} /wakeups?status=failed /wakeups?strategy={strategy}
/wakeups?model={model}&strategy={strategy} /wakeups/{wakeup} /forecasts /forecasts?model={model}
/forecasts?market={market} /bets /bets?after=2000 /bets?model={model}&strategy={strategy}
/bets?model={model}&market={market} /fleet /api/leaderboard /api/models/{model} /api/markets
/api/wakeups /api/bets /downloads/leaderboard.csv"""


@contextmanager
def site_at(path: Path) -> Iterator[tuple[httpx.Client, dict[str, str]]]:
    """A client, and the ids to fill its addresses with."""
    home = Home(path)
    with Ledger(home.ledger_url) as ledger:
        with ledger.read() as session:
            last = snapshots.latest(session)
            due = not last or last.mark != snapshots.mark(session, home.settings(), NOW)
        if due:
            snapshots.refresh(ledger, home.settings(), NOW)
        with (
            serving(home, port=0, clock=VirtualClock(NOW)) as url,
            httpx.Client(base_url=url, timeout=600) as client,
        ):
            latest = client.get("/api/snapshots").json()["items"][0]["address"]
            yield client, client.get("/api/bets").json()["items"][0] | {"snapshot": latest}


def milliseconds(client: httpx.Client, address: str) -> float:
    started = time.process_time()
    client.get(address).raise_for_status()
    return 1000 * (time.process_time() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bets", type=int, default=1_000_000)
    parser.add_argument("--only", default="", help="time the addresses that hold this text")
    parser.add_argument("--repeats", type=int, default=5)
    given = parser.parse_args()
    sizes, ratios = (given.bets // 100, given.bets), {}
    few, many = (ledger_of(given.folder, bets) for bets in sizes)
    with site_at(few) as small, site_at(many) as large:
        print(f"{'ms at this many bets':46}{sizes[0]:>10,}{sizes[1]:>11,}  ratio")
        for page in (page for page in PAGES.split() if given.only in page):
            turns = [
                [milliseconds(client, page.format(**ids)) for client, ids in (small, large)]
                for _ in range(given.repeats)
            ]
            fast, slow = map(min, zip(*turns, strict=True))
            ratios[page] = slow / fast
            print(f"{page:46}{fast:10.1f}{slow:11.1f}{ratios[page]:7.2f}", flush=True)
    worst = max(ratios, key=ratios.get)
    print(f"The worst is {worst}: {ratios[worst]:.2f} (at most {MOST})")
    sys.exit(ratios[worst] > MOST)


if __name__ == "__main__":
    main()
