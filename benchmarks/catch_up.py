"""A long catch-up: `python -m benchmarks.catch_up FORECASTBENCH_FOLDER [BRIEFS]`.

A recorded tape of 5,000 panels is replayed, each with four of ForecastBench's questions and a full
allowance of evidence, cut from the backgrounds of others. Then `modelrank catch-up` runs as a
process of its own, 16 calls at a time, against a loopback model that answers in 2 s. The busy share
is the time that calls spent at the model, over 16 times the span from the first call to the last.
Memory and CPU are the process's own, read from /proc.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlmodel import func, select

from benchmarks.throughput import cpu_seconds
from modelrank.config.settings import Settings
from modelrank.feeds.forecastbench import read_forecastbench
from modelrank.ledger.database import Ledger
from modelrank.ledger.tables.panels import PanelBrief
from tests.support.home import UserHome
from tests.support.models import ModelServer, forecasting

AT_A_TIME, MODEL_SECONDS = 16, 2.0
MARKETS = 4
BUSY, GROWTH = 0.9, 1.1
START = datetime(2026, 1, 1, tzinfo=UTC)
CHARS_PER_ARTICLE, CHARS_PER_TOKEN = 500, 4


def tape_rows(folder, briefs):
    rng = random.Random(0)
    known = list({x.id: x for x in read_forecastbench(Path(folder)).listings}.values())
    articles = Settings().evidence.max_tokens * CHARS_PER_TOKEN // (CHARS_PER_ARTICLE + 100)
    for number in range(briefs):
        time = START + timedelta(days=number // 100)
        items = [
            {"title": x.question, "url": x.url, "text": x.description[:CHARS_PER_ARTICLE]}
            for x in rng.sample(known, articles)
        ]
        for place, market in enumerate(rng.sample(known, MARKETS)):
            yield {
                "id": f"m{number}-{place}",
                "question": market.question,
                "background": market.description,
                "time": time,
                "price": 0.5,
                "closes_at": time + timedelta(days=1),
                "outcome": rng.choice(["YES", "NO"]),
                "model": "old",
                "probability": 0.5,
                "wakeup": f"w{number}",
                "evidence": "" if place else "\n".join(map(json.dumps, items)),
            }


def megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1000


def catch_up(user, briefs):
    spans, readings, answer = [], [], forecasting(60)

    def slowly(body):
        began = time.monotonic()
        readings.append((megabytes(process), cpu_seconds(process)))
        model.requests.clear()
        time.sleep(MODEL_SECONDS)
        spans.append((began, time.monotonic()))
        return answer(body)

    with ModelServer(slowly) as model:
        rules = {"budget": {"usd_per_day": 100}, "replay": {"concurrency": AT_A_TIME}}
        user.configure(model.entry("new", released="2025-01-01"), **rules)
        process = user.start("catch-up", "new", "--yes", "--json", stdout=subprocess.PIPE)
        assert json.loads(process.communicate()[0])["answered"] == len(spans) == briefs
    whole = max(end for _, end in spans) - min(began for began, _ in spans)
    busy = sum(end - began for began, end in spans) / whole / AT_A_TIME
    early, late = readings[briefs // 10], readings[-1]
    each = (late[1] - early[1]) / (briefs - briefs // 10) * 1000
    print(f"{briefs:,} briefs: {busy:.1%} busy, and {each:.0f} ms of CPU for each")
    print(f"Memory: {early[0]:.0f} MB after a tenth, and {late[0]:.0f} MB at the end")
    return busy >= BUSY and late[0] <= GROWTH * early[0]


def main(folder, briefs=5000):
    with tempfile.TemporaryDirectory() as scratch:
        user = UserHome(Path(scratch)).configure()
        user.run("replay", user.tape(list(tape_rows(folder, int(briefs)))))
        with Ledger(user.home.ledger_url) as ledger, ledger.read() as session:
            size = session.exec(select(func.avg(func.length(PanelBrief.packed)))).one()
        print(f"A stored brief takes {size / 1000:.1f} kB", flush=True)
        return 0 if catch_up(user, int(briefs)) else "Missed."


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
