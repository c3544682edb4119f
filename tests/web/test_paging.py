"""Paging through a ledger that several workers are writing to."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from modelrank.ledger.tables import Bet, Call, Forecast, Wakeup
from tests.support.models import forecasting
from tests.web.test_api import every_page

WORKERS = ("ants", "bees", "crabs")
ROUNDS = 5
LISTS = {"wakeups": Wakeup, "forecasts": Forecast, "bets": Bet, "calls": Call}


@pytest.mark.slow
def test_rows_written_between_pages_neither_repeat_nor_hide_any(world, model, site):
    model.behaviour = forecasting(lambda *_: 57)
    for name in WORKERS:
        world.user.mandate(name, f"---\nkeywords: {name}\n---\nCount them.\n")
    world.configure(model.entry(), wakeup={"review_hours": 0})
    client = site(world.user)
    start = Barrier(len(WORKERS) + 1, timeout=120)

    def work(name):
        start.wait()
        world.wake(name)

    seen = {kind: [] for kind in LISTS}
    with ThreadPoolExecutor(len(WORKERS)) as workers:

        def write_while(read):
            # The clock stands still, so that only ids tell the rows of one round apart.
            world.pass_time(hours=1)
            world.offer(*(f"{name} {world.clock.now():%H}" for name in WORKERS))
            working = [workers.submit(work, name) for name in WORKERS]
            start.wait()
            read()
            for each in working:
                each.result()

        def read_one_more_of_each():
            for kind, rows in pages.items():
                seen[kind].append(next(rows)["id"])

        for _ in range(2):
            write_while(lambda: None)
        before = {kind: {row.id for row in world.rows(table)} for kind, table in LISTS.items()}
        pages = {kind: every_page(client, f"/api/{kind}?limit=1") for kind in LISTS}
        for _ in range(ROUNDS):
            write_while(read_one_more_of_each)

    for kind, table in LISTS.items():
        ids = seen[kind] + [row["id"] for row in pages[kind]]
        written = {row.id for row in world.rows(table)}
        assert len(ids) == len(set(ids))
        assert before[kind] <= set(ids) < written, kind
        assert {row["id"] for row in every_page(client, f"/api/{kind}?limit=7")} == written
