"""`serve` and `publish`."""

import signal
import threading
from contextlib import suppress
from typing import Annotated

import typer

from modelrank.cli.shared import home_of, tell

app = typer.Typer()


@app.command()
def serve(
    context: typer.Context,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: 8000. 0 takes a free one.")
    ] = None,
    host: Annotated[
        str | None, typer.Option(help="Default: 127.0.0.1, which only this machine can reach.")
    ] = None,
) -> None:
    """Serve the site and its API, without running the fleet."""
    from modelrank.web.server import serving

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serving(home_of(context), host, port) as url:
        tell(f"The site is at {url}. Press Ctrl-C to stop.")
        threading.Event().wait()
