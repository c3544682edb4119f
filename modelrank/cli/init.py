"""Defines `modelrank init`, which writes a first settings file."""

from urllib.parse import urlsplit

import typer

from modelrank.cli.shared import home_of, show
from modelrank.config.errors import ModelRankError

app = typer.Typer()


@app.command()
def init(context: typer.Context) -> None:
    """Write a commented settings file, proposing models for the keys that are set."""
    from modelrank.config.secrets import secret
    from modelrank.config.starter import PROPOSALS, proposed_pool, starter_settings
    from modelrank.feeds.fred import KEY_PAGE
    from modelrank.strategies.loader import read_bundled

    home, pool = home_of(context), proposed_pool()
    if home.settings_file.exists():
        raise ModelRankError(f"{home.settings_file} exists. Edit it, or move it away first.")
    home.strategies.mkdir(parents=True, exist_ok=True)
    bundled = read_bundled().checked().values()
    hosts = {urlsplit(feed).netloc for mandate in bundled for feed in mandate.front.feeds}
    home.settings_file.write_text(starter_settings(pool, hosts), encoding="utf-8")
    show(f"Wrote {home.settings_file}. No model was called.")
    if pool:
        show(f"Proposed pool: {', '.join(pool)}.")
    else:
        show(f"The pool is empty, since none of these is set: {', '.join(PROPOSALS)}.")
        show("Add a [[models]] entry; the file has examples.")
    if not secret(variable := home.settings().sources.fred.api_key_env):
        show(f"FRED often stalls without a key. Set {variable} to a free one from {KEY_PAGE}")
    cap = home.settings().budget.usd_per_day
    show(f"Next: `modelrank doctor` checks it, and `modelrank run` spends up to ${cap:g} a day.")
