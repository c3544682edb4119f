"""Defines `modelrank serve` and `publish`, which serve the site or write it as static files."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from modelrank.cli.home import demo_advice, find_home, home_ledger
from modelrank.cli.shared import show, tell

app = typer.Typer()


@app.command()
def serve(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: 8000. 0 takes a free one.")
    ] = None,
    host: Annotated[
        str | None, typer.Option(help="Default: 127.0.0.1, which only this machine can reach.")
    ] = None,
) -> None:
    """Serve the site and its API, without running the strategies."""
    from modelrank.web.server import serving

    home = find_home()
    with suppress(KeyboardInterrupt), serving(home, host, port) as url:
        tell(f"The site is at {url}. Press Ctrl-C to stop.")
        with home_ledger() as ledger:
            if advice := demo_advice(ledger, "serve"):
                tell(advice)
        threading.Event().wait()


@app.command()
def publish(
    folder: Annotated[Path, typer.Argument(help="Where to write. Other files in it are kept.")],
    max_pages: Annotated[
        int, typer.Option(min=0, help="Past this, pages of records are left out. Boards never are.")
    ] = 10_000,
    max_download_mb: Annotated[
        float, typer.Option(min=0, max=1e6, help="A larger download is left out.")
    ] = 25,
) -> None:
    """Write the public pages and the downloads as static files."""
    from modelrank.web.publish import publish as write

    home = find_home()
    folder = folder.expanduser()
    told = 0

    def progress(pages: int) -> None:
        nonlocal told
        if pages >= told + 1000:
            told = pages
            tell(f"{pages:,} pages so far.")

    with home_ledger(create=False) as ledger:
        result = write(home, ledger, folder, max_pages, max_download_mb, progress)
    if result.left_out:
        tell(f"{len(result.left_out):,} linked pages were left out. --max-pages raises the limit.")
    if result.too_large:
        names = ", ".join(address.removeprefix("/downloads/") for address in result.too_large)
        tell(f"Left out as over {max_download_mb:g} MB: {names}. --max-download-mb raises that.")
    tell(f"Pages drawn anew: {len(result.drawn):,}. Files changed: {result.written:,}.")
    show(f"Wrote {result.pages:,} pages. Open {folder / 'index.html'}")
