"""Serves the site from a background thread."""

import errno
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address

import uvicorn

from modelrank.config.clock import Clock, SystemClock
from modelrank.config.errors import ModelRankError
from modelrank.config.settings import Home
from modelrank.ledger.database import Ledger
from modelrank.web.app import create_app
from modelrank.web.context import Site

GRACE_SECONDS = 3


@contextmanager
def serving(
    home: Home, host: str | None = None, port: int | None = None, clock: Clock | None = None
) -> Iterator[str]:
    """Serves a home's site for the length of the block, and yields its URL.

    The host and the port default to those in the settings. Port 0 takes any free port.
    """
    wanted = home.settings().site
    host = host or wanted.host
    port = wanted.port if port is None else port
    # The socket listens before the thread starts, so an early request waits and does not fail.
    with Ledger(home.ledger_url) as ledger, _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        exposed = not ip_address(address).is_loopback
        site = Site(home, ledger, clock or SystemClock(), exposed=exposed)
        config = uvicorn.Config(
            create_app(site),
            log_config=None,
            log_level="critical",
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="site", daemon=True)
        thread.start()
        try:
            yield _url(host, port)
        finally:
            server.should_exit = True
            thread.join()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ModelRankError(f"Port {port} is in use. Choose another with --port.") from None
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "Unknown host"
        raise ModelRankError(f"Cannot serve on {host}, port {port}: {cause}.") from None
    # Otherwise a reply's body waits some 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
