"""Ports for the programs that the tests start, which must be told one in advance."""

import random
import socket
from contextlib import suppress

# Below those that the system hands out. One of those could go to another test's server while the
# program starts, and that server would answer in its place.
PORTS = range(11_000, 16_000)


def free_port():
    for port in random.SystemRandom().sample(PORTS, 100):
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port
    raise RuntimeError(f"Found no free port in {PORTS}.")
