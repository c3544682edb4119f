"""All of ForecastBench through `modelrank replay`: `python -m benchmarks.replay FOLDER`.

The seventy bundled mandates and two instant loopback models, on the default settings. Time and
memory are those of the whole command. Exits 1 if it takes over five minutes or 1 GB.
"""

import resource
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

from tests.support.home import UserHome
from tests.support.models import ModelServer, forecasting, price_of


def opinionated(market, model):
    lean = zlib.crc32((market["question"] + model).encode()) % 41 - 20
    return min(99, max(1, round(price_of(market)) + lean))


def main(folder):
    with ModelServer(forecasting(opinionated)) as model, tempfile.TemporaryDirectory() as home:
        user, began = UserHome(Path(home)), time.monotonic()
        user.configure(model.entry("a"), model.entry("b"), strategies={"bundled": True})
        assert user.start("replay", folder, stdout=subprocess.DEVNULL).wait() == 0
        seconds = time.monotonic() - began
        megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        markets, forecast = user.export("markets"), {f["market"] for f in user.export("forecasts")}
        paid = sum(market["status"] == "paid" for market in markets)
        user.run("audit")
    print(f"{len(markets):,} markets, {len(forecast):,} forecast, {paid:,} paid; audit passes.")
    print(f"{len(model.requests):,} calls in {seconds:.0f} s, at most {megabytes:.0f} MB")
    return seconds > 300 or megabytes > 1000


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
