"""How long one event takes with ten models: `python -m benchmarks.arena`.

Ten loopback models answer after 1 to 10 seconds. The clock runs from the start of
`arena predict` to its end, in this process and with LiteLLM already imported and used once.
"""

import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support.arena import add_meeting, answer
from tests.support.home import UserHome
from tests.support.models import ModelServer

DELAYS = {f"m{n}": n for n in range(1, 11)}


def main() -> None:
    tomorrow = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    with tempfile.TemporaryDirectory() as folder, ModelServer(lambda _: answer()) as server:
        user = UserHome(Path(folder)).configure(*map(server.entry, DELAYS))
        for name in ("warm-up", "timed"):
            add_meeting(user, name, tomorrow)
        user.run("arena", "predict", "warm-up", "--model", "m1")
        server.behaviour = lambda body: (time.sleep(DELAYS[body["model"]]), answer())[1]
        started = time.monotonic()
        user.run("arena", "predict", "timed")
        took = time.monotonic() - started
    slowest, in_turn = max(DELAYS.values()), sum(DELAYS.values())
    print(f"{took:.1f} s for ten models; the slowest takes {slowest} s, all in turn {in_turn} s")


if __name__ == "__main__":
    main()
