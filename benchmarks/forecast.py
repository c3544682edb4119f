"""CPU for each question forecast: `python -m benchmarks.forecast [RIVAL_PYTHON]`.

Each contender is a fresh process that calls an instant model served by this one. Its CPU time is
taken after its imports and a warm-up, over 1,600 questions. They take five turns one after
another, and the median of the turns' ratios counts, since a shared machine's speed drifts.

- ModelRank replays a tape in full groups of eight, trading nearly all. Counted with the calls are
  listing and matching the markets, calibration (past its threshold), sizing, trades, payouts,
  storage and the seal.
- A bare LiteLLM call sends one of those same requests.
- `forecasting-tools` makes one call a question (see rival.py). Without RIVAL_PYTHON it is
  installed into .cache/rival.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

from tests.support.home import ROOT, UserHome
from tests.support.models import ModelServer, forecasting

RIVAL = "forecasting-tools==0.3.5"
GROUP, PER_DAY, DAYS, WARM_UP_DAYS, TURNS = 8, 80, 24, 4, 5
QUESTIONS = PER_DAY * (DAYS - WARM_UP_DAYS)
START = date(2026, 1, 1)


def tape():
    dice = random.Random(0)
    for n in range(PER_DAY * DAYS):
        day, price = START + timedelta(days=n // PER_DAY), dice.uniform(0.1, 0.9)
        yield {
            "id": f"q{n}",
            "question": f"Will event {n} happen?",
            "time": day,
            "price": round(price, 2),
            "closes_at": day + timedelta(days=1),
            "outcome": "YES" if dice.random() < price else "NO",
        }


def replay_seconds(folder):
    from modelrank.fleet.replay.inputs import read_inputs
    from modelrank.fleet.replay.run import Replay
    from modelrank.ledger.database import Ledger

    home, began, forecasts, wakeups = UserHome(Path(folder)).home, None, 0, 0
    with tempfile.TemporaryDirectory() as scratch, Ledger(f"sqlite:///{scratch}/l.db") as ledger:
        for step in Replay(*read_inputs(home, home.path / "tape.csv"), ledger).run():
            if step.time.date() >= START + timedelta(days=WARM_UP_DAYS):
                began = began or time.process_time()
                if step.result:
                    forecasts, wakeups = forecasts + step.result.forecasts, wakeups + 1
        assert forecasts == QUESTIONS == wakeups * GROUP
        return (time.process_time() - began) / forecasts


def bare_seconds(url, body):
    from modelrank.router.provider import load_litellm

    request = json.loads(body) | {"model": "openai/small", "api_base": url, "api_key": "none"}
    for number in (20, 200):
        began = time.process_time()
        for _ in range(number):
            load_litellm().completion(**request)
    return (time.process_time() - began) / number


def rival_python():
    folder, uv = ROOT / ".cache" / "rival", [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--allow-existing", "-p", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "-p", folder, RIVAL], check=True)
    return folder / "bin" / "python"


def child(*command):
    local = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}
    ran = subprocess.run(command, env=os.environ | local, capture_output=True, text=True)
    if ran.returncode:
        sys.exit(ran.stderr)
    return 1000 * float(ran.stdout.split()[-1])


def main(rival=None):
    rival, dice = rival or rival_python(), random.Random(0)
    views = forecasting(lambda *_: dice.randint(10, 90))
    with (
        ModelServer(lambda b: views(b) if "response_format" in b else "Probability: 70%") as model,
        tempfile.TemporaryDirectory() as folder,
    ):
        UserHome(Path(folder)).configure(model.entry(), strategies={"starting_cash": 1e6}).tape(
            list(tape())
        )
        url, me, turns = f"{model.url}/v1", (sys.executable, "-m", __spec__.name), []
        for _ in range(TURNS):
            ours = child(*me, "--replay", folder)
            bare = child(*me, "--bare", url, model.requests[-1].body.decode())
            theirs = child(rival, Path(__file__).with_name("rival.py"), url, str(QUESTIONS))
            turns.append((ours, bare, theirs, ours / theirs, ours * GROUP / bare))
    ours, bare, theirs, ratio, calls = map(statistics.median, zip(*turns, strict=True))
    each = ", ".join(f"{turn[3]:.2f}" for turn in turns)
    print(f"ModelRank: {ours:.2f} ms a question. {RIVAL}: {theirs:.2f} ms.")
    print(f"Ratio: {ratio:.2f} (target: under 1). By turn: {each}")
    print(f"A wakeup: {ours * GROUP:.1f} ms, or {calls:.1f} bare calls of {bare:.1f} ms")
    return ratio >= 1


if __name__ == "__main__":
    if measure := {"--replay": replay_seconds, "--bare": bare_seconds}.get("".join(sys.argv[1:2])):
        print(measure(*sys.argv[2:]))
    else:
        sys.exit(main(*sys.argv[1:]))
