"""Ctrl-C while a call hangs."""

import signal
import subprocess
import threading

import pytest

from tests.support.fleet import until
from tests.support.home import sighting
from tests.support.models import failure, forecasting


@pytest.mark.slow
def test_it_says_what_it_waits_for_sends_nothing_new_and_can_be_cut_short(user, model):
    arrived, said, over = threading.Semaphore(0), threading.Event(), threading.Event()
    waits = iter([said, over])

    def hang(_):
        released = next(waits, over)
        arrived.release()
        released.wait(120)
        return failure(503)

    model.behaviour = hang
    for name in ("oil", "gold"):
        user.mandate(name, f"---\nkeywords: {name}\n---\nGo.\n")
    tape = user.configure(model.entry()).tape([sighting("oil"), sighting("gold")])
    with user.start("replay", tape, stderr=subprocess.PIPE) as process:
        try:
            assert arrived.acquire(timeout=300) and arrived.acquire(timeout=60)
            process.send_signal(signal.SIGINT)
            assert "2 to small" in next(line for line in process.stderr if "Waiting" in line)
            said.set()
            until(lambda: user.export("calls"))
            assert not arrived.acquire(timeout=1.5), "the failed call was sent again"
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            over.set()
            process.kill()

    model.behaviour = forecasting(70)
    user.run("replay", tape)
    assert len(user.export("forecasts")) == 2
    assert user.board()["small"]["failed_calls"] == 1, "the 503, and not the call that was given up"
